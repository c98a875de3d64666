//! Counts of executed instructions.

use crate::control::Control;
use crate::instruction::{Action, Instruction};
use std::fmt;

/// Each count is summed over all waves. An instruction counts once, however many lanes run it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The sum of `scalar`, `vector`, `memory`, `lds` and `scratch`.
    pub instructions: u64,
    /// Scalar arithmetic, branches, waits and hints.
    pub scalar: u64,
    pub vector: u64,
    /// Loads, stores and atomics in global memory, and cache controls.
    pub memory: u64,
    pub lds: u64,
    pub scratch: u64,
    /// Of the vector and LDS instructions, those that move values between lanes.
    pub cross_lane: u64,
    /// Of the scalar instructions, the barriers.
    pub barriers: u64,
    pub waves: u64,
}

impl Statistics {
    /// `scratch_by_buffer` counts the executions of buffer instructions that went to scratch memory.
    pub(crate) fn of(instructions: &[Instruction], waves: u64, scratch_by_buffer: u64) -> Self {
        let mut counts = Self { waves, ..Self::default() };
        for Instruction { action, text, executions, .. } in instructions {
            counts.instructions += executions;
            *match (text.split('_').next(), action) {
                (Some("v"), _) => &mut counts.vector,
                (Some("ds"), _) => &mut counts.lds,
                (Some("scratch"), _) => &mut counts.scratch,
                (Some("s"), Action::Alu(_) | Action::Control(_)) => &mut counts.scalar,
                _ => &mut counts.memory,
            } += executions;
            match action {
                Action::CrossLane(_) => counts.cross_lane += executions,
                Action::Alu(parts) if parts[0].crosses_lanes() => counts.cross_lane += executions,
                Action::Control(Control::Barrier) => counts.barriers += executions,
                _ => {}
            }
        }
        Self { memory: counts.memory - scratch_by_buffer, scratch: counts.scratch + scratch_by_buffer, ..counts }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instructions, scalar, vector, memory, lds, scratch, cross_lane, barriers, waves } = self;
        write!(f, "instructions: {instructions}\nscalar: {scalar}\nvector: {vector}\nmemory: {memory}\nlds: {lds}\n")?;
        write!(f, "scratch: {scratch}\ncross_lane: {cross_lane}\nbarriers: {barriers}\nwaves: {waves}")
    }
}
