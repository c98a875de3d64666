//! Turns questions about a whole vector into scalar tests: are these offsets consecutive, is this mask all true?
//!
//! Each answer is a run-time condition that implies the fact, wrapping included. Where it fails, the caller takes a
//! path that assumes nothing. Only that path then needs the vector arithmetic.

use std::collections::HashMap;

use super::builder::{Ssa, Ty};
use super::lower::Lowering;
use crate::tile::{Binary, Cast, Element, IntPredicate, ScalarOp};

/// How far back an answer is looked for.
const DEEPEST: u32 = 24;
/// Keeps the arithmetic on strides far from overflow.
const LARGEST_STRIDE: i64 = 1 << 24;

#[derive(Clone)]
pub(super) enum Recipe {
    /// Counts up from this scalar.
    Count(Ssa),
    Applied(ScalarOp, Vec<Ssa>),
}

/// If `guard` holds, lane `i` is `first + i * stride`, wrapped to its type.
#[derive(Clone, Copy)]
pub(super) struct Progression {
    pub first: Ssa,
    pub stride: i64,
    pub guard: Ssa,
}

type Known = HashMap<Ssa, Option<Progression>>;

fn signed(bits: u64, element: Element) -> i64 {
    let unused = u64::BITS - element.bits();
    (bits << unused) as i64 >> unused
}

