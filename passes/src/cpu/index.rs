//! Which elements of a tile a vector holds, and tiles in memory.

use std::ops::Range;

use super::builder::Ssa;
use crate::llvm::Builder;
use crate::scalar::Element;
use crate::tile::bits::view_bits;

/// A read this many times wider than its result is still cheaper than one for each lane.
pub(super) const WIDEST_STRIDE: u64 = 8;

/// Where one bit of a position comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bit<'k> {
    Fixed(bool),
    /// This bit of the lane's number.
    Lane(u32),
    /// This bit of a loop's counter.
    Counter(Ssa<'k>, u32),
}

/// A position for each lane, lowest bit first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Index<'k> {
    pub bits: Vec<Bit<'k>>,
    pub lanes: u32,
}

/// Elements in row-major order, in scratch memory or a constant table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile<'k> {
    pub base: Ssa<'k>,
    pub offset: usize,
    pub element: Element,
}

pub(super) fn fixed_bits<'k>(number: u32, count: usize) -> impl Iterator<Item = Bit<'k>> {
    (0..count).map(move |bit| Bit::Fixed(number >> bit & 1 == 1))
}

pub(super) fn counter_bits<'k>(counter: Ssa<'k>, count: usize) -> impl Iterator<Item = Bit<'k>> {
    (0..count as u32).map(move |bit| Bit::Counter(counter, bit))
}

impl<'k> Index<'k> {
    /// Of a tile's only element.
    pub const SINGLE: Self = Self { bits: Vec::new(), lanes: 1 };

    /// Vector number `counter` of a tile of `bits` bits.
    pub fn consecutive(bits: usize, lane_bits: usize, counter: Ssa<'k>) -> Self {
        let bits = (0..lane_bits as u32).map(Bit::Lane).chain(counter_bits(counter, bits - lane_bits)).collect();
        Self { bits, lanes: 1 << lane_bits }
    }

    pub fn with_bits(&self, bits: impl IntoIterator<Item = Bit<'k>>) -> Self {
        Self { bits: bits.into_iter().collect(), lanes: self.lanes }
    }

    /// The same with `range` replaced.
    pub fn spliced(&self, range: Range<usize>, bits: impl IntoIterator<Item = Bit<'k>>) -> Self {
        let mut spliced = self.clone();
        spliced.bits.splice(range, bits);
        spliced
    }

    /// The same with `step` in the place of `counter`.
    pub fn at_step(&self, counter: Ssa<'k>, step: Ssa<'k>) -> Self {
        let moved = |&bit: &Bit<'k>| match bit {
            Bit::Counter(own, number) if own == counter => Bit::Counter(step, number),
            other => other,
        };
        self.with_bits(self.bits.iter().map(moved))
    }

    /// The position in the source of a view of this shape, whose source axis `d` follows `axes[d]`.
    pub fn viewed(&self, shape: &[u32], axes: &[Option<usize>]) -> Self {
        self.with_bits(view_bits(axes, shape).into_iter().map(|bit| self.bits[bit]))
    }

    /// For each bit of the lane's number, the bit of the position that it sets.
    pub fn lane_places(&self) -> Vec<Option<usize>> {
        (0..self.lanes.ilog2()).map(|lane| self.bits.iter().position(|&bit| bit == Bit::Lane(lane))).collect()
    }

    /// The part of each lane's position that is known when compiling.
    pub fn lane_offsets(&self) -> Vec<u64> {
        let is_set = |bit: &Bit<'k>, lane: u32| match *bit {
            Bit::Fixed(set) => set,
            Bit::Lane(number) => lane >> number & 1 == 1,
            Bit::Counter(..) => false,
        };
        let offset = |lane| self.bits.iter().enumerate().map(|(at, bit)| u64::from(is_set(bit, lane)) << at).sum();
        (0..self.lanes).map(offset).collect()
    }

    /// The rest of the position, which all lanes share.
    pub fn shared_offset(&self, b: Builder<'k>) -> Ssa<'k> {
        let mut total = None;
        let mut at = 0;
        while at < self.bits.len() {
            let Bit::Counter(counter, first) = self.bits[at] else {
                at += 1;
                continue;
            };
            let run = self.bits[at..].iter().zip(first..).take_while(|&(&bit, n)| bit == Bit::Counter(counter, n));
            let length = run.count();
            if counter.known() != Some(0) {
                let low = if first == 0 { counter } else { b.lshr(counter, first) };
                let placed = b.shl(b.and(low, (1_u64 << length) - 1), at);
                total = Some(total.map_or(placed, |total| b.add(total, placed)));
            }
            at += length;
        }
        total.unwrap_or_else(|| b.i64(0))
    }
}

impl<'k> Tile<'k> {
    fn pointer(self, b: Builder<'k>, position: Ssa<'k>, further: u64) -> Ssa<'k> {
        let start = b.gep(Element::I8, self.base, self.offset + further as usize * self.element.bytes() as usize);
        b.advance(start, position, self.element.as_integer())
    }

    fn load(self, b: Builder<'k>, position: Ssa<'k>, further: u64, lanes: u32) -> Ssa<'k> {
        b.read(b.holding(self.element, lanes), self.pointer(b, position, further))
    }

    /// May read past the tile's end, by less than `WIDEST_STRIDE` vectors.
    pub fn read(self, b: Builder<'k>, index: &Index<'k>) -> Ssa<'k> {
        let (shared, offsets) = (index.shared_offset(b), index.lane_offsets());
        let steps: Vec<u32> = offsets.iter().map(|offset| (offset - offsets[0]) as u32).collect();
        let span = (steps[steps.len() - 1] + 1).next_power_of_two();
        if u64::from(span) > WIDEST_STRIDE * u64::from(index.lanes) {
            let elements: Vec<_> = offsets.iter().map(|&offset| self.load(b, shared, offset, 1)).collect();
            return b.pack(&elements);
        }
        let wide = self.load(b, shared, offsets[0], span);
        if steps.iter().copied().eq(0..span) { wide } else { b.shuffle(wide, &steps) }
    }

    /// Reads the element at each lane of `positions`, which must be in range.
    pub fn gather(self, b: Builder<'k>, positions: Ssa<'k>) -> Ssa<'k> {
        let elements: Vec<_> =
            (0..positions.lanes()).map(|lane| self.load(b, b.extract(positions, lane), 0, 1)).collect();
        b.pack(&elements)
    }

    /// The lanes of `index` must be consecutive elements.
    pub fn write(self, b: Builder<'k>, index: &Index<'k>, value: Ssa<'k>) {
        let pointer = self.pointer(b, index.shared_offset(b), index.lane_offsets()[0]);
        b.write(b.splat(value, index.lanes), pointer);
    }
}
