//! Has a loop prefetch for a later trip.
//!
//! The fewer the programs, the further ahead each must ask if the memory is to be kept busy. So the distance is worked
//! out from the grid, and a large grid prefetches nothing.

use super::copier::{Copier, Replacements};
use crate::target::Prefetching;
use crate::tile::analysis::{GridDependences, Sources};
use crate::tile::transform::invariants::increments;
use crate::tile::transform::revisits::is_first_pass;
use crate::tile::transform::{Goal, revisited};
use crate::tile::{
    Accuracy, Binary, Block, Effect, Element, Kernel, Math, Op, OpKind, ScalarOp, Schedule, Type, Value,
};
use std::collections::BTreeMap;

/// About what a compute unit runs at once of a kernel with a loop.
const RESIDENT_THREADS: u32 = 1024;

pub fn for_later_trips(kernel: &mut Kernel, goal: &Goal) {
    if let Some(tuning) = goal.tuning.prefetching {
        let units = u64::from(goal.tuning.machine.units);
        let resident = units * u64::from(RESIDENT_THREADS.div_ceil(goal.threads));
        let least_programs =
            Sources::new(kernel).program_bound().map_or(units, |known| 1 << known.min(resident).ilog2());
        let (grid, revisited) = (GridDependences::new(kernel), revisited(kernel));
        let prefetcher = Prefetcher { goal, grid, revisited, tuning, resident, least_programs };
        kernel.edit(|kernel, body| prefetcher.block(kernel, body));
    }
}

struct Prefetcher<'a> {
    goal: &'a Goal<'a>,
    grid: GridDependences,
    /// Buffers that must stay in the cache between two passes. Prefetching far ahead would crowd them out.
    revisited: BTreeMap<usize, usize>,
    tuning: Prefetching,
    /// About as many programs as run at once.
    resident: u64,
    /// A loop that would prefetch nothing with this many programs is spared the registers.
    least_programs: u64,
}

/// A loop, as far as it leads to its later trips.
struct Trips<'a> {
    body: &'a Block,
    upper: Value,
    /// What a trip adds to each of the body's arguments.
    steps: Vec<Option<Value>>,
}

