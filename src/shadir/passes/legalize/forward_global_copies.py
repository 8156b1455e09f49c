"""Replace a local variable that only mirrors a read-only global by that global.

    store %local, (load %images)
    load %local[%i]                    ->    load %images[%i]

A local is a mirror if every store gives a part of it the same part of one place. A read then finds
either that or nothing defined, so the order of the accesses does not matter. If the place has a
computed index it does, and so a single store must dominate them all.

This serves the locals that cannot become values: arrays of resources with a dynamic index, and
those whose address goes to an image atomic or to an interpolation.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.derefs import Path, is_step, pointer_type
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
    builder, changed = Builder(function), False
    for instr in function.instructions():
        if _needs_global(instr) and pointer_type(instr.operands[0]).mode in TEMPORARY_MODES:
            value = builder.move_before(instr).load(instr.operands[0])
            own = builder.deref(function.add_local(value.type))
            builder.store(own, value)
            instr.set_operand(0, own)
            changed = True
    return changed


def _needs_global(instr: Instr) -> bool:
    return instr.op is ops.TEXEL_POINTER or is_interpolation(instr)


def replace_mirrors(function: Function) -> bool:
    changed = False
    for variable in function.locals:
        accesses = Accesses(variable)
        readers = _readers(function, accesses)
        origin = _mirrored(accesses) if readers else None
        if origin is None or (origin.computed_indices and not _is_set_once(accesses, readers)):
            continue
        for reader in readers:
            _redirect(Builder.before(reader), reader, origin)
        for write in accesses.writes:
            remove_access(write)
        changed = True
    return changed


def _readers(function: Function, accesses: Accesses) -> list[Instr]:
    """What reads a variable, if it must go and nothing else is done with it but stores."""
    writes = {write for write in accesses.writes if write.op is ops.STORE}
    users = [user for deref in accesses.derefs for user in deref.users()]
    readers = [user for user in users if not is_step(user) and user not in writes]
    if not all(each.op is ops.LOAD or _needs_global(each) for each in readers):
        return []
    must_go = accesses.escapes or holds_resource(function.shader, accesses.variable.data_type)
    return readers if must_go and accesses.variable.initializer is None else []


def _mirrored(accesses: Accesses) -> Origin | None:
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


def _redirect(builder: Builder, reader: Instr, origin: Origin) -> None:
    old = Path(reader.operands[0])
    non_uniform = origin.non_uniform | non_uniformity(*old.steps)
    part = Origin(origin.variable, origin.indices + indices_of(old), non_uniform)
    reader.set_operand(0, part.deref(builder))
    reader.flags |= non_uniform
    remove_unused_derefs(old.deref)


REPLACE_MIRRORS: Final = Pass(
    "replace-mirrors",
    FUNCTION_SCOPE,
    replace_mirrors,
    "Read a global where a local only mirrors it",
    keeps=[DOMINANCE],
)
