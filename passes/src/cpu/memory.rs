//! Loads, stores and atomics, each checked against its buffer.
//!
//! A vector whose lanes are consecutive and all inside the buffer is one instruction after one test. Any other vector
//! goes to the host, which checks and copies its live lanes one by one.

use super::builder::{Odds, Operand, Pointer, Ssa, Ty, widest};
use super::host::{self, SiteKind};
use super::index::bit_count;
use super::lower::{Lowering, MOST_LANE_BITS};
use super::progression::Progression;
use crate::error::{Error, Result};
use crate::tile::{Access, AtomicUpdate, Element, Op, OpKind, Ordering};

/// Lanes as one stretch of memory.
struct Run {
    address: Ssa,
    start: Pointer,
    /// A scalar if all lanes have one address.
    ty: Ty,
    /// Whether they are so, and inside the buffer.
    holds: Ssa,
    /// Whether they are all live too.
    is_whole: Ssa,
}

/// One vector's worth of an access.
struct Lanes<'a> {
    access: &'a Access,
    site: Operand,
    offsets: Ssa,
    mask: Ssa,
    ty: Ty,
}

impl Lanes<'_> {
    fn bytes(&self) -> u32 {
        self.ty.element.bytes()
    }

    fn manner(&self) -> &'static str {
        if self.access.volatile { "volatile" } else { "" }
    }
}

