"""What the code of a stage does with one varying, lane by lane."""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.analysis.accesses import Accesses, is_ordinary
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import Path as DerefPath
from shadir.ir.derefs import constant_index, is_step
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, NO_SPECULATE
from shadir.ir.values import Value
from shadir.passes.link.varyings import Lane, Path, Varying
from shadir.passes.stages.interface import INTERPOLATIONS

# How many instructions the search for the lanes that matter may pass, from each read.
_LOOK_AHEAD: Final = 64


class Access(NamedTuple):
    """A store, or an instruction that gives a part of a varying: `source`, or an extract from it.

    `source` is a load or an interpolation. `path` is constant, and `vertex` need not be.
    """

    instr: Instr
    source: Instr
    vertex: Value | None
    path: Path


class Traffic:
    """A snapshot. `reads` and `writes` hold the accesses that may be rewritten.

    The others are `loose`: they have a dynamic index, take all vertices at once, or are volatile.
    They count as touching every lane that they might.
    """

    def __init__(self, varying: Varying) -> None:
        self.varying = varying
        self.reads: list[Access] = []
        self.writes: list[Access] = []
        self.loose: list[Instr] = []
        self.read_lanes: set[Lane] = set()
        self.loosely_written: set[Lane] = set()
        self.escapes = False
        self._derefs = Accesses(varying.variable).derefs
        for deref in self._derefs:
            for user in deref.users():
                if not is_step(user):
                    self._note(deref, user)

    @property
    def is_plain(self) -> bool:
        """Whether the variable may be taken apart."""
        return not self.loose and not self.varying.fixed

    def remove_derefs(self) -> None:
        """Once no access is left."""
        for deref in reversed(self._derefs):
            if deref.op is not ops.REMOVED:
                deref.remove()

    def _note(self, deref: Instr, user: Instr) -> None:
        steps, vertex = DerefPath(deref).steps, None
        if self.varying.arrayed and steps and steps[0].op is ops.DEREF_ELEMENT:
            vertex = steps[0].operands[1]
        path = self._constant_start(steps[self.varying.arrayed :])
        is_exact = len(path) == len(steps) - self.varying.arrayed
        is_exact &= (vertex is not None) == self.varying.arrayed
        access = Access(user, user, vertex, path)
        if user.op is ops.STORE and user.operands[1] is not deref:
            # A conversion with a rounding mode may feed nothing but stores to the outside.
            if is_exact and is_ordinary(user) and not user.operands[1].decorations:
                self.writes.append(access)
            else:
                self._loosely(access, reads=False, writes=True)
        elif user.op is ops.LOAD or user.op in INTERPOLATIONS:
            if is_ordinary(user) and (is_exact or not steps):
                self._read(access)
            else:
                self._loosely(access, reads=True, writes=False)
        elif user.op is ops.COPY:
            self._loosely(access, user.operands[1] is deref, user.operands[0] is deref)
        else:
            self.escapes = True
            self._loosely(access._replace(path=()), reads=True, writes=True)

    def _constant_start(self, steps: list[Value]) -> Path:
        type = self.varying.variable.data_type
        type, path = type.element_type(0) if self.varying.arrayed else type, []
        for step in steps:
            index = constant_index(step)
            if index is None or not 0 <= index < type.length:
                break
            path.append(index)
            type = type.element_type(index)
        return tuple(path)

    def _loosely(self, access: Access, reads: bool, writes: bool) -> None:
        lanes = self.varying.lanes_at(access.path)
        self.loose.append(access.instr)
        self.read_lanes.update(lanes if reads else ())
        self.loosely_written.update(lanes if writes else ())

    def _read(self, access: Access) -> None:
        instr, variable = access.instr, self.varying.variable
        users = instr.users()
        # An input never changes, so each part of it may be read where it is extracted.
        is_input = variable.mode == spv.StorageClass.Input
        only_parts = bool(users) and all(user.op is ops.EXTRACT for user in users)
        if is_input and only_parts and not instr.type.components:
            for user in users:
                self._read(self._extracted(access, user))
        elif self.varying.arrayed and access.vertex is None:
            self._loosely(access, reads=True, writes=False)
        else:
            self.reads.append(access)
            lanes = self.varying.lanes_at(access.path)
            mask = _Demand().of(instr)
            self.read_lanes.update(lane for index, lane in enumerate(lanes) if mask >> index & 1)

    def _extracted(self, whole: Access, extract: Instr) -> Access:
        path, vertex = extract.literals, whole.vertex
        if self.varying.arrayed and vertex is None and path:
            constants = extract.block.function.shader.constants
            vertex, path = constants.scalar(types.I32, path[0]), path[1:]
        return Access(extract, whole.source, vertex, whole.path + path)


class _Demand:
    """Which components of a value can reach anything, as a mask. When unsure, all of them."""

    def __init__(self) -> None:
        self._budget = _LOOK_AHEAD

    def of(self, value: Instr) -> int:
        self._budget -= value.use_count
        if value.type.kind != types.VECTOR_KIND or self._budget < 0:
            return -1 if value.use_count or not value.removable else 0
        mask = 0
        for user in value.users():
            mask |= self._by(user, value)
        return mask

    def _by(self, user: Instr, value: Instr) -> int:
        op = user.op
        if op is ops.EXTRACT and user.literals:
            return 1 << user.literals[0]
        if op is ops.SHUFFLE:
            first, second = user.operands
            wanted, mask = self.of(user), 0
            for index, lane in enumerate(user.literals):
                source = first if lane < first.type.length else second
                lane -= 0 if lane < first.type.length else first.type.length
                if source is value and lane < value.type.length and wanted >> index & 1:
                    mask |= 1 << lane
            return mask
        # A guarded op, such as a division, must not meet an undefined lane at all.
        lanewise = op is ops.SCALE or (op.traits & COMPONENTWISE and not op.traits & NO_SPECULATE)
        return self.of(user) if lanewise and user.removable else -1
