//! Where each element of a tile lives.
//!
//! Extents are powers of two, so an element's row-major index is a string of bits. A layout gives each bit to a bit
//! of the thread's number, or keeps it within the thread, in registers. Threads whose numbers differ only in bits that
//! the layout leaves out hold copies. A reshape then changes nothing, and a transpose or broadcast only renames bits.

use std::ops::Range;

/// The largest tile has this many index bits, as in Triton.
pub const MAX_BITS: usize = 20;

/// A thread's number has its lane in the low bits, and its wave above them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workgroup {
    pub lane_bits: u8,
    pub wave_bits: u8,
}

impl Workgroup {
    pub fn thread_bits(self) -> u8 {
        self.lane_bits + self.wave_bits
    }

    pub fn lanes(self) -> u32 {
        (1 << self.lane_bits) - 1
    }

    pub fn threads(self) -> u32 {
        (1 << self.thread_bits()) - 1
    }

    pub fn waves(self) -> u32 {
        self.threads() & !self.lanes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Register,
    Thread(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    bits: u8,
    /// 0 for a register, else one more than the thread bit.
    slots: [u8; MAX_BITS],
}

impl Layout {
    pub fn new(slots: impl IntoIterator<Item = Slot>) -> Self {
        let mut layout = Self::in_registers(0);
        for slot in slots {
            layout.bits += 1;
            layout = layout.with(layout.bits() - 1, slot);
        }
        layout
    }

    /// Every thread holds the whole tile.
    pub fn in_registers(bits: usize) -> Self {
        Self { bits: bits as u8, slots: [0; MAX_BITS] }
    }

    pub fn bits(&self) -> usize {
        self.bits.into()
    }

    pub fn slot(&self, bit: usize) -> Slot {
        self.slots[bit].checked_sub(1).map_or(Slot::Register, Slot::Thread)
    }

    pub fn with(mut self, bit: usize, slot: Slot) -> Self {
        self.slots[bit] = match slot {
            Slot::Register => 0,
            Slot::Thread(thread_bit) => thread_bit + 1,
        };
        self
    }

    /// The layout of a tile whose bit `n` is this one's bit `bits[n]`.
    pub fn pick(&self, bits: &[usize]) -> Self {
        Self::new(bits.iter().map(|&bit| self.slot(bit)))
    }

    /// Drops the index bits in `mask`.
    pub fn without(&self, mask: u32) -> Self {
        Self::new((0..self.bits()).filter(|bit| mask >> bit & 1 == 0).map(|bit| self.slot(bit)))
    }

    /// Each index bit that a thread bit holds, with that thread bit.
    pub fn thread_slots(&self) -> impl Iterator<Item = (usize, u8)> + use<> {
        let slots = self.slots;
        (0..self.bits()).filter_map(move |bit| Some((bit, slots[bit].checked_sub(1)?)))
    }

    /// The thread bits in use.
    pub fn thread_mask(&self) -> u32 {
        self.thread_slots().map(|(_, thread_bit)| 1 << thread_bit).sum()
    }

    /// The index bits that stay within a thread.
    pub fn register_mask(&self) -> u32 {
        (0..self.bits()).filter(|&bit| self.slots[bit] == 0).map(|bit| 1 << bit).sum()
    }

    pub fn registers(&self) -> usize {
        1 << self.register_mask().count_ones()
    }

    /// The index of each element that thread 0 holds, in register order.
    pub fn indices(&self) -> impl Iterator<Item = u32> + use<> {
        subsets(self.register_mask())
    }

    /// Which of a thread's registers holds the element at `index`.
    pub fn register_of(&self, index: u32) -> usize {
        extract(index, self.register_mask()) as usize
    }
}

/// Every number whose bits are all in `mask`, in ascending order.
pub fn subsets(mask: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(0_u32), move |&last| (last != mask).then(|| last.wrapping_sub(mask) & mask))
}

pub fn bits_of(mask: u32) -> impl DoubleEndedIterator<Item = usize> {
    (0..32).filter(move |bit| mask >> bit & 1 == 1)
}

pub fn mask_of(bits: impl IntoIterator<Item = usize>) -> u32 {
    bits.into_iter().fold(0, |mask, bit| mask | 1 << bit)
}

/// Packs the bits of `index` that are in `mask`.
pub fn extract(index: u32, mask: u32) -> u32 {
    bits_of(mask).enumerate().map(|(place, bit)| (index >> bit & 1) << place).sum()
}

/// The number whose bit `n` is bit `bits[n]` of `index`.
pub fn pick(index: u32, bits: &[usize]) -> u32 {
    bits.iter().enumerate().map(|(place, bit)| (index >> bit & 1) << place).sum()
}

/// The number whose bit `bits[n]` is bit `n` of `index`.
pub fn place(index: u32, bits: &[usize]) -> u32 {
    bits.iter().enumerate().map(|(place, bit)| (index >> place & 1) << bit).sum()
}

pub fn index_bits(shape: &[u32]) -> usize {
    shape.iter().map(|extent| extent.ilog2() as usize).sum()
}

pub fn axis_bits(shape: &[u32], axis: usize) -> Range<usize> {
    index_bits(&shape[axis + 1..])..index_bits(&shape[axis..])
}

/// For each index bit of a view's source, the bit of the view that it follows.
pub fn view_bits(axes: &[Option<usize>], shape: &[u32]) -> Vec<usize> {
    axes.iter().rev().flatten().flat_map(|&axis| axis_bits(shape, axis)).collect()
}

/// The index bits of `shape` that are left when `axis` is dropped.
pub fn other_bits(shape: &[u32], axis: usize) -> Vec<usize> {
    let dropped = axis_bits(shape, axis);
    (0..index_bits(shape)).filter(|bit| !dropped.contains(bit)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_are_numbered_by_the_bits_that_no_thread_holds() {
        let layout = Layout::new([Slot::Register, Slot::Thread(0), Slot::Thread(2), Slot::Register]);
        assert_eq!(layout.indices().collect::<Vec<_>>(), [0, 1, 8, 9]);
        assert_eq!((layout.register_of(8), layout.thread_mask()), (2, 0b101));
        assert_eq!(layout.without(0b0011), Layout::new([Slot::Thread(2), Slot::Register]));
    }

    #[test]
    fn a_transpose_and_a_broadcast_rename_bits() {
        assert_eq!(view_bits(&[Some(1), Some(0)], &[2, 4]), [2, 0, 1]);
        assert_eq!(view_bits(&[Some(0), None], &[4, 8]), [3, 4]);
    }
}
