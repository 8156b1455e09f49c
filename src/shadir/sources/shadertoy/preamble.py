"""The declarations and the `main` that go ahead of a Shadertoy shader.

Of the source, only keywords are copied here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from shadir.errors import UsageError
from shadir.sources.glslang import HIGH_PRECISION

BLOCK: Final = "Shadertoy"
CHANNELS: Final = tuple(f"iChannel{number}" for number in range(4))
# What the names of our functions start with.
PREFIX: Final = "shadertoy_"

_CHANNEL_TYPES: Final = ("sampler2D", "samplerCube", "sampler3D")
# In the order of the block's members: a type, and the brackets of an array.
_UNIFORMS: Final = {
    "iResolution": ("vec3", ""),
    "iTime": ("float", ""),
    "iTimeDelta": ("float", ""),
    "iFrameRate": ("float", ""),
    "iFrame": ("int", ""),
    "iSampleRate": ("float", ""),
    "iMouse": ("vec4", ""),
    "iDate": ("vec4", ""),
    "iChannelTime": ("float", "[4]"),
    "iChannelResolution": ("vec3", "[4]"),
}
# Names that GLSL ES 3.00 leaves free, but that GLSL for Vulkan has taken.
_TAKEN: Final = (
    "buffer shared precise sampler samplerShadow texture1D texture2DArray"
    " fma frexp ldexp bitCount bitfieldExtract bitfieldInsert bitfieldReverse findLSB findMSB"
    " packUnorm4x8 packSnorm4x8 unpackUnorm4x8 unpackSnorm4x8 noise1 noise2 noise3 noise4"
)
_OLD_NAMES: Final = {
    "texture2D": "texture",
    "textureCube": "texture",
    "texture2DLodEXT": "textureLod",
    "texture2DGradEXT": "textureGrad",
}


def preamble(code: str, defines: Sequence[str], with_main: bool) -> list[str]:
    """Its lines, for a source whose comments are gone.

    All the code is on the first, since debug information may name only lines that the file has.
    """
    given = dict(each.partition("=")[::2] for each in defines)
    declarations = [HIGH_PRECISION, *_uniforms(code), *_channels(code, given)]
    # As in a desktop's browser. It also keeps `mainImage` like its prototype.
    macros = {"lowp": "highp", "mediump": "highp", "HW_PERFORMANCE": "1", **_renamings(code)}
    if with_main:
        declarations += _main(code, "SHADERTOY_BUFFER" in given)
        macros |= {"gl_FragCoord": f"{PREFIX}coord()", "dFdy(value)": "(-dFdy(value))"}
    taken = {*given, *re.findall(r"#[ \t]*define[ \t]+(\w+)", code)}
    definitions = [f"#define {name} {text}" for name, text in macros.items() if name not in taken]
    return [" ".join(declarations), *definitions]


def _uniforms(code: str) -> Iterator[str]:
    for name, (type, brackets) in _UNIFORMS.items():
        # glslang lets a source declare it again, as long as the types agree.
        own = re.search(rf"\buniform\s+(?:\w+p\s+)?(float|int|vec[234])\s+{name}\b", code)
        yield f"uniform {own[1] if own else type} {name}{brackets};"


def _channels(code: str, defines: Mapping[str, str]) -> Iterator[str]:
    for number, name in enumerate(CHANNELS):
        macro = f"SHADERTOY_CHANNEL{number}"
        type = defines.get(macro, _CHANNEL_TYPES[0])
        if type not in _CHANNEL_TYPES:
            raise UsageError(f"{macro} is one of {', '.join(_CHANNEL_TYPES)}, not {type!r}")
        if not re.search(rf"\buniform\b[\w\s,]{{0,200}}\b{name}\b", code):
            yield f"layout(binding = {number}) uniform {type} {name};"


def _main(code: str, keeps_alpha: bool) -> list[str]:
    """Vulkan counts rows from the top, and Shadertoy from the bottom."""
    direction = "inout" if re.search(r"\bmainImage\s*\(\s*inout\b", code) else "out"
    constness = "const" if re.search(r"\bmainImage\s*\([^,)]*,\s*(in\s+)?const\b", code) else ""
    return [
        f"layout(location = 0) out vec4 {PREFIX}colour;",
        f"vec4 {PREFIX}coord() {{",
        "return vec4(gl_FragCoord.x, iResolution.y - gl_FragCoord.y, gl_FragCoord.zw); }",
        f"void mainImage({direction} vec4, {constness} in vec2);",
        f"void {PREFIX}main() {{",
        f"{PREFIX}colour = vec4(0); mainImage({PREFIX}colour, {PREFIX}coord().xy);",
        "}" if keeps_alpha else f"{PREFIX}colour.a = 1; }}",
        f"void main() {{ {PREFIX}main(); }}",
    ]


def _renamings(code: str) -> dict[str, str]:
    """A source that declares one of the old names means its own."""
    declared = set(re.findall(r"\b(?:bool|u?int|float|[biu]?vec\d|sampler\w+)\s+(\w+)", code))
    names = {name: f"{name}_" for name in _TAKEN.split() if name in declared}
    # Declared or not, it is the time.
    names["iGlobalTime"] = "iTime"
    return names | {old: f"{old}_" if old in declared else new for old, new in _OLD_NAMES.items()}
