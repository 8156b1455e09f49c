"""A conservative dependency scan: every file that a source may include, without preprocessing.

Comments and dead branches count, and text that could reach a file by other means is flagged.
"""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Final

_CONTINUATION: Final = re.compile(rb"\\[ \t]*+(?:\r\n?|\n)")
_GAP: Final = rb"(?:[ \t\f\v]|/\*[^*]*+\*++(?:[^/*][^*]*+\*++)*+/)"
_VERB: Final = rb"(?:include(?:_next)?|import)"
# Only a look ahead, so that a match in a comment cannot swallow a real one.
_INCLUDE: Final = re.compile(
    rb"""%s(?=(?:%s|\()*+(?:"([^"\n\0]{1,1024})"|<([^>\n\0]{1,1024})>))""" % (_VERB, _GAP)
)
_DIRECTIVE: Final = rb"(?:#|%%:)%s*+" % _GAP
# The first underscore of an operator, unless the code only asks whether there is such an operator.
_USED: Final = rb"_(?<!def _)(?<!defined _)(?<!defined\(_)"
_UNPREDICTABLE: Final = re.compile(
    b"|".join(
        [
            # A file that a macro names.
            rb"%s%s\b(?!%s*+[\"<])" % (_DIRECTIVE, _VERB, _GAP),
            rb"%s_has_%s\b(?!(?:%s|\()*+[\"<])" % (_USED, _VERB, _GAP),
            # Other ways to read a file.
            rb"%sembed\b|__has_embed|(?:GCC|clang)%s++dependency" % (_DIRECTIVE, _GAP),
            # Trigraphs, which can spell any of those.
            rb"\?\?[=/]",
            # The clock.
            rb"__(?:DATE|TIME|TIMESTAMP)__",
        ]
    )
)
_OWN_PATH: Final = re.compile(rb"__(?:BASE_)?FILE__|__builtin_FILE")


class IncludeScan:
    def __init__(self, text: bytes) -> None:
        # Whether lines are continued depends on the language's version, so both readings count.
        self._readings = dict.fromkeys([text, _CONTINUATION.sub(b"", text)])
        self.names: dict[str, None] = {}
        for reading in self._readings:
            for quoted, angled in _INCLUDE.findall(reading):
                name = os.fsdecode(quoted or angled)
                slashed = name.replace("\\", "/")
                # Most versions of glslang look for "/a.h" in the same folders as for "a.h".
                self.names |= dict.fromkeys([name, slashed, slashed.lstrip("/")])
        # Whether a result may depend on how the paths were spelt.
        self.shows_path = any(map(_OWN_PATH.search, self._readings))

    @cached_property
    def is_unpredictable(self) -> bool:
        """Whether clang's result may depend on more than the files that are named."""
        return any(map(_UNPREDICTABLE.search, self._readings))
