//! Integer arithmetic on constants, and what is known of an integer that is not one.

pub use crate::tile::IntPredicate as Compare;
use crate::to_linalg::graph::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub constant: Option<i64>,
    /// At least this many of the lowest bits are zero.
    pub zeros: u32,
    /// The value fits a signed integer of this many bits.
    pub width: u32,
}

/// The predicate of an `arith.cmpi`.
pub fn predicate_of(op: &Op) -> Option<Compare> {
    Compare::ALL.get(usize::try_from(op.optional_integer("predicate")?).ok()?).copied()
}

impl Known {
    pub fn nothing(bits: u32) -> Self {
        Self { constant: None, zeros: 0, width: bits }
    }

    pub fn exactly(value: i64) -> Self {
        let sign_bits = if value < 0 { value.leading_ones() } else { value.leading_zeros() };
        Self { constant: Some(value), zeros: value.trailing_zeros(), width: 65 - sign_bits }
    }

    /// What is known of the `bits`-wide result of an op.
    pub fn of_op(name: &str, operands: &[Self], bits: u32) -> Self {
        let (zeros, width) = match (name, operands) {
            ("arith.addi" | "arith.subi", [a, b]) => (a.zeros.min(b.zeros), a.width.max(b.width) + 1),
            ("arith.muli", [a, b]) => (a.zeros + b.zeros, a.width + b.width),
            ("arith.shli", [a, Self { constant: Some(shift @ 0..64), .. }]) => {
                (a.zeros + *shift as u32, a.width + *shift as u32)
            }
            ("arith.andi", [a, b]) => (a.zeros.max(b.zeros), a.width.max(b.width)),
            ("arith.minsi" | "arith.maxsi" | "arith.select", [.., a, b]) => {
                (a.zeros.min(b.zeros), a.width.max(b.width))
            }
            ("arith.remsi", [a, b]) => (a.zeros.min(b.zeros), a.width.min(b.width)),
            ("arith.extsi" | "arith.trunci" | "arith.index_cast", [a]) => (a.zeros, a.width),
            ("arith.extui", [a]) => (a.zeros, bits),
            _ => (0, bits),
        };
        Self { constant: None, zeros: zeros.min(bits), width: width.min(bits) }
    }
}

/// The low `bits` of `value`, sign-extended.
pub fn wrap(value: i64, bits: u32) -> i64 {
    (value << (64 - bits)) >> (64 - bits)
}

/// The low `bits` of `value`, zero-extended.
pub fn unsigned(value: i64, bits: u32) -> u64 {
    (value as u64) << (64 - bits) >> (64 - bits)
}

/// The result of an `arith` op on sign-extended integers of `bits`, yet to be wrapped to the result's width.
/// `None` if the op is not one on integers, or its result is undefined.
pub fn evaluate(op: &Op, operands: &[i64], bits: u32) -> Option<i64> {
    let name = op.name.strip_prefix("arith.")?;
    let (a, b) = (*operands.first()?, *operands.last()?);
    let (unsigned_a, unsigned_b) = (unsigned(a, bits), unsigned(b, bits));
    let shift = (unsigned_b < bits.into()).then_some(unsigned_b);
    Some(match name {
        "extsi" | "trunci" | "index_cast" => a,
        "extui" | "index_castui" => unsigned_a as i64,
        "addi" => a.wrapping_add(b),
        "subi" => a.wrapping_sub(b),
        "muli" => a.wrapping_mul(b),
        "divsi" => a.checked_div(b)?,
        "remsi" => a.checked_rem(b)?,
        "divui" => unsigned_a.checked_div(unsigned_b)? as i64,
        "remui" => unsigned_a.checked_rem(unsigned_b)? as i64,
        "andi" => a & b,
        "ori" => a | b,
        "xori" => a ^ b,
        "shli" => a << shift?,
        "shrsi" => a >> shift?,
        "shrui" => (unsigned_a >> shift?) as i64,
        "minsi" => a.min(b),
        "maxsi" => a.max(b),
        "minui" => unsigned_a.min(unsigned_b) as i64,
        "maxui" => unsigned_a.max(unsigned_b) as i64,
        "cmpi" => i64::from(match predicate_of(op)? {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::Slt => a < b,
            Compare::Sle => a <= b,
            Compare::Sgt => a > b,
            Compare::Sge => a >= b,
            Compare::Ult => unsigned_a < unsigned_b,
            Compare::Ule => unsigned_a <= unsigned_b,
            Compare::Ugt => unsigned_a > unsigned_b,
            Compare::Uge => unsigned_a >= unsigned_b,
        }),
        _ => return None,
    })
}
