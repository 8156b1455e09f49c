"""Uses `fma`, `mix`, `distance` and their kin where a shader spells them out.

That only shortens the SPIR-V: drivers fuse by themselves, and have more choice before we do. So
it belongs at the end of `-Os`. It leaves alone any value whose last bit may matter.
"""

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir.shader import Function
from shadir.passes.definition import FUNCTION_SCOPE, Pass
from shadir.passes.rules import book
from shadir.passes.values.shortening import shorten


def use_idioms(function: Function) -> bool:
    changed = shorten(function, book.IDIOMS)
    return shorten(function, book.FUSING) or changed


IDIOMS: Final = Pass(
    "idioms",
    FUNCTION_SCOPE,
    use_idioms,
    "use fma, mix, distance and the like for what they abbreviate",
    keeps=[DOMINANCE],
)
