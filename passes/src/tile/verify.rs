//! Checks the invariants that `ir.rs` states, so that back ends may rely on them.

use super::{Access, AtomicUpdate, Block, Element, Kernel, Op, OpKind, Type, Value};
use crate::error::{Error, Result};

/// A failure is a fault of whatever built the kernel.
pub fn verify(kernel: &Kernel) -> Result<()> {
    let mut verifier = Verifier { kernel, states: vec![State::Undefined; kernel.types.len()] };
    verifier.block(&kernel.body, false)
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    OutOfScope,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    states: Vec<State>,
}

fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::internal(format!("the tile IR is malformed: {}", rule()))) }
}

impl Verifier<'_> {
    fn block(&mut self, block: &Block, only_scalars: bool) -> Result<()> {
        self.define(&block.arguments, only_scalars)?;
        for op in &block.ops {
            self.op(op, only_scalars).map_err(|error| error.at(&op.origin))?;
        }
        self.uses(&block.yields, only_scalars)?;
        for value in block.arguments.iter().chain(block.ops.iter().flat_map(|op| &op.results)) {
            self.states[value.0 as usize] = State::OutOfScope;
        }
        Ok(())
    }

    fn op(&mut self, op: &Op, only_scalars: bool) -> Result<()> {
        self.uses(&op.kind.operands(), only_scalars)?;
        for block in op.kind.blocks() {
            self.block(block, only_scalars || !op.kind.is_control_flow())?;
        }
        self.define(&op.results, only_scalars)?;
        require(self.kernel.is_well_typed(op), || format!("the types of `{}` do not agree", self.kernel.head(op)))
    }

    fn define(&mut self, values: &[Value], only_scalars: bool) -> Result<()> {
        for &value in values {
            let is_new = self.states.get(value.0 as usize) == Some(&State::Undefined);
            require(is_new, || format!("{value} is defined twice, or has no type"))?;
            self.states[value.0 as usize] = State::Visible;
            let is_regular = self.kernel.shape(value).iter().all(|extent| extent.is_power_of_two());
            require(is_regular, || format!("an extent of {value} is not a power of two"))?;
        }
        self.uses(values, only_scalars)
    }

    fn uses(&self, values: &[Value], only_scalars: bool) -> Result<()> {
        values.iter().try_for_each(|&value| {
            let is_visible = self.states.get(value.0 as usize) == Some(&State::Visible);
            require(is_visible, || format!("{value} is used where it is not visible"))?;
            require(!only_scalars || self.kernel.shape(value).is_empty(), || format!("{value} is a tile among scalars"))
        })
    }
}

