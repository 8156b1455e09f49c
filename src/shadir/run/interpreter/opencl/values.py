"""Handlers of the built-in functions that touch no memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np

from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.interpreter.componentwise import as_double
from shadir.run.interpreter.lanes import (
    UNSIGNED,
    DType,
    Handler,
    Lanes,
    choose,
    dtype_of,
    signed,
    stack,
    undef_lanes,
    undef_scalars,
    with_undef,
)
from shadir.run.interpreter.opencl import floats, integers
from shadir.run.layout import Layouts

_PREFIX: Final = re.compile("^(half|native|fast|s|u)_")


def function_named(name: str) -> Callable[[Sequence[Lanes]], Any] | None:
    """From operands to one array, or to two for the likes of `sincos`."""
    stem = _PREFIX.sub("", name)
    read: Callable[[Array], Array] = np.asarray
    if stem in floats.IN_DOUBLE:
        function, read = floats.IN_DOUBLE[stem], as_double
    elif stem in floats.AS_GIVEN:
        function = floats.AS_GIVEN[stem]
    elif stem in integers.FUNCTIONS:
        function, read = integers.FUNCTIONS[stem], signed if name.startswith("s_") else read
    else:
        return None
    return lambda operands: function(*[read(operand.data) for operand in operands])


def as_result(data: Array, dtype: DType, undef: Array | None) -> Lanes:
    if data.dtype.kind == "f" and dtype.kind == "u":
        data = data.astype(np.int64)
    return with_undef(data.astype(dtype), undef)


def _shuffle(*operands: Lanes) -> Lanes:
    lanes = max(operand.data.shape[1] for operand in operands)
    source, mask = stack(operands[:-1]).spread(lanes), operands[-1].spread(lanes)
    place = (mask.data % len(source.data)).astype(np.intp), np.arange(lanes)
    return with_undef(source.data[place], source.undefined[place], mask.undef)


def _select(if_clear: Lanes, if_set: Lanes, test: Lanes) -> Lanes:
    """A vector's components choose by their top bits."""
    chosen = signed(test.data) < 0 if len(test.data) > 1 else test.data != 0
    return choose(chosen, if_set, if_clear).add_undef(test.undef)


def _bitselect(*operands: Lanes) -> Lanes:
    dtype = operands[0].data.dtype
    a, b, mask = (operand.data.view(UNSIGNED[dtype.itemsize]) for operand in operands)
    return with_undef((a & ~mask | b & mask).view(dtype), undef_scalars(operands))


_FOR_ANY_TYPE: Final[dict[str, Handler]] = {
    "bitselect": _bitselect,
    "select": _select,
    "shuffle": _shuffle,
    "shuffle2": _shuffle,
    "prefetch": lambda pointer, count: None,
    **dict.fromkeys(["OpGenericCastToPtr", "OpPtrCastToGeneric"], lambda pointer: pointer),
    # Each invocation makes the whole of an asynchronous copy at once.
    "OpGroupWaitEvents": lambda scope, count, events: None,
}


def handler_of(name: str, instr: Value, layouts: Layouts) -> Handler | None:
    if name in _FOR_ANY_TYPE:
        return _FOR_ANY_TYPE[name]
    function = function_named(name)
    if function is None:
        return None
    dtype = dtype_of(instr.type, layouts)
    spread = undef_lanes if _PREFIX.sub("", name) in floats.ACROSS_COMPONENTS else undef_scalars
    return lambda *operands: as_result(function(operands), dtype, spread(operands))
