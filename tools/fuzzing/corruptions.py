"""Corrupt valid modules at random, and put each through `shadir opt`. Use the compiled build.

    python tools/fuzzing/corruptions.py --count 2000

Half are damaged as by a disk or a transfer, and half have one instruction changed. Each must end
in one line of error and no output, or in a module. spirv-val must accept that module if it accepts
the input, and spirv-dis must be able to take it apart in any case, unless it is the input itself,
copied with a warning. The exit status is 1 if any does otherwise.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import mutations
import seeds

SECONDS = 20
FAULT = "FAULT"


def accepts(judge: str, module: bytes) -> bool:
    return subprocess.run([judge, "-"], input=module, capture_output=True).returncode == 0


def outcome(data: bytes, level: str, folder: Path) -> str:
    source, output = folder / "in.spv", folder / "out.spv"
    source.write_bytes(data)
    output.unlink(missing_ok=True)
    command = [sys.executable, "-m", "shadir", "opt", level, source, "-o", output]
    try:
        done = subprocess.run(command, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return f"{FAULT}: it hangs"
    said = done.stderr.decode().splitlines()
    if done.returncode not in (0, 2) or len(said) > 1:
        return f"{FAULT}: status {done.returncode}, {said[:1]}"
    if done.returncode == 0:
        return judge_output(data, output.read_bytes(), bool(said))
    if not said or len(list(folder.iterdir())) > 1:
        return f"{FAULT}: a failure says nothing, or leaves a file"
    return "valid, refused in one line" if accepts("spirv-val", data) else "refused in one line"


def judge_output(data: bytes, output: bytes, warned: bool) -> str:
    if warned:
        return "copied with a warning" if output == data else f"{FAULT}: the copy differs"
    if accepts("spirv-val", data):
        return "valid in, valid out" if accepts("spirv-val", output) else f"{FAULT}: made invalid"
    if accepts("spirv-val", output):
        return "invalid in, valid out"
    # It too refuses an enumerant that it does not know, which shadir passes on.
    if accepts("spirv-dis", output) or not accepts("spirv-dis", data):
        return "invalid in, invalid out"
    return f"{FAULT}: the output is malformed"


def corrupted(modules: list[bytes], seed: int) -> tuple[bytes, str]:
    dice = Random(seed)
    module = data = dice.choice(modules)
    while data == module:
        data = (mutations.damage if seed % 2 else mutations.instructions)(module, dice)
    return data, dice.choice(["-O", "-Os"])


def main() -> int:
    parser = argparse.ArgumentParser(description="Put corrupted modules through `shadir opt`.")
    parser.add_argument("--count", type=int, default=2000, help="how many (default: 2000)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="(default: 0)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the inputs at fault here")
    arguments = parser.parse_args()
    modules = [each for each in seeds.from_sources() if accepts("spirv-val", each)]
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(arguments.first, arguments.first + arguments.count):
            data, level = corrupted(modules, seed)
            result = outcome(data, level, Path(folder))
            counts[result] += 1
            if result.startswith(FAULT):
                print(f"seed {seed}, {level}: {result}", flush=True)
                if arguments.keep:
                    (arguments.keep / f"{seed}.spv").write_bytes(data)
    print(f"{arguments.count:,} corruptions of {len(modules)} modules:")
    for result, count in counts.most_common():
        print(f"{count:7,}  {result}")
    return int(any(result.startswith(FAULT) for result in counts))


if __name__ == "__main__":
    sys.exit(main())
