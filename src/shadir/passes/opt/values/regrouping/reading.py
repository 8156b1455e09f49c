"""Reads a tree of instructions as an expression, grouped as the code groups it."""

from __future__ import annotations

from typing import Final

from shadir.analysis.uniformity import PER_DRAW, Uniformity
from shadir.ir import ops
from shadir.ir.control import Param
from shadir.ir.edit.control import loops_around
from shadir.ir.instructions import Instr
from shadir.ir.types import VECTOR_KIND
from shadir.ir.values import Constant, Value
from shadir.passes.opt.values.components import is_pinned
from shadir.passes.opt.values.regrouping.expressions import (
    CHANGING,
    CONDITION,
    DOT,
    FREE,
    INVERSE_LENGTH,
    LOOP_INVARIANT,
    MIX,
    ONE,
    RECIPROCAL,
    SELECT,
    SUM,
    VALUE,
    Factor,
    Product,
    compound,
    is_extreme,
    narrowed,
    operations,
    plus,
    scaled,
    sum_of,
    terms_of,
    times,
)
from shadir.passes.opt.values.regrouping.permissions import Permissions

ARITHMETIC: Final = ops.named("fadd fsub fneg fmul scale fdiv fma mix select dot normalize")

# What lies deeper is a tree of its own. This bounds the recursion, and the work of factoring.
_MAX_DEPTH: Final = 32
_MINUS_ONE: Final[list[float]] = [-1.0]
_SCALAR: Final[tuple[int, ...]] = (0,)
_WHOLE: Final[list[tuple[int, ...]]] = [tuple(range(length)) for length in range(17)]


