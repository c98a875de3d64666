//! Finds the rows that one loop reads and a later loop reads again, and asks the cache to keep them in between.

use super::Goal;
use super::loads::bytes_per_thread;
use crate::tile::analysis::{GridDependences, VECTOR_BYTES};
use crate::tile::{Access, Block, Eviction, Kernel, Op, OpKind};
use std::collections::{BTreeMap, HashSet};

/// The loads in the kernel's outermost loops.
fn loop_loads(kernel: &Kernel) -> impl Iterator<Item = (usize, &Access)> {
    let loops = kernel.body.work().ops.iter().enumerate().filter_map(|(place, op)| match &op.kind {
        OpKind::For { body, .. } => Some(body.ops.iter().map(move |inner| (place, inner))),
        _ => None,
    });
    loops.flatten().filter_map(|(place, op)| match &op.kind {
        OpKind::Load { access, .. } => Some((place, access)),
        _ => None,
    })
}

/// Each buffer that several loops read, with the place of the last of them.
pub fn revisited(kernel: &Kernel) -> BTreeMap<usize, usize> {
    let (mut first, mut last) = (BTreeMap::new(), BTreeMap::new());
    for (place, buffer) in loop_loads(kernel).filter_map(|(place, access)| Some((place, access.buffer?))) {
        if *first.entry(buffer).or_insert(place) != place {
            last.insert(buffer, place);
        }
    }
    last
}

/// Whether a loop only loads a vector for each thread, of a row that the cache is to keep for a later pass. It then
/// prefetches, and is not unrolled, which would save registers: more programs would run, and their rows would not fit.
pub fn is_first_pass(kernel: &Kernel, body: &Block, goal: &Goal, revisited: &BTreeMap<usize, usize>) -> bool {
    let mut accesses = Vec::new();
    body.walk(&mut |op| accesses.extend(op.kind.access().map(|_| op)));
    let [Op { kind: OpKind::Load { access, .. }, results, .. }] = *accesses else { return false };
    goal.tuning.prefetching.is_some()
        && access.eviction == Eviction::Last
        && access.buffer.is_some_and(|buffer| revisited.contains_key(&buffer))
        && bytes_per_thread(kernel, results[0], goal.played_threads) == u64::from(VECTOR_BYTES)
}

/// Leaves alone a buffer that has hints of the kernel's own, or that all programs share.
pub fn keep_between_passes(kernel: &mut Kernel, goal: &Goal) {
    if !goal.tuning.evicts_by_hint {
        return;
    }
    let (mut last_passes, grid) = (revisited(kernel), GridDependences::new(kernel));
    for (_, access) in loop_loads(kernel) {
        if !access.is_plain() || grid.of(&[access.offset]).axes == 0 {
            last_passes.retain(|&buffer, _| access.buffer != Some(buffer));
        }
    }
    for (place, op) in kernel.body.work_mut().ops.iter_mut().enumerate() {
        let OpKind::For { body, .. } = &mut op.kind else { continue };
        for inner in &mut body.ops {
            if let OpKind::Load { access, .. } = &mut inner.kind
                && let Some(&last) = access.buffer.and_then(|buffer| last_passes.get(&buffer))
            {
                access.eviction = if place == last { Eviction::First } else { Eviction::Last };
            }
        }
    }
}

/// A kernel that loads a buffer again, and asks to keep it in the cache until then, does not want its output there
/// instead.
pub fn evict_output(kernel: &mut Kernel, goal: &Goal) {
    let (mut kept, mut keeps_input) = (HashSet::new(), false);
    kernel.body.walk(&mut |op| {
        if let OpKind::Load { access, .. } = &op.kind {
            keeps_input |= goal.tuning.evicts_by_hint && kept.contains(&access.buffer);
            kept.extend((access.eviction == Eviction::Last).then_some(access.buffer));
        }
    });
    kernel.body.walk_mut(&mut |op| match &mut op.kind {
        OpKind::Store { access, .. } if keeps_input && access.is_plain() => access.eviction = Eviction::First,
        _ => {}
    });
}
