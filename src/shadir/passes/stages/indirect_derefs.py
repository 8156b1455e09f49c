"""Lowering of dynamic indexing to a binary search: NIR's `nir_lower_indirect_derefs`.

    load a[i]   ->   if i < 1 { load a[0] } else { if i < 2 { load a[1] } else { load a[2] } }

An index out of range takes the nearest element. An interpolation needs its neighbours in the quad,
so it runs for every element, and selects pick the result.

An access stays if it would be copied more than `max_length` times. So do indices into arrays of no
fixed length, the vertex index of an output that invocations share, and accesses that give a handle
or a pointer, are volatile, or are calls.
"""

from __future__ import annotations

from math import prod
from typing import Final

from shadir.analysis.accesses import may_lower_copy
from shadir.analysis.stages import INTERPOLATIONS
from shadir.errors import UsageError
from shadir.ir import flags, ops
from shadir.ir.derefs import Path, constant_index, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.edit.control import nesting_depth
from shadir.ir.edit.memory import TEMPORARY_MODES, follow_deref, remove_unused_derefs
from shadir.ir.edit.splitting import lower_copy
from shadir.ir.instructions import Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.locations import is_arrayed, models_of
from shadir.ir.op import ATOMIC
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.interface import IO_MODES, Mode

DEFAULT_MAX_LENGTH: Final = 256
LARGEST_MAX_LENGTH: Final = 65_536

# Which operand of each is the deref.
_ACCESSES: Final = {
    **dict.fromkeys([ops.LOAD, ops.STORE, ops.ARRAY_LENGTH, *INTERPOLATIONS], 0),
    **dict.fromkeys([op for op in ops.ALL if op.traits & ATOMIC], 0),
    **dict.fromkeys([ops.MODF_STORE, ops.FREXP_STORE], 1),
}


@PASSES.function_pass(
    "lower-indirect-derefs",
    "Replace dynamic indices by a binary search among constant ones",
    options={"modes": TEMPORARY_MODES | IO_MODES, "max_length": DEFAULT_MAX_LENGTH},
)
def lower_indirect_derefs(function: Function, modes: Modes, max_length: int) -> bool:
    if not 1 <= max_length <= LARGEST_MAX_LENGTH:
        raise UsageError(f"the max-length of lower-indirect-derefs is 1 to {LARGEST_MAX_LENGTH}")
    builder = Builder(function)
    changed = False
    for copy in function.instructions():
        sides = copy.operands[:2] if copy.op is ops.COPY and may_lower_copy(copy) else []
        if any(_steps_to_search(copy, side, modes, max_length) for side in sides):
            lower_copy(builder.move_to_replace(copy), copy)
            changed = True
    for access in function.instructions():
        if access.op in _ACCESSES and _may_repeat(access):
            deref = access.operands[_ACCESSES[access.op]]
            if steps := _steps_to_search(access, deref, modes, max_length):
                _BinarySearch(builder.move_to_replace(access), access, deref, steps).replace()
                changed = True
    return changed


def _may_repeat(access: Instr) -> bool:
    return not access.flags & flags.PINNED and (access.type is VOID or access.type.plain)


def _steps_to_search(access: Instr, deref: Value, modes: Modes, max_length: int) -> list[Value]:
    if not is_step(deref) or pointer_type(deref).mode not in modes:
        return []
    path = Path(deref)
    steps = path.steps[1:] if _is_shared_output(access, path) else path.steps
    dynamic = [step for step in steps if step.op is ops.DEREF_ELEMENT and _is_searchable(step)]
    lengths = [_length(step) for step in dynamic]
    if not dynamic or prod(lengths) > max_length:
        return []
    depth = nesting_depth(access.block) + sum(length.bit_length() for length in lengths)
    return dynamic if depth < MAX_NESTING else []


def _is_shared_output(access: Instr, path: Path) -> bool:
    if path.mode != Mode.Output or path.variable is None:
        return False
    models = models_of(path.variable, access.block.function.shader.entry_points)
    return any(is_arrayed(path.variable, model) for model in models)


def _is_searchable(step: Value) -> bool:
    return constant_index(step) is None and _length(step) > 0


def _length(step: Value) -> int:
    """How many elements an index can reach. Indices are signed."""
    return min(pointer_type(step.operands[0]).pointee.length, 1 << step.operands[1].type.width - 1)


class _BinarySearch:
    """Builds the tree for one access. Each method gives the result, if the access has one."""

    def __init__(self, builder: Builder, access: Instr, deref: Value, steps: list[Value]) -> None:
        self._builder, self._access, self._deref = builder, access, deref
        self._dynamic = steps
        self._chosen: dict[Value, int] = {}

    def replace(self) -> None:
        result = self._level(0)
        if result is not None:
            self._access.replace_uses(result)
        self._access.remove()
        remove_unused_derefs(self._deref)

    def _level(self, level: int) -> Value | None:
        if level == len(self._dynamic):
            return self._leaf()
        return self._among(level, 0, _length(self._dynamic[level]))

    def _among(self, level: int, start: int, end: int) -> Value | None:
        builder, step = self._builder, self._dynamic[level]
        if end - start == 1:
            self._chosen[step] = start
            return self._level(level + 1)
        index, middle = step.operands[1], (start + end) // 2
        is_low = builder.slt(index, middle)
        halves = [(start, middle), (middle, end)]
        if self._access.op in INTERPOLATIONS:
            low, high = (self._among(level, *half) for half in halves)
            assert low is not None and high is not None
            return builder.select(is_low, low, high)
        branch, type = builder.emit_if(is_low), self._access.type
        result = None if type is VOID else branch.merge.add_param(type)
        for block, half in zip(branch.blocks, halves, strict=True):
            builder.at_end(block)
            value = self._among(level, *half)
            builder.exit(branch.merge, [] if value is None else [value])
        builder.move_after(branch)
        if result is not None:
            result.flags = self._access.flags & (flags.RELAXED | flags.NON_UNIFORM)
        return result

    def _leaf(self) -> Value | None:
        builder, steps = self._builder, Path(self._deref).steps
        first = steps.index(self._dynamic[0])
        deref = steps[first].operands[0]
        for step in steps[first:]:
            if step in self._chosen:
                deref = builder.child(deref, self._chosen[step])
            else:
                deref = follow_deref(builder, deref, step)
            deref.flags |= step.flags & flags.NON_UNIFORM
        cloner = Cloner()
        cloner.values[self._deref] = deref
        access = builder.place(cloner.instruction(self._access))
        access.notes = None
        return None if access.type is VOID else access
