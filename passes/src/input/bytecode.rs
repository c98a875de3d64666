//! Turns bytecode into text, in a child process.
//!
//! MLIR's bytecode reader trusts its input, and a damaged byte often crashes it. Text can be checked against the
//! limits, and its parser gives errors.

use std::io::{self, Read, Write};

use melior::ir::operation::OperationPrintingFlags;

use crate::error::{Error, ErrorKind, Result};
use crate::{limits, mlir};

pub(super) const MAGIC: &[u8] = b"ML\xefR";
/// Ends the child's output, and shows that it finished.
const END: &[u8] = b"\n// end\n";
const SECONDS: u32 = 20;
const DATA_BYTES: u64 = 1 << 30;

pub(super) fn to_text(name: &str, bytecode: &[u8]) -> Result<Vec<u8>> {
    let context = mlir::context();
    context.set_allow_unregistered_dialects(true);
    let flags = OperationPrintingFlags::new().print_generic_operation_form().enable_debug_info(true, false);
    let mut text = in_child(|| {
        let module = red_dialects::parse::parse(&context, name, bytecode)?;
        Some(mlir::print_with(&module.as_operation(), &flags))
    })
    .map_err(|error| Error::new(ErrorKind::Environment, format!("cannot start a process to read {name}: {error}")))?;
    limits::check_size(name, text.len())?;
    let Some(length) = text.strip_suffix(END).map(<[u8]>::len) else {
        return Err(Error::invalid(format!(
            "{name} is MLIR bytecode that is damaged, invalid or from another tool; save it as text"
        )));
    };
    text.truncate(length);
    Ok(text)
}

/// What `work` gives, then `END`. It is cut short if `work` fails, crashes or runs too long.
fn in_child(work: impl FnOnce() -> Option<String>) -> io::Result<Vec<u8>> {
    let (reader, mut writer) = io::pipe()?;
    // SAFETY: the child works on its own copy of memory and never returns. If a lock was held at the fork, the alarm
    // ends it.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: these calls change only the child.
        unsafe {
            libc::close(libc::STDERR_FILENO);
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(SECONDS);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: DATA_BYTES, rlim_max: DATA_BYTES });
        }
        drop(reader);
        if let Ok(Some(text)) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
            let _ = writer.write_all(&[text.as_bytes(), END].concat());
        }
        // SAFETY: it ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(0) }
    }
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    drop(writer);
    let mut output = Vec::new();
    let read = reader.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut output);
    // SAFETY: the process is our child.
    unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    read.map(|_| output)
}
