//! Rewrites the patterns that LLVM 22's back ends miscompile.
//!
//! The other passes make such patterns, and would undo these rewrites, so this runs last.

use super::Module;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMInlineAsmDialect, LLVMOpcode, LLVMRealPredicate, LLVMTypeKind};
use std::collections::HashMap;

/// Edits one function. Its methods are unsafe to call on values that are not that function's.
struct Editor {
    builder: LLVMBuilderRef,
    first: LLVMValueRef,
    /// The opaque copy of each constant.
    hidden: HashMap<LLVMValueRef, LLVMValueRef>,
}

impl Module {
    pub fn avoid_miscompilations(&mut self, is_amd: bool) {
        use LLVMOpcode::*;
        // SAFETY: each editor sees its own function's instructions, and erases none but the one at hand.
        unsafe {
            let builder = LLVMCreateBuilderInContext(self.context);
            for instructions in self.functions().map(|function| function.instructions()) {
                let Some(&first) = instructions.first() else { continue };
                let mut editor = Editor { builder, first, hidden: HashMap::new() };
                for instruction in instructions {
                    match LLVMGetInstructionOpcode(instruction) {
                        LLVMSelect if is_misread(instruction) => editor.select_bits(instruction),
                        LLVMFSub if is_amd => editor.hide_zero(instruction, 0),
                        // The back end makes a difference of a sum with a negative term.
                        LLVMFAdd if is_amd => (0..2).for_each(|place| editor.hide_zero(instruction, place)),
                        LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem if is_amd => editor.hide_divisor(instruction),
                        _ => {}
                    }
                }
            }
            LLVMDisposeBuilder(builder);
        }
    }
}

/// `x < 0 ? x : 0` becomes a minimum, which is -0 for -0. On AMD, `x == c ? c : y` becomes `x == c ? x : y`, even if
/// the comparison holds for NaN.
///
/// # Safety
/// `select` is a live select instruction.
unsafe fn is_misread(select: LLVMValueRef) -> bool {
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

impl Editor {
    /// The back ends see no pattern in a choice between integers.
    unsafe fn select_bits(&mut self, select: LLVMValueRef) {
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
    unsafe fn hide_zero(&mut self, sum: LLVMValueRef, place: u32) {
        unsafe {
            let term = LLVMGetOperand(sum, place);
            let is_vector = !LLVMIsAConstantDataVector(term).is_null() || !LLVMIsAConstantVector(term).is_null();
            let count = if is_vector { LLVMGetVectorSize(LLVMTypeOf(term)) } else { 0 };
            if LLVMIsNull(term) != 0 || (0..count).any(|at| LLVMIsNull(LLVMGetAggregateElement(term, at)) != 0) {
                LLVMSetOperand(sum, place, self.hide(term));
            }
        }
    }

    /// Numbers that are known to fit 24 bits are divided as floats, and a quotient can come out one too large.
    unsafe fn hide_divisor(&mut self, division: LLVMValueRef) {
        unsafe {
            let (divisor, ty) = (LLVMGetOperand(division, 1), LLVMTypeOf(division));
            let is_wide = LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMIntegerTypeKind && LLVMGetIntTypeWidth(ty) >= 32;
            if is_wide && LLVMIsConstant(divisor) == 0 {
                let zero = self.hide(LLVMConstNull(ty));
                LLVMPositionBuilderBefore(self.builder, division);
                LLVMSetOperand(division, 1, LLVMBuildXor(self.builder, divisor, zero, c"".as_ptr()));
            }
        }
    }

    /// The same value in one of AMD's scalar registers, of which LLVM knows only that all lanes share it.
    unsafe fn hide(&mut self, mut constant: LLVMValueRef) -> LLVMValueRef {
        let (constraints, dialect) = (c"=s,0", LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
        *self.hidden.entry(constant).or_insert_with(|| unsafe {
            let mut ty = LLVMTypeOf(constant);
            let signature = LLVMFunctionType(ty, &mut ty, 1, 0);
            let (text, length) = (c"".as_ptr(), constraints.count_bytes());
            let copy = LLVMGetInlineAsm(signature, text, 0, constraints.as_ptr(), length, 0, 0, dialect, 0);
            LLVMPositionBuilderBefore(self.builder, self.first);
            let call = LLVMBuildCall2(self.builder, signature, copy, &mut constant, 1, text);
            // Without these it would count as a store, and keep uniform loads from being scalar.
            for name in ["memory", "nounwind", "willreturn"] {
                let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
                let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(ty), kind, 0);
                LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute);
            }
            call
        })
    }
}
