"""What may run where it did not before, and what it costs to."""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.derefs import constant_index, is_step, pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import APPROXIMATES
from shadir.ir.shader import Function
from shadir.ir.values import Constant, Value, Variable

_DIVISIONS: Final = frozenset([ops.UDIV, ops.UMOD, ops.SDIV, ops.SREM, ops.SMOD])
_FREE: Final = frozenset(
    [ops.EXTRACT, ops.INSERT, ops.CONSTRUCT, ops.SHUFFLE, ops.BITCAST, ops.MOV]
)


class Speculation:
    def __init__(self, function: Function) -> None:
        self._body = function.body
        self._dominance = DOMINANCE.of(function)
        self._first_loads: dict[Variable, Instr | None] = {}

    def is_safe(self, instr: Instr) -> bool:
        op = instr.op
        # A promise not to wrap may hold only where the branch is taken.
        if instr.flags & (flags.PINNED | flags.NO_WRAP) or instr.decorations:
            return False
        if op is ops.LOAD:
            return self._is_safe_load(instr)
        if op.is_deref:
            return op is ops.DEREF_VAR or _is_in_range(instr)
        if op.speculable:
            return True
        if op in _DIVISIONS:
            divisor = instr.operands[1]
            return (
                isinstance(divisor, Constant)
                and divisor.type.components == 1
                and divisor.signed > 0
            )
        return False

    def cost_ahead_of(self, end: Instr, longest: int) -> int | None:
        """What it costs to run early all that is ahead of `end` in its block, if that is safe.

        More than `longest` instructions are not looked through.
        """
        cost, length = 0, 0
        instr = end.prev
        while instr is not None:
            length += 1
            if length > longest or not self.is_safe(instr):
                return None
            cost += _running_cost(instr)
            instr = instr.prev
        return cost

    def _is_safe_load(self, load: Instr) -> bool:
        deref = step = load.operands[0]
        in_array = False
        while is_step(step):
            if not _is_in_range(step):
                return False
            step = step.operands[0]
            in_array = in_array or pointer_type(step).pointee.kind == types.ARRAY_KIND
        variable = variable_of(step)
        if variable is None or not load.type.plain or not alias.is_read_only(deref):
            return False
        if (
            variable.mode == spv.StorageClass.Input
            or variable.mode == spv.StorageClass.PushConstant
        ):
            return True
        # A descriptor need be valid only if it is really used, so it is safe once it has been.
        # But hosts bind no more of an array than they have filled, and guard the rest by a count.
        first = None if in_array else self._first_load(variable)
        return first is not None and first is not load and self._dominance.dominates(first, load)

    def _first_load(self, variable: Variable) -> Instr | None:
        """The first load from a variable that stands under no construct."""
        if variable not in self._first_loads:
            first: Instr | None = None
            users = variable.users()
            for user in users:
                if user.op.is_deref:
                    users.extend(user.users())
                elif user.op is ops.LOAD and user.block is self._body:
                    first = user if first is None or user.position < first.position else first
            self._first_loads[variable] = first
        return self._first_loads[variable]


def _is_in_range(step: Value) -> bool:
    index = constant_index(step)
    return index is not None and 0 <= index < pointer_type(step.operands[0]).pointee.length


def _running_cost(instr: Instr) -> int:
    """Roughly how many scalar operations a GPU spends on an instruction."""
    op = instr.op
    if op.is_deref or op in _FREE:
        return 0
    if op is ops.LOAD:
        return 1
    widest = max(_scalars(instr.type), _scalars(instr.operands[0].type) if instr.operands else 1)
    return widest * (4 if op.traits & APPROXIMATES or op in _DIVISIONS else 1)


def _scalars(type: types.Type) -> int:
    if type.kind == types.MATRIX_KIND:
        return type.length * type.element_type(0).components
    return max(type.components, 1)
