"""Each reason why a loop was not unrolled, or a variable not promoted."""

import pytest
from support.ir import parse
from support.judges import compile_glsl

import shadir
from shadir.driver import Recipe
from shadir.report.explain.recording import Recording

OPTIONS = dict.fromkeys(["size", "exact_floats", "keep_bindings", "strip", "debug"], False)
GLOBALS = """
%n: i32 = OpSpecConstant #4 [SpecId(0)]
struct $Scene [Block] { count: i32 [Offset(0)] }
%scene = var Uniform $Scene
%in = var Input i32 [Location(0), Flat]
%out = var Output i32 [Location(0)]
entry Fragment @main (%in, %out)
"""


def reasons(body, passes, more=""):
    shader = parse(f"{GLOBALS}{more}\nfunc @main() {{\n%x = load %in\n{body}\n}}")
    return [sentence for _, sentence in explained(shader, passes)]


def explained(shader, passes=None):
    recording = Recording(shader, Recipe(passes=passes, **OPTIONS))
    return [
        (each.subject.text, "".join(w if isinstance(w, str) else f"<{w.text}>" for w in each.words))
        for each in recording.loops + recording.variables
    ]


def loop(start="0", limit="8", control="", body="", step="iadd %i, 1"):
    return f"""
        loop (%i: i32 = {start}) {control} {{
          %more = slt %i, {limit}
          break unless %more
          {body}
          %a = imul %i, %x; %b = imul %a, %a; %c = imul %b, %a
          store %out, %c
        }} continuing {{ %next = {step}; repeat %next }}"""


UNROLL = "[control(Unroll)]"
CONTINUES_IN_A_SWITCH = "switch %x { case 1 { continue } }"


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (loop(control="[control(DontUnroll)]"), "It has the DontUnroll hint"),
        (loop(limit="%x"), "its exit condition depends on <x>, which is loaded from in."),
        ("%at = member %scene, 0\n%y = load %at" + loop(limit="%y"), "from scene.count."),
        (loop(limit="%n"), "depends on <n>, a specialisation constant"),
        (loop(start="%x"), "<i> starts from <x>, which is loaded"),
        (loop(step="sdiv %i, 0"), "induction variable cannot be constant-folded"),
        (loop(limit="33"), "trip count is above the limit of 32."),
        (loop(limit="1025", control=UNROLL), "trip count is above the limit of 1,024."),
        (loop(), "8 iterations would come to about 32 instructions, against 14 now."),
        (loop(control=UNROLL, body=CONTINUES_IN_A_SWITCH), "continues from inside a switch"),
        (loop(limit="1000", control=UNROLL), "so the hint is left to the driver"),
        ("loop { switch %x { case 1 { return } } }", "no conditional break"),
        ("loop { %c = slt 1, 2; break if %c }", "is loop-invariant"),
    ],
    ids=lambda each: each if "\n" not in each else "",
)
def test_loops(body, wanted):
    (reason,) = reasons(body, "unroll-loops")
    assert wanted in reason


def test_the_advice_to_unroll_works_and_is_given_only_where_it_does():
    assert "GL_EXT_control_flow_attributes" in reasons(loop(), "unroll-loops")[0]
    assert reasons(loop(control=UNROLL), "unroll-loops") == []
    for hopeless in loop(limit="1000"), loop(limit="2000"), loop(body=CONTINUES_IN_A_SWITCH):
        assert "unroll]" not in reasons(hopeless, "unroll-loops")[0]
    (reason,) = reasons(loop(control=UNROLL), "unroll-loops(policy=size)")
    assert reason.endswith("Size comes first in this pipeline.")


NAMED = """#version 450
layout(binding = 0) uniform Scene { ivec2 sizes[4]; int first; };
layout(binding = 1) buffer Data { float values[]; };
layout(location = 0) flat in int which;
const float WEIGHTS[3] = float[](0.25, 0.5, 0.125);
float total(int count) {
    float sum = 0.0;
    for (int tap = 0; tap < count; tap++) sum += WEIGHTS[tap];
    return sum;
}
void main() {
    int taps = sizes[which].y * 2 + 1;
    values[0] = total(taps);
    for (int row = first; row < 9; row++) values[row] = 1.0;
    for (int n = 0; n < values.length(); n++) values[n] *= 2.0;
}"""


