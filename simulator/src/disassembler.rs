//! LLVM's AMDGPU disassembler, behind a safe wrapper.

use crate::Result;
use crate::chip::Family;
use crate::error::bail;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::Once;

/// No instruction of these chips is longer.
const LONGEST_INSTRUCTION: usize = 20;

unsafe extern "C" {
    fn LLVMInitializeAMDGPUTargetInfo();
    fn LLVMInitializeAMDGPUTargetMC();
    fn LLVMInitializeAMDGPUDisassembler();
    fn LLVMCreateDisasmCPUFeatures(
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
        info: *mut c_void,
        tag_type: c_int,
        operand_callback: *const c_void,
        symbol_callback: *const c_void,
    ) -> *mut c_void;
    fn LLVMDisasmInstruction(
        context: *mut c_void,
        bytes: *const u8,
        size: u64,
        address: u64,
        text: *mut c_char,
        text_size: usize,
    ) -> usize;
    fn LLVMDisasmDispose(context: *mut c_void);
}

pub struct Disassembler(NonNull<c_void>);

impl Disassembler {
    pub fn new(chip: &str, family: Family, wave_size: u32) -> Result<Self> {
        static INITIALIZE: Once = Once::new();
        // SAFETY: these take nothing, and only register the target.
        INITIALIZE.call_once(|| unsafe {
            LLVMInitializeAMDGPUTargetInfo();
            LLVMInitializeAMDGPUTargetMC();
            LLVMInitializeAMDGPUDisassembler();
        });
        let halves = if family >= Family::Rdna3 { ",+real-true16" } else { "" };
        let features = CString::new(format!("+wavefrontsize{wave_size}{halves}")).unwrap_or_default();
        let (triple, cpu) = (c"amdgcn-amd-amdhsa", CString::new(chip).unwrap_or_default());
        // SAFETY: the strings outlive the call, and the callbacks may be null.
        let context = unsafe {
            LLVMCreateDisasmCPUFeatures(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), null_mut(), 0, null(), null())
        };
        let Some(context) = NonNull::new(context) else { bail!(Unsupported, "LLVM has no disassembler for {chip}") };
        Ok(Self(context))
    }

    /// The text and the size of the instruction that `code` starts with.
    pub fn instruction(&mut self, code: &[u8]) -> Option<(String, usize)> {
        let code = &code[..code.len().min(LONGEST_INSTRUCTION)];
        let mut text = [0u8; 512];
        // SAFETY: each pointer comes with the size of what it points at.
        let size = unsafe {
            let output = text.as_mut_ptr().cast();
            LLVMDisasmInstruction(self.0.as_ptr(), code.as_ptr(), code.len() as u64, 0, output, text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        (size != 0).then(|| (text.trim().to_owned(), size))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context is ours alone.
        unsafe { LLVMDisasmDispose(self.0.as_ptr()) }
    }
}
