//! MLIR's ExecutionEngine, holding one function.

use std::ffi::{CStr, c_void};

use melior::ir::Module;
use melior::{Context, StringRef};
use mlir_sys as sys;

use super::host::Entry;
use crate::error::{Error, Result};
use crate::mlir;

pub(super) const ENTRY_NAME: &str = "program";
/// The code arrives vectorized and fused, so higher levels only take longer.
pub(super) const OPTIMIZATION_LEVEL: i32 = 1;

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

fn context() -> Context {
    let context = Context::new_with_threading(false);
    melior::dialect::DialectHandle::llvm().load_dialect(&context);
    context
}

fn parse<'c>(context: &'c Context, text: &str) -> Result<Module<'c>> {
    let (module, diagnostics) = mlir::capture(context, || Module::parse(context, text));
    let reason = diagnostics.first().map_or("", |diagnostic| &diagnostic.message);
    module.ok_or_else(|| Error::internal(format!("the CPU code does not verify: {reason}")))
}

/// The LLVM IR for a module in the LLVM dialect.
pub(super) fn translate(text: &str) -> Result<String> {
    let context = context();
    melior::utility::register_all_llvm_translations(&context);
    let module = parse(&context, text)?;
    // SAFETY: the module is valid, and the text is copied before it is freed.
    unsafe {
        let translated = sys::mlirTranslateModuleToLLVMIRToString(module.as_operation().to_raw());
        if translated.is_null() {
            return Err(Error::internal("the CPU code has no translation to LLVM IR"));
        }
        let text = CStr::from_ptr(translated).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(translated);
        Ok(text)
    }
}

impl Code {
    /// Compiles `text`, whose function `ENTRY_NAME` has the signature of `Entry`.
    pub fn new(text: &str, symbols: &[Symbol]) -> Result<Self> {
        let context = context();
        let module = parse(&context, text)?;
        let failure = |what: &str| Error::internal(format!("the CPU code {what}"));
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
