"""Writes a page as one HTML file that loads nothing else, and in which a shader's text stays text.

Templates escape what they are given. Data travels as JSON in an element that is never run, and
scripts put it into text nodes. Should either slip, the content security policy lets no script run
but the page's own, and nothing be fetched.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Final

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from shadir.files import OutputKind

_SHARED: Final = "shadir.report.pages"
_SHARED_SCRIPTS: Final = ("dom.js", "keys.js", "address.js", "source.js")


class HtmlPage:
    """The page of one command.

    The folder `assets` of `package` holds `page.html`, which extends `frame.html`, `page.css`, and
    the `scripts`. These run in order after the shared ones, all in one scope.
    """

    def __init__(self, command: str, package: str, scripts: Sequence[str]) -> None:
        self._command = f"shadir {command}"
        self._package = package
        self._scripts = scripts
        mark = f" {self._command}</title>".encode()
        self.output = OutputKind("a page", ".html", ".htm", is_own=lambda start: mark in start)

    def render(
        self, title: str, data: Mapping[str, object], notices: Sequence[str], **context: object
    ) -> bytes:
        """Scripts see `data` under that name. `notices` stand at the top, as warnings."""
        scripts = [_asset(_SHARED, name) for name in _SHARED_SCRIPTS]
        scripts += [_asset(self._package, name) for name in self._scripts]
        script = "\n".join(['\n"use strict";', *scripts])
        template = environment(self._package).get_template("page.html")
        text = template.render(
            context,
            command=self._command,
            title=title,
            notices=notices,
            data=data,
            style=_asset(_SHARED, "theme.css") + _asset(self._package, "page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        # Names and source may hold bytes that are not UTF-8.
        return text.encode(errors="replace")


@cache
def environment(package: str) -> Environment:
    """It finds the templates of a package, and the shared ones."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(each, "assets") for each in (package, _SHARED)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A browser's JSON has no NaN or infinity, and one of them would leave the page blank.
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    made.filters["thousands"] = "{:,}".format
    return made


def _asset(package: str, name: str) -> str:
    return (files(package) / "assets" / name).read_text(encoding="utf-8")
