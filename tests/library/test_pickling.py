"""What the library gives or raises can be copied, and sent to another process."""

import copy
import multiprocessing
import pickle
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from support import example
from support.extremes import SHAPES
from support.ir import parse
from support.judges import require
from support.running import glsl, program

import shadir
from shadir.ir import InvalidIR
from shadir.ir.limits import MAX_NESTING, MAX_TYPE_DEPTH
from shadir.rules import Rule, op, x
from shadir.run import Fault, prepare
from shadir.verify.prover import UndecidedRuleError, WrongRuleError

BLOCK = """
    struct Lamp { vec3 colour; bool on; };
    layout(binding = 0) uniform U { Lamp lamps[2]; layout(row_major) mat2x3 turn; float w[3]; };
    void main() {}"""


@pytest.fixture(params=["pickle", "deepcopy"])
def copied(request):
    return copy.deepcopy if request.param == "deepcopy" else lambda x: pickle.loads(pickle.dumps(x))


def test_a_module_and_its_copy_go_their_own_ways(copied):
    module = shadir.load(example.MODULE)
    text, twin = str(module), copied(module)
    assert str(twin) == str(shadir.Module(copied(module.ir))) == text
    assert twin.optimize()
    assert (str(module), twin.to_spirv()) == (text, shadir.optimize(example.MODULE))


def test_the_deepest_module(copied):
    module = shadir.Module(parse(SHAPES["nested-ifs-as-text"].source(MAX_NESTING)[0]))
    assert copied(module).to_spirv() == module.to_spirv()


def test_a_module_and_a_program_keep_their_source_lines(copied, tmp_path):
    require("glslang")
    source = "#version 450\nlayout(binding = 0) buffer B { uint v[]; };\nvoid main() { v[9] = 1; }"
    (tmp_path / "far.comp").write_text(source)
    module = shadir.load(tmp_path / "far.comp")
    assert copied(module).to_spirv() == module.to_spirv()
    for ready in prepare(copied(module)), copied(prepare(module)):
        with pytest.raises(Fault, match=r"far\.comp:3: out-of-bounds"):
            ready.dispatch(1, {0: bytearray(4)})


def test_a_reflection_keeps_its_dtypes(copied):
    reflection = shadir.load(glsl(BLOCK)).reflect()
    twin = copied(reflection)
    assert (twin, twin.block("U").dtype) == (reflection, reflection.block("U").dtype)


def test_the_deepest_reflection(copied):
    depth = MAX_TYPE_DEPTH - 2
    structs = "".join(f"struct $S{n + 1} {{ a: $S{n} [Offset(0)] }}\n" for n in range(depth))
    text = f"struct $S0 {{ a: i32 [Offset(0)] }}\n{structs}%b = var Uniform $S{depth}"
    reflection = shadir.Module(parse(text)).reflect()
    twin = copied(reflection)
    assert str(twin) == str(reflection)
    assert twin.bindings[0].block.dtype.itemsize == 4


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_program_keeps_its_options_and_results_their_names(copied, engine):
    source = """
        layout(constant_id = 0) const float RED = 0;
        layout(location = 0) out vec4 colour;
        void main() { colour = vec4(RED); if (gl_FragCoord.x > 1) discard; }"""
    results = copied(program(source, "frag", engine=engine, spec={"RED": 0.5})).draw((2, 1))
    twin = copied(results)
    assert twin["colour"].tolist() == [[[0.5] * 4, [None] * 4]]
    assert np.array_equal(twin.discarded, [[False, True]])


def error_classes(base=shadir.Error):
    yield base
    for each in base.__subclasses__():
        yield from error_classes(each)


def test_every_error(copied):
    for module in pkgutil.walk_packages(shadir.__path__, "shadir."):
        if not module.name.startswith(("shadir.__main__", "shadir.run.vulkan")):
            import_module(module.name)
    rule, function = Rule("same", op.iadd(x, 0), x), shadir.load(example.MODULE).ir.functions[0]
    subjects = {InvalidIR: [function], WrongRuleError: [rule], UndecidedRuleError: [rule]}
    for kind in error_classes():
        error = kind(*subjects.get(kind, []), "the cause")
        twin = copied(error)
        assert (type(twin), str(twin), vars(twin).keys()) == (kind, str(error), vars(error).keys())


def test_modules_reflections_and_errors_cross_a_pool():
    module = shadir.load(glsl(BLOCK))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(shadir.Module.reflect, [module]).get(60) == module.reflect()
        assert str(pool.apply_async(shadir.load, [glsl(BLOCK)]).get(60)) == str(module)
        with pytest.raises(shadir.InputError, match="truncated"):
            pool.apply_async(shadir.load, [example.MODULE[:101]]).get(60)
