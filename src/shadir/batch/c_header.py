"""A C header that holds modules, and a table in which a program looks them up by name."""

from __future__ import annotations

import os
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Final

from shadir.errors import InputError, UsageError
from shadir.files import OutputKind, shown

Modules = Iterable[tuple[str, bytes]]

_SUFFIXES: Final = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl")
_BANNER: Final = b"/* SPIR-V modules, written by shadir. Edits will be lost. */"
_BANNER_OF_PRESHADERS: Final = b"/* Preshaders, written by shadir. Edits will be lost. */"
# With no suffix of its own, as most files named .h are written by hand.
_KIND: Final = OutputKind(
    "a generated header", is_own=lambda start: start.startswith((_BANNER, _BANNER_OF_PRESHADERS))
)
_BIG_END_FIRST: Final = b"\x07\x23"
_BYTES_A_LINE: Final = 32

_START: Final = """
#ifndef {guard}
#define {guard}

#include <stddef.h>
#include <stdint.h>
#include <string.h>
"""
_END: Final = """
typedef struct {prefix}_module {{
    const char *name;
    const uint32_t *code;
    size_t size; /* In bytes. */
}} {prefix}_module;

enum {{ {prefix}_count = {count} }};

/* Sorted by name. */
static const {prefix}_module {prefix}_modules[{prefix}_count] = {{
{rows}}};

/* NULL if no module has that name. */
static inline const {prefix}_module *{prefix}_find(const char *name)
{{
    size_t low = 0, high = {prefix}_count;
    while (low < high) {{
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, {prefix}_modules[middle].name);
        if (order == 0)
            return &{prefix}_modules[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }}
    return NULL;
}}

#endif
"""


class CHeader:
    """Making it refuses a path that it must not write, so that no work is done for nothing."""

    def __init__(self, path: str) -> None:
        if not path.lower().endswith(_SUFFIXES):
            raise UsageError(f"--header: {shown(path)} must end in one of {' '.join(_SUFFIXES)}")
        _KIND.check(path)
        self.path = path
        self._stem = _identifier(os.path.splitext(os.path.basename(path))[0])
        self._prefix = self._stem if self._stem[:1].isalpha() else _identifier(f"spv_{self._stem}")

    def write(self, modules: Modules, unless_same: bool = False, preshaders: bool = False) -> None:
        """There is at least one module. With `preshaders`, the functions for those follow."""
        by_name = self._by_name(modules)
        pieces = [*self._pieces(by_name), *(self._preshaders(by_name) if preshaders else ())]
        text = _BANNER + "".join(pieces).encode()
        if not (unless_same and self._holds(text)):
            _KIND.write(self.path, text)

    def write_preshaders(self, modules: Modules) -> None:
        """Without the modules themselves."""
        text = "".join(self._preshaders(self._by_name(modules)))
        _KIND.write(self.path, _BANNER_OF_PRESHADERS + text.encode())

    def _by_name(self, modules: Modules) -> dict[bytes, bytes]:
        by_name: dict[bytes, bytes] = {}
        for name, module in modules:
            if by_name.setdefault(os.fsencode(name), module) != module:
                raise InputError(f"{shown(self.path)}: two modules have the name {name!r}")
        return dict(sorted(by_name.items()))

    def _holds(self, text: bytes) -> bool:
        if not os.path.isfile(self.path) or os.path.getsize(self.path) != len(text):
            return False
        with open(self.path, "rb") as file:
            return file.read() == text

    def _guard(self, modules: dict[bytes, bytes]) -> str:
        """Two headers of one name must not hide each other, as they would with the same guard."""
        digest = sha256(repr([(name, sha256(modules[name]).digest()) for name in modules]).encode())
        return f"{self._prefix.upper()}_{digest.hexdigest()[:16].upper()}"

    def _preshaders(self, modules: dict[bytes, bytes]) -> Iterator[str]:
        from shadir.batch.preshader_header import NamedModule, preshader_text

        literals = [f'"{_escaped(name)}"' for name in modules]
        symbols = [self._symbols(modules, kind) for kind in ("fill", "size")]
        yield "\n#ifndef {0}\n#define {0}\n".format(f"{self._guard(modules)}_PRESHADERS")
        yield from preshader_text(
            self._prefix, [*map(NamedModule, modules.values(), literals, *symbols)]
        )
        yield "\n#endif\n"

    def _pieces(self, modules: dict[bytes, bytes]) -> Iterator[str]:
        yield _START.format(guard=self._guard(modules))
        first_arrays: dict[bytes, str] = {}
        rows = []
        for (name, module), symbol in zip(modules.items(), self._symbols(modules), strict=True):
            first = first_arrays.setdefault(module, symbol)
            if first == symbol:
                yield f"\nstatic const uint32_t {symbol}[] = {{\n{_words(module)}}};\n"
            else:
                yield f"\n#define {symbol} {first}\n"
            rows.append(f'    {{"{_escaped(name)}", {symbol}, sizeof {symbol}}},\n')
        yield _END.format(prefix=self._prefix, count=len(rows), rows="".join(rows))

    def _symbols(self, names: Iterable[bytes], kind: str = "spv") -> list[str]:
        """Names that would share one all get a hash, so that none comes to mean another module."""
        wanted = {name: self._symbol(os.fsdecode(name), kind) for name in names}
        counts = Counter(wanted.values())
        symbols = []
        for name, symbol in wanted.items():
            while counts[symbol] > 1:
                symbol += f"_{sha256(name).hexdigest()[:8]}"
                counts[symbol] += 1
            symbols.append(symbol)
        return symbols

    def _symbol(self, name: str, kind: str) -> str:
        """With its kind in it, it is no keyword and none of the header's other names."""
        own = _identifier(name.removesuffix(".spv"))
        return f"{self._prefix}_{kind}" + ("" if own in ("", self._stem) else f"_{own}")


def _identifier(text: str) -> str:
    """It may start with a digit. C++ reserves two underscores together."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))


def _escaped(name: bytes) -> str:
    """In octal, where an escape ends after three digits."""
    return re.sub(rb"[^\w ./=,+-]", lambda found: b"\\%03o" % found[0][0], name).decode()


def _words(module: bytes) -> str:
    words = array("I", module)
    if not module.startswith(_BIG_END_FIRST):
        words.byteswap()
    data = words.tobytes()
    lines = (data[at : at + _BYTES_A_LINE] for at in range(0, len(data), _BYTES_A_LINE))
    return "".join([f"    0x{line.hex(',', 4).replace(',', ', 0x')},\n" for line in lines])
