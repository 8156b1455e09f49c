"""The peephole engine behind `constant-fold`, `copy-prop`, `algebraic`, `cse` and `simplify`.

It needs no worklist: one forward walk visits each instruction after its operands are final. A
rewrite builds its result ahead of the old instruction, and the walk steps back to the first new
one, so a chain of consequences settles in one run. Operands that lose their last use go at once,
which keeps use counts true for the rewrites that depend on them.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import may_drop
from shadir.analysis.alias import is_read_only
from shadir.analysis.constant_folding import evaluate
from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.speculation import may_replace_undef
from shadir.analysis.value_numbering import ValueNumbering
from shadir.ir import flags, ops
from shadir.ir.constants import is_known
from shadir.ir.control import Construct, Join, Loop, Param
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.debug_values import add_fallbacks
from shadir.ir.floats import FloatRules
from shadir.ir.instructions import Block, Instr
from shadir.ir.native_int import i64
from shadir.ir.op import COMPONENTWISE, READS, STRUCTURE, Op
from shadir.ir.shader import Function
from shadir.ir.types import VECTOR_KIND
from shadir.ir.values import Value
from shadir.passes.opt.rules.index import SIMPLIFYING, RuleIndex
from shadir.passes.opt.rules.matcher import Matcher
from shadir.passes.opt.values import aggregates, casts, selects, splats, vectors
from shadir.passes.opt.values.components import is_pinned

# The tasks of a run. `GVN` is value numbering.
FOLD: Final = 1 << 0
COPIES: Final = 1 << 1
RULES: Final = 1 << 2
GVN: Final = 1 << 3
SWEEP: Final = 1 << 4  # Also drop instructions that were unused to begin with.
ALL: Final = FOLD | COPIES | RULES | GVN | SWEEP

# Rewrites that may follow from one instruction. Only rules that undo each other could reach it.
_MAX_REWRITES: Final = 256


def remove_with_operands(instr: Instr) -> None:
    """Remove an unused instruction, and all that only it kept alive."""
    worklist = [instr]
    while worklist:
        instr = worklist.pop()
        instr.unlink()
        operands = instr.operands
        while operands:
            operand = operands.pop()
            operand.drop_use()
            if operand.use_count == 0 and isinstance(operand, Instr) and may_drop(operand):
                worklist.append(operand)
        instr.release()


def apply_once(rules: RuleIndex, matcher: Matcher, code: list[Instr]) -> bool:
    """Try rules on each instruction in turn, but not on those that they make."""
    changed = False
    for instr in code:
        op_rules = rules.for_op(instr.op)
        if op_rules is not None and instr.use_count and op_rules.may_match(instr):
            result = matcher.rewrite(op_rules, instr)
            if result is not None:
                instr.replace_uses(result)
                remove_with_operands(instr)
                changed = True
    return changed


def _may_splat(op: Op) -> bool:
    return op is ops.CONSTRUCT or op is ops.CONSTANT


class Peephole:
    def __init__(self, function: Function, tasks: int) -> None:
        self._function = function
        self._tasks: i64 = tasks
        self._builder = Builder(function)
        self._dominance = DOMINANCE.of(function)
        self._numbering = ValueNumbering(self._dominance)
        self._floats: FloatRules | None = None
        self._matcher: Matcher | None = None
        self._changed = False

    def run(self) -> bool:
        if self._function.shader.debug_set:
            add_fallbacks(self._function)
        for param in self._function.params:
            self._numbering.number(param)
        self._block(self._function.body)
        return self._changed

    def _block(self, block: Block) -> None:
        instr = block.first
        while instr is not None:
            following = instr.next
            if instr.op.removable:
                self._simplify_to_fixpoint(instr, following)
            elif instr.op.traits & STRUCTURE and isinstance(instr, Construct):
                self._construct(instr)
            elif instr.use_count:
                self._numbering.number(instr)
            instr = following

    def _simplify_to_fixpoint(self, first: Instr, end: Instr | None) -> None:
        """Simplify an instruction, and those that are made in its place."""
        instr: Instr | None = first
        fuel: i64 = _MAX_REWRITES
        while instr is not end and instr is not None:
            self._numbering.number(instr)
            previous, following = instr.prev, instr.next
            if instr.use_count == 0:
                if self._tasks & SWEEP and may_drop(instr):
                    remove_with_operands(instr)
                    self._changed = True
            elif fuel > 0 and not is_pinned(instr):
                replacement = self._rewrite(instr)
                if replacement is not None:
                    if instr.prev is not previous:
                        following = instr.block.first if previous is None else previous.next
                    instr.replace_uses(replacement)
                    remove_with_operands(instr)
                    self._changed = True
                    fuel -= 1
            instr = following

    def _rewrite(self, instr: Instr) -> Value | None:
        op, tasks, operands = instr.op, self._tasks, instr.operands
        if op.traits & READS or not operands:
            return self._earlier_load(instr) if op is ops.LOAD and tasks & GVN else None
        replacement: Value | None = None
        if op is not ops.DEREF_VAR and op is not ops.DEREF_MEMBER:
            first, last = operands[0].op, operands[-1].op
            if tasks & FOLD and (first is ops.CONSTANT or first is ops.UNDEF):
                replacement = self._fold(instr)
            if replacement is None and tasks & COPIES:
                if op.compute is None:
                    replacement = self._propagate(instr)
                if replacement is None and (first is ops.BITCAST or last is ops.BITCAST):
                    replacement = casts.skip_sign_casts(self._builder, instr)
            is_free = op is not ops.EXTRACT and not instr.flags & flags.INVARIANT
            if replacement is None and tasks & RULES and is_free:
                replacement = self._apply_rules(instr, first, last)
        if replacement is None and tasks & GVN:
            return self._numbering.find_or_add(instr)
        return replacement

    def _earlier_load(self, load: Instr) -> Value | None:
        earlier = self._numbering.find_or_add(load)
        return earlier if earlier is not None and is_read_only(load.operands[0]) else None

    def _fold(self, instr: Instr) -> Value | None:
        if not is_known(instr.operands[-1]):
            return None
        constants, freedoms = self._builder.constants, self._float_rules().freedoms(instr)
        return evaluate(constants, instr.op, instr.type, instr.operands, instr.literals, freedoms)

    def _apply_rules(self, instr: Instr, first: Op, last: Op) -> Value | None:
        op = instr.op
        if op is ops.FNEG and first is not ops.FNEG and instr.operands[0].use_count > 1:
            return None  # A GPU negates for nothing, and a second copy of the operand would cost.
        replacement: Value | None = None
        op_rules = SIMPLIFYING.for_op(op)
        if op_rules is not None and op_rules.may_match(instr):
            if self._matcher is None:
                self._matcher = Matcher(self._builder, self._float_rules())
            replacement = self._matcher.rewrite(op_rules, instr)
        if not (op.traits & COMPONENTWISE or op is ops.SCALE or op is ops.BITCAST):
            return replacement
        if replacement is None and (first is ops.SELECT or last is ops.SELECT):
            replacement = selects.fold_into_select(self._builder, self._float_rules(), instr)
        if replacement is None and instr.type.length and (_may_splat(first) or _may_splat(last)):
            replacement = splats.fold_splats(self._builder, instr)
        return replacement

    def _float_rules(self) -> FloatRules:
        if self._floats is None:
            self._floats = FloatRules(self._function.shader)
        return self._floats

    def _propagate(self, instr: Instr) -> Value | None:
        op, builder = instr.op, self._builder
        if op is ops.EXTRACT:
            return aggregates.fold_extract(builder, instr)
        if op is ops.CONSTRUCT or op is ops.INSERT or op is ops.SHUFFLE:
            if instr.type.kind == VECTOR_KIND:
                return vectors.fold_vector_build(builder, instr)
            if op is ops.CONSTRUCT:
                return aggregates.fold_construct(builder, instr)
            return aggregates.fold_insert(builder, instr) if op is ops.INSERT else None
        if op is ops.MOV:
            return instr.operands[0]
        if op is ops.SELECT:
            return selects.fold_select(builder, instr)
        if op is ops.BITCAST:
            return casts.fold_bitcast(builder, instr)
        if op is ops.RELAYOUT:
            return aggregates.fold_relayout(builder, instr)
        if op is ops.EXTRACT_DYNAMIC or op is ops.INSERT_DYNAMIC:
            return vectors.fold_dynamic(builder, instr)
        return None

    def _construct(self, construct: Construct) -> None:
        for block in construct.blocks:
            if block.entry is not None:
                self._join(block.entry, block.first)
            self._block(block)
        if isinstance(construct, Loop):
            # Only now are the values on the back edge final.
            self._join(construct.header, construct.body.first, first_visit=False)
        self._join(construct.merge, construct.next)

    def _join(self, join: Join, start: Instr | None, first_visit: bool = True) -> None:
        if not join.params:
            return
        position = UNREACHABLE if start is None else start.position
        for param in join.params:
            param.position = position
            if first_visit:
                self._numbering.number(param)
        if self._tasks & COPIES:
            copies = []
            for param in join.params:
                value = self._trivial_phi_value(param)
                if value is not None:
                    param.replace_uses(value)
                    copies.append(param)
            self._remove_params(join, copies)
        if self._tasks & GVN and len(join.params) > 1:
            self._remove_params(join, self._numbering.equal_params(join))

    def _remove_params(self, join: Join, params: list[Param]) -> None:
        if params:
            join.remove_params(params)
            self._changed = True

    def _trivial_phi_value(self, param: Param) -> Value | None:
        """The value of a trivial phi: its only incoming value, if that dominates it."""
        if param.position == UNREACHABLE or is_pinned(param):
            return None
        only: Value | None = None
        undefined: Value | None = None
        for value in param.incoming():
            if value.op is ops.UNDEF:
                undefined = value
            elif value is not param and value is not only:
                if only is not None:
                    return None
                only = value
        if only is None:
            return undefined
        if undefined is not None and not may_replace_undef(only):
            return None
        if not isinstance(only, Instr):
            return only
        visible = only.position != param.position and self._dominance.dominates(only, param)
        return only if visible else None
