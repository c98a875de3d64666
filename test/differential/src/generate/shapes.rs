//! The ops that move elements.

use super::Generator;
use crate::ttir::{I32, Id, Kind, Type};

impl Generator {
    pub(super) fn moved(&mut self, ty: &Type, depth: usize) -> Option<Id> {
        let rank = Some(ty.shape.len()).filter(|&rank| rank > 0)?;
        let (axis, mut shape) = (self.random.below(rank), ty.shape.clone());
        let kind = match self.random.below(12) {
            0 => {
                shape.clear();
                Kind::Splat
            }
            1 | 2 if rank > 1 => {
                shape.remove(axis);
                let source = self.value(&ty.shaped(&shape), depth);
                return Some(self.stretch(source, axis, &ty.shape));
            }
            3 => {
                shape[axis] = 1;
                Kind::Broadcast
            }
            4..7 if rank > 1 => {
                let mut order: Vec<_> = (0..rank).collect();
                order.swap(axis, (axis + 1) % rank);
                order.rotate_left(if rank > 2 { self.random.below(rank) } else { 0 });
                order.iter().zip(&ty.shape).for_each(|(&axis, &extent)| shape[axis] = extent);
                Kind::Trans(order)
            }
            7 => return Some(self.joined(ty, depth)),
            8 if ty.count() < self.most_elements => {
                shape.push(2);
                let pairs = self.value(&ty.shaped(&shape), depth);
                let halves = self.emit_all(Kind::Split, &[pairs], &[ty.clone(), ty.clone()], Vec::new());
                self.pool.extend(&halves);
                return Some(self.random.pick(&halves));
            }
            9 => {
                shape[axis] = self.extent(ty.count() / shape[axis]);
                let (source, indices) = (self.value(&ty.shaped(&shape), depth), self.value(&I32.of(&ty.shape), depth));
                let indices = self.with_number("arith.andi", indices, shape[axis] as i64 - 1);
                return Some(self.emit(Kind::Gather(axis), &[source, indices], ty.clone()));
            }
            _ => {
                shape = vec![1; 1 + self.random.below(3)];
                let favoured = self.random.below(shape.len());
                for _ in 0..ty.count().ilog2() {
                    let axis = if self.random.percent(30) { favoured } else { self.random.below(shape.len()) };
                    shape[axis] *= 2;
                }
                Kind::Reshape
            }
        };
        let source = self.value(&ty.shaped(&shape), depth);
        Some(self.emit(kind, &[source], ty.clone()))
    }

    /// Two values interleaved.
    fn joined(&mut self, ty: &Type, depth: usize) -> Id {
        let mut half = ty.shape.clone();
        let Some(last) = half.last_mut().filter(|last| **last > 1) else { return self.value(ty, depth) };
        *last /= 2;
        let sides = [self.value(&ty.shaped(&half), depth), self.value(&ty.shaped(&half), depth)];
        half.push(2);
        let pairs = self.emit(Kind::Join, &sides, ty.shaped(&half));
        self.emit(Kind::Reshape, &[pairs], ty.clone())
    }

    /// Repeats `value` along a new axis.
    pub(super) fn stretch(&mut self, value: Id, axis: usize, shape: &[usize]) -> Id {
        let mut ty = self.ty(value);
        if ty.shape.is_empty() {
            return self.splat(value, shape);
        }
        ty.shape.insert(axis, 1);
        let expanded = self.emit(Kind::ExpandDims(axis), &[value], ty);
        self.broadcast(expanded, shape)
    }

    pub(super) fn broadcast(&mut self, value: Id, shape: &[usize]) -> Id {
        let ty = self.ty(value);
        if ty.shape == shape { value } else { self.emit(Kind::Broadcast, &[value], ty.shaped(shape)) }
    }

    /// The index along `axis`, with extent 1 on the other axes.
    pub(super) fn range(&mut self, shape: &[usize], axis: usize) -> Id {
        let mut value = self.emit(Kind::Range { start: 0 }, &[], I32.of(&[shape[axis]]));
        for other in (0..shape.len()).filter(|&other| other != axis) {
            let mut ty = self.ty(value);
            ty.shape.insert(other, 1);
            value = self.emit(Kind::ExpandDims(other), &[value], ty);
        }
        value
    }

    pub(super) fn coordinate(&mut self, shape: &[usize], axis: usize) -> Id {
        let range = self.range(shape, axis);
        self.broadcast(range, shape)
    }
}
