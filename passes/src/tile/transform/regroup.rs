//! Regroups a loop that only accumulates with its reduction, where rule 9 allows that.
//!
//! The loop may add up a reduction, or add up a tile that is reduced afterwards. Either way each trip then reduces
//! only within its threads, and the steps across lanes and waves come once, after the loop.

use super::Goal;
use crate::error::Origin;
use crate::scalar::Column;
use crate::tile::bits::index_bits;
use crate::tile::{Binary, Block, Element, Kernel, Op, OpKind, ScalarOp, Type, Value};
use std::collections::HashMap;

pub fn regroup_loops(kernel: &mut Kernel, goal: &Goal) {
    let carried_bits = (goal.played_threads * goal.tuning.carried_elements).ilog2() as usize;
    if !goal.deterministic {
        regroup(kernel, &|shape, _| index_bits(shape).saturating_sub(carried_bits));
    }
}

/// A loop carries one vector for each line along the axis, in place of a tile that would not stay in the cache.
pub fn regroup_into_vectors(kernel: &mut Kernel, lane_bits: usize) {
    regroup(kernel, &|shape, axis| {
        // A vector stays within one row.
        let kept_bits = if index_bits(&shape[axis + 1..]) < 2 { lane_bits } else { 0 };
        (shape[axis].ilog2() as usize).saturating_sub(kept_bits)
    });
}

/// How many bits of this axis of such a tile each trip is to reduce.
type Folding<'a> = &'a dyn Fn(&[u32], usize) -> usize;

fn regroup(kernel: &mut Kernel, folding: Folding) {
    let (mut uses, mut reductions) = (HashMap::new(), HashMap::new());
    kernel.body.walk(&mut |op| {
        op.reads().into_iter().for_each(|value| *uses.entry(value).or_default() += 1);
        if let OpKind::Reduce { inputs, axis, combiner } = &op.kind
            && let Some(binary) = accumulation(combiner, kernel.element(inputs[0]))
        {
            reductions.insert(inputs[0], (*axis, binary));
        }
    });
    kernel.edit(|kernel, body| Regrouping { kernel, uses, reductions, folding, origin: Origin::default() }.block(body));
}

/// The op of a combiner that is one op and may be regrouped.
fn accumulation(combiner: &Block, element: Element) -> Option<Binary> {
    let ([_], &[Some(column)]) = (&*combiner.ops, &*combiner.columns()) else { return None };
    column.may_regroup(element).then_some(column.binary)
}

fn combined(binary: Binary, a: Value, b: Value) -> OpKind {
    OpKind::Apply { op: binary.into(), operands: vec![a, b] }
}

/// How a loop updates one of its values: `total = total ⊕ addend`, where `mask` holds.
struct Update {
    binary: Binary,
    addend: Value,
    mask: Option<Value>,
    /// The ops that do it.
    places: Vec<usize>,
}

struct Regrouping<'a> {
    kernel: &'a mut Kernel,
    uses: HashMap<Value, usize>,
    /// The axis and the op by which each value is reduced.
    reductions: HashMap<Value, (usize, Binary)>,
    folding: Folding<'a>,
    origin: Origin,
}

