//! Global accesses, fences and barriers on AMD chips.
//!
//! LLVM's fences give the sequences of its `AMDGPUUsage`. The waits that are added here are those that a program of
//! several waves needs beyond them.

use super::Amd;
use crate::gpu::emit::{Address, Emitter, Update};
use crate::gpu::lane::{Global, WINDOW_BYTES};
use crate::gpu::vendor::Memory;
use crate::llvm::{Attribute, Builder, Metadata, Odds, Place, Type, Value};
use crate::scalar::Element::{I16, I64};
use crate::target::MemoryModel;
use crate::tile::{AtomicUpdate, Cache, Eviction, Ordering, Scope};

/// The address space of buffer descriptors.
const BUFFER: u32 = 8;
/// An instruction holds a displacement under this.
const IMMEDIATE_BYTES: i64 = 1 << 12;

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Workgroup => "workgroup",
        Scope::Device => "agent",
        Scope::System => "",
    }
}

impl Memory for Amd {
    fn load<'m>(&self, e: &Emitter<'m>, address: &Address<'m>, other: Value<'m>) -> Value<'m> {
        let b = e.b;
        if address.global.coherence().is_some() {
            hold_loads(b);
        }
        if needs_window(e, address) {
            let loaded = b.intrinsic(other.ty(), "amdgcn.raw.ptr.buffer.load", &window(e, address, false));
            // Outside the window it reads zero.
            let mask = address.mask.filter(|_| other.known() != Some(0));
            return mask.map_or(loaded, |mask| b.select(mask, loaded, other));
        }
        let (pointer, (part, count)) = (address.pointer(b), parts(b, address.global, other.ty()));
        let load = |place: u32| qualified(b, address.global, b.load(part, b.gep(part, pointer, place)), part);
        let whole = || vec![b.bitcast(b.pack(&(0..count).map(load).collect::<Vec<_>>()), other.ty())];
        address.mask.map_or_else(whole, |mask| b.guarded(mask, Odds::Even, &[other], whole))[0]
    }

    fn store<'m>(&self, e: &Emitter<'m>, address: &Address<'m>, data: Value<'m>) {
        let b = e.b;
        if address.global.coherence().is_some() {
            hold_loads(b);
        }
        if needs_window(e, address) {
            b.intrinsic(b.void(), "amdgcn.raw.ptr.buffer.store", &[&[data][..], &window(e, address, true)].concat());
            return;
        }
        let (pointer, (part, count)) = (address.pointer(b), parts(b, address.global, data.ty()));
        let value = |place| {
            if count == 1 { b.bitcast(data, part) } else { b.extract(b.bitcast(data, part.with_lanes(count)), place) }
        };
        let store = |place| qualified(b, address.global, b.store(value(place), b.gep(part, pointer, place)), part);
        let whole = || (0..count).map(store).collect();
        address.mask.map_or_else(whole, |mask| b.guarded(mask, Odds::Even, &[], whole));
    }

    /// LLVM waits after each volatile access, which keeps those at system scope in order. A tile needs just one wait.
    fn finish_accesses(&self, e: &Emitter) {
        release(e, Scope::Workgroup, true);
    }

    fn atomic<'m>(&self, e: &Emitter<'m>, mut update: Update<'m>) -> Value<'m> {
        // LLVM would sum over the wave before an atomic on one address. Hiding the address stops that, since the
        // lowering has already picked one thread for each value.
        update.pointer = e.b.in_vector_register(update.pointer);
        let old = e.fenced_atomic(&update, scope_name(update.scope));
        if e.options.unsafe_float_atomics && update.update == AtomicUpdate::AddF {
            for promise in ["amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory", "amdgpu.ignore.denormal.mode"] {
                e.b.annotate(old, promise, &[]);
            }
        }
        old
    }

    fn fence(&self, e: &Emitter, ordering: Ordering, scope: Scope) {
        if ordering.releases() {
            release(e, scope, false);
        }
        if ordering.acquires() {
            hold_loads(e.b);
            e.b.fence(Ordering::Acquire, scope_name(scope));
        }
    }

    /// A barrier on LDS alone does not wait for loads and stores that are in flight. One that a program publishes
    /// behind must see them done, since the wave that publishes can wait only for its own.
    fn barrier(&self, e: &Emitter, orders_global: bool) {
        let b = e.b;
        let fence = |ordering| {
            let fence = b.fence(ordering, scope_name(Scope::Workgroup));
            if !orders_global {
                b.annotate(fence, "mmra", &["amdgpu-synchronize-as", "local"].map(Metadata::Text));
            }
        };
        if orders_global {
            release(e, Scope::Workgroup, e.synchronizes);
        } else {
            // This is a store to the back end alone, so uniform loads after it can still be scalar.
            b.attribute(hold_loads(b), Place::Function, &[Attribute::INACCESSIBLE_MEMORY]);
            fence(Ordering::Release);
        }
        b.intrinsic(b.void(), "amdgcn.s.barrier", &[]);
        fence(Ordering::Acquire);
    }
}

