"""Works out what kind of value each variable of a rule stands for."""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND
from shadir.passes.opt.rules.terms import NumberTerm, Rule, Term, Var


class ValueShape(NamedTuple):
    """Componentwise ops are checked on scalars, so only geometry gives a value a rank."""

    kind: int
    rank: int = 0  # 1 for a vector, 2 for a matrix.


Typing = dict[Var, ValueShape]

_REAL: Final = ValueShape(FLOAT_KIND)
_VECTOR: Final = ValueShape(FLOAT_KIND, 1)
_MATRIX: Final = ValueShape(FLOAT_KIND, 2)
# The shape of the result, then those of the operands.
_GEOMETRY: Final = {
    ops.SCALE: (_VECTOR, _VECTOR, _REAL),
    ops.DOT: (_REAL, _VECTOR, _VECTOR),
    ops.LENGTH: (_REAL, _VECTOR),
    ops.DISTANCE: (_REAL, _VECTOR, _VECTOR),
    ops.NORMALIZE: (_VECTOR, _VECTOR),
    ops.TRANSPOSE: (_MATRIX, _MATRIX),
    ops.VECTOR_TIMES_MATRIX: (_VECTOR, _VECTOR, _MATRIX),
    ops.MATRIX_TIMES_VECTOR: (_VECTOR, _MATRIX, _VECTOR),
    ops.MATRIX_TIMES_MATRIX: (_MATRIX, _MATRIX, _MATRIX),
}


def operand_shapes(op: Op, result: ValueShape) -> list[ValueShape] | None:
    """The shapes that an op takes in order to give `result`, or None if it cannot."""
    if op is ops.SELECT:
        return [ValueShape(BOOL_KIND, result.rank), result, result]
    if op in _GEOMETRY:
        return list(_GEOMETRY[op][1:]) if _GEOMETRY[op][0] == result else None
    if op.result_kind != result.kind:
        return None
    return [ValueShape(kind, result.rank) for kind in op.operand_kinds]


def typings(rule: Rule) -> list[tuple[ValueShape, Typing]]:
    """Each shape of result for which a rule is well typed, with its variables' shapes."""
    found = []
    for kind in (BOOL_KIND, INT_KIND, FLOAT_KIND):
        for shape in (ValueShape(kind, rank) for rank in range(3)):
            typing: Typing = {}
            if _fits(rule.pattern, shape, typing):
                bound = len(typing)
                condition_fits = rule.when is None or _fits(
                    rule.when, ValueShape(BOOL_KIND), typing
                )
                if condition_fits and _fits(rule.result, shape, typing) and len(typing) == bound:
                    found.append((shape, typing))
                break
    return found


def _fits(term: Term, shape: ValueShape, typing: Typing) -> bool:
    if isinstance(term, Var):
        return typing.setdefault(term, shape) == shape
    if isinstance(term, NumberTerm):
        return term.kind == shape.kind
    assert term.op is not None
    shapes = operand_shapes(term.op, shape)
    if shapes is None or len(shapes) != len(term.operands):
        return False
    return all(_fits(*pair, typing) for pair in zip(term.operands, shapes, strict=True))
