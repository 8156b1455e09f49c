"""The flags of a check and the wording of its verdict, for every command that checks."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING, Any

from shadir.cli import console
from shadir.cli.inputs import counts, name_and_value, positive
from shadir.errors import UsageError
from shadir.files import shown

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions
    from shadir.verify.check.verdict import Verdict

_FLAGS = ("min_coverage", "seed", "buffer", "groups")


def add_check_arguments(parser: argparse.ArgumentParser, title: str, inputs: bool = True) -> None:
    add = parser.add_argument_group("for proof").add_argument
    add("--prove", action="store_true", help="prove the two equivalent, instead of testing them")
    add("--proof-steps", metavar="N", type=positive, help="the most effort (default: 3000000)")
    add = parser.add_argument_group(title).add_argument
    add("--min-coverage", metavar="PERCENT", type=percentage, help="for status 0 (default: 80)")
    add("--seed", metavar="N", type=positive, help="for the generated inputs (default: 1)")
    if inputs:
        text = "fix a buffer, from .npy"
        add("--buffer", metavar="KEY=FILE", type=name_and_value, action="append", help=text)
        add("--groups", metavar="X[,Y,Z]", type=counts, help="fix the number of workgroups")


def percentage(word: str) -> float:
    """An argparse type."""
    try:
        number = float(word.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise argparse.ArgumentTypeError(f"expected a percentage from 0 to 100, not {word!r}")
    return number


def requested_check(arguments: argparse.Namespace, lenient: bool = False) -> CheckOptions | None:
    """For a command with `--check`. Its `--spec` and `--uniform` are part of its recipe."""
    if arguments.check or arguments.prove:
        return check_options(arguments, lenient)
    refuse_check_flags(arguments)
    return None


def refuse_check_flags(arguments: argparse.Namespace) -> None:
    if arguments.proof_steps is not None:
        raise UsageError("--proof-steps is for --prove")
    for name in _FLAGS:
        if getattr(arguments, name, None) is not None:
            raise UsageError(f"--{name.replace('_', '-')} is for --check")


def check_options(
    arguments: argparse.Namespace,
    lenient: bool,
    spec: list[tuple[str, str]] | None = None,
    uniforms: list[tuple[str, str]] | None = None,
) -> CheckOptions:
    """With `lenient`, a module need not have all the inputs that are fixed."""
    from shadir.cli import values
    from shadir.run.arrays import load_array
    from shadir.verify.check.options import CheckOptions, FixedInputs

    fixed = FixedInputs(
        tuple(values.by_key("--spec", spec or []).items()),
        tuple((name, values.parse(name, text)) for name, text in uniforms or []),
        tuple((values.resource_key(key), load_array(path)) for key, path in arguments.buffer or []),
        tuple(arguments.groups or ()),
        lenient,
    )
    return CheckOptions(arguments.float == "exact", fixed=fixed, **chosen_settings(arguments))


def chosen_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of `CheckOptions` that flags set, apart from floats and fixed inputs."""
    given = {"min_coverage": arguments.min_coverage, "seed": arguments.seed}
    given |= {"prove": arguments.prove or None, "proof_steps": arguments.proof_steps}
    return {name: value for name, value in given.items() if value is not None}


def evidence(verdict: Verdict) -> str:
    """What a verdict of no difference rests on, to follow those words."""
    if verdict.proved:
        return f" {verdict.proved}"
    if not verdict.runs:
        return ""
    runs = console.count(verdict.runs, "run")
    rest = "; the rest is proved" if verdict.covered_by_proof else ""
    return f" in {runs}, which covered {_share(verdict.covered, verdict.live)}{rest}"


def _share(covered: int, live: int) -> str:
    percent = covered * 100 // live if live else 100
    return f"{covered:,} of {console.count(live, 'live instruction')} ({percent}%)"


def passed_line(verdict: Verdict) -> str:
    validation = f"; {shown(verdict.validation)}" if verdict.validation else ""
    words = "proved" if verdict.proved else "no difference found"
    return f"{words}{evidence(verdict)}{validation}"


def details(verdict: Verdict) -> list[str]:
    return [*verdict.unreached, *filter(None, [verdict.validation])]


def doubt_lines(verdict: Verdict) -> list[str]:
    """For a command that writes its output all the same."""
    words = "not proved" if verdict.needs_proof else "not checked"
    lines = [f"{words}: {shown(doubt)}" for doubt in verdict.doubts]
    lines[-1] += "".join(f"\n  {shown(line)}" for line in details(verdict))
    return lines


class CheckTotals:
    """The sum of many verdicts."""

    def __init__(self) -> None:
        self.differences = 0
        self._live = self._covered = 0
        self._proofs: Counter[str] = Counter()
        self._validations: Counter[str] = Counter()
        self._unmatched: list[dict[str, str]] = []

    def add(self, verdict: Verdict) -> None:
        self.differences += bool(verdict.differences)
        self._unmatched.append(verdict.unmatched)
        if verdict.proved and not verdict.differences:
            self._proofs[verdict.proved] += 1
        if not verdict.differences and not verdict.needs_proof:
            self._live += verdict.live
            self._covered += verdict.covered + verdict.covered_by_proof
        if verdict.validation:
            self._validations[verdict.validation.partition(":")[0]] += 1

    def lines(self) -> list[str]:
        lines = [f"covered {_share(self._covered, self._live)}"] if self._live else []
        lines += [f"{number:,} proved {text}" for text, number in sorted(self._proofs.items())]
        return lines + [
            f"{text} ({console.count(number, 'time')})"
            for text, number in sorted(self._validations.items())
        ]

    def refuse_unmatched(self) -> None:
        """An input that was fixed in no module is a mistake."""
        if self._unmatched and all(self._unmatched):
            from shadir.verify.check.fixed_inputs import unmatched_by_all

            unmatched_by_all(self._unmatched, lenient=False)
