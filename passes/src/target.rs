//! What code can be compiled for, and the one description of each chip. No lowering holds a fact about a chip.

mod chips;
mod cores;
mod machines;
mod tuning;

pub use chips::CHIPS;
pub use cores::{Core, Cores};
pub use machines::{Machine, SIMDS};
pub use tuning::{Prefetching, Splitting, Tuning};

use crate::error::Error;
use crate::scalar::formats::Fp8;
use std::fmt::{self, Write};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    #[default]
    Cpu,
    Gpu(Gpu),
}

/// A chip, with the features that its target id names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub chip: Chip,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    pub vendor: Vendor,
    pub wave_size: u32,
    pub max_threads: u32,
    /// The LDS that one workgroup can declare statically.
    pub lds_bytes: u32,
    /// What it can have if the launch asks for it.
    pub most_lds_bytes: u32,
    pub cores: Cores,
    pub cross_lane: CrossLane,
    /// The private memory that one thread can have, less some room for spills.
    pub scratch_bytes: u32,
    /// The most that one thread can have, where LLVM allocates them.
    pub vector_registers: Option<usize>,
    /// Whether the program ids y and z arrive in the halves of one register.
    pub packs_program_ids: bool,
    pub float_atomics: FloatAtomics,
    /// Whether one atomic instruction adds a vector of floats.
    pub adds_vectors: bool,
    /// Whether an access can tell the L2 what to evict first, by a PTX cache policy.
    pub has_cache_policies: bool,
    pub memory_model: MemoryModel,
    /// Whether one instruction adds or multiplies two f32.
    pub packed_f32: bool,
    /// Whether one instruction adds or multiplies two bf16.
    pub packed_bf16: bool,
    /// Whether an instruction rounds an f32 to bf16.
    pub rounds_to_bf16: bool,
    pub fp8_casts: Fp8Casts,
    /// Whether f64 runs at about the rate of f32.
    pub fast_f64: bool,
    /// Whether Triton's f32 division is a product with an approximate reciprocal there.
    pub approximates_division: bool,
    pub tuning: &'static Tuning,
    /// Whether the first arguments can arrive in scalar registers.
    pub preloads_arguments: bool,
    /// What LLVM must do differently from its defaults for the chip.
    pub llvm_features: &'static str,
    /// Whether its target id takes `xnack` and `sramecc`.
    pub has_features: bool,
    /// The last word of a descriptor for a raw buffer that checks its range, on chips that have those.
    pub buffer_format: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// `isa` is the number that the device libraries test, such as 9402 for gfx942.
    Amd { isa: u32 },
    /// `ptx` is ten times the first PTX version that has all we use on the chip.
    Nvidia { capability: u32, ptx: u32 },
}

/// The formats that the chip's instructions can round an f32 to, and those that they can widen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fp8Casts {
    pub to: &'static [Fp8],
    pub from: &'static [Fp8],
}

/// How values move between the lanes of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrossLane {
    /// DPP within rows of 16, and `row_bcast` between them.
    DppBroadcast,
    /// DPP with `row_xmask` within rows of 16, and `permlanex16` between them.
    DppPermlane,
    Shuffle,
}

/// Which of the memory models in LLVM's `AMDGPUUsage` a chip has, or PTX's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryModel {
    /// One L2. This covers gfx90a too.
    Gfx9,
    /// An L2 for each XCD.
    Gfx942,
    Gfx10,
    Gfx11,
    Gfx12,
    Ptx,
}

/// When a global float add is one instruction. Otherwise it is a compare-and-swap loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatAtomics {
    Absent,
    Native,
    /// The instruction is wrong on fine-grained memory, so it needs `--unsafe-float-atomics`.
    OptIn,
}

impl Chip {
    pub fn is_amd(&self) -> bool {
        matches!(self.vendor, Vendor::Amd { .. })
    }

    pub fn max_warps(&self) -> u32 {
        self.max_threads / self.wave_size
    }
}