impl<'k> Lowering<'k> {
    fn lanes(&mut self, op: &'k Op, what: &'static str, offsets: Ssa, mask: Option<Ssa>, ty: Ty) -> Result<Lanes<'k>> {
        let access = op.kind.access().ok_or_else(|| Error::internal("this op is no access"))?;
        let kind = SiteKind::Access { what, buffer: access.buffer, bytes: ty.element.bytes().into() };
        let mask = mask.unwrap_or_else(|| self.b.constant(Ty::I1, 1));
        Ok(Lanes { access, site: self.site(&op.origin, kind), offsets, mask, ty })
    }

    /// Lowers an access that cannot be put off.
    pub fn effect(&mut self, op: &'k Op) -> Result<()> {
        let is_plain = matches!(&op.kind, OpKind::Store { access, .. } if !access.volatile);
        match op.kind.access().and_then(|access| access.buffer) {
            Some(buffer) if is_plain && !self.may_overlap => self.flush_loads_of(buffer)?,
            _ => self.flush_loads()?,
        }
        let tile = op.results.first().map(|&result| self.tile_for(result));
        self.sweep(&op.kind.operands(), if is_plain { MOST_LANE_BITS } else { 0 }, |this, index, operands| {
            let result = match &op.kind {
                OpKind::Load { .. } => this.load(op, operands)?,
                OpKind::Atomic { update, ordering, .. } => this.atomic(op, *update, *ordering, operands)?,
                _ => return this.store(op, operands),
            };
            tile.iter().for_each(|tile| tile.write(&mut this.b, index, result));
            Ok(())
        })?;
        self.settle_all(&op.results, tile.as_slice());
        Ok(())
    }

    fn addresses(&mut self, access: &Access, offsets: Ssa) -> Ssa {
        let wide = self.b.cast("sext", offsets, Element::I64);
        let bytes = self.b.op_constant("mul", wide, access.scale.into());
        let Some(buffer) = access.buffer else { return bytes };
        let base = self.argument_word(buffer, 0);
        let base = if offsets.ty.lanes > 1 { self.b.opaque(base) } else { base };
        self.b.op("add", &[base, bytes])
    }

    fn is_in_bounds(&mut self, access: &Access, address: Ssa, bytes: u32) -> Ssa {
        let Some(buffer) = access.buffer else {
            let bytes = self.b.i64(bytes.into());
            return self.call_host(host::in_arguments as _, &[Operand::Value(address), Operand::Value(bytes)]);
        };
        let (start, size) = (self.argument_word(buffer, 1), self.argument_word(buffer, 2));
        let places = self.b.op_constant("intr.usub.sat", size, u64::from(bytes) - 1);
        let distance = self.b.op("sub", &[address, start]);
        self.b.compare("ult", distance, places)
    }

    /// Runs `access` on the one address of `lanes`, if its mask holds. Otherwise the results are `others`.
    fn single(
        &mut self,
        lanes: &Lanes,
        others: &[Ssa],
        access: impl FnOnce(&mut Self, Pointer) -> Vec<Ssa>,
    ) -> Vec<Ssa> {
        let done = self.b.label(others.iter().map(|other| other.ty));
        self.b.proceed_if(lanes.mask, Odds::Even, &done, others);
        let address = self.addresses(lanes.access, lanes.offsets);
        let is_inside = self.is_in_bounds(lanes.access, address, lanes.bytes());
        self.require(is_inside, host::check as _, &[lanes.site, Operand::Value(address)]);
        let pointer = self.b.pointer(address);
        let results = access(self, pointer);
        self.b.jump(&done, &results);
        self.b.enter(&done);
        done.arguments
    }

    /// Gives nothing if the lanes never are a run.
    fn run(&mut self, lanes: &Lanes, may_repeat: bool) -> Option<Run> {
        let (count, bytes, scale) = (lanes.ty.lanes, lanes.bytes(), lanes.access.scale);
        let stride = (scale > 0 && bytes.is_multiple_of(scale)).then(|| bytes / scale)?;
        let (first, length, is_regular) = match self.progression(lanes.offsets) {
            Some(found) if found.stride == 0 && may_repeat => (found.first, 1, found.guard),
            Some(found) if found.stride == i64::from(stride) => {
                let stays = self.does_not_wrap(found, count, true)?;
                (found.first, count, self.conjunction(&[found.guard, stays]))
            }
            Some(_) => return None,
            None => {
                let first = self.b.extract(lanes.offsets, 0);
                let guess = Progression { first, stride: stride.into(), guard: lanes.mask };
                let stays = self.does_not_wrap(guess, count, true)?;
                let steps: Vec<_> = (0..count).map(|lane| (lane * stride).into()).collect();
                let steps = self.b.constant_lanes(first.ty.element, &steps);
                let expected = self.b.op("add", &[first, steps]);
                let matches = self.b.compare("eq", lanes.offsets, expected);
                let all_match = self.b.all(matches);
                (first, count, self.conjunction(&[all_match, stays]))
            }
        };
        let address = self.addresses(lanes.access, first);
        let is_inside = self.is_in_bounds(lanes.access, address, length * bytes);
        let (holds, is_full) = (self.conjunction(&[is_regular, is_inside]), self.surely_all(lanes.mask));
        let is_whole = self.conjunction(&[holds, is_full]);
        Some(Run { address, start: self.b.pointer(address), ty: lanes.ty.with_lanes(length), holds, is_whole })
    }

    /// The same lanes, for a path that is seldom taken.
    fn afresh<'a>(&mut self, lanes: Lanes<'a>) -> Lanes<'a> {
        let [offsets, mask] = self.recompute([lanes.offsets, lanes.mask]);
        Lanes { offsets, mask, ..lanes }
    }

    /// Has the host's `copier` move the live lanes between their addresses and a copy of `values`, which it gives.
    fn copy_on_host(&mut self, lanes: &Lanes, copier: *const (), values: Ssa) -> Ssa {
        let (count, done) = (lanes.ty.lanes, self.b.label([lanes.ty]));
        let live = self.b.mask_bits(lanes.mask, count);
        let is_any_live = self.b.compare_constant("ne", live, 0);
        self.b.proceed_if(is_any_live, Odds::Even, &done, &[values]);
        let (address_slot, value_slot) = (self.b.lane_slot(0), self.b.lane_slot(1));
        let addresses = self.addresses(lanes.access, lanes.offsets);
        let (addresses, values) = (self.b.splat(addresses, count), self.b.splat(values, count));
        self.b.store(address_slot, addresses);
        self.b.store(value_slot, values);
        let operands = [lanes.site, Operand::Pointer(address_slot), Operand::Value(live), Operand::Pointer(value_slot)];
        let copied = self.call_host(copier, &operands);
        self.stop_unless(copied);
        let result = self.b.load(value_slot, lanes.ty);
        self.b.jump(&done, &[result]);
        self.b.enter(&done);
        done.arguments[0]
    }

    /// `operands` are a vector of each of the op's own.
    pub fn load(&mut self, op: &'k Op, operands: &[Ssa]) -> Result<Ssa> {
        let is_masked = op.kind.access().is_some_and(|access| access.mask.is_some());
        let ty = Ty::holding(self.element(op.results[0]), widest(operands));
        let lanes = self.lanes(op, "load", operands[0], is_masked.then(|| operands[1]), ty)?;
        let other = operands.get(1 + usize::from(is_masked)).copied();
        let other = other.unwrap_or_else(|| self.b.constant(ty.with_lanes(1), 0));
        if ty.lanes == 1 {
            return Ok(self.single(&lanes, &[other], |this, at| vec![this.b.load_as(lanes.manner(), at, ty)])[0]);
        }
        let Some(run) = self.run(&lanes, true) else {
            return Ok(self.copy_on_host(&lanes, host::lane_copier::<false>(lanes.bytes()), other));
        };
        let (partial, irregular, done) = (self.b.label([]), self.b.label([]), self.b.label([ty]));
        self.b.proceed_if(run.is_whole, Odds::Likely, &partial, &[]);
        let stream = self.prefetch_ahead(run.address, run.ty, bit_count(self.shape(op.results[0])));
        self.streams.extend(stream);
        let loaded = self.b.load(run.start, run.ty);
        self.b.jump(&done, &[loaded]);
        self.b.enter(&partial);
        let lanes = self.afresh(lanes);
        self.b.proceed_if(run.holds, Odds::Even, &irregular, &[]);
        // Lanes that are masked off may be read too: they lie in the buffer, so nothing can tell.
        let loaded = self.b.load(run.start, run.ty);
        let blended = self.b.select(lanes.mask, loaded, other);
        self.b.jump(&done, &[blended]);
        self.b.enter(&irregular);
        let gathered = self.copy_on_host(&lanes, host::lane_copier::<false>(lanes.bytes()), other);
        self.b.jump(&done, &[gathered]);
        self.b.enter(&done);
        Ok(done.arguments[0])
    }

    fn store(&mut self, op: &'k Op, operands: &[Ssa]) -> Result<()> {
        let (value, ty) = (operands[1], operands[1].ty.with_lanes(widest(operands)));
        let mut lanes = self.lanes(op, "store", operands[0], operands.get(2).copied(), ty)?;
        if ty.lanes == 1 {
            self.single(&lanes, &[], |this, pointer| {
                this.b.store_as(lanes.manner(), pointer, value);
                Vec::new()
            });
            return Ok(());
        }
        let (partial, irregular, done) = (self.b.label([]), self.b.label([]), self.b.label([]));
        if let Some(run) = self.run(&lanes, false) {
            self.b.proceed_if(run.is_whole, Odds::Likely, &partial, &[]);
            self.prefetch_ahead(run.address, run.ty, bit_count(self.shape(lanes.access.offset)));
            let vector = self.b.splat(value, ty.lanes);
            self.b.store(run.start, vector);
            self.b.jump(&done, &[]);
            self.b.enter(&partial);
            lanes = self.afresh(lanes);
            // AVX2 has no masked store of narrower elements.
            if lanes.bytes() >= 4 && lanes.access.mask.is_some() {
                self.b.proceed_if(run.holds, Odds::Even, &irregular, &[]);
                let vector = self.b.splat(value, ty.lanes);
                self.b.store_masked(run.start, vector, lanes.mask);
                self.b.jump(&done, &[]);
                self.b.enter(&irregular);
            }
        }
        self.copy_on_host(&lanes, host::lane_copier::<true>(lanes.bytes()), value);
        self.b.jump(&done, &[]);
        self.b.enter(&done);
        Ok(())
    }

    fn atomic(&mut self, op: &'k Op, update: AtomicUpdate, ordering: Ordering, operands: &[Ssa]) -> Result<Ssa> {
        let is_masked = op.kind.access().is_some_and(|access| access.mask.is_some());
        let (element, value) = (self.element(op.results[0]), operands[1]);
        let lanes = self.lanes(op, "atomic", operands[0], is_masked.then(|| operands[2]), value.ty)?;
        let (order, order_of_load) = match ordering {
            Ordering::Relaxed => ("monotonic", "monotonic"),
            Ordering::Acquire => ("acquire", "acquire"),
            Ordering::Release => ("release", "monotonic"),
            Ordering::AcquireRelease => ("acq_rel", "acquire"),
        };
        let zero = self.b.constant(value.ty, 0);
        let old = self.single(&lanes, &[zero], |this, pointer| {
            let word = Ty::scalar(element.as_integer()).in_memory();
            let as_word = |this: &mut Self, value: Ssa| {
                this.b.cast(if value.ty.element == Element::I1 { "zext" } else { "bitcast" }, value, word.element)
            };
            let exchange = |this: &mut Self, expected, new| {
                let (expected, new) = (as_word(this, expected), as_word(this, new));
                let text = format_args!(
                    "llvm.cmpxchg {pointer}, {expected}, {new} {order} {order_of_load} : !llvm.ptr, {word}"
                );
                let pair = this.b.define(word, text);
                this.b.define(word, format_args!("llvm.extractvalue {pair}[0] : !llvm.struct<({word}, i1)>"))
            };
            let modify = |this: &mut Self, name: &str| {
                let value = as_word(this, value);
                this.b
                    .define(word, format_args!("llvm.atomicrmw {name} {pointer}, {value} {order} : !llvm.ptr, {word}"))
            };
            let old = match update {
                AtomicUpdate::Exchange => modify(this, "xchg"),
                AtomicUpdate::Add => modify(this, "add"),
                AtomicUpdate::And => modify(this, "_and"),
                AtomicUpdate::Or => modify(this, "_or"),
                AtomicUpdate::Xor => modify(this, "_xor"),
                AtomicUpdate::Max => modify(this, "max"),
                AtomicUpdate::Min => modify(this, "min"),
                AtomicUpdate::MaxUnsigned => modify(this, "umax"),
                AtomicUpdate::MinUnsigned => modify(this, "umin"),
                AtomicUpdate::CompareExchange { .. } => exchange(this, operands[operands.len() - 1], value),
                AtomicUpdate::AddF => {
                    let (retry, guess) = (this.b.label([word]), this.b.load_as("volatile", pointer, word));
                    this.b.jump(&retry, &[guess]);
                    this.b.enter(&retry);
                    let expected = this.b.cast("bitcast", retry.arguments[0], value.ty.element);
                    let terms = [this.widen(expected, element), this.widen(value, element)];
                    let sum = this.b.op("fadd", &terms);
                    let sum = this.narrow(sum, element);
                    let found = exchange(this, expected, sum);
                    let is_swapped = this.b.compare("eq", found, retry.arguments[0]);
                    this.b.proceed_if(is_swapped, Odds::Likely, &retry, &[found]);
                    found
                }
            };
            vec![this.b.cast(if element == Element::I1 { "trunc" } else { "bitcast" }, old, value.ty.element)]
        });
        Ok(old[0])
    }
}
