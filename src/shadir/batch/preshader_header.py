"""The preshaders of modules as C functions, and a table in which a program looks them up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from shadir.analysis.preshaders import find_preshader
from shadir.codegen.preshader.c_source import PRELUDE, c_function
from shadir.driver import faults_as_errors
from shadir.errors import UnsupportedError
from shadir.formats.registry import read_shader
from shadir.ir.limits import compiling

_END: Final = """
/* NULL if no module has that name. */
SHADIR_FUNCTION const shadir_preshader *{prefix}_find_preshader(const char *name)
{{
    static const shadir_preshader sorted[] = {{
{rows}    }};
    return shadir_search(sorted, sizeof sorted / sizeof *sorted, name);
}}
"""


class NamedModule(NamedTuple):
    """`literal` is its name as C spells it. The others are identifiers."""

    module: bytes
    literal: str
    function: str
    size: str


def preshader_text(prefix: str, modules: Sequence[NamedModule]) -> Iterator[str]:
    """A module that has no preshader gets a function that does nothing, and a size of 0."""
    yield PRELUDE
    written: dict[bytes, tuple[str, tuple[int, int], int]] = {}
    rows = []
    for each in modules:
        if each.module in written:
            yield f"\n#define {each.function} {written[each.module][0]}\n"
        else:
            text, place, size = _function(each.module, each.function)
            written[each.module] = each.function, place, size
            yield f"\n{text}"
        _, (set, binding), size = written[each.module]
        yield f"enum {{ {each.size} = {size} }};\n"
        rows.append(f"        {{{each.literal}, {set}, {binding}, {size}, {each.function}}},\n")
    yield _END.format(prefix=prefix, rows="".join(rows))


def _function(module: bytes, name: str) -> tuple[str, tuple[int, int], int]:
    with compiling(), faults_as_errors():
        try:
            found = find_preshader(read_shader(module))
        except UnsupportedError:
            found = None  # It was copied unchanged.
        return c_function(found, name), found.place if found else (0, 0), found.size if found else 0
