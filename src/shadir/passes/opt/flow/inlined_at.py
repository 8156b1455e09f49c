"""Adds `DebugInlinedAt`, which tells a debugger the call site of inlined code."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.control import collect
from shadir.ir.debug import Location, Note
from shadir.ir.instructions import Block
from shadir.ir.op import pass_through
from shadir.ir.shader import Shader
from shadir.ir.values import HOLE, NO_LITERALS, Declaration, Value


def add_inlined_at(shader: Shader, body: Block, call: Location | None) -> None:
    """Add the place of a call to the scope of every location in a block."""
    if call is None or not call.scope:
        return
    scopes = _Scopes(shader, call)
    for instr in collect(body, []):
        instr.loc = scopes.location(instr.loc)
        if instr.notes is not None:
            instr.notes = [scopes.note(note) for note in instr.notes]


class _Scopes:
    def __init__(self, shader: Shader, call: Location) -> None:
        self._shader = shader
        self._locations: dict[Location, Location] = {}
        self._sites: dict[Value, Value] = {}
        if not shader.debug_set.startswith("NonSemantic."):
            # The older sets give the line as a literal, which puts the ids after it.
            self._site = self._declare(list(call.scope), (call.line, *[HOLE] * len(call.scope)))
        else:
            line = call.span[1] if call.span else shader.constants.scalar(types.U32, call.line)
            self._site = self._declare([line, *call.scope], NO_LITERALS)

    def location(self, loc: Location | None) -> Location | None:
        if loc is None or not loc.scope:
            return loc
        if loc not in self._locations:
            site = self._extended(loc.scope[1]) if len(loc.scope) > 1 else self._site
            scope = (loc.scope[0], site)
            self._locations[loc] = Location(loc.file, loc.line, loc.column, loc.span, scope)
        return self._locations[loc]

    def note(self, note: Note) -> Note:
        moved = Note(note.op, note.operands, self.location(note.loc))
        if note.fallback is not None:
            moved.fallback = [self.note(each) for each in note.fallback]
        return moved

    def _extended(self, site: Value) -> Value:
        """A copy of a chain of `DebugInlinedAt`s, which goes on to the new call."""
        own = 1 if site.literals else 2
        chain = [site]
        while len(chain[-1].operands) > own and chain[-1] not in self._sites:
            outer = chain[-1].operands[own]
            if len(chain) > len(self._shader.debug):
                break  # Only a corrupt module has a circle here.
            chain.append(outer)
        outer = self._site
        for link in reversed(chain):
            if link not in self._sites:
                literals = (link.literals[0], HOLE, HOLE) if link.literals else NO_LITERALS
                self._sites[link] = self._declare([*link.operands[:own], outer], literals)
            outer = self._sites[link]
        return outer

    def _declare(self, operands: list[Value], literals: tuple[int, ...]) -> Declaration:
        op = pass_through(spv.DebugInfo.DebugInlinedAt, self._shader.debug_set)
        site = Declaration(op, types.VOID, operands, literals)
        self._shader.debug.append(site)
        return site
