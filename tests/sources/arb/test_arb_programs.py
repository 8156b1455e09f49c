"""Programs are run, and their numbers compared with the specifications' definitions."""

import numpy as np
import pytest
from support import judges

import shadir
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.run import Sampler, Texture, prepare
from shadir.sources.arb import compile_arb
from shadir.sources.arb.bindings import state_slots

A, B, C = [1.5, -2.25, 3, 4], [2, -2.25, -1, 0.5], [0.25, 8, 0.5, -6]
STATE, VERTEX_ENV = 0, 1
NEAREST = Sampler(filter="nearest", mipmap="nearest")


def program(kind, text):
    """It must be valid as it is read, and is run optimised."""
    data = compile_arb(f"!!ARB{kind}1.0\n{text}\nEND".encode())
    judges.validate(data, "vulkan1.0")
    return prepare(shadir.load(shadir.optimize(data, debug=True)))


def vertex(text, inputs=None, resources=None):
    return program("vp", text).invoke(inputs or {0: A, 1: B, 2: C}, resources)


def fragment(text, inputs=None, resources=None):
    return program("fp", text).invoke(inputs or {3: A, 4: B, 5: C}, resources)


def vectors(count):
    """Vector n holds n, n + 1/4, n + 1/2 and n + 3/4."""
    return np.arange(4 * count, dtype=np.float32).reshape(count, 4) / 4


def state(values):
    contents = np.zeros((len(state_slots()), 4), np.float32)
    for name, value in values.items():
        contents[state_slots()[f"state.{name}"]] = value
    return contents


def close_to(expected):
    return pytest.approx(np.broadcast_to(expected, 4).tolist(), abs=1e-4)


COMMON = {
    "ABS r, a": [1.5, 2.25, 3, 4],
    "ADD r, a, b": [3.5, -4.5, 2, 4.5],
    "SUB r, a, -b.wzyx": [2, -3.25, 0.75, 6],
    "MUL r, a, b.x": [3, -4.5, 6, 8],
    "MAD r, a, b, +c": [3.25, 13.0625, -2.5, -4],
    "DP3 r, a, b": 5.0625,
    "DP4 r, a, b": 7.0625,
    "DPH r, a, b": 5.5625,
    "DST r, a, b": [1, 5.0625, 3, 0.5],
    "XPD r.xyz, a, b": [9, 7.5, 1.125, 0],
    "EX2 r, a.z": 8,
    "LG2 r, c.y": 3,
    "POW r, a.w, b.w": 2,
    "POW r, 0.x, 0.x": 1,
    "RCP r, -a.w": -0.25,
    "RSQ r, -a.w": 0.5,
    "FLR r, a": [1, -3, 3, 4],
    "FRC r, a": [0.5, 0.75, 0, 0],
    "MAX r, a, b": [2, -2.25, 3, 4],
    "MIN r, a, b": [1.5, -2.25, -1, 0.5],
    "SGE r, a, b": [0, 1, 1, 1],
    "SLT r, a, b": [1, 0, 0, 0],
    "LIT r, a.xzww": [1, 1.5, 81, 1],
    "LIT r, a.yzww": [1, 0, 0, 1],
    "LIT r, a": [1, 1.5, 0, 1],
    "LIT r, {2, 0, 0, 0}": [1, 2, 1, 1],
    "LIT r, {1, 1.01, 0, 500}": [1, 1, 1.01 ** (128 - 1 / 256), 1],
    "SWZ r, a, -w, 0, -1, y": [-4, 0, -1, -2.25],
    "MOV r, a; MOV r.yw, r.xxzz": [1.5, 1.5, 3, 3],
    "ALIAS s = r; MOV s, {2, -.5e1}": [2, -5, 0, 1],
    "PARAM p = -3.; ADD r, p, 1e1": 7,
}
VERTEX = {
    "EXP r, a.y": [0.125, 0.75, 2**-2.25, 1],
    "LOG r, c.w": [2, 1.5, np.log2(6), 1],
    "LOG r, c.y": [3, 1, 3, 1],
}
FRAGMENT = {
    "CMP r, b, a, c": [0.25, -2.25, 3, -6],
    "LRP r, c.x, a, b": [1.875, -2.25, 0, 1.375],
    "SIN r, a.r": np.sin(1.5),
    "COS r, a.g": np.cos(2.25),
    "SCS r.rg, a.b": [np.cos(3), np.sin(3), 0, 0],
    "MOV_SAT r, c.abgr": [0, 0.5, 1, 0.25],
    "SWZ r, a, a, 1, -r, 0": [4, 1, -1.5, 0],
}


