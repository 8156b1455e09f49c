"""What each op that is not componentwise takes and gives, as far as a table can say it."""

from __future__ import annotations

from typing import Final

from shadir.ir import ops, types
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND, MATRIX_KIND, VECTOR_KIND, Type

# How an operand's type must stand to the result type.
FREE: Final = 0
IS_RESULT: Final = 1
IS_COMPONENT_OF_RESULT: Final = 2
HAS_RESULT_AS_COMPONENT: Final = 3
POINTS_TO_RESULT: Final = 4

_ANY_KIND: Final = -1


class Slot:
    """The types that may stand in one place. A zero leaves its field free."""

    def __init__(
        self, what: str, kinds: int, scalars: int = 0, components: int = 0, relation: int = FREE
    ) -> None:
        self.what = what
        self.kinds = kinds
        self.scalars = scalars
        self.components = components
        self.relation = relation

    def admits(self, type: Type, result: Type) -> bool:
        relation = self.relation
        if relation == IS_RESULT:
            return type is result
        if relation == IS_COMPONENT_OF_RESULT:
            return type is result.scalar
        if relation == POINTS_TO_RESULT:
            return isinstance(type, types.PointerType) and type.pointee is result
        if relation == HAS_RESULT_AS_COMPONENT and type.scalar is not result:
            return False
        if self.scalars and not type.scalar_kind & self.scalars:
            return False
        return type.kind & self.kinds != 0 and (
            self.components == 0 or self.components == type.components
        )


class Signature:
    """`operands` come before any literal. `tail` is what may follow, in the grammar's letters."""

    def __init__(self, result: Slot, operands: list[Slot], tail: str) -> None:
        self.result = result
        self.operands = operands
        self.tail = tail
        self.needs_literals = tail[:1] not in ("", "?") and tail != "*i"
        self.takes_only_ids = tail == "*i"
        self.takes_only_words = tail.endswith("l")
        self.takes_one_word = tail == "l"


def _numbers(what: str, scalars: int, components: int = 0, relation: int = FREE) -> Slot:
    return Slot(what, scalars | VECTOR_KIND, scalars, components, relation)


_SLOTS: Final = {
    "void": Slot("void", types.VOID_KIND),
    "any": Slot("any type", _ANY_KIND),
    "data": Slot("a type that holds data", ~types.VOID_KIND),
    "bool": Slot("a boolean", BOOL_KIND),
    "int": Slot("an integer", INT_KIND),
    "float": Slot("a float", FLOAT_KIND),
    "bools": _numbers("booleans", BOOL_KIND),
    "ints": _numbers("integers", INT_KIND),
    "floats": _numbers("floats", FLOAT_KIND),
    "numbers": _numbers("integers or floats", INT_KIND | FLOAT_KIND),
    "plain": _numbers("a scalar or a vector", types.SCALAR_KINDS),
    "int2": _numbers("two integers", INT_KIND, 2),
    "int4": _numbers("four integers", INT_KIND, 4),
    "float2": _numbers("two floats", FLOAT_KIND, 2),
    "float3": _numbers("three floats", FLOAT_KIND, 3),
    "float4": _numbers("four floats", FLOAT_KIND, 4),
    "vector": Slot("a vector", VECTOR_KIND),
    "bool_vector": Slot("a vector of booleans", VECTOR_KIND, BOOL_KIND),
    "float_vector": Slot("a vector of floats", VECTOR_KIND, FLOAT_KIND),
    "matrix": Slot("a matrix", MATRIX_KIND, FLOAT_KIND),
    "struct": Slot("a struct", types.STRUCT_KIND),
    "pointer": Slot("a pointer", types.POINTER_KIND),
    "image": Slot("an image", types.IMAGE_KIND),
    "sampler": Slot("a sampler", types.SAMPLER_KIND),
    "sampled": Slot("a sampled image", types.SAMPLED_IMAGE_KIND),
    "same": Slot("of the result type", 0, 0, 0, IS_RESULT),
    "component": Slot("of the result's component type", 0, 0, 0, IS_COMPONENT_OF_RESULT),
    "to_result": Slot("a pointer to the result type", 0, 0, 0, POINTS_TO_RESULT),
    "results": _numbers("made of the result type", types.SCALAR_KINDS, 0, HAS_RESULT_AS_COMPONENT),
    "result_vector": Slot(
        "a vector of the result type", VECTOR_KIND, 0, 0, HAS_RESULT_AS_COMPONENT
    ),
    "result_matrix": Slot(
        "a matrix of the result type", MATRIX_KIND, 0, 0, HAS_RESULT_AS_COMPONENT
    ),
}

