//! Scalar and vector arithmetic.
//!
//! An instruction is one or two `Part`s: packed, dual-issue and swapping instructions have two, and both read before
//! either writes. A part widens its sources to 64-bit integers or `f64`, runs a kernel from the tables on them, and
//! narrows the result. So one kernel serves every width, and modifiers and float modes are applied in one place.

mod decode;
mod destination;
mod division;
mod dpp;
mod float_table;
mod integer_table;
mod operation;
mod packed;
mod scalar_table;
mod source;

use crate::Result;
use crate::error::bail;
use crate::registers::{EXEC, M0, MAX_LANES, Registers, SCC, low_bits};
pub use decode::decode;
use destination::Destination;
pub use dpp::Dpp;
pub use operation::Work;
use operation::{Operation, Type};
use source::{Place, Source};

type Lanes = [u64; MAX_LANES];

#[derive(Debug)]
pub struct Part {
    operation: Operation,
    sources: Vec<Source>,
    destination: Option<Destination>,
    /// The scalar registers that take each lane's carry or comparison.
    flags: Vec<usize>,
    dpp: Option<Box<Dpp>>,
    /// Whether it runs once, on the scalar unit, rather than once for each lane.
    uniform: bool,
}

pub fn execute(parts: &[Part], registers: &mut Registers, work: &mut [Work; 2]) -> Result<()> {
    for (part, work) in parts.iter().zip(&mut *work) {
        part.compute(registers, work)?;
    }
    parts.iter().zip(work).try_for_each(|(part, work)| part.write(registers, work))
}

impl Part {
    pub fn crosses_lanes(&self) -> bool {
        self.dpp.is_some()
    }

    fn compute(&self, registers: &Registers, work: &mut Work) -> Result<()> {
        (work.lanes, work.enabled) = if self.uniform { (1, 1) } else { (registers.lanes, registers.exec()) };
        if registers.mode & 0xf != 0 && self.operation.needs_nearest_rounding() {
            bail!(Unsupported, "the simulator has rounding modes for conversions only");
        }
        for (position, (source, input)) in self.sources.iter().zip(&mut work.inputs).enumerate() {
            let (place, input) = (indexed(source.place, position, registers)?, &mut input[..work.lanes]);
            match &self.dpp {
                Some(dpp) if position == 0 => {
                    source.read_bits(place, registers, input);
                    work.enabled = dpp.apply(input, work.enabled);
                    source.widen(input, registers.mode);
                }
                _ => source.read(place, registers, input),
            }
        }
        (self.operation.kernel)(work);
        Ok(())
    }

    fn write(&self, registers: &mut Registers, work: &mut Work) -> Result<()> {
        if let Some(destination) = &self.destination {
            let (place, values) = (indexed(destination.place, 3, registers)?, &mut work.output[..work.lanes]);
            destination.write(place, values, work.enabled, registers);
        }
        if self.operation.tests_result {
            registers.scalar[SCC] = u32::from(work.output[0] & low_bits(self.operation.result.bits()) != 0);
        }
        for &register in &self.flags {
            let mask = work.flags[..work.lanes].iter().rev().fold(0, |mask, &flag| mask << 1 | u64::from(flag));
            if self.uniform {
                registers.scalar[register] = mask as u32;
            } else {
                registers.set_mask(register, mask & work.enabled);
            }
        }
        Ok(())
    }
}

/// Applies M0 to a register that is addressed through it. `position` is 0 to 2 for a source, 3 for the destination.
#[inline]
fn indexed(place: Place, position: usize, registers: &Registers) -> Result<Place> {
    let m0 = registers.scalar[M0] as usize;
    let (place, register, limit) = match place {
        Place::Vector(first) if registers.indexing && m0 >> (12 + position) & 1 != 0 => {
            (Place::Vector as fn(usize) -> Place, first + (m0 & 0xff), registers.vector.len())
        }
        Place::RelativeVector(first) => (Place::Vector as _, first + m0, registers.vector.len()),
        Place::RelativeScalar(first) => (Place::Scalar as _, first + m0, EXEC),
        _ => return Ok(place),
    };
    // The hardware reads register 0 past the end, which no compiler means.
    if register >= limit {
        bail!(OutOfBounds, "the index in m0 leads to register {register}, and the wave has {limit}");
    }
    Ok(place(register))
}

impl Type {
    /// The smallest value that the MODE register lets through, if it flushes denormals on that side.
    fn flushed_below(self, mode: u32, output: bool) -> Option<f64> {
        let (field, smallest) = match self {
            Self::F32 => (4, f32::MIN_POSITIVE.into()),
            Self::F64 => (6, f64::MIN_POSITIVE),
            Self::Small(format) if self == Self::F16 => (6, format.smallest_normal()),
            _ => return None,
        };
        (mode >> (field + u32::from(output)) & 1 == 0).then_some(smallest)
    }
}

#[inline(always)]
fn map(values: &mut [u64], function: impl Fn(u64) -> u64) {
    values.iter_mut().for_each(|value| *value = function(*value));
}

#[inline(always)]
fn map_floats(values: &mut [u64], function: impl Fn(f64) -> f64) {
    map(values, |bits| function(f64::from_bits(bits)).to_bits());
}
