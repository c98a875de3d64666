//! Reductions and scans.

use std::iter::zip;
use std::ops::Range;

use super::builder::Ssa;
use super::control::block_lane_bits;
use super::fuse::lane_bits;
use super::index::{Bit, Index, Tile, counter_bits, fixed_bits};
use super::line::Line;
use super::lower::Lowering;
use crate::error::Result;
use crate::llvm::{Odds, widest};
use crate::scalar::{Column, Element, IntPredicate};
use crate::tile::bits::{axis_bits, index_bits};
use crate::tile::{Block, Op, OpKind, ScalarOp, Value};

/// A scan's steps within a vector grow with its lanes, and stay in one register at this width.
const SCAN_LANE_BITS: usize = 3;

/// The 32-bit lanes of an AVX2 register.
const REGISTER_LANES: u32 = 8;

/// A walk over a tile in which the vectors along one axis come one after another.
struct Walk {
    bits: usize,
    lane_bits: usize,
    axis: Range<usize>,
}

impl Walk {
    /// The bits of the axis that tell lanes apart.
    fn within(&self) -> Range<usize> {
        self.axis.start.min(self.lane_bits)..self.axis.end.min(self.lane_bits)
    }

    /// The bits of the axis that tell vectors apart.
    fn along(&self) -> Range<usize> {
        self.axis.start.max(self.lane_bits)..self.axis.end.max(self.lane_bits)
    }

    /// Vector number `step` along the axis, from the index that has the other bits.
    fn index<'k>(&self, line: &Index<'k>, step: Ssa<'k>) -> Index<'k> {
        let along = self.along();
        line.spliced(along.start..along.start, counter_bits(step, along.len()))
    }
}

