"""Compiles text as if it were saved at some path, which need not exist.

Its includes are found from there, and messages and debug information give that name. So a caller
may also wrap a real file in more code, and keep its lines by `#line 1`.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from shadir.errors import InputError
from shadir.files import write_file
from shadir.sources.loader import compile_as_saved
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import SnapshotCollector
from shadir.sources.tools import temporary_folder


def compile_text(
    content: bytes, path: str, language: str, options: SourceOptions, warn: Callable[[str], object]
) -> bytes:
    """With `content` bound, this is a `loader.Compiler`."""
    if not options.is_customised:
        snapshot = SnapshotCollector("").take_text(path, content, options)
        return snapshot.compile_copy([], language, options, warn)
    # The user's words may name files, so the compiler must run here, and not in a copy.
    options = options.replace([os.path.dirname(path), *options.include_dirs], options.defines)
    with temporary_folder() as folder:
        saved = os.path.join(folder, os.path.basename(path))
        write_file(saved, content)
        try:
            return compile_as_saved(
                saved, language, options, lambda s: warn(s.replace(saved, path))
            )
        except InputError as error:
            raise InputError(str(error).replace(saved, path)) from error
