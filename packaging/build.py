"""Builds the self-contained wheel and the tarball of the two tools, into target/dist.

    .venv/bin/python packaging/build.py

It needs `./setup` to have run, and micromamba. The Rust code is the checkout's own release build, which calls only C
functions. The C++ shims are compiled again by conda-forge's GCC, and all is linked with conda-forge's static LLVM,
MLIR and lld against an old glibc.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK, DIST = ROOT / "target/portable", ROOT / "target/dist"
TOOLCHAIN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "red-opt/toolchain"
# MLIR derives a trait's id from the compiler's spelling of its name, so the shims need the compiler that built it.
COMPILER = TOOLCHAIN / "bin/x86_64-conda-linux-gnu-g++"
PACKAGES = ["gxx_impl_linux-64=14", "sysroot_linux-64=2.28", "llvmdev=22.1.2", "lld=22.1.2", "zstd-static", "zlib"]
PACKAGES += ["patchelf"]
# It asks for LLVM 22.1.0 exactly, which lacks later fixes. Releases of 22.1 share one ABI.
MLIR = "mlir=22.1.0"
LINKED_IN = ["llvmdev", "mlir", "lld", "zstd-static", "zlib"]
TARGETS = {"AMDGPU", "NVPTX", "X86"}
PLATFORM = "manylinux_2_28_x86_64"


def run(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{command[0]} failed")
    return done.stdout


def install_toolchain() -> None:
    record, wanted = TOOLCHAIN / "packages.txt", " ".join([*PACKAGES, MLIR])
    if record.exists() and record.read_text() == wanted:
        return
    if shutil.which("micromamba") is None:
        sys.exit("building the wheel needs micromamba: see https://mamba.readthedocs.io")
    channel = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--quiet", "--yes", "--prefix", TOOLCHAIN, *channel, *PACKAGES)
    # A package that is named by its URL is installed without what it asks for.
    url = json.loads(run("micromamba", "search", "--json", *channel, MLIR))["result"]["pkgs"][0]["url"]
    run("micromamba", "install", "--quiet", "--yes", "--prefix", TOOLCHAIN, url)
    record.write_text(wanted)


def build_rust() -> tuple[Path, Path]:
    """The archive of all our Rust code, and the folder of what TableGen has generated."""
    command = ["cargo", "rustc", "--release", "--locked", "--package", "red-python", "--crate-type", "staticlib"]
    messages = [json.loads(line) for line in run(*command, "--message-format=json-render-diagnostics").splitlines()]
    files = (Path(name) for message in messages for name in message.get("filenames", []))
    scripts = (message for message in messages if "out_dir" in message and "red-dialects" in message["package_id"])
    return next(path for path in files if path.name == "libred_python.a"), Path(next(scripts)["out_dir"])


def compile_shim(source: Path, generated: Path) -> Path:
    output = WORK / f"{source.stem}.o"
    inputs = [source, Path(__file__), *source.parent.glob("*.inc"), *ROOT.glob("dialects/tablegen/*")]
    if not output.exists() or any(path.stat().st_mtime > output.stat().st_mtime for path in inputs):
        flags = [
            "-std=c++17",
            "-O1",
            "-w",
            "-fPIC",
            "-ffunction-sections",
            "-fno-exceptions",
            "-DNDEBUG",
            f"-ffile-prefix-map={ROOT}=.",
        ]
        run(COMPILER, *flags, "-I", TOOLCHAIN / "include", "-I", generated, "-c", source, "-o", output)
    return output


def other_targets() -> Path:
    """lld sets up all of LLVM's targets. Empty functions in their place keep a seventh of the code out."""
    others = sorted(set(run(TOOLCHAIN / "bin/llvm-config", "--targets-built").split()) - TARGETS)
    parts = ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser", "Disassembler"]
    source = WORK / "other_targets.cpp"
    source.write_text(
        "".join(f'extern "C" void LLVMInitialize{name}{part}() {{}}\n' for name in others for part in parts)
    )
    return source


