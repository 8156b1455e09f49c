"""An install of the launcher in a folder of its own, and the processes that it starts."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support import judges
from support.example import ROOT

PATIENCE = 60
# Each worker notes its process id, so that a test can end the workers of its own install.
_SCRIPT = """#!/bin/sh
[ "$1" = --serve ] && echo $$ >> "$XDG_RUNTIME_DIR/workers"
exec "{python}" {flags} -c '{prelude}from shadir.cli.worker.main import start; start()' "$@"
"""


def compile_launcher(output):
    """As the command that `output` is named for."""
    sources = sorted(ROOT.glob("launcher/*.c"))
    flags = ["-Wall", "-Wextra", "-Werror", f'-DCOMMAND="{output.name}"']
    subprocess.run([judges.require("cc"), *flags, *sources, "-o", output], check=True)


class Install:
    """`prelude` is Python that `shadir-worker` runs first, and `flags` are Python's."""

    def __init__(self, folder, launcher, prelude="", flags=""):
        self.runtime = folder / "runtime"
        self.sockets = self.runtime / f"shadir-{os.geteuid()}"
        self.program = folder / "bin" / launcher.name
        self.script = folder / "bin" / "shadir-worker"
        self.runtime.mkdir()
        self.program.parent.mkdir()
        self.program.write_bytes(launcher.read_bytes())
        self.script.write_text(_SCRIPT.format(python=sys.executable, flags=flags, prelude=prelude))
        for path in (self.program, self.script):
            path.chmod(0o755)
        ignored = ("SHADIR_SERVER", "LD_PRELOAD")
        self.env = {key: value for key, value in os.environ.items() if key not in ignored}
        self.env |= {"XDG_RUNTIME_DIR": str(self.runtime), "SHADIR_SERVER_IDLE": str(PATIENCE)}

    def start(self, *words, env=None, **options):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [self.program, *words]
        return subprocess.Popen(command, env=self.env | (env or {}), **streams | options)

    def run(self, *words, given=None, **options):
        """The exit status, and what it wrote to standard output and standard error."""
        with self.start(*words, **options) as process:
            output, messages = process.communicate(given, timeout=PATIENCE)
        return process.returncode, output, messages

    def workers(self):
        """The supervisors that were ever started."""
        listing = self.runtime / "workers"
        return [int(line) for line in listing.read_text().split()] if listing.exists() else []

    def stop(self):
        """End the workers. A supervisor waits for its runners before it exits."""
        for worker in self.workers():
            # The number of one that has exited may by now be another process's.
            with suppress(FileNotFoundError, ProcessLookupError):
                if bytes(self.sockets) in Path(f"/proc/{worker}/cmdline").read_bytes():
                    os.kill(worker, signal.SIGINT)
                    wait_for_end(worker)


def wait_for_end(process):
    """It need not be a child."""
    with suppress(ProcessLookupError):
        descriptor = os.pidfd_open(process)
        ended = select.select([descriptor], [], [], PATIENCE)[0]
        os.close(descriptor)
        assert ended, f"process {process} lives on"
