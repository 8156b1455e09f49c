"""Past a limit on input comes a refusal that names it. At one on growth, the pass holds back."""

import io

import pytest
from support import judges
from support.command import shadir as command
from support.extremes import SHAPES

import shadir
from shadir.files import MAX_INPUT_BYTES, read_stream
from shadir.formats.registry import read_shader
from shadir.formats.text.parser import parse_shader
from shadir.ir import ops
from shadir.ir.limits import MAX_NESTING, compiling
from shadir.passes.opt.flow import inline_functions, unroll_loops
from shadir.run import prepare

# As IR they take a few lines at any size, so they are tried at their largest.
COMPACT = [name for name in SHAPES if SHAPES[name].largest > 1 << 29]
DOUBLING = ["doubling-structs", "doubling-constants", "doubling-twins"]
REFUSED = [name for name, shape in SHAPES.items() if shape.refusal]


def form(name, size):
    text, suffix = SHAPES[name].source(size)
    return judges.assemble(text, "spv1.2") if suffix == "spvasm" else text


def optimised(name, size, **options):
    module = shadir.Module(read_shader(form(name, size)))
    module.optimize(**options)
    return module


def code(module):
    return [instr for function in module.ir.functions for instr in function.instructions()]


@pytest.mark.parametrize("name", [name for name in SHAPES if name not in REFUSED])
def test_a_small_one_compiles(name):
    module = shadir.Module(read_shader(form(name, 3)))
    env = "opencl2.2" if module.ir.is_kernel else "vulkan1.2"
    judges.validate(shadir.optimize(module.to_spirv()), env)


@pytest.mark.parametrize("name", COMPACT + DOUBLING)
def test_a_huge_type_costs_nothing(name):
    size = SHAPES[name].largest if name in COMPACT else 64
    assert len(optimised(name, size).to_spirv()) < 10_000


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_limit(name):
    with pytest.raises(shadir.InputError, match=SHAPES[name].refusal), compiling():
        read_shader(form(name, MAX_NESTING + 1))


@pytest.mark.parametrize("name", ["copied-array", "doubling-constants", "deepest-type"])
def test_other_commands_on_a_huge_type(tmp_path, name):
    path = tmp_path / "a.sir"
    path.write_text(form(name, 1 << 30 if name in COMPACT else 40))
    for words in ["print"], ["stats"], ["reflect"], ["explain", "-o", tmp_path / "a.html"]:
        assert command(*words, path).returncode == 0
    done = command("check", path, path)
    assert (done.returncode, "too many to run\n" in done.stdout) == (3, True)


def test_a_long_chain_of_structs_is_written_without_recursion():
    module = shadir.Module(read_shader(form("linked-structs", 2000)))
    assert shadir.load(module.to_spirv()).to_spirv() == module.to_spirv()
    assert str(shadir.load(module.to_sirb())) == str(module)


def test_a_value_too_large_to_take_apart():
    text = form("array-without-layout", 1 << 30).replace("spirv 1.4", "spirv 1.3")
    with pytest.raises(shadir.WriteError, match="limit of 1,048,576"):
        shadir.Module(parse_shader(text)).to_spirv()


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    with (tmp_path / "a.spv").open("wb") as sparse:
        sparse.truncate(MAX_INPUT_BYTES + 1)
    done = command("print", tmp_path / "a.spv")
    assert (done.returncode, done.stderr.endswith("limit of 256 MiB\n")) == (2, True)


def test_a_stream_is_read_no_further_than_the_limit():
    stream = io.BytesIO(bytes(5 << 20))
    with pytest.raises(shadir.InputError, match="limit of 2 MiB"):
        read_stream(stream, 2 << 20)
    assert stream.tell() == 3 << 20


def test_inlining_holds_back():
    module = optimised("doubling-calls", 40, passes="inline-functions")
    assert len(code(module)) < 2 * inline_functions.GROWTH_BUDGET
    assert any(instr.op is ops.CALL for instr in code(module))


def test_many_functions_share_the_allowance_for_unrolling():
    module = optimised("unrolling-in-many-functions", 1, passes="unroll-loops(policy=hinted)")
    assert not any(instr.op is ops.LOOP for instr in code(module))
    others = "".join(f"\nfunc @other{n}() {{}}" for n in range(unroll_loops.MODULE_BUDGET // 5000))
    module = shadir.Module(parse_shader(form("unrolling-in-many-functions", 1) + others))
    module.optimize(passes="unroll-loops(policy=hinted)")
    assert sum(instr.op is ops.LOOP for instr in code(module)) == 1


def test_variables_that_would_crowd_a_join_stay_in_memory():
    module = optimised("cases-and-variables", 600, passes="lower-vars-to-ssa")
    (function,) = module.ir.functions
    assert 100 < len(function.locals) < 500
    assert not module.optimize(passes="lower-vars-to-ssa")
    program = prepare(module)
    assert [program.invoke({0: n})[0] for n in (7, 590)] == [7 * 7, 590 * 590]
    assert (
        not optimised("cases-and-variables", 100, passes="lower-vars-to-ssa").ir.functions[0].locals
    )
