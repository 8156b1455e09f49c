"""OpenCL C through clang and llvm-spirv."""

from __future__ import annotations

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from copy import copy
from typing import Final, NamedTuple

from shadir.errors import InputError, UsageError
from shadir.files import read_file
from shadir.sources.options import SourceOptions
from shadir.sources.tools import lines_of, refusal, run_tool, temporary_folder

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
    *("-Xclang", "-disable-lifetime-markers"),  # They would hide variables behind casts.
    "-fgnu89-inline",  # By C99's rule an `inline` function would have no definition.
    "-cl-kernel-arg-info",  # The names of arguments.
]
# Without it a 3-vector is accessed as a 4-vector, through a cast. clang 20 dropped it.
_KEEP_VEC3: Final = "-fpreserve-vec3-type"
# Lists of folders that clang searches after those of `-I`.
_PATH_VARIABLES: Final = ("CPATH", "C_INCLUDE_PATH")
# Read for every source, and part of the compiler.
_BUILT_IN_HEADERS: Final = ("opencl-c-base.h", "opencl-c.h")

# The programs that have refused `_KEEP_VEC3`.
_without_vec3_flag: set[str] = set()


class ClangSetup(NamedTuple):
    """What clang takes from this machine: folders to search, and perhaps flags."""

    folders: list[str]
    has_hidden_flags: bool


def compile_kernels(
    path: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    root: str,
    read: list[str] | None,
) -> bytes:
    """As `compilers.compile_source`."""
    if options.target_env is not None and options.target_env not in _TARGETS:
        raise UsageError(f"the target of OpenCL C is one of {', '.join(_TARGETS)}")
    clang, translator = find_compilers()
    source = os.path.join(os.curdir, path) if path.startswith(("-", "@")) else path
    command = [clang, *_FLAGS, source, "-o", "-"]
    command += options.preprocessor_flags()
    with temporary_folder() as folder:
        depfile = os.path.join(folder, "module.d")
        command += ["-MD", "-MT", "module", "-MF", depfile]
        for target in [options.target_env] if options.target_env else _DEFAULT_TARGETS:
            standard, version = _TARGETS[target]
            compiled = _run_clang([*command, f"-cl-std={standard}", *options.compiler_flags], root)
            if compiled.returncode == 0:
                break
        else:
            raise InputError(refusal("clang", compiled.returncode, lines_of(compiled.stderr)))
        if read is not None:
            read += _prerequisites(os.fsdecode(read_file(depfile)))
    for line in lines_of(compiled.stderr):
        if " warning: " in line:
            warn(f"clang: {line.replace(' warning: ', ' ', 1)}")
    command = [translator, f"--spirv-max-version={version}", "-", "-o", "-"]
    done = run_tool(command, compiled.stdout, subprocess.PIPE)
    if done.returncode != 0:
        raise InputError(refusal("llvm-spirv", done.returncode, lines_of(done.stderr)))
    return done.stdout


def with_line_tables(options: SourceOptions) -> SourceOptions:
    """For diagnostics and profiles: llvm-spirv writes lines into no SPIR-V as old as 1.0."""
    options = copy(options)
    options.target_env = "opencl2.2"
    options.compiler_flags = [*options.compiler_flags, "-gline-tables-only"]
    return options


def find_setup() -> ClangSetup:
    command = [find_compilers()[0], *_FLAGS, "-fsyntax-only", "-v", "-"]
    printed = os.fsdecode(run_tool(command, b"", subprocess.PIPE, os.curdir, _environment()).stderr)
    listed = printed.partition("search starts here:")[2].partition("End of search list.")[0]
    folders = [line[1:] for line in listed.splitlines() if line.startswith(" ")]
    configured = "Configuration file:" in printed or "CCC_OVERRIDE_OPTIONS" in os.environ
    return ClangSetup(list(map(os.path.abspath, folders)), configured or not folders)


def _run_clang(command: list[str], root: str) -> subprocess.CompletedProcess[bytes]:
    """By trial, since vendors number their versions as they please."""
    clang, environment = command[0], _environment()
    if clang not in _without_vec3_flag:
        done = run_tool([*command, "-Xclang", _KEEP_VEC3], b"", subprocess.PIPE, root, environment)
        if done.returncode == 0 or _KEEP_VEC3.encode() not in done.stderr:
            return done
        _without_vec3_flag.add(clang)
    return run_tool(command, b"", subprocess.PIPE, root, environment)


def _environment() -> dict[str, str]:
    """With absolute folders, as clang may run elsewhere. An empty one is the current folder."""
    return os.environ | {
        name: os.pathsep.join(map(os.path.abspath, os.environ[name].split(os.pathsep)))
        for name in _PATH_VARIABLES
        if os.environ.get(name)
    }


def _prerequisites(rule: str) -> list[str]:
    """The files after the target in a rule that clang wrote. It escapes less than glslang."""
    words = re.findall(r"(?:\\ |[^ \r\n])+", rule)[1:]
    paths = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words if word != "\\"]
    return [p for p in paths if not (os.path.isabs(p) and os.path.basename(p) in _BUILT_IN_HEADERS)]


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
