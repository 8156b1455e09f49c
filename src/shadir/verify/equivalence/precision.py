"""`RelaxedPrecision`, as two unknown functions that B may leave out but may not add.

A relaxed instruction cuts its operands, computes, and gives a low result. For `(a + b) * c`:

    low(multiply(add(cut(a), cut(b)), cut(c)))

What lies between a `low` and its `cut`s runs at relaxed precision, and may be regrouped within
those bounds. Every identity here holds if both functions do nothing, as they may on some device.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, flags, types
from shadir.ir.types import StructType, Type
from shadir.ir.values import Value
from shadir.verify.equivalence.expansion import value_of
from shadir.verify.equivalence.terms import (
    CONSTANT,
    OPAQUE,
    PICK,
    SELECT,
    Expr,
    ExprGraph,
    Unproved,
    cone,
)
from shadir.verify.equivalence.values import (
    Risky,
    Tree,
    is_modelled,
    leaves,
    map_leaves,
    parts_of,
    term_of,
)

LOW: Final = "low"  # For an integer, `detail` says whether it is extended as a signed number.
CUT: Final = "cut"
WIDTH: Final = 32
# Relaxed floats have so many binary digits, at magnitudes within these bounds.
_DIGITS: Final = 11
_LEAST, _MOST = 2.0**-14, 2.0**14

# Takes a term that is no choice, and the `detail` of a `low`.
_Change = Callable[[ExprGraph, Expr, Hashable], Expr]


def computed(
    graph: ExprGraph,
    type: Type,
    operands: Sequence[Tree],
    compute: Callable[[Sequence[Tree]], Tree],
    *,
    only_moves: bool,
) -> Tree:
    """The result of a relaxed instruction."""
    cut = _changed(graph, _moved if only_moves else _cut, None, tuple(operands))
    # A constant result is low, however round it is, if an operand may have been rounded.
    is_sure = only_moves or all(map(_constants_fit, map(term_of, leaves(tuple(operands)))))
    return _changed(graph, _low if is_sure else _always_low, _sign(type), compute(parts_of(cut)))


def relaxed(graph: ExprGraph, type: Type, tree: Tree) -> Tree:
    """A value that has passed through a relaxed variable, or anything else that only holds it."""
    _require_parts(type, tree)
    return _changed(graph, _low, _sign(type), _changed(graph, _moved, None, tree))


def _require_parts(type: Type, tree: Tree) -> None:
    if isinstance(tree, Expr) and tree.sort == OPAQUE and not is_modelled(type):
        raise Unproved("the precision of a value of unknown length is not modelled")


def _sign(type: Type) -> Hashable:
    inner = types.innermost(type)
    return inner.signed if inner.scalar_kind == types.INT_KIND else None


def _changed(graph: ExprGraph, change: _Change, sign: Hashable, tree: Tree) -> Tree:
    def scalar(leaf: Tree) -> Tree:
        if isinstance(leaf, Risky):
            return Risky(_in_each_case(graph, change, sign, leaf.term), leaf.risks)
        return _in_each_case(graph, change, sign, leaf) if isinstance(leaf, Expr) else leaf

    return map_leaves(scalar, tree)


def _in_each_case(graph: ExprGraph, change: _Change, sign: Hashable, term: Expr) -> Expr:
    if abs(term.sort) != WIDTH:
        return term
    if term.op not in (SELECT, PICK):
        return change(graph, term, sign)
    key = change, sign, term
    if key not in graph.memo:
        graph.spend()
        first, *rest = term.args
        cases = [_in_each_case(graph, change, sign, each) for each in rest]
        if term.op == SELECT:
            graph.memo[key] = graph.select(first, *cases)
        else:
            graph.memo[key] = graph.make(PICK, term.sort, (first, *cases))
    found: Expr = graph.memo[key]
    return found


def _cut(graph: ExprGraph, term: Expr, sign: Hashable) -> Expr:
    if term.op == LOW:
        return term.args[0]
    return term if term.op == CONSTANT else graph.make(CUT, term.sort, (term,))


def _moved(graph: ExprGraph, term: Expr, sign: Hashable) -> Expr:
    """As `_cut`, but a constant that is low stays so."""
    return term if is_constant(term) else _cut(graph, term, sign)


def _low(graph: ExprGraph, term: Expr, sign: Hashable) -> Expr:
    if term.op == LOW:
        return _always_low(graph, term.args[0], sign)
    return term if term.op == CONSTANT and _fits(term) else _always_low(graph, term, sign)


def _always_low(graph: ExprGraph, term: Expr, sign: Hashable) -> Expr:
    return graph.make(LOW, term.sort, (term,), sign)


def _fits(constant: Expr) -> bool:
    """Whether every relaxed precision holds it exactly, be it signed or not."""
    if constant.sort > 0:
        return bool(constant.detail < 1 << 15)
    size = abs(value_of(constant))
    return not size or (_LEAST < size < _MOST and not constant.detail % (1 << 24 - _DIGITS))


def _constants_fit(term: Expr) -> bool:
    cases = cone([term], lambda x: (x.op == SELECT or is_constant(x)) and abs(x.sort) == WIDTH)
    return all(each.op == CONSTANT and _fits(each) for each in cases if each.op != SELECT)


def is_constant(term: Expr) -> bool:
    return (term.args[0] if term.op == LOW else term).op == CONSTANT


def simpler_pair(graph: ExprGraph, a: Expr, b: Expr) -> tuple[Expr, Expr] | None:
    """For a `low` or a `cut` of A, terms that agree only where `b` refines `a`."""
    if b.op == CUT:
        return (a.args[0], b.args[0]) if a.op == CUT else None
    if b.op == LOW and a.detail not in (None, b.detail):
        return None
    ours = a.args[0] if a.op == LOW else a
    if b.op == LOW and b.args[0].op == CUT:
        return a, b.args[0].args[0]
    if ours.op == CUT:
        return ours.args[0], b
    return _unfolded(graph, ours), _unfolded(graph, b.args[0]) if b.op == LOW else b


def _unfolded(graph: ExprGraph, term: Expr) -> Expr:
    """The last op of a relaxed computation, as one of full precision on low operands."""
    args = [_in_each_case(graph, _low, None, each) for each in term.args]
    return graph.make(term.op, term.sort, tuple(args), term.detail)


def is_relaxed_pointer(deref: Value) -> bool:
    """Whether the decoration is on a pointer, or on one that it is made from."""
    while not deref.flags & flags.RELAXED:
        if not deref.op.is_deref:
            return False
        deref = deref.operands[0]
    return True


def in_members(graph: ExprGraph, whole: Type, steps: Sequence[int | Expr], tree: Tree) -> Tree:
    """A value as a part of a variable holds it, given that members of structs may be relaxed."""
    if types.innermost(whole).kind != types.STRUCT_KIND:
        return tree

    def part(index: int, rest: Sequence[int | Expr], tree: Tree) -> Tree:
        type = whole.element_type(index)
        present = whole.members[index].decorations if isinstance(whole, StructType) else ()
        if decorations.has(present, spv.Decoration.RelaxedPrecision):
            return relaxed(graph, type, tree)
        return in_members(graph, type, rest, tree)

    if steps:
        return part(steps[0] if isinstance(steps[0], int) else 0, steps[1:], tree)
    _require_parts(whole, tree)
    return tuple([part(n, (), each) for n, each in enumerate(parts_of(tree))])
