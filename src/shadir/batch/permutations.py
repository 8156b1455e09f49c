"""The task of a build: one shader or pipeline, with one choice of values."""

from __future__ import annotations

import os
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Final

from shadir.batch.cache_keys import RecipeIdentity, check_key, key_of
from shadir.batch.optimizer import WGSL_IS_UNCHECKED, Result
from shadir.batch.parallel import WEIGHT_OF_A_CHECK
from shadir.batch.tasks import Task, Unit
from shadir.driver import Recipe, compile_module, faults_as_errors
from shadir.errors import Error, InternalError, as_error, without_traceback
from shadir.files import shown
from shadir.formats.registry import WGSL, read_shader
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.disposal import dispose
from shadir.ir.edit.clone import clone_shader
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.passes.legalize.wgsl.value_names import ValueNames
from shadir.passes.specialize.reoptimize import is_large, refold
from shadir.passes.specialize.specialization import Specialization
from shadir.sources.loader import translate
from shadir.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions

# Enough for all the stages of a pipeline, and the one before it.
_MAX_PREFIXES: Final = 12


class EntrySettings:
    """What all the permutations of an entry have in common. `names` has keys, but no values."""

    def __init__(
        self,
        recipe: Recipe,
        names: Specialization,
        linked: bool,
        pack: bool,
        check: CheckOptions | None,
        format: str,
    ) -> None:
        self.recipe, self.format = recipe, format
        self.names = names
        self.linked, self.pack, self.check = linked, pack, check
        self.specializes = bool(names.keys or names.freeze)
        # Whether a permutation starts from IR, and not from a module that is written already.
        self.finishes_late = self.specializes or linked or format == WGSL
        self.identity = RecipeIdentity(recipe)
        self.key = key_of(
            self.identity.key, names.keys, names.freeze, linked, pack, check_key(check), format
        )
        # A worker may outlive a build, and must carry nothing over to the next.
        self.token = os.urandom(16)

    def value_names(self, shader: Shader) -> ValueNames | None:
        """WGSL is for people too, so its values keep the names of the source's variables."""
        return ValueNames(shader) if self.format == WGSL else None

    def first_recipe(self) -> Recipe:
        """The recipe to run before specialising. It keeps the bindings that are looked for."""
        recipe = copy(self.recipe)
        recipe.strip, recipe.preshader = False, None
        recipe.keep_bindings |= bool(self.names.uniforms or self.recipe.preshader)
        return recipe


class _SharedPrefix:
    """A source compiled up to the point of specialisation. Permutations clone it."""

    def __init__(self, snapshot: Snapshot, unit: Unit, settings: EntrySettings) -> None:
        self.result = Result()
        self.shader = Shader()
        self.refolds = False
        self.form: bytes | str = b""
        try:
            self._prepare(snapshot, unit, settings)
        except Error as error:
            self.result.error = without_traceback(
                error, f"{shown(snapshot.path)}: " if settings.linked else ""
            )
        except MemoryError:
            self.result.error = InternalError("out of memory")

    def _prepare(self, snapshot: Snapshot, unit: Unit, settings: EntrySettings) -> None:
        result = self.result
        warn, compiler = result.remarks.append, partial(snapshot.compile, result.includes)
        options = unit.options.with_lines() if settings.format == WGSL else unit.options
        self.form = form = translate(
            snapshot.path, snapshot.source.content, options, warn, compiler
        )
        if not settings.finishes_late:
            result.output = compile_module(
                form, settings.recipe, warn, checked=bool(settings.check)
            )
            return
        with compiling(), faults_as_errors():
            self.shader = read_shader(form)
            unmatched = settings.names.unmatched(self.shader)
            result.matched = [key for key in settings.names.keys if key not in unmatched]
            # A user's list runs once, as it was given: a pass in it may not be safe to repeat.
            if settings.specializes and settings.recipe.passes is None:
                names = settings.value_names(self.shader)
                settings.first_recipe().apply(self.shader)
                if names is not None:
                    names.apply()
                self.refolds = is_large(self.shader)


# Those that this process made last, oldest first.
_prefixes: dict[tuple[bytes, bytes, str], _SharedPrefix] = {}


