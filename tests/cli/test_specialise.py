import pytest
from support import judges, shaders
from support.command import shadir
from support.example import MODULE

from shadir import optimize

DECLARATIONS = """
layout(constant_id = 0) const int STEPS = 2;
layout(constant_id = 1) const float BIAS = 0.5;
layout(binding = 0) uniform Scene { vec2 tint; float gain; };
layout(location = 0) out vec4 color;
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in" / "a.spv"
    path.parent.mkdir()
    path.write_bytes(
        shaders.module("frag", DECLARATIONS, "color = vec4(tint, STEPS, gain + BIAS);")
    )
    return path


def test_flags_are_the_library_s_options_and_pass_the_check(source, tmp_path):
    flags = ["--spec", "STEPS=7", "--freeze-spec", "--uniform", "Scene.tint=1,0.5", "--check"]
    done = shadir("opt", source, "-o", tmp_path / "out.spv", *flags)
    assert done.returncode == 0
    assert "no difference found" in done.stderr
    options = {"spec": {0: 7}, "freeze_spec": True, "uniforms": {"Scene.tint": [1, 0.5]}}
    assert (tmp_path / "out.spv").read_bytes() == optimize(source.read_bytes(), **options)


@pytest.mark.parametrize(
    ("word", "message"), [("STEPS", "takes KEY=VALUE"), ("STEP=1", "did you mean 'STEPS'")]
)
def test_a_mistake_writes_nothing(source, tmp_path, word, message):
    done = shadir("opt", source, "-o", tmp_path / "out.spv", "--spec", word)
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out.spv").exists()


def test_in_a_folder_some_module_must_have_the_key(source, tmp_path):
    source.with_name("other.spv").write_bytes(MODULE)
    assert shadir("opt", source.parent, "-o", tmp_path / "out", "--spec", "STEPS=7").returncode == 0
    assert "SpecId 0" not in judges.disassemble((tmp_path / "out" / "a.spv").read_bytes())
    done = shadir("opt", source.parent, "-o", tmp_path / "out", "--spec", "STEP=7")
    assert done.returncode == 2
    assert "no module has 'STEP'" in done.stderr


def test_a_module_that_cannot_be_read_is_not_just_copied(source, tmp_path):
    source.write_bytes(source.read_bytes() + (1 << 16 | 0xFFF0).to_bytes(4, "little"))
    assert shadir("opt", source, "-o", tmp_path / "out.spv").returncode == 0
    assert shadir("opt", source, "-o", tmp_path / "out.spv", "--freeze-spec").returncode == 2
