//! Global accesses on NVIDIA chips. They are inline PTX, since LLVM has no predicated ones.

use super::Nvidia;
use super::assembly::Assembly;
use crate::error::Result;
use crate::gpu::emit::{Address, Emitter, Update};
use crate::gpu::vendor::{Compute, Memory};
use crate::llvm::{Builder, Value};
use crate::scalar::Element::{BF16, F16, I16, I64};
use crate::scalar::IntPredicate;
use crate::tile::{AtomicUpdate, Cache, Eviction, Ordering, Scope};

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Workgroup => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}

/// Kernels poll by adding zero. As a load, that does not queue behind the other programs' polls.
fn only_reads(update: &Update) -> bool {
    let is_neutral = matches!(update.update, AtomicUpdate::Add | AtomicUpdate::Or | AtomicUpdate::Xor);
    is_neutral && update.values[0].known() == Some(0) && !update.ordering.releases()
}

impl<'m> Assembly<'m> {
    fn guard(&mut self, address: &Address<'m>) -> String {
        address.mask.map_or(String::new(), |mask| format!("@{} ", self.input(mask)))
    }

    /// An access's guard, its qualifiers, its address, and the operand that may follow its data.
    fn access(&mut self, nvidia: &Nvidia, e: &Emitter<'m>, address: &Address<'m>) -> [String; 4] {
        let (b, guard, global) = (e.b, self.guard(address), address.global);
        let place = format!("[{} + {}]", self.input(address.undisplaced(b)), global.displacement);
        // `.cg`, `.cv` and `.wt` assemble to the same instructions as these scopes, but are only hints to ptxas, which
        // then merges such accesses and deletes a loop that waits on one.
        let (qualifiers, first_in_l1) = match (global.coherence(), global.cache) {
            _ if global.volatile => return [guard, "volatile.global".to_owned(), place, String::new()],
            (Some(scope), _) => (format!("relaxed.{}.global", scope_name(scope)), ".L1::evict_first"),
            (None, Cache::Default) => ("global".to_owned(), ".L1::evict_first"),
            (None, hint) => (format!("global.{}", hint.name()), ""),
        };
        let (in_l1, policy) = match (global.eviction, global.streamed) {
            _ if !e.chip.has_cache_policies => return [guard, qualifiers, place, String::new()],
            (Eviction::Normal, None) => return [guard, qualifiers, place, String::new()],
            (Eviction::Normal, Some(programs)) => ("", nvidia.streaming_policy(b, programs)),
            (Eviction::First, _) => (first_in_l1, policy(b, "evict_first")),
            // Rows that are held in the L1 would push out what all programs share.
            (Eviction::Last, _) => ("", policy(b, "evict_last")),
        };
        [guard, format!("{qualifiers}{in_l1}.L2::cache_hint"), place, format!(", {}", self.input(policy))]
    }
}

fn policy<'m>(b: Builder<'m>, priority: &str) -> Value<'m> {
    b.assembly(I64, &format!("createpolicy.fractional.L2::{priority}.b64 $0, 1.0;"), "=l", false, &[])
}

/// The registers that hold `data`, and the type suffix of an instruction that moves them.
fn registers<'m>(b: Builder<'m>, data: Value<'m>) -> (Vec<Value<'m>>, &'static str) {
    match data.ty().bytes() {
        1 => (vec![b.zext(data, I16)], "b8"),
        2 => (vec![data], "b16"),
        4 => (vec![data], "b32"),
        8 => (vec![b.bitcast(data, b.ty(I64))], "b64"),
        _ => (b.unpack(data), "v4.b32"),
    }
}

impl Nvidia {
    fn streaming_policy<'m>(&self, b: Builder<'m>, [least, most]: [u64; 2]) -> Value<'m> {
        // A product that wraps picks a worse hint at most.
        let programs = (0..3).fold(b.i32(1), |product, axis| b.mul(product, self.program_count(b, axis)));
        let pays = b.icmp(IntPredicate::Ult, b.sub(programs, least), most - least);
        b.select(pays, policy(b, "evict_first"), policy(b, "evict_normal"))
    }
}

