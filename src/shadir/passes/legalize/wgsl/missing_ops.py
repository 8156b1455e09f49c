"""Expansion of the operations that WGSL lacks, into those that it has.

Counterparts: NIR's `nir_lower_alu`, and the polyfills of Tint.

Most stay on whole vectors, so that the text remains short. `inverse` becomes one function for each
type of matrix. A test for NaN or infinity looks at the bits, because WGSL lets a compiler assume
that a comparison never meets either. So does Vulkan by default. Only where floats must be exact do
`NMin`, `NMax`, `NClamp` and the equalities spell out what a NaN does to them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.ir import compound, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.edit.numbers import numbers_of, value_of
from shadir.ir.edit.pointer_results import PAIR_OF_STORE, store_apart
from shadir.ir.floats import NO_NAN, FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.shader import Function, Shader
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES

_MAGNITUDE: Final = 0x7FFFFFFF
_INFINITY: Final = 0x7F800000
_LOW_HALF: Final = 0xFFFF
_STEPS: Final = {ops.NMIN: [ops.FMIN], ops.NMAX: [ops.FMAX], ops.NCLAMP: [ops.FMAX, ops.FMIN]}


@PASSES.module_pass("lower-missing-ops", "Expand the operations that WGSL lacks", settles=True)
def lower_missing_ops(shader: Shader) -> bool:
    inverses: dict[Type, Function] = {}
    changed, rules = False, FloatRules(shader)
    for function in shader.functions.copy():
        builder = Builder(function)
        for instr in function.instructions():
            expansion = _EXPANSIONS.get(instr.op)
            if instr.op in _WITH_NANS and not rules.freedoms(instr) & NO_NAN:
                expansion = _WITH_NANS[instr.op]
            if expansion is not None:
                result = expansion(builder.move_to_replace(instr), instr)
            elif instr.op is ops.INVERSE:
                if instr.type not in inverses:
                    inverses[instr.type] = _inverse_function(shader, instr.type)
                result = builder.move_before(instr).call(inverses[instr.type], instr.operands[0])
            else:
                if instr.op in PAIR_OF_STORE:
                    store_apart(instr)
                    changed = True
                continue
            if result is not None:
                result.name = result.name or (instr.name if result.tracked else "")
                instr.replace_with(result)
                changed = True
    return changed


def _inverse_function(shader: Shader, type: Type) -> Function:
    function = shader.add_function(f"inverse{type.length}", type)
    b, matrix = Builder(function), function.add_param(type, "m")
    columns = [numbers_of(b, b.extract(matrix, index)) for index in range(type.length)]
    inverted = [value_of(type.element_type(0), each) for each in compound.inverse(columns)]
    b.return_(b.construct(*inverted, type=type))
    return function


def _float_modulo(b: Builder, instr: Instr) -> Value:
    x, y = instr.operands
    return b.alu(ops.FSUB, x, b.alu(ops.FMUL, y, b.alu(ops.FLOOR, b.alu(ops.FDIV, x, y))))


def _signed_modulo(b: Builder, instr: Instr) -> Value:
    """The remainder, moved to the side of zero that the divisor is on."""
    type, divisor = instr.type, b.convert(ops.BITCAST, instr.operands[1], instr.type)
    zero, rest = b.constants.null(type), b.emit(ops.SREM, type, instr.operands.copy())
    sides_differ = b.alu(ops.SLT, b.alu(ops.IXOR, rest, divisor), zero)
    moves = b.alu(ops.AND, b.alu(ops.INE, rest, zero), sides_differ)
    return b.select(moves, b.alu(ops.IADD, rest, divisor), rest)


def _test_magnitude(b: Builder, x: Value, comparison: Op) -> Value:
    words = types.vector(types.U32, x.type.components)
    wide = b.convert(ops.F2F, x, types.vector(types.F32, x.type.components))
    bits = b.emit(ops.BITCAST, words, [wide])
    magnitude = b.alu(ops.IAND, bits, b.constants.integer(words, _MAGNITUDE))
    return b.alu(comparison, magnitude, b.constants.integer(words, _INFINITY))


def _classify(b: Builder, instr: Instr) -> Value | None:
    """Also `x != x` and `x == x`, which shaders use to find NaNs."""
    x, op = instr.operands[0], instr.op
    if x is not instr.operands[-1] or x.type.width > 32:
        return None
    return _test_magnitude(
        b, x, ops.IEQ if op is ops.IS_INF else ops.ULE if op is ops.FEQ else ops.UGT
    )


def _equality(b: Builder, instr: Instr) -> Value:
    """WGSL does not say whether its `!=` is ordered, and its compilers differ."""
    x, y = instr.operands
    if instr.op is ops.FUNE:
        return _classify(b, instr) or b.alu(ops.NOT, b.alu(ops.FEQ, x, y))
    differ = b.alu(ops.OR, b.alu(ops.FLT, x, y), b.alu(ops.FGT, x, y))
    return differ if instr.op is ops.FNE else b.alu(ops.NOT, differ)


def _preferring_numbers(b: Builder, instr: Instr) -> Value | None:
    if instr.type.width > 32:
        return None
    result, *limits = instr.operands
    for op, limit in zip(_STEPS[instr.op], limits, strict=True):
        usual: Value = b.alu(op, result, limit)
        for doubtful, other in ((limit, result), (result, limit)):
            usual = b.select(_test_magnitude(b, doubtful, ops.UGT), other, usual)
        result = usual
    return result


def _select(b: Builder, instr: Instr) -> Value | None:
    """WGSL selects only scalars and vectors."""
    if instr.type.components or not instr.type.plain:
        return None
    branch = b.emit_if(instr.operands[0])
    for index, arm in enumerate(branch.blocks):
        b.at_end(arm).exit(branch.merge, [instr.operands[1 + index]])
    return branch.merge.add_param(instr.type)


def _outer_product(b: Builder, instr: Instr) -> Value:
    column, row = instr.operands
    factors = [part_of(b, row, (index,)) for index in range(row.type.length)]
    return b.construct(*[b.alu(ops.SCALE, column, each) for each in factors], type=instr.type)


def _scalar_geometry(b: Builder, instr: Instr) -> Value | None:
    """WGSL has these for vectors alone."""
    if instr.type.components > 1:
        return None
    assert instr.op.definition is not None
    return value_of(instr.type, instr.op.definition(*[numbers_of(b, x) for x in instr.operands]))


def _of_three(b: Builder, instr: Instr) -> Value:
    kind, which = instr.op.name[0], instr.op.name[1:4]
    x, y, z = instr.operands

    def pick(name: str, first: Value, second: Value) -> Value:
        return b.emit(ops.BY_NAME[kind + name], instr.type, [first, second])

    if which != "mid":
        return pick(which, pick(which, x, y), z)
    return pick("max", pick("min", pick("max", x, y), z), pick("min", x, y))


def _with_carry(b: Builder, instr: Instr) -> Value:
    x, y = instr.operands
    adds = instr.op is ops.IADD_CARRY
    result = b.alu(ops.IADD if adds else ops.ISUB, x, y)
    carries = b.alu(ops.ULT, result, x) if adds else b.alu(ops.ULT, x, y)
    carry = b.select(carries, b.constants.integer(x.type, 1), b.constants.null(x.type))
    return b.construct(result, carry, type=instr.type)


def _extended_product(b: Builder, instr: Instr) -> Value | None:
    """Long multiplication in two digits of 16 bits, of which only the high ones have signs."""
    x, y = instr.operands
    if x.type.width != 32:
        return None
    mask, half = b.constants.integer(x.type, _LOW_HALF), b.constants.integer(x.type, 16)
    shift = ops.SSHR if instr.op is ops.SMUL_EXTENDED else ops.USHR
    low_x, low_y = b.alu(ops.IAND, x, mask), b.alu(ops.IAND, y, mask)
    high_x, high_y = b.alu(shift, x, half), b.alu(shift, y, half)
    carry = b.alu(ops.USHR, b.alu(ops.IMUL, low_x, low_y), half)
    first = b.alu(ops.IADD, b.alu(ops.IMUL, high_x, low_y), carry)
    second = b.alu(ops.IADD, b.alu(ops.IMUL, high_y, low_x), b.alu(ops.IAND, first, mask))
    carries = b.alu(ops.IADD, b.alu(shift, first, half), b.alu(shift, second, half))
    high = b.alu(ops.IADD, b.alu(ops.IMUL, high_x, high_y), carries)
    return b.construct(b.alu(ops.IMUL, x, y), high, type=instr.type)


def _derivative(b: Builder, instr: Instr) -> Value | None:
    """WGSL has them for `f32` alone."""
    if instr.type.width != 16:
        return None
    wide = b.emit(ops.F2F, types.vector(types.F32, instr.type.components), [instr.operands[0]])
    return b.emit(ops.F2F, instr.type, [b.alu(instr.op, wide)])


# It gives None if WGSL has the operation at these types.
_Expansion = Callable[[Builder, Instr], Value | None]
_WITH_NANS: Final[dict[Op, _Expansion]] = {
    **dict.fromkeys(ops.named("fne fune fueq"), _equality),
    **dict.fromkeys(_STEPS, _preferring_numbers),
}
_EXPANSIONS: Final[dict[Op, _Expansion]] = {
    ops.FMOD: _float_modulo,
    ops.SMOD: _signed_modulo,
    ops.SELECT: _select,
    ops.OUTER_PRODUCT: _outer_product,
    **dict.fromkeys(ops.named("is_nan is_inf fune feq"), _classify),
    **dict.fromkeys(ops.named("normalize face_forward reflect refract"), _scalar_geometry),
    **dict.fromkeys(ops.named("fmin3 umin3 smin3 fmax3 umax3 smax3 fmid3 umid3 smid3"), _of_three),
    **dict.fromkeys(ops.named("iadd_carry isub_borrow"), _with_carry),
    **dict.fromkeys(ops.named("umul_extended smul_extended"), _extended_product),
    **{op: _derivative for op in ops.ALL if op.name.startswith(("dpd", "fwidth"))},
}
