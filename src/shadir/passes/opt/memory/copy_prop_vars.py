"""Store-to-load forwarding and redundant load elimination: NIR's `nir_opt_copy_prop_vars`.

A load takes its value from an earlier load or store of the same path, or of one that contains it. A
load from a copy, made by `copy` or by a load and a store, reads the original instead. A store of
what is already there goes. The earlier access must dominate the later, with no clobber between
them; `analysis.clobbers` finds those, barriers and calls included, and gives up after 48 writes.

      func @f(%p: ptr<Private, f32x4>, %v: f32x4) -> f32 {
        store %p, %v
    -   %second = element %p, 1; %y = load %second
    +   %y = extract %v, 1
        return %y
      }

Volatile and coherent accesses are left alone. In a buffer, an access stands only for one of the
very same path, since the range that the host binds may end inside a wider one.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_ordinary, is_sole_access
from shadir.analysis.clobbers import Clobbers, Write
from shadir.analysis.deref_tree import DerefNode, DerefTree
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.derefs import Path, constant_index, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import (
    ALL_MODES,
    TEMPORARY_MODES,
    constant_path,
    follow_deref,
    part_of,
    remove_access,
    remove_unused_derefs,
    replace_load,
)
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import ARRAY_KIND, STRUCT_KIND, VECTOR_KIND, same_shape
from shadir.ir.values import NO_LITERALS, Value
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

# How many copies of copies one load is followed through.
_COPY_CHAIN_LIMIT: Final = 8


class _Forwarder:
    def __init__(self, function: Function, modes: Modes) -> None:
        self.modes = modes
        self.clobbers = Clobbers(function)
        self.tree = DerefTree()
        self.builder = Builder(function)
        self.changed = False

    def run(self) -> bool:
        for access in self.clobbers.accesses:
            deref = access.operands[0]
            if is_sole_access(deref) or pointer_type(deref).mode not in self.modes:
                continue
            if not is_ordinary(access):
                continue
            if access.op is ops.LOAD:
                self._visit_load(access)
            elif self._is_redundant_write(access):
                remove_access(access)
                self.changed = True
        return self.changed

    def _visit_load(self, load: Instr) -> None:
        value = self._available_value(load)
        if value is None:
            self.tree.of(load.operands[0]).loads.append(load)
        else:
            replace_load(load, value)
            self.changed = True

    def _available_value(self, load: Instr) -> Value | None:
        for _ in range(_COPY_CHAIN_LIMIT):
            deref = load.operands[0]
            if alias.is_read_only(deref):
                return self._loaded_value(load, None)
            path = Path(deref)
            write = self._covering_write(path, load)
            if write is not None and write.instr.op is ops.STORE:
                stored = self._stored_value(load, path, write)
                if stored is not None:
                    return stored
            value = self._loaded_value(load, path)
            if value is not None or write is None or not self._read_source(load, path, write):
                return value
        return None

    def _covering_write(self, path: Path, reader: Instr) -> Write | None:
        """The store or copy that has written all of a path when `reader` runs."""
        write = self.clobbers.last_write(path, reader)
        if write is None or write.path is None:
            return None
        instr = write.instr
        if instr.op is not ops.STORE and instr.op is not ops.COPY:
            return None
        if not (alias.covers(write.path, path) and is_ordinary(instr)):
            return None
        if not self.clobbers.dominates(instr, reader):
            return None
        return None if self.clobbers.may_change(path, instr, reader) else write

    def _stored_value(self, load: Instr, path: Path, write: Write) -> Value | None:
        assert write.path is not None
        value = write.instr.operands[1]
        # A conversion with a rounding mode may feed nothing but stores.
        if value.decorations:
            return None
        steps = path.steps[len(write.path.steps) :]
        builder = self.builder.move_to_replace(load)
        indices = constant_path(value.type, steps)
        if indices is not None:
            return part_of(builder, value, indices)
        if value.type.kind == VECTOR_KIND and constant_index(steps[0]) is None:
            return builder.emit(ops.EXTRACT_DYNAMIC, load.type, [value, steps[0].operands[1]])
        return None

    def _loaded_value(self, load: Instr, path: Path | None) -> Value | None:
        """What an earlier load saw of this one's memory, which is read-only if it has no path."""
        node = self.tree.of(load.operands[0])
        indices = NO_LITERALS
        while True:
            earlier = self._dominating_load(node, load)
            if earlier is not None and self._may_reuse(earlier, load, path):
                if not load.flags & flags.RELAXED:
                    earlier.flags &= ~flags.RELAXED
                earlier.flags |= load.flags & flags.INVARIANT
                return part_of(self.builder.move_to_replace(load), earlier, indices)
            parent = node.parent
            if parent is None or node.index < 0 or not parent.type.plain:
                return None
            if alias.is_bounds_checked(node.mode) or load.flags & flags.INVARIANT:
                return None
            indices = (node.index, *indices)
            node = parent

    def _may_reuse(self, earlier: Instr, load: Instr, path: Path | None) -> bool:
        if (earlier.flags ^ load.flags) & flags.FAST_MATH:
            return False
        return path is None or not self.clobbers.may_change(path, earlier, load)

    def _dominating_load(self, node: DerefNode, later: Instr) -> Instr | None:
        loads = node.loads
        while loads:
            if self.clobbers.dominates(loads[-1], later):
                return loads[-1]
            loads.pop()
        return None

    def _read_source(self, load: Instr, path: Path, write: Write) -> bool:
        """Point a load of what a copy wrote at the copy's source, if that is unchanged."""
        target, reader = write.path, write.instr
        if reader.op is ops.STORE:
            original = _original_load(reader.operands[1])
            if original is None:
                return False
            reader = original
        # Memory operands state an alignment, which holds for the old address only.
        if target is None or reader.literals or load.literals:
            return False
        source = Path(reader.operands[-1])
        if not _may_read_instead(self.builder.function.shader, load, path, target, source):
            return False
        if load.block is not reader.block and alias.needs_uniform_index(source.deref):
            return False
        if not alias.is_read_only(source.deref):
            overlaps = alias.compare(source, target) != alias.DISJOINT
            if overlaps or self.clobbers.may_change(source, reader, load):
                return False
        load.set_operand(0, self._matching_deref(load, path, target, source))
        remove_unused_derefs(path.deref)
        self.changed = True
        return True

    def _matching_deref(self, load: Instr, path: Path, target: Path, source: Path) -> Value:
        """The part of a copy's source that went to `path`."""
        builder = self.builder.move_before(load)
        picks = [
            path.steps[level]
            for level in range(len(target.steps))
            if target.steps[level].op is ops.DEREF_WILDCARD
        ]
        deref, rebuilding = source.root, False
        for step in source.steps:
            if step.op is ops.DEREF_WILDCARD:
                deref, rebuilding = follow_deref(builder, deref, picks.pop(0)), True
            else:
                deref = follow_deref(builder, deref, step) if rebuilding else step
        for step in path.steps[len(target.steps) :]:
            deref = follow_deref(builder, deref, step)
        return deref

    def _is_redundant_write(self, write: Instr) -> bool:
        deref, value = write.operands[0], write.operands[1]
        if write.op is ops.COPY:
            return alias.compare(Path(deref), Path(value)) == alias.EQUAL
        is_put_back = value.op is ops.LOAD and value.operands[0].type is deref.type
        if value.use_count == 1 and not is_put_back:
            return False
        path = Path(deref)
        if is_put_back and isinstance(value, Instr) and is_ordinary(value):
            same = alias.compare(path, Path(value.operands[0])) == alias.EQUAL
            if same and not self.clobbers.may_change(path, value, write):
                return True
        earlier = self._covering_write(path, write)
        if earlier is None or earlier.instr.op is not ops.STORE:
            return False
        return earlier.instr.operands[1] is value


