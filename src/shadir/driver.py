"""The whole compile of one module, as the library and the command both run it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from time import perf_counter
from typing import TYPE_CHECKING

# Now, and not in each worker or while a phase is timed.
import shadir.formats.spirv.reader
import shadir.formats.spirv.writer  # noqa: F401
from shadir import interrupts
from shadir.errors import Error, UnsupportedError, as_error
from shadir.formats.registry import SPIRV, read_shader, write_shader
from shadir.ir.disposal import dispose
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.passes.catalog import repeatable
from shadir.passes.manager.observers import Timings
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Observer, Pipeline
from shadir.passes.pipelines import pipeline

if TYPE_CHECKING:
    from shadir.passes.manager.plugins import Plugin
    from shadir.passes.preshader.request import PreshaderRequest
    from shadir.passes.specialize.specialization import Specialization


class Recipe:
    """How to optimise. It is plain data, so that it can travel to a worker.

    A pass list in `passes` takes the place of the built-in pipeline that `size` chooses. A
    `specialization` is applied ahead of either, and a `preshader` is split off last. The list may
    name the passes of `plugins`.
    """

    def __init__(
        self,
        *,
        size: bool,
        passes: str | None,
        exact_floats: bool,
        keep_bindings: bool,
        strip: bool,
        debug: bool,
        specialization: Specialization | None = None,
        plugins: tuple[Plugin, ...] = (),
        preshader: PreshaderRequest | None = None,
    ) -> None:
        self.size = size
        self.passes = passes
        self.exact_floats = exact_floats
        self.keep_bindings = keep_bindings
        self.strip = strip
        self.debug = debug
        self.specialization = specialization
        self.plugins = () if passes is None else plugins
        # Options of the passes that legalise for WGSL, if that is what gets written.
        self.wgsl: dict[str, object] = {}
        self.preshader = preshader
        # A wrong list is reported now, before any file is read.
        self.pipeline()

    def pipeline(self) -> Pipeline:
        if self.passes is None:
            return pipeline(self.size, self.keep_bindings, self.strip)
        return _listed(self.passes, self.keep_bindings, self.strip, self.plugins)[0]

    @property
    def strips(self) -> bool:
        return "strip-debug" in self.pipeline().names

    def packages(self) -> list[str]:
        """The installed packages whose passes it runs."""
        if self.passes is None:
            return []
        return _listed(self.passes, self.keep_bindings, self.strip, self.plugins)[1]

    def apply(self, shader: Shader, observers: Sequence[Observer] = ()) -> bool:
        self.refuse_taken([shader])
        changed = self.specialize(shader)
        changed |= self.optimize(shader, observers)
        return self.split_preshaders([shader]) or changed

    def refuse_taken(self, shaders: list[Shader]) -> None:
        """Ahead of any pass that removes a binding, see that the preshaders' are free."""
        if self.preshader is not None:
            self.preshader.refuse_taken(shaders)

    def split_preshaders(self, shaders: list[Shader]) -> bool:
        return self.preshader is not None and self.preshader.apply(shaders)

    def optimize(self, shader: Shader, observers: Sequence[Observer] = ()) -> bool:
        """Run the passes on a shader that is specialised already."""
        if self.exact_floats:
            shader.exact_floats = True
        return self.pipeline().run(shader, observers, self.debug)

    def specialize(self, shader: Shader) -> bool:
        return self.specialization is not None and self.specialization.apply(shader)

    def specialize_stages(self, shaders: list[Shader]) -> None:
        """As `specialize`, where it is enough for one of the shaders to have each key."""
        if self.specialization is not None:
            self.specialization.apply_to_stages(shaders)

    def link(self, shaders: list[Shader], pack: bool, names: Sequence[str] = ()) -> list[str]:
        """Optimise the stages of a pipeline, once they are specialised. Returns any warnings."""
        from shadir.passes.link.linker import link_shaders

        self.refuse_taken(shaders)
        remarks = link_shaders(shaders, self.optimize, self._optimize_again, pack, names)
        self.split_preshaders(shaders)
        return remarks

    def _optimize_again(self, shader: Shader) -> bool:
        if self.passes is None:
            return self.optimize(shader)
        again, _ = _listed(self.passes, self.keep_bindings, self.strip, self.plugins, again=True)
        return again.run(shader, (), self.debug)


