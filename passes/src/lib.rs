//! Converts Triton's TTIR to linalg, and compiles that linalg for GPUs and the CPU.

pub mod cpu;
mod debug_info;
pub mod determinism;
pub mod error;
pub mod gpu;
pub mod input;
pub mod limits;
pub mod mlir;
pub mod named;
pub mod pipeline;
pub mod target;
pub mod tile;

pub mod to_linalg {
    use crate::error::{Error, Result};
    use melior::ir::OperationRef;

    #[derive(Clone, Debug, Default)]
    pub struct Options {
        pub native_accumulation: bool,
        pub libm_calls: bool,
    }

    pub fn convert(_: OperationRef<'_, '_>, _: &Options) -> Result<()> {
        Err(Error::unsupported("TTIR cannot be converted yet"))
    }

    pub fn convert_reductions(module: OperationRef<'_, '_>, options: &Options) -> Result<()> {
        convert(module, options)
    }

    pub fn check_combiners(_: OperationRef<'_, '_>) -> Vec<Error> {
        Vec::new()
    }
}
