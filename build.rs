//! Says what to install if LLVM is missing, makes a test of each `.ttir` under test/golden, and lists the cases.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const PACKAGES: &str = "clang-22 libclang-22-dev liblld-22-dev libmlir-22-dev libpolly-22-dev lld-22 llvm-22-dev \
                        mlir-22-tools libxml2-dev libzstd-dev zlib1g-dev rocm-device-libs";
const GOLDEN: &str = "test/golden";
const CASES: &str = "test/executed";

fn main() -> io::Result<()> {
    if !has_llvm() {
        println!("cargo::error=red-opt needs LLVM and MLIR 22. In a checkout, ./setup installs them. On Debian:");
        println!("cargo::error=  apt-get install {PACKAGES}");
        println!("cargo::error=  export PATH=\"/usr/lib/llvm-22/bin:$PATH\" MLIR_SYS_LINK_SHARED=1");
    }
    list_golden_tests()?;
    list_cases()
}

/// Looks where the MLIR bindings will.
fn has_llvm() -> bool {
    let tools = env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| Path::new(&prefix).join("bin")).unwrap_or_default();
    Command::new(tools.join("llvm-config")).args(["--version", "--includedir"]).output().is_ok_and(|answer| {
        let answer = String::from_utf8_lossy(&answer.stdout);
        answer.starts_with("22.") && answer.lines().any(|folder| Path::new(folder).join("mlir-c").is_dir())
    })
}

fn list_golden_tests() -> io::Result<()> {
    let mut tests = String::new();
    for input in inputs_under(GOLDEN)? {
        let stem = input.strip_prefix(GOLDEN).unwrap_or(&input).with_extension("");
        let name = stem.to_string_lossy().replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let _ = writeln!(tests, "#[test]\nfn golden_{}() {{\n    check({input:?});\n}}", name.to_lowercase());
    }
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("golden.rs"), tests)
}

fn list_cases() -> io::Result<()> {
    let mut entries = String::new();
    for input in inputs_under(CASES)? {
        let name = input.strip_prefix(CASES).unwrap_or(&input).with_extension("");
        let _ = writeln!(entries, "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), '/', {input:?}))),");
    }
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("cases.rs"), format!("&[{entries}]"))
}

fn inputs_under(folder: &str) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut inputs = Vec::new();
    find_inputs(Path::new(folder), &mut inputs)?;
    inputs.sort();
    Ok(inputs)
}

fn find_inputs(folder: &Path, inputs: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        if path.is_dir() {
            find_inputs(&path, inputs)?;
        } else if path.extension().is_some_and(|extension| extension == "ttir") {
            inputs.push(path);
        }
    }
    Ok(())
}