def _prefix_of(snapshot: Snapshot, unit: Unit, settings: EntrySettings) -> _SharedPrefix:
    if not settings.specializes:
        return _SharedPrefix(snapshot, unit, settings)
    key = (settings.token, unit.key, snapshot.path)
    if key not in _prefixes:
        if len(_prefixes) == _MAX_PREFIXES:
            del _prefixes[next(iter(_prefixes))]
        _prefixes[key] = _SharedPrefix(snapshot, unit, settings)
    return _prefixes[key]


class Permutation(Task):
    """`texts` are the values for the keys of `settings.names`."""

    def __init__(self, number: int, unit: Unit, settings: EntrySettings, texts: list[str]) -> None:
        super().__init__(number, unit, settings.key + "\n".join(texts).encode(), settings.identity)
        self._settings, self._texts = settings, texts
        self.weight += WEIGHT_OF_A_CHECK if settings.check else 0

    def run(self) -> list[Result]:
        settings = self._settings
        prefixes = [_prefix_of(each, self.unit, settings) for each in self.unit.sources]
        results = [copy(prefix.result) for prefix in prefixes]
        for result in results:
            if result.error is not None:
                return [result]
            # Other permutations share the prefix's list.
            result.remarks = result.remarks.copy()
        try:
            with compiling(), faults_as_errors():
                shaders = self._finish(prefixes, results) if settings.finishes_late else []
                if settings.check is not None:
                    self._check(prefixes, results, settings.check)
                if settings.format == WGSL and not results[0].error:
                    self._write_wgsl(results, shaders)
                for shader in shaders:
                    dispose(shader)
        except (Error, MemoryError) as error:
            return [Result(without_traceback(as_error(error)))]
        return results[:1] if results[0].error else results

    def _values(self) -> Specialization:
        names = self._settings.names
        pairs, count = tuple(zip(names.keys, self._texts, strict=True)), len(names.spec)
        return Specialization(pairs[:count], names.freeze, pairs[count:], True)

    def _check(
        self, prefixes: list[_SharedPrefix], results: list[Result], options: CheckOptions
    ) -> None:
        """Against the sources as they were compiled, before any pass. The first result gets it."""
        from shadir.batch import checker
        from shadir.verify.check import subjects

        originals = []
        for source, prefix in zip(self.unit.sources, prefixes, strict=True):
            content, compiler = source.source.content, partial(source.compile, [])
            with_lines = checker.line_source(source.path, content, self.unit.options, compiler)
            originals.append(subjects.Subject(prefix.form, with_lines))
            if self._settings.specializes:
                self._values().apply(originals[-1].shader)
        outputs = [checker.read_back(result.output) for result in results]
        if self._settings.linked:
            verdict = subjects.compare_pipelines(originals, outputs, options)
        else:
            verdict = subjects.compare(originals[0], outputs[0], options)
        results[0].verdict = verdict
        if verdict.differences:
            results[0].error = Error(f"it differs from its source: {shown(verdict.differences[0])}")

    def _write_wgsl(self, results: list[Result], shaders: list[Shader]) -> None:
        from shadir.batch.wgsl_output import write_stages

        write_stages(results, shaders, self._settings.recipe)
        for result in results if self._settings.check is not None else []:
            result.remarks.append(WGSL_IS_UNCHECKED)

    def _finish(self, prefixes: list[_SharedPrefix], results: list[Result]) -> list[Shader]:
        settings, recipe = self._settings, self._settings.recipe
        shaders = [prefix.shader for prefix in prefixes]
        if settings.specializes:
            shaders = [clone_shader(shader) for shader in shaders]
            values = self._values()
            for shader in shaders:
                values.apply(shader)
        value_names = [settings.value_names(shader) for shader in shaders]
        if settings.linked:
            names = [shown(source.path) for source in self.unit.sources]
            remarks = recipe.link(shaders, settings.pack, names)
            results[0].remarks += remarks
        elif prefixes[0].refolds:
            recipe.refuse_taken(shaders)
            refold(shaders[0], recipe.size, recipe.keep_bindings, recipe.strip)
            recipe.split_preshaders(shaders)
        else:
            recipe.apply(shaders[0])
        for each in filter(None, value_names):
            each.apply()
        # WGSL takes its place, but a check reads SPIR-V.
        if settings.format != WGSL or settings.check is not None:
            for result, shader in zip(results, shaders, strict=True):
                result.output = write_spirv(shader)
        return shaders
