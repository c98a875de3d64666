//! Links the shared LLVM that the compiler uses too, for its disassembler.

fn main() {
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let prefix = std::env::var("MLIR_SYS_220_PREFIX").unwrap_or_else(|_| "/usr/lib/llvm-22".into());
    println!("cargo::rustc-link-search=native={prefix}/lib");
    println!("cargo::rustc-link-lib=dylib=LLVM-22");
    println!("cargo::rustc-env=LLVM_TOOLS={prefix}/bin");
}
