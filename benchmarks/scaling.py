"""Time shadir and `spirv-opt -O` on generated shaders of growing size, one process each.

Prints a Markdown table. Our time is the CPU time of `shadir.optimize(data)` after `import shadir`.
That first call loads the compiler; the warm figures leave the loading out. `--plot` needs
matplotlib.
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
import shadir
data = open(sys.argv[1], "rb").read()
start = time.process_time()
optimize = shadir.optimize
loaded = time.process_time()
optimize(data)
end = time.process_time()
print(end - start, end - loaded)
"""
PEER_SECONDS, PEER_MEGABYTES, PEER_LARGEST = 60, 4000, 100_000


@dataclass
class Row:
    shape: str
    size: int
    call_seconds: float
    warm_seconds: float
    ours: Cost
    peer: Cost | None


def measure(shape: str, size: int, repeats: int, scratch: Path) -> Row:
    source = scratch / f"{shape}{size}.{'frag' if shape == 'uber' else 'comp'}"
    module = source.with_name(source.name + ".spv")
    if not module.exists():
        generator = Path(__file__).with_name("shapes.py")
        subprocess.run([sys.executable, generator, shape, str(size), source], check=True)
        subprocess.run(["glslang", "--quiet", "-V", source, "-o", module], check=True)
    repeats = repeats if size <= PEER_LARGEST else 1
    runs = [cost_of(sys.executable, "-c", TIMED_CALL, module) for _ in range(repeats)]
    ours = sorted(runs, key=lambda run: float(run.printed.split()[0]))[repeats // 2]
    peer = None
    if size <= PEER_LARGEST:
        command = ["spirv-opt", "-O", module, "-o", scratch / "peer.spv"]
        peer = cost_of(*command, timeout=PEER_SECONDS, megabytes=PEER_MEGABYTES)
    call, warm = map(float, ours.printed.split())
    return Row(shape, size, call, warm, ours, peer)


def table_line(row: Row, previous: Row | None) -> str:
    growth = warm_growth = peer = ratio = ""
    if previous is not None:
        growth = f"{row.call_seconds / previous.call_seconds:.1f}"
        warm_growth = f"{row.warm_seconds / previous.warm_seconds:.1f}"
    if row.peer is not None:
        over, under = ("", "") if row.peer.succeeded else ("gave up at ", "under ")
        peer = f"{over}{row.peer.seconds:.2f}"
        ratio = f"{under}{row.call_seconds / row.peer.seconds:.3f}"
    ours = [f"{row.call_seconds:.3f}", growth, f"{row.warm_seconds:.3f}", warm_growth]
    memory = f"{row.ours.megabytes:.0f}"
    return "| " + " | ".join([row.shape, f"{row.size:,}", *ours, memory, peer, ratio]) + " |"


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
    parser.add_argument("--repeats", type=int, default=3, help="the median counts; 1 at the top")
    parser.add_argument("--plot", type=Path, help="an image file for time against size")
    parser.add_argument("--inputs", type=Path, help="keep them here; glslang needs minutes")
    args = parser.parse_args()
    print("| Shape | Size | Call, s | Growth | Warm, s | Growth | MB | spirv-opt, s | Ratio |")
    print("| --- |" + " ---: |" * 8)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in args.shapes:
            for index, size in enumerate(args.sizes):
                rows.append(measure(shape, size, args.repeats, args.inputs or Path(scratch)))
                print(table_line(rows[-1], rows[-2] if index else None), flush=True)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
