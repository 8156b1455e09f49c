"""Runs LLVM in a child process, since its GPU back ends end the process at what they cannot do."""

from __future__ import annotations

import marshal
import subprocess
import sys
from pathlib import Path
from typing import Final

from shadir.errors import UnsupportedError
from shadir.extras import needing

_CHILD: Final = Path(__file__).with_name("child.py")


def compile_isolated(
    text: str, triple: str, cpu: str, features: str, options: tuple[str, ...], with_object: bool
) -> tuple[str, str, bytes]:
    """A module after all of LLVM's optimisations, its assembly and, if wanted, its object file."""
    with needing("native", "compiling for a GPU"):
        import llvmlite
    folder = str(Path(llvmlite.__file__).parent.parent)
    request = marshal.dumps((folder, text, triple, cpu, features, options, with_object))
    command = [sys.executable, "-I", "-S", str(_CHILD)]
    done = subprocess.run(command, input=request, capture_output=True, check=False)
    if done.returncode:
        reason = _reason(done.stderr.decode(errors="replace")) or f"status {done.returncode}"
        raise UnsupportedError(f"cannot compile for {cpu}: LLVM failed: {reason}")
    llvm, assembly, code = marshal.loads(done.stdout)
    return llvm, assembly, code


def _reason(output: str) -> str:
    lines = output.strip().splitlines()
    return next((line for line in lines if "error" in line.lower()), "".join(lines[:1]))
