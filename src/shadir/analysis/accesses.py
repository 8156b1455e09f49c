"""Escape analysis for one variable: its derefs, loads, stores and copies."""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.derefs import Path, constant_index, is_step, pointer_type, wildcard_length, wildcards
from shadir.ir.instructions import Instr
from shadir.ir.op import READS, TEXTURE, Op
from shadir.ir.types import POINTER_KIND, STRUCT_KIND, Type
from shadir.ir.values import Value, Variable

# The most loads, and as many stores, that one copy may become.
MAX_PAIRS: Final = 4096


class Accesses:
    """A snapshot of a variable's derefs, each after its parent, and of what uses them.

    A copy within the variable is among both `reads` and `writes`. The variable `escapes` if a
    pointer into it reaches anything but a load, a store or a copy.
    """

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.derefs = variable.users()
        self.reads: list[Instr] = []
        self.writes: list[Instr] = []
        self.escapes = False
        for deref in self.derefs:
            for user in deref.users():
                self._classify(deref, user)

    def _classify(self, deref: Instr, user: Instr) -> None:
        op = user.op
        if op is ops.LOAD:
            self.reads.append(user)
        elif op is ops.STORE and user.operands[1] is not deref:
            self.writes.append(user)
        elif op is ops.COPY:
            if user.operands[0] is deref:
                self.writes.append(user)
            if user.operands[1] is deref:
                self.reads.append(user)
        elif is_step(user):
            self.derefs.append(user)
        else:
            self.escapes = True

    def index_dynamically(self) -> bool:
        return any(
            deref.op is ops.DEREF_ELEMENT and constant_index(deref) is None for deref in self.derefs
        )

    def are_ordinary(self) -> bool:
        """Whether these are all the accesses there are, and a pass may rewrite each."""
        if self.escapes or is_exposed(self.variable):
            return False
        return all(is_ordinary(access) for access in self.reads + self.writes)


def is_ordinary(access: Value) -> bool:
    """Whether a load, store or copy may be deleted, moved, merged or split (LLVM's `isSimple`)."""
    if access.flags & flags.PINNED or access.decorations or alias.qualifiers(access.operands[0]):
        return False
    return access.op is not ops.COPY or not alias.qualifiers(access.operands[1])


def is_exposed(variable: Variable) -> bool:
    """Whether a variable is externally visible: something but this shader's code may use it."""
    if variable.flags & flags.PINNED:
        return True
    return decorations.has(variable.decorations, spv.Decoration.LinkageAttributes)


def is_confined(variable: Variable) -> bool:
    """Whether only the loads, stores and copies of this shader reach a variable."""
    return not (is_exposed(variable) or Accesses(variable).escapes)


def is_sole_access(deref: Value) -> bool:
    """Whether a deref's one user is all that touches its variable. This costs no tracing."""
    while deref.use_count == 1 and deref.op.is_deref:
        deref = deref.operands[0]
    return deref.op is ops.VARIABLE and deref.use_count == 1


def has_part_access(deref: Value, op: Op) -> bool:
    """Whether a load or store, as `op` says, reaches a part of a variable or deref.

    It stops at the first, and so is quicker than `Accesses` where one such access settles a matter.
    """
    for user in deref.users():
        if user.op is op and is_step(deref) and user.operands[0] is deref:
            return True
        if (is_step(user) or user.op is ops.DEREF_VAR) and has_part_access(user, op):
            return True
    return False


def may_drop(instr: Instr) -> bool:
    """Whether an instruction is dead once nothing uses it. A volatile read is not."""
    if not instr.removable:
        return False
    return not instr.op.traits & READS or not read_qualifiers(instr) & alias.VOLATILE


def read_qualifiers(read: Instr) -> int:
    """`alias.VOLATILE` and `alias.COHERENT`, for a read of memory or of an image's texels."""
    if not read.op.traits & TEXTURE:
        through_pointer = bool(read.operands) and read.operands[0].type.kind == POINTER_KIND
        return alias.qualifiers(read.operands[0]) if through_pointer else 0
    image = read.operands[0]
    while image.op is ops.LOAD or image.op.is_deref or image.op is ops.MOV:
        image = image.operands[0]
    if image.op is ops.VARIABLE:
        return alias.qualifiers_in(image.decorations)
    return alias.VOLATILE | alias.COHERENT  # It may be any image.


def may_split_copy(copy: Instr) -> bool:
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


def may_lower_copy(copy: Instr) -> bool:
    target, source = copy.operands[0], copy.operands[1]
    repeats = 1
    for wildcard in wildcards(target):
        repeats *= wildcard_length(wildcard)
    if not repeats or not is_ordinary(copy):
        return False
    budget = MAX_PAIRS // repeats
    return _spend(pointer_type(target).pointee, pointer_type(source).pointee, budget) >= 0


def _spend(target: Type, source: Type, budget: int) -> int:
    """What is left of a budget of loads after those for a type; negative once it runs out."""
    if target is source or (target.kind == STRUCT_KIND and not target.length):
        return budget - 1
    if not target.length:
        return -1
    for index in range(target.length):
        budget = _spend(target.element_type(index), source.element_type(index), budget)
        if budget < 0:
            break
    return budget