@pytest.mark.parametrize(("flags", "table"), [([], "a constant array"), (["-gV"], "WEIGHTS")])
def test_reasons_use_the_names_of_the_source(flags, table):
    found = explained(shadir.load(compile_glsl(NAMED, "frag", flags=flags)).ir)
    assert [(subject, words.partition(": ")[2] or words) for subject, words in found] == [
        ("loop", "its exit condition depends on <sizes[which].y>, which is not a constant."),
        ("loop", "<row> starts from <first>, which is not a constant."),
        ("loop", "its exit condition depends on <the length of values>."),
        (table, "It is indexed at run time, by <tap>, a value that changes in each iteration "
         "of a loop."),
    ]  # fmt: skip


def test_a_loop_of_dxc_that_has_its_body_in_its_continuing_block_is_counted():
    body = """
        loop (%i: i32 = 0) { %more = slt %i, 3; continue if %more; break }
        continuing {
          %a = imul %i, %x; %b = imul %a, %a; %c = imul %b, %a; %d = imul %c, %a; %e = imul %d, %a
          store %out, %e
          %next = iadd %i, 1; repeat %next
        }"""
    shader = parse(
        f"debug %0 = OpSource #5, #600\n{GLOBALS}\nfunc @main() {{ %x = load %in {body} }}"
    )
    ((_, reason),) = explained(shadir.load(shadir.Module(shader).to_spirv()).ir, "unroll-loops")
    assert reason.startswith("Unrolled, its 3 iterations")
    assert reason.endswith("if it had the attribute [unroll].")


def test_a_loop_around_one_that_is_too_large():
    inner = loop(limit="1000", control=UNROLL, body="store %out, 1\n" * 50)
    outer = f"loop (%k: i32 = 0) {{ %go = slt %k, 1; break unless %go\n{inner}\n}}"
    outer += " continuing { %after = iadd %k, 1; repeat %after }"
    around, large = reasons(outer, "unroll-loops(policy=hinted)")
    assert "holds a loop that was too large" in around
    assert "would copy 59,059" in large


def test_a_pass_that_did_not_run_or_ran_too_early():
    assert "unroll-loops is not in this pipeline" in reasons(loop(limit="1"), "dce")[0]
    body = "%v = var i32\nstore %v, 1\n%limit = load %v\n" + loop(limit="%limit")
    (reason,) = reasons(body, "unroll-loops,lower-vars-to-ssa")
    assert "unroll-loops did not run again" in reason


TAKES = "func @takes(%p: ptr<Function, i32>) {}"
USES = "%g = var Private i32\nfunc @uses() { store %g, 1 }"
INDEXED = "%j = iadd %x, 1\n%at = element %v, %j\n%y = load %at"


@pytest.mark.parametrize(
    ("more", "body", "wanted"),
    [
        ("", f"%v = var array<i32, 4>\n{INDEXED}", "by <j>, which comes from <x>"),
        (
            "",
            "%v = var array<i32, %n>\n%at = element %v, 0\nstore %at, 1",
            "whose length is a spec",
        ),
        ("", "%v = var i32 [Volatile]\nstore %v, 1", "It is volatile."),
        ("", "%v = var i32\n%y = load %v, Volatile", "<An access> to it must stay"),
        ("", "%v = var f32\n%y: f32 = modf_store 1.5, %v", "escapes to <modf_store>"),
        (TAKES, "%v = var i32\ncall @takes(%v)", "passed by reference to <takes>"),
        (USES, "call @uses()\ncall @uses()", "<uses>, which uses it, may run more than once"),
        (USES, "call @uses()\nstore %g, 2", "several functions use: <uses>, <main>."),
        ("%v = var Private array<i32, 2> = (1, 2)", INDEXED, "a table of constants"),
        ("%g = var Private i32", "", "Nothing uses it"),
    ],
    ids=lambda each: each if "%" not in each else "",
)
def test_variables(more, body, wanted):
    (reason,) = reasons(body, "lower-global-vars-to-local,lower-vars-to-ssa", more)
    assert wanted in reason


def test_variables_that_would_need_too_many_phis():
    numbers = range(500)
    variables = "".join(f"%v{n} = var i32\n" for n in numbers)
    cases = "".join(f"case {n} {{ store %v{n}, %x }}\n" for n in numbers)
    loads = "".join(f"%y{n} = load %v{n}\n" for n in numbers)
    assert "too many phis" in reasons(f"{variables}switch %x {{\n{cases}}}\n{loads}", "")[-1]


def test_a_long_array_that_is_loaded_whole():
    body = "%v = var array<i32, 300>\n%at = element %v, 0\nstore %at, 1\n%all = load %v"
    assert "over 256 elements is loaded whole" in reasons(body, "")[0]
