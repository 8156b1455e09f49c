"""What the model knows before a shader starts: constants, and where each sample invocation is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS, Interface
from shadir.analysis.ports import Port
from shadir.analysis.spec_constants import operation_of, spec_id
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.instructions import Instr
from shadir.ir.opaque import is_declared_by
from shadir.ir.types import ArrayType, OpaqueType, Type
from shadir.ir.values import Constant, Declaration, Value
from shadir.run.inputs import Array
from shadir.run.interpreter.dispatch import pure_handler_of
from shadir.run.interpreter.lanes import UNSIGNED, Handler, Lanes, any_along, dtype_of, recast
from shadir.run.layout import Layouts, host_dtype
from shadir.verify.check.guide.forecast import LANES, SAMPLES, Forecast, by_candidate
from shadir.verify.check.guide.knobs import Knob, KnobKind, as_type
from shadir.verify.check.guide.population import SIZE, Population

BuiltIn = spv.BuiltIn

_WIDENING: Final = (ops.UMUL_EXTENDED, ops.SMUL_EXTENDED)
_MAX_WORKGROUP: Final = 1024
_MAX_INVOCATIONS: Final = 2048
_MAX_SCALARS: Final = 1 << 16
# Where the first samples lie, from 0 for the first to 1 for the last. The others lie anywhere.
_INVOCATIONS: Final = (0, 1, 1, 0, 1, 1, 1, 0)
_GROUPS: Final = (0, 1, 0, 1)
_ITERATIONS: Final = (0, 1, 1, 1, 1, 1, 0)


def is_modelled(type: Type) -> bool:
    return type.components > 0 and type.scalar_kind != 0 and type.kind != types.MATRIX_KIND


def spec_knob(value: Value) -> Knob | None:
    number = spec_id(value)
    if number is None or not is_modelled(value.type):
        return None
    return Knob(KnobKind.SPEC, (number,), host_dtype(value.type))


def width_knob(interface: Interface) -> Knob | None:
    """The constant that gives the workgroup's size along x, if one does."""
    found = _local_size_values(interface)
    return spec_knob(found[0]) if found else None


def _local_size_values(interface: Interface) -> Sequence[Value]:
    """Empty if the size is given by literals."""
    function = interface.entry.function
    found: Sequence[Value] = ()
    for mode in function.execution_modes:
        if mode.kind == spv.ExecutionMode.LocalSizeId:
            found = mode.ids
    for value in function.shader.declarations:
        builtin = decorations.number(value.decorations, spv.Decoration.BuiltIn)
        if builtin == BuiltIn.WorkgroupSize:
            found = _operands(value) if operation_of(value)[0] is ops.CONSTRUCT else ()
    return found


def _operands(declaration: Value) -> Sequence[Value]:
    """A replicated vector lists its one operand for each component."""
    operands = declaration.operands
    is_replicated = operation_of(declaration)[0] is ops.CONSTRUCT and len(operands) == 1
    return operands * declaration.type.components if is_replicated else operands


class Operations:
    """The interpreter's own handlers and constants, for scalars and vectors."""

    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts
        self._handlers: dict[Value, Handler | None] = {}
        self._constants: dict[Value, Lanes | None] = {}

    def handler(self, value: Value) -> Handler | None:
        if value not in self._handlers:
            instr = value
            if isinstance(value, Declaration):
                op, literals = operation_of(value)
                instr = Instr(op, value.type, list(_operands(value)), literals)
            # A pair of scalars, such as the two halves of a product, is held as a vector is.
            is_pair = value.op in _WIDENING and value.operands[0].type.components == 1
            fits = is_pair or all(is_modelled(each.type) for each in (value, *value.operands))
            self._handlers[value] = pure_handler_of(instr, self.layouts) if fits else None
        return self._handlers[value]

    def constant(self, value: Constant) -> Lanes | None:
        if value not in self._constants:
            self._constants[value] = None
            if is_modelled(value.type):
                parts = value.operands or [value] * value.type.components
                bits = [[each.bits if isinstance(each, Constant) else 0] for each in parts]
                data = recast(np.array(bits, UNSIGNED[8]), dtype_of(value.type, self.layouts))
                self._constants[value] = Lanes(data)
        return self._constants[value]