def named(prefix):
    return "TEMP r;" + "".join(f"ATTRIB {x} = {prefix}[{n}];" for n, x in enumerate("abc"))


@pytest.mark.parametrize(("text", "expected"), (COMMON | VERTEX).items())
def test_vertex_instructions(text, expected):
    outputs = vertex(f"{named('vertex.attrib')} {text}; MOV result.position, r;")
    assert outputs["Position"][0].tolist() == close_to(expected)


@pytest.mark.parametrize(("text", "expected"), FRAGMENT.items())
def test_fragment_instructions(text, expected):
    outputs = fragment(f"{named('fragment.texcoord')} {text}; MAD result.color, r, .0625, .5;")
    assert ((outputs[0][0] - 0.5) * 16).tolist() == close_to(expected)


@pytest.mark.parametrize(
    ("name", "location", "expected"),
    [
        ("position", 0, A),
        ("weight", 1, A),
        ("normal", 2, [*A[:3], 1]),
        ("color", 3, A),
        ("color.secondary", 4, A),
        ("fogcoord", 5, [A[0], 0, 0, 1]),
        ("texcoord", 8, A),
        ("texcoord[7]", 15, A),
        ("attrib[6]", 6, A),
        ("matrixindex[0]", 16, A),
    ],
)
def test_vertex_attributes(name, location, expected):
    outputs = vertex(f"MOV result.position, vertex.{name};", {location: A})
    assert outputs["Position"][0].tolist() == expected


@pytest.mark.parametrize(
    ("name", "location", "expected"),
    [
        ("color", 0, [0.25, 1, 0.5, 0]),
        ("color.secondary", 1, [0.25, 1, 0.5, 0]),
        ("fogcoord", 2, 0.25),
        ("texcoord", 3, C),
        ("texcoord[7]", 10, C),
    ],
)
def test_the_stages_meet(name, location, expected):
    passed = vertex(f"MOV result.{name}, vertex.attrib[2];")[location]
    assert passed[0].tolist() == expected
    assert fragment(f"MOV result.color, fragment.{name}.x;", {location: passed})[0][0, 0] == 0.25


def test_other_vertex_results():
    outputs = vertex("""
        OUTPUT back = result.color.back.secondary;
        MOV back.y, 0.5; MOV result.color.back, 0.25; MOV result.pointsize, vertex.position;""")
    assert outputs[11].tolist() == [[0.25] * 4]
    assert outputs[12].tolist() == [[0, 0.5, 0, 1]]
    assert outputs["PointSize"].tolist() == [1.5]


def test_program_parameters():
    text = "PARAM e[] = {program.env[2..3]}; MAD result.%s, e[1].x, program.local[1].y, 0.5;"
    banks = vectors(4) / 16, vectors(2)
    in_vertex = vertex(text % "position", None, dict(zip((1, 2), banks, strict=True)))
    in_fragment = fragment(text % "color", None, dict(zip((3, 4), banks, strict=True)))
    assert in_vertex["Position"][0, 0] == in_fragment[0][0, 0] == 3 / 16 * 1.25 + 0.5


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("program.env[5..7]", [5, 6, 7]),
        ("program.env[7], 9, state.material.diffuse", [7, 9, 1]),
        ("1, {2}, 1", [1, 2, 1]),
    ],
)
def test_relative_addressing_floors_and_stays_inside(entries, expected):
    text = f"""ADDRESS a; PARAM p[3] = {{{entries}}};
        ARL a.x, vertex.position.x; MOV result.position, p[a.x + 2];"""
    addresses = np.float32([-100, -1.5, -0.5, 0.9, 100])[:, None].repeat(4, 1)
    outputs = vertex(text, {0: addresses}, {VERTEX_ENV: vectors(9), STATE: vectors(2)})
    assert outputs["Position"][:, 0].tolist() == [expected[0], *expected, expected[-1]]


