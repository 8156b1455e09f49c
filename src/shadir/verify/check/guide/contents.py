"""The integers in a planned buffer. They are a hash of their offsets, so the model needs no copy.

Each field of the runtime array's elements has a range of its own: packed data often holds an
exponent, which must be moderate, beside bits that should take any value.
"""

from __future__ import annotations

from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.ir import ops
from shadir.ir.derefs import variable_of
from shadir.ir.instructions import Instr
from shadir.ir.op import PACKS, PASS_THROUGH, STRUCTURE
from shadir.run.inputs import Array
from shadir.run.layout import Layouts, size_of
from shadir.verify.check.guide.forecast import is_reinterpretation
from shadir.verify.check.guide.knobs import RANGES, Binding, Knob, KnobKind
from shadir.verify.check.slicing import DependenceGraph

_MAX_FIELDS: Final = 8
_UNPACKING: Final = ops.named(
    "iand ior ixor shl ushr sshr bitfield_uextract bitfield_sextract u2f s2f"
)
_MOVING: Final = ops.named(
    "load store copy mov extract construct shuffle select u2u s2s bitcast call return"
)


def packed_bindings(interface: Interface, graph: DependenceGraph) -> set[Binding]:
    """Those whose integers are taken apart or made floats. The others hold counts and indices."""
    moves = {each for each in graph.reachable if each.op in _MOVING or each.op.traits & STRUCTURE}
    roots = [
        operand
        for each in graph.live
        if each.op in _UNPACKING
        or each.op.traits & (PACKS | PASS_THROUGH)
        or is_reinterpretation(each)
        for operand in each.operands
        if isinstance(operand, Instr)
    ]
    loads = [each for each in graph.slice(roots, moves) if each.op is ops.LOAD]
    variables = {variable_of(each.operands[0]) for each in loads}
    return {each.key for each in interface.resources if each.variable in variables}


def integers_at(offsets: Array, salt: Array | int, which: Array | int) -> Array:
    """`which` numbers one of `RANGES`."""
    words = (offsets.astype(np.uint64) << 16) + np.asarray(salt, np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        words = (words ^ words >> 31) * np.uint64(multiplier)
    found: Array = RANGES[which, 0] + ((words >> 32) * RANGES[which, 1] >> 32)
    return found


class BufferContents:
    """Of the blocks on one binding, the first that is used says where the scalars lie."""

    def __init__(self, block: Resource, layouts: Layouts) -> None:
        self.block = block
        self._start, stride = block.tail or (0, 1)
        self._stride = max(stride, 1)
        # For each byte of an element: its field, and how far it is into its scalar.
        self._fields, self._depths = np.zeros((2, self._stride), np.int64)
        self._grain = 8
        if block.tail is not None and stride:
            element = layouts.of(block.type.element_type(block.type.length - 1).element_type(0))
            starts = np.searchsorted(sorted(element.members)[1:], np.arange(stride), "right")
            self._fields, self._grain = starts % _MAX_FIELDS, element.narrowest
            for offset, code in zip(*layouts.scalars(block, 1), strict=True):
                depths = self._depths[max(offset - self._start, 0) :][: size_of(code)]
                depths[:] = np.arange(len(depths)) * (offset >= self._start)
        self.salt = Knob(KnobKind.SALT, block.key)
        fields = range(self._fields.max() + 1)
        self.ranges = [Knob(KnobKind.RANGE, (*block.key, field)) for field in fields]

    def fields_at(self, offsets: Array) -> Array:
        return self._look_up(self._fields, offsets)

    def read(self, offsets: Array, salts: Array, ranges: Array) -> Array:
        """The scalar that starts at each lane's offset. `ranges` has a row for each field."""
        which = ranges[self.fields_at(offsets), np.arange(len(salts))]
        return integers_at(offsets, salts, which)

    def read_bytes(self, offsets: Array, size: int, salts: Array, ranges: Array) -> Array:
        """What another block on the binding reads, which may be several scalars or part of one."""
        grain, found = min(size, self._grain), np.zeros(len(salts), np.uint64)
        for piece in range(0, size, grain):
            depths = self._look_up(self._depths, offsets + piece)
            bits = self.read(offsets + piece - depths, salts, ranges) >> (8 * depths).view(
                np.uint64
            )
            found |= (bits & (1 << 8 * grain) - 1) << 8 * piece
        return found

    def _look_up(self, table: Array, offsets: Array) -> Array:
        inside = offsets - self._start
        return np.where(inside < 0, 0, table[inside % self._stride])