class SampleLaunch:
    def __init__(
        self,
        interface: Interface,
        operations: Operations,
        population: Population,
        forecast: Forecast,
        rng: np.random.Generator,
    ) -> None:
        self._interface, self._operations, self._rng = interface, operations, rng
        self._population, self._forecast = population, forecast
        self._declarations: dict[Value, Lanes | None] = {}
        self._knobs: dict[Knob, Array] = {}
        self._inputs: dict[Port, Array] = {}
        self._builtins: dict[int, Callable[[], Any]] = {}
        # Tells the samples of a candidate apart, unless they are the same invocation.
        self.identity: Array = np.arange(LANES)
        self._size = np.ones((3, LANES), np.int64)
        if interface.model in WORKGROUP_MODELS:
            self._place_samples()

    def knob(self, knob: Knob) -> Array:
        """Its value in each lane."""
        if knob not in self._knobs:
            self._knobs[knob] = np.tile(as_type(self._population.column(knob), knob.dtype), SAMPLES)
        return self._knobs[knob]

    def iteration(self, trips: Array) -> Array:
        """Which iteration of a loop each sample looks at."""
        return self._pick(trips, _ITERATIONS)

    def input(self, port: Port) -> Array | None:
        """What is not a built-in of a workgroup is drawn about as a mild run draws it."""
        if port.builtin in self._builtins:
            return np.atleast_2d(self._builtins[port.builtin]())
        if port not in self._inputs and is_modelled(port.variable.data_type):
            shares = self._rng.random((port.variable.data_type.components, SAMPLES))
            if port.builtin == BuiltIn.FragCoord:
                shares[:2] = np.floor(shares[:2] * 8) + 0.5
            self._inputs[port] = (shares if port.is_float else shares * 4 // 1).repeat(SIZE, 1)
        return self._inputs.get(port)

    def constant(self, wanted: Value) -> Lanes | None:
        if isinstance(wanted, Constant):
            return self._operations.constant(wanted)
        known, waiting = self._declarations, [wanted]
        while waiting:
            value = waiting[-1]
            operands = value.operands if is_modelled(value.type) else []
            missing = [x for x in operands if isinstance(x, Declaration) and x not in known]
            if missing:
                waiting += missing
            elif waiting.pop() not in known:
                known[value] = self._declaration(value)
        return known[wanted]

    def _declaration(self, value: Value) -> Lanes | None:
        if not isinstance(value, Declaration) or not is_modelled(value.type):
            return None
        if (knob := spec_knob(value)) is not None:
            return Lanes(self.knob(knob)[None].view(dtype_of(value.type, self._operations.layouts)))
        operands = [self.constant(each) for each in _operands(value)]
        handler = self._operations.handler(value) if operands and all(operands) else None
        if handler is None:
            return None
        result: Lanes = handler(*operands)
        if result.undef is not None:
            self._forecast.fault(value, any_along(result.spread(LANES).undefined, 0))
        return Lanes(result.data)

    def integer(self, value: Value) -> Array:
        found = self.constant(value)
        return np.ones(1, np.int64) if found is None else found.indices()[0]

    def length(self, type: Type) -> Array | int:
        """Of an array or vector; 0 if it is open or not known."""
        if isinstance(type, ArrayType) and type.spec_length is not None:
            return self.integer(type.spec_length)
        return type.length

    def matrix_length(self, type: Type) -> Array | int:
        """How many elements of a cooperative matrix an invocation holds; 1 for any other type."""
        if not is_declared_by(type, spv.Op.TypeCooperativeMatrixKHR):
            return 1
        assert isinstance(type, OpaqueType)
        scope, rows, columns = map(self.integer, type.operands[1:4])
        holders = self._size.prod(0)
        in_subgroup = np.minimum(holders, self.knob(Knob(KnobKind.SUBGROUP_SIZE)))
        holders = np.where(scope == spv.Scope.Subgroup, in_subgroup, holders)
        found: Array = -(-np.clip(rows, 0, 1 << 20) * np.clip(columns, 0, 1 << 20) // holders)
        return found

    def require_sizes(self, variable_types: list[Type]) -> None:
        """Rule out the candidates that make an array or a matrix empty, or huge."""
        for type in variable_types:
            scalars = np.ones(LANES)
            while isinstance(type, ArrayType):
                if type.spec_length is not None:
                    scalars = scalars * np.maximum(self.length(type), 0)
                type = type.element
            scalars = (scalars * self.matrix_length(type))[:SIZE]
            self._forecast.hopeless |= (scalars < 1) | (scalars > _MAX_SCALARS)

    def _pick(self, counts: Array, ends: tuple[int, ...]) -> Array:
        """A number below each count. All candidates get the same luck, to compare them fairly."""
        shares = self._rng.random((*counts.shape[:-1], SAMPLES))
        shares[..., : len(ends)] = np.array(ends) * (1 - 2.0**-30)
        picked: Array = (counts * shares.repeat(SIZE, -1)).astype(np.int64)
        return picked

    def _place_samples(self) -> None:
        size = self._local_size()
        groups = np.array(
            [self.knob(Knob(KnobKind.GROUPS, (axis,))) for axis in range(3)], np.int64
        )
        count = by_candidate(size.astype(float).prod(0))[0]
        invocations = self._forecast.invocations = count * groups.prod(0)[:SIZE]
        limit = max(_MAX_WORKGROUP, int(np.prod(self._interface.local_size)))
        self._forecast.hopeless |= any_along(size < 1, 0)[:SIZE] | (count > limit)
        self._forecast.hopeless |= invocations > max(_MAX_INVOCATIONS, invocations.min())
        self._size = size = size.clip(1, 1 << 16)
        local, group = self._pick(size, _INVOCATIONS), self._pick(groups, _GROUPS)
        index = local[0] + size[0] * (local[1] + size[1] * local[2])
        self.identity = index + (group[0] << 32) + (group[1] << 42) + (group[2] << 52)

        def lanes() -> Array:
            return self.knob(Knob(KnobKind.SUBGROUP_SIZE)).astype(np.int64)

        self._builtins = {
            BuiltIn.NumWorkgroups: lambda: groups,
            BuiltIn.WorkgroupSize: lambda: size,
            BuiltIn.WorkgroupId: lambda: group,
            BuiltIn.LocalInvocationId: lambda: local,
            BuiltIn.GlobalInvocationId: lambda: group * size + local,
            BuiltIn.GlobalSize: lambda: groups * size,
            BuiltIn.LocalInvocationIndex: lambda: index,
            BuiltIn.SubgroupSize: lanes,
            BuiltIn.NumSubgroups: lambda: -(-size.prod(0) // lanes()),
            BuiltIn.SubgroupId: lambda: index // lanes(),
            BuiltIn.SubgroupLocalInvocationId: lambda: index % lanes(),
        }

    def _local_size(self) -> Array:
        given = _local_size_values(self._interface)
        sizes: Any = [self.integer(each) for each in given] or self._interface.local_size
        return np.array([np.broadcast_to(each, LANES) for each in sizes], np.int64)