/// The rules of types.
impl Kernel {
    fn is_well_typed(&self, op: &Op) -> bool {
        use OpKind::*;
        let (operands, results) = (op.kind.operands(), &op.results[..]);
        let is_flag = |value: Value| *self.type_of(value) == Type::scalar(Element::I1);
        match (&op.kind, results) {
            (Map { body, .. }, _) => {
                let shape = self.common_shape(&operands);
                self.are_lanes(&operands, shape)
                    && results.iter().all(|&result| self.shape(result) == shape)
                    && self.same_elements(&body.arguments, &operands)
                    && self.same_elements(&body.yields, results)
            }
            (Assembly { .. }, _) => {
                let shape = results.first().map_or(self.common_shape(&operands), |&first| self.shape(first));
                self.are_lanes(&operands, shape) && results.iter().all(|&result| self.shape(result) == shape)
            }
            (Reduce { inputs, axis, combiner } | Scan { inputs, axis, combiner, .. }, _) => {
                let whole = self.common_shape(inputs);
                let is_kept = |other: &usize| other != axis || matches!(op.kind, Scan { .. });
                let shape: Vec<_> = (0..whole.len()).filter(is_kept).map(|other| whole[other]).collect();
                *axis < whole.len()
                    && inputs.iter().all(|&input| self.shape(input) == whole)
                    && results.iter().all(|&result| self.shape(result) == shape)
                    && self.same_elements(&combiner.arguments, &inputs.repeat(2))
                    && self.same_elements(&combiner.yields, inputs)
                    && self.same_elements(results, inputs)
            }
            (If { condition, then, otherwise }, _) => {
                let fits = |block: &Block| block.arguments.is_empty() && self.same_types(&block.yields, results);
                is_flag(*condition) && fits(then) && fits(otherwise)
            }
            (&For { lower, upper, step, ref starts, ref body, .. }, _) => {
                self.shape(lower).is_empty()
                    && !self.element(lower).is_float()
                    && self.same_types(&[upper, step], &[lower, lower])
                    && self.same_types(&body.arguments, &[&[lower], results].concat())
                    && self.same_types(starts, results)
                    && self.same_types(&body.yields, results)
            }
            (While { starts, before, after }, _) => {
                before.yields.first().is_some_and(|&condition| is_flag(condition))
                    && self.same_types(&before.arguments, starts)
                    && self.same_types(&before.yields[1..], results)
                    && self.same_types(&after.arguments, results)
                    && self.same_types(&after.yields, starts)
            }
            (Barrier | Pace(_), []) => true,
            (Assume(condition), []) => is_flag(*condition),
            (Assert { condition, .. }, []) => self.element(*condition) == Element::I1,
            (Print { mask, .. }, []) => self.is_mask(*mask) && self.are_lanes(&operands, self.common_shape(&operands)),
            (Store { access, .. } | Prefetch { access, .. } | Fetch { access, .. }, []) => {
                self.is_access(access, &operands)
            }
            (kind, &[result]) => self.gives(kind, &operands, self.type_of(result)),
            _ => false,
        }
    }

    /// Whether an op with one result can give that type.
    fn gives(&self, kind: &OpKind, operands: &[Value], ty: &Type) -> bool {
        use OpKind::*;
        let (element, shape) = (ty.element, &ty.shape[..]);
        let holds = |value: &Value| self.element(*value) == element;
        match kind {
            Constant(bits) => *bits <= element.ones(),
            Table(all) => all.len() as u64 == ty.count() && all.iter().all(|&bits| bits <= element.ones()),
            Parameter(number) => self.parameters.get(*number).is_some_and(|parameter| {
                *ty == Type::scalar(if parameter.is_buffer { Element::I64 } else { parameter.element })
            }),
            ProgramId(axis) | ProgramCount(axis) => *axis < 3 && *ty == Type::scalar(Element::I32),
            Iota { axis } => *axis < shape.len() && !element.is_float(),
            Apply { op, .. } => {
                let elements: Vec<_> = operands.iter().map(|&operand| self.element(operand)).collect();
                self.common_shape(operands) == shape && self.are_lanes(operands, shape) && op.takes(&elements, element)
            }
            View { source, axes } => holds(source) && self.is_view(*source, axes, shape),
            Reshape(source) => holds(source) && self.type_of(*source).count() == ty.count(),
            Hint { source, axes } => {
                self.type_of(*source) == ty && !element.is_float() && axes.len() == shape.len().max(1)
            }
            Dot(dot) => {
                let space = [shape, self.shape(dot.left).last_chunk::<1>().map_or(&[], |depth| &depth[..])].concat();
                let is_factor = |(factor, axes): &(Value, Vec<Option<usize>>)| {
                    let own = self.element(*factor);
                    let widens = own.is_float() == element.is_float() && own.bits() < element.bits();
                    (own == element || widens) && self.is_view(*factor, axes, &space)
                };
                self.type_of(dot.start) == ty && shape.len() >= 2 && dot.factors(shape.len()).iter().all(is_factor)
            }
            Slice { source, axis, index } => {
                let mut rest = self.shape(*source).to_vec();
                holds(source) && *axis < rest.len() && *index < rest.remove(*axis) && rest == shape
            }
            Gather { source, indices } => {
                holds(source)
                    && indices.len() == self.shape(*source).len()
                    && self.are_lanes(indices, shape)
                    && indices.iter().all(|&index| !self.element(index).is_float())
            }
            Fold { inputs, start, trips, step } => {
                let space = [shape, &[*trips]].concat();
                self.type_of(*start) == ty
                    && inputs.iter().all(|(input, axes)| self.is_view(*input, axes, &space))
                    && self.same_elements(&step.arguments, operands)
                    && self.same_elements(&step.yields, &[*start])
            }
            Load { access, other } => {
                self.is_access(access, operands) && self.shape(access.offset) == shape && other.iter().all(holds)
            }
            Atomic { access, update, value, .. } => {
                let suits = match update {
                    AtomicUpdate::Exchange => true,
                    AtomicUpdate::CompareExchange { expected } => holds(expected),
                    update => (*update == AtomicUpdate::AddF) == element.is_float(),
                };
                self.is_access(access, operands) && self.shape(access.offset) == shape && holds(value) && suits
            }
            Map { .. } | Reduce { .. } | Scan { .. } | If { .. } | For { .. } | While { .. } => false,
            Fetched { ring, .. } => ring.element == element && shape.len() == 2,
            Fetch { .. } | Pace(_) | Assembly { .. } => false,
            Store { .. } | Prefetch { .. } | Barrier | Assert { .. } | Print { .. } | Assume(_) => false,
        }
    }

