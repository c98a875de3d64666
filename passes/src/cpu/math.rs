//! The exponential, which is inline.

use std::f32::consts::{LN_2, LOG2_E};

use super::builder::Ssa;
use crate::llvm::{Builder, Odds};
use crate::scalar::Element::F32;
use crate::scalar::FloatPredicate::{Ole, Olt};
use crate::scalar::IntPredicate;

/// `(e^r - 1 - r) / r²` for `|r| <= ln(2) / 2`, highest power first: a Chebyshev fit.
const EXP_SERIES: [f32; 5] = [0.001_375_115, 0.008_368_988, 0.041_669_544, 0.166_665_18, 0.499_999_88];
/// `ln(2)` in two parts. The first has few enough bits that its multiples are exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
/// Adding this rounds a small f32 to an integer, which is then the low bits of the sum.
const ROUNDER: f32 = (3 << 22) as f32;
/// From this many lanes on, it pays to test whether all results are normal numbers.
const BRANCHING_LANES: u32 = 16;

/// `e^x` or `2^x` in f32, as `2^n e^r` with a small `r`. The C library's vector form falls back to scalars for `-inf`,
/// which is what softmax gives its masked lanes.
pub(super) fn exponential<'k>(b: Builder<'k>, x: Ssa<'k>, is_base_two: bool) -> Ssa<'k> {
    if x.lanes() < BRANCHING_LANES {
        return of_any(b, x, is_base_two);
    }
    let (extreme, done) = (b.label([]), b.label([x.ty()]));
    // As integers, a NaN is larger than any number.
    let limit: f32 = if is_base_two { 125.0 } else { 86.0 };
    let largest = b.largest_lanes(b.and(b.bits_of(x), i32::MAX as u32), BRANCHING_LANES / 2);
    b.proceed_if(b.all_lanes(b.icmp(IntPredicate::Slt, largest, limit.to_bits())), Odds::Likely, &extreme, &[]);
    let (small, n) = reduced(b, x, is_base_two);
    b.jump(&done, &[b.bitcast(b.add(b.bits_of(small), b.shl(n, 23)), F32)]);
    b.enter(&extreme);
    b.join(&done, &[of_any(b, x, is_base_two)])[0]
}

/// Gives the same bits, and also where the result is no normal number.
fn of_any<'k>(b: Builder<'k>, x: Ssa<'k>, is_base_two: bool) -> Ssa<'k> {
    let number = |value: f32| b.float(F32, value.into());
    let [least, most] = if is_base_two { [-150.0, 129.0] } else { [-104.0, 89.0] }.map(number);
    // Scaling down to zero would take the CPU's slow path for underflow. NaN passes both tests.
    let vanishes = b.fcmp(Ole, x, least);
    let (small, n) = reduced(b, b.select(vanishes, number(0.0), b.select(b.fcmp(Olt, most, x), most, x)), is_base_two);
    // 2^n may be out of range where the result is not, so it is applied in two halves.
    let half = b.lshr(n, 1);
    let [first, second] = [half, b.sub(n, half)].map(|power| b.bitcast(b.add(b.shl(power, 23), 1_f32.to_bits()), F32));
    b.select(vanishes, number(0.0), b.fmul(b.fmul(small, first), second))
}

/// `e^r`, and an integer whose low bits are `n`.
fn reduced<'k>(b: Builder<'k>, x: Ssa<'k>, is_base_two: bool) -> (Ssa<'k>, Ssa<'k>) {
    let number = |value: f32| b.float(F32, value.into());
    let multiply_add = |x, factor, term| b.math("fmuladd", &[x, factor, term]);
    let shifted = multiply_add(x, number(if is_base_two { 1.0 } else { LOG2_E }), number(ROUNDER));
    let n = b.fsub(shifted, ROUNDER);
    let r = if is_base_two {
        b.fmul(b.fsub(x, n), LN_2)
    } else {
        multiply_add(n, number(-LN_2_LOW), multiply_add(n, number(-LN_2_HIGH), x))
    };
    let coefficients = EXP_SERIES[1..].iter().chain(&[1.0, 1.0]);
    let small = coefficients.fold(number(EXP_SERIES[0]), |sum, &coefficient| multiply_add(sum, r, number(coefficient)));
    (small, b.bits_of(shifted))
}
