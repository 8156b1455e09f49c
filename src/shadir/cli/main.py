"""Chooses a command, runs it, and turns whatever ends it into a line and an exit status.

A command is a row of `COMMANDS` and a module of that name in this package, which is imported only
when the command is chosen. The module has two functions:

    add_arguments(parser: argparse.ArgumentParser) -> None
    run(arguments: argparse.Namespace) -> int        the exit status

To fail, `run` raises a `shadir.Error` whose message names the file.
"""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Final, NoReturn

import shadir
from shadir.cli import console
from shadir.cli.process import live
from shadir.errors import as_error

COMMANDS: Final = {
    "opt": "optimise a shader, or a folder of them",
    "link": "optimise the stages of one pipeline together",
    "build": "build every permutation that a manifest lists",
    "check": "look for a difference between two shaders, or two folders",
    "reduce": "shrink a shader while a command still succeeds on it",
    "run": "run a shader on the CPU",
    "explain": "write a page that shows what each pass did",
    "stats": "count what shaders hold, or compare two sets of them",
    "reflect": "show a shader's entry points, bindings and layouts",
    "print": "show a shader as IR text",
    "passes": "list the passes and their options",
    "prove": "prove your algebraic rules",
}


def start() -> NoReturn:
    live(main)


def main(words: Sequence[str]) -> int:
    arguments = argparse.Namespace()
    try:
        status = _dispatch(list(words), arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return console.PIPE_CLOSED
    except KeyboardInterrupt:
        console.error("interrupted")
        return console.INTERRUPTED
    except Exception as error:
        failure = as_error(error)
        console.error(str(failure))
        status = console.status_of(failure)
    if status == console.FAULT:
        from shadir.cli.advice import how_to_reduce

        console.error(how_to_reduce(words, arguments))
    return status


def _dispatch(words: list[str], arguments: argparse.Namespace) -> int:
    if not words or words[0] not in COMMANDS:
        return _without_command(words)
    name = words[0]
    command = import_module(f"shadir.cli.{name}")
    if not gc.isenabled():
        # As `start` left it. What the imports made is here to stay.
        gc.freeze()
        gc.enable()
    summary = COMMANDS[name]
    parser = _Parser(f"shadir {name}", f"{summary[0].upper()}{summary[1:]}.")
    command.add_arguments(parser)
    status: int = command.run(parser.parse_args(words[1:], arguments))
    return status


def _without_command(words: list[str]) -> int:
    parser = _Parser("shadir", "A shader compiler: SPIR-V in, better SPIR-V out.")
    parser.add_argument("--version", action="store_true", help="show the version and the build")
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", parser_class=argparse.ArgumentParser
    )
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if not parser.parse_args(words).version:
        parser.print_help(sys.stderr)
        return console.BAD_INPUT
    print(f"shadir {shadir.__version__} ({build_in_use()} build)")
    return 0


def build_in_use() -> str:
    from shadir.ir import values

    return "interpreted" if values.__file__.endswith(".py") else "compiled"


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        super().__init__(
            prog,
            description=description,
            # An abbreviation that works today would break when a flag is added.
            allow_abbrev=False,
            # To learn the terminal's width argparse would import shutil, on every run.
            formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
        )

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # While a failure to write the help can still be told.
        super().exit(status, message)

    def error(self, message: str) -> NoReturn:
        raise shadir.UsageError(f"{message}; see `{self.prog} --help`")
