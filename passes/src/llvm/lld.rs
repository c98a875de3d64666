//! Links in this process, with lld as a library: starting it would take as long as the rest of a compile.

use crate::error::{Error, ErrorKind, Result};
use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

unsafe extern "C" {
    fn redLinkElf(arguments: *const *const c_char, count: usize, message: *mut c_char, capacity: usize) -> c_int;
}

/// lld keeps global state, so one link runs at a time. This is false once that state is damaged.
static USABLE: Mutex<bool> = Mutex::new(true);

pub fn link_shared_object(object: &[u8]) -> Result<Vec<u8>> {
    link(object).map_err(|why| Error::new(ErrorKind::Environment, format!("cannot link the code object: {why}")))
}

fn link(object: &[u8]) -> io::Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("kernel.o"), folder.path().join("kernel.hsaco"));
    fs::write(&input, object)?;
    let flags =
        ["ld.lld", "-shared", "--no-undefined", "--threads=1", "--no-mmap-output-file", "-o"].map(str::as_bytes);
    let paths = [&output, &input].map(|path| path.as_os_str().as_bytes());
    let arguments = flags.into_iter().chain(paths).map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    let mut message = [0_u8; 1024];
    let mut usable = USABLE.lock().unwrap_or_else(PoisonError::into_inner);
    if !*usable {
        return Err(io::Error::other("the linker failed earlier in this process"));
    }
    // SAFETY: the arguments outlive the call, and it leaves the message's last byte zero.
    let status = unsafe { redLinkElf(pointers.as_ptr(), pointers.len(), message.as_mut_ptr().cast(), message.len()) };
    *usable = status != 2;
    match status {
        0 => fs::read(output),
        _ => {
            Err(io::Error::other(CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy().trim_end()))
        }
    }
}
