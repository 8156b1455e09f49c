"""A random program as a test of the WGSL writer."""

import copy
import re
import sys
from pathlib import Path

from shadir.errors import Error, InternalError
from shadir.verify.programs.fuzzing import FuzzCase, Transformation

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))


class WgslCase(FuzzCase):
    # How a verdict starts that is no fault.
    HARMLESS = ("same", "untested", "refused")
    verdict = ""

    def fault(self, transformation: Transformation, debug: bool = False) -> str | None:
        # Only now, since wgpu is slow to import.
        from support.webgpu import differential

        try:
            written = differential.translate(transformation.apply(self.shader, debug), False)
        except InternalError as error:
            return f"error: {error}"
        except Error as error:
            self.verdict = f"refused: {re.sub(r'^.*?(?=WebGPU)', '', str(error))}"
            return None
        outcome = differential.compare(self.shader, *written, inputs=copy.deepcopy(self.inputs))
        self.verdict = outcome.verdict
        if self.verdict in self.HARMLESS:
            return None
        # No two invocations of these programs share an atomic, so their order excuses nothing.
        kind = "rejected" if self.verdict == differential.REJECTED else "miscompile"
        return f"{kind}: {outcome.detail}"
