//! What is launched: a kernel that is still to be compiled, or ready code.

use crate::Result;
use crate::options::Options;
use crate::ready::Ready;
use red_passes::input::Source;
use red_passes::target::Target;
use red_passes::tile::Kernel;
use red_passes::{determinism, pipeline};
use red_runtime::{ParameterType, Signature};
use std::ffi::OsString;

pub enum Program {
    Source(Kernel),
    Ready(Ready),
}

impl Program {
    pub fn compile(source: &Source, options: &Options) -> Result<Self> {
        let kernel =
            pipeline::read_kernel(source, &pipeline::Options { kernel: options.kernel.clone(), ..Default::default() })?;
        if options.deterministic {
            determinism::warnings(&kernel).iter().for_each(|warning| eprint!("{}", source.warning(warning)));
        }
        Ok(Self::Source(kernel))
    }

    pub fn signature(&self, words: &[OsString]) -> Result<Signature> {
        match self {
            Self::Ready(ready) => ready.signature(words),
            Self::Source(kernel) => {
                let types = kernel.parameters.iter().map(|own| ParameterType::from_mlir(&own.spelling, own.is_buffer));
                Ok(Signature { name: kernel.name.clone(), parameters: types.collect::<Result<_, _>>()? })
            }
        }
    }

    /// Where it runs if no target is given.
    pub fn default_target(&self) -> Result<Target> {
        match self {
            Self::Ready(ready) => ready.target(),
            Self::Source(_) => Ok(Target::Cpu),
        }
    }
}
