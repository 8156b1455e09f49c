"""What the model expects of each candidate, from a few sample invocations of each."""

from __future__ import annotations

from collections import defaultdict
from enum import Enum, auto
from typing import Final

import numpy as np

from shadir.ir import ops, types
from shadir.ir.instructions import Block
from shadir.ir.op import COMPONENTWISE, PACKS
from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, signed, some
from shadir.run.narrow_floats import narrow_float_of
from shadir.verify.check.guide.knobs import Binding, Knob
from shadir.verify.check.guide.population import SIZE

# The model's lanes are the first sample of every candidate, then the second, and so on.
SAMPLES: Final = 14
LANES: Final = SAMPLES * SIZE

_CHOOSING: Final = ops.named("umin umax smin smax")
_ORDERING: Final = ops.named("ult ule ugt uge slt sle sgt sge")
_LONG_STRIDE: Final = 96
_TAME: Final = 2.0**-6, 2.0**8


class Aim(Enum):
    """What a run should do for a mistake in an instruction to show, as in weak mutation testing."""

    RUNS = auto()  # Of a block.
    REPEATS = auto()  # Of a loop.
    FIRST = auto()  # A comparison is true, or a minimum or maximum takes its first operand.
    SECOND = auto()
    TIE = auto()
    GENERAL = auto()  # The result is neither zero nor one of the operands.


Goal = tuple[Value | Block, Aim]


def by_candidate(lanes: Array) -> Array:
    return lanes.reshape(SAMPLES, SIZE)


def in_any_sample(lanes: Array) -> Array:
    found: Array = np.logical_or.reduce(by_candidate(lanes), 0)
    return found


def is_reinterpretation(instr: Value) -> bool:
    """Whether it reads the bits of an integer as floats."""
    if instr.op is not ops.BITCAST and not instr.op.traits & PACKS:
        return False
    kinds = instr.operands[0].type.scalar_kind, instr.type.scalar_kind
    return kinds == (types.INT_KIND, types.FLOAT_KIND)


class Forecast:
    """Each array has an element for each candidate."""

    def __init__(self) -> None:
        self.goals: dict[Goal, Array] = {}
        # The places at which something is undefined, and how much that spoils.
        self.faults: dict[object, Array] = {}
        # The multiplications that give the place of a store, and whether each has a short stride.
        self.strides: dict[Value, Array] = {}
        # The instructions that read bits as floats, and how far from moderate those are, up to 1.
        self.wildness: dict[Value, Array] = {}
        # Whether it cannot be run at all, or would never end.
        self.hopeless = np.zeros(SIZE, bool)
        self.has_effect = np.zeros(SIZE, bool)
        self.steps = np.zeros(SIZE)
        self.invocations = np.ones(SIZE)
        # Comparison feedback: the knob behind a loaded value, and what each was compared with.
        self.origins: dict[Lanes, Knob] = {}
        self.rivals: dict[Knob, list[Array]] = defaultdict(list)
        self.sizes: dict[Binding, Array] = {}
        # The lanes that access each buffer.
        self._users: dict[Binding, Array] = {}
        # The comparisons of one integer variable with another.
        self._guards: dict[Value, None] = {}
        # The steps that the model itself took.
        self.work = 0

    def meet(self, subject: Value | Block, case: Aim, lanes: Array) -> None:
        met, earlier = in_any_sample(lanes), self.goals.get((subject, case))
        self.goals[subject, case] = met if earlier is None else met | earlier

    def fault(self, place: object, lanes: Array, harm: float = 1) -> None:
        if some(lanes):
            self.faults[place] = np.maximum(harm * in_any_sample(lanes), self.faults.get(place, 0))

    def note_stride(self, instr: Value, operands: list[Lanes], mask: Array) -> None:
        """Short strides make invocations store to the same place, which few samples would show."""
        is_short = mask & (np.maximum(operands[0].data[0], operands[1].data[0]) < _LONG_STRIDE)
        self.strides[instr] = in_any_sample(is_short) | self.strides.get(instr, False)

    def _note_magnitude(self, instr: Value, value: Array, mask: Array) -> None:
        """Random bits make a float that overflows what it enters, or is lost beside the rest."""
        narrow = narrow_float_of(instr.type.scalar)
        magnitude = np.abs(value if narrow is None else narrow.decode(value))
        is_tiny, is_huge = mask & (magnitude < _TAME[0]), mask & ~(magnitude < _TAME[1])
        tiny = by_candidate(is_tiny).sum(0) / np.maximum(by_candidate(mask).sum(0), 1)
        wildness = np.maximum(tiny, in_any_sample(is_huge))
        self.wildness[instr] = np.maximum(wildness, self.wildness.get(instr, 0))
        self.meet(instr, Aim.GENERAL, mask & ~is_tiny & ~is_huge)

    def risk(self) -> Array:
        """That a run tests less than its goals promise, as a negative logarithm."""
        risk: Array = 1.2 * sum(self.faults.values()) + 2.5 * ~self.has_effect + 100 * self.hopeless
        risk += 3 * sum(self.wildness.values()) / max(1, len(self.wildness))
        return risk + sum(self.strides.values()) / max(3, len(self.strides))

    def one_sidedness(self) -> Array:
        """The share of the guards that run and always go one way, so that no bound is tested."""
        ways = [
            (self.goals[guard, Aim.FIRST], self.goals[guard, Aim.SECOND]) for guard in self._guards
        ]
        run = sum(true | false for true, false in ways)
        return np.zeros(SIZE) + sum(true ^ false for true, false in ways) / np.maximum(run, 3)

    def idleness(self) -> Array:
        """A cost for samples that leave a buffer alone: they compute with padding, if at all."""
        shares = [by_candidate(lanes).mean(0) for lanes in self._users.values()]
        return np.zeros(SIZE) - 0.5 * sum(np.log(0.1 + 0.9 * share) for share in shares)

    def need(self, binding: Binding, sizes: Array, lanes: Array) -> None:
        self._users[binding] = lanes | self._users.get(binding, False)
        self.sizes[binding] = np.maximum(by_candidate(sizes).max(0), self.sizes.get(binding, 0))

    def profile(self, instr: Value, operands: list[Lanes], result: Lanes, mask: Array) -> None:
        """Note the cases that an instruction meets, in its first component."""
        op, value = instr.op, result.data[0]
        if is_reinterpretation(instr):
            self._note_magnitude(instr, value, mask)
        if not op.traits & COMPONENTWISE or len(operands) != 2:
            return
        a, b = (each.data[0] for each in operands)
        if op.result_kind == types.BOOL_KIND and a.dtype.kind != "b":
            self.meet(instr, Aim.FIRST, mask & value)
            self.meet(instr, Aim.SECOND, mask & ~value)
            for mine, other in zip(operands, (b, a), strict=True):
                if mine in self.origins:
                    rival = other if other.dtype.kind == "f" else signed(other)
                    self.rivals[self.origins[mine]].append(np.broadcast_to(rival, LANES)[-SIZE:])
            if op in _ORDERING:
                self.meet(instr, Aim.TIE, mask & (a == b))
                if a.dtype.kind != "f" and all(each.tracked for each in instr.operands):
                    self._guards[instr] = None
        elif op in _CHOOSING:
            self.meet(instr, Aim.FIRST, mask & (value != b))
            self.meet(instr, Aim.SECOND, mask & (value != a))
        elif op.result_kind == types.INT_KIND:
            self.meet(instr, Aim.GENERAL, mask & (value != 0) & (value != a) & (value != b))
