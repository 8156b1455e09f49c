"""What the page and the notebook's display share: their templates, and the colours of IR text."""

from __future__ import annotations

from functools import cache
from typing import Final

from jinja2 import Environment, PackageLoader, StrictUndefined

_STRING: Final = r'"(?:[^"\\]|\\.)*"'
_NAME: Final = rf"(?:{_STRING}|\w+)(?:\.\d+)?"
_KEYWORDS: Final = (
    "func|entry|struct|var|if|unless|else|loop|continuing|switch|case|default|"
    "yield|break|continue|repeat|fallthrough|return|kill|unreachable|call"
)
# Each kind of token in a line without its indent. Python and JavaScript read these alike.
TOKENS: Final = {
    "value": rf"[%@]{_NAME}",
    "string": _STRING,
    "type": rf"\${_NAME}|\b(?:[iuf]\d+|bool)(?:x\d+)*\b|\b\w+(?=<)",
    "keyword": rf"\b(?:{_KEYWORDS})\b",
    "number": r"-?\b(?:0x[0-9a-f]+|\d[\d.]*(?:e[-+]?\d+)?|true|false|nan|inf|null|undef)\b",
    "op": r"(?:^|(?<== ))[A-Za-z][\w.]*",
}


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("shadir.report.explain", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    made.filters["thousands"] = "{:,}".format
    return made
