"""Has spirv-val judge an output, by the rules that its input keeps."""

from __future__ import annotations

import shutil
import subprocess
from functools import cache
from typing import Final, NamedTuple

from shadir.sources.environments import ENVIRONMENTS
from shadir.sources.tools import lines_of, run_tool

PROGRAM: Final = "spirv-val"
# No module says which layouts its device allows.
_LAYOUTS: Final = ("--scalar-block-layout", "--workgroup-scalar-block-layout")


class Validation(NamedTuple):
    text: str
    is_valid: bool = False
    # Whether the output is invalid, though its original is valid.
    is_fault: bool = False


def validate(original: bytes, output: bytes) -> Validation:
    """Vulkan's rules come first, and then SPIR-V's own."""
    program = shutil.which(PROGRAM)
    if program is None:
        return Validation(f"{PROGRAM} did not run, as it is not on PATH")
    minor = output[5] if output[0] == 3 else output[6]
    vulkan = next((each for each, newest in ENVIRONMENTS.items() if newest >= minor), "vulkan1.3")
    for environment in (vulkan, f"spv1.{minor}"):
        command = [program, "--target-env", environment, *_LAYOUTS, "-"]
        complaint = _complaint(command, output)
        if not complaint:
            return Validation(f"{PROGRAM} accepts the output", is_valid=True)
        if not _complaint(command, original):
            return Validation(f"{PROGRAM} rejects the output: {complaint}", is_fault=True)
    return Validation(f"{PROGRAM} rejects both the input and the output: {complaint}")


def version() -> bytes:
    """Empty if it is not on PATH."""
    program = shutil.which(PROGRAM)
    return b"" if program is None else _version_of(program)


@cache
def _version_of(program: str) -> bytes:
    return run_tool([program, "--version"], b"", subprocess.STDOUT).stdout


def _complaint(command: list[str], module: bytes) -> str:
    done = run_tool(command, module, subprocess.STDOUT)
    if done.returncode == 0:
        return ""
    errors = [line for line in lines_of(done.stdout) if not line.startswith("warning")]
    return errors[0].removeprefix("error: ") if errors else f"status {done.returncode}"
