"""What is written to an image of a packed format is rounded and clamped to that."""

import numpy as np
import pytest
from support.running import program

INF, NAN = np.inf, np.nan
# The type of image, what is written, and what is then there.
CASES = {
    "rgb10_a2": (
        "image2D",
        [[0.3, -1, 7, 0.6], [NAN, INF, 0.0004, 0.1]],
        [[307 / 1023, 0, 1, 2 / 3], [0, 1, 0, 0]],
    ),
    "rgb10_a2ui": ("uimage2D", [[1023, 1024, 1030, 7]], [[1023, 0, 6, 3]]),
    "r11f_g11f_b10f": (
        "image2D",
        [[1.01, -3, 1.01, 5], [1e9, INF, 1e9, 0], [2.4 * 2**-20, NAN, -INF, 0]],
        [[1 + 1 / 64, 0, 1, 1], [65024, INF, 64512, 1], [2**-19, NAN, 0, 1]],
    ),
}


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("format", CASES)
def test_a_store_is_quantised(format, engine):
    type, given, wanted = CASES[format]
    source = f"""layout(binding = 0, {format}) uniform {type} image;
        layout(binding = 1) buffer B {{ {type[:-7]}vec4 texels[]; }};
        void main() {{
            int i = int(gl_WorkGroupID.x);
            imageStore(image, ivec2(i, 0), texels[i]);
            texels[i] = imageLoad(image, ivec2(i, 0));
        }}"""
    texels = np.array(given, "u4" if type[0] == "u" else "f4")
    image = np.zeros_like(texels[None])
    program(source, engine=engine).dispatch(len(texels), {0: image, 1: texels})
    np.testing.assert_allclose(texels, wanted, 1e-6)
    np.testing.assert_allclose(image[0], wanted, 1e-6)
