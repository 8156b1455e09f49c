"""A Ninja build with one optimiser process for each module: shadir-opt against spirv-opt.

Each of our builds starts with no worker. Its CPU time includes the worker's, up to its exit.
Measure an install that has the launcher. This needs Linux.
"""

import argparse
import os
import resource
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from measuring import adopt_orphans, wait_for_children


def escaped(text: object) -> str:
    return str(text).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def build(program: str, modules: list[Path], jobs: int, parent: Path) -> tuple[float, float]:
    """The seconds of wall time and of CPU time."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        lines = ["rule opt", f"  command = {escaped(shlex.quote(program))} -O $in -o $out"]
        lines += [f"build {index}.spv: opt {escaped(path)}" for index, path in enumerate(modules)]
        Path(folder, "build.ninja").write_text("\n".join(lines) + "\n", encoding="utf-8")
        env = os.environ | {"XDG_RUNTIME_DIR": folder, "SHADIR_SERVER_IDLE": "0.5"}
        before, start = cpu_seconds(), time.perf_counter()
        command = ["ninja", "-C", folder, f"-j{jobs}", "-k0"]
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=False)
        wall = time.perf_counter() - start
        wait_for_children()
        if missing := len(modules) - len(list(Path(folder).glob("*.spv"))):
            print(f"{program} failed on {missing} modules")
        return wall, cpu_seconds() - before


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of .spv files")
    parser.add_argument("--command", default="shadir-opt", help="our program")
    parser.add_argument("--peer", default="spirv-opt")
    parser.add_argument("-j", "--jobs", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth module")
    parser.add_argument("--scratch", type=Path, default=tempfile.gettempdir(), metavar="DIR")
    args = parser.parse_args()
    modules = sorted(args.folder.resolve().rglob("*.spv"))[:: args.every]
    programs = [shutil.which(name) for name in (args.command, args.peer)]
    if not modules or None in programs:
        parser.error("it needs some modules, and both programs")
    programs = [str(Path(program).absolute()) for program in programs]
    adopt_orphans()
    print(f"{len(modules):,} modules; medians of {args.runs} runs, in seconds")
    print(f"{'':5}{'wall':>8}{'peer':>8}{'ratio':>7}{'CPU':>10}{'peer':>8}{'ratio':>7}")
    for jobs in args.jobs:
        # In turns, so that a change in the machine's load falls on both alike.
        runs = [
            [build(program, modules, jobs, args.scratch.resolve()) for program in programs]
            for _ in range(args.runs)
        ]
        row = f"-j{jobs:<3}"
        for measure in (0, 1):
            ours, peer = (median(run[side][measure] for run in runs) for side in (0, 1))
            row += f"{ours:8.2f}{peer:8.2f}{ours / peer:7.2f}  "
        print(row.rstrip(), flush=True)


if __name__ == "__main__":
    main()
