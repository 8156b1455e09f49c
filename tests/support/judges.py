"""Outside programs that make our inputs and judge our outputs.

A test that needs an absent judge is skipped, with the reason. Under CI=true it fails.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

TARGET_ENV = "vulkan1.3"


def missing(reason):
    """Give up the running test for want of something outside the project."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI=true allows no skips", pytrace=False)
    pytest.skip(reason)


def require(program):
    """The path of a judge."""
    return shutil.which(program) or missing(f"{program} is not installed")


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
