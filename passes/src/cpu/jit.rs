//! MLIR's ExecutionEngine, holding one function.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use melior::ir::Module;
use melior::{Context, StringRef};
use mlir_sys as sys;

use super::host::Entry;
use crate::error::{Error, Result};

pub(super) const ENTRY_NAME: &str = "program";
/// The code arrives vectorized and fused, so higher levels only take longer.
const OPTIMIZATION_LEVEL: i32 = 1;

/// A function of this process that the code calls by name.
pub(super) struct Symbol {
    pub name: String,
    pub address: usize,
}

pub(super) struct Code {
    _engine: Engine,
    pub entry: Entry,
}

struct Engine(sys::MlirExecutionEngine);

// SAFETY: once `Code::new` returns, the engine is only destroyed, which any thread may do.
unsafe impl Send for Engine {}
// SAFETY: a shared engine offers no operation.
unsafe impl Sync for Engine {}

impl Code {
    /// Compiles `text`, whose function `ENTRY_NAME` has the signature of `Entry`.
    pub fn new(text: &str, symbols: &[Symbol]) -> Result<Self> {
        let context = Context::new_with_threading(false);
        melior::dialect::DialectHandle::llvm().load_dialect(&context);
        let messages = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&messages);
        context.attach_diagnostic_handler(move |diagnostic| {
            let message = format!("{}: {diagnostic}", diagnostic.location());
            sink.lock().map(|mut messages| messages.push(message)).is_ok()
        });
        let failure = |what: &str| {
            let details = messages.lock().map(|messages| messages.join("; ")).unwrap_or_default();
            Error::internal(format!("the CPU code {what}: {details}"))
        };
        let module = Module::parse(&context, text).ok_or_else(|| failure("does not verify"))?;
        // SAFETY: the module is valid, and the engine keeps no reference to it.
        let raw = unsafe {
            sys::mlirExecutionEngineCreate(module.to_raw(), OPTIMIZATION_LEVEL, 0, std::ptr::null(), false, true)
        };
        if raw.ptr.is_null() {
            return Err(failure("was refused by the JIT"));
        }
        let engine = Engine(raw);
        for Symbol { name, address } in symbols {
            // SAFETY: the engine is live, and copies the name.
            unsafe {
                sys::mlirExecutionEngineRegisterSymbol(raw, StringRef::new(name).to_raw(), *address as *mut c_void);
            }
        }
        // SAFETY: the engine is live.
        let address = unsafe { sys::mlirExecutionEngineLookup(raw, StringRef::new(ENTRY_NAME).to_raw()) };
        if address.is_null() {
            return Err(failure("did not link"));
        }
        // SAFETY: the function has this signature, and lives as long as the engine beside it.
        let entry = unsafe { std::mem::transmute::<*mut c_void, Entry>(address) };
        Ok(Self { _engine: engine, entry })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: this is the engine's only owner.
        unsafe { sys::mlirExecutionEngineDestroy(self.0) }
    }
}
