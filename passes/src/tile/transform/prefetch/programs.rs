//! Has a program prefetch for a later one.
//!
//! A program that loads a tile, reduces it and stores a tile has no load in flight for most of its life. Programs
//! start roughly in order along x, so an earlier one can have the tile on its way.

use super::copier::{Copier, Replacements};
use crate::target::Prefetching;
use crate::tile::analysis::GridDependences;
use crate::tile::transform::Goal;
use crate::tile::{Binary, Block, Effect, Element, Kernel, Op, OpKind, Type};

pub fn for_later_programs(kernel: &mut Kernel, goal: &Goal) {
    if let Some(tuning) = goal.tuning.prefetching {
        let grid = GridDependences::new(kernel);
        // Deterministic code takes more registers, so fewer programs run at once.
        let tuning = Prefetching { least_bytes: tuning.least_bytes >> u32::from(goal.deterministic), ..tuning };
        kernel.edit(|kernel, body| prefetch(kernel, body, &grid, tuning));
    }
}

fn prefetch(kernel: &mut Kernel, body: &mut Block, grid: &GridDependences, tuning: Prefetching) {
    let Prefetching { least_bytes, bytes_ahead, .. } = tuning;
    let follows_id = |op: &&Op| op.kind.access().is_some_and(|access| grid.of(&[access.offset]).axes & 1 == 1);
    let can_copy = |op: &&Op| op.kind.effect() == Effect::Reads && !grid.of(&op.reads()).needs_memory;
    let work = body.work();
    let loads: Vec<_> = work.ops.iter().filter(follows_id).filter(can_copy).collect();
    let sizes = || loads.iter().map(|load| kernel.type_of(load.results[0]).bytes());
    let loaded: u64 = sizes().sum();
    if sizes().all(|bytes| bytes < least_bytes) || loaded > bytes_ahead || !pauses(kernel, work, &loads) {
        return;
    }
    let mut copier = Copier::new(kernel, &[body, work], &loads[0].origin);
    let [own, count, distance] =
        [OpKind::ProgramId(0), OpKind::ProgramCount(0), OpKind::Constant(bytes_ahead / loaded)]
            .map(|kind| copier.push(kind, Type::scalar(Element::I32)));
    let later = copier.binary(Binary::AddI, own, distance);
    let last = copier.binary(Binary::SubI, count, distance);
    let runs = copier.is_less(own, last);
    let ids = body.ops.iter().chain(&work.ops).filter(|op| matches!(op.kind, OpKind::ProgramId(0)));
    let mut known: Replacements = ids.map(|op| (op.results[0], Some(later))).collect();
    copier.prefetch_if(runs, &loads, &mut known);
    let ops = copier.ops;
    body.work_mut().ops.splice(0..0, ops);
}

/// Whether the program stores a whole tile after a reduction or scan. Others end soon after their loads do.
fn pauses(kernel: &Kernel, body: &Block, loads: &[&Op]) -> bool {
    let elements = loads.iter().map(|load| kernel.type_of(load.results[0]).count()).max();
    let mut rest = body.ops.iter().skip_while(|op| !matches!(op.kind, OpKind::Reduce { .. } | OpKind::Scan { .. }));
    rest.any(|op| matches!(op.kind, OpKind::Store { value, .. } if Some(kernel.type_of(value).count()) >= elements))
}
