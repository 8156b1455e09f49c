"""The table of flags as `--help` shows it, and as docs/spirv-opt.md does.

`python -m shadir.cli.spirv_opt.manual docs/spirv-opt.md` brings that page up to date.
"""

from __future__ import annotations

import sys
import textwrap
from typing import Final

from shadir.cli.spirv_opt.flags import FLAGS, OPTIMISES, OPTION, REFUSED, TRANSFORMS, Flag
from shadir.files import read_file, write_file

_USAGE: Final = """\
usage: shadir-opt [FLAG...] [IN] -o OUT

Optimise a SPIR-V module, with the command line of spirv-opt. With no IN, or with -,
it reads standard input; with -o - it writes standard output."""
_TITLES: Final = {
    OPTION: "Options",
    OPTIMISES: "Flags that only optimise",
    TRANSFORMS: "Flags that change meaning or interface",
    REFUSED: "Flags that are refused",
}
_MARKER: Final = "<!-- The rest is made by `python -m shadir.cli.spirv_opt.manual THIS_FILE`. -->\n"


def help_text() -> str:
    lines = [_USAGE]
    for kind, title in _TITLES.items():
        lines.append(f"\n{title}:")
        for flag in _of_kind(kind):
            lines.append(f"  {_spelling(flag)}")
            lines.append(textwrap.indent(textwrap.fill(_effect(flag), 72), " " * 8))
    return "\n".join(lines)


def with_tables(page: str) -> str:
    lines = [page.partition(_MARKER)[0] + _MARKER.rstrip()]
    for kind, title in _TITLES.items():
        heading = "Why it cannot be ignored" if kind == REFUSED else "In shadir"
        lines += ["", f"## {title}", "", f"| Flag | {heading} |", "| --- | --- |"]
        for flag in _of_kind(kind):
            cells = [f"`{_spelling(flag)}`", _effect(flag)]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _of_kind(kind: str) -> list[Flag]:
    return [flag for flag in FLAGS.values() if flag.kind == kind]


def _spelling(flag: Flag) -> str:
    return flag.name + (flag.syntax.spelling if flag.syntax else "")


def _effect(flag: Flag) -> str:
    passes = flag.passes and f"`{flag.passes.format('...')}`"
    return "; ".join(filter(None, ["only a warning" if flag.warns else passes, flag.note]))


if __name__ == "__main__":
    write_file(sys.argv[1], with_tables(read_file(sys.argv[1]).decode()).encode())