# Ops, then `result: operands`, then after a semicolon the tail.
# fmt: off
_TABLE: Final = [
    ("unreachable kill terminate ignore_intersection terminate_ray", "void:"),
    ("return", "void: ; ?i"),
    ("abort", "void: any any"),
    ("emit_mesh_tasks", "void: int int int; ?i"),
    ("call", "any: any; *i"),

    ("deref_var wildcard cast", "pointer: pointer"),
    ("member", "pointer: pointer; l"),
    ("element ptr_as_array", "pointer: pointer int"),
    ("load", "data: to_result; ?M"),
    ("store", "void: pointer data; ?M"),
    ("copy", "void: pointer pointer; ?MM"),
    ("array_length", "int: pointer; l"),
    ("ptr_to_int", "int: pointer"),
    ("int_to_ptr", "pointer: int"),
    ("interp_centroid", "floats: to_result"),
    ("interp_sample", "floats: to_result int"),
    ("interp_offset", "floats: to_result float2"),

    ("mov", "data: same"),
    ("relayout bitcast", "data: data"),
    ("construct", "data: ; *i"),
    ("extract", "data: data; l*l"),
    ("insert", "data: data same; l*l"),
    ("shuffle", "vector: vector vector; *l"),
    ("extract_dynamic", "plain: result_vector int"),
    ("insert_dynamic", "vector: same component int"),
    ("select", "data: bools same same"),

    ("iadd_carry isub_borrow umul_extended smul_extended", "struct: ints ints"),
    ("bitfield_insert", "ints: same same int int"),
    ("bitfield_sextract bitfield_uextract", "ints: same int int"),
    ("any all", "bool: bool_vector"),
    ("modf frexp", "struct: floats"),
    ("modf_store", "floats: same to_result"),
    ("frexp_store", "floats: same pointer"),

    ("scale", "float_vector: same component"),
    ("dot", "float: result_vector result_vector"),
    ("matrix_scale", "matrix: same component"),
    ("vector_times_matrix", "float_vector: float_vector matrix"),
    ("matrix_times_vector", "float_vector: matrix float_vector"),
    ("matrix_times_matrix", "matrix: matrix matrix"),
    ("outer_product", "matrix: float_vector float_vector"),
    ("transpose", "matrix: matrix"),
    ("determinant", "float: result_matrix"),
    ("inverse", "matrix: same"),
    ("length", "float: results"),
    ("distance", "float: results results"),
    ("cross", "float3: same same"),
    ("normalize", "floats: same"),
    ("face_forward", "floats: same same same"),
    ("reflect", "floats: same same"),
    ("refract", "floats: same same float"),

    ("pack_snorm_4x8 pack_unorm_4x8", "int: float4"),
    ("pack_snorm_2x16 pack_unorm_2x16 pack_half_2x16", "int: float2"),
    ("pack_double_2x32", "float: int2"),
    ("unpack_snorm_4x8 unpack_unorm_4x8", "float4: int"),
    ("unpack_snorm_2x16 unpack_unorm_2x16 unpack_half_2x16", "float2: int"),
    ("unpack_double_2x32", "int2: float"),

    ("dpdx dpdy fwidth dpdx_fine dpdy_fine fwidth_fine", "floats: same"),
    ("dpdx_coarse dpdy_coarse fwidth_coarse", "floats: same"),

    ("sampled_image", "sampled: image sampler"),
    ("image_of", "image: sampled"),
    ("sample sample_proj", "numbers: sampled numbers; ?I"),
    ("sample_lod sample_proj_lod", "numbers: sampled numbers; I"),
    ("sample_dref sample_proj_dref gather_dref", "numbers: sampled numbers float; ?I"),
    ("sample_dref_lod sample_proj_dref_lod", "numbers: sampled numbers float; I"),
    ("gather", "numbers: sampled numbers int; ?I"),
    ("fetch image_read", "numbers: image numbers; ?I"),
    ("image_write", "void: image numbers numbers; ?I"),
    ("texel_pointer", "pointer: pointer ints int"),
    ("query_size", "ints: image"),
    ("query_size_lod", "ints: image int"),
    ("query_lod", "float2: sampled numbers"),
    ("query_levels query_samples", "int: image"),

    ("atomic_load", "numbers: to_result int int"),
    ("atomic_store", "void: pointer int int numbers"),
    ("atomic_exchange", "numbers: to_result int int same"),
    ("atomic_compare_exchange", "int: to_result int int int same same"),
    ("atomic_increment atomic_decrement", "int: to_result int int"),
    ("atomic_iadd atomic_isub atomic_and atomic_or atomic_xor", "int: to_result int int same"),
    ("atomic_smin atomic_umin atomic_smax atomic_umax", "int: to_result int int same"),
    ("atomic_fadd atomic_fmin atomic_fmax", "floats: to_result int int same"),
    ("control_barrier", "void: int int int"),
    ("memory_barrier set_mesh_outputs", "void: int int"),

    ("emit_vertex end_primitive demote", "void:"),
    ("emit_stream_vertex end_stream_primitive", "void: int"),
    ("is_helper", "bool:"),

    ("group_elect", "bool: int"),
    ("group_all group_any", "bool: int bool"),
    ("group_all_equal", "bool: int plain"),
    ("group_broadcast_first", "plain: int same"),
    ("group_broadcast quad_broadcast quad_swap", "plain: int same int"),
    ("group_shuffle group_shuffle_xor group_shuffle_up group_shuffle_down", "plain: int same int"),
    ("group_ballot", "int4: int bool"),
    ("group_inverse_ballot", "bool: int int4"),
    ("group_ballot_bit", "bool: int int4 int"),
    ("group_ballot_count", "int: int; li"),
    ("group_ballot_lsb group_ballot_msb", "int: int int4"),
    ("group_iadd group_imul group_iand group_ior group_ixor", "ints: int; li?i"),
    ("group_smin group_umin group_smax group_umax", "ints: int; li?i"),
    ("group_fadd group_fmul group_fmin group_fmax", "floats: int; li?i"),
    ("group_and group_or group_xor", "bools: int; li?i"),
]
# fmt: on


def _by_number() -> list[Signature | None]:
    found: list[Signature | None] = [None] * (len(ops.ALL) + 1)
    for names, text in _TABLE:
        slots, _, tail = text.partition("; ")
        result, _, operands = slots.partition(":")
        signature = Signature(_SLOTS[result], [_SLOTS[word] for word in operands.split()], tail)
        for name in names.split():
            found[ops.BY_NAME[name].number] = signature
    return found


# By `Op.number`. Componentwise ops, control flow and pass-through ops have none.
SIGNATURES: Final = _by_number()
