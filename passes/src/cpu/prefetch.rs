//! Asks for memory before it is needed. A guess that is wrong costs time, and nothing else.

use super::builder::Ssa;
use super::index::Index;
use super::line::Clear;
use super::lower::Lowering;
use crate::llvm::Type;
use crate::scalar::Element::{self, I8, I64};
use crate::scalar::IntPredicate;
use crate::tile::{Access, Op};

const STEPS_AHEAD: u64 = 16;
/// A vector of whole cache lines is used up so soon that its steps must reach further.
const BYTES_AHEAD: u64 = 4096;
const PAGE_BYTES: u64 = 4096;
const CACHE_LINE: usize = 64;

fn steps_ahead(ty: Type<'_>) -> u64 {
    let bytes = u64::from(ty.bytes());
    if bytes < CACHE_LINE as u64 { STEPS_AHEAD } else { STEPS_AHEAD.max(BYTES_AHEAD / bytes) }
}

/// The vectors that a load went through.
#[derive(Clone, Copy)]
pub(super) struct Stream<'k> {
    /// Holds the address of the last.
    slot: Ssa<'k>,
    element: Element,
    bits: usize,
}

impl<'k> Lowering<'k> {
    /// Fetches what an access will want some vectors from now, if it goes on at its last
    /// step. The CPU's own prefetcher follows no long steps, and stops at each page.
    pub fn prefetch_ahead(&mut self, access: &Access, address: Ssa<'k>, ty: Type<'k>) -> Option<Stream<'k>> {
        let (b, slot) = (self.b, self.address_slot(access, ty)?);
        let previous = b.load(I64, slot);
        b.store(address, slot);
        // A first step from address 0 would aim at no page, and finding that out is slow.
        let step = b.select(b.icmp(IntPredicate::Eq, previous, 0), b.i64(ty.bytes().into()), b.sub(address, previous));
        self.prefetch(address, b.mul(step, steps_ahead(ty)), ty.bytes());
        Some(Stream { slot, element: ty.element(), bits: self.kernel.bits(access.offset) })
    }

    /// The same for an access whose steps are known. The CPU follows consecutive vectors best by itself, once the page
    /// ahead has been looked up. A line at that page's end does so, and leaves the CPU's guesses alone.
    pub fn prefetch_along(&mut self, op: &Op, Clear { ty, stride, .. }: Clear<'k>, address: Ssa<'k>) {
        let Some(slot) = op.kind.access().and_then(|access| self.address_slot(access, ty)) else { return };
        let b = self.b;
        b.store(address, slot);
        let is_consecutive = b.icmp(IntPredicate::Eq, stride, ty.bytes());
        let distance = b.select(is_consecutive, b.i64(2 * PAGE_BYTES), b.mul(stride, STEPS_AHEAD / 2));
        let to_page_end = b.select(is_consecutive, b.i64(PAGE_BYTES - 1), b.i64(0));
        self.prefetch(b.or(b.add(address, distance), to_page_end), b.i64(0), 1);
    }

    /// Holds the last address of an access, if its tile is large enough for prefetches and its own.
    fn address_slot(&mut self, access: &Access, ty: Type<'k>) -> Option<Ssa<'k>> {
        if 1 << self.kernel.bits(access.offset) <= STEPS_AHEAD / 2 * u64::from(ty.lanes())
            || ty.lanes() == 1
            || self.grid.is_shared(access.offset)
        {
            return None;
        }
        let b = self.b;
        let make = || {
            let slot = b.alloca(I64);
            b.store(b.i64(0), slot);
            slot
        };
        Some(*self.address_slots.entry(access).or_insert_with(|| b.in_prologue(make)))
    }

    /// A loop that loads nothing leaves memory idle, so it fetches the tiles that follow the last ones loaded. The
    /// next trip or the next program most likely wants those.
    pub fn prefetch_next_tiles(&mut self, index: &Index<'k>) {
        let streams: Vec<_> = self.idle_streams.extract_if(.., |stream| stream.bits == index.bits.len()).collect();
        for Stream { slot, element, .. } in streams {
            let (end, position) = (self.b.load(I64, slot), index.shared_offset(self.b));
            self.prefetch(end, self.b.mul(position, element.bytes()), index.lanes * element.bytes());
        }
    }

    /// A read and then an update would each fetch a line that another core holds.
    pub fn claim_line(&self, pointer: Ssa<'k>) {
        let [to_write, into_first_level, as_data] = [1, 3, 1].map(|number| self.b.i32(number));
        self.b.intrinsic(self.b.void(), "prefetch", &[pointer, to_write, into_first_level, as_data]);
    }

    fn prefetch(&self, address: Ssa<'k>, distance: Ssa<'k>, bytes: u32) {
        let b = self.b;
        let ahead = b.gep(I8, b.inttoptr(address, b.pointer(0)), distance);
        let [to_read, into_second_level, as_data] = [0, 2, 1].map(|number| b.i32(number));
        for offset in (0..bytes).step_by(CACHE_LINE) {
            b.intrinsic(b.void(), "prefetch", &[b.gep(I8, ahead, offset), to_read, into_second_level, as_data]);
        }
    }
}
