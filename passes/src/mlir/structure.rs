//! What an op holds.

use std::iter::successors;

use melior::ir::operation::OperationLike;
use melior::ir::{AttributeLike, BlockRef, OperationRef};

pub fn is_named(operation: OperationRef<'_, '_>, name: &str) -> bool {
    operation.name().as_string_ref().as_str() == Ok(name)
}

/// The blocks of all of an op's regions.
pub fn blocks<'c, 'a>(operation: OperationRef<'c, 'a>) -> impl Iterator<Item = BlockRef<'c, 'a>> {
    // SAFETY: each index is in range, and an op's blocks live as long as it does.
    (0..operation.region_count()).flat_map(move |index| unsafe {
        let first =
            mlir_sys::mlirRegionGetFirstBlock(mlir_sys::mlirOperationGetRegion(operation.to_raw(), index as isize));
        successors(BlockRef::from_option_raw(first), |block| {
            BlockRef::from_option_raw(mlir_sys::mlirBlockGetNextInRegion(block.to_raw()))
        })
    })
}

/// The ops directly inside an op.
pub fn children<'c, 'a>(operation: OperationRef<'c, 'a>) -> impl Iterator<Item = OperationRef<'c, 'a>> {
    // SAFETY: these ops live as long as the one that holds them.
    blocks(operation).flat_map(|block| unsafe {
        successors(OperationRef::from_option_raw(mlir_sys::mlirBlockGetFirstOperation(block.to_raw())), |inner| {
            OperationRef::from_option_raw(mlir_sys::mlirOperationGetNextInBlock(inner.to_raw()))
        })
    })
}

/// The text of a string or symbol attribute, which need not be UTF-8.
pub fn text_attribute(operation: OperationRef<'_, '_>, name: &str) -> Option<String> {
    // SAFETY: each getter follows the test for its kind, and `append` gets the string that it expects.
    unsafe {
        let name = melior::StringRef::new(name).to_raw();
        let attribute = melior::ir::Attribute::from_option_raw(mlir_sys::mlirOperationGetAttributeByName(
            operation.to_raw(),
            name,
        ))?;
        let raw = if attribute.is_string() {
            mlir_sys::mlirStringAttrGetValue(attribute.to_raw())
        } else if attribute.is_flat_symbol_ref() {
            mlir_sys::mlirFlatSymbolRefAttrGetValue(attribute.to_raw())
        } else {
            return None;
        };
        let mut text = String::new();
        red_dialects::pass::append(raw, (&raw mut text).cast());
        Some(text)
    }
}
