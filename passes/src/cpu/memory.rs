//! Loads, stores and atomics, each checked against its buffer.
//!
//! A vector whose lanes are consecutive and all inside the buffer is one instruction after one test. Any other vector
//! goes to the host, which checks and copies its live lanes one by one.

use super::builder::Ssa;
use super::host::{self, SiteKind};
use super::index::Index;
use super::line::Clear;
use super::lower::{Lowering, MOST_LANE_BITS};
use super::progression::Progression;
use crate::error::{Error, Result};
use crate::llvm::{Odds, Type, widest};
use crate::scalar::IntPredicate::{Eq, Ne, Ult};
use crate::scalar::{Accuracy, Binary, Element, ScalarOp};
use crate::tile::{Access, AtomicUpdate, Op, OpKind, Ordering};

/// Lanes as one stretch of memory.
pub(super) struct Run<'k> {
    pub address: Ssa<'k>,
    start: Ssa<'k>,
    /// A scalar if all lanes have one address.
    pub ty: Type<'k>,
    /// Whether they are so, and inside the buffer.
    holds: Ssa<'k>,
    /// Whether they are all live too.
    pub is_whole: Ssa<'k>,
}

/// One vector's worth of an access.
#[derive(Clone, Copy)]
struct Lanes<'k> {
    access: &'k Access,
    site: Ssa<'k>,
    offsets: Ssa<'k>,
    mask: Ssa<'k>,
    ty: Type<'k>,
}

impl Lanes<'_> {
    fn bytes(&self) -> u32 {
        self.ty.element().bytes()
    }
}

