//! Builds MLIR from a [`Graph`].

use std::collections::HashMap;

use melior::Context;
use melior::ir::attribute::{
    DenseI32ArrayAttribute, FlatSymbolRefAttribute, FloatAttribute, IntegerAttribute, StringAttribute,
};
use melior::ir::operation::{OperationBuilder, OperationLike, OperationRef};
use melior::ir::{self, BlockLike, BlockRef, Identifier, Location, Operation, Region, RegionLike};

use super::graph::{Attribute, Block, Graph, Op, Type, Value};
use super::import::Handles;
use crate::error::{Error, Result};

pub struct Exporter<'c, 'a> {
    context: &'c Context,
    handles: &'a Handles<'c>,
    graph: &'a Graph,
    values: Vec<Option<ir::Value<'c, 'a>>>,
    types: HashMap<&'a Type, ir::Type<'c>>,
    attributes: HashMap<&'a Attribute, ir::Attribute<'c>>,
}

impl<'c: 'a, 'a> Exporter<'c, 'a> {
    /// `outer` are the values that the arguments of the graph's body stand for.
    pub fn new(context: &'c Context, handles: &'a Handles<'c>, graph: &'a Graph, outer: &[ir::Value<'c, 'a>]) -> Self {
        let mut values = vec![None; graph.types.len()];
        for (argument, &value) in graph.body.arguments.iter().zip(outer) {
            values[argument.index()] = Some(value);
        }
        Self { context, handles, graph, values, types: HashMap::new(), attributes: HashMap::new() }
    }

    /// Builds the ops of the graph's body before `anchor`, and gives the values that the body yields.
    pub fn insert_before(&mut self, anchor: OperationRef<'c, 'a>) -> Result<Vec<ir::Value<'c, 'a>>> {
        let block = anchor.block().ok_or_else(|| Error::internal("an op is in no block"))?;
        for op in self.graph.body.work() {
            self.op(op, |built| block.insert_operation_before(anchor, built))?;
        }
        self.values(self.graph.body.yields())
    }

    fn values(&self, values: &[Value]) -> Result<Vec<ir::Value<'c, 'a>>> {
        let values: Option<_> = values.iter().map(|value| self.values[value.index()]).collect();
        values.ok_or_else(|| Error::internal("the conversion uses a value that it never defined"))
    }

    fn op(&mut self, op: &'a Op, insert: impl FnOnce(Operation<'c>) -> OperationRef<'c, 'a>) -> Result<()> {
        let location = self.handles.locations[op.place.0 as usize];
        let types = op.results.iter().map(|&result| self.ty(self.graph.type_of(result))).collect::<Result<Vec<_>>>()?;
        let mut builder =
            OperationBuilder::new(&op.name, location).add_operands(&self.values(&op.operands)?).add_results(&types);
        for (name, attribute) in &op.attributes {
            builder = builder.add_attributes(&[(Identifier::new(self.context, name), self.attribute(attribute)?)]);
        }
        let regions = op.regions.iter().map(|_| Region::new()).collect();
        let built = builder.add_regions_vec(regions).build();
        let built = insert(built.map_err(|_| Error::internal(format!("cannot build '{}'", op.name)))?);
        for (result, value) in op.results.iter().zip(built.results()) {
            self.values[result.index()] = Some(value.into());
        }
        for (block, region) in op.regions.iter().zip(built.regions()) {
            if let Some(block) = block {
                self.block(block, region.append_block(ir::Block::new(&[])), location)?;
            }
        }
        Ok(())
    }

    fn block(&mut self, block: &'a Block, built: BlockRef<'c, 'a>, location: Location<'c>) -> Result<()> {
        for &argument in &block.arguments {
            self.values[argument.index()] = Some(built.add_argument(self.ty(self.graph.type_of(argument))?, location));
        }
        block.ops.iter().try_for_each(|op| self.op(op, |op| built.append_operation(op)))
    }

    fn ty(&mut self, ty: &'a Type) -> Result<ir::Type<'c>> {
        if let Some(&known) = self.types.get(ty) {
            return Ok(known);
        }
        let built = ir::Type::parse(self.context, &ty.to_string());
        let built = built.ok_or_else(|| Error::internal(format!("cannot build the type {ty}")))?;
        self.types.insert(ty, built);
        Ok(built)
    }

    fn attribute(&mut self, attribute: &'a Attribute) -> Result<ir::Attribute<'c>> {
        if let Some(&known) = self.attributes.get(attribute) {
            return Ok(known);
        }
        let failure = || Error::internal(format!("cannot build the attribute {attribute:?}"));
        let built = match attribute {
            Attribute::Integer(integer, ty) => IntegerAttribute::new(self.ty(ty)?, *integer).into(),
            Attribute::Float(bits, ty) => FloatAttribute::new(self.context, self.ty(ty)?, f64::from_bits(*bits)).into(),
            Attribute::Text(text) => StringAttribute::new(self.context, text).into(),
            Attribute::Symbol(name) => FlatSymbolRefAttribute::new(self.context, name).into(),
            Attribute::Integers(numbers) => {
                let numbers: Vec<_> = numbers.iter().map(|&number| number as i32).collect();
                DenseI32ArrayAttribute::new(self.context, &numbers).into()
            }
            Attribute::Spelled(text) => ir::Attribute::parse(self.context, text).ok_or_else(failure)?,
            Attribute::Imported(number) => self.handles.attributes[*number],
            Attribute::Splat(_) => return Err(failure()),
        };
        self.attributes.insert(attribute, built);
        Ok(built)
    }
}
