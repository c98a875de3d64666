//! A read-only view of verified MLIR, with the parts of the C API that melior does not wrap.

use super::not_a_form;
use crate::error::{Origin, Result};
use crate::tile::builder::all_ones;
use crate::tile::{Element, Type};
use melior::ir::{Attribute, Location, OperationRef};
use mlir_sys::*;
use std::marker::PhantomData;

// SAFETY, for this whole file: each handle is not null and points into IR that lives, unchanged, for `'a`. Each
// getter of one kind of type or attribute follows the test for that kind, and each index is below its count.

/// An op, and the op whose name and attributes it has. They differ for a call to a helper that holds one op.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(MlirOperation, MlirOperation, PhantomData<&'a ()>);

#[derive(Clone, Copy)]
pub(super) struct Body<'a>(MlirBlock, PhantomData<&'a ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ssa<'a>(*const std::ffi::c_void, PhantomData<&'a ()>);

#[derive(Clone, Copy)]
pub(super) struct SsaType<'a>(MlirType, PhantomData<&'a ()>);

#[derive(Clone, Copy)]
pub(super) struct Attr<'a>(MlirAttribute, PhantomData<&'a ()>);

fn string_ref(text: &str) -> MlirStringRef {
    MlirStringRef { data: text.as_ptr().cast(), length: text.len() }
}

/// # Safety
/// The bytes live for `'a`.
unsafe fn bytes<'a>(text: MlirStringRef) -> &'a [u8] {
    if text.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) } }
}

fn ssas<'a>(count: isize, get: impl Fn(isize) -> MlirValue) -> Vec<Ssa<'a>> {
    (0..count).map(|place| Ssa(get(place).ptr, PhantomData)).collect()
}

impl<'a> Node<'a> {
    pub fn new(operation: OperationRef<'_, 'a>) -> Self {
        Self(operation.to_raw(), operation.to_raw(), PhantomData)
    }

    fn from_raw(raw: MlirOperation) -> Option<Self> {
        (!raw.ptr.is_null()).then_some(Self(raw, raw, PhantomData))
    }

    fn through_helper(self) -> Self {
        self.helpers_op().map_or(self, |inner| Self(self.0, inner.0, PhantomData))
    }

    /// For a call to an `llvm.func` that only applies one op to its arguments: that op.
    fn helpers_op(self) -> Option<Self> {
        let callee = (self.name() == "llvm.call").then(|| self.text("callee"))??;
        let parent = |node: &Self| Self::from_raw(unsafe { mlirOperationGetParentOperation(node.0) });
        let module = std::iter::successors(parent(&self), parent).find(|node| node.name() == "builtin.module")?;
        let helper =
            module.bodies().pop()?.plain_nodes().find(|node| node.text("sym_name").as_ref() == Some(&callee))?;
        let body = helper.bodies().pop()?;
        let [inner, end] = body.plain_nodes().take(3).collect::<Vec<_>>()[..] else { return None };
        let is_wrapped = matches!(inner.name(), "llvm.atomicrmw" | "llvm.cmpxchg" | "llvm.fence" | "llvm.intr.assume");
        let passes_through = inner.operands() == body.arguments() && end.operands() == inner.results();
        (is_wrapped && end.name() == "llvm.return" && passes_through).then_some(inner)
    }

