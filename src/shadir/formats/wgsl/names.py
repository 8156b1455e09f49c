"""WGSL identifiers for source names. Whatever a name holds, the result is one identifier."""

from __future__ import annotations

import re
from typing import Final
from unicodedata import ucd_3_2_0


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The keywords and reserved words of the specification.
_RESERVED: Final = _words("""
    NULL Self abstract active alias alignas alignof as asm asm_fragment async attribute auto
    await become break case cast catch class co_await co_return co_yield coherent column_major
    common compile compile_fragment concept const const_assert const_cast consteval constexpr
    constinit continue continuing crate debugger decltype default delete demote demote_to_helper
    diagnostic discard do dynamic_cast else enable enum explicit export extends extern external
    fallthrough false filter final finally fn for friend from fxgroup get goto groupshared highp
    if impl implements import inline instanceof interface layout let loop lowp macro macro_rules
    match mediump meta mod module move mut mutable namespace new nil noexcept noinline
    nointerpolation non_coherent noncoherent noperspective null nullptr of operator override
    package packoffset partition pass patch pixelfragment precise precision premerge priv
    protected pub public readonly ref regardless register reinterpret_cast require requires
    resource restrict return self set shared sizeof smooth snorm static static_assert
    static_cast std struct subroutine super switch target template this thread_local throw trait
    true try type typedef typeid typename typeof union unless unorm unsafe unsized use using var
    varying virtual volatile wgsl where while with writeonly yield""")
# WGSL lets a name shadow a built-in, which the rest of its scope could then not use.
_PREDECLARED: Final = _words("""
    abs acos acosh all any array arrayLength asin asinh atan atan2 atanh atomic binding_array
    bitcast bool buffer ceil clamp cos cosh countLeadingZeros countOneBits countTrailingZeros
    cross degrees determinant distance dot dot4I8Packed dot4U8Packed exp exp2 extractBits f16
    f32 f64 faceForward firstLeadingBit firstTrailingBit floor fma fract frexp function i16 i32
    i64 immediate insertBits inverseSqrt ldexp length log log2 max min mix modf normalize pow
    private ptr push_constant quantizeToF16 radians read read_write reflect refract reverseBits
    round sampler sampler_comparison saturate select sign sin sinh smoothstep sqrt step storage
    storageBarrier tan tanh transpose trunc u16 u32 u64 uniform workgroup workgroupBarrier
    workgroupUniformLoad write""")
_PREDECLARED_FAMILIES: Final = re.compile(
    r"(vec[234]|mat[234]x[234])[fhiu]?|(dpdx|dpdy|fwidth)(Fine|Coarse)?|(un)?pack[24]x\w+"
    r"|texture_(1d|2d|3d|cube|depth|storage|multisampled|external)\w*|(r|rg|rgba?|bgra)\d+"
    r"(a2|b10)?([su]?norm|[su]int|u?float)"
    r"|texture(Barrier|Dimensions|Load|Store|(Gather|Num|Sample)(Compare|Level|Layer|Sample)?s?"
    r"(Bias|Grad|Level)?)|atomic(Load|Store|Add|Sub|Max|Min|And|Or|Xor|\w*Exchange\w*)"
    r"|subgroup(\w*(Add|Mul)|All|An[dy]|Ballot|Broadcast\w*|Elect|Max|Min|Or|Xor|Shuffle\w*)"
    r"|quad(Broadcast|Swap\w+)"
)
_PLAIN: Final = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_LONGEST: Final = 128


def identifier(name: str, fallback: str) -> str:
    """The name itself if it has the form of an identifier. It may still be a reserved word."""
    name = name[:_LONGEST]
    if _PLAIN.fullmatch(name):
        return name
    legal = "".join([each if _is_letter_or_digit(each) else "_" for each in name])
    if legal != name or legal.startswith("__"):
        legal = re.sub("_+", "_", legal).strip("_")
    if not legal.strip("_"):
        return fallback
    return legal if legal.isidentifier() else f"{fallback}_{legal}"


def _is_letter_or_digit(character: str) -> bool:
    """By a Unicode that is older than WGSL's, and the same in every Python."""
    category = ucd_3_2_0.category(character)
    return (category[0] == "L" or category == "Nd") and f"a{character}".isidentifier()


class Namespace:
    """Hands out distinct identifiers. Those of a function and of its `module` never meet."""

    def __init__(self, module: Namespace | None = None, of_members: bool = False) -> None:
        self._module = module
        self._of_members = of_members
        self._taken: set[str] = set()
        self._in_functions: set[str] = set()
        self._suffixes: dict[str, int] = {}

    def claim(self, name: str, fallback: str = "t") -> str:
        """With no name, `fallback` and a number."""
        stem = identifier(name, fallback) if name else fallback
        number = self._suffixes.get(stem, 0 if name else 1)
        while True:
            claimed = f"{stem}{'_' if name else ''}{number}" if number else stem
            number += 1
            if self._is_free(claimed):
                break
        self._suffixes[stem] = number
        self._taken.add(claimed)
        if self._module is not None:
            self._module._in_functions.add(claimed)
        return claimed

    def _is_free(self, name: str) -> bool:
        if name in self._taken or name in self._in_functions or name in _RESERVED:
            return False
        if self._module is not None and name in self._module._taken:
            return False
        # No built-in ends in such a suffix, though a family's pattern may take any.
        if self._of_members or name.rpartition("_")[2].isdecimal():
            return True
        return not (name in _PREDECLARED or _PREDECLARED_FAMILIES.fullmatch(name))
