"""Identical function merging: LLVM's `mergefunc`.

Functions are identical if they differ only in names and source locations. They are hashed by
structure, bottom-up in the call graph, and calls go to the first of each kind.
"""

from __future__ import annotations

from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.ir.control import Case, Construct, Exit, joins_of
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass("merge-functions", "Keep one of each set of identical functions")
def merge_functions(shader: Shader) -> bool:
    if len(shader.functions) < 3:
        return False
    roots = set(root_functions(shader))
    by_coarse_key: dict[tuple[object, ...], list[Function]] = {}
    by_structure: dict[tuple[object, ...], Function] = {}
    merged = []
    for function in CallGraph(shader).bottom_up:
        if function in roots or function.is_imported or not function.use_count:
            continue
        # The full key is expensive, so it waits until there is something to compare it with.
        candidates = by_coarse_key.setdefault(_coarse_key(function), [])
        candidates.append(function)
        if len(candidates) == 2:
            by_structure[_structural_key(candidates[0])] = candidates[0]
        if len(candidates) >= 2:
            first = by_structure.setdefault(_structural_key(function), function)
            if first is not function:
                function.replace_uses(first)
                merged.append(function)
    shader.remove_functions(merged)
    return bool(merged)


def _coarse_key(function: Function) -> tuple[object, ...]:
    return (len(function.instructions()), function.type, *[p.type for p in function.params])


def _structural_key(function: Function) -> tuple[object, ...]:
    """Everything that bears on what a function does, with its own values numbered."""
    numbers: dict[object, int] = {}
    words: list[object] = [function.type, function.control, function.flags, function.decorations]
    for value in [*function.params, *function.locals]:
        _describe(value, numbers, words)
    words.extend([variable.initializer for variable in function.locals])
    for instr in function.instructions():
        _describe(instr, numbers, words)
        if isinstance(instr, Exit):
            words.extend([numbers[instr.target], instr.when])
        elif isinstance(instr, Construct):
            words.extend(
                [(tuple(c.values), c.is_default) for c in instr.blocks if isinstance(c, Case)]
            )
            for join in joins_of(instr):
                numbers[join] = len(numbers)
                words.append(len(join.params))
                for param in join.params:
                    _describe(param, numbers, words)
    return tuple(words)


def _describe(value: Value, numbers: dict[object, int], words: list[object]) -> None:
    words.extend([value.op, value.type, value.literals, value.flags, value.decorations])
    words.extend([numbers.get(operand, operand) for operand in value.operands])
    numbers[value] = len(numbers)