    pub fn name(self) -> &'a str {
        std::str::from_utf8(unsafe { bytes(mlirIdentifierStr(mlirOperationGetName(self.1))) }).unwrap_or_default()
    }

    pub fn origin(self) -> Origin {
        crate::mlir::origin(unsafe { Location::from_raw(mlirOperationGetLocation(self.0)) })
    }

    pub fn is_last(self) -> bool {
        self.next().is_none()
    }

    fn next(self) -> Option<Self> {
        Self::from_raw(unsafe { mlirOperationGetNextInBlock(self.0) })
    }

    pub fn operands(self) -> Vec<Ssa<'a>> {
        unsafe { ssas(mlirOperationGetNumOperands(self.0), |place| mlirOperationGetOperand(self.0, place)) }
    }

    /// An operand that the op's verifier requires.
    pub fn operand(self, place: usize) -> Ssa<'a> {
        self.operands()[place]
    }

    pub fn results(self) -> Vec<Ssa<'a>> {
        unsafe { ssas(mlirOperationGetNumResults(self.0), |place| mlirOperationGetResult(self.0, place)) }
    }

    /// The first result, of an op whose verifier requires one.
    pub fn result(self) -> Ssa<'a> {
        self.results()[0]
    }

    /// The first block of each region that has one.
    pub fn bodies(self) -> Vec<Body<'a>> {
        let first = |region| unsafe { mlirRegionGetFirstBlock(mlirOperationGetRegion(self.0, region)) };
        let blocks = (0..unsafe { mlirOperationGetNumRegions(self.0) }).map(first);
        blocks.filter(|block| !block.ptr.is_null()).map(|block| Body(block, PhantomData)).collect()
    }

    pub fn body(self, region: usize) -> Result<Body<'a>> {
        self.bodies().get(region).copied().ok_or_else(|| not_a_form(format!("this `{}` has no body", self.name())))
    }

    /// Visits the op and all that are nested in it.
    pub fn walk(self, visit: &mut impl FnMut(Self)) {
        visit(self);
        self.bodies().into_iter().flat_map(Body::nodes).for_each(|node| node.walk(visit));
    }

    pub fn attribute(self, name: &str) -> Option<Attr<'a>> {
        Attr::from_raw(unsafe { mlirOperationGetAttributeByName(self.1, string_ref(name)) })
    }

    pub fn argument_attribute(self, argument: usize, name: &str) -> Option<Attr<'a>> {
        let all = self.attribute("arg_attrs")?.items().get(argument)?.0;
        let find = || Attr::from_raw(unsafe { mlirDictionaryAttrGetElementByName(all, string_ref(name)) });
        unsafe { mlirAttributeIsADictionary(all) }.then(find)?
    }

    pub fn integer(self, name: &str) -> Option<i64> {
        self.attribute(name)?.integer()
    }

    /// A dense array of `i32` or `i64`, or nothing if there is none.
    pub fn integers(self, name: &str) -> Vec<i64> {
        let Some(Attr(raw, _)) = self.attribute(name) else { return Vec::new() };
        unsafe {
            if mlirAttributeIsADenseI64Array(raw) {
                (0..mlirDenseArrayGetNumElements(raw)).map(|i| mlirDenseI64ArrayGetElement(raw, i)).collect()
            } else if mlirAttributeIsADenseI32Array(raw) {
                (0..mlirDenseArrayGetNumElements(raw)).map(|i| mlirDenseI32ArrayGetElement(raw, i).into()).collect()
            } else {
                Vec::new()
            }
        }
    }

    /// A string, or the name of a symbol.
    pub fn text(self, name: &str) -> Option<String> {
        let raw = self.attribute(name)?.0;
        let text = unsafe {
            if mlirAttributeIsAString(raw) {
                bytes(mlirStringAttrGetValue(raw))
            } else if mlirAttributeIsAFlatSymbolRef(raw) {
                bytes(mlirFlatSymbolRefAttrGetValue(raw))
            } else {
                return None;
            }
        };
        Some(String::from_utf8_lossy(text).into_owned())
    }

    /// An attribute as it is printed, for the enums that the C API has no getter for.
    pub fn spelling(self, name: &str) -> String {
        self.attribute(name).map(Attr::spelling).unwrap_or_default()
    }
}

impl<'a> Body<'a> {
    pub fn arguments(self) -> Vec<Ssa<'a>> {
        unsafe { ssas(mlirBlockGetNumArguments(self.0), |place| mlirBlockGetArgument(self.0, place)) }
    }

    pub fn nodes(self) -> impl Iterator<Item = Node<'a>> {
        self.plain_nodes().map(Node::through_helper)
    }

    fn plain_nodes(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(Node::from_raw(unsafe { mlirBlockGetFirstOperation(self.0) }), |node| node.next())
    }

    /// The operands of its terminator.
    pub fn yields(self) -> Vec<Ssa<'a>> {
        self.nodes().last().map(Node::operands).unwrap_or_default()
    }
}

impl<'a> Ssa<'a> {
    pub fn ty(self) -> SsaType<'a> {
        SsaType(unsafe { mlirValueGetType(MlirValue { ptr: self.0 }) }, PhantomData)
    }

    pub fn is_used(self) -> bool {
        !unsafe { mlirOpOperandIsNull(mlirValueGetFirstUse(MlirValue { ptr: self.0 })) }
    }
}

