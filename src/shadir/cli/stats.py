"""`shadir stats`: count what shaders hold, or compare two sets of them."""

from __future__ import annotations

import argparse
import json
import os
from contextlib import closing
from functools import partial

from shadir.api import load_file
from shadir.batch.answers import WorkerLost
from shadir.batch.discovery import FolderScan
from shadir.batch.parallel import run_all
from shadir.cli import console
from shadir.cli.inputs import (
    add_source_arguments,
    load_with,
    positive,
    scan_whole_folder,
    source_options,
)
from shadir.driver import faults_as_errors
from shadir.errors import Error, InputError, InternalError, UsageError, without_traceback
from shadir.files import shown
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.report.comparison import Comparison, Summary
from shadir.report.statistics import METRICS, Figures, measure
from shadir.sources.options import SourceOptions

_TOP = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a shader, or a folder of them")
    add("b", metavar="B", nargs="?", help="what to compare it with")
    add("--json", action="store_true", help="write JSON, with the figures of every shader")
    add(
        "--fail-above",
        metavar="PERCENT",
        type=_percent,
        help="end with status 1 if any shader grows by more than this from A to B",
    )
    add(
        "--by",
        metavar="FIGURE",
        choices=METRICS,
        help=f"what ranks and fails shaders: {', '.join(METRICS)} (default: the first)",
    )
    add("--top", metavar="N", type=positive, help=f"shaders to list (default: {_TOP})")
    add("-j", "--jobs", metavar="N", type=positive, help="processes (default: up to one a core)")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    a, b = arguments.a, arguments.b
    if b is None and arguments.fail_above is not None:
        raise UsageError("--fail-above compares two shaders or folders; give B")
    for path in (a, b):
        if path not in (None, "-") and not os.path.exists(path):
            raise InputError(f"{shown(path)}: there is no such file or folder")
    if b is not None and os.path.isdir(a) != os.path.isdir(b):
        raise UsageError("A and B must be two files or two folders")
    if arguments.json and (arguments.top or (arguments.by and b is None)):
        flag = "--top" if arguments.top else "--by"
        raise UsageError(f"{flag} has no effect here, as --json lists every shader")
    metric, most = arguments.by or METRICS[0], arguments.top or _TOP
    measurer = _Measurer(a, b, arguments)
    if b is None:
        summary = Summary(measurer.of(a), metric, most)
        print(json.dumps(summary.to_dict(), indent=2) if arguments.json else summary)
        return measurer.status
    comparison = Comparison(measurer.of(a), measurer.of(b), metric, most)
    for side, other, names in (("A", "B", comparison.only_in_a), ("B", "A", comparison.only_in_b)):
        if names:
            shaders = console.count(len(names), "shader")
            console.warning(f"{shaders} in {side} with none in {other}, not compared")
    if comparison.is_empty:
        raise InputError("A and B have no shader in common")
    print(json.dumps(comparison.to_dict(), indent=2) if arguments.json else comparison)
    return measurer.status or _enforce(comparison, metric, arguments.fail_above)


class _Measurer:
    """Measures files and folders. A bad file in a folder stops no other, but sets `status`."""

    def __init__(self, a: str, b: str | None, arguments: argparse.Namespace) -> None:
        self.status = 0
        self._arguments = arguments
        sides = {a: b} if b is None else {a: b, b: a}
        self._scans: dict[str, FolderScan] = {}
        if os.path.isdir(a):
            options = source_options(arguments)
            self._scans = {path: scan_whole_folder(path, options, sides[path]) for path in sides}
            languages = [name for each in self._scans.values() for name in each.languages]
            self._options = options.shared_by(languages)
        else:
            self._options = source_options(arguments, list(sides))

    def of(self, path: str) -> dict[str, Figures]:
        """A source goes by the name of its module, and either of two files by that of A."""
        arguments = self._arguments
        if path not in self._scans:
            return {os.path.basename(arguments.a): _measured(load_with(path, self._options).ir)}
        jobs, found = self._scans[path].jobs, {}
        if not jobs:
            raise InputError(f"{shown(path)}: there is no shader in this folder")
        work = partial(_measure_file, self._options)
        paths, weights = [job.path for job in jobs], [job.weight for job in jobs]
        with (
            console.progress("measuring", len(jobs)) as advance,
            closing(run_all(work, paths, weights, arguments.jobs)) as answers,
        ):
            for index, answer in answers:
                advance()
                if isinstance(answer, WorkerLost):
                    answer = InternalError(f"{shown(paths[index])}: {answer}")
                if isinstance(answer, Error):
                    console.error(str(answer))
                    self.status = max(self.status, console.status_of(answer))
                else:
                    found[jobs[index].output.replace(os.sep, "/")] = answer
        return found


def _measure_file(options: SourceOptions, path: str) -> Figures | Error:
    try:
        shader = load_file(path, options, []).ir
    except Error as error:
        return without_traceback(error)
    try:
        return _measured(shader)
    except Error as error:
        return without_traceback(error, f"{shown(path)}: ")


def _measured(shader: Shader) -> Figures:
    with compiling(), faults_as_errors():
        return measure(shader)


def _enforce(comparison: Comparison, metric: str, limit: float | None) -> int:
    over = [change for change in comparison.hurt if limit is not None and change.percent > limit]
    for change in over:
        growth = f"{metric} went from {change.a:,} to {change.b:,}"
        console.error(f"{shown(change.name)}: {growth}, up by more than {limit:g}%")
    return console.DIFFERENT if over else 0


def _percent(word: str) -> float:
    try:
        if (percent := float(word.removesuffix("%"))) >= 0:
            return percent
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a percentage from 0 up, not {word!r}")
