"""Tracks each value across passes: what it was derived from, and what replaced it.

Passes know nothing of this. They already hand an instruction's location on to its copies and to
what they rewrite it as, so, as in LLVM's debugify, each value gets a location of its own, whose
column is its number. A new value that turns up with that column was made from it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from shadir.formats.text.keywords import implied_target
from shadir.formats.text.naming import NameTable
from shadir.formats.text.spelling import Speller, is_elided, is_inline
from shadir.ir import ops
from shadir.ir.control import Exit, Param
from shadir.ir.debug import NOWHERE, Location
from shadir.ir.derefs import variable_of
from shadir.ir.edit.memory import TEMPORARY_MODES
from shadir.ir.instructions import Instr
from shadir.ir.inventory import defined_in
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value, Variable
from shadir.report.pages.source import Place, place_of


@dataclass(eq=False)
class Lifetime:
    """`born` is the first step that has the value, and `died` the first that no longer has it."""

    number: int
    born: int
    place: Place | None
    origin: Lifetime | None = None
    died: int | None = None
    # What took over its uses: another value, or the text of a constant.
    replacement: Lifetime | str | None = None
    # For a variable that was promoted: the values that took the place of its loads.
    contents: list[Lifetime] = field(default_factory=list)
    # How the text spells it. That changes only if a pass renames it.
    names: list[str] = field(default_factory=list)


class History:
    def __init__(self) -> None:
        self.lives: dict[Value, Lifetime] = {}
        # The values that the text shows now.
        self.present: dict[Value, None] = {}
        self._by_number: list[Value] = []
        # Each load that is present, and the variable that it reads.
        self._loads: dict[Value, Variable | None] = {}
        self._names = {"%": NameTable("%"), "@": NameTable("@")}

    def update(self, shader: Shader, step: int) -> None:
        before, self.present = self.present, {}
        for value in _values_of(shader):
            if _has_line(value):
                self.present[value] = None
            elif value.loc is not None and not before:
                _stamp(value, None)
        gone = [value for value in before if value not in self.present]
        # A variable that changes its mode is made anew, with nothing but its name to tell of it.
        by_name = {each.name: each for each in gone if isinstance(each, Variable) and each.name}
        for value in self.present:
            if value not in self.lives:
                self._add(value, step, self._origin_of(value, by_name) if before else None)
            self.lives[value].died = None
        for value in gone:
            self.lives[value].died = step
            self.lives[value].replacement = self._replacement_of(value)
        self._note_promotions()

    def name_of(self, value: Value) -> str:
        """No two values ever get the same name, so one that stays the same is the same value."""
        names = self._names["@" if isinstance(value, Function) else "%"]
        name = names.of((value, value.name), value.name)
        life = self.lives.get(value)
        if life is not None and name not in life.names:
            life.names.append(name)
        return name

    def _add(self, value: Value, step: int, origin: Value | None) -> None:
        life = self.lives[value] = Lifetime(len(self.lives), step, _place_of(value))
        life.origin = None if origin is None else self.lives[origin]
        self._by_number.append(value)
        # Declarations are immutable.
        if value.tracked:
            _stamp(value, life)

    def _note_promotions(self) -> None:
        for load, variable in self._loads.items():
            replacement = self.lives[load].replacement
            is_gone = variable not in self.present
            if variable in self.lives and is_gone and isinstance(replacement, Lifetime):
                self.lives[variable].contents.append(replacement)
        loads = [each for each in self.present if each.op is ops.LOAD]
        self._loads = {load: variable_of(load.operands[0]) for load in loads}

    def _origin_of(self, value: Value, by_name: dict[str, Variable]) -> Value | None:
        if value.loc is None or not 0 < value.loc.column <= len(self._by_number):
            return by_name.get(value.name) if isinstance(value, Variable) else None
        origin = self._by_number[value.loc.column - 1]
        # Code that is only put beside an instruction takes its location too.
        is_rewritten = origin not in self.present or origin.replaced_by is not None
        return origin if is_rewritten or origin.op is value.op else None

    def _replacement_of(self, value: Value) -> Lifetime | str | None:
        seen = {value}
        while value.replaced_by is not None and value.replaced_by not in seen:
            value = value.replaced_by
            seen.add(value)
            if is_inline(value):
                return Speller().operand(value)
            shown = value.operands[0] if is_elided(value) else value
            if shown in self.present:
                return self.lives[shown]
        return None


def _values_of(shader: Shader) -> list[Value]:
    values: list[Value] = [*shader.declarations, *shader.variables]
    for function in shader.functions:
        values += [function, *defined_in(function)]
    return values


def _has_line(value: Value) -> bool:
    if isinstance(value, Instr) and value.op.terminates and not value.operands:
        if isinstance(value, Exit):
            return value.target is not implied_target(value.block)
        return value.op is not ops.RETURN or value.block.parent is not None
    return not is_elided(value)


def _stamp(value: Value, life: Lifetime | None) -> None:
    loc, column = value.loc or NOWHERE, 0 if life is None else life.number + 1
    value.loc = Location(loc.file, loc.line, column, loc.span, loc.scope)


def _place_of(value: Value) -> Place | None:
    """What has no line of its own takes that of its construct, or of its first use."""
    if (place := place_of(value.loc)) is not None:
        return place
    if isinstance(value, Param) and value.join is not None:
        return place_of(value.join.owner.loc)
    if isinstance(value, Variable) and value.mode in TEMPORARY_MODES:
        places = (place_of(user.loc) for deref in value.users() for user in deref.users())
        return next(filter(None, places), None)
    return None
