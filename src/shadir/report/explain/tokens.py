"""The kinds of token that IR text is coloured by, on the page and in a notebook."""

from __future__ import annotations

from typing import Final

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
