"""Find the shader size at which one `shadir-opt -O` process draws level with one of spirv-opt.

For each shape, the size doubles until shadir-opt takes less CPU time, start-up included. The
crossing is then interpolated between the last two sizes. Prints a Markdown table.

This is with no resident worker, as on Windows. ninja_build.py measures with one.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measuring import cost_of, size_of
from shapes import SHAPES

SMALLEST = 1000
TRIVIAL = "#version 450\nlayout(location = 0) out vec4 c;\nvoid main() { c = vec4(1); }\n"


@dataclass
class Point:
    instructions: int
    ours: float
    peer: float

    @property
    def behind(self) -> float:
        return self.ours - self.peer


def measure(source: Path, command: list[str], repeats: int) -> Point:
    module, output = source.with_suffix(".spv"), source.with_suffix(".out")
    subprocess.run(["glslang", "--quiet", "-V", source, "-o", module], check=True)
    seconds = []
    for program in (command, ["spirv-opt"]):
        runs = [cost_of(*program, "-O", module, "-o", output) for _ in range(repeats)]
        if not all(run.succeeded for run in runs):
            sys.exit(f"{shlex.join(program)} failed on {source.name}")
        seconds.append(statistics.median(run.seconds for run in runs))
    return Point(size_of(module).code, *seconds)


def generate(shape: str, size: int, scratch: Path) -> Path:
    source = scratch / f"{shape}-{size}.frag"
    generator = Path(__file__).with_name("shapes.py")
    subprocess.run([sys.executable, generator, shape, str(size), source], check=True)
    return source


def crossing(slower: Point, faster: Point) -> float:
    share = slower.behind / (slower.behind - faster.behind)
    return slower.instructions + share * (faster.instructions - slower.instructions)


def table_line(shape: str, level: str, last: Point) -> str:
    cells = [f"{last.instructions:,}", f"{last.ours * 1000:.0f}", f"{last.peer * 1000:.0f}"]
    return "| " + " | ".join([shape, level, *cells]) + " |"


def search(shape: str, start: Point, scratch: Path, args: argparse.Namespace) -> str:
    slower, size = start, SMALLEST
    while size <= args.largest:
        point = measure(generate(shape, size, scratch), args.command, args.repeats)
        if point.behind <= 0:
            return table_line(shape, f"{round(crossing(slower, point), -2):,.0f}", point)
        slower, size = point, 2 * size
    return table_line(shape, f"over {slower.instructions:,}", slower)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=shlex.split, default="shadir-opt", help="to run ours")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=5, help="of each run; the median counts")
    parser.add_argument("--largest", type=int, default=64_000, help="the size to give up at")
    args = parser.parse_args()
    os.environ["SHADIR_SERVER"] = "0"
    print("| Shape | Level at, instructions | Last size | shadir-opt, ms | spirv-opt, ms |")
    print("| --- |" + " ---: |" * 4)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trivial.frag")
        source.write_text(TRIVIAL)
        start = measure(source, args.command, args.repeats)
        print(table_line("one store", "", start), flush=True)
        for shape in args.shapes if start.behind > 0 else []:
            print(search(shape, start, Path(folder), args), flush=True)


if __name__ == "__main__":
    main()
