"""Small pipelines in GLSL, and what their stages pass to each other."""

from functools import cache
from unittest import mock

from shadir import link, load
from shadir.formats.text.spelling import Speller
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.types import innermost
from shadir.verify.check import search
from shadir.verify.check.options import CheckOptions
from shadir.verify.check.pipelines import check_pipelines
from support import judges
from support.checking import random_inputs_only

_HEADS = {
    "vert": "layout(location = 0) in vec4 p; layout(location = 1) in vec4 q;",
    "tesc": "layout(vertices = 3) out;\n#define ID gl_InvocationID",
    "tese": "layout(triangles) in;",
    "geom": "layout(triangles) in; layout(triangle_strip, max_vertices = 3) out;",
    "mesh": """layout(local_size_x = 3) in;
        layout(triangles, max_vertices = 3, max_primitives = 1) out;""",
    "frag": "layout(location = 0) out vec4 color;",
}
_STARTS = {
    "vert": "gl_Position = p;",
    "tesc": """gl_out[ID].gl_Position = gl_in[ID].gl_Position;
        gl_TessLevelInner[0] = 1; gl_TessLevelOuter = float[](1, 1, 1, 1);""",
    "tese": """gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position,
        gl_in[2].gl_Position) * gl_TessCoord;""",
    "mesh": """SetMeshOutputsEXT(3, 1); uint i = gl_LocalInvocationIndex;
        gl_MeshVerticesEXT[i].gl_Position = vec4(i & 1, i / 2, 0.5, 1);
        gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);""",
}


@cache
def stage(kind, declarations, body, extensions=""):
    """`@2` in the declarations is short for `layout(location = 2)`."""
    required = ["GL_EXT_mesh_shader"] * (kind in ("mesh", "frag")) + extensions.split()
    lines = ["#version 460", *(f"#extension {each} : enable" for each in required), _HEADS[kind]]
    for number in reversed(range(32)):
        declarations = declarations.replace(f"@{number}", f"layout(location = {number})")
    lines += [declarations, "void main() {", _STARTS.get(kind, ""), body, "}"]
    return judges.compile_glsl("\n".join(lines), kind, "vulkan1.2")


def briefly():
    """A few inputs are enough for shaders as plain as these."""
    return mock.patch.object(search, "_MAX_RUNS", 3)


def compare(a, b, **options):
    sides = ([load(each).ir for each in side] for side in (a, b))
    with briefly(), random_inputs_only():
        return check_pipelines(*sides, CheckOptions(min_coverage=0, **options))


def linked(*stages, **options):
    """The linked stages, which must be valid and behave as before."""
    outputs = link(stages, debug=True, **options)
    for output in outputs:
        judges.validate(output, "vulkan1.2")
    verdict = compare(stages, outputs)
    assert (verdict.differences, verdict.doubts) == ([], [])
    return outputs


def _listed(module, mode):
    found = []
    for variable in load(module).ir.variables:
        location, component = (
            decorations.number(variable.decorations, kind)
            for kind in (spv.Decoration.Location, spv.Decoration.Component)
        )
        if variable.mode == mode and location is not None:
            type = Speller().type_name(innermost(variable.data_type))
            found.append((location, component or 0, type))
    return ", ".join(f"{at}{f'.{part}' * (part > 0)} {type}" for at, part, type in sorted(found))


def outputs_of(module):
    """As in "0 f32x3, 0.3 f32": location, component and type, less any arrays."""
    return _listed(module, spv.StorageClass.Output)


def inputs_of(module):
    return _listed(module, spv.StorageClass.Input)
