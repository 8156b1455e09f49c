"""Running other programs, so that neither they nor their files outlive an interruption."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from shadir import interrupts
from shadir.errors import UsageError


@contextmanager
def temporary_folder() -> Iterator[str]:
    with interrupts.cleaning_up(), tempfile.TemporaryDirectory(prefix="shadir-") as folder:
        yield folder


def find_program(language: str, package: str, *names: str) -> str:
    """The first of `names` that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise UsageError(f"{language} needs {names[0]}, which is not on PATH; install {package}")


def run_tool(
    command: list[str],
    stdin: bytes,
    stderr: int,
    root: str = os.curdir,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    # PATH may name folders relative to this one.
    command = [os.path.abspath(command[0]), *command[1:]]
    # It may be a script that starts others. A worker's whole group is ended by its parent, and the
    # signals of a program that uses the library must go on reaching it.
    leads_group = interrupts.claims_termination()
    with interrupts.cleaning_up(), ExitStack() as stack:
        try:
            process = start_process(
                stack,
                command,
                leads_group,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=root,
                env=environment,
                process_group=0 if leads_group else None,
            )
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from error
        printed = process.communicate(stdin)
    return subprocess.CompletedProcess(command, process.returncode, *printed)


def start_process(
    stack: ExitStack, command: str | list[str], leads_group: bool, **options: Any
) -> subprocess.Popen[bytes]:
    """If it has not been waited for when the stack unwinds, it is ended, with any group."""
    with interrupts.held():
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(_end, process, leads_group)
    return process


def _end(process: subprocess.Popen[bytes], leads_group: bool) -> None:
    if process.returncode is None:
        if leads_group:
            kill_group(process.pid)
        process.kill()
        process.wait()


def kill_group(leader: int) -> None:
    """End a process that leads a group, with all that it has started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def lines_of(printed: bytes) -> list[str]:
    return [line.rstrip() for line in printed.decode(errors="replace").splitlines() if line.strip()]


def refusal(program: str, status: int, printed: list[str]) -> str:
    if not printed:
        return f"{program} failed with status {status}"
    if len(printed) == 1:
        return f"{program}: {printed[0]}"
    return "\n  ".join([f"{program} refused it:", *printed])
