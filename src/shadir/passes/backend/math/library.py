"""The functions of doubles that are left to the C library, which a back end calls for each lane."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final

from shadir.grammar import spv
from shadir.ir import opencl_std
from shadir.ir.edit.numbers import Number, Operand
from shadir.ir.numeric import F64
from shadir.ir.opencl import OPENCL_SET
from shadir.ir.values import Value

Formula = Callable[..., Number]
# What gives one component of each function's result, or of both its results.
Formulas = Mapping[str, Callable[..., Number | tuple[Number, Number]]]

_NAMES: Final = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod lgamma log"
    " log10 log1p log2 pow remainder sin sinh tan tanh tgamma"
)
_BY_OPCODE: Final[dict[int, str]] = {getattr(spv.OpenCl, name): name for name in _NAMES.split()}


def c_function(instr: Value) -> str | None:
    """The name of the C function that an instruction stands for. It takes and gives doubles."""
    if instr.op.extended_set != OPENCL_SET or instr.type is not F64:
        return None
    return _BY_OPCODE.get(instr.op.opcode)


def call(name: str, x: Number, *others: Operand) -> Number:
    wide = [each.to_float(F64) if isinstance(each, Number) else each for each in others]
    return x.to_float(F64).do(opencl_std.op_of(getattr(spv.OpenCl, name)), *wide)


def always(name: str) -> Formula:
    return lambda *operands: call(name, *operands)


def for_doubles(name: str, single: Formula) -> Formula:
    """The C function for doubles, and a formula for floats."""
    return lambda x, *others: call(name, x, *others) if x.type is F64 else single(x, *others)
