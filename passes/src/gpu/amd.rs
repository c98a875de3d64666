//! AMD's kernels and code objects.

mod compute;
mod fp8;
mod math;
mod matrix;
mod memory;

use super::emit::Emitter;
use super::lane::Program;
use super::vendor::Vendor;
use crate::error::Result;
use crate::llvm::{Attribute, Builder, Metadata, Module, Place, Value, link_shared_object};
use crate::scalar::Element::{I8, I32};
use crate::target::{Chip, Core, Gpu, MemoryModel};
use llvm_sys::LLVMCallConv;

/// The 16 user SGPRs, less the two that point at the arguments.
const PRELOADED_BYTES: u32 = 56;
const CODE_OBJECT_VERSION: u32 = 500;
/// The address space of constants.
const CONSTANT: u32 = 4;

pub struct Amd {
    /// The number that the device libraries test.
    pub isa: u32,
}

impl Vendor for Amd {
    fn module(&self, gpu: Gpu, _: &Program) -> Result<Module> {
        let named = gpu.features().map(|(name, sign)| format!("{sign}{name}"));
        let features: Vec<_> =
            named.chain([gpu.chip.llvm_features.to_owned()]).filter(|text| !text.is_empty()).collect();
        Module::new("amdgcn-amd-amdhsa", gpu.chip.name, &features.join(","))
    }

    fn symbol(&self, name: &str) -> String {
        name.to_owned()
    }

    fn frame<'m>(&self, e: &Emitter<'m>, function: Value<'m>) {
        let (b, threads) = (e.b, e.threads());
        let attributes = [
            Attribute::Text("amdgpu-flat-work-group-size", &format!("{threads},{threads}")),
            Attribute::Text("uniform-work-group-size", "true"),
            // In IEEE mode `v_max_f32` passes a signalling NaN on, so LLVM would quiet every value from another lane.
            Attribute::Text("amdgpu-ieee", "false"),
        ];
        b.attribute(function.with_convention(LLVMCallConv::LLVMAMDGPUKERNELCallConv), Place::Function, &attributes);
        b.annotate(function, "reqd_work_group_size", &[threads, 1, 1].map(|size| Metadata::Value(b.i32(size))));
        b.module_flag("amdhsa_code_object_version", CODE_OBJECT_VERSION);
        let (mut end, used) = (0_u32, e.parameters.iter().rposition(|parameter| parameter.is_used()));
        for (number, bytes) in e.parameters.iter().map(|parameter| parameter.ty().bytes()).enumerate() {
            end = end.next_multiple_of(bytes) + bytes;
            if e.chip.preloads_arguments && end <= PRELOADED_BYTES && Some(number) <= used {
                b.attribute(function, Place::Parameter(number), &[Attribute::Flag("inreg")]);
            }
        }
        let controls = [
            ("ISA_version", I32, self.isa),
            ("ABI_version", I32, CODE_OBJECT_VERSION),
            ("wavefrontsize64", I8, (e.chip.wave_size == 64).into()),
            ("correctly_rounded_sqrt32", I8, 1),
            ("daz_opt", I8, 0),
            ("finite_only_opt", I8, 0),
            ("unsafe_math_opt", I8, 0),
        ];
        for (name, ty, value) in controls.into_iter().filter(|_| !e.imports.is_empty()) {
            b.global(&format!("__oclc_{name}"), CONSTANT, b.constant(ty, value.into()), true).hidden();
        }
    }

    fn multiply<'m>(
        &self,
        b: Builder<'m>,
        core: &Core,
        are_bf8: [bool; 2],
        operands: [&[Value<'m>]; 3],
    ) -> Vec<Value<'m>> {
        matrix::multiply(b, core, are_bf8, operands)
    }

    fn finish_product<'m>(&self, b: Builder<'m>, core: &Core, sum: Value<'m>) {
        matrix::hold_in_place(b, core, sum);
    }

    fn finish(&self, module: &mut Module, chip: &Chip) -> Result<()> {
        module.run_passes("amdgpu-attributor")?;
        module.avoid_amd_miscompilations(chip.name)?;
        if matches!(chip.memory_model, MemoryModel::Gfx9 | MemoryModel::Gfx942) {
            module.wait_for_releases();
        }
        Ok(())
    }

    fn file_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn constraint_letters(&self) -> &'static str {
        "vsar"
    }

    fn holds_dwarf(&self) -> bool {
        true
    }

    fn assembly(&self, module: &Module, symbol: &str) -> Result<String> {
        module.amd_assembly(symbol, self.isa)
    }

    fn code_object(&self, module: &Module, symbol: &str, assembly: Option<&str>) -> Result<Vec<u8>> {
        link_shared_object(&assembly.map_or_else(|| module.amd_object(symbol, self.isa), |text| module.assemble(text))?)
    }
}
