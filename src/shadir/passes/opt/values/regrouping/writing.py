"""Writes an expression as instructions.

Each goes where the old code computed that part, or as soon after as its operands allow. To write a
long sum where it ends would keep all its terms in registers until then.
"""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.types import Type
from shadir.ir.values import NO_LITERALS, Value
from shadir.passes.opt.values.peephole import remove_with_operands
from shadir.passes.opt.values.regrouping.expressions import (
    DOT,
    INVERSE_LENGTH,
    MIX,
    RECIPROCAL,
    SELECT,
    SUM,
    Factor,
    Product,
)


class TreeWriter:
    """`code` lists the function's old instructions, and each has its index in `mark`.

    `uses` has, for each leaf, the index of the old instruction whose source line used it.
    """

    def __init__(
        self, builder: Builder, code: list[Instr], root: Instr, uses: dict[Factor, int] | None
    ) -> None:
        self._uses = uses
        # The same for the values that stand for one leaf, and for those that combine several.
        self._leaf_origins: dict[Value, int] = {}
        self._origins: dict[Value, int] = {}
        self._builder = builder
        self._code = code
        self._root = root
        self._scalar = root.type.scalar

    def write(self, product: Product) -> Value:
        return self._widened(self._product(product), self._root.type.components, product.site)

    def _product(self, product: Product) -> Value:
        value = self._magnitude(product)
        if _is_negated(product):
            return self._emit(ops.FNEG, value.type, [value], product.site)
        return value

    def _magnitude(self, product: Product) -> Value:
        """A product, without the sign of a coefficient that is only a sign."""
        site, value = product.site, None
        has_constant = product.is_scaled or not product.factors
        for index, factor in enumerate(product.factors):
            if has_constant and index == product.scaled_at:
                value = self._times(value, self._constant(product.coefficient), site)
            if (
                factor.kind == RECIPROCAL
                and value is not None
                and value.type.components == factor.width
            ):
                value = self._emit(ops.FDIV, value.type, [value, self._leaf(factor, site)], site)
            else:
                value = self._times(value, self._factor(factor, site), site)
        if value is None or (has_constant and product.scaled_at == len(product.factors)):
            value = self._times(value, self._constant(product.coefficient), site)
        return value

    def _times(self, a: Value | None, b: Value, site: int) -> Value:
        if a is None:
            return b
        if a.type.components < b.type.components or (a.type is b.type and not a.tracked):
            a, b = b, a
        return self._emit(ops.FMUL if a.type is b.type else ops.SCALE, a.type, [a, b], site)

    def _factor(self, factor: Factor, site: int) -> Value:
        kind = factor.kind
        if kind == SUM:
            return self._sum(factor.terms)
        if factor.terms:
            width = factor.span if kind == DOT else factor.width
            parts = [self._widened(self._product(term), width, site) for term in factor.terms]
            if kind == SELECT:
                return self._emit(ops.SELECT, parts[0].type, [parts[2], parts[0], parts[1]], site)
            if kind == MIX:
                return self._emit(ops.MIX, parts[0].type, parts, site)
            assert kind == DOT
            return self._emit(ops.DOT, self._scalar, parts, site)
        value = self._leaf(factor, site)
        if kind == RECIPROCAL:
            one = self._builder.constants.real(value.type, 1.0)
            return self._emit(ops.FDIV, value.type, [one, value], site)
        if kind == INVERSE_LENGTH:
            op = ops.DOT if value.type.length else ops.FMUL
            square = self._emit(op, self._scalar, [value, value], site)
            return self._emit(ops.RSQRT, self._scalar, [square], site)
        return value

    def _sum(self, terms: list[Product]) -> Value:
        total = self._product(terms[0])
        for term in terms[1:]:
            value = self._magnitude(term)
            width = max(total.type.components, value.type.components)
            operands = [self._widened(each, width, term.site) for each in (total, value)]
            op = ops.FSUB if _is_negated(term) else ops.FADD
            total = self._emit(op, operands[0].type, operands, term.site)
        return total

    def _leaf(self, leaf: Factor, site: int) -> Value:
        value = self._picked(leaf, site)
        if self._uses is not None:
            self._leaf_origins[value] = self._uses.get(leaf, site)
        return value

    def _picked(self, leaf: Factor, site: int) -> Value:
        assert leaf.source is not None
        source, picks = leaf.source, leaf.picks
        if picks == tuple(range(source.type.components)):
            return source
        if len(picks) == 1:
            return self._emit(ops.EXTRACT, source.type.scalar, [source], site, picks)
        type = types.vector(source.type.scalar, len(picks))
        return self._emit(ops.SHUFFLE, type, [source, source], site, picks)

    def _constant(self, numbers: list[float]) -> Value:
        constants = self._builder.constants
        components: list[Value] = [constants.real(self._scalar, number) for number in numbers]
        if len(numbers) == 1:
            return components[0]
        return constants.composite(types.vector(self._scalar, len(numbers)), components)

    def _widened(self, value: Value, width: int, site: int) -> Value:
        if value.type.components == width:
            return value
        return self._emit(ops.CONSTRUCT, types.vector(value.type, width), [value] * width, site)

    def _emit(
        self,
        op: Op,
        type: Type,
        operands: list[Value],
        site: int,
        literals: tuple[int, ...] = NO_LITERALS,
    ) -> Instr:
        index, root = site, self._root
        for operand in operands:
            is_near = isinstance(operand, Instr) and operand.position == root.position
            if is_near and operand.op is not ops.PARAM:
                index = max(index, operand.mark + 1)
        builder = self._builder.move_before(self._code[index])
        builder.flags, builder.loc = root.flags, self._code[site].loc
        instr = builder.emit(op, type, operands, literals)
        instr.mark = index - 1
        if self._uses is not None:
            self._locate(instr, site)
        return instr

    def _locate(self, instr: Instr, site: int) -> None:
        """An operation gets the line that used the leaf it brings in, so that profiles hold."""
        operands = [each for each in instr.operands if each.tracked]
        of_leaves = [self._leaf_origins[each] for each in operands if each in self._leaf_origins]
        origin = max(of_leaves or [self._origins.get(each, site) for each in operands] or [site])
        instr.loc = self._code[origin].loc
        if of_leaves and all(each is operands[0] for each in operands):
            self._leaf_origins[instr] = origin
        else:
            self._origins[instr] = origin


def replace_roots(replacements: dict[Instr, Value]) -> None:
    """A replacement may use another of the old roots, but may be one only if that comes later."""
    for root, value in replacements.items():
        root.replace_uses(value)
    for root in replacements:
        if root.op is not ops.REMOVED:
            remove_with_operands(root)


def _is_negated(product: Product) -> bool:
    return bool(product.factors) and not product.is_scaled and product.coefficient[0] < 0
