"""What the commands that write a file have in common."""

from __future__ import annotations

import argparse
import sys
from contextlib import AbstractContextManager, redirect_stdout


def named(word: str) -> str:
    """An argparse type. An unset shell variable must not pass for the default."""
    if not word:
        raise argparse.ArgumentTypeError("it is empty")
    return word


def redirect_prints(output: str) -> AbstractContextManager[object]:
    """Wraps a user's code, whose `print` must not end up in a module on standard output."""
    return redirect_stdout(sys.stderr if output == "-" else sys.stdout)
