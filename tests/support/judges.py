"""Outside programs that make our inputs and judge our outputs.

A test that needs an absent judge is skipped, with the reason. Under CI=true it fails.
Run as a script, this lists what is wrong with the judges at hand.
"""

import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

TARGET_ENV = "vulkan1.3"


# The oldest that are fit to judge by, and how each program tells its version.
_SPIRV_TOOLS = ((2026, 4), r"SPIRV-Tools v?(\d+)\.(\d+)")
_OLDEST = {
    "spirv-as": _SPIRV_TOOLS,
    "spirv-dis": _SPIRV_TOOLS,
    "spirv-opt": _SPIRV_TOOLS,
    "spirv-val": _SPIRV_TOOLS,
    "glslang": ((15, 1), r"Glslang Version: \d+:(\d+)\.(\d+)"),
}
LAVAPIPE = "lavapipe"
RADV = "mesa-vulkan-drivers"
VALIDATION = "vulkan-validationlayers"
_DRIVERS = Path("/usr/share/vulkan/icd.d")
_LAYER_MANIFEST = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")


def missing(reason):
    """Give up the running test for want of something outside the project."""
    pytest.skip(reason)


def require(judge):
    """The path of a program. For a driver or a layer, only make sure that it is there."""
    if reason := shortfall(judge):
        missing(reason)
    return shutil.which(judge)


@cache
def shortfall(judge):
    """Why a judge cannot be used, if it cannot."""
    if judge == LAVAPIPE:
        manifest = Path(os.environ.get("VK_ICD_FILENAMES", ""))
        usable = manifest.name.startswith("lvp") and manifest.is_file()
        return None if usable else "VK_ICD_FILENAMES does not name lavapipe"
    if judge == VALIDATION:
        return None if _LAYER_MANIFEST.is_file() else f"{judge} is not installed"
    if judge == RADV:
        return None if any(_DRIVERS.glob("radeon_icd*.json")) else f"{judge} is not installed"
    if shutil.which(judge) is None:
        return f"{judge} is not installed"
    if judge in _OLDEST:
        oldest, pattern = _OLDEST[judge]
        said = subprocess.run([judge, "--version"], capture_output=True, text=True)
        version = re.search(pattern, said.stdout + said.stderr)
        if version is None or tuple(map(int, version.groups())) < oldest:
            return f"{judge} is older than {oldest[0]}.{oldest[1]}"
    return None


def assemble(text, target_env=TARGET_ENV):
    """The module that SPIR-V assembly describes. Ids written as numbers keep them."""
    flags = ["--preserve-numeric-ids", "--target-env", target_env]
    return _run("spirv-as", *flags, "-o", "-", "-", stdin=text.encode())


def disassemble(data):
    """A module as assembly, without the header comment."""
    return _run("spirv-dis", "--no-header", "--no-indent", "-", stdin=data).decode()


def validate(data, target_env=TARGET_ENV, flags=()):
    """Fail the test unless spirv-val accepts the module."""
    _run("spirv-val", "--target-env", target_env, *flags, "-", stdin=data)


def optimize(data, *flags):
    """What spirv-opt makes of a module."""
    return _run("spirv-opt", *flags, "-", "-o", "-", stdin=data)


def compile_glsl(source, stage="comp", target_env=TARGET_ENV, flags=()):
    """What glslang makes of a shader, unoptimised."""
    with tempfile.TemporaryDirectory() as folder:
        name = f"shader.{stage}"
        Path(folder, name).write_text(source, encoding="utf-8")
        options = ["-V", "-Od", "--target-env", target_env, *flags]
        _run("glslang", *options, name, "-o", "shader.spv", cwd=folder)
        return Path(folder, "shader.spv").read_bytes()


def _run(program, *arguments, stdin=b"", cwd=None):
    command = [require(program), *arguments]
    done = subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, timeout=120)
    if done.returncode != 0:
        said = (done.stderr + done.stdout).decode(errors="replace")
        pytest.fail(f"{program} refused its input:\n{said}", pytrace=False)
    return done.stdout


if __name__ == "__main__":
    for reason in filter(None, map(shortfall, [*_OLDEST, "cmake", "ninja", "make", LAVAPIPE])):
        print(reason)
