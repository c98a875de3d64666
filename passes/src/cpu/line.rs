//! Loops along one line of a tile. The steps at its start that need no test run in a loop of their own.
//!
//! Offsets and masks that rise evenly along the line are tested at its first step and at a later one. If no value wraps
//! between the two, what holds at both holds throughout. The accesses of those steps are then single instructions, and
//! their masks are true. The general loop takes the steps that are left.

use std::collections::HashMap;
use std::mem;

use super::builder::Ssa;
use super::fuse::Home;
use super::index::{Bit, Index, counter_bits};
use super::lower::Lowering;
use crate::error::Result;
use crate::llvm::{Odds, Type};
use crate::scalar::Element::{I1, I64};
use crate::scalar::IntPredicate::{Eq, Ne, Slt, Ult};
use crate::scalar::{Binary, Cast, ScalarOp};
use crate::tile::bits::axis_bits;
use crate::tile::{Access, Op, OpKind, Value};

/// A shorter line does not repay the tests and the code.
const LEAST_STEPS: u64 = 8;
/// Bounds the walk over the ops that make an offset or a mask.
const MOST_VISITS: u32 = 200;

pub(super) struct Line<'a, 'k> {
    /// What each step evaluates, and the store that takes it.
    pub roots: &'a [Value],
    pub store: Option<&'k Op>,
    pub steps: u64,
    pub index: &'a dyn Fn(Ssa<'k>) -> Index<'k>,
}

/// One step's part of an access that needs no test.
#[derive(Clone, Copy)]
pub(super) struct Clear<'k> {
    pub ty: Type<'k>,
    /// The address at step 0, and what each step adds.
    pub start: Ssa<'k>,
    pub stride: Ssa<'k>,
    pub step: Ssa<'k>,
}

pub(super) type ClearAccesses<'k> = HashMap<*const Access, Clear<'k>>;

/// A value at a position that has the walk's counter in it, and whether it is read as signed.
type Watched<'k> = (Value, Index<'k>, bool);

/// What rises evenly along a line.
#[derive(Default)]
struct Even<'k> {
    accesses: Vec<&'k Op>,
    masks: Vec<Value>,
    /// The values that must not wrap.
    watched: Vec<Watched<'k>>,
}

struct Walk<'a, 'k> {
    lowering: &'a Lowering<'k>,
    /// The bits of the step's number.
    counter: Vec<Bit<'k>>,
    watched: Vec<Watched<'k>>,
    visits: u32,
}

impl<'k> Walk<'_, 'k> {
    fn moves(&self, bits: &[Bit<'k>]) -> bool {
        bits.iter().any(|bit| self.counter.contains(bit))
    }

    /// Whether a value changes along the line, unless it does so unevenly. A flag changes evenly if the steps at which
    /// it is true are consecutive.
    fn changes(&mut self, value: Value, index: &Index<'k>) -> Option<bool> {
        let this = self.lowering;
        self.visits = Some(self.visits + 1).filter(|&visits| visits < MOST_VISITS)?;
        let op = match this.homes.get(&value)? {
            Home::Register(_) => return Some(false),
            Home::Stored(_) => return (!self.moves(&index.bits)).then_some(false),
            Home::Deferred { op, .. } => Some(op).filter(|_| !this.kept.contains_key(&value))?,
        };
        let shape = this.kernel.shape(value);
        match &op.kind {
            OpKind::Iota { axis } => {
                let own = &index.bits[axis_bits(shape, *axis)];
                let has_all = own.windows(self.counter.len()).any(|bits| bits == self.counter);
                (has_all || !self.moves(own)).then_some(has_all)
            }
            OpKind::View { source, axes } => self.changes(*source, &index.viewed(shape, axes)),
            OpKind::Reshape(source) | OpKind::Hint { source, .. } => self.changes(*source, index),
            OpKind::Apply { op, operands } => {
                let changing: Vec<_> = operands.iter().map(|&own| self.changes(own, index)).collect::<Option<_>>()?;
                let is_flag = this.kernel.element(operands[0]) == I1;
                let is_signed = match (op, &*changing) {
                    _ if !changing.contains(&true) => return Some(false),
                    (ScalarOp::Binary(Binary::And, _), _) if is_flag => return Some(true),
                    _ if is_flag || this.kernel.element(operands[0]).bits() < 32 => return None,
                    (ScalarOp::Binary(Binary::AddI | Binary::SubI, _), _)
                    | (ScalarOp::Binary(Binary::MulI, _), [false, _] | [_, false]) => return Some(true),
                    (ScalarOp::Cast(Cast::TruncI), _) if this.kernel.element(value).bits() >= 32 => return Some(true),
                    (&ScalarOp::Cast(cast @ (Cast::ExtSI | Cast::ExtUI)), _) => cast == Cast::ExtSI,
                    (&ScalarOp::CmpI(predicate), _) if predicate != Ne => !predicate.is_unsigned(),
                    _ => return None,
                };
                let watched = operands.iter().zip(changing).filter(|&(_, changes)| changes);
                self.watched.extend(watched.map(|(&operand, _)| (operand, index.clone(), is_signed)));
                Some(true)
            }
            _ => None,
        }
    }

    /// As `changes`, but one that is uneven leaves nothing to watch.
    fn all_even(&mut self, values: impl IntoIterator<Item = Value>, index: &Index<'k>) -> bool {
        let known = self.watched.len();
        self.visits = 0;
        let are_even = values.into_iter().all(|value| self.changes(value, index).is_some());
        self.watched.truncate(if are_even { usize::MAX } else { known });
        are_even
    }
}

