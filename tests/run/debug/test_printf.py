"""`debugPrintfEXT`."""

# ruff: noqa: E501

import pytest
from support.command import shadir
from support.running import glsl, program

from shadir.errors import InputError
from shadir.run import Fault

EXTENSIONS = "EXT_debug_printf EXT_shader_explicit_arithmetic_types"
# What C's printf gives for each, with a comma between the components of a vector.
FORMATS = [
    ('"100%% plain\\n"', "100% plain"),
    ('"%d %i %u %x %X %o", -3, -3, 4000000000u, 255, 255u, 8', "-3 -3 4000000000 ff FF 10"),
    ('"[%5d] [%05d] [%05.3d] [%08x]", 42, -42, 7, 42u', "[   42] [-0042] [  007] [0000002a]"),
    ('"%f %.2f %e %G %.f", 1.5, 3.14159, 1234.5, 1e-10, 2.5', "1.500000 3.14 1.234500e+03 1E-10 2"),
    ('"%a %.1A %010a %a", 1.5, -0.999, 2.0, 0.0', "0x1.8p+0 -0X2.0P-1 0x00001p+1 0x0p+0"),
    ('"%1.1v3f; %v2d; %v2u", vec3(1, 2, 3), ivec2(-1, 2), bvec2(1, 0)', "1.0, 2.0, 3.0; -1, 2; 1, 0"),
    ('"%lu %lx %ul %ld", 1ul << 40, 255ul, 255ul, -(1l << 40)', "1099511627776 ff ff -1099511627776"),
    ('"%d %.1f %.10f", int8_t(-1), 0.5hf, 0.1lf', "-1 0.5 0.1000000000"),
    ('"[%2f] [%05f]", unset, 1.0 / float(gl_LocalInvocationIndex)', "[ ?] [  inf]"),
    ('"spare", 1, 2', "spare"),
]  # fmt: skip


def printing(body, stage="comp"):
    return program(f"void main() {{ float unset; {body} }}", stage, EXTENSIONS)


def test_formats():
    body = "".join(f"debugPrintfEXT({arguments});" for arguments, _ in FORMATS)
    assert printing(body).dispatch(1).printed == [text for _, text in FORMATS]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"%s and", 1', "'%s' starts with no valid specifier"),
        ('"%99999f", 1.0', "'%99999f' starts with no valid specifier"),
        ('"%f %f", 1.0', "%f has no argument"),
        ('"%d", 1.0', "%d is given a value of type f32"),
        ('"%v3f", vec2(1)', "%v3f is given a value of type f32x2"),
    ],
)
def test_a_bad_format_is_an_error_even_if_it_never_runs(arguments, message):
    with pytest.raises(InputError, match=f":1: in the format '.*', {message}$"):
        printing(f"if (gl_LocalInvocationIndex > 9) debugPrintfEXT({arguments});")


def test_pixels_print_in_reading_order_and_helpers_do_not():
    body = 'for (int i = 0; i < 2; i++) debugPrintfEXT("%v2d %d", ivec2(gl_FragCoord.xy), i);'
    wanted = [f"{x}, {y} {i}" for y in range(3) for x in range(3) for i in range(2)]
    assert printing(body, "frag").draw((3, 3)).printed == wanted


def test_only_the_first_messages_are_kept():
    body = 'for (int i = 0; i < 3; i++) debugPrintfEXT("%u %d", gl_WorkGroupID.x, i);'
    with pytest.warns(RuntimeWarning, match="printed 60,000 messages; only the first 10,000"):
        printed = printing(body).dispatch(20_000).printed
    assert printed == [f"{n // 3} {n % 3}" for n in range(10_000)]


def test_a_fault_keeps_what_was_printed_before_it():
    with pytest.raises(Fault) as caught:
        printing('debugPrintfEXT("one"); if (unset > 0.0) debugPrintfEXT("two");').dispatch(1)
    assert caught.value.printed == ["one"]


def test_the_command_says_that_another_engine_does_not_print(tmp_path):
    (tmp_path / "a.spv").write_bytes(
        glsl('void main() { debugPrintfEXT("a"); }', "comp", EXTENSIONS)
    )
    done = shadir("run", tmp_path / "a.spv", "--engine", "native")
    assert (done.returncode, done.stdout) == (0, "")
    assert "prints only with --engine interpreter" in done.stderr
