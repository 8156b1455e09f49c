"""The entry to `shadir check`: static comparison of two shaders, then differential testing."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial

from shadir.analysis.call_graph import CallGraph
from shadir.errors import Error
from shadir.grammar import name_of, spv
from shadir.ir.shader import EntryPoint, Shader
from shadir.run.interpreter.engine import Interpreter
from shadir.verify.check.decorations import lost_decorations
from shadir.verify.check.differential import DifferentialRun
from shadir.verify.check.fixed_inputs import FixedValues, unmatched_by_all
from shadir.verify.check.input_generation import workable_spec
from shadir.verify.check.interfaces import compare_interfaces, compare_requirements
from shadir.verify.check.options import DEFAULTS, CheckOptions
from shadir.verify.check.quick_proof import is_quickly_proved
from shadir.verify.check.search import InputSearch
from shadir.verify.check.unreached import judge_coverage
from shadir.verify.check.verdict import Verdict


def check(
    a: Shader,
    b: Shader,
    options: CheckOptions = DEFAULTS,
    add_lines: Callable[[], object] = lambda: None,
) -> Verdict:
    """Look for a difference. Finding none is evidence, not proof. Neither shader is changed.

    `add_lines` is called before source lines of A are reported.
    """
    verdict = Verdict()
    in_b, coverages = {_title(entry): entry for entry in b.entry_points}, {}
    runs = _compare_without_running(a, b, options, verdict)
    while runs and not verdict.differences:
        # Each lets go of its prepared code when it is done.
        entry, pair, fixed = runs.popleft()
        title = _title(entry)
        prove = partial(is_quickly_proved, [entry], [in_b[title]], options)
        coverages[title] = InputSearch(pair, fixed, options, verdict, prove).run(title)
    judge_coverage(coverages, options, verdict, add_lines)
    verdict.notes = list(dict.fromkeys(verdict.notes))
    return verdict


def compare_statically(
    a: Shader, b: Shader, options: CheckOptions, verdict: Verdict
) -> list[tuple[EntryPoint, EntryPoint, DifferentialRun, FixedValues]]:
    """Record what differs without running, and give the pairs of entry points."""
    runs = _compare_without_running(a, b, options, verdict)
    verdict.notes = list(dict.fromkeys(verdict.notes))
    in_b = {_title(entry): entry for entry in b.entry_points}
    return [(entry, in_b[_title(entry)], pair, fixed) for entry, pair, fixed in runs]


def _compare_without_running(
    a: Shader, b: Shader, options: CheckOptions, verdict: Verdict
) -> deque[tuple[EntryPoint, DifferentialRun, FixedValues]]:
    compare_requirements(a, b, verdict)
    runs = deque(differential_runs(a, b, options, verdict))
    unmatched = [fixed.unmatched for _, _, fixed in runs]
    verdict.unmatched = unmatched_by_all(unmatched, options.fixed.lenient)
    return runs


def differential_runs(
    a: Shader, b: Shader, options: CheckOptions, verdict: Verdict
) -> Iterator[tuple[EntryPoint, DifferentialRun, FixedValues]]:
    """Pair the entry points, and record what differs without running."""
    in_a, in_b = ({_title(entry): entry for entry in each.entry_points} for each in (a, b))
    verdict.differences += [f"B drops {title}" for title in in_a if title not in in_b]
    verdict.differences += [f"only B has {title}" for title in in_b if title not in in_a]
    if not in_a:
        verdict.doubts.append("there is no entry point to run")
    calls = cache(CallGraph)
    for title, entry in in_a.items():
        if title not in in_b:
            continue
        fixed = FixedValues(options.fixed, a)
        try:
            programs = Interpreter(a, entry, calls(a)), Interpreter(b, in_b[title], calls(b))
            spec = workable_spec(programs[0], a, fixed.spec)
            pair = DifferentialRun(*programs, options.exact, spec)
            interfaces = pair.interface, pair.b.interface(spec)
            compare_interfaces(*interfaces, verdict)
            verdict.differences += lost_decorations(*interfaces)
        except Error as error:
            verdict.doubts.append(f"{title}: {error}")
        else:
            fixed.bind(pair.interface)
            yield entry, pair, fixed


def _title(entry: EntryPoint) -> str:
    return f"the {name_of(spv.ExecutionModel, entry.model)} entry point '{entry.name}'"
