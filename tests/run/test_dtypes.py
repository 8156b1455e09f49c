"""An array is refused if the shader would read its bytes as numbers of another kind."""

import numpy as np
import pytest
from support.running import program

import shadir
from shadir.run import Pointer

NARROW = "EXT_shader_explicit_arithmetic_types EXT_buffer_reference"
REFUSED = "holds .* but is given"


def copying(members, engine="interpreter", block="layout(binding = 0) buffer"):
    source = f"""
        {block} B {{ {members}; }};
        layout(binding = 1) buffer Out {{ float seen; }};
        void main() {{ seen = float(v[0]); }}"""
    return program(source, "comp", NARROW, engine=engine)


def first_of(ready, given):
    seen = np.zeros(1, np.float32)
    ready.dispatch(1, {0: given, 1: seen})
    return seen[0]


@pytest.mark.parametrize("engine", ["interpreter", "native", "vulkan"])
@pytest.mark.parametrize("dtype", ["int32", "float16", "float64"])
def test_floats_take_no_other_numbers(engine, dtype):
    with pytest.raises(shadir.UsageError, match=f"'B' .* 32-bit floats, but is given {dtype};"):
        first_of(copying("float v[]", engine), np.ones(4, dtype))


@pytest.mark.parametrize(
    ("members", "dtype", "message"),
    [
        ("uint v[]", "float32", REFUSED),
        ("uint v[]", "uint16", REFUSED),
        ("uint v[]", "bool", REFUSED),
        ("float16_t v[]", "float32", REFUSED),
        ("double v[]", "int64", REFUSED),
        ("uint n; float v[]", "float16", "32-bit integers and 32-bit floats"),
        ("float v[]", [("a", "i4"), ("b", "i4")], REFUSED),
        ("uint n; float v[]", [("n", int), ("v", "f4")], REFUSED),
        ("float v[]", np.dtype("f4").newbyteorder(), "byte order"),
        ("float v[]", [("v", np.dtype("f4").newbyteorder(), 2)], "byte order"),
        ("float v[]", [("v", object)], "cannot take an array of type"),
    ],
)
def test_refused(members, dtype, message):
    with pytest.raises(shadir.UsageError, match=message):
        first_of(copying(members), np.ones(4, dtype))


@pytest.mark.parametrize(
    ("members", "given"),
    [
        ("float v[]", np.float32([3]).tobytes()),
        ("float v[]", np.float32([3]).view(np.uint8)),
        ("float v[]", np.complex64([3])),
        ("float v[]", np.array([(3, 0)], [("v", "f4"), ("padding", "u4")])),
        ("uint v[]", np.int32([3])),
        ("bool on; float v[]", np.float32([0, 3])),
        ("int v[1]; vec2 rest[]", np.uint32([3, 0])),
    ],
)
def test_taken(members, given):
    assert first_of(copying(members), given) == 3


def test_push_constants_and_pointers():
    source = """
        layout(buffer_reference) buffer Floats { float v; };
        layout(push_constant) uniform Push { Floats floats; };
        void main() { floats.v = 1; }"""
    ready = program(source, "comp", NARROW)
    for push in np.zeros(2, "f4"), {"floats": Pointer(np.zeros(1, "i4"))}:
        with pytest.raises(shadir.UsageError, match=REFUSED):
            ready.dispatch(1, push=push)


@pytest.mark.parametrize("binding", [0, 1])
def test_memory_that_is_seen_as_two_types_takes_either(binding):
    source = f"""
        layout(binding = 0) buffer Words {{ uint word; }};
        layout(binding = {binding}) buffer Floats {{ float real; }};
        void main() {{ real = word >> 23; }}"""
    one = np.ones(1, np.float32)
    program(source).dispatch(1, {0: one, binding: one})
    assert one == 127
