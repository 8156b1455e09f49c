"""The text that the printer makes of IR: names, expressions and statements."""

import textwrap

import pytest
from support.ir import parse
from support.webgpu.device import validate_wgsl

from shadir import Module
from shadir.errors import UnsupportedError
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.writer import write_wgsl

MAIN = "entry GLCompute @main [LocalSize(1, 1, 1)]\nfunc @main() {}\n"


def prints(ir, expected):
    """`expected` is the body of the one function in `ir`."""
    text = write_wgsl(parse(MAIN + ir))
    body = text.partition("fn f(")[2].partition("{\n")[2].partition("\n}")[0]
    assert textwrap.dedent(body) == textwrap.dedent(expected).strip(), text
    validate_wgsl(text)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("albedo", "albedo"),
        ("größe", "größe"),
        ("_x", "_x"),
        ("loop", "loop_1"),
        ("filter", "filter_1"),
        ("length", "length_1"),
        ("vec3f", "vec3f_1"),
        ("textureSampleLevel", "textureSampleLevel_1"),
        ("textureColor", "textureColor"),
        ("__x", "x"),
        ("_", "t"),
        ("2d", "t_2d"),
        ("a; } fn evil() { //", "a_fn_evil"),
        ("a\u2028b\x00\udc80", "a_b"),
        ("", "t1"),
    ],
)
def test_a_name_becomes_one_identifier(name, expected):
    assert Namespace().claim(name) == expected


def test_no_two_names_meet_in_any_order():
    module = Namespace()
    function = Namespace(module)
    asked = [(module, "x"), (function, "x"), (function, "x_1"), (function, "y"), (module, "y")]
    assert [scope.claim(name) for scope, name in asked] == ["x", "x_1", "x_1_1", "y", "y_1"]


def test_parentheses_stand_where_the_grammar_needs_them():
    prints(
        """func @f(%a: i32, %b: i32) -> bool {
          %1 = iadd %a, %b; %2 = isub %a, %1; %3 = imul %2, -3
          %4 = shl %a, %b; %5 = iand %4, 7; %6 = iand %5, %b; %7 = ior %6, 1
          %8 = slt %3, %7
          return %8
        }""",
        "return (a - (a + b)) * -3 < (((a << u32(b)) & 7 & b) | 1);",
    )


def test_two_comparisons_do_not_become_a_template_list():
    prints(
        """func @f(%a: f32, %b: f32) -> boolx2 {
          %1 = flt %a, %b; %2 = fgt %a, %b; %3: boolx2 = construct %1, %2
          return %3
        }""",
        "return vec2<bool>((a < b), a > b);",
    )


def test_the_op_and_not_the_type_says_what_is_signed():
    prints(
        """func @f(%a: u32, %b: i32) -> u32 {
          %1: u32 = sdiv %a, u32 0xFFFFFFFE; %2: i32 = ushr %b, 1; %3: u32 = iadd %1, %2
          return %3
        }""",
        "return u32(i32(a) / -2) + u32(i32(u32(b) >> 1u));",
    )


def test_literals_keep_their_bits():
    prints(
        """func @f(%a: f32, %n: i32) -> f32x4 {
          %1 = ixor %n, -2147483648; %2: f32 = s2f %1
          %3: f32x4 = construct %2, 0.1, 0x7F7FFFFF, 0x3F800001
          return %3
        }""",
        "return vec4f(f32(n ^ i32(-2147483648)), 0.1, 3.4028234663852886e+38, 1.0000001);",
    )


def test_a_load_does_not_pass_a_store():
    prints(
        """%g = var Private f32
        func @f() -> f32 {
          %1 = load %g; store %g, 1.0; %2 = load %g; %3 = fadd %1, %2
          return %3
        }""",
        """
        let t1 = g;
        g = 1.0;
        return t1 + g;""",
    )


def test_a_counted_loop_is_a_for():
    prints(
        """func @f(%n: i32) -> f32 {
          %total: f32 = loop (%i: i32 = 0, %sum: f32 = 0.0) {
            %1 = slt %i, %n; break %sum unless %1
            %2: f32 = s2f %i; %3 = fadd %sum, %2
          } continuing { %4 = iadd %i, 1; repeat %4, %3 }
          return %total
        }""",
        """
        var sum = 0.0;
        for (var i = 0; i < n; i++) {
          sum += f32(i);
        }
        return sum;""",
    )


def test_each_continue_of_a_for_assigns_the_other_variables():
    prints(
        """func @f(%n: i32) -> i32 {
          loop (%i: i32 = 0, %sum: i32 = 0) {
            %1 = slt %i, %n; break unless %1
            %2 = ieq %i, 3; continue %sum if %2
            %3 = iadd %sum, %i; continue %3
          } continuing (%next: i32) { %4 = iadd %i, 2; repeat %4, %next }
          return %sum
        }""",
        """
        var sum = 0;
        for (var i = 0; i < n; i += 2) {
          if i == 3 {
            continue;
          }
          sum += i;
        }
        return sum;""",
    )


def test_a_swap_goes_through_a_temporary():
    prints(
        """func @f(%n: i32) -> i32 {
          loop (%a: i32 = 0, %b: i32 = 1) {
            %1 = slt %b, %n; break unless %1
            %2 = iadd %a, %b
          } continuing { repeat %b, %2 }
          return %a
        }""",
        """
        var a = 0;
        var b = 1;
        while b < n {
          let t1 = a + b;
          a = b;
          b = t1;
        }
        return a;""",
    )