@pytest.mark.parametrize(
    ("name", "slot"),
    [
        ("material.ambient", 0),
        ("material.back.shininess", 9),
        ("light[1].spot.direction", 10 + 7 + 5),
        ("lightmodel.ambient", 66),
        ("lightmodel.back.scenecolor", 68),
        ("lightprod[1].diffuse", 69 + 6 + 1),
        ("fog.params", 118),
        ("matrix.mvp.row[0]", 119),
        ("matrix.projection.invtrans.row[2]", 135 + 12 + 2),
        ("matrix.modelview.inverse.row[0]", 151 + 4),
        ("matrix.texture[1].transpose.row[3]", 215 + 16 + 8 + 3),
        ("matrix.program[0].row[0]", 343),
        ("matrix.palette[0].row[0]", 471),
        ("texgen.object.r", 727 + 4 + 2),
        ("clip[2].plane", 791 + 2),
        ("point.attenuation", 800),
    ],
)
def test_state_is_where_the_manual_says(name, slot):
    outputs = vertex(f"MOV result.position, state.{name};", None, {STATE: vectors(811)})
    assert outputs["Position"][0, 0] == slot


def test_state_by_name_and_out_of_order():
    text = """PARAM m[] = {state.matrix.mvp.row[1..2]};
        MUL result.color.x, state.depth.range, m[1]; MOV result.color.y, state.texenv[1].color;"""
    values = {"depth.range": [0.5] * 4, "matrix.mvp.row[2]": C, "texenv[1].color": [0.75] * 4}
    assert fragment(text, None, {STATE: values})[0].tolist() == [[0.125, 0.75, 0, 1]]
    slots = [state_slots()[f"state.{name}"] for name in (*values, "window.size")]
    assert slots == [809, 121, 802, 810]


def test_position_invariance():
    text = "OPTION ARB_position_invariant; MOV result.color, vertex.attrib[0];"
    rows = {f"matrix.mvp.row[{n}]": row for n, row in enumerate(vectors(4))}
    outputs = vertex(text, None, {STATE: state(rows)})
    assert outputs["Position"][0].tolist() == (vectors(4) @ A).tolist()
    variables = shadir.load(compile_arb(f"!!ARBvp1.0 {text} END".encode())).ir.variables
    invariant = [v for v in variables if decorations.has(v.decorations, spv.Decoration.Invariant)]
    assert [variable.name for variable in invariant] == ["result.position"]


@pytest.mark.parametrize(
    ("mode", "clear"), [("linear", 0.75), ("exp", np.exp(-1.5)), ("exp2", np.exp(-2.25))]
)
def test_fog(mode, clear):
    fog = state({"fog.color": [0, 1, 0.5, 0], "fog.params": [0.5, 2, 6, 0.25]})
    text = f"OPTION ARB_fog_{mode}; MOV result.color, {{5, 0, 0.5, 0.25}};"
    color = fragment(text, {2: 3.0}, {STATE: fog})[0][0]
    assert color.tolist() == close_to([clear, 1 - clear, 0.5, 0.25])


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("precision_hint_nicest", [2.5, 3.5, 0.25, 1]),
        ("fragment_coord_origin_upper_left", [2.5, 6.5, 0.25, 1]),
        ("fragment_coord_pixel_center_integer", [2, 3, 0.25, 1]),
    ],
)
def test_the_window_position(option, expected):
    text = f"OPTION ARB_{option}; MUL result.color, fragment.position, 0.125;"
    size = state({"window.size": [20, 10, 0, 0]})
    outputs = fragment(text, {"FragCoord": [2.5, 3.5, 0.25, 1]}, {STATE: size})
    assert (outputs[0][0] * 8).tolist() == expected


