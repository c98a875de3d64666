//! A kernel's own inline assembly. Elements that are narrower than a register share one, as in Triton.

use super::Emitter;
use crate::error::{Error, Result};
use crate::gpu::lane::Inst;
use crate::llvm::{Attribute, Builder, Output, Place, Type, Value};
use crate::scalar::{Assembly, Element};
use crate::target::Gpu;

impl<'m> Emitter<'m> {
    pub(super) fn inline_assembly(
        &mut self,
        assembly: &Assembly,
        inst: &Inst,
        operands: &[Value<'m>],
    ) -> Result<Vec<Value<'m>>> {
        let [taken, given] = [&inst.operands, &inst.results]
            .map(|regs| regs.iter().step_by(assembly.pack).map(|&reg| self.program.element(reg)).collect::<Vec<_>>());
        if self.tried_assembly.insert((assembly.clone(), taken.clone(), given.clone())) {
            assembly.check(&taken, &given, self.chip.name, self.vendor.constraint_letters())?;
            self.try_alone(assembly, inst, &given)?;
        }
        Ok(run(self.b, assembly, operands, &given))
    }

    /// What LLVM says of the whole kernel names no line. The code is generated and thrown away.
    fn try_alone(&self, assembly: &Assembly, inst: &Inst, results: &[Element]) -> Result<()> {
        let module = self.vendor.module(Gpu { chip: *self.chip, sramecc: None, xnack: None }, self.program)?;
        let b = module.builder();
        b.define(b.void(), "trial", &[], |_, _| {
            let stand_in = |&reg| match (self.program.constant(reg), b.ty(self.program.element(reg))) {
                (Some(bits), ty) => b.constant(ty, bits),
                // It is no constant, and is the same in all lanes.
                (None, ty) => b.freeze(b.poison(ty)),
            };
            let kept = Assembly { is_pure: false, ..assembly.clone() };
            run(b, &kept, &inst.operands.iter().map(stand_in).collect::<Vec<_>>(), results);
            b.ret(None);
        });
        // LLVM reads the text only to make an object file, which PTX has none of.
        let output = if self.chip.is_amd() { Output::Object } else { Output::Assembly };
        let outcome = module.verify().and_then(|()| module.generate(output));
        outcome.map(drop).map_err(|error| {
            let reason = error.message().split_once(": ").map_or(error.message(), |(_, reason)| reason).trim_end();
            Error::unsupported(format!("this inline assembly does not compile for {}: {reason}", self.chip.name))
        })
    }
}

/// Only an f32 or f64 keeps its type, since LLVM has every constraint for an integer.
fn register<'m>(b: Builder<'m>, element: Element, count: usize) -> Type<'m> {
    if element.bits() >= 32 { b.ty(element) } else { b.integer(element.bits() * count as u32) }
}

fn run<'m>(b: Builder<'m>, assembly: &Assembly, operands: &[Value<'m>], results: &[Element]) -> Vec<Value<'m>> {
    let packed =
        |elements: &[Value<'m>]| b.bitcast(b.pack(elements), register(b, elements[0].element(), elements.len()));
    let shared = operands.chunks(assembly.pack).flat_map(|pack| pack.chunks(assembly.per_register(pack[0].element())));
    let arguments: Vec<_> = shared.map(packed).collect();
    let outputs = results.iter().map(|&element| (element, assembly.per_register(element)));
    let outputs: Vec<_> = outputs.flat_map(|output| vec![output; assembly.pack / output.1]).collect();
    let types: Vec<_> = outputs.iter().map(|&(element, count)| register(b, element, count)).collect();
    let whole = match *types {
        [] => b.void(),
        [only] => only,
        _ => b.structure(&types),
    };
    let made = b.assembly(whole, &assembly.text, &assembly.constraints, !assembly.is_pure, &arguments);
    // It may move values between lanes, so LLVM must not put it under another condition.
    b.attribute(made, Place::Function, &[Attribute::Flag("convergent")]);
    let unpacked = |(&(element, count), place): (&(Element, usize), u32)| {
        let bits = if types.len() == 1 { made } else { b.field(made, place) };
        b.unpack(b.bitcast(bits, b.ty(element).with_lanes(count as u32)))
    };
    outputs.iter().zip(0..).flat_map(unpacked).collect()
}
