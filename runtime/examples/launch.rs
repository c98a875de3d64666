//! Launches ready code on a card, on a machine that has a driver and no LLVM.
//!
//!     launch KERNEL.ptx --grid X[,Y[,Z]] --out DIR -- ARG…
//!
//! The code may also be an `.hsaco`, and its launch info is the `.json` beside it. As a stand-in for `red-run` it
//! also takes `KERNEL.ttir` for the `.ptx` beside that, and ignores other options.

use red_runtime::{Arguments, LaunchInfo, device};
use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USAGE: &str = "usage: launch KERNEL.ptx --grid X[,Y[,Z]] --out DIR -- ARG…";

fn launch(words: &[OsString]) -> Result<(), Box<dyn Error>> {
    let (options, values) = words.split_at(words.iter().position(|word| word == "--").ok_or(USAGE)?);
    let option = |name: &str| options.windows(2).find(|pair| pair[0] == name).map(|pair| &pair[1]).ok_or(USAGE);
    let mut path = PathBuf::from(options.first().ok_or(USAGE)?);
    if path.extension().is_some_and(|extension| extension == "ttir") {
        path.set_extension("ptx");
    }
    let code = std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let info = LaunchInfo::load(&path.with_extension("json"))?;
    let grid = option("--grid")?.to_string_lossy().parse()?;
    let mut arguments = Arguments::bind(&info.signature()?.ok_or("the launch info has no signature")?, &values[1..])?;
    // SAFETY: the arguments match the signature that came with the code.
    unsafe { device::launch(&code, &info, grid, &mut arguments) }?;
    Ok(arguments.save(Path::new(option("--out")?))?)
}

fn main() -> ExitCode {
    let Err(error) = launch(&std::env::args_os().skip(1).collect::<Vec<_>>()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
