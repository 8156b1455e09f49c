"""The values that a user fixes in a module, as plain data that can travel to a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

from shadir.analysis.spec_constants import spec_id
from shadir.errors import UsageError
from shadir.ir.shader import Shader
from shadir.passes.manager.pass_list import unknown
from shadir.passes.specialize import spec_constants, uniforms

Settings = tuple[tuple[str, str], ...]


class Specialization(NamedTuple):
    """Keys and values are text, so that `repr` serves as a cache key.

    With `lenient`, a key that the module does not have is passed over instead of being an error.
    """

    spec: Settings = ()
    freeze: bool = False
    uniforms: Settings = ()
    lenient: bool = False

    def apply(self, shader: Shader) -> bool:
        """Fix the values in place. The code is left for a pipeline to fold."""
        self._insist(shader, _unmatched(shader, self.spec, spec_constants.constants_called))
        changed = spec_constants.fix_spec_constants(shader, self.spec, self.freeze)
        # Second, since the length of a member may have been a specialisation constant.
        self._insist(shader, _unmatched(shader, self.uniforms, uniforms.parts_called))
        return uniforms.fix_uniforms(shader, self.uniforms) or changed

    def apply_to_stages(self, shaders: list[Shader]) -> None:
        unmatched = [self.unmatched(shader) for shader in shaders]
        for key in self.keys:
            if all(key in each for each in unmatched):
                raise self.unknown_key(key, shaders)
        for shader in shaders:
            self._replace(lenient=True).apply(shader)

    def _insist(self, shader: Shader, unmatched: list[str]) -> None:
        if unmatched and not self.lenient:
            raise self.unknown_key(unmatched[0], [shader])

    @property
    def keys(self) -> list[str]:
        return [key for key, _ in self.spec + self.uniforms]

    def unmatched(self, shader: Shader) -> list[str]:
        """The keys that name nothing in a shader."""
        constants = _unmatched(shader, self.spec, spec_constants.constants_called)
        return constants + _unmatched(shader, self.uniforms, uniforms.parts_called)

    def unknown_key(self, key: str, shaders: list[Shader]) -> UsageError:
        """The error for a key that none of some shaders has."""
        if key not in dict(self.spec):
            keys = [each for shader in shaders for each in uniforms.member_keys(shader)]
            return unknown("uniform", key, keys, "give BLOCK.MEMBER by the names in the module")
        constants = [each for shader in shaders for each in spec_constants.spec_constants(shader)]
        listed = dict.fromkeys(
            f"{spec_id(each)}" + (f" ({each.name!r})" if each.name else "") for each in constants
        )
        names = [each.name for each in constants if each.name]
        hint = f"the ids are {', '.join(listed)}" if listed else "the module has none"
        return unknown("specialisation constant", key, names, hint)


def _unmatched(
    shader: Shader, settings: Settings, find: Callable[[Shader, str], Sized]
) -> list[str]:
    return [key for key, _ in settings if not find(shader, key)]


def from_mapping(values: Mapping[Any, object] | None) -> Settings:
    """Settings from Python: a number, a bool or text, or for a uniform also sequences of them."""
    if values is not None and not isinstance(values, Mapping):
        raise TypeError(f"values to fix go in a mapping, not a {type(values).__name__}")
    return tuple((str(key), _spell(value)) for key, value in (values or {}).items())


def _spell(value: object) -> str:
    # A NumPy array of no dimensions claims to be iterable, and is not.
    is_single = isinstance(value, str) or getattr(value, "ndim", None) == 0
    if isinstance(value, Iterable) and not is_single:
        return ",".join(map(_spell, value))
    return str(value)


def from_words(option: str, words: list[str]) -> Settings:
    """Settings from a command line: each word is `KEY=VALUE`."""
    parts = [word.partition("=") for word in words]
    for word, (key, _, text) in zip(words, parts, strict=True):
        if not key or not text:
            raise UsageError(f"{option} takes KEY=VALUE, not {word!r}")
    return tuple((key.strip(), text) for key, _, text in parts)
