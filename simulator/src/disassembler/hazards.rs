//! Encodings that crash LLVM 22's disassembler. Fuzzing found each kind.

use crate::chip::Family;

/// The operand code that says that a 32-bit literal follows.
const LITERAL: u64 = 0xff;
const SDWA: u64 = 0xf9;
const FIRST_VGPR: u64 = 0x100;

/// Whether `code` starts with an invalid instruction that LLVM crashes on, where it should refuse it.
pub fn crashes_llvm(code: &[u8], family: Family) -> bool {
    let word = code.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let field = |shift: u32, bits: u32| word >> shift & ((1 << bits) - 1);
    if family >= Family::Rdna3 {
        let is_barrier = family == Family::Rdna4 && field(23, 9) == 0x17d && (0x4e..=0x57).contains(&field(8, 8));
        return is_barrier && field(0, 8) == LITERAL;
    }
    let sources = [32, 41, 50].map(|shift| field(shift, 9));
    match field(26, 6) {
        // SDWA with a reserved selector. A comparison has its destination in place of the last two.
        0..0x20 if field(0, 9) == SDWA => {
            field(48, 3) == 7 || field(56, 3) == 7 || (field(25, 7) != 0x3e && (field(40, 3) == 7 || field(43, 2) == 3))
        }
        // A buffer access with a literal offset.
        0x38 | 0x3a => field(56, 8) == LITERAL,
        0x34 if family.is_gfx9() => match field(16, 10) {
            _ if sources.contains(&LITERAL) => true,
            // A comparison whose destination is a literal.
            0..0x100 => field(0, 8) == LITERAL,
            // The scale that precedes an f8f6f4 matrix instruction, and such an instruction on a scalar source.
            0x3ac if family == Family::Cdna4 => code.get(8..).is_some_and(|rest| crashes_llvm(rest, family)),
            0x3ad | 0x3ae if family == Family::Cdna4 => sources[..2].iter().any(|&source| source < FIRST_VGPR),
            _ => false,
        },
        _ => false,
    }
}

/// LLVM also crashes on a valid f16 multiply-add whose constant is 0xff. This gives that instruction with 0xfe instead.
pub fn with_other_constant(code: &[u8], family: Family) -> Option<[u8; 8]> {
    let mut bytes = *code.first_chunk::<8>()?;
    let opcodes = if family.is_gfx9() { [0x24, 0x25] } else { [0x37, 0x38] };
    let is_affected = opcodes.contains(&(bytes[3] >> 1)) && bytes[4..] == [0xff, 0, 0, 0];
    bytes[4] = 0xfe;
    is_affected.then_some(bytes)
}