impl<'k> Lowering<'k> {
    /// `operands` are a vector of each of the op's own, of which the offsets are the first.
    fn lanes(&mut self, op: &'k Op, operands: &[Ssa<'k>]) -> Result<Lanes<'k>> {
        let (access, what, mask_place) = match &op.kind {
            OpKind::Load { access, .. } => (access, "load", 1),
            OpKind::Store { access, .. } => (access, "store", 2),
            OpKind::Atomic { access, .. } => (access, "atomic", 2),
            _ => return Err(Error::internal("this op is no access")),
        };
        let ty = self.b.holding(self.kernel.moved(op), widest(operands));
        let kind = SiteKind::Access { what: what.into(), buffer: access.buffer, bytes: ty.element().bytes().into() };
        let mask = if access.mask.is_some() { operands[mask_place] } else { self.b.flag(true) };
        Ok(Lanes { access, site: self.site(&op.origin, kind), offsets: operands[0], mask, ty })
    }

    /// Lowers an access that cannot be put off.
    pub fn effect(&mut self, op: &'k Op, access: &Access) -> Result<()> {
        let is_plain = matches!(op.kind, OpKind::Store { .. }) && !access.is_observable();
        match access.buffer {
            Some(buffer) if is_plain && !self.may_overlap => self.flush_loads_of(buffer)?,
            _ => self.flush_loads()?,
        }
        let tile = op.results.first().map(|&result| self.tile_for(result));
        let lane_bits = if matches!(op.kind, OpKind::Atomic { .. }) { 0 } else { MOST_LANE_BITS };
        self.sweep_into(is_plain.then_some(op), &op.kind.operands(), lane_bits, |this, index, operands| {
            let result = match &op.kind {
                OpKind::Load { .. } => this.load(op, operands)?,
                OpKind::Atomic { update, ordering, .. } => this.atomic(op, *update, *ordering, operands)?,
                OpKind::Store { .. } => return this.store(op, operands),
                _ => return Err(Error::internal("this op does not touch memory")),
            };
            tile.iter().for_each(|tile| tile.write(this.b, index, result));
            Ok(())
        })?;
        self.settle_all(&op.results, tile.as_slice());
        Ok(())
    }

    fn addresses(&self, access: &Access, offsets: Ssa<'k>) -> Ssa<'k> {
        let b = self.b;
        let bytes = b.mul(b.sext(offsets, Element::I64), access.scale);
        let Some(buffer) = access.buffer else { return bytes };
        let base = self.argument_word(buffer, 0);
        b.add(if offsets.lanes() > 1 { b.made_here(base) } else { base }, bytes)
    }

    fn is_in_bounds(&self, access: &Access, address: Ssa<'k>, bytes: u32) -> Ssa<'k> {
        let b = self.b;
        let Some(buffer) = access.buffer else {
            return self.call_host(host::IN_ARGUMENTS, &[address, b.i64(bytes.into())]);
        };
        let (start, size) = (self.argument_word(buffer, 1), self.argument_word(buffer, 2));
        let places = b.math("usub.sat", &[size, b.i64(u64::from(bytes) - 1)]);
        b.icmp(Ult, b.sub(address, start), places)
    }

    /// The one address of `lanes`, once it has been checked.
    fn checked_pointer(&self, lanes: Lanes<'k>) -> Ssa<'k> {
        let address = self.addresses(lanes.access, lanes.offsets);
        self.require(self.is_in_bounds(lanes.access, address, lanes.bytes()), host::CHECK, &[lanes.site, address]);
        self.b.inttoptr(address, self.b.pointer(0))
    }

    /// Gives nothing if the lanes never are a run.
    fn run(&mut self, lanes: Lanes<'k>, may_repeat: bool) -> Option<Run<'k>> {
        let (b, count, bytes, scale) = (self.b, lanes.ty.lanes(), lanes.bytes(), lanes.access.scale);
        let stride = (scale > 0 && bytes.is_multiple_of(scale)).then(|| bytes / scale)?;
        let found = self.progression(lanes.offsets).unwrap_or_else(|| {
            let first = b.extract(lanes.offsets, 0);
            let steps = b.constant_lanes(first.element(), (0..count).map(|lane| (lane * stride).into()));
            Progression {
                first,
                stride: stride.into(),
                guard: b.all_lanes(b.icmp(Eq, lanes.offsets, b.add(first, steps))),
            }
        });
        let (length, stays) = match found.stride {
            0 if may_repeat => (1, b.flag(true)),
            other if other == i64::from(stride) => (count, self.does_not_wrap(found, count, true)?),
            _ => return None,
        };
        let (is_regular, address) = (b.conjunction(&[found.guard, stays]), self.addresses(lanes.access, found.first));
        let holds = b.conjunction(&[is_regular, self.is_in_bounds(lanes.access, address, length * bytes)]);
        let is_whole = b.conjunction(&[holds, self.surely_all(lanes.mask)]);
        Some(Run {
            address,
            start: b.inttoptr(address, b.pointer(0)),
            ty: lanes.ty.with_lanes(length),
            holds,
            is_whole,
        })
    }

    /// The run of a load or a store at one position.
    pub fn run_at(&mut self, op: &'k Op, index: &Index<'k>) -> Result<Option<Run<'k>>> {
        let Some(access) = op.kind.access() else { return Ok(None) };
        let offsets = self.evaluate(access.offset, index)?;
        let mask = access.mask.map_or(Ok(self.b.flag(true)), |mask| self.evaluate(mask, index))?;
        let lanes = Lanes {
            access,
            site: self.b.i64(0),
            offsets,
            mask,
            ty: self.b.holding(self.kernel.moved(op), index.lanes),
        };
        Ok(self.progression(offsets).and_then(|_| self.run(lanes, matches!(op.kind, OpKind::Load { .. }))))
    }

    /// Where this step's part of an access lies, if it needs no test.
    fn clear_address(&self, op: &Op) -> Option<(Clear<'k>, Ssa<'k>)> {
        let clear = *self.clear.get(&std::ptr::from_ref(op.kind.access()?))?;
        Some((clear, self.b.add(clear.start, self.b.mul(clear.step, clear.stride))))
    }

    /// The same lanes, for a path that is seldom taken.
    fn afresh(&mut self, lanes: Lanes<'k>) -> Lanes<'k> {
        let [offsets, mask] = self.recompute([lanes.offsets, lanes.mask]);
        Lanes { offsets, mask, ..lanes }
    }

    /// Has the host's `copier` move the live lanes between their addresses and a copy of `values`, which it gives.
    fn copy_on_host(&mut self, lanes: Lanes<'k>, copiers: [&str; 4], values: Ssa<'k>) -> Ssa<'k> {
        let (b, count, done) = (self.b, lanes.ty.lanes(), self.b.label([lanes.ty]));
        let live = b.mask_bits(lanes.mask, count);
        b.proceed_if(b.icmp(Ne, live, 0), Odds::Even, &done, &[values]);
        let (address_slot, value_slot) = (self.lane_slot(0), self.lane_slot(1));
        b.write(b.splat(self.addresses(lanes.access, lanes.offsets), count), address_slot);
        b.write(b.splat(values, count), value_slot);
        let copier = copiers[lanes.bytes().ilog2() as usize];
        self.stop_unless(self.call_host(copier, &[lanes.site, address_slot, live, value_slot]));
        b.join(&done, &[b.read(lanes.ty, value_slot)])[0]
    }

    /// `operands` are a vector of each of the op's own.
    pub fn load(&mut self, op: &'k Op, operands: &[Ssa<'k>]) -> Result<Ssa<'k>> {
        let b = self.b;
        if let Some((clear, address)) = self.clear_address(op) {
            self.prefetch_along(op, clear, address);
            return Ok(b.read(clear.ty, b.inttoptr(address, b.pointer(0))));
        }
        let lanes = self.lanes(op, operands)?;
        let other = operands.get(1 + usize::from(lanes.access.mask.is_some())).copied();
        let other = other.unwrap_or_else(|| b.constant(lanes.ty.with_lanes(1), 0));
        let read = |ty, pointer| b.read_as(lanes.access.is_observable(), ty, pointer);
        if lanes.ty.lanes() == 1 {
            return Ok(
                b.guarded(lanes.mask, Odds::Even, &[other], || vec![read(lanes.ty, self.checked_pointer(lanes))])[0]
            );
        }
        let Some(run) = self.run(lanes, true) else { return Ok(self.copy_on_host(lanes, host::LOAD_LANES, other)) };
        let (partial, irregular, done) = (b.label([]), b.label([]), b.label([lanes.ty]));
        b.proceed_if(run.is_whole, Odds::Likely, &partial, &[]);
        let stream = self.prefetch_ahead(lanes.access, run.address, run.ty);
        self.streams.extend(stream);
        b.jump(&done, &[read(run.ty, run.start)]);
        b.enter(&partial);
        let lanes = self.afresh(lanes);
        b.proceed_if(run.holds, Odds::Even, &irregular, &[]);
        // Lanes that are masked off may be read too: they lie in the buffer, so nothing can tell.
        b.jump(&done, &[b.select(lanes.mask, read(run.ty, run.start), other)]);
        b.enter(&irregular);
        Ok(b.join(&done, &[self.copy_on_host(lanes, host::LOAD_LANES, other)])[0])
    }

    fn store(&mut self, op: &'k Op, operands: &[Ssa<'k>]) -> Result<()> {
        let (b, value) = (self.b, operands[1]);
        if let Some(((clear, address), access)) = self.clear_address(op).zip(op.kind.access()) {
            let (done, pointer) = (b.label([]), b.inttoptr(address, b.pointer(0)));
            let value = b.splat(value, clear.ty.lanes());
            if let Some(streams) = self.streams(access, b.or(clear.start, clear.stride), clear.ty) {
                let cached = b.label([]);
                b.proceed_if(streams, Odds::Even, &cached, &[]);
                self.stream(value, pointer);
                b.jump(&done, &[]);
                b.enter(&cached);
            }
            self.prefetch_along(op, clear, address);
            b.write(value, pointer);
            b.join(&done, &[]);
            return Ok(());
        }
        let mut lanes = self.lanes(op, operands)?;
        let (count, is_observable, done) = (lanes.ty.lanes(), lanes.access.is_observable(), b.label([]));
        if count == 1 {
            b.proceed_if(lanes.mask, Odds::Even, &done, &[]);
            b.write(value, self.checked_pointer(lanes)).volatile(is_observable);
            b.join(&done, &[]);
            return Ok(());
        }
        if let Some(run) = self.run(lanes, false) {
            let partial = b.label([]);
            b.proceed_if(run.is_whole, Odds::Likely, &partial, &[]);
            self.prefetch_ahead(lanes.access, run.address, run.ty);
            b.write(b.splat(value, count), run.start).volatile(is_observable);
            b.jump(&done, &[]);
            b.enter(&partial);
            lanes = self.afresh(lanes);
            // AVX2 has no masked store of narrower elements, and LLVM has no volatile one.
            if lanes.bytes() >= 4 && lanes.access.mask.is_some() && !is_observable {
                let irregular = b.label([]);
                // It is slow on some processors, even with no lane to store.
                b.proceed_if(b.icmp(Ne, b.mask_bits(lanes.mask, count), 0), Odds::Even, &done, &[]);
                b.proceed_if(run.holds, Odds::Even, &irregular, &[]);
                b.intrinsic(b.void(), "masked.store", &[b.splat(value, count), run.start, b.splat(lanes.mask, count)]);
                b.jump(&done, &[]);
                b.enter(&irregular);
            }
        }
        self.copy_on_host(lanes, host::STORE_LANES, value);
        b.join(&done, &[]);
        Ok(())
    }

    fn atomic(
        &mut self,
        op: &'k Op,
        update: AtomicUpdate,
        ordering: Ordering,
        operands: &[Ssa<'k>],
    ) -> Result<Ssa<'k>> {
        let (b, element, value) = (self.b, self.kernel.element(op.results[0]), operands[1]);
        let (lanes, done) = (self.lanes(op, operands)?, b.label([value.ty()]));
        b.proceed_if(lanes.mask, Odds::Even, &done, &[b.constant(value.ty(), 0)]);
        let (pointer, word) = (self.checked_pointer(lanes), b.ty(element.as_integer().in_memory()));
        let as_word = |value| b.zext(b.bits_of(value), word);
        let old = if update == AtomicUpdate::AddF {
            let retry = b.label([word]);
            self.claim_line(pointer);
            let guess = b.join(&retry, &[b.read_as(true, word, pointer)])[0];
            let add = ScalarOp::Binary(Binary::AddF, Accuracy::Full);
            let sum = self.apply(&add, &[b.bitcast(guess, value.ty()), value], element, element)?;
            // Only its kind matters to the builder.
            let swap = AtomicUpdate::CompareExchange { expected: op.results[0] };
            let found = b.atomic(swap, pointer, &[as_word(sum), guess], ordering, "");
            b.proceed_if(b.icmp(Eq, found, guess), Odds::Likely, &retry, &[found]);
            found
        } else {
            b.atomic(update, pointer, &[value, operands[operands.len() - 1]].map(as_word), ordering, "")
        };
        Ok(b.join(&done, &[b.bitcast(b.trunc(old, element.as_integer()), value.ty())])[0])
    }
}
