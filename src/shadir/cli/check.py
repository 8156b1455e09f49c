"""`shadir check`: differential testing of two shaders, or of two folders of them."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from contextlib import closing
from functools import partial
from time import perf_counter
from typing import Any

from shadir.batch.answers import WorkerLost
from shadir.batch.checker import Pair, Report, check_pair, load_subject
from shadir.batch.parallel import WEIGHT_OF_A_CHECK, run_all
from shadir.cli import checking, console
from shadir.cli.counterexamples import Counterexamples
from shadir.cli.inputs import (
    add_source_arguments,
    name_and_value,
    named,
    positive,
    scan_whole_folder,
    source_options,
)
from shadir.cli.link import linked_name
from shadir.cli.recipes import add_float_argument
from shadir.errors import Error, InputError, InternalError, UsageError, without_traceback
from shadir.files import shown
from shadir.sources.options import SourceOptions
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.subjects import Subject, compare_pipelines
from shadir.verify.check.verdict import DIFFERS, SAME, UNKNOWN, Verdict

_FAILED = "failed"
_WORDS = {
    SAME: "no difference found",
    DIFFERS: "different",
    UNKNOWN: "could not tell",
    _FAILED: "failed",
}
_PROOF_WORDS = _WORDS | {SAME: "proved", UNKNOWN: "not proved"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="the reference: a shader, or a folder of them")
    add("b", metavar="B", help="the shader or folder to compare with it")
    add("more", metavar="...", nargs="*", default=[], help="with --pipeline, further stages")
    add(
        "--pipeline",
        action="store_true",
        help="compare whole pipelines: the stages of A, then those of B or a folder that has them",
    )
    add("-j", "--jobs", metavar="N", type=positive, help="processes (default: up to one a core)")
    add_float_argument(parser, "compare floats bit for bit")
    add("--save", metavar="DIR", type=named, help="where to save a counterexample")
    add("-v", "--verbose", action="store_true", help="in a folder, report on every pair")
    checking.add_check_arguments(parser, "for the inputs")
    add = parser.add_argument_group("to fix more inputs, as for `shadir run`").add_argument
    each: dict[str, Any] = {"type": name_and_value, "action": "append"}
    add("--spec", metavar="ID=VALUE", help="a specialisation constant", **each)
    add("--uniform", metavar="NAME=VALUE", help="a uniform or push constant", **each)
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    a, b = arguments.a, arguments.b
    if arguments.more and not arguments.pipeline:
        raise UsageError("check takes two files or two folders; for more, give --pipeline")
    for path in (a, b, *arguments.more):
        if not os.path.exists(path):
            raise InputError(f"{shown(path)}: there is no such file or folder")
    is_many = os.path.isdir(a) and not arguments.pipeline
    check = checking.check_options(arguments, is_many, arguments.spec, arguments.uniform)
    if arguments.pipeline:
        return _check_pipelines([a, b, *arguments.more], check, arguments)
    if os.path.isdir(a) != os.path.isdir(b):
        raise UsageError("A and B must be two files or two folders")
    start = perf_counter()
    tally = _Tally(Counterexamples(arguments.save), check.prove)
    if os.path.isdir(a):
        pairs, options = _pairs(a, b, source_options(arguments))
        _check_all(options, check, pairs, arguments, tally)
        print(tally.summary(perf_counter() - start))
        tally.totals.refuse_unmatched()
    else:
        pair, options = Pair(os.path.basename(a), a, b), source_options(arguments, [a, b])
        report = check_pair(options, check, pair)
        tally.add(pair, report, "", verbose=True)
    return tally.status()


def _check_pipelines(paths: list[str], check: CheckOptions, arguments: argparse.Namespace) -> int:
    if arguments.save:
        raise UsageError("--pipeline saves no input; the same --seed finds a difference again")
    if len(paths) == 2 and all(map(os.path.isdir, paths)):
        pairs, options = _pairs(paths[0], paths[1], source_options(arguments))
        sides = [pair.a for pair in pairs], [pair.b for pair in pairs]
    else:
        sides = _pipeline_files(paths)
        options = source_options(arguments, sides[0] + sides[1])
    a, b = ([_load_stage(path, options) for path in side] for side in sides)
    verdict = compare_pipelines(a, b, check)
    tally = _Tally(Counterexamples(None), check.prove)
    tally.add(Pair("", paths[0], paths[-1]), verdict, "", verbose=True)
    return tally.status()


def _load_stage(path: str, options: SourceOptions) -> Subject:
    try:
        return load_subject(path, options)
    except Error as error:
        raise without_traceback(error, f"{shown(path)}: ") from error


def _pipeline_files(paths: list[str]) -> tuple[list[str], list[str]]:
    """Two lists of files, or a list and the folder that `shadir link` wrote."""
    folders = [path for path in paths if os.path.isdir(path)]
    if folders == paths[-1:]:
        return paths[:-1], [os.path.join(paths[-1], linked_name(path)) for path in paths[:-1]]
    if folders or len(paths) % 2:
        raise UsageError("--pipeline takes the stages of A, then as many of B or a folder of them")
    return paths[: len(paths) // 2], paths[len(paths) // 2 :]


def _check_all(
    options: SourceOptions,
    check: CheckOptions,
    pairs: list[Pair],
    arguments: argparse.Namespace,
    tally: _Tally,
) -> None:
    work = partial(check_pair, options, check)
    weights = [WEIGHT_OF_A_CHECK] * len(pairs)
    with (
        console.progress("checking", len(pairs)) as advance,
        closing(run_all(work, pairs, weights, arguments.jobs)) as reports,
    ):
        for index, report in reports:
            pair = pairs[index]
            if isinstance(report, WorkerLost):
                report = InternalError(f"{shown(pair.a)}: {report}")
            advance()
            tally.add(pair, report, f"{shown(pair.name)}: ", arguments.verbose)


def _pairs(a: str, b: str, options: SourceOptions) -> tuple[list[Pair], SourceOptions]:
    """A source pairs with the module that `shadir opt` makes of it. The options are for all."""
    in_a, in_b = scan_whole_folder(a, options, b), scan_whole_folder(b, options, a)
    if not in_a.jobs:
        raise InputError(f"{shown(a)}: there is no shader in this folder")
    unpaired = {job.output: job.path for job in in_b.jobs}
    pairs = [
        Pair(job.output, job.path, unpaired.pop(job.output, os.path.join(b, job.output)))
        for job in in_a.jobs
    ]
    if unpaired:
        console.warning(
            f"{console.count(len(unpaired), 'shader')} in B with none in A, not checked"
        )
    return pairs, options.shared_by(in_a.languages | in_b.languages)


class _Tally:
    def __init__(self, counterexamples: Counterexamples, proves: bool) -> None:
        self._words = _PROOF_WORDS if proves else _WORDS
        self._counterexamples = counterexamples
        self._counts: Counter[str] = Counter()
        self._failure = 0
        self.totals = checking.CheckTotals()

    def add(self, pair: Pair, report: Report, heading: str, verbose: bool) -> None:
        if not isinstance(report, Verdict):
            console.error(str(report))
            self._counts[_FAILED] += 1
            self._failure = max(self._failure, console.status_of(report))
            return
        self._counts[report.status] += 1
        self.totals.add(report)
        if report.status == SAME and not verbose:
            return
        lines = report.differences or [*report.doubts, *checking.details(report)]
        if report.counterexample is not None:
            lines = [*lines, self._counterexamples.save(report.counterexample, pair.name, pair.a)]
        evidence = checking.evidence(report) if report.status == SAME else ""
        print(heading + self._words[report.status] + evidence)
        for line in lines + [f"note: {note}" for note in report.notes]:
            print(f"  {shown(line)}")

    def summary(self, seconds: float) -> str:
        pairs = console.count(self._counts.total(), "pair")
        counts = [f"{self._counts[key]:,} {word}" for key, word in self._words.items()]
        line = f"{pairs} in {seconds:.2f} s: {', '.join(counts)}"
        return "\n".join([line, *self.totals.lines()])

    def status(self) -> int:
        if self._counts[DIFFERS]:
            return console.DIFFERENT
        return self._failure or (console.UNDECIDED if self._counts[UNKNOWN] else 0)
