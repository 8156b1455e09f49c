"""Load narrowing, as in LLVM's `vector-combine`: load only the used parts, if that is shorter.

    s = load p; x = extract s, 2   ->   x = load p.2

Each part costs an access chain, so this pays for one or two parts. A struct or an array is also
narrowed on a tie, since a driver then has less to take apart. The parts are loaded where the whole
was, and so see the same memory.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import is_ordinary
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.sizes import access_cost
from shadir.ir import flags, ops
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import ALL_MODES, deref_at, remove_access
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import COMPOSITE_KINDS, VECTOR_KIND
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.components import is_pinned

_MAX_PARTS: Final = 2


@PASSES.function_pass(
    "narrow-loads",
    "Load narrowing: load only the used parts of a composite",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def narrow_loads(function: Function, modes: Modes) -> bool:
    changed = False
    for instr in function.instructions_of(ops.LOAD):
        if instr.type.kind & COMPOSITE_KINDS and _is_profitable(instr):
            deref = instr.operands[0]
            if pointer_type(deref).mode in modes and not instr.literals and is_ordinary(instr):
                _narrow(Builder(function), instr)
                changed = True
    return changed


def _is_profitable(load: Instr) -> bool:
    parts = load.use_count
    if not 0 < parts <= _MAX_PARTS or load.flags & flags.INVARIANT:
        return False
    for user in load.users():
        if user.op is not ops.EXTRACT or is_pinned(user):
            return False
    saved = access_cost(load) - parts
    return saved > 0 or (saved == 0 and load.type.kind != VECTOR_KIND)


def _narrow(builder: Builder, load: Instr) -> None:
    builder.move_to_replace(load)
    for extract in load.users():
        part = builder.load(deref_at(builder, load.operands[0], extract.literals))
        extract.replace_with(part)
    remove_access(load)
