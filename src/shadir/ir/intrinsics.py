"""The rows of the ops that lowering passes make, and that SPIR-V has no opcode for.

Each takes as its first operand the deref of a whole variable, or of one descriptor in an array of
them. That names the memory, so the passes that know only derefs and effects stay correct: to them
the variable has escaped, and is read or written somewhere. The place within it is a number:

    base + offset        `base` is a literal, `offset` a 32-bit integer operand (or, in memory, a u64)

Memory counts in bytes, a stage's interface in locations, descriptors and registers one by one.
`range` says how many units from `base` on the access may touch, or is 0 if there is no bound, and
`align` is a power of two that divides the sum. A load or store of memory may end in SPIR-V's
memory operands.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.op import ATOMIC, LOWERED, NO_SPECULATE, ORDERS, READS, READS_OTHER_LANES, WRITES, Op
from shadir.ir.types import PointerType, Type
from shadir.ir.values import HOLE, Value

Mode = spv.StorageClass


class IntrinsicInfo:
    """What an intrinsic takes after its variable, and the pass that makes it.

    The last of `literals` may be left out if `optional`; an atomic takes the operands of its op.
    """

    def __init__(self, made_by: str, modes: tuple[int, ...], operands: str, literals: str) -> None:
        self.made_by = made_by
        self.modes = modes
        self.operands = operands.split()
        self.literals = literals.rstrip("?").split()
        self.optional = literals.endswith("?")


FORMS: Final[dict[Op, IntrinsicInfo]] = {}
# The enumeration that a literal of each name comes from.
NAMESPACES: Final[dict[str, type]] = {
    "built_in": spv.BuiltIn,
    "access": spv.MemoryAccess,
    "op": spv.Op,
}
ATOMICS: Final = {op.opcode: op for op in ops.ALL if op.traits & ATOMIC}


def _row(name: str, effects: int, form: IntrinsicInfo) -> Op:
    op = Op(name, ops.NO_OPCODE, LOWERED | NO_SPECULATE | effects)
    FORMS[op] = form
    return op


def _memory(name: str, effects: int, modes: tuple[int, ...], made_by: str = "lower-io") -> Op:
    operands = "offset value" if effects == WRITES else "offset"
    literals = "base range align " + ("op" if effects & ORDERS else "access?")
    return _row(name, effects, IntrinsicInfo(made_by, modes, operands, literals))


def _stage(name: str, effects: int, mode: int, operands: str, last: str = "built_in?") -> Op:
    literals = f"base range component {last}"
    return _row(name, effects, IntrinsicInfo("lower-io", (mode,), operands, literals))


_STORAGE: Final = (Mode.StorageBuffer, Mode.Uniform)
_LOCAL: Final = (Mode.Function, Mode.Private)
_ATOMIC: Final = READS | WRITES | ORDERS

# fmt: off
# A load of what never changes has no effect, so equal ones merge.
LOAD_UNIFORM: Final = _memory("load_uniform", 0, (Mode.Uniform,))
LOAD_PUSH_CONSTANT: Final = _memory("load_push_constant", 0, (Mode.PushConstant,))
LOAD_CONSTANT: Final = _memory("load_constant", 0, (Mode.Private,), "lower-large-constants")
LOAD_STORAGE: Final = _memory("load_storage", READS, _STORAGE)
STORE_STORAGE: Final = _memory("store_storage", WRITES, _STORAGE)
ATOMIC_STORAGE: Final = _memory("atomic_storage", _ATOMIC, _STORAGE)
STORAGE_SIZE: Final = _row("storage_size", 0, IntrinsicInfo("lower-io", _STORAGE, "", ""))  # In bytes.
LOAD_SHARED: Final = _memory("load_shared", READS, (Mode.Workgroup,))
STORE_SHARED: Final = _memory("store_shared", WRITES, (Mode.Workgroup,))
ATOMIC_SHARED: Final = _memory("atomic_shared", _ATOMIC, (Mode.Workgroup,))
LOAD_SCRATCH: Final = _memory("load_scratch", READS, _LOCAL)
STORE_SCRATCH: Final = _memory("store_scratch", WRITES, _LOCAL)
# These take a variable of any mode, or else a null pointer, and then a whole pointer as the offset.
LOAD_REGION: Final = _memory("load_region", READS, (), "lower-pointers")
STORE_REGION: Final = _memory("store_region", WRITES, (), "lower-pointers")
ATOMIC_REGION: Final = _memory("atomic_region", _ATOMIC, (), "lower-pointers")
REGION_SIZE: Final = _row("region_size", 0, IntrinsicInfo("lower-pointers", (), "", ""))  # Of any pointer.

# `component` counts 32 bits. The locations of a built-in are its own, from 0.
LOAD_INPUT: Final = _stage("load_input", 0, Mode.Input, "offset")
LOAD_VERTEX_INPUT: Final = _stage("load_vertex_input", 0, Mode.Input, "offset vertex")
LOAD_OUTPUT: Final = _stage("load_output", READS, Mode.Output, "offset")
LOAD_VERTEX_OUTPUT: Final = _stage("load_vertex_output", READS, Mode.Output, "offset vertex")
STORE_OUTPUT: Final = _stage("store_output", WRITES, Mode.Output, "offset value")
STORE_VERTEX_OUTPUT: Final = _stage("store_vertex_output", WRITES, Mode.Output, "offset vertex value")
INTERPOLATE_PIXEL: Final = _stage("interpolate_pixel", 0, Mode.Input, "offset", "perspective")
INTERPOLATE_CENTROID: Final = _stage("interpolate_centroid", 0, Mode.Input, "offset", "perspective")
INTERPOLATE_SAMPLE: Final = _stage("interpolate_sample", 0, Mode.Input, "offset", "perspective")
INTERPOLATE_AT_SAMPLE: Final = _stage("interpolate_at_sample", READS_OTHER_LANES, Mode.Input, "offset sample", "perspective")
INTERPOLATE_AT_OFFSET: Final = _stage("interpolate_at_offset", READS_OTHER_LANES, Mode.Input, "offset position", "perspective")

# One that may change while an invocation runs is pinned.
LOAD_SYSTEM_VALUE: Final = _row("load_system_value", 0, IntrinsicInfo("lower-system-values", (Mode.Input,), "offset", "built_in access?"))
# `base` is the place of the variable's first descriptor among all those of its kind.
LOAD_HANDLE: Final = _row("load_handle", 0, IntrinsicInfo("lower-samplers", (Mode.UniformConstant,), "offset", "base range"))
# A register is a local of one scalar or vector, or an array of them.
LOAD_REG: Final = _row("load_reg", READS, IntrinsicInfo("lower-locals-to-regs", (Mode.Function,), "offset", ""))
STORE_REG: Final = _row("store_reg", WRITES, IntrinsicInfo("lower-locals-to-regs", (Mode.Function,), "offset value", ""))
# fmt: on

BY_NAME: Final = {op.name: op for op in FORMS}
MEMORY: Final = frozenset(op for op, form in FORMS.items() if "align" in form.literals)
STAGE: Final = frozenset(op for op, form in FORMS.items() if "component" in form.literals)
INDEXED: Final = frozenset([LOAD_SYSTEM_VALUE, LOAD_HANDLE, LOAD_REG, STORE_REG])


def literal(instr: Value, name: str) -> int:
    """A literal by its name; 0 if it is absent."""
    return find_literal(instr, name) or 0


def find_literal(instr: Value, name: str) -> int | None:
    return dict(zip(FORMS[instr.op].literals, instr.literals, strict=False)).get(name)


def operand(instr: Value, name: str) -> Value:
    return instr.operands[1 + FORMS[instr.op].operands.index(name)]


def is_store(op: Op) -> bool:
    return "value" in FORMS[op].operands


def is_atomic(op: Op) -> bool:
    return op in (ATOMIC_STORAGE, ATOMIC_SHARED, ATOMIC_REGION)


def has_elements(type: Type) -> bool:
    """Whether the offset of an op in `INDEXED` picks an element of a type; otherwise it is 0."""
    return bool(type.kind & (types.ARRAY_KIND | types.MATRIX_KIND))


def data_type(instr: Value) -> Type:
    """The type of what an intrinsic reads or writes."""
    if is_store(instr.op):
        return operand(instr, "value").type
    return instr.operands[-1].type if instr.type is types.VOID else instr.type


def byte_size(type: Type) -> int:
    """Of a scalar, a vector or a physical pointer, as an intrinsic reads or writes it."""
    return type.width // 8 * type.components or 8


def as_access(instr: Value, type: Type | None = None) -> Value:
    """The load, store or atomic that an intrinsic is, once a pointer leads to its place."""
    op, root, form = instr.op, instr.operands[0], FORMS[instr.op]
    place = types.pointer(type or data_type(instr), pointer_type(root).mode)
    pointer = Value(ops.DEREF_CAST, place, [root], (), False)
    rest = instr.operands[3 if "vertex" in form.operands else 2 :]
    literals = instr.literals[len(form.literals) - 1 :] if "access" in form.literals else ()
    plain = ops.STORE if is_store(op) else ops.LOAD
    if is_atomic(op):
        plain = ATOMICS[literal(instr, "op")]
    access = Value(plain, instr.type, [pointer, *rest], literals, False)
    access.flags, access.loc = instr.flags, instr.loc
    return access


def form_error(instr: Value) -> str | None:
    """What is wrong with an intrinsic. Those of memory must also hold as `as_access` gives them."""
    op, form = instr.op, FORMS[instr.op]
    named, count = len(form.literals), 1 + len(form.operands)
    given = len(instr.literals) if op not in MEMORY else min(len(instr.literals), named)
    if not named - form.optional <= given <= named or HOLE in instr.literals[:named]:
        return f"it takes the literals: {', '.join(form.literals) or 'none'}"
    if len(instr.operands) < count or (len(instr.operands) > count and op not in MEMORY):
        return f"it takes the operands: {', '.join(['variable', *form.operands])}"
    if not _names_variable(instr.operands[0], form.modes, Mode.Uniform in form.modes):
        return "its first operand must be a whole variable or descriptor of its mode"
    for name in form.operands:
        type = operand(instr, name).type
        if not _fits(name, type) and not (op in MEMORY and type is types.integer(64, False)):
            return f"its {name} is of the wrong type"
    if not is_atomic(op) and is_store(op) != (instr.type is types.VOID):
        return "a store, and only a store, gives nothing"
    return _data_error(instr, data_type(instr))


def _names_variable(deref: Value, modes: tuple[int, ...], in_array: bool) -> bool:
    if not modes:
        return isinstance(deref.type, PointerType)
    if not isinstance(deref.type, PointerType) or deref.type.mode not in modes:
        return False
    while in_array and deref.op is ops.DEREF_ELEMENT:
        deref = deref.operands[0]
    return deref.op is ops.DEREF_VAR


def _fits(name: str, type: Type) -> bool:
    if name == "position":
        return type.components == 2 and type.scalar_kind == types.FLOAT_KIND
    return name == "value" or (type.kind == types.INT_KIND and type.width == 32)


def _data_error(instr: Value, type: Type) -> str | None:
    op = instr.op
    if op is STORAGE_SIZE or op is REGION_SIZE:
        return None if type is types.U32 else "its result must be a u32"
    if op in INDEXED:
        whole = pointer_type(instr.operands[0]).pointee
        held = whole.element_type(0) if has_elements(whole) else whole
        return None if type is held else "its data is not of the type that the variable holds"
    if op in STAGE:
        return None if type.components else "its data must be a scalar or a vector"
    is_address = isinstance(type, PointerType) and op in (LOAD_REGION, STORE_REGION)
    if (
        not (type.plain or is_address)
        or type.kind & types.AGGREGATE_KINDS
        or type.scalar is types.BOOL
    ):
        return "its data must be numbers or a physical pointer"
    if literal(instr, "align").bit_count() != 1:
        return "its alignment must be a power of two"
    if is_atomic(op) and (len(instr.literals) > 4 or literal(instr, "op") not in ATOMICS):
        return "its last literal must be an atomic opcode"
    return None
