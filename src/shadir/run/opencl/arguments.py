"""Matches what a caller gives to a kernel's arguments, and packs those that go by value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final

import numpy as np

from shadir.errors import UsageError
from shadir.ir import types
from shadir.ir.layouts import OpenCL
from shadir.ir.opaque import as_bits
from shadir.ir.types import StructType, Type
from shadir.passes.backend.kernel_arguments import Argument
from shadir.run.blocks import convert
from shadir.run.dtypes import check_plain, check_scalars
from shadir.run.inputs import Array
from shadir.run.layout import code_of

MAX_LOCAL_BYTES: Final = 1 << 24


def find_argument(arguments: list[Argument], key: object) -> Argument:
    for argument in arguments:
        if key == argument.position or (argument.name and key == argument.name):
            return argument
    known = ", ".join(each.name or str(each.position) for each in arguments) or "none"
    raise UsageError(f"the kernel has no argument {key!r}; it has: {known}")


def by_position(arguments: list[Argument], given: Iterable[tuple[object, object]]) -> list[object]:
    found: dict[Argument, object] = {}
    for key, value in given:
        argument = find_argument(arguments, key)
        if argument in found:
            raise UsageError(f"{argument.label} is given twice")
        found[argument] = value
    for argument in arguments:
        if argument not in found:
            raise UsageError(f"nothing is given for {argument.label}")
    return [found[argument] for argument in arguments]


def local_bytes(argument: Argument, given: object) -> int:
    size = given.nbytes if isinstance(given, np.ndarray) else given
    if not isinstance(size, int | np.integer) or not 0 < size <= MAX_LOCAL_BYTES:
        raise UsageError(
            f"{argument.label} is local memory, and takes its size: 1 to {MAX_LOCAL_BYTES} bytes"
        )
    return int(size)


def pack(type: Type, given: object, label: str) -> Array:
    """The bytes of a value, padding included."""
    layout = OpenCL()
    packed = np.zeros(layout.size(type), np.uint8)
    if (raw := _raw_bytes(type, given, label)) is not None:
        if len(raw) != len(packed):
            raise UsageError(f"{label} has {len(packed)} bytes, but is given {len(raw)}")
        packed[:] = list(raw)
    elif type.kind & types.AGGREGATE_KINDS:
        stride = len(packed) // max(type.length, 1)
        offsets = layout.offsets(type) if isinstance(type, StructType) else None
        for index, part in enumerate(_parts(type, given, label)):
            piece = pack(type.element_type(index), part, f"part {index} of {label}")
            packed[offsets[index] if offsets else index * stride :][: len(piece)] = piece
    else:
        piece = _numbers(type, given, label).view(np.uint8)
        packed[: len(piece)] = piece
    return packed


def _raw_bytes(type: Type, given: object, label: str) -> bytes | None:
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if isinstance(given, np.ndarray | np.void) and given.dtype.names:
        check_plain(given.dtype, label)
        check_scalars(given.dtype, (type,), label)
        return given.tobytes()
    return None


def _parts(type: Type, given: object, label: str) -> Sequence[object]:
    parts = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(parts, list | tuple) or len(parts) != type.length:
        raise UsageError(
            f"{label} takes its {type.length} parts in order, a structured array or bytes"
        )
    return parts


def _numbers(type: Type, given: object, label: str) -> Array:
    """A kernel's integers have no sign, so either reading of their bits will do."""
    code = code_of(as_bits(type)).replace("P", "Q")
    if code.isupper() and convert(given, np.dtype(np.float64), label).min(initial=0) < 0:
        code = code.lower()
    numbers = convert(given, np.dtype(code), label).ravel()
    if len(numbers) != max(type.components, 1):
        wanted = f"{type.components} numbers" if type.components > 1 else "one number"
        raise UsageError(f"{label} takes {wanted}, not {len(numbers)}")
    return numbers
