use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const RED_OPT: &str = env!("CARGO_BIN_EXE_red-opt");
pub const SUM: &str = "test/golden/founding/000-sum-64-f32.ttir";

pub struct Outcome {
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub errors: String,
}

impl Outcome {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.errors);
        String::from_utf8(self.bytes).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, status: i32, message: &str) {
        assert!(self.errors.contains(message), "no '{message}' in:\n{}", self.errors);
        assert_eq!(self.status, Some(status), "{}", self.errors);
        assert!(self.bytes.is_empty());
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses its arguments never reads.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    Outcome { status: output.status.code(), bytes: output.stdout, errors }
}

pub fn red_opt(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    run(Command::new(RED_OPT).args(arguments), input)
}

pub fn llvm_tools() -> PathBuf {
    Path::new(env!("MLIR_SYS_220_PREFIX")).join("bin")
}

pub fn llvm_tool(name: &str, arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    run(Command::new(llvm_tools().join(name)).args(arguments), input)
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

pub fn files_in(folder: &str, extension: &str) -> Vec<String> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let mut files: Vec<_> = paths.filter(|path| path.ends_with(extension)).collect();
    assert!(!files.is_empty(), "{folder} has no {extension} file");
    files.sort();
    files
}

/// Cargo builds the plugin beside this test, since it is a dev-dependency.
pub fn plugin() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libred_opt_plugin.so")
}
