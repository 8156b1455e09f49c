"""The instructions that only kernels have: OpenCL.std, and some of the core."""

from __future__ import annotations

from shadir.grammar import name_of, spv
from shadir.ir.opencl import OPENCL_SET
from shadir.ir.values import Value
from shadir.run.interpreter.addresses import AddressSpace
from shadir.run.interpreter.lanes import Handler
from shadir.run.interpreter.opencl import conversions, memory, values


def handler_of(instr: Value, space: AddressSpace) -> tuple[Handler, bool] | None:
    """As `dispatch.handler_of`, or None for an instruction that shaders have too."""
    op = instr.op
    if op.extended_set not in ("", OPENCL_SET):
        return None
    name = name_of(spv.OpenCl, op.opcode) if op.extended_set else op.name
    if name in memory.FACTORIES:
        return memory.FACTORIES[name](instr, space), True
    handler = conversions.handler_of(instr, space.layouts)
    if handler is None and (op.extended_set or name.startswith("Op")):
        handler = values.handler_of(name, instr, space.layouts)
    return None if handler is None else (handler, False)
