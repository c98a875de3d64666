//! Compiles the shims over what the C APIs of LLVM and MLIR lack, and links lld.

use std::env;
use std::path::PathBuf;

const SHIMS: [&str; 5] = [
    "src/mlir/fuse.cpp",
    "src/llvm/builder/intrinsics.cpp",
    "src/llvm/builder/lines.cpp",
    "src/llvm/assembler.cpp",
    "src/llvm/lld.cpp",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    SHIMS.iter().for_each(|shim| println!("cargo::rerun-if-changed={shim}"));
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let llvm = PathBuf::from(env::var_os("MLIR_SYS_220_PREFIX").unwrap_or("/usr/lib/llvm-22".into()));
    let compiled = cc::Build::new()
        .cpp(true)
        .compiler(llvm.join("bin/clang++"))
        .std("c++17")
        .define("NDEBUG", None)
        .debug(false)
        .warnings(false)
        .include(llvm.join("include"))
        // `packaging/build.py` links its own build of these.
        .link_lib_modifier("-bundle")
        .files(SHIMS)
        .try_compile("red_lld");
    if let Err(error) = compiled {
        println!("cargo::error=cannot compile against lld; install liblld-22-dev: {error}");
    }
    println!("cargo::rustc-link-search={}", llvm.join("lib").display());
    for library in ["static:-bundle=lldELF", "static:-bundle=lldCommon", "LLVM", "z", "zstd"] {
        println!("cargo::rustc-link-lib={library}");
    }
}
