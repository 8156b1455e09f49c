"""Asks ptxas, NVIDIA's assembler, what a kernel needs. PTX itself has only virtual registers."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from shadir.errors import Error
from shadir.sources.tools import lines_of, refusal, run_tool, temporary_folder

# Each figure, and where `ptxas --verbose` reports it.
_FIGURES: Final = {
    "registers": r"Used (\d+) registers",
    "spill_store_bytes": r"(\d+) bytes spill stores",
    "spill_load_bytes": r"(\d+) bytes spill loads",
    "stack_bytes": r"(\d+) bytes stack frame",
}


def find_ptxas() -> str | None:
    """On PATH, or else in one of NVIDIA's Python packages."""
    package = find_spec("nvidia")
    roots = [] if package is None else package.submodule_search_locations or []
    folders = [str(Path(root, each, "bin")) for root in roots for each in ("cu13", "cuda_nvcc")]
    return shutil.which("ptxas", path=os.pathsep.join([*os.get_exec_path(), *folders]))


def resource_usage(ptxas: str, ptx: bytes, target: str) -> dict[str, int]:
    """Assemble one kernel, and give its figures."""
    with temporary_folder() as folder:
        Path(folder, "kernel.ptx").write_bytes(ptx)
        command = [ptxas, "--verbose", f"--gpu-name={target}", "kernel.ptx", "-o", "kernel.cubin"]
        done = run_tool(command, b"", subprocess.STDOUT, folder)
    if done.returncode != 0:
        raise Error(refusal("ptxas", done.returncode, lines_of(done.stdout)))
    printed = done.stdout.decode(errors="replace")
    found = {name: re.search(pattern, printed) for name, pattern in _FIGURES.items()}
    return {name: int(match[1]) for name, match in found.items() if match}
