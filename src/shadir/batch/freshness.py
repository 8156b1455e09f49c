"""Whether a module, such as `a.frag.spv`, may stand for the source that lies beside it.

It may have been compiled with flags that only its owner knows, so differing from what the source
gives here is no fault in it. As in Make, the times of the files decide.
"""

from __future__ import annotations

import os
from typing import Final

from shadir.batch.provenance import Origin
from shadir.errors import Error, InputError
from shadir.files import read_file, shown
from shadir.sources import formats
from shadir.sources.loader import translate
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import Collector

# The header's third word, which tells the compiler's version.
_GENERATOR: Final = slice(8, 12)
_CHECKOUT_NANOSECONDS: Final = 2 * 10**9


class Freshness:
    def __init__(self, options: SourceOptions) -> None:
        self._options = options
        self._collector = Collector("")

    def check(self, module: str, source: str, language: str, origin: Origin | None) -> None:
        """Raise if the module may be outdated. `origin` is given if `opt` wrote it."""
        doubt = self._doubt(module, source, language, origin)
        if doubt and not self._compiles_to(source, module):
            raise InputError(
                f"{doubt}; compile it again, delete it to have the source taken,"
                " or name it as IN to have it taken"
            )

    def _doubt(self, module: str, source: str, language: str, origin: Origin | None) -> str:
        written = os.stat(module).st_mtime_ns
        if os.stat(source).st_mtime_ns > written:
            return f"it is older than its source, {shown(source)}"
        if language not in formats.PREPROCESSED:
            return ""
        defines = self._options.defines
        if defines and (origin is None or origin.defines != defines):
            return f"-D is for its source, {shown(source)}, and cannot change it"
        for path in self._collector.includes_of(source, self._options):
            if _is_edited_since(path, written):
                return f"it is older than {shown(path)}, which its source {shown(source)} includes"
        return ""

    def _compiles_to(self, source: str, module: str) -> bool:
        """Copying a folder, or editing a comment, changes the times and nothing else."""
        try:
            form = translate(source, read_file(source), self._options, lambda remark: None)
        except Error:
            return False
        if isinstance(form, str):
            return False
        compiled, found = bytearray(form), bytearray(read_file(module))
        del compiled[_GENERATOR], found[_GENERATOR]
        return compiled == found


def _is_edited_since(include: str, written: int) -> bool:
    """A checkout writes a source ahead of its module, but an included file at any point.

    One that it wrote later is known by a short delay, and by the files that followed it into its
    folder.
    """
    changed = os.stat(include).st_mtime_ns
    if changed <= written:
        return False
    is_followed = os.stat(os.path.dirname(include) or os.curdir).st_mtime_ns >= changed
    return not (is_followed and changed - written < _CHECKOUT_NANOSECONDS)
