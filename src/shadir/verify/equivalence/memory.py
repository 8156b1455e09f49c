"""Pointers, loads and stores.

A variable that only one invocation sees is a cell that holds a tree. All other memory is part of
the `world`, and is read and written one scalar at a time. A cell of specialised or huge size holds
a world of its own, which is one value when it is copied whole.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Final

from shadir.grammar import spv
from shadir.ir import decorations, flags, ops, types
from shadir.ir.derefs import derefs_of, is_step, pointer_type
from shadir.ir.locations import is_arrayed
from shadir.ir.shader import EntryPoint
from shadir.ir.types import ArrayType, Member, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import Constant, Value, Variable
from shadir.verify.equivalence import integers, precision, world
from shadir.verify.equivalence.declarations import Describer, has_built_in_members
from shadir.verify.equivalence.state import SymbolicState
from shadir.verify.equivalence.terms import CONSTANT, OPAQUE, SELECT, TRUE, Expr, Unproved
from shadir.verify.equivalence.values import (
    NO_RISKS,
    LocalPointer,
    Tree,
    WorldPointer,
    choose,
    constant_index,
    derived,
    endangered,
    is_index,
    is_modelled,
    leaves,
    pick,
    require_modelled,
    risks_of,
    sealed,
    sort_of,
    term_of,
    unwritten,
)
from shadir.verify.equivalence.world import (
    REGION,
    STEP,
    AddressRoot,
    AddressStep,
    chain_of,
    region_of,
)

Mode, Deco, Model, Access = spv.StorageClass, spv.Decoration, spv.ExecutionModel, spv.MemoryAccess

READS: Final = "reads memory"
WRITES: Final = "writes memory"
USES: Final = "uses a pointer"
OUT_OF_RANGE: Final = "indexes out of range"
# The function that gives the scalar at an address of read-only memory.
HOLDS: Final = "holds"

_DESCRIPTORS: Final = (Mode.UniformConstant, Mode.Uniform, Mode.StorageBuffer)
_BUFFERS: Final = (Mode.Uniform, Mode.StorageBuffer, Mode.PhysicalStorageBuffer)
_LAID_OUT: Final = (*_BUFFERS, Mode.PushConstant, Mode.ShaderRecordBufferKHR)
_CONSTANT: Final = (Mode.UniformConstant, Mode.PushConstant, Mode.ShaderRecordBufferKHR, Mode.Input)
# Two variables of one of these modes may be the same memory.
_OVERLAID: Final = (
    *(Mode.IncomingRayPayloadKHR, Mode.IncomingCallableDataKHR, Mode.HitAttributeKHR),
    Mode.TaskPayloadWorkgroupEXT,
)
_NUMBERED: Final = (Mode.Workgroup, Mode.RayPayloadKHR, Mode.CallableDataKHR)
_SHARED_OUTPUTS: Final = (Model.TessellationControl, Model.MeshEXT, Model.MeshNV)
_PATCHES: Final = (Model.TessellationControl, Model.TessellationEvaluation)
_ORDERED: Final = frozenset([Deco.Volatile, Deco.Coherent])
_HINTS: Final = Access.Aligned | Access.Nontemporal
# The first two change only at an event. The others may change at any time.
_STATEFUL: Final = (spv.BuiltIn.HelperInvocation, spv.BuiltIn.RayTmaxKHR)
_CHANGING: Final = (
    *(spv.BuiltIn.WarpIDNV, spv.BuiltIn.SMIDNV, spv.BuiltIn.CoreIDARM, spv.BuiltIn.WarpIDARM),
)
_OPAQUE_VALUES: Final = (spv.Op.TypeCooperativeMatrixKHR, spv.Op.TypeCooperativeMatrixNV)
_OWN_REGION: Final = AddressRoot("own", None, Mode.Function, False, False, False, frozenset())
_FORWARDING: Final = (ops.MOV, ops.LOAD, ops.SAMPLED_IMAGE, ops.IMAGE_OF, ops.TEXEL_POINTER)


def is_local(variable: Variable, model: int) -> bool:
    """Whether it is a cell. A ray query is not, as it changes at events."""
    if variable.mode == Mode.Output:
        return model not in _SHARED_OUTPUTS
    inner = types.innermost(variable.data_type)
    is_object = isinstance(inner, OpaqueType) and inner.opcode not in _OPAQUE_VALUES
    is_own = variable.mode in (Mode.Function, Mode.Private)
    has_known_start = variable.initializer is None or is_modelled(variable.data_type)
    return is_own and not is_object and has_known_start


def is_ordered(address: Expr) -> bool:
    return any(each.detail.decorations & _ORDERED for each in chain_of(address))


class SymbolicMemory:
    def __init__(self, state: SymbolicState, entry: EntryPoint, describer: Describer) -> None:
        self._state = state
        self._graph = state.graph
        self._model = entry.model
        self._describe = describer
        self._regions: dict[Variable, Expr] = {}
        # The loop iteration in which each local variable of the world came to be.
        self._births: dict[Variable, Expr] = {}
        # A patch may have fewer vertices than its array.
        self._patches: set[Expr] = set()
        self._unread: set[Expr] = set()

    def number_variables(self, variables: list[Variable]) -> None:
        """Shared variables pair up with the other shader's in the order of their declarations."""
        for variable in variables:
            if variable.mode in _NUMBERED and variable.use_count and not _is_unread(variable):
                self._region(variable)

    def forget(self, variable: Variable) -> None:
        """A local variable starts afresh in each call."""
        self._regions.pop(variable, None)
        self._births[variable] = self._state.tangle

    def pointer_to(self, variable: Variable) -> Tree:
        if variable not in self._state.cells and not is_local(variable, self._model):
            return WorldPointer(self._region(variable), None, NO_RISKS)
        if decorations.has(variable.decorations, Deco.Volatile):
            raise Unproved("a volatile variable of one invocation is not modelled")
        if variable not in self._state.cells:
            raise Unproved("an output is missing from the entry point's interface")
        if decorations.has(variable.decorations, Deco.RestrictPointer):
            self._state.hazard("promises that a pointer has no alias")
        return LocalPointer(variable, (), NO_RISKS)

    def _region(self, variable: Variable) -> Expr:
        if variable not in self._regions:
            address = self._graph.make(REGION, OPAQUE, (), self._describe_region(variable))
            self._regions[variable] = address
            if _is_unread(variable):
                self._unread.add(address)
            is_patch = self._model in _PATCHES and variable.mode == Mode.Input
            if is_patch and is_arrayed(variable, self._model):
                self._patches.add(address)
        return self._regions[variable]

    def _describe_region(self, variable: Variable) -> AddressRoot:
        mode, inner = variable.mode, types.innermost(variable.data_type)
        kinds = frozenset(each.kind for each in variable.decorations)
        is_storage = mode == Mode.StorageBuffer or decorations.has(
            inner.decorations, Deco.BufferBlock
        )
        is_constant = mode in _CONSTANT or (mode == Mode.Uniform and not is_storage)
        built_in = decorations.number(variable.decorations, Deco.BuiltIn)
        if built_in in _STATEFUL:
            is_constant, kinds = False, kinds - _ORDERED
        elif built_in in _CHANGING:
            kinds |= {Deco.Volatile}
        # Steps place the members of these in full, so their types need not be equal.
        is_placed = (is_constant and mode in _LAID_OUT) or has_built_in_members(inner)
        type = None if is_placed else self._describe.type(variable.data_type)
        initializer = variable.initializer
        if initializer is not None and not (
            isinstance(initializer, Constant) and initializer.is_null
        ):
            raise Unproved("the initialiser of such a variable is not modelled")
        marks = self._describe.decorations(variable.decorations)
        name, view = self._identify(
            variable, (marks, type, initializer is None, variable.flags & flags.RELAXED)
        )
        mode = Mode.Function if mode == Mode.Private else mode
        return AddressRoot(name, view, mode, is_storage, is_constant, Deco.Restrict in kinds, kinds)

    def _identify(self, variable: Variable, view: Hashable) -> tuple[Hashable, Hashable]:
        """A name, which variables share if they may overlap, and what tells those apart."""
        mode, present, ordinal = variable.mode, variable.decorations, self._describe.ordinal
        if mode in _DESCRIPTORS:
            return tuple(
                decorations.number(present, k) for k in (Deco.DescriptorSet, Deco.Binding)
            ), view
        if mode in _LAID_OUT or mode in (Mode.Input, Mode.Output):
            return (mode, self._model, self._describe.decorations(present)), view
        is_block = present or types.innermost(variable.data_type).decorations
        if mode in _OVERLAID or (mode == Mode.Workgroup and is_block):
            return mode, ordinal((mode, view))
        if mode in _NUMBERED:
            return ordinal((mode, view, _is_unread(variable))), view
        if mode in (Mode.Function, Mode.Private):
            return ordinal((view, self._births.get(variable))), view
        raise Unproved("this storage class is not modelled")

    def step(self, deref: Value, parent: Tree, index: Tree | None) -> Tree:
        """To a member if `index` is None, and else to an element."""
        source = pointer_type(deref.operands[0])
        number = deref.literals[0] if index is None else 0
        if isinstance(parent, LocalPointer):
            step = number if index is None else constant_index(term_of(index))
            if not source.pointee.kind & types.COMPOSITE_KINDS:
                raise Unproved("a part of an opaque value is not modelled")
            risks = parent.risks if index is None else parent.risks | risks_of(index)
            return LocalPointer(parent.variable, (*parent.steps, step), risks)
        pointer = self.in_world(parent, source)
        if index is None:
            return self._member(pointer, source.pointee, number)
        element = self._element(pointer, source.pointee, term_of(index))
        return WorldPointer(element.address, element.member, pointer.risks | risks_of(index))

    def offset(self, type: PointerType, pointer: Tree, index: Tree) -> Tree:
        """Arithmetic on a device address."""
        graph = self._graph
        if type.mode != Mode.PhysicalStorageBuffer or not type.stride:
            raise Unproved("arithmetic on such a pointer is not modelled")
        count = integers.resize(graph, integers.SIGN_EXTEND, 64, term_of(index))
        size = integers.binary(graph, integers.MULTIPLY, count, graph.constant(64, type.stride))
        return derived(integers.binary(graph, integers.ADD, term_of(pointer), size), pointer, index)

    def in_world(self, pointer: Tree, type: PointerType) -> WorldPointer:
        """A device address is an integer until something is reached through it."""
        if isinstance(pointer, WorldPointer):
            return pointer
        if type.mode != Mode.PhysicalStorageBuffer:
            raise Unproved("such a pointer is not modelled")
        view = self._describe.type(type.pointee)
        region = AddressRoot("physical", view, type.mode, True, False, False, frozenset())
        address = self._graph.make(REGION, OPAQUE, (term_of(pointer),), region)
        return WorldPointer(address, None, risks_of(pointer))

    def _member(self, parent: WorldPointer, type: Type, index: int) -> WorldPointer:
        assert isinstance(type, StructType)
        member, mode = type.members[index], region_of(parent.address).mode
        place: Hashable = decorations.number(member.decorations, Deco.Offset)
        if has_built_in_members(type):
            place = self._describe.decorations(member.decorations)
        elif place is None or mode not in _LAID_OUT:
            place = index
        step = AddressStep(place, None, frozenset(each.kind for each in member.decorations))
        address = self._graph.make(STEP, OPAQUE, (parent.address,), step)
        return WorldPointer(address, member, parent.risks)

    def _element(self, parent: WorldPointer, type: Type, index: Expr) -> WorldPointer:
        address, graph = parent.address, self._graph
        if not type.kind & types.COMPOSITE_KINDS:
            raise Unproved("a part of an opaque value is not modelled")
        length = self._describe.length(type)
        if (
            address.op == REGION
            and address.detail.mode in _DESCRIPTORS
            and type.kind == types.ARRAY_KIND
        ):
            region = address.detail._replace(view=(address.detail.view, length))
            address = graph.make(REGION, OPAQUE, (*address.args, index), region)
        else:
            step = AddressStep(_stride(type, parent.member), length)
            address = graph.make(STEP, OPAQUE, (address, index), step)
        return WorldPointer(address, parent.member, parent.risks)

    def _gather(
        self, pointer: WorldPointer, type: Type, leaf: Callable[[Expr, Type], Tree]
    ) -> Tree:
        """A tree with one leaf for the address of each scalar."""
        if not type.kind & types.COMPOSITE_KINDS:
            return leaf(pointer.address, type)
        parts = [
            self._member(pointer, type, n)
            if type.kind == types.STRUCT_KIND
            else self._element(pointer, type, self._graph.constant(32, n))
            for n in range(type.length)
        ]
        return tuple([self._gather(p, type.element_type(n), leaf) for n, p in enumerate(parts)])

    def load(self, deref: Value, pointer: Tree, operands: tuple[Hashable, ...]) -> Tree:
        """`operands` are the memory operands: a mask, and what it brings."""
        graph, type = self._graph, pointer_type(deref).pointee
        if isinstance(pointer, LocalPointer):
            self._access_local(pointer, operands)
            cell = self._state.cells[pointer.variable]
            if pointer.steps and not is_modelled(pointer.variable.data_type):
                value = self._read_unsized(term_of(cell), pointer)
            else:
                value = self.read(cell, pointer.steps, type)
            return self._as_held(deref, pointer, value)
        place = self.access(READS, deref, pointer, operands)
        require_modelled(graph, type)

        def leaf(address: Expr, scalar: Type) -> Tree:
            if region_of(address).is_constant and not _ordering(address, operands):
                sort = sort_of(scalar)
                return address if sort == OPAQUE else graph.apply(HOLDS, sort, address)
            if ordering := _ordering(address, operands):
                event = graph.apply(("load", ordering), OPAQUE, self._state.world, address)
                self._state.change_world(event)
            return world.load(graph, sort_of(scalar), self._state.world, address)

        return self._as_held(deref, pointer, self._gather(place, type, leaf))

    def _as_held(self, deref: Value, pointer: Tree, value: Tree) -> Tree:
        """With the precision of the place that it is loaded from or stored to."""
        graph, is_relaxed = self._graph, precision.is_relaxed_pointer(deref)
        if isinstance(pointer, LocalPointer):
            is_relaxed |= precision.is_relaxed_pointer(pointer.variable)
            value = precision.in_members(graph, pointer.variable.data_type, pointer.steps, value)
        return precision.relaxed(graph, pointer_type(deref).pointee, value) if is_relaxed else value

    def store(
        self, deref: Value, pointer: Tree, value: Tree, operands: tuple[Hashable, ...]
    ) -> None:
        graph, state, type = self._graph, self._state, pointer_type(deref).pointee
        value = self._as_held(deref, pointer, value)
        if isinstance(pointer, LocalPointer):
            self._access_local(pointer, operands)
            cell = state.cells[pointer.variable]
            if pointer.steps and not is_modelled(pointer.variable.data_type):
                state.cells[pointer.variable] = self._write_unsized(term_of(cell), pointer, value)
            else:
                state.cells[pointer.variable] = self.write(cell, pointer.steps, value)
            return
        place = self.access(WRITES, deref, pointer, operands)
        require_modelled(graph, type)
        scalars: Iterator[Tree] = leaves(value)

        def leaf(address: Expr, scalar: Type) -> Tree:
            term, before = sealed(graph, next(scalars)), state.world
            if ordering := _ordering(address, operands):
                state.change_world(graph.apply(("store", ordering), OPAQUE, before, address, term))
            elif region_of(address).is_constant:
                raise Unproved("a store to read-only memory is not modelled")
            elif term.op == world.LOAD and term is world.load(graph, term.sort, before, address):
                # It changes nothing, but it can race with another invocation.
                state.hazard("stores what it has loaded", term)
            elif chain_of(address)[0] not in self._unread:
                state.change_world(world.store(graph, before, address, term))
            return address

        self._gather(place, type, leaf)

    def access(
        self, what: str, deref: Value, pointer: Tree, operands: tuple[Hashable, ...]
    ) -> WorldPointer:
        """Note the hazards of an access to the world."""
        place = self.in_world(pointer, pointer_type(deref))
        address, state = place.address, self._state
        state.rely_on(place.risks)
        root, *steps = chain_of(address)
        mode = root.detail.mode
        if root in self._patches:
            state.hazard(what, steps[0] if steps else root)
        if mode in _DESCRIPTORS or (mode in _LAID_OUT and mode != Mode.PushConstant):
            state.hazard(what, address)
        else:
            while address.op == STEP and is_surely_inside(address):
                address = address.args[0]
            if address.op == STEP:
                state.hazard(what, address)
        if mode in _BUFFERS:
            self.use_descriptor(deref, root)
        mask = operands[0] if operands else 0
        if isinstance(mask, int) and mask & Access.Aligned and mode == Mode.PhysicalStorageBuffer:
            state.hazard(("assumes an alignment", operands[1]), place.address)
        return place

    def use_descriptor(self, operand: Value, descriptor: Expr) -> None:
        """Without `NonUniform`, all that run an access together must name the same descriptor."""
        state = self._state
        is_fixed = descriptor.op == REGION and all(x.op == CONSTANT for x in descriptor.args)
        if is_fixed or (descriptor.op == REGION and descriptor.detail.name == "physical"):
            return
        if not operand.flags & flags.NON_UNIFORM:
            state.hazard("needs a uniform descriptor", descriptor, state.guard, state.tangle)
            if not _has_non_uniform(operand):
                state.hazard("lacks NonUniform", descriptor)

    def _access_local(self, pointer: LocalPointer, operands: tuple[Hashable, ...]) -> None:
        if _ordering(None, operands):
            raise Unproved("a volatile access to a variable of one invocation is not modelled")
        if pointer.risks:
            self._state.rely_on(pointer.risks)

    def _within_unsized(self, pointer: LocalPointer) -> tuple[WorldPointer, Type]:
        """A place in a cell that is a world, and the type that lies there."""
        graph, type = self._graph, pointer.variable.data_type
        place = WorldPointer(graph.make(REGION, OPAQUE, (), _OWN_REGION), None, NO_RISKS)
        for step in pointer.steps:
            if isinstance(type, StructType) and isinstance(step, int):
                place, type = self._member(place, type, step), type.element_type(step)
            elif isinstance(step, int) and step >> 31:
                raise Unproved("a constant index is out of range")
            else:
                index = step if isinstance(step, Expr) else graph.constant(32, step)
                place, type = self._element(place, type, index), type.element_type(0)
        require_modelled(graph, type)
        self._state.hazard("indexes an array of specialised length", place.address)
        return place, type

    def _read_unsized(self, cell: Expr, pointer: LocalPointer) -> Tree:
        graph = self._graph

        def leaf(address: Expr, scalar: Type) -> Tree:
            found = world.load(graph, sort_of(scalar), cell, address)
            if term_of(found).op not in (world.LOAD, SELECT):
                return found
            return endangered(found, graph.apply("may be unwritten", OPAQUE, term_of(found)))

        return self._gather(*self._within_unsized(pointer), leaf)

    def _write_unsized(self, cell: Expr, pointer: LocalPointer, value: Tree) -> Expr:
        addresses = leaves(self._gather(*self._within_unsized(pointer), lambda at, _: at))
        for address, scalar in zip(addresses, leaves(value), strict=True):
            cell = world.store(self._graph, cell, term_of(address), sealed(self._graph, scalar))
        return cell

    def read(self, tree: Tree, steps: tuple[int | Expr, ...], type: Type) -> Tree:
        for at, step in enumerate(steps):
            parts = _known_parts(tree)
            if not self._may_be_inside(step, len(parts)):
                return unwritten(self._graph, type)
            if isinstance(step, Expr):
                rest = steps[at + 1 :]
                elements = [self.read(part, rest, type) for part in parts] if rest else parts
                return pick(self._graph, step, elements)
            tree = parts[step]
        return tree

    def write(
        self, tree: Tree, steps: tuple[int | Expr, ...], value: Tree, when: Expr = TRUE
    ) -> Tree:
        graph = self._graph
        if not steps:
            return choose(graph, when, value, tree)
        step, rest, parts = steps[0], steps[1:], list(_known_parts(tree))
        graph.spend(len(parts) // 64)
        if isinstance(step, Expr) and self._may_be_inside(step, len(parts)):
            for n, part in enumerate(parts):
                parts[n] = self.write(part, rest, value, graph.both(when, is_index(graph, step, n)))
        elif isinstance(step, int) and self._may_be_inside(step, len(parts)):
            parts[step] = self.write(parts[step], rest, value, when)
        return tuple(parts)

    def _may_be_inside(self, step: int | Expr, length: int) -> bool:
        if isinstance(step, Expr):
            bound = min(length, 1 << step.sort - 1)
            self._state.undefined_if(OUT_OF_RANGE, integers.is_at_least(self._graph, step, bound))
        elif not 0 <= step < length:
            self._state.undefined_if(OUT_OF_RANGE, TRUE)
            return False
        return True


def _known_parts(tree: Tree) -> tuple[Tree, ...]:
    if not isinstance(tree, tuple):
        raise Unproved("a part of a value of unknown length is not modelled")
    return tree


def is_surely_inside(step: Expr) -> bool:
    """Whether a step of an address names a member, or an element that the type has."""
    index, length = step.args[-1], step.detail.length
    if len(step.args) == 1:
        return True
    signed_limit = 1 << index.sort - 1
    return isinstance(length, int) and integers.is_surely_below(index, min(length, signed_limit))


def _stride(type: Type, member: Member | None) -> Hashable:
    if isinstance(type, ArrayType):
        return type.stride
    present = () if member is None else member.decorations
    layout = decorations.number(present, Deco.MatrixStride), decorations.has(present, Deco.RowMajor)
    return type.kind, type.width, layout


def _ordering(address: Expr | None, operands: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """What makes an access an event, if anything does."""
    mask = operands[0] if operands else 0
    assert isinstance(mask, int)
    if mask & ~_HINTS:
        return mask & ~_HINTS, *operands[2 if mask & Access.Aligned else 1 :]
    return (0,) if address is not None and is_ordered(address) else ()


def _is_unread(variable: Variable) -> bool:
    """Whether it is shared memory of its own that is only ever stored to."""
    if variable.mode != Mode.Workgroup or variable.decorations:
        return False
    return not types.innermost(variable.data_type).decorations and all(
        is_step(user) or (user.op is ops.STORE and user.operands[1] is not deref)
        for deref in derefs_of(variable)
        for user in deref.users()
    )


def _has_non_uniform(value: Value) -> bool:
    """Whether the decoration is on anything that a pointer or a handle is made from."""
    if value.flags & flags.NON_UNIFORM:
        return True
    return (value.op.is_deref or value.op in _FORWARDING) and any(
        map(_has_non_uniform, value.operands)
    )
