"""Arithmetic, where a GPU has an instruction that is faster and still as precise as Vulkan asks."""

from __future__ import annotations

from typing import Final

from shadir.codegen.gpu.values import ThreadEmitter
from shadir.codegen.llvm import arithmetic
from shadir.codegen.llvm.function import Ref
from shadir.errors import UnsupportedError
from shadir.ir import floats, ops
from shadir.ir.instructions import Instr
from shadir.passes.backend.math.functions import HARDWARE_OPS
from shadir.passes.backend.math.library import c_function

_APPROXIMATED: Final = (ops.FDIV, ops.SQRT, ops.RSQRT)
_CONTRACTED: Final = (ops.FADD, ops.FSUB, ops.FMUL)
_EXTREMES: Final = {ops.FMIN: "minnum", ops.FMAX: "maxnum"}


def compute(v: ThreadEmitter, instr: Instr) -> list[Ref]:
    code, op, width = v.code, instr.op, instr.type.width
    if (name := c_function(instr)) is not None:
        raise UnsupportedError(f"{name} of 64-bit floats")
    if width == 32 and (op in HARDWARE_OPS or (op in _APPROXIMATED and _may_approximate(v, instr))):
        return [v.target.approximate(code, op.name, *each) for each in _by_component(v, instr)]
    if op in _EXTREMES and v.floats.freedoms(instr) & floats.FINITE == floats.FINITE:
        return [code.intrinsic(_EXTREMES[op], *each) for each in _by_component(v, instr)]
    if op is ops.FCLAMP:
        return [
            code.intrinsic("minnum", code.intrinsic("maxnum", x, low), high)
            for x, low, high in _by_component(v, instr)
        ]
    if op is ops.FMA and width == 16 and v.target.has_half_fma:
        return [code.intrinsic("fma", *each) for each in _by_component(v, instr)]
    if op in _CONTRACTED and width == 16 and _may_fuse_halves(v, instr):
        return [code.binary(f"{op.name} contract", *each) for each in _by_component(v, instr)]
    return arithmetic.compute(v, instr, v.parts)


def _may_fuse_halves(v: ThreadEmitter, instr: Instr) -> bool:
    return v.target.has_half_fma and bool(v.floats.freedoms(instr) & floats.CONTRACT)


def _may_approximate(v: ThreadEmitter, instr: Instr) -> bool:
    """OpenCL asks for its precision over the whole range, which the instructions do not have."""
    needed = floats.APPROXIMATE | floats.FINITE
    return v.floats.freedoms(instr) & needed == needed and not v.function.shader.is_kernel


def _by_component(v: ThreadEmitter, instr: Instr) -> list[tuple[Ref, ...]]:
    return list(zip(*map(v.parts, instr.operands), strict=True))
