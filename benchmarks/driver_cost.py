"""RADV's estimate of the cost of a folder of .spv modules, after shadir against before.

    python benchmarks/driver_cost.py FOLDER [--chip gfx1100] [-- FLAGS OF shadir opt]

The cost is RADV's *inverse throughput*: a compiler's estimate of the cycles that a wave keeps its
SIMD busy. It needs no GPU.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import shadir.driver_stats
from shadir import Error
from shadir.driver_stats.client import Driver
from shadir.driver_stats.figures import INSTRUCTIONS, OCCUPANCY, REGISTERS
from shadir.errors import UnsupportedError
from shadir.files import write_file

COST = "driver.inverse_throughput"
TOLERANCE = 1.02


class CachedDriver:
    """Keeps each module's figures in a file of its own, so that runs can share the folder."""

    def __init__(self, driver: Driver, folder: Path) -> None:
        code = sorted(Path(shadir.driver_stats.__file__).parent.glob("*.py"))
        salt = hashlib.sha256(b"".join([driver.name.encode(), *map(Path.read_bytes, code)]))
        self._driver, self._folder = driver, folder / salt.hexdigest()[:16]
        self._folder.mkdir(parents=True, exist_ok=True)

    def figures(self, module: Path) -> dict[str, float]:
        spirv = module.read_bytes()
        entry = self._folder / f"{hashlib.sha256(spirv).hexdigest()}.json"
        if not entry.exists():
            write_file(str(entry), json.dumps(self._driver.compile(spirv).figures).encode())
        return json.loads(entry.read_text())


@dataclass
class Pair:
    name: str
    before: dict[str, float]
    after: dict[str, float]

    def ratio(self, figure: str = COST) -> float:
        return max(self.after[figure], 1) / max(self.before[figure], 1)

    def __str__(self) -> str:
        figures = {"cost": COST, "registers": REGISTERS, "occupancy": OCCUPANCY}
        parts = [f"{word} {self.before[n]} -> {self.after[n]}" for word, n in figures.items()]
        return f"  {self.ratio():.3f}  {self.name}: {', '.join(parts)}"


def optimize(
    folder: Path, names: list[Path], scratch: Path, output: Path, flags: list[str]
) -> None:
    for name in names:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, scratch / name)
    command = [sys.executable, "-m", "shadir", "opt", scratch, "-o", output, "-j1", *flags]
    subprocess.run(command, check=False)


def measure(driver: CachedDriver, source: Path, output: Path, names: list[Path]) -> list[Pair]:
    """A module that compiled only before is a failure, and not one to leave out."""
    pairs, failures = [], 0
    for name in names:
        try:
            before = driver.figures(source / name)
        except Error as error:
            if not isinstance(error, UnsupportedError):
                print(f"left out {name}: {error}")
            continue
        try:
            pairs.append(Pair(str(name), before, driver.figures(output / name)))
        except (Error, OSError) as error:
            print(f"FAILED {name}: {error}")
            failures += 1
    print(f"{len(pairs)} of {len(names)} modules measured, {failures} failed")
    return pairs


def report(pairs: list[Pair], most: int) -> None:
    for figure in (COST, INSTRUCTIONS, REGISTERS):
        print(f"{figure}: {geometric_mean(pair.ratio(figure) for pair in pairs):.4f}")
    by_stage = defaultdict(list)
    for pair in pairs:
        by_stage[Path(Path(pair.name).stem).suffix or "others"].append(pair.ratio())
    stages = [f"{name} {geometric_mean(each):.3f} ({len(each)})" for name, each in by_stage.items()]
    print("cost by suffix:", ", ".join(sorted(stages)))
    ranked = sorted(pairs, key=Pair.ratio, reverse=True)
    groups = {
        "more than 2% worse": [pair for pair in ranked if pair.ratio() > TOLERANCE],
        "lower occupancy": [pair for pair in ranked if pair.ratio(OCCUPANCY) < 1],
        "more than 2% better": [pair for pair in ranked[::-1] if pair.ratio() < 1 / TOLERANCE],
    }
    for title, listed in groups.items():
        print(f"{title}: {len(listed)} ({len(listed) / len(pairs):.1%})", *listed[:most], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("folder", type=Path)
    add("flags", nargs="*", help="for shadir opt, after --")
    add("--chip", default="navi21")
    add("--every", type=int, default=1, metavar="N", help="take every Nth module")
    add("--top", type=int, default=10, help="list this many of each kind")
    add("--cache", type=Path, help="keep the driver's figures in this folder")
    add("--keep", type=Path, help="keep the optimised modules in this folder")
    add("--against", type=Path, help="take the optimised modules from this folder")
    add("--json", type=Path, help="write the figures of every pair to this file")
    args = parser.parse_intermixed_args()
    found = sorted(path.relative_to(args.folder) for path in args.folder.rglob("*.spv"))
    names = found[:: args.every]
    with tempfile.TemporaryDirectory() as temporary, closing(Driver(args.chip)) as driver:
        scratch = Path(temporary)
        output = args.against or args.keep or scratch / "output"
        if args.against is None:
            optimize(args.folder, names, scratch / "source", output, args.flags)
        print(driver.name)
        cached = CachedDriver(driver, args.cache or scratch / "cache")
        pairs = measure(cached, args.folder, output, names)
    if not pairs:
        sys.exit("no module was measured")
    report(pairs, args.top)
    if args.json:
        args.json.write_text(json.dumps([vars(pair) for pair in pairs], indent=1))


if __name__ == "__main__":
    main()
