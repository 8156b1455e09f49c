"""The dotted names of attributes, results and state, and the place that each is given.

A pattern is a row of parts, each with its choices. If a part may be left out, it stands for its
first choice. The order of patterns and choices fixes locations and offsets, which hosts rely on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Final, NamedTuple

from shadir.sources.arb.tokens import ArbTokens

TEXTURE_COORDINATES: Final = 8
TEXTURE_UNITS: Final = 32
DRAW_BUFFER_COUNT: Final = 8
GENERIC_ATTRIBUTES: Final = 16
_LIGHTS: Final = 8
_CLIP_PLANES: Final = 8
_VERTEX_UNITS: Final = 4
_PALETTE_MATRICES: Final = 16
_PROGRAM_MATRICES: Final = 8


class _Part(NamedTuple):
    choices: Sequence[str]
    optional: bool = False


Pattern = Sequence[_Part]


def _words(words: str, optional: bool = False) -> _Part:
    return _Part([f".{word}" for word in words.split()], optional)


def _index(count: int, optional: bool = False) -> _Part:
    return _Part([f"[{number}]" for number in range(count)], optional)


def _pattern(start: str, *parts: _Part) -> Pattern:
    return [_Part([start]), *parts]


def _matrix(name: str, *index: _Part) -> Pattern:
    forms = _Part(["", ".inverse", ".transpose", ".invtrans"])
    return _pattern(f"state.matrix.{name}", *index, forms, _words("row"), _index(4))


_FACE: Final = _words("front back", optional=True)
_COLOR: Final = _words("primary secondary", optional=True)
_UNIT: Final = _index(TEXTURE_COORDINATES, optional=True)

_COMMON_STATE: Final = [
    _pattern("state.material", _FACE, _words("ambient diffuse specular emission shininess")),
    _pattern(
        "state.light",
        _index(_LIGHTS),
        _words("ambient diffuse specular position attenuation spot.direction half"),
    ),
    _pattern("state.lightmodel.ambient"),
    _pattern("state.lightmodel", _FACE, _words("scenecolor")),
    _pattern("state.lightprod", _index(_LIGHTS), _FACE, _words("ambient diffuse specular")),
    _pattern("state.fog", _words("color params")),
    _matrix("mvp"),
    _matrix("projection"),
    _matrix("modelview", _index(_VERTEX_UNITS, optional=True)),
    _matrix("texture", _UNIT),
    _matrix("program", _index(_PROGRAM_MATRICES)),
    _matrix("palette", _index(_PALETTE_MATRICES)),
]
_VERTEX_STATE: Final = [
    _pattern("state.texgen", _UNIT, _words("eye object"), _words("s t r q")),
    _pattern("state.clip", _index(_CLIP_PLANES), _words("plane")),
    _pattern("state.point", _words("size attenuation")),
]
_FRAGMENT_STATE: Final = [
    _pattern("state.texenv", _UNIT, _words("color")),
    _pattern("state.depth.range"),
]
# No program can name it; the option that moves the origin needs it.
WINDOW_SIZE: Final = "state.window.size"

_VERTEX_NAMES: Final = [
    _pattern("vertex", _words("position normal fogcoord")),
    # Each holds four vertex units, which is all there are.
    _pattern("vertex", _words("weight matrixindex"), _index(1, optional=True)),
    _pattern("vertex.color", _COLOR),
    _pattern("vertex.texcoord", _UNIT),
    _pattern("vertex.attrib", _index(GENERIC_ATTRIBUTES)),
    _pattern("result", _words("position fogcoord pointsize")),
    _pattern("result.color", _FACE, _COLOR),
    _pattern("result.texcoord", _UNIT),
]
_FRAGMENT_NAMES: Final = [
    _pattern("fragment", _words("position fogcoord")),
    _pattern("fragment.color", _COLOR),
    _pattern("fragment.texcoord", _UNIT),
    _pattern("result.depth"),
    _pattern("result.color", _index(DRAW_BUFFER_COUNT, optional=True)),
]

_TEXCOORDS: Final = [f"texcoord[{unit}]" for unit in range(TEXTURE_COORDINATES)]


def _numbered(prefix: str, names: Iterable[str], first: int = 0) -> dict[str, int]:
    return {prefix + name: number for number, name in enumerate(names, first)}


# A conventional attribute stands where the generic one that it may alias does.
LOCATIONS: Final = {
    **_numbered("vertex.attrib", _index(GENERIC_ATTRIBUTES).choices),
    **_numbered("vertex.", ["position", "weight[0]", "normal"]),
    **_numbered("vertex.", ["color.primary", "color.secondary", "fogcoord"], 3),
    **_numbered("vertex.", _TEXCOORDS, 8),
    "vertex.matrixindex[0]": GENERIC_ATTRIBUTES,
    **_numbered("result.", ["color.front.primary", "color.front.secondary", "fogcoord"]),
    **_numbered("result.", [*_TEXCOORDS, "color.back.primary", "color.back.secondary"], 3),
    **_numbered("fragment.", ["color.primary", "color.secondary", "fogcoord", *_TEXCOORDS]),
    **_numbered("result.color", _index(DRAW_BUFFER_COUNT).choices),
}


def _spellings(pattern: Pattern) -> Iterator[tuple[str, str]]:
    """Each way to write each name of a pattern, with the name in full."""
    ways = [
        [(choice, choice) for choice in part.choices] + [("", part.choices[0])] * part.optional
        for part in pattern
    ]
    for parts in product(*ways):
        yield "".join(written for written, _ in parts), "".join(full for _, full in parts)


@cache
def state_slots() -> dict[str, int]:
    """Which vector of the state buffer each name is."""
    patterns = [*_COMMON_STATE, *_VERTEX_STATE, *_FRAGMENT_STATE, _pattern(WINDOW_SIZE)]
    names = (full for pattern in patterns for _, full in _spellings(pattern))
    return _numbered("", dict.fromkeys(names))


class BindingNames:
    """The names that one kind of program may use, as a tree to walk token by token."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._full = dict(each for pattern in patterns for each in _spellings(pattern))
        # What may follow each beginning of a name.
        self._fields: dict[str, dict[str, None]] = {}
        self._counts: dict[str, int] = {}
        for spelling in self._full:
            so_far, *steps = spelling.replace("[", ".[").split(".")
            for step in steps:
                if step.startswith("["):
                    self._counts[so_far] = max(self._counts.get(so_far, 0), int(step[1:-1]) + 1)
                    so_far += step
                else:
                    self._fields.setdefault(so_far, {})[step] = None
                    so_far += f".{step}"

    def read(self, tokens: ArbTokens, several: bool = False) -> list[str]:
        """Read a name. With `several` it may be a matrix, or a range of its rows."""
        name = tokens.take().text
        while True:
            if tokens.next.text == "." and tokens.after_next.text in self._fields.get(name, ()):
                name += tokens.take().text + tokens.take().text
            elif tokens.next.text == "[" and name in self._counts:
                numbers = read_range(tokens, self._counts[name], several and name.endswith(".row"))
                if len(numbers) > 1:
                    return [self._full[f"{name}[{number}]"] for number in numbers]
                name += f"[{numbers[0]}]"
            else:
                return self._finish(tokens, name, several)

    def _finish(self, tokens: ArbTokens, name: str, several: bool) -> list[str]:
        if name in self._full:
            return [self._full[name]]
        if f"{name}.row" in self._counts and tokens.next.text != ".":
            if not several:
                raise tokens.unexpected("'.row', as only an array can hold a whole matrix")
            return [self._full[f"{name}.row[{row}]"] for row in range(4)]
        if name in self._fields and tokens.accept("."):
            raise tokens.unexpected(f"one of {', '.join(self._fields[name])}")
        raise tokens.unexpected(f"'{'[' if name in self._counts else '.'}' after {name}")


def read_range(tokens: ArbTokens, count: int, several: bool) -> range:
    """Read `[a]`, or with `several` also `[a..b]`."""
    tokens.expect("[")
    first = last = tokens.integer(0, count - 1)
    if several and tokens.accept(".."):
        last = tokens.integer(first, count - 1)
    tokens.expect("]")
    return range(first, last + 1)


@cache
def names_for(is_vertex: bool) -> BindingNames:
    own = [*_VERTEX_NAMES, *_VERTEX_STATE] if is_vertex else [*_FRAGMENT_NAMES, *_FRAGMENT_STATE]
    return BindingNames([*own, *_COMMON_STATE])
