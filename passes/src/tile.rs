//! The tile IR: our linalg, read into plain Rust data for the back ends.
//!
//! Linalg says one thing in several forms. A load is a view and a copy, or a loop of `memref.load`, or a loop of
//! `llvm.load`. Here each has one form, so a back end can plan with no MLIR in hand.

pub(crate) mod analysis;
mod arithmetic;
pub(crate) mod bits;
mod builder;
pub(crate) mod display;
mod from_linalg;
mod ir;
mod memory;
mod parts;
mod rebuild;
mod shapes;
#[cfg(test)]
mod sketch;
pub(crate) mod split;
pub(crate) mod transform;
mod verify;

pub use crate::scalar::{Accuracy, Assembly, Binary, Cast, Element, FloatPredicate, IntPredicate, Math, ScalarOp};
pub use from_linalg::read;
pub use ir::*;
pub use memory::*;
pub use parts::Effect;
pub use verify::verify;
