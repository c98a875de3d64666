//! Has a loop prefetch for a later trip.

use super::copier::{Copier, Replacements};
use crate::tile::{Binary, Block, Kernel, OpKind, Value};
use std::collections::HashSet;
use std::ops::RangeInclusive;

const TRIPS_AHEAD: usize = 3;
/// Threads that load more than this in a trip keep the memory busy already, and a prefetch would crowd the cache.
const MAX_BYTES_PER_THREAD: u64 = 16;

pub fn prefetch(kernel: &mut Kernel, block: &mut Block, threads: u64, prefetches: &mut HashSet<Value>) {
    for mut op in std::mem::take(&mut block.ops) {
        if matches!(op.kind, OpKind::If { .. } | OpKind::For { .. } | OpKind::While { .. }) {
            op.kind.blocks_mut().into_iter().for_each(|inner| prefetch(kernel, inner, threads, prefetches));
        }
        if let OpKind::For { lower, upper, step, starts, body } = &mut op.kind
            && let Some(place) = lone_small_load(kernel, body, threads)
        {
            let load = &body.ops[place];
            let mut ahead = |values: &[Value], wanted: RangeInclusive<usize>| {
                let mut copier = Copier::new(kernel, body, &load.origin);
                let mut arguments: Replacements =
                    body.arguments.iter().zip(values).map(|(&own, &value)| (own, Some(value))).collect();
                for distance in 1..=*wanted.end() {
                    arguments = next_trip(&mut copier, body, arguments, *step);
                    if let Some(counter) = arguments[&body.arguments[0]].filter(|_| wanted.contains(&distance)) {
                        let runs = copier.is_less(counter, *upper);
                        prefetches.extend(copier.load(load, &mut arguments.clone(), runs));
                    }
                }
                copier.ops
            };
            block.ops.extend(ahead(&[&[*lower], &starts[..]].concat(), 1..=TRIPS_AHEAD - 1));
            // Behind the load, the assembler would move it past the wait for that load.
            let inside = ahead(&body.arguments, TRIPS_AHEAD..=TRIPS_AHEAD);
            body.ops.splice(place..place, inside);
        }
        block.ops.push(op);
    }
}

/// The place of a loop's only access, if that is a load that leaves the memory idle much of the time.
fn lone_small_load(kernel: &Kernel, body: &Block, threads: u64) -> Option<usize> {
    let mut accesses = body.ops.iter().enumerate().filter(|(_, op)| op.kind.access().is_some());
    let (Some((place, load)), None) = (accesses.next(), accesses.next()) else { return None };
    let OpKind::Load { access, .. } = &load.kind else { return None };
    let is_small = (threads..=threads * MAX_BYTES_PER_THREAD).contains(&kernel.type_of(load.results[0]).bytes());
    (!access.volatile && is_small).then_some(place)
}

/// The loop's arguments one trip after `now`.
fn next_trip(copier: &mut Copier, body: &Block, mut now: Replacements, step: Value) -> Replacements {
    let counter = now[&body.arguments[0]].map(|counter| copier.binary(Binary::AddI, counter, step));
    let carried = body.yields.iter().map(|&value| copier.copy(value, &mut now));
    body.arguments.iter().copied().zip([counter].into_iter().chain(carried)).collect()
}
