//! The patterns that lose the sign of a zero, or a NaN.

use super::Editor;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMOpcode, LLVMRealPredicate, LLVMTypeKind};
use std::collections::HashSet;

/// `x < 0 ? x : 0` becomes a minimum, which is -0 for -0. On AMD, `x == c ? c : y` becomes `x == c ? x : y`, even if
/// the comparison holds for NaN.
///
/// # Safety
/// `select` is a live select instruction.
pub(super) unsafe fn is_misread(select: LLVMValueRef) -> bool {
    use LLVMRealPredicate::{LLVMRealONE, LLVMRealUEQ};
    unsafe {
        let [condition, arms @ ..] = [0, 1, 2].map(|place| LLVMGetOperand(select, place));
        if LLVMIsAFCmpInst(condition).is_null() {
            return false;
        }
        let compared = [0, 1].map(|place| LLVMGetOperand(condition, place));
        let is_zero =
            |&arm: &LLVMValueRef| !LLVMIsAConstantFP(arm).is_null() && LLVMConstRealGetDouble(arm, &mut 0) == 0.0;
        arms.iter().any(|arm| compared.contains(arm))
            && (arms.iter().any(is_zero) || matches!(LLVMGetFCmpPredicate(condition), LLVMRealONE | LLVMRealUEQ))
    }
}

/// The f32 products and quotients that are rounded to f16 with no arithmetic in between.
///
/// # Safety
/// The instructions are live.
pub(super) unsafe fn narrowed_products(instructions: &[LLVMValueRef]) -> HashSet<LLVMValueRef> {
    use LLVMOpcode::*;
    unsafe {
        let is_narrowing = |&&cast: &&LLVMValueRef| {
            LLVMGetInstructionOpcode(cast) == LLVMFPTrunc
                && element_kind(cast) == LLVMTypeKind::LLVMHalfTypeKind
                && element_kind(LLVMGetOperand(cast, 0)) == LLVMTypeKind::LLVMFloatTypeKind
        };
        let mut pending: Vec<_> =
            instructions.iter().filter(is_narrowing).map(|&cast| LLVMGetOperand(cast, 0)).collect();
        let mut reached = HashSet::new();
        while let Some(value) = pending.pop() {
            if LLVMIsAInstruction(value).is_null() || !reached.insert(value) {
                continue;
            }
            let places = match LLVMGetInstructionOpcode(value) {
                LLVMFNeg | LLVMFreeze | LLVMExtractElement => 0..1,
                LLVMInsertElement | LLVMShuffleVector => 0..2,
                LLVMSelect => 1..3,
                _ => continue,
            };
            pending.extend(places.map(|place| LLVMGetOperand(value, place)));
        }
        reached.retain(|&value| matches!(LLVMGetInstructionOpcode(value), LLVMFMul | LLVMFDiv));
        reached
    }
}

/// # Safety
/// `value` is live.
unsafe fn element_kind(value: LLVMValueRef) -> LLVMTypeKind {
    unsafe {
        let ty = LLVMTypeOf(value);
        let is_vector = LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMVectorTypeKind;
        LLVMGetTypeKind(if is_vector { LLVMGetElementType(ty) } else { ty })
    }
}

impl Editor {
    /// A product and its rounding to f16 become one multiply-add of +0, which loses the sign of -0.
    pub(super) unsafe fn add_minus_zero(&mut self, product: LLVMValueRef) {
        unsafe {
            let (mut ty, name) = (LLVMTypeOf(product), c"".as_ptr());
            let minus_zero = self.hide(LLVMBuildFNeg(self.builder, LLVMConstNull(ty), name));
            let module = LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(product)));
            let id = LLVMLookupIntrinsicID(c"llvm.fma".as_ptr(), c"llvm.fma".count_bytes());
            let fma = LLVMGetIntrinsicDeclaration(module, id, &mut ty, 1);
            let mut operands = [LLVMGetOperand(product, 0), LLVMGetOperand(product, 1), minus_zero];
            LLVMPositionBuilderBefore(self.builder, product);
            let sum = LLVMBuildCall2(self.builder, LLVMGlobalGetValueType(fma), fma, operands.as_mut_ptr(), 3, name);
            LLVMReplaceAllUsesWith(product, sum);
            LLVMInstructionEraseFromParent(product);
        }
    }

    /// A division by some constants, such as infinity, would become such a product.
    pub(super) unsafe fn keep_division(&mut self, quotient: LLVMValueRef) {
        unsafe {
            let divisor = LLVMGetOperand(quotient, 1);
            if LLVMIsConstant(divisor) != 0 {
                LLVMSetOperand(quotient, 1, self.hide(divisor));
            }
        }
    }

    /// The back ends see no pattern in a choice between integers.
    pub(super) unsafe fn select_bits(&mut self, select: LLVMValueRef) {
        unsafe {
            let (float, name) = (LLVMTypeOf(select), c"".as_ptr());
            let bits = match LLVMGetTypeKind(float) {
                LLVMTypeKind::LLVMHalfTypeKind | LLVMTypeKind::LLVMBFloatTypeKind => 16,
                LLVMTypeKind::LLVMFloatTypeKind => 32,
                LLVMTypeKind::LLVMDoubleTypeKind => 64,
                _ => return,
            };
            LLVMPositionBuilderBefore(self.builder, select);
            let integer = LLVMIntTypeInContext(LLVMGetTypeContext(float), bits);
            let [a, b] =
                [1, 2].map(|place| LLVMBuildBitCast(self.builder, LLVMGetOperand(select, place), integer, name));
            let chosen = LLVMBuildSelect(self.builder, LLVMGetOperand(select, 0), a, b, name);
            LLVMReplaceAllUsesWith(select, LLVMBuildBitCast(self.builder, chosen, float, name));
            LLVMInstructionEraseFromParent(select);
        }
    }

    /// `0 - x`, which is how Triton negates, is folded into its user as `-x`. That has the wrong sign for `x = 0`.
    pub(super) unsafe fn hide_zero(&mut self, sum: LLVMValueRef, place: u32) {
        unsafe {
            let term = LLVMGetOperand(sum, place);
            let is_vector = !LLVMIsAConstantDataVector(term).is_null() || !LLVMIsAConstantVector(term).is_null();
            let count = if is_vector { LLVMGetVectorSize(LLVMTypeOf(term)) } else { 0 };
            if LLVMIsNull(term) != 0 || (0..count).any(|at| LLVMIsNull(LLVMGetAggregateElement(term, at)) != 0) {
                LLVMSetOperand(sum, place, self.hide(term));
            }
        }
    }

    /// A clamp between +0 and -0 is taken to be between equal bounds.
    pub(super) unsafe fn hide_bound(&mut self, call: LLVMValueRef) {
        unsafe {
            let callee = LLVMGetIntrinsicID(LLVMGetCalledValue(call));
            let is_callee = |name: &&str| LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) == callee;
            if callee != 0 && ["llvm.minnum", "llvm.maxnum", "llvm.minimum", "llvm.maximum"].iter().any(is_callee) {
                let bound = LLVMGetOperand(call, 1);
                if !LLVMIsAConstantFP(bound).is_null() && LLVMConstRealGetDouble(bound, &mut 0).to_bits() == 1 << 63 {
                    LLVMSetOperand(call, 1, self.hide(bound));
                }
            }
        }
    }
}
