//! Evaluates a lowered combiner. Floats are all f64, so that rounding hardly shows.

use std::collections::HashMap;
use std::fmt;

use crate::to_linalg::builder::integer::{self, unsigned, wrap};
use crate::to_linalg::graph::{Attribute, Block, Float, Graph, Op, Type, Value};

/// How many ops one trial may run.
const FUEL: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Sign-extended.
    Integer(i64),
    Float(f64),
}

pub enum Stop {
    /// These samples overflow, divide by zero, make a NaN, fail an assert or loop too long. They prove nothing.
    OutOfDomain,
    /// The name of an op or function that cannot be evaluated.
    Unknown(String),
}

pub struct Evaluator<'a> {
    graph: &'a Graph,
    definitions: &'a HashMap<Value, &'a Op>,
    values: HashMap<Value, Number>,
    /// What stands for each value from outside the combiner that is not a constant.
    outer: i64,
    pub used_outer: bool,
    fuel: usize,
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    fn integer(self) -> i64 {
        match self {
            Self::Integer(integer) => integer,
            Self::Float(float) => float as i64,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{:?}", *float as f32),
        }
    }
}

fn unknown(op: &Op) -> Stop {
    Stop::Unknown(op.text("callee").unwrap_or(&op.name).to_owned())
}

impl<'a> Evaluator<'a> {
    pub fn new(graph: &'a Graph, definitions: &'a HashMap<Value, &'a Op>, outer: i64) -> Self {
        Self { graph, definitions, values: HashMap::new(), outer, used_outer: false, fuel: FUEL }
    }

    pub fn call(&mut self, block: &Block, arguments: &[Number]) -> Result<Vec<Number>, Stop> {
        self.fuel = self.fuel.checked_sub(block.ops.len()).ok_or(Stop::OutOfDomain)?;
        self.values.extend(block.arguments.iter().copied().zip(arguments.iter().copied()));
        for op in block.work() {
            let results = self.op(op)?;
            self.values.extend(op.results.iter().copied().zip(results));
        }
        Ok(self.numbers(block.yields()))
    }

    fn numbers(&mut self, values: &[Value]) -> Vec<Number> {
        values.iter().map(|&value| self.values.get(&value).copied().unwrap_or_else(|| self.outside(value))).collect()
    }

    fn outside(&mut self, value: Value) -> Number {
        let ty = self.graph.type_of(value);
        match self.definitions.get(&value).and_then(|op| op.attribute("value")) {
            Some(&Attribute::Integer(integer, _)) => Number::Integer(integer),
            Some(&Attribute::Float(bits, _)) => Number::Float(f64::from_bits(bits)),
            Some(_) => Number::Float(f64::NAN),
            None => {
                self.used_outer = true;
                if ty.is_float() {
                    Number::Float(self.outer as f64)
                } else {
                    Number::Integer(wrap(self.outer, ty.bits()))
                }
            }
        }
    }

    fn op(&mut self, op: &Op) -> Result<Vec<Number>, Stop> {
        let x = self.numbers(&op.operands);
        let holds = |number: Number| number.integer() != 0;
        match (&*op.name, &op.regions[..]) {
            ("scf.if", [then, otherwise]) => {
                if holds(x[0]) { then } else { otherwise }.as_ref().map_or(Ok(Vec::new()), |arm| self.call(arm, &[]))
            }
            ("scf.for", [Some(body)]) => {
                let (mut counter, mut carried) = (x[0].integer(), x[3..].to_vec());
                while counter < x[1].integer() {
                    carried = self.call(body, &[&[Number::Integer(counter)], &carried[..]].concat())?;
                    counter = counter.saturating_add(x[2].integer());
                }
                Ok(carried)
            }
            ("scf.while", [Some(before), Some(after)]) => {
                let mut passed = self.call(before, &x)?;
                while holds(passed.remove(0)) {
                    let next = self.call(after, &passed)?;
                    passed = self.call(before, &next)?;
                }
                Ok(passed)
            }
            ("cf.assert" | "llvm.intr.assume", _) if !holds(x[0]) => Err(Stop::OutOfDomain),
            ("cf.assert" | "llvm.intr.assume" | "vector.print", _) => Ok(Vec::new()),
            ("arith.select", _) => Ok(vec![if holds(x[0]) { x[1] } else { x[2] }]),
            (_, []) if op.results.len() == 1 && !x.is_empty() => Ok(vec![self.arithmetic(op, &x)?]),
            _ => Err(unknown(op)),
        }
    }