impl Memory for Nvidia {
    fn load<'m>(&self, e: &Emitter<'m>, address: &Address<'m>, other: Value<'m>) -> Value<'m> {
        let (b, (others, suffix), mut assembly) = (e.b, registers(e.b, other), Assembly::default());
        let outputs: Vec<_> = others.iter().map(|&register| assembly.add("=", register)).collect();
        let [guard, qualifiers, place, policy] = assembly.access(self, e, address);
        if address.mask.is_some() {
            // Each output starts as its `other`.
            assembly.start_outputs_as(&others);
        }
        let text = format!("{guard}ld.{qualifiers}.{suffix} {{ {} }}, {place}{policy};", outputs.join(", "));
        if let [only] = *others {
            return b.trunc(assembly.run(b, only.ty(), &text), b.integer(8 * other.ty().bytes()));
        }
        let loaded = assembly.run(b, b.structure(&[others[0].ty(); 4]), &text);
        b.pack(&[0, 1, 2, 3].map(|place| b.field(loaded, place)))
    }

    fn store<'m>(&self, e: &Emitter<'m>, address: &Address<'m>, data: Value<'m>) {
        let (b, (registers, suffix), mut assembly) = (e.b, registers(e.b, data), Assembly::default());
        let inputs: Vec<_> = registers.into_iter().map(|register| assembly.input(register)).collect();
        let [guard, qualifiers, place, policy] = assembly.access(self, e, address);
        assembly.run(
            b,
            b.void(),
            &format!("{guard}st.{qualifiers}.{suffix} {place}, {{ {} }}{policy};", inputs.join(", ")),
        );
    }

    fn prefetch<'m>(&self, b: Builder<'m>, address: &Address<'m>) {
        let mut assembly = Assembly::default();
        let (guard, place) = (assembly.guard(address), assembly.input(address.pointer(b)));
        let priority = if address.global.eviction == Eviction::Last { "::evict_last" } else { "" };
        assembly.run(b, b.void(), &format!("{guard}prefetch.global.L2{priority} [{place}];"));
    }

    fn atomic<'m>(&self, e: &Emitter<'m>, update: Update<'m>) -> Value<'m> {
        let (b, element, bits) = (e.b, update.values[0].element(), update.values[0].element().bits());
        let name = match update.update {
            AtomicUpdate::AddF if element == F16 => "add.noftz.f",
            // LLVM makes a compare-and-swap loop on the word around the value.
            _ if bits < 32 => {
                return e.fenced_atomic(&update, if update.scope == Scope::System { "" } else { "device" });
            }
            AtomicUpdate::CompareExchange { .. } => "cas.b",
            AtomicUpdate::Exchange => "exch.b",
            AtomicUpdate::Add => "add.u",
            AtomicUpdate::AddF => "add.f",
            AtomicUpdate::And => "and.b",
            AtomicUpdate::Or => "or.b",
            AtomicUpdate::Xor => "xor.b",
            AtomicUpdate::Max => "max.s",
            AtomicUpdate::Min => "min.s",
            AtomicUpdate::MaxUnsigned => "max.u",
            AtomicUpdate::MinUnsigned => "min.u",
        };
        let ordering = match update.ordering {
            Ordering::Relaxed => "relaxed",
            Ordering::Acquire => "acquire",
            Ordering::Release => "release",
            Ordering::AcquireRelease => "acq_rel",
        };
        let (scope, mut assembly) = (scope_name(update.scope), Assembly::default());
        let (old, place) = (assembly.add("=", b.bits_of(update.values[0])), assembly.input(update.pointer));
        if only_reads(&update) {
            let text = format!("ld.{ordering}.{scope}.global.b{bits} {old}, [{place}];");
            return assembly.run(b, element, &text);
        }
        let values: Vec<_> = update.values.iter().rev().map(|&value| assembly.input(b.bits_of(value))).collect();
        let text = format!("atom.{ordering}.{scope}.global.{name}{bits} {old}, [{place}], {};", values.join(", "));
        b.bitcast(assembly.run(b, element.as_integer(), &text), element)
    }

    fn add_vector<'m>(&self, e: &Emitter<'m>, update: Update<'m>) -> Result<()> {
        let (b, mut assembly) = (e.b, Assembly::default());
        let place = assembly.input(update.pointer);
        let values: Vec<_> = update.values.iter().map(|&value| assembly.input(b.bits_of(value))).collect();
        let (rounding, float) = match update.values[0].element() {
            F16 => (".noftz", "f16"),
            BF16 => (".noftz", "bf16"),
            _ => ("", "f32"),
        };
        let (scope, count, values) = (scope_name(update.scope), values.len(), values.join(", "));
        let text = format!("red.relaxed.{scope}.global.add{rounding}.v{count}.{float} [{place}], {{ {values} }};");
        assembly.run(b, b.void(), &text);
        Ok(())
    }

    fn fence(&self, e: &Emitter, _: Ordering, scope: Scope) {
        Assembly::default().run(e.b, e.b.void(), &format!("fence.acq_rel.{};", scope_name(scope)));
    }

    fn barrier(&self, e: &Emitter, _: bool) {
        e.b.intrinsic(e.b.void(), "nvvm.barrier.cta.sync.aligned.all", &[e.b.i32(0)]);
    }
}
