"""OpenCL C through clang and llvm-spirv."""

from __future__ import annotations

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from typing import Final

from shadir.errors import InputError, UsageError
from shadir.sources.options import SourceOptions
from shadir.sources.tools import lines_of, refusal, run_tool

# For each target: the language, and the newest SPIR-V that every device of it takes.
_TARGETS: Final = {
    "opencl1.2": ("CL1.2", "1.0"),
    "opencl2.0": ("CL2.0", "1.0"),
    "opencl2.1": ("CL2.0", "1.0"),
    "opencl2.2": ("CL2.0", "1.2"),
}
# A driver takes a kernel as 1.2 unless told. We also take one that needs generic pointers.
_DEFAULT_TARGETS: Final = ("opencl1.2", "opencl2.0")

_FLAGS: Final = [
    *("-c", "-x", "cl", "-target", "spir64", "-emit-llvm", "-fno-color-diagnostics"),
    # LLVM's passes make intrinsics that llvm-spirv refuses, and -O0 forbids all inlining.
    *("-O2", "-Xclang", "-disable-llvm-passes"),
    # Each of these would hide variables behind casts.
    *("-Xclang", "-disable-lifetime-markers", "-Xclang", "-fpreserve-vec3-type"),
    "-fgnu89-inline",  # By C99's rule an `inline` function would have no definition.
    "-cl-kernel-arg-info",  # The names of arguments.
]


def compile_kernels(
    path: str, options: SourceOptions, warn: Callable[[str], object], root: str = os.curdir
) -> bytes:
    """clang reads the file itself, so as to find what it includes."""
    if not os.path.isfile(os.path.join(root, path)):
        raise UsageError("OpenCL C must be in a file; only SPIR-V can come through a pipe")
    if options.target_env is not None and options.target_env not in _TARGETS:
        raise UsageError(f"the target of OpenCL C is one of {', '.join(_TARGETS)}")
    clang, translator = find_compilers()
    source = os.path.join(os.curdir, path) if path.startswith(("-", "@")) else path
    command = [clang, *_FLAGS, source, "-o", "-"]
    command += [f"-I{folder or os.curdir}" for folder in options.include_dirs]
    command += [f"-D{define}" for define in options.defines]
    for target in [options.target_env] if options.target_env else _DEFAULT_TARGETS:
        language, version = _TARGETS[target]
        compiled = run_tool([*command, f"-cl-std={language}"], b"", subprocess.PIPE, root)
        if compiled.returncode == 0:
            break
    else:
        raise InputError(refusal("clang", compiled.returncode, lines_of(compiled.stderr)))
    for line in lines_of(compiled.stderr):
        if " warning: " in line:
            warn(f"clang: {line.replace(' warning: ', ' ', 1)}")
    command = [translator, f"--spirv-max-version={version}", "-", "-o", "-"]
    done = run_tool(command, compiled.stdout, subprocess.PIPE)
    if done.returncode != 0:
        raise InputError(refusal("llvm-spirv", done.returncode, lines_of(done.stderr)))
    return done.stdout


def find_compilers() -> tuple[str, str]:
    """clang and llvm-spirv. One reads the other's bitcode, so a pair of one version comes first."""
    clangs, translators = _versions("clang"), _versions("llvm-spirv")
    for name, found in (("clang", clangs), ("llvm-spirv", translators)):
        if not found:
            raise UsageError(
                f"OpenCL C needs {name}, which is not on PATH; install clang and llvm-spirv"
            )
    if shared := clangs.keys() & translators.keys():
        return clangs[max(shared)], translators[max(shared)]
    return clangs[min(clangs)], translators[max(translators)]


def _versions(name: str) -> dict[int, str]:
    """The programs on PATH by the number after their name, or by 0 if there is none."""
    found: dict[int, str] = {}
    for folder in os.get_exec_path():
        for file in sorted(glob.glob(f"{name}*", root_dir=folder or os.curdir)):
            match = re.fullmatch(rf"{name}(?:-([0-9]+))?(?:\.exe)?", file)
            if match and (program := shutil.which(file)):
                found.setdefault(int(match[1] or 0), program)
    return found
