"""The state of the emitter: what stands in LLVM for each value of the IR, in one thread."""

from __future__ import annotations

from shadir.analysis.resources import binding_of
from shadir.codegen.gpu.abi import SUBGROUP_SIZE
from shadir.codegen.gpu.offsets import anchor_offsets
from shadir.codegen.gpu.storage import ThreadStorage
from shadir.codegen.gpu.target import ThreadTarget
from shadir.codegen.gpu.writer import ThreadWriter
from shadir.codegen.llvm.arithmetic import constants_of
from shadir.codegen.llvm.function import Ref
from shadir.codegen.llvm.operations import TRUE
from shadir.grammar import spv
from shadir.ir import intrinsics, ops
from shadir.ir.floats import FloatRules
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable


class ThreadEmitter:
    """A value is a list of its scalars."""

    def __init__(
        self,
        code: ThreadWriter,
        target: ThreadTarget,
        storage: ThreadStorage,
        function: Function,
        checked: bool,
        image_set: int,
    ) -> None:
        self.code, self.target, self.storage, self.checked = code, target, storage, checked
        self.function, self.floats = function, FloatRules(function.shader)
        self._image_set = image_set
        accesses = (each for each in function.instructions() if each.op in intrinsics.MEMORY)
        self.anchored = anchor_offsets(accesses)
        self.thread = target.thread_id(code)
        # Whether the invocation runs here. If not, its thread only keeps its subgroup company.
        self.active = TRUE
        # GLSL orders buffers at a barrier by a fence that stands before it.
        self.has_global_fences = False
        self.held: dict[Value, list[Ref]] = {}

    def checks(self, variable: Variable | None) -> bool:
        """`lower-images` goes out of bounds to mean "no texel", so its buffers keep checks."""
        if self.checked or variable is None:
            return self.checked
        is_buffer = variable.mode == spv.StorageClass.StorageBuffer
        return is_buffer and binding_of(variable)[0] == self._image_set

    def parts(self, value: Value) -> list[Ref]:
        if value not in self.held:
            variable = value.operands[0] if value.op is ops.DEREF_VAR else None
            if isinstance(variable, Variable):
                return [self.storage.address_of(variable)]
            self.held[value] = constants_of(value)
        return self.held[value]

    def one(self, value: Value) -> Ref:
        return self.parts(value)[0]

    @property
    def lane(self) -> Ref:
        return self.code.binary("and", self.thread, SUBGROUP_SIZE - 1)

    def ballot(self, vote: Ref) -> Ref:
        """The active lanes in which a vote holds. The whole subgroup must ask."""
        return self.target.ballot(self.code, self.code.both(self.active, vote))

    def any(self, vote: Ref) -> Ref:
        """Whether a vote holds in any lane, active or not. The whole subgroup must ask."""
        if vote.number is not None:
            return vote
        return self.code.compare("ne", self.target.ballot(self.code, vote), 0)
