"""Loads and stores. With bounds checks, one that is out of bounds gives zeros, or is dropped.

A vector moves in one access that states its alignment, which LLVM splits where it must. A GPU traps
at an address that is less aligned than that, so a pointer which is counts as out of bounds.

A physical pointer is a device address. It is in bounds if the host's table of the heap holds it.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.codegen.gpu.abi import MAX_BUFFER
from shadir.codegen.gpu.arguments import MemoryRegion
from shadir.codegen.gpu.offsets import LinearSum, as_product
from shadir.codegen.gpu.storage import is_physical
from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.gpu.writer import GLOBAL, SHARED, pointer_in, zero
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I32, I64, LLVMType, integer, scalar_types
from shadir.grammar import spv
from shadir.ir import flags, intrinsics, ops
from shadir.ir.derefs import variable_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Value
from shadir.passes.backend.pointers import REGION_SHIFT

Access = spv.MemoryAccess

_THROUGH_POINTERS: Final = (
    intrinsics.LOAD_REGION,
    intrinsics.STORE_REGION,
    intrinsics.ATOMIC_REGION,
)
_SEEN_BY_OTHERS: Final = (
    Access.MakePointerAvailable | Access.MakePointerVisible | Access.NonPrivatePointer
)
_INVARIANT: Final = ", !invariant.load !{{}}"


class GuardedPointer(NamedTuple):
    """An access goes to `pointer`, if it is `valid`."""

    pointer: Ref
    valid: Ref
    align: int


def _region_of(v: ThreadEmitter, root: Value, pointer: Value) -> MemoryRegion:
    variable = variable_of(root)
    if variable is None:
        return v.storage.region_at(v.one(pointer))
    is_element = root.op is ops.DEREF_ELEMENT
    return v.storage.region(variable, v.one(root.operands[1]) if is_element else zero(I64))


def _is_aligned(v: ThreadEmitter, offset: Ref, align: int) -> Ref:
    return v.code.compare("eq", v.code.binary("and", offset, align - 1), 0)


def _locate_physical(v: ThreadEmitter, address: Ref, size: int, align: int) -> GuardedPointer:
    code, valid = v.code, v.active
    if v.checked:
        is_held = v.storage.arguments.heap().holds(address, size)
        valid = code.both(valid, code.both(is_held, _is_aligned(v, address, align)))
    return GuardedPointer(code.cast("inttoptr", address, pointer_in(GLOBAL)), valid, align)


def locate(v: ThreadEmitter, access: Instr, size: int, align: int) -> GuardedPointer:
    code, root, valid = v.code, access.operands[0], v.active
    if is_physical(root):
        address = code.binary("add", v.one(access.operands[1]), intrinsics.literal(access, "base"))
        return _locate_physical(v, address, size, align)
    piece, offset = v.storage.piece(access), v.one(access.operands[1])
    region, skipped = piece or (_region_of(v, root, access.operands[1]), 0)
    base, align = intrinsics.literal(access, "base") - skipped, min(align, region.align)
    if variable_of(root) is None:
        offset = code.resize(offset, integer(REGION_SHIFT))
    if v.checks(variable_of(root)):
        count = _valid_offsets(v, region.size, base, intrinsics.literal(access, "range"), size)
        if variable_of(root) is None:
            valid = code.both(valid, code.compare("ult", offset, count))
        else:
            valid = code.both(valid, _is_below(v, access.operands[1], count))
        if access.op in _THROUGH_POINTERS or align > intrinsics.literal(access, "align"):
            valid = code.both(valid, _is_aligned(v, code.binary("add", offset, base), align))
    # No region is longer than 32 bits can say, and AMD adds such an offset for free.
    offset = code.resize(offset, I32)
    if piece is not None and align >= I32.size:
        # LLVM can index registers only by a number of elements.
        index = code.binary("lshr", code.binary("add", offset, base), 2)
        pointer = code.pure(region.start.type, "getelementptr i32, {0}, {1}", region.start, index)
    elif access in v.anchored and variable_of(root) and region.start.type is pointer_in(GLOBAL):
        anchor, before = v.anchored[access]
        pointer = code.at(code.at(region.start, _sum(v, anchor)), base - before)
    else:
        pointer = code.at(code.at(region.start, offset), base)
    return GuardedPointer(pointer, valid, align)


def _sum(v: ThreadEmitter, sum: LinearSum) -> Ref:
    code, total = v.code, zero(I32)
    for term, factor in sum.terms:
        total = code.binary("add", total, code.binary("mul", code.resize(v.one(term), I32), factor))
    return code.binary("add", total, sum.constant)


def _valid_offsets(v: ThreadEmitter, end: Ref, base: int, reach: int, size: int) -> Ref:
    """In 32 bits, which is all that a GPU's ALU has."""
    end = v.code.resize(end, I32)
    if reach:
        end = v.code.intrinsic("umin", end, constant(I32, base + reach))
    return v.code.intrinsic("usub.sat", end, constant(I32, base + size - 1))


def _is_below(v: ThreadEmitter, offset: Value, count: Ref) -> Ref:
    """Where the offset is an index of 32 bits times a stride, the index is compared."""
    code, (wide, stride) = v.code, as_product(offset) or (offset, 1)
    is_extended = wide.op is ops.U2U and (wide.operands[0].type.width, wide.type.width) == (32, 64)
    if is_extended and 0 < stride <= MAX_BUFFER:
        length = code.binary("udiv", code.binary("add", count, stride - 1), stride)
        return code.compare("ult", v.one(wide.operands[0]), length)
    return code.compare("ult", v.one(offset), code.resize(count, v.one(offset).type))


def _data(instr: Instr) -> LLVMType:
    types = scalar_types(intrinsics.data_type(instr))
    return types[0].times(len(types)) if len(types) > 1 else types[0]


def _volatility(instr: Instr, pointer: Ref) -> str:
    """Both vendors' volatile accesses pass by the caches that are not coherent."""
    is_coherent = intrinsics.literal(instr, "access") & _SEEN_BY_OTHERS
    is_cached = pointer.type is not pointer_in(SHARED)
    return " volatile" if instr.flags & flags.PINNED or (is_coherent and is_cached) else ""


def load(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    code, type = v.code, _data(instr)
    pointer, valid, align = locate(v, instr, type.size, intrinsics.literal(instr, "align"))
    is_global, volatile = pointer.type is pointer_in(GLOBAL), _volatility(instr, pointer)
    template = f"load{volatile} {type}, {{0}}, align {align}"
    template += _INVARIANT * (instr.op.pure and is_global and not volatile)
    (whole,) = code.guarded(valid, lambda: [code.read(type, template, pointer)])
    if v.checked and not is_global:
        # What was never written is LLVM's `undef`, which could pass a check and then change.
        whole = code.pure(type, "freeze {0}", whole)
    return [code.element(whole, index) for index in range(type.length or 1)]


def store(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    code, type = v.code, _data(instr)
    pointer, valid, align = locate(v, instr, type.size, intrinsics.literal(instr, "align"))
    v.storage.note_write(instr.operands[0])
    parts = v.parts(intrinsics.operand(instr, "value"))
    whole = zero(type) if type.length else parts[0]
    for index in range(type.length):
        whole = code.pure(type, f"insertelement {{0}}, {{1}}, i32 {index}", whole, parts[index])

    def write() -> list[Ref]:
        code.do(f"store{_volatility(instr, pointer)} {{0}}, {{1}}, align {align}", whole, pointer)
        return []

    return code.guarded(valid, write)


def size(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    root = instr.operands[0]
    return [v.code.resize(_region_of(v, root, root).size, I32)]