class TreeReader:
    """Each instruction's `mark` must be its index in the function.

    A tree takes in the arithmetic of its basic block that has no other user. `picks` are the
    components of a value that the root uses.
    """

    def __init__(self, permissions: Permissions, free: Uniformity | None) -> None:
        self._permissions = permissions
        self._free = free
        self._leaves: dict[Value, list[Factor]] = {}
        self._root: Instr | None = None
        self._loop_start = 0
        # The instructions that are inside a tree.
        self.taken: set[Value] = set()
        # Whether the last tree has a number so large or small that only its own order is safe.
        self.is_extreme = False
        # What its divisions spend on reciprocals that could be computed less often.
        self.avoidable = 0.0
        # For each root that has a source location, the index of a user of each of its leaves.
        self.uses: dict[Instr, dict[Factor, int]] = {}
        self._uses: dict[Factor, int] | None = None

    def read(self, root: Instr, loop_start: int) -> Product:
        """`loop_start` is the index of the innermost loop around it, or 0."""
        if loop_start != self._loop_start:
            self._leaves = {}
        self._root, self._loop_start, self.is_extreme = root, loop_start, False
        self.avoidable = 0.0
        self._uses = None if root.loc is None else self.uses.setdefault(root, {})
        return self._operation(root, _WHOLE[root.type.components], 0)

    def _operation(self, instr: Value, picks: tuple[int, ...], depth: int) -> Product:
        op, site = instr.op, instr.mark
        if op is ops.DOT:
            picks = _WHOLE[instr.operands[0].type.length]
        if op is ops.SELECT:
            return self._select(instr, picks, depth)
        if op is ops.NORMALIZE:
            return self._normalized(instr, picks, site)
        a = self._operand(instr, 0, picks, depth)
        if op is ops.FNEG:
            return scaled(a, _MINUS_ONE)
        if op is ops.FDIV:
            return self._quotient(a, instr, picks)
        b = self._operand(instr, 1, picks, depth)
        if op is ops.FADD or op is ops.FSUB:
            return _added(a, b if op is ops.FADD else scaled(b, _MINUS_ONE))
        if op is ops.DOT:
            return Product(ONE, [compound(DOT, [a, b], len(picks))], site)
        if op is ops.FMUL or op is ops.SCALE:
            return _multiplied(a, b, site)
        c = self._operand(instr, 2, picks, depth)
        if op is ops.FMA:
            return _added(c, _multiplied(a, b, site))
        if c.factors:
            return Product(ONE, [compound(MIX, [a, b, c])], site)
        rest = Product(plus(ONE, times(c.coefficient, _MINUS_ONE)), [], site)
        return _added(_multiplied(a, rest, site), _multiplied(b, c, site))

    def _select(self, instr: Value, picks: tuple[int, ...], depth: int) -> Product:
        a, b = self._operand(instr, 1, picks, depth), self._operand(instr, 2, picks, depth)
        condition = self._leaf_product(CONDITION, instr, 0, picks)
        return Product(ONE, [compound(SELECT, [a, b, condition])], instr.mark)

    def _normalized(self, instr: Value, picks: tuple[int, ...], site: int) -> Product:
        whole = _WHOLE[instr.type.components]
        length = self._leaf_at(INVERSE_LENGTH, instr.operands[0], whole, instr.mark)
        vector = self._at(VALUE, _Place(instr.operands[0], picks), site)
        return _multiplied(Product(ONE, [length], site), vector, site)

    def _quotient(self, dividend: Product, instr: Value, picks: tuple[int, ...]) -> Product:
        """Divisors are not multiplied together, since that could underflow to zero."""
        reciprocal = self._leaf_product(RECIPROCAL, instr, 1, picks)
        if reciprocal.factors and reciprocal.rank < dividend.rank and instr.operands[1].tracked:
            width = reciprocal.width
            self.avoidable += operations(width, dividend.rank) - operations(width, reciprocal.rank)
        return _multiplied(dividend, reciprocal, instr.mark)

    def _operand(self, user: Value, slot: int, picks: tuple[int, ...], depth: int) -> Product:
        place = _Place(user.operands[slot], picks)
        value = place.value
        if place.is_sole_use and self._is_distant_normalize(value):
            self.taken.add(value)
            return self._normalized(value, place.picks, user.mark)
        if depth < _MAX_DEPTH and self._may_take(value):
            if place.is_sole_use:
                self.taken.add(value)
                return self._operation(value, place.picks, depth + 1)
            is_direct = value is user.operands[slot]
            if is_direct and _is_only_dotted(value) and self._permissions.may_change_freely(value):
                return self._shared(value, place.picks)
        return self._at(VALUE, place, user.mark)

    def _may_take(self, value: Value) -> bool:
        root = self._root
        assert root is not None
        is_near = isinstance(value, Instr) and value.position == root.position
        return is_near and value.op in ARITHMETIC and self._permissions.may_join(root, value)

    def _is_distant_normalize(self, value: Value) -> bool:
        """One may move here from an earlier block of the same loop, and takes no more registers."""
        root = self._root
        assert root is not None
        if value.op is not ops.NORMALIZE or not isinstance(value, Instr):
            return False
        if value.position == root.position or not self._permissions.may_join(root, value):
            return False
        return loops_around(value) == loops_around(root)

    def _shared(self, value: Value, picks: tuple[int, ...]) -> Product:
        """Each `dot` reads the scaled vector, and bears its share of the cost."""
        product = self._operation(value, picks, _MAX_DEPTH)
        factor = compound(SUM, [product])
        factor.cost -= operations(factor.width, factor.rank) * (1 - 1 / value.use_count)
        return Product(ONE, [factor], product.site)

    def _leaf_product(self, kind: int, user: Value, slot: int, picks: tuple[int, ...]) -> Product:
        return self._at(kind, _Place(user.operands[slot], picks), user.mark)

    def _at(self, kind: int, place: _Place, site: int) -> Product:
        value = place.value
        if kind != CONDITION:
            numbers = _numbers(value, place.picks)
            for number in numbers:
                self.is_extreme |= is_extreme(number)
            if numbers and kind == VALUE:
                return Product(numbers, [], site)
            if numbers and 0.0 not in numbers:
                return Product([1 / number for number in numbers], [], site)
        return Product(ONE, [self._leaf_at(kind, value, place.picks, site)], site)

    def _leaf_at(self, kind: int, source: Value, picks: tuple[int, ...], site: int) -> Factor:
        leaf = self._leaf(kind, source, picks)
        if self._uses is not None:
            self._uses[leaf] = site
        return leaf

    def _leaf(self, kind: int, source: Value, picks: tuple[int, ...]) -> Factor:
        known = self._leaves.get(source)
        if known is None:
            known = self._leaves[source] = []
        for leaf in known:
            if leaf.kind == kind and leaf.picks == picks:
                return leaf
        leaf = Factor(kind, 1 if kind == INVERSE_LENGTH else len(picks), self._rank(source), [])
        leaf.source, leaf.picks = source, picks
        known.append(leaf)
        return leaf

    def _rank(self, value: Value) -> int:
        if not value.tracked or (self._free is not None and self._free.level(value) <= PER_DRAW):
            return FREE
        index = value.mark
        if isinstance(value, Param):
            # A loop's own block arguments count as inside it.
            index = 0 if value.join is None else value.join.owner.mark
        return LOOP_INVARIANT if index < self._loop_start else CHANGING


