//! The parts of ops and blocks, for code that treats every op alike.

use super::{Access, AtomicUpdate, Block, Dot, Op, OpKind, PrintPiece, ScalarOp, Value};
use crate::scalar::{Column, classify};

impl Block {
    /// For each operand of a combiner, the one op that combines it, if there is such an op.
    pub fn columns(&self) -> Vec<Option<Column>> {
        classify(&self.arguments, &self.yields, |value| match &self.ops.iter().find(|op| op.results == [value])?.kind {
            OpKind::Apply { op, operands } => Some((op.clone(), &operands[..])),
            _ => None,
        })
    }

    /// Visits every op, nested ones too, each before those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        self.ops.iter().for_each(|op| op.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Op)) {
        for op in &mut self.ops {
            visit(op);
            op.kind.blocks_mut().into_iter().for_each(|block| block.walk_mut(visit));
        }
    }
}

impl Op {
    /// Visits the op, and then those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        visit(self);
        self.kind.blocks().into_iter().for_each(|block| block.walk(visit));
    }

    /// What the op reads, and what its own blocks yield.
    pub fn reads(&self) -> Vec<Value> {
        let yields = self.kind.blocks().into_iter().flat_map(|block| block.yields.iter().copied());
        self.kind.operands().into_iter().chain(yields).collect()
    }
}

/// What an op does besides giving its results, and besides what its blocks do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It keeps its place among the ops that act, and may be dropped.
    Reads,
    Acts,
}

/// Defines the accessors of an op's parts twice, shared and mutable, from one list.
macro_rules! parts {
    ($operands:ident, $blocks:ident, $($mutable:tt)?) => {
        /// The values that the op reads itself, without those that its blocks read.
        fn $operands(& $($mutable)? self) -> Vec<& $($mutable)? Value> {
            let mut all = Vec::new();
            match self {
                Self::Constant(_) | Self::Table(_) | Self::Parameter(_) | Self::Iota { .. } => {}
                Self::ProgramId(_) | Self::ProgramCount(_) | Self::Barrier | Self::Pace(_) => {}
                Self::Apply { operands, .. } | Self::Map { operands, .. } => all.extend(operands),
                Self::Assembly { operands, .. } => all.extend(operands),
                Self::View { source, .. } | Self::Reshape(source) => all.push(source),
                Self::Hint { source, .. } | Self::Slice { source, .. } => all.push(source),
                Self::Dot(Dot { left, right, start, .. }) => all.extend([left, right, start]),
                Self::Prefetch { access: Access { offset, mask, .. }, .. } => {
                    all.extend(std::iter::once(offset).chain(mask));
                }
                Self::Fetch { access: Access { offset, mask, .. }, slot, .. } => {
                    all.extend([offset, slot].into_iter().chain(mask));
                }
                Self::Fetched { slot, .. } => all.push(slot),
                Self::Gather { source, indices } => all.extend(std::iter::once(source).chain(indices)),
                Self::Reduce { inputs, .. } | Self::Scan { inputs, .. } => all.extend(inputs),
                Self::Fold { inputs, start, .. } => {
                    for (input, _) in inputs {
                        all.push(input);
                    }
                    all.push(start);
                }
                Self::Load { access: Access { offset, mask, .. }, other } => {
                    all.extend(std::iter::once(offset).chain(mask).chain(other));
                }
                Self::Store { access: Access { offset, mask, .. }, value } => {
                    all.extend([offset, value].into_iter().chain(mask));
                }
                Self::Atomic { access: Access { offset, mask, .. }, update, value, .. } => {
                    all.extend([offset, value].into_iter().chain(mask));
                    if let AtomicUpdate::CompareExchange { expected } = update {
                        all.push(expected);
                    }
                }
                Self::Assert { condition, .. } | Self::Assume(condition) | Self::If { condition, .. } => {
                    all.push(condition);
                }
                Self::Print { pieces, mask } => {
                    for piece in pieces {
                        if let PrintPiece::Number(value, _) = piece {
                            all.push(value);
                        }
                    }
                    all.extend(mask);
                }
                Self::For { lower, upper, step, starts, .. } => {
                    all.extend([lower, upper, step].into_iter().chain(starts));
                }
                Self::While { starts, .. } => all.extend(starts),
            }
            all
        }

        pub fn $blocks(& $($mutable)? self) -> Vec<& $($mutable)? Block> {
            match self {
                Self::Map { body, .. } | Self::For { body, .. } | Self::Fold { step: body, .. } => vec![body],
                Self::Reduce { combiner, .. } | Self::Scan { combiner, .. } => vec![combiner],
                Self::If { then, otherwise, .. } => vec![then, otherwise],
                Self::While { before, after, .. } => vec![before, after],
                Self::Constant(_) | Self::Table(_) | Self::Parameter(_) | Self::Iota { .. } => Vec::new(),
                Self::ProgramId(_) | Self::ProgramCount(_) | Self::Apply { .. } | Self::Dot(_) => Vec::new(),
                Self::View { .. } | Self::Reshape(_) | Self::Hint { .. } | Self::Slice { .. } => Vec::new(),
                Self::Gather { .. } | Self::Load { .. } | Self::Store { .. } | Self::Prefetch { .. } => Vec::new(),
                Self::Atomic { .. } | Self::Barrier | Self::Assert { .. } | Self::Print { .. } => Vec::new(),
                Self::Assume(_) | Self::Fetch { .. } | Self::Fetched { .. } | Self::Pace(_) => Vec::new(),
                Self::Assembly { .. } => Vec::new(),
            }
        }
    };
}

