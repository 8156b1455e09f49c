"""Prints a lowered preshader as a function of C99, which is also C++.

Each instruction is a statement of its own, so no compiler that follows the standard fuses two.
Every integer is unsigned, and is read as signed only for the ops that ask. No name of the user's
appears.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Final

from shadir.analysis.preshaders import WORD_BYTES, EmbeddedPreshader
from shadir.codegen.preshader.compute import lower_preshader
from shadir.ir import ops, types
from shadir.ir.arithmetic import bits_to_float
from shadir.ir.instructions import Instr
from shadir.ir.op import SIGNED
from shadir.ir.values import Constant, Value

PRELUDE: Final = """
#ifndef SHADIR_PRESHADER_PRELUDE
#define SHADIR_PRESHADER_PRELUDE

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* GCC would fuse a product and a sum, depending on what else uses the product. */
#if defined(__clang__)
#define SHADIR_FUNCTION static inline __attribute__((unused))
#elif defined(__GNUC__)
#define SHADIR_FUNCTION static inline __attribute__((unused, optimize("fp-contract=off")))
#else
#define SHADIR_FUNCTION static inline
#endif

/* The set under which the push constants are given, with binding 0. */
enum { SHADIR_PUSH_CONSTANTS = -1 };

/* The bytes that the shader has at a binding. They need no alignment. */
typedef struct shadir_buffer {
    int set, binding;
    const void *data;
    size_t size;
} shadir_buffer;

/* `fill` returns 0, and writes nothing, if a buffer that it reads is not among those given. */
typedef struct shadir_preshader {
    const char *name;
    int set, binding;
    size_t size;
    int (*fill)(void *block, const shadir_buffer *buffers, size_t count);
} shadir_preshader;

