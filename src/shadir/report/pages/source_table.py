"""The source files of a page, as `assets/source.js` reads them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath

from shadir.report.pages.source import Place


class SourceTable:
    """Numbers the files that have text, and then those that `places` only name.

    The first is the shader's own. A line of any other is shown with the name of its file.
    """

    def __init__(
        self, texts: Mapping[str, Mapping[int, str]], places: Iterable[Place | None]
    ) -> None:
        self._texts = texts
        paths = dict.fromkeys([*texts, *(place[0] for place in places if place)])
        self._numbers = {path: number for number, path in enumerate(paths)}
        # The module may come from any system, and this class knows both separators.
        names = {path: PureWindowsPath(path).name or path for path in paths}
        counts = Counter(names.values())
        self._names = {path: name if counts[name] == 1 else path for path, name in names.items()}

    def key(self, place: Place | None) -> str | None:
        """A place as scripts hold it: "0:12" is line 12 of the first file."""
        return place and f"{self._numbers[place[0]]}:{place[1]}"

    def label(self, place: Place) -> str:
        """As "line 12", or "lights.glsl:12"."""
        path, line = place
        return f"{self._names[path]}:{line}" if self._numbers[path] else f"line {line}"

    def data(self) -> list[dict[str, object]]:
        """What belongs under "files" in the page's data."""
        return [
            {"path": path, "name": name, "lines": list(self._texts.get(path, {}).items())}
            for path, name in self._names.items()
        ]
