"""SLP vectorisation and narrowing: LLVM's `slp-vectorizer`, NIR's `nir_opt_vectorize`.

Each construct, insert, shuffle or extract is a seed. If its components come from the same op, that
op can run once, after the gathering, and so on up its operands. This packs scalar operations,
narrows `(construct(v, 1.0) * s).xyz` to `v * s`, and turns a tree of `&&` into `all`.

      func @f(%a: f32x2, %b: f32x2) -> f32x2 {
    -   %ax = extract %a, 0; %bx = extract %b, 0; %x = fmul %ax, %bx
    -   %ay = extract %a, 1; %by = extract %b, 1; %y = fmul %ay, %by
    -   %v: f32x2 = construct %x, %y
    +   %v = fmul %a, %b
        return %v
      }

Of a few candidates for each seed, the one that saves most instructions wins. No bit changes. Only
operations of one block with equal flags are packed, so none moves into a loop or loses precision.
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
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.candidates import (
    Candidate,
    existing,
    is_componentwise,
    moves_components,
)
from shadir.passes.opt.values.components import (
    SCALAR,
    Component,
    VectorBuild,
    as_shuffle,
    gather,
    is_pinned,
    may_reshape,
    trace,
    trace_all,
    whole_vector_at,
)

# The depth of a candidate tree. Each level may be visited again from the one above.
_MAX_DEPTH: Final = 8
_MAX_COMPONENTS: Final = 4


@PASSES.function_pass(
    "regroup-vectors",
    "SLP vectorisation: pack scalar operations into vectors, and narrow partly used ones",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
def regroup_vectors(function: Function) -> bool:
    builder = Builder(function)
    changed = False
    for instr in function.instructions():
        if instr.op is ops.EXTRACT and instr.operands[0].op is ops.EXTRACT:
            changed |= _extract_directly(builder, instr.operands[0])
        elif (moves_components(instr) or _is_reduction(instr)) and _may_shrink(instr):
            best = _Vectorizer(builder, instr).best()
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
    if not may_reshape(root) or root.type.components > _MAX_COMPONENTS or not root.type.scalar_kind:
        return False
    return any(
        (moves_components(operand) or is_componentwise(operand))
        and operand.use_count == root.operands.count(operand)
        for operand in root.operands
    )


def _extract_directly(builder: Builder, vector: Value) -> bool:
    """A vector that is extracted only to be taken apart need not be extracted."""
    if not isinstance(vector, Instr) or vector.use_count > _MAX_COMPONENTS or is_pinned(vector):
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


class _Vectorizer:
    """Builds candidates for one seed, and picks the best."""

    def __init__(self, builder: Builder, root: Instr) -> None:
        self._constants = builder.constants
        self._selects_by_scalar = builder.function.shader.version >= VERSION_1_4
        self._root = root

    def best(self) -> Candidate | None:
        root = self._root
        if root.op is ops.EXTRACT:
            candidates = [self._vectorized([trace(self._constants, root, SCALAR)], _MAX_DEPTH)]
        elif root.op is ops.AND or root.op is ops.OR:
            candidates = [self._reduced()]
        else:
            comps = trace_all(self._constants, root)
            if any(comp.source is root for comp in comps):
                return None
            candidates = [
                self._vectorized(comps, _MAX_DEPTH),
                _from_build(as_shuffle(self._constants, root.type, comps), root.type),
                self._in_runs(comps, _MAX_DEPTH),
                self._scalars_over_vectors(comps),
            ]
        best, best_saving = None, 0
        for candidate in candidates:
            saving = 0 if candidate is None else candidate.saving(root)
            if saving > best_saving:
                best, best_saving = candidate, saving
        return best

    def _reduced(self) -> Candidate | None:
        """`all` or `any` of the terms of the root."""
        root = self._root
        terms: list[Value] = []
        worklist = root.operands[::-1]
        while worklist:
            if len(terms) + len(worklist) > _MAX_COMPONENTS:
                return None
            term = worklist.pop()
            if term.op is root.op and term.use_count == 1:
                worklist.extend(term.operands[::-1])
            else:
                terms.append(term)
        vector = self._cheapest(
            [trace(self._constants, term, SCALAR) for term in terms], _MAX_DEPTH
        )
        return Candidate(ops.EVERY if root.op is ops.AND else ops.ANY, root.type, [vector])

    def _cheapest(self, comps: list[Component], depth: int) -> Candidate:
        if len(comps) == 1:
            gathered = _single(comps[0])
        else:
            type = _type_of(comps)
            build = gather(self._constants, type, comps)
            gathered = _from_build(build, type) or self._in_runs(comps, 0)
        packed = self._vectorized(comps, depth)
        return packed if packed is not None and packed.cost < gathered.cost else gathered

    def _vectorized(self, comps: list[Component], depth: int) -> Candidate | None:
        """One operation for all the components, on operands that are gathered to suit."""
        if depth == 0 or not all(
            self._is_isomorphic(comps[0].source, comp.source) for comp in comps
        ):
            return None
        if len(comps) == 1 and comps[0].index == SCALAR:
            return None
        model = comps[0].source
        columns = [
            [self._operand_component(comp, slot) for comp in comps]
            for slot in range(len(model.operands))
        ]
        op = _base_op(model)
        if len(comps) > 1 and op is ops.FMUL and _is_splat(columns[0]):
            columns.reverse()
        if len(comps) > 1 and op is ops.FMUL and _is_splat(columns[1]):
            op, columns[1] = ops.SCALE, columns[1][:1]
        if op is ops.SELECT and self._selects_by_scalar and _is_splat(columns[0]):
            columns[0] = columns[0][:1]
        operands: list[Candidate] = []
        for slot, column in enumerate(columns):
            repeats = slot > 0 and _same_components(column, columns[slot - 1])
            operands.append(operands[-1] if repeats else self._cheapest(column, depth - 1))
        candidate = Candidate(op, _type_of(comps), operands)
        candidate.flags = model.flags
        for source in dict.fromkeys([comp.source for comp in comps]):
            candidate.cost -= 1 + _count_dying_moves(source)
        return candidate

    def _is_isomorphic(self, model: Value, source: Value) -> bool:
        """Whether a source can be packed into one instruction with `model`, and then be deleted."""
        if not isinstance(source, Instr) or source.block is not self._root.block:
            return False
        if source.use_count > 2 * source.type.components or not is_componentwise(source):
            return False
        if _base_op(source) is not _base_op(model) or source.flags != model.flags:
            return False
        return all(
            operand.type.scalar is model.operands[slot].type.scalar
            for slot, operand in enumerate(source.operands)
        )

    def _operand_component(self, comp: Component, slot: int) -> Component:
        operand = comp.source.operands[slot]
        return trace(self._constants, operand, comp.index if operand.type.length else SCALAR)

    def _in_runs(self, comps: list[Component], depth: int) -> Candidate:
        """A construct of the longest runs of components that are profitable to vectorise."""
        parts = []
        start = 0
        while start < len(comps):
            part = self._longest_run(comps[start:], len(comps) - 1, depth)
            parts.append(part)
            start += part.type.components
        return Candidate(ops.CONSTRUCT, _type_of(comps), parts)

    def _longest_run(self, comps: list[Component], limit: int, depth: int) -> Candidate:
        for length in range(min(limit, len(comps)), 1, -1):
            run = comps[:length]
            if run[0].source.type.length == length and whole_vector_at(run, 0):
                return existing(run[0].source)
            packed = self._vectorized(run, depth)
            if packed is not None and packed.cost < 0:
                return packed
            if all(_wants_shuffle(comp) for comp in run):
                type = _type_of(run)
                shuffled = _from_build(as_shuffle(self._constants, type, run), type)
                if shuffled is not None:
                    return shuffled
        return _single(comps[0])

    def _scalars_over_vectors(self, comps: list[Component]) -> Candidate | None:
        """One scalar inserted into a shuffle, or several shuffled into one vector."""
        type = self._root.type
        loose = [
            at
            for at, comp in enumerate(comps)
            if comp.index == SCALAR and not is_known(comp.source)
        ]
        fillers = [comp for comp in comps if comp.index != SCALAR]
        if not loose or not fillers:
            return None
        rest = [fillers[0] if at in loose else comp for at, comp in enumerate(comps)]
        build = as_shuffle(self._constants, type, rest)
        if build is None:
            return None
        scalars = [existing(comps[at].source) for at in loose]
        if len(loose) == 1:
            return Candidate(
                ops.INSERT, type, [scalars[0], _to_candidate(build, type)], (loose[0],)
            )
        vector = build.operands[0]
        if build.operands[1] is not vector:
            return None
        picks = [
            vector.type.length + loose.index(at) if at in loose else pick
            for at, pick in enumerate(build.literals)
        ]
        bundle = Candidate(ops.CONSTRUCT, types.vector(type.scalar, len(loose)), scalars)
        return Candidate(ops.SHUFFLE, type, [existing(vector), bundle], tuple(picks))


def _type_of(comps: list[Component]) -> Type:
    return types.vector(comps[0].source.type.scalar, len(comps))


def _base_op(value: Value) -> Op:
    return ops.FMUL if value.op is ops.SCALE else value.op


def _same_components(a: list[Component], b: list[Component]) -> bool:
    return len(a) == len(b) and all(
        comp.source is b[at].source and comp.index == b[at].index for at, comp in enumerate(a)
    )


def _is_splat(comps: list[Component]) -> bool:
    return _same_components(comps[1:], comps[:-1])


def _wants_shuffle(comp: Component) -> bool:
    return comp.index != SCALAR and (comp.scalar is None or comp.scalar.use_count == 1)


def _count_dying_moves(instr: Value) -> int:
    own = [each for each in instr.operands if moves_components(each) and each.use_count <= 2]
    return len(dict.fromkeys(own))


def _single(comp: Component) -> Candidate:
    if comp.scalar is not None:
        return existing(comp.scalar)
    return Candidate(ops.EXTRACT, comp.source.type.scalar, [existing(comp.source)], (comp.index,))


def _to_candidate(build: VectorBuild, type: Type) -> Candidate:
    if build.op is ops.MOV:
        return existing(build.operands[0])
    return Candidate(build.op, type, [existing(each) for each in build.operands], build.literals)


def _from_build(build: VectorBuild | None, type: Type) -> Candidate | None:
    return None if build is None else _to_candidate(build, type)
