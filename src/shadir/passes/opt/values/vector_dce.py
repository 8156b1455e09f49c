"""Dead component elimination: spirv-opt's `--vector-dce`, NIR's `nir_opt_shrink_vectors`.

A worklist propagates masks of demanded components backwards from the instructions that must run,
through componentwise operations, shuffles and block arguments. An operand that supplies no demanded
component becomes `undef`. An operation that may fault, such as an integer division, demands all its
components, so it never meets such a value.
"""

from __future__ import annotations

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.control import Construct, Exit, Param, joins_of
from shadir.ir.debug import Note
from shadir.ir.edit.debug_values import add_fallbacks
from shadir.ir.instructions import Instr
from shadir.ir.notes import subject_of, with_subject
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.candidates import is_componentwise, moves_components, tolerates_undef
from shadir.passes.opt.values.components import is_pinned, trace


@PASSES.function_pass(
    "drop-unused-lanes",
    "Dead component elimination: stop computing vector components that nothing reads",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
def drop_unused_components(function: Function) -> bool:
    instructions = function.instructions()
    builds = [each for each in instructions if each.type.length and moves_components(each)]
    if not builds:
        return False
    _DemandedMasks(function, instructions).propagate()
    partial = [x for x in builds if 0 < x.mark < _full_mask(x) and not is_pinned(x)]
    if partial and function.shader.debug_set:
        _forget_unread_components(function, partial)
    changed = False
    for instr in partial:
        changed |= _trim(function.shader.constants, instr)
    return changed


def _forget_unread_components(function: Function, partial: list[Instr]) -> None:
    """Tell a debugger that the unread components of these, and of their users, will be wrong."""
    add_fallbacks(function)
    constants = function.shader.constants
    spoilt: set[Value] = set()
    worklist = partial.copy()
    while worklist:
        value = worklist.pop()
        if value not in spoilt and value.mark != _full_mask(value):
            spoilt.add(value)
            for user in value.users():
                if isinstance(user, Exit):
                    params = user.target.params
                    worklist.extend([x for x in params if user.operands[x.index] is value])
                else:
                    worklist.append(user)
    for instr in function.instructions():
        if instr.notes is not None:
            instr.notes = _without_unread(constants, instr.notes, spoilt)


def _without_unread(constants: ConstantPool, notes: list[Note], spoilt: set[Value]) -> list[Note]:
    kept: list[Note] = []
    for note in notes:
        value = subject_of(note)
        if note.fallback is not None:
            note.fallback = _without_unread(constants, note.fallback, spoilt)
        if value not in spoilt:
            kept.append(note)
        elif not value.mark:
            kept.append(with_subject(note, constants.undef(value.type), []))
        else:
            kept.append(note)
            unknown = constants.undef(value.type.scalar)
            for index in range(value.type.length):
                if not value.mark >> index & 1:
                    kept.append(with_subject(note, unknown, [constants.scalar(types.U32, index)]))
    return kept


def _full_mask(value: Value) -> int:
    return (1 << (value.type.components or 1)) - 1


class _DemandedMasks:
    """Leaves in each instruction's `mark` the mask of its components that are read."""

    def __init__(self, function: Function, instructions: list[Instr]) -> None:
        self._worklist: list[Instr] = []
        for param in function.params:
            param.mark = 0
        for instr in instructions:
            instr.mark = 0
            if isinstance(instr, Construct):
                for join in joins_of(instr):
                    for param in join.params:
                        param.mark = 0
        for instr in instructions:
            if isinstance(instr, Exit):
                if instr.op is ops.EXIT_IF:
                    self._add(instr.condition, 1)
            elif not tolerates_undef(instr) or is_pinned(instr):
                self._add(instr, _full_mask(instr))

    def _add(self, value: Value, mask: int) -> None:
        if isinstance(value, Instr) and mask & ~value.mark:
            value.mark |= mask
            self._worklist.append(value)

    def propagate(self) -> None:
        while self._worklist:
            instr = self._worklist.pop()
            if isinstance(instr, Param):
                if instr.join is not None:
                    for value in instr.incoming():
                        self._add(value, instr.mark)
            else:
                for slot, operand in enumerate(instr.operands):
                    self._add(operand, _demanded(instr, slot))


def _demanded(instr: Instr, slot: int) -> int:
    """The components of an operand that go into the demanded components of an instruction."""
    op, operand, mask = instr.op, instr.operands[slot], instr.mark
    if not moves_components(instr):
        return mask if is_componentwise(instr) and operand.type.length else _full_mask(operand)
    if op is ops.EXTRACT:
        return 1 << instr.literals[0]
    if op is ops.INSERT:
        return mask >> instr.literals[0] & 1 if slot == 0 else mask & ~(1 << instr.literals[0])
    start = 0
    for earlier in range(slot):
        start += instr.operands[earlier].type.components or 1
    if op is ops.SHUFFLE:
        picked = 0
        for component, pick in enumerate(instr.literals):
            if mask >> component & 1 and pick < start + operand.type.length:
                picked |= 1 << pick
        mask = picked
    return mask >> start & _full_mask(operand)


def _trim(constants: ConstantPool, instr: Instr) -> bool:
    equivalent = _equivalent(constants, instr)
    if equivalent is not None:
        instr.replace_with(equivalent)
        return True
    changed = False
    for slot, operand in enumerate(instr.operands):
        may_go = isinstance(operand, Instr) and (operand.use_count == 1 or not operand.mark)
        if may_go and not _demanded(instr, slot):
            instr.set_operand(slot, constants.undef(operand.type))
            changed = True
    return changed


def _equivalent(constants: ConstantPool, instr: Instr) -> Value | None:
    """An earlier vector that agrees with this one wherever it is read."""
    if instr.op is ops.INSERT and not _demanded(instr, 0):
        return instr.operands[1]
    source: Value | None = None
    for index in range(instr.type.length):
        if instr.mark >> index & 1:
            component = trace(constants, instr, index)
            if component.index != index or (source is not None and component.source is not source):
                return None
            source = component.source
    return source if source is not None and source.type is instr.type else None
