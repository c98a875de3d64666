//! The chip table.

use super::machines::*;
use super::{Chip, CrossLane, FloatAtomics, Fp8Casts, MemoryModel, Vendor, cores, tuning};
use crate::scalar::formats::Fp8::*;

const NO_FP8: Fp8Casts = Fp8Casts { to: &[], from: &[] };
/// E5M2 is widened by a shift, since it is the upper half of an f16.
const OCP_FP8: Fp8Casts = Fp8Casts { to: &[E4M3, E5M2], from: &[E4M3] };
/// An OCP number has the bits that half of it has in the fnuz format.
const FNUZ_FP8: Fp8Casts = Fp8Casts { to: &[E4M3Fnuz, E5M2Fnuz, E4M3, E5M2], from: &[E4M3Fnuz, E5M2Fnuz] };

const CDNA1: Chip = Chip {
    name: "gfx908",
    vendor: Vendor::Amd { isa: 9008 },
    wave_size: 64,
    max_threads: 1024,
    lds_bytes: 64 << 10,
    most_lds_bytes: 64 << 10,
    cores: cores::CDNA1,
    cross_lane: CrossLane::DppBroadcast,
    scratch_bytes: 120 << 10,
    vector_registers: Some(512),
    packs_program_ids: false,
    float_atomics: FloatAtomics::OptIn,
    adds_vectors: false,
    has_cache_policies: false,
    memory_model: MemoryModel::Gfx9,
    packed_f32: false,
    packed_bf16: false,
    rounds_to_bf16: false,
    fp8_casts: NO_FP8,
    fast_f64: true,
    approximates_division: false,
    tuning: &tuning::amd(MI100),
    preloads_arguments: false,
    // LLVM 22 takes other arithmetic on products of bytes for their dot product.
    llvm_features: "-dot7-insts",
    has_features: true,
    buffer_format: Some(0x0002_7000),
};
const VEGA20: Chip = Chip {
    cores: cores::NONE,
    float_atomics: FloatAtomics::Absent,
    vector_registers: Some(256),
    tuning: &tuning::amd(MI50),
    ..CDNA1
};
const CDNA2: Chip = Chip { packed_f32: true, cores: cores::CDNA2, tuning: &tuning::amd(MI250X), ..CDNA1 };
const CDNA3: Chip = Chip {
    float_atomics: FloatAtomics::Native,
    memory_model: MemoryModel::Gfx942,
    fp8_casts: FNUZ_FP8,
    cores: cores::CDNA3,
    preloads_arguments: true,
    tuning: &tuning::amd(MI300X),
    ..CDNA2
};
// LLVM is reported to build wrong truth tables for `v_bitop3`.
const CDNA4: Chip = Chip {
    lds_bytes: 160 << 10,
    most_lds_bytes: 160 << 10,
    cores: cores::CDNA4,
    rounds_to_bf16: true,
    fp8_casts: OCP_FP8,
    llvm_features: "-dot7-insts,-bitop3-insts",
    tuning: &tuning::amd(MI355X),
    ..CDNA3
};
const RDNA3: Chip = Chip {
    wave_size: 32,
    cores: cores::RDNA3,
    cross_lane: CrossLane::DppPermlane,
    scratch_bytes: 240 << 10,
    vector_registers: Some(256),
    memory_model: MemoryModel::Gfx11,
    fast_f64: false,
    // LLVM 22 loses values when it allocates the halves of a register apart. Triton turns that off too.
    llvm_features: "-dot7-insts,-real-true16",
    has_features: false,
    buffer_format: Some(0x3102_7000),
    tuning: &tuning::amd(RX_7900_XTX),
    ..CDNA1
};
const RDNA2: Chip = Chip {
    cores: cores::NONE,
    float_atomics: FloatAtomics::Absent,
    memory_model: MemoryModel::Gfx10,
    llvm_features: "-dot7-insts",
    tuning: &tuning::amd(RX_6900_XT),
    ..RDNA3
};
const SMALL_RDNA2: Chip = Chip { tuning: &tuning::amd(RX_7600), ..RDNA2 };
const SMALL_RDNA3: Chip = Chip { tuning: &tuning::amd(RX_7600), ..RDNA3 };
const RDNA4: Chip = Chip {
    float_atomics: FloatAtomics::Native,
    memory_model: MemoryModel::Gfx12,
    packs_program_ids: true,
    cores: cores::RDNA4,
    fp8_casts: OCP_FP8,
    tuning: &tuning::amd(RX_9070_XT),
    ..RDNA3
};