impl<'k> Lowering<'k> {
    /// Calls `body` for each step, with its number, its position and the values that it carries, and gives those.
    pub fn along(
        &mut self,
        line: &Line<'_, 'k>,
        starts: &[Ssa<'k>],
        body: impl Fn(&mut Self, Ssa<'k>, &Index<'k>, &[Ssa<'k>]) -> Result<Vec<Ssa<'k>>>,
    ) -> Result<Vec<Ssa<'k>>> {
        let b = self.b;
        let Some((count, even, clear)) = self.clear_steps(line)? else {
            let open = b.begin_loop(line.steps, starts);
            let carried = body(self, open.counter, &(line.index)(open.counter), &open.carried)?;
            b.end_loop(open, &carried);
            return Ok(carried);
        };
        let before = (self.evaluated.clone(), self.streams.clone(), self.idle_streams.clone());
        let carried = b.count(b.i64(0), count, starts, |step, carried| {
            let index = (line.index)(step);
            self.clear = clear.iter().map(|(&access, &own)| (access, Clear { step, ..own })).collect();
            self.evaluated.extend(even.masks.iter().map(|&mask| ((mask, index.clone()), b.flag(true))));
            body(self, step, &index, carried)
        })?;
        self.clear.clear();
        (self.evaluated, self.streams, self.idle_streams) = before;
        let outer = self.evaluated.clone();
        let carried =
            b.count(count, b.i64(line.steps), &carried, |step, carried| body(self, step, &(line.index)(step), carried));
        self.evaluated = outer;
        carried
    }

    fn even_parts(&self, line: &Line<'_, 'k>, step: Ssa<'k>) -> Even<'k> {
        let (index, counter) = ((line.index)(step), counter_bits(step, line.steps.ilog2() as usize).collect());
        let (mut walk, mut even) = (Walk { lowering: self, counter, watched: Vec::new(), visits: 0 }, Even::default());
        let members: Vec<_> = self.members(line.roots).0.into_iter().filter_map(|value| self.deferred(value)).collect();
        for op in members.into_iter().chain(line.store) {
            match (&op.kind, op.kind.access()) {
                (_, Some(access))
                    if access.buffer.is_some()
                        && !access.is_observable()
                        && walk.all_even([access.offset].into_iter().chain(access.mask), &index) =>
                {
                    walk.watched.push((access.offset, index.clone(), true));
                    even.accesses.push(op);
                }
                // Kernels use their masks in arithmetic too.
                (OpKind::Apply { op: ScalarOp::CmpI(Slt | Ult), operands }, _)
                    if self.is_single(operands[1]) && walk.all_even([op.results[0]], &index) =>
                {
                    even.masks.push(op.results[0]);
                }
                _ => {}
            }
        }
        Even { watched: walk.watched, ..even }
    }

    /// How many steps need no test, and what that holds for.
    fn clear_steps(&mut self, line: &Line<'_, 'k>) -> Result<Option<(Ssa<'k>, Even<'k>, ClearAccesses<'k>)>> {
        let b = self.b;
        // It stands for a step's number, and no code uses it.
        let counter = b.poison(b.ty(I64));
        if line.steps < LEAST_STEPS || (line.index)(counter).lanes == 1 {
            return Ok(None);
        }
        let mut even = self.even_parts(line, counter);
        let (outer, idle) = (self.evaluated.clone(), mem::take(&mut self.idle_streams));
        let (mut clear, mut at_start) = (ClearAccesses::new(), Vec::new());
        for op in mem::take(&mut even.accesses) {
            let [first, second] = [0, 1].map(|step| (line.index)(b.i64(step)));
            if let Some((first, second)) = self.run_at(op, &first)?.zip(self.run_at(op, &second)?) {
                let (start, stride) = (first.address, b.sub(second.address, first.address));
                let own = Clear { ty: first.ty, start, stride, step: counter };
                clear.extend(op.kind.access().map(|access| (std::ptr::from_ref(access), own)));
                even.accesses.push(op);
                at_start.push(first.is_whole);
            }
        }
        let mut count = None;
        if !clear.is_empty() {
            at_start.push(self.masks_hold(&even.masks, &(line.index)(b.i64(0)))?);
            count = Some(self.search(line, &even, counter, b.conjunction(&at_start))?);
        }
        even.masks.extend(even.accesses.iter().filter_map(|op| op.kind.access()?.mask));
        (self.evaluated, self.idle_streams) = (outer, idle);
        Ok(count.map(|count| (count, even, clear)))
    }

    /// Tries the whole line, and then bisects. `least` steps are known to be clear, and no more than `most` are.
    fn search(
        &mut self,
        line: &Line<'_, 'k>,
        even: &Even<'k>,
        counter: Ssa<'k>,
        starts_clear: Ssa<'k>,
    ) -> Result<Ssa<'k>> {
        let (b, steps) = (self.b, self.b.i64(line.steps));
        let (again, done) = (b.label([b.ty(I64); 3]), b.label([b.ty(I64)]));
        b.proceed_if(starts_clear, Odds::Likely, &done, &[b.i64(0)]);
        let &[least, most, tried] = &*b.join(&again, &[b.i64(0), steps, steps]) else {
            unreachable!("three were given")
        };
        let last = b.sub(tried, 1);
        let index = (line.index)(last);
        let mut conditions = vec![self.masks_hold(&even.masks, &index)?];
        for op in &even.accesses {
            conditions.push(self.run_at(op, &index)?.map_or(b.flag(false), |run| run.is_whole));
        }
        for watched in &even.watched {
            conditions.push(self.never_wraps(watched, counter, last)?);
        }
        let holds = b.conjunction(&conditions);
        let (least, most) = (b.select(holds, tried, least), b.select(holds, most, last));
        let next = [least, most, b.lshr(b.add(b.add(least, most), 1), 1)];
        b.keep_as_written(b.branch(b.icmp(Eq, least, most), (&done, &[least]), (&again, &next)));
        b.enter(&done);
        Ok(done.arguments[0])
    }

    fn masks_hold(&mut self, masks: &[Value], index: &Index<'k>) -> Result<Ssa<'k>> {
        let mut conditions = Vec::new();
        for &mask in masks {
            let lanes = self.evaluate(mask, index)?;
            conditions.push(self.surely_all(lanes));
        }
        Ok(self.b.conjunction(&conditions))
    }

    /// Whether each lane of a value gets from step 0 to step `last` by the rise that it starts with.
    fn never_wraps(
        &mut self,
        (value, index, is_signed): &Watched<'k>,
        counter: Ssa<'k>,
        last: Ssa<'k>,
    ) -> Result<Ssa<'k>> {
        let (b, mut conditions, mut firsts) = (self.b, Vec::new(), Vec::new());
        for step in [b.i64(0), b.i64(1), last] {
            let vector = self.evaluate(*value, &index.at_step(counter, step))?;
            let Some(found) = self.progression(vector) else { return Ok(b.flag(false)) };
            let stays = self.does_not_wrap(found, vector.lanes(), *is_signed).unwrap_or(b.flag(false));
            conditions.extend([found.guard, stays]);
            firsts.push(found.first);
        }
        let wide = |first| if *is_signed { b.sext(first, I64) } else { b.zext(first, I64) };
        let (start, rise) = (wide(firsts[0]), b.sext(b.sub(firsts[1], firsts[0]), I64));
        let end = wide(firsts[2]);
        conditions.push(b.icmp(Eq, end, b.add(start, b.mul(rise, last))));
        if firsts[0].element() == I64 {
            // That sum has wrapped as the value does, so both must be far from where they would.
            let is_small = |number, bits: u32| b.icmp(Ult, b.add(number, 1_u64 << bits), 2_u64 << bits);
            conditions.extend([is_small(start, 61), is_small(rise, 40)]);
            conditions.extend((!is_signed).then(|| b.icmp(Slt, b.i64(u64::MAX), b.or(start, end))));
        }
        Ok(b.conjunction(&conditions))
    }
}
