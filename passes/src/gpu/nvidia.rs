//! NVIDIA's kernels, as PTX.

mod assembly;
mod compute;
mod fp8;
mod matrix;
mod memory;
mod ptxas;

pub use matrix::{load_matrices, run_async};

use super::emit::Emitter;
use super::lane::{Async, Kind, Program, walk};
use super::vendor::Vendor;
use crate::error::Result;
use crate::llvm::{Attribute, Builder, Module, Output, Place, Value};
use crate::target::{Chip, Core, Gpu};
use llvm_sys::LLVMCallConv;

/// ptxas holds loads back to save registers. With this many bytes to load at once, it is told not to. It then takes
/// so many in a loop that it pays later there.
const REGISTER_HUNGRY_BYTES: u32 = 128;
const REGISTER_HUNGRY_BYTES_IN_LOOP: u32 = 256;
/// More than this would leave room for few waves, or spill.
const MOST_HUNGRY_BYTES: u32 = 512;
const GROUP_PRODUCTS_PTX: u32 = 80;
const VECTOR_ATOMICS_PTX: u32 = 81;

pub struct Nvidia {
    /// Ten times the oldest version of PTX that has this chip.
    pub ptx: u32,
}

fn is_register_hungry(program: &Program) -> bool {
    let (mut loading, mut most, mut enough, mut is_late) = (0, 0, REGISTER_HUNGRY_BYTES, false);
    walk(&program.body, &mut |inst| match inst.kind {
        Kind::Loop(_) => (loading, enough) = (0, REGISTER_HUNGRY_BYTES_IN_LOOP),
        Kind::Store(_) => loading = 0,
        Kind::Barrier { .. } => (loading, is_late) = (0, true),
        Kind::Load(_) if inst.results.len() > 1 => {
            loading += program.element(inst.results[0]).bytes() * inst.results.len() as u32;
            // After a reduction its tile takes registers too, and more could leave a unit room for one program.
            if !is_late || loading >= REGISTER_HUNGRY_BYTES_IN_LOOP {
                most = most.max(loading);
            }
        }
        _ => {}
    });
    (enough..=MOST_HUNGRY_BYTES).contains(&most)
}

/// Has a kernel first wait for the launch before it, which may still run, and then let the one after it start.
pub fn overlap_launches(module: &Module, symbol: &str, [waits, lets_start]: [bool; 2]) {
    let kernel = module.functions().find(|function| function.name() == symbol);
    let Some(first) = kernel.and_then(|kernel| kernel.body().first().copied()) else { return };
    let b = module.builder().before(first);
    let wanted = [(waits, "griddepcontrol.wait;"), (lets_start, "griddepcontrol.launch_dependents;")];
    for (_, text) in wanted.into_iter().filter(|(is_wanted, _)| *is_wanted) {
        b.assembly(b.void(), text, "~{memory}", true, &[]);
    }
}

impl Vendor for Nvidia {
    /// A newer PTX needs a newer driver, so only a kernel that needs it asks for it.
    fn module(&self, gpu: Gpu, program: &Program) -> Result<Module> {
        let (mut ptx, mut suffix) = (self.ptx, "");
        walk(&program.body, &mut |inst| match inst.kind {
            Kind::Atomic { .. } if inst.results.is_empty() => ptx = ptx.max(VECTOR_ATOMICS_PTX),
            Kind::Async(Async::Product(_)) => (ptx, suffix) = (ptx.max(GROUP_PRODUCTS_PTX), "a"),
            _ => {}
        });
        Module::new("nvptx64-nvidia-cuda", &format!("{}{suffix}", gpu.chip.name), &format!("+ptx{ptx}"))
    }

    /// PTX names are ASCII words, so any other byte is spelled in hexadecimal.
    fn symbol(&self, name: &str) -> String {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let spell = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("${byte:02x}") };
        let word: String = name.bytes().map(spell).collect();
        if matches!(&*word, "" | "_") || word.starts_with(char::is_numeric) { format!("__{word}") } else { word }
    }

    fn frame<'m>(&self, e: &Emitter<'m>, function: Value<'m>) {
        let function = function.with_convention(LLVMCallConv::LLVMPTXKernelCallConv);
        e.b.attribute(function, Place::Function, &[Attribute::Text("nvvm.reqntid", &e.threads().to_string())]);
        if is_register_hungry(e.program) {
            e.b.attribute(function, Place::Function, &[Attribute::Text("nvvm.minctasm", "1")]);
        }
    }

    fn multiply<'m>(&self, b: Builder<'m>, core: &Core, _: [bool; 2], operands: [&[Value<'m>]; 3]) -> Vec<Value<'m>> {
        matrix::multiply(b, core, operands)
    }

    fn finish(&self, module: &mut Module, _: &Chip) -> Result<()> {
        module.avoid_nvidia_miscompilations()
    }

    /// ptxas ends a string at a quote, even an escaped one.
    fn file_name(&self, name: &str) -> String {
        name.replace('"', "'")
    }

    fn constraint_letters(&self) -> &'static str {
        "bchrlfd"
    }

    /// With the sections, the PTX would be marked as code to debug.
    fn holds_dwarf(&self) -> bool {
        false
    }

    fn assembly(&self, module: &Module, _: &str) -> Result<String> {
        Ok(ptxas::mended(&String::from_utf8_lossy(&module.generate(Output::Assembly)?)))
    }

    fn code_object(&self, module: &Module, symbol: &str, assembly: Option<&str>) -> Result<Vec<u8>> {
        assembly.map_or_else(|| self.assembly(module, symbol).map(String::into_bytes), |text| Ok(text.into()))
    }
}
