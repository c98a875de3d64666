//! Makes MLIR's C API linkable.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let prefix = env::var_os("MLIR_SYS_220_PREFIX").unwrap_or("/usr/lib/llvm-22".into());
    let libraries = PathBuf::from(prefix).join("lib");
    println!("cargo::metadata=library_folder={}", libraries.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", libraries.display());
    let mut archives = vec!["-lMLIRExecutionEngine -lMLIRExecutionEngineUtils".to_owned()];
    for entry in fs::read_dir(libraries)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.starts_with("libMLIRCAPI") && name.ends_with(".a") {
            archives.push(format!("-l:{name}"));
        }
    }
    fs::write(out.join("libMLIR-C.so"), format!("GROUP({} -lMLIR)\n", archives.join(" ")))?;
    println!("cargo::rustc-link-search={}", out.display());
    Ok(())
}
