"""The part of a read-only global that a value was read from."""

from __future__ import annotations

from typing import Final, NamedTuple, TypeAlias

from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.derefs import Path, constant_index
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.values import Value, Variable

# A constant index, or the value that gives it.
Index: TypeAlias = int | Value

_READ_ONLY: Final = (spv.StorageClass.UniformConstant, spv.StorageClass.Input)


class Origin(NamedTuple):
    variable: Variable
    indices: tuple[Index, ...]
    # `flags.NON_UNIFORM` if anything on the way had it, or else 0.
    non_uniform: int

    @property
    def computed_indices(self) -> list[Instr]:
        return [index for index in self.indices if isinstance(index, Instr)]

    def deref(self, builder: Builder) -> Instr:
        deref = builder.deref(self.variable)
        for index in self.indices:
            if isinstance(index, int):
                deref = builder.child(deref, index)
            else:
                deref = builder.element(deref, index)
            deref.flags |= self.non_uniform
        return deref


def indices_of(path: Path) -> tuple[Index, ...]:
    return tuple(
        step.operands[1] if (index := constant_index(step)) is None or index < 0 else index
        for step in path.steps
    )


def non_uniformity(*values: Value) -> int:
    return flags.NON_UNIFORM if any(each.flags & flags.NON_UNIFORM for each in values) else 0


def origin_of(value: Value) -> Origin | None:
    passed = [value]
    extracted: tuple[int, ...] = ()
    while value.op is ops.EXTRACT or value.op is ops.MOV:
        extracted, value = value.literals + extracted, value.operands[0]
        passed.append(value)
    if value.op is not ops.LOAD or value.flags & flags.PINNED:
        return None
    path = Path(value.operands[0])
    if path.variable is None or path.mode not in _READ_ONLY:
        return None
    return Origin(path.variable, indices_of(path) + extracted, non_uniformity(*passed, *path.steps))


def common_origin(origins: list[Origin | None]) -> Origin | None:
    """The place that all of them name, if they do."""
    known = [each for each in origins if each is not None]
    places = {(each.variable, each.indices) for each in known}
    if len(known) < len(origins) or len(places) != 1:
        return None
    return max(known, key=lambda each: each.non_uniform)
