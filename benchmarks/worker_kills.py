"""Many calls of `shadir-opt -O` at once, while the worker's processes are killed at random.

Each call must give what a plain run gives, and no process may outlive the idle time. Only this
script's own descendants are killed. Measure an install that has the launcher. This needs Linux.
"""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle, islice
from pathlib import Path

from measuring import adopt_orphans

IDLE_SECONDS = 1


def call(program, module, output, env):
    done = subprocess.run([program, "-O", module, "-o", output], env=env, capture_output=True)
    return done.returncode, done.stdout, done.stderr, output.exists() and output.read_bytes()


def workers_under(process):
    """The live supervisors and runners among its descendants."""
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if b"\0--serve\0" in Path(f"/proc/{process}/cmdline").read_bytes():
            found.append(process)
        for thread in Path(f"/proc/{process}/task").iterdir():
            for child in (thread / "children").read_text().split():
                found += workers_under(int(child))
    return found


def kill_at_random(pending, rng, interval):
    """Until all the calls are done. Gives the number of kills."""
    kills = 0
    while wait(pending, rng.uniform(0, 2 * interval)).not_done:
        if workers := workers_under(os.getpid()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(rng.choice(workers), signal.SIGKILL)
                kills += 1
    return kills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of .spv files")
    parser.add_argument("--command", default="shadir-opt", help="our program")
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("-j", "--jobs", type=int, default=8)
    parser.add_argument("--interval", type=float, default=0.1, help="mean seconds between kills")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    modules = list(islice(cycle(sorted(args.folder.rglob("*.spv"))), args.calls))
    if not modules:
        parser.error("it needs some modules")
    adopt_orphans()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        env = os.environ | {"XDG_RUNTIME_DIR": folder, "SHADIR_SERVER_IDLE": str(IDLE_SECONDS)}
        served = [
            pool.submit(call, args.command, module, Path(folder, f"{index}.spv"), env)
            for index, module in enumerate(modules)
        ]
        kills = kill_at_random(served, random.Random(args.seed), args.interval)
        time.sleep(IDLE_SECONDS + 1)
        left = len(workers_under(os.getpid()))
        env["SHADIR_SERVER"] = "0"
        differing = [
            module
            for index, (module, result) in enumerate(zip(modules, served, strict=True))
            if result.result() != call(args.command, module, Path(folder, f"{index}p.spv"), env)
        ]
    print(f"{len(modules):,} calls, {kills} kills: {len(differing)} differ; {left} processes left")
    print(*differing, sep="\n", end="\n" * bool(differing))
    return 1 if differing or left or not kills else 0


if __name__ == "__main__":
    sys.exit(main())