def test_the_last_trip_of_a_do_while_leaves_its_variables_alone():
    prints(
        """func @f(%n: i32) -> i32 {
          loop (%i: i32 = 0) {
            %1 = ieq %i, 3; continue if %1
            %2 = ieq %i, 9; break if %2
          } continuing { %3 = sge %i, %n; %4 = iadd %i, 1; break if %3; repeat %4 }
          return %i
        }""",
        """
        var i = 0;
        loop {
          if i == 3 {
            continue;
          }
          if i == 9 {
            break;
          }
          continuing {
            let done = i >= n;
            if !done {
              i += 1;
            }
            break if done;
          }
        }
        return i;""",
    )


def test_a_value_that_outlives_its_braces_is_declared_ahead_of_them():
    prints(
        """%g = var Private i32
        func @f() -> i32 {
          loop { %x = load %g; %1 = sgt %x, 0; break if %1; store %g, 1 }
          return %x
        }""",
        """
        var x: i32;
        loop {
          x = g;
          if x > 0 {
            break;
          }
          g = 1;
        }
        return x;""",
    )


def test_an_argument_of_a_continuing_block_outlives_its_loop():
    text = write_wgsl(
        parse(
            MAIN
            + """func @f(%c: bool) -> i32 {
              loop { continue 1 if %c; continue 2 } continuing (%x: i32) { break if %c; repeat }
              return %x
            }"""
        )
    )
    assert "var x: i32;\n  loop {" in text


def test_a_chain_of_ifs_is_flat_and_a_lone_yield_is_an_initial_value():
    prints(
        """%g = var Private i32
        func @f(%a: bool, %b: bool) -> i32 {
          if %a { store %g, 1 } else { if %b { store %g, 2 } else { store %g, 3 } }
          %r: i32 = if %a { yield 4 } else { %1 = load %g; yield %1 }
          return %r
        }""",
        """
        if a {
          g = 1;
        } else if b {
          g = 2;
        } else {
          g = 3;
        }
        var r = 4;
        if !a {
          r = g;
        }
        return r;""",
    )


def test_a_loop_that_never_ends_is_valid():
    prints("func @f() -> i32 { loop {}; unreachable }", "while true {\n}\nreturn i32();")


FRAGMENT = """
%x = var Input f32 [Location(0)]
%y = var Output f32 [Location(0)]
entry Fragment @main (%x, %y) [OriginUpperLeft]
func @main() { %v = load %x; %c = fgt %v, 0.0; CODE }"""


def fragment(code):
    text = Module(parse(FRAGMENT.replace("CODE", code))).to_wgsl()
    validate_wgsl(text)
    return text


def test_a_derivative_stays_out_of_a_short_circuit():
    text = fragment(
        "%1 = dpdx %v; %2 = fgt %1, 0.0; %3 = select %c, %2, false; %4 = select %3, 1.0, 2.0;"
        " store %y, %4"
    )
    assert "let t1 = dpdx(" in text and "diagnostic" not in text


@pytest.mark.parametrize("code", ["if %c { USE }", "if %c { return }; USE"])
def test_a_derivative_in_doubtful_flow_switches_the_diagnostic_off(code):
    text = fragment(code.replace("USE", "%d = dpdx %v; store %y, %d"))
    assert text.startswith("diagnostic(off, derivative_uniformity);")


def test_a_long_chain_is_broken_into_lines():
    sums = [f"%{n + 1} = fadd %{n}, %a" for n in range(3000)]
    text = write_wgsl(
        parse(
            MAIN + "func @f(%a: f32) -> f32 { %0 = fneg %a\n" + "\n".join(sums) + "\nreturn %3000 }"
        )
    )
    assert max(map(len, text.splitlines())) < 100


@pytest.mark.parametrize(
    ("opening", "most"), [("if %c {", 62), ("if %c { store %g, 2 } else {", 124)]
)
def test_nesting_past_the_limit_is_refused(opening, most):
    def nested(depth):
        nest = opening * depth + "store %g, 1" + "}" * depth
        return write_wgsl(parse(MAIN + f"%g = var Private i32\nfunc @f(%c: bool) {{ {nest} }}"))

    validate_wgsl(nested(most))
    with pytest.raises(UnsupportedError, match="nested more than"):
        nested(most + 1)


def test_a_sum_keeps_its_variable_through_a_branch_but_not_past_a_later_use():
    loop = """%g = var Private i32
        func @f(%n: i32) -> i32 {
          loop (%i: i32 = 0, %sum: i32 = 0) {
            %1 = slt %i, %n; break unless %1
            %2 = ieq %i, 3
            %next: i32 = if %2 { %3 = iadd %sum, %i; yield %3 } else { yield %sum }
            LATER
          } continuing { %4 = iadd %i, 1; repeat %4, %next }
          return %sum
        }"""
    prints(
        loop.replace("LATER", ""),
        """
        var sum = 0;
        for (var i = 0; i < n; i++) {
          if i == 3 {
            sum += i;
          }
        }
        return sum;""",
    )
    for later in ("store %g, %sum", "break if %2"):
        assert "var next = sum;" in write_wgsl(parse(MAIN + loop.replace("LATER", later)))


@pytest.mark.parametrize("test", ["%more = slt %i, %n\n break unless %more", ""])
def test_a_loop_with_a_continuing_block_has_no_header(test):
    text = write_wgsl(
        parse(
            f"""{MAIN}
            %sum = var Private i32
            func @f(%n: i32) {{
              loop (%i: i32 = 0) {{
                {test}
                %skips = ieq %i, 3
                continue if %skips
                store %sum, %i
              }} continuing {{
                %next = load %sum
                store %sum, 0
                repeat %next
              }}
            }}"""
        )
    )
    assert "continuing" in text
    validate_wgsl(text)