const fn amd(name: &'static str, isa: u32, family: Chip) -> Chip {
    Chip { name, vendor: Vendor::Amd { isa }, ..family }
}

const fn nvidia(name: &'static str, capability: u32, ptx: u32) -> Chip {
    Chip {
        name,
        vendor: Vendor::Nvidia { capability, ptx },
        wave_size: 32,
        max_threads: 1024,
        lds_bytes: 48 << 10,
        most_lds_bytes: match capability {
            75 => 64 << 10,
            80 | 87 => 163 << 10,
            90 | 100 | 103 => 227 << 10,
            _ => 99 << 10,
        },
        cores: match capability {
            75 => cores::TURING,
            90 => cores::HOPPER,
            _ => cores::AMPERE,
        },
        cross_lane: CrossLane::Shuffle,
        // The driver reserves this much for every thread that the card can hold.
        scratch_bytes: 120 << 10,
        vector_registers: None,
        packs_program_ids: false,
        float_atomics: FloatAtomics::Native,
        adds_vectors: capability >= 90,
        has_cache_policies: capability >= 80,
        memory_model: MemoryModel::Ptx,
        packed_f32: false,
        packed_bf16: capability >= 80,
        rounds_to_bf16: capability >= 80,
        fp8_casts: if capability >= 89 { OCP_FP8 } else { NO_FP8 },
        fast_f64: false,
        approximates_division: true,
        tuning: match capability {
            75 => &tuning::TURING,
            80 => const { &tuning::nvidia(A100) },
            90 => &tuning::HOPPER,
            100 | 103 => const { &tuning::nvidia(H100) },
            _ => const { &tuning::nvidia(RTX_4090) },
        },
        preloads_arguments: false,
        llvm_features: "",
        has_features: false,
        buffer_format: None,
    }
}

pub const CHIPS: &[Chip] = &[
    amd("gfx906", 9006, VEGA20),
    CDNA1,
    amd("gfx90a", 9010, CDNA2),
    amd("gfx942", 9402, CDNA3),
    amd("gfx950", 9500, CDNA4),
    amd("gfx1030", 10300, RDNA2),
    amd("gfx1031", 10301, SMALL_RDNA2),
    amd("gfx1032", 10302, SMALL_RDNA2),
    amd("gfx1033", 10303, SMALL_RDNA2),
    amd("gfx1034", 10304, SMALL_RDNA2),
    amd("gfx1035", 10305, SMALL_RDNA2),
    amd("gfx1036", 10306, SMALL_RDNA2),
    amd("gfx1100", 11000, RDNA3),
    amd("gfx1101", 11001, RDNA3),
    amd("gfx1102", 11002, SMALL_RDNA3),
    amd("gfx1103", 11003, SMALL_RDNA3),
    amd("gfx1150", 11500, SMALL_RDNA3),
    amd("gfx1151", 11501, RDNA3),
    amd("gfx1152", 11502, SMALL_RDNA3),
    amd("gfx1153", 11503, SMALL_RDNA3),
    amd("gfx1200", 12000, RDNA4),
    amd("gfx1201", 12001, RDNA4),
    nvidia("sm_75", 75, 78),
    nvidia("sm_80", 80, 78),
    nvidia("sm_86", 86, 78),
    nvidia("sm_87", 87, 78),
    nvidia("sm_88", 88, 90),
    nvidia("sm_89", 89, 81),
    nvidia("sm_90", 90, 78),
    nvidia("sm_100", 100, 86),
    nvidia("sm_101", 101, 86),
    nvidia("sm_103", 103, 88),
    nvidia("sm_110", 110, 90),
    nvidia("sm_120", 120, 87),
    nvidia("sm_121", 121, 88),
];