impl<'k> Lowering<'k> {
    fn combine(&mut self, combiner: &'k Block, first: &[Ssa<'k>], second: &[Ssa<'k>]) -> Result<Vec<Ssa<'k>>> {
        let (arguments, lanes) = ([first, second].concat(), widest(first).max(widest(second)));
        let has_logic = combiner.ops.iter().any(|op| {
            matches!(op.kind, OpKind::Apply { op: ScalarOp::Binary(..), .. })
                && self.kernel.element(op.results[0]) == Element::I1
        });
        if !has_logic || lanes <= REGISTER_LANES {
            return self.inline(combiner, &arguments);
        }
        // LLVM would pack the masks of several registers into one for each `and`, and unpack them again.
        let wide: Vec<_> = arguments.iter().map(|&argument| self.b.splat(argument, lanes)).collect();
        let mut halves = Vec::new();
        for start in [0, lanes / 2] {
            let half = self.shuffle_all(&wide, start..start + lanes / 2);
            halves.push(self.combine(combiner, &half[..first.len()], &half[first.len()..])?);
        }
        let join = |(&low, &high)| self.b.concatenate(self.b.splat(low, lanes / 2), self.b.splat(high, lanes / 2));
        Ok(zip(&halves[0], &halves[1]).map(join).collect())
    }

    fn shuffle_all(&mut self, vectors: &[Ssa<'k>], lanes: impl Iterator<Item = u32>) -> Vec<Ssa<'k>> {
        let lanes: Vec<_> = lanes.collect();
        vectors.iter().map(|&vector| self.b.shuffle(vector, &lanes)).collect()
    }

    fn zeros(&mut self, values: &[Value], lanes: u32) -> Vec<Ssa<'k>> {
        values.iter().map(|&value| self.b.constant(self.b.holding(self.kernel.element(value), lanes), 0)).collect()
    }

    /// What a reduction can start from, so that its first step is as the others.
    fn identities(&self, inputs: &[Value], combiner: &Block, lanes: u32) -> Option<Vec<Ssa<'k>>> {
        let identity = |(&input, column): (&Value, Option<Column>)| {
            let element = self.kernel.element(input);
            let bits = column.filter(|column| !column.is_widened)?.binary.identity(element)?;
            Some(self.b.constant(self.b.holding(element, lanes), bits))
        };
        zip(inputs, combiner.columns())
            .map(identity)
            .collect::<Option<_>>()
            .filter(|_| combiner.ops.len() == inputs.len())
    }

    /// Combines `running` with `next`, except at step 0, when there is only `next`.
    fn accumulate(
        &mut self,
        combiner: &'k Block,
        step: Ssa<'k>,
        running: &[Ssa<'k>],
        next: &[Ssa<'k>],
    ) -> Result<Vec<Ssa<'k>>> {
        if step.known() == Some(0) {
            return Ok(next.to_vec());
        }
        let joined = self.b.label(running.iter().map(|vector| vector.ty()));
        self.b.proceed_if(self.b.icmp(IntPredicate::Ne, step, 0), Odds::Likely, &joined, next);
        Ok(self.b.join(&joined, &self.combine(combiner, running, next)?))
    }

    pub fn reduce(&mut self, op: &Op, inputs: &[Value], axis: usize, combiner: &'k Block) -> Result<()> {
        // Several running values must share the registers.
        let most = self.before_inlining(combiner)?.saturating_sub(usize::from(inputs.len() > 2));
        let (shape, most) = (self.kernel.shape(inputs[0]), most.min(self.period_bits(inputs)));
        let walk = Walk { bits: index_bits(shape), lane_bits: lane_bits(shape, most), axis: axis_bits(shape, axis) };
        let tiles: Vec<_> = op.results.iter().map(|&result| self.tile_for(result)).collect();
        if self.options.deterministic && !walk.axis.is_empty() {
            self.reduce_in_fixed_order(inputs, walk, combiner, &tiles)?;
        } else {
            self.reduce_in_any_order(inputs, &walk, combiner, &tiles)?;
        }
        self.settle_all(&op.results, &tiles);
        Ok(())
    }

    /// Combines whole vectors along the axis, and then the lanes of the one that is left.
    fn reduce_in_any_order(
        &mut self,
        inputs: &[Value],
        walk: &Walk,
        combiner: &'k Block,
        out: &[Tile<'k>],
    ) -> Result<()> {
        self.prepare_loop(inputs)?;
        self.each_vector(walk.bits - walk.along().len(), walk.lane_bits, |this, line| {
            let (steps, index) = (1 << walk.along().len(), &|step| walk.index(line, step));
            let identities = this.identities(inputs, combiner, line.lanes).filter(|_| steps > 1);
            let starts = identities.clone().unwrap_or_else(|| this.zeros(inputs, line.lanes));
            let step = |this: &mut Self, step, index: &Index<'k>, running: &[Ssa<'k>]| {
                let next = this.evaluate_all(inputs, index)?;
                match identities {
                    Some(_) => this.combine(combiner, running, &next),
                    None => this.accumulate(combiner, step, running, &next),
                }
            };
            let mut running = this.along(&Line { roots: inputs, store: None, steps, index }, &starts, step)?;
            let mut lanes = line.lanes;
            for bit in walk.within().rev() {
                let low = this.shuffle_all(&running, (0..lanes).filter(|lane| lane >> bit & 1 == 0));
                let high = this.shuffle_all(&running, (0..lanes).filter(|lane| lane >> bit & 1 == 1));
                running = this.combine(combiner, &low, &high)?;
                lanes /= 2;
            }
            let lane_bits = (0..lanes.trailing_zeros()).map(Bit::Lane);
            let place = Index { bits: lane_bits.chain(line.bits[walk.lane_bits..].iter().copied()).collect(), lanes };
            this.write_all(out, &place, &running);
            Ok(())
        })?;
        self.finish_loop();
        Ok(())
    }

    /// Halves the axis by its bits 0, 1 and 2, and then from the highest down.
    fn reduce_in_fixed_order(
        &mut self,
        inputs: &[Value],
        walk: Walk,
        combiner: &'k Block,
        out: &[Tile<'k>],
    ) -> Result<()> {
        let mut tiles: Vec<_> = inputs.iter().map(|&input| self.tile_for(input)).collect();
        self.copy(inputs, &tiles)?;
        let Walk { mut bits, mut axis, .. } = walk;
        let mut is_first = true;
        while !axis.is_empty() {
            let count = axis.len().min(3);
            let at = if is_first { axis.start } else { axis.end - count };
            (bits, axis.end) = (bits - count, axis.end - count);
            let halved: Vec<_> = if axis.is_empty() {
                out.to_vec()
            } else {
                tiles.iter().map(|t| self.allocate(t.element, bits)).collect()
            };
            self.each_vector(bits, bits.min(block_lane_bits(combiner)).min(SCAN_LANE_BITS), |this, index| {
                // Neighbours in this list are combined first.
                let order = |n: u32| if is_first { n } else { n.reverse_bits() >> (u32::BITS - count as u32) };
                let read = |n| this.read_all(&tiles, &index.spliced(at..at, fixed_bits(order(n), count)));
                let mut parts: Vec<_> = (0..1 << count).map(read).collect();
                while parts.len() > 1 {
                    let pairs = parts.chunks(2).map(|pair| this.combine(combiner, &pair[0], &pair[1]));
                    parts = pairs.collect::<Result<_>>()?;
                }
                this.write_all(&halved, index, &parts[0]);
                Ok(())
            })?;
            (tiles, is_first) = (halved, false);
        }
        Ok(())
    }

    /// Sklansky's scan within each vector. Then each vector takes the last of the one before, or with
    /// `deterministic` Sklansky's steps go on through memory.
    pub fn scan(&mut self, op: &Op, inputs: &[Value], axis: usize, reverse: bool, combiner: &'k Block) -> Result<()> {
        let (shape, most) = (self.kernel.shape(inputs[0]), self.before_inlining(combiner)?.min(SCAN_LANE_BITS));
        let walk = Walk { bits: index_bits(shape), lane_bits: lane_bits(shape, most), axis: axis_bits(shape, axis) };
        let tiles: Vec<_> = op.results.iter().map(|&result| self.tile_for(result)).collect();
        // The lane whose `bits` are those of the last element in scanning order.
        let last = |lane: u32, bits: Range<usize>| {
            let field = (1 << bits.end) - (1 << bits.start);
            if reverse { lane & !field } else { lane | field }
        };
        self.prepare_loop(inputs)?;
        self.each_vector(walk.bits - walk.along().len(), walk.lane_bits, |this, line| {
            let (lanes, steps) = (0..line.lanes, 1 << walk.along().len());
            let identities = this.identities(inputs, combiner, line.lanes);
            let identities = identities.filter(|_| steps > 1 && !this.options.deterministic);
            let (b, starts) = (this.b, identities.clone().unwrap_or_else(|| this.zeros(inputs, line.lanes)));
            let index = &|step| walk.index(line, if reverse { b.xor(step, steps - 1) } else { step });
            let step = |this: &mut Self, step, index: &Index<'k>, carried: &[Ssa<'k>]| {
                let mut vectors = this.evaluate_all(inputs, index)?;
                for bit in walk.within() {
                    let is_later = |lane: u32| (lane >> bit & 1 == 1) != reverse;
                    let source =
                        |lane| if is_later(lane) { last(lane ^ 1 << bit, walk.within().start..bit) } else { lane };
                    let earlier = this.shuffle_all(&vectors, lanes.clone().map(source));
                    let combined = this.combine(combiner, &earlier, &vectors)?;
                    let later = this.b.constant_lanes(Element::I1, lanes.clone().map(|lane| is_later(lane).into()));
                    vectors = zip(combined, vectors).map(|(new, old)| this.b.select(later, new, old)).collect();
                }
                let lasts = |this: &mut Self, vectors: &[Ssa<'k>]| {
                    this.shuffle_all(vectors, lanes.clone().map(|lane| last(lane, walk.within())))
                };
                if identities.is_some() {
                    // Combining twice keeps the shuffle off the chain from each vector to the next.
                    let (whole, own) = (this.combine(combiner, carried, &vectors)?, lasts(this, &vectors));
                    this.write_all(&tiles, index, &whole);
                    return this.combine(combiner, carried, &own);
                } else if !this.options.deterministic {
                    vectors = this.accumulate(combiner, step, carried, &vectors)?;
                }
                this.write_all(&tiles, index, &vectors);
                Ok(lasts(this, &vectors))
            };
            // Only a counter that counts up is followed along the line.
            let roots = if reverse { &[] } else { inputs };
            this.along(&Line { roots, store: None, steps, index }, &starts, step).map(drop)
        })?;
        self.finish_loop();
        for bit in walk.along().filter(|_| self.options.deterministic).collect::<Vec<_>>() {
            self.each_vector(walk.bits - 1, walk.lane_bits, |this, half| {
                let later = half.spliced(bit..bit, [Bit::Fixed(!reverse)]);
                let last = (walk.axis.start..=bit).map(|at| Bit::Fixed((at == bit) == reverse));
                let earlier = this.read_all(&tiles, &later.spliced(walk.axis.start..bit + 1, last));
                let own = this.read_all(&tiles, &later);
                let combined = this.combine(combiner, &earlier, &own)?;
                this.write_all(&tiles, &later, &combined);
                Ok(())
            })?;
        }
        self.settle_all(&op.results, &tiles);
        Ok(())
    }
}
