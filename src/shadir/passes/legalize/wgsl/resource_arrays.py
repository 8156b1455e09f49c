"""Descriptor scalar replacement: spirv-opt's `--descriptor-scalar-replacement`, with any index.

    sample maps[i]   ->   switch i { case 0: sample maps_0; default: sample maps_1 }

Each element of an array of images, samplers or buffers that code can reach becomes a variable, at
the array's binding plus `element_stride` times its index. An index out of range takes the last
element. Derivatives need the whole quad, so under a non-uniform index an operation that takes them
runs for every element, and selects pick the result.

An array stays if it is used whole, or if a computed index has over 128 elements to choose from.
One of no fixed length counts as having `array_length` elements, and otherwise stays too, unless all
its indices are constants.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.binding_rule import ELEMENT_STRIDE
from shadir.analysis.resources import DESCRIPTOR_MODES
from shadir.errors import UsageError
from shadir.ir import flags, ops, types
from shadir.ir.derefs import constant_index, pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.edit.memory import replace_variable
from shadir.ir.instructions import Instr
from shadir.ir.op import READS_OTHER_LANES, STRUCTURE
from shadir.ir.shader import Shader
from shadir.ir.types import VOID, ArrayType
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.flatten_resource_arrays import flatten_resource_arrays
from shadir.passes.legalize.wgsl.bindings import BindingAllocator
from shadir.passes.manager.registry import PASSES

MAX_CASES: Final = 128
# What leads from an element to the instruction that gives or changes data.
_LINKS: Final = ops.named("member element wildcard load mov sampled_image image_of texel_pointer")


@PASSES.module_pass(
    "split-resource-arrays",
    "Give each element of an array of resources a binding of its own",
    options={"element_stride": ELEMENT_STRIDE, "array_length": 0},
)
def split_resource_arrays(shader: Shader, element_stride: int, array_length: int) -> bool:
    if not 0 <= array_length <= MAX_CASES:
        raise UsageError(f"the array-length of split-resource-arrays is 0 to {MAX_CASES}")
    arrays = [
        each
        for each in shader.variables
        if each.data_type.kind == types.ARRAY_KIND and each.mode in DESCRIPTOR_MODES
    ]
    if not arrays or shader.is_kernel:
        return False
    changed = flatten_resource_arrays(shader)
    lengths = {each: _length(each, array_length) for each in arrays}
    lengths = {each: length for each, length in lengths.items() if _can_split(each, length)}
    bindings = BindingAllocator(shader, "element-stride", element_stride)
    for variable, length in lengths.items():
        # Also for the elements that this stage does not use, since another may.
        for index in range(1, min(length, MAX_CASES)):
            bindings.reserve(variable, index)
        for element in _elements(variable):
            if element.op is not ops.REMOVED and _is_computed(element, length):
                _make_constant(element, lengths)
    for variable in lengths:
        _split(shader, variable, bindings)
    return changed or bool(lengths)


def _length(variable: Variable, array_length: int) -> int:
    """0 if it is not known."""
    type = variable.data_type
    assert isinstance(type, ArrayType)
    return type.length or (array_length if type.spec_length is None else 0)


def _elements(variable: Variable) -> list[Instr]:
    return [user for root in variable.users() for user in root.users()]


def _is_computed(element: Instr, length: int) -> bool:
    index = constant_index(element)
    return index is None or index < 0 or 0 < length <= index


def _can_split(variable: Variable, length: int) -> bool:
    if variable.flags & flags.PINNED or variable.data_type.element_type(0).kind == types.ARRAY_KIND:
        return False
    for element in _elements(variable):
        if element.op is not ops.DEREF_ELEMENT:
            return False
        if _is_computed(element, length):
            accesses = _follow(element)[1]
            if not 0 < length <= MAX_CASES or not all(map(_may_repeat, accesses)):
                return False
    return True


def _is_link(value: Value) -> bool:
    return value.op in _LINKS and not value.type.plain


def _follow(element: Instr) -> tuple[list[Instr], list[Instr]]:
    """The derefs and handles that come of an element, each after its source, and their users."""
    links, accesses = [element], list[Instr]()
    for link in links:
        for user in link.users():
            (links if _is_link(user) else accesses).append(user)
    return links, list(dict.fromkeys(accesses))


def _may_repeat(access: Instr) -> bool:
    is_flow = access.op.traits & STRUCTURE or access.op.terminates
    return not is_flow and (access.type is VOID or access.type.plain)


def _make_constant(element: Instr, lengths: dict[Variable, int]) -> None:
    links, accesses = _follow(element)
    is_non_uniform = any(each.flags & flags.NON_UNIFORM for each in links)
    for access in accesses:
        choice = _Choice(access, element, lengths)
        needs_quad = is_non_uniform and access.op.traits & READS_OTHER_LANES
        result = choice.by_selects() if needs_quad else choice.by_switch()
        if result is not None:
            result.name = access.name
            access.replace_uses(result)
        _remove_with_links(access)
    for link in reversed(links):
        if link.op is not ops.REMOVED:
            _remove_with_links(link)


def _remove_with_links(instr: Instr) -> None:
    operands = instr.operands.copy()
    instr.remove()
    for operand in operands:
        if isinstance(operand, Instr) and _is_link(operand) and not operand.use_count:
            _remove_with_links(operand)


class _Choice:
    """Repeats one access for each value of an index, in every array that the index goes into."""

    def __init__(self, access: Instr, element: Instr, lengths: dict[Variable, int]) -> None:
        self._access, self._index, self._lengths = access, element.operands[1], lengths
        self._builder = Builder.before(access)
        self._count = self._length_of(element)

    def by_switch(self) -> Value | None:
        builder, type = self._builder, self._access.type
        switch = builder.emit_switch(self._index)
        result = None if type is VOID else switch.merge.add_param(type)
        for number in range(self._count):
            is_last = number == self._count - 1
            builder.at_end(switch.add_case([] if is_last else [number], is_last))
            copy = self._copy(self._access, number)
            builder.exit(switch.merge, [] if result is None else [copy])
        return result

    def by_selects(self) -> Value:
        builder = self._builder
        result = self._copy(self._access, self._count - 1)
        for number in reversed(range(self._count - 1)):
            wanted = builder.constants.integer(self._index.type, number)
            is_chosen = builder.alu(ops.IEQ, self._index, wanted)
            result = builder.select(is_chosen, self._copy(self._access, number), result)
        return result

    def _length_of(self, element: Value) -> int:
        """Of the array, if this is an element of one that is being split; otherwise 0."""
        root = element.operands[0]
        variable = root.operands[0] if root.op is ops.DEREF_VAR else None
        return self._lengths.get(variable, 0) if isinstance(variable, Variable) else 0

    def _copy(self, instr: Instr, number: int) -> Value:
        is_indexed = instr.op is ops.DEREF_ELEMENT and instr.operands[1] is self._index
        if is_indexed and (length := self._length_of(instr)):
            return self._builder.child(instr.operands[0], min(number, length - 1))
        cloner = Cloner()
        for operand in instr.operands:
            if isinstance(operand, Instr) and _is_link(operand):
                cloner.values[operand] = self._copy(operand, number)
        if instr is not self._access and all(old is new for old, new in cloner.values.items()):
            return instr
        copy = self._builder.place(cloner.instruction(instr))
        copy.name, copy.notes = "", None
        return copy


def _split(shader: Shader, variable: Variable, bindings: BindingAllocator) -> None:
    parts: dict[int, Variable] = {}
    elements = [(constant_index(each) or 0, each) for each in _elements(variable)]
    for index, element in sorted(elements, key=lambda pair: pair[0]):
        if index not in parts:
            type = pointer_type(element).pointee
            parts[index] = bindings.add_part(variable, type, str(index), index)
        element.replace_with(Builder.before(element).deref(parts[index]))
    for root in variable.users():
        root.remove()
    replace_variable(shader, variable, list(parts.values()))
