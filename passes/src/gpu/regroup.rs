//! Regroups reductions so that threads meet less often.
//!
//! A loop that only accumulates a reduction keeps a whole tile instead, and reduces once, after it (rule 9).
//! Reductions that do not depend on each other become one with several operands, which takes one trip through LDS.

use super::layout::index_bits;
use crate::tile::{Accuracy, Binary, Block, Element, Kernel, Op, OpKind, ScalarOp, Value};
use std::collections::{HashMap, HashSet};

/// How many ops apart two reductions may be, and still merge.
const MERGE_DISTANCE: usize = 48;
const MAX_MERGED_OPERANDS: usize = 8;

/// `carried_bits` bounds the tiles that a loop may be made to carry. `None` leaves loops as they are.
pub fn regroup(kernel: &Kernel, carried_bits: Option<usize>) -> Kernel {
    let mut kernel = kernel.clone();
    let mut uses = HashMap::new();
    kernel.body.walk(&mut |op| reads(op).into_iter().for_each(|value| *uses.entry(value).or_default() += 1));
    let mut body = std::mem::take(&mut kernel.body);
    Regrouping { kernel: &mut kernel, uses, carried_bits }.block(&mut body);
    Kernel { body, ..kernel }
}

/// What the op reads, and what its own blocks yield.
fn reads(op: &Op) -> Vec<Value> {
    let yields = op.kind.blocks().into_iter().flat_map(|block| block.yields.clone());
    op.kind.operands().into_iter().chain(yields).collect()
}

/// The op of a combiner that is one op, if regrouping it keeps the result, or it is an f32 or f64 sum; and the bits
/// of its identity.
fn accumulation(combiner: &Block, element: Element) -> Option<(Binary, u64)> {
    let ([op], &[a, b]) = (&*combiner.ops, &*combiner.arguments) else { return None };
    let OpKind::Apply { op: ScalarOp::Binary(binary, _), operands } = &op.kind else { return None };
    let (ones, sign) = (u64::MAX >> (64 - element.bits()), 1 << (element.bits() - 1));
    let infinity = match element {
        Element::F16 => 0x7c00,
        Element::BF16 => 0x7f80,
        Element::F32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    };
    let identity = match binary {
        Binary::AddI | Binary::Or | Binary::Xor | Binary::MaxUI => 0,
        Binary::MulI => 1,
        Binary::And | Binary::MinUI => ones,
        Binary::MaxSI => sign,
        Binary::MinSI | Binary::MaxNumF | Binary::MinNumF => ones >> 1,
        Binary::AddF if element.bits() >= 32 => sign,
        Binary::MaximumF => sign | infinity,
        Binary::MinimumF => infinity,
        _ => return None,
    };
    (op.results == combiner.yields && (*operands == [a, b] || *operands == [b, a])).then_some((*binary, identity))
}

fn is_pure(op: &Op) -> bool {
    use OpKind::*;
    let plain = |block: &&Block| block.ops.iter().all(is_pure);
    !matches!(op.kind, Load { .. } | Store { .. } | Atomic { .. } | Barrier | Assert { .. } | Print { .. })
        && !matches!(op.kind, If { .. } | For { .. } | While { .. } | Assume(_))
        && op.kind.blocks().iter().all(plain)
}

struct Regrouping<'a> {
    kernel: &'a mut Kernel,
    uses: HashMap<Value, usize>,
    carried_bits: Option<usize>,
}

