//! Decodes MLIR's types and attributes.

use std::rc::Rc;

use melior::ir::attribute::{DenseElementsAttribute, DenseI32ArrayAttribute, FloatAttribute, IntegerAttribute};
use melior::ir::operation::{OperationLike, OperationRef};
use melior::ir::r#type::{DimSize, IntegerType, RankedTensorType};
use melior::ir::{self, AttributeLike, ShapedTypeLike, TypeLike};
use red_dialects::tt;

use super::Importer;
use crate::error::{Error, Result};
use crate::mlir;
use crate::to_linalg::graph::{Attribute, Float, Name, Type};

fn static_shape(tensor: RankedTensorType) -> Option<Vec<i64>> {
    let extent = |axis| match tensor.dim_size(axis) {
        Ok(DimSize::Static(extent)) => i64::try_from(extent).ok(),
        _ => None,
    };
    (0..tensor.rank()).map(extent).collect()
}

impl<'c> Importer<'c, '_> {
    pub(super) fn decode_type(&mut self, ty: ir::Type<'c>) -> Result<Type> {
        let identity = ty.to_raw().ptr as usize;
        if let Some(known) = self.decoded_types.get(&identity) {
            return Ok(known.clone());
        }
        let decoded = self.decode_new_type(ty)?;
        self.decoded_types.insert(identity, decoded.clone());
        Ok(decoded)
    }

    fn decode_new_type(&mut self, ty: ir::Type<'c>) -> Result<Type> {
        let unsupported = || Error::unsupported(format!("the type {ty} is not one that Triton has"));
        if let Ok(integer) = IntegerType::try_from(ty) {
            let known = integer.is_signless() && (1..=64).contains(&integer.width());
            return if known { Ok(Type::Int(integer.width())) } else { Err(unsupported()) };
        }
        if let Ok(tensor) = RankedTensorType::try_from(ty)
            && let Some(shape) = static_shape(tensor)
        {
            let element = self.decode_type(tensor.element())?;
            if tensor.encoding().is_some() || element.is_block() || shape.contains(&0) {
                return Err(unsupported());
            }
            return Ok(Type::tensor(&shape, &element));
        }
        if let Some(pointee) = tt::pointee(ty).filter(|_| !self.verbatim) {
            let pointee = self.decode_type(pointee)?;
            let known = !matches!(pointee.element(), Type::Spelled(_)) && !pointee.is_block();
            return if known { Ok(Type::Pointer(Rc::new(pointee))) } else { Err(unsupported()) };
        }
        if let Some(block) = tt::descriptor_block(ty).filter(|_| !self.verbatim) {
            let block = RankedTensorType::try_from(block).map_err(|_| unsupported())?;
            let integer = IntegerType::try_from(block.element()).ok();
            let element = match integer {
                Some(integer) => Type::Int(integer.width()),
                None => self.decode_type(block.element())?,
            };
            let block = Rc::new(Type::tensor(&static_shape(block).ok_or_else(unsupported)?, &element));
            return Ok(Type::Descriptor { block, unsigned: integer.is_some_and(|integer| integer.is_unsigned()) });
        }
        let text = ty.to_string();
        if ty.is_float() && Float::from_name(&text).is_none() {
            return Err(unsupported());
        }
        Ok(if ty.is_index() { Type::Index } else { Float::from_name(&text).map_or(Type::spelled(text), Type::Float) })
    }

    pub(super) fn decode_attributes(&mut self, op: OperationRef<'c, '_>, name: &str) -> Result<Vec<(Name, Attribute)>> {
        let mut decoded = Vec::new();
        for (key, attribute) in op.attributes() {
            let key = key.as_string_ref().as_str().unwrap_or_default().to_owned();
            let may_be_splat = !self.verbatim && (name == "arith.constant" || key == "tt.divisibility");
            let attribute = match DenseElementsAttribute::try_from(attribute) {
                Ok(dense) if may_be_splat && dense.is_splat() => {
                    Attribute::Splat(Rc::new(self.decode_attribute(dense.splat_value())?))
                }
                _ if attribute.is_string() => Attribute::text(&mlir::text_attribute(op, &key).unwrap_or_default()),
                _ => self.decode_attribute(attribute)?,
            };
            decoded.push((key.into(), attribute));
        }
        Ok(decoded)
    }

    fn decode_attribute(&mut self, attribute: ir::Attribute<'c>) -> Result<Attribute> {
        if let Ok(integer) = IntegerAttribute::try_from(attribute)
            && let Ok(ty) = self.decode_type(attribute.r#type())
        {
            return Ok(Attribute::Integer(integer.value(), ty));
        }
        // A NaN's payload would not survive the trip through f64.
        if let Ok(float) = FloatAttribute::try_from(attribute)
            && let ty @ Type::Float(_) = self.decode_type(attribute.r#type())?
        {
            let value = float.value();
            return Ok(if value.is_nan() {
                Attribute::spelled(attribute.to_string())
            } else {
                Attribute::Float(value.to_bits(), ty)
            });
        }
        if let Ok(array) = DenseI32ArrayAttribute::try_from(attribute) {
            let numbers = (0..array.len()).filter_map(|index| array.element(index).ok());
            return Ok(Attribute::Integers(numbers.map(i64::from).collect()));
        }
        self.handles.attributes.push(attribute);
        Ok(Attribute::Imported(self.handles.attributes.len() - 1))
    }
}
