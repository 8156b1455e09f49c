"""Compiles a snapshot's files from memory, through glslang's library.

A build compiles one source with many sets of macros, and the library spares it the program's
start-up for each. Only a pool's workers do this, since a crash of glslang takes the process along.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Final

from shadir.sources import glslang, languages, libglslang
from shadir.sources.environments import ENVIRONMENTS
from shadir.sources.file_tree import normal
from shadir.sources.options import SourceOptions

# A name that opens the same file as its normal form, and that all versions look for alike.
_PLAIN_NAME: Final = re.compile(r"(?:\.\.?/)*+(?:(?!\.\.?/)[^/\\]+/)*+[^/\\]+")


def compile_in_process(
    path: str, files: Mapping[str, bytes], include_dirs: Sequence[str], options: SourceOptions
) -> tuple[bytes, list[str]] | None:
    """The module and the files that it included, or None if the program must be run."""
    if languages.is_shadertoy(files[path]):
        return None
    stage = options.stage_for(path)
    target = options.target_for(stage)
    has_other_flags = options.debug_info or options.lines or options.entry is not None
    # The program quotes a path without escaping it, and takes a backslash for a slash.
    has_odd_path = any(re.search(r'["\\\r\n]', each) for each in [*files, *include_dirs])
    if has_other_flags or has_odd_path or target not in ENVIRONMENTS or "spv" in target:
        return None
    texts = {os.fsencode(each): text for each, text in files.items()}
    folders = [os.path.dirname(path)]

    def resolve(spelling: bytes, depth: int) -> bytes | None:
        """Beside each file that led here, from the last to the first; and then along `-I`."""
        name = os.fsdecode(spelling)
        del folders[depth:]
        for folder in [*reversed(folders), *include_dirs] if _PLAIN_NAME.fullmatch(name) else ():
            if (found := normal(os.path.join(folder, name))) in files:
                folders.append(os.path.dirname(found))
                return os.fsencode(found)
        return None

    text = texts[os.fsencode(path)]
    glsl = libglslang.GlslSource(text, stage, target, "", options.defines, texts, None)
    compiled = libglslang.compile_glsl(glsl, resolve, glslang.may_name_a_file(text))
    return compiled and (compiled.module, sorted(set(map(os.fsdecode, compiled.included)) - {path}))
