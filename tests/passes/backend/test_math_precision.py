"""What `lower-math` approximates, against doubles, by the bounds of Vulkan and OpenCL."""

from math import inf, pi

import numpy as np
import pytest
from support.functions import crossed, floats, integers, kernel, lowered, run, type_of, unfused
from support.native import at_each_width, native

from shadir.passes.backend.math.doubles import FUNCTIONS as DOUBLES_ON_GPUS
from shadir.run.interpreter.opencl.floats import IN_DOUBLE

COUNT = 4000
on_any_machine = pytest.mark.parametrize("machine", [lambda s: s, unfused], ids=["fma", "no-fma"])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def computed(op, operands, machine=lambda shader: shader):
    code = f"%r0: {type_of(operands[0])} = {op} " + ", ".join(["%a", "%b"][: len(operands)])
    return run(machine(lowered(kernel(code, operands, operands[:1]))), operands, operands[:1])[0]


def ulps(found, exact):
    """Zeros, infinities and NaN must be met exactly."""
    limits, rounded = np.finfo(found.dtype), exact.astype(found.dtype)
    spacing = np.maximum(2.0 ** (np.frexp(exact)[1] - 1) * limits.eps, limits.smallest_subnormal)
    is_same = (found == rounded) & (np.signbit(found) == np.signbit(rounded))
    is_same |= np.isnan(found) & np.isnan(exact)
    error = np.nan_to_num(np.abs(found - exact) / spacing, nan=inf)
    return np.where(np.isfinite(rounded) & (exact != 0), error, np.where(is_same, 0, inf))


def assert_within(error, bound, operands):
    worst = np.argmax(error - bound)
    assert (error <= bound).all(), (error[worst], [each[worst] for each in operands])


def doubles(operands):
    return [each.astype(np.float64) if each.dtype.kind == "f" else each for each in operands]


def between(low, high, seed=0):
    return np.random.default_rng(seed).uniform(low, high, COUNT).astype(np.float32)


# The full profile's bounds in ULP, from the table in OpenCL's SPIR-V environment specification.
OPENCL = {
    2: "cbrt log1p rsqrt",
    3: "exp exp2 exp10 expm1 log log2 log10",
    4: "acos acosh asin asinh cos cosh cospi hypot sin sinh sinpi",
    5: "acospi asinpi atan atanh atanpi tan tanh",
    6: "atan2 atan2pi tanpi",
    16: "erf erfc pow pown powr rootn tgamma",
}
BOUNDS = {name: bound for bound, names in OPENCL.items() for name in names.split()}
# Floats that lie very near a multiple of π/2, the nearest of all first; and the ends of ranges.
HARD = [16367173 * 2.0**72, 252.89821, 505.79642, 2.1999385e10, pi, pi / 2, 88.72, 89.41, -103.9]


