"""Taking copies apart. The n-th wildcard of a copy's target pairs with the n-th of its source."""

from __future__ import annotations

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import follow
from shadir.ir.instructions import Instr
from shadir.ir.values import Value
from shadir.passes.manager.definition import Modes


def touches_modes(copy: Instr, modes: Modes) -> bool:
    target, source = copy.operands[0], copy.operands[1]
    return pointer_type(target).mode in modes or pointer_type(source).mode in modes


def may_split(copy: Instr) -> bool:
    """Whether a copy may go part by part.

    Its memory operands hold for the whole only. Two parts of one variable are equal or apart, but
    two bindings or pointers may overlap at any offset.
    """
    if copy.literals or not is_ordinary(copy):
        return False
    target, source = Path(copy.operands[0]), Path(copy.operands[1])
    if alias.space(target.mode) != alias.DEVICE_MEMORY and not _is_overlaid(target):
        return True
    return alias.compare(target, source) != alias.MAY_ALIAS


def _is_overlaid(path: Path) -> bool:
    return path.variable is None or alias.is_overlaid(path.variable)


def wildcard_length(wildcard: Value) -> int:
    return pointer_type(wildcard.operands[0]).pointee.length


def pick(builder: Builder, deref: Value, wildcard: Value, index: int) -> Value:
    """The chain of `deref` with a constant index in place of one of its wildcards."""
    if deref is wildcard:
        return builder.child(deref.operands[0], index)
    return follow(builder, pick(builder, deref.operands[0], wildcard, index), deref)
