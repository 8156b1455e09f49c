"""Taint analysis: which inputs each value may depend on.

Ids and names do not survive optimisation, but a rewrite can only narrow a value's dependences. So
they tell which code of one module may derive from which code of another. The analysis is
flow-insensitive, takes each variable as one cell, and ignores control dependence.
"""

from __future__ import annotations

from collections import defaultdict

from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.control import Construct, joins_of
from shadir.ir.derefs import Path, root_of
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import POINTER_KIND, Member, StructType
from shadir.ir.values import Value, Variable

Deco = spv.Decoration
# Where the host or another stage puts a value, which is the same in both modules.
Origin = tuple[int | None, ...]

_LOCATING = (Deco.DescriptorSet, Deco.Binding, Deco.Location, Deco.Component, Deco.BuiltIn)
_PRIVATE_MODES = (spv.StorageClass.Function, spv.StorageClass.Private, spv.StorageClass.Output)


def origin_of(variable: Variable) -> Origin:
    return variable.mode, *(decorations.number(variable.decorations, kind) for kind in _LOCATING)


def member_key(member: Member, index: int) -> int:
    """An offset stays when other members are dropped."""
    offset = decorations.number(member.decorations, Deco.Offset)
    return index if offset is None else offset


class InputDependences:
    """A set of origins is a bit mask. `bits` numbers them, and is shared by the modules compared.

    Linking moves the inputs of a stage about, so with `linked` they count as one origin.
    """

    def __init__(self, functions: list[Function], bits: dict[Origin, int], linked: bool) -> None:
        self._bits, self._linked = bits, linked
        self._masks: dict[Value, int] = {}
        self._flows: dict[Value, list[Value]] = defaultdict(list)
        for function in functions:
            for instr in function.instructions():
                self._connect(function, instr)
        self._propagate()

    def of(self, value: Value) -> int:
        return self._masks.get(value, 0)

    def _connect(self, function: Function, instr: Instr) -> None:
        op, operands = instr.op, instr.operands
        if isinstance(instr, Construct):
            for param in [param for join in joins_of(instr) for param in join.params]:
                self._flow(param.incoming(), param)
        elif op is ops.RETURN:
            self._flow(operands, function)
        elif op is ops.CALL and isinstance(operands[0], Function):
            self._flow(operands[:1], instr)
            for param, arg in zip(operands[0].params, operands[1:], strict=True):
                self._flow([arg], param)
                if param.type.kind == POINTER_KIND:
                    self._flow([param], _cell(arg))
        elif op is ops.STORE or op is ops.COPY:
            self._flow(operands[1:2], _cell(operands[0]))
        else:
            self._flow(operands[1:] if op is ops.SELECT else operands, instr)
        for operand in [] if op.is_deref else operands:
            if operand.op.is_deref:
                self._seed(Path(operand))

    def _seed(self, path: Path) -> None:
        """Each member of a block is an origin of its own."""
        variable = path.variable
        if variable is None or variable.mode in _PRIVATE_MODES:
            return
        block, members = variable.data_type, [0]
        if isinstance(block, StructType):
            indices = path.steps[0].literals if path.steps else range(block.length)
            members = [member_key(block.members[index], index) for index in indices]
        is_movable = self._linked and variable.mode == spv.StorageClass.Input
        for member in members:
            origin = (variable.mode,) if is_movable else (*origin_of(variable), member)
            bit = self._bits.setdefault(origin, 1 << len(self._bits))
            self._masks[path.deref] = self.of(path.deref) | bit

    def _flow(self, sources: list[Value], target: Value) -> None:
        for source in sources:
            self._flows[source].append(target)

    def _propagate(self) -> None:
        worklist = list(self._masks)
        for source in worklist:
            mask = self._masks[source]
            for target in self._flows.get(source, ()):
                if mask & ~self.of(target):
                    self._masks[target] = self.of(target) | mask
                    worklist.append(target)


def _cell(pointer: Value) -> Value:
    root = root_of(pointer)
    return root.operands[0] if root.op is ops.DEREF_VAR else root
