//! Starts a later trip's load during this one, so that a loop computes while its memory is on the way.
//!
//! A load whose address needs only the counter and arithmetic on what the loop carries can be computed early.
//! Its copy is a prefetch: it only warms the cache, so it may pass any store.

use crate::error::Origin;
use crate::tile::{Accuracy, Binary, Block, Element, IntPredicate, Kernel, Op, OpKind, ScalarOp, Type, Value};
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

const TRIPS_AHEAD: usize = 3;
/// Copying recurses, so an address deeper than this is left alone.
const MAX_DEPTH: u32 = 32;
/// Threads that load more than this in a trip keep the memory busy already, and a prefetch would crowd the cache.
const MAX_BYTES_PER_THREAD: u64 = 16;

/// Gives the results of the loads that it added. They are prefetches, and nothing uses them.
pub fn add_prefetches(kernel: &mut Kernel, threads: u32) -> HashSet<Value> {
    let (mut body, mut prefetches) = (std::mem::take(&mut kernel.body), HashSet::new());
    visit(kernel, &mut body, threads.into(), &mut prefetches);
    kernel.body = body;
    prefetches
}

fn visit(kernel: &mut Kernel, block: &mut Block, threads: u64, prefetches: &mut HashSet<Value>) {
    for mut op in std::mem::take(&mut block.ops) {
        if matches!(op.kind, OpKind::If { .. } | OpKind::For { .. } | OpKind::While { .. }) {
            op.kind.blocks_mut().into_iter().for_each(|inner| visit(kernel, inner, threads, prefetches));
        }
        if let OpKind::For { lower, upper, step, starts, body } = &mut op.kind
            && let Some(place) = lone_small_load(kernel, body, threads)
        {
            let load = &body.ops[place];
            let mut ahead = |values: &[Value], wanted: RangeInclusive<usize>| {
                let mut trip = Trip::new(kernel, body, &load.origin);
                let mut arguments: Arguments =
                    body.arguments.iter().zip(values).map(|(&own, &value)| (own, Some(value))).collect();
                for distance in 1..=*wanted.end() {
                    arguments = trip.next(arguments, *step);
                    prefetches
                        .extend(wanted.contains(&distance).then(|| trip.load(load, &arguments, *upper)).flatten());
                }
                trip.ops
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
    let ty = kernel.type_of(load.results[0]);
    let bytes = ty.count() * u64::from(ty.element.bytes());
    (!access.volatile && (threads..=threads * MAX_BYTES_PER_THREAD).contains(&bytes)).then_some(place)
}

fn is_index_arithmetic(op: &ScalarOp) -> bool {
    !matches!(op, ScalarOp::Call(_) | ScalarOp::Math(..))
}

/// What a loop's arguments are on some trip, where that can be computed.
type Arguments = HashMap<Value, Option<Value>>;

/// Copies of a loop's ops, for another trip.
struct Trip<'a> {
    kernel: &'a mut Kernel,
    body: &'a Block,
    defined: HashMap<Value, &'a Op>,
    origin: &'a Origin,
    ops: Vec<Op>,
}

impl<'a> Trip<'a> {
    fn new(kernel: &'a mut Kernel, body: &'a Block, origin: &'a Origin) -> Self {
        let defined = body.ops.iter().flat_map(|op| op.results.iter().map(move |&result| (result, op))).collect();
        Self { kernel, body, defined, origin, ops: Vec::new() }
    }

    fn push(&mut self, kind: OpKind, ty: Type) -> Value {
        let result = self.kernel.new_value(ty);
        self.ops.push(Op { kind, results: vec![result], origin: self.origin.clone() });
        result
    }

    fn apply(&mut self, op: ScalarOp, operands: [Value; 2], element: Option<Element>) -> Value {
        let ty = self.kernel.type_of(operands[0]).clone();
        self.push(
            OpKind::Apply { op, operands: operands.into() },
            Type { element: element.unwrap_or(ty.element), ..ty },
        )
    }

    fn next(&mut self, mut now: Arguments, step: Value) -> Arguments {
        let body = self.body;
        let counter = now[&body.arguments[0]]
            .map(|counter| self.apply(ScalarOp::Binary(Binary::AddI, Accuracy::Full), [counter, step], None));
        let carried = body.yields.iter().map(|&value| self.copy(value, &mut now, 0));
        body.arguments.iter().copied().zip([counter].into_iter().chain(carried)).collect()
    }

    fn copy(&mut self, value: Value, known: &mut Arguments, depth: u32) -> Option<Value> {
        if let Some(&copy) = known.get(&value) {
            return copy;
        }
        let Some(&op) = self.defined.get(&value) else { return Some(value) };
        let harmless = match &op.kind {
            OpKind::Apply { op, .. } => is_index_arithmetic(op),
            OpKind::Constant(_) | OpKind::Iota { .. } | OpKind::View { .. } | OpKind::Reshape(_) => true,
            kind => matches!(kind, OpKind::Parameter(_) | OpKind::ProgramId(_) | OpKind::ProgramCount(_)),
        };
        let copy = (harmless && depth < MAX_DEPTH).then(|| self.with_copied_operands(op, known, depth + 1)).flatten();
        let copy = copy.map(|kind| self.push(kind, self.kernel.type_of(value).clone()));
        known.insert(value, copy);
        copy
    }

    fn with_copied_operands(&mut self, op: &Op, known: &mut Arguments, depth: u32) -> Option<OpKind> {
        let (mut kind, mut complete) = (op.kind.clone(), true);
        kind.replace_operands(|operand| {
            self.copy(operand, known, depth).unwrap_or_else(|| {
                complete = false;
                operand
            })
        });
        complete.then_some(kind)
    }

    /// The load on the trip that has `arguments`, masked off if there is no such trip.
    fn load(&mut self, load: &Op, arguments: &Arguments, upper: Value) -> Option<Value> {
        let mut kind = self.with_copied_operands(load, &mut arguments.clone(), 0)?;
        let runs = self.apply(
            ScalarOp::CmpI(IntPredicate::Slt),
            [arguments[&self.body.arguments[0]]?, upper],
            Some(Element::I1),
        );
        if let OpKind::Load { access, .. } = &mut kind {
            access.mask =
                Some(access.mask.map_or(runs, |mask| {
                    self.apply(ScalarOp::Binary(Binary::And, Accuracy::Full), [mask, runs], None)
                }));
        }
        Some(self.push(kind, self.kernel.type_of(load.results[0]).clone()))
    }
}
