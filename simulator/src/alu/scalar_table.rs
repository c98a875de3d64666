//! Integer operations of the scalar unit. They differ from the vector unit's in operand order and in setting SCC.

use super::integer_table::{self, shift_count, with_carry};
use super::operation::Type::{Mask, Signed, Unsigned};
use super::operation::{I32, Implicit, Name, Operation, Type, U32, operation};
use crate::registers::{SCC, low_bits, sign_extend};

const CONDITION: Implicit = Implicit::Scalar(SCC);

pub fn lookup(name: &Name) -> Option<Operation> {
    let (stem, result, source) = (name.stem.as_str(), name.result, name.source);
    if let Some(test) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_")) {
        return integer_table::compare(test, source);
    }
    arithmetic(stem, result)
        .or_else(|| Some(logic(stem, result, source)?.testing_result()))
        .or_else(|| movement(stem, result, source))
        .or_else(|| integer_table::count_bits(stem, source))
}

fn with_overflow(exact: i64) -> (i64, bool) {
    (exact, i32::try_from(exact).is_err())
}

fn arithmetic(stem: &str, t: Type) -> Option<Operation> {
    Some(match (stem, t) {
        ("add", U32) => operation!(t, |a: t as i64, b: t as i64| with_carry(a + b)).carrying(),
        ("sub", U32) => operation!(t, |a: t as i64, b: t as i64| with_carry(a - b)).carrying(),
        ("add", I32) => operation!(t, |a: t as i64, b: t as i64| with_overflow(a + b)).carrying(),
        ("sub", I32) => operation!(t, |a: t as i64, b: t as i64| with_overflow(a - b)).carrying(),
        ("add", _) => operation!(t, |a: t as u64, b: t as u64| a.wrapping_add(b)),
        ("sub", _) => operation!(t, |a: t as u64, b: t as u64| a.wrapping_sub(b)),
        ("addc" | "add_ci", _) => {
            operation!(t, |a: t as i64, b: t as i64, c: U32 as i64| with_carry(a + b + c)).carrying().with(CONDITION)
        }
        ("subb" | "sub_ci", _) => {
            operation!(t, |a: t as i64, b: t as i64, c: U32 as i64| with_carry(a - b - c)).carrying().with(CONDITION)
        }
        ("mul", _) => operation!(t, |a: t as u64, b: t as u64| a.wrapping_mul(b)),
        ("mul_hi", _) => operation!(t, |a: t as u64, b: t as u64| a.wrapping_mul(b) >> 32),
        ("addk", _) => arithmetic("add", t)?.with(Implicit::Destination),
        ("mulk", _) => arithmetic("mul", t)?.with(Implicit::Destination),
        ("min", _) => operation!(t, |a: t as i64, b: t as i64| (a.min(b), a < b)).carrying(),
        ("max", _) => operation!(t, |a: t as i64, b: t as i64| (a.max(b), a >= b)).carrying(),
        ("lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add", _) => {
            let add = operation!(t, |a: t as i64, b: t as i64, shift: U32 as u32| with_carry((a << shift) + b));
            add.carrying().with(Implicit::Constant(stem[4..5].parse().ok()?))
        }
        _ => return None,
    })
}

