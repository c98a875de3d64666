//! The patterns that give a wrong integer on AMD chips.

use super::Editor;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMOpcode, LLVMTypeKind};

/// Whether `value` may become an arithmetic shift by a constant, whose bytes a user may pick out. AMD's back end then
/// loses the bytes that copy the sign when it forms a `v_perm`, and gives an i16 32 bits of sign when it forms SDWA.
///
/// # Safety
/// `value` is a live instruction.
pub(super) unsafe fn shows_copies_of_sign(value: LLVMValueRef) -> bool {
    use LLVMOpcode::*;
    unsafe {
        let is_shift = match LLVMGetInstructionOpcode(value) {
            LLVMAShr | LLVMSDiv => LLVMIsConstant(LLVMGetOperand(value, 1)) != 0,
            LLVMSExt => matches!(integer_bits(LLVMGetOperand(value, 0)), 8 | 16),
            _ => false,
        };
        let live = |used: LLVMUseRef| (!used.is_null()).then_some(used);
        let mut uses = std::iter::successors(live(LLVMGetFirstUse(value)), |&used| live(LLVMGetNextUse(used)));
        let takes_it_whole = |used| {
            let user = LLVMGetInstructionOpcode(LLVMGetUser(used));
            matches!(user, LLVMAdd | LLVMSub | LLVMMul | LLVMICmp | LLVMSIToFP | LLVMGetElementPtr | LLVMPHI)
        };
        is_shift && integer_bits(value) > 8 && !uses.all(takes_it_whole)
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
    /// Numbers that are known to fit 24 bits are divided as floats, and a quotient can come out one too large.
    pub(super) unsafe fn hide_divisor(&mut self, division: LLVMValueRef) {
        unsafe {
            if integer_bits(division) >= 32 && LLVMIsConstant(LLVMGetOperand(division, 1)) == 0 {
                self.hide_operand(division, 1);
            }
        }
    }

    /// A 64-bit `or` is split late. If a half of one operand then turns out to be all ones, it is dropped.
    pub(super) unsafe fn hide_halves(&mut self, or: LLVMValueRef) {
        unsafe {
            if integer_bits(or) == 64 && LLVMGetIsDisjoint(or) == 0 && LLVMIsConstant(LLVMGetOperand(or, 1)) == 0 {
                (0..2).for_each(|place| self.hide_operand(or, place));
            }
        }
    }

    /// Factors of 24 bits lose their masks, and their product and a 64-bit sum then become a multiply-add of 32 bits.
    /// Only the 25th bit is hidden, so that factors of 32 bits are still multiplied as such.
    pub(super) unsafe fn widen_factor(&mut self, product: LLVMValueRef) {
        unsafe {
            if integer_bits(product) == 64 {
                let (ty, name) = (LLVMTypeOf(product), c"".as_ptr());
                let zero = self.hide(LLVMConstNull(ty));
                LLVMPositionBuilderBefore(self.builder, product);
                let bit = LLVMBuildAnd(self.builder, zero, LLVMConstInt(ty, 1 << 24, 0), name);
                LLVMSetOperand(product, 1, LLVMBuildXor(self.builder, LLVMGetOperand(product, 1), bit, name));
            }
        }
    }

    unsafe fn hide_operand(&mut self, user: LLVMValueRef, place: u32) {
        unsafe {
            let integer = LLVMGetOperand(user, place);
            let zero = self.hide(LLVMConstNull(LLVMTypeOf(integer)));
            LLVMPositionBuilderBefore(self.builder, user);
            LLVMSetOperand(user, place, LLVMBuildXor(self.builder, integer, zero, c"".as_ptr()));
        }
    }

    /// Its users get a copy in which the back end sees no pattern.
    pub(super) unsafe fn hide_origin(&mut self, integer: LLVMValueRef) {
        unsafe {
            let zero = self.hide(LLVMConstNull(LLVMTypeOf(integer)));
            LLVMPositionBuilderBefore(self.builder, LLVMGetNextInstruction(integer));
            let copy = LLVMBuildXor(self.builder, zero, zero, c"".as_ptr());
            LLVMReplaceAllUsesWith(integer, copy);
            LLVMSetOperand(copy, 0, integer);
        }
    }
}
