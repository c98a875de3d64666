//! Reductions, scans and products, by the rules in docs/reductions.md.

use std::collections::HashSet;

use super::{Cell, Interpreter, Tensor, Undefined, element};
use crate::ttir::{Block, Case, Id, Kind, Op, Scalar};

/// One element of each operand.
type Tuple = Vec<Cell>;

/// Whether every partial sum of these is exact in `ty`.
pub fn sums_exactly(values: impl Iterator<Item = f64>, ty: Scalar) -> bool {
    let sizes =
        values.filter(|value| value.is_finite()).map(|v| if v.fract() == 0.0 { v.abs() } else { f64::INFINITY });
    sizes.sum::<f64>() <= 2.0_f64.powi(ty.precision() as i32)
}

/// The op of a combiner that is one sum or product of floats.
fn sum_or_product(combiner: &Block) -> Option<&'static str> {
    match combiner.ops[..] {
        [Op { kind: Kind::Arithmetic(name @ ("arith.addf" | "arith.mulf")), .. }] => Some(name),
        _ => None,
    }
}

/// The results of `total + reduce(…)` in a loop that carries `total`, which rule 9 lets a target regroup.
pub fn regrouped(case: &Case) -> HashSet<Id> {
    let mut sums = HashSet::new();
    case.body.walk(&mut |op| {
        let (Kind::For, [body], false) = (&op.kind, &op.blocks[..], case.deterministic) else { return };
        let is_summed = |id: &Id| {
            let reduces = body.ops.iter().filter(|op| matches!(op.kind, Kind::Reduce(_)));
            reduces.filter(|op| op.results == [*id]).any(|op| sum_or_product(&op.blocks[0]) == Some("arith.addf"))
        };
        for op in body.ops.iter().filter(|op| matches!(op.kind, Kind::Arithmetic("arith.addf"))) {
            let accumulates = op.operands.iter().any(|id| body.arguments.contains(id));
            if accumulates && op.operands.iter().any(is_summed) && case.types[op.results[0]].scalar.bits() >= 32 {
                sums.insert(op.results[0]);
            }
        }
    });
    sums
}

