//! Lets the binaries find libMLIR, which Debian keeps outside the loader's search path.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_RED_DIALECTS_LIBRARY_FOLDER") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
