//! Element-wise work: scalar ops over a thread's registers, and the blocks of maps and combiners.

use super::{Lowering, Tile};
use crate::error::Result;
use crate::gpu::lane::{Kind, Pure, Reg};
use crate::tile::{Accuracy, Assembly, Binary, Block, Cast, Element, IntPredicate, Math, Op, OpKind, ScalarOp, Value};
use std::collections::HashMap;

/// Whether the block is only arithmetic, so that it may run on values that are then thrown away.
pub(super) fn is_plain(block: &Block) -> bool {
    block.ops.iter().all(|op| match &op.kind {
        OpKind::Apply { op, .. } => !matches!(op, ScalarOp::Binary(binary, _) if binary.is_integer_division()),
        kind => matches!(kind, OpKind::Constant(_)),
    })
}

impl Lowering<'_> {
    pub(super) fn apply_to_tiles(&mut self, op: &ScalarOp, operands: &[Tile], element: Element) -> Tile {
        let count = operands.first().map_or(1, Vec::len);
        let op = &self.honoring_determinism(op);
        if let Some(tile) = self.expand(op, operands, element) {
            return tile;
        }
        let at = |register: usize| operands.iter().map(move |tile| tile[register]);
        let width = self.packed_width(op, operands, element).min(1 << count.trailing_zeros());
        if width > 1 {
            let group = |first| (first..first + width).flat_map(at).collect::<Vec<_>>();
            let kind = Kind::Pure(Pure::Scalar(op.clone()));
            return (0..count)
                .step_by(width)
                .flat_map(|first| self.b.emit(kind.clone(), group(first), &vec![element; width]))
                .collect();
        }
        (0..count).map(|register| self.b.apply(op, &at(register).collect::<Vec<_>>(), element)).collect()
    }

    fn honoring_determinism(&self, op: &ScalarOp) -> ScalarOp {
        match *op {
            ScalarOp::Binary(binary, Accuracy::Triton) if self.deterministic => {
                ScalarOp::Binary(binary, Accuracy::Full)
            }
            ScalarOp::Math(Math::Sqrt, _) if self.deterministic => ScalarOp::Math(Math::Sqrt, Accuracy::Full),
            _ => op.clone(),
        }
    }

    /// How many of `op` are best done together: by one instruction, or into one register.
    fn packed_width(&self, op: &ScalarOp, operands: &[Tile], element: Element) -> usize {
        match op {
            ScalarOp::Binary(Binary::AddF | Binary::SubF | Binary::MulF, _) | ScalarOp::Math(Math::Fma, _)
                if self.has_pairs(element) =>
            {
                2
            }
            ScalarOp::Cast(Cast::TruncF) if self.b.element(operands[0][0]) == Element::F32 => 2,
            ScalarOp::Math(Math::Exp | Math::Exp2, _) | ScalarOp::Binary(Binary::DivF, _)
                if element == Element::F32 && self.chip.packed_f32 =>
            {
                2
            }
            ScalarOp::ToFp8(_) | ScalarOp::FromFp8(_) => 4,
            _ => 1,
        }
    }

    pub(super) fn has_pairs(&self, element: Element) -> bool {
        match element {
            Element::F16 => true,
            Element::BF16 => self.chip.packed_bf16 || self.chip.packed_f32,
            _ => element == Element::F32 && self.chip.packed_f32,
        }
    }

    /// Says `op` in terms of others, where that is faster or the chips lack it.
    fn expand(&mut self, op: &ScalarOp, operands: &[Tile], element: Element) -> Option<Tile> {
        let count = operands.first()?.len();
        let mut splat = |bits: u64| vec![self.b.constant(element, bits); count];
        Some(match (op, element) {
            (ScalarOp::Math(Math::AbsF | Math::CopySign | Math::Fma, _), _) => return None,
            (ScalarOp::Math(..) | ScalarOp::Binary(Binary::DivF | Binary::RemF, _), Element::F16 | Element::BF16) => {
                let wide: Vec<_> = operands.iter().map(|tile| self.cast(Cast::ExtF, tile, Element::F32)).collect();
                let result = self.apply_to_tiles(op, &wide, Element::F32);
                self.cast(Cast::TruncF, &result, element)
            }
            // Most chips go through f32, which must then be exact.
            (&ScalarOp::Cast(cast @ (Cast::SIToFP | Cast::UIToFP)), Element::BF16) => {
                let short = operands[0].iter().map(|&integer| self.shortened(integer, cast == Cast::SIToFP)).collect();
                let exact = self.cast(cast, &short, Element::F32);
                self.cast(Cast::TruncF, &exact, element)
            }
            (ScalarOp::Math(Math::Rsqrt, _), _) if self.deterministic => {
                let ones = splat(if element == Element::F32 { 1_f32.to_bits().into() } else { 1_f64.to_bits() });
                let roots = self.apply_to_tiles(&ScalarOp::Math(Math::Sqrt, Accuracy::Full), operands, element);
                self.apply_to_tiles(&Binary::DivF.into(), &[ones, roots], element)
            }
            (ScalarOp::Math(Math::Exp, Accuracy::Triton), Element::F32) => {
                let factor = splat(std::f32::consts::LOG2_E.to_bits().into());
                let scaled = self.apply_to_tiles(&Binary::MulF.into(), &[operands[0].clone(), factor], element);
                self.apply_to_tiles(&ScalarOp::Math(Math::Exp2, Accuracy::Full), &[scaled], element)
            }
            (ScalarOp::Binary(Binary::DivF, Accuracy::Triton), Element::F32) if self.shares_divisors(&operands[1]) => {
                self.divide_by_reciprocal(&operands[0], &operands[1])?
            }
            _ => return None,
        })
    }

    /// An integer that f32 holds, and that rounds to the same bf16. Low bits that could only break a tie become one.
    fn shortened(&mut self, integer: Reg, is_signed: bool) -> Reg {
        const F32_DIGITS: u32 = 24;
        /// Those of bf16, and the two below them that decide its rounding.
        const KEPT_DIGITS: u32 = 10;
        let (element, mut short) = (self.b.element(integer), integer);
        for digits in (F32_DIGITS..element.bits()).step_by((F32_DIGITS - KEPT_DIGITS) as usize) {
            let low_bits = (1 << (digits - KEPT_DIGITS)) - 1;
            let low = self.b.with_constant(Binary::And, integer, low_bits);
            let carried = self.b.with_constant(Binary::AddI, low, low_bits);
            let merged = self.b.binary(Binary::Or, integer, carried);
            let folded = self.b.with_constant(Binary::And, merged, !low_bits);
            let biased = self.b.with_constant(Binary::AddI, integer, i64::from(is_signed) << digits);
            let end = self.b.constant(element, 1 << (digits + u32::from(is_signed)));
            let fits = self.b.compare(IntPredicate::Ult, biased, end);
            short = self.b.select(fits, short, folded);
        }
        short
    }

    pub(super) fn cast(&mut self, cast: Cast, tile: &Tile, element: Element) -> Tile {
        self.apply_to_tiles(&ScalarOp::Cast(cast), std::slice::from_ref(tile), element)
    }

    /// A thread with fewer elements than a pack repeats them.
    pub(super) fn inline_assembly(&mut self, op: &Op, assembly: &Assembly, operands: &[Value]) -> Result<Vec<Tile>> {
        let (layout, pack) = (self.plan.of_op(op), assembly.pack);
        let (operands, count) = (self.tiles(operands, layout)?, layout.registers());
        let types: Vec<_> = op.results.iter().flat_map(|&result| vec![self.kernel.element(result); pack]).collect();
        let mut results = vec![Tile::new(); op.results.len()];
        for first in (0..count).step_by(pack) {
            let packs = operands.iter().flat_map(|tile| tile[first..].iter().copied().cycle().take(pack));
            let made = self.b.emit(Kind::Assembly(Box::new(assembly.clone())), packs.collect::<Vec<_>>(), &types);
            results.iter_mut().zip(made.chunks(pack)).for_each(|(tile, made)| tile.extend(&made[..pack.min(count)]));
        }
        Ok(results)
    }

    /// Runs a block of scalars on each of `count` registers of `arguments`.
    pub(super) fn for_each_element(&mut self, block: &Block, arguments: &[Tile], count: usize) -> Result<Vec<Tile>> {
        if is_plain(block) {
            return self.on_whole_tiles(block, arguments, count);
        }
        let outer = std::mem::replace(&mut self.per_element, true);
        let mut results = vec![Tile::new(); block.yields.len()];
        for register in 0..count {
            self.hold(&block.arguments, arguments.iter().map(|tile| vec![tile[register]]).collect());
            self.block(block)?;
            for (result, &value) in results.iter_mut().zip(&block.yields) {
                result.push(self.scalar(value)?);
            }
        }
        self.per_element = outer;
        Ok(results)
    }

    /// Goes op by op, so that neighbours share packed instructions.
    fn on_whole_tiles(&mut self, block: &Block, arguments: &[Tile], count: usize) -> Result<Vec<Tile>> {
        let mut local: HashMap<_, _> = block.arguments.iter().copied().zip(arguments.iter().cloned()).collect();
        let read = |this: &mut Self, local: &HashMap<_, Tile>, values: &[_]| -> Result<Vec<Tile>> {
            let read_one =
                |value| local.get(value).map_or_else(|| Ok(vec![this.scalar(*value)?; count]), |tile| Ok(tile.clone()));
            values.iter().map(read_one).collect()
        };
        for op in &block.ops {
            if let OpKind::Apply { op: scalar, operands } = &op.kind {
                if let ScalarOp::Call(name) = scalar {
                    self.note_call(name, op);
                }
                let operands = read(self, &local, operands)?;
                let mut result = self.apply_to_tiles(scalar, &operands, self.kernel.element(op.results[0]));
                result.resize(count, result[0]);
                local.insert(op.results[0], result);
            }
        }
        read(self, &local, &block.yields)
    }

    pub(super) fn combine(&mut self, combiner: &Block, first: &[Tile], second: &[Tile]) -> Result<Vec<Tile>> {
        self.for_each_element(combiner, &[first, second].concat(), first[0].len())
    }

    /// Combines where `valid` holds, and keeps `second` elsewhere. A combiner with effects sees real elements only.
    pub(super) fn combine_where(
        &mut self,
        valid: &[Reg],
        combiner: &Block,
        first: &[Tile],
        second: &[Tile],
    ) -> Result<Vec<Tile>> {
        let mut results = second.to_vec();
        if valid.iter().all(|&flag| self.b.program.constant(flag) == Some(0)) {
            return Ok(results);
        } else if is_plain(combiner) {
            let combined = self.combine(combiner, first, second)?;
            return Ok(self.select_tiles(valid, &combined, second));
        }
        for (register, &flag) in valid.iter().enumerate() {
            let [left, right] =
                [first, second].map(|side| side.iter().map(|tile| vec![tile[register]]).collect::<Vec<_>>());
            let chosen = self.when(flag, right.concat(), |this| Ok(this.combine(combiner, &left, &right)?.concat()))?;
            results.iter_mut().zip(chosen).for_each(|(tile, reg)| tile[register] = reg);
        }
        Ok(results)
    }

    pub(super) fn select_tiles(&mut self, conditions: &[Reg], first: &[Tile], second: &[Tile]) -> Vec<Tile> {
        let mut select =
            |a: &Tile, b: &Tile| (0..a.len()).map(|at| self.b.select(conditions[at], a[at], b[at])).collect();
        first.iter().zip(second).map(|(a, b)| select(a, b)).collect()
    }
}
