//! The command line.

use super::code_flags::{CodeFlags, parse_target};
use super::profile::Rows;
use super::program::Place;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use red_opt::Launch;
use red_passes::target::Target;
use red_runtime::Grid;
use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

/// Launches a Triton kernel on .npy files: on the CPU, on a simulated AMD chip, or on a card.
#[derive(Parser)]
#[command(name = "red-run", version)]
#[command(
    override_usage = "red-run FILE --grid X[,Y[,Z]] [OPTIONS] --out DIR -- ARG...\n       red-run --check [--target T]"
)]
#[command(after_help = "Exit status: 0 done, 1 bad input, a failed launch or answers that differ, 2 bad usage.")]
pub struct Options {
    /// TTIR, red-opt's linalg, or a ready .hsaco or .ptx; - for standard input
    #[arg(required_unless_present_any = ["check", "completions"], default_value = "-", hide_default_value = true)]
    pub file: PathBuf,

    /// How many programs to run along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", required_unless_present_any = ["check", "completions"], value_parser = grid)]
    #[arg(default_value = "1", hide_default_value = true)]
    pub grid: Result<Grid, red_runtime::Error>,

    /// The folder that each buffer is written to afterwards, under its own file name
    #[arg(long, value_name = "DIR", required_unless_present_any = ["check", "compare", "completions", "profile", "profile_json"])]
    pub out: Option<PathBuf>,

    /// The kernel to launch, if the file has several
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,

    /// cpu (the default), an AMD chip such as gfx942, or sm_75 and up
    #[arg(long, value_name = "T", value_parser = parse_target)]
    pub target: Option<Target>,

    /// Runs the launch on each target, and shows where the answers differ from the first's
    #[arg(long, value_name = "T1,T2,...", value_parser = parse_target, value_delimiter = ',', conflicts_with = "target")]
    pub compare: Vec<Target>,

    /// Runs red-opt's own cases on the first card and on the CPU, and prints a report to paste into a bug
    #[arg(long, conflicts_with_all = ["file", "grid", "out", "compare", "num_warps", "arguments"])]
    pub check: bool,

    /// Executes the AMD code object in the simulator
    #[arg(long)]
    pub simulate: bool,

    /// Warps in a workgroup; without it the compiler chooses
    #[arg(long, value_name = "N", value_parser = warp_count)]
    pub num_warps: Option<u32>,

    #[command(flatten)]
    pub code: CodeFlags,

    /// Has all programs in flight together, so that each may wait for any other
    #[arg(long)]
    pub cooperative: bool,

    /// The launch info of ready code [default: the .json beside it]
    #[arg(long, value_name = "JSON")]
    pub launch_info: Option<PathBuf>,

    /// Threads on the CPU [default: RED_NUM_THREADS, or all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroU16>,

    /// Prints how many instructions of each kind were executed
    #[arg(long, requires = "simulate", help_heading = "Simulator")]
    pub statistics: bool,

    /// Prints what each source line has executed, and the kernel's registers and occupancy. These are counts, not times
    #[arg(long, value_name = "BY", requires = "simulate", conflicts_with = "compare", help_heading = "Simulator")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "lines")]
    pub profile: Option<Rows>,

    /// Writes that profile as JSON; - for standard output
    #[arg(long, value_name = "FILE", requires = "simulate", conflicts_with = "compare", help_heading = "Simulator")]
    pub profile_json: Option<PathBuf>,

    /// Runs only this many programs, spread over the grid
    #[arg(long, value_name = "N", requires = "simulate", conflicts_with = "compare", help_heading = "Simulator")]
    pub programs: Option<NonZeroU32>,

    /// Does not look for races, missed waits or values that were never written
    #[arg(long, requires = "simulate", help_heading = "Simulator")]
    pub no_checks: bool,

    /// Stops the launch with an error after this many instructions
    #[arg(long, value_name = "N", requires = "simulate", help_heading = "Simulator")]
    pub instruction_limit: Option<u64>,

    /// Interleaves several programs at random, from this seed
    #[arg(long, value_name = "N", requires = "simulate", help_heading = "Simulator")]
    pub seed: Option<u64>,

    /// Deals the programs over this many cards, so that only system scope orders them
    #[arg(long, value_name = "N", requires = "simulate", help_heading = "Simulator")]
    pub devices: Option<NonZeroU32>,

    /// Prints a completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<clap_complete::Shell>,

    /// The kernel's arguments: an .npy file for a pointer, a number for a scalar
    #[arg(last = true, value_name = "ARG")]
    pub arguments: Vec<OsString>,
}

impl Options {
    pub fn from_command_line() -> Self {
        let options = Self::parse();
        if options.compare.len() == 1 {
            usage_error("--compare needs two targets or more, as in --compare cpu,gfx942");
        }
        options
    }

    pub fn launching(&self, place: Place) -> Result<Launch, red_runtime::Error> {
        let mut launch = Launch::new(self.grid.clone()?.counts());
        (launch.simulate, launch.seed, launch.cooperative) = (place.is_simulated, self.seed, self.cooperative);
        launch.tuning = red_opt::internal::Tuning {
            threads: self.threads.map(|threads| threads.get().into()),
            devices: self.devices.map(NonZeroU32::get),
            no_checks: self.no_checks,
            instruction_limit: self.instruction_limit,
            prints_statistics: self.statistics,
            sample: self.programs.map(NonZeroU32::get),
            profiles: None,
        };
        Ok(launch)
    }
}

pub fn usage_error(message: impl std::fmt::Display) -> ! {
    Options::command().error(ErrorKind::ArgumentConflict, message).exit()
}

fn warp_count(text: &str) -> Result<u32, &'static str> {
    let count = text.parse().ok().map(NonZeroU32::get);
    count.filter(|count| count.is_power_of_two()).ok_or("the warp count must be a power of two")
}

/// A malformed grid is bad usage. One past its limit is bad input, so that error is kept for later.
fn grid(text: &str) -> Result<Result<Grid, red_runtime::Error>, &'static str> {
    let is_count = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<_> = text.split(',').map(str::trim).collect();
    if parts.len() > 3 || !parts.into_iter().all(is_count) {
        return Err("a grid is one to three whole numbers, as in 128 or 16,8,2");
    }
    Ok(text.parse())
}
