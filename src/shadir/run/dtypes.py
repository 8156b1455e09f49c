"""Refuses an array whose bytes a shader would read as numbers of another kind."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Final

import numpy as np

from shadir.errors import UsageError
from shadir.ir.types import PointerType, SequenceType, StructType, Type
from shadir.run.layout import FLOAT_CODES, code_of, size_of
from shadir.run.narrow_floats import is_narrow_dtype, narrow_float_of

# What kind of number it is, and its size in bytes. The sign of an integer does not count.
Scalar = tuple[str, int]
_KINDS: Final = ("integers", "floats")

# What NumPy makes of Python's numbers unasked.
_DEFAULT_SIZE: Final = 8
# Each call of a program repeats the checks of the last.
_KEPT_CHECKS: Final = 256


@lru_cache(_KEPT_CHECKS)
def check_plain(dtype: np.dtype[Any], label: str) -> None:
    fields = list(_fields(dtype))
    if any(field.kind not in "biufcV" for field in fields):
        raise UsageError(f"{label} cannot take an array of type {dtype}")
    if not all(field.isnative for field in fields):
        raise UsageError(f"{label} takes numbers in this machine's byte order, not {dtype}")


@lru_cache(_KEPT_CHECKS)
def check_scalars(dtype: np.dtype[Any], types: tuple[Type, ...], label: str) -> None:
    """Memory that holds these types takes an array of any of their scalars, or raw bytes."""
    fields = list(_fields(dtype))
    if all(field == np.uint8 or _is_raw(field) for field in fields):
        return
    held = _scalars_in(types)
    given = {_scalar_of(field) for field in fields if not _is_raw(field)}
    # A narrow float and an integer of its size may each stand for the other's bits.
    fitting = held | {("integers", size) for kind, size in held if kind not in _KINDS}
    if any(kind not in _KINDS and ("integers", size) in held for kind, size in given):
        return
    # A structured array may have fields for padding, whose type is of no account.
    is_too_wide = _DEFAULT_SIZE in {size for _, size in given} - {size for _, size in held}
    if held and (given.isdisjoint(fitting) or is_too_wide):
        kinds = " and ".join(
            f"{8 * size}-bit {kind}" if kind in _KINDS else kind
            for kind, size in sorted(held, key=lambda each: (each[0] != "integers", each))
        )
        raise UsageError(
            f"{label} holds {kinds}, but is given {dtype}; raw memory is given as bytes or uint8"
        )


def _is_raw(dtype: np.dtype[Any]) -> bool:
    """To NumPy most narrow floats are raw too, and they come from a `.npy` file as such."""
    return dtype.kind == "V" and not is_narrow_dtype(dtype)


def _fields(dtype: np.dtype[Any]) -> Iterator[np.dtype[Any]]:
    if dtype.base.names is None:
        yield dtype.base
    for name in dtype.base.names or ():
        yield from _fields(dtype.base[name])


def _scalar_of(dtype: np.dtype[Any]) -> Scalar:
    """A complex number is two floats."""
    if is_narrow_dtype(dtype):
        return dtype.name, dtype.itemsize
    return _KINDS[dtype.kind in "fc"], dtype.itemsize // (2 if dtype.kind == "c" else 1)


def _scalars_in(types: Iterable[Type]) -> set[Scalar]:
    """A boolean or an address counts as an integer. None if a type is not modelled, as `void`."""
    pending, found = list(types), set()
    seen = set(pending)
    for type in pending:
        if isinstance(type, StructType | SequenceType):
            count = type.length if isinstance(type, StructType) else 1
            parts = {type.element_type(index) for index in range(count)} - seen
            pending += parts
            seen |= parts
        elif (narrow := narrow_float_of(type)) is not None:
            found.add((narrow.name, narrow.dtype.itemsize))
        elif type.scalar_kind or isinstance(type, PointerType):
            found.add((_KINDS[code_of(type) in FLOAT_CODES], size_of(code_of(type))))
        else:
            return set()
    return found
