//! The `math` ops. Those that no instruction does go to the C library, but for the exponential.

use std::f32::consts::{LN_2, LOG2_E};

use super::builder::Ssa;
use super::lower::Lowering;
use crate::error::Result;
use crate::tile::{Element, Math};

/// `(e^r - 1 - r) / r²` for `|r| <= ln(2) / 2`, highest power first: a Chebyshev fit.
const EXP_SERIES: [f32; 5] = [0.001_375_115, 0.008_368_988, 0.041_669_544, 0.166_665_18, 0.499_999_88];
/// `ln(2)` in two parts. The first has few enough bits that its multiples are exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
/// Adding this rounds a small f32 to an integer, which is then the low bits of the sum.
const ROUNDER: f32 = (3 << 22) as f32;

impl Lowering<'_> {
    pub fn math(&mut self, math: Math, operands: &[Ssa], element: Element) -> Result<Ssa> {
        match math {
            Math::AbsI => return Ok(self.b.op_with("intr.abs", operands, "<{is_int_min_poison = false}>")),
            Math::Ctlz => return Ok(self.b.op_with("intr.ctlz", operands, "<{is_zero_poison = false}>")),
            Math::Cttz => return Ok(self.b.op_with("intr.cttz", operands, "<{is_zero_poison = false}>")),
            Math::CtPop => return Ok(self.b.op("intr.ctpop", operands)),
            Math::AbsF if element.bits() == 16 => return Ok(self.b.op_constant("and", operands[0], 0x7fff)),
            _ => {}
        }
        let mut wide: Vec<_> = operands.iter().map(|&operand| self.widen(operand, element)).collect();
        if math == Math::Fma && element.bits() == 16 {
            wide = wide.into_iter().map(|operand| self.narrow(operand, Element::F64)).collect();
        }
        let result = match math {
            Math::AbsF => self.b.op("intr.fabs", &wide),
            Math::CopySign | Math::Fma | Math::Sqrt => self.b.op(&format!("intr.{}", math.name()), &wide),
            Math::Ceil | Math::Floor | Math::Trunc | Math::Round | Math::RoundEven => {
                self.b.op(&format!("intr.{}", math.name()), &wide)
            }
            Math::Rsqrt => {
                let (one, root) = (self.b.f32(1.0), self.b.op("intr.sqrt", &wide));
                let one = self.narrow(one, root.ty.element);
                self.b.op("fdiv", &[one, root])
            }
            Math::Exp | Math::Exp2 if element != Element::F64 => self.exponential(wide[0], math == Math::Exp2),
            Math::PowF => self.call_libm("pow", &wide)?,
            _ => self.call_libm(math.name(), &wide)?,
        };
        Ok(self.narrow(result, element))
    }

    fn multiply_add(&mut self, left: Ssa, factor: f32, term: Ssa) -> Ssa {
        let factor = self.b.f32(factor);
        self.b.op("intr.fmuladd", &[left, factor, term])
    }

    /// `e^x` or `2^x` in f32, as `2^n e^r` with a small `r`. The C library's vector form falls back to scalars for
    /// `-inf`, which is what softmax gives its masked lanes.
    fn exponential(&mut self, x: Ssa, is_base_two: bool) -> Ssa {
        let (least, most) = if is_base_two { (-150.0, 129.0) } else { (-104.0, 89.0) };
        let [least, most, rounder, one, zero] = [least, most, ROUNDER, 1.0, 0.0].map(|value| self.b.f32(value));
        // Scaling down to zero would take the CPU's slow path for underflow. NaN passes both tests.
        let vanishes = self.b.compare("ole", x, least);
        let is_large = self.b.compare("olt", most, x);
        let x = self.b.select(is_large, most, x);
        let x = self.b.select(vanishes, zero, x);
        let shifted = self.multiply_add(x, if is_base_two { 1.0 } else { LOG2_E }, rounder);
        let n = self.b.op("fsub", &[shifted, rounder]);
        let r = if is_base_two {
            let (fraction, ln_2) = (self.b.op("fsub", &[x, n]), self.b.f32(LN_2));
            self.b.op("fmul", &[fraction, ln_2])
        } else {
            let rough = self.multiply_add(n, -LN_2_HIGH, x);
            self.multiply_add(n, -LN_2_LOW, rough)
        };
        let mut sum = self.b.f32(EXP_SERIES[0]);
        for coefficient in EXP_SERIES[1..].iter().copied().chain([1.0]) {
            let coefficient = self.b.f32(coefficient);
            sum = self.b.op("intr.fmuladd", &[sum, r, coefficient]);
        }
        let small = self.b.op("intr.fmuladd", &[sum, r, one]);
        // 2^n may be out of range where the result is not, so it is applied in two halves.
        let n = self.b.cast("bitcast", shifted, Element::I32);
        let half = self.b.op_constant("lshr", n, 1);
        let rest = self.b.op("sub", &[n, half]);
        let [half, rest] = [half, rest].map(|power| self.b.op_constant("shl", power, 23));
        let [first, second] = [half, rest].map(|exponent| {
            let bits = self.b.op_constant("add", exponent, 1.0_f32.to_bits().into());
            self.b.cast("bitcast", bits, Element::F32)
        });
        let scaled = self.b.op("fmul", &[small, first]);
        let result = self.b.op("fmul", &[scaled, second]);
        self.b.select(vanishes, zero, result)
    }
}
