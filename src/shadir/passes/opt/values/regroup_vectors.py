"""Does each componentwise operation on the components that are wanted together.

Wherever components are gathered, the operations that gave them may be done after the gathering
instead of before. That joins scalar operations into vector ones, and narrows vector ones:

    construct(a.x * b.x, a.y * b.y)       a.xy * b.xy
    (construct(v, 1.0) * s).xyz           v * s
    a.x < b.x && a.y < b.y                all(a.xy < b.xy)

The pass sketches a few ways to make each gathered vector, and takes the best if it has fewer
instructions. Every component goes through the same operations as before, so no bit changes. Only
operations of one block with equal flags are joined, so none moves into a loop or loses precision.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.shader import VERSION_1_4, Function
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass
from shadir.passes.opt.values.candidates import Sketch, existing, is_lanewise, is_movement
from shadir.passes.opt.values.components import (
    SCALAR,
    Lane,
    Recipe,
    as_shuffle,
    gather,
    is_fixed,
    may_reshape,
    trace,
    trace_all,
    whole_vector_at,
)

# How many operations deep a sketch goes. Each level may be looked at again from the one above.
_DEEPEST: Final = 8
_LONGEST_VECTOR: Final = 4


def regroup_vectors(function: Function) -> bool:
    builder = Builder(function)
    changed = False
    for instr in function.instructions():
        if instr.op is ops.EXTRACT and instr.operands[0].op is ops.EXTRACT:
            changed |= _extract_directly(builder, instr.operands[0])
        elif (is_movement(instr) or _is_reduction(instr)) and _may_shrink(instr):
            best = _Planner(builder, instr).best()
            if best is not None:
                best.replace(builder, instr)
                changed = True
    return changed


def _is_reduction(instr: Instr) -> bool:
    """Whether an instruction is the last of a tree of scalar `and`s, or of `or`s."""
    if (instr.op is not ops.AND and instr.op is not ops.OR) or instr.type.length:
        return False
    return instr.use_count != 1 or instr.users()[0].op is not instr.op


def _may_shrink(root: Instr) -> bool:
    if not may_reshape(root) or root.type.components > _LONGEST_VECTOR or not root.type.scalar_kind:
        return False
    return any(
        (is_movement(operand) or is_lanewise(operand))
        and operand.use_count == root.operands.count(operand)
        for operand in root.operands
    )


def _extract_directly(builder: Builder, vector: Value) -> bool:
    """A vector that is extracted only to be taken apart need not be extracted."""
    if not isinstance(vector, Instr) or vector.use_count > _LONGEST_VECTOR or is_fixed(vector):
        return False
    users = vector.users()
    if any(user.op is not ops.EXTRACT or not may_reshape(user) for user in users):
        return False
    for user in users:
        path = vector.literals + user.literals
        user.replace_with(
            builder.move_to_replace(user).emit(ops.EXTRACT, user.type, [vector.operands[0]], path)
        )
    vector.remove()
    return True


class _Planner:
    """Sketches ways to make the value of one extract, construct, insert or shuffle."""

    def __init__(self, builder: Builder, root: Instr) -> None:
        self._constants = builder.constants
        self._selects_by_scalar = builder.function.shader.version >= VERSION_1_4
        self._root = root

    def best(self) -> Sketch | None:
        root = self._root
        if root.op is ops.EXTRACT:
            candidates = [self._computed([trace(self._constants, root, SCALAR)], _DEEPEST)]
        elif root.op is ops.AND or root.op is ops.OR:
            candidates = [self._reduced()]
        else:
            lanes = trace_all(self._constants, root)
            if any(lane.source is root for lane in lanes):
                return None
            candidates = [
                self._computed(lanes, _DEEPEST),
                _from_recipe(as_shuffle(self._constants, root.type, lanes), root.type),
                self._in_runs(lanes, _DEEPEST),
                self._scalars_over_vectors(lanes),
            ]
        best, most = None, 0
        for sketch in candidates:
            saving = 0 if sketch is None else sketch.saving(root)
            if saving > most:
                best, most = sketch, saving
        return best

    def _reduced(self) -> Sketch | None:
        """`all` or `any` of the terms of the root."""
        root = self._root
        terms: list[Value] = []
        pending = root.operands[::-1]
        while pending:
            if len(terms) + len(pending) > _LONGEST_VECTOR:
                return None
            term = pending.pop()
            if term.op is root.op and term.use_count == 1:
                pending.extend(term.operands[::-1])
            else:
                terms.append(term)
        vector = self._cheapest([trace(self._constants, term, SCALAR) for term in terms], _DEEPEST)
        return Sketch(ops.EVERY if root.op is ops.AND else ops.ANY, root.type, [vector])

    def _cheapest(self, lanes: list[Lane], depth: int) -> Sketch:
        if len(lanes) == 1:
            moved = _single(lanes[0])
        else:
            type = _type_of(lanes)
            recipe = gather(self._constants, type, lanes)
            moved = _from_recipe(recipe, type) or self._in_runs(lanes, 0)
        computed = self._computed(lanes, depth)
        return computed if computed is not None and computed.price < moved.price else moved

    def _computed(self, lanes: list[Lane], depth: int) -> Sketch | None:
        """One operation for all the lanes, on operands that are gathered to suit."""
        if depth == 0 or not all(self._joins(lanes[0].source, lane.source) for lane in lanes):
            return None
        if len(lanes) == 1 and lanes[0].index == SCALAR:
            return None
        model = lanes[0].source
        columns = [
            [self._operand_lane(lane, slot) for lane in lanes]
            for slot in range(len(model.operands))
        ]
        op = _base_op(model)
        if len(lanes) > 1 and op is ops.FMUL and _is_splat(columns[0]):
            columns.reverse()
        if len(lanes) > 1 and op is ops.FMUL and _is_splat(columns[1]):
            op, columns[1] = ops.SCALE, columns[1][:1]
        if op is ops.SELECT and self._selects_by_scalar and _is_splat(columns[0]):
            columns[0] = columns[0][:1]
        operands: list[Sketch] = []
        for slot, column in enumerate(columns):
            repeats = slot > 0 and _same_lanes(column, columns[slot - 1])
            operands.append(operands[-1] if repeats else self._cheapest(column, depth - 1))
        sketch = Sketch(op, _type_of(lanes), operands)
        sketch.flags = model.flags
        for source in dict.fromkeys([lane.source for lane in lanes]):
            sketch.price -= 1 + _count_own_movements(source)
        return sketch

    def _joins(self, model: Value, source: Value) -> bool:
        """Whether a source can be done by one instruction with `model`, and may then go."""
        if not isinstance(source, Instr) or source.block is not self._root.block:
            return False
        if source.use_count > 2 * source.type.components or not is_lanewise(source):
            return False
        if _base_op(source) is not _base_op(model) or source.flags != model.flags:
            return False
        return all(
            operand.type.scalar is model.operands[slot].type.scalar
            for slot, operand in enumerate(source.operands)
        )

    def _operand_lane(self, lane: Lane, slot: int) -> Lane:
        operand = lane.source.operands[slot]
        return trace(self._constants, operand, lane.index if operand.type.length else SCALAR)

    def _in_runs(self, lanes: list[Lane], depth: int) -> Sketch:
        """A construct whose parts are as long as it pays to make them."""
        parts = []
        start = 0
        while start < len(lanes):
            part = self._longest_run(lanes[start:], len(lanes) - 1, depth)
            parts.append(part)
            start += part.type.components
        return Sketch(ops.CONSTRUCT, _type_of(lanes), parts)

    def _longest_run(self, lanes: list[Lane], limit: int, depth: int) -> Sketch:
        for length in range(min(limit, len(lanes)), 1, -1):
            run = lanes[:length]
            if run[0].source.type.length == length and whole_vector_at(run, 0):
                return existing(run[0].source)
            computed = self._computed(run, depth)
            if computed is not None and computed.price < 0:
                return computed
            if all(_wants_shuffle(lane) for lane in run):
                type = _type_of(run)
                shuffled = _from_recipe(as_shuffle(self._constants, type, run), type)
                if shuffled is not None:
                    return shuffled
        return _single(lanes[0])

    def _scalars_over_vectors(self, lanes: list[Lane]) -> Sketch | None:
        """One scalar inserted into a shuffle, or several shuffled into one vector."""
        type = self._root.type
        loose = [
            at
            for at, lane in enumerate(lanes)
            if lane.index == SCALAR and not is_known(lane.source)
        ]
        fillers = [lane for lane in lanes if lane.index != SCALAR]
        if not loose or not fillers:
            return None
        rest = [fillers[0] if at in loose else lane for at, lane in enumerate(lanes)]
        recipe = as_shuffle(self._constants, type, rest)
        if recipe is None:
            return None
        scalars = [existing(lanes[at].source) for at in loose]
        if len(loose) == 1:
            return Sketch(ops.INSERT, type, [scalars[0], _planned(recipe, type)], (loose[0],))
        vector = recipe.operands[0]
        if recipe.operands[1] is not vector:
            return None
        picks = [
            vector.type.length + loose.index(at) if at in loose else pick
            for at, pick in enumerate(recipe.literals)
        ]
        bundle = Sketch(ops.CONSTRUCT, types.vector(type.scalar, len(loose)), scalars)
        return Sketch(ops.SHUFFLE, type, [existing(vector), bundle], tuple(picks))


def _type_of(lanes: list[Lane]) -> Type:
    return types.vector(lanes[0].source.type.scalar, len(lanes))


def _base_op(value: Value) -> Op:
    return ops.FMUL if value.op is ops.SCALE else value.op


def _same_lanes(a: list[Lane], b: list[Lane]) -> bool:
    return len(a) == len(b) and all(
        lane.source is b[at].source and lane.index == b[at].index for at, lane in enumerate(a)
    )


def _is_splat(lanes: list[Lane]) -> bool:
    return _same_lanes(lanes[1:], lanes[:-1])


def _wants_shuffle(lane: Lane) -> bool:
    return lane.index != SCALAR and (lane.scalar is None or lane.scalar.use_count == 1)


def _count_own_movements(instr: Value) -> int:
    own = [each for each in instr.operands if is_movement(each) and each.use_count <= 2]
    return len(dict.fromkeys(own))


def _single(lane: Lane) -> Sketch:
    if lane.scalar is not None:
        return existing(lane.scalar)
    return Sketch(ops.EXTRACT, lane.source.type.scalar, [existing(lane.source)], (lane.index,))


def _planned(recipe: Recipe, type: Type) -> Sketch:
    if recipe.op is ops.MOV:
        return existing(recipe.operands[0])
    return Sketch(recipe.op, type, [existing(each) for each in recipe.operands], recipe.literals)


def _from_recipe(recipe: Recipe | None, type: Type) -> Sketch | None:
    return None if recipe is None else _planned(recipe, type)


REGROUP_VECTORS: Final = Pass(
    "regroup-vectors",
    FUNCTION_SCOPE,
    regroup_vectors,
    "Join scalar operations into vector ones, and narrow those that are partly used",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