impl SsaType<'_> {
    pub fn spelling(self) -> String {
        unsafe { melior::ir::Type::from_raw(self.0) }.to_string()
    }

    pub fn is_shaped(self) -> bool {
        unsafe { mlirTypeIsAShaped(self.0) }
    }

    pub fn is_tensor(self) -> bool {
        unsafe { mlirTypeIsARankedTensor(self.0) }
    }

    pub fn is_unranked_memref(self) -> bool {
        unsafe { mlirTypeIsAUnrankedMemRef(self.0) }
    }

    pub fn is_unsigned(self) -> bool {
        unsafe { mlirTypeIsAIndex(self.0) || mlirTypeIsAInteger(self.0) && mlirIntegerTypeIsUnsigned(self.0) }
    }

    /// The type of its elements, or itself.
    pub fn scalar(self) -> Self {
        if self.is_shaped() { Self(unsafe { mlirShapedTypeGetElementType(self.0) }, PhantomData) } else { self }
    }

    pub fn is_fp8(self) -> bool {
        let raw = self.scalar().0;
        unsafe { mlirTypeIsAFloat(raw) && mlirFloatTypeGetWidth(raw) == 8 }
    }

    pub fn element(self) -> Result<Element> {
        use Element::*;
        let raw = self.scalar().0;
        let element = unsafe {
            if mlirTypeIsAInteger(raw) {
                [I1, I8, I16, I32, I64].into_iter().find(|element| element.bits() == mlirIntegerTypeGetWidth(raw))
            } else {
                let floats = [(mlirTypeIsAF32(raw), F32), (mlirTypeIsAF16(raw), F16), (mlirTypeIsABF16(raw), BF16)];
                let others = [(mlirTypeIsAF64(raw), F64), (mlirTypeIsAIndex(raw), I64), (self.is_fp8(), I8)];
                floats.into_iter().chain(others).find(|kind| kind.0).map(|kind| kind.1)
            }
        };
        element.ok_or_else(|| not_a_form(format!("the type {} is not supported here", self.spelling())))
    }

    /// Nothing for a scalar or an unranked type. An extent that is not static is negative.
    pub fn extents(self) -> Vec<i64> {
        if !self.is_shaped() || !unsafe { mlirShapedTypeHasRank(self.0) } {
            return Vec::new();
        }
        unsafe { (0..mlirShapedTypeGetRank(self.0)).map(|i| mlirShapedTypeGetDimSize(self.0, i as isize)).collect() }
    }

    /// The type of a scalar, or of the tile that a tensor or a local buffer holds.
    pub fn tile(self) -> Result<Type> {
        if self.is_shaped() && !self.is_tensor() && !unsafe { mlirTypeIsAMemRef(self.0) } {
            return Err(not_a_form(format!("the type {} is not supported here", self.spelling())));
        }
        Ok(Type { element: self.element()?, shape: super::tensor::tile_shape(&self.extents())? })
    }
}

impl Attr<'_> {
    fn from_raw(raw: MlirAttribute) -> Option<Self> {
        (!raw.ptr.is_null()).then_some(Self(raw, PhantomData))
    }

    pub fn spelling(self) -> String {
        unsafe { Attribute::from_raw(self.0) }.to_string()
    }

    fn ty(self) -> SsaType<'static> {
        SsaType(unsafe { mlirAttributeGetType(self.0) }, PhantomData)
    }

    pub fn integer(self) -> Option<i64> {
        if !unsafe { mlirAttributeIsAInteger(self.0) } {
            return None;
        }
        self.ty().element().ok().map(|_| unsafe { mlirIntegerAttrGetValueInt(self.0) })
    }

    /// The members of an array, or nothing.
    pub fn items(self) -> Vec<Self> {
        let count = unsafe { if mlirAttributeIsAArray(self.0) { mlirArrayAttrGetNumElements(self.0) } else { 0 } };
        (0..count).map(|place| Self(unsafe { mlirArrayAttrGetElement(self.0, place) }, PhantomData)).collect()
    }

    /// For an affine map whose results are loops or zeros: the loop that each follows.
    pub fn loops(self) -> Option<Vec<Option<usize>>> {
        let result = |expression| unsafe {
            if mlirAffineExprIsADim(expression) {
                return Some(Some(mlirAffineDimExprGetPosition(expression) as usize));
            }
            (mlirAffineExprIsAConstant(expression) && mlirAffineConstantExprGetValue(expression) == 0).then_some(None)
        };
        unsafe {
            let map = mlirAttributeIsAAffineMap(self.0).then(|| mlirAffineMapAttrGetValue(self.0))?;
            (0..mlirAffineMapGetNumResults(map)).map(|place| result(mlirAffineMapGetResult(map, place))).collect()
        }
    }

    /// The bits of a number or of each element of a dense constant. A splat has one.
    pub fn bits(self) -> Option<Vec<u64>> {
        let element = self.ty().element().ok()?;
        if let Some(integer) = self.integer() {
            return Some(vec![integer as u64 & all_ones(element)]);
        }
        unsafe {
            let dense = if mlirAttributeIsAFloat(self.0) {
                // The getter of a float goes through a double, which would change a NaN.
                let tensor = mlirRankedTensorTypeGet(0, std::ptr::null(), self.ty().0, mlirAttributeGetNull());
                mlirDenseElementsAttrSplatGet(tensor, self.0)
            } else {
                mlirAttributeIsADenseElements(self.0).then_some(self.0)?
            };
            let count = if mlirDenseElementsAttrIsSplat(dense) { 1 } else { mlirElementsAttrGetNumElements(dense) };
            if element == Element::I1 {
                return Some((0..count).map(|i| mlirDenseElementsAttrGetBoolValue(dense, i as isize).into()).collect());
            }
            let size = element.bytes() as usize;
            let data =
                MlirStringRef { data: mlirDenseElementsAttrGetRawData(dense).cast(), length: count as usize * size };
            let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Some(bytes(data).chunks_exact(size).map(little_endian).collect())
        }
    }
}
