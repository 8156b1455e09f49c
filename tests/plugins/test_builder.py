"""The builder that users are given."""

import numpy as np
import pytest
from support import example, judges

from shadir import Module, UsageError, load
from shadir.ir import Builder, decoration_of, ops, spv, types, variable_of
from shadir.ir.validate.shader import validate
from shadir.run import prepare

VEC2 = types.vector(types.F32, 2)
OUTPUT = spv.StorageClass.Output


def valid(shader):
    validate(shader)
    module = Module(shader)
    judges.validate(module.to_spirv())
    return module


@pytest.mark.parametrize("version", [0x10000, 0x10500])
def test_control_flow(version):
    b = Builder.compute_shader((4, 1, 1))
    b.shader.version = version
    here = b.built_in("LocalInvocationIndex", types.U32)
    buffer = b.buffer("Out", {"flag": types.U32, "pairs": types.array(VEC2, 0)}, 0)
    pair = b.element(b.member(buffer, "pairs"), here)
    with b.if_(b.ieq(here, 3)):
        b.return_()
    with b.if_(b.and_(b.ugt(here, 0), True)):
        b.store(pair, (1, np.float32(2)))
    with b.else_():
        b.store(pair, 7.0)
    with b.loop(np.int64(10)) as trip:
        with b.if_(b.ieq(trip, b.built_in("LocalInvocationIndex", types.U32))):
            b.break_()
        old = b.load(pair)
        b.store(pair, b.fadd(b.shuffle(old, old, 1, 0), 10.0))
    memory = np.zeros((5, 2), np.float32)
    prepare(valid(b.shader)).dispatch(1, {0: memory})
    assert memory[1:].tolist() == [[7, 7], [12, 11], [21, 22], [0, 0]]


def test_replacing_a_texture_op():
    shader = load(example.MODULE).ir
    first, second = [i for f in shader.functions for i in f.instructions_of(ops.SAMPLE)]
    assert decoration_of(variable_of(second.operands[0].operands[0]), "Binding") == 1
    first.replace_with(Builder.replacing(first).sample_lod(*first.operands, Lod=2.0))
    b = Builder.after(second)
    b.sample_lod(*second.operands, ConstOffset=(1, 0), Grad=[(1.0, 0.0), (0.0, 1.0)])
    b.built_in("ViewportIndex", types.I32)
    shader.capabilities.append(spv.Capability.MultiViewport)
    text = str(valid(shader))
    assert "Lod, 2.0" in text
    assert "Grad|ConstOffset, (1.0, 0.0), (0.0, 1.0), (1, 0)" in text


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda b, x: b.fadd(x), "fadd: "),
        (lambda b, x: b.iadd(x, x), "iadd: "),
        (lambda b, x: b.f2s(x), "does not follow"),
        (lambda b, x: b.fadd(x, (1.0, 2.0, 3.0)), "should have 2 elements"),
        (lambda b, x: b.fadd(x, "1"), "'1' is no constant"),
        (lambda b, x: b.fadd(x, x, Lod=1), "takes no Lod"),
        (lambda b, x: b.iadd(1, 0.5), "0.5 is no constant"),
        (lambda b, x: b.iadd(1, 1 << 32), "does not fit"),
        (lambda b, x: b.extract(x, 2), "extract: "),
        (lambda b, x: b.extract(x, x), "Python numbers"),
        (lambda b, x: b.member(b.buffer("B", {"a": VEC2}, 0), "b"), "no member 'b'"),
        (lambda b, x: [b.buffer("B", {"a": VEC2}, 0) for _ in "12"], "is taken"),
        (lambda b, x: b.variable(OUTPUT, VEC2, Place=1), "no Decoration 'Place'"),
        (lambda b, x: b.variable(OUTPUT, VEC2, Location=True), "Location takes a number"),
        (lambda b, x: b.variable(OUTPUT, VEC2, Flat=1), "Flat takes True"),
        (lambda b, x: b.variable(OUTPUT, VEC2, UserSemantic=1), "cannot give UserSemantic"),
        (lambda b, x: b.else_().__enter__(), "straight after"),
        (lambda b, x: b.break_(), "inside loop"),
        (lambda b, x: Builder.before(x).kill(), "inside if_"),
        (lambda b, x: (b.return_(), b.fneg(x)), "nothing can follow"),
        (lambda b, x: Builder.after(x.operands[0]), "stands in a block"),
        (lambda b, x: (c := Builder.before(x), x.remove(), c.fneg(1.0)), "has been removed"),
    ],
)
def test_a_slip_is_refused_and_leaves_the_ir_sound(slip, message):
    b = Builder.compute_shader()
    with pytest.raises(UsageError, match=message):
        slip(b, b.fneg((1.0, 2.0)))
    validate(b.shader)


def test_a_refused_variable_is_not_declared():
    b = Builder.compute_shader()
    with pytest.raises(UsageError):
        b.variable(OUTPUT, VEC2, Location=True)
    assert not b.shader.variables


def test_what_a_pass_prints_can_be_read():
    b = Builder.compute_shader()
    colour = b.variable(OUTPUT, VEC2, "colour", Location=0)
    shown = [b.fneg((1.0, 2.0)), colour, b.function, ops.FMUL, types.array(types.BOOL, 2)]
    assert repr(shown) == (
        "[<fneg: f32x2>, <var colour: ptr<Output, f32x2>>, <func main: void>,"
        " <op fmul>, array<bool, 2>]"
    )


def test_a_misspelt_op():
    with pytest.raises(AttributeError, match="did you mean 'is_nan'"):
        Builder.compute_shader().isnan(1.0)
