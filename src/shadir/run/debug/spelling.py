"""Values, variables and functions, written as the source would have them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

import numpy as np

from shadir.analysis.naming import demangled, own_name
from shadir.analysis.resources import member_name
from shadir.files import shown
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.debug import source_line
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.types import StructType, Type
from shadir.ir.values import Value
from shadir.run.interpreter.lanes import Lanes, recast
from shadir.run.layout import Layouts, stored_dtype
from shadir.run.narrow_floats import NARROW_BY_CODE

UNDEFINED_MARK: Final = "?"
# The scalars of a value that are shown.
MAX_SCALARS: Final = 16

_COMPONENTS: Final = "xyzw"


def column(value: Lanes, lane: int) -> Lanes:
    """A value in one lane."""
    return value.across(np.array([lane]))


class ValueSpeller:
    """Writes the values of one type, as far as `MAX_SCALARS`. Floats have the digits they need."""

    def __init__(self, type: Type, layouts: Layouts) -> None:
        self._codes: list[str] = layouts.of(type).codes[:MAX_SCALARS].tolist()
        self._left = len(self._codes)
        self._template = self._outline(layouts.expand(type), layouts)

    def scalars(self, value: Lanes, lane: int) -> list[str]:
        at = lane if value.data.shape[1] > 1 else 0
        bits = value.data[:MAX_SCALARS, at]
        if bits.dtype.kind == "f":
            texts = [str(bits[row]) for row in range(len(bits))]
        else:
            texts = [_scalar_text(bits[n : n + 1], code) for n, code in enumerate(self._codes)]
        if value.undef is not None:
            for row in np.flatnonzero(value.undef[:MAX_SCALARS, at]):
                texts[row] = UNDEFINED_MARK
        return texts

    def join(self, scalars: list[str]) -> str:
        return self._template % tuple(scalars)

    def _outline(self, type: Type, layouts: Layouts) -> str:
        if not type.kind & types.COMPOSITE_KINDS:
            count = min(layouts.count(type), self._left)
            self._left -= count
            return ", ".join(["%s"] * count)
        parts = []
        for index in range(layouts.length(type)):
            if not self._left:
                parts.append("...")
                break
            label = f"{member_name(type, index)}: " if isinstance(type, StructType) else ""
            inside = self._outline(type.element_type(index), layouts)
            parts.append(_printable(label).replace("%", "%%") + inside)
        brackets = {types.STRUCT_KIND: "{}", types.ARRAY_KIND: "[]"}.get(type.kind, "()")
        return brackets[0] + ", ".join(parts) + brackets[1]


def _scalar_text(bits: np.ndarray, code: str) -> str:
    number = recast(bits, stored_dtype(code))[0]
    if code == "?":
        return "true" if number else "false"
    return f"{number:#x}" if code == "P" or code in NARROW_BY_CODE else str(number)


def value_text(value: Lanes, lane: int, type: Type, layouts: Layouts) -> str:
    speller = ValueSpeller(type, layouts)
    return speller.join(speller.scalars(value, lane))


def root_name(root: Value) -> str:
    """That of the variable or parameter that a chain of derefs starts at. It may be empty."""
    return _printable((root.operands[0] if root.op is ops.DEREF_VAR else root).name)


def is_temporary(path: Path) -> bool:
    """Whether it leads into a local variable that the compiler made."""
    return path.mode == spv.StorageClass.Function and not own_name(path.variable or path.root)


def indices_of(pointer: Value) -> list[Value]:
    return [step.operands[1] for step in Path(pointer).steps if step.op is ops.DEREF_ELEMENT]


def pointer_name(pointer: Value, indices: Mapping[Value, Lanes], lane: int) -> str:
    """Such as `lights[2].colour.x`. `indices` has the values of `indices_of`."""
    path = Path(pointer)
    name = root_name(path.root)
    for step in path.steps:
        whole = pointer_type(step.operands[0]).pointee
        if step.op is ops.DEREF_MEMBER:
            name += _selector(whole, step.literals[0])
        elif step.op is ops.DEREF_WILDCARD:
            name += "[*]"
        elif (index := column(indices[step.operands[1]], lane)).undefined.any():
            name += f"[{UNDEFINED_MARK}]"
        else:
            name += _selector(whole, index.indices().item())
    # The members of a block with no name of its own stand alone.
    return name.removeprefix(".")


def scalar_path(type: Type, position: int, layouts: Layouts) -> str:
    """The selectors that lead to one of a type's scalars, such as `[1].z`."""
    path, type = "", layouts.expand(type)
    while type.kind & types.COMPOSITE_KINDS:
        if isinstance(type, StructType):
            index = 0
            while position >= (count := layouts.count(type.element_type(index))):
                index, position = index + 1, position - count
        else:
            index, position = divmod(position, layouts.count(type.element_type(0)))
        path, type = path + _selector(type, index), type.element_type(index)
    return path


def _selector(whole: Type, index: int) -> str:
    if isinstance(whole, StructType):
        return "." + _printable(member_name(whole, index))
    is_component = whole.kind == types.VECTOR_KIND and 0 <= index < whole.length <= 4
    return f".{_COMPONENTS[index]}" if is_component else f"[{index}]"


def function_name(function: Value) -> str:
    return _printable(demangled(function.name)) or "a function"


def line_of(instr: Value) -> str:
    """As "file:line", or nothing if the module does not say."""
    return _printable(source_line(instr).removesuffix(": "))


def _printable(name: str) -> str:
    return name and shown(name)
