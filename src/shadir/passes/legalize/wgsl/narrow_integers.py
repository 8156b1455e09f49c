"""Widening of 8- and 16-bit integers to 32 bits: NIR's `nir_lower_bit_size`, for all their uses.

A wide value holds its narrow one extended as its type says: by its sign if that is signed, and
otherwise by zeros. An operation that reads its operands the other way extends them anew, and one
that may leave other bits above the width is followed by a mask or a sign extension. Variables grow
with their values, except for buffers, which `lower-buffer-layouts` is run on first.

Bitcasts that regroup narrow numbers, halves included, become shifts and packing.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.layout import BUFFER_MODES
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.arithmetic import to_signed
from shadir.ir.constants import ConstantPool
from shadir.ir.control import Switch
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Instr
from shadir.ir.inventory import Inventory
from shadir.ir.op import BY_COMPONENT, CONVERTS, PASS_THROUGH, SIGNED
from shadir.ir.shader import Shader
from shadir.ir.types import U32, ArrayType, Member, PointerType, StructType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.legalize.wgsl.bits import from_word, pack
from shadir.passes.legalize.wgsl.buffer_layouts import lower_buffer_layouts
from shadir.passes.legalize.wgsl.narrow_arithmetic import allow_narrow_arithmetic
from shadir.passes.manager.registry import PASSES

_WIDE: Final = U32.width
_NARROW: Final = frozenset([spv.Capability.Int8, spv.Capability.Int16, spv.Capability.Float16])
_HOST_MODES: Final = (*BUFFER_MODES, spv.StorageClass.PushConstant)
# The low bits of the result follow from those of the operands alone.
_WRAPPING: Final = ops.named("""
    ineg iadd isub imul inot shl bitfield_insert bitfield_sextract bitfield_uextract
    group_iadd group_imul group_iand group_ior group_ixor""")
# The result is extended as the operands are.
_BITWISE: Final = ops.named("iand ior ixor")
_KEEPING: Final = _BITWISE | ops.named("""
    udiv umod ushr umin umax uclamp srem smod sshr smin smax sclamp isign u2u s2s""")
_MOVES: Final = ops.named("""
    mov select group_broadcast group_broadcast_first group_shuffle group_shuffle_xor
    group_shuffle_up group_shuffle_down quad_broadcast quad_swap""")
_NEEDS_WIDTH: Final = ops.named("""
    bit_reverse iadd_carry isub_borrow umul_extended smul_extended frexp frexp_store
    group_smin group_umin group_smax group_umax""")


@PASSES.module_pass(
    "widen-narrow-integers",
    "Compute with 8- and 16-bit integers in 32 bits",
    follow_up=["simplify", "dce"],
    settles=True,
)
def widen_narrow_integers(shader: Shader) -> bool:
    changed = allow_narrow_arithmetic(shader)
    if _NARROW.isdisjoint(shader.capabilities):
        return changed
    widening = _Widening(shader)
    used = [each for each in shader.variables if each.use_count and each.mode in _HOST_MODES]
    for block in used:
        if widening.type(block.data_type) is not block.data_type:
            if block.mode not in BUFFER_MODES:
                raise NotExpressible("push constants", block)
            changed |= lower_buffer_layouts(shader)
    for function in shader.functions:
        for bitcast in function.instructions_of(ops.BITCAST):
            changed |= _regroup(bitcast)
    return widening.run() or changed


def _is_narrow(type: Type) -> bool:
    return type.scalar_kind == types.INT_KIND and type.width < _WIDE


def _regroup(bitcast: Instr) -> bool:
    (source,), type = bitcast.operands, bitcast.type
    widths = source.type.width, type.width
    if not 0 < min(widths) < _WIDE or max(widths) > _WIDE:
        return False
    if widths[0] == widths[1] and source.type.scalar_kind == type.scalar_kind:
        return False
    builder, count = Builder.before(bitcast), source.type.components
    scalars = [part_of(builder, source, (n,)) for n in range(count)] if count > 1 else [source]
    step, parts = max(widths) // widths[0], list[Value]()
    for first in range(0, count, step):
        word = pack(builder, scalars[first : first + step])
        for shift in range(0, max(widths), type.width):
            amount = builder.constants.integer(U32, shift)
            low = builder.alu(ops.USHR, word, amount) if shift else word
            parts.append(from_word(builder, low, type.scalar))
    bitcast.replace_with(builder.emit(ops.CONSTRUCT, type, parts) if len(parts) > 1 else parts[0])
    return True


class _Widening:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._pool = shader.constants
        self._types: dict[Type, Type] = {}
        self._constants: dict[Value, Value] = {}

    def type(self, old: Type) -> Type:
        new = self._types.get(old)
        if new is None:
            new = self._types[old] = self._widened(old)
        return new

    def _widened(self, old: Type) -> Type:
        if _is_narrow(old):
            return types.vector(types.integer(_WIDE, old.signed), old.components)
        if isinstance(old, PointerType) and not old.plain and old.mode not in _HOST_MODES:
            return types.pointer(self.type(old.pointee), old.mode, old.stride)
        if isinstance(old, ArrayType) and self.type(old.element) is not old.element:
            if old.spec_length is not None:
                return self._pool.spec_array(self.type(old.element), old.spec_length)
            return types.array(self.type(old.element), old.length)
        if isinstance(old, StructType) and any(
            self.type(m.type) is not m.type for m in old.members
        ):
            bare = types.without_layout(old)
            if bare is not old:
                return self.type(bare)
            new = StructType(old.name)
            new.decorations = old.decorations
            return new.define(
                [Member(self.type(m.type), m.name, m.decorations) for m in old.members]
            )
        return old

    def _constant(self, old: Value) -> Value:
        type = self.type(old.type)
        if old.tracked or type is old.type:
            return old
        if old.op is ops.UNDEF:
            return self._pool.undef(type)
        if not isinstance(old, Constant):
            raise NotExpressible(f"specialisation constant of type {old.type!r}")
        if type.components == 1:
            return self._pool.integer(type, old.signed if type.signed else old.bits)
        if old not in self._constants:
            parts = [self._constant(each) for each in old.operands]
            self._constants[old] = (
                self._pool.composite(type, parts) if parts else self._pool.null(type)
            )
        return self._constants[old]

    def run(self) -> bool:
        inventory = Inventory(self._shader)
        found = [each for each in inventory.nodes if isinstance(each, Type)]
        narrow = {each for each in found if self.type(each) is not each}
        if not narrow:
            return False
        work = [
            (holder, holder.type, [each.type for each in holder.operands])
            for holder in inventory.holders
            if holder.type in narrow or any(each.type in narrow for each in holder.operands)
        ]
        for holder, type, _ in work:
            holder.type = self.type(type)
            if isinstance(holder, Variable):
                holder.data_type = self.type(holder.data_type)
                holder.initializer = holder.initializer and self._constant(holder.initializer)
            elif isinstance(holder, Instr):
                holder.set_operands([self._constant(each) for each in holder.operands])
        for holder, type, operand_types in work:
            if isinstance(holder, Instr):
                _adjust(holder, type, operand_types)
        return bool(work)


def _adjust(instr: Instr, type: Type, operand_types: list[Type]) -> None:
    """Make an instruction, whose types are now wide, compute what it did."""
    op = instr.op
    if op.traits & PASS_THROUGH and not op.is_non_semantic:
        raise NotExpressible(f"operation {op.name}", instr)
    if op in _NEEDS_WIDTH:
        raise NotExpressible(f"operation {op.name} on 8- or 16-bit integers", instr)
    if isinstance(instr, Switch) and operand_types[0].signed:
        for case in instr.cases:
            case.values = [to_signed(operand_types[0].width, n) % (1 << _WIDE) for n in case.values]
    if op is ops.RELAYOUT and instr.type is instr.operands[0].type:
        instr.op = ops.MOV
    if (op is not ops.BITCAST and not op.traits & BY_COMPONENT) or op in _MOVES:
        return
    instr.flags &= ~flags.NO_WRAP
    builder, signed = Builder.before(instr), op.traits & SIGNED != 0
    if op in _BITWISE or op is ops.BITCAST:
        signed = type.signed
    elif op is ops.IEQ or op is ops.INE:
        signed = operand_types[0].signed
    if op not in _WRAPPING:
        for index, own in enumerate(operand_types):
            if _is_narrow(own) and own.signed != signed:
                instr.set_operand(
                    index, _extended(builder, instr.operands[index], own.width, signed)
                )
    is_cut = op.traits & CONVERTS != 0 and operand_types[0].width > type.width
    is_extended = (op in _KEEPING or op is ops.BITCAST) and signed == type.signed and not is_cut
    if op in (ops.U2U, ops.S2S, ops.BITCAST) and instr.operands[0].type.width == instr.type.width:
        instr.op = ops.MOV if instr.operands[0].type is instr.type else ops.BITCAST
    if _is_narrow(type) and not is_extended:
        copy = builder.emit(instr.op, instr.type, instr.operands.copy(), instr.literals)
        result = _extended(builder, copy, type.width, type.signed)
        result.name = instr.name
        instr.replace_with(result)


def _extended(builder: Builder, value: Value, width: int, signed: bool) -> Value:
    pool = builder.constants
    if value.op is ops.BITFIELD_SEXTRACT and value.operands[1:] == _field(pool, width):
        value = value.operands[0]
    if not signed:
        return builder.alu(ops.IAND, value, pool.integer(value.type, (1 << width) - 1))
    return builder.emit(ops.BITFIELD_SEXTRACT, value.type, [value, *_field(pool, width)])


def _field(pool: ConstantPool, width: int) -> list[Value]:
    return [pool.integer(U32, 0), pool.integer(U32, width)]
