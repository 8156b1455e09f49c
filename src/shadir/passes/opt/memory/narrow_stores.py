"""Store narrowing, as in LLVM's `vector-combine`: store only the changed parts, if shorter.

    s = load p; store p, insert(x, s, 2)          ->   store p.2, x
    a = load p.0; store p, construct(a, x)        ->   store p.1, x

A part is left out if it was loaded from where it would go, and that memory has not changed since.
An undefined part of an output struct or array is left out too.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.clobbers import Clobbers
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.sizes import access_cost
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import Path, constant_index, is_step, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import ALL_MODES, deref_at, remove_access
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.types import VECTOR_KIND
from shadir.ir.values import Value
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

# A store of a part takes an access chain and itself.
_PART_COST: Final = 2
_MAX_INSERTS: Final = 2


class _StoreNarrower:
    def __init__(self, function: Function) -> None:
        self.function = function
        # Each store that is to go, with the paths and values of those that take its place.
        self.plans: list[tuple[Instr, list[tuple[tuple[int, ...], Value]]]] = []
        self._clobbers: Clobbers | None = None

    def plan_inserts(self, store: Instr) -> None:
        inserts: list[Value] = []
        base = store.operands[1]
        while base.op is ops.INSERT and base.use_count == 1 and len(inserts) < _MAX_INSERTS:
            inserts.insert(0, base)
            base = base.operands[1]
        if not self._is_in_place(base, store.operands[0], store):
            return
        if _PART_COST * len(inserts) >= 1 + len(inserts) + _cost_if_unused(base, store):
            return
        self.plans.append((store, [(each.literals, each.operands[0]) for each in inserts]))

    def plan_construct(self, store: Instr) -> None:
        whole = store.operands[1]
        if len(whole.operands) != whole.type.length:
            return
        # Memory that nobody wrote reads as poison, which is worse than an undefined value.
        is_output = pointer_type(store.operands[0]).mode == spv.StorageClass.Output
        may_skip_undef = is_output and whole.type.kind != VECTOR_KIND
        before = access_cost(store) + 1
        parts: list[tuple[tuple[int, ...], Value]] = []
        for index, part in enumerate(whole.operands):
            if self._is_part_in_place(part, index, store):
                before += _cost_if_unused(part, store)
            elif part.op is not ops.UNDEF or not may_skip_undef:
                parts.append(((index,), part))
        if len(parts) == whole.type.length or _PART_COST * len(parts) >= before:
            return
        self.plans.append((store, parts))

    def _is_part_in_place(self, part: Value, index: int, store: Instr) -> bool:
        target = store.operands[0]
        if part.op is ops.EXTRACT:
            return part.literals == (index,) and self._is_in_place(part.operands[0], target, store)
        if part.op is not ops.LOAD or constant_index(part.operands[0]) != index:
            return False
        source = part.operands[0]
        if alias.compare(Path(source.operands[0]), Path(target)) != alias.EQUAL:
            return False
        return self._is_in_place(part, source, store)

    def _is_in_place(self, value: Value, deref: Value, store: Instr) -> bool:
        """Whether a value is what a deref holds when a store runs."""
        if not (isinstance(value, Instr) and value.op is ops.LOAD and is_ordinary(value)):
            return False
        path = Path(deref)
        if alias.compare(Path(value.operands[0]), path) != alias.EQUAL:
            return False
        if self._clobbers is None:
            self._clobbers = Clobbers(self.function)
        return not self._clobbers.may_change(path, value, store)


def _cost_if_unused(value: Value, store: Instr) -> int:
    """How many instructions go if a load or an extract loses one use."""
    if value.use_count != 1:
        return 0
    assert isinstance(value, Instr)
    if value.op is not ops.LOAD:
        return 1
    deref = value.operands[0]
    return 2 if deref is store.operands[0] and is_step(deref) else access_cost(value)


@PASSES.function_pass(
    "narrow-stores",
    "Store narrowing: store only the parts of a composite that change",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def narrow_stores(function: Function, modes: Modes) -> bool:
    narrower = _StoreNarrower(function)
    for instr in function.instructions_of(ops.STORE):
        value = instr.operands[1]
        if instr.literals or (value.op is not ops.INSERT and value.op is not ops.CONSTRUCT):
            continue
        if value.use_count != 1 or pointer_type(instr.operands[0]).mode not in modes:
            continue
        if is_ordinary(instr):
            if value.op is ops.INSERT:
                narrower.plan_inserts(instr)
            else:
                narrower.plan_construct(instr)
    for store, parts in narrower.plans:
        builder = Builder.replacing(store)
        for path, part in parts:
            builder.store(deref_at(builder, store.operands[0], path), part)
        remove_access(store)
    return bool(narrower.plans)
