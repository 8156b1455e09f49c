"""The rows of OpenCL.std, apart from the op table because only kernels need them.

Their instructions are stored as pass-through ops. One that has its row's signature has that row's
effects too; any other may do anything. None is speculated, as passes cannot tell what they cost.

The signatures leave lengths free, since translators give a scalar to serve a whole vector.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import numbers, spv
from shadir.ir import compound
from shadir.ir.op import ANYTHING, BY_COMPONENT, NO_SPECULATE, WRITES, Op, pass_through
from shadir.ir.opencl import OPENCL_SET
from shadir.ir.typecheck import signature_error
from shadir.ir.values import Value

_ROWS: Final[dict[int, Op]] = {}


def _rows(signature: str, traits: int, names: str, prefixes: str = "") -> None:
    for name in [f"{prefix}{name}" for name in names.split() for prefix in prefixes.split("|")]:
        opcode = numbers(spv.OpenCl)[name]
        _ROWS[opcode] = Op(name, opcode, traits | NO_SPECULATE, OPENCL_SET, signature)


# fmt: off
_rows("floats: floats", BY_COMPONENT,
      "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cosh cospi degrees erf erfc"
      " expm1 fabs floor lgamma log1p logb radians rint round sign sinh sinpi tanh tanpi tgamma trunc")
_rows("floats: floats", BY_COMPONENT, "cos exp exp2 exp10 log log2 log10 rsqrt sin sqrt tan", "|half_|native_")
_rows("floats: floats", BY_COMPONENT, "recip", "half_|native_")
_rows("floats: floats floats", BY_COMPONENT,
      "atan2 atan2pi copysign fdim fmax fmax_common fmin fmin_common fmod hypot maxmag minmag"
      " nextafter pow powr remainder step")
_rows("floats: floats floats", BY_COMPONENT, "divide powr", "half_|native_")
_rows("floats: floats floats floats", BY_COMPONENT, "fclamp fma mad mix smoothstep")
_rows("floats: floats ints", BY_COMPONENT, "ldexp pown rootn")
_rows("floats: ints", BY_COMPONENT, "nan")
_rows("ints: floats", BY_COMPONENT, "ilogb")
# These write just what their last operand points to.
_rows("floats: floats pointer", BY_COMPONENT | WRITES, "fract frexp lgamma_r modf sincos")
_rows("floats: floats floats pointer", BY_COMPONENT | WRITES, "remquo")

_rows("ints: ints", BY_COMPONENT, "clz ctz popcount s_abs u_abs")
_rows("ints: ints ints", BY_COMPONENT, "rotate")
_rows("ints: ints ints", BY_COMPONENT, "abs_diff add_sat hadd max min mul24 mul_hi rhadd sub_sat upsample", "s_|u_")
_rows("ints: ints ints ints", BY_COMPONENT, "clamp mad24 mad_hi mad_sat", "s_|u_")
_rows("numbers: same same same", BY_COMPONENT, "bitselect")

_rows("float: results", 0, "length", "|fast_")
_rows("float: results first", 0, "distance", "|fast_")
_rows("floats: same", 0, "normalize", "|fast_")
_rows("float_vector: same same", 0, "cross")
_rows("numbers: same same ints", 0, "select")
_rows("numbers: numbers ints", 0, "shuffle")
_rows("numbers: numbers first ints", 0, "shuffle2")

# These reach beyond what their pointers point to.
_rows("numbers: int pointer; l", ANYTHING, "vloadn vload_halfn vloada_halfn")
_rows("float: int pointer", ANYTHING, "vload_half")
_rows("void: numbers int pointer", ANYTHING, "vstoren vstore_half vstore_halfn vstorea_halfn")
_rows("void: floats int pointer; l", ANYTHING, "vstore_half_r vstore_halfn_r vstorea_halfn_r")
_rows("void: pointer int", ANYTHING, "prefetch")
_rows("int: pointer; *i", ANYTHING, "printf")
# fmt: on

# Those that are defined as a shader's are.
for _name in ("degrees", "frexp", "modf", "radians", "smoothstep", "step"):
    _ROWS[numbers(spv.OpenCl)[_name]].definition = getattr(compound, _name)


def row_of(instr: Value) -> Op | None:
    """The row of an instruction of OpenCL.std, unless its types are not those of the signature."""
    row = _ROWS.get(instr.op.opcode)
    if row is None or row.signature is None or signature_error(row.signature, instr):
        return None
    return row


def op_of(opcode: int) -> Op:
    """The op of an instruction that has its row's signature."""
    return pass_through(opcode, OPENCL_SET, _ROWS[opcode].traits & ANYTHING)
