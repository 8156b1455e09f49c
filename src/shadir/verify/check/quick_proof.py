"""The proof that makes up for too little coverage. It needs no solver, and gives up early."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from shadir.ir.shader import EntryPoint
from shadir.verify.check.options import CheckOptions

_STEPS: Final = 500_000


def is_quickly_proved(
    a: Sequence[EntryPoint], b: Sequence[EntryPoint], options: CheckOptions
) -> bool:
    """Each side is one entry point, or a pipeline's in order."""
    if options.prove:
        # The full proof has been tried, or will be.
        return False
    from shadir.verify.equivalence.proof import prove_stages  # Late: most checks only test.

    return not prove_stages(a, b, steps=_STEPS, exact=options.exact, solver=False).obstacle
