import numpy as np
import pytest
from support.lowering import compiled, is_left_alone, lower, numbered

from shadir.grammar import spv
from shadir.run import prepare

PASS = "lower-input-attachments"

READING = """
layout(input_attachment_index = 0, binding = 0) uniform subpassInput color[2];
layout(location = 0) out vec4 o;
vec4 read(subpassInput from) { return subpassLoad(from); }
void main() { o = read(color[1]); }"""


def texels(*shape):
    return np.arange(np.prod(shape) * 4, dtype=np.float32).reshape(*shape, 4)


def test_each_fragment_reads_its_own_texel():
    module = lower(compiled("frag", READING), PASS)
    image = texels(4, 6)
    assert prepare(module).draw((6, 4), {0: [-image, image]})["o"].tolist() == image.tolist()
    assert "Subpass" not in str(module)
    assert "InputAttachment" not in str(module)


@pytest.mark.parametrize(("layer", "built_in"), [("layer", "Layer"), ("view-index", "ViewIndex")])
def test_layers(layer, built_in):
    module = lower(compiled("frag", READING), f"{PASS}(layer={layer})")
    image = texels(3, 2, 2)
    outputs = prepare(module).draw((2, 2), {0: [-image, image]}, inputs={built_in: 2})
    assert outputs["o"].tolist() == image[2].tolist()


def test_samples_and_a_position_that_the_shader_already_has():
    source = """
    layout(input_attachment_index = 0, binding = 0) uniform subpassInputMS color;
    layout(location = 0) out vec4 o;
    void main() { o = subpassLoad(color, 1) * gl_FragCoord.w; }"""
    module = lower(compiled("frag", source), PASS)
    image = texels(4, 2, 2)
    assert prepare(module).draw((2, 2), {0: image})["o"].tolist() == image[1].tolist()
    assert list(numbered(module, spv.Decoration.BuiltIn)) == ["gl_FragCoord"]


def test_storage_images_stay():
    source = """
    layout(binding = 0, rgba8) uniform image2D image;
    layout(location = 0) out vec4 o;
    void main() { o = imageLoad(image, ivec2(0)); }"""
    assert is_left_alone(compiled("frag", source), PASS)