    fn arithmetic(&self, op: &Op, x: &[Number]) -> Result<Number, Stop> {
        let (from, to) = (self.graph.type_of(op.operands[0]), self.graph.type_of(op.results[0]));
        let (a, b) = (x[0].float(), x[x.len() - 1].float());
        let integer = |value: i64| Ok(Number::Integer(wrap(value, to.bits())));
        match &*op.name {
            "arith.bitcast" => reinterpret(x[0], from, to).ok_or_else(|| unknown(op)),
            "arith.uitofp" => Ok(Number::Float(unsigned(x[0].integer(), from.bits()) as f64)),
            "arith.fptosi" | "arith.fptoui" if a.abs() < 2f64.powi(to.bits() as i32 - 1) => integer(a as i64),
            "arith.fptosi" | "arith.fptoui" => Err(Stop::OutOfDomain),
            "arith.cmpf" => {
                // The predicates are numbered false, oeq, ogt, oge, olt, ole, one, ord, and then their unordered twins.
                let predicate = op.optional_integer("predicate").unwrap_or_default() as usize;
                let ordered = [false, a == b, a > b, a >= b, a < b, a <= b, a != b, true];
                let for_numbers =
                    ordered[if predicate < 8 { predicate } else { [1, 2, 3, 4, 5, 6, 0, 7][predicate - 8] }];
                integer(if a.is_nan() || b.is_nan() { predicate >= 8 } else { for_numbers }.into())
            }
            "math.absi" => integer(x[0].integer().checked_abs().ok_or(Stop::OutOfDomain)?),
            name if to.is_float() => {
                let result = float_function(name, a, b, x.get(1).map_or(a, |middle| middle.float()))
                    .ok_or_else(|| unknown(op))?;
                let made_nan = result.is_nan() && !x.iter().any(|x| x.float().is_nan());
                let overflowed = result.is_infinite() && x.iter().all(|x| x.float().is_finite());
                if made_nan || overflowed { Err(Stop::OutOfDomain) } else { Ok(Number::Float(result)) }
            }
            name if name.starts_with("arith.") => {
                let x: Vec<_> = x.iter().map(|x| x.integer()).collect();
                let result = integer::evaluate(op, &x, from.bits()).ok_or(Stop::OutOfDomain)?;
                let (a, b) = (i128::from(x[0]), i128::from(x[x.len() - 1]));
                let exact = [("arith.addi", a + b), ("arith.subi", a - b), ("arith.muli", a * b)];
                let overflowed = exact.iter().any(|&(op, exact)| op == name && exact != wrap(result, to.bits()).into());
                if overflowed { Err(Stop::OutOfDomain) } else { integer(result) }
            }
            _ => Err(unknown(op)),
        }
    }
}

/// `first` and `last` are the first and last operands, and `middle` the second of three.
fn float_function(name: &str, first: f64, last: f64, middle: f64) -> Option<f64> {
    let (a, b) = (first, last);
    Some(match name.split_once('.')?.1 {
        "extf" | "truncf" | "sitofp" => a,
        "negf" => -a,
        "addf" => a + b,
        "subf" => a - b,
        "mulf" => a * b,
        "divf" => a / b,
        "remf" => a % b,
        "maximumf" | "minimumf" if a.is_nan() || b.is_nan() => f64::NAN,
        "maxnumf" | "maximumf" => a.max(b),
        "minnumf" | "minimumf" => a.min(b),
        "fma" => a.mul_add(middle, b),
        "absf" => a.abs(),
        "copysign" => a.copysign(b),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "trunc" => a.trunc(),
        "round" => a.round(),
        "roundeven" => a.round_ties_even(),
        "sqrt" => a.sqrt(),
        "rsqrt" => a.sqrt().recip(),
        "cbrt" => a.cbrt(),
        "powf" => a.powf(b),
        "exp" => a.exp(),
        "exp2" => a.exp2(),
        "expm1" => a.exp_m1(),
        "log" => a.ln(),
        "log2" => a.log2(),
        "log10" => a.log10(),
        "log1p" => a.ln_1p(),
        "sin" => a.sin(),
        "cos" => a.cos(),
        "tanh" => a.tanh(),
        "atan2" => a.atan2(b),
        _ => return None,
    })
}

fn reinterpret(x: Number, from: &Type, to: &Type) -> Option<Number> {
    let bits = match from {
        Type::Float(Float::F16) => half::f16::from_f64(x.float()).to_bits().into(),
        Type::Float(Float::BF16) => half::bf16::from_f64(x.float()).to_bits().into(),
        Type::Float(Float::F32) => (x.float() as f32).to_bits().into(),
        Type::Float(Float::F64) => x.float().to_bits(),
        Type::Int(_) => x.integer() as u64,
        _ => return None,
    };
    Some(match to {
        Type::Float(Float::F16) => Number::Float(half::f16::from_bits(bits as u16).into()),
        Type::Float(Float::BF16) => Number::Float(half::bf16::from_bits(bits as u16).into()),
        Type::Float(Float::F32) => Number::Float(f32::from_bits(bits as u32).into()),
        Type::Float(Float::F64) => Number::Float(f64::from_bits(bits)),
        Type::Int(width) => Number::Integer(wrap(bits as i64, *width)),
        _ => return None,
    })
}
