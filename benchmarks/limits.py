"""Run `shadir opt` on modules of extreme shapes, each under a cap of 2 GB and 10 CPU seconds.

Prints a Markdown table, and exits with 1 if any passes the cap or ends in the wrong way. Use the
compiled build. It needs spirv-as.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from measuring import cost_of
from support.extremes import SHAPES

SECONDS, MEGABYTES = 10, 2000
SHADIR = [sys.executable, "-m", "shadir"]


def make_input(name: str, folder: Path) -> Path:
    """SPIR-V, unless the shape is text that must be refused."""
    shape, module = SHAPES[name], folder / f"{name}.spv"
    if module.exists():
        return module
    text, suffix = shape.source(shape.largest)
    source = module.with_suffix(f".{suffix}")
    source.write_text(text, encoding="utf-8")
    if suffix == "spvasm":
        subprocess.run(["spirv-as", "--target-env", "spv1.4", source, "-o", module], check=True)
    elif shape.refusal:
        return source
    else:
        subprocess.run([*SHADIR, "opt", source, "--passes=", "-o", module], check=True, timeout=600)
    return module


def measure(name: str, command: list[str], folder: Path) -> bool:
    shape, source, output = SHAPES[name], make_input(name, folder), folder / "output"
    words = [{"IN": source, "OUT": output}.get(word, word) for word in command]
    cost = cost_of(*SHADIR, *words, megabytes=MEGABYTES, cpu_seconds=SECONDS, with_errors=True)
    said = cost.printed.strip().rpartition("\n")[2].rpartition(": ")[2]
    if cost.succeeded:
        said = f"{output.stat().st_size:,} bytes" if "OUT" in command else "done"
    as_expected = shape.refusal in said if shape.refusal else cost.succeeded
    fits = as_expected and cost.seconds < SECONDS
    sizes = f"{shape.largest:,} | {source.stat().st_size:,}"
    costs = f"{cost.seconds:.2f} | {cost.megabytes:.0f}"
    print(f"| {name} | {sizes} | {costs} | {'' if fits else 'FAILED '}{said} |", flush=True)
    return fits


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="NAME")
    parser.add_argument("--command", default="opt IN -o OUT", help="another, such as 'print IN'")
    parser.add_argument("--inputs", type=Path, help="keep them here; making them takes a minute")
    args = parser.parse_args()
    print("| Shape | Size | Bytes | CPU, s | MB | Result |\n| --- |" + " ---: |" * 4 + " --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.inputs or Path(scratch)
        results = [measure(name, shlex.split(args.command), folder) for name in args.shapes]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
