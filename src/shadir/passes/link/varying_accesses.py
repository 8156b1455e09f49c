"""How the code of a stage reads and writes one varying, component by component."""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.analysis.accesses import is_ordinary
from shadir.analysis.stages import INTERPOLATIONS
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import Path, constant_index, uses_of
from shadir.ir.instructions import Instr
from shadir.ir.op import COMPONENTWISE, NO_SPECULATE
from shadir.ir.values import Value
from shadir.passes.link.varyings import Indices, LeafComponent, Varying

# How many uses the search for demanded components may visit, from each read.
_LOOK_AHEAD: Final = 64


class VaryingAccess(NamedTuple):
    """A store, or an instruction that gives a part of a varying: `source`, or an extract from it.

    `source` is a load or an interpolation. `path` is constant, and `vertex` need not be.
    """

    instr: Instr
    source: Instr
    vertex: Value | None
    path: Indices


class VaryingUses:
    """A snapshot. `reads` and `writes` hold the accesses that may be rewritten.

    The others are `opaque`: they have a dynamic index, take all vertices at once, or are volatile.
    They count as touching every component that they might.
    """

    def __init__(self, varying: Varying) -> None:
        self.varying = varying
        self.reads: list[VaryingAccess] = []
        self.writes: list[VaryingAccess] = []
        self.opaque: list[Instr] = []
        self.demanded: set[LeafComponent] = set()
        self.opaquely_written: set[LeafComponent] = set()
        self.escapes = False
        for deref, user in uses_of(varying.variable):
            self._note(deref, user)

    @property
    def can_split(self) -> bool:
        """Whether the variable may be split."""
        return not self.opaque and not self.varying.fixed

    def _note(self, deref: Instr, user: Instr) -> None:
        steps, vertex = Path(deref).steps, None
        if self.varying.arrayed and steps and steps[0].op is ops.DEREF_ELEMENT:
            vertex = steps[0].operands[1]
        path = self._constant_start(steps[self.varying.arrayed :])
        is_exact = len(path) == len(steps) - self.varying.arrayed
        is_exact &= (vertex is not None) == self.varying.arrayed
        access = VaryingAccess(user, user, vertex, path)
        if user.op is ops.STORE and user.operands[1] is not deref:
            # A conversion with a rounding mode may feed nothing but stores to the outside.
            if is_exact and is_ordinary(user) and not user.operands[1].decorations:
                self.writes.append(access)
            else:
                self._note_opaque(access, reads=False, writes=True)
        elif user.op is ops.LOAD or user.op in INTERPOLATIONS:
            if is_ordinary(user) and (is_exact or not steps):
                self._read(access)
            else:
                self._note_opaque(access, reads=True, writes=False)
        elif user.op is ops.COPY:
            self._note_opaque(access, user.operands[1] is deref, user.operands[0] is deref)
        else:
            self.escapes = True
            self._note_opaque(access._replace(path=()), reads=True, writes=True)

    def _constant_start(self, steps: list[Value]) -> Indices:
        type = self.varying.variable.data_type
        type, path = type.element_type(0) if self.varying.arrayed else type, []
        for step in steps:
            index = constant_index(step)
            if index is None or not 0 <= index < type.length:
                break
            path.append(index)
            type = type.element_type(index)
        return tuple(path)

    def _note_opaque(self, access: VaryingAccess, reads: bool, writes: bool) -> None:
        components = self.varying.components_at(access.path)
        self.opaque.append(access.instr)
        self.demanded.update(components if reads else ())
        self.opaquely_written.update(components if writes else ())

    def _read(self, access: VaryingAccess) -> None:
        instr, variable = access.instr, self.varying.variable
        users = instr.users()
        # An input never changes, so each part of it may be read where it is extracted.
        is_input = variable.mode == spv.StorageClass.Input
        only_parts = bool(users) and all(user.op is ops.EXTRACT for user in users)
        if is_input and only_parts and not instr.type.components:
            for user in users:
                self._read(self._extracted(access, user))
        elif self.varying.arrayed and access.vertex is None:
            self._note_opaque(access, reads=True, writes=False)
        else:
            self.reads.append(access)
            components = self.varying.components_at(access.path)
            mask = _DemandedComponents().of(instr)
            self.demanded.update(each for n, each in enumerate(components) if mask >> n & 1)

    def _extracted(self, whole: VaryingAccess, extract: Instr) -> VaryingAccess:
        path, vertex = extract.literals, whole.vertex
        if self.varying.arrayed and vertex is None and path:
            constants = extract.block.function.shader.constants
            vertex, path = constants.scalar(types.I32, path[0]), path[1:]
        return VaryingAccess(extract, whole.source, vertex, whole.path + path)


class _DemandedComponents:
    """Which components of a value are used, as a mask. When unsure, all of them."""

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
            for index, component in enumerate(user.literals):
                source = first if component < first.type.length else second
                component -= 0 if component < first.type.length else first.type.length
                if source is value and component < value.type.length and wanted >> index & 1:
                    mask |= 1 << component
            return mask
        # An op that cannot be speculated, such as a division, must meet no undefined component.
        per_component = op.traits & COMPONENTWISE and not op.traits & NO_SPECULATE
        return self.of(user) if (per_component or op is ops.SCALE) and user.removable else -1
