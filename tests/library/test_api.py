import gc
import sys

import pytest
from support import example, judges
from support.command import offer_pass
from support.example import MODULE, from_words, words_of

import shadir


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"size": True},
        {"passes": ""},
        {"exact_floats": True},
        {"keep_bindings": 1, "strip": True},
        {"debug": True},
    ],
    ids=str,
)
def test_the_function_and_the_module_agree_on_valid_output(options):
    output = shadir.optimize(MODULE, **options)
    module = shadir.load(MODULE)
    assert module.optimize(**options) == (options != {"passes": ""})
    assert module.to_spirv() == output
    judges.validate(output, "vulkan1.0")


def test_the_example_shrinks():
    assert len(shadir.optimize(MODULE, size=True)) < 0.7 * len(MODULE)


@pytest.mark.parametrize(
    "same", [bytearray(MODULE), memoryview(MODULE), from_words(words_of(MODULE), ">")], ids=type
)
def test_any_buffer_in_either_byte_order(same):
    assert shadir.optimize(same) == shadir.optimize(MODULE)


@pytest.mark.parametrize("source", [example.PATH, str(example.PATH)])
def test_load_takes_a_path(source):
    assert str(shadir.load(source)) == str(shadir.load(MODULE))


def test_writing_leaves_the_module_as_it_was():
    module = shadir.load(MODULE)
    module.optimize()
    text = str(module)
    assert module.to_spirv() == module.to_spirv()
    assert str(module) == text
    assert repr(module) == "<shadir.Module, entry points: 'main'>"


@pytest.mark.parametrize("listed", [False, True])
def test_keep_bindings(listed):
    data = judges.compile_glsl(
        "#version 450\nlayout(binding = 7) uniform sampler2D idle;\nvoid main() {}"
    )
    options = {"passes": "remove-dead-variables"} if listed else {}
    assert b"idle" not in shadir.optimize(data, **options)
    assert b"idle" in shadir.optimize(data, keep_bindings=True, **options)


@pytest.mark.parametrize("passes", [None, ""])
def test_strip(passes):
    assert b"albedo" in shadir.optimize(MODULE, passes=passes)
    assert b"albedo" not in shadir.optimize(MODULE, passes=passes, strip=True)


def test_passes_see_exact_floats_and_a_paused_collector(monkeypatch):
    seen = []

    def spy(shader):
        seen.append((shader.exact_floats, gc.isenabled()))
        return False

    offer_pass(monkeypatch, "spy", spy)
    shadir.optimize(MODULE, passes="spy")
    shadir.optimize(MODULE, passes="spy", exact_floats=True)
    assert seen == [(False, False), (True, False)]
    assert gc.isenabled()


def test_an_unknown_opcode_is_copied_with_a_warning():
    with pytest.warns(RuntimeWarning, match="copied unchanged: .*65520") as caught:
        assert shadir.optimize(example.FROM_THE_FUTURE) == example.FROM_THE_FUTURE
    assert caught[0].filename == __file__
    with pytest.raises(shadir.UnsupportedError):
        shadir.load(example.FROM_THE_FUTURE)


def test_errors_name_the_file(tmp_path):
    (tmp_path / "cut.spv").write_bytes(MODULE[:101])
    with pytest.raises(shadir.InputError, match=r"cut\.spv: byte 101: truncated"):
        shadir.load(tmp_path / "cut.spv")
    with pytest.raises(shadir.InputError, match=r"absent\.spv: cannot read it: No such file"):
        shadir.load(tmp_path / "absent.spv")
    assert gc.isenabled()


def test_wrong_arguments():
    with pytest.raises(TypeError, match="load takes a path"):
        shadir.optimize(str(example.PATH))
    with pytest.raises(TypeError, match="a list of folders"):
        shadir.load(example.SOURCE, include_dirs="include")
    with pytest.raises(TypeError, match="defines takes a mapping"):
        shadir.load(example.SOURCE, defines=["A=1"])
    with pytest.raises(TypeError, match="load reads bytes"):
        shadir.Module(MODULE)
    with pytest.raises(TypeError, match="passes takes one string"):
        shadir.optimize(MODULE, passes=["cse", "dce"])
    with pytest.raises(TypeError, match="@function_pass"):
        shadir.optimize(MODULE, passes="len", plugins=[len])
    with pytest.raises(shadir.UsageError, match="cannot go with passes"):
        shadir.optimize(MODULE, size=True, passes="cse")


def test_a_fault_outside_the_passes_is_an_internal_error():
    module = shadir.load(MODULE)
    module.ir.entry_points.append(None)
    with pytest.raises(shadir.InternalError, match="internal error"):
        module.to_spirv()


def test_nothing_of_a_module_outlives_it():
    def live_objects():
        gc.collect()
        return len(gc.get_objects())

    shadir.optimize(MODULE)
    before = live_objects()
    for _ in range(20):
        shadir.optimize(MODULE)
    assert live_objects() - before < 20


def test_public_names():
    assert set(shadir.__all__) <= set(dir(shadir))
    errors = [name for name in shadir.__all__ if name.endswith("Error")]
    assert all(issubclass(getattr(shadir, name), shadir.Error) for name in errors)
    assert shadir.__getattr__("passes") is sys.modules["shadir.passes"]
    assert not hasattr(shadir, "optimise")
