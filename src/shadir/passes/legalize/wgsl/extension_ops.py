"""Expansion of instructions from SPIR-V's extensions, which have no row in the op table.

Counterpart: NIR's SPIR-V reader does this as it reads.

An integer dot product becomes products and sums, unless it is of two packed words of the same
signedness, which WGSL has. A replicated composite lists its parts, and hints of what to expect or
to assume are dropped. Later passes can then see through them, as widening must.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import Final

from shadir.formats.wgsl.packed_dots import SIGNED_DOT, UNSIGNED_DOT, is_packed_dot
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Instr
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import Function
from shadir.ir.types import U32, Type
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

# Whether each factor is signed. A third operand is added with saturation.
_DOTS: Final = {
    **dict.fromkeys([spv.Op.SDot, spv.Op.SDotAccSat], (True, True)),
    **dict.fromkeys([spv.Op.UDot, spv.Op.UDotAccSat], (False, False)),
    **dict.fromkeys([spv.Op.SUDot, spv.Op.SUDotAccSat], (True, False)),
}
_BYTE: Final = 8


@PASSES.function_pass(
    "expand-extension-ops",
    "Expand integer dot products and replicated composites, and drop hints",
    settles=True,
)
def expand_extension_ops(function: Function) -> bool:
    changed = False
    for instr in function.instructions():
        if instr.op.traits & PASS_THROUGH and not instr.op.extended_set:
            changed |= _expand(instr)
    return changed


def _expand(instr: Instr) -> bool:
    opcode, type, builder = instr.op.opcode, instr.type, Builder.before(instr)
    if opcode == spv.Op.AssumeTrueKHR:
        instr.remove()
    elif opcode == spv.Op.ExpectKHR:
        instr.replace_with(instr.operands[0])
    elif opcode == spv.Op.CompositeConstructReplicateEXT and type.plain and type.length:
        instr.replace_with(builder.emit(ops.CONSTRUCT, type, instr.operands * type.length))
    elif opcode in _DOTS and not is_packed_dot(instr):
        instr.replace_with(_dot(builder, instr))
    else:
        return False
    return True


def _dot(builder: Builder, instr: Instr) -> Value:
    (x, y, *addend), signs, type = instr.operands, _DOTS[instr.op.opcode], instr.type
    total: Value
    if x.type.components == 1 and signs[0] == signs[1]:
        word = types.integer(U32.width, signs[0])
        op = SIGNED_DOT if signs[0] else UNSIGNED_DOT
        total = _resized(builder, builder.emit(op, word, [x, y], instr.literals), type, signs[0])
    else:
        pairs = zip(
            _factors(builder, x, type, signs[0]), _factors(builder, y, type, signs[1]), strict=True
        )
        products: list[Value] = [builder.alu(ops.IMUL, *pair) for pair in pairs]
        total = reduce(partial(builder.alu, ops.IADD), products)
    return _saturating_sum(builder, total, addend[0], signs[0]) if addend else total


def _factors(builder: Builder, operand: Value, type: Type, is_signed: bool) -> list[Value]:
    """The components of a vector or the bytes of a word, each as the type of the result."""
    parts: list[Value]
    if operand.type.components > 1:
        parts = [part_of(builder, operand, (n,)) for n in range(operand.type.components)]
    else:
        op = ops.BITFIELD_SEXTRACT if is_signed else ops.BITFIELD_UEXTRACT
        parts = [builder.build(op, operand, n, _BYTE) for n in range(0, U32.width, _BYTE)]
    return [_resized(builder, each, type, is_signed) for each in parts]


def _resized(builder: Builder, value: Value, type: Type, is_signed: bool) -> Value:
    if value.type.width != type.width:
        wanted = types.integer(type.width, is_signed)
        value = builder.emit(ops.S2S if is_signed else ops.U2U, wanted, [value])
    return builder.convert(ops.BITCAST, value, type)


def _saturating_sum(builder: Builder, x: Value, y: Value, is_signed: bool) -> Value:
    """`y` is first limited to the room that `x` leaves."""
    if not is_signed:
        return builder.iadd(x, builder.umin(y, builder.inot(x)))
    lowest = builder.constants.integer(x.type, 1 << x.type.width - 1)
    below = builder.isub(lowest, builder.smin(x, 0))
    above = builder.isub(builder.inot(lowest), builder.smax(x, 0))
    return builder.iadd(x, builder.sclamp(y, below, above))
