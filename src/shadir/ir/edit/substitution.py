"""Replaces module-level values throughout a shader, and with them all that is made from them.

An array's length is part of its type, so a new length means new arrays, structs and pointers, and
new constants and variables of those. Types and declarations may be shared with clones of the
shader, so they are made anew and never changed. The exception is an extended instruction, of
which each shader has its own.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Final

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.debug import Note
from shadir.ir.decorations import Decoration
from shadir.ir.instructions import Instr
from shadir.ir.inventory import Inventory, Node, also_names, made_from
from shadir.ir.notes import live_notes
from shadir.ir.shader import Function, Shader
from shadir.ir.types import ArrayType, Member, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import Constant, Declaration, TypeOperand, Value, Variable

_LONGEST_ARRAY: Final = 0xFFFFFFFF


class Substitution:
    """`simplify` is shown each declaration made anew, and gives what shall stand for it."""

    def __init__(
        self, shader: Shader, simplify: Callable[[Declaration], Value] = lambda each: each
    ) -> None:
        self.inventory = Inventory(shader)
        self._shader = shader
        self._pool = shader.constants
        self._simplify = simplify
        self._types: dict[Type, Type] = {}
        self._values: dict[Value, Value] = {}
        self._opaque: dict[tuple[object, ...], Type] = {}
        # What is new, and still has the old decorations.
        self._made: list[Node] = []
        self._dropped: frozenset[int] = frozenset()

    def apply(self, replacements: dict[Value, Value]) -> None:
        """If it raises, the shader is as it was."""
        self._values = dict(replacements)
        self._remake(self._affected([*self._values]))
        if self._types:
            for holder in self.inventory.holders:
                self._check_construct(holder)
        self._update_shader()

    def retype(self, replacements: dict[Type, Type]) -> None:
        self._types = dict(replacements)
        self._remake(self._affected([*replacements]))
        self._update_shader()

    def drop_decorations(self, kinds: frozenset[int]) -> bool:
        """Take decorations off all that has them, and say whether anything had."""
        self._dropped = kinds
        bearers = [node for node in self.inventory.nodes if _bears(node, kinds)]
        if not bearers and not any(_bears(each, kinds) for each in self.inventory.holders):
            return False
        self._remake(self._affected(bearers.copy()).union(bearers))
        self._update_shader()
        return True

    def value(self, old: Value) -> Value:
        return self._values.get(old, old)

    def _type(self, old: Type) -> Type:
        return self._types.get(old, old)

    def _affected(self, waiting: list[Node]) -> set[Node]:
        users: dict[Node, list[Node]] = {}
        for node in self.inventory.nodes:
            if isinstance(node, Type) or not node.op.extended_set:
                for part in made_from(node) + also_names(node):
                    users.setdefault(part, []).append(node)
        affected: set[Node] = set()
        while waiting:
            fresh = [user for user in users.pop(waiting.pop(), ()) if user not in affected]
            affected.update(fresh)
            waiting += fresh
        return affected

    def _remake(self, affected: set[Node]) -> None:
        for node in self.inventory.nodes:
            if isinstance(node, StructType) and node in affected:
                # Empty for now, since a member may point to it.
                self._types[node] = StructType(node.name)
            elif isinstance(node, OpaqueType) and node not in affected:
                self._opaque.setdefault(_identity(node), node)
        for node in self.inventory.nodes:
            if node not in affected:
                continue
            if isinstance(node, Type):
                self._types[node] = self._remake_type(node)
            elif node not in self._values:
                self._values[node] = self._remake_value(node)
        for node in self._made:
            node.decorations = self._decorations(node.decorations)
            for member in node.members if isinstance(node, StructType) else ():
                member.decorations = self._decorations(member.decorations)

    def _remake_type(self, old: Type) -> Type:
        if isinstance(old, PointerType):
            return types.pointer(self._type(old.pointee), old.mode, old.stride)
        if isinstance(old, ArrayType):
            return self._remake_array(old)
        if isinstance(old, types.SampledImageType):
            image = self._type(old.image)
            assert isinstance(image, types.ImageType)
            return types.sampled_image(image)
        if isinstance(old, OpaqueType):
            new = OpaqueType(old.opcode, [self.value(each) for each in old.operands], old.literals)
            new.depth = old.depth
            # SPIR-V allows no two of them that are alike.
            return self._opaque.setdefault(_identity(new), self._inherit(old, new))
        struct = self._types[old]
        assert isinstance(old, StructType) and isinstance(struct, StructType)
        struct.define([Member(self._type(m.type), m.name, m.decorations) for m in old.members])
        _check_room(struct)
        return self._inherit(old, struct)

    def _remake_array(self, old: ArrayType) -> Type:
        element, length = self._type(old.element), old.length
        sized_by = None if old.spec_length is None else self.value(old.spec_length)
        if isinstance(sized_by, Constant):
            length = sized_by.signed if sized_by.type.signed else sized_by.bits
            if not 0 < length <= _LONGEST_ARRAY:
                raise UsageError(f"with these values an array would have {length} elements")
            sized_by = None
        elif sized_by is not None and not isinstance(sized_by, Declaration):
            raise UsageError("with these values the length of an array would be undefined")
        if old.decorations:
            return self._inherit(old, ArrayType(element, length, old.stride, sized_by))
        if sized_by is None:
            return types.array(element, length, old.stride)
        return self._pool.spec_array(element, sized_by, old.stride)

    def _inherit(self, old: Type, new: Type) -> Type:
        new.name, new.decorations = old.name, old.decorations
        self._made.append(new)
        return new

    def _remake_value(self, old: Value) -> Value:
        type, operands = self._type(old.type), [self.value(each) for each in old.operands]
        if isinstance(old, Constant):
            return self._pool.null(type) if old.is_null else self._pool.composite(type, operands)
        if isinstance(old, TypeOperand):
            return TypeOperand(type)
        if old.op is ops.UNDEF:
            return self._pool.undef(type)
        if old.op.opcode in (spv.Op.ConstantComposite, spv.Op.SpecConstantComposite):
            _check_count(type, len(operands))
        new = Declaration(old.op, type, operands, old.literals)
        new.name, new.flags, new.decorations = old.name, old.flags, old.decorations
        self._made.append(new)
        return self._simplify(new)

    def _check_construct(self, holder: Value) -> None:
        if holder.op is ops.CONSTRUCT:
            _check_count(self._type(holder.type), len(holder.operands))

    def _decorations(self, old: tuple[Decoration, ...]) -> tuple[Decoration, ...]:
        return self._with_new_ids(tuple(each for each in old if each.kind not in self._dropped))

    def _with_new_ids(self, old: tuple[Decoration, ...]) -> tuple[Decoration, ...]:
        return tuple(
            Decoration(each.kind, each.words, tuple(map(self.value, each.ids)))
            if each.ids
            else each
            for each in old
        )

    def _update_shader(self) -> None:
        shader = self._shader
        for declaration in (*shader.declarations, *shader.debug):
            if declaration.op.extended_set:
                declaration.operands = [self.value(each) for each in declaration.operands]
                declaration.type = self._type(declaration.type)
        listed = dict.fromkeys(map(self.value, shader.declarations))
        shader.declarations = [each for each in listed if isinstance(each, Declaration)]
        for entry in shader.entry_points:
            entry.interface = [self.value(each) for each in entry.interface]
        replaced = self._values.keys()
        for holder in self.inventory.holders_that_may_use(self._values):
            if isinstance(holder, Instr):
                if not replaced.isdisjoint(holder.operands):
                    holder.set_operands([self.value(each) for each in holder.operands])
                if holder.notes is not None:
                    notes = live_notes(shader.constants, holder.notes)
                    holder.notes = [self._note(note) for note in notes] or None
            elif isinstance(holder, Function):
                holder.execution_modes = self._with_new_ids(holder.execution_modes)
            elif isinstance(holder, Variable):
                holder.data_type = self._type(holder.data_type)
                if holder.initializer is not None:
                    holder.initializer = self.value(holder.initializer)
            if holder.decorations:
                holder.decorations = self._decorations(holder.decorations)
        if self._types:
            self._retype_code()

    def _note(self, old: Note) -> Note:
        return Note(old.op, [self.value(each.latest()) for each in old.operands], old.loc)

    def _retype_code(self) -> None:
        for holder in self.inventory.holders:
            holder.type = self._type(holder.type)
        # Code for the longer arrays of other values never runs, but it has to be valid.
        for instr in self.inventory.holders:
            if not isinstance(instr, Instr):
                continue
            if instr.op is ops.EXTRACT and _overshoots(instr.operands[0].type, instr.literals):
                instr.replace_with(self._pool.undef(instr.type))
            elif instr.op is ops.INSERT and _overshoots(instr.type, instr.literals):
                instr.replace_with(instr.operands[1])


def substitute(shader: Shader, replacements: dict[Value, Value]) -> bool:
    """Replace declarations, and say whether there were any."""
    if replacements:
        Substitution(shader).apply(replacements)
    return bool(replacements)


def redecorate(shader: Shader, changes: dict[Value, tuple[Decoration, ...]]) -> None:
    """Give variables other decorations. An untyped one is a declaration, and is made anew."""
    remade: dict[Value, Value] = {}
    for old, said in changes.items():
        if isinstance(old, Declaration):
            new = remade[old] = Declaration(old.op, old.type, old.operands, old.literals)
            new.name, new.flags, new.decorations = old.name, old.flags, said
        else:
            old.decorations = said
    substitute(shader, remade)


def _bears(node: Node, kinds: frozenset[int]) -> bool:
    members = node.members if isinstance(node, StructType) else []
    lists = [node.decorations, *(member.decorations for member in members)]
    return any(decoration.kind in kinds for each in lists for decoration in each)


def _identity(type: OpaqueType) -> tuple[object, ...]:
    operands = [each.type if isinstance(each, TypeOperand) else each for each in type.operands]
    return (type.opcode, type.literals, *operands)


def _overshoots(type: Type, path: tuple[int, ...]) -> bool:
    for index in path:
        if 0 < type.length <= index:
            return True
        type = type.element_type(index)
    return False


def _check_count(type: Type, count: int) -> None:
    if type.kind == types.ARRAY_KIND and type.length not in (0, count):
        raise UsageError(
            f"with these values an array would have {type.length} elements, "
            f"but the module makes it of {count}"
        )


def _check_room(struct: StructType) -> None:
    """Offsets do not follow specialisation, so an array in a block can outgrow its place."""
    placed = [
        (offset, index)
        for index, member in enumerate(struct.members)
        if (offset := decorations.number(member.decorations, spv.Decoration.Offset)) is not None
    ]
    for (start, index), (following, _) in pairwise(sorted(placed)):
        member = struct.members[index]
        if start + _last_offset(member.type) >= following > start:
            raise UsageError(
                f"with these values the member {member.name or index!r} of {struct.name!r} "
                f"would reach into the next one, at offset {following}"
            )


def _last_offset(type: Type) -> int:
    """Where the last vector or scalar starts, or a lower bound of that."""
    if isinstance(type, ArrayType):
        return max(type.length - 1, 0) * type.stride + _last_offset(type.element)
    last = 0
    for member in type.members if isinstance(type, StructType) else ():
        offset = decorations.number(member.decorations, spv.Decoration.Offset) or 0
        last = max(last, offset + _last_offset(member.type))
    return last
