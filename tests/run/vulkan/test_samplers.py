"""Textures on the driver, as the interpreter reads them."""

import numpy as np
import pytest
from support.running import ENGINES, program

from shadir.run import Sampler, Texture

WHOLE = np.arange(10, 170, 10).reshape(2, 2, 4)
REAL = (WHOLE / 256).astype(np.float32)
SAMPLERS = [
    Sampler(),
    Sampler(address="border"),
    Sampler("nearest", address="border", border=(1, 1, 1, 1)),
    Sampler(address="clamp", border=(0.5, 0, 0, 0)),
]


def agree(declarations, expressions, resources):
    """Each expression at eight places `p`, which lie on and off the texture."""
    stores = "".join(f"o[{n}][i] = vec4({text});" for n, text in enumerate(expressions))
    source = f"""
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer O {{ vec4 o[][8]; }};
        {declarations}
        void main() {{
            uint i = gl_LocalInvocationIndex;
            vec2 p = vec2(i * 0.25 - 0.375, 0.375);
            {stores}
        }}"""
    ours, theirs = np.zeros((2, len(expressions), 8, 4), np.float32)
    for engine, output in zip(ENGINES, (ours, theirs), strict=True):
        program(source, engine=engine).dispatch(1, {0: output, **resources})
    assert ours.any()
    np.testing.assert_allclose(theirs, ours, atol=1e-3)


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda each: each.address)
@pytest.mark.parametrize(("sign", "dtype"), [("u", "u1"), ("i", "i4")])
def test_integers_with_a_separate_sampler(sampler, sign, dtype):
    agree(
        f"layout(binding = 1) uniform {sign}texture2D t; layout(binding = 2) uniform sampler s;",
        [f"textureLod({sign}sampler2D(t, s), p, 0.4)"],
        {1: Texture(WHOLE.astype(dtype), mipmaps=True), 2: sampler},
    )


@pytest.mark.parametrize("sampler", SAMPLERS[:3], ids=lambda each: each.address)
def test_one_sampler_for_integers_colours_and_depths_and_through_a_call(sampler):
    declarations = """
        layout(binding = 1) uniform utexture2D whole;
        layout(binding = 2) uniform texture2D real;
        layout(binding = 3) uniform sampler s[2];
        layout(binding = 4) uniform sampler idle;
        uvec4 read(utexture2D t, sampler by, vec2 p) { return textureLod(usampler2D(t, by), p, 0); }
        """
    expressions = [
        "textureLod(sampler2D(real, s[1]), p, 0)",
        "read(whole, s[1], p)",
        "textureLod(sampler2DShadow(real, s[1]), vec3(p, 0.3), 0)",
        "textureLod(usampler2D(whole, s[0]), p, 0)",
    ]
    agree(declarations, expressions, {1: WHOLE.astype("u2"), 2: REAL, 3: [Sampler(), sampler]})


@pytest.mark.parametrize(("sign", "dtype"), [("u", "i4"), ("i", "u1"), ("u", "i8")])
def test_the_sign_of_the_array_need_not_be_the_shaders(sign, dtype):
    declaration = f"layout(binding = 1) uniform {sign}sampler2D t;"
    agree(declaration, ["textureLod(t, p, 0)"], {1: WHOLE.astype(dtype)})


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_a_border_has_only_the_channels_of_its_texture(channels):
    texture = Texture(REAL[..., :channels], Sampler(address="border"))
    agree("layout(binding = 1) uniform sampler2D t;", ["textureLod(t, p, 0)"], {1: texture})
