"""The pattern matcher, like NIR's `nir_search`: finds a rule for an instruction, and applies it.

Beyond the shape of its pattern, a rule matches only if every matched instruction grants the
freedoms that it needs, if the execution modes bind what it makes as they bound what it matched, and
if no more instructions are made than go away. The result is as precise as the most precise
instruction matched, and has the type of the one it replaces.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.constant_folding import evaluate
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import NO_INF, NO_NAN, FloatRules, has_floats
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND, Type
from shadir.ir.values import NO_LITERALS, Constant, Value
from shadir.passes.opt.rules.index import CommutedRule, OpRules, slot_of
from shadir.passes.opt.rules.terms import SLOTS, NumberTerm, Rule, Term, Var

_INHERITED_FLAGS: Final = flags.EXACT | flags.NON_UNIFORM


class Matcher:
    def __init__(self, builder: Builder, floats: FloatRules) -> None:
        self._builder = builder
        self._floats = floats
        self._bound: list[Value | None] = [None] * SLOTS
        self._matched: list[Value] = []  # The instructions of the match, the outermost first.
        self._freedoms = 0
        self._tests_for_nan: bool | None = None

    def rewrite(self, op_rules: OpRules, instr: Instr) -> Value | None:
        """What may replace an instruction, built ahead of it. The rules are those of its op."""
        for index, operand in enumerate(instr.operands):
            variants = op_rules.by_operand[slot_of(index, operand.op)]
            if variants is not None:
                result = self._try(variants, instr)
                if result is not None:
                    return result
        return self._try(op_rules.others, instr)

    def _try(self, variants: list[CommutedRule], instr: Instr) -> Value | None:
        for commuted in variants:
            if _quick_match(commuted.pattern, instr) and self._matches(commuted, instr):
                return self._apply(commuted.rule, instr)
        return None

    def _matches(self, commuted: CommutedRule, instr: Instr) -> bool:
        rule = commuted.rule
        self._matched.clear()
        for slot in range(SLOTS):
            self._bound[slot] = None
        if not self._bind(commuted.pattern, instr) or not self._types_agree(rule):
            return False
        if rule.size > 1 and rule.size > self.count_dead():
            return False
        if rule.emits_glsl and not self._may_use_glsl(instr):
            return False
        if not self._grants(rule.needs) or not self._keeps_guarantees(rule):
            return False
        if rule.when is not None and not _is_true(self._fold(rule.when, instr.type)):
            return False
        return self.allows(rule, self._matched) and self._constants_fold(rule.result, instr.type)

    def allows(self, rule: Rule, matched: list[Value]) -> bool:
        """A hook that lets a pass veto a match."""
        return True

    def _bind(self, term: Term, value: Value) -> bool:
        if isinstance(term, Var):
            bound = self._bound[term.slot]
            self._bound[term.slot] = value
            return bound is None or bound is value or _same_bits(bound, value)
        if term.operands:
            if value.flags & (flags.PINNED | flags.INVARIANT) or value.decorations:
                return False
            self._matched.append(value)
            for index, operand in enumerate(term.operands):
                if not self._bind(operand, value.operands[index]):
                    return False
        return True

    def _types_agree(self, rule: Rule) -> bool:
        """Whether the match is one that the rule was proved for."""
        integer: Type | None = None
        real: Type | None = None
        for instr in self._matched:
            if instr.op is ops.SELECT and instr.operands[0].type.length != instr.type.length:
                return False
            for value in [instr, *instr.operands]:
                type = value.type
                if not type.scalar_kind:
                    return False
                if rule.width and type.width != rule.width and type.scalar_kind != BOOL_KIND:
                    return False
                if type.scalar_kind == INT_KIND:
                    integer = integer or type
                    if type.width != integer.width:
                        return False
                    if rule.needs_same_sign and type.signed != integer.signed:
                        return False
                elif type.scalar_kind == FLOAT_KIND:
                    real = real or type
                    if type.width != real.width:
                        return False
        return True

    def count_dead(self) -> int:
        """How many of the matched instructions would go."""
        dead = [self._matched[0]]
        for instr in self._matched:
            uses = 0
            for user in dead:
                for operand in user.operands:
                    uses += operand is instr
            if uses == instr.use_count and instr not in dead:
                dead.append(instr)
        return len(dead)

    def _may_use_glsl(self, instr: Instr) -> bool:
        """Drivers are patchy on the extended instructions for the rarer widths."""
        is_shader = spv.Capability.Kernel not in self._builder.function.shader.capabilities
        return is_shader and instr.type.width == 32

    def _grants(self, needs: int) -> bool:
        freedoms = -1
        modes = -1
        for instr in self._matched:
            if has_floats(instr):
                freedoms &= self._floats.freedoms(instr)
                # One instruction cannot stand for two with different fast-math modes.
                if modes >= 0 and modes != instr.flags & flags.FAST_MATH:
                    return False
                modes = instr.flags & flags.FAST_MATH
        self._freedoms = freedoms
        if needs & ~freedoms:
            return False
        if needs & (NO_NAN | NO_INF):
            if self._tests_for_nan is None:
                self._tests_for_nan = _may_test_for_nan(self._builder.function)
            return not self._tests_for_nan
        return True

    def _keeps_guarantees(self, rule: Rule) -> bool:
        required = width = 0
        for instr in self._matched:
            if has_floats(instr):
                gives = instr.type.scalar_kind == FLOAT_KIND
                width = instr.type.width if gives else instr.operands[0].type.width
                required |= self._floats.guarantees(instr.op, width)
        return not required or not any(
            required & ~self._floats.guarantees(op, width) for op in rule.made
        )

    def _type_of(self, term: Term, context: Type) -> Type:
        """The type that a term has by itself; for a number, that of its context."""
        if isinstance(term, Var):
            return self._value_of(term).type
        op = term.op
        if op is None or not term.operands:
            return context
        type = self._operand_type(term, context)
        if op.result_kind == BOOL_KIND:
            return types.vector(types.BOOL, type.components)
        if op is ops.MATRIX_TIMES_MATRIX:
            columns = self._type_of(term.operands[1], context).length
            return types.matrix(type.element_type(0), columns)
        return type.scalar if op is ops.DOT or op is ops.LENGTH or op is ops.DISTANCE else type

    def _operand_type(self, term: Term, context: Type) -> Type:
        if term.op is ops.SCALE:
            return self._type_of(term.operands[0], context)
        for operand in term.operands[1:] if term.op is ops.SELECT else term.operands:
            if not isinstance(operand, NumberTerm):
                return self._type_of(operand, context)
        return context

    def _value_of(self, variable: Var) -> Value:
        value = self._bound[variable.slot]
        assert value is not None
        return value

    def _fold(self, term: Term, context: Type) -> Value | None:
        constants = self._builder.constants
        if isinstance(term, Var):
            return self._value_of(term)
        if isinstance(term, NumberTerm):
            return constants.splat(context, constants.scalar(context.scalar, term.bits(context)))
        inner = self._operand_type(term, context)
        operands = []
        for operand in term.operands:
            folded = self._fold(operand, inner)
            if folded is None:
                return None
            operands.append(folded)
        assert term.op is not None
        type = self._type_of(term, context)
        return evaluate(constants, term.op, type, operands, NO_LITERALS, self._freedoms)

    def _constants_fold(self, term: Term, context: Type) -> bool:
        if term.is_constant:
            return self._fold(term, context) is not None
        inner = self._operand_type(term, context)
        return all(self._constants_fold(operand, inner) for operand in term.operands)

    def _apply(self, rule: Rule, instr: Instr) -> Value:
        builder = self._builder.move_to_replace(instr)
        for inner in self._matched:
            builder.flags |= inner.flags & (_INHERITED_FLAGS | flags.FAST_MATH)
            if not inner.flags & flags.RELAXED and inner.type.scalar_kind != BOOL_KIND:
                builder.flags &= ~flags.RELAXED
        result = self._build(rule.result, instr.type, True)
        if result.type is instr.type:
            return result
        cast = evaluate(builder.constants, ops.BITCAST, instr.type, [result], NO_LITERALS, 0)
        return cast or builder.emit(ops.BITCAST, instr.type, [result])

    def _build(self, term: Term, context: Type, is_root: bool) -> Value:
        if term.is_constant or isinstance(term, Var):
            value = self._fold(term, context)
            assert value is not None
            return value
        assert term.op is not None
        inner = self._operand_type(term, context)
        operands = [self._build(operand, inner, False) for operand in term.operands]
        type = context if is_root else self._type_of(term, context)
        return self._builder.emit(term.op, type, operands)


def _quick_match(term: Term, value: Value) -> bool:
    """The cheap half of matching: ops and numbers, and a variable repeated side by side."""
    if term.op is None:
        return True
    if term.op is not value.op:
        return False
    if isinstance(term, NumberTerm):
        bits = _splat_bits(value)
        return bits >= 0 and bits == term.bits(value.type)
    previous: Term | None = None
    for index, operand in enumerate(term.operands):
        if operand is previous and value.operands[index] is not value.operands[index - 1]:
            return False
        if not _quick_match(operand, value.operands[index]):
            return False
        previous = operand
    return True


def _splat_bits(value: Value) -> int:
    """The bits that every component of a constant has, or -1."""
    if not value.type.components:
        return -1
    first = value.operands[0] if value.operands else value
    for component in value.operands:
        if component is not first:
            return -1
    return first.bits if isinstance(first, Constant) else -1


def _same_bits(a: Value, b: Value) -> bool:
    """Whether two constants differ in signedness at most."""
    if a.op is not ops.CONSTANT or b.op is not ops.CONSTANT or a.type.length != b.type.length:
        return False
    if a.type.scalar_kind != b.type.scalar_kind or a.type.width != b.type.width:
        return False
    return _splat_bits(a) == _splat_bits(b) >= 0


def _is_true(value: Value | None) -> bool:
    return value is not None and _splat_bits(value) == 1


def _may_test_for_nan(function: Function) -> bool:
    """Whether values here may reach `isnan`, `isinf` or `x != x`, whose author expects them."""
    if function.use_count:
        return True
    for instr in function.instructions():
        op = instr.op
        if op is ops.IS_NAN or op is ops.IS_INF or op is ops.CALL:
            return True
        compares = op.result_kind == BOOL_KIND and op.operand_kinds == (FLOAT_KIND, FLOAT_KIND)
        if compares and _may_be_same(instr.operands[0], instr.operands[1]):
            return True
    return False


def _may_be_same(a: Value, b: Value) -> bool:
    """Also true of two loads or extracts that have yet to be merged."""
    return a is b or (a.op is b.op and (a.op is ops.LOAD or a.op is ops.EXTRACT))
