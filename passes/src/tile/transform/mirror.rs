//! Reverses the axes of every tile, where memory runs along the first axis. The CPU's vectors lie along the last.

use crate::tile::analysis::{Accesses, Sources};
use crate::tile::bits::axis_bits;
use crate::tile::{Block, Kernel, Op, OpKind, Value};

/// What an access counts for in a loop.
const LIKELY_TRIPS: i128 = 8;
/// The fewest elements that make a vector worth having.
const SHORTEST_ROW: u32 = 4;

pub fn mirror_axes(kernel: &mut Kernel) {
    let mut is_possible = true;
    kernel.body.walk(&mut |op| is_possible &= ignores_order_of_axes(kernel, op));
    if !is_possible || gain(&Accesses::new(&Sources::new(kernel)), &kernel.body) <= 0 {
        return;
    }
    kernel.edit(|kernel, body| {
        let rank = |value: Value| kernel.shape(value).len();
        body.walk_mut(&mut |op| match &mut op.kind {
            OpKind::Iota { axis } => *axis = rank(op.results[0]) - 1 - *axis,
            OpKind::Slice { source, axis, .. } => *axis = rank(*source) - 1 - *axis,
            OpKind::Reduce { inputs, axis, .. } | OpKind::Scan { inputs, axis, .. } => {
                *axis = rank(inputs[0]) - 1 - *axis;
            }
            OpKind::View { axes, .. } => {
                axes.reverse();
                axes.iter_mut().flatten().for_each(|axis| *axis = rank(op.results[0]) - 1 - *axis);
            }
            OpKind::Hint { axes, .. } => axes.reverse(),
            OpKind::Gather { indices, .. } => indices.reverse(),
            _ => {}
        });
    });
    kernel.types.iter_mut().for_each(|ty| ty.shape.reverse());
}

fn long_axes(shape: &[u32]) -> Vec<usize> {
    (0..shape.len()).filter(|&axis| shape[axis] > 1).collect()
}

/// Whether the op means the same with its axes reversed, once the axes that it names are.
fn ignores_order_of_axes(kernel: &Kernel, op: &Op) -> bool {
    use OpKind::*;
    let extents = |value: Value| kernel.shape(value).iter().filter(|&&extent| extent > 1);
    match &op.kind {
        Reshape(source) => extents(*source).eq(extents(op.results[0])),
        // These take or give their elements in row-major order.
        Table(_) | Atomic { .. } | Print { .. } => {
            op.kind.operands().iter().chain(&op.results).all(|&value| extents(value).count() <= 1)
        }
        Dot(_) | Fold { .. } | Assembly { .. } | Prefetch { .. } | Fetch { .. } | Fetched { .. } | Pace(_) => false,
        Constant(_) | Parameter(_) | ProgramId(_) | ProgramCount(_) | Iota { .. } | Apply { .. } | Map { .. } => true,
        View { .. } | Hint { .. } | Slice { .. } | Gather { .. } | Reduce { .. } | Scan { .. } => true,
        Load { .. } | Store { .. } | Barrier | Assert { .. } | Assume(_) => true,
        If { .. } | For { .. } | While { .. } => true,
    }
}

/// How many more elements would move in whole vectors.
fn gain(accesses: &Accesses, block: &Block) -> i128 {
    let kernel = accesses.sources.kernel;
    let of_access = |op: &Op| {
        let access = op.kind.access()?;
        let (shape, bit) = (kernel.shape(access.offset), *accesses.run(access, kernel.moved(op)).first()?);
        let &[first, .., last] = &*long_axes(shape) else { return None };
        let runs_along = |axis: usize| i128::from(shape[axis] >= SHORTEST_ROW && axis_bits(shape, axis).start == bit);
        Some((runs_along(first) - runs_along(last)) << kernel.bits(access.offset))
    };
    let of_op = |op: &Op| {
        let inside = op.kind.blocks().into_iter().map(|inner| gain(accesses, inner)).fold(0, i128::saturating_add);
        of_access(op).unwrap_or(inside.saturating_mul(if op.kind.is_loop() { LIKELY_TRIPS } else { 1 }))
    };
    block.ops.iter().map(of_op).fold(0, i128::saturating_add)
}
