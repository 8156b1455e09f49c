"""Time shadir and `spirv-opt -O` on generated shaders of growing size, one process each.

Prints a Markdown table. Our time is the CPU time of the call to `shadir.optimize`; `process` adds
Python's start and the imports. `--plot` needs matplotlib.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measuring import Cost, cost_of
from shapes import SHAPES

TIMED_CALL = """
import sys, time
from shadir import optimize
data = open(sys.argv[1], "rb").read()
start = time.process_time()
result = optimize(data)
print(time.process_time() - start)
"""
PEER_SECONDS, PEER_MEGABYTES, PEER_LARGEST = 60, 4000, 100_000


@dataclass
class Row:
    shape: str
    size: int
    call_seconds: float
    ours: Cost
    peer: Cost | None


def measure(shape: str, size: int, repeats: int, scratch: Path) -> Row:
    source = scratch / ("shader.frag" if shape == "uber" else "shader.comp")
    module = scratch / "shader.spv"
    generator = Path(__file__).with_name("shapes.py")
    subprocess.run([sys.executable, generator, shape, str(size), source], check=True)
    subprocess.run(["glslang", "--quiet", "-V", source, "-o", module], check=True)
    runs = [cost_of(sys.executable, "-c", TIMED_CALL, module) for _ in range(repeats)]
    ours = sorted(runs, key=lambda run: float(run.printed))[repeats // 2]
    peer = None
    if size <= PEER_LARGEST:
        command = ["spirv-opt", "-O", module, "-o", scratch / "peer.spv"]
        peer = cost_of(*command, timeout=PEER_SECONDS, megabytes=PEER_MEGABYTES)
    return Row(shape, size, float(ours.printed), ours, peer)


def table_line(row: Row, previous: Row | None) -> str:
    growth = "" if previous is None else f"{row.call_seconds / previous.call_seconds:.1f}"
    peer = ratio = ""
    if row.peer is not None:
        over, under = ("", "") if row.peer.succeeded else ("gave up at ", "under ")
        peer = f"{over}{row.peer.seconds:.2f}"
        ratio = f"{under}{row.call_seconds / row.peer.seconds:.3f}"
    ours = [f"{row.call_seconds:.3f}", f"{row.ours.seconds:.2f}", f"{row.ours.megabytes:.0f}"]
    return "| " + " | ".join([row.shape, f"{row.size:,}", *ours, growth, peer, ratio]) + " |"


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 4.5), layout="constrained")
    for shape in dict.fromkeys(row.shape for row in rows):
        ours = [row for row in rows if row.shape == shape]
        (line,) = axes.loglog(
            [r.size for r in ours], [r.call_seconds for r in ours], "o-", label=shape
        )
        done = [(r.size, r.peer.seconds) for r in ours if r.peer is not None and r.peer.succeeded]
        axes.loglog(*zip(*done, strict=True), "x:", color=line.get_color())
    axes.set(
        xlabel="instructions", ylabel="CPU seconds", title="shadir (solid), spirv-opt -O (dotted)"
    )
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3, help="of our run; the median counts")
    parser.add_argument("--plot", type=Path, help="an image file for time against size")
    args = parser.parse_args()
    print("| Shape | Size | Call, s | Process, s | Peak MB | Growth | spirv-opt, s | Ratio |")
    print("| --- |" + " ---: |" * 7)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in args.shapes:
            for index, size in enumerate(args.sizes):
                rows.append(measure(shape, size, args.repeats, Path(scratch)))
                print(table_line(rows[-1], rows[-2] if index else None), flush=True)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
