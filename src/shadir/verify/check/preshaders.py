"""Joins a shader and its preshader into one shader, which can be compared with their source.

Each load from the preshader's block becomes the code that computes that member. The preshader has
lost the branches that guarded its loads and divisions, and its forms give those a harmless value.
Here such an instruction runs only if the selects that follow it are going to take its result.
"""

from __future__ import annotations

from collections.abc import Sequence

from shadir.analysis.preshaders import EmbeddedPreshader, find_preshader
from shadir.analysis.resources import DESCRIPTOR_MODES, binding_of
from shadir.ir import ops, types
from shadir.ir.derefs import Path, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner, clone_shader
from shadir.ir.edit.memory import constant_path, part_of, replace_load, replace_variable
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.values import Value

# Conditions, each with the value that it must have.
Guard = frozenset[tuple[Value, bool]]


def with_preshaders(stages: Sequence[Shader], others: Sequence[Shader]) -> list[Shader]:
    """One side of a comparison. A binding holds one block, so only its first preshader counts."""
    joined, taken = [], set[tuple[int, int]]()
    for shader in stages:
        found = find_preshader(shader)
        if found is None or found.place in taken:
            joined.append(shader)
        else:
            taken.add(found.place)
            joined.append(_with_preshader(shader, found, others))
    return joined


def _with_preshader(shader: Shader, found: EmbeddedPreshader, others: Sequence[Shader]) -> Shader:
    """A copy that computes its block itself, unless the host fills that for one of `others`."""
    for other in others:
        bound = [binding_of(each) for each in other.variables if each.mode in DESCRIPTOR_MODES]
        if found.place in bound and find_preshader(other) is None:
            return shader
    if not all(_is_plain_load(user) for _, user in uses_of(found.block)):
        return shader
    joined = clone_shader(shader)
    preshader = find_preshader(joined)
    assert preshader is not None
    inliner = _Inliner(preshader)
    for _, load in uses_of(preshader.block):
        inliner.replace(load)
    joined.remove_functions([preshader.function])
    replace_variable(joined, preshader.block, [])
    return joined


def _is_plain_load(user: Instr) -> bool:
    path = Path(user.operands[0]) if user.op is ops.LOAD else None
    if path is None or path.variable is None:
        return False
    return bool(constant_path(path.variable.data_type, path.steps))


def _condition_of(instr: Instr) -> Value | None:
    """The one boolean by which a select chooses. Before SPIR-V 1.4 it fills a vector."""
    if instr.op is not ops.SELECT:
        return None
    given = instr.operands[0]
    first, *others = set(given.operands) if given.op is ops.CONSTRUCT else [given]
    return first if first.type is types.BOOL and not others else None


class _Inliner:
    def __init__(self, preshader: EmbeddedPreshader) -> None:
        self._cloner = Cloner()
        self._preshader = preshader
        self._code = set(preshader.code)

    def replace(self, load: Instr) -> None:
        path = constant_path(self._preshader.block.data_type, Path(load.operands[0]).steps)
        assert path is not None
        builder, self._cloner = Builder.before(load), Cloner()
        member = self._compute(builder, self._preshader.results[path[0]])
        replace_load(load, part_of(builder, member, path[1:]))

    def _compute(self, builder: Builder, result: Value) -> Value:
        guards, code = self._guards_for(result), self._post_order(result)
        order: dict[Value, int] = {instr: index for index, instr in enumerate(code)}
        for instr in code:
            guard = [(order[each], each, truth) for each, truth in guards[instr] if each in order]
            guard.sort(key=lambda each: (each[0], each[2]))
            if instr.op.is_deref:
                continue
            if guard and not instr.op.speculable:
                self._place_guarded(builder, instr, [each[1:] for each in guard])
            else:
                self._place(builder, instr)
        return self._cloner.value(result)

    def _post_order(self, result: Value) -> list[Instr]:
        """The instructions behind a result. A select's condition comes ahead of its choices."""
        done: dict[Instr, None] = {}
        waiting = [result]
        while waiting:
            top = waiting[-1]
            missing = [each for each in top.operands if each in self._code and each not in done]
            if missing:
                waiting.append(missing[0])
            elif waiting.pop() in self._code:
                assert isinstance(top, Instr)
                done[top] = None
        return list(done)

    def _guards_for(self, result: Value) -> dict[Value, Guard]:
        """For each instruction behind a result, the choices that all its uses lie behind."""
        guards: dict[Value, Guard] = {result: frozenset()} if result in self._code else {}
        for instr in reversed(self._preshader.code):
            for index, operand in enumerate(instr.operands if instr in guards else []):
                guard = guards[instr]
                if index and (condition := _condition_of(instr)) is not None:
                    guard |= {(condition, index == 1)}
                if operand in self._code:
                    guards[operand] = guards.get(operand, guard) & guard
        return guards

    def _place(self, builder: Builder, instr: Instr) -> Instr:
        """A load gets derefs of its own, so that they stand under its guard."""
        if instr.op is ops.LOAD:
            path = Path(instr.operands[0])
            for deref in (path.root, *path.steps):
                assert isinstance(deref, Instr)
                builder.place(self._cloner.instruction(deref))
        return builder.place(self._cloner.instruction(instr))

    def _place_guarded(
        self, builder: Builder, instr: Instr, guard: list[tuple[Value, bool]]
    ) -> None:
        """The conditions go from the outermost in, and one that is not reached may be poison."""
        needed: Value = builder.constants.boolean(True)
        for condition, truth in guard:
            holds = (
                self._cloner.value(condition)
                if truth
                else builder.not_(self._cloner.value(condition))
            )
            needed = builder.select(needed, holds, False)
        branch, inner = builder.emit_if(needed), Builder(builder.function)
        inner.exit(branch.merge, [self._place(inner.at_end(branch.then), instr)])
        inner.at_end(branch.otherwise).exit(branch.merge, [builder.constants.null(instr.type)])
        self._cloner.values[instr] = branch.merge.add_param(instr.type)
