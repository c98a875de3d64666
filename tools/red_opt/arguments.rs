//! The command line: our own flags, with passes by name among them as `mlir-opt` takes them.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, CommandFactory, Parser, ValueEnum, ValueHint};
use clap_complete::Shell;
use red_dialects::pass::NamedPass;
use red_passes::target::Target;
use red_passes::to_linalg::{self, LinalgFormat};

use super::code_flags::{CodeFlags, parse_power_of_two, parse_target};

const PASSES: &str = "\
Passes, which run in the order given:
      --tt-to-linalg[=accumulate=f32|native]         Convert TTIR to linalg on tensors
      --tt-reduce-to-linalg[=accumulate=f32|native]  Convert only reductions and scans
      --triton-to-linalg[-experimental][=OPTIONS]    --tt-to-linalg, for triton-shared's pipelines
      --add-llvm-debug-info                          Give each function a scope for LLVM's line tables
      --PASS[=OPTIONS]                               Any upstream pass that `mlir-opt --help` lists

Exit status: 0 done, 1 bad or unsupported input, 2 bad usage.";

const LINALG: &str = "The linalg (with no pass given, each of these asks for it)";
const CODE: &str = "Code generation";
const MLIR: &str = "As in mlir-opt";

/// Converts Triton's TTIR to linalg, and compiles that for AMD and NVIDIA GPUs and the CPU.
#[derive(Parser)]
#[command(name = "red-opt", version, after_help = PASSES, args_override_self = true)]
pub struct Arguments {
    /// TTIR, or red-opt's linalg; `-` is standard input
    #[arg(default_value = "-", value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// Where to write the result; `-` is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", value_hint = ValueHint::FilePath)]
    pub output: PathBuf,
    /// Warn of combiners whose result depends on the order of combining
    #[arg(long)]
    pub check_combiners: bool,
    /// Print a script that completes red-opt's flags
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<Shell>,

    /// 1 keeps the forms of the first release, for golden tests [default: 2]
    #[arg(long, value_name = "N", help_heading = LINALG)]
    pub linalg_format: Option<LinalgFormat>,
    /// Write atomics with no `llvm` op, and warn of the scope and ordering that are lost
    #[arg(long, help_heading = LINALG)]
    pub portable: bool,
    /// Merge element-wise chains into their consumers
    #[arg(long, help_heading = LINALG)]
    pub fuse: bool,
    /// Say which form each load and store got, and why
    #[arg(long, help_heading = LINALG)]
    pub remarks: bool,

    /// What to write, after running the stages that are still needed
    #[arg(long, help_heading = CODE)]
    pub emit: Option<Emit>,
    /// cpu, an AMD chip such as gfx942 or gfx90a:xnack-, or sm_80 and up
    #[arg(long, value_name = "T", default_value = "cpu", value_parser = parse_target, help_heading = CODE)]
    pub target: Target,
    /// Warps in a workgroup, a power of two; without it the compiler chooses
    #[arg(long, value_name = "N", value_parser = parse_power_of_two, help_heading = CODE)]
    pub num_warps: Option<u32>,
    /// The kernel to compile, where the file has several
    #[arg(long, value_name = "NAME", help_heading = CODE)]
    pub kernel: Option<String>,
    /// Also write what a launcher needs to know, as JSON
    #[arg(long, value_name = "OUT.json", value_hint = ValueHint::FilePath, help_heading = CODE)]
    pub launch_info: Option<PathBuf>,
    #[command(flatten, next_help_heading = CODE)]
    pub code: CodeFlags,
    /// Put each instruction's source line in GPU code, for profilers and the simulator
    #[arg(long, help_heading = CODE)]
    pub line_tables: bool,
    /// Add the versions that a launch may pick instead, such as one that splits long programs
    #[arg(long, help_heading = CODE)]
    pub versions: bool,
    /// Print the table of targets
    #[arg(long, help_heading = CODE)]
    pub list_targets: bool,

    /// Passes as text, such as 'builtin.module(tt-to-linalg,func.func(cse))'
    #[arg(short, long, value_name = "P", help_heading = MLIR)]
    pub pass_pipeline: Option<String>,
    /// Treat the parts between `// -----` lines as separate inputs
    #[arg(long, value_name = "MARKER", num_args = 0..=1, require_equals = true, default_missing_value = "// -----")]
    #[arg(help_heading = MLIR)]
    pub split_input_file: Option<String>,
    /// Check diagnostics against the input's `expected-error {{...}}` comments
    #[arg(long, help_heading = MLIR)]
    pub verify_diagnostics: bool,
    /// Write MLIR bytecode
    #[arg(long, conflicts_with = "split_input_file", help_heading = MLIR)]
    pub emit_bytecode: bool,
    /// Accept ops of dialects that red-opt does not know
    #[arg(long, help_heading = MLIR)]
    pub allow_unregistered_dialect: bool,
    /// Print the IR to standard error before each pass
    #[arg(long, help_heading = MLIR)]
    pub mlir_print_ir_before_all: bool,
    /// Print the IR to standard error after each pass
    #[arg(long, help_heading = MLIR)]
    pub mlir_print_ir_after_all: bool,
    /// Print ops in generic form
    #[arg(long, help_heading = MLIR)]
    pub mlir_print_op_generic: bool,
    /// Print locations
    #[arg(long, help_heading = MLIR)]
    pub mlir_print_debuginfo: bool,
    /// Print maps and locations in place, not as aliases
    #[arg(long, help_heading = MLIR)]
    pub mlir_print_local_scope: bool,
    /// Print each pass's time to standard error
    #[arg(long, help_heading = MLIR)]
    pub mlir_timing: bool,
    /// red-opt works on one thread in any case.
    #[arg(long, hide = true)]
    mlir_disable_threading: bool,

