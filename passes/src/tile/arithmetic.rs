//! Builds element-wise ops, and folds those whose value is known.
//!
//! A splat operand is replaced by its scalar, so what is the same in all lanes is computed once. No fold changes a
//! value, other than the bits of a NaN.

use super::builder::{Builder, Pure, all_ones, signed};
use super::{Accuracy, Binary, Cast, Element, IntPredicate, OpKind, ScalarOp, Type, Value};

impl Builder {
    /// The result is a scalar if it is the same in all lanes.
    pub fn apply(&mut self, op: ScalarOp, operands: &[Value], element: Element) -> Value {
        let mut operands: Vec<_> = operands.iter().map(|&operand| self.unsplat(operand)).collect();
        let folded = match (&op, &mut operands[..]) {
            (&ScalarOp::Binary(binary, _), [left, right]) => {
                if is_integer_commutative(binary) && self.variability(*left) < self.variability(*right) {
                    std::mem::swap(left, right);
                }
                self.fold_binary(binary, *left, *right)
            }
            (&ScalarOp::CmpI(predicate), &mut [left, right]) => self.fold_comparison(predicate, left, right),
            (&ScalarOp::Cast(cast), &mut [source]) => self.fold_cast(cast, source, element),
            (ScalarOp::Select, &mut [condition, yes, no]) => match self.constant_bits(condition) {
                Some(bits) => Some(if bits == 0 { no } else { yes }),
                None => (yes == no).then_some(yes),
            },
            _ => None,
        };
        folded.unwrap_or_else(|| {
            let shape = self.common_shape(&operands);
            self.pure(Pure::Apply(op, operands), element, &shape)
        })
    }

    /// A call, which is never merged with another.
    pub fn call(&mut self, name: String, operands: &[Value], element: Element) -> Value {
        let operands: Vec<_> = operands.iter().map(|&operand| self.unsplat(operand)).collect();
        let shape = self.common_shape(&operands);
        self.push(OpKind::Apply { op: ScalarOp::Call(name), operands }, [Type { element, shape }])[0]
    }

    pub fn binary(&mut self, binary: Binary, left: Value, right: Value) -> Value {
        self.apply(ScalarOp::Binary(binary, Accuracy::Full), &[left, right], self.element_of(left))
    }

    pub fn compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.apply(ScalarOp::CmpI(predicate), &[left, right], Element::I1)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.apply(ScalarOp::Select, &[condition, yes, no], self.element_of(yes))
    }

    pub fn not(&mut self, condition: Value) -> Value {
        let one = self.constant(Element::I1, 1);
        self.binary(Binary::Xor, condition, one)
    }

    /// Truncates an integer, or widens it by `extension`.
    pub fn resize(&mut self, value: Value, element: Element, extension: Cast) -> Value {
        let cast = if element.bits() < self.element_of(value).bits() { Cast::TruncI } else { extension };
        self.apply(ScalarOp::Cast(cast), &[value], element)
    }

    /// The same signed number, as an `I32` if that is known to hold it.
    pub fn narrow(&mut self, value: Value) -> Value {
        if self.fits_i32(value) { self.resize(value, Element::I32, Cast::ExtSI) } else { self.unsplat(value) }
    }

    fn fits_i32(&self, value: Value) -> bool {
        match (self.constant_bits(value), self.cast_of(value)) {
            (Some(bits), _) => i32::try_from(signed(self.element_of(value), bits)).is_ok(),
            (_, Some((Cast::ExtSI, source))) => self.element_of(source).bits() <= 32,
            (_, Some((Cast::ExtUI, source))) => self.element_of(source).bits() < 32,
            _ => self.element_of(value).bits() <= 32,
        }
    }

    fn cast_of(&self, value: Value) -> Option<(Cast, Value)> {
        match self.definition(value)? {
            Pure::Apply(ScalarOp::Cast(cast), operands) => Some((*cast, operands[0])),
            _ => None,
        }
    }

    /// Orders the operands of a commutative op: a tile, then a scalar, then a constant.
    fn variability(&self, value: Value) -> u8 {
        u8::from(self.constant_bits(value).is_none()) + u8::from(!self.type_of(value).is_scalar())
    }

    fn fold_binary(&mut self, binary: Binary, left: Value, right: Value) -> Option<Value> {
        use Binary::*;
        let element = self.element_of(left);
        let (left_bits, right_bits) = (self.constant_bits(left), self.constant_bits(right));
        if let Some(bits) = left_bits.zip(right_bits).and_then(|(a, b)| evaluate(binary, element, a, b)) {
            return Some(self.constant(element, bits));
        }
        let is_identity = |bits: Option<u64>| bits.is_some_and(|bits| is_right_identity(binary, element, bits));
        match binary {
            _ if is_identity(right_bits) => Some(left),
            AddF | MulF | MinNumF | MaxNumF | MinimumF | MaximumF if is_identity(left_bits) => Some(right),
            MulI | And if right_bits == Some(0) => Some(right),
            Or if right_bits == Some(all_ones(element)) => Some(right),
            And | Or | MinSI | MaxSI | MinUI | MaxUI if left == right => Some(left),
            SubI | Xor if left == right => Some(self.constant(element, 0)),
            RemSI | RemUI if right_bits == Some(1) => Some(self.constant(element, 0)),
            _ => None,
        }
    }

    fn fold_comparison(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Option<Value> {
        let element = self.element_of(left);
        let known = if left == right { Some((0, 0)) } else { self.constant_bits(left).zip(self.constant_bits(right)) };
        if let Some((a, b)) = known {
            return Some(self.constant(Element::I1, holds(predicate, element, a, b).into()));
        }
        // Sign extension keeps the unsigned order too.
        (element == Element::I64 && self.fits_i32(left) && self.fits_i32(right)).then(|| {
            let (left, right) = (self.narrow(left), self.narrow(right));
            self.compare(predicate, left, right)
        })
    }

    fn fold_cast(&mut self, cast: Cast, source: Value, to: Element) -> Option<Value> {
        use Cast::*;
        let from = self.element_of(source);
        if from == to {
            return Some(source);
        }
        match (cast, self.constant_bits(source), self.cast_of(source)) {
            (ExtSI, Some(bits), _) => Some(self.constant(to, signed(from, bits) as u64)),
            (ExtUI | TruncI | Bitcast, Some(bits), _) => Some(self.constant(to, bits)),
            (TruncI, _, Some((first @ (ExtSI | ExtUI | TruncI), inner)))
            | (ExtSI, _, Some((first @ (ExtSI | ExtUI), inner)))
            | (ExtUI, _, Some((first @ ExtUI, inner))) => Some(self.resize(inner, to, first)),
            (Bitcast, _, Some((Bitcast, inner))) => Some(self.apply(ScalarOp::Cast(Bitcast), &[inner], to)),
            (TruncF, _, Some((ExtF, inner))) if self.element_of(inner) == to => Some(inner),
            _ => None,
        }
    }
}

