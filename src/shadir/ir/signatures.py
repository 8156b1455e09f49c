"""The notation in which a row of the op table gives its types.

    result: operands; tail | constraint        "vector: vector vector; *l | shuffle"

The result and each operand is a word of `_PATTERNS`. The tail is what may follow those operands,
in the grammar's letters. A constraint names what else ties the types together, and `typecheck`
defines it. From a signature `typecheck` checks an instruction, and `inference` fills in its types.
An operand of a texture op also has a role, as in `lod=int`, by which `textures` finds it.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import types
from shadir.ir.native_int import i64
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, INT_KIND, MATRIX_KIND, VECTOR_KIND, Type

# How an operand's type must stand to that of the result, or of the first operand.
FREE: Final = 0
IS_RESULT: Final = 1
IS_COMPONENT_OF_RESULT: Final = 2
HAS_RESULT_AS_COMPONENT: Final = 3
POINTS_TO_RESULT: Final = 4
IS_FIRST: Final = 5
IS_POINTEE_OF_FIRST: Final = 6

_ANY_KIND: Final = -1


class TypePattern:
    """The types that may stand in one place. A zero leaves its field free."""

    def __init__(
        self, what: str, kinds: int, scalars: int = 0, components: int = 0, relation: int = FREE
    ) -> None:
        self.what = what
        self.kinds: i64 = kinds
        self.scalars: i64 = scalars
        self.components = components
        self.relation: i64 = relation
        self.width = 0

    def admits(self, type: Type, result: Type, first: Type) -> bool:
        relation = self.relation
        if relation == IS_RESULT:
            return type is result
        if relation == IS_FIRST:
            return type is first
        if relation == IS_COMPONENT_OF_RESULT:
            return type is result.scalar
        if relation == POINTS_TO_RESULT:
            return _points_to(type, result)
        if relation == HAS_RESULT_AS_COMPONENT and type.scalar is not result:
            return False
        if relation == IS_POINTEE_OF_FIRST and not _points_to(first, type):
            return False
        if self.width and self.width != type.width:
            return False
        if self.scalars and not type.scalar_kind & self.scalars:
            return False
        return type.kind & self.kinds != 0 and (
            self.components == 0 or self.components == type.components
        )


def _points_to(pointer: Type, type: Type) -> bool:
    return isinstance(pointer, types.PointerType) and pointer.pointee is type


class Signature:
    def __init__(self, text: str) -> None:
        text, _, self.constraint = text.partition(" | ")
        text, _, tail = text.partition("; ")
        result, _, operands = text.partition(":")
        self.result = _PATTERNS[result]
        words = [word.rpartition("=") for word in operands.split()]
        self.roles: list[str] = [word[0] for word in words]
        self.operands: list[TypePattern] = [_PATTERNS[word[2]] for word in words]
        self.tail = tail
        self.needs_literals = tail[:1] not in ("", "?") and tail != "*i"
        self.takes_only_ids = tail == "*i"
        self.takes_only_words: bool = tail.endswith("l")
        self.takes_one_word = tail == "l"


_SIGNATURES: Final[dict[str, Signature]] = {}


def signature_of(text: str) -> Signature:
    """Most rows share theirs, and each is parsed once."""
    return _SIGNATURES.get(text) or _SIGNATURES.setdefault(text, Signature(text))


def _numbers(
    what: str, scalars: int, components: int = 0, relation: int = FREE, width: int = 0
) -> TypePattern:
    pattern = TypePattern(what, scalars | VECTOR_KIND, scalars, components, relation)
    pattern.width = width
    return pattern


# These admit what "int" and "numbers" do, and tell `inference` more.
SCOPE: Final = TypePattern("an integer", INT_KIND)
TEXEL: Final = _numbers("integers or floats", INT_KIND | FLOAT_KIND)

_PATTERNS: Final = {
    "void": TypePattern("void", types.VOID_KIND),
    "any": TypePattern("any type", _ANY_KIND),
    "data": TypePattern("a type that holds data", ~types.VOID_KIND),
    "bool": TypePattern("a boolean", BOOL_KIND),
    "int": TypePattern("an integer", INT_KIND),
    "float": TypePattern("a float", FLOAT_KIND),
    "bools": _numbers("booleans", BOOL_KIND),
    "ints": _numbers("integers", INT_KIND),
    "floats": _numbers("floats", FLOAT_KIND),
    "numbers": _numbers("integers or floats", INT_KIND | FLOAT_KIND),
    "plain": _numbers("a scalar or a vector", types.SCALAR_KINDS),
    "int4": _numbers("four integers", INT_KIND, 4),
    "float2": _numbers("two floats", FLOAT_KIND, 2),
    "float3": _numbers("three floats", FLOAT_KIND, 3),
    "i32": _numbers("a 32-bit integer", INT_KIND, 1, width=32),
    "i32x2": _numbers("two 32-bit integers", INT_KIND, 2, width=32),
    "f32x2": _numbers("two 32-bit floats", FLOAT_KIND, 2, width=32),
    "f32x4": _numbers("four 32-bit floats", FLOAT_KIND, 4, width=32),
    "f64": _numbers("a 64-bit float", FLOAT_KIND, 1, width=64),
    "vector": TypePattern("a vector", VECTOR_KIND),
    "bool_vector": TypePattern("a vector of booleans", VECTOR_KIND, BOOL_KIND),
    "float_vector": TypePattern("a vector of floats", VECTOR_KIND, FLOAT_KIND),
    "matrix": TypePattern("a matrix", MATRIX_KIND, FLOAT_KIND),
    "struct": TypePattern("a struct", types.STRUCT_KIND),
    "pointer": TypePattern("a pointer", types.POINTER_KIND),
    "image": TypePattern("an image", types.IMAGE_KIND),
    "sampler": TypePattern("a sampler", types.SAMPLER_KIND),
    "sampled": TypePattern("a sampled image", types.SAMPLED_IMAGE_KIND),
    "scope": SCOPE,
    "semantics": SCOPE,
    "texel": TEXEL,
    "first": TypePattern("of the first operand's type", 0, 0, 0, IS_FIRST),
    "pointee": TypePattern("of the type pointed to", ~types.VOID_KIND, 0, 0, IS_POINTEE_OF_FIRST),
    "pointee_number": _numbers(
        "the numbers pointed to", INT_KIND | FLOAT_KIND, 0, IS_POINTEE_OF_FIRST
    ),
    "same": TypePattern("of the result type", 0, 0, 0, IS_RESULT),
    "component": TypePattern("of the result's component type", 0, 0, 0, IS_COMPONENT_OF_RESULT),
    "to_result": TypePattern("a pointer to the result type", 0, 0, 0, POINTS_TO_RESULT),
    "results": _numbers("made of the result type", types.SCALAR_KINDS, 0, HAS_RESULT_AS_COMPONENT),
    "result_vector": TypePattern(
        "a vector of the result type", VECTOR_KIND, 0, 0, HAS_RESULT_AS_COMPONENT
    ),
    "result_matrix": TypePattern(
        "a matrix of the result type", MATRIX_KIND, 0, 0, HAS_RESULT_AS_COMPONENT
    ),
}
