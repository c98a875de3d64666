//! The matrix instructions of each chip, and where their operands lie in a wave.
//!
//! An axis is spelled from its lowest bit up. A digit is that bit of the lane's number, and a letter is a bit of the
//! element's place among a lane's registers, with `a` the lowest. A lane bit that an operand leaves out holds copies.

use crate::scalar::Element::{self, *};
use crate::scalar::formats::Fp8;

/// `result += left × right`, for one wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    /// AMD's intrinsic, or PTX's instruction.
    pub name: &'static str,
    pub factor: Element,
    /// What the instruction takes vectors of, in place of the factors' own type.
    pub word: Element,
    /// Whether it uses only the ten highest bits of an f32's fraction.
    pub is_tf32: bool,
    /// If its factors are the bytes of fp8 numbers, the formats that it calls `fp8` and `bf8`.
    pub formats: Option<[Fp8; 2]>,
    /// Along m and k.
    pub left: [&'static str; 2],
    /// Along k and n.
    pub right: [&'static str; 2],
    /// Along m and n.
    pub result: [&'static str; 2],
    /// How many of the lowest bits of n, and of k, should stay in a lane. Any order along those gives the same sums.
    pub runs: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cores {
    /// The larger shapes come first.
    pub all: &'static [&'static [Core]],
    /// Whether LDS has `ldmatrix`, and can be filled by `cp.async`.
    pub reads_panels: bool,
    /// Whether four waves can multiply 16-bit floats in LDS together, by `wgmma`.
    pub groups_waves: bool,
}

impl Core {
    pub fn sum(&self) -> Element {
        match self.factor {
            I8 if self.formats.is_none() => I32,
            F64 => F64,
            _ => F32,
        }
    }

    /// How many elements of the left factor a lane gives.
    pub fn left_registers(&self) -> usize {
        1 << self.left.concat().bytes().filter(u8::is_ascii_lowercase).count()
    }
}

/// AMD's result has a column in each lane, and its factors a row. So the product is made transposed, with the factors
/// swapped, and a result then lies as the left factor of the next product must.
const fn amd(name: &'static str, [factor, word]: [Element; 2], [lanes, k, n]: [&'static str; 3]) -> Core {
    let runs = [3, if matches!(factor, I8) { 4 } else { 3 }];
    Core {
        name,
        factor,
        word,
        is_tf32: false,
        formats: None,
        left: [lanes, k],
        right: [k, lanes],
        result: [lanes, n],
        runs,
    }
}

const fn mfma32(name: &'static str, types: [Element; 2], k: &'static str) -> Core {
    amd(name, types, ["01234", k, "ab5cd"])
}

const fn mfma16(name: &'static str, types: [Element; 2], k: &'static str) -> Core {
    amd(name, types, ["0123", k, "ab45"])
}

const fn tf32(core: Core) -> Core {
    Core { is_tf32: true, ..core }
}

const MFMA: &[Core] = &[
    mfma32("mfma.f32.32x32x8f16", [F16, F16], "ab5"),
    mfma16("mfma.f32.16x16x16f16", [F16, F16], "ab45"),
    mfma32("mfma.f32.32x32x2f32", [F32, F32], "5"),
    mfma16("mfma.f32.16x16x4f32", [F32, F32], "45"),
];
const CDNA1_BF16: &[Core] =
    &[mfma32("mfma.f32.32x32x4bf16", [BF16, I16], "a5"), mfma16("mfma.f32.16x16x8bf16", [BF16, I16], "a45")];
const CDNA1_I8: &[Core] =
    &[mfma32("mfma.i32.32x32x8i8", [I8, I32], "ab5"), mfma16("mfma.i32.16x16x16i8", [I8, I32], "ab45")];
const FROM_CDNA2: &[Core] = &[
    mfma32("mfma.f32.32x32x8bf16.1k", [BF16, I16], "ab5"),
    mfma16("mfma.f32.16x16x16bf16.1k", [BF16, I16], "ab45"),
    amd("mfma.f64.16x16x4f64", [F64, F64], ["0123", "45", "45ab"]),
];
const CDNA3_I8: &[Core] =
    &[mfma32("mfma.i32.32x32x16.i8", [I8, I64], "abc5"), mfma16("mfma.i32.16x16x32.i8", [I8, I64], "abc45")];
const CDNA3_TF32: &[Core] = &[
    tf32(mfma32("mfma.f32.32x32x4.xf32", [F32, F32], "a5")),
    tf32(mfma16("mfma.f32.16x16x8.xf32", [F32, F32], "a45")),
];
const CDNA4_OWN: &[Core] = &[
    mfma32("mfma.f32.32x32x16.f16", [F16, F16], "abc5"),
    mfma16("mfma.f32.16x16x32.f16", [F16, F16], "abc45"),
    mfma32("mfma.f32.32x32x16.bf16", [BF16, BF16], "abc5"),
    mfma16("mfma.f32.16x16x32.bf16", [BF16, BF16], "abc45"),
    mfma32("mfma.i32.32x32x32.i8", [I8, I32], "abcd5"),
    mfma16("mfma.i32.16x16x64.i8", [I8, I32], "abcd45"),
];

const OCP: [Fp8; 2] = [Fp8::E4M3, Fp8::E5M2];
const FNUZ: [Fp8; 2] = [Fp8::E4M3Fnuz, Fp8::E5M2Fnuz];

const fn fp8(formats: [Fp8; 2], core: Core) -> Core {
    Core { formats: Some(formats), ..core }
}

const fn fp8_mfma(formats: [Fp8; 2]) -> [Core; 2] {
    [
        fp8(formats, mfma32("mfma.f32.32x32x16", [I8, I64], "abc5")),
        fp8(formats, mfma16("mfma.f32.16x16x32", [I8, I64], "abc45")),
    ]
}

const RDNA4_FP8: &[Core] = &[fp8(OCP, amd("wmma.f32.16x16x16", [I8, I32], ["0123", "abc4", "abc4"]))];

const fn wmma(k: &'static str, n: &'static str) -> [Core; 3] {
    [
        amd("wmma.f32.16x16x16.f16", [F16, F16], ["0123", k, n]),
        amd("wmma.f32.16x16x16.bf16", [BF16, I16], ["0123", k, n]),
        amd("wmma.i32.16x16x16.iu8", [I8, I32], ["0123", k, n]),
    ]
}

const fn mma(name: &'static str, factor: Element, left: [&'static str; 2], k: &'static str) -> Core {
    let (runs, word) = ([1, if matches!(factor, I8) { 2 } else { 1 }], if matches!(factor, F64) { F64 } else { I32 });
    let rows = if matches!(factor, F64) { "234" } else { "234b" };
    Core { name, factor, word, is_tf32: false, formats: None, left, right: [k, "234"], result: [rows, "a01"], runs }
}

