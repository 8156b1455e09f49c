"""reg2mem: demotes phis, and values that no longer dominate their uses, to local variables.

That is needed once paths are routed by a selector. `lower-vars-to-ssa` promotes them again.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import Dominance
from shadir.errors import UnsupportedError
from shadir.formats.spirv.reader.basic_blocks import BasicBlock
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.formats.spirv.reader.structurize.loops import scratch_variable
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.control import Construct, Param, starts_of
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import Type
from shadir.ir.values import Value

# Types that are not modelled, but that a local variable may hold.
_ARITHMETIC_TYPES: Final = (
    spv.Op.TypeCooperativeMatrixKHR,
    spv.Op.TypeCooperativeMatrixNV,
    spv.Op.TypeVectorIdEXT,
)


class ValueDemoter:
    def __init__(self, scope: ModuleScope, function: Function) -> None:
        self._scope = scope
        self._function = function
        self._shared: dict[Type, list[Value]] = {}
        self._variables: dict[Value, Value] = {}

    def phi_variables(self, block: BasicBlock) -> list[Value]:
        """Only one edge is taken at a time, so blocks share variables, and few are live."""
        derefs: list[Value] = []
        taken: dict[Type, int] = {}
        for at in block.phis:
            type = self._scope.type(at, self._scope.words.all[at + 1])
            shared, index = self._shared.setdefault(type, []), taken.get(type, 0)
            taken[type] = index + 1
            if index == len(shared):
                shared.append(self._variable(type))
            derefs.append(shared[index])
        return derefs

    def restore_dominance(self) -> None:
        """Reload or rematerialise each value at the uses that it no longer dominates."""
        dominance = Dominance(self._function)
        for place in self._function.instructions():
            users = [place, *_entry_params(place)]
            for user in users:
                for index, value in enumerate(user.operands):
                    if isinstance(value, Instr) and not dominance.dominates(value, place):
                        users.append(self._reload(value, place if user.op is ops.PARAM else user))
                        user.set_operand(index, users[-1])

    def _reload(self, value: Instr, place: Instr) -> Instr:
        """Make a value available before `place`. Its operands may then need the same."""
        builder = Builder(self._function)
        if self._is_rematerialised(value):
            return builder.move_before(place).place(Cloner().instruction(value))
        variable = self._variables.get(value)
        if variable is None:
            variable = self._variables[value] = self._variable(value.type)
            _after(builder, value).store(variable, value)
        load = builder.move_before(place).load(variable)
        load.flags |= value.flags & flags.NON_UNIFORM
        return load

    def _is_rematerialised(self, value: Instr) -> bool:
        """A shader's derefs and handles fit in no variable, but can be computed again."""
        if value.type.plain or self._function.shader.is_kernel:
            return False
        if not value.type.kind & types.HANDLE_KINDS:
            return value.op.is_deref
        if value.op is ops.LOAD:
            return pointer_type(value.operands[0]).mode == spv.StorageClass.UniformConstant
        return value.op.pure

    def _variable(self, type: Type) -> Value:
        fits = type.plain and type not in self._scope.storage_only
        if not (fits or self._function.shader.is_kernel or _is_arithmetic(type)):
            raise UnsupportedError(f"a {type!r} would have to be kept across a branch")
        return scratch_variable(self._function, type)


def _is_arithmetic(type: Type) -> bool:
    return isinstance(type, types.OpaqueType) and type.opcode in _ARITHMETIC_TYPES


def _entry_params(instr: Instr) -> list[Instr]:
    """The block arguments that get their initial values on entry to a construct."""
    blocks = instr.blocks if isinstance(instr, Construct) else []
    return [param for block in blocks if block.entry is not None for param in block.entry.params]


def _after(builder: Builder, value: Instr) -> Builder:
    if not isinstance(value, Param) or value.join is None:
        return builder.move_after(value)
    start = starts_of(value.join.owner)[value.join]
    assert start is not None
    return builder.move_before(start)
