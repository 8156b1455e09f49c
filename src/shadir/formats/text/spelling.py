"""How the printer spells the parts of a line: types, operands, literals and attributes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Final

from shadir.formats.text import keywords
from shadir.formats.text.naming import NameTable, quoted
from shadir.grammar import name_of, names, spv, tables
from shadir.ir import flags, inference, intrinsics, ops, types
from shadir.ir.arithmetic import float_to_bits
from shadir.ir.debug import Location
from shadir.ir.decorations import Decoration
from shadir.ir.instructions import Instr
from shadir.ir.op import ANYTHING, PASS_THROUGH, Op
from shadir.ir.placement import GRAPH_SET
from shadir.ir.shader import Function
from shadir.ir.strings import string_text, string_words
from shadir.ir.types import Type
from shadir.ir.values import HOLE, Constant, Declaration, TypeOperand, Value

_SIMPLE_NAMES: Final = {type: name for name, type in keywords.SIMPLE_TYPES.items()}
_SELF_EVIDENT: Final = (types.BOOL, types.I32, types.F32)
# A constant with more leaves than this is defined once and used by name.
_MOST_INLINE_LEAVES: Final = 8
_LARGEST_DECIMAL: Final = 0xFFFFF


class Speller:
    """Spells parts of lines, and notes in `mentioned` what they need defined at the top."""

    # Without debug information, the text is shorter and no longer parses back to the same shader.
    shows_debug = True

    def __init__(self, debug_set: str = "") -> None:
        self._extended_sets = keywords.extended_sets(debug_set)
        self.globals = NameTable("%")
        self.locals = NameTable("%", self.globals)
        self.functions = NameTable("@")
        self.types = NameTable("$")
        self.members = keywords.MemberNames()
        self.mentioned: list[Type | Value] = []

    def type_name(self, type: Type) -> str:
        if type in _SIMPLE_NAMES:
            return _SIMPLE_NAMES[type]
        if isinstance(type, types.VectorType | types.MatrixType):
            return f"{self.type_name(type.element)}x{type.length}"
        if isinstance(type, types.ArrayType) and not type.decorations:
            return self.array(type)
        if isinstance(type, types.PointerType):
            mode = name_of(spv.StorageClass, type.mode)
            return f"ptr<{commas([mode, self.type_name(type.pointee), _stride(type.stride)])}>"
        if isinstance(type, types.ImageType):
            return f"image<{commas([self.type_name(type.texel), *_image_words(type.words)])}>"
        if isinstance(type, types.SampledImageType):
            return f"sampled_{self.type_name(type.image)}"
        if type not in self.types.given:
            self.mentioned.append(type)
        return self.types.of(type, type.name)

    def array(self, type: types.ArrayType) -> str:
        length = type.length if type.spec_length is None else self.operand(type.spec_length)
        parts = [self.type_name(type.element), str(length or ""), _stride(type.stride)]
        return f"array<{commas(parts)}>"

    def name(self, value: Value) -> str:
        if isinstance(value, Function):
            return self.functions.of(value, value.name)
        if value in self.globals.given:
            return self.globals.given[value]
        if isinstance(value, Constant | Declaration):
            self.mentioned.append(value)
            return self.globals.of(value, value.name)
        return self.locals.of(value, value.name)

    def operand(self, value: Value, expected: Type | None = None) -> str:
        """A value, with its type if it is a constant that its context would give another."""
        if isinstance(value, TypeOperand):
            return f"type {self.type_name(value.type)}"
        if not is_inline(value):
            return self.name(value.operands[0] if is_elided(value) else value)
        if value.type is expected:
            return self.constant(value)
        if expected is None and _is_self_evident(value):
            return self.constant(value, splats=False)
        return self.typed(value)

    def typed(self, value: Value) -> str:
        """A value that cannot be mistaken for a literal word."""
        if not is_inline(value):
            return self.operand(value)
        return f"{self.type_name(value.type)} {self.constant(value)}"

    def constant(self, value: Value, splats: bool = True) -> str:
        """A constant or undefined value, less its type."""
        if not isinstance(value, Constant):
            return "undef"
        if value.type.components == 1:
            return _scalar(value)
        if not value.operands:
            return "null"
        first = value.operands[0]
        is_splat = value.type.components and all(each is first for each in value.operands)
        if splats and is_splat and isinstance(first, Constant):
            return _scalar(first)
        return f"({commas(self.operand(each, each.type) for each in value.operands)})"

    def op_name(self, op: Op) -> str:
        if not op.traits & PASS_THROUGH or not op.extended_set:
            return op.name
        for prefix, (extended_set, namespace) in self._extended_sets.items():
            if op.extended_set == extended_set and op.opcode in names(namespace):
                return f"{prefix}.{name_of(namespace, op.opcode)}"
        return f"ext {quoted(op.extended_set)} {op.opcode}"

    def arguments(self, op: Op, operands: list[str], literals: tuple[int, ...]) -> str:
        """Operands and literals in SPIR-V's order."""
        leading = max(0, len(operands) - literals.count(HOLE))
        items, fillers = operands[:leading], iter(operands[leading:])
        namespace = keywords.literal_namespace(op)
        string_at, last = _string_position(op), len(literals)
        while last and literals[last - 1] == HOLE:
            last -= 1
        labels = intrinsics.FORMS[op].literals if op in intrinsics.FORMS else []
        for position, word in enumerate(literals):
            if word == HOLE:
                items.append(next(fillers, "?"))
            elif position < len(labels):
                items.append(_labelled(labels[position], word))
            elif position == string_at and (text := _whole_string(literals[position:last])):
                return commas([*items, text, *fillers])
            elif position == 0 and namespace is not None:
                items.append(_first_literal(namespace, word))
            else:
                items.append(("" if op in inference.INDEXED_OPS else "#") + number(word))
        return commas(items)

    def attributes(self, value: Value, extra: Sequence[str] = ()) -> str:
        items = [*extra, *traits(value.op)]
        if value.flags:
            items += [name for name, bit in keywords.FLAGS.items() if value.flags & bit]
        if value.flags & flags.HAS_FAST_MATH:
            fast_math = mask(spv.FPFastMathMode, value.flags >> flags.FAST_MATH_SHIFT)
            items.append(f"fast_math({fast_math})")
        return brackets([*items, *self.decorations(value.decorations), *self.location(value.loc)])

    def decorations(
        self, decorations: tuple[Decoration, ...], namespace: type = spv.Decoration
    ) -> list[str]:
        spelled = []
        for each in decorations:
            arguments = commas([*_decoration_words(namespace, each), *map(self.typed, each.ids)])
            spelled.append(name_of(namespace, each.kind) + (f"({arguments})" if arguments else ""))
        return spelled

    def location(self, loc: Location | None) -> list[str]:
        if loc is None or not self.shows_debug:
            return []
        items = []
        if loc.file is not None:
            items.append(f"at({self.operand(loc.file)}, {loc.line}, {loc.column})")
        for word, values in (("span", loc.span), ("scope", loc.scope)):
            if values:
                items.append(f"{word}({commas(self.operand(v, types.U32) for v in values)})")
        return items or ["at()"]