impl Interpreter<'_> {
    /// Runs a reduce or a scan along each line of its axis, in the order of `--deterministic`.
    pub(super) fn combine_lines(&mut self, op: &Op, axis: usize, inputs: &[Tensor]) -> Result<Vec<Tensor>, Undefined> {
        let (ty, combiner) = (&self.case.types[op.operands[0]], &op.blocks[0]);
        let (extent, stride) = (ty.shape[axis], ty.shape[axis + 1..].iter().product::<usize>());
        // A 16-bit sum or product accumulates in f32.
        let widened = sum_or_product(combiner).filter(|_| ty.scalar.bits() == 16);
        let convert = |tuple: &mut Tuple, from, to| {
            if widened.is_some() {
                tuple[0] = tuple[0].and_then(|bits| element::cast("extf", from, to, bits));
            }
        };
        let mut results: Vec<Tensor> = op.results.iter().map(|&id| vec![None; self.case.types[id].count()]).collect();
        for number in 0..ty.count() / extent {
            let places: Vec<_> =
                (0..extent).map(|k| (number / stride * extent + k) * stride + number % stride).collect();
            let mut line: Vec<Tuple> =
                places.iter().map(|&at| inputs.iter().map(|input| input[at]).collect()).collect();
            if !self.case.deterministic && self.order_matters(op, &line) {
                continue;
            }
            line.iter_mut().for_each(|tuple| convert(tuple, ty.scalar, Scalar::F32));
            let combine = |first: &Tuple, second: &Tuple| match widened {
                Some(name) => Ok(vec![
                    first[0].zip(second[0]).and_then(|(a, b)| element::float(name, Scalar::F32, &[a, b], true)),
                ]),
                None => {
                    let arguments = first.iter().chain(second).map(|&cell| vec![cell]).collect();
                    Ok(self.block(combiner, arguments)?.concat())
                }
            };
            let (line, places) = match op.kind {
                Kind::Scan { reverse, .. } => (scan(line, reverse, combine)?, places),
                _ => (reduce(line, combine)?, vec![number]),
            };
            for (mut tuple, at) in line.into_iter().zip(places) {
                convert(&mut tuple, Scalar::F32, ty.scalar);
                results.iter_mut().zip(tuple).for_each(|(result, cell)| result[at] = cell);
            }
        }
        Ok(results)
    }

    /// Whether floats could make another order give other bits. The generator's combiners are sound otherwise.
    fn order_matters(&self, op: &Op, line: &[Tuple]) -> bool {
        let mut matters = false;
        op.blocks[0].walk(&mut |inner| {
            let Some(ty) = inner.operands.first().map(|&id| self.case.types[id].scalar).filter(|ty| ty.is_float())
            else {
                return;
            };
            let operands = (0..op.operands.len()).filter(|&k| self.case.types[op.operands[k]].scalar == ty);
            for k in operands {
                let mut values = line.iter().map(|tuple| tuple[k].map_or(f64::MAX, |bits| ty.decode(bits)));
                let accumulator =
                    if sum_or_product(&op.blocks[0]).is_some() && ty.bits() == 16 { Scalar::F32 } else { ty };
                matters |= match inner.kind {
                    Kind::Arithmetic("arith.addf") => !sums_exactly(values, accumulator),
                    Kind::Arithmetic("arith.mulf") => values.any(|v| v.is_finite() && v != 0.0 && v.abs() != 1.0),
                    Kind::Compare(_) => values.any(|v| v.is_nan() || (v == 0.0 && v.is_sign_negative())),
                    _ => false,
                };
            }
        });
        matters
    }

    /// A product's order is open, so a float one is known only where it is exact.
    pub(super) fn dot(&self, op: &Op, inputs: &[Tensor]) -> Tensor {
        let (left, out) = (&self.case.types[op.operands[0]], &self.case.types[op.results[0]]);
        let [rows, depth] = left.shape[left.shape.len() - 2..] else { unreachable!() };
        let columns = out.shape[out.shape.len() - 1];
        let element = |at: usize| {
            let (row, column) = (at / columns, at % columns);
            let mut terms = vec![out.scalar.decode(inputs[2][at]?)];
            for k in 0..depth {
                let factors = [inputs[0][row * depth + k]?, inputs[1][(row / rows * depth + k) * columns + column]?];
                terms.push(factors.map(|bits| left.scalar.decode(bits)).iter().product());
            }
            let is_exact = !out.scalar.is_float() || sums_exactly(terms.iter().copied(), out.scalar);
            is_exact.then(|| out.scalar.encode(terms.iter().sum()))
        };
        (0..out.count()).map(element).collect()
    }
}

fn reduce(
    mut line: Vec<Tuple>,
    mut combine: impl FnMut(&Tuple, &Tuple) -> Result<Tuple, Undefined>,
) -> Result<Vec<Tuple>, Undefined> {
    for round in 0..line.len().ilog2() {
        let half = line.len() / 2;
        let pair = |k| if round < 3 { (2 * k, 2 * k + 1) } else { (k, k + half) };
        line = (0..half).map(pair).map(|(low, high)| combine(&line[low], &line[high])).collect::<Result<_, _>>()?;
    }
    Ok(line)
}

fn scan(
    mut line: Vec<Tuple>,
    reverse: bool,
    mut combine: impl FnMut(&Tuple, &Tuple) -> Result<Tuple, Undefined>,
) -> Result<Vec<Tuple>, Undefined> {
    if reverse {
        line.reverse();
    }
    for half in (0..line.len().ilog2()).map(|bit| 1 << bit) {
        for at in (0..line.len()).filter(|at| at & half != 0) {
            line[at] = combine(&line[at / half * half - 1], &line[at])?;
        }
    }
    if reverse {
        line.reverse();
    }
    Ok(line)
}
