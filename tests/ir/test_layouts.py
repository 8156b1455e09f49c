import pytest
from support import nested_types
from support.ir import parse

from shadir.errors import UnsupportedError, UsageError
from shadir.ir import layouts, types

MIXED = "a: i8; b: i64; c: i16; d: f32x3"
NESTED = "a: f32; b: $Inner; c: f32; d: array<f32, 2>; e: f32"


def struct(members, marks=""):
    text = f"""
        capability Shader, Int8, Int16, Int64, Float64
        %n: i32 = OpSpecConstant #4 [SpecId(0)]
        struct $Inner {{ x: f32x2; y: f32 }}
        struct $S {marks} {{ {members} }}
        %v = var Private $S"""
    return parse(text).variables[0].data_type


@pytest.mark.parametrize(
    ("name", "members", "offsets", "size"),
    [
        ("opencl", MIXED, (0, 8, 16, 32), 48),
        ("natural", MIXED, (0, 8, 16, 20), 32),
        ("natural", "a: i64; b: i8", (0, 8), 16),
        ("scalar", "a: i64; b: i8", (0, 8), 9),
        ("std430", "a: f32x3; b: f32; c: f32x2x2", (0, 12, 16), 32),
        ("std430", NESTED, (0, 8, 24, 28, 36), 40),
        ("std140", NESTED, (0, 16, 32, 48, 80), 96),
        ("d3d-cbuffer", NESTED, (0, 16, 28, 32, 52), 56),
        ("d3d-cbuffer", "a: f32; b: f32x3; c: f32x2; d: f32x3", (0, 4, 16, 32), 44),
        ("d3d-cbuffer", "a: f32x2x3; b: f32x2x3 [RowMajor]; c: f32", (0, 48, 76), 80),
        ("slots", "a: f32; b: f64x3; c: array<f32x2x3, 2>; d: f64x2", (0, 1, 3, 9), 10),
        ("module", "a: f32 [Offset(32)]; b: array<f32, 2, stride 8> [Offset(4)]", (32, 4), 36),
        ("module", "a: f32x2x3 [Offset(0), RowMajor, MatrixStride(32)]", (0,), 44),
        ("module", "a: f32; b: f32 [Offset(64)]", (0, 4), 8),
    ],
)
def test_built_in_layouts(name, members, offsets, size):
    layout, type = layouts.named(name), struct(members)
    assert (layout.offsets(type), layout.size(type)) == (offsets, size)


def test_a_packed_struct():
    layout, type = layouts.OpenCL(), struct(MIXED, "[CPacked]")
    assert (layout.offsets(type), layout.size(type), layout.alignment(type)) == (
        (0, 1, 9, 11),
        27,
        1,
    )


class Tight(layouts.Layout):
    def size(self, type):
        return type.width // 8 * type.components or super().size(type)


def test_a_layout_that_gives_only_a_size_has_alignment_one():
    type = struct(MIXED)
    assert (Tight().offsets(type), Tight().size(type), Tight().alignment(type)) == (
        (0, 1, 9, 11),
        23,
        1,
    )
    assert Tight().array_stride(types.array(type, 2)) == 23


def test_a_decorated_type_states_its_layout():
    type, rules = struct("a: f32; b: array<f32x2x3, 2> [RowMajor]; c: $Inner"), layouts.Std140()
    stated = rules.decorate(type)
    assert layouts.Declared().offsets(stated) == rules.offsets(type) == (0, 16, 80)
    assert nested_types.placing(stated)[1] == [16, 16, [32, None]]


def test_deep_sharing_costs_no_more_than_its_text():
    type = types.F32
    for _ in range(60):
        type = types.StructType().define([types.Member(type), types.Member(type)])
    assert layouts.Std430().size(type) == 4 << 60


def test_what_cannot_be_answered():
    with pytest.raises(UsageError, match="no layout 'std141'; choose from std140"):
        layouts.named("std141")
    with pytest.raises(UnsupportedError, match="specialisation"):
        layouts.Natural().size(struct("a: array<f32, %n>"))
    with pytest.raises(UsageError, match="gives no size"):
        layouts.Layout().size(types.F32)


@pytest.mark.parametrize("name", ["std140", "std430", "scalar"])
def test_random_types_against_glslang(name):
    ours, theirs = nested_types.against_glslang(name, seed=5, count=30)
    assert ours == theirs


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_random_types_against_clang(pointer_size):
    clang = nested_types.find_clang() or pytest.skip("clang is not installed")
    ours, theirs = nested_types.against_clang(clang, layouts.OpenCL(pointer_size), 5, 50)
    assert ours == theirs