def is_inline(value: Value) -> bool:
    """Whether a value is written out where it is used, and has no name."""
    if isinstance(value, Constant):
        return not value.operands or value.type.leaves <= _MOST_INLINE_LEAVES
    return value.op is ops.UNDEF


def is_elided(value: Value) -> bool:
    """Whether a value is a `deref_var` that says no more than its variable's name would."""
    if value.op is not ops.DEREF_VAR or value.flags or value.decorations or value.name:
        return False
    if not isinstance(value, Instr) or len(value.operands) != 1:
        return False
    return value.operands[0].op is ops.VARIABLE and value.type is value.operands[0].type


def traits(op: Op) -> list[str]:
    bits = op.traits & ~PASS_THROUGH
    if bits in (op.traits, ANYTHING):
        return []
    return [f"traits({_joined_bits({b: name for name, b in keywords.TRAITS.items()}, bits)})"]


def control(namespace: type, words: tuple[int, ...]) -> list[str]:
    if not any(words):
        return []
    return [f"control({commas([mask(namespace, words[0]), *map(number, words[1:])])})"]


def mask(namespace: type, word: int) -> str:
    return _joined_bits(names(namespace), word) or "0"


def number(word: int) -> str:
    return str(word) if word <= _LARGEST_DECIMAL else hex(word)


