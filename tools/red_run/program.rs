//! What is launched, and where: a kernel that is still to be compiled, or ready code.

use super::options::{Options, usage_error};
use super::{Result, profile};
use red_opt::internal::{Build, signature};
use red_opt::{Argument, Executable, Origin};
use red_passes::input::Source;
use red_passes::target::Target;
use red_passes::tile::Kernel;
use red_passes::{determinism, pipeline};
use red_runtime::{Arguments, LaunchInfo, Signature};
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::mpsc;

const SIZE_LIMIT: u64 = 64 << 20;
const ELF: &[u8; 4] = b"\x7fELF";

pub enum Program {
    Source(Kernel),
    /// Compiled by red-opt or by Triton, for this target.
    Ready(Executable, Box<Target>),
}

#[derive(Clone, Copy)]
pub struct Place {
    pub target: Target,
    pub is_simulated: bool,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.target, if self.is_simulated { " (simulated)" } else { "" })
    }
}

impl Program {
    pub fn read(source: &Source, options: &Options) -> Result<Self> {
        let kernel =
            pipeline::read_kernel(source, &pipeline::Options { kernel: options.kernel.clone(), ..Default::default() })?;
        if options.code.deterministic {
            determinism::warnings(&kernel).iter().for_each(|warning| eprint!("{}", source.warning(warning)));
        }
        Ok(Self::Source(kernel))
    }

    /// Gives nothing if the file is not ready code.
    pub fn load(options: &Options) -> Result<Option<Self>> {
        let file = options.file.display();
        let Some(code) = read_code(&options.file).map_err(|error| format!("{file}: {error}"))? else {
            if options.launch_info.is_some() {
                usage_error("--launch-info is for a ready .hsaco or .ptx, and FILE is neither");
            }
            return Ok(None);
        };
        let beside = options.file.with_extension("json");
        if options.launch_info.is_none() && !beside.is_file() {
            let beside = beside.display();
            return Err(format!("{file} needs its launch info: give --launch-info, or put it in {beside}").into());
        }
        let info = LaunchInfo::load(options.launch_info.as_ref().unwrap_or(&beside))?;
        let target = info.target.name();
        if options.kernel.as_ref().is_some_and(|name| *name != info.name) {
            return Err(format!("the launch info is for the kernel {}", info.name).into());
        } else if code.starts_with(ELF) != (info.target.backend == "hip") {
            return Err(format!("{file} is not code for {target}, which its launch info is for").into());
        }
        Ok(Some(Self::Ready(Executable::ready(code, info)?, Box::new(target.parse()?))))
    }

    pub fn signature(&self, words: &[OsString]) -> Result<Signature> {
        let guess = |number, size| Arguments::guess_type(words.get::<usize>(number)?, size).ok();
        Ok(match self {
            Self::Source(kernel) => signature(kernel)?,
            Self::Ready(executable, _) => executable.signature(words.len(), guess).into_owned(),
        })
    }

    /// Where it runs if no target is given.
    pub fn default_target(&self) -> Target {
        if let Self::Ready(_, target) = self { **target } else { Target::Cpu }
    }

    pub fn launch(&self, place: Place, options: &Options, arguments: &mut Arguments) -> Result<()> {
        let executable = match self {
            Self::Source(kernel) => {
                &Build::new(kernel, place.target, &options.code.options(options.num_warps, place.is_simulated))?
                    .finish()?
            }
            Self::Ready(executable, own) if runs_on(**own, place.target) => executable,
            Self::Ready(_, own) => {
                return Err(format!("this code is for {own}, and cannot run on {}", place.target).into());
            }
        };
        let (mut launch, (sender, profiles)) = (options.launching(place)?, mpsc::channel());
        launch.tuning.profiles = (options.profile.is_some() || options.profile_json.is_some()).then_some(sender);
        match executable.launch(&launch, Argument::all_of(arguments)) {
            Ok(()) => profile::report(&profiles.try_iter().collect::<Vec<_>>(), options),
            // One with no place in the source is not about the source.
            Err(error) if *error.origin() == Origin::default() => Err(error.message().into()),
            Err(error) => Err(error.into()),
        }
    }
}

/// PTX is compiled by the driver, for whichever card it has.
fn runs_on(own: Target, asked: Target) -> bool {
    matches!((own, asked), (Target::Gpu(own), Target::Gpu(asked)) if own.chip == asked.chip)
        || own.is_nvidia() && asked.is_nvidia()
}

/// Ready code is known by its extension, or by its first bytes. A pipe is not looked into, since that would empty it.
fn read_code(path: &Path) -> Result<Option<Vec<u8>>> {
    let is_named = path.extension().is_some_and(|extension| extension == "ptx" || extension == "hsaco");
    let mut start = [0; 4];
    let is_elf = path.is_file() && File::open(path)?.read_exact(&mut start).is_ok() && start == *ELF;
    if !is_named && !is_elf {
        return Ok(None);
    }
    let mut code = Vec::new();
    if File::open(path)?.take(SIZE_LIMIT + 1).read_to_end(&mut code)? as u64 > SIZE_LIMIT {
        return Err(format!("the file is past the limit of {SIZE_LIMIT} bytes").into());
    }
    Ok(Some(code))
}
