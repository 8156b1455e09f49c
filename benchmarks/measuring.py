"""What the benchmarks share: the cost of a process, and the size of a module."""

import contextlib
import ctypes
import os
import resource
import subprocess
import threading
from array import array
from dataclasses import dataclass
from pathlib import Path

from shadir.grammar import spv

DEBUG_OPCODES = {
    spv.Op.Name, spv.Op.MemberName, spv.Op.String, spv.Op.Line, spv.Op.NoLine,
    spv.Op.Source, spv.Op.SourceContinued, spv.Op.SourceExtension, spv.Op.ModuleProcessed,
}  # fmt: skip


@dataclass
class Cost:
    seconds: float
    megabytes: float
    succeeded: bool
    printed: str


def cost_of(
    *command: str | Path,
    timeout: float = 600,
    megabytes: int = 8000,
    cpu_seconds: int = resource.RLIM_INFINITY,
    with_errors: bool = False,
) -> Cost:
    """Run a command. Its CPU time includes that of the workers that it waits for."""
    process = subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
        text=True,
    )
    resource.prlimit(process.pid, resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
    resource.prlimit(process.pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    timer = threading.Timer(timeout, process.kill)
    timer.start()
    with process.stdout:
        printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    timer.cancel()
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, status == 0, printed)


def adopt_orphans() -> None:
    """Become the parent of every detached descendant, such as the launcher's worker."""
    set_child_subreaper = 36
    if ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0) != 0:
        raise SystemExit("cannot adopt the worker's processes")


def wait_for_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


@dataclass
class Size:
    """Instructions in functions, and bytes in all. Debug information counts in neither."""

    code: int = 0
    bytes: int = 20


def size_of(path: Path) -> Size:
    words = array("I", path.read_bytes())
    size, debug_sets, in_function, at = Size(), set(), False, 5
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        in_function = in_function or opcode == spv.Op.Function
        if opcode == spv.Op.ExtInstImport and b"DebugInfo" in words[at : at + count].tobytes():
            debug_sets.add(words[at + 1])
        elif opcode not in DEBUG_OPCODES and not (
            opcode == spv.Op.ExtInst and words[at + 3] in debug_sets
        ):
            size.code += in_function
            size.bytes += 4 * count
        in_function = in_function and opcode != spv.Op.FunctionEnd
        at += count
    return size
