"""What the float ops mean, from the specifications of SPIR-V and GLSL.std.450.

`RealOps` gives each its formula over the real numbers. `ExactOps` keeps each as a function of its
own, for arithmetic whose rounding is prescribed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, Final

from shadir.verify.equivalence import floats, polynomials
from shadir.verify.equivalence.expansion import (
    ADD,
    MULTIPLY,
    RECIPROCAL,
    number,
    unknowns_of,
    value_of,
)
from shadir.verify.equivalence.terms import BOOL, CONSTANT, OPAQUE, Expr, ExprGraph
from shadir.verify.equivalence.values import (
    HAS_VALUE,
    NOT_FINITE,
    Scalar,
    Tree,
    choose,
    derived,
    endangered,
    in_domain,
    leaves,
    map_leaves,
    parts_of,
    risks_of,
    term_of,
    with_risks,
)

Vector = Sequence[Any]

_DOUBLE: Final = -64


class RealOps:
    """The methods named after ops take and give scalars, vectors and matrices as tuples."""

    def __init__(self, graph: ExprGraph, sort: int) -> None:
        self._graph = graph
        self._sort = sort

    def evaluate(self, name: str, operands: Sequence[Tree]) -> Tree:
        """An op on constants is rounded once, and not after each step of its formula."""
        graph = self._graph
        if name in _FORMULAS and self._sort != _DOUBLE and _are_constant(operands):
            doubles = _converted(graph, _DOUBLE, tuple(operands))
            result = RealOps(graph, _DOUBLE).evaluate(name, parts_of(doubles))
            if _are_constant([result := _converted(graph, self._sort, result)]):
                return result
        method: Callable[..., Tree] | None = getattr(self, name, None)
        return self._function(name, *operands) if method is None else method(*operands)

    def _number(self, value: float) -> Expr:
        return number(self._graph, self._sort, value)

    def _function(self, name: str, *operands: Tree) -> Scalar:
        term = floats.function(self._graph, name, self._sort, *map(term_of, operands))
        return in_domain(self._graph, name, derived(term, *operands))

    def _assuming(self, result: Tree, *terms: Expr) -> Scalar:
        """`x * 0` is 0 only if `x` is a real number, which an input or `1 / y` may not be."""
        for term in terms:
            if term.op != CONSTANT or not math.isfinite(value_of(term)):
                result = endangered(result, self._graph.apply(NOT_FINITE, OPAQUE, term))
        return derived(result)

    def _combine(self, op: str, a: Expr, b: Expr) -> Scalar:
        if a.op == CONSTANT:
            a, b = b, a
        if b.op == CONSTANT:
            name, value = "fadd" if op == ADD else "fmul", value_of(b)
            if folded := floats.fold(self._graph, name, a.sort, a, b):
                return folded
            if value == (op == MULTIPLY):
                return a
            if value == 0:
                return self._assuming(self._number(0), a)
            if math.isfinite(value) and (lifted := self._graph.lift(partial(self._fold, op), a, b)):
                return lifted
        term, cancelled = polynomials.combine(self._graph, op, a, b)
        result: Scalar = term
        for lost, where in cancelled.items():
            result = endangered(result, self._graph.apply(NOT_FINITE, OPAQUE, lost), where)
        return result

    def _fold(self, op: str, a: Expr, b: Expr) -> Expr:
        graph, name = self._graph, "fadd" if op == ADD else "fmul"
        folded = floats.fold(graph, name, a.sort, a, b) or graph.lift(partial(self._fold, op), a, b)
        return folded or graph.commuting(op, a.sort, a, b)

    def _reciprocal(self, a: Expr) -> Scalar:
        if a.op == MULTIPLY and any(map(polynomials.is_coefficient, a.args)):
            return self.fmul(self._reciprocal(a.args[0]), self._reciprocal(a.args[1]))
        if a.op == RECIPROCAL:
            return self._assuming(a.args[0], a)
        is_exact = a.op == CONSTANT and abs(math.frexp(value_of(a))[0]) == 0.5
        if is_exact and (folded := floats.fold(self._graph, "fdiv", a.sort, self._number(1), a)):
            return folded
        return self._graph.make(RECIPROCAL, a.sort, (a,))

    def _less(self, a: Tree, b: Tree) -> Expr:
        return floats.function(self._graph, "flt", BOOL, term_of(a), term_of(b))

    def _if_less(self, a: Tree, b: Tree, then: Tree, otherwise: Tree) -> Scalar:
        chosen = choose(self._graph, self._less(a, b), then, otherwise)
        return derived(term_of(chosen), chosen, a, b)

    def fadd(self, a: Tree, b: Tree) -> Scalar:
        return self._less_implied(derived(self._combine(ADD, term_of(a), term_of(b)), a, b))

    def _less_implied(self, total: Scalar) -> Scalar:
        """In `x * y + x * 0`, it adds no risk that `x` may not be finite."""
        graph, term = self._graph, term_of(total)
        lost = [each for each in risks_of(total) if each[0].detail == NOT_FINITE]
        if not lost or term.op not in (ADD, MULTIPLY):
            return total
        unused = ~unknowns_of(graph, [term])
        implied = [each for each in lost if not unknowns_of(graph, each[0].args) & unused]
        return with_risks(term, risks_of(total).difference(implied)) if implied else total

    def fmul(self, a: Tree, b: Tree) -> Scalar:
        x, y = term_of(a), term_of(b)
        if x is y and x.op == floats.FUNCTION and x.detail == "fabs":
            x = y = x.args[0]
        return derived(self._combine(MULTIPLY, x, y), a, b)

    def fneg(self, a: Tree) -> Scalar:
        return self.fmul(a, self._number(-1))

    def fsub(self, a: Tree, b: Tree) -> Scalar:
        return self.fadd(a, self.fneg(b))

    def fdiv(self, a: Tree, b: Tree) -> Scalar:
        x, y = term_of(a), term_of(b)
        if folded := self._quotient(x, y):
            return derived(folded, a, b)
        return self.fmul(a, derived(self._reciprocal(y), b))

    def _quotient(self, a: Expr, b: Expr) -> Expr | None:
        """Of constants, or of a constant and a choice of them."""
        graph = self._graph

        def case(x: Expr, y: Expr) -> Expr:
            inverse = graph.make(RECIPROCAL, self._sort, (y,))
            return self._quotient(x, y) or graph.commuting(MULTIPLY, self._sort, x, inverse)

        return floats.fold(graph, "fdiv", self._sort, a, b) or graph.lift(case, a, b)

    def fma(self, a: Tree, b: Tree, c: Tree) -> Scalar:
        return self.fadd(self.fmul(a, b), c)

    def rsqrt(self, a: Tree) -> Scalar:
        return self.fdiv(self._number(1), self._function("sqrt", a))

    def pow(self, a: Tree, b: Tree) -> Scalar:
        power = self._function("pow", a, b)
        if floats.is_number(term_of(b), 1):
            return self._assuming(derived(a, b), term_of(power))
        return power

    def mix(self, x: Tree, y: Tree, a: Tree) -> Scalar:
        return self.fma(y, a, self.fmul(x, self.fsub(self._number(1), a)))

    def step(self, edge: Tree, x: Tree) -> Scalar:
        return self._if_less(x, edge, self._number(0), self._number(1))

    def fclamp(self, x: Tree, low: Tree, high: Tree) -> Scalar:
        return self._clamp("fmin", "fmax", x, low, high)

    def nclamp(self, x: Tree, low: Tree, high: Tree) -> Scalar:
        return self._clamp("nmin", "nmax", x, low, high)

    def _clamp(self, lesser: str, greater: str, x: Tree, low: Tree, high: Tree) -> Scalar:
        result = self._function(lesser, self._function(greater, x, low), high)
        crossed = self._less(high, low)
        return endangered(result, self._graph.apply("crossed bounds", OPAQUE, crossed), crossed)

    def smoothstep(self, low: Tree, high: Tree, x: Tree) -> Scalar:
        ratio = self.fdiv(self.fsub(x, low), self.fsub(high, low))
        t = self.fclamp(ratio, self._number(0), self._number(1))
        result = self.fmul(self.fmul(t, t), self.fma(t, self._number(-2), self._number(3)))
        swapped = self._less(high, low)
        return endangered(result, self._graph.apply("swapped edges", OPAQUE, swapped), swapped)

    def dot(self, a: Tree, b: Tree) -> Scalar:
        return reduce(self.fadd, map(self.fmul, parts_of(a), parts_of(b)))

    def scale(self, a: Tree, factor: Tree) -> Tree:
        return map_leaves(lambda x: self.fmul(x, factor), a)

    matrix_scale = scale

    def outer_product(self, a: Tree, b: Vector) -> Tree:
        return tuple([self.scale(a, y) for y in b])

    def vector_times_matrix(self, vector: Tree, matrix: Vector) -> Tree:
        return tuple([self.dot(vector, column) for column in matrix])

    def matrix_times_vector(self, matrix: Vector, vector: Tree) -> Tree:
        return self.vector_times_matrix(vector, tuple(zip(*matrix, strict=True)))

    def matrix_times_matrix(self, left: Vector, right: Vector) -> Tree:
        return tuple([self.matrix_times_vector(left, column) for column in right])

    def determinant(self, matrix: Vector) -> Any:
        if len(matrix) == 1:
            return matrix[0][0]
        products = [self.fmul(x, self._cofactor(matrix, 0, n)) for n, x in enumerate(matrix[0])]
        return reduce(self.fadd, products)

    def _cofactor(self, matrix: Vector, column: int, row: int) -> Any:
        rest = [each[:row] + each[row + 1 :] for n, each in enumerate(matrix) if n != column]
        minor = self.determinant(rest)
        return self.fneg(minor) if (column + row) % 2 else minor

    def inverse(self, matrix: Vector) -> Tree:
        whole, indices = self.determinant(matrix), range(len(matrix))
        return tuple(
            tuple(self.fdiv(self._cofactor(matrix, row, column), whole) for row in indices)
            for column in indices
        )

    def _difference(self, a: Tree, b: Tree) -> Tree:
        parts = tuple(map(self.fsub, parts_of(a), parts_of(b)))
        return parts if isinstance(a, tuple) else parts[0]

    def length(self, a: Tree) -> Scalar:
        if not isinstance(a, tuple):
            return self._function("fabs", a)
        square = self.dot(a, a)
        root = floats.function(self._graph, "sqrt", self._sort, term_of(square))
        self._graph.memo[HAS_VALUE, root] = True
        return derived(root, square)

    def distance(self, a: Tree, b: Tree) -> Scalar:
        return self.length(self._difference(a, b))

    def normalize(self, a: Tree) -> Tree:
        length = self.length(a)
        return map_leaves(lambda x: self.fdiv(x, length), a)

    def cross(self, a: Vector, b: Vector) -> Tree:
        pairs = ((1, 2), (2, 0), (0, 1))
        return tuple(self.fsub(self.fmul(a[i], b[j]), self.fmul(b[i], a[j])) for i, j in pairs)

    def face_forward(self, normal: Tree, incident: Tree, reference: Tree) -> Tree:
        side, zero = self.dot(reference, incident), self._number(0)
        return map_leaves(lambda x: self._if_less(side, zero, x, self.fneg(x)), normal)

    def reflect(self, incident: Tree, normal: Tree) -> Tree:
        twice = self.fmul(self.dot(normal, incident), self._number(2))
        return self._difference(incident, self.scale(normal, twice))

    def refract(self, incident: Tree, normal: Tree, ratio: Tree) -> Tree:
        zero, one, cosine = self._number(0), self._number(1), self.dot(normal, incident)
        if term_of(ratio).sort != self._sort:
            ratio = self._function("f2f", ratio)
        sine_squared = self.fsub(one, self.fmul(cosine, cosine))
        k = self.fsub(one, self.fmul(self.fmul(ratio, ratio), sine_squared))
        root = floats.function(self._graph, "sqrt", self._sort, term_of(k))
        bend = self.fma(ratio, cosine, derived(root, k))
        bent = self._difference(self.scale(incident, ratio), self.scale(normal, bend))
        return map_leaves(lambda x: self._if_less(k, zero, zero, x), bent)


# Those that take whole vectors and matrices.
GEOMETRIC: Final = frozenset(
    [
        *("dot", "scale", "matrix_scale", "outer_product", "determinant", "inverse"),
        *("vector_times_matrix", "matrix_times_vector", "matrix_times_matrix"),
        *("length", "distance", "normalize", "cross", "face_forward", "reflect", "refract"),
    ]
)
_FORMULAS: Final = GEOMETRIC | {"fma", "rsqrt", "mix", "smoothstep"}
COMPONENTWISE: Final = frozenset(
    (floats.FUNCTIONS | _FORMULAS | {"fneg", "fsub", "step", "fclamp", "nclamp"})
    - GEOMETRIC
    - {"f2s", "f2u", "flt", "fle", "feq", "is_nan", "is_inf"}
)


def _are_constant(trees: Sequence[Tree]) -> bool:
    return all(isinstance(each, Expr) and each.op == CONSTANT for each in leaves(tuple(trees)))


def _converted(graph: ExprGraph, sort: int, tree: Tree) -> Tree:
    return map_leaves(lambda x: derived(floats.function(graph, "f2f", sort, term_of(x)), x), tree)


class ExactOps:
    """`manner` tells apart ops with different decorations. A mode may forbid all identities."""

    def __init__(self, graph: ExprGraph, sort: int, manner: Hashable, is_ieee: bool) -> None:
        self._graph = graph
        self._sort = sort
        self._manner = manner
        self._is_ieee = is_ieee

    def evaluate(self, name: str, operands: Sequence[Tree]) -> Scalar:
        graph, terms = self._graph, [term_of(each) for each in operands]
        if not self._is_ieee:
            return derived(graph.apply((name, self._manner), self._sort, *terms), *operands)
        if name == "fsub":
            name, terms[1] = "fadd", self._exact("fneg", terms[1])
        term = self._exact(name, *terms)
        if term.op == CONSTANT or term.id > max(each.id for each in terms):
            return derived(term, *operands)
        # `x * 1` is `x`, unless the device flushes a denormal.
        return derived(endangered(term, graph.apply("may be flushed", OPAQUE, term)), *operands)

    def _exact(self, name: str, *args: Expr) -> Expr:
        return floats.exact(self._graph, name, self._manner, self._sort, *args)
