//! Converts Triton's TTIR to linalg, and compiles that linalg for GPUs and the CPU.

pub mod cpu;
pub mod error;
pub mod gpu;
pub mod mlir;
pub mod target;
pub mod tile;
