"""The source text that a module carries, and the line of it that an instruction came from.

Files that a module only names are never opened: the page must hold nothing but the module.
"""

from __future__ import annotations

import re
from typing import Final

from shadir.grammar import spv
from shadir.ir.debug import Location
from shadir.ir.shader import Shader
from shadir.ir.strings import string_text
from shadir.ir.values import HOLE, Constant, Value

_LINE_DIRECTIVE: Final = re.compile(r'\s*#\s*line\s+([0-9]{1,9})(?:\s+"(.*)")?')
# What glslang puts ahead of the text in a module too old for `OpModuleProcessed`.
_PREAMBLE: Final = re.compile(r"\A(?:// OpModuleProcessed .*\n)+#line 1\n")

# A file's name, and a line of it.
Place = tuple[str, int]


def source_files(shader: Shader) -> dict[str, dict[int, str]]:
    """For each file, its lines by number. The file that was compiled comes first."""
    pieces: list[tuple[str, list[str]]] = []
    for each in shader.debug:
        opcode, strings = each.op.opcode, [_string_of(operand) for operand in each.operands]
        if each.op.extended_set:
            if opcode == spv.DebugInfo.DebugSource and strings:
                pieces.append((strings[0], strings[1:]))
            elif opcode == spv.DebugInfo.DebugSourceContinued and pieces:
                pieces[-1][1].extend(strings)
        elif opcode == spv.Op.Source and HOLE in each.literals:
            text = string_text(each.literals[each.literals.index(HOLE) + 1 :])
            pieces.append((strings[0], [text]))
        elif opcode == spv.Op.SourceContinued and pieces:
            pieces[-1][1].append(string_text(each.literals))
    files: dict[str, dict[int, str]] = {}
    for name, parts in pieces:
        _add_lines(files, name, "".join(parts))
    compiled = _compiled_files(shader)
    names = sorted(files, key=lambda name: name not in compiled)
    return {name: dict(sorted(files[name].items())) for name in names}


def files_of_text(name: str, text: str) -> dict[str, dict[int, str]]:
    """As `source_files`, for a source that its compiler left out of the module."""
    files: dict[str, dict[int, str]] = {}
    _add_lines(files, name, text)
    return files


def place_of(loc: Location | None) -> Place | None:
    if loc is None:
        return None
    if loc.file is not None:
        return _string_of(loc.file), loc.line
    if len(loc.span) > 1 and loc.span[0].operands and isinstance(loc.span[1], Constant):
        return _string_of(loc.span[0].operands[0]), loc.span[1].bits
    return None


def _compiled_files(shader: Shader) -> set[str]:
    """Those of the compilation units. glslang may describe an included file ahead of them."""

    def is_a(value: Value, opcode: int) -> bool:
        return bool(value.op.extended_set and value.operands) and value.op.opcode == opcode

    units = [each for each in shader.debug if is_a(each, spv.DebugInfo.DebugCompilationUnit)]
    sources = [
        each for unit in units for each in unit.operands if is_a(each, spv.DebugInfo.DebugSource)
    ]
    return {_string_of(source.operands[0]) for source in sources}


def _string_of(value: Value) -> str:
    is_string = value.op.opcode == spv.Op.String and not value.op.extended_set
    return string_text(value.literals) if is_string else ""


def _add_lines(files: dict[str, dict[int, str]], name: str, text: str) -> None:
    """Locations count lines as `#line` tells them to."""
    text, number = _PREAMBLE.sub("", text).rstrip("\r\n"), 1
    for line in re.split(r"\r\n?|\n", text) if text else ():
        if directive := _LINE_DIRECTIVE.match(line):
            name, number = directive[2] or name, int(directive[1])
        else:
            files.setdefault(name, {}).setdefault(number, line)
            number += 1
