"""Handlers of lowered intrinsics. Each works out an address, and then acts as a plain access."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

import numpy as np

from shadir.grammar import spv
from shadir.ir import decorations, flags, intrinsics, ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import pointer_type
from shadir.ir.intrinsics import literal
from shadir.ir.locations import Site
from shadir.ir.types import Type
from shadir.ir.values import HOLE, Value, Variable
from shadir.run.interpreter import access, atomics
from shadir.run.interpreter.addresses import OUT_OF_BOUNDS, AddressSpace
from shadir.run.interpreter.lanes import UNSIGNED, Handler, Lanes, dtype_of, with_undef
from shadir.run.interpreter.machine import Machine, MachineFactories
from shadir.run.layout import Layouts

_PLAIN: Final = access.FACTORIES | atomics.FACTORIES
_MAX_BYTES: Final = 1 << 31
_NOWHERE: Final = np.uint64(OUT_OF_BOUNDS)
_MOVED: Final = {
    intrinsics.INTERPOLATE_AT_SAMPLE: ops.INTERP_SAMPLE,
    intrinsics.INTERPOLATE_AT_OFFSET: ops.INTERP_OFFSET,
}


def _plain_handler(plain: Value, space: AddressSpace) -> Handler:
    return _PLAIN[plain.op](plain, space)


def _as_access(instr: Value, type: Type | None = None) -> Value:
    """Once memory is lowered, an access to a coherent member is known only by being pinned."""
    plain = intrinsics.as_access(instr, type)
    if instr.flags & flags.PINNED and HOLE not in instr.literals:
        plain.operands[0].decorations = (Decoration(spv.Decoration.Coherent),)
    return plain


def _moved_by(start: Lanes, distances: Lanes) -> Lanes:
    """A distance of `_NOWHERE` makes the pointer one that is out of bounds."""
    outside = distances.data == _NOWHERE
    address = np.where(outside, start.data | _NOWHERE, start.data + distances.data)
    return with_undef(address, outside, start.undef, distances.undef)


def _memory(instr: Value, space: AddressSpace) -> Handler:
    type, base = intrinsics.data_type(instr), np.uint64(literal(instr, "base"))
    last = (literal(instr, "range") or _MAX_BYTES) - space.layouts.of(type).size
    aligned = literal(instr, "align") >= min(space.layouts.of(type).widest, 4)
    if aligned or intrinsics.is_atomic(instr.op):
        plain = _plain_handler(_as_access(instr), space)
    else:
        plain = _byte_by_byte(instr, type, space)

    def handler(machine: Machine, block: Lanes, offset: Lanes, *rest: Lanes) -> object:
        distances = np.where(offset.data.astype(np.int64) > last, _NOWHERE, offset.data + base)
        return plain(machine, _moved_by(block, Lanes(distances, offset.undef)), *rest)

    return handler


def _byte_by_byte(instr: Value, type: Type, space: AddressSpace) -> Handler:
    raw = types.array(types.integer(8, False), space.layouts.of(type).size)
    plain = _plain_handler(_as_access(instr, raw), space)
    if intrinsics.is_store(instr.op):
        return lambda machine, address, value, *_: plain(
            machine, address, value.bitcast(UNSIGNED[1])
        )
    dtype = dtype_of(type, space.layouts)
    return lambda machine, address, *_: plain(machine, address).bitcast(dtype)


def _indexed(instr: Value, space: AddressSpace) -> Handler:
    root = instr.operands[0]
    if not intrinsics.has_elements(pointer_type(root).pointee):
        whole = intrinsics.as_access(instr)
        whole.operands[0] = root
        plain = _plain_handler(whole, space)
        return lambda machine, start, offset, *rest: plain(machine, start, *rest)
    plain, step = _plain_handler(intrinsics.as_access(instr), space), _step(instr, 1, space)
    return lambda machine, start, offset, *rest: plain(machine, step(start, offset), *rest)


def _step(instr: Value, index: int, space: AddressSpace) -> Callable[[Lanes, Lanes], Lanes]:
    """To the element of an intrinsic's variable that one of its operands names."""
    root = pointer_type(instr.operands[0])
    type = types.pointer(root.pointee.element_type(0), root.mode)
    operands = [instr.operands[0], instr.operands[index]]
    return space.deref_handler(Value(ops.DEREF_ELEMENT, type, operands, (), False))


def _stage(instr: Value, space: AddressSpace) -> Handler:
    arrayed = "vertex" in intrinsics.FORMS[instr.op].operands
    table = _locations(instr, arrayed, space.layouts)
    twin = intrinsics.as_access(instr)
    twin.op = _MOVED.get(instr.op, twin.op)
    if instr.op is intrinsics.INTERPOLATE_CENTROID and not _is_centroid(instr, space.layouts):
        twin.op = ops.INTERP_CENTROID
    plain, step = _plain_handler(twin, space), _step(instr, 2, space) if arrayed else None

    def handler(machine: Machine, start: Lanes, offset: Lanes, *rest: Lanes) -> object:
        if step is not None:
            start, rest = step(start, rest[0]), rest[1:]
        distances = Lanes(table[np.minimum(offset.data, len(table) - 1)], offset.undef)
        return plain(machine, _moved_by(start, distances), *rest)

    return handler


def _is_centroid(instr: Value, layouts: Layouts) -> bool:
    """Whether the input that an intrinsic reads is given at the centroid in the first place."""
    variable = instr.operands[0].operands[0]
    assert isinstance(variable, Variable)
    return any(
        decorations.has(site.decorations, spv.Decoration.Centroid)
        for site, _ in Site.of(variable, False).scalars(layouts.length)
        if site.location == literal(instr, "base")
    )


def _locations(instr: Value, arrayed: bool, layouts: Layouts) -> np.ndarray:
    """The byte in its variable that each offset of an intrinsic leads to, and then `_NOWHERE`."""
    variable, type = instr.operands[0].operands[0], intrinsics.data_type(instr)
    assert isinstance(variable, Variable)
    wanted = intrinsics.find_literal(instr, "built_in"), literal(instr, "component"), type.scalar
    whole = Site.of(variable, arrayed)
    layout = layouts.of(whole.type)
    offsets = layout.offsets[layout.codes != "P"].tolist()  # An address is no scalar of a site.
    scalars = zip(whole.scalars(layouts.length), offsets, strict=True)
    found = {
        site.location - literal(instr, "base"): byte
        for (site, left), byte in scalars
        if (site.built_in, site.component, site.type) == wanted and left >= type.components
    }
    count = min(literal(instr, "range") or _MAX_BYTES, max(found, default=0) + 1)
    return np.array([*(found.get(n, _NOWHERE) for n in range(count)), _NOWHERE], np.uint64)


FACTORIES: Final[MachineFactories] = {
    **dict.fromkeys(intrinsics.MEMORY, _memory),
    **dict.fromkeys(intrinsics.STAGE, _stage),
    **dict.fromkeys(intrinsics.INDEXED, _indexed),
    intrinsics.STORAGE_SIZE: access.length_query,
}
