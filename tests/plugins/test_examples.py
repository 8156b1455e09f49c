"""The examples do what they say."""

import runpy
import shlex

import numpy as np
import pytest
from support import example, judges
from support.command import shadir
from support.running import glsl, on_both_engines, prepared

from shadir import UsageError, optimize
from shadir.run import Fault

FOLDER = example.ROOT / "examples"


def through(name, module, options="", first="O,"):
    passes = first + name.replace("_", "-") + options
    result = optimize(module, passes=passes, plugins=[FOLDER / f"{name}.py"])
    judges.validate(result)
    return result


@pytest.mark.parametrize("name", ["paint_nans", "clamp_indices", "count_samples"])
def test_it_is_short_and_its_command_works(name, tmp_path, monkeypatch):
    text = (FOLDER / f"{name}.py").read_text(encoding="utf-8")
    assert len(text.splitlines()) < 40
    command = text.partition("\nshadir ")[2].partition('"""')[0].replace("\\\n", "")
    monkeypatch.chdir(example.ROOT)
    words = [tmp_path / word if word == "out.spv" else word for word in shlex.split(command)]
    assert shadir(*words).returncode == 0
    judges.validate((tmp_path / "out.spv").read_bytes())


@pytest.mark.parametrize("first", ["", "O,"])
def test_paint_nans(first):
    source = """
        layout(location = 0) in vec4 given;
        layout(location = 0) out vec4 colour;
        layout(location = 1) out vec3 other;
        void main() {
            colour = given; other = given.xyz;
            if (given.x > 5.0) return;
            colour.y = 0.5;
        }"""
    program = prepared(through("paint_nans", glsl(source, "frag"), first=first))
    given = [[1, 2, 3, 4], [6, 2, 3, np.nan], [1, np.nan, 3, 4], [1, 2, np.nan, 4]]
    results = program.invoke({"given": given})
    magenta = [1, 0, 1, 1]
    assert results["colour"].tolist() == [[1, 0.5, 3, 4], magenta, [1, 0.5, 3, 4], magenta]
    assert results["other"].tolist() == [[1, 2, 3], [6, 2, 3], magenta[:3], magenta[:3]]


def test_clamp_indices():
    source = """
        layout(constant_id = 0) const int N = 2;
        layout(binding = 0) buffer In { int fixed_[2][2]; ivec2 lanes; int rest[]; };
        layout(binding = 1) buffer Out { ivec4 got; };
        layout(binding = 2) buffer Sized { int sized[N]; };
        layout(push_constant) uniform At { int i; };
        void main() { got = ivec4(fixed_[i][i], lanes[i], rest[int16_t(i)], sized[i]); }"""
    module = glsl(source, extensions="EXT_shader_explicit_arithmetic_types")
    clamped = prepared(through("clamp_indices", module))

    def read(program, index):
        numbers, got = np.arange(9, dtype=np.int32), np.zeros(4, np.int32)
        program.dispatch(1, {0: numbers, 1: got, 2: numbers + 10}, push={"i": index})
        return got.tolist()

    with pytest.raises(Fault):
        read(prepared(module), 99)
    assert read(clamped, 0) == read(prepared(module), 0) == [0, 4, 6, 10]
    assert read(clamped, 99) == read(clamped, -1) == [3, 5, 8, 11]


@pytest.mark.parametrize("first", ["", "O,"])
def test_count_samples(first):
    source = """
        layout(location = 0) flat in int taps;
        layout(location = 0) out vec4 colour;
        layout(binding = 0) uniform sampler2D picture;
        vec4 tap(int i) { return textureLod(picture, vec2(i), 0.0); }
        void main() {
            colour = texelFetch(picture, ivec2(0), 0);
            if (taps == 0) return;
            for (int i = 0; i < taps; i++) colour += tap(i);
        }"""
    module = glsl(source, "frag")
    program = prepared(through("count_samples", module, first=first))
    results = program.invoke({"taps": [0, 1, 5, 2]}, {0: np.ones((1, 1, 4), np.float32)})
    assert results["samples"].tolist() == results["colour"][:, 0].tolist() == [1, 2, 6, 3]
    with pytest.raises(UsageError, match="location 0 is taken"):
        through("count_samples", module, "(location=0)")


@on_both_engines
def test_build_shader(engine, capsys):
    names = runpy.run_path(str(FOLDER / "build_shader.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("[ 0.  1.  3.  6. 10. 15. 21. 28.]\n")
    module = names["running_totals"]().to_spirv()
    judges.validate(module, "vulkan1.0")
    values, totals = np.arange(16, dtype=np.float32), np.zeros(16, np.float32)
    prepared(module, engine).dispatch(2, {0: values, 1: totals})
    assert totals.tolist() == values.cumsum().tolist()