impl Prefetcher<'_> {
    fn block(&self, kernel: &mut Kernel, block: &mut Block) {
        for mut op in std::mem::take(&mut block.ops) {
            if op.kind.is_control_flow() {
                op.kind.blocks_mut().into_iter().for_each(|inner| self.block(kernel, inner));
            }
            block.ops.extend(self.prefetch(kernel, &mut op).unwrap_or_default());
            block.ops.push(op);
        }
    }

    /// Gives what must come before the loop.
    fn prefetch(&self, kernel: &mut Kernel, op: &mut Op) -> Option<Vec<Op>> {
        let OpKind::For { lower, upper, step, starts, body, schedule } = &mut op.kind else { return None };
        // A loop with a dot has its own way to load ahead.
        let is_left_alone = schedule.is_rest || body.ops.iter().any(|op| matches!(op.kind, OpKind::Dot(_)));
        let steps = [vec![Some(*step)], increments(kernel, body)].concat();
        let trips = Trips { body, upper: *upper, steps };
        let is_first = is_first_pass(kernel, body, self.goal, &self.revisited);
        let may_crowd = |load: &Op| {
            !is_first
                && load
                    .kind
                    .access()
                    .and_then(|access| access.buffer)
                    .is_some_and(|own| self.revisited.contains_key(&own))
        };
        let loads: Vec<_> =
            body.ops.iter().filter(|load| self.suits(kernel, &trips, load) && !may_crowd(load)).collect();
        let loaded: u64 = loads.iter().map(|load| kernel.type_of(load.results[0]).bytes()).sum();
        let alone = self
            .tuning
            .loop_bytes_ahead
            .checked_div(loaded)
            .filter(|&trips| (is_first || trips >= self.least_programs) && !is_left_alone)?;
        let mut before = Copier::new(kernel, &[], &op.origin);
        let mut distance = self.distance(&mut before, alone);
        if is_first {
            let least = before.push(OpKind::Constant(self.tuning.first_pass_trips_ahead), Type::scalar(Element::I32));
            distance = before.binary(Binary::MaxUI, distance, least);
        }
        let (mut before, one) = (before.ops, Type::scalar(Element::I32));
        let first = kernel.append(&mut before, OpKind::Constant(1), one.clone(), &op.origin);
        let ahead = kernel.new_value(one);
        let ops = trips.ahead(kernel, &loads, &[&[*lower], &starts[..]].concat(), ahead);
        let body_before = Block { arguments: vec![ahead], ops, yields: Vec::new() };
        let schedule = Schedule { likely_trips: Some(1), ..Schedule::default() };
        let kind =
            OpKind::For { lower: first, upper: distance, step: first, starts: Vec::new(), body: body_before, schedule };
        before.push(Op { kind, results: Vec::new(), origin: op.origin.clone() });
        // Behind the loads, the assembler would move them past the wait for those.
        let inside = trips.ahead(kernel, &loads, &body.arguments, distance);
        body.ops.splice(0..0, inside);
        Some(before)
    }

    /// Whether it is a load that moves on with the trips, by arithmetic alone, and that programs do not share.
    fn suits(&self, kernel: &mut Kernel, trips: &Trips, load: &Op) -> bool {
        let Some(access) = load.kind.access().filter(|_| load.kind.effect() == Effect::Reads) else { return false };
        let steps = trips.body.arguments.iter().copied().zip(trips.steps.iter().copied()).collect();
        Copier::new(kernel, &[trips.body], &load.origin).changes(access.offset, &steps)
            && !self.grid.is_shared(access.offset)
    }

    /// `alone` trips, shared among the programs that run at once.
    fn distance(&self, copier: &mut Copier, alone: u64) -> Value {
        let number = Type::scalar(Element::I32);
        let [resident, alone, most, top] = [self.resident, alone.min(1 << 30), self.tuning.most_trips_ahead, 31]
            .map(|bits| copier.push(OpKind::Constant(bits), number.clone()));
        let mut programs = copier.push(OpKind::Constant(1), number.clone());
        for axis in 0..3 {
            let count = copier.push(OpKind::ProgramCount(axis), number.clone());
            let count = copier.binary(Binary::MinUI, count, resident);
            let product = copier.binary(Binary::MulI, programs, count);
            programs = copier.binary(Binary::MinUI, product, resident);
        }
        let zeros = OpKind::Apply { op: ScalarOp::Math(Math::Ctlz, Accuracy::Full), operands: vec![programs] };
        let zeros = copier.push(zeros, number);
        let shift = copier.binary(Binary::SubI, top, zeros);
        let trips = copier.binary(Binary::ShrUI, alone, shift);
        copier.binary(Binary::MinUI, trips, most)
    }
}

impl Trips<'_> {
    /// Prefetches for the trip that is `distance` after the one with the arguments `now`, if there is such a later one.
    fn ahead(&self, kernel: &mut Kernel, loads: &[&Op], now: &[Value], distance: Value) -> Vec<Op> {
        let mut copier = Copier::new(kernel, &[self.body], &loads[0].origin);
        let mut later = |(&now, step): (&Value, &Option<Value>)| {
            let distance = copier.resize(distance, (*step)?);
            let advance = copier.binary(Binary::MulI, (*step)?, distance);
            Some(copier.binary(Binary::AddI, now, advance))
        };
        let later: Vec<_> = now.iter().zip(&self.steps).map(&mut later).collect();
        let Some(counter) = later[0] else { return Vec::new() };
        let (is_later, exists) = (copier.is_less(now[0], counter), copier.is_less(counter, self.upper));
        let runs = copier.binary(Binary::And, is_later, exists);
        let mut known: Replacements = self.body.arguments.iter().copied().zip(later).collect();
        copier.prefetch_if(runs, loads, &mut known);
        copier.ops
    }
}
