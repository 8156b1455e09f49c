"""The call graph."""

from __future__ import annotations

from shadir.errors import InputError
from shadir.grammar import spv
from shadir.ir import decorations, flags
from shadir.ir.shader import Function, Shader
from shadir.ir.values import unique


class CallGraph:
    """A snapshot of who calls whom. Making one refuses a shader that recurses."""

    def __init__(self, shader: Shader) -> None:
        self.callees: dict[Function, list[Function]] = {each: [] for each in shader.functions}
        callers: dict[Function, list[Function]] = {}
        for callee in shader.functions:
            calls = [user for user in callee.users() if not user.op.is_non_semantic]
            callers[callee] = unique([call.block.function for call in calls])
            for caller in callers[callee]:
                self.callees[caller].append(callee)
        waiting = {function: len(callees) for function, callees in self.callees.items()}
        # Every function, each after all that it calls.
        self.bottom_up = [function for function in shader.functions if not waiting[function]]
        for callee in self.bottom_up:
            for caller in callers[callee]:
                waiting[caller] -= 1
                if not waiting[caller]:
                    self.bottom_up.append(caller)
        if len(self.bottom_up) < len(shader.functions):
            raise InputError("functions call each other in a cycle; shaders may not recurse")

    def reached_from(self, roots: list[Function]) -> list[Function]:
        """The roots, and every function that they call directly or not."""
        reached = unique(roots)
        seen = set(reached)
        for function in reached:
            for callee in self.callees[function]:
                if callee not in seen:
                    seen.add(callee)
                    reached.append(callee)
        return reached


def root_functions(shader: Shader) -> list[Function]:
    """The functions that the outside can call or name, whose signatures must stay."""
    roots = [entry.function for entry in shader.entry_points]
    for function in shader.functions:
        linked = decorations.has(function.decorations, spv.Decoration.LinkageAttributes)
        if linked or function.flags & flags.PINNED:
            roots.append(function)
    return roots
