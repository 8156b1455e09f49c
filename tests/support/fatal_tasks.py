"""Tasks that go wrong. They are here so that a worker can import them."""

import os
import signal
import time
from pathlib import Path

from shadir.batch.cache_keys import RecipeIdentity
from shadir.batch.optimizer import Result
from shadir.batch.tasks import Task, Unit
from shadir.driver import Recipe
from shadir.sources.options import SourceOptions

RECIPE = Recipe(
    size=False, passes=None, exact_floats=False, keep_bindings=False, strip=False, debug=False
)


class Mishap(Task):
    def __init__(self, number, kind, marker=""):
        super().__init__(number, Unit([], SourceOptions()), b"", RecipeIdentity(RECIPE))
        self.kind, self.marker = kind, marker

    def run(self):
        if self.kind == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.kind == "hang":
            time.sleep(600)
        elif self.kind == "take the Dask worker along" and not Path(self.marker).exists():
            Path(self.marker).touch()
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        return [Result()]
