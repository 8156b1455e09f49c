"""Entry point selection: drop every entry point but the one that `name` names.

The lowerings of `lower-native` take a module with one entry point. Functions that are no longer
reached are left to other passes. NIR has no such pass, since `spirv_to_nir` reads one entry point.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.interface import find_entry
from shadir.errors import UnsupportedError, UsageError
from shadir.ir.debug import source_line
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

CANNOT_RUN: Final = "the native engine cannot run "


@PASSES.module_pass("select-entry-point", "Keep one entry point", options={"name": ""})
def select_entry_point(shader: Shader, name: str) -> bool:
    before = shader.entry_points
    shader.entry_points = [find_entry(shader, name) if name else only_entry(shader)]
    return shader.entry_points != before


def only_entry(shader: Shader) -> EntryPoint:
    if len(shader.entry_points) > 1:
        names = " or ".join(entry.name for entry in shader.entry_points)
        raise UsageError(f"choose an entry point first: select-entry-point(name=...), with {names}")
    return find_entry(shader, None)


def clone_entry_point(entry: EntryPoint) -> Shader:
    """A copy of its shader that has no other."""
    original = entry.function.shader
    shader = clone_shader(original)
    shader.entry_points = [shader.entry_points[original.entry_points.index(entry)]]
    return shader


def cannot_run(what: object, at: Value | None = None) -> UnsupportedError:
    """The deref of a variable may have no line of its own, and then that of a user serves."""
    lines = map(source_line, [] if at is None else [at, *at.users()])
    return UnsupportedError(f"{next(filter(None, lines), '')}{CANNOT_RUN}{what}")
