//! The helper instructions of IEEE division and of argument reduction.
//!
//! A division is `div_scale` on each operand, Newton steps on a reciprocal, `div_fmas` to undo the scaling, and
//! `div_fixup` for the special values.

use crate::float::{narrow_fma, power_of_two};

pub struct Limits {
    smallest_normal: f64,
    /// A quotient with an exponent from here on is near overflow.
    large_exponent: i32,
    /// A numerator under this would leave a denormal remainder.
    tiny: f64,
    scale: f64,
    /// A quotient with an exponent under this is zero.
    vanishing_exponent: i32,
}

pub const SINGLE: Limits = Limits {
    smallest_normal: power_of_two(-126),
    large_exponent: 96,
    tiny: power_of_two(-103),
    scale: power_of_two(64),
    vanishing_exponent: -150,
};
pub const DOUBLE: Limits = Limits {
    smallest_normal: f64::MIN_POSITIVE,
    large_exponent: 768,
    tiny: power_of_two(-969),
    scale: power_of_two(128),
    vanishing_exponent: -1075,
};

/// The first 1201 bits of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b0000,
];

impl Limits {
    fn exponent(&self, value: f64) -> i32 {
        (value.abs().max(self.smallest_normal / 2.0).to_bits() >> 52) as i32
    }

    /// Scales `value`, which is one of the other two. The flag says that the quotient is scaled too.
    pub fn scale(&self, value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
        let only = |operand: f64, factor: f64| (if value == operand { value * factor } else { value }, true);
        let tiny_reciprocal = (1.0 / denominator).abs() < self.smallest_normal;
        let tiny_quotient = (numerator / denominator).abs() < self.smallest_normal;
        if numerator == 0.0 || denominator == 0.0 {
            (f64::NAN, false)
        } else if self.exponent(numerator) - self.exponent(denominator) >= self.large_exponent {
            only(denominator, self.scale)
        } else if denominator.abs() < self.smallest_normal {
            (value * self.scale, false)
        } else if tiny_reciprocal && tiny_quotient {
            only(denominator, 1.0 / self.scale)
        } else if tiny_reciprocal {
            (value / self.scale, false)
        } else if tiny_quotient {
            only(numerator, self.scale)
        } else if numerator.abs() < self.tiny {
            (value * self.scale, false)
        } else {
            (value, false)
        }
    }

    pub fn fix_up(&self, quotient: f64, denominator: f64, numerator: f64) -> f64 {
        let is_special = |value: f64| value == 0.0 || !value.is_finite();
        let plain = numerator / denominator;
        if is_special(numerator) || is_special(denominator) {
            plain
        } else if self.exponent(numerator) - self.exponent(denominator) < self.vanishing_exponent {
            0f64.copysign(plain)
        } else if quotient.is_finite() {
            quotient.copysign(plain)
        } else {
            f64::INFINITY.copysign(plain)
        }
    }
}

pub fn single_fmas(a: f64, b: f64, c: f64, scaled: bool) -> f64 {
    let factor = if c.abs() >= 2.0 { SINGLE.scale } else { 1.0 / SINGLE.scale };
    narrow_fma(a, b, c) * if scaled { factor } else { 1.0 }
}

pub fn double_fmas(a: f64, b: f64, c: f64, scaled: bool) -> f64 {
    let sum = a.mul_add(b, c);
    if !scaled {
        return sum;
    } else if c.abs() >= 2.0 {
        return sum * DOUBLE.scale;
    }
    // A denormal result is rounded a second time. If that was a tie, what the first rounding lost decides it.
    let result = sum / DOUBLE.scale;
    let (second_error, first_error) = (sum - result * DOUBLE.scale, a.mul_add(b, c - sum));
    let was_tie = second_error.abs() == power_of_two(128 - 1075);
    match (was_tie, second_error > 0.0) {
        (true, true) if first_error > 0.0 => result.next_up(),
        (true, false) if first_error < 0.0 => result.next_down(),
        _ => result,
    }
}

/// The `segment`th 53 bits of 2/pi that matter for the sine of `value`.
pub fn two_over_pi_segment(value: f64, segment: u32) -> f64 {
    let exponent = (value.to_bits() >> 52 & 0x7ff) as u32;
    let shift = (segment & 31) * 53 + exponent.saturating_sub(1077);
    let word = |index: u32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = ((word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> (128 - 53)) as u64;
    libm::scalbn(bits as f64, -53 - shift as i32 + if exponent >= 1968 { 128 } else { 0 })
}
