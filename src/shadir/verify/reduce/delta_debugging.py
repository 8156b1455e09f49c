"""The search: try each kind of cut on ever smaller runs of the places where it applies.

Every attempt works on a clone. It counts only if the result is smaller, passes the validator and
can be written, so the search ends and the test never sees a broken module.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shadir.errors import Error
from shadir.formats.spirv.writer import write_spirv
from shadir.ir import ops
from shadir.ir.control import joins_of
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import validate
from shadir.verify.reduce.reductions import CUTS, Cut, sweep
from shadir.verify.reduce.termination import loop_control

Test = Callable[[Shader], bool]


def reduce_shader(shader: Shader, holds: Test) -> Shader:
    """The smallest shader found of which `holds` is true. That may not change what it is given."""
    search = _Search(shader, holds)
    search.settle()
    if loop_control(search.best)[0]:
        search.spares_loops = False
        search.settle()
    return search.best


def count_instructions(shader: Shader) -> int:
    return sum(len(function.instructions()) for function in shader.functions)


def _size(shader: Shader) -> tuple[int, ...]:
    """What a cut must lessen, the weightiest first."""
    code = [instr for function in shader.functions for instr in function.instructions()]
    declared = len(shader.variables) + len(shader.declarations) + len(shader.debug)
    for function in shader.functions:
        declared += len(function.locals) + len(function.params)
        declared += sum(each.initializer is not None for each in function.locals)
        for construct in function.constructs():
            declared += sum(len(join.params) for join in joins_of(construct))
    uses = sum(operand.op is not ops.CONSTANT for instr in code for operand in instr.operands)
    returns = sum(instr.op is ops.RETURN for instr in code)
    return len(shader.entry_points), len(code), declared, uses + returns


class _Search:
    def __init__(self, shader: Shader, holds: Test) -> None:
        self.best = shader
        self._size = _size(shader)
        self._holds = holds
        self._refused: set[int] = set()
        # At first a loop goes as a whole or keeps what ends it.
        self.spares_loops = True

    def settle(self) -> None:
        before = None
        while self.best is not before:
            before = self.best
            for cut in CUTS:
                self._exhaust(cut)

    def _exhaust(self, cut: Cut[Any]) -> None:
        """Last places first: what stands late in a function depends on what stands early."""
        run = len(cut.places(self.best))
        while run:
            end = len(cut.places(self.best))
            while end > 0:
                start = max(0, end - run)
                self._attempt(cut, start, end)
                end = start
            run = run // 4 if run > 7 else min(run - 1, 1)

    def _attempt(self, cut: Cut[Any], start: int, end: int) -> None:
        trial = clone_shader(self.best)
        places = cut.places(trial)[start:end]
        if not places:
            return
        try:
            for place in reversed(places):
                cut.apply(trial, place)
            if cut.sweeps:
                sweep(trial)
            validate(trial)
            size = _size(trial)
            if size >= self._size or (self.spares_loops and self._harms_a_loop(trial)):
                return
            fingerprint = hash((size, write_spirv(trial)))
        except Error:
            return
        if fingerprint not in self._refused and self._holds(trial):
            self.best, self._size = trial, size
        else:
            self._refused.add(fingerprint)

    def _harms_a_loop(self, trial: Shader) -> bool:
        (loops, control), (loops_left, control_left) = map(loop_control, (self.best, trial))
        return loops_left == loops and control_left < control
