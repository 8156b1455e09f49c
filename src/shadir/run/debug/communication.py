"""How invocations can reach one another, which decides how few of them can be run alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Final

from shadir.analysis.interface import Interface
from shadir.grammar import name_of, spv
from shadir.ir import ops
from shadir.ir.derefs import variable_of
from shadir.ir.op import READS, WRITES
from shadir.ir.opaque import untyped_mode
from shadir.ir.types import PointerType
from shadir.ir.values import Value
from shadir.run.interpreter.access import HOST_VISIBLE

_ANY_BUFFER: Final = "any buffer"
_ANY_IMAGE: Final = "any image"


def communicates(interface: Interface, has_aliases: bool) -> bool:
    """Whether one may read what another writes. With `has_aliases`, bindings share memory."""
    bindings: dict[Value | None, Hashable] = {r.variable: r.key for r in interface.resources}
    read, written = set[Hashable](), set[Hashable]()
    for instr in interface.instructions():
        if instr.op is not ops.CALL and instr.op.traits & (READS | WRITES):
            reached = list(_memory_reached(instr, bindings))
            read.update(reached if instr.op.traits & READS else ())
            written.update(reached if instr.op.traits & WRITES else ())
    if has_aliases or _ANY_BUFFER in read | written:
        return bool(read and written)
    return not read.isdisjoint(written)


def uses_subgroups(interface: Interface) -> bool:
    """Each subgroup operation and built-in needs a capability whose name says so."""
    capabilities = interface.entry.function.shader.capabilities
    names = " ".join(name_of(spv.Capability, each) for each in capabilities).lower()
    return "group" in names or "cooperative" in names


def _memory_reached(instr: Value, bindings: dict[Value | None, Hashable]) -> Iterator[Hashable]:
    if instr.op is ops.IMAGE_READ or instr.op is ops.IMAGE_WRITE:
        yield _ANY_IMAGE
    for operand in instr.operands:
        type = operand.type
        mode = type.mode if isinstance(type, PointerType) else untyped_mode(type)
        if mode == spv.StorageClass.Image:
            yield _ANY_IMAGE
        elif mode in HOST_VISIBLE:
            yield bindings.get(variable_of(operand), _ANY_BUFFER)
