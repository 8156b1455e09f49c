"""Does to a module what a spirv-opt command line asks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Final

from shadir.cli.spirv_opt.arguments import Request
from shadir.cli.spirv_opt.flags import TRANSFORMS, Flag
from shadir.driver import faults_as_errors
from shadir.errors import InputError, UnsupportedError
from shadir.formats.spirv.encodings import MAGIC
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.disposal import dispose
from shadir.ir.limits import compiling
from shadir.ir.shader import VERSION_1_4, Shader
from shadir.passes.manager.observers import EVERY_PASS, PrintAfter, Timings
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Observer, Pipeline
from shadir.passes.manager.steps import Item
from shadir.passes.pipelines import steps
from shadir.sources.environments import ENVIRONMENTS

_PIPELINES: Final = ("-O", "-Os")
_STRIP: Final = "--strip-debug"


def optimize(data: bytes, request: Request, warn: Callable[[str], object]) -> bytes:
    with compiling(), faults_as_errors():
        try:
            shader = read_spirv(data)
        except UnsupportedError as error:
            _check_version(data, request.options)
            return _without_reading(data, request, error, warn)
        _check_version(data, request.options)
        _run(_pipeline(shader, request), shader, request.options)
        output = write_spirv(shader)
        dispose(shader)
        return output


def _without_reading(
    data: bytes, request: Request, cause: UnsupportedError, warn: Callable[[str], object]
) -> bytes:
    """A module that cannot be read can be stripped, or copied if nothing had to change."""
    transforms = [flag.name for flag, _ in request.actions if flag.kind == TRANSFORMS]
    for name in transforms:
        if name != _STRIP:
            raise UnsupportedError(f"{name} cannot be applied: {cause}") from cause
    from shadir.driver import strip_or_copy

    return strip_or_copy(data, bool(transforms), cause, warn)


def _check_version(data: bytes, options: dict[str, str]) -> None:
    """`data` has a sound header, in either byte order."""
    environment = options.get("--target-env")
    if environment is None or "--skip-validation" in options:
        return
    is_little_endian = int.from_bytes(data[:4], "little") == MAGIC
    minor, newest = data[5 if is_little_endian else 6], ENVIRONMENTS[environment]
    if minor > newest:
        raise InputError(f"it is SPIR-V 1.{minor}, and {environment} takes at most 1.{newest}")


def _pipeline(shader: Shader, request: Request) -> Pipeline:
    keep_interface = "--preserve-interface" in request.options
    # Since 1.4 an entry point lists its resources too.
    keep_bindings = "--preserve-bindings" in request.options or (
        keep_interface and shader.version >= VERSION_1_4
    )
    return _planned(tuple(request.actions), keep_bindings, keep_interface)


@lru_cache(maxsize=16)
def _planned(
    actions: tuple[tuple[Flag, str], ...], keep_bindings: bool, keep_interface: bool
) -> Pipeline:
    """The calls of one build mostly ask the resident worker for the same."""
    items: list[Item] = []
    for flag, value in actions:
        items += _items(flag, value)
    return Pipeline(items, {"keep_bindings": keep_bindings, "keep_interface": keep_interface})


def _items(flag: Flag, value: str) -> list[Item]:
    if flag.name in _PIPELINES:
        # Not by name, which would import the parser and every late pass.
        return [*steps(size=flag.name == "-Os"), PASSES["trim-interface"]]
    if not flag.passes:
        return []
    from shadir.passes.manager.pass_list import parse_pass_list

    return parse_pass_list(flag.passes.format(value))


def _run(pipeline: Pipeline, shader: Shader, options: dict[str, str]) -> None:
    observers: list[Observer] = []
    if "--print-all" in options:
        from shadir.formats.text.printer import print_shader

        sys.stderr.write(f"// as read\n{print_shader(shader)}\n")
        observers.append(PrintAfter([EVERY_PASS], sys.stderr.write).after_pass)
    timings = Timings()
    if "--time-report" in options:
        observers.append(timings.after_pass)
    pipeline.run(shader, observers, debug="--validate-after-all" in options)
    if timings.rows:
        sys.stderr.write(timings.table())
