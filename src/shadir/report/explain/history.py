"""Tracks each value across passes: what it was derived from, and what replaced it.

Passes know nothing of this. They already hand an instruction's location on to its copies and to
what they rewrite it as, so, as in LLVM's debugify, each value gets a location of its own, whose
column is its number. A new value that turns up with that column was made from it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice

from shadir.analysis.naming import demangled, own_name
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
from shadir.report.explain.source_names import access_name
from shadir.report.pages.source import Place, place_of


@dataclass(eq=False)
class Lifetime:
    """`born` is the first step that has the value, and `died` the first that no longer has it."""

    number: int
    born: int
    place: Place | None
    origin: Lifetime | None = None
    died: int | None = None
    # What took over its uses.
    replacement: Successor | None = None
    # For a variable that is gone: what it held, as far as that outlived it.
    contents: list[Successor] = field(default_factory=list)
    # How the text spells it. That changes only if a pass renames it.
    names: list[str] = field(default_factory=list)
    # What the source read it from, such as a variable that has since become values.
    source_name: str = ""


# Another value, or the text of a constant.
Successor = Lifetime | str


class History:
    def __init__(self) -> None:
        self.lives: dict[Value, Lifetime] = {}
        # The values that the text shows now.
        self.present: dict[Value, None] = {}
        self._by_number: list[Value] = []
        # For each variable, the values that were ever stored in it or loaded from it.
        self._held: dict[Value, dict[Value, None]] = {}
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
        known = len(self.lives)
        for value in self.present:
            if value not in self.lives:
                self._add(value, step, self._origin_of(value, by_name) if before else None)
            self.lives[value].died = None
        # A variable that was split, copied or made anew lives on in what came of it.
        origins = {life.origin for life in islice(self.lives.values(), known, None)}
        for value in gone:
            self.lives[value].died = step
            self.lives[value].replacement = successor = self._replacement_of(value)
            if isinstance(successor, Lifetime) and not successor.source_name:
                successor.source_name = self.lives[value].source_name
            if self.lives[value] not in origins:
                self.lives[value].contents = self._contents_of(value)
        self._note_accesses()

    def name_of(self, value: Value) -> str:
        """No two values ever get the same name, so one that stays the same is the same value."""
        if isinstance(value, Function):
            name = self._names["@"].of((value, value.name), demangled(value.name))
        else:
            name = self._names["%"].of((value, value.name), value.name)
        life = self.lives.get(value)
        if life is not None and name not in life.names:
            life.names.append(name)
        return name

    def source_name_of(self, value: Value) -> str:
        """Nothing if the source has no name for it."""
        life = self.lives.get(value)
        return own_name(value) or ("" if life is None else life.source_name)

    def _add(self, value: Value, step: int, origin: Value | None) -> None:
        life = self.lives[value] = Lifetime(len(self.lives), step, _place_of(value))
        life.origin = None if origin is None else self.lives[origin]
        if origin is not None and origin.op is value.op:
            life.source_name = self.lives[origin].source_name
        self._by_number.append(value)
        # Declarations are immutable.
        if value.tracked:
            _stamp(value, life)

    def _note_accesses(self) -> None:
        for each in self.present:
            if each.op is ops.LOAD or each.op is ops.STORE:
                variable = variable_of(each.operands[0])
                if variable is not None and variable.mode in TEMPORARY_MODES:
                    held = each if each.op is ops.LOAD else each.operands[1]
                    self._held.setdefault(variable, {})[held] = None
            if each.op is ops.LOAD and not self.lives[each].source_name:
                self.lives[each].source_name = access_name(each.operands[0], self.source_name_of)

    def _contents_of(self, variable: Value) -> list[Successor]:
        held = self._held.pop(variable, {})
        successors = (self._shown(each) or self._replacement_of(each) for each in held)
        return list(dict.fromkeys(filter(None, successors)))

    def _origin_of(self, value: Value, by_name: dict[str, Variable]) -> Value | None:
        if value.loc is None or not 0 < value.loc.column <= len(self._by_number):
            return by_name.get(value.name) if isinstance(value, Variable) else None
        origin = self._by_number[value.loc.column - 1]
        # Code that is only put beside an instruction takes its location too.
        is_rewritten = origin not in self.present or origin.replaced_by is not None
        return origin if is_rewritten or origin.op is value.op else None

    def _replacement_of(self, value: Value) -> Successor | None:
        seen = {value}
        while value.replaced_by is not None and value.replaced_by not in seen:
            value = value.replaced_by
            seen.add(value)
            if shown := self._shown(value):
                return shown
        return None

    def _shown(self, value: Value) -> Successor | None:
        """None if the text no longer has it."""
        if is_inline(value):
            return Speller().operand(value)
        shown = value.operands[0] if is_elided(value) and value.operands else value
        return self.lives[shown] if shown in self.present else None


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
