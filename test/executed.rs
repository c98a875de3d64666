//! Runs each case under `test/executed/` on the CPU and on simulated chips. `docs/ops.md` describes a case's header.

#[path = "executed/case.rs"]
mod case;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use case::Case;

/// The CPU, a wave64 chip and a wave32 chip. `RED_TEST_TARGETS` replaces the list.
const TARGETS: &str = "cpu,gfx942,gfx1100";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("test/executed")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn run_group(group: &str) {
    let targets = std::env::var("RED_TEST_TARGETS").unwrap_or(TARGETS.into());
    let files = entries(&root().join(group));
    assert!(!files.is_empty());
    let mut failures = Vec::new();
    for file in files {
        let case = Case::read(&file);
        let runs = targets.split(',').filter_map(|target| Some((target, case.run(target).err()?)));
        failures.extend(runs.map(|(target, why)| format!("{} on {target}: {why}", file.display())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! groups {
    ($($group:ident,)*) => {
        const GROUPS: &[&str] = &[$(stringify!($group),)*];

        $(#[test]
        fn $group() {
            run_group(stringify!($group));
        })*
    };
}

groups! {
    rule_1_any_combiner,
    rule_2_true_identities,
    rule_3_wide_accumulation,
    rule_4_scan_order,
    rule_5_nan_zero_and_ties,
    rule_6_masked_lanes,
    rule_7_memory_order,
    rule_8_program_order,
    rule_9_math_accuracy,
    addressing,
    atomics,
    blocks,
    control_flow,
    debugging,
    elementwise,
    fusion,
    products,
    shapes,
    ttgir,
}

#[test]
fn every_folder_is_run() {
    for folder in entries(&root()).into_iter().filter(|path| path.is_dir()) {
        assert!(GROUPS.iter().any(|group| folder.ends_with(group)), "add {} to `groups!`", folder.display());
    }
}

#[test]
fn converting_only_the_reductions_first_gives_the_same_answers() {
    for file in GROUPS[..5].iter().flat_map(|group| entries(&root().join(group))) {
        let mut case = Case::read(&file);
        let whole_pass = case.header.conversion.unwrap_or("--tt-to-linalg".into());
        case.header.conversion = Some(whole_pass.replace("tt-to-linalg", "tt-reduce-to-linalg"));
        assert_eq!(case.run("cpu"), Ok(()), "{}", file.display());
    }
}

#[test]
fn fusing_gives_the_same_answers() {
    for file in GROUPS.iter().flat_map(|group| entries(&root().join(group))) {
        let mut case = Case::read(&file);
        let pass = case.header.conversion.unwrap_or("--tt-to-linalg".into());
        case.header.conversion = Some(format!("{pass}{}fuse", if pass.contains('=') { ' ' } else { '=' }));
        assert_eq!(case.run("cpu"), Ok(()), "{}", file.display());
    }
}

#[test]
fn rows_and_split_axes_survive_canonicalization() {
    for name in ["indirect_rows", "runs", "split_axes", "triangles"] {
        let mut case = Case::read(&root().join(format!("addressing/{name}.ttir")));
        case.header.conversion = Some("--pass-pipeline=builtin.module(tt-to-linalg,canonicalize,cse)".into());
        assert_eq!(case.run("cpu"), Ok(()), "{name}");
    }
}

/// These have what vectors and trees could get wrong. `RED_TEST_TARGETS=upstream` runs the rest.
#[test]
fn the_transform_script_gives_the_same_answers() {
    for name in [
        "fusion/chain_into_reduce",
        "rule_2_true_identities/floats",
        "rule_4_scan_order/first_operand",
        "rule_5_nan_zero_and_ties/nan_and_zero",
        "rule_5_nan_zero_and_ties/ties",
        "rule_6_masked_lanes/boxes",
    ] {
        assert_eq!(Case::read(&root().join(format!("{name}.ttir"))).run("upstream"), Ok(()), "{name}");
    }
}

fn run_converted(flag: &str, groups: &[&str], targets: &[&str]) {
    for file in groups.iter().flat_map(|group| entries(&root().join(group))) {
        let mut case = Case::read(&file);
        case.header.conversion = Some(flag.into());
        for target in targets {
            assert_eq!(case.run(target), Ok(()), "{} on {target}", file.display());
        }
    }
}

#[test]
fn the_portable_form_gives_the_same_answers() {
    run_converted("--portable", &["addressing", "atomics", "blocks", "rule_8_program_order"], &["cpu", "gfx942"]);
}

#[test]
fn format_1_gives_the_same_answers() {
    run_converted("--linalg-format=1", &["addressing", "atomics", "blocks", "rule_7_memory_order"], &["cpu"]);
}

/// Each is linalg as it was written once, under the header of the case that it came from.
#[test]
fn stored_forms_still_run() {
    for file in entries(&root().join("../stored/2/forms")) {
        for target in TARGETS.split(',') {
            assert_eq!(Case::read(&file).run(target), Ok(()), "{} on {target}", file.display());
        }
    }
}

#[test]
fn stock_passes_bufferize_and_free_every_case() {
    for file in GROUPS.iter().flat_map(|group| entries(&root().join(group))) {
        let output = Command::new(env!("CARGO_BIN_EXE_red-opt"))
            .args(["--tt-to-linalg", "--one-shot-bufferize=allow-return-allocs-from-loops=true"])
            .arg("--buffer-deallocation-pipeline")
            .arg(&file)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn assembly_cases() -> Vec<PathBuf> {
    entries(&root().join("../assembly"))
}

#[test]
fn inline_assembly_runs_on_its_own_chips_straight_and_through_printed_linalg() {
    for file in assembly_cases() {
        for conversion in [None, Some("--tt-to-linalg"), Some("--tt-to-linalg=fuse")] {
            let mut case = Case::read(&file);
            case.header.conversion = conversion.map(str::to_owned);
            for target in ["gfx942", "gfx1030"] {
                assert_eq!(case.run(target), Ok(()), "{} on {target}", file.display());
            }
            assert!(case.run("cpu").unwrap_err().contains("inline assembly is written for a GPU"));
        }
    }
}

#[test]
fn inline_assembly_that_llvm_cannot_take_is_refused_at_its_line() {
    for (target, text, constraints, expected) in [
        ("gfx942", "mov.b32 $0, $1;", "=r,r", "does not compile for gfx942"),
        ("gfx942", "mov.f32 $0, $1;", "=f,f", "is not for gfx942"),
        ("sm_90", "v_mov_b32 $0, $1", "=v,v", "is not for sm_90"),
        ("sm_90", "mov.b32 $0, $2;", "=r,r", "'$2' is none"),
        ("sm_90", "mov.b32 $0, ${1;", "=r,r", "is none"),
        ("sm_90", "mov.b32 $0, $1;", "=r", "must name 1 outputs and then 1 inputs"),
        ("sm_90", "mov.b32 $0, $1;", "r,=r", "must name"),
        ("gfx942", "v_mov_b32 $0, $1", "=v,1", "cannot meet the constraint '1'"),
        ("gfx942", "v_mov_b32 $0, $1", "=v,n", "does not compile"),
        ("gfx942", "v_mov_b32 $0, $1", "={nowhere},v", "does not compile"),
    ] {
        let kernel = format!(
            "tt.func public @k(%p: !tt.ptr<i32>, %x: i32) {{
              %y = tt.elementwise_inline_asm \"{text}\" {{constraints = \"{constraints}\", packed_element = 1 : i32,
                  pure = true}} %x : i32 -> i32
              tt.store %p, %y : !tt.ptr<i32>
              tt.return
            }}"
        );
        let error = red_opt::compile("k.ttir", kernel, &red_opt::Options::new(target)).unwrap_err();
        assert!(error.message().contains(expected), "{text} with {constraints}: {error}");
        assert_eq!(error.origin().input.as_ref().map(|place| place.line), Some(2), "{error}");
    }
}

#[test]
fn the_older_chips_give_the_same_answers() {
    for file in GROUPS.iter().flat_map(|group| entries(&root().join(group))) {
        assert_eq!(Case::read(&file).run("gfx906"), Ok(()), "{}", file.display());
    }
}

/// The card is a stand-in for HIP, which simulates a gfx1030.
#[test]
fn check_compares_a_card_with_the_cpu() {
    let red_run = Path::new(env!("CARGO_BIN_EXE_red-run"));
    let check = |spoiled: bool| {
        let mut command = Command::new(red_run);
        command.arg("--check").env("RED_HIP_LIBRARY", red_run.with_file_name("examples/libsimulated_hip.so"));
        command.envs(spoiled.then_some(("FAKE_WRONG_BIT", "1"))).output().unwrap()
    };
    for (spoiled, expected) in [(false, "cases agree with the CPU and 0 fail"), (true, "FAILED with the chosen warps")]
    {
        let output = check(spoiled);
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("target: gfx1030") && report.contains(expected), "{report}");
        assert_eq!(output.status.code(), Some(spoiled.into()), "{report}");
    }
}
