"""Whether a module, such as `a.frag.spv`, is up to date with the source beside it.

It may have been compiled with flags that only its owner knows, so differing from what the source
gives here is no fault in it. As in Make, the times of the files decide.
"""

from __future__ import annotations

import os
from typing import Final

from shadir.batch.provenance import OutputOrigin
from shadir.errors import Error, InputError
from shadir.files import read_file, shown
from shadir.sources import languages
from shadir.sources.loader import translate
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import SnapshotCollector

# The header's third word, which tells the compiler's version.
_GENERATOR: Final = slice(8, 12)
# In nanoseconds.
_QUICKEST_COMPILE: Final = 2 * 10**7
_LONGEST_CHECKOUT: Final = 2 * 10**9


class StalenessCheck:
    def __init__(self, options: SourceOptions) -> None:
        self._options = options
        self._collector = SnapshotCollector("")

    def check(self, module: str, source: str, language: str, origin: OutputOrigin | None) -> str:
        """Raise if the module may be outdated. `origin` is given if `opt` wrote it.

        Returns a warning if the order of a checkout explains the times, or else nothing.
        """
        doubt = self._why_stale(module, source, language, origin)
        newer = [] if doubt else self._newer_includes(module, source, language)
        if not (doubt or newer) or self._compiles_to(source, module):
            return ""
        if newer:
            edited = [path for path in newer if origin or not _is_checkout(source, module, path)]
            include = shown((edited or newer)[0])
            doubt = f"it is older than {include}, which its source {shown(source)} includes"
            if not edited:
                return f"{doubt}; taken, as all three were written together"
        raise InputError(
            f"{doubt}; compile it again, delete it to have the source taken,"
            " or name it as IN to have it taken"
        )

    def _why_stale(
        self, module: str, source: str, language: str, origin: OutputOrigin | None
    ) -> str:
        if _time_of(source) > _time_of(module):
            return f"it is older than its source, {shown(source)}"
        # A file that is moved or unpacked into place brings an earlier time with it.
        if origin is not None and not origin.is_made_from(source):
            return f"its source, {shown(source)}, has changed"
        defines = self._options.defines if language in languages.PREPROCESSED else []
        if defines and (origin is None or origin.defines != defines):
            return f"-D is for its source, {shown(source)}, and cannot change it"
        if flag := _flag_that_changes(language, self._options):
            return f"{flag} is for its source, {shown(source)}, and cannot change it"
        return ""

    def _newer_includes(self, module: str, source: str, language: str) -> list[str]:
        if language not in languages.PREPROCESSED:
            return []
        includes, written = self._collector.includes_of(source, self._options), _time_of(module)
        return [path for path in includes if _time_of(path) > written]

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


def _flag_that_changes(language: str, options: SourceOptions) -> str | None:
    """One that was given, and of which a module does not tell whether it was made with it."""
    flags = {
        "-g": options.debug_info and language in languages.THROUGH_GLSLANG,
        "--shift": options.shifts and language == languages.HLSL,
        "--compiler": options.compiler and language in languages.PREPROCESSED,
        "--compiler-flags": options.compiler_flags and language in languages.PREPROCESSED,
    }
    return next((flag for flag, applies in flags.items() if applies), None)


def _is_checkout(source: str, module: str, include: str) -> bool:
    """A checkout writes a module right after its source, but an included file at any point.

    One that it wrote later is known by a short delay, and by the files that followed it into its
    folder.
    """
    written, included = _time_of(module), _time_of(include)
    return (
        written - _time_of(source) < _QUICKEST_COMPILE
        and included - written < _LONGEST_CHECKOUT
        and _time_of(os.path.dirname(include) or os.curdir) >= included
    )


def _time_of(path: str) -> int:
    return os.stat(path).st_mtime_ns
