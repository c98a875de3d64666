//! LLVM 22 deletes a release's wait if nothing is in flight when it first gets there. It has not seen the rest of the
//! loop by then, so a store at the end of one turn passes the barrier at the start of the next.

use crate::llvm::{Attribute, Builder, Place, Value};
use crate::scalar::Element::I16;
use std::collections::HashMap;

/// The operands of `s_waitcnt`.
const GFX9_NO_LDS: u32 = 0xc07f;
/// For LDS alone, and for loads too.
const GFX10_WAITS: [u32; 2] = [0xc07f, 0x0070];
const GFX11_WAITS: [u32; 2] = [0xfc07, 0x0007];

/// Gives each release that a loop may lead to the waits of its fence, in a form that LLVM keeps.
pub fn wait_in_loops<'m>(b: Builder<'m>, body: &[Value<'m>], chip: &str) {
    let places: HashMap<_, _> = body.iter().zip(0..).collect();
    let earlier_targets = body.iter().zip(0..).flat_map(|(branch, place)| {
        let targets = branch.operands().into_iter().filter_map(|target| places.get(&target.block_start()?).copied());
        targets.filter(move |&target| target <= place)
    });
    let first_loop = earlier_targets.min().unwrap_or(body.len());
    for &release in body[first_loop..].iter().filter(|instruction| instruction.releases()) {
        let (b, orders_global) = (b.before(release), !release.has_metadata("mmra"));
        // A wait that counted as a store would keep uniform loads from being scalar.
        let no_store = |wait| _ = b.attribute(wait, Place::Function, &[Attribute::INACCESSIBLE_MEMORY]);
        let wait = |counts: u32| no_store(b.intrinsic(b.void(), "amdgcn.s.waitcnt", &[b.i32(counts)]));
        if chip.starts_with("gfx9") {
            // A compute unit keeps its global accesses in order, and `releases` adds the wait for wider scopes.
            wait(GFX9_NO_LDS);
        } else if !chip.starts_with("gfx12") {
            if orders_global {
                no_store(b.assembly(b.void(), "s_waitcnt_vscnt null, 0x0", "", true, &[]));
            }
            let counts = if chip.starts_with("gfx10") { GFX10_WAITS } else { GFX11_WAITS };
            wait(counts[usize::from(orders_global)]);
        } else {
            for counter in &["dscnt", "loadcnt", "storecnt"][..if orders_global { 3 } else { 1 }] {
                no_store(b.intrinsic(b.void(), &format!("amdgcn.s.wait.{counter}"), &[b.constant(I16, 0)]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::llvm::Output;
    use crate::llvm::workarounds::parse;

    /// The code from the start of a loop to its barrier. Each turn ends with a store to `space`.
    fn head_of_loop(chip: &str, space: u32, fence: &str) -> String {
        let ir = format!(
            r#"define amdgpu_kernel void @kernel(ptr addrspace({space}) %data, i32 %turns) {{
entry:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace({space}) %data, i32 %thread
  %next = getelementptr i32, ptr addrspace({space}) %own, i32 64
  %none = icmp eq i32 %turns, 0
  br i1 %none, label %end, label %loop
loop:
  %turn = phi i32 [0, %entry], [%done, %loop]
  fence syncscope("workgroup") release{fence}
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire{fence}
  %value = load i32, ptr addrspace({space}) %next
  store i32 %value, ptr addrspace({space}) %own
  %done = add i32 %turn, 1
  %last = icmp eq i32 %done, %turns
  br i1 %last, label %end, label %loop
end:
  ret void
}}
!0 = !{{!"amdgpu-synchronize-as", !"local"}}"#
        );
        let mut module = parse(chip, &ir);
        module.avoid_amd_miscompilations(chip).unwrap();
        let code = String::from_utf8(module.generate(Output::Assembly).unwrap()).unwrap();
        code.split_once("Loop Header").unwrap().1.split_once("s_barrier").unwrap().0.to_owned()
    }

    #[test]
    fn a_barrier_waits_for_the_store_of_the_turn_before() {
        for (chip, wait) in [("gfx942", "lgkmcnt(0)"), ("gfx1100", "lgkmcnt(0)"), ("gfx1201", "s_wait_dscnt 0x0")] {
            let code = head_of_loop(chip, 3, ", !mmra !0");
            assert!(code.contains(wait), "{chip}: {code}");
            assert!(["vmcnt", "vscnt", "loadcnt", "storecnt"].iter().all(|global| !code.contains(global)), "{code}");
        }
        for (chip, wait) in [("gfx1100", "s_waitcnt_vscnt null, 0x0"), ("gfx1201", "s_wait_storecnt")] {
            let code = head_of_loop(chip, 1, "");
            assert!(code.contains(wait), "{chip}: {code}");
        }
    }
}
