"""What `dispatch` and `shadir run` take for a kernel."""

import struct

import numpy as np
import pytest
from support import command, kernels

import shadir
from shadir.errors import UsageError
from shadir.run import prepare
from shadir.verify.check.modules import check

PAIR = np.dtype([("c", "u1"), ("n", "u4")], align=True)


@pytest.fixture(scope="module")
def data():
    """`out[id] = n + pair.n`, by way of local memory."""
    return kernels.assemble(
        """%member = OpInBoundsAccessChain %private_uint %pair %u1 ;; %m = OpLoad %uint %member
        %sum = OpIAdd %uint %n %m ;; OpStore %scratch %sum
        %x = OpLoad %uint %scratch Volatile ;; OpStore %mine %x ;; OpReturn""",
        params="%n:%uint %pair:%private_pair %scratch:%local_uint",
        notes="OpDecorate %pair FuncParamAttr ByVal",
        declarations="""%pair_type = OpTypeStruct %uchar %uint
        %private_pair = OpTypePointer Function %pair_type
        %local_uint = OpTypePointer Workgroup %uint""",
    )


def run(data, changes=(), **launch):
    out = np.zeros(8, np.int32)
    arguments = {"out": out, 1: -2, "pair": (1, 9), 3: 4} | dict(changes)
    prepare(shadir.load(data)).dispatch(2, arguments, **launch)
    return out.tolist()


@pytest.mark.parametrize("pair", [(1, 9), struct.pack("BI", 1, 9), np.array((1, 9), PAIR)])
def test_the_forms_of_a_struct(data, pair):
    assert run(data, {"pair": pair}) == [7, 7, 0, 0, 0, 0, 0, 0]


def test_the_shape_of_a_launch(data):
    assert run(data, local_size=(3, 1, 1), global_offset=1) == [0, 7, 7, 7, 7, 7, 7, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 1}, r"argument 1 \('n'\) is given twice"),
        ({4: 1}, "no argument 4; it has: out, n, pair, scratch"),
        ({1: 1.5}, "cannot hold 1.5"),
        ({1: 2**32}, "cannot hold 4294967296"),
        ({1: [1, 2]}, "takes one number, not 2"),
        ({"pair": b"12345"}, "has 8 bytes, but is given 5"),
        ({"pair": [1]}, "takes its 2 parts in order"),
        ({3: None}, "local memory, and takes its size"),
        ({"out": [0]}, "takes a NumPy array, bytes or None"),
    ],
)
def test_bad_arguments(data, changes, message):
    with pytest.raises(UsageError, match=message):
        run(data, changes)


def test_what_a_kernel_cannot_do(data):
    program = prepare(shadir.load(data))
    with pytest.raises(UsageError, match=r"nothing is given for argument 0 \('out'\)"):
        program.dispatch(1)
    with pytest.raises(UsageError, match="run it with dispatch"):
        program.invoke()
    with pytest.raises(UsageError, match="Vulkan does not run"):
        prepare(shadir.load(data), engine="vulkan")


def test_the_command(data, tmp_path):
    (tmp_path / "k.spv").write_bytes(data)
    flags = "--local-size 2 --zeros out=uint32:3 --uniform n=4 --uniform 2=1,9 --uniform scratch=4"
    save = f"out={tmp_path / 'out.npy'}"
    done = command.shadir("run", tmp_path / "k.spv", *flags.split(), "--save", save)
    assert (done.returncode, done.stderr) == (0, "")
    assert np.load(tmp_path / "out.npy").tolist() == [13, 13, 0]


def test_the_checker_tells_kernels_apart(tmp_path):
    for name in "12":
        body = f"%x = OpLoad %uint %mine ;; %y = OpIAdd %uint %x %u{name} ;; OpStore %mine %y"
        (tmp_path / f"{name}.spv").write_bytes(kernels.assemble(body + " ;; OpReturn"))
    (tmp_path / "same.spv").write_bytes(shadir.optimize((tmp_path / "1.spv").read_bytes()))
    assert command.shadir("check", tmp_path / "1.spv", tmp_path / "same.spv").returncode == 0
    assert command.shadir("check", tmp_path / "1.spv", tmp_path / "2.spv").returncode == 1


def test_kernels_are_checked_in_groups_of_several(tmp_path):
    source = "kernel void main_(global uint *out) { out[get_global_id(0)] = %s; }"
    a, b = (kernels.compile_c(tmp_path, source % each) for each in ("get_local_id(0)", "0"))
    assert "1 in A and 0 in B" in check(shadir.load(a).ir, shadir.load(b).ir).differences[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"out": np.zeros(8, np.float32)}, "holds 32-bit integers, but is given float32"),
        ({"pair": np.array((1, 9), PAIR.newbyteorder())}, "byte order"),
        ({"pair": np.ones((), "f4, f4")}, "holds 8-bit integers and 32-bit integers, but"),
    ],
)
def test_an_array_of_other_numbers_is_refused(data, changes, message):
    with pytest.raises(UsageError, match=message):
        run(data, changes)
