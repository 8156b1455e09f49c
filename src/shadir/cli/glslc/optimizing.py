"""What glslc leaves to spirv-opt, done as `shadir-opt` does it."""

from __future__ import annotations

from functools import partial

from shadir.cli.glslc.arguments import CommandLine, InputFile
from shadir.cli.glslc.diagnostics import Diagnostics
from shadir.cli.spirv_opt.arguments import Request
from shadir.cli.spirv_opt.optimizing import optimize
from shadir.errors import Error
from shadir.sources.collisions import find_collisions
from shadir.sources.languages import HLSL


def finish(module: bytes, source: InputFile, line: CommandLine, diagnostics: Diagnostics) -> bytes:
    advise = partial(diagnostics.advise, source.name)
    flags = ["--legalize-hlsl"] if source.language == HLSL else []
    if line.level != "-O0":
        flags += [line.level] if line.debug_info else ["--strip-debug", line.level]
    flags += ["--preserve-bindings"] * line.preserves_bindings
    try:
        for collision in find_collisions(module) if source.language == HLSL else ():
            advise(f"{collision}; move them apart with -ftexture-binding-base and its like")
        return optimize(module, Request(flags), advise)
    except Error as error:
        raise type(error)(f"'{source.name}': {error}") from error
