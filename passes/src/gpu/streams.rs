//! Finds the loads that should pass through the cache without filling it.
//!
//! A reduction's input was often just written by another kernel, so its end is still in the cache. If the input is
//! larger than the cache, reading its start pushes that end out. Loads that are the first to be evicted leave it there.

use crate::target::Chip;
use crate::tile::{Binary, Cast, Eviction, Kernel, OpKind, ScalarOp, Value};
use std::collections::{HashMap, HashSet};

/// A kernel that stores more than this share of what it loads fills the cache by itself.
const LOADED_PER_STORED: u64 = 16;

#[derive(Default)]
pub struct Streams {
    /// The results of those loads.
    pub loads: HashSet<Value>,
    /// The least and the most programs at which that pays.
    pub programs: [u64; 2],
}

impl Streams {
    pub fn new(kernel: &Kernel, chip: &Chip) -> Self {
        let (mut accesses, mut stored, mut loops) = (HashMap::<_, u32>::new(), 0, false);
        kernel.body.walk(&mut |op| {
            op.kind.access().iter().for_each(|access| *accesses.entry(access.buffer).or_default() += 1);
            match op.kind {
                OpKind::Store { value, .. } | OpKind::Atomic { value, .. } => stored += kernel.type_of(value).bytes(),
                OpKind::For { .. } | OpKind::While { .. } => loops = true,
                _ => {}
            }
        });
        let own = own_to_each_program(kernel);
        let is_streamed = |kind: &OpKind| {
            matches!(kind, OpKind::Load { access, .. }
                if own.contains(&access.offset)
                    && accesses[&access.buffer] == 1
                    && (access.eviction, access.volatile) == (Eviction::Normal, false))
        };
        let loads: HashSet<_> =
            kernel.body.ops.iter().filter(|op| is_streamed(&op.kind)).map(|op| op.results[0]).collect();
        let loaded: u64 = loads.iter().map(|&load| kernel.type_of(load).bytes()).sum();
        match chip.streamed_bytes {
            Some(bounds) if !loops && loaded > stored * LOADED_PER_STORED => {
                Self { loads, programs: bounds.map(|bytes| bytes / loaded) }
            }
            _ => Self::default(),
        }
    }
}

/// The sums and products that take in every program id that the kernel reads. Programs seldom share such an offset.
fn own_to_each_program(kernel: &Kernel) -> HashSet<Value> {
    // The axes of the grid that each value follows, as bits. One that follows them in another way has no entry.
    let (mut axes, mut all) = (HashMap::new(), 0);
    for op in &kernel.body.ops {
        let operands = op.kind.operands();
        let followed = operands.iter().try_fold(0, |bits, operand| Some(bits | axes.get(operand)?));
        let followed = match &op.kind {
            OpKind::ProgramId(axis) => {
                all |= 1 << axis;
                Some(1 << axis)
            }
            OpKind::View { .. }
            | OpKind::Reshape(_)
            | OpKind::Apply { op: ScalarOp::Binary(Binary::AddI | Binary::SubI | Binary::MulI, _), .. }
            | OpKind::Apply { op: ScalarOp::Cast(Cast::ExtSI | Cast::ExtUI | Cast::TruncI), .. } => followed,
            _ => followed.filter(|&bits: &u8| bits == 0),
        };
        axes.extend(op.results.iter().filter_map(|&result| Some((result, followed?))));
    }
    axes.into_iter().filter(|&(_, bits)| bits == all && all != 0).map(|(value, _)| value).collect()
}
