"""Fuzz one of shadir's parsers with atheris, on the interpreted build.

    pip install atheris
    python tools/fuzzing/fuzz.py spirv work/ --seconds 600

A parser may refuse an input with one line. What it accepts must be valid IR, and must go through
`-O` or `-Os` and each writer to something that shadir reads again. The run carries on after a
finding, and keeps the shortest input of each kind in WORK/findings. The exit status is 1 if there
was any. The corpus stays in WORK for the next run.

`--unguided` measures no coverage, and so can run on the compiled build, at several times the rate.
"""

import argparse
import inspect
import os
import re
import signal
import sys
import time
import traceback
import zlib
from collections import deque
from pathlib import Path
from random import Random
from types import ModuleType

import atheris
import forms

LONGEST_SEED = 6000
SECONDS_AN_INPUT = 10


class Fuzzer:
    def __init__(self, form: str, work: Path, seconds: float, is_guided: bool) -> None:
        self.is_guided = is_guided
        self.form = forms.FORMS[form]
        self.findings = work / "findings"
        self.corpus = work / form
        self.findings.mkdir(parents=True, exist_ok=True)
        if not self.corpus.exists():
            self.corpus.mkdir()
            for number, seed in enumerate(self.form.seeds()):
                if len(seed) <= LONGEST_SEED:
                    (self.corpus / f"seed-{number}").write_bytes(seed)
        self.seeds = [path.read_bytes() for path in sorted(self.corpus.glob("seed-*"))]
        self.recent: deque[bytes] = deque(maxlen=1000)
        self.shortest: dict[str, int] = {}
        self.runs = self.accepted = 0
        self.deadline = time.process_time() + seconds

    def mutate(self, data: bytes, longest: int, seed: int) -> bytes:
        dice = Random(seed)
        if dice.randrange(4):
            # The corpus is soon mostly refused inputs, and their changes are refused too.
            data = dice.choice(dice.choice([self.seeds, self.recent or self.seeds]))
        if self.is_guided and dice.randrange(8) == 0:
            return atheris.Mutate(data, longest)
        for _ in range(dice.choice([1, 1, 1, 2, 3])):
            data = self.form.mutate(data, dice, dice.choice(self.seeds))
        return data[:longest]

    def try_one(self, data: bytes) -> None:
        self.runs += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_AN_INPUT)
        try:
            if self.form.exercise(data):
                self.accepted += 1
                self.recent.append(data)
        except Exception as error:
            self.record(data, error)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.process_time() > self.deadline:
            counts = f"{self.runs:,} inputs, {self.accepted:,} accepted"
            print(f"{counts}, {len(self.shortest)} kinds of finding", flush=True)
            os._exit(bool(self.shortest))  # libFuzzer counts wall time, and never returns.

    def record(self, data: bytes, error: BaseException) -> None:
        cause = error.__cause__ or error
        frame = traceback.extract_tb(cause.__traceback__)[-1]
        said = re.sub(r"\d+|'.*'|\(Op\w+\)", "", str(cause).partition("\n")[0])
        kind = f"{Path(frame.filename).stem}-{frame.name}-{zlib.crc32(said.encode()):08x}"
        if kind not in self.shortest:
            print(f"finding {kind}: {type(cause).__name__}: {cause}", flush=True)
        if len(data) < self.shortest.get(kind, sys.maxsize):
            self.shortest[kind] = len(data)
            path = self.findings / f"{kind}{self.form.suffix}"
            path.write_bytes(self.form.file(data))
            report = "".join(traceback.format_exception(error))
            Path(f"{path}.txt").write_text(report, encoding="utf-8", errors="backslashreplace")


def give_up(*_: object) -> None:
    raise TimeoutError(f"it took more than {SECONDS_AN_INPUT} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fuzz one of shadir's parsers.")
    parser.add_argument("form", choices=forms.FORMS)
    parser.add_argument("work", type=Path, help="a folder for the corpus and the findings")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time (default: 600)")
    parser.add_argument("--unguided", action="store_true", help="mutate at random")
    arguments = parser.parse_args()
    fuzzer = Fuzzer(arguments.form, arguments.work, arguments.seconds, not arguments.unguided)
    signal.signal(signal.SIGVTALRM, give_up)
    dice = Random()
    while arguments.unguided:
        start = dice.choice(fuzzer.seeds)
        fuzzer.try_one(fuzzer.mutate(start, 2 * LONGEST_SEED, dice.getrandbits(64)))
    # Only the parser guides the search: measuring the passes too would slow it several times over.
    for name, module in list(sys.modules.items()):
        if name.startswith(forms.FORMS[arguments.form].package):
            instrument(module)
    flags = [f"-max_len={2 * LONGEST_SEED}", "-verbosity=0", f"-artifact_prefix={fuzzer.findings}/"]
    command = [sys.argv[0], *flags, str(fuzzer.corpus)]
    atheris.Setup(command, fuzzer.try_one, custom_mutator=fuzzer.mutate)
    atheris.Fuzz()


def instrument(module: ModuleType) -> None:
    own = [x for x in vars(module).values() if getattr(x, "__module__", "") == module.__name__]
    methods = [x for each in own if isinstance(each, type) for x in vars(each).values()]
    for function in filter(inspect.isfunction, own + methods):
        atheris.instrument_func(function)


if __name__ == "__main__":
    main()