/// LLVM 22 sinks a load past a fence and a barrier, to a later block that uses it, unless a store stands between.
/// This stands for one, so a load after it is not hoisted or merged either. Nor does that go through the scalar cache,
/// which nothing invalidates: LLVM itself looks past fences, volatile loads, and atomics at other addresses.
fn hold_loads(b: Builder<'_>) -> Value<'_> {
    b.attribute(b.assembly(b.void(), "", "~{memory}", true, &[]), Place::Function, &[Attribute::Flag("nounwind")])
}

/// With `completes`, the wave's accesses are done afterwards, and not just in order within its compute unit.
fn release(e: &Emitter, scope: Scope, completes: bool) {
    let b = e.b;
    hold_loads(b);
    b.fence(Ordering::Release, scope_name(scope));
    match e.chip.memory_model {
        MemoryModel::Gfx9 | MemoryModel::Gfx942 if completes => b.wait_for_vector_memory(),
        // Scalar loads have a counter of their own, for which no fence waits.
        MemoryModel::Gfx12 => _ = b.intrinsic(b.void(), "amdgcn.s.wait.kmcnt", &[b.constant(I16, 0)]),
        _ => {}
    }
}

/// A global instruction has a scalar base too, and needs no descriptor. But it checks no range, and in a loop or far
/// from its base LLVM gives it a whole address in each lane.
fn needs_window(e: &Emitter, address: &Address) -> bool {
    let is_whole = address.mask.is_none() && address.limit.known() == Some(WINDOW_BYTES as u64);
    let is_near = address.global.displacement < IMMEDIATE_BYTES && e.loop_depth == 0;
    address.global.windowed && !(is_whole && is_near && address.global.coherence().is_none())
}

/// Whether the caches need not keep what is accessed.
fn is_streamed(global: Global, is_store: bool) -> bool {
    global.cache == Cache::Streaming || (global.eviction == Eviction::First && !is_store)
}

/// The arguments that a buffer instruction takes after its data.
fn window<'m>(e: &Emitter<'m>, address: &Address<'m>, is_store: bool) -> [Value<'m>; 4] {
    let b = e.b;
    // LLVM may compute a uniform value in a vector register, and would then loop over the lanes to get it back.
    let limit = b.zext(b.math("amdgcn.readfirstlane", &[address.limit]), I64);
    let (stride, format) = (b.constant(I16, 0), b.i32(e.chip.buffer_format.unwrap_or(0)));
    let buffer = b.intrinsic(b.pointer(BUFFER), "amdgcn.make.buffer.rsrc", &[address.base, stride, limit, format]);
    let policy = cache_policy(e.chip.memory_model, address.global, is_store);
    // The rest of the displacement goes in a scalar register, and spares a vector one.
    let near = address.global.displacement % IMMEDIATE_BYTES;
    [buffer, b.add(address.offset, near), b.i32((address.global.displacement - near) as u32), b.i32(policy)]
}

/// The operand of a buffer instruction. The table has each for a load, and for a store.
fn cache_policy(model: MemoryModel, global: Global, is_store: bool) -> u32 {
    let (glc, slc, dlc) = (1, 2, 4);
    let (sc0, nt, sc1) = (1, 2, 16);
    let (th_nt, th_bypass, scope_dev, scope_sys) = (1, 3, 16, 24);
    let [device, system, streaming] = match model {
        MemoryModel::Gfx9 => [[glc, 0], [glc, 0], [glc | slc; 2]],
        MemoryModel::Gfx942 => [[sc1; 2], [sc0 | sc1; 2], [nt; 2]],
        MemoryModel::Gfx10 => [[glc | dlc, 0], [glc | dlc, 0], [slc, glc | slc]],
        MemoryModel::Gfx11 => [[glc, 0], [glc | slc | dlc; 2], [slc | dlc, glc | slc | dlc]],
        MemoryModel::Gfx12 => [[scope_dev; 2], [scope_sys | th_bypass, scope_sys], [th_nt; 2]],
        MemoryModel::Ptx => [[0; 2]; 3],
    };
    let policies = match global.coherence() {
        Some(Scope::System) => system,
        Some(_) => device,
        None if is_streamed(global, is_store) => streaming,
        None => [0; 2],
    };
    policies[usize::from(is_store)]
}

/// The type that each flat instruction moves, and their number. An atomic one moves an integer of up to 8 bytes.
fn parts<'m>(b: Builder<'m>, global: Global, data: Type<'m>) -> (Type<'m>, u32) {
    let is_atomic = global.coherence() == Some(Scope::Device);
    if is_atomic { (b.integer(8 * data.bytes().min(8)), data.bytes().div_ceil(8)) } else { (data, 1) }
}

/// Has LLVM give a flat load or store of `data` its cache policy.
fn qualified<'m>(b: Builder<'m>, global: Global, access: Value<'m>, data: Type<'m>) -> Value<'m> {
    let access = access.aligned(data.bytes());
    match global.coherence() {
        Some(Scope::System) => access.volatile(true),
        Some(scope) => b.ordered(access, Ordering::Relaxed, scope_name(scope)),
        None if is_streamed(global, access.ty() != data) => {
            b.annotate(access, "nontemporal", &[Metadata::Value(b.i32(1))])
        }
        None => access,
    }
}
