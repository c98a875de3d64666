//! LLVM's AMDGPU disassembler, behind a safe wrapper.

mod hazards;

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

pub struct Disassembler {
    context: NonNull<c_void>,
    family: Family,
}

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
        Ok(Self { context, family })
    }

    /// The text and the size of the instruction that `code` starts with.
    pub fn instruction(&mut self, code: &[u8]) -> Option<(String, usize)> {
        let code = &code[..code.len().min(LONGEST_INSTRUCTION)];
        if hazards::crashes_llvm(code, self.family) {
            return None;
        }
        if let Some(other) = hazards::with_other_constant(code, self.family) {
            return self.instruction(&other).map(|(text, size)| (text.replace("0xfe", "0xff"), size));
        }
        let mut text = [0u8; 512];
        // SAFETY: each pointer comes with the size of what it points at.
        let size = unsafe {
            let output = text.as_mut_ptr().cast();
            LLVMDisasmInstruction(self.context.as_ptr(), code.as_ptr(), code.len() as u64, 0, output, text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        (size != 0).then(|| (text.trim().to_owned(), size))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context is ours alone.
        unsafe { LLVMDisasmDispose(self.context.as_ptr()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(chip: &str) -> Disassembler {
        let family = Family::of(chip).unwrap();
        Disassembler::new(chip, family, if family.is_gfx9() { 64 } else { 32 }).unwrap()
    }

    #[test]
    fn encodings_that_crash_llvm_are_refused() {
        for (chip, word) in [
            ("gfx908", 0xfff8_60a9_e070_0004u64),
            ("gfx908", 0xd17f_8aff_d207_62d4),
            ("gfx90a", 0x6220_2560_d039_c0ff),
            ("gfx950", 0x1440_a74d_3e58_daf9),
            ("gfx950", 0x6296_40c2_d3ae_000c),
            ("gfx1201", 0x465d_d3a6_be9f_4eff),
        ] {
            assert_eq!(open(chip).instruction(&[word.to_le_bytes(), [0; 8]].concat()), None, "{word:#x}");
        }
    }

    #[test]
    fn an_f16_constant_of_0xff_is_read() {
        for (chip, word, text) in [
            ("gfx942", 0xff_4a02_0702u64, "v_madak_f16 v1, v2, v3, 0xff"),
            ("gfx1201", 0xff_6edf_0200, "v_fmamk_f16 v111.l, s0, 0xff, v1.h"),
        ] {
            assert_eq!(open(chip).instruction(&word.to_le_bytes()), Some((text.into(), 8)));
        }
    }

    /// `RED_FUZZ_WORDS` sets how many are tried on each chip. Half have a special operand code in some field.
    #[test]
    fn random_words_are_decoded_or_refused() {
        let count = std::env::var("RED_FUZZ_WORDS").map_or(10_000, |text| text.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(0);
        for chip in ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"] {
            let (mut disassembler, mut decoded) = (open(chip), 0);
            for _ in 0..count {
                let mut bits = random.u128(..) | u128::from(random.bool()) << 31;
                if random.bool() {
                    bits &= random.u128(..) | 0xffff_0000;
                }
                if random.bool() {
                    let shift = [0, 8, 16, 32, 41, 50, 56][random.usize(..7)];
                    bits = bits & !(0xff << shift) | [0xff, 0xfe, 0xf9, 0xfa, 0xe9, 0xea][random.usize(..6)] << shift;
                }
                decoded += u64::from(disassembler.instruction(&bits.to_le_bytes()).is_some());
            }
            assert!(0 < decoded && decoded < count, "{chip}");
        }
    }
}
