"""Checks files and outputs, in any process. It writes nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from shadir.driver import Recipe, faults_as_errors
from shadir.errors import Error, InputError, InternalError, UnsupportedError, without_traceback
from shadir.files import read_file, shown
from shadir.ir.limits import compiling
from shadir.sources import languages, validation
from shadir.sources.loader import Compiler, translate
from shadir.sources.options import SourceOptions
from shadir.verify.check.bisection import blame
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.proving import EXACTLY
from shadir.verify.check.subjects import Form, Subject, as_asked_by, compare
from shadir.verify.check.verdict import Verdict

# An error names its file.
Report = Verdict | Error


class Pair(NamedTuple):
    name: str
    a: str
    b: str


def line_source(
    path: str, content: bytes, options: SourceOptions, compiler: Compiler | None = None
) -> Callable[[], Form] | None:
    """How to get a file's module with source lines, if it is a source."""
    if (
        languages.language_in(path, content, options.assumed_language)
        not in languages.THROUGH_GLSLANG
    ):
        return None
    return partial(translate, path, content, options.with_lines(), lambda _: None, compiler)


def load_subject(path: str, options: SourceOptions) -> Subject:
    content = read_file(path)
    form = translate(path, content, options, lambda _: None)
    return Subject(form, line_source(path, content, options))


def check_pair(sources: SourceOptions, options: CheckOptions, pair: Pair) -> Report:
    subjects: list[Subject] = []
    doubts: list[str] = []
    for path in (pair.a, pair.b):
        try:
            subjects.append(load_subject(path, sources))
        except UnsupportedError as error:
            doubts.append(f"{shown(path)}: {error}")
        except Error as error:
            return without_traceback(error, f"{shown(path)}: ")
    try:
        if doubts and read_file(pair.a) == read_file(pair.b):
            proved = EXACTLY if options.prove else ""
            return Verdict(notes=["the two are the same, byte for byte"], proved=proved)
        return Verdict(doubts=doubts) if doubts else compare(subjects[0], subjects[1], options)
    except Error as error:
        return without_traceback(error, f"{shown(pair.a)}: ")


def read_back(output: Form) -> Subject:
    try:
        return Subject(output)
    except InputError as error:
        raise InternalError(f"the output cannot be read back: {error}") from error


def check_output(
    original: Subject, output: Form, recipe: Recipe, options: CheckOptions
) -> tuple[Verdict, str | None]:
    """Check what a recipe made of a module. If they differ, also name the step at fault."""
    with compiling(), faults_as_errors():
        recipe.specialize(original.shader)
        verdict = compare(original, read_back(output), options)
        if not verdict.differences:
            return verdict, None
        if verdict.differences[0].startswith(validation.PROGRAM):
            return verdict, "it is not valid"
        options = as_asked_by([original], options)
        name = blame(original.shader, recipe.pipeline(), verdict.counterexample, options)
    last = "writing it out" if recipe.preshader is None else "splitting off its preshader"
    step = last if name is None else f"the pass {name}"
    return verdict, f"{step} changes what it does"
