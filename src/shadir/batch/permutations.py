"""The task of a build: one shader or pipeline, with one choice of values."""

from __future__ import annotations

import os
from copy import copy
from functools import partial
from typing import Final

from shadir.batch.identity import RecipeIdentity, key_of
from shadir.batch.optimizer import Result, bare
from shadir.batch.tasks import Task, Unit
from shadir.driver import Recipe, compile_module, faults_as_errors
from shadir.errors import Error, InternalError
from shadir.files import shown
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.disposal import dispose
from shadir.ir.edit.clone import clone_shader
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.passes.specialize.reoptimize import is_large, refold
from shadir.passes.specialize.specialization import Specialization
from shadir.sources.loader import read_shader, translate
from shadir.sources.snapshot import Snapshot

# Enough for all the stages of a pipeline, and the one before it.
_MOST_BASES: Final = 12


class Method:
    """What all the permutations of an entry have in common. `names` is any one's values."""

    def __init__(self, recipe: Recipe, names: Specialization, linked: bool, pack: bool) -> None:
        self.recipe = recipe
        self.names = names
        self.linked, self.pack = linked, pack
        self.fixes = bool(names.keys or names.freeze)
        self.identity = RecipeIdentity(recipe)
        self.key = key_of(self.identity.key, names.keys, names.freeze, linked, pack)
        # A worker may outlive a build, and must carry nothing over to the next.
        self.token = os.urandom(16)

    def first_recipe(self) -> Recipe:
        """It must leave all that the keys name."""
        recipe = copy(self.recipe)
        recipe.strip = False
        recipe.keep_bindings |= bool(self.names.uniforms)
        return recipe


class _Base:
    """A source, taken as far as it can be without the values. It is never changed after that."""

    def __init__(self, snapshot: Snapshot, unit: Unit, method: Method) -> None:
        self.result = Result()
        self.shader = Shader()
        self.refolds = False
        try:
            self._prepare(snapshot, unit, method, self.result)
        except Error as error:
            self.result.error = bare(error, f"{shown(snapshot.path)}: " if method.linked else "")
        except MemoryError:
            self.result.error = InternalError("out of memory")

    def _prepare(self, snapshot: Snapshot, unit: Unit, method: Method, result: Result) -> None:
        warn, compiler = result.remarks.append, partial(snapshot.compile, result.includes)
        form = translate(snapshot.path, snapshot.source.content, unit.options, warn, compiler)
        if not (method.fixes or method.linked):
            result.output = compile_module(form, method.recipe, warn)
            return
        with compiling(), faults_as_errors():
            self.shader = read_shader(form)
            unmatched = method.names.unmatched(self.shader)
            result.matched = [key for key in method.names.keys if key not in unmatched]
            # A user's list runs once, as it was given: a pass in it may not bear repeating.
            if method.fixes and method.recipe.passes is None:
                method.first_recipe().apply(self.shader)
                self.refolds = is_large(self.shader)


# Those that this process made last, oldest first.
_bases: dict[tuple[bytes, bytes, str], _Base] = {}


def _base_of(snapshot: Snapshot, unit: Unit, method: Method) -> _Base:
    if not method.fixes:
        return _Base(snapshot, unit, method)
    key = (method.token, unit.key, snapshot.path)
    if key not in _bases:
        if len(_bases) == _MOST_BASES:
            del _bases[next(iter(_bases))]
        _bases[key] = _Base(snapshot, unit, method)
    return _bases[key]


class Permutation(Task):
    """`texts` are the values for the keys of the method's `names`."""

    def __init__(self, number: int, unit: Unit, method: Method, texts: list[str]) -> None:
        super().__init__(number, unit, method.key + "\n".join(texts).encode(), method.identity)
        self._method, self._texts = method, texts

    def run(self) -> list[Result]:
        method = self._method
        bases = [_base_of(each, self.unit, method) for each in self.unit.sources]
        results = [copy(base.result) for base in bases]
        for result in results:
            if result.error is not None:
                return [result]
        if method.fixes or method.linked:
            try:
                with compiling(), faults_as_errors():
                    self._finish(bases, results)
            except Error as error:
                return [Result(bare(error))]
            except MemoryError:
                return [Result(InternalError("out of memory"))]
        return results

    def _finish(self, bases: list[_Base], results: list[Result]) -> None:
        method, recipe = self._method, self._method.recipe
        shaders = [base.shader for base in bases]
        if method.fixes:
            shaders = [clone_shader(shader) for shader in shaders]
            pairs = tuple(zip(method.names.keys, self._texts, strict=True))
            count = len(method.names.spec)
            values = Specialization(pairs[:count], method.names.freeze, pairs[count:], True)
            for shader in shaders:
                values.apply(shader)
        if method.linked:
            names = [shown(source.path) for source in self.unit.sources]
            remarks = recipe.link(shaders, method.pack, names)
            results[0].remarks = results[0].remarks + remarks
        elif bases[0].refolds:
            refold(shaders[0], recipe.size, recipe.keep_bindings, recipe.strip)
        else:
            recipe.apply(shaders[0])
        for result, shader in zip(results, shaders, strict=True):
            result.output = write_spirv(shader)
            dispose(shader)
