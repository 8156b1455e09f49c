"""The work on one file, wherever it runs. It writes nothing: all comes back in a `Result`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from shadir.driver import Recipe, compile_module
from shadir.errors import Error, InternalError, UsageError, without_traceback
from shadir.files import read_file, write_file
from shadir.formats.registry import FORMATS, IR_BINARY, SPIRV, WGSL, format_by_magic
from shadir.ir.shader import Shader
from shadir.passes.manager.observers import PrintAfter, Timings
from shadir.sources.loader import Compiler, translate
from shadir.sources.options import SourceOptions

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions
    from shadir.verify.check.verdict import Verdict

WGSL_IS_UNCHECKED = "the check covers the optimised module, but not its translation to WGSL"


class Result:
    """`output` holds unless there is an `error`, which does not name the file."""

    def __init__(self, error: Error | None = None) -> None:
        self.error = error
        self.output = b""
        # Files that go beside it, by what their names add to its own.
        self.companions: dict[str, str] = {}
        self.was_spirv = False
        self.input_size = 0
        self.remarks: list[str] = []
        # The keys of `--spec` and `--uniform` that the module has.
        self.matched: list[str] = []
        # What `--check` found. A difference is an `error` too.
        self.verdict: Verdict | None = None
        # What `--print-after` and `--time-passes` gathered.
        self.trace = ""
        self.timings: dict[str, tuple[float, int, int]] = {}
        # Only of a task: the files that its source included, and the hash of `output`.
        self.includes: list[str] = []
        self.digest = ""
        self.cached = False
        self.withheld = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether a check could not tell if the output does what the input does."""
        return self.error is None and self.verdict is not None and bool(self.verdict.doubts)

    @property
    def is_to_be_written(self) -> bool:
        return self.error is None and not self.withheld

    def write(self, path: str) -> None:
        """The module comes last, so that it never looks up to date beside an old companion."""
        for suffix, text in self.companions.items():
            write_file(path + suffix, text.encode())
        write_file(path, self.output)

    def withhold(self) -> None:
        """For an output in doubt that would replace the only original."""
        self.withheld = True
        self.remarks.append("left as it was, since the check could not tell")


class Optimizer:
    def __init__(
        self,
        recipe: Recipe,
        options: SourceOptions,
        print_after: list[str],
        timed: bool,
        check: CheckOptions | None = None,
    ) -> None:
        self.recipe = recipe
        self.options = options
        self._print_after = print_after
        self._timed = timed
        self.check = check

    def file(self, path: str, language: str = SPIRV) -> Result:
        try:
            content = read_file(path)
        except Error as error:
            return Result(without_traceback(error))
        return self.content(path, content, language)

    def content(
        self, path: str, content: bytes, language: str, compiler: Compiler | None = None
    ) -> Result:
        """`language` is that of the output: SPIR-V, WGSL, or the IR as text or binary."""
        result = Result()
        warn = result.remarks.append
        trace: list[str] = []
        printer = PrintAfter(self._print_after, trace.append)
        watch = [printer.after_pass] if self._print_after else []
        timings = Timings() if self._timed else None
        try:
            options = self.options.with_lines() if language == WGSL else self.options
            form = translate(path, content, options, warn, compiler)
            result.was_spirv = form is content and format_by_magic(content) != IR_BINARY
            result.input_size = len(form)
            match = partial(self._match, result)
            if language == WGSL:
                from shadir.batch.wgsl_output import compile_to_wgsl

                compile_to_wgsl(result, form, self.recipe, watch, timings, match)
            else:
                result.output = compile_module(
                    form, self.recipe, warn, watch, timings, language, match, self.check is not None
                )
            if self.check is not None:
                from shadir.batch.checker import check_output, line_source
                from shadir.verify.check.subjects import Subject

                original = Subject(form, line_source(path, content, self.options, compiler))
                output = result.output.decode() if FORMATS[language].is_text else result.output
                if language == WGSL:
                    output = compile_module(form, self.recipe, warn, checked=True)
                    warn(WGSL_IS_UNCHECKED)
                result.verdict, cause = check_output(original, output, self.recipe, self.check)
                if cause is not None:
                    result.output = b""
                    raise Error(f"not written, as {cause}")
        except Error as error:
            result.error = without_traceback(error)
            is_fault = isinstance(error, InternalError | UsageError)
            if self.recipe.debug and is_fault and error.__cause__:
                from traceback import format_exception

                trace += format_exception(error.__cause__)
        except MemoryError:
            result.error = InternalError("out of memory")
        result.trace = "".join(trace)
        if timings is not None:
            result.timings = timings.rows
        return result

    def _match(self, result: Result, shader: Shader) -> None:
        values = self.recipe.specialization
        if values is not None:
            unmatched = values.unmatched(shader)
            result.matched = [key for key in values.keys if key not in unmatched]