const MMA: &[Core] = &[
    mma("m16n8k16.row.col.f32.f16.f16.f32", F16, ["234b", "a01c"], "a01b"),
    mma("m16n8k16.row.col.f32.bf16.bf16.f32", BF16, ["234b", "a01c"], "a01b"),
    tf32(mma("m16n8k8.row.col.f32.tf32.tf32.f32", F32, ["234a", "01b"], "01a")),
    mma("m16n8k32.row.col.s32.s8.s8.s32", I8, ["234c", "ab01d"], "ab01c"),
    mma("m8n8k4.row.col.f64.f64.f64.f64", F64, ["234", "01"], "01"),
];

const fn without_panels(all: &'static [&'static [Core]]) -> Cores {
    Cores { all, reads_panels: false, groups_waves: false }
}

pub const NONE: Cores = without_panels(&[]);
pub const CDNA1: Cores = without_panels(&[MFMA, CDNA1_BF16, CDNA1_I8]);
pub const CDNA2: Cores = without_panels(&[MFMA, FROM_CDNA2, CDNA1_I8]);
pub const CDNA3: Cores = without_panels(&[CDNA3_TF32, MFMA, FROM_CDNA2, CDNA3_I8, &fp8_mfma(FNUZ)]);
pub const CDNA4: Cores = without_panels(&[CDNA4_OWN, MFMA, FROM_CDNA2, CDNA3_I8, &fp8_mfma(OCP)]);
pub const RDNA3: Cores = without_panels(&[&wmma("abcd", "4abc")]);
pub const RDNA4: Cores = without_panels(&[&wmma("abc4", "abc4"), RDNA4_FP8]);
/// It has `ldmatrix` but no `cp.async`, so it reads its factors as AMD's chips do.
pub const TURING: Cores = without_panels(&[&[mma("m16n8k8.row.col.f32.f16.f16.f32", F16, ["234b", "a01"], "a01")]]);
pub const AMPERE: Cores = Cores { all: &[MMA], reads_panels: true, groups_waves: false };
pub const HOPPER: Cores = Cores { groups_waves: true, ..AMPERE };