impl Target {
    pub fn is_amd(&self) -> bool {
        matches!(self, Self::Gpu(gpu) if gpu.chip.is_amd())
    }

    pub fn is_nvidia(&self) -> bool {
        matches!(self, Self::Gpu(gpu) if !gpu.chip.is_amd())
    }
}

impl Gpu {
    /// Each feature that is set, in the order of a canonical target id.
    pub fn features(&self) -> impl Iterator<Item = (&'static str, char)> {
        let settings = [("sramecc", self.sramecc), ("xnack", self.xnack)];
        settings.into_iter().filter_map(|(name, on)| Some((name, if on? { '+' } else { '-' })))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "cpu" {
            return Ok(Self::Cpu);
        }
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        // Plain PTX also runs where `sm_90a` or `sm_100f` is asked for.
        let plain = if name.starts_with("sm_") { name.strip_suffix(['a', 'f']).unwrap_or(name) } else { name };
        let Some(&chip) = CHIPS.iter().find(|chip| chip.name == plain) else {
            let names: Vec<_> = CHIPS.iter().map(|chip| chip.name).collect();
            return Err(Error::invalid(format!("unknown target '{text}'; the targets are cpu, {}", names.join(", "))));
        };
        let mut gpu = Gpu { chip, sramecc: None, xnack: None };
        for feature in parts {
            let setting = match feature {
                _ if !chip.has_features => return Err(Error::invalid(format!("{name} takes no target features"))),
                "sramecc+" | "sramecc-" => &mut gpu.sramecc,
                "xnack+" | "xnack-" => &mut gpu.xnack,
                _ => {
                    let known = "sramecc+, sramecc-, xnack+ and xnack-";
                    return Err(Error::invalid(format!("unknown target feature '{feature}'; {name} takes {known}")));
                }
            };
            if setting.replace(feature.ends_with('+')).is_some() {
                return Err(Error::invalid(format!("the target '{text}' names a feature twice")));
            }
        }
        Ok(Self::Gpu(gpu))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Gpu(gpu) = self else { return f.write_str("cpu") };
        f.write_str(gpu.chip.name)?;
        gpu.features().try_for_each(|(name, sign)| write!(f, ":{name}{sign}"))
    }
}

/// The table that `--list-targets` prints.
pub fn table() -> String {
    let mut text =
        format!("{:9}{:6}{:9}{:9}{:18}float atomics\ncpu\n", "target", "wave", "threads", "LDS", "cross-lane");
    for chip in CHIPS {
        let cross_lane = match chip.cross_lane {
            CrossLane::DppBroadcast => "DPP, row_bcast",
            CrossLane::DppPermlane => "DPP, permlanex16",
            CrossLane::Shuffle => "shfl",
        };
        let atomics = match chip.float_atomics {
            FloatAtomics::Native => "native",
            FloatAtomics::Absent => "compare-and-swap",
            FloatAtomics::OptIn => "compare-and-swap, or native with --unsafe-float-atomics",
        };
        let lds = format!("{} KiB", chip.lds_bytes >> 10);
        let _ = writeln!(
            text,
            "{:9}{:<6}{:<9}{lds:9}{cross_lane:18}{atomics}",
            chip.name, chip.wave_size, chip.max_threads
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_id_prints_in_canonical_order() {
        let target: Target = "gfx90a:xnack-:sramecc+".parse().unwrap();
        assert_eq!(target.to_string(), "gfx90a:sramecc+:xnack-");
        assert_eq!("sm_90a".parse::<Target>().unwrap().to_string(), "sm_90");
    }

    #[test]
    fn a_bad_target_id_says_what_is_wrong() {
        for (text, expected) in [
            ("gfx999", "the targets are cpu, gfx906"),
            ("sm_70", "unknown target"),
            ("gfx1100:xnack-", "takes no target features"),
            ("gfx942:xnack", "unknown target feature"),
            ("gfx942:xnack+:xnack-", "twice"),
        ] {
            assert!(text.parse::<Target>().unwrap_err().message().contains(expected), "{text}");
        }
    }
}
