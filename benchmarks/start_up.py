"""The CPU time of shadir's shortest commands, as a multiple of bare Python's.

Measure a compiled install in an environment of its own, such as `tools/installs.py --keep` leaves:
the .pth files of other packages would slow bare Python, and flatter the ratios.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from measuring import cost_of

MODULE = Path(__file__).resolve().parent.parent / "examples" / "lamps.frag.spv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="a virtual environment that has shadir")
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    python, shadir = (args.environment / "bin" / name for name in ["python", "shadir"])
    print(
        cost_of(python, "--version").printed, cost_of(shadir, "--version").printed, sep="", end=""
    )
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "python -c pass": [python, "-c", "pass"],
            "shadir --help": [shadir, "--help"],
            "shadir opt": [shadir, "opt", MODULE, "-o", Path(folder, "out.spv")],
        }
        # In turns, so that a change in the machine's load falls on all alike.
        rounds = [[cost_of(*command) for command in commands.values()] for _ in range(args.runs)]
    if not all(cost.succeeded for costs in rounds for cost in costs):
        raise SystemExit("a command failed")
    medians = [median(cost.seconds for cost in costs) for costs in zip(*rounds, strict=True)]
    for name, seconds in zip(commands, medians, strict=True):
        print(f"{name:16}{seconds * 1000:6.1f} ms{seconds / medians[0]:6.2f}")


if __name__ == "__main__":
    main()
