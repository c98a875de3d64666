//! What every IR knows of single elements: their types, the ops on them, and what those ops give.
//!
//! A value is its bits, zero-extended to a `u64`. A new op is one more variant in `op.rs`.

mod assembly;
mod combiner;
mod element;
mod evaluate;
pub mod formats;
mod op;
mod simplify;

pub use assembly::Assembly;
pub use combiner::{Column, classify};
pub use element::{Element, sign_extend, zero_extend};
pub use op::{Accuracy, Binary, Cast, FloatPredicate, IntPredicate, Math, ScalarOp};
pub use simplify::Simplified;
