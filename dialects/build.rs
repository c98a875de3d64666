//! Generates the dialects from TableGen, compiles the shim, and makes MLIR's C API linkable.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each TableGen file, and what is generated from it.
const GENERATED: [(&str, &[&str]); 3] =
    [("Triton", &["dialect", "enum", "typedef", "attrdef"]), ("TritonOps", &["op"]), ("TritonGpu", &["dialect", "op"])];

fn main() {
    for input in ["build.rs", "tablegen", "shim"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    if let Err(error) = build() {
        println!("cargo::error={error}");
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    let llvm = PathBuf::from(env::var_os("MLIR_SYS_220_PREFIX").unwrap_or("/usr/lib/llvm-22".into()));
    generate(&llvm, &out)?;
    compile_shim(&llvm, &out)?;
    link_c_api(&llvm.join("lib"), &out)
}

fn generate(llvm: &Path, out: &Path) -> Result<()> {
    for (file, kinds) in GENERATED {
        for kind in kinds {
            for (part, extension) in [("decls", "h"), ("defs", "cpp")] {
                let status = Command::new(llvm.join("bin/mlir-tblgen"))
                    .arg(format!("--gen-{kind}-{part}"))
                    .args(["-I", "tablegen", "-I"])
                    .arg(llvm.join("include"))
                    .arg(format!("tablegen/{file}.td"))
                    .arg("-o")
                    .arg(out.join(format!("{file}.{kind}.{extension}")))
                    .status()?;
                if !status.success() {
                    return Err(format!("mlir-tblgen refused {file}.td").into());
                }
            }
        }
    }
    Ok(())
}

fn compile_shim(llvm: &Path, out: &Path) -> Result<()> {
    cc::Build::new()
        .cpp(true)
        // MLIR derives a trait's id from the compiler's spelling of its name, so g++ would disagree with libMLIR.
        .compiler(llvm.join("bin/clang++"))
        .std("c++17")
        .flag("-fno-exceptions")
        .flag("-fvisibility-inlines-hidden")
        .define("NDEBUG", None)
        .debug(false)
        .warnings(false)
        .include(llvm.join("include"))
        .include(out)
        .files(["shim/Dialects.cpp", "shim/Support.cpp"])
        .try_compile("red_shim")?;
    Ok(())
}

/// `mlir-sys` links `libMLIR-C`, which Debian lacks. A linker script of that name stands in for it.
fn link_c_api(libraries: &Path, out: &Path) -> Result<()> {
    println!("cargo::metadata=library_folder={}", libraries.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", libraries.display());
    let mut archives = vec!["-lMLIRExecutionEngine -lMLIRExecutionEngineUtils".to_owned()];
    for entry in fs::read_dir(libraries)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.starts_with("libMLIRCAPI") && name.ends_with(".a") {
            archives.push(format!("-l:{name}"));
        }
    }
    archives.sort();
    fs::write(out.join("libMLIR-C.so"), format!("GROUP({} -lMLIR)\n", archives.join(" ")))?;
    println!("cargo::rustc-link-search={}", out.display());
    Ok(())
}
