"""The quirks of SPIR-V that the writer keeps from the passes."""

import pytest
from support.ir import parse
from support.judges import disassemble, validate

from shadir.errors import WriteError
from shadir.formats.spirv.writer import write_spirv

VERSIONS = {"vulkan1.0": 0x10000, "vulkan1.2": 0x10500}


def written(text, env="vulkan1.0"):
    shader = parse(text)
    shader.version = VERSIONS[env]
    data = write_spirv(shader)
    validate(data, env)
    return disassemble(data)


TEXTURED = """
    %a = var UniformConstant sampled_image<f32, Dim2D> [DescriptorSet(0), Binding(0)]
    %b = var UniformConstant sampled_image<f32, Dim2D> [DescriptorSet(0), Binding(1)]
    %out = var Output f32x4 [Location(0)]
    entry Fragment @main (%out) [OriginUpperLeft]
"""


def test_a_handle_is_loaded_in_each_block_that_uses_it():
    text = written(
        TEXTURED
        + """
        func @main() {
          %image = load %a
          %x = sample %image, f32x2 0.0
          %y = sample %image, f32x2 1.0
          if true {
            %z = sample %image, f32x2 0.5
            store %out, %z
          }
        }"""
    )
    assert text.count("OpLoad") == 2


def test_a_choice_between_handles_is_refused():
    with pytest.raises(WriteError, match="chooses between images"):
        written(
            TEXTURED
            + """
            func @main() {
              %first = load %a
              %second = load %b
              %image: sampled_image<f32, Dim2D> = if true { yield %first } else { yield %second }
            }"""
        )


def test_the_interface_lists_resources_only_since_1_4():
    text = TEXTURED + "func @main() { %image = load %a\n %x = sample %image, f32x2 0.0 }"
    assert '"main" %out\n' in written(text)
    assert '"main" %out %a\n' in written(text, "vulkan1.2")


TWINS = """
    struct $Laid { list: array<f32, 2, stride 16> [Offset(0)] }
    struct $Block [Block] { laid: $Laid [Offset(0)] }
    struct $Bare { list: array<f32, 2> }
    %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
    entry GLCompute @main [LocalSize(1, 1, 1)]
"""


@pytest.mark.parametrize(("env", "count"), [("vulkan1.0", 0), ("vulkan1.2", 1)])
def test_a_copy_between_layouts_takes_the_form_that_the_version_has(env, count):
    text = written(
        TWINS
        + """
        func @main() {
          %local = var $Bare
          %laid = member %block, laid
          copy %local, %laid
        }""",
        env,
    )
    assert text.count("OpCopyLogical") == count
    assert text.count("OpStore") == 1


def test_a_wildcard_copy_is_written_for_each_element_with_whole_chains():
    text = written(
        TWINS
        + """
        func @main() {
          %local = var array<f32, 2>
          %laid = member %block, laid
          %list = member %laid, list
          %from = wildcard %list
          %to = wildcard %local
          copy %to, %from
        }"""
    )
    assert text.count("OpCopyMemory") == 2
    assert "%block %uint_0 %uint_0 %uint_1" in text


@pytest.mark.parametrize(("env", "selects"), [("vulkan1.0", 3), ("vulkan1.2", 2)])
def test_selects_take_the_form_that_the_version_has(env, selects):
    text = written(
        """
        entry GLCompute @main [LocalSize(1, 1, 1)]
        func @main() {
          %vector = select true, f32x4 0.0, f32x4 1.0
          %matrix = select true, f32x2x2 null, f32x2x2 undef
        }""",
        env,
    )
    assert text.count("OpSelect ") == selects


@pytest.mark.parametrize("ending", ["break if %done", "continue unless %done; break"])
def test_a_break_at_the_end_of_a_body_shares_its_branch_with_the_back_edge(ending):
    text = written(
        f"""
        %out = var Output i32 [Location(0)]
        entry Fragment @main (%out) [OriginUpperLeft]
        func @main() {{
          loop (%i: i32 = 0) {{
            %next = iadd %i, 1
            store %out, %next
            %done = sgt %next, 3
            {ending}
          }} continuing {{ repeat %next }}
        }}"""
    )
    assert text.count("OpLabel") == 3