def _original_load(value: Value) -> Instr | None:
    """The load that gave a value, which may since have changed its layout part by part."""
    if value.op is ops.RELAYOUT:
        value = value.operands[0]
    first, steps = value, 0
    while first.op is ops.CONSTRUCT or first.op is ops.EXTRACT:
        steps += 1
        if not first.operands or steps > 2 * value.type.depth:
            return None
        first = first.operands[0]
    if not (isinstance(first, Instr) and first.op is ops.LOAD and is_ordinary(first)):
        return None
    same = same_shape(first.type, value.type) and _is_part(value, first, NO_LITERALS)
    return first if same else None


def _is_part(value: Value, whole: Value, path: tuple[int, ...]) -> bool:
    """Whether a value is the part of `whole` at a path, or is built from that part's parts."""
    if value.op is ops.CONSTRUCT and len(value.operands) == value.type.length:
        return all(
            _is_part(value.operands[i], whole, (*path, i)) for i in range(len(value.operands))
        )
    taken = NO_LITERALS
    while value.op is ops.EXTRACT:
        taken = value.literals + taken
        value = value.operands[0]
    return value is whole and taken == path


def _may_read_instead(shader: Shader, load: Instr, path: Path, target: Path, source: Path) -> bool:
    """Whether the source's part has the load's type, and can be indexed as freely."""
    layouts_differ = pointer_type(source.deref).pointee is not pointer_type(target.deref).pointee
    if layouts_differ and load.type.kind & (ARRAY_KIND | STRUCT_KIND):
        return False
    if constant_path(pointer_type(path.root).pointee, path.steps) is not None:
        return True
    if path.mode not in TEMPORARY_MODES:
        return False
    if source.mode == spv.StorageClass.Input and not _picks_only_a_vertex(path, target, source):
        return False
    return alias.indexes_freely(shader, source.deref) and not any(
        step.op is ops.DEREF_WILDCARD and not alias.indexes_freely(shader, step)
        for step in source.steps
    )


def _picks_only_a_vertex(path: Path, target: Path, source: Path) -> bool:
    """For Metal, SPIRV-Cross splits the input of a vertex into parts that no variable can index."""
    variable = source.variable
    if variable is None or decorations.has(variable.decorations, spv.Decoration.Patch):
        return False
    level = len(target.steps)
    if source.steps:
        if source.steps[0].op is not ops.DEREF_WILDCARD:
            return False
        level = [step.op for step in target.steps].index(ops.DEREF_WILDCARD)
    others = path.steps[:level] + path.steps[level + 1 :]
    return all(constant_index(step) is not None for step in others)


@PASSES.function_pass(
    "copy-prop-vars",
    "Store-to-load forwarding and redundant load elimination",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def copy_prop_vars(function: Function, modes: Modes) -> bool:
    return _Forwarder(function, modes).run()
