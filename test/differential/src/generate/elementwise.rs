//! Arithmetic, comparisons and casts.

use super::Generator;
use crate::ttir::{I1, I32, Id, Kind, Scalar, Type};

pub const INTEGER_COMBINERS: [&str; 11] = [
    "arith.addi",
    "arith.addi",
    "arith.addi",
    "arith.muli",
    "arith.andi",
    "arith.ori",
    "arith.xori",
    "arith.minsi",
    "arith.maxsi",
    "arith.minui",
    "arith.maxui",
];
pub const FLOAT_COMBINERS: [&str; 9] = [
    "arith.addf",
    "arith.addf",
    "arith.addf",
    "arith.addf",
    "arith.maxnumf",
    "arith.minnumf",
    "arith.maximumf",
    "arith.minimumf",
    "arith.maxnumf",
];
pub const LOGIC: [&str; 3] = ["arith.andi", "arith.ori", "arith.xori"];

impl Generator {
    pub(super) fn elementwise(&mut self, ty: &Type, depth: usize) -> Id {
        match self.random.below(10) {
            0 => {
                let shape = if self.random.percent(20) { &[] } else { &ty.shape[..] };
                let condition = self.value(&I1.of(shape), depth);
                let (then, otherwise) = (self.value(ty, depth), self.value(ty, depth));
                self.select(condition, then, otherwise)
            }
            1..7 if ty.scalar == I1 => self.comparison(&ty.shape, depth),
            1 | 2 => {
                let source = self.scalar().of(&ty.shape);
                let source = self.value(&source, depth);
                self.convert(source, ty.scalar)
            }
            _ => {
                let left = self.value(ty, depth);
                self.extend(left, depth)
            }
        }
    }

    /// Some op of `left`, and maybe of another value.
    pub(super) fn extend(&mut self, left: Id, depth: usize) -> Id {
        let (ty, choice) = (self.ty(left), self.random.below(12));
        let name = match (ty.scalar, choice) {
            (I1, _) => self.random.pick(&LOGIC),
            (Scalar::Int(_), 0) => return self.arithmetic("math.absi", &[left]),
            (Scalar::Int(_), 1) => self.random.pick(&["arith.shli", "arith.shrsi", "arith.shrui"]),
            (Scalar::Int(_), 2) => self.random.pick(&["arith.divsi", "arith.remsi", "arith.divui", "arith.remui"]),
            (Scalar::Int(32 | 64), 3) => "tt.mulhiui",
            (Scalar::Int(_), 4) => "arith.subi",
            (Scalar::Int(_), _) => self.random.pick(&INTEGER_COMBINERS),
            (_, 0 | 1) => {
                let name = self.random.pick(&["arith.negf", "math.absf", "math.floor", "math.ceil"]);
                return self.arithmetic(name, &[left]);
            }
            (Scalar::F32, 2) if self.random.percent(40) => {
                let name = if self.case.deterministic { "math.sqrt" } else { "tt.precise_sqrt" };
                return self.arithmetic(name, &[left]);
            }
            (_, 2) if self.case.deterministic => "arith.divf",
            (Scalar::F32, 2) => "tt.precise_divf",
            (_, 3 | 4) => "arith.mulf",
            (_, 5) => "arith.subf",
            _ => self.random.pick(&FLOAT_COMBINERS),
        };
        let mut right = self.value(&ty, depth);
        if name.starts_with("arith.sh") {
            right = self.with_number("arith.andi", right, i64::from(ty.scalar.bits()) - 1);
        } else if choice == 2 && ty.scalar != I1 && !ty.scalar.is_float() {
            right = self.with_number("arith.ori", right, 2);
        }
        self.arithmetic(name, &[left, right])
    }

    fn comparison(&mut self, shape: &[usize], depth: usize) -> Id {
        let ty = self.scalar().of(shape);
        let (predicate, left, right) = (self.predicate(ty.scalar), self.value(&ty, depth), self.value(&ty, depth));
        self.compare(predicate, left, right)
    }

    pub(super) fn predicate(&mut self, compared: Scalar) -> &'static str {
        self.random.pick(if compared.is_float() {
            &["oeq", "olt", "ole", "ogt", "oge", "une", "one", "ueq", "ult", "uge"]
        } else {
            &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
        })
    }

    pub(super) fn convert(&mut self, value: Id, to: Scalar) -> Id {
        let Type { scalar: from, shape, .. } = self.ty(value);
        let is_unsigned = from == I1 || self.random.percent(20);
        let name = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            (true, false) if to == I1 => {
                let zero = self.number(from.of(&shape), 0);
                return self.compare("une", value, zero);
            }
            (true, true) if from.bits() == to.bits() => {
                let wide = self.convert(value, Scalar::F32);
                return self.convert(wide, to);
            }
            (true, false) if from.bits() == to.bits() && self.random.percent(30) => "bitcast",
            (false, false) if to.bits() < from.bits() => "trunci",
            (true, true) if to.bits() < from.bits() => "truncf",
            (true, true) => "extf",
            (false, false) if is_unsigned => "extui",
            (false, false) => "extsi",
            (false, true) if is_unsigned => "uitofp",
            (false, true) => "sitofp",
            (true, false) if is_unsigned => "fptoui",
            (true, false) => "fptosi",
        };
        self.emit(Kind::Cast(name), &[value], to.of(&shape))
    }

    /// A value that is likely to sum exactly.
    pub(super) fn small(&mut self, ty: &Type, depth: usize) -> Id {
        match self.random.below(10) {
            _ if !ty.scalar.is_float() => self.value(ty, depth),
            0..4 => self.value(ty, depth),
            4..6 => {
                let integers = self.value(&I32.of(&ty.shape), depth);
                let small = self.with_number("arith.remsi", integers, 5);
                self.emit(Kind::Cast("sitofp"), &[small], ty.clone())
            }
            _ => self.load_small(ty),
        }
    }
}
