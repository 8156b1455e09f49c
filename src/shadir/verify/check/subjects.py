"""Judges two modules as they were given: by testing or by proof, and then with spirv-val."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from shadir.driver import faults_as_errors
from shadir.formats.registry import SPIRV, format_by_magic, read_shader
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.sources import validation
from shadir.verify.check.modules import check
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.pipelines import check_pipelines
from shadir.verify.check.preshaders import with_preshaders
from shadir.verify.check.proving import prove, prove_pipelines
from shadir.verify.check.verdict import Verdict

# SPIR-V, binary IR or IR text.
Form = bytes | str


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


def compare(a: Subject, b: Subject, options: CheckOptions) -> Verdict:
    """The verdict on two modules, whichever command asks for it."""
    with compiling(), faults_as_errors():
        judge = prove if options.prove else check
        options = as_asked_by([a], options)
        (x,), (y,) = _whole([a], [b]), _whole([b], [a])
        verdict = judge(x, y, options, a.add_lines)
        _validate([a], [b], verdict)
    return verdict


def compare_pipelines(a: Sequence[Subject], b: Sequence[Subject], options: CheckOptions) -> Verdict:
    def add_lines() -> None:
        for stage in a:
            stage.add_lines()

    with compiling(), faults_as_errors():
        options = as_asked_by(a, options)
        judge = prove_pipelines if options.prove else check_pipelines
        verdict = judge(_whole(a, b), _whole(b, a), options, add_lines)
        _validate(sorted(a, key=_stages), sorted(b, key=_stages), verdict)
    return verdict


def _whole(side: Sequence[Subject], other: Sequence[Subject]) -> list[Shader]:
    """The shaders of one side, each joined with its preshader."""
    return with_preshaders([each.shader for each in side], [each.shader for each in other])


def _stages(subject: Subject) -> list[int]:
    return [entry.model for entry in subject.shader.entry_points]


def as_asked_by(originals: Sequence[Subject], options: CheckOptions) -> CheckOptions:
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
