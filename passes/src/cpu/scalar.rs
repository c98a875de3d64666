//! The ops on single elements, for any number of lanes.
//!
//! No input makes one trap or give poison, since lanes that are masked off run them too. The 16-bit floats are
//! computed in f32 and rounded after each op, which for `+ - * /` and square roots gives the same bits as computing
//! them directly.

use super::builder::Ssa;
use super::lower::Lowering;
use super::progression::Recipe;
use crate::error::Result;
use crate::tile::{Binary, Cast, Element, FloatPredicate, ScalarOp};

impl Lowering<'_> {
    /// `from` is the element type of the last operand, and `to` that of the result.
    pub fn apply(&mut self, op: &ScalarOp, operands: &[Ssa], from: Element, to: Element) -> Result<Ssa> {
        let result = match *op {
            ScalarOp::Binary(binary, _) if to.is_float() => {
                let wide = [self.widen(operands[0], from), self.widen(operands[1], from)];
                let result = self.float_binary(binary, wide)?;
                self.narrow(result, to)
            }
            ScalarOp::Binary(binary, _) => self.integer_binary(binary, operands[0], operands[1]),
            ScalarOp::NegF if to.bits() == 16 => self.b.op_constant("xor", operands[0], 0x8000),
            ScalarOp::NegF => self.b.op("fneg", operands),
            ScalarOp::MulHighUI => self.multiply_high(operands[0], operands[1]),
            ScalarOp::CmpI(predicate) => self.b.compare(predicate.name(), operands[0], operands[1]),
            ScalarOp::CmpF(predicate) => {
                let (left, right) = (self.widen(operands[0], from), self.widen(operands[1], from));
                let name = match predicate {
                    FloatPredicate::False => "_false",
                    FloatPredicate::True => "_true",
                    other => other.name(),
                };
                self.b.compare(name, left, right)
            }
            ScalarOp::Select => self.b.select(operands[0], operands[1], operands[2]),
            ScalarOp::Cast(cast) => self.convert(cast, operands[0], from, to),
            ScalarOp::Math(math, _) => self.math(math, operands, to)?,
            ScalarOp::Call(ref name) => self.call_library(name, operands, to)?,
        };
        if result.ty.lanes > 1
            && !from.is_float()
            && !to.is_float()
            && !matches!(op, ScalarOp::Call(_))
            && !operands.contains(&result)
        {
            self.recipes.insert(result, Recipe::Applied(op.clone(), operands.to_vec()));
        }
        Ok(result)
    }

    fn float_binary(&mut self, binary: Binary, operands: [Ssa; 2]) -> Result<Ssa> {
        let name = match binary {
            Binary::AddF => "fadd",
            Binary::SubF => "fsub",
            Binary::MulF => "fmul",
            Binary::DivF => "fdiv",
            Binary::MinimumF => "intr.minimum",
            Binary::MaximumF => "intr.maximum",
            Binary::MinNumF if self.deterministic => return Ok(self.with_ordered_zeros("intr.minnum", "or", operands)),
            Binary::MaxNumF if self.deterministic => {
                return Ok(self.with_ordered_zeros("intr.maxnum", "and", operands));
            }
            Binary::MinNumF => "intr.minnum",
            Binary::MaxNumF => "intr.maxnum",
            _ => return self.call_libm("fmod", &operands),
        };
        Ok(self.b.op(name, &operands))
    }

    /// Puts -0 below +0, as GPUs do, by merging the bits of equal operands. LLVM 22's `maximumnum` would do that too,
    /// but on x86 it lets a NaN through where the other operand is known to be a number.
    fn with_ordered_zeros(&mut self, extreme: &str, merge: &str, operands: [Ssa; 2]) -> Ssa {
        let float = operands[0].ty.element;
        let integer = if float == Element::F64 { Element::I64 } else { Element::I32 };
        let bits = operands.map(|operand| self.b.cast("bitcast", operand, integer));
        let merged = self.b.op(merge, &bits);
        let (merged, chosen) = (self.b.cast("bitcast", merged, float), self.b.op(extreme, &operands));
        let are_equal = self.b.compare("oeq", operands[0], operands[1]);
        self.b.select(are_equal, merged, chosen)
    }

    fn integer_binary(&mut self, binary: Binary, left: Ssa, right: Ssa) -> Ssa {
        let name = match binary {
            Binary::DivSI | Binary::RemSI | Binary::DivUI | Binary::RemUI => return self.divide(binary, left, right),
            Binary::Shl | Binary::ShrSI | Binary::ShrUI => return self.shift(binary, left, right),
            Binary::AddI => "add",
            Binary::SubI => "sub",
            Binary::MulI => "mul",
            Binary::And => return self.and(left, right),
            Binary::Or => "or",
            Binary::MinSI => "intr.smin",
            Binary::MaxSI => "intr.smax",
            Binary::MinUI => "intr.umin",
            Binary::MaxUI => "intr.umax",
            _ => "xor",
        };
        self.b.op(name, &[left, right])
    }

    /// With AVX-512, two masked values that are merged under a select become a `vpternlog`, to which LLVM 22 can give
    /// the wrong truth table. A fence, which only floats have, hides the mask.
    fn and(&mut self, left: Ssa, right: Ssa) -> Ssa {
        let masked = self.b.op("and", &[left, right]);
        let float = match masked.ty.element {
            Element::I32 if masked.ty.lanes > 1 => Element::F32,
            Element::I64 if masked.ty.lanes > 1 => Element::F64,
            _ => return masked,
        };
        let bits = self.b.cast("bitcast", masked, float);
        let fenced = self.b.intrinsic("arithmetic.fence", &[bits]);
        self.b.cast("bitcast", fenced, masked.ty.element)
    }

    /// Shifting by the width or more shifts every bit out.
    fn shift(&mut self, binary: Binary, value: Ssa, amount: Ssa) -> Ssa {
        let last = u64::from(value.ty.element.bits()) - 1;
        let clamped = self.b.op_constant("intr.umin", amount, last);
        if binary == Binary::ShrSI {
            return self.b.op("ashr", &[value, clamped]);
        }
        let shifted = self.b.op(if binary == Binary::Shl { "shl" } else { "lshr" }, &[value, clamped]);
        let (fits, zero) = (self.b.compare("eq", amount, clamped), self.b.constant(shifted.ty, 0));
        self.b.select(fits, shifted, zero)
    }

    /// Divides by 1 where the instruction would trap. For the least integer over -1, that gives the wrapped answer.
    fn divide(&mut self, binary: Binary, left: Ssa, right: Ssa) -> Ssa {
        let (element, is_signed) = (left.ty.element, matches!(binary, Binary::DivSI | Binary::RemSI));
        let (least, minus_one) = (1 << (element.bits() - 1), u64::MAX >> (u64::BITS - element.bits()));
        let is_safe = self.b.known(right).is_some_and(|bits| bits != 0 && bits != minus_one);
        let mut divisor = right;
        if !is_safe {
            let mut traps = self.b.compare_constant("eq", right, 0);
            if is_signed {
                let both =
                    [self.b.compare_constant("eq", left, least), self.b.compare_constant("eq", right, minus_one)];
                let overflows = self.b.op("and", &both);
                traps = self.b.op("or", &[traps, overflows]);
            }
            let one = self.b.constant(right.ty, 1);
            divisor = self.b.select(traps, one, right);
        }
        let quotient = if !is_safe && element.bits() <= 32 && left.ty.lanes.max(divisor.ty.lanes) > 1 {
            // CPUs divide vectors of floats only, and an f64 quotient of such integers truncates exactly.
            let [to_float, to_integer] = if is_signed { ["sitofp", "fptosi"] } else { ["uitofp", "fptoui"] };
            let floats = [left, divisor].map(|side| self.b.cast(to_float, side, Element::F64));
            let quotient = self.b.op("fdiv", &floats);
            self.b.cast(to_integer, quotient, element)
        } else {
            self.b.op(if is_signed { "sdiv" } else { "udiv" }, &[left, divisor])
        };
        if matches!(binary, Binary::DivSI | Binary::DivUI) {
            return quotient;
        }
        let whole = self.b.op("mul", &[quotient, divisor]);
        self.b.op("sub", &[left, whole])
    }

    fn multiply_high(&mut self, left: Ssa, right: Ssa) -> Ssa {
        let element = left.ty.element;
        if element != Element::I64 {
            let wide = [left, right].map(|side| self.b.cast("zext", side, Element::I64));
            let product = self.b.op("mul", &wide);
            let high = self.b.op_constant("lshr", product, element.bits().into());
            return self.b.cast("trunc", high, element);
        }
        let b = &mut self.b;
        let [[left_low, left_high], [right_low, right_high]] =
            [left, right].map(|side| [b.op_constant("and", side, u32::MAX.into()), b.op_constant("lshr", side, 32)]);
        // Each product, plus the high half of the sum before it, fits in 64 bits.
        let mut add_high_half = |product: [Ssa; 2], sum: Ssa| {
            let terms = [b.op("mul", &product), b.op_constant("lshr", sum, 32)];
            b.op("add", &terms)
        };
        let lowest = add_high_half([left_low, right_low], left_low);
        let middle = add_high_half([left_high, right_low], lowest);
        let high = add_high_half([left_high, right_high], middle);
        let terms = [b.op("mul", &[left_low, right_high]), b.op_constant("and", middle, u32::MAX.into())];
        let cross = b.op("add", &terms);
        let carry = b.op_constant("lshr", cross, 32);
        b.op("add", &[high, carry])
    }

    fn convert(&mut self, cast: Cast, value: Ssa, from: Element, to: Element) -> Ssa {
        match cast {
            Cast::ExtSI => self.b.cast("sext", value, to),
            Cast::ExtUI => self.b.cast("zext", value, to),
            Cast::TruncI => self.b.cast("trunc", value, to),
            Cast::Bitcast if to.bits() == 16 => value,
            Cast::Bitcast => self.b.cast("bitcast", value, to),
            Cast::ExtF | Cast::TruncF => {
                let wide = self.widen(value, from);
                self.narrow(wide, to)
            }
            Cast::SIToFP | Cast::UIToFP => self.integer_to_float(value, cast == Cast::SIToFP, to),
            Cast::FPToSI | Cast::FPToUI => {
                let wide = self.widen(value, from);
                let integer = self.b.cast(if cast == Cast::FPToSI { "fptosi" } else { "fptoui" }, wide, to);
                self.b.op("freeze", &[integer])
            }
        }
    }

    fn integer_to_float(&mut self, mut value: Ssa, is_signed: bool, to: Element) -> Ssa {
        // Whatever f32 would round is too large for f16 anyway, but bf16 must not be rounded twice.
        let through = match to {
            Element::F16 => Element::F32,
            Element::BF16 if value.ty.element.bits() <= 16 => Element::F32,
            Element::BF16 => Element::F64,
            wide => wide,
        };
        if to == Element::BF16 && value.ty.element == Element::I64 {
            // Folds the bits that f64 could lose into one.
            let low = self.b.op_constant("and", value, 0x7ff);
            let carried = self.b.op_constant("add", low, 0x7ff);
            let merged = self.b.op("or", &[value, carried]);
            let sticky = self.b.op_constant("and", merged, !0x7ff);
            let biased = if is_signed { self.b.op_constant("add", value, 1 << 51) } else { value };
            let is_exact = self.b.compare_constant("ult", biased, 1 << 52);
            value = self.b.select(is_exact, value, sticky);
        }
        let float = self.b.cast(if is_signed { "sitofp" } else { "uitofp" }, value, through);
        // LLVM 22 takes an integer with few digits to be exact in f16, even past its range, and drops that rounding.
        let fenced = self.b.intrinsic("arithmetic.fence", &[float]);
        self.narrow(fenced, to)
    }

    /// The f32 for the bits of a 16-bit float. Wider floats stay as they are.
    pub fn widen(&mut self, value: Ssa, element: Element) -> Ssa {
        match element {
            Element::F16 => {
                let half = self.b.cast("bitcast", value, Element::F16);
                self.b.cast("fpext", half, Element::F32)
            }
            Element::BF16 => {
                let low = self.b.cast("zext", value, Element::I32);
                let high = self.b.op_constant("shl", low, 16);
                self.b.cast("bitcast", high, Element::F32)
            }
            _ => value,
        }
    }

    /// Converts an f32 or f64 to `element`, rounding once.
    pub fn narrow(&mut self, value: Ssa, element: Element) -> Ssa {
        match element {
            Element::F64 => self.b.cast("fpext", value, element),
            Element::F32 => self.b.cast("fptrunc", value, element),
            _ if value.ty.element == Element::F64 => {
                let single = self.round_to_odd(value);
                self.narrow(single, element)
            }
            Element::F16 => {
                let half = self.b.cast("fptrunc", value, Element::F16);
                self.b.cast("bitcast", half, Element::I16)
            }
            _ => {
                let bits = self.b.cast("bitcast", value, Element::I32);
                let high = self.b.op_constant("lshr", bits, 16);
                let odd = self.b.op_constant("and", high, 1);
                let bias = self.b.op_constant("add", odd, 0x7fff);
                let rounded = self.b.op("add", &[bits, bias]);
                let (is_nan, nan) = (self.b.compare("uno", value, value), self.b.constant(bits.ty, 0x7fff_0000));
                let chosen = self.b.select(is_nan, nan, rounded);
                let result = self.b.op_constant("lshr", chosen, 16);
                self.b.cast("trunc", result, Element::I16)
            }
        }
    }

    /// The neighbouring f32 with an odd last bit, unless one is exact. Rounding that again is as rounding once.
    fn round_to_odd(&mut self, value: Ssa) -> Ssa {
        let nearest = self.b.cast("fptrunc", value, Element::F32);
        let back = self.b.cast("fpext", nearest, Element::F64);
        let [size, rounded_size] = [value, back].map(|float| self.b.op("intr.fabs", &[float]));
        let [went_up, is_inexact] = ["ogt", "one"].map(|predicate| {
            let test = self.b.compare(predicate, rounded_size, size);
            self.b.cast("zext", test, Element::I32)
        });
        let bits = self.b.cast("bitcast", nearest, Element::I32);
        let toward_zero = self.b.op("sub", &[bits, went_up]);
        let odd = self.b.op("or", &[toward_zero, is_inexact]);
        self.b.cast("bitcast", odd, Element::F32)
    }
}
