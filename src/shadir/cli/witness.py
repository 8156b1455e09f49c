"""Saves the inputs that show differences."""

from __future__ import annotations

import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from shadir.errors import UsageError
from shadir.files import make_folder, shown

if TYPE_CHECKING:
    from shadir.run.inputs import Inputs


class Witnesses:
    """With no folder given, a temporary one is made when the first input comes."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder

    def save(self, inputs: Inputs, name: str, shader: str) -> str:
        """Returns a line that tells how to replay it on a shader."""
        self._folder = self._folder or tempfile.mkdtemp(prefix="shadir-check-")
        path = Path(self._folder, f"{name}.npz")
        make_folder(str(path.parent))
        try:
            inputs.save(path)
        except OSError as error:
            raise UsageError(f"cannot write {shown(str(path))}: {error.strerror}") from error
        return "replay: " + shlex.join(["shadir", "run", shader, "--replay", str(path)])
