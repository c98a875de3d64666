//! `red-opt` and `red-run`, for the launchers in `packaging/launcher.c`. Here they share one copy of LLVM.

// Each tool is a whole program, with its own copy of the modules that they share.
#![allow(clippy::duplicate_mod)]

#[path = "../../../tools/red_opt/main.rs"]
mod converter;
#[path = "../../../tools/red_run/main.rs"]
mod runner;

use std::io::{self, Write};
use std::panic::catch_unwind;
use std::process::ExitCode;

const PANIC_STATUS: u8 = 101;

/// Does what Rust's runtime does around a `main`.
fn run(main: fn() -> ExitCode) -> i32 {
    // SAFETY: the process is ours, and has one thread.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let code = catch_unwind(main).unwrap_or(PANIC_STATUS.into());
    let _ = io::stdout().flush();
    (0..=u8::MAX).find(|&status| code == status.into()).map_or(1, i32::from)
}

#[unsafe(no_mangle)]
pub extern "C" fn red_opt_main() -> i32 {
    run(converter::main)
}

#[unsafe(no_mangle)]
pub extern "C" fn red_run_main() -> i32 {
    run(runner::main)
}
