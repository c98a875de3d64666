//! Makes a test of each `.ttir` under test/golden, so that adding a case is only adding a file.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const GOLDEN: &str = "test/golden";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={GOLDEN}");
    let mut inputs = Vec::new();
    find_inputs(Path::new(GOLDEN), &mut inputs)?;
    inputs.sort();
    let mut tests = String::new();
    for input in inputs {
        let stem = input.strip_prefix(GOLDEN).unwrap_or(&input).with_extension("");
        let name = stem.to_string_lossy().replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let _ = writeln!(tests, "#[test]\nfn golden_{}() {{\n    check({input:?});\n}}", name.to_lowercase());
    }
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("golden.rs"), tests)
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