    fn is_access(&self, access: &Access, operands: &[Value]) -> bool {
        let is_buffer = |number: usize| self.parameters.get(number).is_some_and(|parameter| parameter.is_buffer);
        access.buffer.is_none_or(is_buffer)
            && !self.element(access.offset).is_float()
            && self.is_mask(access.mask)
            && self.are_lanes(operands, self.shape(access.offset))
    }

    fn is_mask(&self, mask: Option<Value>) -> bool {
        mask.is_none_or(|mask| self.element(mask) == Element::I1)
    }

    fn is_view(&self, source: Value, axes: &[Option<usize>], shape: &[u32]) -> bool {
        let follows = |(own, extent): (usize, &u32)| match axes[own] {
            Some(axis) => shape.get(axis) == Some(extent) && !axes[..own].contains(&Some(axis)),
            None => *extent == 1,
        };
        axes.len() == self.shape(source).len() && self.shape(source).iter().enumerate().all(follows)
    }

    fn are_lanes(&self, values: &[Value], shape: &[u32]) -> bool {
        values.iter().map(|&value| self.shape(value)).all(|own| own.is_empty() || own == shape)
    }

    fn same_elements(&self, left: &[Value], right: &[Value]) -> bool {
        left.iter().map(|&value| self.element(value)).eq(right.iter().map(|&value| self.element(value)))
    }

    fn same_types(&self, left: &[Value], right: &[Value]) -> bool {
        let type_of = |&value: &Value| self.type_of(value);
        left.iter().map(type_of).eq(right.iter().map(type_of))
    }
}

#[cfg(test)]
mod tests {
    use super::super::builder::Builder;
    use super::*;
    use crate::tile::Binary;

    fn complaint(plant: impl FnOnce(&mut Builder, Value)) -> String {
        let mut builder = Builder::default();
        let tile = builder.iota(0, &[4]);
        plant(&mut builder, tile);
        verify(&builder.finish()).unwrap_err().message().to_owned()
    }

    #[test]
    fn planted_faults_are_found() {
        let escapes = complaint(|builder, _| {
            builder.open([]);
            let inner = builder.constant(Element::I1, 0);
            builder.close(Vec::new());
            builder.push(OpKind::Assume(inner), []);
        });
        assert!(escapes.contains("not visible"), "{escapes}");
        let two_shapes = complaint(|builder, tile| {
            let longer = builder.iota(0, &[8]);
            builder.binary(Binary::AddI, tile, longer);
        });
        assert!(two_shapes.contains("`addi %0, %1` do not agree"), "{two_shapes}");
        let stretched = complaint(|builder, tile| {
            _ = builder.pure(OpKind::View { source: tile, axes: vec![None] }, Element::I32, &[4])
        });
        assert!(stretched.contains("`view"), "{stretched}");
    }
}
