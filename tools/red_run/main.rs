//! `red-run`: launches a kernel on `.npy` files, on the CPU, in the simulator or on a card.

mod check;
#[path = "../code_flags.rs"]
mod code_flags;
mod compare;
#[path = "../isolated.rs"]
mod isolated;
mod options;
mod profile;
mod program;

use clap::CommandFactory;
use options::Options;
use program::{Place, Program};
use red_passes::input::Source;
use red_passes::pipeline;
use red_runtime::Arguments;
use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

pub fn main() -> ExitCode {
    let options = Options::from_command_line();
    if let Some(shell) = options.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Options::command(), "red-run", &mut script);
        return std::io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    pipeline::with_deep_stack(|| {
        let mut source = None;
        let outcome = match options.check {
            true => check::check(&options),
            false => load(&options, &mut source).and_then(|program| run(&program, &options)),
        };
        outcome.unwrap_or_else(|error| {
            match (error.downcast_ref::<red_passes::error::Error>(), &source) {
                (Some(error), Some(source)) => eprint!("{}", source.report(error)),
                (Some(error), None) => eprintln!("{error}"),
                (None, _) => eprintln!("error: {error}"),
            }
            ExitCode::FAILURE
        })
    })
}

/// Leaves the text in `source`, so that a later error can show its line.
fn load(options: &Options, source: &mut Option<Source>) -> Result<Program> {
    options.grid.clone()?;
    if let Some(ready) = Program::load(options)? {
        return Ok(ready);
    }
    Program::read(source.insert(isolated::read(&options.file)?), options)
}

fn run(program: &Program, options: &Options) -> Result<ExitCode> {
    let mut arguments = Arguments::bind(&program.signature(&options.arguments)?, &options.arguments)?;
    if !options.compare.is_empty() {
        return compare::compare(program, options, &arguments);
    }
    let target = options.target.unwrap_or_else(|| program.default_target());
    if options.simulate && !target.is_amd() {
        options::usage_error(format!("--simulate needs an AMD target, such as --target gfx942, and not {target}"));
    }
    program.launch(Place { target, is_simulated: options.simulate }, options, &mut arguments)?;
    if let Some(folder) = &options.out {
        arguments.save(folder)?;
    }
    Ok(ExitCode::SUCCESS)
}
