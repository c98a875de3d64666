//! Inline assembly. It becomes a call to a function that no one defines, with the text in its attributes.

use super::{Lowered, Lowering};
use crate::error::Result;
use crate::mlir::graph::{Attribute, Effect, I32, Op, Type};
use crate::scalar::{Assembly, ScalarOp};

impl Lowering<'_> {
    pub(super) fn inline_assembly(&self, op: &Op) -> Result<Vec<Lowered>> {
        let (pack, is_pure) = (op.integer("packed_element")?, op.flag("pure"));
        let Assembly { text, constraints, .. } =
            Assembly::new(op.text("asm_string"), op.text("constraints"), pack, is_pure)?;
        let results: Vec<_> = op.results.iter().map(|&result| self.source.type_of(result).stored()).collect();
        let tiles = self.each_element(op, &self.tiles(&op.operands)?, is_pure, |x| {
            let listed = |types: &[Type]| types.iter().map(|ty| format!(".{ty}")).collect::<String>();
            let name = format!("red.asm{}.to{}", listed(&self.b.types_of(x)), listed(&results));
            let call = Op::new(ScalarOp::Call(name), x)
                .with("red.asm", Attribute::text(&text))
                .with("red.constraints", Attribute::text(&constraints))
                .with("red.pack", Attribute::Integer(pack, I32))
                .with_some("red.pure", is_pure.then_some(Attribute::Unit));
            Ok(self.b.emit(call.with_effect(if is_pure { Effect::None } else { Effect::Always }), &results))
        })?;
        self.typed_results(op, tiles)
    }
}
