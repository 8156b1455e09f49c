"""SPIR-V assembly, through spirv-as and spirv-dis."""

from __future__ import annotations

import codecs
import subprocess

from shadir.errors import InputError
from shadir.sources.languages import ASSEMBLY
from shadir.sources.tools import find_program, lines_of, refusal, run_tool


def find_assembler() -> str:
    return find_program(ASSEMBLY, "spirv-tools", "spirv-as")


def assemble(text: bytes, target_env: str | None) -> bytes:
    flags = [] if target_env is None else ["--target-env", target_env.replace("spirv", "spv")]
    return _filter("spirv-as", flags, text.removeprefix(codecs.BOM_UTF8))


def disassemble(module: bytes) -> bytes:
    return _filter("spirv-dis", [], module)


def _filter(name: str, flags: list[str], data: bytes) -> bytes:
    command = [find_program(ASSEMBLY, "spirv-tools", name), "-o", "-", "-", *flags]
    done = run_tool(command, data, subprocess.PIPE)
    if done.returncode != 0:
        raise InputError(refusal(name, done.returncode, lines_of(done.stderr)))
    return done.stdout
