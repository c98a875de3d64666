//! Tiles in LDS: where they go, and how threads write and read them.

use super::{Lowering, Tile};
use crate::gpu::access::VECTOR_BYTES;
use crate::gpu::barriers::Touch;
use crate::gpu::lane::{Kind, Reg, Region};
use crate::gpu::layout::{Layout, bits_of, mask_of, place, subsets};
use crate::tile::{Binary, Cast, Element};
use std::ops::Range;

/// Small exchanges take turns around this much LDS, so that one need not wait for the readers of the last.
const RING_BYTES: u32 = 4 << 10;

/// A tile's place in LDS.
pub(super) struct Staged {
    pub element: Element,
    pub start: u32,
    /// The bytes that each index bit adds. A bit that tells rounds apart adds none.
    pub weights: Vec<u32>,
}

/// One round of a tile that is too large to stage at once: the elements whose index has `value` within `mask`.
#[derive(Clone, Copy, Default)]
pub(super) struct Round {
    pub mask: u32,
    pub value: u32,
}

/// Which copy is the right one: that of the thread whose number has `value` within `mask`. The others are arbitrary.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Holder {
    pub mask: u32,
    pub value: u32,
}

impl Staged {
    /// Packs the bits in `order` densely.
    pub fn dense(element: Element, bits: usize, order: &[usize]) -> Self {
        let mut weights = vec![0; bits];
        order.iter().enumerate().for_each(|(place, &bit)| weights[bit] = element.bytes() << place);
        Self { element, start: 0, weights }
    }

    fn size(&self) -> u32 {
        (self.weights.iter().sum::<u32>() + self.element.bytes()).next_multiple_of(VECTOR_BYTES)
    }

    fn offset(&self, index: u32) -> u32 {
        self.start + bits_of(index).map(|bit| self.weights[bit]).sum::<u32>()
    }

    /// The register bits that one aligned access covers.
    fn vector(&self, registers: u32) -> Vec<usize> {
        let bytes = self.element.bytes();
        let held = |place| bits_of(registers).find(|&bit| self.weights[bit] == bytes << place);
        let mut vector: Vec<_> = (0..(VECTOR_BYTES / bytes).ilog2()).map_while(held).collect();
        while self
            .weights
            .iter()
            .enumerate()
            .any(|(bit, weight)| !vector.contains(&bit) && weight % (bytes << vector.len()) != 0)
        {
            vector.pop();
        }
        vector
    }

    fn stored_element(&self) -> Element {
        if self.element == Element::I1 { Element::I8 } else { self.element }
    }
}

impl Lowering<'_> {
    /// The most that one round may stage. Half of the LDS leaves room for padding, and for a second workgroup.
    pub(super) fn round_bytes(&self) -> u32 {
        1 << (self.chip.lds_bytes - 1).ilog2().min(15)
    }

    /// Gives each of `staged` its start.
    pub(super) fn allocate(&mut self, staged: &mut [Staged]) -> Range<u32> {
        let size: u32 = staged.iter().map(Staged::size).sum();
        let start = if self.lds_cursor + size > RING_BYTES { 0 } else { self.lds_cursor };
        self.lds_cursor = start;
        for tile in staged {
            tile.start = self.lds_cursor;
            self.lds_cursor += tile.size();
        }
        self.b.program.lds_bytes = self.b.program.lds_bytes.max(self.lds_cursor);
        start..self.lds_cursor
    }

    pub(super) fn touch_shared(&mut self, bytes: &Range<u32>, writes: bool) {
        self.b.emit(Kind::Touch(Box::new(Touch::Shared { bytes: bytes.clone(), writes })), [], &[]);
    }

    /// Whether this thread has elements of `round`, given that it must also match `holder`.
    pub(super) fn takes_part(&mut self, layout: Layout, round: Round, holder: Holder) -> Reg {
        let slots = layout.thread_slots().filter(|(bit, _)| round.mask >> bit & 1 == 1);
        let (mask, value) = slots.fold((holder.mask, holder.value), |(mask, value), (bit, held)| {
            (mask | 1 << held, value | (round.value >> bit & 1) << held)
        });
        self.b.thread_matches(mask, value)
    }

    fn thread_offset(&mut self, staged: &Staged, layout: Layout) -> Reg {
        self.b.thread_sum(layout.thread_slots().map(|(bit, held)| (held, staged.weights[bit].into())), Element::I32)
    }

    /// The accesses that cover a thread's elements of `round`, each as the indices that it moves.
    fn groups(staged: &Staged, layout: Layout, round: Round) -> Vec<Vec<u32>> {
        let registers = layout.register_mask();
        let vector = staged.vector(registers & !round.mask);
        let firsts = subsets(registers & !round.mask & !mask_of(vector.iter().copied()));
        let group =
            |first| (0..1 << vector.len()).map(|at| first | round.value & registers | place(at, &vector)).collect();
        firsts.map(group).collect()
    }

    pub(super) fn write_shared(
        &mut self,
        tiles: &[Tile],
        staged: &[Staged],
        layout: Layout,
        holder: Holder,
        round: Round,
    ) {
        let writes = self.takes_part(layout, round, Holder { mask: self.copies(layout), ..holder });
        let guarded = self.b.program.constant(writes).is_none();
        if guarded {
            self.b.open();
        }
        for (tile, staged) in tiles.iter().zip(staged) {
            let base = self.thread_offset(staged, layout);
            for group in Self::groups(staged, layout, round) {
                let mut operands = vec![self.b.with_constant(Binary::AddI, base, staged.offset(group[0]).into())];
                let values = group.iter().map(|&index| tile[layout.register_of(index)]);
                operands.extend(values.map(|reg| self.b.resize(reg, staged.stored_element(), Cast::ExtUI)));
                self.b.emit(Kind::SharedStore, operands, &[]);
            }
        }
        if guarded {
            let then = self.b.close(Vec::new(), Vec::new());
            self.b.emit(Kind::If(Box::new([then, Region::default()])), [writes], &[]);
        }
    }

    /// Reads a thread's elements of `round`, from `extra` bytes further on. Gives each with its register's number.
    pub(super) fn read_shared(
        &mut self,
        staged: &Staged,
        layout: Layout,
        round: Round,
        extra: Reg,
    ) -> Vec<(usize, Reg)> {
        let base = self.thread_offset(staged, layout);
        let base = self.b.binary(Binary::AddI, base, extra);
        let mut read = Vec::new();
        for group in Self::groups(staged, layout, round) {
            let address = self.b.with_constant(Binary::AddI, base, staged.offset(group[0]).into());
            let values = self.load_shared(staged, address, group.len());
            read.extend(group.iter().map(|&index| layout.register_of(index)).zip(values));
        }
        read
    }

    pub(super) fn load_shared(&mut self, staged: &Staged, address: Reg, count: usize) -> Vec<Reg> {
        let values = self.b.emit(Kind::SharedLoad, [address], &vec![staged.stored_element(); count]);
        values.into_iter().map(|reg| self.b.resize(reg, staged.element, Cast::ExtUI)).collect()
    }
}
