"""Specialisation constants as WGSL's `override`s. Tint's and naga's readers take only simple ones.

An override is one 32-bit or `f16` scalar, or a bool. It can give a workgroup's size and the length
of an outermost array in workgroup memory. A constant is fixed at its default, and loses its id, if
WGSL cannot declare it or one of its uses: any other length, a texel offset, a scope. Constants that
share an id become one, or are fixed if their defaults differ.

The expressions and composites that code makes of the rest become instructions, at the start of the
function, and an initialiser that names one becomes a store.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.spec_constants import SpecEvaluator, default_bits, fold, operation_of, spec_id
from shadir.formats.wgsl.overrides import can_be_override, is_settable, looked_through, sizes_in
from shadir.formats.wgsl.packed_dots import is_packed_dot
from shadir.formats.wgsl.shared_memory import values_of
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.substitution import Substitution, substitute
from shadir.ir.instructions import Instr
from shadir.ir.inventory import Inventory, defined_in, made_from
from shadir.ir.op import ATOMIC, PASS_THROUGH, READS_OTHER_LANES, TEXTURE, pass_through
from shadir.ir.shader import Function, Shader
from shadir.ir.textures import decode
from shadir.ir.types import ArrayType, PointerType
from shadir.ir.values import HOLE, Declaration, Value, Variable, unique
from shadir.passes.manager.registry import PASSES

_SHUFFLES: Final = ops.named("group_shuffle group_shuffle_xor group_shuffle_up group_shuffle_down")


@PASSES.module_pass(
    "lower-to-overrides",
    "Keep the specialisation constants that can be WGSL's overrides, and fix the others",
    follow_up=["clean-up"],
    settles=True,
)
def lower_to_overrides(shader: Shader) -> bool:
    declarations = [each for each in Inventory(shader).nodes if isinstance(each, Declaration)]
    if not any(map(_is_specialised, declarations)):
        return False
    changed = _merge_twins(shader)
    changed |= _fix(shader)
    changed |= _store_initializers(shader)
    for function in shader.functions:
        changed |= _compute_in_code(function)
    return changed


def _is_specialised(node: object) -> bool:
    return isinstance(node, Declaration) and (is_settable(node) or _is_derived(node))


def _is_derived(value: Value) -> bool:
    if not isinstance(value, Declaration) or not value.type.plain:
        return False
    return operation_of(value)[0] is not value.op


def _merge_twins(shader: Shader) -> bool:
    """glslang declares `local_size_x_id = 0` and `constant_id = 0` apart."""
    firsts: dict[int | None, Value] = {}
    replacements: dict[Value, Value] = {}
    for twin in sorted(filter(is_settable, shader.declarations), key=lambda each: not each.name):
        first = firsts.setdefault(spec_id(twin), twin)
        if first is twin or default_bits(first) != default_bits(twin) or not can_be_override(twin):
            continue
        if first.type is twin.type:
            replacements[twin] = first
        elif {first.type, twin.type} == {types.I32, types.U32}:
            operands, literals = (
                [first, shader.constants.null(first.type)],
                (spv.Op.IAdd, HOLE, HOLE),
            )
            add = pass_through(spv.Op.SpecConstantOp)
            replacements[twin] = Declaration(add, twin.type, operands, literals)
    return substitute(shader, replacements)


def _fix(shader: Shader) -> bool:
    def simplified(new: Declaration) -> Value:
        return new if new.decorations else fold(shader.constants, new, 0) or new

    substitution, evaluator = Substitution(shader, simplified), SpecEvaluator(shader)
    nodes = [each for each in substitution.inventory.nodes if isinstance(each, Declaration)]
    numbers = {spec_id(each) for each in _sources(_inexpressible(shader, substitution.inventory))}
    known: dict[Value, Value] = {}
    for node in filter(_is_specialised, nodes):
        if is_settable(node):
            is_known = spec_id(node) is None or spec_id(node) in numbers
        else:
            is_known = all(each in known for each in _declared_operands(node))
        if is_known:
            known[node] = node
    # The others follow from these. The built-in size stays, as it is how the module states it.
    replacements = {
        each: evaluator.value(each)
        for each in known
        if each.type.components and (is_settable(each) or not each.decorations)
    }
    if replacements:
        substitution.apply(replacements)
    return bool(replacements)


def _declared_operands(value: Value) -> list[Value]:
    source = looked_through(value)
    operands = value.operands if source is value else [source]
    return [each for each in operands if isinstance(each, Declaration)]


def _sources(values: list[Value]) -> list[Value]:
    """The declarations among some values, and all that they are made from."""
    found: list[Value] = [each for each in unique(values) if isinstance(each, Declaration)]
    seen = set(found)
    for value in found:
        found += [each for each in unique(_declared_operands(value)) if each not in seen]
        seen.update(_declared_operands(value))
    return found


def _inexpressible(shader: Shader, inventory: Inventory) -> list[Value]:
    """The values that must be known."""
    found, numbers = list[Value](), set[int | None]()
    for value in filter(is_settable, shader.declarations):
        found += [value] if spec_id(value) in numbers or not can_be_override(value) else []
        numbers.add(spec_id(value))
    steps = [each for each in _sources(sizes_in(shader)) if looked_through(each) is each]
    found += [each for each in steps if not can_be_override(each)]
    held: list[object] = []
    for node in inventory.nodes:
        if not (isinstance(node, PointerType) and node.mode == spv.StorageClass.Workgroup):
            held += made_from(node)
    for holder in inventory.holders:
        held.append(holder.type)
        if holder.op is ops.COPY:
            held.append(pointer_type(holder.operands[0]).pointee)
        if holder.op.traits & (TEXTURE | ATOMIC | READS_OTHER_LANES | PASS_THROUGH) or holder.flags:
            found += _constant_operands(holder)
        elif holder.op is ops.MEMORY_BARRIER:
            found += holder.operands
    arrays = [each for each in dict.fromkeys(held) if isinstance(each, ArrayType)]
    return found + [each.spec_length for each in arrays if each.spec_length is not None]


def _constant_operands(instr: Value) -> list[Value]:
    """Those that WGSL needs as constants, or has no place for."""
    op, operands = instr.op, instr.operands
    if op.traits & TEXTURE and (access := decode(instr)) is not None:
        return [each for each in (access.offset, access.gather_offsets, access.component) if each]
    if op.traits & ATOMIC:
        return operands[1 : len(operands) - len(values_of(instr))]
    if op is ops.LOAD or op is ops.STORE:
        return operands[1 if op is ops.LOAD else 2 :]
    if op is ops.CONTROL_BARRIER or (_is_opaque(instr) and not op.is_non_semantic):
        return operands
    if op.name.startswith(("group_", "quad_")):
        return operands[:1] + ([] if op in _SHUFFLES else operands[2:])
    return []


def _is_opaque(instr: Value) -> bool:
    """Whether it is unknown which of its operands must be constants."""
    return instr.op.traits & PASS_THROUGH != 0 and not is_packed_dot(instr)


def _store_initializers(shader: Shader) -> bool:
    changed = False
    starts = list(dict.fromkeys([entry.function for entry in shader.entry_points]))
    for variable in shader.variables:
        changed |= _store_initializer(variable, starts)
    for function in shader.functions:
        for variable in function.locals:
            changed |= _store_initializer(variable, [function])
    return changed


def _store_initializer(variable: Variable, functions: list[Function]) -> bool:
    initial = variable.initializer
    if not _is_specialised(initial):
        return False
    variable.initializer = None
    for function in functions:
        Builder(function).store(variable, initial)
    return True


def _compute_in_code(function: Function) -> bool:
    users = [
        each
        for each in defined_in(function)
        if isinstance(each, Instr) and any(not v.tracked and _is_derived(v) for v in each.operands)
    ]
    users = [each for each in users if not _is_opaque(each)]
    builder, computed = Builder(function), dict[Value, Value]()
    for user in users:
        user.set_operands([_computed(builder, each, computed) for each in user.operands])
    return bool(users)


def _computed(builder: Builder, wanted: Value, computed: dict[Value, Value]) -> Value:
    pending = [wanted]
    while pending:
        value = pending.pop()
        if value in computed or not _is_derived(value):
            continue
        missing = [each for each in value.operands if _is_derived(each) and each not in computed]
        if missing:
            pending += [value, *missing]
            continue
        op, literals = operation_of(value)
        operands = [computed.get(each, each) for each in value.operands]
        if op is ops.CONSTRUCT and len(operands) == 1:
            operands *= value.type.length
        computed[value] = builder.emit(op, value.type, operands, literals)
        computed[value].name = value.name
    return computed.get(wanted, wanted)
