//! Kernels in which programs or waves hand data to each other, on each simulated chip and at each scope.
//!
//! Each must pass under every seed. Its code then loses every wait, fence and scope bit that the simulator lets it
//! lose. What the memory model of LLVM's AMDGPUUsage asks for must be left.

mod kernels;
mod mutants;

use kernels::{Kernel, SCOPES};

const CHIPS: [&str; 8] = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];
const SEEDS: u64 = 100;
/// A deletion that matters shows under one of these.
const SEEDS_FOR_MUTANTS: u64 = 4;

/// The runs of instructions that a release and an acquire need.
fn fences(chip: &str, scope: &str) -> &'static [&'static str] {
    match (chip, scope) {
        ("gfx1030" | "gfx1100", "cta") => &["vscnt; gl0_inv; "],
        ("gfx1201", "cta") => &["storecnt; inv SE; "],
        (_, "cta") => &[],
        ("gfx906" | "gfx908", _) | ("gfx90a", "gpu") => &["store; vmcnt; ", "vmcnt; wbinvl1_vol; "],
        ("gfx90a", _) => &["wbl2; vmcnt; atomic; ", "vmcnt; invl2; wbinvl1_vol; "],
        ("gfx942" | "gfx950", "gpu") => &["wbl2 sc1; vmcnt; atomic; ", "vmcnt; inv sc1; "],
        ("gfx942" | "gfx950", _) => &["wbl2 sc0 sc1; vmcnt; atomic sc1; ", "vmcnt; inv sc0 sc1; "],
        ("gfx1030" | "gfx1100", _) => &["store; vscnt; ", "vmcnt; gl1_inv; ", "gl0_inv; "],
        (_, "gpu") => &["store; storecnt; ", "atomic DEV; ", "loadcnt; inv DEV; ", "inv SE; "],
        _ => &["wb SYS; storecnt; atomic SYS; ", "loadcnt; inv SYS; ", "inv SE; "],
    }
}

/// The same, for accesses that pass the caches by.
fn modifiers(chip: &str, scope: &str) -> &'static [&'static str] {
    match (chip, scope) {
        ("gfx1030" | "gfx1100", "cta") => &["store; vscnt; "],
        ("gfx1201", "cta") => &["storecnt; store"],
        (_, "cta") => &[],
        ("gfx906" | "gfx908" | "gfx90a", _) => &["load glc; vmcnt; load glc; vmcnt; store; vmcnt; "],
        ("gfx942" | "gfx950", "gpu") => &["load sc1; vmcnt; load sc1; vmcnt; store sc1; vmcnt; store sc1; "],
        ("gfx942" | "gfx950", _) => &["load sc0 sc1; vmcnt; store sc0 sc1; vmcnt; store sc0 sc1; "],
        ("gfx1030", _) => &["load glc dlc; vmcnt; load glc dlc; ", "store; vscnt; "],
        ("gfx1100", _) => &["load glc; vmcnt; load glc; ", "store; vscnt; "],
        (_, "gpu") => &["load DEV; loadcnt; load DEV; ", "storecnt; store DEV; "],
        _ => &["load SYS; loadcnt; load SYS; ", "store SYS; storecnt; store SYS; "],
    }
}

fn seeds(count: u64) -> impl Iterator<Item = Option<u64>> {
    std::iter::once(None).chain((0..count).map(Some))
}

fn check(kernel: Kernel, needed: fn(&str, &str) -> &'static [&'static str]) {
    for (chip, scope) in CHIPS.into_iter().flat_map(|chip| SCOPES.map(|scope| (chip, scope))) {
        let code = kernel.compile(chip, scope);
        let fault =
            |code: &[u8], count| seeds(count).find_map(|seed| Some((seed, kernel.run(code, scope, seed).err()?)));
        match (fault(&code, SEEDS), (kernel.name, chip, scope)) {
            // No cache bit of this chip passes its L2 by.
            (fault, ("stream_k", "gfx90a", "sys")) => {
                assert!(fault.unwrap().1.to_string().contains("no write-back at system scope"));
                continue;
            }
            (Some((seed, error)), _) => panic!("on {chip} at {scope} with seed {seed:?}: {error}"),
            (None, _) => {}
        }
        let left =
            mutants::without_all_that_goes_unreported(&code, chip, |code| fault(code, SEEDS_FOR_MUTANTS).is_some());
        for run in needed(chip, scope) {
            assert!(left.contains(run), "on {chip} at {scope}, no '{run}' is left in: {left}");
        }
    }
}

#[test]
fn message_passing() {
    check(kernels::MESSAGE, fences);
}

#[test]
fn message_passing_by_cache_modifiers() {
    check(kernels::STREAM_K, modifiers);
}

#[test]
fn lock() {
    check(kernels::LOCK, fences);
}

#[test]
fn last_arriver_reduction() {
    check(kernels::LAST_ARRIVER, fences);
}

#[test]
fn look_back_scan() {
    check(kernels::LOOK_BACK, fences);
}
