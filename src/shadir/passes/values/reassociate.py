"""Regroups float arithmetic so that its constants meet: `(x * 2.0) * 3.0` is `x * 6.0`.

It needs the freedom to reassociate, and leaves alone any value whose last bit may matter.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.definition import FUNCTION_SCOPE, Pass
from shadir.passes.rules.book import REGROUPING
from shadir.passes.values.shortening import shorten


def reassociate(function: Function) -> bool:
    return shorten(function, REGROUPING)


REASSOCIATE: Final = Pass(
    "reassociate",
    FUNCTION_SCOPE,
    reassociate,
    "regroup float arithmetic so that its constants fold",
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
