//! One-line builders of scalar ops.

use std::cmp::Ordering;

use super::Builder;
use super::integer::{Compare, wrap};
use crate::to_linalg::graph::{Attribute, I1, I64, Op, Type, Value};

macro_rules! binary_ops {
    ($($method:ident = $name:literal,)*) => {
        $(pub fn $method(&self, a: Value, b: Value) -> Value {
            self.apply($name, &[a, b])
        })*
    };
}

impl Builder {
    binary_ops! {
        add = "arith.addi",
        sub = "arith.subi",
        mul = "arith.muli",
        and = "arith.andi",
        or = "arith.ori",
        xor = "arith.xori",
        shl = "arith.shli",
        shr = "arith.shrui",
        min = "arith.minsi",
        max = "arith.maxsi",
        min_unsigned = "arith.minui",
    }

    pub fn integer(&self, value: i64, ty: &Type) -> Value {
        self.constant(Attribute::Integer(wrap(value, ty.bits()), ty.clone()), ty)
    }

    /// An integer constant of the type of `model`.
    pub fn like(&self, model: Value, value: i64) -> Value {
        self.integer(value, &self.type_of(model))
    }

    pub fn index(&self, value: i64) -> Value {
        self.integer(value, &Type::Index)
    }

    pub fn float(&self, value: f64, ty: &Type) -> Value {
        self.constant(Attribute::Float(value.to_bits(), ty.clone()), ty)
    }

    pub fn zero(&self, ty: &Type) -> Value {
        if ty.is_float() { self.float(0.0, ty) } else { self.integer(0, ty) }
    }

    /// An op whose result has the type of its last operand.
    pub fn apply(&self, name: &'static str, operands: &[Value]) -> Value {
        self.pure(Op::new(name, operands), &self.type_of(operands[operands.len() - 1]))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.apply("arith.select", &[condition, then, otherwise])
    }

    pub fn not(&self, value: Value) -> Value {
        self.xor(value, self.like(value, -1))
    }

    pub fn compare(&self, predicate: Compare, a: Value, b: Value) -> Value {
        self.pure(Op::new("arith.cmpi", &[a, b]).with("predicate", Attribute::Integer(predicate as i64, I64)), &I1)
    }

    pub fn compare_to(&self, predicate: Compare, a: Value, constant: i64) -> Value {
        self.compare(predicate, a, self.like(a, constant))
    }

    pub fn compare_floats(&self, predicate: crate::tile::FloatPredicate, a: Value, b: Value) -> Value {
        self.pure(Op::new("arith.cmpf", &[a, b]).with("predicate", Attribute::Integer(predicate as i64, I64)), &I1)
    }

    /// A cast, or `value` itself if it has that type already.
    pub fn cast(&self, name: &'static str, value: Value, to: &Type) -> Value {
        if self.type_of(value) == *to { value } else { self.pure(Op::new(name, &[value]), to) }
    }

    pub fn bitcast(&self, value: Value, to: &Type) -> Value {
        self.cast("arith.bitcast", value, to)
    }

    /// The integer with the same bits.
    pub fn bits_of(&self, value: Value) -> Value {
        let ty = self.type_of(value);
        if ty.is_float() { self.bitcast(value, &Type::Int(ty.bits())) } else { value }
    }

    /// Converts between integer types and `index`, extending the sign.
    pub fn resize(&self, value: Value, to: &Type) -> Value {
        self.resize_by(["arith.index_cast", "arith.extsi"], value, to)
    }

    pub fn resize_unsigned(&self, value: Value, to: &Type) -> Value {
        self.resize_by(["arith.index_castui", "arith.extui"], value, to)
    }

    fn resize_by(&self, [index_cast, extend]: [&'static str; 2], value: Value, to: &Type) -> Value {
        let from = self.type_of(value);
        let name = match from.bits().cmp(&to.bits()) {
            _ if from == Type::Index || *to == Type::Index => index_cast,
            Ordering::Less => extend,
            _ => "arith.trunci",
        };
        self.cast(name, value, to)
    }

    /// `if condition { then() } else { otherwise }`.
    pub fn guarded(&self, condition: Value, otherwise: &[Value], then: impl FnOnce() -> Vec<Value>) -> Vec<Value> {
        self.open(&[]);
        let then = self.close("scf.yield", &then());
        self.open(&[]);
        let choice = Op::new("scf.if", &[condition]).with_block(then).with_block(self.close("scf.yield", otherwise));
        self.emit(choice, &self.types_of(otherwise))
    }
}
