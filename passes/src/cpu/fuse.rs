//! Puts element-wise ops and loads off until a loop needs them, so that a chain of them is one loop.
//!
//! A cheap value, such as an offset or a mask, is recomputed by every loop that wants it. A costly one is computed
//! once: the first loop that needs it keeps it in a tile if any other will. A load is costly, and is never put off
//! past a store to its own argument, an atomic, a barrier or control flow.

use std::collections::{BTreeMap, HashSet};
use std::mem;

use super::builder::Ssa;
use super::index::{Index, Tile, counter_bits, fixed_bits};
use super::line::Line;
use super::lower::{Lowering, MOST_LANE_BITS};
use super::progression::Recipe;
use crate::error::{Error, Result};
use crate::tile::bits::{axis_bits, index_bits};
use crate::tile::{Binary, Block, Element, Op, OpKind, ScalarOp, Value};

/// What a value may cost to be recomputed, in integer additions.
const CHEAP: u32 = 40;
/// Few vectors cross the end of a period this long.
const LONG_PERIOD: u64 = 256;
/// Bounds the recursion over a chain of ops that were put off.
const LONGEST_CHAIN: u32 = 48;

#[derive(Clone, Copy)]
pub(super) enum Home<'k> {
    /// One value for all elements. In a combiner that runs on vectors, one for each lane.
    Register(Ssa<'k>),
    Stored(Tile<'k>),
    Deferred {
        op: &'k Op,
        chain: u32,
    },
}

/// The lanes to sweep a tile with, as a power of two. They stay in one row unless rows are very short.
pub(super) fn lane_bits(shape: &[u32], most: usize) -> usize {
    let bits = index_bits(shape);
    let row = shape.iter().rev().find(|&&extent| extent > 1).map_or(0, |extent| extent.trailing_zeros() as usize);
    // The widest vectors make more code, which a small tile does not repay.
    let most = if bits < 10 { most.min(MOST_LANE_BITS - 1) } else { most };
    most.min(if row >= 2 { row } else { bits })
}

impl<'k> Lowering<'k> {
    pub fn bind(&mut self, value: Value, register: Ssa<'k>) {
        self.homes.insert(value, Home::Register(register));
    }

    /// Records that `tile` holds `value`.
    pub fn settle(&mut self, value: Value, tile: Tile<'k>) {
        if self.is_single(value) {
            let element = tile.read(self.b, &Index::SINGLE);
            self.bind(value, element);
        } else {
            self.homes.insert(value, Home::Stored(tile));
        }
    }

    pub fn is_single(&self, value: Value) -> bool {
        self.kernel.type_of(value).count() == 1
    }

    pub fn tile_for(&mut self, value: Value) -> Tile<'k> {
        self.allocate(self.kernel.element(value), self.kernel.bits(value))
    }

    /// The register of a value that has one element.
    pub fn register(&self, value: Value) -> Result<Ssa<'k>> {
        match self.homes.get(&value) {
            Some(Home::Register(register)) => Ok(*register),
            _ => Err(Error::internal("a tile stands where the CPU back end needs a scalar")),
        }
    }

    pub fn deferred(&self, value: Value) -> Option<&'k Op> {
        match self.homes.get(&value) {
            Some(Home::Deferred { op, .. }) => Some(op),
            _ => None,
        }
    }

    pub fn defer(&mut self, op: &'k Op) -> Result<()> {
        let (result, operands) = (op.results[0], op.kind.operands());
        let chain_of = |operand| match self.homes.get(operand) {
            Some(Home::Deferred { chain, .. }) => *chain,
            _ => 0,
        };
        let chain = 1 + operands.iter().map(chain_of).max().unwrap_or(0);
        if self.is_single(result) {
            operands.iter().try_for_each(|&operand| self.materialize_if_costly(operand))?;
            let outer = mem::take(&mut self.evaluated);
            let register = self.compute(op, &Index::SINGLE)?;
            self.evaluated = outer;
            self.bind(result, register);
            return Ok(());
        }
        self.homes.insert(result, Home::Deferred { op, chain });
        if op.kind.access().is_some() {
            self.pending_loads.push(result);
        }
        if chain > LONGEST_CHAIN {
            self.materialize(result)?;
        } else if self.sources.is_captured(result) {
            self.materialize_if_costly(result)?;
        }
        Ok(())
    }

    fn is_cheap(&self, value: Value) -> bool {
        self.budget_left(value, CHEAP).is_some()
    }

    fn budget_left(&self, value: Value, budget: u32) -> Option<u32> {
        let Some(op) = self.deferred(value).filter(|_| !self.kept.contains_key(&value)) else { return Some(budget) };
        let cost = match &op.kind {
            OpKind::Load { .. } | OpKind::Gather { .. } => return None,
            OpKind::Apply { op: ScalarOp::Math(..) | ScalarOp::Call(_), .. } => return None,
            OpKind::Apply { op: ScalarOp::Binary(binary, _), .. } => match binary {
                Binary::DivF | Binary::RemF => return None,
                _ if binary.is_integer_division() => 5,
                _ if self.kernel.element(value).is_float() => 12,
                _ => 1,
            },
            OpKind::Apply { .. } if self.kernel.element(value).is_float() => 8,
            OpKind::Apply { .. } => 1,
            _ => 0,
        };
        let left = budget.checked_sub(cost)?;
        op.kind.operands().into_iter().try_fold(left, |left, operand| self.budget_left(operand, left))
    }

    /// Whether each element of `op`'s result reads just the element of `operand` at its own position.
    fn is_aligned(&self, op: &Op, operand: Value) -> bool {
        let same_size = self.kernel.bits(operand) == self.kernel.bits(op.results[0]);
        match &op.kind {
            OpKind::View { axes, .. } => {
                let moving = axes.iter().zip(self.kernel.shape(operand)).filter(|(_, extent)| **extent > 1);
                same_size && moving.map(|(axis, _)| axis).is_sorted()
            }
            OpKind::Gather { source, .. } => *source != operand,
            _ => same_size,
        }
    }

    /// Whether evaluating `value` reads one of `tiles` at other than its own position.
    pub fn reads_across(&self, value: Value, tiles: &[Tile<'k>]) -> bool {
        let (mut seen, mut work) = (HashSet::new(), vec![(value, false)]);
        while let Some((value, across)) = work.pop() {
            match self.homes.get(&value) {
                Some(Home::Stored(tile)) if across && tiles.contains(tile) => return true,
                Some(Home::Deferred { op, .. }) if seen.insert((value, across)) => {
                    let operands = op.kind.operands().into_iter();
                    work.extend(operands.map(|operand| (operand, across || !self.is_aligned(op, operand))));
                }
                _ => {}
            }
        }
        false
    }

    /// The deferred values that a loop over `roots` would compute at its own position, operands first, each with the
    /// number of its uses in that loop.
    pub fn members(&self, roots: &[Value]) -> (Vec<Value>, BTreeMap<Value, u32>) {
        fn visit(this: &Lowering, value: Value, order: &mut Vec<Value>, counts: &mut BTreeMap<Value, u32>) {
            let Some(op) = this.deferred(value) else { return };
            let count = counts.entry(value).or_default();
            *count += 1;
            if *count == 1 {
                for operand in op.kind.operands().into_iter().filter(|&operand| this.is_aligned(op, operand)) {
                    visit(this, operand, order, counts);
                }
                order.push(value);
            }
        }
        let (mut order, mut counts) = (Vec::new(), BTreeMap::new());
        roots.iter().for_each(|&root| visit(self, root, &mut order, &mut counts));
        (order, counts)
    }

    /// Offsets such as `index % 16` are consecutive only within a short period, so a vector should not outgrow that.
    pub fn period_bits(&self, roots: &[Value]) -> usize {
        let period = |value: &Value| match self.sources.applied(*value)? {
            (ScalarOp::Binary(binary, _), &[_, divisor]) if binary.is_integer_division() => {
                let Some(&OpKind::Constant(period)) = self.sources.op(divisor) else { return None };
                Some(period.trailing_zeros() as usize).filter(|&bits| bits >= 2 && period < LONG_PERIOD)
            }
            _ => None,
        };
        self.members(roots).0.iter().filter_map(period).min().unwrap_or(MOST_LANE_BITS)
    }

    /// Readies `roots` for a loop that evaluates each of their elements once, and is followed by `finish_loop`.
    pub fn prepare_loop(&mut self, roots: &[Value]) -> Result<()> {
        self.materialize_unaligned(roots)?;
        let (order, counts) = self.members(roots);
        let loads: Vec<_> = self.pending_loads.extract_if(.., |load| counts.contains_key(load)).collect();
        // What all programs read, such as a norm's weights, is in the cache already.
        if loads.into_iter().all(|load| self.grid.is_shared(load)) {
            self.idle_streams = mem::take(&mut self.streams);
        }
        for value in order {
            if counts[&value] < self.sources.uses(value) && !self.is_cheap(value) {
                let tile = self.tile_for(value);
                self.kept.insert(value, tile);
            }
        }
        Ok(())
    }

    /// A broadcast or transpose would compute a costly source again, or in a poor order.
    fn materialize_unaligned(&mut self, roots: &[Value]) -> Result<()> {
        for value in self.members(roots).0 {
            let Some(op) = self.deferred(value) else { continue };
            for operand in op.kind.operands() {
                if !self.is_aligned(op, operand) {
                    self.materialize_if_costly(operand)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish_loop(&mut self) {
        self.evaluated.clear();
        self.streams.append(&mut self.idle_streams);
        self.homes.extend(self.kept.drain().map(|(value, tile)| (value, Home::Stored(tile))));
    }

    /// Calls `body` in a loop over `values`, which are scalars or of one size, with a vector of each.
    pub fn sweep(
        &mut self,
        values: &[Value],
        most_lane_bits: usize,
        body: impl Fn(&mut Self, &Index<'k>, &[Ssa<'k>]) -> Result<()>,
    ) -> Result<()> {
        self.sweep_into(None, values, most_lane_bits, body)
    }

    /// As `sweep`, for a body that runs this `store`.
    pub fn sweep_into(
        &mut self,
        store: Option<&'k Op>,
        values: &[Value],
        most_lane_bits: usize,
        body: impl Fn(&mut Self, &Index<'k>, &[Ssa<'k>]) -> Result<()>,
    ) -> Result<()> {
        let Some(&tile) = values.iter().find(|&&value| !self.is_single(value)) else {
            // This may be in a combiner, within another op's loop.
            let registers = values.iter().map(|&value| self.register(value)).collect::<Result<Vec<_>>>()?;
            return body(self, &Index::SINGLE, &registers);
        };
        self.prepare_loop(values)?;
        let shape = self.kernel.shape(tile);
        let low = lane_bits(shape, most_lane_bits.min(self.period_bits(values)));
        // The inner loop goes along the last axis that a vector does not cover.
        let ends = (0..shape.len()).map(|axis| axis_bits(shape, axis).end);
        let inner = ends.filter(|&end| end > low).min().map_or(0, |end| end - low);
        self.each_vector(index_bits(shape) - inner, low, |this, outer| {
            let index = &|step| outer.spliced(low..low, counter_bits(step, inner));
            let step = |this: &mut Self, _, index: &Index<'k>, _: &[Ssa<'k>]| {
                let vectors = this.evaluate_all(values, index)?;
                body(this, index, &vectors).map(|()| Vec::new())
            };
            this.along(&Line { roots: values, store, steps: 1 << inner, index }, &[], step).map(drop)
        })?;
        self.finish_loop();
        Ok(())
    }

    /// Calls `body` in a loop over the vectors of a tile of `bits` bits.
    pub fn each_vector(
        &mut self,
        bits: usize,
        lane_bits: usize,
        body: impl FnOnce(&mut Self, &Index<'k>) -> Result<()>,
    ) -> Result<()> {
        let open = self.b.begin_loop(1 << (bits - lane_bits), &[]);
        body(self, &Index::consecutive(bits, lane_bits, open.counter))?;
        self.b.end_loop(open, &[]);
        Ok(())
    }

    /// Writes each value, of one size, to its tile. All are read before any is written, a vector at a time.
    pub fn copy(&mut self, values: &[Value], tiles: &[Tile<'k>]) -> Result<()> {
        self.sweep(values, MOST_LANE_BITS, |this, index, vectors| {
            this.write_all(tiles, index, vectors);
            Ok(())
        })
    }

    pub fn write_all(&mut self, tiles: &[Tile<'k>], index: &Index<'k>, vectors: &[Ssa<'k>]) {
        tiles.iter().zip(vectors).for_each(|(tile, &vector)| tile.write(self.b, index, vector));
    }

    pub fn read_all(&mut self, tiles: &[Tile<'k>], index: &Index<'k>) -> Vec<Ssa<'k>> {
        tiles.iter().map(|tile| tile.read(self.b, index)).collect()
    }

    /// Puts `value` in a tile, unless it is in a register.
    pub fn materialize(&mut self, value: Value) -> Result<()> {
        if self.deferred(value).is_none() {
            return Ok(());
        }
        self.materialize_unaligned(&[value])?;
        let tile = self.tile_for(value);
        self.kept.insert(value, tile);
        self.sweep(&[value], MOST_LANE_BITS, |_, _, _| Ok(()))
    }

    pub fn materialize_if_costly(&mut self, value: Value) -> Result<()> {
        if self.is_cheap(value) { Ok(()) } else { self.materialize(value) }
    }

    /// Runs the loads that were put off.
    pub fn flush_loads(&mut self) -> Result<()> {
        while let Some(&load) = self.pending_loads.last() {
            self.materialize(load)?;
            self.pending_loads.retain(|&other| other != load);
        }
        Ok(())
    }

    /// Runs the loads that a store to `buffer` could change, taking other arguments to lie apart from it.
    pub fn flush_loads_of(&mut self, buffer: usize) -> Result<()> {
        for load in self.pending_loads.clone().into_iter().rev() {
            match self.deferred(load).and_then(|op| op.kind.access()?.buffer) {
                Some(other) if other != buffer => _ = self.needs.apart.insert([other, buffer]),
                _ if self.pending_loads.contains(&load) => self.materialize(load)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn evaluate_all(&mut self, values: &[Value], index: &Index<'k>) -> Result<Vec<Ssa<'k>>> {
        self.prefetch_next_tiles(index);
        // A load may call the host, and what was read before it would have to be spilled.
        for &value in values {
            if self.deferred(value).is_some() {
                self.evaluate(value, index)?;
            }
        }
        values.iter().map(|&value| self.evaluate(value, index)).collect()
    }

    pub fn evaluate(&mut self, value: Value, index: &Index<'k>) -> Result<Ssa<'k>> {
        let home = self.homes.get(&value).copied().ok_or_else(|| Error::internal("a value is used out of scope"))?;
        let key = (value, index.clone());
        let vector = match (home, self.evaluated.get(&key)) {
            (Home::Register(known), _) | (_, Some(&known)) => return Ok(known),
            (Home::Stored(tile), _) => tile.read(self.b, index),
            (Home::Deferred { op, .. }, _) => {
                let vector = self.compute(op, index).map_err(|error| error.at(&op.origin))?;
                if let Some(tile) = self.kept.get(&value) {
                    tile.write(self.b, index, vector);
                }
                vector
            }
        };
        self.evaluated.insert(key, vector);
        Ok(vector)
    }

    fn compute(&mut self, op: &'k Op, index: &Index<'k>) -> Result<Ssa<'k>> {
        let value = op.results[0];
        let (shape, element) = (self.kernel.shape(value), self.kernel.element(value));
        match &op.kind {
            OpKind::Iota { axis } => {
                Ok(self.iota(&index.with_bits(index.bits[axis_bits(shape, *axis)].to_vec()), element))
            }
            OpKind::Apply { op, operands } => {
                let from = operands.last().map_or(element, |&last| self.kernel.element(last));
                let operands = self.evaluate_all(operands, index)?;
                let result = self.apply(op, &operands, from, element)?;
                let is_on_integers = !from.is_float() && !element.is_float() && !matches!(op, ScalarOp::Call(_));
                if is_on_integers && result.lanes() > 1 && !operands.contains(&result) && result.known_lanes().is_none()
                {
                    self.recipes.insert(result, Recipe::Applied { op, operands, value, index: index.clone() });
                }
                Ok(result)
            }
            OpKind::View { source, axes } => self.evaluate(*source, &index.viewed(shape, axes)),
            OpKind::Reshape(source) | OpKind::Hint { source, .. } => self.evaluate(*source, index),
            OpKind::Slice { source, axis, index: number } => {
                let bits = axis_bits(self.kernel.shape(*source), *axis);
                self.evaluate(*source, &index.spliced(bits.start..bits.start, fixed_bits(*number, bits.len())))
            }
            OpKind::Gather { source, indices } => self.gather(*source, indices, index),
            OpKind::Load { .. } => {
                let operands = self.evaluate_all(&op.kind.operands(), index)?;
                self.load(op, &operands)
            }
            _ => Err(Error::internal("this op cannot be put off")),
        }
    }

    fn iota(&mut self, index: &Index<'k>, element: Element) -> Ssa<'k> {
        let (b, offsets) = (self.b, index.lane_offsets());
        let shared = b.trunc(index.shared_offset(b), element);
        if offsets.iter().all(|&offset| offset == offsets[0]) {
            return b.add(shared, offsets[0]);
        }
        let vector = b.add(shared, b.constant_lanes(element, offsets.clone()));
        if shared.known().is_none() && offsets.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            self.recipes.insert(vector, Recipe::Count(b.add(shared, offsets[0])));
        }
        vector
    }

    fn gather(&mut self, source: Value, indices: &[Value], index: &Index<'k>) -> Result<Ssa<'k>> {
        let Some(&Home::Stored(tile)) = self.homes.get(&source) else { return self.register(source) };
        let (b, mut position) = (self.b, self.b.i64(0));
        for (&coordinate, &extent) in indices.iter().zip(self.kernel.shape(source)) {
            let in_range = b.and(b.zext(self.evaluate(coordinate, index)?, Element::I64), extent - 1);
            position = b.add(b.mul(position, extent), in_range);
        }
        Ok(tile.gather(b, position))
    }

    /// The deferred values of outer blocks that `block` could put in tiles of its own, which end with it.
    pub fn borrowed_homes(&self, block: &'k Block) -> Vec<(Value, Home<'k>)> {
        let sources = block
            .ops
            .iter()
            .filter(|op| matches!(op.kind, OpKind::Gather { .. } | OpKind::Fold { .. } | OpKind::Dot(_)));
        let values = sources.flat_map(|op| op.kind.operands()).filter(|&value| self.deferred(value).is_some());
        values.map(|value| (value, self.homes[&value])).collect()
    }
}
