"""Guards what a command writes against the slips of a command line."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import AbstractContextManager, redirect_stdout

from shadir.errors import UsageError
from shadir.files import read_file, shown
from shadir.sources import formats


def named(word: str) -> str:
    """An argparse type. An unset shell variable must not pass for the default."""
    if not word:
        raise argparse.ArgumentTypeError("it is empty")
    return word


def spare_sources(*outputs: str | None) -> None:
    """Refuse to replace GLSL and the like, which shadir never writes and cannot bring back."""
    for path in outputs:
        if path and (language := formats.language_of(path)) in formats.TRANSLATED:
            content = read_file(path) if os.path.isfile(path) else b""
            if content and not formats.is_spirv(content):
                raise UsageError(f"{shown(path)} holds {language}, and is not written over")


def is_same_file(a: str, b: str) -> bool:
    return os.path.exists(a) and os.path.exists(b) and os.path.samefile(a, b)


def language_for(path: str) -> str:
    """The form that a module is written in under a name."""
    language = formats.language_of(path)
    return language if language in (formats.IR_TEXT, formats.IR_BINARY) else formats.SPIRV


def prints_aside(output: str) -> AbstractContextManager[object]:
    """Goes round a user's code, whose `print` must not end up in a module on standard output."""
    return redirect_stdout(sys.stderr if output == "-" else sys.stdout)
