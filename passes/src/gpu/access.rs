//! What the facts say about one memory access: its contiguous run, its width, its bound and its tiling.

use super::facts::Facts;
use super::sources::Sources;
use super::streams::Streams;
use crate::tile::{Access, Binary, Cast, Element, Eviction, IntPredicate, Kernel, Op, OpKind, ScalarOp, Value};
use std::collections::HashSet;

/// The widest load or store.
pub const VECTOR_BYTES: u32 = 16;

/// A kernel, with what is known of it before it is laid out.
pub struct Analysis<'a> {
    pub kernel: &'a Kernel,
    pub sources: Sources<'a>,
    pub facts: Facts,
    /// The results of the loads that only warm the cache.
    pub prefetches: HashSet<Value>,
    pub streams: Streams,
    /// Whether the kernel loads a buffer twice, and asks to keep it in the cache in between.
    pub keeps_input_cached: bool,
}

/// A mask that is true just where the offset, less the first element's, is under `(end - first) * pitch`.
pub struct Bound {
    pub first: Value,
    pub end: Value,
    pub pitch: i64,
    /// One more than the most that `first` rises within the tile.
    pub extent: i64,
    /// What must also hold. Each is the same for the whole tile.
    pub conditions: Vec<Value>,
}

/// Offsets that fill a block of the tile's own size. Two accesses with one tiling touch an address from one position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiling {
    run: Vec<usize>,
    element_bytes: u32,
    /// The terms of the first offset that the tile's size may not divide.
    residue: Vec<Value>,
    /// The depth of the innermost loop in which `residue` may change.
    pub loop_depth: u32,
}

impl<'a> Analysis<'a> {
    pub fn new(kernel: &'a Kernel, prefetches: HashSet<Value>, streams: Streams) -> Self {
        let (sources, mut kept, mut keeps_input_cached) = (Sources::new(kernel), HashSet::new(), false);
        kernel.body.walk(&mut |op| {
            if let OpKind::Load { access, .. } = &op.kind
                && !prefetches.contains(&op.results[0])
            {
                keeps_input_cached |= kept.contains(&access.buffer);
                kept.extend((access.eviction == Eviction::Last).then_some(access.buffer));
            }
        });
        Self { kernel, facts: Facts::new(kernel, &sources), sources, prefetches, streams, keeps_input_cached }
    }

    /// The type of the elements that a load, store or atomic moves.
    pub fn moved(&self, op: &Op) -> Element {
        match op.kind {
            OpKind::Store { value, .. } | OpKind::Atomic { value, .. } => self.kernel.type_of(value).element,
            _ => self.kernel.type_of(op.results[0]).element,
        }
    }

    /// The index bits of an element-wise op.
    pub fn op_bits(&self, op: &Op) -> usize {
        let values = op.kind.operands().into_iter().chain(op.results.iter().copied());
        values.map(|value| self.sources.bits(value)).max().unwrap_or(0)
    }

    /// The index bits along which the access moves by one element, two elements, and so on.
    pub fn run(&self, access: &Access, element: Element) -> Vec<usize> {
        match element.bytes().checked_rem(access.scale) {
            Some(0) => self.facts.of(access.offset).run((element.bytes() / access.scale).into()),
            _ => Vec::new(),
        }
    }

    /// The start of the run that one aligned instruction, under one mask bit, can move.
    pub fn vector(&self, access: &Access, element: Element) -> Vec<usize> {
        let mut run = self.run(access, element);
        run.truncate((VECTOR_BYTES / element.bytes()).ilog2() as usize);
        let base_zeros =
            access.buffer.map_or(64, |buffer| self.kernel.parameters[buffer].divisibility.trailing_zeros());
        loop {
            let offset_zeros = self.facts.of(access.offset).zeros_where(|bit| run.contains(&bit));
            let zeros = base_zeros.min(offset_zeros + access.scale.trailing_zeros());
            let aligned = zeros >= element.bytes().ilog2() + run.len() as u32;
            let whole =
                access.mask.is_none_or(|mask| run.iter().all(|&bit| self.facts.of(mask).is_constant_along(bit)));
            if (aligned && whole) || run.pop().is_none() {
                return run;
            }
        }
    }

    pub fn bound(&self, access: &Access) -> Option<Bound> {
        let mut mask = access.mask?;
        let mut followed: Vec<usize> = (0..self.sources.bits(mask)).collect();
        let mut conditions = Vec::new();
        let is_uniform = |value: Value| self.facts.of(value).varying() == 0 && self.sources.is_free(value);
        loop {
            if let Some((source, bits)) = self.sources.viewed(mask) {
                (mask, followed) = (source, bits.iter().map(|&bit| followed[bit]).collect());
            } else if let Some((ScalarOp::Binary(Binary::And, _), &[a, b])) = self.sources.applied(mask)
                && is_uniform(a) != is_uniform(b)
            {
                conditions.push(if is_uniform(a) { a } else { b });
                mask = if is_uniform(a) { b } else { a };
            } else {
                break;
            }
        }
        let (first, end) = match self.sources.applied(mask)? {
            (ScalarOp::CmpI(IntPredicate::Slt), &[first, end]) | (ScalarOp::CmpI(IntPredicate::Sgt), &[end, first]) => {
                (first, end)
            }
            _ => return None,
        };
        let (rising, offset) = (self.facts.of(first), self.facts.of(access.offset));
        let run = rising.run(1);
        let pitch = offset.step(followed[*run.first()?])?;
        let simple = (0..followed.len()).all(|bit| {
            self.facts.of(end).is_constant_along(bit) && (run.contains(&bit) || rising.is_constant_along(bit))
        });
        let in_step = run.iter().enumerate().all(|(place, &bit)| offset.step(followed[bit]) == Some(pitch << place));
        let across = (0..offset.steps.len()).filter(|bit| !run.iter().any(|&own| followed[own] == *bit));
        let row_span = across.map(|bit| offset.step(bit).filter(|&step| step >= 0)).sum::<Option<i64>>()?;
        let cannot_wrap = rising.zeros_where(|_| true) >= run.len() as u32;
        let usable = self.sources.is_free(mask) && self.kernel.type_of(first).element.bits() >= 32;
        (simple && in_step && row_span < pitch && cannot_wrap && usable).then_some(Bound {
            first,
            end,
            pitch,
            extent: 1 << run.len(),
            conditions,
        })
    }

    pub fn tiling(&self, access: &Access, element: Element, bits: usize) -> Option<Tiling> {
        let run = self.run(access, element);
        if run.len() != bits || access.scale != element.bytes() {
            return None;
        }
        let (mut terms, mut residue) = (vec![access.offset], Vec::new());
        for _ in 0..64 {
            let Some(term) = terms.pop() else {
                residue.sort();
                let loop_depth = residue.iter().map(|&term| self.sources.loop_depth(term)).max().unwrap_or(0);
                return Some(Tiling { run, element_bytes: element.bytes(), residue, loop_depth });
            };
            let wide = |value: &Value| self.kernel.type_of(*value).element.bits() >= 32;
            match (self.sources.applied(term), self.sources.viewed(term)) {
                _ if self.facts.of(term).zeros_where(|_| true) >= bits as u32 => {}
                (Some((ScalarOp::Binary(Binary::AddI, _) | ScalarOp::Cast(Cast::ExtSI), parts)), _)
                    if parts.iter().all(wide) =>
                {
                    terms.extend(parts);
                }
                (_, Some((source, _))) => terms.push(source),
                _ => residue.push(term),
            }
        }
        None
    }
}
