"""The state of the emitter: what stands in LLVM for each value of the IR, and the current mask."""

from __future__ import annotations

from typing import Final

from shadir.analysis import ranges
from shadir.analysis.affine_shapes import width_of
from shadir.analysis.divergence import Divergence
from shadir.codegen.cpu.groups import AccessGroup
from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.cpu.storage import FIRST_REGION, Storage
from shadir.codegen.cpu.target import CpuTarget
from shadir.codegen.llvm.arithmetic import constants_of
from shadir.codegen.llvm.function import DominatorScope, Ref, constant_vector
from shadir.codegen.llvm.operations import TRUE
from shadir.codegen.llvm.types import I64, POINTER, LLVMType
from shadir.ir import ops, types
from shadir.ir.floats import FloatRules
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.backend.pointers import REGION_SHIFT

LAUNCH: Final = Ref(POINTER, "%launch")
TABLE: Final = Ref(POINTER, "%table")
WORKSPACE: Final = Ref(POINTER, "%workspace")

_DEEPEST_RANGE: Final = 12


class VectorEmitter:
    """A value is a list of its scalars, and each of those a vector or, if uniform, a scalar.

    An integer whose shape is exact is held as its first lane alone.
    """

    def __init__(
        self,
        code: LaneWriter,
        divergence: Divergence,
        target: CpuTarget,
        storage: Storage,
        floats: FloatRules,
        threaded: bool,
    ) -> None:
        self.code, self.divergence, self.shape = code, divergence, divergence.shape
        self.target, self.storage, self.floats, self.threaded = target, storage, floats, threaded
        # The lanes that are running. There is always one.
        self.mask = TRUE
        # Whether any other lanes may be waiting to run again, and have not just ended.
        self.has_waiting_lanes = False
        # How many of the shader's loops the code is in.
        self.loops = 0
        self.held: dict[Value, list[Ref]] = {}
        # What has been loaded since memory may last have changed.
        self.loaded: dict[tuple[object, ...], tuple[DominatorScope, list[Ref]]] = {}
        self.groups: dict[Value, AccessGroup] = {}
        # The memory for the arguments of each subroutine that has been written.
        self.subroutines: dict[str, Ref] = {}
        self.ranges: dict[Value, ranges.Range] = {}
        # Where in the frame each variable of an invocation's own begins.
        self.scratch: dict[Value, int] = {}

    def first(self, value: Value) -> list[Ref]:
        """As it is held."""
        refs = self.held.get(value)
        if refs is None:
            variable = value.operands[0] if value.op is ops.DEREF_VAR else None
            if isinstance(variable, Variable):
                number = self.field(self.storage.allocations[variable].field(FIRST_REGION))
                return [self.code.binary("shl", number, REGION_SHIFT)]
            refs = self.held[value] = constants_of(value)
        return refs

    def parts(self, value: Value) -> list[Ref]:
        refs, shape = self.first(value), self.shape(value)
        if shape.exact and shape.steps:
            return [self.code.binary("add", refs[0], constant_vector(refs[0].type, shape.steps))]
        return refs

    def one(self, value: Value) -> Ref:
        return self.parts(value)[0]

    def vector(self, value: Value) -> Ref:
        return self.code.spread(self.one(value))

    def field(self, index: int, type: LLVMType = I64) -> Ref:
        """Of the launch. A narrower type reads its low bytes."""
        return self.code.fixed(type, self.code.advance(LAUNCH, 8 * index))

    def range(self, value: Value, depth: int = 0) -> ranges.Range:
        """Bounds that hold in every lane, running or not."""
        width = width_of(value.type)
        if isinstance(value, Constant):
            return ranges.exactly(width, value.bits)
        if value not in self.ranges:
            found = self._derived_range(value, depth) if depth < _DEEPEST_RANGE else None
            self.ranges[value] = found or ranges.ANY[width]
        return self.ranges[value]

    def _derived_range(self, value: Value, depth: int) -> ranges.Range | None:
        op, width = value.op, width_of(value.type)
        if not op.pure or not all(each.type.kind == types.INT_KIND for each in value.operands):
            return None
        if op in (ops.U2U, ops.S2S, ops.BITCAST):
            given = self.range(value.operands[0], depth + 1)
            kept = given.umax >> width == 0 and (op is not ops.S2S or given.smin >= 0)
            return ranges.unsigned(width, given.umin, given.umax, given.mask) if kept else None
        if len(value.operands) != 2:
            return None
        return ranges.result_range(op, *[self.range(each, depth + 1) for each in value.operands])
