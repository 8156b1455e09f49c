"""Where each variable lies, as the code and the host both see it.

The code is given three addresses. The launch is a row of 64-bit fields that all threads share. The
workspace is a thread's own: shared variables, then a frame for each vector of a workgroup. The
table has the address and the size of every region that a pointer can name; region 0 is empty.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from shadir.analysis.resources import binding_of
from shadir.codegen.llvm.combining import ATOMIC_UPDATES
from shadir.codegen.llvm.initializers import Initializer
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import intrinsics, ops
from shadir.ir.derefs import variable_of
from shadir.ir.layouts import Layout, round_up
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable
from shadir.passes.backend.packer import is_overlaid

Mode = spv.StorageClass

# The fields of the launch. Field 0, the next item to take, changes all the time, and so has a
# cache line to itself.
STOP, ITEMS, ITEMS_AT_ONCE, PIECES, PIECE_LENGTH, DIMENSIONS, REGIONS = range(16, 23)
GROUPS: Final = 23
OFFSET: Final = 26
# Then, for each variable: the number of its first region, how many it has, and that region itself.
VARIABLES: Final = 29
FIRST_REGION, REGION_COUNT, START, SIZE, FIELDS_EACH = range(5)

LINE: Final = 64
# Stores that must be dropped land at the start of the workspace, which has room for the widest.
WIDEST_ACCESS: Final = 128
MAX_REGION: Final = (1 << 31) - 1
_BOUND_MODES: Final = (Mode.Uniform, Mode.StorageBuffer, Mode.PushConstant)
_OF_UNIFORMS: Final = (intrinsics.LOAD_UNIFORM, intrinsics.LOAD_PUSH_CONSTANT)
_WRITES: Final = (
    *(intrinsics.STORE_STORAGE, intrinsics.ATOMIC_STORAGE),
    *(intrinsics.STORE_SHARED, intrinsics.ATOMIC_SHARED),
    *(intrinsics.STORE_REGION, intrinsics.ATOMIC_REGION),
)
_MOST_PADDED: Final = 1 << 16
_IN_FRAME: Final = (intrinsics.LOAD_SCRATCH, intrinsics.STORE_SCRATCH)


@dataclass(eq=False)
class Allocation:
    """A variable is bound at `key`, lies in the workspace at `start`, or is made anew."""

    number: int
    key: tuple[int, int] | None = None
    start: int | None = None
    initializer: Initializer | None = None
    size: int = 0
    written: bool = False
    zeroed: bool = False
    # The host pads a shorter block of uniforms to this size, so that reading it takes no checks.
    padded_size: int = 0
    # The code only adds words to it, atomically and without looking. So the host may give each
    # thread a copy of its own. The code finds that in the table, and adds it to the buffer at last.
    is_tally: bool = False

    def field(self, index: int) -> int:
        return VARIABLES + FIELDS_EACH * self.number + index


def assured_end(access: Value) -> int:
    """Where the bytes that an access may touch end, if they are sure to be there; otherwise 0."""
    if access.op not in _OF_UNIFORMS or not (reach := intrinsics.literal(access, "range")):
        return 0
    end = intrinsics.literal(access, "base") + reach
    return end if access.operands[0].op is ops.DEREF_VAR and end <= _MOST_PADDED else 0


def _only_counts(access: Value) -> bool:
    if access.op is not intrinsics.ATOMIC_STORAGE or access.use_count or access.type.width != 32:
        return False
    return ATOMIC_UPDATES[intrinsics.ATOMICS[intrinsics.literal(access, "op")]] == "add"


class Storage:
    def __init__(self, function: Function, layout: Layout) -> None:
        self.allocations: dict[Variable, Allocation] = {}
        self.shared_size = WIDEST_ACCESS
        # Whether a store goes through a pointer that could lead anywhere.
        self.writes_anywhere = False
        self.widest_atomic = 1
        self._layout = layout
        instrs = function.instructions()
        in_frame = {each.operands[0].operands[0] for each in instrs if each.op in _IN_FRAME}
        named = dict.fromkeys(each.operands[0] for each in instrs if each.op is ops.DEREF_VAR)
        variables = [each for each in named if isinstance(each, Variable) and each not in in_frame]
        overlaid = [layout.size(each.data_type) for each in variables if is_overlaid(each)]
        self._overlay_start = self._reserve(max(overlaid, default=0))
        for variable in variables:
            if variable not in self.allocations:
                allocation = self.allocations[variable] = self._allocate(variable)
                variables += (
                    [each for _, each, _ in allocation.initializer.pointers]
                    if allocation.initializer
                    else []
                )
        for instr in instrs:
            if instr.op in _WRITES:
                self._note_write(instr)
            else:
                self._note_read(instr)
        for variable, allocation in self.allocations.items():
            users = [user for deref in variable.users() for user in deref.users()]
            allocation.is_tally = allocation.written and all(map(_only_counts, users))

    def _reserve(self, size: int) -> int:
        start = self.shared_size
        self.shared_size += round_up(size, LINE)
        return start

    def _allocate(self, variable: Variable) -> Allocation:
        allocation, initial = Allocation(len(self.allocations)), variable.initializer
        if variable.mode in _BOUND_MODES:
            allocation.key = binding_of(variable)
            return allocation
        allocation.size = self._layout.size(variable.data_type)
        if allocation.size > MAX_REGION:
            raise UnsupportedError(f"variables of more than {MAX_REGION:,} bytes")
        if variable.mode == Mode.Workgroup:
            allocation.start = (
                self._overlay_start if is_overlaid(variable) else self._reserve(allocation.size)
            )
            allocation.zeroed = initial is not None and initial.op is not ops.UNDEF
        elif initial is not None:
            allocation.initializer = Initializer(initial, self._layout)
        return allocation

    def _note_read(self, access: Value) -> None:
        if end := assured_end(access):
            variable = variable_of(access.operands[0])
            assert variable is not None
            self.allocations[variable].padded_size = max(
                self.allocations[variable].padded_size, end
            )

    def _note_write(self, access: Value) -> None:
        variable = variable_of(access.operands[0])
        if variable is None:
            self.writes_anywhere = True
        else:
            self.allocations[variable].written = True
        if intrinsics.is_atomic(access.op):
            size = intrinsics.byte_size(intrinsics.data_type(access))
            self.widest_atomic = max(self.widest_atomic, size)
