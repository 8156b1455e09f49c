"""Messages in glslc's form, which editors and build scripts parse."""

from __future__ import annotations

import re
import sys
from typing import Final

from shadir.cli.console import count
from shadir.sources.glslang import split_validation

ERROR: Final = "error"
WARNING: Final = "warning"

_MESSAGE: Final = re.compile(r"(ERROR: |WARNING: |Warning, )\s*(?:(.*?):(\d+): )?(.*)")
_END_OF_PARSING: Final = re.compile(r"ERROR: \d+ compilation errors\.")
_BAD_VERSION: Final = re.compile(r"ERROR: #version:.*")
# glslang's name for the text that holds the macros of `-D`.
_PREAMBLE: Final = "-1"
_NOT_IN_GLSLC: Final = ("SPIR-V is not generated for", "WARNING: AST will form illegal SPIR-V")
_NOT_FOUND: Final = "Could not process include directive", "Cannot find or open include file."


def report(severity: str, message: str) -> None:
    """A message about the command, and not about a shader's text. It is not counted."""
    print(f"shadir-glslc: {severity}: {message}", file=sys.stderr)


class Diagnostics:
    """Prints and counts the messages about all the inputs of a call."""

    def __init__(self, warnings_are_errors: bool, hides_warnings: bool) -> None:
        self._warnings_are_errors = warnings_are_errors
        self._hides_warnings = hides_warnings
        self.warnings = self.errors = 0

    def add(self, place: str, severity: str, message: str) -> None:
        if severity == WARNING and (self._hides_warnings or not self._warnings_are_errors):
            self.advise(place, message)
        else:
            self.errors += 1
            print(f"{place}: {ERROR}: {message}", file=sys.stderr)

    def advise(self, place: str, message: str) -> None:
        """A warning that `-Werror` leaves alone, as glslc would not have given it."""
        if not self._hides_warnings:
            self.warnings += 1
            print(f"{place}: {WARNING}: {message}", file=sys.stderr)

    def relay(self, name: str, printed: bytes, with_warnings: bool) -> None:
        """Pass on what glslang printed about the input `name`."""
        messages, invalidity = split_validation(printed)
        text = messages.decode(errors="replace")
        # Under a version that will not do, glslang finds fault with every line, and with itself.
        lines = _BAD_VERSION.findall(text) or text.splitlines()
        self._relay_lines(name, [line for line in lines if line.strip()], with_warnings)
        if invalidity:
            self.add(name, ERROR, invalidity)

    def _relay_lines(self, name: str, lines: list[str], with_warnings: bool) -> None:
        is_shown = True
        for line in lines:
            # glslang goes on to link what did not parse, and finds faults that are not there.
            if _END_OF_PARSING.match(line):
                return
            if line.startswith(_NOT_IN_GLSLC):
                continue
            found = _MESSAGE.fullmatch(line)
            if found is None:  # It continues the last one.
                if is_shown:
                    print(f"{name}: {line}", file=sys.stderr)
                continue
            label, file, number, message = found.groups()
            place = f"{'<command line>' if file == _PREAMBLE else file or name}:{number}"
            severity = ERROR if label == "ERROR: " else WARNING
            is_shown = severity == ERROR or (with_warnings and not self._hides_warnings)
            if is_shown:
                self.add(place if number else name, severity, message.strip().replace(*_NOT_FOUND))

    def summarize(self) -> None:
        totals = (self.warnings, WARNING), (self.errors, ERROR)
        if parts := [count(number, noun).replace(",", "") for number, noun in totals if number]:
            print(f"{' and '.join(parts)} generated.", file=sys.stderr)
