"""`shadir-worker`, through which the launcher reaches the Python of its own install.

shadir-worker COMMAND ARGUMENT...       run one call in this process
shadir-worker --serve COMMAND SOCKET    serve calls, on the listening socket in descriptor 3
"""

from __future__ import annotations

import gc
import sys
import time
from importlib import import_module
from typing import Final, NoReturn

# What most runs of `-O` import on first use.
_LATE: Final = ["shadir.passes.stages.trim_interface", "shadir.passes.opt.module.capability_needs"]
# The module with the command's `main`, and then those that each runner would otherwise import.
_COMMANDS: Final = {
    "shadir-opt": ["shadir.cli.spirv_opt.main", "shadir.cli.spirv_opt.optimizing", *_LATE],
    "shadir-glslc": ["shadir.cli.glslc.main", "shadir.cli.glslc.optimizing", *_LATE],
}


def start() -> NoReturn:
    gc.disable()
    match sys.argv[1:]:
        case [command, *_] if command in _COMMANDS:
            del sys.argv[0]
            import_module(_COMMANDS[command][0]).start()
        case ["--serve", command, socket_path] if command in _COMMANDS:
            _serve(command, socket_path)
    sys.exit(f"shadir-worker is started by {' and '.join(_COMMANDS)}, and is not run by hand")


def _serve(command: str, socket_path: str) -> NoReturn:
    started = time.time_ns()
    from shadir.cli.worker.freshness import LoadedCode
    from shadir.cli.worker.runner import Runner
    from shadir.cli.worker.supervisor import Supervisor

    modules = [import_module(name) for name in _COMMANDS[command]]
    Supervisor(socket_path, Runner(command, modules[0].main, LoadedCode(started))).serve()
    sys.exit(0)
