"""Gives every command its verdicts, in any process. It writes nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from shadir.driver import Recipe, faults_as_errors
from shadir.errors import Error, InputError, InternalError, UnsupportedError, without_traceback
from shadir.files import read_file, shown
from shadir.formats.registry import SPIRV, format_by_magic, read_shader
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.limits import compiling
from shadir.sources import languages, validation
from shadir.sources.loader import Compiler, translate
from shadir.sources.options import SourceOptions
from shadir.verify.check.bisection import blame
from shadir.verify.check.modules import check
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.pipelines import check_pipelines
from shadir.verify.check.proving import EXACTLY, prove, prove_pipelines
from shadir.verify.check.verdict import Verdict

# An error names its file.
Report = Verdict | Error
# SPIR-V, binary IR or IR text.
Form = bytes | str


class Pair(NamedTuple):
    name: str
    a: str
    b: str


class Subject:
    """A module to compare. `with_lines` compiles its source again, if a report needs lines."""

    def __init__(self, form: Form, with_lines: Callable[[], Form] | None = None) -> None:
        self.form, self._with_lines = form, with_lines
        with compiling(), faults_as_errors():
            self.shader = read_shader(form)
        # As read, since specialisation may then change the shader.
        self._read = [(each, each.op) for each in self.shader.instructions()] if with_lines else []

    def add_lines(self) -> None:
        if self._with_lines is not None:
            twins = read_shader(self._with_lines()).instructions()
            if [twin.op for twin in twins] == [op for _, op in self._read]:
                for (instr, _), twin in zip(self._read, twins, strict=True):
                    instr.loc = instr.loc or twin.loc
            self._with_lines = None

    def spirv(self) -> bytes | None:
        form = self.form
        return form if isinstance(form, bytes) and format_by_magic(form) == SPIRV else None


def line_source(
    path: str, content: bytes, options: SourceOptions, compiler: Compiler | None = None
) -> Callable[[], Form] | None:
    """How to get a file's module with source lines, if it is a source."""
    if (
        languages.language_in(path, content, options.assumed_language)
        not in languages.THROUGH_GLSLANG
    ):
        return None
    options = copy(options)
    options.lines = True
    return partial(translate, path, content, options, lambda _: None, compiler)


def compare(a: Subject, b: Subject, options: CheckOptions) -> Verdict:
    """The verdict on two modules, whichever command asks for it."""
    with compiling(), faults_as_errors():
        judge = prove if options.prove else check
        verdict = judge(a.shader, b.shader, _as_asked_by([a], options), a.add_lines)
        _validate([a], [b], verdict)
    return verdict


def compare_pipelines(a: Sequence[Subject], b: Sequence[Subject], options: CheckOptions) -> Verdict:
    def add_lines() -> None:
        for stage in a:
            stage.add_lines()

    with compiling(), faults_as_errors():
        in_a, in_b = ([stage.shader for stage in side] for side in (a, b))
        judge = prove_pipelines if options.prove else check_pipelines
        verdict = judge(in_a, in_b, _as_asked_by(a, options), add_lines)
        _validate(sorted(a, key=_stages), sorted(b, key=_stages), verdict)
    return verdict


def _stages(subject: Subject) -> list[int]:
    return [entry.model for entry in subject.shader.entry_points]


def _as_asked_by(originals: Sequence[Subject], options: CheckOptions) -> CheckOptions:
    """IR text can ask for exact floats itself."""
    exact = options.exact or any(each.shader.exact_floats for each in originals)
    for each in originals:
        each.shader.exact_floats = exact
    return replace(options, exact=exact)


def _validate(a: Sequence[Subject], b: Sequence[Subject], verdict: Verdict) -> None:
    for original, subject in zip(a, b, strict=False):
        if verdict.differences:
            return
        if (output := subject.spirv()) is None:
            verdict.validation = f"{validation.PROGRAM} did not run, as the output is not SPIR-V"
            continue
        found = validation.validate(original.spirv() or write_spirv(original.shader), output)
        if found.is_fault:
            verdict.differences.append(found.text)
        elif not verdict.validation or not found.is_valid:
            verdict.validation = found.text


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
        options = _as_asked_by([original], options)
        name = blame(original.shader, recipe.pipeline(), verdict.counterexample, options)
    step = "writing it out" if name is None else f"the pass {name}"
    return verdict, f"{step} changes what it does"