impl Regrouping<'_> {
    fn block(&mut self, block: &mut Block) {
        let mut ops = Vec::new();
        for mut op in std::mem::take(&mut block.ops) {
            let (mut before, mut after) = (Vec::new(), Vec::new());
            for place in 0..op.results.len() {
                self.sink(&mut op, place, &mut before, &mut after);
            }
            op.kind.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            for op in before.into_iter().chain([op]).chain(after) {
                self.push_merging(&mut ops, op);
            }
        }
        block.ops = ops;
    }

    /// Turns `total = total + reduce(x)` in a loop into `tile = tile + x`, and `start + reduce(tile)` after it.
    fn sink(&mut self, op: &mut Op, place: usize, before: &mut Vec<Op>, after: &mut Vec<Op>) -> Option<()> {
        let OpKind::For { starts, body, .. } = &mut op.kind else { return None };
        let (total, next) = (body.arguments[place + 1], body.yields[place]);
        let defining = |value: Value| body.ops.iter().position(|op| op.results == [value]);
        let update = defining(next)?;
        let OpKind::Apply { op: ScalarOp::Binary(binary, _), operands } = &body.ops[update].kind else { return None };
        let reduced = *operands.iter().find(|&&operand| operand != total).filter(|_| operands.contains(&total))?;
        let reduce = defining(reduced)?;
        let OpKind::Reduce { inputs, combiner, .. } = &body.ops[reduce].kind else { return None };
        let (input, ty) = (inputs[0], self.kernel.type_of(inputs[0]).clone());
        let (own, identity) = accumulation(combiner, ty.element)?;
        let private = [total, next, reduced].iter().all(|value| self.uses.get(value) == Some(&1));
        let same_shape = self.kernel.type_of(reduced) == self.kernel.type_of(total);
        if own != *binary || !private || !same_shape || index_bits(&ty.shape) > self.carried_bits? {
            return None;
        }
        let [start, carried, updated, end] = [(); 4].map(|()| self.kernel.new_value(ty.clone()));
        let origin = body.ops[update].origin.clone();
        let new_op = |kind, result| Op { kind, results: vec![result], origin: origin.clone() };
        let combined = |a, b| OpKind::Apply { op: ScalarOp::Binary(own, Accuracy::Full), operands: vec![a, b] };
        before.push(new_op(OpKind::Constant(identity), start));
        body.ops[update] = new_op(combined(carried, input), updated);
        let mut moved = body.ops.remove(reduce);
        moved.kind.replace_operands(|_| end);
        (body.arguments[place + 1], body.yields[place]) = (carried, updated);
        let (first, result) =
            (std::mem::replace(&mut starts[place], start), std::mem::replace(&mut op.results[place], end));
        after.extend([moved, new_op(combined(first, reduced), result)]);
        Some(())
    }

    /// Appends `op`. If it is a reduction, it takes in an earlier one, and what depends on that moves after it.
    fn push_merging(&self, ops: &mut Vec<Op>, mut op: Op) {
        let key = |op: &Op| match &op.kind {
            OpKind::Reduce { inputs, axis, .. } if is_pure(op) && 2 * inputs.len() <= MAX_MERGED_OPERANDS => {
                Some((self.kernel.type_of(inputs[0]).shape.clone(), *axis))
            }
            _ => None,
        };
        let own = key(&op);
        let nearby = (ops.len().saturating_sub(MERGE_DISTANCE)..ops.len()).rev();
        let partner = nearby
            .filter(|&at| own.is_some() && key(&ops[at]) == own)
            .find_map(|at| Some((at, delayed(&ops[at..], &op)?)));
        let Some((at, delayed)) = partner else { return ops.push(op) };
        let (mut later, staying): (Vec<_>, Vec<_>) =
            ops.drain(at..).zip(delayed).partition(|&(_, is_delayed)| is_delayed);
        merge(&mut op, later.remove(0).0);
        ops.extend(staying.into_iter().map(|(op, _)| op).chain([op]).chain(later.into_iter().map(|(op, _)| op)));
    }
}

/// Which of `ops` must wait for the first, if they can all move after `last`.
fn delayed(ops: &[Op], last: &Op) -> Option<Vec<bool>> {
    let (mut waiting, mut effect_waits) = (HashSet::new(), false);
    let mut flags = Vec::new();
    for (place, op) in ops.iter().chain([last]).enumerate() {
        if matches!(op.kind, OpKind::If { .. } | OpKind::For { .. } | OpKind::While { .. }) {
            return None;
        }
        let mut read = reads(op);
        op.kind.blocks().iter().for_each(|block| block.walk(&mut |inner| read.extend(reads(inner))));
        let waits = place == 0 || read.iter().any(|value| waiting.contains(value)) || (effect_waits && !is_pure(op));
        if waits {
            waiting.extend(op.results.iter().copied());
            effect_waits |= !is_pure(op);
        }
        flags.push(waits);
    }
    (!flags.pop()?).then_some(flags)
}

fn merge(into: &mut Op, other: Op) {
    let (OpKind::Reduce { inputs, combiner, .. }, OpKind::Reduce { inputs: more, combiner: second, .. }) =
        (&mut into.kind, other.kind)
    else {
        return;
    };
    let (left, right) = second.arguments.split_at(more.len());
    combiner.arguments.splice(inputs.len()..inputs.len(), left.iter().copied());
    combiner.arguments.extend(right);
    combiner.ops.extend(second.ops);
    combiner.yields.extend(second.yields);
    inputs.extend(more);
    into.results.extend(other.results);
}
