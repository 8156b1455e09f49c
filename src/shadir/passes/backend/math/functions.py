"""Math lowering: expand GLSL.std.450 and OpenCL.std into the few ops that every machine has.

NIR does this in `nir_lower_alu` and in the `lower_*` rules of `nir_opt_algebraic`. A compound op
becomes its definition in the op table, and a transcendental function a range reduction and a
polynomial. Linear algebra is left to `lower-to-scalar`; the two passes may run in either order.

No expansion branches or reads a table, so each runs as well on a vector of lanes as on one. Its
float ops get the flag `invariant`: the order of their roundings is the point, and must stay.

With `hardware`, a shader's `exp2`, `log2`, `sin` and `cos` are left for the instructions of a GPU,
and so is an `fclamp` that need not mind NaNs or the sign of zero. The C library is then left only
the error and gamma functions and the remainders of doubles.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Final

from shadir.ir import opencl_std, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.floats import FINITE, FloatRules
from shadir.ir.instructions import Instr
from shadir.ir.numeric import F16
from shadir.ir.op import BY_COMPONENT, PACKS, Op
from shadir.ir.opencl import OPENCL_SET
from shadir.ir.shader import Shader
from shadir.passes.backend.math import (
    conversions,
    doubles,
    exponentials,
    floats,
    integers,
    memory,
    special,
    trigonometry,
    vectors,
)
from shadir.passes.backend.math.controls import lower_float_controls
from shadir.passes.backend.math.expansion import (
    Componentwise,
    Expansion,
    across,
    by_component,
    expand,
)
from shadir.passes.backend.math.library import Formulas, c_function
from shadir.passes.manager.registry import PASSES

# The arithmetic that is left after this pass and `lower-to-scalar`.
MACHINE_OPS: Final = ops.named(
    "ineg iadd isub imul udiv umod sdiv srem iabs umin umax smin smax inot iand ior ixor shl ushr"
    " sshr bit_count bit_reverse find_umsb ieq ine ult ule ugt uge slt sle sgt sge not and or beq"
    " bne select mov bitcast fneg fadd fsub fmul fdiv fma sqrt rsqrt fabs floor ceil trunc"
    " round_even fmin fmax feq fne flt fle fgt fge fueq fune fult fule fugt fuge is_nan is_inf f2u"
    " f2s s2f u2f u2u s2s f2f"
)


def _from_floats_up(formulas: Formulas) -> Formulas:
    """Halves are computed as floats."""

    def widening(formula: Componentwise) -> Componentwise:
        return lambda *all: formula(*[x.to_float() if x.type is F16 else x for x in all])

    return {name: widening(formula) for name, formula in formulas.items()}


def _quick_for_floats(quick: Componentwise, precise: Componentwise) -> Componentwise:
    return lambda x, *others: (quick if x.type is types.F32 else precise)(x, *others)


_SHADERS: Final[Formulas] = {
    **_from_floats_up({**exponentials.SHADERS, **trigonometry.SHADERS}),
    **floats.SHADERS,
    **integers.SHADERS,
}
_PRECISE: Final[Formulas] = {
    **_from_floats_up({**exponentials.KERNELS, **trigonometry.KERNELS, "hypot": vectors.length}),
    **floats.KERNELS,
    **integers.KERNELS,
}
_QUICK: Final[Formulas] = {
    **exponentials.QUICK,
    **trigonometry.QUICK,
    "rsqrt": lambda x: x.do(ops.RSQRT),
}
_KERNELS: Final[Formulas] = {
    **{prefix + name: _PRECISE[name] for name in _PRECISE for prefix in ("", "half_", "native_")},
    **{"native_" + name: _quick_for_floats(_QUICK[name], _PRECISE[name]) for name in _QUICK},
}
# With `hardware` these are left too, for 32 bits, and their relatives are built from them.
HARDWARE_OPS: Final = ops.named("exp2 log2 sin cos")
_FROM_HARDWARE: Final[Formulas] = {
    "exp2": lambda x: x.do(ops.EXP2),
    "log2": lambda x: x.do(ops.LOG2),
    "sin": lambda x: x.do(ops.SIN),
    "cos": lambda x: x.do(ops.COS),
    "exp": lambda x: (x * math.log2(math.e)).do(ops.EXP2),
    "log": lambda x: x.do(ops.LOG2) * math.log(2),
    "pow": lambda x, y: (y * x.do(ops.LOG2)).do(ops.EXP2),
    "tan": lambda x: x.do(ops.SIN) / x.do(ops.COS),
}
_BY_HARDWARE: Final = {
    ops.BY_NAME[name]: by_component(each) for name, each in _from_floats_up(_FROM_HARDWARE).items()
}
_WITHOUT_LIBRARY: Final = {
    name: by_component(each) for name, each in _from_floats_up(special.KERNELS).items()
}


@PASSES.module_pass(
    "lower-math",
    "Expand mathematical functions into basic arithmetic, without branches",
    options={"hardware": False},
)
def lower_math(shader: Shader, hardware: bool = False) -> bool:
    changed, rules = lower_float_controls(shader), FloatRules(shader)
    for function in shader.functions:
        builder = Builder(function)
        for instr in function.instructions():
            if hardware and _is_left_to_hardware(instr, rules):
                continue
            if expansion := (hardware and _expansion_for_gpus(instr)) or _expansion_of(instr):
                expand(builder, instr, expansion)
                changed = True
    return changed


def _is_left_to_hardware(instr: Instr, rules: FloatRules) -> bool:
    if instr.op is ops.FCLAMP:
        return rules.freedoms(instr) & FINITE == FINITE
    return instr.op in HARDWARE_OPS and instr.type.width == 32


def _expansion_for_gpus(instr: Instr) -> Expansion | None:
    if instr.type.width > 32:
        formula = doubles.FUNCTIONS.get(c_function(instr) or "")
        return formula and by_component(formula)
    if instr.op.extended_set != OPENCL_SET:
        return _BY_HARDWARE.get(instr.op)
    row = opencl_std.row_of(instr)
    return None if row is None else _WITHOUT_LIBRARY.get(row.name)


def _expansion_of(instr: Instr) -> Expansion | None:
    op = instr.op
    if op is ops.BITCAST:
        counts = instr.type.components, instr.operands[0].type.components
        return across(vectors.bitcast) if all(counts) and counts[0] != counts[1] else None
    if op in MACHINE_OPS and not instr.decorations:
        return None
    if (convert := conversions.formula_of(instr)) is not None:
        return by_component(convert)
    row = opencl_std.row_of(instr) if op.extended_set == OPENCL_SET else op
    return None if row is None or c_function(instr) else _by_row(row)


@cache
def _by_row(op: Op) -> Expansion | None:
    name, each, whole = op.name, _SHADERS, vectors.SHADERS
    if (definition := op.definition) is not None:
        if op.traits & BY_COMPONENT:
            return by_component(definition)
        return across(lambda type, *operands: definition(*operands)) if op.traits & PACKS else None
    if op.extended_set == OPENCL_SET:
        each, whole = _KERNELS, vectors.KERNELS
        if name in memory.KERNELS:
            return lambda builder, instr: memory.KERNELS[name](builder, instr, name)
    if name in whole:
        return across(whole[name])
    return by_component(each[name]) if name in each else None