fn is_integer_commutative(binary: Binary) -> bool {
    use Binary::*;
    matches!(binary, AddI | MulI | And | Or | Xor | MinSI | MaxSI | MinUI | MaxUI)
}

/// Whether `x op bits` is `x` for every `x`.
fn is_right_identity(binary: Binary, element: Element, bits: u64) -> bool {
    use Binary::*;
    let sign = 1 << (element.bits() - 1);
    let (one, infinity) = match element {
        Element::F16 => (0x3c00, 0x7c00),
        Element::BF16 => (0x3f80, 0x7f80),
        Element::F32 => (1_f32.to_bits().into(), f32::INFINITY.to_bits().into()),
        Element::F64 => (1_f64.to_bits(), f64::INFINITY.to_bits()),
        _ => (1, 0),
    };
    match binary {
        AddI | SubI | Or | Xor | Shl | ShrSI | ShrUI | MaxUI | SubF => bits == 0,
        MulI | DivSI | DivUI | MulF | DivF => bits == one,
        And | MinUI => bits == all_ones(element),
        MaxSI | AddF => bits == sign,
        MinSI => bits == sign - 1,
        MinNumF | MaxNumF => bits & !sign > infinity,
        MinimumF => bits == infinity,
        MaximumF => bits == sign | infinity,
        RemSI | RemUI | RemF => false,
    }
}

/// The result of an integer op, where it is defined. Its high bits are left to the caller to clear.
fn evaluate(binary: Binary, element: Element, a: u64, b: u64) -> Option<u64> {
    use Binary::*;
    let (signed_a, signed_b) = (signed(element, a), signed(element, b));
    let shift = (b < element.bits().into()).then_some(b);
    Some(match binary {
        AddI => a.wrapping_add(b),
        SubI => a.wrapping_sub(b),
        MulI => a.wrapping_mul(b),
        DivSI => signed_a.checked_div(signed_b)? as u64,
        RemSI => signed_a.checked_rem(signed_b)? as u64,
        DivUI => a.checked_div(b)?,
        RemUI => a.checked_rem(b)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << shift?,
        ShrUI => a >> shift?,
        ShrSI => (signed_a >> shift?) as u64,
        MinSI => signed_a.min(signed_b) as u64,
        MaxSI => signed_a.max(signed_b) as u64,
        MinUI => a.min(b),
        MaxUI => a.max(b),
        AddF | SubF | MulF | DivF | RemF | MinNumF | MaxNumF | MinimumF | MaximumF => return None,
    })
}

/// Compares two integers of type `element`, given as their bits.
pub fn holds(predicate: IntPredicate, element: Element, a: u64, b: u64) -> bool {
    use IntPredicate::*;
    let order = match predicate {
        Slt | Sle | Sgt | Sge => signed(element, a).cmp(&signed(element, b)),
        _ => a.cmp(&b),
    };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_integer_identities_are_exactly_the_true_ones() {
        for &binary in Binary::ALL.iter().filter(|&&binary| evaluate(binary, Element::I8, 1, 1).is_some()) {
            for bits in 0..256 {
                let keeps = |x| evaluate(binary, Element::I8, x, bits).map(|result| result & 0xff) == Some(x);
                assert_eq!(is_right_identity(binary, Element::I8, bits), (0..256).all(keeps), "{binary:?} {bits}");
            }
        }
    }

    #[test]
    fn a_float_identity_keeps_signed_zero_and_nan() {
        let is_identity = |binary, value: f32| is_right_identity(binary, Element::F32, value.to_bits().into());
        assert!(is_identity(Binary::AddF, -0.0) && !is_identity(Binary::AddF, 0.0));
        assert!(is_identity(Binary::MaxNumF, f32::NAN) && !is_identity(Binary::MaxNumF, f32::NEG_INFINITY));
        assert!(is_identity(Binary::MaximumF, f32::NEG_INFINITY) && !is_identity(Binary::MaximumF, f32::NAN));
    }

    #[test]
    fn only_exact_casts_cancel() {
        let mut builder = Builder::default();
        let long = builder.pure(Pure::Parameter(0), Element::I64, &[]);
        let short = builder.resize(long, Element::I32, Cast::ExtSI);
        let signed = builder.resize(short, Element::I64, Cast::ExtSI);
        let unsigned = builder.resize(short, Element::I64, Cast::ExtUI);
        assert_ne!(signed, long);
        assert_eq!((builder.narrow(signed), builder.narrow(unsigned)), (short, unsigned));
    }
}