    /// Each pass given by name, with its options.
    #[arg(skip)]
    pub passes: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// The IR after the passes; with no pass given, the linalg
    Mlir,
    /// The tile IR, after the target's rewrites
    Tile,
    /// The lane IR: the program of one GPU thread
    Lane,
    /// LLVM IR
    Llvm,
    /// The target's assembly
    Asm,
    /// An AMD code object
    Hsaco,
    /// NVIDIA's PTX
    Ptx,
}

impl Arguments {
    /// Exits with status 2 on bad usage.
    pub fn from_environment() -> Self {
        let command = Self::command();
        let own = |name: &str| command.get_arguments().find(|argument| argument.get_long() == Some(name));
        let (mut words, mut passes) = (Vec::<OsString>::new(), Vec::new());
        let mut all = std::env::args_os();
        words.extend(all.next());
        while let Some(word) = all.next() {
            // LLVM's tools take one dash as well as two.
            let flag = word.to_str().and_then(|word| word.strip_prefix("--").or(word.strip_prefix('-')));
            let (name, options) = flag.map_or(("-", ""), |flag| flag.split_once('=').unwrap_or((flag, "")));
            if word == "--" {
                words.extend(std::iter::once(word).chain(all.by_ref()));
            } else if own(name).is_some() || ["help", "version"].contains(&name) {
                words.push(format!("--{}", flag.unwrap_or_default()).into());
            } else if name.len() > 1 && is_pass(name) {
                passes.push((name.to_owned(), options.to_owned()));
            } else {
                words.push(word);
            }
        }
        let arguments = Self { passes, ..Self::parse_from(words) };
        if let Some(conflict) = arguments.conflict() {
            usage_error(conflict);
        }
        if let Err(conflict) = arguments.conversion().check() {
            usage_error(conflict.message());
        }
        arguments
    }

    pub fn has_passes(&self) -> bool {
        !self.passes.is_empty() || self.pass_pipeline.is_some()
    }

    pub fn emits_code(&self) -> bool {
        self.emit.is_some_and(|emit| emit != Emit::Mlir)
    }

    /// Whether the module is to be converted although no pass says so.
    pub fn implies_conversion(&self) -> bool {
        let shapes_linalg = self.linalg_format.is_some() || self.portable || self.fuse || self.remarks;
        (self.emit.is_some() || shapes_linalg) && !self.has_passes()
    }

    pub fn conversion(&self) -> to_linalg::Options {
        let &Self { portable, fuse, remarks, .. } = self;
        let format = self.linalg_format.unwrap_or_default();
        to_linalg::Options { format, portable, fuse, remarks, ..Default::default() }
    }

    fn conflict(&self) -> Option<&'static str> {
        let has_info = self.launch_info.is_some();
        Some(match self.emit {
            Some(Emit::Hsaco) if !self.target.is_amd() => "--emit hsaco needs an AMD target, such as --target gfx942",
            Some(Emit::Ptx) if !self.target.is_nvidia() => "--emit ptx needs an NVIDIA target, such as --target sm_90",
            Some(Emit::Lane) if self.target == Target::Cpu => "--emit lane needs a GPU target, such as --target gfx942",
            _ if has_info && self.target == Target::Cpu => "--launch-info needs a GPU target, such as --target gfx942",
            _ if self.emit_bytecode && self.emits_code() => "--emit-bytecode goes only with --emit mlir",
            _ if self.split_input_file.is_some() && (has_info || self.emit == Some(Emit::Hsaco)) => {
                "--split-input-file cannot write several code objects or launch infos to one file"
            }
            _ if self.launch_info.as_ref() == Some(&self.output) => "--launch-info and -o need different files",
            _ => return None,
        })
    }
}

pub fn usage_error(message: &str) -> ! {
    Arguments::command().error(ErrorKind::InvalidValue, message).exit()
}

fn is_pass(name: &str) -> bool {
    red_passes::named::register();
    // Registering all of upstream's takes time, so it waits until one is asked for.
    red_dialects::pass::is_registered(name) || {
        red_passes::mlir::register_upstream_passes();
        red_dialects::pass::is_registered(name)
    }
}

/// The command, with our own passes as flags so that a shell offers them.
pub fn for_completion() -> clap::Command {
    let flag =
        |pass: &&NamedPass| Arg::new(pass.name).long(pass.name).help(pass.description).action(ArgAction::SetTrue);
    Arguments::command().args(red_passes::named::ALL.iter().map(flag))
}