def operands_of(name, dtype):
    x = np.concatenate([floats(dtype, COUNT), np.array(HARD).astype(dtype)])
    if name in ("pown", "rootn"):
        n = integers(np.int32, COUNT)
        n[COUNT // 2 :] = n[COUNT // 2 :] % 64 - 32
        return crossed(x, n)
    if name in ("pow", "powr"):
        x, y = crossed(x, floats(dtype, COUNT, 1))
        # Results that span the whole range, where an error in the logarithm grows most.
        base, size = between(0.6, 1.5), between(-140, 127, 1)
        return [np.r_[x, base.astype(dtype)], np.r_[y, (size / np.log2(base)).astype(dtype)]]
    return crossed(x, floats(dtype, COUNT, 1)) if name in ("atan2", "atan2pi", "hypot") else [x]


@on_any_machine
@pytest.mark.parametrize("name", BOUNDS)
def test_kernels_keep_to_the_full_profile(name, machine):
    operands = operands_of(name, np.float32)
    found = computed("opencl." + name, operands, machine)
    assert_within(ulps(found, IN_DOUBLE[name](*doubles(operands))), BOUNDS[name], operands)


@at_each_width
@pytest.mark.parametrize("name", ["sin", "exp", "log", "pow", "rsqrt", "tgamma"])
def test_machine_code_keeps_to_it_too(name, bits):
    operands = operands_of(name, np.float32)
    code = f"%r0: f32 = opencl.{name} " + ", ".join(["%a", "%b"][: len(operands)])
    shader = kernel(code, operands, operands[:1])
    (found,) = run(shader, operands, operands[:1], engine="native", vector_bits=bits)
    assert_within(ulps(found, IN_DOUBLE[name](*doubles(operands))), BOUNDS[name], operands)


@pytest.mark.parametrize("name", ["erf", "erfc", "tgamma", "lgamma", "fmod", "remainder"])
def test_code_for_gpus_needs_no_c_library(name):
    (x,), is_exact = operands_of(name, np.float32), name in ("fmod", "remainder")
    operands = (
        crossed(x, floats(np.float32, COUNT, 1)) if is_exact else [np.r_[x, between(-45, 36)]]
    )
    code = f"%r0: f32 = opencl.{name} " + ", ".join(["%a", "%b"][: len(operands)])
    shader = kernel(code, operands, operands[:1])
    (found,) = run(shader, operands, operands[:1], engine="gpu-host")
    # OpenCL sets no bound for lgamma, which cancels near its zeros.
    bound = 0 if is_exact else 32 if name == "lgamma" else 4
    assert_within(ulps(found, IN_DOUBLE[name](*doubles(operands))), bound, operands)


# The same for doubles. The first is the nearest of all to a multiple of π/2.
HARD_DOUBLES = [6381956970095103 * 2.0**797, 1e22, pi, pi / 2, 709.78, 710.4, -745.1, 1 + 1e-15]


@pytest.mark.parametrize("name", DOUBLES_ON_GPUS)
def test_code_for_gpus_keeps_to_the_full_profile_for_doubles(name):
    rng, count = np.random.default_rng(0), COUNT // 4
    near = [rng.uniform(-end, end, count) for end in (1, 4, 750)]
    operands = [np.concatenate([floats(np.float64, count), *near, HARD_DOUBLES])]
    if name in ("pow", "atan2"):
        x, y = crossed(floats(np.float64, count), floats(np.float64, count, 1))
        base = rng.uniform(0.6, 1.5, count)
        operands = [np.r_[x, base, near[1]], np.r_[y, near[2] / np.log(base), near[0]]]
    code = f"%r0: f64 = opencl.{name} " + ", ".join(["%a", "%b"][: len(operands)])
    (found,) = run(kernel(code, operands, operands[:1]), operands, operands[:1], engine="gpu-host")
    exact = getattr(np, name)(*map(np.longdouble, operands))
    assert_within(ulps(found, exact), BOUNDS[name], operands)


def test_code_for_gpus_finds_the_same_quotients_as_the_c_library():
    operands = crossed(floats(np.float32, COUNT), floats(np.float32, COUNT, 1))
    results = [operands[0], operands[0].view(np.uint32)]
    shader = kernel("%r0: f32 = opencl.remquo %a, %b, %to1", operands, results)
    np.testing.assert_equal(
        *[run(shader, operands, results, engine=e) for e in ("gpu-host", "native")]
    )


@pytest.mark.parametrize("name", ["sin", "exp", "pow", "atan2pi", "tanpi", "hypot", "exp10"])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_kernels_of_other_widths(name, dtype):
    operands = operands_of(name, dtype)
    if dtype is np.float64 and name in ("sin", "exp", "pow"):
        operands = [each[: len(each) // 2 * 2].reshape(-1, 2) for each in operands]
    found, operands = computed("opencl." + name, operands).ravel(), [o.ravel() for o in operands]
    assert_within(ulps(found, IN_DOUBLE[name](*doubles(operands))), 2, operands)


def test_the_root_of_a_huge_double_is_not_spoilt_by_the_rounded_reciprocal():
    roots = 2.0 ** np.arange(-330, 330, 7) * 1.25
    operands = [roots**3, np.full(len(roots), 3, np.int32)]
    code = "%r0: f64 = opencl.rootn %a, %b"
    (found,) = run(lowered(kernel(code, operands, [roots])), operands, [roots])
    assert_within(ulps(found, roots), 2, operands)


@on_any_machine
@pytest.mark.parametrize(("name", "end"), [("exp", 87), ("exp2", 126)])
def test_exponentials_of_shaders(name, end, machine):
    x = np.r_[between(-end, end), between(-1, 1), between(-1e-3, 1e-3)]
    error = ulps(computed(name, [x], machine), getattr(np, name)(*doubles([x])))
    assert_within(error, 3 + 2 * np.abs(x), [x])


def error_of_logarithm(x, found, exact):
    """As a share of what Vulkan allows."""
    is_near_one = (x >= 0.5) & (x <= 2)
    return np.where(is_near_one, np.abs(found - exact) / 2**-21, ulps(found, exact) / 3)


@on_any_machine
@pytest.mark.parametrize("name", ["log", "log2"])
def test_logarithms_of_shaders(name, machine):
    x = np.r_[2 ** between(-126, 127), between(0.2, 4)]
    found, exact = computed(name, [x], machine), getattr(np, name)(*doubles([x]))
    assert_within(error_of_logarithm(x, found, exact), 1, [x])


@on_any_machine
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_waves_of_shaders_far_exceed_the_bound_of_vulkan(name, machine):
    """That is 2**-11, and only within π of zero."""
    x = np.r_[between(-pi, pi), between(-10000, 10000)]
    error = np.abs(computed(name, [x], machine) - getattr(np, name)(*doubles([x])))
    assert_within(error, 2**-22, [x])
    huge = 2 ** between(10, 127)
    assert (np.abs(computed(name, [huge], machine)) <= 1).all()


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        *[(name, -1, 1) for name in ("asin", "acos", "atanh")],
        *[(name, -80, 80) for name in ("atan", "sinh", "cosh", "tanh", "asinh")],
        ("tan", -1.5, 1.5),
        ("acosh", 1.01, 1e30),
    ],
)
def test_the_other_functions_of_shaders(name, low, high):
    """Vulkan lets these inherit from formulas, or be 4,096 ULP off."""
    x = np.r_[between(low, high), np.maximum(between(-1, 1) ** 3, low)]
    assert_within(ulps(computed(name, [x]), IN_DOUBLE[name](*doubles([x]))), 200, [x])


def bound_of_power(x, y):
    power = np.abs(y * np.log2(x))
    of_logarithm = np.maximum(np.abs(y) * 2**-21, 3 * power * 2**-23) * np.log(2) * 2**23
    return 3 + 2 * power + of_logarithm


def test_powers_of_shaders_inherit_from_the_exponential_and_the_logarithm():
    x, y = 2 ** between(-10, 10), between(-12, 12, 1)
    error = ulps(computed("pow", [x, y]), np.power(*doubles([x, y])))
    assert_within(error, bound_of_power(x, y), [x, y])


@at_each_width
def test_the_machine_code_of_shaders_keeps_to_the_same_bounds(bits):
    source = f"""
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer B {{ float v[5][{COUNT}]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            float angle = v[0][i], x = v[2][i], y = v[3][i];
            v[0][i] = sin(angle), v[1][i] = cos(angle);
            v[2][i] = log(x), v[3][i] = exp(y), v[4][i] = pow(x, y);
        }}"""
    angle, x, y = between(-10000, 10000), 2 ** between(-10, 10), between(-12, 12, 1)
    sin, cos, log, exp, power = v = np.array([angle, angle, x, y, y])
    native(source, vector_bits=bits).dispatch(COUNT // 32, {0: v})
    angle, x, y = doubles([angle, x, y])
    assert_within(np.maximum(abs(sin - np.sin(angle)), abs(cos - np.cos(angle))), 2**-22, [angle])
    assert_within(error_of_logarithm(x, log, np.log(x)), 1, [x])
    assert_within(ulps(exp, np.exp(y)), 3 + 2 * abs(y), [y])
    assert_within(ulps(power, x**y), bound_of_power(x, y), [x, y])


@on_any_machine
@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("cos", [[0, pi]], [1, -1]),
        ("sin", [[0, pi / 2]], [0, 1]),
        ("exp", [[0, -inf, inf, -200, 200]], [1, 0, inf, 0, inf]),
        ("exp2", [[3, -126, 127]], [8, 2.0**-126, 2.0**127]),
        ("log2", [[1, 0.125, 0, inf]], [0, -3, -inf, inf]),
        ("pow", [[0, 1, 2, 7], [2.2, 99, 10, 0]], [0, 1, 1024, 1]),
        ("tanh", [[0, 100, -inf]], [0, 1, -1]),
        ("cosh", [[0]], [1]),
        ("acos", [[1]], [0]),
    ],
)
def test_shaders_get_the_values_that_people_count_on(name, operands, expected, machine):
    found = computed(name, [np.array(each, np.float32) for each in operands], machine)
    assert found.tolist() == expected
