"""Saves counterexamples: the inputs on which two shaders differ."""

from __future__ import annotations

import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from shadir.files import make_folder

if TYPE_CHECKING:
    from shadir.run.inputs import Inputs


class Counterexamples:
    """With no folder given, a temporary one is made when the first input comes."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder

    def save(self, inputs: Inputs, name: str, shader: str) -> str:
        """Returns a line that tells how to replay it on a shader."""
        self._folder = self._folder or tempfile.mkdtemp(prefix="shadir-check-")
        path = Path(self._folder, f"{name}.npz")
        make_folder(str(path.parent))
        inputs.save(path)
        return "replay: " + shlex.join(["shadir", "run", shader, "--replay", str(path)])
