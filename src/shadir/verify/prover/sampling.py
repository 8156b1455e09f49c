"""Evaluates both sides of a float rule on edge values and ordinary ones, through `Op.compute`.

Each side is computed twice. In doubles, which stand in for real arithmetic, the sides must agree
but for the zeros, infinities and NaNs that the rule waives. Rounded to singles after every op they
must have the same bits, unless the rule needs a freedom that lets rounding change.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, Final

from shadir.ir import floats, ops
from shadir.ir.arithmetic import bits_to_float, float_to_bits
from shadir.ir.op import COMPONENTWISE
from shadir.ir.types import BOOL_KIND, F32, FLOAT_KIND
from shadir.passes.opt.rules.terms import NumberTerm, Rule, Term, Var
from shadir.verify.prover.shapes import Typing, ValueShape, operand_shapes

# The freedoms that let a result be rounded otherwise.
INEXACT: Final = floats.APPROXIMATE | floats.REARRANGE

_EDGES: Final = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan]
_ORDINARY: Final = [0.5, 0.1, -0.7, 3.3, -41.9]
_TOLERANCE: Final = 1e-9


class _Evaluation:
    """One side of a rule for one choice of values. `seen` is every number met on the way."""

    def __init__(self, values: dict[Var, Any], width: int) -> None:
        self.values = values
        self.width = width
        self.seen: list[float] = []

    def result(self, term: Term, shape: ValueShape) -> list[Any] | None:
        try:
            return _components(self._evaluate(term, shape))
        except (ArithmeticError, ValueError):
            return None

    def _evaluate(self, term: Term, shape: ValueShape) -> Any:
        if isinstance(term, Var):
            value = self.values[term]
        elif isinstance(term, NumberTerm):
            value = [term.value] * 2 if shape.rank else term.value
        else:
            value = self._apply(term, shape)
        if value is None or None in _components(value):
            raise ValueError("undefined")
        if shape.kind == FLOAT_KIND:
            value = self._round(value)
            self.seen.extend(_components(value))
        return value

    def _apply(self, term: Term, shape: ValueShape) -> Any:
        op = term.op
        assert op is not None
        shapes = operand_shapes(op, shape) or []
        operands = [self._evaluate(*pair) for pair in zip(term.operands, shapes, strict=True)]
        compute = op.compute or (lambda width, condition, a, b: a if condition else b)
        if shape.rank and (op.traits & COMPONENTWISE or op is ops.SELECT):
            return [compute(self.width, *each) for each in zip(*operands, strict=True)]
        return compute(self.width, *operands)

    def _round(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._round(part) for part in value]
        return bits_to_float(self.width, float_to_bits(self.width, value))


def _components(value: Any) -> list[Any]:
    if not isinstance(value, list):
        return [value]
    return [component for part in value for component in _components(part)]


def _choices(rule: Rule, typing: Typing) -> Iterator[dict[Var, Any]]:
    reals = [bits_to_float(32, float_to_bits(32, real)) for real in _EDGES + _ORDINARY]
    # A condition may hold for just the numbers that it names.
    named = [] if rule.when is None else rule.when.subterms()
    numbers = [each for each in named if isinstance(each, NumberTerm) and each.kind == FLOAT_KIND]
    reals[:0] = [bits_to_float(32, each.bits(F32)) for each in numbers]
    vectors = [[real, reals[-1 - index % 5]] for index, real in enumerate(reals)] + [[0.0, 0.0]]
    matrices = [[vector, vectors[-2 - index % 5]] for index, vector in enumerate(vectors)]
    by_rank: list[list[Any]] = [reals, vectors, matrices]
    candidates: list[list[Any]] = [
        [False, True] if shape.kind == BOOL_KIND else by_rank[shape.rank]
        for shape in typing.values()
    ]
    for values in itertools.product(*candidates):
        yield dict(zip(typing, values, strict=True))


def counterexample(rule: Rule, shape: ValueShape, typing: Typing) -> tuple[str | None, bool]:
    """Values on which the sides differ by more than is allowed, and whether any were compared."""
    widths = [64] if rule.needs & INEXACT else [64, 32]
    tried = False
    for values in _choices(rule, typing):
        for width in widths:
            differs = _differs(rule, shape, values, width)
            if differs:
                return ", ".join(f"{each.name} = {value}" for each, value in values.items()), True
            tried |= differs is not None
    return None, tried


def _differs(rule: Rule, shape: ValueShape, values: dict[Var, Any], width: int) -> bool | None:
    """None where the rule does not apply."""
    other = _Evaluation(values, width)
    if rule.when is not None and other.result(rule.when, ValueShape(BOOL_KIND)) != [True]:
        return None
    pattern = _Evaluation(values, width)
    before = pattern.result(rule.pattern, shape)
    if before is None or _is_waived(rule, pattern.seen):
        return None
    after = other.result(rule.result, shape)
    if after is None:
        return True
    finite = [abs(real) for real in pattern.seen if math.isfinite(real)]
    slack = _TOLERANCE * max(finite, default=0.0) if width == 64 else 0.0
    return not all(_agree(a, b, slack, rule.needs) for a, b in zip(before, after, strict=True))


def _is_waived(rule: Rule, seen: list[float]) -> bool:
    if rule.needs & floats.NO_NAN and any(math.isnan(real) for real in seen):
        return True
    return bool(rule.needs & floats.NO_INF) and any(math.isinf(real) for real in seen)


def _agree(a: float, b: float, slack: float, needs: int) -> bool:
    if a == b == 0:
        return bool(needs & floats.NO_SIGNED_ZERO) or math.copysign(1, a) == math.copysign(1, b)
    return a == b or abs(a - b) <= slack or (math.isnan(a) and math.isnan(b))
