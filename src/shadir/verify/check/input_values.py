"""Random input values: ordinary numbers, edge cases, and constants taken from the shader."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.ir import ops, types
from shadir.ir.control import Switch
from shadir.ir.op import Op
from shadir.ir.values import Constant, Declaration, Value
from shadir.run.inputs import DEFAULT_SUBGROUP_SIZE, Array

_BOUNDING_OPS: Final = ops.named(
    "umin umax smin smax uclamp sclamp iand fmin fmax fclamp nmin nmax nclamp step smoothstep"
)

_EDGE_INTEGERS: Final = (0, 1, -1, 2, -2, 31, 32, 255, 256, 0xFFFF, 1 << 16)
_EDGE_FLOATS: Final = (0.0, 0.0, 1.0, -1.0, 0.5, 2.0, -0.5, 255.0, 1 / 1024, -100.5, 1000.0)
_NOT_FINITE: Final = (math.nan, math.nan, math.inf, -math.inf)


@dataclass(frozen=True)
class Distribution:
    """How the numbers of one run are drawn."""

    # The range of ordinary floats. Each is then scaled by up to 2 ** `spread`, or down.
    low: float = 0.0
    high: float = 1.0
    spread: int = 0
    # The range of ordinary integers.
    least: int = 0
    most: int = 3
    # The fractions of the numbers that come from the `FuzzDictionary`, or are edge values.
    from_dictionary: float = 0.0
    edges: float = 0.0
    specialised: bool = False
    # Whether the integers among the uniforms are the width of the dispatch, as counts often are.
    dispatch_sized: bool = False
    # Whether fragments lie all over a large target, and workgroups along z too.
    scattered: bool = False
    subgroup_size: int = DEFAULT_SUBGROUP_SIZE


class FuzzDictionary:
    """The constants that a shader compares against, and whether it tests for NaN."""

    def __init__(self, interface: Interface) -> None:
        integers: dict[int, None] = {}
        floats: dict[float, None] = {}
        self.tests_nan = False
        compared: list[Value] = []
        for instr in interface.instructions():
            if isinstance(instr, Switch):
                integers |= {value: None for case in instr.cases for value in case.values}
            elif _compares(instr.op):
                compared += instr.operands
                self.tests_nan |= _is_nan_test(instr)
            compared += [each for each in instr.operands if isinstance(each, Declaration)]
        seen = set()
        for value in compared:
            if value.tracked or value in seen:
                continue
            seen.add(value)
            compared += value.operands
            if isinstance(value, Constant) and value.type.kind == types.INT_KIND:
                integers[value.signed] = None
            elif isinstance(value, Constant) and value.type.kind == types.FLOAT_KIND:
                floats[value.real] = None
        self.has_integers = bool(integers)
        self.integers = [*integers] or [0, 1]
        self.floats = [each for each in floats if math.isfinite(each)]
        self.floats = [math.nan, math.inf] * self.tests_nan + self.floats or [0.0, 1.0]
        self.count = max(len(integers), len(floats) // 2 + 2 * self.tests_nan)


def _compares(op: Op) -> bool:
    return op in _BOUNDING_OPS or (
        op.result_kind == types.BOOL_KIND and types.BOOL_KIND not in op.operand_kinds
    )


def _is_nan_test(instr: Value) -> bool:
    a, *others = instr.operands
    return not others or (others[0] is a and a.type.scalar_kind == types.FLOAT_KIND)


@dataclass(frozen=True)
class NumberGenerator:
    """Draws the numbers of one run."""

    rng: np.random.Generator
    dist: Distribution
    dictionary: FuzzDictionary
    # Names the constant that is drawn most often, so that over the runs a uniform meets each.
    turn: int
    # Whether NaN, infinity and -0 are edge values too.
    strict: bool

    def with_integer(self, number: int) -> NumberGenerator:
        return replace(self, dist=replace(self.dist, least=number, most=number))

    def draw(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        if dtype.kind == "b":
            return self.rng.random(shape) < 0.5
        values = self.ordinary(dtype, shape)
        dist = self.dist
        if dist.from_dictionary:
            self._mix(values, self._dictionary_values(dtype), dist.from_dictionary)
        if dist.edges:
            self._mix(values, self._edges(dtype), dist.edges)
        return values

    def ordinary(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
        dist = self.dist
        if dtype.kind != "f":
            return self.rng.integers(dist.least, dist.most + 1, shape).astype(dtype)
        values = self.rng.uniform(dist.low, dist.high, shape)
        if dist.spread:
            values *= np.exp2(self.rng.uniform(-dist.spread, dist.spread, shape))
        return values.astype(dtype)

    def _mix(self, values: Array, pool: Array, share: float) -> None:
        chosen = self.rng.random(values.shape) < share
        values[chosen] = pool[self.rng.integers(len(pool), size=np.count_nonzero(chosen))]

    def _dictionary_values(self, dtype: np.dtype[Any]) -> Array:
        if dtype.kind != "f":
            known = self.dictionary.integers
            near = [number + step for number in known for step in (0, 0, -1, 1)]
            return _wrapped([*near, *[known[self.turn % len(known)]] * (3 * len(near))], dtype)
        floats = self.dictionary.floats
        nearby = [number * scale for number in floats for scale in (1.0, 1.0, 0.97, 1.03, 2.0)]
        pool = [*nearby, *[floats[self.turn % len(floats)]] * len(nearby)]
        with np.errstate(over="ignore"):
            return np.array(pool).astype(dtype)

    def _edges(self, dtype: np.dtype[Any]) -> Array:
        if dtype.kind != "f":
            sign_bit = 1 << 8 * dtype.itemsize - 1
            return _wrapped([*_EDGE_INTEGERS, sign_bit, sign_bit - 1], dtype)
        pool: list[Any] = [*_EDGE_FLOATS]
        if self.strict or self.dictionary.tests_nan:
            pool += _NOT_FINITE * 2
        if self.strict:
            pool += [-0.0] * 4
        return np.array(pool, dtype)


def _wrapped(numbers: list[int], dtype: np.dtype[Any]) -> Array:
    return np.array([number % (1 << 64) for number in numbers], np.uint64).astype(dtype)
