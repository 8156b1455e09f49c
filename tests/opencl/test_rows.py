"""The signatures and effects of OpenCL.std."""

import pytest
from support import kernels
from support.ir import check

import shadir
from shadir.grammar import names, spv
from shadir.ir import opencl_std
from shadir.ir.op import ANYTHING, NO_SPECULATE, WRITES
from shadir.passes import PASSES
from shadir.run.interpreter.opencl import memory


def test_the_rows_that_write_are_those_for_which_the_interpreter_needs_memory():
    writing = {name for n, name in names(spv.OpenCl).items() if opencl_std.op_of(n).traits & WRITES}
    assert writing - {"printf", "prefetch"} == {n for n in memory.FACTORIES if n[:2] != "Op"}


@pytest.mark.parametrize(
    ("call", "effects"),
    [
        ("u_min %u1 %u2", NO_SPECULATE),
        ("u_min %u1 %v", ANYTHING),
        ("fmin %u1 %u2", ANYTHING),
    ],
)
def test_an_instruction_has_its_rows_effects_only_with_its_signature(call, effects):
    data = kernels.assemble(f"%r = OpExtInst %uint %cl {call} ;; OpStore %out %r ;; OpReturn")
    code = shadir.load(data).ir.functions[0].instructions()
    assert [each.op.traits & ANYTHING for each in code if each.op.extended_set] == [effects]


def test_an_instruction_of_the_wrong_types_is_not_lowered():
    check(PASSES["lower-math"], "func @f(%x: u32) -> u32 { %y: u32 = opencl.sin %x; return %y }")
