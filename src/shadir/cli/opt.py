"""`shadir opt`: optimise a file or a folder."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import closing
from time import perf_counter
from typing import TYPE_CHECKING

from shadir.batch.optimizer import Optimizer, Result
from shadir.batch.parallel import TIMEOUT
from shadir.cli import checking, console
from shadir.cli.inputs import add_source_arguments, named, positive, source_options
from shadir.cli.recipes import add_preshader_arguments, add_recipe_arguments, recipe_of
from shadir.cli.wgsl import add_format_arguments, chosen_format, wgsl_options
from shadir.driver import Recipe
from shadir.errors import InputError, UsageError
from shadir.files import is_same_file, make_folder, read_stream, shown
from shadir.formats.registry import FORMATS, SPIRV, WGSL, format_by_suffix
from shadir.passes.manager.observers import EVERY_PASS, Timings
from shadir.passes.manager.registry import GROUPS, PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.sources import languages

if TYPE_CHECKING:
    from shadir.batch.c_header import CHeader
    from shadir.batch.discovery import FolderScan
    from shadir.batch.incremental import ExecutionOptions
    from shadir.cli.counterexamples import Counterexamples
    from shadir.verify.check.verdict import Verdict

_STREAM = "-"
_CACHE_MB = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="a folder, or SPIR-V, IR text, GLSL, HLSL or assembly")
    add("-o", "--output", metavar="OUT", type=named, required=True, help="a file or folder, or IN")
    add("--header", metavar="FILE", type=named, help="also write the modules as a C header")
    add_recipe_arguments(parser)
    add_preshader_arguments(parser)
    add_source_arguments(parser)
    add_format_arguments(parser)
    add_execution_arguments(parser)

    add = parser.add_argument_group("for debugging the passes").add_argument
    add(
        "--print-after",
        metavar="PASS",
        action="append",
        help=f"show the IR after this pass; '{EVERY_PASS}': after any that changes it",
    )
    add("--time-passes", action="store_true", help="show where the time went")


def add_execution_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that say where work is run and cached. `build` has them too."""
    add = parser.add_argument_group("for large builds").add_argument
    add("-j", "--jobs", metavar="N", type=positive, help="processes (default: up to one a core)")
    add("--depfile", metavar="FILE", type=named, help="list the inputs for Make, Ninja or CMake")
    add("--cache", metavar="DIR", type=named, help="cache results in this folder")
    add("--cache-size", metavar="MB", type=positive, help=f"its limit (default: {_CACHE_MB})")
    add("--scheduler", metavar="ADDRESS", type=named, help="work on this Dask cluster")
    add("--timeout", metavar="SECONDS", type=positive, help=f"for each module (default: {TIMEOUT})")


def _check_execution_flags(arguments: argparse.Namespace, cache: str | None) -> None:
    """Refuse those of the flags that would have no effect."""
    if arguments.cache_size and cache is None:
        raise UsageError("--cache-size is the limit of a cache, and none is in use")
    if arguments.jobs and arguments.scheduler:
        raise UsageError("-j cannot go with --scheduler, whose workers set the number of processes")


def execution_options(arguments: argparse.Namespace, cache: str | None) -> ExecutionOptions:
    from shadir.batch.incremental import ExecutionOptions

    _check_execution_flags(arguments, cache)
    timeout, limit = arguments.timeout or TIMEOUT, (arguments.cache_size or _CACHE_MB) << 20
    return ExecutionOptions(
        console.warning, arguments.jobs, arguments.scheduler, timeout, cache, limit
    )


def run(arguments: argparse.Namespace) -> int:
    _check_execution_flags(arguments, arguments.cache)
    is_folder = arguments.input != _STREAM and os.path.isdir(arguments.input)
    with console.redirect_prints(arguments.output):
        recipe = recipe_of(arguments, lenient=is_folder)
    language = _output_format(arguments, is_folder)
    recipe.wgsl = wgsl_options(arguments, language)
    watched = _watched_passes(arguments.print_after or [], recipe, language)
    options = source_options(arguments)
    check = checking.requested_check(arguments, lenient=is_folder)
    optimizer = Optimizer(recipe, options, watched, arguments.time_passes, check)
    report = _Report(verbose=not is_folder)
    if is_folder:
        _optimize_folder(optimizer, arguments, language, report)
    else:
        _optimize_file(optimizer, arguments, language, report)
    if report.timings.rows:
        sys.stderr.write(report.timings.table())
    return report.status()


def _is_folder(target: str) -> bool:
    return target != _STREAM and (target.endswith(("/", os.sep)) or os.path.isdir(target))


def _output_format(arguments: argparse.Namespace, from_folder: bool) -> str:
    target, chosen = arguments.output, chosen_format(arguments)
    named = None if from_folder or _is_folder(target) else format_by_suffix(target)
    if named and chosen and named != chosen:
        raise UsageError(f"{shown(target)} is named as {named}, but --format asks for {chosen}")
    return named or chosen or SPIRV


