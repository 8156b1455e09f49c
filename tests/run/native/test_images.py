"""Textures and storage images on the native engine, against the interpreter."""

import copy

import numpy as np
import pytest
from support.running import glsl, program

import shadir
from shadir.errors import UnsupportedError
from shadir.ir.samplers import ADDRESS_MODES, COMPARISONS
from shadir.run import Sampler, Texture

COUNT = 256
EXTENSIONS = "EXT_nonuniform_qualifier ARB_sparse_texture2 EXT_shader_image_load_formatted"


def texels(shape, dtype="f4", seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.random(shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def compute(declarations, body, results, **options):
    """`body` sees a `vec4 p` around the unit cube and its number `i`, and fills `r[]`."""
    source = f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer In {{ vec4 points[]; }};
        layout(binding = 1) buffer Out {{ vec4 found[][{results}]; }};
        {declarations}
        void main() {{
            int i = int(gl_GlobalInvocationID.x); vec4 p = points[i], r[{results}];
            {body}
            found[i] = r;
        }}"""
    return program(source, extensions=EXTENSIONS, **options)


def points():
    """Half of them lie exactly between texels, or between the faces of a cube."""
    made = np.random.default_rng(1).uniform(-2.5, 2.5, (COUNT, 4))
    made[::2] = np.rint(made[::2] * 5) / 10
    return np.where(made == 0, 1, made).astype("f4")


def assert_agree(declarations, expressions, *bindings, body="", tolerance=2e-6):
    """Each of `bindings` holds the resources of one call."""
    body += "".join(f"r[{n}] = vec4({each});" for n, each in enumerate(expressions))
    programs = [
        compute(declarations, body, len(expressions), robust=True, engine=engine)
        for engine in ("interpreter", "native")
    ]
    for resources in bindings:
        seen = []
        for each in programs:
            given = copy.deepcopy(resources) | {0: points()}
            given[1] = np.zeros((COUNT, len(expressions), 4), "f4")
            each.dispatch(COUNT // 64, given)
            seen.append(given)
        for n, expression in enumerate(expressions):
            expected, found = (each[1][:, n] for each in seen)
            np.testing.assert_allclose(found, expected, 0, tolerance, err_msg=expression)
        for key, array in seen[0].items():
            if key not in (0, 1) and isinstance(array, np.ndarray):
                np.testing.assert_array_equal(seen[1][key], array)


def uniform(type, name="t", binding=2, layout=""):
    return f"layout(binding = {binding}{layout}) uniform {type} {name};"


@pytest.mark.parametrize("address", ADDRESS_MODES)
def test_address_modes(address):
    border = (0.1, 0.2, 0.3, 0.4)
    samplers = [Sampler(each, address=address, border=border) for each in ("nearest", "linear")]
    assert_agree(
        uniform("sampler2D"),
        ["textureLod(t, p.xy * 3, 0)", "textureGatherOffset(t, p.xy, ivec2(-7, 5), 1)"],
        *[{2: Texture(texels((5, 10, 3)), sampler)} for sampler in samplers],
    )


def test_the_samples_of_a_filter_are_taken_in_one_loop():
    """Two textures in turn, a sample that depends on another, and channels that go unused."""
    taps = [f"textureLodOffset({t}, p.xy * {n}, 0, ivec2({n}, -1))" for n in range(4) for t in "tu"]
    taps += [
        "textureLod(t, r[0].xy / 8, 0)",
        *(f"textureLod(u, p.zw + {n}, 0).zzyy" for n in "123"),
    ]
    body = "".join(f"vec4 x{n} = {tap};" for n, tap in enumerate(taps)).replace("r[0]", "x0")
    declarations = uniform("sampler2D") + uniform("sampler2D", "u", 3)
    resources = {
        2: Texture(texels((3, 5, 4), "u1"), Sampler(address="clamp")),
        3: texels((2, 1, 4)),
    }
    sums = [f"x{n} + x{n + 1}" for n in range(0, len(taps), 2)]
    assert_agree(declarations, sums, resources, body=body, tolerance=1e-5)
    source = f"""{declarations} layout(binding = 0) buffer B {{ vec4 v; }};
        void main() {{ vec4 p = v; {body} v = {" + ".join(sums)}; }}"""
    module = shadir.load(glsl(source))
    module.optimize(passes="lower-vars-to-ssa,cse,reroll-samples")
    assert str(module).count("loop (") == 3


@pytest.mark.parametrize("address", ["clamp", "repeat"])
def test_a_filter_at_an_edge_takes_nothing_from_the_next_row(address):
    image = texels((4, 3, 2))
    image[3] = np.nan
    resources = {2: Texture(image, Sampler(address=address))}
    assert_agree(uniform("sampler2D"), ["textureLod(t, vec2(p.x, 0.5), 0)"], resources)


def test_past_a_clamped_edge_only_the_edge_is_read():
    image = texels((2, 3, 2), "f2")
    image[:, 1] = np.inf
    resources = {2: Texture(image, Sampler(address="clamp"))}
    assert_agree(uniform("sampler2D"), ["textureLod(t, vec2(sign(p.x), p.y), 0)"], resources)


def test_formats_and_sizes_change_between_calls():
    formats = [("u1", 4), ("u1", 3), ("i1", 1), ("u2", 2), ("i2", 4), ("f2", 4), ("f8", 1)]
    bindings = [{2: texels((4, 6, channels), dtype)} for dtype, channels in formats]
    assert_agree(
        uniform("sampler2D"),
        ["textureLod(t, p.xy, 0)", "texelFetch(t, ivec2(p * 3), 0)", "textureSize(t, 0), 0, 0"],
        *bindings,
        {2: texels((9, 1, 4), "u1")[::-1]},
    )


@pytest.mark.parametrize("mipmap", ["nearest", "linear"])
def test_levels_of_detail(mipmap):
    assert_agree(
        uniform("sampler2D"),
        [
            "textureLod(t, p.xy, p.z * 2)",
            "textureProjGrad(t, vec3(p.xy, 2), p.zw / 9, p.wz / 7)",
            "texelFetch(t, ivec2(p.xy * 2), i % 7 - 1)",
            "textureSize(t, i % 5), textureQueryLevels(t), 0",
        ],
        {2: Texture(texels((12, 20, 4)), Sampler(mipmap=mipmap), True)},
    )


@pytest.mark.parametrize(
    ("type", "shape", "coordinates", "size"),
    [
        ("sampler1D", (7,), "p.x", "xxxx"),
        ("sampler1DArray", (3, 7, 2), "p.xy", "xyxy"),
        ("sampler2DArray", (3, 4, 6, 4), "p.xyz", "xyzz"),
        ("sampler3D", (6, 4, 5, 1), "p.xyz", "xyzz"),
        ("isampler2D", (4, 5, 2), "p.xy", "xyxy"),
    ],
)
def test_dimensions(type, shape, coordinates, size):
    image = texels(shape, "i1" if type[0] == "i" else "f4")
    expressions = [f"textureLod(t, {coordinates}, p.w)", f"textureSize(t, i % 3).{size}"]
    assert_agree(uniform(type), expressions, {2: Texture(image, mipmaps=True)})


def test_cubes_are_seamless():
    image = texels((2, 6, 4, 4, 2))
    nearest = Sampler("nearest", "nearest")
    gradients = "textureGrad(t, p, p.yzw / 5, p.wxy / 3)"
    assert_agree(
        uniform("samplerCubeArray"),
        [gradients, "textureGather(t, q, 1)", "textureSize(t, 0), 0"],
        {2: Texture(image, nearest, True)},
        {2: image},
        body="vec4 q = p; q.xyz += vec3(0.0013, 0.0027, 0.0041); p = q;",
    )
    assert_agree(
        uniform("samplerCube"), ["textureLod(t, p.xyz, p.w)"], {2: Texture(image[0], mipmaps=True)}
    )


@pytest.mark.parametrize(("type", "dtype"), [("isamplerCube", "i2"), ("usamplerCube", "u4")])
def test_a_gather_at_the_corner_of_a_cube_of_integers(type, dtype):
    gather = "textureGather(t, sign(p.xyz) * vec3(1, 0.98, 0.99))"
    assert_agree(uniform(type), [gather], {2: texels((6, 4, 4), dtype)})


def test_comparisons():
    depths = np.rint(texels((4, 4)) * 2) / 2
    reads = [f"textureLod(t[{n}], p.xyz, 0), 0, 0, 0" for n in range(len(COMPARISONS))]
    offsets = "ivec2[](ivec2(0, 1), ivec2(-3, 2), ivec2(5, 5), ivec2(0))"
    assert_agree(
        uniform("sampler2DShadow", "t[8]"),
        [*reads, f"textureGatherOffsets(t[1], p.xy, p.z, {offsets})"],
        {2: [Texture(depths, Sampler(compare=each)) for each in COMPARISONS]},
    )


def test_arrays_of_images_and_samplers_that_differ():
    images = [texels((3, 4, 4), "u1"), texels((5, 2)), texels((2, 7, 4), "u1", 1)]
    samplers = [Sampler("nearest"), Sampler(address="clamp")]
    assert_agree(
        uniform("texture2D", "t[]")
        + uniform("sampler", "s[2]", 3)
        + "vec4 read(texture2D a, sampler b, vec2 c) { return textureLod(sampler2D(a, b), c, 0); }",
        ["read(t[nonuniformEXT(i % 3)], s[nonuniformEXT(i / 3 % 2)], p.xy)"],
        {2: images, 3: samplers},
    )


def test_multisampled_buffer_and_sparse_reads():
    assert_agree(
        uniform("sampler2DMSArray")
        + uniform("usamplerBuffer", "b", 3)
        + uniform("sampler2D", "s", 4),
        [
            "texelFetch(t, ivec3(p.xyz * 2), i % 6 - 1)",
            "textureSize(t), textureSamples(t)",
            "texelFetch(b, i - 3)",
            "v.xyz, resident",
        ],
        {2: texels((2, 4, 3, 3, 4)), 3: texels((40, 2), "u2"), 4: texels((2, 2, 4))},
        body="vec4 v; bool resident = sparseTexelsResidentARB(sparseTextureLodARB(s, p.xy, 0, v));",
    )


@pytest.mark.parametrize(
    ("type", "format", "dtype", "channels"),
    [
        ("image2D", "rgba8", "u1", 4),
        ("image2D", "rgba8", "f4", 3),
        ("image2D", "r8_snorm", "i1", 1),
        ("image2D", "rg16f", "f2", 2),
        ("iimage2D", "rgba16i", "i2", 4),
        ("uimage2D", "", "u1", 3),
    ],
)
def test_storage_images(type, format, dtype, channels):
    value = f"{type[:-7]}vec4(abs(p) * 20)" if type != "image2D" else "p"
    assert_agree(
        uniform(type, layout=format and ", " + format),
        ["before", "imageLoad(t, at)", "imageSize(t), 0, 0"],
        {2: texels((13, 15, channels), dtype)},
        body=f"""ivec2 at = ivec2(i % 17, i / 17) - 1;
            vec4 before = imageLoad(t, at); imageStore(t, at, {value});""",
    )


@pytest.mark.parametrize("start", [0, 1])
def test_an_image_is_written_wherever_it_lies_and_read_as_it_was_through_another_binding(start):
    declarations = uniform("image2D", layout=", rgba8") + uniform("sampler2D", "s", 3)
    body = """atomicAdd(count, 1); r[0] = p;
        imageStore(t, ivec2(i, 0), texelFetch(s, ivec2(255 - i, 0), 0));"""
    counter = "layout(binding = 4) buffer Counter { uint count; };"
    native = compute(declarations + counter, body, 1, engine="native")
    image = texels(4 * COUNT + start, "u1")[start:].reshape(1, COUNT, 4)
    expected = image[:, ::-1].copy()
    source = image.copy() if start else image
    native.dispatch(
        COUNT // 64, {0: points(), 1: points(), 2: image, 3: source, 4: np.zeros(1, "u4")}
    )
    np.testing.assert_array_equal(image, expected)


def test_atomics_on_an_array_of_images():
    declaration = uniform("uimage2D", "t[2]", layout=", r32ui")
    body = "imageAtomicAdd(t[nonuniformEXT(i % 2)], ivec2(i / 2 % 4, 0), i); r[0] = p;"
    images = [np.zeros((1, 3), "u4"), np.ones((2, 4), "u4")]
    resources = {0: points(), 1: np.zeros((COUNT, 4), "f4"), 2: images}
    compute(declaration, body, 1, engine="native").dispatch(COUNT // 64, resources)
    sums = np.arange(COUNT).reshape(-1, 4, 2).sum(0)
    assert images[0].tolist() == [sums[:3, 0].tolist()]
    assert images[1].tolist() == [(sums[:, 1] + 1).tolist(), [1] * 4]


@pytest.mark.parametrize("address", ADDRESS_MODES)
def test_wild_coordinates_read_some_texel_or_the_border(address):
    wild = np.resize(
        np.array([np.nan, np.inf, -np.inf, 3e38, -1e20, 2**31, 1e-45], "f4"), (COUNT, 4)
    )
    texture = Texture(np.ones((3, 5, 7, 4), "f4"), Sampler(address=address, border=(1,) * 4), True)
    found = np.zeros((COUNT, 4), "f4")
    native = compute(
        uniform("sampler2DArray"), "r[0] = textureLod(t, p.xyz, p.w);", 1, engine="native"
    )
    native.dispatch(COUNT // 64, {0: wild, 1: found, 2: texture})
    assert (found == 1).all()


def test_quads_in_a_workgroup_are_refused_by_name():
    source = "layout(local_size_x = 2, local_size_y = 2, derivative_group_quadsNV) in;"
    source += "layout(binding = 0) buffer B { float x; }; void main() { x = dFdx(x); }"
    with pytest.raises(UnsupportedError, match="DerivativeGroupQuads"):
        program(source, extensions="NV_compute_shader_derivatives", engine="native")
