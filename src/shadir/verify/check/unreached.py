"""Decides whether enough is covered, and if not says where the rest lies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Final

from shadir.ir.debug import source_line
from shadir.ir.instructions import Instr
from shadir.verify.check.coverage import Coverage
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.verdict import Verdict

_MAX_CAUSES: Final = 3
_MAX_PLACES: Final = 12


def judge_coverage(
    coverages: Mapping[str, Coverage],
    options: CheckOptions,
    verdict: Verdict,
    add_lines: Callable[[], object],
) -> None:
    """Each entry point must reach the limit by itself, as each is shipped by itself."""
    short = {}
    for title, coverage in coverages.items():
        live = len(coverage.graph.live)
        verdict.live += live
        verdict.covered += live - len(coverage.missing)
        if coverage.is_proved:
            verdict.covered_by_proof += len(coverage.missing)
        elif (
            coverage.has_runs and coverage.share < options.min_coverage and not verdict.differences
        ):
            short[title] = coverage
            verdict.doubts.append(
                f"{title}: the runs covered {live - len(coverage.missing):,} of {live:,} live"
                f" instructions ({int(coverage.share)}%), and {options.min_coverage:g}% are needed"
            )
    if short:
        add_lines()
        missing = [instr for each in short.values() for instr in each.missing]
        live_code = dict.fromkeys(instr for each in short.values() for instr in each.graph.live)
        causes = [instr for each in short.values() for instr in each.never_defined()]
        texts = [f"undefined in every run: {source_line(each)}{each.op.name}" for each in causes]
        verdict.unreached += [*dict.fromkeys(texts)][:_MAX_CAUSES] + _describe(missing, live_code)


def _describe(missing: Iterable[Instr], live: Iterable[Instr]) -> list[str]:
    """A line for each source file or, where the module has no source lines, for each function."""
    missed = set(missing)
    lines: dict[str, dict[int, bool]] = defaultdict(dict)
    functions: Counter[str] = Counter()
    for instr in live:
        if place := source_line(instr).removesuffix(": "):
            file, _, number = place.rpartition(":")
            line = int(number.removeprefix("line "))
            lines[file][line] = lines[file].get(line, False) or instr in missed
        elif instr in missed:
            functions[instr.block.function.name.partition("(")[0]] += 1
    found = [
        f"not reached: {file or 'the source'}, {_ranges(marks)}"
        for file, marks in lines.items()
        if any(marks.values())
    ]
    for name, count in functions.most_common():
        where = f"the function '{name}'" if name else "functions without names"
        found.append(f"not reached: {count:,} instruction{'s' * (count > 1)} of {where}")
    if len(found) > _MAX_PLACES:
        found[_MAX_PLACES:] = [f"not reached: code in {len(found) - _MAX_PLACES:,} more places"]
    if functions and not lines:
        found.append("A has no source lines; compile it with -g, or give its source")
    return found


def _ranges(is_missed: dict[int, bool]) -> str:
    """A range runs on over lines that have no live code."""
    ranges: list[list[int]] = []
    is_open = False
    for line in sorted(is_missed):
        if is_missed[line] and is_open:
            ranges[-1][1] = line
        elif is_missed[line]:
            ranges.append([line, line])
        is_open = is_missed[line]
    texts = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    return f"line{'s' * (sum(is_missed.values()) > 1)} {', '.join(texts)}"
