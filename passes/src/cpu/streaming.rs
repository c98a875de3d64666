//! Stores that pass the caches by. An ordinary store first reads its line, which is a third of a copy's traffic.

use super::builder::Ssa;
use super::lower::Lowering;
use crate::llvm::{Metadata, Type};
use crate::scalar::Element::I64;
use crate::scalar::IntPredicate::{Eq, Uge};
use crate::tile::{Access, Effect, Kernel, OpKind};

/// No cache would keep a buffer this large for the next kernel.
const BUFFER_BYTES: u64 = 32 << 20;
/// One tile of each program must come to this, or the launch may write only a small part of that buffer.
const WRITTEN_BYTES: u64 = 4 << 20;
/// Shorter runs would leave many lines half written.
const ROW_BYTES: u64 = 1 << 10;
const ALIGNMENT: u32 = 32;
const LINE_BYTES: u32 = 64;

/// Such stores are in no order with others until the thread's programs end, so no other program may wait for them.
fn may_stream(kernel: &Kernel, buffer: usize) -> bool {
    let mut may = true;
    kernel.body.walk(&mut |op| {
        may &= match &op.kind {
            OpKind::Store { access, .. } => !access.is_observable(),
            OpKind::Load { access, .. } => op.kind.effect() == Effect::Reads && access.buffer != Some(buffer),
            kind => kind.access().is_none(),
        };
    });
    may
}

/// Orders this thread's streamed stores before whatever it does next.
pub(super) fn finish() {
    // SAFETY: every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence()
    }
}

impl<'k> Lowering<'k> {
    /// Whether whole vectors, at addresses as aligned as this, are to be streamed, unless they never are.
    pub fn streams(&self, access: &Access, address: Ssa<'k>, ty: Type<'k>) -> Option<Ssa<'k>> {
        let (b, tile, bytes) = (self.b, self.kernel.type_of(access.offset), u64::from(ty.element().bytes()));
        let row = tile.shape.iter().rev().find(|&&extent| extent > 1).map_or(1, |&extent| u64::from(extent));
        let is_long = ty.bytes() >= LINE_BYTES && row * bytes >= ROW_BYTES && !self.may_overlap;
        let buffer = access.buffer.filter(|&buffer| is_long && may_stream(self.kernel, buffer))?;
        let programs = (0..3).fold(b.i64(1), |product, axis| b.mul(product, b.zext(self.grid_word(axis), I64)));
        Some(b.conjunction(&[
            b.icmp(Uge, self.argument_word(buffer, 2), BUFFER_BYTES),
            b.icmp(Uge, programs, WRITTEN_BYTES / (tile.count() * bytes)),
            b.icmp(Eq, b.and(address, ALIGNMENT - 1), 0),
        ]))
    }

    pub fn stream(&self, value: Ssa<'k>, pointer: Ssa<'k>) {
        let store = self.b.write(value, pointer).aligned(ALIGNMENT);
        self.b.annotate(store, "nontemporal", &[Metadata::Value(self.b.i32(1))]);
    }
}
