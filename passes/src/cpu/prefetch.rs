//! Asks for memory before it is needed. A guess that is wrong costs time, and nothing else.

use super::builder::{Pointer, Ssa, Ty};
use super::index::Index;
use super::lower::Lowering;
use crate::tile::Element;

const STEPS_AHEAD: u64 = 16;
/// A vector of whole cache lines is used up so soon that its steps must reach further.
const BYTES_AHEAD: u64 = 4096;
const CACHE_LINE: usize = 64;

/// The vectors that a load went through.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    /// Holds the address of the last.
    slot: Pointer,
    element: Element,
    bits: usize,
}

impl Lowering<'_> {
    /// Fetches what an access to a tile of `bits` bits will want some vectors from now, if it goes on at its last
    /// step. The CPU's own prefetcher follows no long steps, and stops at each page.
    pub fn prefetch_ahead(&mut self, address: Ssa, ty: Ty, bits: usize) -> Option<Stream> {
        if 1 << bits <= STEPS_AHEAD / 2 * u64::from(ty.lanes) || ty.lanes == 1 {
            return None;
        }
        let slot = self.b.zeroed_word();
        let previous = self.b.load(slot, Ty::I64);
        self.b.store(slot, address);
        let bytes = u64::from(ty.lanes * ty.element.bytes());
        // A first step from address 0 would aim at no page, and finding that out is slow.
        let (is_first, usual) = (self.b.compare_constant("eq", previous, 0), self.b.i64(bytes));
        let last = self.b.op("sub", &[address, previous]);
        let step = self.b.select(is_first, usual, last);
        let steps = if bytes < CACHE_LINE as u64 { STEPS_AHEAD } else { STEPS_AHEAD.max(BYTES_AHEAD / bytes) };
        let distance = self.b.op_constant("mul", step, steps);
        self.prefetch(address, distance, ty);
        Some(Stream { slot, element: ty.element, bits })
    }

    /// A loop that loads nothing leaves memory idle, so it fetches the tiles that follow the last ones loaded. The
    /// next trip or the next program most likely wants those.
    pub fn prefetch_next_tiles(&mut self, index: &Index) {
        let streams: Vec<_> = self.idle_streams.extract_if(.., |stream| stream.bits == index.bits.len()).collect();
        for Stream { slot, element, .. } in streams {
            let (end, position) = (self.b.load(slot, Ty::I64), index.shared_offset(&mut self.b));
            let distance = self.b.op_constant("mul", position, element.bytes().into());
            self.prefetch(end, distance, Ty { element, lanes: index.lanes });
        }
    }

    /// Fetches as far as the second-level cache.
    fn prefetch(&mut self, address: Ssa, distance: Ssa, ty: Ty) {
        let start = self.b.pointer(address);
        let ahead = self.b.advance(start, distance, Element::I8);
        for offset in (0..ty.lanes * ty.element.bytes()).step_by(CACHE_LINE) {
            let line = self.b.advance_bytes(ahead, offset as usize);
            let properties = "rw = 0 : i32, hint = 2 : i32, cache = 1 : i32";
            self.b.line(format_args!("\"llvm.intr.prefetch\"({line}) <{{{properties}}}> : (!llvm.ptr) -> ()"));
        }
    }
}
