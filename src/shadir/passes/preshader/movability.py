"""Which values a preshader can compute: those that depend only on uniforms and constants.

A specialisation constant does not count, since its value is not among the preshader's inputs. The
result of an `if` or a switch does, if its condition and its incoming values do: it becomes a
select.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Final

from shadir.analysis.preshaders import float_modes, is_made_of_words, may_hold
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.constants import is_known
from shadir.ir.control import Construct, Exit, Loop, Param
from shadir.ir.floats import APPROXIMATE, KEEP_DENORMALS, ROUND_TO_NEAREST, FloatRules, has_floats
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ROUNDS
from shadir.ir.shader import Shader
from shadir.ir.values import Value

# These give the bits of an operand or of memory, on any machine.
COPIES: Final = ops.named("load mov construct extract insert shuffle transpose")


class Movability:
    """The float arithmetic among `held` stays, as `precise` and `invariant` arithmetic does."""

    def __init__(self, shader: Shader, held: Container[Value] = ()) -> None:
        self.floats = FloatRules(shader)
        self._held = held
        # Another processor may round differently, and C does not round toward zero.
        self._needed = APPROXIMATE | ROUND_TO_NEAREST
        if spv.ExecutionMode.DenormPreserve in float_modes(shader):
            # One preshader cannot also flush them, for another entry point.
            self._needed |= KEEP_DENORMALS
        # What each movable value is computed from, in program order.
        self.sources: dict[Instr, list[Value]] = {}
        # The first of the movable values that are computed alike.
        self.leaders: dict[Value, Instr] = {}
        self._numbering: dict[tuple[object, ...], Instr] = {}
        # The ifs and switches that do nothing but compute movable values.
        self.branches: set[Instr] = set()
        # The movable values that depend on a uniform, and those that depend on a rounding.
        self.uniform: set[Value] = set()
        self.rounded: set[Value] = set()
        for function in shader.functions:
            self._visit(function.body)

    def __contains__(self, value: Value) -> bool:
        return value in self.sources or is_known(value)

    def add(self, instr: Instr) -> None:
        """Take in a new instruction, after its operands."""
        operands = [] if instr.op is ops.DEREF_VAR else instr.operands
        if all(each in self for each in operands) and may_hold(instr) and self._may_move(instr):
            self._record(instr, operands.copy())

    def _may_move(self, instr: Instr) -> bool:
        if instr.flags & flags.PINNED or instr.decorations:
            return False
        if instr.op in COPIES or not has_floats(instr):
            return True
        is_free = self.floats.freedoms(instr) & self._needed == self._needed
        return is_free and instr not in self._held

    def _record(self, instr: Instr, sources: list[Value]) -> None:
        self.sources[instr] = sources
        operands = instr.operands if instr.op is ops.DEREF_VAR else sources
        key = (instr.op, instr.type, instr.literals, *[self.leaders.get(x, x) for x in operands])
        is_phi = instr.op is ops.PARAM
        self.leaders[instr] = instr if is_phi else self._numbering.setdefault(key, instr)
        if instr.op is ops.LOAD or not self.uniform.isdisjoint(sources):
            self.uniform.add(instr)
        rounds = instr.op.traits & ROUNDS and instr.op is not ops.FNEG
        if rounds or not self.rounded.isdisjoint(sources):
            self.rounded.add(instr)

    def _visit(self, block: Block) -> None:
        for instr in block.instructions():
            if isinstance(instr, Construct):
                for inner in instr.blocks:
                    self._visit(inner)
                if (
                    not isinstance(instr, Loop)
                    and _is_word(instr.operands[0])
                    and instr.operands[0] in self
                ):
                    self._visit_results(instr)
            else:
                self.add(instr)

    def _visit_results(self, branch: Construct) -> None:
        ends = [arm.terminator for arm in branch.blocks]
        if set(branch.merge.exits) != set(ends):
            return
        for param in branch.merge.params:
            incoming = [end.operands[param.index] for end in ends]
            if _is_selectable(param) and all(each in self for each in incoming):
                self._record(param, [branch.operands[0], *incoming])
        inside = [each for arm in branch.blocks for each in arm.instructions()[:-1]]
        if all(each in self or each in self.branches for each in (*inside, *branch.merge.params)):
            self.branches.add(branch)

    def operands_left(self, instr: Instr) -> list[Value]:
        """The operands that an instruction needs in the shader, if all that is movable moves."""
        if instr in self.sources or instr in self.branches:
            return []
        if isinstance(instr, Exit):
            staying = [each.index for each in instr.target.params if each not in self.sources]
            condition = [instr.condition] if instr.op is ops.EXIT_IF else []
            return [instr.operands[index] for index in staying] + condition
        if isinstance(instr, Construct):
            entries = [each.entry for each in instr.blocks if each.entry is not None]
            initial = [value for join in entries for each in join.params for value in each.operands]
            return instr.operands + initial
        return instr.operands


def _is_word(value: Value) -> bool:
    return is_made_of_words(value.type)


def _is_selectable(param: Param) -> bool:
    return _is_word(param) and not param.flags & flags.INVARIANT