def _header(arguments: argparse.Namespace) -> CHeader | None:
    if arguments.header is None:
        return None
    from shadir.batch.c_header import CHeader

    if os.path.realpath(arguments.header) == os.path.realpath(arguments.output):
        raise UsageError("--header and OUT must be different files")
    return CHeader(arguments.header)


def _watched_passes(words: list[str], recipe: Recipe, language: str) -> list[str]:
    names = [name.strip() for word in words for name in word.split(",")]
    known = [*recipe.pipeline().names, EVERY_PASS]
    if names and language == WGSL:
        known += Pipeline([GROUPS["legalize-wgsl"]]).names
    for name in names:
        if name in known:
            continue
        if name in PASSES:
            raise UsageError(f"--print-after: the pass {name} is not in this pipeline")
        from shadir.passes.manager.pass_list import unknown

        if name in GROUPS:
            raise UsageError(f"--print-after: {name} is a group; name a pass, or '{EVERY_PASS}'")
        raise unknown("pass", name, [*PASSES, *known], "`shadir passes` lists them")
    return names


def _optimize_file(
    optimizer: Optimizer, arguments: argparse.Namespace, language: str, report: _Report
) -> None:
    source, target = arguments.input, arguments.output
    as_task = _needs_tasks(arguments) or arguments.timeout
    if as_task and source == _STREAM:
        raise UsageError("with --depfile, --cache, --scheduler or --timeout, IN must be a file")
    if arguments.depfile and target == _STREAM:
        raise UsageError("with --depfile, OUT must be a file")
    into_folder = _is_folder(target)
    if into_folder and source == _STREAM:
        raise UsageError("standard input has no name, so OUT must be a file")
    if target == _STREAM and language == SPIRV and sys.stdout.isatty():
        raise UsageError("SPIR-V is not for a terminal; redirect it, or use `shadir print`")
    header = _header(arguments)
    if header and (language != SPIRV or target == _STREAM):
        raise UsageError("with --header, OUT must be a SPIR-V file or a folder")
    with console.redirect_prints(target):
        if source == _STREAM:
            result = optimizer.content("", read_stream(sys.stdin.buffer), language)
        elif as_task:
            from shadir.batch.file_tasks import optimize_files

            results: dict[int, Result] = {}
            execution = execution_options(arguments, arguments.cache)
            optimize_files(optimizer, [source], language, execution, results.__setitem__)
            result = results[0]
        else:
            result = optimizer.file(source, language)
    folder = target if into_folder else None
    if folder is not None:
        name = languages.output_name(os.path.basename(source), result.was_spirv, language)
        target = os.path.join(folder, name)
    if result.is_in_doubt and _replaces_input(source, target):
        result.withhold()
    report.add("standard input" if source == _STREAM else source, result)
    if not result.is_to_be_written:
        return
    if target == _STREAM:
        sys.stdout.buffer.write(result.output)
        return
    if folder is not None:
        make_folder(folder)
    is_other_form = language == WGSL or (language == SPIRV and not result.was_spirv)
    if is_other_form and is_same_file(source, target):
        raise UsageError(
            f"{shown(source)}: {language} would replace its source; choose another OUT"
        )
    FORMATS[language].output.check(target)
    if arguments.depfile:
        from shadir.batch.depfile import write_depfile

        # First, or a failure here would leave an output that looks up to date.
        inputs = [*result.includes, *(arguments.plugins or [])]
        write_depfile(arguments.depfile, target, source, inputs)
    if header:
        header.write(
            [(os.path.basename(target), result.output)], preshaders=bool(arguments.preshader)
        )
    result.write(target)
    if languages.language_of(target) == languages.ASSEMBLY:
        console.warning(f"{shown(target)} gets binary SPIR-V; spirv-dis makes assembly of that")


def _replaces_input(source: str, target: str) -> bool:
    if target == _STREAM or not os.path.exists(target):
        return False
    read = os.fstat(sys.stdin.fileno()) if source == _STREAM else os.stat(source)
    return os.path.samestat(read, os.stat(target))


def _needs_tasks(arguments: argparse.Namespace) -> bool:
    return bool(arguments.depfile or arguments.cache or arguments.scheduler)