def compile_module(
    form: bytes | str,
    recipe: Recipe,
    warn: Callable[[str], object],
    observers: Sequence[Observer] = (),
    timings: Timings | None = None,
    format: str = SPIRV,
    inspect: Callable[[Shader], object] | None = None,
    checked: bool = False,
    write: Callable[[Shader], bytes] | None = None,
) -> bytes:
    """Read SPIR-V or IR text, optimise it and write it, by `write` if that is given.

    SPIR-V that cannot be taken apart safely comes back unoptimised, with a warning, if that meets
    every request. One that is to be `checked` does not. `inspect` is shown the shader as read.
    """
    with compiling(), faults_as_errors():
        start = perf_counter()
        try:
            with faults_as_errors("the reader"):
                shader = read_shader(form)
        except UnsupportedError as error:
            if isinstance(form, str) or format != SPIRV:
                raise
            return _copy(form, recipe, checked, error, warn)
        if inspect is not None:
            inspect(shader)
        read = perf_counter()
        recipe.apply(shader, observers if timings is None else [*observers, timings.after_pass])
        optimised = perf_counter()
        with faults_as_errors("the writer"):
            output = write(shader) if write else write_shader(shader, format, recipe.strips)
        if timings is not None:
            timings.add("(read)", read - start, 1, 0)
            timings.add("(write)", perf_counter() - optimised, 1, 0)
        dispose(shader)
        return output


def _copy(
    module: bytes,
    recipe: Recipe,
    checked: bool,
    cause: UnsupportedError,
    warn: Callable[[str], object],
) -> bytes:
    """All that can be done to a module without reading it is to strip it."""
    listed = set(() if recipe.passes is None else recipe.pipeline().names)
    if recipe.specialization is not None:
        raise UnsupportedError(f"its values cannot be fixed: {cause}") from cause
    if listed - {"strip-debug"}:
        raise UnsupportedError(f"the passes cannot run on it: {cause}") from cause
    if checked:
        raise UnsupportedError(f"it cannot be checked: {cause}") from cause
    return strip_or_copy(module, recipe.strips, cause, warn)


def strip_or_copy(
    module: bytes, strip: bool, cause: UnsupportedError, warn: Callable[[str], object]
) -> bytes:
    if not strip:
        warn(f"copied unchanged: {cause}")
        return module
    from shadir.formats.spirv.strip import strip_words

    try:
        stripped = strip_words(module)
    except UnsupportedError as error:
        raise UnsupportedError(f"it cannot be stripped: {error}") from error
    warn(f"stripped, but not optimised: {cause}")
    return stripped


class faults_as_errors:
    """A context from which a fault of our own comes out as an `InternalError`.

    Ctrl-C comes out as a `KeyboardInterrupt`, even from compiled arithmetic.
    """

    def __init__(self, where: str = "") -> None:
        self._where = where
        self._has_interrupts = False

    def __enter__(self) -> None:
        self._has_interrupts = interrupts.take_over()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._has_interrupts:
            interrupts.hand_back()
        if isinstance(error, Exception) and not isinstance(error, Error | OSError | MemoryError):
            raise as_error(error, self._where) from error


@lru_cache(maxsize=64)
def _listed(
    text: str, keep_bindings: bool, strip: bool, plugins: tuple[Plugin, ...], again: bool = False
) -> tuple[Pipeline, list[str]]:
    from shadir.passes.manager.pass_list import parse_pass_list
    from shadir.passes.manager.plugins import PassNamespace

    namespace = PassNamespace(plugins)
    items = parse_pass_list(text, namespace)
    if strip:
        items.append(PASSES["strip-debug"])
    settings = {"keep_bindings": True} if keep_bindings else None
    planned = Pipeline(repeatable(items) if again else items, settings, namespace.follow_ups())
    return planned, sorted(namespace.packages)