def commas(items: Iterable[str]) -> str:
    return ", ".join(item for item in items if item)


def spaces(*items: str) -> str:
    return " ".join(item for item in items if item)


def brackets(items: list[str]) -> str:
    return f"[{commas(items)}]" if items else ""


def _joined_bits(bit_names: dict[int, str], word: int) -> str:
    bits = [1 << place for place in range(word.bit_length()) if word >> place & 1]
    return "|".join(bit_names.get(bit) or number(bit) for bit in bits)


def _labelled(label: str, word: int) -> str:
    namespace = intrinsics.NAMESPACES.get(label)
    if namespace is spv.MemoryAccess:
        return f"{label}={mask(namespace, word)}"
    return f"{label}={number(word) if namespace is None else name_of(namespace, word)}"


def _first_literal(namespace: type, word: int) -> str:
    text = name_of(namespace, word) if namespace is spv.GroupOperation else mask(namespace, word)
    return f"#{number(word)}" if text[0].isdigit() else text


def _stride(stride: int) -> str:
    return f"stride {stride}" if stride else ""


def _image_words(words: tuple[int, ...]) -> list[str]:
    items = [name_of(spv.Dim, words[0])]
    for trait, (position, word) in keywords.IMAGE_TRAITS.items():
        if words[position : position + 1] == (word,):
            items.append(trait)
    return [*items, name_of(spv.ImageFormat, words[5]) if words[5] else ""]


def _is_self_evident(value: Value) -> bool:
    """Whether a constant's own form gives its type."""
    if not value.type.components or value.type.scalar not in _SELF_EVIDENT:
        return False
    for part in value.operands or [value]:
        if not isinstance(part, Constant) or (part.type is types.F32 and math.isnan(part.real)):
            return False
    return True


def _scalar(constant: Constant) -> str:
    type = constant.type
    if type is types.BOOL:
        return "true" if constant.bits else "false"
    if type.kind == types.FLOAT_KIND:
        return _real(constant)
    return str(constant.signed) if type.signed else number(constant.bits)


def _real(constant: Constant) -> str:
    """The shortest decimal that gives the same bits."""
    width, real = constant.type.width, constant.real
    if math.isnan(real):
        return "nan" if constant.bits == keywords.QUIET_NANS[width] else hex(constant.bits)
    for digits in range(1, 10):
        rounded = float(f"{real:.{digits}g}")
        try:
            if float_to_bits(width, rounded) == constant.bits:
                return repr(rounded)
        except OverflowError:
            continue
    return repr(real)


def _string_position(op: Op) -> int:
    """Where among an op's literals a string starts, or -1."""
    if op.extended_set not in ("", GRAPH_SET) or not op.traits & PASS_THROUGH:
        return -1
    return tables.INSTRUCTIONS.get(op.opcode, "").replace("?", "").lstrip("TRi").find("s")


def _whole_string(words: tuple[int, ...]) -> str:
    """The words as a quoted string, or nothing if they are not exactly one."""
    if HOLE in words:
        return ""
    text = string_text(words)
    return quoted(text) if string_words(text) == words else ""


def _decoration_words(namespace: type, decoration: Decoration) -> list[str]:
    words = decoration.words
    if namespace is spv.Decoration and words:
        if decoration.kind == spv.Decoration.BuiltIn:
            return [name_of(spv.BuiltIn, word) for word in words]
        if tables.PARAMETERS["D"].get(decoration.kind, "").startswith("s"):
            count = len(string_words(string_text(words)))
            if text := _whole_string(words[:count]):
                return [text, *map(number, words[count:])]
    return [number(word) for word in words]
