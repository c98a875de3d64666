//! Rewrites the patterns that LLVM 22's back ends miscompile.
//!
//! The other passes make such patterns, and would undo these rewrites, so this runs last.

use super::Module;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMInlineAsmDialect, LLVMOpcode, LLVMRealPredicate, LLVMTypeKind};
use std::collections::{HashMap, HashSet};

/// Edits one function. Its methods are unsafe to call on values that are not that function's.
struct Editor {
    builder: LLVMBuilderRef,
    entry: LLVMBasicBlockRef,
    /// The opaque copy of each constant.
    hidden: HashMap<LLVMValueRef, LLVMValueRef>,
}

impl Module {
    pub fn avoid_miscompilations(&mut self, is_amd: bool) {
        use LLVMOpcode::*;
        self.remove_arithmetic_fences();
        // SAFETY: each editor sees its own function's instructions, and erases none but the one at hand.
        unsafe {
            let builder = LLVMCreateBuilderInContext(self.context);
            for instructions in self.functions().map(|function| function.instructions()) {
                let Some(&first) = instructions.first() else { continue };
                let narrowed = if is_amd { narrowed_products(&instructions) } else { HashSet::new() };
                let mut editor = Editor { builder, entry: LLVMGetInstructionParent(first), hidden: HashMap::new() };
                for instruction in instructions {
                    match LLVMGetInstructionOpcode(instruction) {
                        LLVMSelect if is_misread(instruction) => editor.select_bits(instruction),
                        LLVMFMul if narrowed.contains(&instruction) => editor.add_minus_zero(instruction),
                        LLVMFSub if is_amd => editor.hide_zero(instruction, 0),
                        // The back end makes a difference of a sum with a negative term.
                        LLVMFAdd if is_amd => (0..2).for_each(|place| editor.hide_zero(instruction, place)),
                        LLVMSDiv if is_amd && integer_bits(instruction) == 16 => editor.hide_signed_byte(instruction),
                        LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem if is_amd => editor.hide_divisor(instruction),
                        LLVMAShr | LLVMSExt if is_amd => editor.hide_signed_byte(instruction),
                        _ => {}
                    }
                }
            }
            LLVMDisposeBuilder(builder);
        }
    }

    /// They have held the other passes back by now, and AMD's back end miscompiles that of a uniform value.
    fn remove_arithmetic_fences(&mut self) {
        for fence in self.functions().filter(|function| function.name().starts_with("llvm.arithmetic.fence.")) {
            // SAFETY: an intrinsic's only users are its calls, and each is erased once it has no users itself.
            unsafe {
                while !LLVMGetFirstUse(fence.value).is_null() {
                    let call = LLVMGetUser(LLVMGetFirstUse(fence.value));
                    LLVMReplaceAllUsesWith(call, LLVMGetOperand(call, 0));
                    LLVMInstructionEraseFromParent(call);
                }
            }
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

/// The f32 products that are rounded to f16 with no arithmetic in between.
///
/// # Safety
/// The instructions are live.
unsafe fn narrowed_products(instructions: &[LLVMValueRef]) -> HashSet<LLVMValueRef> {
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
        reached.retain(|&value| LLVMGetInstructionOpcode(value) == LLVMFMul);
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

/// 0 for what is not one integer.
///
/// # Safety
/// `value` is live.
unsafe fn integer_bits(value: LLVMValueRef) -> u32 {
    unsafe {
        let ty = LLVMTypeOf(value);
        if LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMIntegerTypeKind { LLVMGetIntTypeWidth(ty) } else { 0 }
    }
}

impl Editor {
    /// A product and its rounding to f16 become one multiply-add of +0, which loses the sign of -0.
    unsafe fn add_minus_zero(&mut self, product: LLVMValueRef) {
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
            if integer_bits(division) >= 32 && LLVMIsConstant(divisor) == 0 {
                let zero = self.hide(LLVMConstNull(ty));
                LLVMPositionBuilderBefore(self.builder, division);
                LLVMSetOperand(division, 1, LLVMBuildXor(self.builder, divisor, zero, c"".as_ptr()));
            }
        }
    }

    /// A 16-bit shift right by 8 is folded into its user as a byte with 32 bits of sign, where the upper 16 are zero.
    unsafe fn hide_signed_byte(&mut self, value: LLVMValueRef) {
        unsafe {
            if integer_bits(value) == 16 {
                let zero = self.hide(LLVMConstNull(LLVMTypeOf(value)));
                LLVMPositionBuilderBefore(self.builder, LLVMGetNextInstruction(value));
                let copy = LLVMBuildXor(self.builder, zero, zero, c"".as_ptr());
                LLVMReplaceAllUsesWith(value, copy);
                LLVMSetOperand(copy, 0, value);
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
            LLVMPositionBuilderBefore(self.builder, LLVMGetFirstInstruction(self.entry));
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
