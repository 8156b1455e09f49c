"""What a scalar GPU does for an instruction: how many operations, and of which kind.

Such a GPU runs a vector operation one component at a time. It moves components about for nothing,
negates and takes absolute values on the way into another operation, and multiplies and adds in one
step. `costs` puts a price on each kind of work.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.speculation import IMAGE_QUERIES, INTEGER_DIVISIONS
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import Construct
from shadir.ir.derefs import is_step, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, ORDERS, READS, READS_OTHER_LANES, TEXTURE, WRITES, Op
from shadir.ir.types import ArrayType, StructType, Type
from shadir.ir.values import Constant, Value

# The kinds of work. Each counts operations, unless its comment names another unit.
ALU: Final = 0
TRANSCENDENTAL: Final = 1  # A reciprocal, root, exponential, logarithm, sine or cosine.
SHARED_ALU: Final = 2  # Integer or boolean arithmetic that is done once for a whole subgroup.
INPUT: Final = 3  # Components.
OUTPUT: Final = 4  # Components.
UNIFORM_LOAD: Final = 5  # Components.
MEMORY: Final = 6  # Accesses to a buffer, of up to four components.
LOCAL_MEMORY: Final = 7  # The same to workgroup memory, or to an array at a variable index.
SAMPLE: Final = 8  # Any access to an image.
SYNCHRONISATION: Final = 9  # Atomics and barriers.
BRANCH: Final = 10
KINDS: Final = (
    *("alu", "transcendental", "shared_alu", "input", "output", "uniform_load", "memory"),
    *("local_memory", "sample", "synchronisation", "branch"),
)

# Consumer GPUs have few units for doubles, and make a 64-bit integer of two halves.
_DOUBLE_FACTOR: Final = 16.0
_LONG_FACTOR: Final = 2.0


class Work:
    """`amount` of one kind of work, and the transcendental operations that go with it."""

    def __init__(self, kind: int, amount: float, transcendentals: float = 0.0) -> None:
        self.kind = kind
        self.amount = amount
        self.transcendentals = transcendentals


class _Expansion:
    """The operations that a driver makes of an op: so many for each component, and so many once."""

    def __init__(self, alu: float, slow: float, alu_once: float, slow_once: float) -> None:
        self.alu = alu
        self.slow = slow
        self.alu_once = alu_once
        self.slow_once = slow_once


_EXPANSIONS: Final[dict[Op, _Expansion]] = {}
_ONE_EACH: Final = _Expansion(1.0, 0.0, 0.0, 0.0)
NO_WORK: Final = Work(ALU, 0.0)


def _expands(names: str, alu: int, slow: int = 0, alu_once: int = 0, slow_once: int = 0) -> None:
    expansion = _Expansion(float(alu), float(slow), float(alu_once), float(slow_once))
    for name in names.split():
        _EXPANSIONS[ops.BY_NAME[name]] = expansion


# An op that is not listed takes one operation for each component.
_expands("mov relayout construct extract insert shuffle bitcast transpose fneg fabs", 0)
_expands("sampled_image image_of ptr_to_int int_to_ptr pack_double_2x32 unpack_double_2x32", 0)
_expands("sqrt rsqrt exp2 log2", 0, 1)
_expands("fdiv exp log sin cos", 1, 1)
_expands("pow", 1, 2)
_expands("tan", 2, 3)
_expands("fmod frem", 3, 1)
_expands("sinh cosh", 4, 2)
_expands("tanh asinh acosh atanh", 5, 2)
_expands("asin acos", 10, 1)
_expands("atan", 15, 1)
_expands("atan2", 26, 2)
_expands("smoothstep", 5, 1)
_expands("mix step fclamp nclamp uclamp sclamp iabs cross modf frexp iadd_carry isub_borrow", 2)
_expands("extract_dynamic insert_dynamic dpdx dpdy dpdx_fine dpdy_fine dpdx_coarse dpdy_coarse", 2)
_expands("fsign find_umsb find_smsb quantize bitfield_insert", 3)
_expands("fwidth fwidth_fine fwidth_coarse", 5)
_expands("imul", 0, 1)
_expands("umul_extended smul_extended", 0, 2)
_expands("udiv umod", 12, 5)
_expands("sdiv srem smod", 19, 5)
_expands("length", 1, 0, 0, 1)
_expands("distance normalize", 2, 0, 0, 1)
_expands("reflect face_forward", 2, 0, 1)
_expands("refract", 4, 0, 5, 1)
_expands("determinant", 2)
_expands("inverse", 6, 0, 0, 1)
_expands("pack_snorm_4x8 pack_unorm_4x8 unpack_snorm_4x8 unpack_unorm_4x8", 3)
_expands("unpack_snorm_2x16 unpack_unorm_2x16", 2)

_PRODUCTS: Final = ops.named("fmul scale fdiv")
_ALWAYS_UNIFORM: Final = frozenset(
    [spv.StorageClass.UniformConstant, spv.StorageClass.PushConstant]
)
_CLAMPS: Final = ops.named("fclamp nclamp")


def scalars(type: Type) -> int:
    """How many numbers a type holds. An array of unknown length counts as one element."""
    if type.components:
        return type.components
    if isinstance(type, StructType):
        return sum([scalars(member.type) for member in type.members]) if type.depth < 8 else 1
    if isinstance(type, ArrayType) or type.kind == types.MATRIX_KIND:
        return max(type.length, 1) * scalars(type.element_type(0))
    return 1


def op_work(op: Op, result: Type, first: Type) -> Work:
    """The work of arithmetic, given the types of its result and of its first operand."""
    expansion = _EXPANSIONS.get(op, _ONE_EACH)
    if not expansion.alu and not expansion.slow:
        return NO_WORK
    if op is ops.MATRIX_TIMES_MATRIX:
        count = scalars(first) * result.length
    elif op is ops.VECTOR_TIMES_MATRIX:
        count = first.length * result.length
    else:
        count = max(scalars(result), scalars(first))
    factor = 1.0
    if result.width == 64 or first.width == 64:
        is_double = (result.scalar_kind | first.scalar_kind) & types.FLOAT_KIND
        factor = _DOUBLE_FACTOR if is_double else _LONG_FACTOR
    alu, slow = expansion.alu * count, expansion.slow * count
    return Work(ALU, (alu + expansion.alu_once) * factor, (slow + expansion.slow_once) * factor)


def instr_work(instr: Instr, uniform: bool) -> Work:
    """`uniform` says that its result is the same in all the invocations of a subgroup."""
    op = instr.op
    if op is ops.LOAD or op is ops.STORE or op is ops.COPY:
        return _access_work(instr.operands[0], uniform)
    if op.is_deref:
        is_indexed = len(instr.operands) > 1 and instr.operands[1].tracked
        return Work(SHARED_ALU if uniform else ALU, 1.0) if is_indexed else NO_WORK
    if isinstance(instr, Construct) or op is ops.EXIT_IF:
        return Work(BRANCH, 1.0)
    if op.terminates or op is ops.CALL or op is ops.DEMOTE or op.is_non_semantic:
        return NO_WORK
    if op in IMAGE_QUERIES:
        return Work(UNIFORM_LOAD, float(scalars(instr.type)))
    if op.traits & TEXTURE:
        return Work(SAMPLE, 1.0)
    if op.traits & (READS | WRITES | ORDERS):
        return _effect_work(instr)
    work = _arithmetic_work(instr)
    if uniform and instr.operands and not _has_floats(instr):
        return Work(SHARED_ALU, work.amount + work.transcendentals)
    return work


def _has_floats(instr: Instr) -> bool:
    return (instr.type.scalar_kind | instr.operands[0].type.scalar_kind) & types.FLOAT_KIND != 0


def _effect_work(instr: Instr) -> Work:
    traits = instr.op.traits
    if traits & ATOMIC or (traits & ORDERS and not traits & WRITES):
        return Work(SYNCHRONISATION, 1.0)
    if traits & READS_OTHER_LANES and not traits & WRITES:
        return Work(LOCAL_MEMORY, float(scalars(instr.type)))
    return Work(MEMORY, 1.0)


def _arithmetic_work(instr: Instr) -> Work:
    op, type, operands = instr.op, instr.type, instr.operands
    if not operands:
        return NO_WORK
    if is_fused(instr):
        return NO_WORK
    if op is ops.FDIV:
        if not operands[1].tracked:
            op = ops.FMUL
        elif _is_splat(operands[1]):
            return Work(ALU, float(type.components), 1.0)
    elif op is ops.IMUL:
        if not operands[0].tracked or not operands[1].tracked:
            op = ops.SHL
    elif op in INTEGER_DIVISIONS:
        divisor = operands[1]
        if not divisor.tracked:
            is_shift = isinstance(divisor, Constant) and not divisor.bits & (divisor.bits - 1)
            op = ops.SHL if is_shift else ops.UMUL_EXTENDED
    elif op in _CLAMPS and not operands[1].tracked and not operands[2].tracked:
        op = ops.FMID3
    return op_work(op, type, operands[0].type)


def is_fused(instr: Instr) -> bool:
    """Whether it is an addition that joins a product in a fused multiply-add."""
    if instr.op is ops.IADD:
        return instr.operands[0].op is ops.IMUL or instr.operands[1].op is ops.IMUL
    if instr.op is not ops.FADD and instr.op is not ops.FSUB:
        return False
    return instr.operands[0].op in _PRODUCTS or instr.operands[1].op in _PRODUCTS


def _is_splat(value: Value) -> bool:
    parts = value.operands
    return value.op is ops.CONSTRUCT and all(part is parts[0] for part in parts)


def _access_work(deref: Value, uniform: bool) -> Work:
    pointer = pointer_type(deref)
    mode, count = pointer.mode, scalars(pointer.pointee)
    if mode == spv.StorageClass.Input:
        return Work(INPUT, float(count))
    if mode == spv.StorageClass.Output:
        return Work(OUTPUT, float(count))
    accesses = float((count + 3) // 4)
    if mode == spv.StorageClass.Function or mode == spv.StorageClass.Private:
        return Work(LOCAL_MEMORY, accesses) if _is_indexed(deref) else NO_WORK
    if mode == spv.StorageClass.Workgroup:
        return Work(LOCAL_MEMORY, accesses)
    is_fixed = mode == spv.StorageClass.Uniform and not _is_indexed(deref)
    if uniform or is_fixed or mode in _ALWAYS_UNIFORM:
        return Work(UNIFORM_LOAD, float(count))
    return Work(MEMORY, accesses)


def _is_indexed(deref: Value) -> bool:
    while is_step(deref):
        if deref.op is ops.DEREF_ELEMENT and deref.operands[1].tracked:
            return True
        deref = deref.operands[0]
    return False
