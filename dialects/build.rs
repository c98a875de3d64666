//! Generates the dialects from TableGen, compiles the shim, and makes MLIR's C API linkable.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each TableGen file, and what is generated from it.
const GENERATED: [(&str, &[&str]); 3] =
    [("Triton", &["dialect", "enum", "typedef", "attrdef"]), ("TritonOps", &["op"]), ("TritonGpu", &["op"])];

fn main() {
    for input in ["build.rs", "tablegen", "shim"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    println!("cargo::rerun-if-env-changed=MLIR_SYS_LINK_SHARED");
    if let Err(error) = build() {
        println!("cargo::error={error}");
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    if env::var_os("MLIR_SYS_LINK_SHARED").is_none_or(|shared| shared != "1") {
        return Err("red-opt links MLIR as a shared library: build with MLIR_SYS_LINK_SHARED=1".into());
    }
    let llvm = find_llvm()?;
    generate(&llvm, &out)?;
    compile_shim(&llvm, &out)?;
    link_by_path(&llvm, &out)?;
    link_c_api(&llvm.join("lib"), &out)
}

/// The LLVM that `mlir-sys` has found.
fn find_llvm() -> Result<PathBuf> {
    if let Some(prefix) = env::var_os("MLIR_SYS_220_PREFIX") {
        return Ok(prefix.into());
    }
    Ok(String::from_utf8(Command::new("llvm-config").arg("--prefix").output()?.stdout)?.trim_end().into())
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| {
        let program = command.get_program().display();
        format!("cannot run {program}: {error}. On Debian: apt-get install libmlir-22-dev mlir-22-tools clang-22")
    })?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

fn generate(llvm: &Path, out: &Path) -> Result<()> {
    for (file, kinds) in GENERATED {
        for kind in kinds {
            for (part, extension) in [("decls", "h"), ("defs", "cpp")] {
                run(Command::new(llvm.join("bin/mlir-tblgen"))
                    .arg(format!("--gen-{kind}-{part}"))
                    .args(["-I", "tablegen", "-I"])
                    .arg(llvm.join("include"))
                    .arg(format!("tablegen/{file}.td"))
                    .arg("-o")
                    .arg(out.join(format!("{file}.{kind}.{extension}"))))?;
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
        // Higher levels take much longer to compile, and libMLIR does the work in any case.
        .opt_level(u32::from(env::var("OPT_LEVEL").is_ok_and(|level| level != "0")))
        .warnings(false)
        .include(llvm.join("include"))
        .include(out)
        // `packaging/build.py` links its own build of the shim.
        .link_lib_modifier("-bundle")
        .files(["shim/Dialects.cpp", "shim/Support.cpp"])
        .try_compile("red_shim")?;
    Ok(())
}

/// Makes every program that uses this crate load libMLIR by its full path.
///
/// Debian keeps it outside the loader's search path, and Cargo lets a library give its users no rpath. So they link
/// against a stand-in whose soname is that path. It defines one of libMLIR's symbols, or the linker would drop it.
fn link_by_path(llvm: &Path, out: &Path) -> Result<()> {
    let source = out.join("by_path.c");
    fs::write(&source, "void _ZN4mlir11MLIRContextD1Ev(void) {}\n")?;
    run(Command::new(llvm.join("bin/clang"))
        .args(["-shared", "-nostdlib", "-Xlinker", "-soname", "-Xlinker"])
        .arg(fs::canonicalize(llvm.join("lib/libMLIR.so"))?)
        .arg(source)
        .arg("-o")
        .arg(out.join("libMLIR-by-path.so")))?;
    println!("cargo::rustc-link-lib=dylib=MLIR-by-path");
    Ok(())
}

/// `mlir-sys` links `libMLIR-C`, which Debian lacks. A linker script of that name stands in for it.
fn link_c_api(libraries: &Path, out: &Path) -> Result<()> {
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
