"""Copy propagation for memory: a local that only copies a read-only global gives way to it.

    store %local, (load %images)
    load %local[%i]                    ->    load %images[%i]

Every store must give a part of the local the same part of one global. A read then finds either that
or nothing defined, so the order of the accesses does not matter. With a computed index into the
global it does, and so a single store must dominate every read.

This serves the locals that mem2reg cannot promote: arrays of resources with a dynamic index, and
those whose address goes to an image atomic or to an interpolation. Its counterpart is spirv-opt's
`--copy-propagate-arrays`.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.derefs import Path, pointer_type, uses_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import TEMPORARY_MODES, remove_access, remove_unused_derefs
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Variable
from shadir.passes.legalize.legality import holds_resource, is_interpolation
from shadir.passes.legalize.load_origins import (
    Origin,
    common_origin,
    indices_of,
    non_uniformity,
    origin_of,
)
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


def isolate_pointer_operands(function: Function) -> bool:
    """Give each op that needs the address of a global a local of its own, which has one store."""
    changed = False
    for instr in function.instructions():
        if _needs_global(instr) and pointer_type(instr.operands[0]).mode in TEMPORARY_MODES:
            builder = Builder.before(instr)
            value = builder.load(instr.operands[0])
            own = builder.deref(function.add_local(value.type))
            builder.store(own, value)
            instr.set_operand(0, own)
            changed = True
    return changed


def _needs_global(instr: Instr) -> bool:
    return instr.op is ops.TEXEL_POINTER or is_interpolation(instr)


def forward_global_copies(function: Function) -> bool:
    changed = False
    for variable in function.locals:
        accesses = Accesses(variable)
        readers = _readers(function, accesses)
        origin = _copied_global(accesses) if readers else None
        if origin is None or (origin.computed_indices and not _is_set_once(accesses, readers)):
            continue
        for reader in readers:
            _redirect(reader, origin)
        for write in accesses.writes:
            remove_access(write)
        changed = True
    return changed


def _readers(function: Function, accesses: Accesses) -> list[Instr]:
    """What reads a variable, if it must go and nothing else is done with it but stores."""
    writes = {write for write in accesses.writes if write.op is ops.STORE}
    readers = [user for _, user in uses_of(accesses.variable) if user not in writes]
    if not all(each.op is ops.LOAD or _needs_global(each) for each in readers):
        return []
    must_go = accesses.escapes or holds_resource(function.shader, accesses.variable.data_type)
    return readers if must_go and accesses.variable.initializer is None else []


def _copied_global(accesses: Accesses) -> Origin | None:
    defined = [write for write in accesses.writes if write.operands[1].op is not ops.UNDEF]
    return common_origin([_whole_source(accesses.variable, write) for write in defined])


def _whole_source(variable: Variable, store: Instr) -> Origin | None:
    """The place that is to a store's source as the variable is to its target."""
    source, target = origin_of(store.operands[1]), indices_of(Path(store.operands[0]))
    if source is None:
        return None
    depth = len(source.indices) - len(target)
    if depth < 0 or source.indices[depth:] != target:
        return None
    type = source.variable.data_type
    for index in source.indices[:depth]:
        type = type.element_type(index if isinstance(index, int) else 0)
    return source._replace(indices=source.indices[:depth]) if type is variable.data_type else None


def _is_set_once(accesses: Accesses, readers: list[Instr]) -> bool:
    store, *others = accesses.writes
    dominance = DOMINANCE.of(store.block.function)
    return not others and all(
        dominance.dominates(store, reader) and not _is_ahead(reader, store) for reader in readers
    )


def _is_ahead(instr: Instr, of: Instr) -> bool:
    """Whether one instruction comes before another of the same basic block."""
    earlier = of.prev
    while earlier is not None and earlier is not instr and earlier.position == instr.position:
        earlier = earlier.prev
    return earlier is instr


def _redirect(reader: Instr, origin: Origin) -> None:
    old = Path(reader.operands[0])
    non_uniform = origin.non_uniform | non_uniformity(*old.steps)
    part = Origin(origin.variable, origin.indices + indices_of(old), non_uniform)
    reader.set_operand(0, part.deref(Builder.before(reader)))
    reader.flags |= non_uniform
    remove_unused_derefs(old.deref)


FORWARD_GLOBAL_COPIES: Final = Pass(
    "forward-global-copies",
    FUNCTION_SCOPE,
    forward_global_copies,
    "Read a global where a local only copies it",
    keeps=[DOMINANCE],
)
