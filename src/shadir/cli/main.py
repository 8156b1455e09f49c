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
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Final, NoReturn

import shadir
from shadir.cli import console
from shadir.cli.process import run_process
from shadir.errors import as_error

COMMANDS: Final = {
    "opt": "optimise a shader, or a folder of them",
    "link": "optimise the stages of one pipeline together",
    "build": "build every permutation that a manifest lists",
    "preshader": "write the C or the compute shader that fills a preshader's block",
    "check": "test two shaders, or two folders, for a difference",
    "reduce": "shrink a shader while a command still succeeds on it",
    "run": "run a shader on the CPU",
    "debug": "write a page that steps through one pixel or invocation",
    "profile": "estimate a shader's cost by line and by function",
    "compile": "compile a compute shader for an NVIDIA or AMD GPU",
    "explain": "write a page that shows what each pass did",
    "stats": "count what shaders hold, or compare two sets of them",
    "reflect": "show a shader's entry points, bindings and layouts",
    "print": "show a shader as IR text",
    "passes": "list the passes and their options",
    "prove": "prove your algebraic rules",
}


def start() -> NoReturn:
    run_process(main)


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
        from shadir.cli.bug_report import how_to_reduce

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
    from shadir.ir.limits import deep_recursion

    with deep_recursion():
        status: int = command.run(parser.parse_args(_joined(words[1:]), arguments))
    return status


def _joined(words: list[str]) -> list[str]:
    """argparse would take the value of `--compiler-flags` for a flag of ours."""
    rest = iter(words)
    return [f"{word}={next(rest, '')}" if word == "--compiler-flags" else word for word in rest]


def _without_command(words: list[str]) -> int:
    """Not through argparse, whose help imports more than Python itself takes to start."""
    if not words:
        sys.stderr.write(_help())
        return console.BAD_INPUT
    if words[0] in ("-h", "--help", "help"):
        sys.stdout.write(_help())
    elif words == ["--version"]:
        print(f"shadir {shadir.__version__} ({build_in_use()} build)")
    elif words == ["--cmake-dir"]:
        print(os.path.join(shadir.__path__[0], "cmake"))
    else:
        what = " ".join(words) if words[0].startswith("-") else words[0]
        raise shadir.UsageError(f"there is no command {what!r}; {_hint(words)}")
    return 0


def _hint(words: list[str]) -> str:
    from difflib import get_close_matches

    meant = get_close_matches(words[0], COMMANDS, 1, cutoff=0.5)
    if meant:
        return f"did you mean '{meant[0]}'?"
    return "to optimise, start with `shadir opt`" if "-o" in words else "see `shadir --help`"


def _help() -> str:
    commands = "".join(f"  {name:12}{summary}\n" for name, summary in COMMANDS.items())
    return f"""\
usage: shadir [-h] [--version] [--cmake-dir] COMMAND ...

A shader compiler: SPIR-V in, better SPIR-V out.

options:
  -h, --help   show this help message and exit; a command takes it too
  --version    show the version and the build
  --cmake-dir  show the folder of shadir's CMake package

commands:
{commands}"""


def build_in_use() -> str:
    from shadir.ir import values

    return "interpreted" if values.__file__.endswith(".py") else "compiled"


class _StoreOnce(argparse.Action):
    """Refuses a second, different value for a flag, where argparse would drop the first."""

    _given = False

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if self._given and getattr(namespace, self.dest) != values:
            raise argparse.ArgumentError(self, "it is given twice, with different values")
        self._given = True
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        super().__init__(
            prog,
            description=description,
            # An abbreviation that works today would break when a flag is added.
            allow_abbrev=False,
            # To learn the terminal's width argparse would import shutil, on every run.
            formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
            add_help=False,
        )
        self.register("action", None, _StoreOnce)
        self._operands = self.add_argument_group("positional arguments")
        self._flags = self.add_argument_group("options")
        self.add_argument("-h", "--help", action="help", help="show this help message and exit")

    def add_argument(self, *names: str, **details: Any) -> argparse.Action:
        """Through a group. The parser itself would make a formatter, a slow import in 3.14."""
        group = self._flags if names[0].startswith("-") else self._operands
        return group.add_argument(*names, **details)

    def add_mutually_exclusive_group(self, **details: Any) -> argparse._MutuallyExclusiveGroup:
        return self._flags.add_mutually_exclusive_group(**details)

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # While a failure to write the help can still be reported.
        super().exit(status, message)

    def error(self, message: str) -> NoReturn:
        raise shadir.UsageError(f"{message}; see `{self.prog} --help`")