def _optimize_folder(
    optimizer: Optimizer, arguments: argparse.Namespace, language: str, report: _Report
) -> None:
    from shadir.batch.discovery import FolderScan
    from shadir.batch.folder import OutputTree, optimize_jobs

    source, target = arguments.input, arguments.output
    if arguments.depfile:
        raise UsageError("--depfile is for one file; for many, use `shadir build`")
    if target == _STREAM or (os.path.exists(target) and not os.path.isdir(target)):
        raise UsageError(f"{shown(source)} is a folder, so OUT must be one too")
    start, header = perf_counter(), _header(arguments)
    embedded: list[tuple[str, bytes]] = []
    found = FolderScan(source, optimizer.options, target, language)
    optimizer.options = optimizer.options.shared_by(found.languages)
    for warning in found.warnings:
        console.warning(warning)
    for path, error in found.problems:
        report.add(path, Result(error))
    if not found.jobs and not found.problems:
        raise InputError(f"{shown(source)}: there is no shader in this folder")
    mirror, jobs = OutputTree(source, target, optimizer.options.defines, language), found.jobs
    with closing(mirror), console.progress("optimising", len(jobs)) as advance:

        def deliver(index: int, result: Result) -> None:
            mirror.write(jobs[index], result)
            report.add(jobs[index].path, result)
            if header and result.is_to_be_written:
                embedded.append((jobs[index].output.replace(os.sep, "/"), result.output))
            advance()

        if _needs_tasks(arguments):
            from shadir.batch.file_tasks import optimize_files

            execution = execution_options(arguments, arguments.cache)
            optimize_files(optimizer, [job.path for job in jobs], language, execution, deliver)
        else:
            optimize_jobs(optimizer, jobs, language, arguments.jobs, arguments.timeout, deliver)
    print(report.summary(found, perf_counter() - start), file=sys.stderr)
    report.totals.refuse_unmatched()
    values = optimizer.recipe.specialization
    for key in [] if values is None else values.keys:
        if key not in report.matched:
            raise UsageError(f"{shown(source)}: no module has {key!r}, so it was not fixed")
    if header and len(embedded) == len(jobs) and not found.problems:
        header.write(embedded, preshaders=bool(arguments.preshader))
    elif header:
        console.warning(f"{shown(header.path)} is not written, since it would lack a module")


class _Report:
    """Reports each result as it comes, and a summary at the end."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self.totals = checking.CheckTotals()
        self._failure = 0
        self._differs = self._undecided = False
        self._counterexamples: Counterexamples | None = None
        self.timings = Timings()
        self.matched: set[str] = set()
        self._failed: list[str] = []
        self._written = 0
        self._bytes_in = 0
        self._bytes_out = 0

    def add(self, path: str, result: Result) -> None:
        if result.trace:
            sys.stderr.write(f"// {shown(path)}\n{result.trace}")
        for remark in result.remarks:
            console.warning(f"{shown(path)}: {remark}")
        self.matched.update(result.matched)
        for name, row in result.timings.items():
            self.timings.add(name, *row)
        if result.is_to_be_written:
            self._written += 1
            self._bytes_in += result.input_size
            self._bytes_out += len(result.output)
        elif result.error is not None:
            console.error(f"{shown(path)}: {result.error}")
            self._failed.append(path)
            self._failure = max(self._failure, console.status_of(result.error))
        if result.verdict is not None:
            self._add_verdict(path, result.verdict)

    def _add_verdict(self, path: str, verdict: Verdict) -> None:
        from shadir.cli.counterexamples import Counterexamples

        self.totals.add(verdict)
        self._differs |= bool(verdict.differences)
        self._undecided |= bool(verdict.doubts)
        lines = verdict.differences
        if verdict.counterexample is not None:
            self._counterexamples = self._counterexamples or Counterexamples(None)
            name = os.path.join(str(len(self._failed)), os.path.basename(path))
            lines = [*lines, self._counterexamples.save(verdict.counterexample, name, path)]
        for line in lines:
            print(f"  {shown(line)}", file=sys.stderr)
        if verdict.doubts and not lines:
            for line in checking.doubt_lines(verdict):
                console.warning(f"{shown(path)}: {line}")
        elif self._verbose and not lines:
            print(f"{shown(path)}: {checking.passed_line(verdict)}", file=sys.stderr)

    def status(self) -> int:
        if self._differs:
            return console.DIFFERENT
        return self._failure or (console.UNDECIDED if self._undecided else 0)

    def summary(self, found: FolderScan, seconds: float) -> str:
        line = f"{console.count(self._written, 'module')} in {seconds:.2f} s"
        if self._written:
            line += f": {self._bytes_in:,} bytes in, {self._bytes_out:,} out"
        lines = [line, *self.totals.lines()]
        if found.shadowed:
            sources = console.count(found.shadowed, "source")
            lines.append(f"{sources} left out in favour of the matching .spv")
        if found.outputs:
            lines.append(f"{console.count(found.outputs, 'output')} of earlier runs left out")
        if found.others:
            lines.append(f"{console.count(found.others, 'other file')} left out")
        if self._failed:
            lines.append(f"{len(self._failed):,} failed:")
            lines += [f"  {shown(path)}" for path in self._failed]
        return "\n".join(lines)