impl Regrouping<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut op in std::mem::take(&mut block.ops) {
            op.kind.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let mut after = Vec::new();
            for place in 0..op.results.len() {
                self.regroup(&mut op, place, &mut block.ops, &mut after);
            }
            block.ops.push(op);
            block.ops.append(&mut after);
        }
    }

    fn push(&mut self, ops: &mut Vec<Op>, kind: OpKind, ty: &Type) -> Value {
        let result = self.kernel.append(ops, kind, ty.clone(), &self.origin);
        self.uses.insert(result, 1);
        result
    }

    fn push_reduce(&mut self, ops: &mut Vec<Op>, input: Value, axis: usize, binary: Binary) -> Value {
        let mut ty = self.kernel.type_of(input).clone();
        let (scalar, mut combiner) = (Type::scalar(ty.element), Block::default());
        let [a, b] = [(); 2].map(|()| self.kernel.new_value(scalar.clone()));
        let result = self.push(&mut combiner.ops, combined(binary, a, b), &scalar);
        (combiner.arguments, combiner.yields) = (vec![a, b], vec![result]);
        ty.shape.remove(axis);
        self.push(ops, OpKind::Reduce { inputs: vec![input], axis, combiner }, &ty)
    }

    /// Finds the update of `total`, if nothing else in the loop sees it.
    fn update(&self, body: &Block, total: Value, next: Value) -> Option<Update> {
        let applied = |value: Value| {
            let place =
                body.ops.iter().position(|op| op.results == [value]).filter(|_| self.uses.get(&value) == Some(&1))?;
            let OpKind::Apply { op, operands } = &body.ops[place].kind else { return None };
            Some((place, op, &**operands))
        };
        let (mut places, mut mask, mut sum) = (Vec::new(), None, applied(next)?);
        if let (place, ScalarOp::Select, &[condition, updated, old]) = sum
            && old == total
        {
            places.push(place);
            (mask, sum) = (Some(condition), applied(updated)?);
        }
        let (place, &ScalarOp::Binary(binary, accuracy), &[a, b]) = sum else { return None };
        if !(Column { binary, accuracy, is_widened: false }).may_regroup(self.kernel.element(total)) {
            return None;
        }
        places.push(place);
        let addend = if a == total { b } else { Some(a).filter(|_| b == total)? };
        (addend != total && self.uses.get(&total) == Some(&places.len())).then_some(Update {
            binary,
            addend,
            mask,
            places,
        })
    }

    fn regroup(&mut self, op: &mut Op, place: usize, before: &mut Vec<Op>, after: &mut Vec<Op>) -> Option<()> {
        let OpKind::For { starts, body, .. } = &mut op.kind else { return None };
        let (total, result) = (body.arguments[place + 1], op.results[place]);
        let Update { binary, addend, mask, mut places } = self.update(body, total, body.yields[place])?;
        let own = self.kernel.type_of(total).clone();
        let identity = binary.identity(own.element).filter(|_| *self.kernel.type_of(addend) == own)?;
        let feeding = body
            .ops
            .iter()
            .position(|op| op.results == [addend])
            .filter(|_| mask.is_none() && self.uses.get(&addend) == Some(&1));
        let feeding = feeding.and_then(|at| match &body.ops[at].kind {
            OpKind::Reduce { inputs, axis, combiner } if accumulation(combiner, own.element)? == binary => {
                Some((at, inputs[0], *axis))
            }
            _ => None,
        });
        let fed = self
            .reductions
            .get(&result)
            .filter(|reduction| reduction.1 == binary && self.uses.get(&result) == Some(&1));
        let (mut tile, axis) = feeding.map(|(_, input, axis)| (input, axis)).or(fed.map(|&(axis, _)| (addend, axis)))?;
        let whole = self.kernel.type_of(tile).clone();
        let folded_bits = (self.folding)(&whole.shape, axis).min(whole.shape[axis].ilog2() as usize);
        let mut carried = whole.clone();
        carried.shape[axis] >>= folded_bits;
        if feeding.is_none() && folded_bits == 0 {
            return None;
        }
        self.origin = body.ops[places[0]].origin.clone();
        places.extend(feeding.map(|(at, ..)| at));
        places.into_iter().for_each(|at| drop(body.ops.remove(at)));
        if let Some(mask) = mask {
            let nothing = self.push(&mut body.ops, OpKind::Constant(identity), &Type::scalar(own.element));
            tile = self.push(
                &mut body.ops,
                OpKind::Apply { op: ScalarOp::Select, operands: vec![mask, tile, nothing] },
                &whole,
            );
        }
        let mut split = carried.clone();
        split.shape.insert(axis, 1 << folded_bits);
        let fold = |this: &mut Self, ops: &mut Vec<Op>, tile| {
            let halves = this.push(ops, OpKind::Reshape(tile), &split);
            this.push_reduce(ops, halves, axis, binary)
        };
        let part = fold(self, &mut body.ops, tile);
        let [argument, end] = [(); 2].map(|()| self.kernel.new_value(carried.clone()));
        body.yields[place] = self.push(&mut body.ops, combined(binary, argument, part), &carried);
        (body.arguments[place + 1], op.results[place]) = (argument, end);
        let start = starts[place];
        if feeding.is_some() {
            starts[place] = self.push(before, OpKind::Constant(identity), &carried);
            let reduced = self.push_reduce(after, end, axis, binary);
            after.push(Op {
                kind: combined(binary, start, reduced),
                results: vec![result],
                origin: self.origin.clone(),
            });
        } else {
            // The result's one user reduces along the axis, and takes a shorter one as well.
            starts[place] = fold(self, before, start);
            self.kernel.types[result.0 as usize] = carried;
            op.results[place] = result;
        }
        Some(())
    }
}
