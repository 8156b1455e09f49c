"""The call stack that an instruction had in the source, which inlining must not lose.

The inliner records call sites in `DebugInlinedAt`, but only for code that has a debug scope. So, as
LLVM's `debugify` does, we give every instruction a synthetic one. Each scope stands for a stack:
the instruction's function and line, under any calls that an earlier compiler has inlined.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from shadir.analysis.naming import demangled
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.debug import NOWHERE, SHADER_DEBUG_SET, Location, is_debug_set
from shadir.ir.instructions import Instr
from shadir.ir.op import pass_through
from shadir.ir.shader import Function, Shader
from shadir.ir.strings import string_text
from shadir.ir.values import NO_LITERALS, Constant, Declaration, Value
from shadir.report.pages.source import Place, place_of

Info = spv.DebugInfo

_SCOPE: Final = pass_through(Info.DebugLexicalBlock, SHADER_DEBUG_SET)
_NESTED_SCOPES: Final = (Info.DebugLexicalBlock, Info.DebugLexicalBlockDiscriminator)


@dataclass(frozen=True, eq=False)
class SourceFunction:
    name: str
    place: Place | None


class SourceFrame(NamedTuple):
    function: SourceFunction
    place: Place | None


# The outermost frame comes first.
Stack = tuple[SourceFrame, ...]


class CallStacks:
    """Made ahead of the passes, and changes the shader's scopes. Serves for its clones too."""

    def __init__(self, shader: Shader) -> None:
        self._functions: dict[Value, SourceFunction] = {}
        self._stacks: dict[Value, Stack] = {}
        self._scopes: dict[Stack, Value] = {}
        self._expanded: dict[tuple[Value, ...], Stack] = {}
        names = _function_names(shader)
        for function in shader.functions:
            own = SourceFunction(names[function], _start_of(function))
            self._functions[function.debug or function] = own
        for function in shader.functions:
            self._add_scopes(function)
        self._entry = self._own(shader.entry_points[0].function)
        shader.debug_set = shader.debug_set or SHADER_DEBUG_SET

    def of(self, instr: Instr) -> Stack:
        """From the function that holds it now. Code that a pass made goes with its neighbours."""
        loc = _nearest_scoped(instr)
        if loc is None:
            return (SourceFrame(self._entry, None),)
        if loc.scope not in self._expanded:
            scopes = [loc.scope[0], *(scope for scope, _ in _call_sites(loc))]
            stack = [frame for scope in reversed(scopes) for frame in self._stacks.get(scope, ())]
            self._expanded[loc.scope] = tuple(stack) or (SourceFrame(self._entry, None),)
        return self._expanded[loc.scope]

    def is_from_source(self, instr: Instr) -> bool:
        """The function that an engine wraps around a kernel is not."""
        return _nearest_scoped(instr) is not None

    def _own(self, function: Function) -> SourceFunction:
        return self._functions[function.debug or function]

    def _add_scopes(self, function: Function) -> None:
        located: dict[Location, Location] = {}
        for instr in function.instructions():
            old = instr.loc or NOWHERE
            if old not in located:
                stack = self._declared_stack(function, old)
                if stack not in self._scopes:
                    self._scopes[stack] = Declaration(_SCOPE, types.VOID, [], NO_LITERALS)
                    self._stacks[self._scopes[stack]] = stack
                scope = (self._scopes[stack],)
                located[old] = Location(old.file, old.line, old.column, old.span, scope)
            instr.loc = located[old]

    def _declared_stack(self, function: Function, loc: Location) -> Stack:
        """As the module's own debug information has it."""
        places = [place_of(loc), *((_file_of(scope), line) for scope, line in _call_sites(loc))]
        scopes = [*loc.scope[:1], *(scope for scope, _ in _call_sites(loc))]
        functions = [*map(self._function_of, scopes[:-1]), self._own(function)]
        # Line 0 is how compilers say that there is none.
        frames = map(
            SourceFrame, functions, [each if each and each[1] else None for each in places]
        )
        return tuple(frames)[::-1]

    def _function_of(self, scope: Value) -> SourceFunction:
        seen = set()
        while scope.op.opcode in _NESTED_SCOPES and scope not in seen:
            seen.add(scope)
            scope = _operand(scope, Info.DebugFunction, *_NESTED_SCOPES) or scope
        if scope not in self._functions:
            numbers = [each.bits for each in scope.operands if isinstance(each, Constant)]
            line = next(iter([*numbers, *(each for each in scope.literals if each > 0)]), 0)
            place = (_file_of(scope), line) if line else None
            self._functions[scope] = SourceFunction(demangled(_name_of(scope)) or "?", place)
        return self._functions[scope]


def _function_names(shader: Shader) -> dict[Function, str]:
    entries = {entry.function: entry.name for entry in shader.entry_points}
    names = {
        function: demangled(function.name) or entries.get(function) or f"function {number}"
        for number, function in enumerate(shader.functions)
    }
    counts = Counter(names.values())
    for function in entries:
        # Compilers of HLSL and OpenCL C wrap the user's function in one of the same name.
        if counts[names[function]] > 1:
            names[function] += " (wrapper)"
    return names


def _start_of(function: Function) -> Place | None:
    places = (place_of(each.loc) for each in (function, *function.instructions()))
    return next((place for place in places if place and place[1]), None)


def _call_sites(loc: Location) -> Iterator[tuple[Value, int]]:
    """The scope and the line of each inlined call, from the innermost out."""
    site, seen = next(iter(loc.scope[1:]), None), set()
    while site is not None and site not in seen:
        seen.add(site)
        # The older debug sets give the line as a literal.
        line, scope, outer = [*site.literals[:1], *site.operands, None, None, None][:3]
        if not isinstance(scope, Value):
            return
        yield scope, line.bits if isinstance(line, Constant) else line if type(line) is int else 0
        site = outer if isinstance(outer, Value) else None


def _operand(declaration: Value, *opcodes: int) -> Value | None:
    """The first that is debug information of one of these kinds."""
    found = (each for each in declaration.operands if is_debug_set(each.op.extended_set))
    return next((each for each in found if each.op.opcode in opcodes), None)


def _name_of(declaration: Value) -> str:
    strings = (each for each in declaration.operands[:1] if each.op.opcode == spv.Op.String)
    return next((string_text(each.literals) for each in strings if not each.op.extended_set), "")


def _file_of(scope: Value) -> str:
    source = _operand(scope, Info.DebugSource)
    return "" if source is None else _name_of(source)


def _nearest_scoped(instr: Instr) -> Location | None:
    near: Instr | None = instr
    while near is not None and not (near.loc and near.loc.scope):
        near = near.next or near.block.parent
    return None if near is None else near.loc