class _Place:
    """Some components of a value, traced through the moves that take them all from one operand."""

    def __init__(self, value: Value, picks: tuple[int, ...]) -> None:
        self.value = value
        self.picks = picks if value.type.length else _SCALAR
        self.is_sole_use = value.use_count == 1
        for _ in range(4):
            if not self._step():
                break
        if len(self.picks) > 1 and self.picks.count(self.picks[0]) == len(self.picks):
            self.picks = self.picks[:1]

    def _step(self) -> bool:
        move = self.value
        op, operands = move.op, move.operands
        if op is ops.EXTRACT and operands[0].type.kind == VECTOR_KIND:
            picks = list(move.literals)
        elif op is ops.SHUFFLE:
            picks = [move.literals[pick] for pick in self.picks]
        elif op is ops.CONSTRUCT:
            picks = list(self.picks)
        else:
            return False
        source: Value | None = None
        for index, pick in enumerate(picks):
            slot = 0
            while slot < len(operands) and pick >= operands[slot].type.components:
                pick -= operands[slot].type.components
                slot += 1
            if slot == len(operands) or (source is not None and operands[slot] is not source):
                return False
            source, picks[index] = operands[slot], pick
        if source is None or is_pinned(move):
            return False
        self.is_sole_use = self.is_sole_use and source.use_count == operands.count(source)
        self.value, self.picks = source, tuple(picks)
        return True


def _multiplied(a: Product, b: Product, site: int) -> Product:
    if not a.factors:
        a, b = b, a
    if not a.factors:
        return scaled(a, b.coefficient)
    if not b.factors:
        return Product(b.coefficient, [_as_factor(a)], site)
    return Product(ONE, [_as_factor(a), _as_factor(b)], site)


def _as_factor(product: Product) -> Factor:
    if product.coefficient is ONE and len(product.factors) == 1:
        return product.factors[0]
    return compound(SUM, [product])


def _added(a: Product, b: Product) -> Product:
    """Only a running total is flattened, so each addition keeps its operands."""
    first, second = terms_of(a), terms_of(b)
    return sum_of([*first, b] if len(first) >= len(second) else [*second, a])


def _is_only_dotted(value: Value) -> bool:
    """Whether scaling each `dot` of a scaled vector takes fewer operations than scaling it."""
    if value.op is not ops.NORMALIZE and value.op is not ops.SCALE:
        return False
    if value.use_count >= value.type.length:
        return False
    assert isinstance(value, Instr)
    return all(user.op is ops.DOT and user.position == value.position for user in value.users())


def _numbers(value: Value, picks: tuple[int, ...]) -> list[float]:
    """The components of a constant, or nothing."""
    if not isinstance(value, Constant):
        return []
    numbers = []
    for pick in picks:
        component = value.operands[pick] if value.operands else value
        if not isinstance(component, Constant):
            return []
        numbers.append(component.real)
    return narrowed(numbers)