SHADIR_FUNCTION const shadir_preshader *shadir_search(
    const shadir_preshader *sorted, size_t count, const char *name)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, sorted[middle].name);
        if (order == 0)
            return &sorted[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

SHADIR_FUNCTION const shadir_buffer *shadir_input(
    const shadir_buffer *buffers, size_t count, int set, int binding)
{
    for (size_t index = 0; index < count; index++)
        if (buffers[index].set == set && buffers[index].binding == binding)
            return &buffers[index];
    return NULL;
}

SHADIR_FUNCTION uint32_t shadir_read(const shadir_buffer *buffer, uint32_t index)
{
    uint32_t word = 0;
    if (index < buffer->size / sizeof word)
        memcpy(&word, (const char *)buffer->data + index * sizeof word, sizeof word);
    return word;
}

SHADIR_FUNCTION float shadir_float(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

SHADIR_FUNCTION uint32_t shadir_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

SHADIR_FUNCTION int32_t shadir_signed(uint32_t bits)
{
    int32_t number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

SHADIR_FUNCTION int32_t shadir_smod(int32_t a, int32_t b)
{
    int32_t rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

SHADIR_FUNCTION float shadir_fmod(float a, float b)
{
    float rest = fmodf(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#endif
"""

_INFIX: Final = {
    "+": "iadd fadd",
    "-": "isub fsub",
    "*": "imul fmul",
    "/": "udiv sdiv fdiv",
    "%": "umod srem",
    "&": "iand and",
    "|": "ior or",
    "^": "ixor bne",
    "<<": "shl",
    ">>": "ushr",
    "==": "ieq feq beq",
    "!=": "ine fune",
    "<": "ult slt flt",
    "<=": "ule sle fle",
    ">": "ugt sgt fgt",
    ">=": "uge sge fge",
}
_OF_LIBM: Final = (
    "trunc floor ceil sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log exp2 log2"
    " sqrt fabs"
)
# By the name of the op. An operand is a name, a literal or a call.
EXPRESSIONS: Final = {
    **{name: f"{{0}} {sign} {{1}}" for sign, names in _INFIX.items() for name in names.split()},
    **{name: f"{name}f({{0}})" for name in _OF_LIBM.split()},
    **{name: f"{name}f({{0}}, {{1}})" for name in ("atan2", "pow", "fmin", "fmax", "ldexp")},
    **dict.fromkeys(["round", "round_even"], "rintf({0})"),
    **dict.fromkeys(["umin", "smin"], "{0} < {1} ? {0} : {1}"),
    **dict.fromkeys(["umax", "smax"], "{0} > {1} ? {0} : {1}"),
    **dict.fromkeys(["s2f", "u2f"], "(float){0}"),
    "mov": "{0}",
    "select": "{0} ? {1} : {2}",
    "not": "!{0}",
    "inot": "~{0}",
    "ineg": "0u - {0}",
    "iabs": "{0} < 0 ? -(int64_t){0} : {0}",
    "sshr": "{0} < 0 ? ~(~{0} >> {1}) : {0} >> {1}",
    "smod": "shadir_smod({0}, {1})",
    "fneg": "-{0}",
    "frem": "fmodf({0}, {1})",
    "fmod": "shadir_fmod({0}, {1})",
    "rsqrt": "1.0f / sqrtf({0})",
    "f2u": "(uint32_t){0}",
    "f2s": "(int32_t){0}",
    "is_nan": "isnan({0}) != 0",
    "is_inf": "isinf({0}) != 0",
    "fne": "{0} < {1} || {0} > {1}",
    "fueq": "!({0} < {1} || {0} > {1})",
    "fult": "!({0} >= {1})",
    "fule": "!({0} > {1})",
    "fugt": "!({0} <= {1})",
    "fuge": "!({0} < {1})",
}
_CHOICES: Final = ops.named("umin umax")
_PARAMETERS: Final = "void *block, const shadir_buffer *buffers, size_t count"


def c_function(preshader: EmbeddedPreshader | None, name: str) -> str:
    """It needs `PRELUDE`. For a module that has no preshader, it does nothing."""
    idle = ["(void)block;", "(void)buffers;", "(void)count;"]
    lines = idle if preshader is None else list(_CPrinter(preshader).statements())
    body = "".join(f"    {line}\n" for line in [*lines, "return 1;"])
    return f"SHADIR_FUNCTION int {name}({_PARAMETERS})\n{{\n{body}}}\n"


class _CPrinter:
    def __init__(self, preshader: EmbeddedPreshader) -> None:
        self._size, self._lowered = preshader.size, lower_preshader(preshader)
        self._names: dict[Value, str] = {}

    def statements(self) -> Iterator[str]:
        yield f"uint32_t words[{self._size // WORD_BYTES}] = {{0}};"
        readers = sorted(self._lowered.readers.items(), key=lambda each: each[1])
        for index, (reader, (set, binding)) in enumerate(readers):
            name = self._names[reader] = f"in{index}"
            place = f"{'SHADIR_PUSH_CONSTANTS' if set < 0 else set}, {binding}"
            yield f"const shadir_buffer *{name} = shadir_input(buffers, count, {place});"
            yield f"if (!{name}) return 0;"
        for instr in self._lowered.main.instructions():
            if instr.op is ops.STORE:
                target, value = instr.operands
                yield f"words[{self._text(target.operands[1])}] = {self._text(value)};"
            elif instr.type.kind & types.SCALAR_KINDS and instr.use_count:
                yield from self._definition(instr)
        yield "memcpy(block, words, sizeof words);"

    def _definition(self, instr: Instr) -> Iterator[str]:
        is_signed, name = instr.op.traits & SIGNED, f"v{len(self._names)}"
        # A compiler warns of `x < 0u` and of `x == x`, but not if each side is a variable.
        is_test = instr.type is types.BOOL or instr.op in _CHOICES
        operands = []
        for index, operand in enumerate(instr.operands):
            text = self._text(operand)
            if is_test and (not operand.tracked or operand in instr.operands[:index]):
                yield f"{_type_name(operand.type)} {name}_{index} = {text};"
                text = f"{name}_{index}"
            has_sign = is_signed and operand.type.kind == types.INT_KIND
            operands.append(f"shadir_signed({text})" if has_sign else text)
        text = _template(instr).format(*operands)
        if is_signed and instr.type.kind == types.INT_KIND:
            text = f"(uint32_t)({text})"
        self._names[instr] = name
        yield f"{_type_name(instr.type)} {name} = {text};"

    def _text(self, value: Value) -> str:
        if value.tracked:
            return self._names[value]
        bits = value.bits if isinstance(value, Constant) else 0
        if value.type.kind != types.FLOAT_KIND:
            return f"{bits}" if value.type is types.BOOL else f"{bits}u"
        number = bits_to_float(32, bits)
        if not math.isfinite(number) or 0 < abs(number) < 2.0**-126:
            return f"shadir_float({bits:#x}u)"
        literal = f"{float(f'{number:.9g}')}f"
        return f"({literal})" if literal.startswith("-") else literal


def _template(instr: Instr) -> str:
    if instr.op is ops.CALL:
        return "shadir_read({0}, {1})"
    if instr.op is not ops.BITCAST:
        return EXPRESSIONS[instr.op.name]
    if instr.type.kind == instr.operands[0].type.kind:
        return "{0}"
    return "shadir_float({0})" if instr.type is types.F32 else "shadir_bits({0})"


def _type_name(type: types.Type) -> str:
    return {types.BOOL_KIND: "int", types.INT_KIND: "uint32_t"}.get(type.kind, "float")
