"""bfloat16 and the 8-, 6- and 4-bit floats, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from support.running import before_and_after_optimisation, glsl, prepared, program

import shadir
from shadir.ir.conversions import DOWN, TO_ZERO, UP
from shadir.run.narrow_floats import NARROW_FLOATS

EXTENSIONS = "EXT_bfloat16 EXT_float_e4m3 EXT_float_e5m2 EXT_shader_explicit_arithmetic_types"
IN_GLSL = {
    "bfloat16_t": ml_dtypes.bfloat16,
    "floate4m3_t": ml_dtypes.float8_e4m3fn,
    "floate5m2_t": ml_dtypes.float8_e5m2,
}
NUMBERS = np.array([0, -0.0, 1, -1.3, 0.0041, 17, 447, 464, 465, -500, 6e4, 7e4, 3.4e38, -np.inf])
every_format = pytest.mark.parametrize("narrow", NARROW_FLOATS.values(), ids=lambda each: each.name)


def all_values(narrow):
    bits = np.arange(1 << narrow.width).astype(narrow.dtype)
    with np.errstate(invalid="ignore"):
        return bits, bits.view(getattr(ml_dtypes, narrow.name)).astype(np.float64)


def assert_same_numbers(got, wanted):
    got, wanted = (np.asarray(each).astype(np.float64) for each in (got, wanted))
    np.testing.assert_array_equal(got, wanted)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


@every_format
def test_every_bit_pattern_decodes(narrow):
    bits, values = all_values(narrow)
    assert_same_numbers(narrow.decode(bits), values)


@pytest.mark.parametrize("narrow", [*NARROW_FLOATS.values()][:-1], ids=lambda each: each.name)
@np.errstate(all="ignore")
def test_encoding_rounds_to_nearest_even(narrow):
    steps = np.unique(all_values(narrow)[1])
    ties = ((steps[1:] + steps[:-1]) / 2).astype(np.float32)
    near = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    values = np.concatenate([steps, ties, *near, NUMBERS]).astype(np.float32)
    values = values if narrow.reserved else values[~np.isnan(values)]
    wanted = values.astype(getattr(ml_dtypes, narrow.name))
    assert_same_numbers(narrow.decode(narrow.encode(values)), wanted)


@every_format
def test_directed_rounding_gives_the_neighbour_on_that_side(narrow):
    steps = np.unique(all_values(narrow)[1])
    steps = steps[np.isfinite(steps)]
    low, high = steps[:-1], steps[1:]
    for mode, wanted in {UP: high, DOWN: low, TO_ZERO: np.where(low < 0, high, low)}.items():
        assert (narrow.decode(narrow.encode(low * 0.7 + high * 0.3, mode)) == wanted).all()
        assert (narrow.decode(narrow.encode(steps, mode)) == steps).all()


def test_a_double_is_rounded_once():
    bfloat16 = NARROW_FLOATS[0]
    assert bfloat16.decode(bfloat16.encode(np.array([1 + 2**-8 + 2**-40]))) == 1 + 2**-7


@before_and_after_optimisation
@pytest.mark.parametrize("name", IN_GLSL)
@np.errstate(all="ignore")
def test_conversions_through_buffers(name, build):
    source = f"""layout(local_size_x = {len(NUMBERS)}) in;
        layout(binding = 0) buffer F {{ float f[]; }};
        layout(binding = 1) buffer N {{ {name} n[]; }};
        void main() {{
            uint i = gl_LocalInvocationIndex;
            {name} old = n[i];
            n[i] = {name}(f[i]);
            f[i] = float(old);
        }}"""
    wide, narrow = NUMBERS.astype("f4"), NUMBERS[::-1].astype(IN_GLSL[name])
    prepared(build(glsl(source, extensions=EXTENSIONS))).dispatch(1, {0: wide, 1: narrow})
    assert_same_numbers(narrow, NUMBERS.astype("f4").astype(IN_GLSL[name]))
    assert_same_numbers(wide, NUMBERS[::-1].astype(IN_GLSL[name]))


@pytest.mark.parametrize(("name", "largest"), [("floate4m3_t", 448), ("floate5m2_t", 57344)])
def test_a_saturated_conversion_stops_at_the_largest_number(name, largest):
    source = f"""layout(local_size_x = 4) in;
        layout(binding = 0) buffer F {{ float f[]; }};
        void main() {{
            {name} narrow;
            saturatedConvertEXT(narrow, f[gl_LocalInvocationIndex]);
            f[gl_LocalInvocationIndex] = float(narrow);
        }}"""
    values = np.array([1e6, -np.inf, np.nan, 1.5], "f4")
    program(source, extensions=EXTENSIONS).dispatch(1, {0: values})
    assert_same_numbers(values, [largest, -largest, np.nan, 1.5])


VECTORS = """layout(constant_id = 0) const bfloat16_t given = bfloat16_t(1.0);
    layout(binding = 0) buffer B { floate4m3_t tiny; bf16vec3 v; bfloat16_t list[3];
                                   uint pick; int whole; };
    void main() {
        bf16vec3 local = v.zxy;
        local[pick] = given;
        list[0] = dot(v, bf16vec3(1.0, 2.0, 4.0));
        list[1] = bfloat16_t(whole);
        list[2] = bfloat16_t(tiny);
        whole = int(v[pick]) + int(bfloat16BitsToUintEXT(v.x));
        v = local;
    }"""


@before_and_after_optimisation
def test_vectors_constants_and_members_by_name(build):
    v, numbers, whole = np.array([1.5, -3, 8]), np.zeros(3, ml_dtypes.bfloat16), np.array(257)
    block = {"tiny": 0.3, "v": v, "list": numbers, "pick": 1, "whole": whole}
    prepared(build(glsl(VECTORS, extensions=EXTENSIONS)), spec={0: 2.5}).dispatch(1, {0: block})
    assert v.tolist() == [8, 2.5, -3]
    assert numbers.tolist() == [27.5, 256, 0.3125]
    assert whole == -3 + 0x3FC0


def test_reflection_gives_their_sizes():
    layout = shadir.load(glsl(VECTORS, extensions=EXTENSIONS)).reflect().bindings[0].block
    assert [(each.offset, each.size) for each in layout.members[:3]] == [(0, 1), (8, 6), (14, 6)]


def test_a_buffer_takes_the_format_or_its_bits_and_no_other_float():
    source = "layout(binding = 0) buffer B { bfloat16_t b[]; }; void main() { b[0] = b[1]; }"
    copy, bits = program(source, extensions=EXTENSIONS), np.array([0, 7], "u2")
    copy.dispatch(1, {0: bits})
    assert bits[0] == 7
    with pytest.raises(shadir.UsageError, match="holds bfloat16, but is given float16"):
        copy.dispatch(1, {0: np.zeros(2, "f2")})
