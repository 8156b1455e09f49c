"""Reads a command line as spirv-opt does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final

from shadir.cli.spirv_opt.flags import ALIASES, FLAGS, OPTION, REFUSED, Flag
from shadir.errors import InputError, UsageError
from shadir.files import read_file, shown

STREAM: Final = "-"
_STOPPERS: Final = ("-h", "--help", "--version")


class Request:
    """What a command line asks for. Reading stops at `--help` or `--version`."""

    def __init__(self, words: Iterable[str]) -> None:
        self.input: str | None = None
        self.output: str | None = None
        # An option holds wherever it stands, and its last value counts.
        self.options: dict[str, str] = {}
        # The other flags with their values, in the order in which they act.
        self.actions: list[tuple[Flag, str]] = []
        self._read(iter(words), in_config=False)

    def _read(self, words: Iterator[str], in_config: bool) -> None:
        actions = []
        for word in words:
            if word == "-o":
                if (path := next(words, None)) is None or self.output is not None:
                    raise UsageError("-o takes the name of a file, and may be given once")
                self.output = path
            elif word == STREAM or not word.startswith("-"):
                if self.input is not None:
                    both = f"{shown(self.input)}, {shown(word)}"
                    raise UsageError(f"there is more than one input: {both}")
                self.input = word
            else:
                flag, value = _read_flag(word, words)
                if flag.kind != OPTION:
                    actions.append((flag, value))
                elif flag.name == "-Oconfig":
                    self._read_config(value, in_config)
                else:
                    self.options[flag.name] = value
            if any(name in self.options for name in _STOPPERS):
                return
        # So the passes of a file precede all those of the command line, as they do in spirv-opt.
        self.actions += actions

    def _read_config(self, path: str, in_config: bool) -> None:
        if in_config:
            raise UsageError("-Oconfig cannot appear in a file that -Oconfig names")
        try:
            lines = read_file(path).decode("utf-8-sig").splitlines()
            kept = [line for line in lines if not line.lstrip().startswith("#")]
            self._read(iter(" ".join(kept).split()), in_config=True)
        except UnicodeDecodeError as error:
            raise UsageError(f"{shown(path)}: this is not UTF-8 text") from error
        except (InputError, UsageError) as error:
            raise UsageError(f"{shown(path)}: {error}") from error


def _read_flag(word: str, rest: Iterator[str]) -> tuple[Flag, str]:
    name, equals, text = word.partition("=")
    flag = FLAGS.get(ALIASES.get(name, name))
    if flag is None:
        from shadir.passes.manager.pass_list import unknown

        raise unknown("flag", name, FLAGS, "`shadir-opt --help` lists them")
    if flag.kind == REFUSED:
        raise UsageError(f"{name} is not implemented, and cannot be ignored: {flag.note}")
    syntax = flag.syntax
    if syntax is None and equals:
        raise UsageError(f"{name} takes no value")
    if syntax is None or (syntax.optional and not text):
        return flag, ""
    if syntax.detached and not equals:
        text = next(rest, "")
    try:
        return flag, syntax.read(text)
    except ValueError:
        raise UsageError(f"{name}{syntax.spelling} takes {syntax.wanted}, not {text!r}") from None
