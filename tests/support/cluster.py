"""A real Dask scheduler and its workers, each a process that listens on loopback alone."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """The workers start in `folder`, so a path that is relative to the client's means nothing."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._processes = []

    def start(self):
        file = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        while self.scheduler.poll() is None:
            with suppress(FileNotFoundError, ValueError):
                self.address = json.loads(file.read_bytes())["address"]
                return
            time.sleep(0.05)
        raise RuntimeError("the scheduler did not start")

    def add_worker(self, *flags):
        return self._start("worker", self.address, "--nthreads", "1", *flags)

    def wait_for_workers(self, count):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _start(self, role, *words):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", role, *_QUIET, *words],
            cwd=self._folder,
            env=os.environ | {"TMPDIR": str(self._folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._processes.append(process)
        return process
