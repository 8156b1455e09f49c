"""The entry to `shadir check`: static comparison of two shaders, then differential testing."""

from __future__ import annotations

from collections.abc import Iterator

from shadir.errors import Error
from shadir.grammar import name_of, spv
from shadir.ir.shader import EntryPoint, Shader
from shadir.run.interpreter.engine import Interpreter
from shadir.verify.check.decorations import lost_decorations
from shadir.verify.check.differential import DifferentialRun
from shadir.verify.check.interfaces import compare_interfaces, compare_requirements
from shadir.verify.check.search import InputSearch
from shadir.verify.check.verdict import Verdict


def check(a: Shader, b: Shader, *, exact: bool = False, seed: int = 0) -> Verdict:
    """Look for a difference. Finding none is evidence, not proof. Neither shader is changed."""
    verdict = Verdict()
    compare_requirements(a, b, verdict)
    for entry, pair in differential_runs(a, b, exact, verdict):
        if not verdict.differences:
            InputSearch(pair, seed, verdict).run(_title(entry))
    verdict.notes = list(dict.fromkeys(verdict.notes))
    return verdict


def differential_runs(
    a: Shader, b: Shader, exact: bool, verdict: Verdict
) -> Iterator[tuple[EntryPoint, DifferentialRun]]:
    """Pair the entry points, and record what differs without running."""
    in_a, in_b = ({_title(entry): entry for entry in each.entry_points} for each in (a, b))
    verdict.differences += [f"B drops {title}" for title in in_a if title not in in_b]
    verdict.differences += [f"only B has {title}" for title in in_b if title not in in_a]
    if not in_a:
        verdict.doubts.append("there is no entry point to run")
    for title, entry in in_a.items():
        if title not in in_b:
            continue
        try:
            pair = DifferentialRun(Interpreter(a, entry), Interpreter(b, in_b[title]), exact)
            interfaces = pair.interface, pair.b.interface({})
            compare_interfaces(*interfaces, verdict)
            verdict.differences += lost_decorations(*interfaces)
        except Error as error:
            verdict.doubts.append(f"{title}: {error}")
        else:
            yield entry, pair


def _title(entry: EntryPoint) -> str:
    return f"the {name_of(spv.ExecutionModel, entry.model)} entry point '{entry.name}'"
