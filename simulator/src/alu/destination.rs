//! Narrows a result, and writes it.

use super::operation::Type;
use super::source::{Field, Place};
use super::{map, map_floats};
use crate::float::{self, Rounding};
use crate::registers::{Registers, VectorRegister, lanes_of, low_bits, sign_extend};
use crate::syntax::Operand;

/// The MODE bit that makes 16-bit and 8-bit floats overflow to their largest value.
const SATURATE_SMALL_FLOATS: u32 = 1 << 23;

/// What becomes of a register's bits outside the field that is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Zero,
    SignExtend,
    Preserve,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub place: Place,
    pub kind: Type,
    pub field: Option<(Field, Rest)>,
    /// The output modifier: 0.5, 1, 2 or 4.
    pub scale: f64,
    /// To [0, 1] for a float, and to the type's range for an integer.
    pub clamp: bool,
    /// In place of the MODE register's.
    pub rounding: Option<Rounding>,
}

impl Destination {
    pub fn new(operand: &Operand, kind: Type) -> Option<Self> {
        let place = match operand.vector() {
            Some(_) if kind.bits() > 32 * operand.count as u32 => return None,
            Some(register) => Place::Vector(register),
            None => Place::Scalar(operand.scalar_destination()?),
        };
        let field = match operand.half {
            Some(half) => Some((Field::nth(half, 16), Rest::Preserve)),
            None => (kind.bits() <= 16).then(|| (Field::nth(0, kind.bits()), Rest::Zero)),
        };
        Some(Self { place, kind, field, scale: 1.0, clamp: false, rounding: None })
    }

    /// Writes only the `index`th value of its own width.
    pub fn select(&mut self, index: u32) {
        match (&mut self.place, self.kind.bits()) {
            (Place::Vector(register), 32) => *register += index as usize,
            (_, bits) => self.field = Some((Field::nth(index, bits), Rest::Preserve)),
        }
    }

    /// `place` is the destination's own, with any index applied.
    pub fn write(&self, place: Place, values: &mut [u64], enabled: u64, registers: &mut Registers) {
        self.narrow(values, registers.mode);
        let mut kept = 0;
        if let Some((Field { shift, bits }, rest)) = self.field {
            match rest {
                Rest::SignExtend => map(values, |value| sign_extend(value, bits) << shift),
                _ => map(values, |value| (value & low_bits(bits)) << shift),
            }
            if rest == Rest::Preserve {
                kept = !(low_bits(bits) << shift) as u32;
            }
        }
        let words = self.kind.bits().div_ceil(32) as usize;
        match place {
            Place::Vector(first) => {
                for (word, register) in registers.vector[first..].iter_mut().take(words).enumerate() {
                    merge(register, values, 32 * word as u32, kept, enabled);
                }
            }
            Place::Scalar(first) if words == 2 => registers.set_pair(first, values[0]),
            Place::Scalar(first) => registers.scalar[first] = registers.scalar[first] & kept | values[0] as u32,
            _ => {}
        }
    }

    fn narrow(&self, values: &mut [u64], mode: u32) {
        if self.scale != 1.0 {
            map_floats(values, |value| value * self.scale);
        }
        if self.clamp {
            let clamp = |values, low, high| map(values, |value| (value as i64).clamp(low, high) as u64);
            match self.kind {
                Type::Unsigned(bits) => clamp(values, 0, low_bits(bits.min(63)) as i64),
                Type::Signed(bits) => clamp(values, -1 << (bits - 1), low_bits(bits - 1) as i64),
                _ => map_floats(values, |value| if value > 0.0 { value.min(1.0) } else { 0.0 }),
            }
        }
        if let Some(smallest) = self.kind.flushed_below(mode, true) {
            map_floats(values, |value| float::flush(value, smallest));
        }
        let format = match self.kind {
            Type::F32 if mode & 0xf == 0 => return map(values, |bits| (f64::from_bits(bits) as f32).to_bits().into()),
            Type::F32 => &float::F32,
            Type::Small(format) => format,
            _ => return,
        };
        // Conversions, the only operations that get here in another mode, follow its field for f16 and f64.
        let modes = [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero];
        let rounding = self.rounding.unwrap_or(modes[mode as usize >> 2 & 3]);
        let saturate = mode & SATURATE_SMALL_FLOATS != 0 && (self.kind == Type::F16 || format.bits == 8);
        map(values, |bits| format.encode(f64::from_bits(bits), rounding, saturate));
    }
}

#[inline]
fn merge(register: &mut VectorRegister, values: &[u64], shift: u32, kept: u32, enabled: u64) {
    if enabled == low_bits(values.len() as u32) {
        register.iter_mut().zip(values).for_each(|(old, value)| *old = *old & kept | (value >> shift) as u32);
    } else {
        lanes_of(enabled).for_each(|lane| register[lane] = register[lane] & kept | (values[lane] >> shift) as u32);
    }
}
