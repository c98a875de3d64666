//! Rewrites of the tile IR. Each is a function of a kernel, in a file of its own, and none changes a result beyond what
//! `docs/reductions.md` allows.

mod counters;
mod fp8;
mod guard;
mod invariants;
mod loads;
mod merge;
mod mirror;
mod one_hots;
mod picks;
mod pipeline;
mod prefetch;
mod prune;
mod regroup;
mod rescales;
mod revisits;
mod streams;
#[cfg(test)]
mod tests;
mod unroll;

pub use fp8::convert_fp8_natively;
pub use prune::prune;
pub use revisits::revisited;

use super::{Block, Kernel, Op, OpKind, Type, Value, verify};
use crate::error::{Origin, Result};
use crate::target::Tuning;

/// What a kernel is rewritten for.
pub struct Goal<'a> {
    pub tuning: &'a Tuning,
    /// The threads that run a program.
    pub threads: u32,
    /// The threads that its tiles are laid out over.
    pub played_threads: u32,
    pub deterministic: bool,
    /// Whether the chip can copy to LDS by itself.
    pub fetches: bool,
    /// What the user asks of loops that do not say, and the most that any may have.
    pub stages: Option<u32>,
    pub most_stages: u32,
}

type Rewrite = fn(&mut Kernel, &Goal);

/// These come first, and are the same for every goal.
const SIMPLIFY: [fn(&mut Kernel); 4] =
    [picks::slice_picks, guard::lift_guard, one_hots::narrow_one_hots, invariants::hoist_invariants];

const FOR_GPU: [Rewrite; 13] = [
    counters::read_past_caches,
    regroup::regroup_loops,
    revisits::keep_between_passes,
    unroll::unroll_loops,
    rescales::rescale_once,
    loads::reuse_loads,
    loads::start_loads_early,
    merge::merge_reductions,
    revisits::evict_output,
    streams::stream_input,
    prefetch::for_later_programs,
    pipeline::pipeline_loops,
    prefetch::for_later_trips,
];

pub fn simplify(kernel: &mut Kernel) -> Result<()> {
    for rewrite in SIMPLIFY {
        rewrite(kernel);
        if cfg!(any(debug_assertions, test)) {
            verify(kernel)?;
        }
    }
    Ok(())
}

pub fn for_gpu(kernel: &Kernel, goal: &Goal) -> Result<Kernel> {
    let mut kernel = kernel.clone();
    for rewrite in FOR_GPU {
        rewrite(&mut kernel, goal);
        if cfg!(any(debug_assertions, test)) {
            verify(&kernel)?;
        }
    }
    verify(&kernel)?;
    Ok(kernel)
}

/// `lane_bits` tell the lanes of the widest vector.
pub fn for_cpu(kernel: &Kernel, deterministic: bool, lane_bits: usize) -> Result<Kernel> {
    let mut kernel = kernel.clone();
    mirror::mirror_axes(&mut kernel);
    if !deterministic {
        regroup::regroup_into_vectors(&mut kernel, lane_bits);
    }
    verify(&kernel)?;
    Ok(kernel)
}

impl Kernel {
    /// Lends the body apart from the kernel, so that `edit` can make new values.
    fn edit(&mut self, edit: impl FnOnce(&mut Self, &mut Block)) {
        let mut body = std::mem::take(&mut self.body);
        edit(self, &mut body);
        self.body = body;
    }

    fn append(&mut self, ops: &mut Vec<Op>, kind: OpKind, ty: Type, origin: &Origin) -> Value {
        let result = self.new_value(ty);
        ops.push(Op { kind, results: vec![result], origin: origin.clone() });
        result
    }
}
