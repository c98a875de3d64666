//! Integer operations of the vector unit. Sources arrive extended to 64 bits by their type, so that a sum or a product
//! of 32-bit values is exact until the destination wraps or clamps it.

use super::operation::Type::{Mask, Signed, Unsigned};
use super::operation::{I32, Implicit, Name, Operation, Type, U32, operation};
use crate::registers::{low_bits, sign_extend};

pub fn lookup(name: &Name) -> Option<Operation> {
    let (stem, result, source) = (name.stem.as_str(), name.result, name.source);
    if let Some(test) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpx_")) {
        return compare(test, source);
    }
    arithmetic(stem, result, source).or_else(|| logic(stem, result)).or_else(|| count_bits(stem, source))
}

fn arithmetic(stem: &str, r: Type, t: Type) -> Option<Operation> {
    Some(match stem {
        "cvt" => operation!(r, |a: t as u64| a),
        "add" => operation!(r, |a: t as u64, b: t as u64| a.wrapping_add(b)),
        "sub" => operation!(r, |a: t as u64, b: t as u64| a.wrapping_sub(b)),
        "subrev" => operation!(r, |a: t as u64, b: t as u64| b.wrapping_sub(a)),
        "add3" => operation!(r, |a: t as i64, b: t as i64, c: t as i64| a + b + c),
        "add_co" => operation!(r, |a: t as i64, b: t as i64| with_carry(a + b)).carrying(),
        "sub_co" => operation!(r, |a: t as i64, b: t as i64| with_carry(a - b)).carrying(),
        "subrev_co" => operation!(r, |a: t as i64, b: t as i64| with_carry(b - a)).carrying(),
        "addc_co" | "add_co_ci" => {
            operation!(r, |a: t as i64, b: t as i64, carry: Mask as i64| with_carry(a + b + carry)).carrying()
        }
        "subb_co" | "sub_co_ci" => {
            operation!(r, |a: t as i64, b: t as i64, borrow: Mask as i64| with_carry(a - b - borrow)).carrying()
        }
        "subbrev_co" | "subrev_co_ci" => {
            operation!(r, |a: t as i64, b: t as i64, borrow: Mask as i64| with_carry(b - a - borrow)).carrying()
        }
        "mul" | "mul_lo" => operation!(r, |a: t as u64, b: t as u64| a.wrapping_mul(b)),
        "mul_hi" => operation!(r, |a: t as u64, b: t as u64| a.wrapping_mul(b) >> 32),
        "mad" if r == Unsigned(64) => {
            operation!(r, |a: t as u64, b: t as u64, c: r as u64| (a * b).overflowing_add(c)).carrying()
        }
        // The carry is bit 64 of the exact sum.
        "mad" if r == Signed(64) => operation!(r, |a: t as i64, b: t as i64, c: r as i64| {
            ((a * b).wrapping_add(c), i128::from(a * b) + i128::from(c) < 0)
        })
        .carrying(),
        "mad" | "mad_legacy" => operation!(r, |a: t as i64, b: t as i64, c: r as i64| a * b + c),
        "min" => operation!(r, |a: t as i64, b: t as i64| a.min(b)),
        "max" => operation!(r, |a: t as i64, b: t as i64| a.max(b)),
        "min3" => operation!(r, |a: t as i64, b: t as i64, c: t as i64| a.min(b).min(c)),
        "max3" => operation!(r, |a: t as i64, b: t as i64, c: t as i64| a.max(b).max(c)),
        "minmax" => operation!(r, |a: t as i64, b: t as i64, c: t as i64| a.min(b).max(c)),
        "maxmin" => operation!(r, |a: t as i64, b: t as i64, c: t as i64| a.max(b).min(c)),
        "med3" => operation!(r, |a: t as i64, b: t as i64, c: t as i64| a.min(b).max(a.max(b).min(c))),
        "lshl_add" if r.bits() == 64 => {
            operation!(r, |a: t as u64, b: U32 as u32, c: t as u64| (a << (b & 7)).wrapping_add(c))
        }
        "lshl_add" => operation!(r, |a: t as u32, b: t as u32, c: t as u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl" => operation!(r, |a: t as u32, b: t as u32, c: t as u32| a.wrapping_add(b).wrapping_shl(c)),
        "xad" => operation!(r, |a: t as u64, b: t as u64, c: t as u64| (a ^ b) + c),
        "sad" => operation!(U32, |a: U32 as u64, b: U32 as u64, c: U32 as u64, bits: U32 as u32| {
            fields(a, b, bits).map(|(a, b)| a.abs_diff(b)).sum::<u64>() + c
        })
        .with(Implicit::Constant(t.bits().into())),
        // The last source has a bit for each operand that is signed.
        "dot4_iu8" => {
            operation!(r, |a: U32 as u64, b: U32 as u64, c: r as i64, signs: U32 as u64| mixed_dot(a, b, 8, signs) + c)
        }
        "dot8_iu4" => {
            operation!(r, |a: U32 as u64, b: U32 as u64, c: r as i64, signs: U32 as u64| mixed_dot(a, b, 4, signs) + c)
        }
        "sat_pk" => {
            let packed = Unsigned(16);
            operation!(packed, |a: U32 as u32| u32::from_le_bytes([a, a >> 16, 0, 0].map(|half| (half as i16).clamp(0, 255) as u8)))
        }
        "ashr_pk" => {
            let (packed, lowest) = (Unsigned(16), if r == Signed(8) { -128i64 } else { 0 });
            operation!(packed, |a: t as i64, b: t as i64, shift: U32 as u32, lowest: I32 as i64| {
                u32::from(u16::from_le_bytes([a, b].map(|value| (value >> (shift & 31)).clamp(lowest, lowest + 255) as u8)))
            })
            .with(Implicit::Constant(lowest as u64))
        }
        "dot2" | "dot4" | "dot8" if r == U32 => {
            operation!(r, |a: U32 as u64, b: U32 as u64, c: r as u64, bits: U32 as u32| {
                fields(a, b, bits).map(|(a, b)| a * b).sum::<u64>() + c
            })
            .with(Implicit::Constant(t.bits().into()))
        }
        "dot2" | "dot2c" | "dot4" | "dot4c" | "dot8" | "dot8c" => {
            let dot = match t {
                Signed(16) => operation!(r, |a: U32 as u64, b: U32 as u64, c: r as i64| signed_dot(a, b, 16) + c),
                Signed(8) => operation!(r, |a: U32 as u64, b: U32 as u64, c: r as i64| signed_dot(a, b, 8) + c),
                _ => operation!(r, |a: U32 as u64, b: U32 as u64, c: r as i64| signed_dot(a, b, 4) + c),
            };
            if stem.ends_with('c') { dot.with(Implicit::Destination) } else { dot }
        }
        _ => return None,
    })
}

/// A 32-bit sum or difference, and whether it left the unsigned range.
pub fn with_carry(exact: i64) -> (i64, bool) {
    (exact, exact >> 32 != 0)
}

fn fields(a: u64, b: u64, bits: u32) -> impl Iterator<Item = (u64, u64)> {
    (0..32).step_by(bits as usize).map(move |shift| (a >> shift & low_bits(bits), b >> shift & low_bits(bits)))
}

fn signed_dot(a: u64, b: u64, bits: u32) -> i64 {
    mixed_dot(a, b, bits, 0b11)
}

fn mixed_dot(a: u64, b: u64, bits: u32, signs: u64) -> i64 {
    let extend = |value: u64, sign: u64| if signs & sign != 0 { sign_extend(value, bits) } else { value } as i64;
    fields(a, b, bits).map(|(a, b)| extend(a, 1) * extend(b, 2)).sum()
}

/// The type that keeps only the bits of a shift count that matter to `shifted`.
pub fn shift_count(shifted: Type) -> Type {
    Unsigned(shifted.bits().ilog2())
}

fn logic(stem: &str, t: Type) -> Option<Operation> {
    let (count, wide) = (shift_count(t), Unsigned(t.bits().min(32)));
    // A 16-bit count may come from the high half of a register, so it must be read at that width.
    let width = Implicit::Constant(u64::from(t.bits() - 1));
    Some(match stem {
        "mov" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" | "movreld" | "movrels" | "movrelsd" => {
            operation!(t, |a: t as u64| a)
        }
        "cndmask" => operation!(t, |a: t as u64, b: t as u64, pick: Mask as u64| if pick != 0 { b } else { a }),
        "not" => operation!(t, |a: t as u64| !a),
        "and" => operation!(t, |a: t as u64, b: t as u64| a & b),
        "or" => operation!(t, |a: t as u64, b: t as u64| a | b),
        "xor" => operation!(t, |a: t as u64, b: t as u64| a ^ b),
        "xnor" => operation!(t, |a: t as u64, b: t as u64| !(a ^ b)),
        "or3" => operation!(t, |a: t as u64, b: t as u64, c: t as u64| a | b | c),
        "xor3" => operation!(t, |a: t as u64, b: t as u64, c: t as u64| a ^ b ^ c),
        "and_or" => operation!(t, |a: t as u64, b: t as u64, c: t as u64| a & b | c),
        "bitop3" => operation!(t, |a: t as u64, b: t as u64, c: t as u64, table: U32 as u64| {
            let literal = |value: u64, row: u64, bit: u64| if row & bit != 0 { value } else { !value };
            let rows = (0..8).filter(|row| table >> row & 1 != 0);
            rows.fold(0, |all, row| all | literal(a, row, 4) & literal(b, row, 2) & literal(c, row, 1))
        }),
        "lshlrev" => operation!(t, |a: wide as u64, b: t as u64, last: U32 as u64| b << (a & last & 63)).with(width),
        "lshrrev" => operation!(t, |a: wide as u64, b: t as u64, last: U32 as u64| b >> (a & last & 63)).with(width),
        "ashrrev" => operation!(t, |a: wide as u64, b: t as i64, last: U32 as u64| b >> (a & last & 63)).with(width),
        "lshl_or" => operation!(t, |a: t as u64, b: count as u64, c: t as u64| a << b | c),
        "bfe" if t == I32 => operation!(t, |a: t as i64, shift: count as u32, bits: count as u32| {
            if bits == 0 { 0 } else { sign_extend((a >> shift) as u64, bits) }
        }),
        "bfe" => operation!(t, |a: t as u64, shift: count as u32, bits: count as u32| a >> shift & low_bits(bits)),
        "bfi" => operation!(t, |mask: t as u64, a: t as u64, b: t as u64| mask & a | !mask & b),
        "bfm" => operation!(t, |bits: count as u32, shift: count as u32| low_bits(bits) << shift),
        "bfrev" => operation!(t, |a: t as u32| a.reverse_bits()),
        "alignbit" => operation!(t, |a: t as u64, b: t as u64, shift: count as u64| (a << 32 | b) >> shift),
        "alignbyte" => operation!(t, |a: t as u64, b: t as u64, c: t as u64| (a << 32 | b) >> (c % 4 * 8)),
        "perm" => operation!(t, |a: t as u64, b: t as u64, selectors: t as u32| {
            u32::from_le_bytes(selectors.to_le_bytes().map(|selector| select_byte(a << 32 | b, selector)))
        }),
        _ => return None,
    })
}

