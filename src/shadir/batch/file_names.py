"""The names that a manifest's `file` template gives to modules.

A name must be able to ship to any system, so the rules of the strictest hold everywhere.
"""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections.abc import Collection, Mapping
from string import Formatter
from typing import Final

from shadir.batch.incremental import DIGEST_LENGTH
from shadir.batch.matrix import Value, spell
from shadir.errors import InputError
from shadir.passes.manager.pass_list import unknown

# Of all that a build writes under a name of its choice: modules, and their companions.
_SUFFIXES: Final = (".spv", ".wgsl", ".wgsl.json")
# That of a module with no template.
MODULE_NAME: Final = re.compile(rf"[0-9a-f]{{{DIGEST_LENGTH}}}\.spv")

_SOURCE_FIELDS: Final = ("source", "folder", "stem", "suffix")
_LONGEST_PART: Final = 255
_FLAWS: Final = [
    (re.compile(pattern, re.IGNORECASE), flaw)
    for pattern, flaw in [
        (r"^/|(?:^|/)\.\.(?:/|$)", "would leave the output folder"),
        (r"[\\:*?\"<>|]", 'has one of \\ : * ? " < > |, which Windows does not allow'),
        (r"(?:^|/)[./]", "has a part that is empty or hidden"),
        (r"[. ]/", "has a folder that ends in a dot or a space"),
        (r"(?:^|/)(?:con|prn|aux|nul|com\d|lpt\d) *[./]", "is a device on Windows"),
        (r"\.(?:spv|wgsl|wgsl\.json)/|^index\.json/", "has a folder with the name of an output"),
        (rf"^{MODULE_NAME.pattern}$", "is the kind of name that a module gets from its hash"),
    ]
]


class FileTemplate:
    """`{KEY}` stands for a value, and `{KEY:text}` for the text unless the value is false.

    `name` is the entry's, and `keys` are those of its matrix.
    """

    def __init__(self, text: str, name: str, keys: Collection[str]) -> None:
        try:
            parsed = list(Formatter().parse(text))
        except ValueError as error:
            raise InputError(f"{error}; write a brace twice to have it in the name") from error
        own = [*_SOURCE_FIELDS, *(["name"] if name else [])]
        for _, field, shown_text, conversion in parsed:
            if conversion or "{" in (shown_text or ""):
                raise InputError("a field is {KEY}, or {KEY:text} with plain text")
            if field in own and field in keys:
                raise InputError(f"{{{field}}} has two meanings, as the entry has such a key too")
            if field is not None and field not in own and field not in keys:
                raise unknown("field", field, [*own, *keys])
        self._name = name
        self._parts = [(literal, field, shown_text) for literal, field, shown_text, _ in parsed]

    def expand(self, source: str, values: Mapping[str, Value]) -> str:
        """Relative to the output folder, with forward slashes. `check_name` is still to come."""
        folder, last = posixpath.split(source)
        stem, suffix = posixpath.splitext(last)
        own = {"source": source, "folder": folder or ".", "stem": stem, "suffix": suffix[1:]}
        own["name"] = self._name
        text = ""
        for literal, field, shown_text in self._parts:
            text += literal
            if field is not None:
                value = values[field] if field in values else own[field]
                text += shown_text * (value is not False) if shown_text else spell(value)
        return "/".join(part for part in text.split("/") if part != ".")


def check_name(name: str, suffix: str) -> None:
    if flaw := flaw_of(name, suffix):
        raise InputError(f"the name {name!r} {flaw}")


def flaw_of(name: str, suffix: str | tuple[str, ...] = _SUFFIXES) -> str | None:
    if not name.isprintable():
        return "has a character that cannot be printed"
    if not name.endswith(suffix):
        return f"does not end in {suffix}"
    if any(len(part) > _LONGEST_PART for part in name.encode().split(b"/")):
        return f"has a part of more than {_LONGEST_PART} bytes"
    return next((flaw for pattern, flaw in _FLAWS if pattern.search(name)), None)


def folded(name: str) -> str:
    """Names that are one file on some system give the same."""
    return unicodedata.normalize("NFD", name).casefold()
