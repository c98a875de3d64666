//! Runs a check in a child process, so that a crash or a hang is a finding like any other.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;

use red_passes::target::Target;

use crate::check::Failure;

/// The processor time that one kernel may take.
const SECONDS: libc::rlim_t = 30;
/// These start the child's own lines, among whatever it writes to standard error.
const STARTING: &str = "\u{1}starting ";
const REFUSED: &str = "\u{1}refused ";

/// `check` is given a function to call before it starts on each target. This process must have no other thread.
pub fn isolated(check: impl FnOnce(fn(Target)) -> Result<(), Failure>) -> io::Result<Result<(), Failure>> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: with one thread, the child may go on as the parent would.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    if child == 0 {
        // SAFETY: the descriptor is open, and the limits are valid.
        unsafe {
            libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
            libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: SECONDS, rlim_max: SECONDS + 1 });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        }
        let outcome = check(|target| eprintln!("{STARTING}{target}"));
        if let Err(failure) = &outcome {
            let _ = write!(io::stderr(), "{}{}", if failure.is_refusal { REFUSED } else { "" }, failure.message);
        }
        // SAFETY: nothing of the parent's must be flushed or destroyed here.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    drop(writer);
    let (mut bytes, mut status) = (Vec::new(), 0);
    reader.read_to_end(&mut bytes)?;
    // SAFETY: this is our child.
    if unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(if status == 0 { Ok(()) } else { Err(failure(&String::from_utf8_lossy(&bytes), status)) })
}

fn failure(output: &str, status: i32) -> Failure {
    let last_part = output.rsplit_once(STARTING).and_then(|(_, part)| part.split_once('\n'));
    let (target, said) = last_part.map_or((None, output), |(target, said)| (target.parse().ok(), said));
    let said = said.trim().lines().take(8).collect::<Vec<_>>().join("\n");
    match libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status)) {
        Some(libc::SIGXCPU) => Failure::new(target, format_args!("no answer in {SECONDS} seconds")),
        Some(signal) => Failure::new(target, format_args!("a crash with signal {signal}: {said}")),
        None => {
            let mut failure = Failure::new(target, said.trim_start_matches(REFUSED));
            failure.is_refusal = said.starts_with(REFUSED);
            failure
        }
    }
}