impl OpKind {
    parts!(operand_slots, blocks,);
    parts!(operand_slots_mut, blocks_mut, mut);

    /// The values that the op reads itself, without those that its blocks read.
    pub fn operands(&self) -> Vec<Value> {
        self.operand_slots().into_iter().copied().collect()
    }

    pub fn replace_operands(&mut self, mut replace: impl FnMut(Value) -> Value) {
        for slot in self.operand_slots_mut() {
            *slot = replace(*slot);
        }
    }

    pub fn effect(&self) -> Effect {
        use OpKind::*;
        match self {
            Load { access, .. } if !access.is_observable() => Effect::Reads,
            Load { .. } | Store { .. } | Prefetch { .. } | Atomic { .. } | Barrier => Effect::Acts,
            Assert { .. } | Print { .. } | Assume(_) | Fetch { .. } | Pace(_) => Effect::Acts,
            Assembly { assembly, .. } if !assembly.is_pure => Effect::Acts,
            Assembly { .. } => Effect::None,
            Fetched { .. } => Effect::Reads,
            Constant(_) | Table(_) | Parameter(_) | ProgramId(_) | ProgramCount(_) | Iota { .. } => Effect::None,
            Apply { .. } | View { .. } | Reshape(_) | Hint { .. } | Slice { .. } | Gather { .. } => Effect::None,
            Map { .. } | Reduce { .. } | Scan { .. } | Dot(_) | Fold { .. } => Effect::None,
            If { .. } | For { .. } | While { .. } => Effect::None,
        }
    }

    /// Whether it gives one value, each element of which is cheap to compute alone.
    pub fn is_arithmetic(&self) -> bool {
        use OpKind::*;
        match self {
            Apply { op, .. } => !matches!(op, ScalarOp::Call(_) | ScalarOp::Math(..)),
            Constant(_) | Iota { .. } | View { .. } | Reshape(_) | Hint { .. } => true,
            kind => matches!(kind, Parameter(_) | ProgramId(_) | ProgramCount(_)),
        }
    }

    /// Whether its blocks work on tiles. Those of other ops work on single elements.
    pub fn is_control_flow(&self) -> bool {
        self.is_loop() || matches!(self, Self::If { .. })
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::For { .. } | Self::While { .. })
    }

    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load { access, .. } | Self::Store { access, .. } | Self::Atomic { access, .. } => Some(access),
            Self::Prefetch { access, .. } | Self::Fetch { access, .. } => Some(access),
            _ => None,
        }
    }
}