fn select_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        8..12 => 0xff * (bytes >> (16 * (selector - 8) + 15) & 1) as u8,
        12 => 0,
        _ => 0xff,
    }
}

/// The searches give -1 where there is nothing to find. The scalar unit has them under the same names, and more.
pub fn count_bits(stem: &str, t: Type) -> Option<Operation> {
    fn leading(value: u64, bits: u32) -> u32 {
        if value == 0 { u32::MAX } else { value.leading_zeros() + bits - 64 }
    }
    let width = Implicit::Constant(t.bits().into());
    Some(match (stem, t) {
        ("ffbh" | "flbit" | "cls", Signed(_)) => {
            operation!(U32, |a: t as i64, bits: U32 as u32| leading((a ^ a >> 63) as u64, bits)).with(width)
        }
        ("ffbh" | "flbit" | "clz", _) => operation!(U32, |a: t as u64, bits: U32 as u32| leading(a, bits)).with(width),
        ("ffbl" | "ff1" | "ctz", _) => {
            operation!(U32, |a: t as u64| if a == 0 { u32::MAX } else { a.trailing_zeros() })
        }
        ("bcnt", _) => operation!(U32, |a: t as u32, b: t as u32| a.count_ones().wrapping_add(b)),
        ("mbcnt_lo", _) => operation!(U32, |mask: t as u64, b: t as u32, lane: U32 as u32| {
            (mask & low_bits(lane)).count_ones().wrapping_add(b)
        })
        .with(Implicit::LaneId),
        ("mbcnt_hi", _) => operation!(U32, |mask: t as u64, b: t as u32, lane: U32 as u32| {
            (mask << 32 & low_bits(lane)).count_ones().wrapping_add(b)
        })
        .with(Implicit::LaneId),
        _ => return None,
    })
}

pub fn compare(test: &str, t: Type) -> Option<Operation> {
    macro_rules! test {
        ($operator:tt) => {
            match t {
                Signed(_) => operation!(Mask, |a: t as i64, b: t as i64| a $operator b),
                _ => operation!(Mask, |a: t as u64, b: t as u64| a $operator b),
            }
        };
    }
    Some(match test {
        "lt" => test!(<),
        "le" => test!(<=),
        "gt" => test!(>),
        "ge" => test!(>=),
        "eq" => operation!(Mask, |a: t as u64, b: t as u64| a == b),
        "ne" | "lg" => operation!(Mask, |a: t as u64, b: t as u64| a != b),
        "f" => operation!(Mask, |_a: t as u64, _b: t as u64| false),
        "t" => operation!(Mask, |_a: t as u64, _b: t as u64| true),
        _ => return None,
    })
}
