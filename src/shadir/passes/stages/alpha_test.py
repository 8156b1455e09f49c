"""Alpha test lowering: NIR's `nir_lower_alpha_test`.

Before each return, where the colour is final, the fragment is discarded unless its alpha passes a
comparison with a reference. `compare` is a name, or a `VkCompareOp` that the host supplies. A
colour with no alpha has 1. A shader with no float output at `location` is left alone, as OpenGL
skips the test for integers.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.stages import Stage
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decoration_of
from shadir.ir.edit.memory import deref_at
from shadir.ir.layouts import Slots
from shadir.ir.locations import Site
from shadir.ir.shader import Shader
from shadir.ir.types import F32, U32
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.stages.host_values import HostValue
from shadir.passes.stages.interface import Mode, check_choice, fragment_stages

_NEVER: Final = "never"
_ALWAYS: Final = "always"
_OPS: Final = {
    "less": ops.FLT,
    "equal": ops.FEQ,
    "less-equal": ops.FLE,
    "greater": ops.FGT,
    "not-equal": ops.FUNE,
    "greater-equal": ops.FGE,
}
# In the order of `VkCompareOp`, whose bits say whether less, equal and greater pass.
COMPARISONS: Final = (_NEVER, *_OPS, _ALWAYS)
_LESS: Final = 1
_EQUAL: Final = 2
_GREATER: Final = 4
_ALPHA: Final = 3

# A variable, the indices that lead to a part of it, and where that part lies.
Part = tuple[Variable, tuple[int, ...], Site]


@PASSES.module_pass(
    "lower-alpha-test",
    "Discard fragments whose alpha fails a comparison",
    options={"compare": "greater", "reference": "0", "location": 0},
)
def lower_alpha_test(shader: Shader, compare: str, reference: str, location: int) -> bool:
    test: str | HostValue = compare
    if compare.startswith(("spec:", "push:", "uniform")):
        test = HostValue("alpha_compare", compare, U32)
    else:
        check_choice("the compare of lower-alpha-test", compare, COMPARISONS)
    threshold = HostValue("alpha_reference", reference, F32)
    changed = False
    for stage in [] if compare == _ALWAYS else fragment_stages(shader):
        colors = _colors_at(stage, location)
        for end in stage.output_points() if colors else []:
            builder = Builder.replacing(end)
            branch = builder.emit_if(_passes(builder, test, colors, threshold))
            builder.at_end(branch.then).exit(branch.merge, [])
            builder.at_end(branch.otherwise).kill()
            changed = True
    return changed


def _colors_at(stage: Stage, location: int) -> list[Part]:
    """The float scalars and vectors that share a location. Dual-source outputs do not count."""
    found = []
    for variable in stage.variables(Mode.Output):
        if decoration_of(variable, "Location") is None or decoration_of(variable, "Index"):
            continue
        for path, site in Site.of(variable, arrayed=False).leaves(Slots()):
            if site.location > location:
                break
            if site.location == location and site.type.scalar_kind == types.FLOAT_KIND:
                found.append((variable, path, site))
    return found


def _alpha(builder: Builder, colors: list[Part]) -> Value:
    for variable, path, site in colors:
        type, component = site.type, _ALPHA - site.component
        if component < type.components:
            whole = deref_at(builder, builder.deref(variable), path)
            alpha = builder.load(builder.child(whole, component) if type.length else whole)
            return builder.convert(ops.F2F, alpha, F32)
    return builder.constants.real(F32, 1.0)


def _passes(
    builder: Builder, test: str | HostValue, colors: list[Part], threshold: HostValue
) -> Value:
    if test == _NEVER:
        return builder.constants.boolean(False)
    alpha, reference = _alpha(builder, colors), threshold.read(builder)
    if isinstance(test, str):
        return builder.alu(_OPS[test], alpha, reference)
    # NaN is none of the three, and passes only where both less and greater do.
    outcome: Value = builder.constants.integer(U32, _LESS | _GREATER)
    for op, bit in ((ops.FLT, _LESS), (ops.FEQ, _EQUAL), (ops.FGT, _GREATER)):
        holds = builder.alu(op, alpha, reference)
        outcome = builder.select(holds, bit, outcome)
    return builder.ieq(builder.iand(test.read(builder), outcome), outcome)
