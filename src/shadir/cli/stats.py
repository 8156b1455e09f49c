"""`shadir stats`: count what shaders hold, or compare two sets of them."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from shadir.api import Module, load_bytes, load_file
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
from shadir.driver_stats.client import TIMEOUT, Driver
from shadir.driver_stats.figures import INSTRUCTIONS, PREFIX
from shadir.errors import (
    Error,
    InputError,
    InternalError,
    UnsupportedError,
    UsageError,
    without_traceback,
)
from shadir.files import make_folder, read_file, read_stream, shown, write_file
from shadir.formats.spirv.encodings import MAGIC
from shadir.ir.limits import compiling
from shadir.report.comparison import Comparison, Figures, Summary, is_better_high, number, totals
from shadir.report.statistics import METRICS, measure
from shadir.sources.options import SourceOptions

_TOP = 10
# What a driver spends on the smallest shader, in the units of `run_all`.
_WEIGHT_OF_A_PIPELINE = 10_000
# In the byte order that a driver takes.
_SPIRV_MAGIC = MAGIC.to_bytes(4, sys.byteorder)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a shader, or a folder of them")
    add("b", metavar="B", nargs="?", help="what to compare it with")
    add("--json", action="store_true", help="write JSON, with the figures of every shader")
    add(
        "--fail-above",
        metavar="PERCENT",
        type=_percent,
        help="end with status 1 if any shader gets worse by more than this from A to B",
    )
    add(
        "--by",
        metavar="FIGURE",
        choices=_FigureNames(METRICS),
        help=f"what ranks and fails shaders: {', '.join(METRICS)} (default: the first), "
        f"or a figure of the driver's, such as {PREFIX}registers",
    )
    add("--top", metavar="N", type=positive, help=f"shaders to list (default: {_TOP})")
    add("-j", "--jobs", metavar="N", type=positive, help="processes (default: up to one a core)")
    add = parser.add_argument_group("a driver's figures").add_argument
    add("--driver", action="store_true", help="add what the Vulkan driver of this GPU reports")
    add("--chip", metavar="NAME", help="the same for an AMD chip such as navi21, with no GPU")
    add("--assembly", metavar="FOLDER", help="write the driver's assembly of each shader there")
    add("--timeout", metavar="SECONDS", type=positive, help=f"for each shader (default: {TIMEOUT})")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    _check_arguments(arguments)
    with ExitStack() as scope:
        driver = None
        if _asks_driver(arguments):
            driver = scope.enter_context(
                closing(Driver(arguments.chip, arguments.timeout or TIMEOUT))
            )
        measurer = _Measurer(arguments, driver)
        if arguments.b is None:
            return _summarize(measurer, arguments)
        return _compare(measurer, arguments)


def _asks_driver(arguments: argparse.Namespace) -> bool:
    return arguments.driver or arguments.chip is not None


def _check_arguments(arguments: argparse.Namespace) -> None:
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
    of_driver = {
        "--assembly": arguments.assembly is not None,
        "--timeout": arguments.timeout is not None,
        f"--by {arguments.by}": arguments.by not in (None, *METRICS),
    }
    for flag, is_given in of_driver.items():
        if is_given and not _asks_driver(arguments):
            raise UsageError(f"{flag} needs --driver or --chip")


def _summarize(measurer: _Measurer, arguments: argparse.Namespace) -> int:
    shaders = measurer.of(arguments.a)
    summary = Summary(shaders, _metric(arguments.by, shaders), arguments.top or _TOP)
    _print(summary, measurer.driver, arguments.json)
    return measurer.status


def _compare(measurer: _Measurer, arguments: argparse.Namespace) -> int:
    a, b = measurer.of(arguments.a, "a"), measurer.of(arguments.b, "b")
    paired = {name: figures for name, figures in a.items() if name in b}
    metric = _metric(arguments.by, paired)
    comparison = Comparison(a, b, metric, arguments.top or _TOP)
    for side, other, names in (("A", "B", comparison.only_in_a), ("B", "A", comparison.only_in_b)):
        if names:
            shaders = console.count(len(names), "shader")
            console.warning(f"{shaders} in {side} with none in {other}, not compared")
    if comparison.is_empty:
        raise InputError("A and B have no shader in common")
    _print(comparison, measurer.driver, arguments.json)
    # A shader that no longer compiles must not pass for one that got no worse.
    for name in paired:
        if len(a[name]) > len(METRICS) == len(b[name]):
            measurer.fail(UnsupportedError(f"{shown(name)}: the driver compiles A, but not B"))
    return measurer.status or _enforce(comparison, metric, arguments.fail_above)


def _metric(asked: str | None, shaders: dict[str, Figures]) -> str:
    """What a driver reports is known only once it has."""
    known = totals(shaders.values())
    if asked is None:
        return INSTRUCTIONS if INSTRUCTIONS in known else METRICS[0]
    if shaders and asked not in known:
        offered = ", ".join(name for name in known if name not in METRICS) or "nothing"
        raise UsageError(f"there is no figure {asked!r}; the driver reports {offered}")
    return asked


def _print(report: Summary | Comparison, driver: Driver | None, as_json: bool) -> None:
    if as_json:
        device = {"device": driver.name} if driver else {}
        print(json.dumps(device | report.to_dict(), indent=2))
    else:
        print(f"{driver.name}\n\n{report}" if driver else report)


@dataclass
class _Measured:
    figures: Figures
    assembly: str = ""
    # Why the driver's figures are missing, if the device cannot have such a shader.
    refusal: str = ""


class _Measurer:
    """Measures files and folders. A bad file in a folder stops no other, but sets `status`."""

    def __init__(self, arguments: argparse.Namespace, driver: Driver | None) -> None:
        self.status, self.driver = 0, driver
        self._arguments = arguments
        a, b = arguments.a, arguments.b
        sides = {a: b} if b is None else {a: b, b: a}
        self._scans: dict[str, FolderScan] = {}
        if os.path.isdir(a):
            options = source_options(arguments)
            self._scans = {path: scan_whole_folder(path, options, sides[path]) for path in sides}
            languages = [name for each in self._scans.values() for name in each.languages]
            self._options = options.shared_by(languages)
        else:
            self._options = source_options(arguments, list(sides))

    def of(self, path: str, side: str = "") -> dict[str, Figures]:
        """A source goes by the name of its module, and either of two files by that of A."""
        found = {}
        for name, measured in self._in_folder(path) if path in self._scans else self._in_file(path):
            found[name] = measured.figures
            if self._arguments.assembly is not None and not measured.refusal:
                self._write(os.path.join(self._arguments.assembly, side, f"{name}.txt"), measured)
        return found

    def fail(self, error: Error) -> None:
        console.error(str(error))
        self.status = max(self.status, console.status_of(error))

    def _in_file(self, path: str) -> Iterator[tuple[str, _Measured]]:
        if path == "-":
            content = read_stream(sys.stdin.buffer)
            module = load_bytes(content, self._options)
        else:
            module = load_with(path, self._options)
            content = _saved(path) if self.driver else b""
        measured = _measure(module, content, self.driver, self._arguments.assembly is not None)
        if measured.refusal:
            raise UnsupportedError(f"{shown(path)}: {measured.refusal}")
        yield os.path.basename(self._arguments.a), measured

    def _in_folder(self, path: str) -> Iterator[tuple[str, _Measured]]:
        arguments, jobs = self._arguments, self._scans[path].jobs
        if not jobs:
            raise InputError(f"{shown(path)}: there is no shader in this folder")
        work = partial(_measure_file, self._options, self.driver, arguments.assembly is not None)
        paths = [job.path for job in jobs]
        weights = [job.weight + (_WEIGHT_OF_A_PIPELINE if self.driver else 0) for job in jobs]
        with (
            console.progress("measuring", len(jobs)) as advance,
            closing(run_all(work, paths, weights, arguments.jobs)) as answers,
        ):
            for index, answer in answers:
                advance()
                if isinstance(answer, WorkerLost):
                    answer = InternalError(f"{shown(paths[index])}: {answer}")
                if isinstance(answer, Error):
                    self.fail(answer)
                    continue
                if answer.refusal:
                    place = shown(paths[index])
                    console.warning(f"{place}: no figures from the driver: {answer.refusal}")
                yield jobs[index].output.replace(os.sep, "/"), answer

    def _write(self, path: str, measured: _Measured) -> None:
        if not measured.assembly:
            raise UsageError("this driver shows no assembly")
        make_folder(os.path.dirname(path))
        write_file(path, measured.assembly.encode())


def _measure_file(
    options: SourceOptions, driver: Driver | None, with_assembly: bool, path: str
) -> _Measured | Error:
    try:
        module = load_file(path, options, [])
    except Error as error:
        return without_traceback(error)
    try:
        return _measure(module, _saved(path) if driver else b"", driver, with_assembly)
    except Error as error:
        return without_traceback(error, f"{shown(path)}: ")


def _saved(path: str) -> bytes:
    """Nothing for a pipe, which cannot be read a second time."""
    return read_file(path) if os.path.isfile(path) else b""


def _measure(module: Module, saved: bytes, driver: Driver | None, with_assembly: bool) -> _Measured:
    with compiling(), faults_as_errors():
        figures = measure(module.ir)
    if driver is None:
        return _Measured(figures)
    # The driver gets the user's own bytes, and not what our writer makes of them.
    spirv = saved if saved.startswith(_SPIRV_MAGIC) else module.to_spirv()
    try:
        compiled = driver.compile(spirv, with_assembly)
    except UnsupportedError as error:
        return _Measured(figures, refusal=str(error))
    return _Measured({**figures, **compiled.figures}, compiled.assembly)


def _enforce(comparison: Comparison, metric: str, limit: float | None) -> int:
    over = [each for each in comparison.hurt if limit is not None and abs(each.percent) > limit]
    direction = "down" if is_better_high(metric) else "up"
    for change in over:
        went = f"{metric} went from {number(change.a)} to {number(change.b)}"
        console.error(f"{shown(change.name)}: {went}, {direction} by more than {limit:g}%")
    return console.DIFFERENT if over else 0


class _FigureNames(tuple[str, ...]):
    """Ours, and any that a driver may turn out to have."""

    def __contains__(self, word: object) -> bool:
        return super().__contains__(word) or str(word).startswith(PREFIX)


def _percent(word: str) -> float:
    try:
        if (percent := float(word.removesuffix("%"))) >= 0:
            return percent
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a percentage from 0 up, not {word!r}")
