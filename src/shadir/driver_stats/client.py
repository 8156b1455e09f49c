"""Talks to the driver's process, so that a crash or a hang in the driver costs one module."""

from __future__ import annotations

import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, Final

from shadir.driver_stats import chips
from shadir.driver_stats.figures import DriverReport
from shadir.errors import Error, UsageError

TIMEOUT: Final = 120

_SERVER: Final = "shadir.driver_stats.server"
_START_SECONDS: Final = 60.0
# Pipelines that never run do not belong in the user's cache.
_NO_CACHE: Final = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}
# RADV says this of every null device.
_NOISE: Final = "not a conformant Vulkan implementation"


class DriverLost(Error):
    """The driver crashed, or took too long."""


class Driver:
    """The compiler of the machine's GPU, or RADV's for an AMD `chip` such as "navi21".

    `name` tells the device and the driver's version. A worker process may get a copy, by a fork or
    a pickle, and the copy then starts a process of its own.
    """

    def __init__(self, chip: str | None = None, timeout: float = TIMEOUT) -> None:
        if find_spec("vulkan") is None:
            raise UsageError("a driver's figures need the extra shadir[vulkan]")
        server = _open_gpu() if chip is None else _open_chip(chip)
        self.name, self._variables, self._timeout = server.device, server.variables, timeout
        self._servers = {os.getpid(): server}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_servers": {}}

    def compile(self, spirv: bytes, with_assembly: bool = False) -> DriverReport:
        """`UnsupportedError` means that the device, or any pipeline of ours, cannot hold it."""
        process = os.getpid()
        if process not in self._servers:
            self._servers[process] = _Server(self._variables)
        try:
            compiled: DriverReport = self._servers[process].ask(
                (spirv, with_assembly), self._timeout
            )
        except DriverLost:
            self.close()
            raise
        return compiled

    def printed(self) -> str:
        """All that the driver and its layers have printed since its process last started."""
        server = self._servers.get(os.getpid())
        return server.printed() if server else ""

    def close(self) -> None:
        if server := self._servers.pop(os.getpid(), None):
            server.close()


def _open_gpu() -> _Server:
    try:
        return _Server({})
    except Error as error:
        advice = "with no such GPU, name an AMD chip, as in --chip navi21"
        raise UsageError(f"no driver can report figures: {error}; {advice}") from error


def _open_chip(chip: str) -> _Server:
    if not re.fullmatch(r"\w+", chip):
        raise UsageError(f"expected the name of an AMD chip, such as navi21, not {chip!r}")
    if sys.platform != "linux":
        raise UsageError("compiling for a named chip needs RADV, which runs only on Linux")
    reasons = []
    for variables in chips.environments_for(chip):
        try:
            server = _Server(variables)
        except Error as error:
            reasons.append(str(error))
            continue
        # A driver that ignores the variables opens the real GPU.
        if chip.lower() in re.findall(r"\w+", server.device.lower()):
            return server
        reasons.append(f"it opened {server.device}")
        server.close()
    if chips.find_shim() is None:
        reasons.append(f"a recent Mesa also needs {chips.SHIM} (Debian's mesa-drm-shim)")
    raise UsageError(f"RADV cannot compile for {chip}: {'; '.join(reasons)}")


class _Server:
    def __init__(self, variables: dict[str, str]) -> None:
        self.variables = variables
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", _SERVER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | _NO_CACHE | variables | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        try:
            self.device: str = self.ask(None, _START_SECONDS)
        except BaseException:
            self.close()
            raise

    def ask(self, request: object, timeout: float) -> Any:
        """The next reply, after sending a request if there is one."""
        process, start = self._process, self._log.tell()
        assert process.stdin is not None
        assert process.stdout is not None
        expired = threading.Event()

        def stop() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(timeout, stop)
        timer.start()
        try:
            if request is not None:
                pickle.dump(request, process.stdin)
                process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = None
        finally:
            timer.cancel()
        if expired.is_set():
            raise DriverLost(f"the driver was stopped after {timeout:g} s; see --timeout")
        if reply is None:
            raise DriverLost(f"the driver's process died{self._last_words(start)}")
        if isinstance(reply, Error):
            raise reply
        return reply

    def printed(self, start: int = 0) -> str:
        self._log.seek(start)
        return self._log.read().decode(errors="replace")

    def _last_words(self, start: int) -> str:
        lines = [line.strip() for line in self.printed(start).splitlines() if _NOISE not in line]
        return "".join(f": {line}" for line in list(filter(None, lines))[-1:])

    def close(self) -> None:
        self._process.kill()
        # Leaving closes the pipes, and waits.
        with suppress(OSError), self._process, self._log:
            pass
