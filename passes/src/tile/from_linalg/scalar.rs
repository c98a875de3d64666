//! The `arith` and `math` ops, and calls.

use super::{Kind, Node, Reader, not_a_form};
use crate::error::Result;
use crate::tile::{Assembly, Binary, Cast, Element, FloatPredicate, OpKind, ScalarOp, Type, Value};

impl Reader<'_> {
    pub(super) fn scalar(&mut self, node: &Node) -> Result<Vec<Value>> {
        let kind = &node.kind;
        let refusal = || not_a_form(format!("`{kind}` is not supported here"));
        let is_scalar_op = matches!(kind.dialect(), "arith" | "math") || node.is(Kind::Call);
        let first = node.results.first().copied().filter(|_| is_scalar_op).ok_or_else(refusal)?;
        let (ty, whole) = (self.tile_type(first)?, self.ty(first));
        if whole.is_shaped() && (self.lanes.is_body() || !whole.is_tensor() || node.is(Kind::Call)) {
            return Err(refusal());
        } else if node.is(Kind::Constant) {
            return Ok(vec![self.constant(node, ty)?]);
        }
        let only_moves_bits = node.is(ScalarOp::Select) || node.is(Cast::Bitcast);
        if !only_moves_bits && node.operands.iter().chain([&first]).any(|&ssa| self.ty(ssa).element().is_fp8()) {
            return Err(not_a_form(format!("`{kind}` cannot work on an fp8 type")));
        }
        let narrows = self.is_fused && !self.lanes.shape.is_empty();
        let operands = self.values(&node.operands)?;
        let operands = if narrows { self.narrowed(operands) } else { operands };
        let elements: Vec<_> = operands.iter().map(|&operand| self.builder.element_of(operand)).collect();
        let results = match (kind, &operands[..]) {
            (Kind::Call, _) if self.lanes.mask.is_some() => return Err(not_a_form("a call cannot be masked")),
            (Kind::Call, _) if node.operands.iter().all(|&operand| !self.ty(operand).is_shaped()) => {
                vec![self.builder.call(node.text("callee").to_owned(), &operands, ty.element)]
            }
            (Kind::IndexCast, &[source]) => vec![self.builder.resize(source, ty.element, Cast::ExtSI)],
            (Kind::IndexCastUI, &[source]) => vec![self.builder.resize(source, ty.element, Cast::ExtUI)],
            (Kind::MulExtended, &[left, right]) => vec![
                self.builder.binary(Binary::MulI, left, right),
                self.builder.apply(ScalarOp::MulHighUI, &operands, ty.element),
            ],
            (Kind::IsNan, &[x]) => vec![self.builder.apply(ScalarOp::CmpF(FloatPredicate::Uno), &[x, x], Element::I1)],
            // Rounding mode 0 is to nearest, ties to even.
            (Kind::Scalar(op), _) if op.takes(&elements, ty.element) && !node.flag("roundingmode") => {
                vec![self.builder.apply(op.clone(), &operands, ty.element)]
            }
            _ => return Err(refusal()),
        };
        let whole = |result| if narrows { self.widened(result) } else { self.builder.splat(result, &ty.shape) };
        Ok(results.into_iter().map(whole).collect())
    }

    pub(super) fn inline_assembly(&mut self, node: &Node) -> Result<Vec<Value>> {
        if self.lanes.mask.is_some() || node.operands.iter().chain(&node.results).any(|&ssa| self.ty(ssa).is_shaped()) {
            return Err(not_a_form("inline assembly works on scalars, and cannot be masked"));
        }
        let (text, constraints) = (node.text("red.asm"), node.text("red.constraints"));
        let assembly = Assembly::new(text, constraints, node.integer("red.pack")?, node.has("red.pure"))?;
        let tile = |&result| Ok(Type { element: self.element(result)?, shape: self.lanes.shape.clone() });
        let types = node.results.iter().map(tile).collect::<Result<Vec<_>>>()?;
        let operands = self.values(&node.operands)?;
        Ok(self.builder.push(OpKind::Assembly { assembly, operands }, types))
    }

    fn constant(&mut self, node: &Node, ty: Type) -> Result<Value> {
        Ok(match node.integers("value") {
            [] => return Err(not_a_form("a constant must be a number, or dense<…>")),
            &[all] => self.builder.pure(OpKind::Constant(all as u64), ty.element, &ty.shape),
            bits => self.builder.push(OpKind::Table(bits.iter().map(|&bits| bits as u64).collect()), [ty])[0],
        })
    }
}
