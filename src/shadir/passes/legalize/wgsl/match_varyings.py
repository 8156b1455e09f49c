"""Interface matching: make a vertex shader's outputs just what a fragment shader declares.

Vulkan takes interpolation from the fragment shader alone, and lets an output be wider than its
input. WebGPU wants the two sides to be the same, which one stage cannot see to by itself.
`varyings` lists the inputs, joined by `|`. Each is a location, a WGSL type, and then any words of
`@interpolate`:

    0:vec3f|1:f32:flat|2:vec2f:linear:centroid

Run `split-io-aggregates` and `merge-io-components` first.
"""

from __future__ import annotations

import re
from typing import Final

from shadir.analysis.stages import Stage, stages_of
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable
from shadir.passes.legalize.wgsl.stage_variables import make_private
from shadir.passes.manager.registry import PASSES

Deco = spv.Decoration

_VARYING: Final = re.compile(
    r"""(?P<location>\d{1,9}) : (?: vec(?P<size>[234])[fhiu] | [fiu]32 | f16 )
        (?: :(?P<type>flat|linear|perspective) )? (?: :(?P<sampling>centroid|sample) )?""",
    re.VERBOSE | re.ASCII,
)
_QUALIFIERS: Final = {
    "flat": Deco.Flat,
    "linear": Deco.NoPerspective,
    "centroid": Deco.Centroid,
    "sample": Deco.Sample,
}


@PASSES.module_pass(
    "match-varyings",
    "Give a vertex shader's outputs the sizes and interpolation of a fragment shader's inputs",
    options={"varyings": ""},
    follow_up=["lower-global-vars-to-local", "lower-vars-to-ssa", "clean-up"],
)
def match_varyings(shader: Shader, varyings: str) -> bool:
    if not varyings:
        return False
    inputs = map(_parse, varyings.split("|"))
    wanted: dict[int | None, re.Match[str]] = {int(each["location"]): each for each in inputs}
    stages = [each for each in stages_of(shader) if each.model == spv.ExecutionModel.Vertex]
    outputs = [each for stage in stages for each in stage.variables(spv.StorageClass.Output)]
    changed = False
    for output in dict.fromkeys(outputs):
        input = wanted.get(decorations.number(output.decorations, Deco.Location))
        if input is not None and output.data_type.components:
            changed |= _requalify(shader, output, [input["type"], input["sampling"]])
            changed |= _resize(output, int(input["size"] or 1), stages)
    return changed


def _parse(text: str) -> re.Match[str]:
    varying = _VARYING.fullmatch(text)
    if varying is None:
        raise UsageError(f"a varying is like 0:vec3f or 1:f32:linear:centroid, not '{text}'")
    return varying


def _requalify(shader: Shader, output: Variable, words: list[str | None]) -> bool:
    kinds = [_QUALIFIERS[word] for word in words if word in _QUALIFIERS]
    present = {each.kind for each in output.decorations}.intersection(_QUALIFIERS.values())
    if present == set(kinds):
        return False
    output.decorations = (
        *decorations.without(output.decorations, *present),
        *map(Decoration, kinds),
    )
    if Deco.Sample in kinds:
        shader.require(spv.Capability.SampleRateShading)
    return True


def _resize(output: Variable, size: int, stages: list[Stage]) -> bool:
    old, shader = output.data_type, stages[0].main.shader
    if old.components == size:
        return False
    new = shader.add_variable(types.vector(old.scalar, size), output.mode, output.name)
    new.decorations = output.decorations
    users = [stage for stage in stages if stage.has(output)]
    make_private(shader, output)
    for point in dict.fromkeys(point for stage in users for point in stage.output_points()):
        builder = Builder.before(point)
        value = builder.load(output)
        parts: list[Value] = [value]
        if old.components > 1:
            parts = [builder.extract(value, index) for index in range(min(size, old.components))]
        parts += [shader.constants.null(old.scalar)] * (size - len(parts))
        builder.store(new, builder.construct(*parts, type=new.data_type) if size > 1 else parts[0])
    return True
