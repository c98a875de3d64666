//! Reductions, scans, products and histograms.

use super::Generator;
use super::elementwise::{FLOAT_COMBINERS, INTEGER_COMBINERS, LOGIC};
use crate::ttir::{Block, I1, I32, Id, Kind, Scalar, Type};

/// A combiner is associative, and in a reduce commutative too, unless the order is fixed.
#[derive(Clone)]
enum Combiner {
    /// One op for each operand.
    Separate(Vec<&'static str>),
    /// The best value and its lowest index, by this comparison.
    Best { predicate: &'static str, branches: bool },
    /// `a + b + c * a * b`, with `c` from outside.
    Capturing(Id),
    /// The composition of maps `x -> a * x + b`.
    Affine,
    /// The last value that is not zero.
    Latest,
    /// `a * 3 - b`, which shows the order.
    Lopsided,
    /// The larger, with an assert that both are odd, as all real elements are.
    Asserting,
}

impl Generator {
    fn simple_combiner(&mut self, scalar: Scalar) -> &'static str {
        match scalar {
            I1 => self.random.pick(&LOGIC),
            Scalar::Int(_) => self.random.pick(&INTEGER_COMBINERS),
            _ if self.random.percent(5) => "arith.mulf",
            _ => self.random.pick(&FLOAT_COMBINERS),
        }
    }

    /// Picks a combiner, and makes its operands. The first has type `ty`.
    fn operands(&mut self, ty: &Type, is_scan: bool, depth: usize) -> (Combiner, Vec<Id>) {
        let (is_integer, name) = (!ty.scalar.is_float() && ty.scalar != I1, self.simple_combiner(ty.scalar));
        match self.random.below(20) {
            0 | 1 if ty.scalar != I1 => {
                let predicate = self.random.pick(if is_integer { &["sgt", "slt"] } else { &["ogt", "olt"] });
                let axis = self.random.below(ty.shape.len());
                let operands = vec![self.value(ty, depth), self.coordinate(&ty.shape, axis)];
                (Combiner::Best { predicate, branches: self.random.percent(30) }, operands)
            }
            2 if is_integer => (Combiner::Capturing(self.value(&ty.shaped(&[]), 0)), vec![self.value(ty, depth)]),
            3..6 if is_integer && is_scan => {
                let (terms, factors) = (self.value(ty, depth), self.value(ty, depth));
                (Combiner::Affine, vec![terms, self.with_number("arith.ori", factors, 1)])
            }
            6 | 7 if is_scan => (Combiner::Latest, vec![self.value(ty, depth)]),
            8 | 9 if self.case.deterministic && is_integer => (Combiner::Lopsided, vec![self.value(ty, depth)]),
            // Whether a 16-bit sum among other operands accumulates in f32 is left open.
            10 | 11 if ty.scalar.bits() != 16 => {
                let other = self.random.pick(&[I32, Scalar::F32, Scalar::Int(8), Scalar::Int(64), Scalar::F64, I1]);
                let names = vec![name, self.simple_combiner(other)];
                (Combiner::Separate(names), vec![self.small(ty, depth), self.small(&other.of(&ty.shape), depth)])
            }
            12 | 13 => (Combiner::Separate(vec![name]), vec![self.accumulation(ty, name)]),
            14..17 => (Combiner::Separate(vec![name]), vec![self.load_one_sided(ty, name)]),
            17 if is_integer && self.random.percent(50) => {
                let any = self.value(ty, depth);
                (Combiner::Asserting, vec![self.with_number("arith.ori", any, 1)])
            }
            _ if name == "arith.addf" => (Combiner::Separate(vec![name]), vec![self.small(ty, depth)]),
            _ => (Combiner::Separate(vec![name]), vec![self.value(ty, depth)]),
        }
    }

    fn combiner(&mut self, combiner: Combiner, operands: &[Id]) -> Block {
        let types: Vec<_> = operands.iter().chain(operands).map(|&id| self.ty(id).shaped(&[])).collect();
        self.block(&types, |this, arguments| {
            let (a, b) = arguments.split_at(operands.len());
            match combiner {
                Combiner::Separate(names) => (0..a.len()).map(|k| this.arithmetic(names[k], &[a[k], b[k]])).collect(),
                Combiner::Best { predicate, branches } => {
                    let is_tie = this.compare(if predicate.starts_with('o') { "oeq" } else { "eq" }, a[0], b[0]);
                    let (is_better, is_earlier) =
                        (this.compare(predicate, a[0], b[0]), this.compare("slt", a[1], b[1]));
                    let wins_tie = this.arithmetic("arith.andi", &[is_tie, is_earlier]);
                    let wins = this.arithmetic("arith.ori", &[is_better, wins_tie]);
                    if branches {
                        let blocks = [a, b].map(|side| this.block(&[], |_, _| side.to_vec()));
                        return this.emit_all(Kind::If, &[wins], &types[..2], blocks.into());
                    }
                    vec![this.select(wins, a[0], b[0]), this.select(wins, a[1], b[1])]
                }
                Combiner::Capturing(factor) => {
                    let (sum, product) =
                        (this.arithmetic("arith.addi", arguments), this.arithmetic("arith.muli", arguments));
                    let scaled = this.arithmetic("arith.muli", &[product, factor]);
                    vec![this.arithmetic("arith.addi", &[sum, scaled])]
                }
                Combiner::Affine => {
                    let scaled = this.arithmetic("arith.muli", &[a[0], b[1]]);
                    vec![this.arithmetic("arith.addi", &[scaled, b[0]]), this.arithmetic("arith.muli", &[a[1], b[1]])]
                }
                Combiner::Latest => {
                    let zero = this.number(types[0].clone(), 0);
                    let is_zero = this.compare(if types[0].scalar.is_float() { "oeq" } else { "eq" }, b[0], zero);
                    vec![this.select(is_zero, a[0], b[0])]
                }
                Combiner::Asserting => {
                    let both = this.arithmetic("arith.andi", arguments);
                    let are_odd = this.emit(Kind::Cast("trunci"), &[both], I1.of(&[]));
                    this.emit_all(Kind::Assert, &[are_odd], &[], Vec::new());
                    vec![this.arithmetic("arith.maxui", arguments)]
                }
                Combiner::Lopsided => {
                    let tripled = this.with_number("arith.muli", a[0], 3);
                    vec![this.arithmetic("arith.subi", &[tripled, b[0]])]
                }
            }
        })
    }

    /// Emits a reduce or a scan, whose results have this shape.
    fn collective(&mut self, kind: Kind, combiner: Combiner, operands: &[Id], shape: &[usize]) -> Vec<Id> {
        let types: Vec<_> = operands.iter().map(|&id| self.ty(id).shaped(shape)).collect();
        let block = self.combiner(combiner, operands);
        let results = self.emit_all(kind, operands, &types, vec![block]);
        self.pool.extend(&results);
        if self.random.percent(if results.len() > 1 { 70 } else { 15 }) {
            self.store(results[results.len() - 1]);
        }
        results
    }

    pub(super) fn reduce(&mut self, ty: &Type, depth: usize) -> Option<Id> {
        let rank = Some(ty.shape.len()).filter(|&rank| rank < 4)?;
        let (axis, mut source) = (if self.random.percent(40) { rank } else { self.random.below(rank + 1) }, ty.clone());
        source.shape.insert(axis, self.extent(ty.count()));
        if self.random.percent(10) {
            // A running result, as in an online softmax.
            let (name, start) = (self.simple_combiner(ty.scalar), self.small(ty, 0));
            let results = self.count(&[start], |this, carried| {
                let next = this.small(&source, depth);
                let part = this.collective(Kind::Reduce(axis), Combiner::Separate(vec![name]), &[next], &ty.shape);
                vec![this.arithmetic(name, &[carried[0], part[0]])]
            });
            return Some(results[0]);
        }
        let (combiner, operands) = self.operands(&source, false, depth);
        Some(self.collective(Kind::Reduce(axis), combiner, &operands, &ty.shape)[0])
    }

    /// A value combined with its own reduction, as in softmax.
    pub(super) fn normalized(&mut self, ty: &Type, depth: usize) -> Option<Id> {
        let axis = self.random.below(Some(ty.shape.len()).filter(|&rank| rank > 0)?);
        let (combiner, operands) = self.operands(ty, false, depth);
        let rest = [&ty.shape[..axis], &ty.shape[axis + 1..]].concat();
        let reduced = self.collective(Kind::Reduce(axis), combiner, &operands, &rest)[0];
        let stretched = self.stretch(reduced, axis, &ty.shape);
        Some(self.arithmetic(if ty.scalar.is_float() { "arith.subf" } else { "arith.xori" }, &[operands[0], stretched]))
    }

    pub(super) fn scan(&mut self, ty: &Type, depth: usize) -> Option<Id> {
        let axis = self.random.below(Some(ty.shape.len()).filter(|&rank| rank > 0)?);
        let (combiner, operands) = self.operands(ty, true, depth);
        let reverse = self.random.percent(35);
        Some(self.collective(Kind::Scan { axis, reverse }, combiner, &operands, &ty.shape)[0])
    }

    pub(super) fn dot(&mut self, ty: &Type, depth: usize) -> Option<Id> {
        let rank = Some(ty.shape.len()).filter(|rank| (2..4).contains(rank) && ty.count() <= 2048)?;
        let input = match ty.scalar {
            Scalar::F32 => self.random.pick(&[Scalar::F32, Scalar::F16, Scalar::BF16]),
            Scalar::F64 => Scalar::F64,
            I32 => Scalar::Int(8),
            _ => return None,
        };
        let (mut left, mut right) = (input.of(&ty.shape), input.of(&ty.shape));
        let inner = self.extent(ty.count() / ty.shape[rank - 1].min(ty.shape[rank - 2])).min(32);
        (left.shape[rank - 1], right.shape[rank - 2]) = (inner, inner);
        let operands = [self.small(&left, depth), self.small(&right, depth), self.small(ty, depth)];
        Some(self.emit(Kind::Dot, &operands, ty.clone()))
    }

    pub(super) fn histogram(&mut self, ty: &Type, depth: usize) -> Option<Id> {
        let &[bins @ 1..=256] = &ty.shape[..] else { return None };
        let count = self.extent(1).min(512);
        let values = self.value(&I32.of(&[count]), depth);
        let values = self.with_number("arith.andi", values, bins as i64 - 1);
        let counts = self.emit(Kind::Histogram, &[values], I32.of(&[bins]));
        Some(self.convert(counts, ty.scalar))
    }
}