def link(rust: Path, shims: list[Path], tree: Path) -> None:
    """Exports only our own functions, since Triton's library has another LLVM in the same process."""
    exports, libraries = WORK / "exports.map", TOOLCHAIN / "lib"
    exports.write_text("{ global: red_*; local: *; };\n")
    archives = [path for name in ("MLIR*", "LLVM*", "lld*", "z", "zstd") for path in libraries.glob(f"lib{name}.a")]
    flags = [
        "-shared",
        "-fPIC",
        "-s",
        "-static-libstdc++",
        "-fuse-ld=lld",
        f"-B{TOOLCHAIN / 'bin'}",
        "-Wl,-soname,libred.so",
    ]
    flags += [f"-Wl,--version-script={exports}", "-Wl,--undefined-glob=red_*,--gc-sections,--icf=safe,-z,defs"]
    inputs = [other_targets(), *shims, rust, *sorted(archives)]
    run(COMPILER, *flags, *inputs, "-lrt", "-ldl", "-lpthread", "-o", tree / "lib/libred.so")
    for tool in ("opt", "run"):
        source = ["-x", "c", f"-DTOOL=red_{tool}_main", "packaging/launcher.c", "-s", "-Wl,--as-needed"]
        run(COMPILER, *source, f"-L{tree / 'lib'}", "-lred", "-o", tree / f"bin/red-{tool}")
    # conda-forge's GCC adds its own folder to every search path.
    run(TOOLCHAIN / "bin/patchelf", "--remove-rpath", tree / "lib/libred.so")
    run(TOOLCHAIN / "bin/patchelf", "--set-rpath", "$ORIGIN/../lib", *tree.glob("bin/*"))


def copy_licences(folder: Path) -> None:
    """Ours, and those of the libraries and crates that are linked in."""
    for record in TOOLCHAIN.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] in LINKED_IN:
            shutil.copytree(Path(package["extracted_package_dir"], "info/licenses"), folder / package["name"])
    used = run("cargo", "tree", "--package", "red-python", "--edges", "normal,no-proc-macro", "--prefix", "none")
    names = {line.split()[0] for line in used.splitlines()}
    crates = json.loads(run("cargo", "metadata", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"))
    for crate in (each for each in crates["packages"] if each["name"] in names):
        for licence in Path(crate["manifest_path"]).parent.glob("LICEN[CS]E*"):
            (folder / crate["name"]).mkdir(exist_ok=True)
            shutil.copy(licence, folder / crate["name"])


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    return entry


def pack(tree: Path) -> None:
    shutil.rmtree(DIST, ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "wheel", "--no-deps"]
    settings = [f"--config-settings=--build-option=--plat-name={PLATFORM}", f"--wheel-dir={DIST}"]
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    name = f"red-opt-{version}-x86_64-linux"
    DIST.mkdir()
    with ThreadPoolExecutor() as pool, tarfile.open(DIST / f"{name}.tar.gz", "w:gz", compresslevel=6) as tarball:
        wheel = pool.submit(run, *pip, *settings, "./python", environment={**os.environ, "RED_PREBUILT": str(tree)})
        tarball.add(tree, name, filter=without_owner)
        wheel.result()


def main() -> None:
    install_toolchain()
    tree = WORK / "tree"
    shutil.rmtree(tree, ignore_errors=True)
    for folder in ("bin", "lib", "licenses"):
        (tree / folder).mkdir(parents=True)
    rust, generated = build_rust()
    sources = sorted([*ROOT.glob("dialects/shim/*.cpp"), *ROOT.glob("passes/src/**/*.cpp")])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        shims = list(pool.map(lambda source: compile_shim(source, generated), sources))
    link(rust, shims, tree)
    copy_licences(tree / "licenses")
    pack(tree)
    for path in sorted(DIST.iterdir()):
        print(f"{path.relative_to(ROOT)}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
