"""The reduction passes. They need not preserve a shader's meaning, or even its validity.

A reduction may meet a site that was removed earlier in the same attempt.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from shadir.analysis.call_graph import root_functions
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.control import Construct, Exit, Param, joins_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import VOID
from shadir.ir.values import Declaration, Value, Variable
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.passes.manager.runner import Pipeline
from shadir.verify.reduce import edits

Site = TypeVar("Site")

_SHORTCUT_REACH = 16


@dataclass(frozen=True)
class Reduction(Generic[Site]):
    """`sites` lists the same sites for a shader and for its clone."""

    sites: Callable[[Shader], list[Site]]
    apply: Callable[[Shader, Site], None]
    # Whether the code that the reduction leaves unused goes with it.
    dce: bool = True


def remove_dead_code(shader: Shader) -> None:
    for instr in reversed(shader.instructions()):
        if instr.removable and not instr.use_count:
            instr.remove()
    while uncalled := _uncalled(shader):
        shader.remove_functions(uncalled)


def _constructs(shader: Shader) -> list[Construct]:
    return [instr for instr in shader.instructions() if isinstance(instr, Construct)]


def _uncalled(shader: Shader) -> list[Function]:
    roots = root_functions(shader)
    return [each for each in shader.functions if not each.use_count and each not in roots]


def _drop_entry_point(shader: Shader, entry: EntryPoint) -> None:
    if len(shader.entry_points) > 1:
        shader.entry_points.remove(entry)


def _strip_debug(shader: Shader, _: None) -> None:
    shader.debug, shader.debug_set = [], ""
    for function in shader.functions:
        function.debug = function.loc = None
    for instr in shader.instructions():
        instr.loc = instr.notes = None


def _statements(shader: Shader) -> list[Instr]:
    return [each for each in shader.instructions() if not each.removable and not each.op.terminates]


def _results(shader: Shader) -> list[Instr]:
    """The instructions that give a value, and the block arguments."""
    found: list[Instr] = []
    for instr in shader.instructions():
        if isinstance(instr, Construct):
            found += [param for join in joins_of(instr) for param in join.params]
        elif instr.type is not VOID:
            found.append(instr)
    return found


def _data(shader: Shader) -> list[Instr]:
    return [each for each in _results(shader) if edits.has_constants(shader, each.type)]


def _unused(shader: Shader) -> list[Instr]:
    return [each for each in _results(shader) if not each.use_count]


def _make_constant(number: int, shader: Shader, instr: Instr) -> None:
    edits.replace(instr, edits.constant(shader, instr.type, number))


def _bypasses(shader: Shader) -> list[tuple[Instr, Value]]:
    """Each value, with the values of its type that it is made from in a step or two."""
    found: list[tuple[Instr, Value]] = []
    for instr in _results(shader):
        near = instr.incoming() if isinstance(instr, Param) else instr.operands
        farther = [each for operand in near if operand.tracked for each in operand.operands]
        for source in dict.fromkeys([*near, *farther]):
            if source.type is instr.type and isinstance(source, Instr) and source is not instr:
                found.append((instr, source))
    return found


def _bypass(shader: Shader, site: tuple[Instr, Value]) -> None:
    edits.replace(site[0], site[1].latest())


def _shortcuts(shader: Shader) -> list[tuple[Instr, Value]]:
    """Each store, with the earlier values that it could store instead."""
    found = []
    for store in shader.instructions():
        if store.op is ops.STORE:
            sources = [store.operands[1]]
            for source in sources:
                if len(sources) < _SHORTCUT_REACH:
                    sources += [each for each in source.operands if isinstance(each, Instr)]
            type = sources[0].type
            found += [(store, each) for each in sources[1:] if each.type is type]
    return found


def _blocks(shader: Shader) -> list[Block]:
    return [block for construct in _constructs(shader) for block in construct.blocks]


def _blocks_without_exit(shader: Shader) -> list[Block]:
    return [block for block in _blocks(shader) if not isinstance(block.last, Exit)]


def _parameters(shader: Shader) -> list[tuple[Function, Param]]:
    return [(function, param) for function in shader.functions for param in function.params]


def _variables(shader: Shader) -> list[tuple[list[Variable], Variable]]:
    lists = [shader.variables, *(function.locals for function in shader.functions)]
    return [(owner, each) for owner in lists for each in owner if _is_spare(each)]


def _is_spare(variable: Variable) -> bool:
    if variable.use_count:
        return variable.initializer is not None and variable.mode == spv.StorageClass.Function
    return not variable.flags & flags.PINNED


def _drop_variable(shader: Shader, site: tuple[list[Variable], Variable]) -> None:
    owner, variable = site
    if variable.use_count:
        variable.initializer = None
        return
    owner.remove(variable)
    for entry in shader.entry_points:
        entry.interface = [each for each in entry.interface if each is not variable]


def _declarations(shader: Shader) -> list[Declaration]:
    """One that is still in use gets written all the same. A workgroup size is used implicitly."""
    built_in = spv.Decoration.BuiltIn
    return [each for each in shader.declarations if not decorations.has(each.decorations, built_in)]


def _run_passes(shader: Shader, pass_list: str) -> None:
    Pipeline(parse_pass_list(pass_list)).run(shader)


# These keep the meaning, so they often keep a fault too, and they open the way for other
# reductions.
_PASS_LISTS = ("inline-functions,dce", "lower-vars-to-ssa,dce", "dead-cf,dce", "constant-fold,dce")

_STATEMENTS = Reduction(_statements, edits.delete)
_ZEROS = Reduction(_data, partial(_make_constant, 0))

REDUCTIONS: list[Reduction[Any]] = [
    Reduction(lambda shader: shader.entry_points, _drop_entry_point),
    Reduction(lambda shader: [None], _strip_debug, dce=False),
    Reduction(_constructs, edits.delete),
    _STATEMENTS,
    Reduction(_blocks, edits.inline_block),
    _ZEROS,
    Reduction(_data, partial(_make_constant, 1)),
    Reduction(_bypasses, _bypass),
    Reduction(_shortcuts, lambda shader, site: site[0].set_operand(1, site[1])),
    Reduction(_blocks_without_exit, edits.exit_to_merge),
    Reduction(_parameters, edits.drop_parameter),
    Reduction(lambda shader: [*_PASS_LISTS], _run_passes, dce=False),
    # For a test that depends on code which is dead.
    Reduction(_uncalled, lambda shader, each: shader.remove_functions([each]), dce=False),
    replace(_STATEMENTS, dce=False),
    replace(_ZEROS, dce=False),
    Reduction(_unused, edits.delete, dce=False),
    Reduction(_variables, _drop_variable, dce=False),
    Reduction(_declarations, lambda shader, each: shader.declarations.remove(each), dce=False),
]
