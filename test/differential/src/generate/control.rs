//! Branches and loops.

use super::Generator;
use crate::ttir::{Fill, I1, I32, Id, Kind, Type};

impl Generator {
    /// An `if`, `for` or `while` that gives values of these types. With none, it holds a store.
    pub(super) fn control_flow(&mut self, types: &[Type], depth: usize) -> Vec<Id> {
        let mut types = types.to_vec();
        if !types.is_empty() && self.random.percent(35) {
            types.push(if self.random.percent(50) { types[0].clone() } else { self.any_type() });
        }
        let results = match self.random.below(10) {
            0..4 => self.branch(&types, depth),
            4..9 => {
                let starts: Vec<_> = types.iter().map(|ty| self.value(ty, depth / 2)).collect();
                self.count(&starts, |this, carried| this.trip(carried, depth))
            }
            _ => self.repeat(&types, depth),
        };
        self.pool.extend(&results);
        if results.len() > 1 {
            self.store(results[1]);
        }
        results
    }

    fn branch(&mut self, types: &[Type], depth: usize) -> Vec<Id> {
        let condition = if self.random.percent(50) {
            let (program, limit) = (self.program_number(), self.size(1, &[]));
            self.compare("slt", program, limit)
        } else {
            self.value(&I1.of(&[]), depth)
        };
        let blocks = [0, 1].map(|_| {
            self.block(&[], |this, _| {
                if this.random.percent(if types.is_empty() { 75 } else { 10 }) {
                    this.statement(depth.min(2));
                }
                types.iter().map(|ty| this.value(ty, depth)).collect()
            })
        });
        self.emit_all(Kind::If, &[condition], types, blocks.into())
    }

    /// The next values of those that a loop carries. They may feed each other.
    fn trip(&mut self, carried: &[Id], depth: usize) -> Vec<Id> {
        self.pool.extend(carried);
        if carried.is_empty() || self.random.percent(10) {
            self.statement(depth.min(2));
        }
        let next = |&old: &Id| {
            if self.random.percent(70) { self.extend(old, depth) } else { self.value(&self.ty(old), depth) }
        };
        carried.iter().map(next).collect()
    }

    pub(super) fn count(&mut self, starts: &[Id], body: impl FnOnce(&mut Self, &[Id]) -> Vec<Id>) -> Vec<Id> {
        let (first, step) = (self.random.pick(&[0, 0, 0, 1, 5]), self.random.pick(&[1, 1, 2, 16]));
        let end = first + step * self.random.pick(&[0, 1, 2, 2, 3, 3, 5]) - self.random.between(0, step - 1);
        let bounds = [self.size(first, &[]), self.size(end, &[]), self.number(I32.of(&[]), step)];
        let types: Vec<_> = bounds[..1].iter().chain(starts).map(|&id| self.ty(id)).collect();
        let block = self.block(&types, |this, arguments| {
            this.counters.push(arguments[0]);
            let yields = body(this, &arguments[1..]);
            this.counters.pop();
            yields
        });
        self.emit_all(Kind::For, &[&bounds, starts].concat(), &types[1..], vec![block])
    }

    /// A loop whose number of trips, up to three, comes from data.
    fn repeat(&mut self, types: &[Type], depth: usize) -> Vec<Id> {
        let trips = self.value(&I32.of(&[]), depth / 2);
        let mut starts = vec![self.with_number("arith.andi", trips, 3)];
        starts.extend(types.iter().map(|ty| self.value(ty, depth / 2)));
        let types: Vec<_> = starts.iter().map(|&id| self.ty(id)).collect();
        let before = self.block(&types, |this, arguments| {
            let zero = this.number(I32.of(&[]), 0);
            [&[this.compare("sgt", arguments[0], zero)], arguments].concat()
        });
        let after = self.block(&types, |this, arguments| {
            this.counters.push(arguments[0]);
            let carried = this.trip(&arguments[1..], depth);
            this.counters.pop();
            [vec![this.with_number("arith.subi", arguments[0], 1)], carried].concat()
        });
        self.emit_all(Kind::While, &starts, &types, vec![before, after]).split_off(1)
    }

    /// A loop that only accumulates loads with `name`. It may carry their pointers too.
    pub(super) fn accumulation(&mut self, ty: &Type, name: &'static str) -> Id {
        let start = if self.random.percent(70) { self.number(ty.clone(), 0) } else { self.small(ty, 0) };
        if ty.scalar == I1 || self.random.percent(60) {
            return self.count(&[start], |this, carried| {
                let next = this.load_small(ty);
                vec![this.arithmetic(name, &[carried[0], next])]
            })[0];
        }
        let pointers = self.input_pointers(ty, Fill::Small, 0);
        self.count(&[start, pointers], |this, carried| {
            let next = this.load_from(carried[1], 0);
            let step = this.random.pick(&[1, 16, ty.count() as i64]);
            let step = this.size(step, &ty.shape);
            vec![this.arithmetic(name, &[carried[0], next]), this.advance(carried[1], step)]
        })[0]
    }
}
