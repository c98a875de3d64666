//! A kernel that is ready to launch on the memory of CPU tensors.

use crate::Result;
use red_passes::input::Source;
use red_passes::{cpu, pipeline};
use red_runtime::cpu::{default_threads, for_each_program};
use red_runtime::{Grid, LaunchInfo, ParameterType};
use red_simulator as simulator;
use serde::Deserialize;
use std::ops::Range;

#[derive(Deserialize)]
pub struct Request {
    launch_info: String,
    deterministic: bool,
}

/// One argument. It lies in a Python `bytes`, which promises no alignment.
#[repr(C, packed)]
#[derive(Clone, Copy)]
pub struct Slot {
    /// An address, an integer, or the bits of a double.
    value: u64,
    /// The allocation that an address lies in, or 0 if that is not known.
    start: u64,
    size: u64,
}

pub struct Program {
    parameters: Vec<ParameterType>,
    code: Code,
}

enum Code {
    Cpu(cpu::Compiled),
    Simulated(simulator::CodeObject, LaunchInfo),
}

/// Python threads may launch one program at once.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Program>()
};

impl Slot {
    fn allocation(self) -> Option<Range<u64>> {
        (self.start != 0).then(|| self.start..self.start + self.size)
    }

    fn scalar_bits(self, ty: ParameterType) -> u64 {
        let integer = self.value & u64::MAX >> (64 - 8 * ty.size());
        ty.element.float_bits(f64::from_bits(self.value)).unwrap_or(integer)
    }
}

impl Program {
    pub fn load(request: &Request, code: &[u8]) -> Result<Self> {
        if code.starts_with(b"\x7fELF") {
            let info = LaunchInfo::parse(request.launch_info.as_bytes())?;
            let parameters = info.signature()?.ok_or("the launch info has no signature")?.parameters;
            return Ok(Self { parameters, code: Code::Simulated(simulator::CodeObject::load(code)?, info) });
        }
        pipeline::with_deep_stack(|| {
            let kernel = pipeline::read_kernel(&Source::new("linalg", code.to_vec())?, &Default::default())?;
            let compiled = cpu::compile(&kernel, &cpu::Options { deterministic: request.deterministic })?;
            Ok(Self { parameters: crate::compile::parameter_types(&kernel)?, code: Code::Cpu(compiled) })
        })
    }

    /// # Safety
    /// Each allocation may be read and written until this returns. On the CPU, so may whatever the kernel reaches
    /// through an address that has no allocation, or that it loads from memory.
    pub unsafe fn launch(&self, grid: [u64; 3], slots: &[Slot]) -> Result<()> {
        let grid = Grid::new(grid)?;
        match &self.code {
            Code::Cpu(compiled) => {
                let bind = |(slot, &ty): (&Slot, &ParameterType)| match slot.allocation() {
                    _ if !ty.is_buffer => cpu::Argument::scalar(slot.scalar_bits(ty)),
                    Some(allocation) => cpu::Argument::buffer(slot.value, allocation),
                    None if slot.value == 0 => cpu::Argument::buffer(0, 0..0),
                    None => cpu::Argument::unchecked(slot.value),
                };
                let arguments: Vec<_> = slots.iter().zip(&self.parameters).map(bind).collect();
                let launch = unsafe { compiled.launch(&arguments, grid.counts(), cpu::RawAddresses::Anywhere) }?;
                Ok(for_each_program(grid.programs(), default_threads(), |_, programs| launch.run(programs))?)
            }
            Code::Simulated(object, info) => unsafe { self.simulate(object, info, grid, slots) },
        }
    }

    unsafe fn simulate(
        &self,
        object: &simulator::CodeObject,
        info: &LaunchInfo,
        grid: Grid,
        slots: &[Slot],
    ) -> Result<()> {
        let allocations = merged(slots.iter().filter_map(|slot| slot.allocation()).collect());
        let mut names = vec![String::new(); allocations.len()];
        let mut arguments = Vec::new();
        for (number, (slot, &ty)) in slots.iter().zip(&self.parameters).enumerate() {
            let buffer = allocations.iter().rposition(|allocation| allocation.start <= slot.start);
            arguments.push(match buffer {
                _ if !ty.is_buffer => simulator::Argument::Scalar(slot.scalar_bits(ty)),
                Some(buffer) => {
                    names[buffer] = format!("the tensor of argument {number}");
                    simulator::Argument::Inside { buffer, offset: slot.value - allocations[buffer].start }
                }
                None if slot.value == 0 => simulator::Argument::Scalar(0),
                None => {
                    return Err(format!("argument {number} is a bare address, but the simulator needs a tensor").into());
                }
            });
        }
        let lend = |allocation: &Range<u64>| {
            // SAFETY: the caller lends these bytes, and no two of the merged allocations overlap.
            unsafe {
                std::slice::from_raw_parts_mut(
                    allocation.start as *mut u8,
                    (allocation.end - allocation.start) as usize,
                )
            }
        };
        let buffers = names.iter().zip(&allocations);
        let mut buffers: Vec<_> = buffers.map(|(name, bytes)| simulator::Buffer { name, bytes: lend(bytes) }).collect();
        let (kernel, launch) =
            (object.kernel(Some(&info.name))?, simulator::Launch::new(grid.counts(), info.threads()));
        object.run(kernel, &launch, &arguments, &mut buffers, &mut std::io::stdout())?;
        Ok(())
    }
}

/// In ascending order, with those that overlap made one.
fn merged(mut allocations: Vec<Range<u64>>) -> Vec<Range<u64>> {
    allocations.sort_by_key(|allocation| allocation.start);
    allocations.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end || next.start == kept.start;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    allocations
}