impl Lowering<'_> {
    pub fn progression(&mut self, vector: Ssa) -> Option<Progression> {
        self.derive(vector, DEEPEST, &mut Known::new())
    }

    /// Computes integer vectors again, so that LLVM can share no step with the first time or move one out of this block.
    pub fn recompute<const N: usize>(&mut self, vectors: [Ssa; N]) -> [Ssa; N] {
        let mut done = HashMap::new();
        vectors.map(|vector| self.replay(vector, DEEPEST, &mut done))
    }

    fn replay(&mut self, value: Ssa, depth: u32, done: &mut HashMap<Ssa, Ssa>) -> Ssa {
        if let Some(&again) = done.get(&value) {
            return again;
        }
        let again = match self.recipes.get(&value).filter(|_| depth > 0).cloned() {
            Some(Recipe::Count(first)) => {
                let steps: Vec<_> = (0..value.ty.lanes.into()).collect();
                let terms = [self.b.opaque(first), self.b.constant_lanes(first.ty.element, &steps)];
                self.b.op("add", &terms)
            }
            Some(Recipe::Applied(op, operands)) => {
                let operands: Vec<_> = operands.iter().map(|&operand| self.replay(operand, depth - 1, done)).collect();
                let from = operands[operands.len() - 1].ty.element;
                self.apply(&op, &operands, from, value.ty.element).unwrap_or(value)
            }
            None if value.ty.lanes == 1 && value.ty.element.bits() >= 32 && self.b.known(value).is_none() => {
                self.b.opaque(value)
            }
            None => value,
        };
        done.insert(value, again);
        again
    }

    fn derive(&mut self, vector: Ssa, depth: u32, known: &mut Known) -> Option<Progression> {
        let guard = self.b.constant(Ty::I1, 1);
        if vector.ty.lanes == 1 {
            return Some(Progression { first: vector, stride: 0, guard });
        }
        if let Some(&answer) = known.get(&vector) {
            return answer;
        }
        let answer = match self.recipes.get(&vector)?.clone() {
            Recipe::Count(first) => Some(Progression { first, stride: 1, guard }),
            Recipe::Applied(op, operands) => {
                let depth = depth.checked_sub(1)?;
                let parts: Option<Vec<_>> = operands.iter().map(|&part| self.derive(part, depth, known)).collect();
                parts.and_then(|parts| self.follow(&op, &parts, vector.ty))
            }
        };
        let answer = answer.filter(|progression| progression.stride.abs() <= LARGEST_STRIDE);
        known.insert(vector, answer);
        answer
    }

    fn follow(&mut self, op: &ScalarOp, parts: &[Progression], ty: Ty) -> Option<Progression> {
        let mut guards: Vec<_> = parts.iter().map(|part| part.guard).collect();
        let firsts: Vec<_> = parts.iter().map(|part| part.first).collect();
        let from = firsts.last()?.ty.element;
        let constant = |this: &Self, part: Progression| this.b.known(part.first).map(|bits| signed(bits, from));
        let stride = match (op, parts) {
            _ if parts.iter().all(|part| part.stride == 0) => 0,
            (ScalarOp::Binary(Binary::AddI, _), [a, b]) => a.stride + b.stride,
            (ScalarOp::Binary(Binary::SubI, _), [a, b]) => a.stride - b.stride,
            (ScalarOp::Binary(Binary::MulI, _), &[a, factor @ Progression { stride: 0, .. }])
            | (ScalarOp::Binary(Binary::MulI, _), &[factor @ Progression { stride: 0, .. }, a]) => {
                if let Some(factor) = constant(self, factor) {
                    a.stride.checked_mul(factor).filter(|stride| *stride != i64::MIN)?
                } else {
                    // The stride of a tensor's last axis is nearly always 1.
                    guards.push(self.b.compare_constant("eq", factor.first, 1));
                    a.stride
                }
            }
            (ScalarOp::Binary(Binary::Shl, _), &[a, by]) => {
                a.stride << constant(self, by).filter(|by| (0..8).contains(by))?
            }
            (
                ScalarOp::Binary(binary @ (Binary::DivSI | Binary::RemSI | Binary::DivUI | Binary::RemUI), _),
                &[a, n],
            ) => {
                if a.stride != 1 || n.stride != 0 || constant(self, n).is_some_and(|n| n < ty.lanes.into()) {
                    return None;
                }
                guards.extend(self.within_one_period(a, n.first, ty.lanes)?);
                matches!(binary, Binary::RemSI | Binary::RemUI).into()
            }
            (ScalarOp::Cast(Cast::TruncI), [a]) => a.stride,
            (ScalarOp::Cast(cast @ (Cast::ExtSI | Cast::ExtUI)), &[a]) => {
                guards.push(self.does_not_wrap(a, ty.lanes, *cast == Cast::ExtSI)?);
                a.stride
            }
            _ => return None,
        };
        let first = self.apply(op, &firsts, from, ty.element).ok()?;
        Some(Progression { first, stride, guard: self.conjunction(&guards) })
    }

    /// The conditions for consecutive lanes to have one quotient by `divisor`, signed or not.
    fn within_one_period(&mut self, lanes: Progression, divisor: Ssa, count: u32) -> Option<[Ssa; 4]> {
        let one = self.b.constant(divisor.ty, 1);
        let positive = self.b.op("intr.smax", &[divisor, one]);
        let remainder = self.b.op("urem", &[lanes.first, positive]);
        let room = self.b.op("sub", &[positive, remainder]);
        Some([
            self.does_not_wrap(lanes, count, true)?,
            self.b.compare_constant("sge", lanes.first, 0),
            self.b.compare("eq", divisor, positive),
            self.b.compare_constant("sge", room, count.into()),
        ])
    }

    pub fn does_not_wrap(&mut self, lanes: Progression, count: u32, is_signed: bool) -> Option<Ssa> {
        let span = i128::from(lanes.stride) * i128::from(count - 1);
        let half = 1_i128 << (lanes.first.ty.element.bits() - 1);
        let (least, most) = if is_signed { (-half, half - 1) } else { (0, 2 * half - 1) };
        let (predicate, bound) = match (span >= 0, is_signed) {
            (true, true) => ("sle", most - span),
            (true, false) => ("ule", most - span),
            (false, true) => ("sge", least - span),
            (false, false) => ("uge", least - span),
        };
        (span.abs() < half).then(|| self.b.compare_constant(predicate, lanes.first, bound as u64))
    }

    pub fn conjunction(&mut self, conditions: &[Ssa]) -> Ssa {
        let open: Vec<_> = conditions.iter().copied().filter(|&condition| self.b.known(condition) != Some(1)).collect();
        open.into_iter().reduce(|a, b| self.b.op("and", &[a, b])).unwrap_or_else(|| self.b.constant(Ty::I1, 1))
    }

    /// A condition that implies that every lane of `mask` is true.
    pub fn surely_all(&mut self, mask: Ssa) -> Ssa {
        let mut conditions = Vec::new();
        let mut work = vec![mask];
        while let Some(mask) = work.pop() {
            match self.recipes.get(&mask).cloned() {
                Some(Recipe::Applied(ScalarOp::Binary(Binary::And, _), parts))
                    if work.len() + conditions.len() < 16 =>
                {
                    work.extend(parts);
                }
                Some(Recipe::Applied(ScalarOp::CmpI(predicate), sides)) => {
                    let at_ends = self.holds_at_ends(predicate, &sides, mask.ty.lanes);
                    conditions.push(at_ends.unwrap_or_else(|| self.b.all(mask)));
                }
                _ => conditions.push(self.b.all(mask)),
            }
        }
        self.conjunction(&conditions)
    }

    /// An order that holds between two lines at both ends holds between them throughout.
    fn holds_at_ends(&mut self, predicate: IntPredicate, sides: &[Ssa], lanes: u32) -> Option<Ssa> {
        if predicate == IntPredicate::Ne {
            return None;
        }
        let is_signed =
            !matches!(predicate, IntPredicate::Ult | IntPredicate::Ule | IntPredicate::Ugt | IntPredicate::Uge);
        let (left, right) = (self.progression(sides[0])?, self.progression(sides[1])?);
        let [left_end, right_end] = [left, right]
            .map(|side| self.b.op_constant("add", side.first, (side.stride * i64::from(lanes - 1)) as u64));
        let conditions = [
            left.guard,
            right.guard,
            self.does_not_wrap(left, lanes, is_signed)?,
            self.does_not_wrap(right, lanes, is_signed)?,
            self.b.compare(predicate.name(), left.first, right.first),
            self.b.compare(predicate.name(), left_end, right_end),
        ];
        Some(self.conjunction(&conditions))
    }
}
