//! Triton's `tt` dialect for MLIR, and the few things that MLIR's C API lacks.

pub mod parse;
pub mod pass;
pub mod tt;

use melior::dialect::DialectRegistry;
use melior::ir::OperationRef;
use melior::ir::operation::{OperationLike, WalkOrder, WalkResult};
use mlir_sys::MlirDialectRegistry;

unsafe extern "C" {
    /// [`register`], for a registry that someone else owns.
    pub fn redRegisterDialects(registry: MlirDialectRegistry);
    #[link_name = "_ZN4mlir11MLIRContextD1Ev"]
    fn symbol_of_the_stand_in();
}

/// Keeps the linker from dropping the library that build.rs's `link_by_path` makes.
#[used]
static LINK_BY_PATH: unsafe extern "C" fn() = symbol_of_the_stand_in;

/// Adds `tt` and `ttg` to a registry.
pub fn register(registry: &DialectRegistry) {
    // SAFETY: the registry is alive.
    unsafe { redRegisterDialects(registry.to_raw()) }
}

/// `root` and every op inside it, each before the ops that it holds.
pub fn operations<'c, 'a>(root: OperationRef<'c, 'a>) -> Vec<OperationRef<'c, 'a>> {
    let mut found = Vec::new();
    root.walk(WalkOrder::PreOrder, |operation| {
        // SAFETY: an op inside `root` lives as long as it does.
        found.push(unsafe { OperationRef::from_raw(operation.to_raw()) });
        WalkResult::Advance
    });
    found
}
