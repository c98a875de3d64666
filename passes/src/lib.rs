//! Converts Triton's TTIR to linalg, and compiles that linalg for GPUs and the CPU.

pub mod cpu;
mod debug_info;
pub mod determinism;
pub mod error;
pub mod gpu;
pub mod input;
pub mod limits;
mod llvm;
pub mod mlir;
pub mod named;
pub mod pipeline;
pub mod scalar;
pub mod target;
pub mod tile;
pub mod to_linalg;
pub mod versions;

/// Our version and LLVM's.
pub fn release() -> String {
    format!("red-opt {}, with LLVM {}", env!("CARGO_PKG_VERSION"), llvm::version())
}
