//! Branches and loops. One that guards an access becomes a mask, and any other in a lifted body becomes a `Map`.

use super::syntax::{Body, Node};
use super::{Binding, Reader, not_a_form};
use crate::error::Result;
use crate::tile::{Binary, Block, OpKind, Type, Value};

fn is_access(node: &Node<'_>) -> bool {
    matches!(node.name(), "memref.load" | "memref.store" | "llvm.load" | "llvm.store")
        || matches!(node.name(), "llvm.atomicrmw" | "llvm.cmpxchg")
}

/// Whether an `scf.if` is the mask of one access, and does nothing else.
fn is_mask(node: Node<'_>) -> bool {
    let is_free = |node: &Node<'_>| matches!(node.name(), "scf.yield" | "arith.constant" | "llvm.extractvalue");
    let bodies = node.bodies();
    let mut work = bodies.iter().flat_map(|body| body.nodes()).filter(|node| !is_free(node));
    work.next().is_some_and(|node| is_access(&node)) && work.next().is_none()
}

/// Whether an op has a part that a `Map` cannot hold.
fn needs_all_lanes(node: Node<'_>) -> bool {
    let mut found = false;
    node.walk(&mut |inner| {
        found |= is_access(&inner) || matches!(inner.name(), "vector.print" | "tensor.extract" | "linalg.index");
    });
    found
}

impl<'a> Reader<'a> {
    pub(super) fn control_flow(&mut self, node: Node<'a>) -> Result<Vec<Value>> {
        let (is_lifted, is_masked) = (!self.lanes.shape.is_empty(), self.lanes.mask.is_some());
        match node.name() {
            "scf.if" if is_masked || is_mask(node) || is_lifted && needs_all_lanes(node) => self.masked(node),
            _ if is_masked => Err(not_a_form("a loop cannot be under the mask of an access")),
            _ if is_lifted => self.map(node),
            "scf.if" => self.branch(node),
            "scf.for" => self.counted_loop(node),
            _ => self.while_loop(node),
        }
    }

    /// Reads both sides of an `scf.if` for all lanes, with their effects masked.
    fn masked(&mut self, node: Node<'a>) -> Result<Vec<Value>> {
        let (condition, then) = (self.value(node.operand(0))?, node.body(0)?);
        let opposite = self.builder.not(condition);
        let others = match node.bodies().get(1) {
            Some(&otherwise) => self.under(opposite, |reader| reader.body(otherwise))?,
            None => Vec::new(),
        };
        let is_alone = is_mask(node) && self.lanes.mask.is_none();
        let gives = |name: &str| {
            then.nodes().find(|inner| is_alone && inner.name().ends_with(name) && inner.results() == then.yields())
        };
        if let (Some(load), &[other]) = (gives(".load"), &others[..]) {
            self.builder.origin = load.origin();
            if then.nodes().count() == 2 {
                return self.under(condition, |reader| Ok(vec![reader.load(load, Some(other))?]));
            }
        }
        let values = self.under(condition, |reader| reader.body(then))?;
        let is_atomic = gives(".atomicrmw")
            .or_else(|| gives(".extractvalue"))
            .is_some_and(|_| then.nodes().any(|inner| matches!(inner.name(), "llvm.atomicrmw" | "llvm.cmpxchg")));
        let merge = |(value, other)| match self.builder.constant_bits(other) {
            // That is what an atomic gives in the lanes that are masked off.
            Some(0) if is_atomic => value,
            _ => self.builder.select(condition, value, other),
        };
        let merged: Vec<_> = values.into_iter().zip(others).map(merge).collect();
        let shapes = node.results().into_iter().map(|result| Ok(result.ty().tile()?.shape));
        merged
            .into_iter()
            .zip(shapes)
            .map(|(value, shape): (_, Result<_>)| Ok(self.builder.splat(value, &shape?)))
            .collect()
    }

    fn under<T>(&mut self, condition: Value, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.lanes.mask;
        self.lanes.mask = Some(outer.map_or(condition, |outer| self.builder.binary(Binary::And, outer, condition)));
        let outcome = read(self);
        self.lanes.mask = outer;
        outcome
    }

    /// Runs the op in each lane, on the tiles that it uses from the body around it.
    fn map(&mut self, node: Node<'a>) -> Result<Vec<Value>> {
        if needs_all_lanes(node) {
            return Err(not_a_form("a loop in an element-wise body can only compute and assert"));
        }
        let (mut captured, mut operands) = (Vec::new(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        node.walk(&mut |inner| {
            for ssa in inner.operands() {
                if let Some(&Binding::Value(value)) = self.bindings.get(&ssa)
                    && !ssa.ty().is_shaped()
                    && !self.builder.type_of(value).is_scalar()
                    && seen.insert(ssa)
                {
                    captured.push(ssa);
                    operands.push(value);
                }
            }
        });
        if operands.is_empty() {
            return self.lift(&[], |reader| reader.control_flow(node));
        }
        let body = self.scalar_block(&operands, |reader, arguments| {
            reader.bind_all(&captured, arguments)?;
            reader.control_flow(node)
        })?;
        self.bind_all(&captured, &operands)?;
        let lanes = |ty: Type| Type { shape: self.lanes.shape.clone(), ..ty };
        let types: Vec<_> = self.types(&body.yields).into_iter().map(lanes).collect();
        Ok(self.builder.push(OpKind::Map { operands, body }, types))
    }

    fn branch(&mut self, node: Node<'a>) -> Result<Vec<Value>> {
        let (condition, bodies) = (self.value(node.operand(0))?, node.bodies());
        if let Some(bits) = self.builder.constant_bits(condition) {
            return bodies.get(usize::from(bits == 0)).map_or(Ok(Vec::new()), |&taken| self.body(taken));
        }
        let then = self.block(node.body(0)?, Vec::new())?;
        let otherwise = bodies.get(1).map_or(Ok(Block::default()), |&body| self.block(body, Vec::new()))?;
        let types = self.types(&then.yields);
        Ok(self.builder.push(OpKind::If { condition, then, otherwise }, types))
    }

    fn counted_loop(&mut self, node: Node<'a>) -> Result<Vec<Value>> {
        if node.attribute("unsignedCmp").is_some() {
            return Err(not_a_form("an scf.for must compare its counter as signed"));
        }
        let mut operands = self.values(&node.operands())?;
        let body = self.block(node.body(0)?, self.types(&operands[2..]))?;
        let starts = operands.split_off(3);
        let types = self.types(&starts);
        Ok(self
            .builder
            .push(OpKind::For { lower: operands[0], upper: operands[1], step: operands[2], starts, body }, types))
    }

    fn while_loop(&mut self, node: Node<'a>) -> Result<Vec<Value>> {
        let starts = self.values(&node.operands())?;
        let before = self.block(node.body(0)?, self.types(&starts))?;
        let types = self.types(&before.yields[1..]);
        let after = self.block(node.body(1)?, types.clone())?;
        Ok(self.builder.push(OpKind::While { starts, before, after }, types))
    }

    fn block(&mut self, body: Body<'a>, types: Vec<Type>) -> Result<Block> {
        let arguments = self.builder.open(types);
        let yields = self.body_with(body, &arguments)?;
        Ok(self.builder.close(yields))
    }
}
