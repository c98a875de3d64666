//! Runs the manual's examples.
//!
//! A `console` block is a shell session from the repository's root: each `$` line must succeed and print the lines
//! under it, where `...` stands for anything. A block after `<!-- file: PATH -->` must be part of that file.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use regex_lite::Regex;

use crate::support::{RED_OPT, files_in, llvm_tools, plugin, read, run};

fn pages() -> impl Iterator<Item = (String, String)> {
    files_in("docs", ".md").into_iter().chain(["README.md".to_owned()]).map(|path| (read(&path), path))
}

/// A folder that looks like the repository after `./setup`, and that the examples may write to.
fn scratch_checkout() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in ["bench", "examples", "test"] {
        symlink(fs::canonicalize(name).unwrap(), folder.path().join(name)).unwrap();
    }
    // The README's Python example writes this.
    fs::copy("examples/row_sum.ttir", folder.path().join("row_sum.ttir")).unwrap();
    let release = folder.path().join("target/release");
    fs::create_dir_all(&release).unwrap();
    for built in [RED_OPT.into(), env!("CARGO_BIN_EXE_red-run").into(), plugin()] {
        symlink(&built, release.join(built.file_name().unwrap())).unwrap();
    }
    folder
}

fn run_session(session: &str, folder: &Path, page: &str) {
    let first = [folder.join("target/release"), env::current_dir().unwrap().join(".venv/bin"), llvm_tools()];
    let path = env::join_paths(first.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    for step in format!("\n{}", session.replace("\\\n", "")).split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(folder).env("PATH", &path);
        let outcome = run(shell.env("TRITON_CACHE_DIR", folder.join("cache")).env("PYTHONDONTWRITEBYTECODE", "1"), "");
        let printed = String::from_utf8_lossy(&outcome.bytes);
        let pattern = regex_lite::escape(expected.trim()).replace(r"\.\.\.", ".*");
        let matches = Regex::new(&format!("(?s)^{pattern}$")).unwrap().is_match(printed.trim());
        assert!(matches, "{page}: `{command}` printed:\n{printed}");
        assert_eq!(outcome.status == Some(0), !expected.contains("error:"), "{page}: the status of `{command}`");
    }
}

#[test]
fn sessions_print_what_they_show() {
    let block = Regex::new("(?s)```console\n(.*?)```").unwrap();
    let mut count = 0;
    for (text, page) in pages() {
        let folder = scratch_checkout();
        for session in block.captures_iter(&text) {
            run_session(&session[1], folder.path(), &page);
            count += 1;
        }
    }
    assert_ne!(count, 0);
}

#[test]
fn excerpts_are_from_their_files() {
    let block = Regex::new("(?s)<!-- file: (\\S+) -->\n```\\w*\n(.*?)```").unwrap();
    let mut count = 0;
    for (text, page) in pages() {
        for excerpt in block.captures_iter(&text) {
            assert!(read(&excerpt[1]).contains(&excerpt[2]), "{page}: the excerpt of {} is out of date", &excerpt[1]);
            count += 1;
        }
    }
    assert_ne!(count, 0);
}
