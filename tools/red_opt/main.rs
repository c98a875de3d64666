//! `red-opt`: runs passes on TTIR or linalg, and writes the IR or the code for a target.

mod arguments;
#[path = "../code_flags.rs"]
mod code_flags;
mod emit;
mod expected;
#[path = "../isolated.rs"]
mod isolated;
mod output;
mod passes;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use melior::Context;
use red_passes::error::{Error, Result};
use red_passes::input::Source;
use red_passes::mlir::{self, Diagnostic, Severity};
use red_passes::{pipeline, target, to_linalg};

use arguments::{Arguments, Emit, usage_error};
use emit::Products;

pub fn main() -> ExitCode {
    let arguments = Arguments::from_environment();
    match pipeline::with_deep_stack(|| run(&arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => {
            tell(&report);
            ExitCode::FAILURE
        }
    }
}

/// An error holds what is left to tell the user.
fn run(arguments: &Arguments) -> Result<(), String> {
    let stdout = Path::new("-");
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut arguments::for_completion(), "red-opt", &mut script);
        return output::write(&[(stdout, &script)]);
    }
    if arguments.list_targets {
        return output::write(&[(stdout, target::table().as_bytes())]);
    }
    if std::env::args_os().len() == 1 && io::stdin().is_terminal() {
        tell(&Arguments::command().render_help().to_string());
        std::process::exit(2);
    }
    let is_binary = arguments.emit == Some(Emit::Hsaco) || arguments.emit_bytecode;
    if is_binary && arguments.output == stdout && io::stdout().is_terminal() {
        usage_error("the output is binary; name a file for it with -o");
    }
    // The process is about to end, which frees the context faster than MLIR does.
    let context = Box::leak(Box::new(mlir::context()));
    context.set_allow_unregistered_dialects(arguments.allow_unregistered_dialect);
    let manager = passes::manager(context, arguments).unwrap_or_else(|complaint| usage_error(&complaint));

    let source = isolated::read(&arguments.file).map_err(|error| format!("red-opt: {error}\n"))?;
    source.require_contents().map_err(|error| source.report(&error))?;
    let job = Job { arguments, context, manager: &manager };
    let products = match &arguments.split_input_file {
        None => job.process(&source),
        Some(marker) => {
            // Every part is tried, so that one run shows all that is wrong.
            let parts: Vec<_> = source.split(marker).map(|part| job.process(&part)).collect();
            let texts: Option<Vec<_>> = parts.into_iter().map(|part| part.map(|products| products.main)).collect();
            texts.map(|texts| Products { main: texts.join(format!("{marker}\n").as_bytes()), launch_info: None })
        }
    };
    let products = products.ok_or(String::new())?;
    let mut files = vec![(arguments.output.as_path(), products.main.as_slice())];
    files.extend(arguments.launch_info.as_deref().zip(products.launch_info.as_deref().map(str::as_bytes)));
    output::write(&files)
}

struct Job<'a> {
    arguments: &'a Arguments,
    context: &'a Context,
    manager: &'a melior::pass::PassManager<'a>,
}

impl Job<'_> {
    /// Gives nothing if it failed, having said why.
    fn process(&self, source: &Source) -> Option<Products> {
        let mut warnings = Vec::new();
        let (result, from_mlir) = mlir::capture(self.context, || self.compile(source, &mut warnings));
        let mut diagnostics: Vec<_> = warnings.iter().map(|warning| diagnostic(Severity::Warning, warning)).collect();
        diagnostics.extend(from_mlir);
        if self.arguments.verify_diagnostics {
            diagnostics.extend(result.as_ref().err().map(|error| diagnostic(Severity::Error, error)));
            let mismatches = expected::mismatches(source, &diagnostics);
            mismatches.iter().for_each(|mismatch| tell(mismatch));
            return mismatches.is_empty().then(|| result.ok().flatten().unwrap_or_default());
        }
        for Diagnostic { severity, message, origin } in &diagnostics {
            tell(&source.message(*severity, message, origin));
        }
        if matches!(result, Ok(None)) && !diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
            tell("red-opt: error: a pass failed and gave no reason\n");
        }
        result.map_err(|error| tell(&source.report(&error))).ok().flatten()
    }

    /// Gives `None` where MLIR has reported the failure as a diagnostic.
    fn compile(&self, source: &Source, warnings: &mut Vec<Error>) -> Result<Option<Products>> {
        source.screen()?;
        let Some(module) = source.parse_with_diagnostics(self.context) else { return Ok(None) };
        let module = module.as_operation();
        if self.arguments.check_combiners {
            red_passes::limits::check_module(module)?;
            warnings.extend(to_linalg::check_combiners(module));
        }
        if self.arguments.has_passes() && !mlir::run(self.manager, module) {
            return Ok(None);
        }
        emit::products(module, self.arguments, warnings).map(Some)
    }
}

fn diagnostic(severity: Severity, error: &Error) -> Diagnostic {
    Diagnostic { severity, message: error.message().to_owned(), origin: error.origin().clone() }
}

/// There is nowhere to report that standard error is closed.
fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
