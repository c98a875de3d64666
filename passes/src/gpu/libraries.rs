//! Finds and links the vendors' device libraries: `ocml` and `ockl` for AMD, `libdevice` for NVIDIA.

use super::emit::Emitted;
use super::lane::Program;
use crate::error::{Error, ErrorKind, Result};
use crate::llvm::Module;
use crate::target::Chip;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// Names a folder that holds the libraries. If it is set, no other is searched.
const FOLDER_VARIABLE: &str = "RED_DEVICE_LIBS";
/// A function is called and not inlined if its copies would have more instructions than this.
const INLINE_BUDGET: usize = 6000;

pub fn link(module: &mut Module, emitted: &Emitted, program: &Program, chip: &Chip) -> Result<()> {
    let needs = |prefix: &str| emitted.imports.keys().any(|name| name.starts_with(prefix));
    let libraries = [("__ocml_", "ocml.bc", true), ("__ockl_", "ockl.bc", true), ("__nv_", "libdevice.10.bc", false)];
    let mut mismatched = Vec::new();
    for (_, file, _) in libraries.into_iter().filter(|&(prefix, _, is_amd)| is_amd == chip.is_amd() && needs(prefix)) {
        let path = find(file, chip)?;
        let unusable = |why: &str| Error::new(ErrorKind::Environment, format!("{}: {why}", path.display()));
        let bitcode = fs::read(&path).map_err(|why| unusable(&why.to_string()))?;
        mismatched.extend(module.link_library(&bitcode).map_err(|error| unusable(error.message()))?);
    }
    for (name, import) in &emitted.imports {
        let problem = match module.functions().any(|function| function.is_defined() && function.name() == *name) {
            true if mismatched.contains(name) => format!("takes other types in {}'s math library", chip.name),
            true => continue,
            false => format!("is not in {}'s math library, so no code can be made for it", chip.name),
        };
        let error = Error::unsupported(format!("the function '{}' {problem}", import.asked_for));
        let call = program.calls.iter().find(|(called, _)| *called == import.asked_for);
        return Err(call.map_or(error.clone(), |(_, origin)| error.at(origin)));
    }
    module.internalize(&emitted.symbol);
    // Each function is first cut down to what this chip runs, which tells what its copies would cost.
    let is_entry = |name: &str| emitted.imports.contains_key(name) || name == emitted.symbol;
    module
        .functions()
        .filter(|function| function.is_defined())
        .for_each(|function| function.set_inlined(!is_entry(&function.name())));
    let reflect = if chip.is_amd() { "" } else { "nvvm-reflect," };
    module.run_passes(&format!("{reflect}always-inline,function(sroa,instsimplify,simplifycfg),globaldce"))?;
    for function in module.functions() {
        if let Some(import) = emitted.imports.get(&function.name()) {
            function.set_inlined(
                function.instruction_count() * (import.calls - 1) <= INLINE_BUDGET
                    && !function.name().starts_with("__ockl_printf"),
            );
        }
    }
    module.run_passes("always-inline,globaldce")
}

fn find(file: &str, chip: &Chip) -> Result<PathBuf> {
    let holding = |folder: PathBuf| Some(folder.join(file)).filter(|path| path.is_file());
    let found = match env::var_os(FOLDER_VARIABLE) {
        Some(folders) => env::split_paths(&folders).find_map(holding),
        None => {
            let backend = if chip.is_amd() { "backends/amd/lib" } else { "backends/nvidia/lib" };
            let in_triton = triton_packages().map(|package| package.join(backend));
            system_folders(chip).into_iter().chain(in_triton).find_map(holding)
        }
    };
    let packages = if chip.is_amd() { "ROCm or Debian's rocm-device-libs" } else { "CUDA or the triton wheel" };
    let advice =
        format!("this kernel needs {file}: install {packages}, or set {FOLDER_VARIABLE} to the folder that holds it");
    found.ok_or_else(|| Error::new(ErrorKind::Environment, advice))
}

fn system_folders(chip: &Chip) -> Vec<PathBuf> {
    let (variable, root, within) = if chip.is_amd() {
        ("ROCM_PATH", "/opt/rocm", "amdgcn/bitcode")
    } else {
        ("CUDA_HOME", "/usr/local/cuda", "nvvm/libdevice")
    };
    let roots = env::var_os(variable).map(PathBuf::from).into_iter().chain([root.into()]);
    let debian = [
        format!("/usr/lib/{}-linux-gnu/{within}", env::consts::ARCH),
        "/usr/lib/nvidia-cuda-toolkit/libdevice".to_owned(),
    ];
    roots.map(|root| root.join(within)).chain(debian.map(PathBuf::from)).collect()
}

/// Triton's wheel carries all three. Looks in a `.venv` above this program, then asks Python.
fn triton_packages() -> impl Iterator<Item = PathBuf> {
    let program = env::current_exe().unwrap_or_default();
    let environments: Vec<_> = program.ancestors().map(|folder| folder.join(".venv/lib")).collect();
    let pythons = environments.into_iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let ask = || {
        // Isolated, so that no module in the working folder is run.
        let script = "import importlib.util as util; print(util.find_spec('triton').origin)";
        let answer = Command::new("python3").args(["-I", "-c", script]).stdin(Stdio::null()).output().ok()?;
        Some(Path::new(String::from_utf8(answer.stdout).ok()?.trim_end()).parent()?.to_owned())
    };
    pythons.map(|python| python.path().join("site-packages/triton")).chain(std::iter::once_with(ask).flatten())
}
