"""Interlock placement: spirv-opt's `InvocationInterlockPlacementPass`. NIR and LLVM have none.

A fragment shader must begin and end its critical section exactly once on every path, but DXC puts a
pair around each rasterizer-ordered access. If a data-flow analysis finds a path that breaks the
rule, the pairs give way to one at the top level of the entry point, around all that held one:

    a; if c { begin; b; end }; d; begin; e; end; f    ->    a; begin; if c { b }; d; e; end; f

A wider section orders all that the narrow ones did. A return or a discard ahead of the new end gets
what its path still lacks. An entry point whose paths are all right already is left as it is.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import Construct, Exit, Join, Loop, collect, starts_of
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import pass_through
from shadir.ir.shader import Function, Shader
from shadir.passes.manager.registry import PASSES

_BEGIN: Final = pass_through(spv.Op.BeginInvocationInterlockEXT)
_END: Final = pass_through(spv.Op.EndInvocationInterlockEXT)
_FUNCTION_EXITS: Final = (ops.RETURN, ops.KILL, ops.TERMINATE)

# The state of a path, as bits that say what it has met.
_BEGUN: Final = 1
_OPEN: Final = 2
_BEGUN_AGAIN: Final = 4
_ENDED_UNOPENED: Final = 8
_EVERY_STATE: Final = range(16)
_VALID: Final = _BEGUN
_FAULTS: Final = _BEGUN_AGAIN | _ENDED_UNOPENED


class _PathStates:
    """The states in which the paths through each function that has an interlock can return."""

    def __init__(self, shader: Shader) -> None:
        self.functions: list[Function] = []
        self._outcomes: dict[Function, dict[int, set[int]]] = {}
        for function in CallGraph(shader).bottom_up:
            if any(map(self.interlocks, function.instructions())):
                self.functions.append(function)
                states = _EVERY_STATE if function.use_count else [0]
                self._outcomes[function] = {each: self._follow(function, each) for each in states}
        mains = {entry.function for entry in shader.entry_points}
        self.entries = [function for function in self.functions if function in mains]
        self.faulty = [entry for entry in self.entries if self.outcomes(entry) - {_VALID}]

    def interlocks(self, instr: Instr) -> bool:
        if instr.op is ops.CALL:
            return instr.operands[0] in self._outcomes
        return instr.op is _BEGIN or instr.op is _END

    def outcomes(self, entry: Function) -> set[int]:
        return self._outcomes[entry][0]

    def _follow(self, function: Function, start: int) -> set[int]:
        starts: dict[Join, Instr | None] = {}
        for construct in function.constructs():
            starts |= starts_of(construct)
        outcomes: set[int] = set()
        worklist = [(function.body.first, start)]
        seen = set(worklist)
        for instr, state in worklist:
            assert instr is not None
            if instr.op is ops.RETURN:
                outcomes.add(state)
            elif instr.op in _FUNCTION_EXITS and state & _FAULTS:
                # GLSL lets a fragment be discarded before or inside its section.
                outcomes.add(state & ~_OPEN)
            for following in _successors(instr, starts):
                fresh = {(following, each) for each in self._after(instr, state)} - seen
                seen |= fresh
                worklist += fresh
        return outcomes

    def _after(self, instr: Instr, state: int) -> set[int]:
        if instr.op is _BEGIN:
            return {state | _OPEN | (_BEGUN_AGAIN if state & _BEGUN else _BEGUN)}
        if instr.op is _END:
            return {state & ~_OPEN if state & _OPEN else state | _ENDED_UNOPENED}
        callee = instr.operands[0] if instr.op is ops.CALL else None
        if isinstance(callee, Function) and callee in self._outcomes:
            return self._outcomes[callee][state]
        return {state}


def _successors(instr: Instr, starts: dict[Join, Instr | None]) -> list[Instr | None]:
    if isinstance(instr, Construct):
        entered = [instr.body] if isinstance(instr, Loop) else instr.blocks
        return [block.first for block in entered]
    following = [] if instr.op.terminates else [instr.next]
    return [*following, starts[instr.target]] if isinstance(instr, Exit) else following


def has_misplaced_interlocks(shader: Shader) -> bool:
    return bool(_PathStates(shader).faulty)


@PASSES.module_pass(
    "place-interlocks",
    "Begin and end a fragment shader's critical section exactly once on every path",
)
def place_interlocks(shader: Shader) -> bool:
    paths = _PathStates(shader)
    if not paths.faulty:
        return False
    callees = [each for each in paths.functions if each not in paths.entries]
    # A callee loses its interlocks, and so every entry point that calls one needs its own.
    chosen = paths.entries if callees else paths.faulty
    old = [x for each in chosen + callees for x in each.instructions() if x.op in (_BEGIN, _END)]
    for entry in chosen:
        _enclose(entry, paths)
    for instr in old:
        instr.remove()
    return True


def _enclose(entry: Function, paths: _PathStates) -> None:
    statements = entry.body.instructions()
    contents = [_with_contents(each) for each in statements]
    held = [index for index, each in enumerate(contents) if any(map(paths.interlocks, each))]
    first, following = held[0], held[-1] + 1
    # A section that some path does not open, or does not close, reaches as far as it can.
    if any(state & _ENDED_UNOPENED and not state & _BEGUN for state in paths.outcomes(entry)):
        first = 0
    if any(state & _OPEN for state in paths.outcomes(entry)):
        following = len(statements) - 1
    for index in range(following):
        for instr in contents[index]:
            if instr.op in _FUNCTION_EXITS:
                for op in [_BEGIN, _END] if index < first else [_END]:
                    Builder.before(instr).emit(op, types.VOID, [])
    Builder.before(statements[first]).emit(_BEGIN, types.VOID, [])
    Builder.before(statements[following]).emit(_END, types.VOID, [])


def _with_contents(instr: Instr) -> list[Instr]:
    found = [instr]
    for block in instr.blocks if isinstance(instr, Construct) else ():
        collect(block, found)
    return found
