"""Swizzle sinking: compute on whole vectors and swizzle once. Akin to LLVM's `vector-combine`.

    a.xyz * b.xyz + c.xyz   ->   (a * b + c).xyz
    mat3(m) * v             ->   (mat3x4(m) * v).xyz

Nothing reads the extra components, and only operations that cannot fault get them. A driver drops
them again when it splits vectors into scalars, so this only shortens the SPIR-V.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import MATRIX_KIND, Type
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.candidates import (
    Candidate,
    existing,
    is_componentwise,
    moves_components,
    tolerates_undef,
)
from shadir.passes.opt.values.components import is_pinned, may_reshape
from shadir.passes.opt.values.peephole import remove_with_operands
from shadir.passes.opt.values.splats import splat_of

_MAX_DEPTH: Final = 8
_MAX_TRIED: Final = 4


@PASSES.function_pass(
    "widen-vectors",
    "Swizzle sinking: compute on whole vectors where that saves shuffles",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
def widen_vectors(function: Function) -> bool:
    builder = Builder(function)
    changed = False
    # Backwards, so that a tree of operations is met at its root.
    for instr in reversed(function.instructions()):
        if instr.op is ops.CONSTRUCT and instr.type.kind == MATRIX_KIND:
            changed |= _keep_rows(builder, instr)
        if not _may_widen(instr):
            continue
        found = _find_swizzles(instr, instr, _MAX_DEPTH, [])
        for swizzle in found:
            # One swizzle must remain at the end, unless its user absorbs it.
            absorbed = _is_absorbed(instr, swizzle)
            if len(found) == 1 and not absorbed:
                break
            candidate = _VectorWidener(builder.constants, instr, swizzle).candidate()
            if candidate.cost <= absorbed and candidate.saving(instr) + absorbed > 0:
                candidate.replace(builder, instr)
                changed = True
                break
    return changed


def _keep_rows(builder: Builder, matrix: Instr) -> bool:
    """Multiply by whole columns and pick from the products, if there are fewer of those."""
    model = matrix.operands[0]
    for column in matrix.operands:
        if column.use_count > 1 or not _is_swizzle(column) or column.literals != model.literals:
            return False
        if column.operands[0].type is not model.operands[0].type:
            return False
    products = matrix.users()
    if not 0 < len(products) < len(matrix.operands) or not may_reshape(matrix):
        return False
    if any(each.op is not ops.MATRIX_TIMES_VECTOR or is_pinned(each) for each in products):
        return False
    columns = [column.operands[0] for column in matrix.operands]
    type, picks = columns[0].type, model.literals
    whole = builder.move_to_replace(matrix).construct(
        *columns, type=types.matrix(type, len(columns))
    )
    for product in products:
        wide = builder.move_to_replace(product).emit(product.op, type, [whole, product.operands[1]])
        product.replace_uses(builder.shuffle(wide, wide, *picks))
        remove_with_operands(product)
    return True


def _may_widen(value: Value) -> bool:
    return is_componentwise(value) and tolerates_undef(value)


def _is_broadcast(instr: Value, slot: int) -> bool:
    """Whether an operand is the one scalar of a `scale`, or of a `select` of vectors."""
    return instr.type.length > instr.operands[slot].type.length


def _is_inner(value: Value, root: Instr) -> bool:
    owned = isinstance(value, Instr) and value.use_count == 1 and value.block is root.block
    return owned and _may_widen(value)


def _is_swizzle(value: Value) -> bool:
    """Whether an instruction picks some components of one vector, each at most once."""
    if value.op is not ops.SHUFFLE and not (value.op is ops.EXTRACT and moves_components(value)):
        return False
    count, taken = value.operands[0].type.length, 0
    for pick in value.literals:
        if pick >= count or taken >> pick & 1:
            return False
        taken |= 1 << pick
    return not is_pinned(value)


def _find_swizzles(instr: Value, root: Instr, depth: int, found: list[Value]) -> list[Value]:
    """Append the swizzles under an instruction that widening could make needless."""
    for operand in instr.operands:
        if operand.type.components != root.type.components or len(found) == _MAX_TRIED:
            continue
        if operand.use_count == 1 and _is_swizzle(operand):
            found.append(operand)
        elif depth and _is_inner(operand, root):
            _find_swizzles(operand, root, depth - 1, found)
    return found


def _is_absorbed(root: Instr, swizzle: Value) -> bool:
    """Whether the final swizzle will merge with its user, as `construct(v.xyz, s)` does."""
    if root.use_count != 1:
        return False
    user = root.users()[0]
    if user.op is ops.SHUFFLE:
        return not is_pinned(user)
    if user.op is not ops.CONSTRUCT or user.type.components != swizzle.operands[0].type.length:
        return False
    in_place = swizzle.literals == tuple(range(user.type.components - 1))
    return in_place and user.operands[0] is root and not is_pinned(user)


class _VectorWidener:
    def __init__(self, constants: ConstantPool, root: Instr, swizzle: Value) -> None:
        self._constants = constants
        self._root = root
        self._picks = swizzle.literals
        self._length = swizzle.operands[0].type.length
        # For each wide component, the narrow one that it holds. Any will do for the extra ones.
        self._spread = tuple(
            [self._picks.index(at) if at in self._picks else 0 for at in range(self._length)]
        )

    def candidate(self) -> Candidate:
        wide, type = self._operation(self._root, _MAX_DEPTH), self._root.type
        if type.components == 1:
            return Candidate(ops.EXTRACT, type, [wide], self._picks)
        return Candidate(ops.SHUFFLE, type, [wide, wide], self._picks)

    def _wide_type(self, value: Value) -> Type:
        return types.vector(value.type.scalar, self._length)

    def _operation(self, instr: Value, depth: int) -> Candidate:
        operands = [
            existing(operand) if _is_broadcast(instr, slot) else self._widened(operand, depth)
            for slot, operand in enumerate(instr.operands)
        ]
        candidate = Candidate(instr.op, self._wide_type(instr), operands)
        candidate.flags = instr.flags
        candidate.cost -= 1
        return candidate

    def _widened(self, value: Value, depth: int) -> Candidate:
        type = self._wide_type(value)
        if _is_swizzle(value) and value.literals == self._picks and value.operands[0].type is type:
            source = existing(value.operands[0])
            source.cost = -1 if value.use_count == 1 else 0
            return source
        if value.op is ops.CONSTANT:
            elements = value.operands or [value]
            return existing(self._constants.composite(type, [elements[at] for at in self._spread]))
        scalar = splat_of(value) if value.type.length else value
        if scalar is not None:
            padded = Candidate(ops.CONSTRUCT, type, [existing(scalar)] * self._length)
        elif value.op is ops.SHUFFLE and not is_pinned(value):
            picks = tuple([value.literals[at] for at in self._spread])
            padded = Candidate(
                ops.SHUFFLE, type, [existing(each) for each in value.operands], picks
            )
        else:
            padded = Candidate(ops.SHUFFLE, type, [existing(value)] * 2, self._spread)
        if value.use_count == 1 and value.type.length and (scalar or value.op is ops.SHUFFLE):
            padded.cost -= 1
        if depth and _is_inner(value, self._root):
            computed = self._operation(value, depth - 1)
            return computed if computed.cost <= padded.cost else padded
        return padded
