//! Hides the zero of `0 - x` from AMD's back end.
//!
//! LLVM 22 folds that into its user as `-x`, which for `x = 0` has the wrong sign. Triton writes every negation so.
//! The zero may come of constant folding, so this runs after the other passes.

use super::Module;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMInlineAsmDialect, LLVMOpcode};
use std::collections::HashMap;

/// # Safety
/// `value` is a live float, or a vector of floats.
unsafe fn has_positive_zero(value: LLVMValueRef) -> bool {
    unsafe {
        let is_vector = !LLVMIsAConstantDataVector(value).is_null() || !LLVMIsAConstantVector(value).is_null();
        if is_vector {
            (0..LLVMGetVectorSize(LLVMTypeOf(value))).any(|at| LLVMIsNull(LLVMGetAggregateElement(value, at)) != 0)
        } else {
            LLVMIsNull(value) != 0
        }
    }
}

/// # Safety
/// `builder` has a position, and `constant` is of its context.
unsafe fn in_scalar_register(builder: LLVMBuilderRef, mut constant: LLVMValueRef) -> LLVMValueRef {
    let (constraints, dialect) = (c"=s,0", LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
    unsafe {
        let mut ty = LLVMTypeOf(constant);
        let signature = LLVMFunctionType(ty, &mut ty, 1, 0);
        let (text, length) = (c"".as_ptr(), constraints.count_bytes());
        let copy = LLVMGetInlineAsm(signature, text, 0, constraints.as_ptr(), length, 0, 0, dialect, 0);
        let call = LLVMBuildCall2(builder, signature, copy, &mut constant, 1, text);
        // Without these it would count as a store, and keep uniform loads from being scalar.
        for name in ["memory", "nounwind", "willreturn"] {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(ty), kind, 0);
            LLVMAddCallSiteAttribute(call, llvm_sys::LLVMAttributeFunctionIndex, attribute);
        }
        call
    }
}

impl Module {
    pub fn hide_zero_minuends(&mut self) {
        // SAFETY: the values are this module's, and the builder is placed before each use.
        unsafe {
            let builder = LLVMCreateBuilderInContext(self.context);
            for function in self.functions() {
                let (instructions, mut hidden) = (function.instructions(), HashMap::new());
                for &instruction in &instructions {
                    // The back end makes a difference of a sum with a negative term.
                    let places = match LLVMGetInstructionOpcode(instruction) {
                        LLVMOpcode::LLVMFSub => 0..1,
                        LLVMOpcode::LLVMFAdd => 0..2,
                        _ => continue,
                    };
                    for place in places.filter(|&place| has_positive_zero(LLVMGetOperand(instruction, place))) {
                        let constant = LLVMGetOperand(instruction, place);
                        let copy = *hidden.entry(constant).or_insert_with(|| {
                            LLVMPositionBuilderBefore(builder, instructions[0]);
                            in_scalar_register(builder, constant)
                        });
                        LLVMSetOperand(instruction, place, copy);
                    }
                }
            }
            LLVMDisposeBuilder(builder);
        }
    }
}
