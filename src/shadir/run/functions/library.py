"""What `shadir.load_functions` gives: the functions of a source, as Python's callables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import getitem
from typing import Any, Final

from shadir.analysis.interface import spec_constants_of
from shadir.errors import UsageError
from shadir.formats.registry import read_shader
from shadir.ir.limits import compiling
from shadir.run.engines import EngineOptions
from shadir.run.functions.arguments import FittedCall
from shadir.run.functions.calls import PreparedFunction, varying_fields
from shadir.run.functions.overloads import resolve
from shadir.run.functions.signatures import FunctionSignature
from shadir.run.preparation import spec_bits
from shadir.run.program import Values, as_mapping
from shadir.sources.functions import OWN_MAIN, CompiledFunctions
from shadir.sources.languages import HLSL

ENGINES: Final = ("interpreter", "native", "auto")
_KEPT_VARIANTS: Final = 256


class FunctionLibrary:
    """Each function is an attribute. Indexing takes a name, or one overload as in `"f(vec3)"`."""

    def __init__(self, compiled: CompiledFunctions, choice: EngineOptions, spec: Values) -> None:
        if choice.engine not in ENGINES:
            raise UsageError(f"functions run on the CPU's engines: {', '.join(ENGINES)}")
        self._origin = compiled, choice, spec
        with compiling():
            shader = read_shader(compiled.module)
        bits = spec_bits(spec_constants_of(shader), spec)
        self._overloads: dict[str, list[FunctionSignature]] = {}
        for function in shader.functions:
            name = function.name.partition("(")[0]
            # HLSL's entry point calls a function `@main`.
            if function is not shader.entry_points[0].function and not name.startswith("@"):
                name, is_hlsl = "main" if name == OWN_MAIN else name, compiled.language == HLSL
                directions = compiled.directions[function.name]
                signature = FunctionSignature.of(name, function, directions, is_hlsl)
                self._overloads.setdefault(name, []).append(signature)
        self._prepared = lru_cache(_KEPT_VARIANTS)(
            lambda signature, varying: PreparedFunction(signature, varying, choice, bits)
        )
        self._resources: Values = {}
        self._push: object = None

    def bind(self, resources: Values | None = None, *, push: object = None) -> FunctionLibrary:
        """The same functions, with uniforms, buffers and textures as a `Program` takes them."""
        bound = object.__new__(FunctionLibrary)
        vars(bound).update(vars(self))
        bound._resources = {**self._resources, **as_mapping(resources, "resources")}
        bound._push = self._push if push is None else push
        return bound

    def __getitem__(self, key: str) -> ShaderFunction:
        name, bracket, _ = str(key).partition("(")
        overloads = self._overloads.get(name.strip())
        if overloads is None:
            raise KeyError(f"no function {name!r}; there are: {', '.join(self) or 'none'}")
        chosen = [each for each in overloads if each.key.replace(" ", "") == key.replace(" ", "")]
        if bracket and not chosen:
            raise KeyError(f"no overload {key!r}; there are: {', '.join(x.key for x in overloads)}")
        return ShaderFunction(self, key, chosen or overloads)

    def __getattr__(self, name: str) -> ShaderFunction:
        try:
            # A copy that is being made has no attributes yet.
            if "_overloads" not in vars(self):
                raise KeyError(name)
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._overloads)

    def __dir__(self) -> list[str]:
        return ["bind", *self]

    def __repr__(self) -> str:
        return "\n".join(repr(self[name]) for name in self) or "<no functions>"

    def __reduce__(self) -> tuple[object, ...]:
        """A copy compiles anew, since code belongs to one process."""
        return FunctionLibrary, self._origin, {"_resources": self._resources, "_push": self._push}

    def _call(self, call: FittedCall) -> Any:
        prepared = self._prepared(call.signature, varying_fields(call))
        return prepared.call(call, self._resources, self._push)


class ShaderFunction:
    """A function with its overloads. Its `repr` gives their signatures."""

    def __init__(
        self, library: FunctionLibrary, key: str, overloads: Sequence[FunctionSignature]
    ) -> None:
        self._library, self._key, self._overloads = library, key, overloads
        self.__name__, self.__doc__ = overloads[0].name, repr(self)

    def __call__(self, /, *args: object, **named: object) -> Any:
        return self._library._call(resolve(self._overloads, args, named))

    def __repr__(self) -> str:
        return "\n".join(map(str, self._overloads))

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, (self._library, self._key)
