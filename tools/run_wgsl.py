"""Write each module as WGSL, run that through wgpu, and compare it with the source's results.

    python tools/run_wgsl.py FOLDER

It needs the extra `test` and lavapipe. The exit status is 1 if any differs, or wgpu rejects any.
"""

import argparse
import json
import sys
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from shadir import Error, load
from shadir.batch.parallel import WEIGHT_OF_A_CHECK, run_all
from shadir.errors import InternalError, UnsupportedError
from shadir.ir.limits import compiling

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.webgpu import differential
from support.webgpu.differential import DIFFERS, REJECTED, SAME, UNTESTED, Outcome

REFUSED, FAILED = "refused", "failed"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("paths", nargs="+", type=Path, help="shaders, or folders of .spv modules")
    add("--every", type=int, default=1, metavar="N", help="take every Nth module")
    add("--first", type=int, default=0, metavar="K", help="and start at this one")
    add("--runs", type=int, default=4, help="inputs for each (default: 4, at most 6)")
    add("--seed", type=int, default=0)
    add("--plain", action="store_true", help="do not optimise first")
    add("--keep", type=Path, help="write each text and its description into this folder")
    add("--timeout", type=float, default=60, help="seconds for each module (default: 60)")
    add(
        "-v",
        "--verbose",
        action="store_true",
        help="also list what is the same, refused or untested",
    )
    add("-j", "--jobs", type=int, default=1, help="processes (default: 1)")
    return parser.parse_args()


def try_module(arguments: argparse.Namespace, path: Path) -> tuple[str, Outcome]:
    """Its stage, and how it fared."""
    try:
        source = load(path).ir
        wgsl, description = differential.translate(source, not arguments.plain)
    except Error as error:
        return "", Outcome(FAILED if isinstance(error, InternalError) else REFUSED, str(error))
    if arguments.keep:
        (arguments.keep / f"{path.stem}.wgsl").write_text(wgsl, encoding="utf-8")
        (arguments.keep / f"{path.stem}.json").write_text(json.dumps(description))
    stage = "+".join(each["stage"] for each in description["entryPoints"])
    try:
        with compiling():
            outcome = differential.compare(
                source, wgsl, description, arguments.runs, arguments.seed
            )
    except UnsupportedError as error:
        outcome = Outcome(UNTESTED, str(error))
    except Exception as error:
        outcome = Outcome(FAILED, f"in the host: {error!r}")
    return stage, outcome


def main() -> int:
    arguments = parse_arguments()
    found = [
        p for at in arguments.paths for p in (sorted(at.rglob("*.spv")) if at.is_dir() else [at])
    ]
    paths = found[arguments.first :: arguments.every]
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    weights, counts = [WEIGHT_OF_A_CHECK] * len(paths), Counter[tuple[str, str]]()
    work = partial(try_module, arguments)
    with closing(run_all(work, paths, weights, arguments.jobs, arguments.timeout)) as answers:
        for index, answer in answers:
            stage, outcome = (
                ("", Outcome(FAILED, str(answer))) if isinstance(answer, Error) else answer
            )
            counts[outcome.verdict, stage] += 1
            if arguments.verbose or outcome.verdict not in (SAME, REFUSED, UNTESTED):
                print(f"{paths[index]}: {outcome.verdict}: {outcome.detail}", flush=True)
    for (verdict, stage), count in sorted(counts.items()):
        print(f"{count:6,} {verdict} {stage}")
    return int(any(verdict in (DIFFERS, REJECTED, FAILED) for verdict, _ in counts))


if __name__ == "__main__":
    sys.exit(main())
