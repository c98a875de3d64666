//! Safe wrappers for the parts of MLIR that every stage uses.

mod diagnostics;
mod location;

use std::sync::Once;

use melior::dialect::DialectRegistry;
use melior::ir::operation::OperationLike;
use melior::ir::{Module, OperationRef};
use melior::pass::PassManager;
use melior::{Context, StringRef, utility};

pub use diagnostics::{Diagnostic, Severity, capture, emit};
pub use location::origin;

use crate::error::{Error, ErrorKind, Result};

/// The dialects of our linalg.
pub const OUTPUT_DIALECTS: &str = "arith,bufferization,cf,func,linalg,llvm,math,memref,scf,tensor,vector";

/// A context that knows `tt` and all of upstream, and works on the calling thread.
pub fn context() -> Context {
    let registry = DialectRegistry::new();
    utility::register_all_dialects(&registry);
    red_dialects::register(&registry);
    let context = Context::new_with_registry(&registry, false);
    for dialect in OUTPUT_DIALECTS.split(',').chain(["tt"]) {
        context.get_or_load_dialect(dialect);
    }
    context
}

/// Parses and verifies text or bytecode. Messages call it `name`.
pub fn parse<'c>(context: &'c Context, name: &str, contents: &[u8]) -> Result<Module<'c>> {
    let module = checked(context, ErrorKind::Invalid, || red_dialects::parse::parse(context, name, contents))?;
    checked(context, ErrorKind::Invalid, || module.as_operation().verify().then_some(()))?;
    Ok(module)
}

/// Verifies IR that we made, so a failure is our own fault.
pub fn verify(operation: OperationRef<'_, '_>) -> Result<()> {
    let context = operation.context();
    // SAFETY: the context outlives its op.
    checked(unsafe { context.to_ref() }, ErrorKind::Internal, || operation.verify().then_some(()))
}

/// Runs a pipeline such as `"canonicalize,cse"` on an op that is isolated from above.
pub fn run_passes(operation: OperationRef<'_, '_>, pipeline: &str) -> Result<()> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(utility::register_all_passes);
    let context = operation.context();
    // SAFETY: the context outlives its op.
    let context = unsafe { context.to_ref() };
    let manager = PassManager::new(context);
    add_pipeline(&manager, pipeline).map_err(Error::internal)?;
    checked(context, ErrorKind::Internal, || run(&manager, operation).then_some(()))
}

/// Appends passes, given as text. An error holds MLIR's complaint.
pub fn add_pipeline(manager: &PassManager<'_>, pipeline: &str) -> Result<(), String> {
    let mut complaint = String::new();
    // SAFETY: all arguments outlive the call, and `append` gets the string that it expects.
    let added = unsafe {
        mlir_sys::mlirOpPassManagerAddPipeline(
            manager.as_operation_pass_manager().to_raw(),
            StringRef::new(pipeline).to_raw(),
            Some(red_dialects::pass::append),
            (&raw mut complaint).cast(),
        )
    };
    if added.value != 0 { Ok(()) } else { Err(complaint) }
}

/// Whether the passes succeeded. They report why not as diagnostics.
pub fn run(manager: &PassManager<'_>, operation: OperationRef<'_, '_>) -> bool {
    // SAFETY: both are alive.
    unsafe { mlir_sys::mlirPassManagerRunOnOp(manager.to_raw(), operation.to_raw()).value != 0 }
}

/// An op as `mlir-opt` prints it.
pub fn print(operation: OperationRef<'_, '_>) -> String {
    operation.to_string()
}

/// Runs MLIR code that reports failure by diagnostic, and makes its first error an [`Error`].
fn checked<T>(context: &Context, kind: ErrorKind, work: impl FnOnce() -> Option<T>) -> Result<T> {
    let (value, diagnostics) = capture(context, work);
    value.ok_or_else(|| match diagnostics.into_iter().find(|diagnostic| diagnostic.severity == Severity::Error) {
        Some(diagnostic) => Error::new(kind, diagnostic.message).at(&diagnostic.origin),
        None => Error::new(kind, "MLIR failed and gave no reason"),
    })
}