/// Operations that set SCC if their result is not zero.
fn logic(stem: &str, r: Type, t: Type) -> Option<Operation> {
    let (count, width) = (shift_count(t), Implicit::Constant(t.bits().into()));
    Some(match stem {
        "not" => operation!(r, |a: t as u64| !a),
        "and" => operation!(r, |a: t as u64, b: t as u64| a & b),
        "or" => operation!(r, |a: t as u64, b: t as u64| a | b),
        "xor" => operation!(r, |a: t as u64, b: t as u64| a ^ b),
        "nand" => operation!(r, |a: t as u64, b: t as u64| !(a & b)),
        "nor" => operation!(r, |a: t as u64, b: t as u64| !(a | b)),
        "xnor" => operation!(r, |a: t as u64, b: t as u64| !(a ^ b)),
        "andn1" | "and_not0" => operation!(r, |a: t as u64, b: t as u64| !a & b),
        "andn2" | "and_not1" => operation!(r, |a: t as u64, b: t as u64| a & !b),
        "orn1" | "or_not0" => operation!(r, |a: t as u64, b: t as u64| !a | b),
        "orn2" | "or_not1" => operation!(r, |a: t as u64, b: t as u64| a | !b),
        "lshl" => operation!(r, |a: t as u64, b: count as u32| a << b),
        "lshr" => operation!(r, |a: t as u64, b: count as u32| a >> b),
        "ashr" => operation!(r, |a: t as i64, b: count as u32| a >> b),
        "abs" => operation!(r, |a: t as i64| a.abs()),
        "absdiff" => operation!(r, |a: t as u32, b: t as u32| (a.wrapping_sub(b) as i32).unsigned_abs()),
        "bfe" if matches!(t, Signed(_)) => operation!(r, |a: t as i64, field: U32 as u32, width: U32 as u32| {
            let bits = (field >> 16 & 0x7f).min(width);
            if bits == 0 { 0 } else { sign_extend((a >> (field % width)) as u64, bits) }
        })
        .with(width),
        "bfe" => operation!(r, |a: t as u64, field: U32 as u32, width: U32 as u32| {
            a >> (field % width) & low_bits((field >> 16 & 0x7f).min(width))
        })
        .with(width),
        "bcnt1" => operation!(r, |a: t as u64| a.count_ones()),
        "bcnt0" => operation!(r, |a: t as u64, width: U32 as u32| width - a.count_ones()).with(width),
        "wqm" => operation!(r, |a: t as u64| ((a | a >> 1 | a >> 2 | a >> 3) & 0x1111_1111_1111_1111) * 15),
        "quadmask" => {
            operation!(r, |a: t as u64| (0..16).map(|quad| u64::from(a >> (4 * quad) & 15 != 0) << quad).sum::<u64>())
        }
        _ => return None,
    })
}

/// Operations that leave SCC alone, and the bit tests.
fn movement(stem: &str, r: Type, t: Type) -> Option<Operation> {
    let (count, half) = (shift_count(t), Unsigned(16));
    Some(match stem {
        "mov" | "movk" | "movreld" | "movrels" | "sext" => operation!(r, |a: t as u64| a),
        "cselect" => {
            operation!(r, |a: t as u64, b: t as u64, c: U32 as u64| if c != 0 { a } else { b }).with(CONDITION)
        }
        "brev" => operation!(r, |a: t as u64, width: U32 as u32| a.reverse_bits() >> (64 - width))
            .with(Implicit::Constant(t.bits().into())),
        "bfm" => operation!(r, |bits: count as u32, shift: count as u32| low_bits(bits) << shift),
        "bitset0" => operation!(r, |bit: count as u32, old: r as u64| old & !(1 << bit)).with(Implicit::Destination),
        "bitset1" => operation!(r, |bit: count as u32, old: r as u64| old | 1 << bit).with(Implicit::Destination),
        "bitcmp0" => operation!(Mask, |a: t as u64, bit: count as u32| a >> bit & 1 == 0),
        "bitcmp1" => operation!(Mask, |a: t as u64, bit: count as u32| a >> bit & 1 == 1),
        "bitreplicate" => {
            operation!(r, |a: t as u64| (0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum::<u64>())
        }
        "pack_ll" => operation!(r, |a: half as u32, b: U32 as u32| a | b << 16),
        "pack_lh" => operation!(r, |a: half as u32, b: U32 as u32| a | b & 0xffff_0000),
        "pack_hl" => operation!(r, |a: U32 as u32, b: U32 as u32| a >> 16 | b << 16),
        "pack_hh" => operation!(r, |a: U32 as u32, b: U32 as u32| a >> 16 | b & 0xffff_0000),
        _ => return None,
    })
}
