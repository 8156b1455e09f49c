"""The decorations that the IR holds as flags."""

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags

FLAG_OF_DECORATION: Final = {
    spv.Decoration.RelaxedPrecision: flags.RELAXED,
    spv.Decoration.NoContraction: flags.EXACT,
    spv.Decoration.NonUniform: flags.NON_UNIFORM,
    spv.Decoration.NoSignedWrap: flags.NO_SIGNED_WRAP,
    spv.Decoration.NoUnsignedWrap: flags.NO_UNSIGNED_WRAP,
}
