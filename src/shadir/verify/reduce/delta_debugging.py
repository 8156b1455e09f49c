"""Delta debugging: try each reduction on ever smaller chunks of the sites where it applies.

Every attempt works on a clone. It counts only if the result is smaller, passes the validator and
can be written, so the search ends and the interestingness test never sees a broken module.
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
from shadir.verify.reduce.reductions import REDUCTIONS, Reduction, remove_dead_code
from shadir.verify.reduce.termination import loop_control

Test = Callable[[Shader], bool]


def reduce_shader(shader: Shader, is_interesting: Test) -> Shader:
    """The smallest interesting shader found. The test must not change its argument."""
    reducer = _Reducer(shader, is_interesting)
    reducer.run_to_fixed_point()
    if loop_control(reducer.best)[0]:
        reducer.keeps_loop_exits = False
        reducer.run_to_fixed_point()
    return reducer.best


def _size(shader: Shader) -> tuple[int, ...]:
    """The measure that a reduction must lower, compared lexicographically."""
    code = shader.instructions()
    declared = len(shader.variables) + len(shader.declarations) + len(shader.debug)
    for function in shader.functions:
        declared += len(function.locals) + len(function.params)
        declared += sum(each.initializer is not None for each in function.locals)
        for construct in function.constructs():
            declared += sum(len(join.params) for join in joins_of(construct))
    uses = sum(operand.op is not ops.CONSTANT for instr in code for operand in instr.operands)
    returns = sum(instr.op is ops.RETURN for instr in code)
    return len(shader.entry_points), len(code), declared, uses + returns


class _Reducer:
    def __init__(self, shader: Shader, is_interesting: Test) -> None:
        self.best = shader
        self._size = _size(shader)
        self._is_interesting = is_interesting
        self._rejected: set[int] = set()
        # In the first phase, a loop is either removed whole or keeps its exit conditions.
        self.keeps_loop_exits = True

    def run_to_fixed_point(self) -> None:
        before = None
        while self.best is not before:
            before = self.best
            for reduction in REDUCTIONS:
                self._exhaust(reduction)

    def _exhaust(self, reduction: Reduction[Any]) -> None:
        """Last sites first, since later code depends on earlier code."""
        chunk = len(reduction.sites(self.best))
        while chunk:
            end = len(reduction.sites(self.best))
            while end > 0:
                start = max(0, end - chunk)
                self._attempt(reduction, start, end)
                end = start
            chunk = chunk // 4 if chunk > 7 else min(chunk - 1, 1)

    def _attempt(self, reduction: Reduction[Any], start: int, end: int) -> None:
        candidate = clone_shader(self.best)
        sites = reduction.sites(candidate)[start:end]
        if not sites:
            return
        try:
            for site in reversed(sites):
                reduction.apply(candidate, site)
            if reduction.dce:
                remove_dead_code(candidate)
            validate(candidate)
            size = _size(candidate)
            if size >= self._size or (self.keeps_loop_exits and self._breaks_loop_exit(candidate)):
                return
            fingerprint = hash((size, write_spirv(candidate)))
        except Error:
            return
        if fingerprint not in self._rejected and self._is_interesting(candidate):
            self.best, self._size = candidate, size
        else:
            self._rejected.add(fingerprint)

    def _breaks_loop_exit(self, candidate: Shader) -> bool:
        (loops, control), (loops_left, control_left) = map(loop_control, (self.best, candidate))
        return loops_left == loops and control_left < control