def test_depth_and_draw_buffers():
    outputs = fragment("""OPTION ARB_draw_buffers;
        MOV result.color[3], 0.25; MOV result.color, 1; MOV result.depth, fragment.texcoord[2];""")
    assert (outputs[0][0, 0], outputs[3][0, 0], outputs["FragDepth"][0]) == (1, 0.25, 0.5)


def test_only_z_replaces_the_depth():
    assert list(fragment("MOV result.color, 1; MOV result.depth.xyw, 1;")) == ["result.color[0]"]


def test_samples_after_a_kill_keep_their_neighbours():
    text = """KIL fragment.texcoord[1]; KIL fragment.texcoord[2].w;
        TEX result.color, fragment.texcoord, texture, 2D;"""
    inputs = {
        3: [0.5] * 4,
        4: [[0, -1, 0, 0], *[[0] * 4] * 3],
        5: [[-1, 0, 0, 0], B, -np.array(B), A],
    }
    texture = Texture(np.full((2, 2, 4), 0.5, np.float32), mipmaps=True)
    outputs = fragment(text, inputs, {(1, 0): texture})
    assert outputs.discarded.tolist() == [True, False, True, False]
    assert outputs[0][[1, 3]].tolist() == [[0.5] * 4] * 2


def sampled(opcode, target, where, texture):
    text = f"""OPTION ARB_fragment_program_shadow;
        {opcode} result.color, fragment.texcoord, texture[5], {target};"""
    where = np.broadcast_to(np.float32(where), (4, 4))
    return fragment(text, {3: where}, {(1, 5): texture})[0][0].tolist()


@pytest.mark.parametrize(
    ("opcode", "target", "shape", "where", "texel"),
    [
        ("TEX", "1D", (4,), [0.6, 9, 9, 9], (2,)),
        ("TEX", "2D", (2, 4), [0.6, 0.7, 9, 9], (1, 2)),
        ("TXP", "2D", (2, 4), [1.2, 1.4, 9, 4], (0, 1)),
        ("TEX", "3D", (2, 2, 4), [0.6, 0.2, 0.7, 9], (1, 0, 2)),
        ("TEX", "CUBE", (6, 1, 1), [0.1, -1, 0.1, 9], (3, 0, 0)),
        ("TEX", "RECT", (2, 4), [3.5, 1.5, 9, 9], (1, 3)),
        ("TXP", "RECT", (2, 4), [5, 1, 9, 2], (0, 2)),
    ],
)
def test_texture_targets(opcode, target, shape, where, texel):
    texels = vectors(np.prod(shape)).reshape(*shape, 4) / 16
    assert sampled(opcode, target, where, Texture(texels, NEAREST)) == texels[texel].tolist()


@pytest.mark.parametrize(("bias", "expected"), [(0, 0), (1, 1)])
def test_a_bias_picks_a_level(bias, expected):
    texture = Texture(np.zeros((2, 2, 4), np.float32), NEAREST, [np.ones((1, 1, 4), np.float32)])
    quad = [[x, y, 0, bias] for y in (0.25, 0.75) for x in (0.25, 0.75)]
    assert sampled("TXB", "2D", quad, texture) == [expected] * 4


@pytest.mark.parametrize(("target", "shape"), [("1D", (1,)), ("2D", (1, 1)), ("RECT", (1, 1))])
def test_shadows_compare_the_third_coordinate(target, shape):
    depth = Texture(np.full((*shape, 1), 0.5, np.float32), NEAREST)
    assert sampled("TXP", f"SHADOW{target}", [1, 1, 0.8, 2], depth) == [1, 1, 1, 1]
    assert sampled("TEX", f"SHADOW{target}", [0.5, 0.1, 0.8, 2], depth) == [0, 0, 0, 1]
