//! The C functions that `triton_red/native.py` calls. No panic crosses them.

mod compile;
mod program;
mod tools;

use program::Program;
use red_passes::error::{Error, ErrorKind};
use red_passes::target::{Gpu, SIMDS, Target};
use red_runtime::cpu::{Parallel, Team, borrow_team};
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Strings of bytes. The first is empty, or else an error as JSON and the only one.
pub struct Reply(Vec<Vec<u8>>);

fn reply(work: impl FnOnce() -> Result<Vec<Vec<u8>>>) -> Box<Reply> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    Box::new(Reply(match outcome.unwrap_or_else(|_| Err("a fault in red-opt stopped it; see standard error".into())) {
        Ok(parts) => std::iter::once(Vec::new()).chain(parts).collect(),
        Err(error) => vec![describe(&*error).to_string().into_bytes()],
    }))
}

fn describe(error: &(dyn std::error::Error + 'static)) -> serde_json::Value {
    let Some(error) = error.downcast_ref::<Error>() else {
        return serde_json::json!({"message": error.to_string(), "is_limit": false});
    };
    let position = error.origin().python.as_ref();
    serde_json::json!({
        "message": error.message(),
        "is_limit": error.kind() == ErrorKind::Limit,
        "filename": position.map(|position| &*position.file),
        "lineno": position.map_or(0, |position| position.line),
        "column": position.map_or(0, |position| position.column),
    })
}

/// Gives a target's properties as JSON, by Triton's names, and what its code depends on beside the kernel and options.
///
/// # Safety
/// `target` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn red_describe(target: *const c_char) -> Box<Reply> {
    let target = unsafe { CStr::from_ptr(target) };
    reply(|| {
        let (properties, machine) = match target.to_str()?.parse()? {
            Target::Cpu => (serde_json::json!({"warpSize": 1}), red_passes::cpu::fingerprint()),
            Target::Gpu(Gpu { chip, .. }) => {
                let (machine, lanes) = (chip.tuning.machine, SIMDS * chip.wave_size);
                let properties = serde_json::json!({
                    "warpSize": chip.wave_size,
                    "max_shared_mem": chip.most_lds_bytes,
                    "max_num_regs": machine.registers_per_simd * lanes,
                    "max_threads_per_sm": machine.waves_per_simd * lanes,
                });
                (properties, chip.name.to_owned())
            }
        };
        Ok(vec![properties.to_string().into(), format!("{} {machine}", env!("CARGO_PKG_VERSION")).into()])
    })
}

/// # Safety
/// `request` is a C string, and `ttir` has `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn red_compile(request: *const c_char, ttir: *const u8, size: usize) -> Box<Reply> {
    let (request, ttir) = unsafe { (CStr::from_ptr(request), slice::from_raw_parts(ttir, size)) };
    reply(|| compile::compile(serde_json::from_slice(request.to_bytes())?, ttir))
}

/// # Safety
/// `request` is a C string, and `code` has `size` bytes: see [`Program::load`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn red_load(
    request: *const c_char,
    code: *const u8,
    size: usize,
    program: &mut Option<Box<Program>>,
) -> Box<Reply> {
    let (request, code) = unsafe { (CStr::from_ptr(request), slice::from_raw_parts(code, size)) };
    reply(|| {
        *program = Some(Box::new(unsafe { Program::load(&serde_json::from_slice(request.to_bytes())?, code) }?));
        Ok(Vec::new())
    })
}

/// Gives a reply only if the launch failed, or made more code that the cache should keep.
///
/// # Safety
/// `grid` is followed by a slot for each parameter, and those describe memory that the kernel may use: see
/// [`Program::launch`]. `simulation` is a C string, or null on the CPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn red_launch(
    program: &Program,
    grid: *const [u64; 3],
    simulation: *const c_char,
) -> Option<Box<Reply>> {
    let (grid, slots) =
        unsafe { (grid.read_unaligned(), slice::from_raw_parts(grid.add(1).cast(), program.parameter_count())) };
    let simulation = (!simulation.is_null()).then(|| unsafe { CStr::from_ptr(simulation) }.to_bytes());
    let reply = reply(|| {
        unsafe { program.launch(grid, slots, simulation.map(serde_json::from_slice).transpose()?) }?;
        Ok(program.grown_code().into_iter().collect())
    });
    (reply.0.iter().any(|part| !part.is_empty())).then_some(reply)
}

/// # Safety
/// As for [`borrow_team`]. With a null function, launches go back to our own threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn red_borrow_team(parallel: Option<Parallel>, size: Option<extern "C" fn() -> c_int>) {
    unsafe { borrow_team(parallel.zip(size).map(|(parallel, size)| Team { parallel, size })) }
}

#[unsafe(no_mangle)]
pub extern "C" fn red_unload(_program: Option<Box<Program>>) {}

/// Gives null past the last part.
#[unsafe(no_mangle)]
pub extern "C" fn red_reply_part(reply: &Reply, number: usize, size: &mut usize) -> *const u8 {
    reply.0.get(number).map_or(ptr::null(), |part| {
        *size = part.len();
        part.as_ptr()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn red_reply_free(_reply: Box<Reply>) {}
