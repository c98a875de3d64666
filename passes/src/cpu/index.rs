//! Which elements of a tile a vector holds, and tiles in memory.
//!
//! Every extent is a power of two, so an element's row-major position is a string of bits, and each axis is a run of
//! them. Reshapes, transposes, broadcasts and slices then only move bits about.

use std::ops::Range;

use super::builder::{Builder, Pointer, Ssa, Ty};
use crate::tile::Element;

/// A read this many times wider than its result is still cheaper than one for each lane.
pub(super) const WIDEST_STRIDE: u64 = 8;

/// Where one bit of a position comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bit {
    Fixed(bool),
    /// This bit of the lane's number.
    Lane(u32),
    /// This bit of a loop's counter.
    Counter(Ssa, u32),
}

/// A position for each lane, lowest bit first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Index {
    pub bits: Vec<Bit>,
    pub lanes: u32,
}

/// Elements in row-major order, in scratch memory or a constant table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile {
    pub base: Pointer,
    pub offset: usize,
    pub element: Element,
}

pub(super) fn bit_count(shape: &[u32]) -> usize {
    shape.iter().map(|extent| extent.trailing_zeros() as usize).sum()
}

pub(super) fn axis_bits(shape: &[u32], axis: usize) -> Range<usize> {
    bit_count(&shape[axis + 1..])..bit_count(&shape[axis..])
}

pub(super) fn fixed_bits(number: u32, count: usize) -> impl Iterator<Item = Bit> {
    (0..count).map(move |bit| Bit::Fixed(number >> bit & 1 == 1))
}

pub(super) fn counter_bits(counter: Ssa, count: usize) -> impl Iterator<Item = Bit> {
    (0..count as u32).map(move |bit| Bit::Counter(counter, bit))
}

impl Index {
    /// Vector number `counter` of a tile of `bits` bits.
    pub fn consecutive(bits: usize, lane_bits: usize, counter: Ssa) -> Self {
        let bits = (0..lane_bits as u32).map(Bit::Lane).chain(counter_bits(counter, bits - lane_bits)).collect();
        Self { bits, lanes: 1 << lane_bits }
    }

    pub fn with_bits(&self, bits: impl IntoIterator<Item = Bit>) -> Self {
        Self { bits: bits.into_iter().collect(), lanes: self.lanes }
    }

    /// The same with `range` replaced.
    pub fn spliced(&self, range: Range<usize>, bits: impl IntoIterator<Item = Bit>) -> Self {
        let mut spliced = self.clone();
        spliced.bits.splice(range, bits);
        spliced
    }

    /// The position in the source of a view of this shape, whose source axis `d` follows `axes[d]`.
    pub fn viewed(&self, shape: &[u32], axes: &[Option<usize>]) -> Self {
        self.with_bits(axes.iter().rev().flatten().flat_map(|&axis| self.bits[axis_bits(shape, axis)].to_vec()))
    }

    /// The part of each lane's position that is known when compiling.
    pub fn lane_offsets(&self) -> Vec<u64> {
        let is_set = |bit: &Bit, lane: u32| match *bit {
            Bit::Fixed(set) => set,
            Bit::Lane(number) => lane >> number & 1 == 1,
            Bit::Counter(..) => false,
        };
        let offset = |lane| self.bits.iter().enumerate().map(|(at, bit)| u64::from(is_set(bit, lane)) << at).sum();
        (0..self.lanes).map(offset).collect()
    }

    /// The rest of the position, which all lanes share.
    pub fn shared_offset(&self, b: &mut Builder) -> Ssa {
        let mut total = None;
        let mut at = 0;
        while at < self.bits.len() {
            let Bit::Counter(counter, first) = self.bits[at] else {
                at += 1;
                continue;
            };
            let run = self.bits[at..].iter().zip(first..).take_while(|&(&bit, n)| bit == Bit::Counter(counter, n));
            let length = run.count();
            if b.known(counter) != Some(0) {
                let low = if first == 0 { counter } else { b.op_constant("lshr", counter, first.into()) };
                let field = b.op_constant("and", low, (1 << length) - 1);
                let placed = b.op_constant("shl", field, at as u64);
                total = Some(total.map_or(placed, |total| b.op("add", &[total, placed])));
            }
            at += length;
        }
        total.unwrap_or_else(|| b.i64(0))
    }
}

impl Tile {
    fn pointer(self, b: &mut Builder, position: Ssa, further: u64) -> Pointer {
        let start = b.advance_bytes(self.base, self.offset + further as usize * self.element.bytes() as usize);
        b.advance(start, position, self.element.as_integer())
    }

    fn load(self, b: &mut Builder, position: Ssa, further: u64, lanes: u32) -> Ssa {
        let pointer = self.pointer(b, position, further);
        b.load(pointer, Ty::holding(self.element, lanes))
    }

    /// May read past the tile's end, by less than `WIDEST_STRIDE` vectors.
    pub fn read(self, b: &mut Builder, index: &Index) -> Ssa {
        let (shared, offsets) = (index.shared_offset(b), index.lane_offsets());
        let steps: Vec<u32> = offsets.iter().map(|offset| (offset - offsets[0]) as u32).collect();
        let span = (steps[steps.len() - 1] + 1).next_power_of_two();
        if u64::from(span) > WIDEST_STRIDE * u64::from(index.lanes) {
            let elements: Vec<_> = offsets.iter().map(|&offset| self.load(b, shared, offset, 1)).collect();
            return assemble(b, &elements);
        }
        let wide = self.load(b, shared, offsets[0], span);
        if steps.iter().copied().eq(0..span) { wide } else { b.shuffle(wide, &steps) }
    }

    /// Reads the element at each lane of `positions`, which must be in range.
    pub fn gather(self, b: &mut Builder, positions: Ssa) -> Ssa {
        let read = |lane| {
            let position = b.extract(positions, lane);
            self.load(b, position, 0, 1)
        };
        let elements: Vec<_> = (0..positions.ty.lanes).map(read).collect();
        assemble(b, &elements)
    }

    /// The lanes of `index` must be consecutive elements.
    pub fn write(self, b: &mut Builder, index: &Index, value: Ssa) {
        let shared = index.shared_offset(b);
        let pointer = self.pointer(b, shared, index.lane_offsets()[0]);
        let value = b.splat(value, index.lanes);
        b.store(pointer, value);
    }
}

fn assemble(b: &mut Builder, elements: &[Ssa]) -> Ssa {
    let first = b.splat(elements[0], elements.len() as u32);
    elements.iter().zip(0..).skip(1).fold(first, |vector, (&element, lane)| b.insert(vector, lane, element))
}
