"""Checks one pair of modules, in any process. It writes nothing."""

from __future__ import annotations

from typing import NamedTuple

from shadir.driver import Recipe, faults_as_errors
from shadir.errors import Error, InputError, InternalError, UnsupportedError, without_traceback
from shadir.files import read_file, shown
from shadir.formats.registry import read_shader
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.sources.loader import translate
from shadir.sources.options import SourceOptions
from shadir.verify.check.bisection import blame
from shadir.verify.check.modules import check
from shadir.verify.check.verdict import Verdict

# An error names its file.
Report = Verdict | Error


class Pair(NamedTuple):
    name: str
    a: str
    b: str


def check_pair(options: SourceOptions, exact: bool, seed: int, pair: Pair) -> Report:
    forms: list[bytes | str] = []
    shaders: list[Shader] = []
    doubts: list[str] = []
    try:
        for path in (pair.a, pair.b):
            forms.append(translate(path, read_file(path), options, lambda _: None))
            try:
                with compiling(), faults_as_errors():
                    shaders.append(read_shader(forms[-1]))
            except UnsupportedError as error:
                doubts.append(f"{shown(path)}: {error}")
        if doubts and forms[0] == forms[1]:
            return Verdict(notes=["the two are the same, byte for byte"])
        if doubts:
            return Verdict(doubts=doubts)
        with compiling(), faults_as_errors():
            return check(*shaders, exact=exact, seed=seed)
    except Error as error:
        return without_traceback(error, f"{shown(path)}: ")


def check_output(
    form: bytes | str, output: bytes | str, recipe: Recipe
) -> tuple[Verdict, str | None]:
    """Check what a recipe made of a module. If they differ, also name the step at fault."""
    if output == form:
        return Verdict(), None
    with compiling(), faults_as_errors():
        original = read_shader(form)
        # IR text can ask for this itself.
        exact = original.exact_floats = original.exact_floats or recipe.exact_floats
        recipe.specialize(original)
        try:
            verdict = check(original, read_shader(output), exact=exact)
        except InputError as error:
            raise InternalError(f"the output cannot be read back: {error}") from error
        if not verdict.differences:
            return verdict, None
        name = blame(original, recipe.pipeline(), verdict.counterexample, exact)
    return verdict, "writing it out" if name is None else f"the pass {name}"
