"""Builds the native library against the system's LLVM, and puts it and the tools in the wheel.

RED_CARGO_PROFILE=dev makes a quicker build. packaging/build.py has RED_PREBUILT name a folder that holds its own.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

WORKSPACE = Path(__file__).resolve().parent.parent


def build_library() -> Path:
    if shutil.which("cargo") is None:
        raise SystemExit("building triton-red needs Rust's cargo: see https://rustup.rs")
    profile = os.environ.get("RED_CARGO_PROFILE", "release")
    command = ["cargo", "build", "--package", "red-python", "--profile", profile]
    command.append("--message-format=json-render-diagnostics")
    output = subprocess.run(command, cwd=WORKSPACE, stdout=subprocess.PIPE, text=True, check=True).stdout
    files = [Path(name) for line in output.splitlines() for name in json.loads(line).get("filenames", [])]
    return next(path for path in files if path.name == "libred_python.so")


def build_into(package: Path) -> None:
    for folder in ("bin", "lib"):
        (package / folder).mkdir()
    shutil.copy(build_library(), package / "lib/libred.so")
    for tool in ("opt", "run"):
        source = [f"-DTOOL=red_{tool}_main", WORKSPACE / "packaging/launcher.c"]
        libraries = ["-Llib", "-lred", "-Wl,-rpath,$ORIGIN/../lib"]
        subprocess.run(["cc", *map(str, source), *libraries, "-o", f"bin/red-{tool}"], cwd=package, check=True)


class BuildWithLibrary(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "triton_red")
        # An earlier build may have left other files.
        shutil.rmtree(self.build_lib, ignore_errors=True)
        super().run()
        if prebuilt := os.environ.get("RED_PREBUILT"):
            shutil.copytree(prebuilt, package, dirs_exist_ok=True)
        else:
            build_into(package)


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class AnyPythonWheel(bdist_wheel):
    """The library is loaded with ctypes, so it ties the wheel to a platform but not to a Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(distclass=PlatformDistribution, cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": AnyPythonWheel})
