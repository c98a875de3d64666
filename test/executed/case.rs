//! One launch and its answer, read from the comments at the top of a `.ttir` file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use red_runtime::npy::Array;

#[path = "../../tools/red_run/check/header.rs"]
mod header;

use header::{Buffer, Header};

pub struct Case {
    file: PathBuf,
    pub header: Header,
}

fn complaint(output: &Output) -> String {
    format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr))
}

/// The target `upstream` is the example's pipeline of stock passes.
fn runner(target: &str) -> Command {
    if target == "upstream" {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut python = Command::new(root.join(".venv/bin/python"));
        python.arg(root.join("examples/cpu_pipeline/stock_run.py")).env("RED_OPT", env!("CARGO_BIN_EXE_red-opt"));
        return python;
    }
    let mut red_run = Command::new(env!("CARGO_BIN_EXE_red-run"));
    red_run.args(["--target", target]).args(target.starts_with("gfx").then_some("--simulate"));
    red_run
}

impl Case {
    pub fn read(file: &Path) -> Self {
        let header = Header::read(&fs::read_to_string(file).unwrap());
        let changes = header.buffers.iter().any(|buffer| buffer.before != buffer.after);
        assert!(changes || !header.prints.is_empty() || header.failure.is_some(), "{} expects nothing", file.display());
        Self { file: file.into(), header }
    }

    pub fn run(&self, target: &str) -> Result<(), String> {
        let folder = tempfile::tempdir().unwrap();
        let mut kernel = self.file.clone();
        if let Some(flag) = &self.header.conversion {
            kernel = folder.path().join("kernel.mlir");
            let mut convert = Command::new(env!("CARGO_BIN_EXE_red-opt"));
            let output = convert.arg(flag).arg(&self.file).arg("-o").arg(&kernel).output().unwrap();
            output.status.success().then_some(()).ok_or_else(|| complaint(&output))?;
        }
        for buffer in &self.header.buffers {
            buffer.array().save(&folder.path().join(&buffer.file)).unwrap();
        }
        let output = runner(target)
            .current_dir(&folder)
            .arg(kernel)
            .args(["--grid", &self.header.grid, "--out", "out"])
            .arg("--")
            .args(&self.header.arguments)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        if let Some(message) = &self.header.failure {
            let failed = output.status.code() == Some(1) && (complaint(&output) + &printed).contains(message);
            return failed
                .then_some(())
                .ok_or_else(|| format!("no failure with '{message}' but {}", complaint(&output)));
        }
        output.status.success().then_some(()).ok_or_else(|| complaint(&output))?;

        // Lanes and programs may print in any order.
        let (mut lines, mut wanted): (Vec<_>, Vec<_>) = (printed.lines().collect(), self.header.prints.clone());
        lines.sort_unstable();
        wanted.sort_unstable();
        if lines != wanted {
            return Err(format!("it printed\n{printed}"));
        }
        let written = |buffer: &Buffer| Array::load(&folder.path().join("out").join(&buffer.file)).unwrap().data;
        self.header
            .buffers
            .iter()
            .try_for_each(|buffer| buffer.compare(&written(buffer), &buffer.after, self.header.tolerance))
    }
}
