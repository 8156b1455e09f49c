import pytest
from support.ir import check

from shadir.passes import PASSES

OUT = "%out = var Output f32\n"


def test_only_safe_invariants_leave_a_loop():
    check(
        PASSES["licm"],
        OUT
        + """
        func @f(%c: bool, %x: f32, %n: i32) {
      +   %s = sin %x
          loop {
            break if %c
      -     %s = sin %x
            %d = dpdx %s
            %q = sdiv %n, %n
            store %out, %d
          }
        }""",
    )


BLOCK = """
    struct $Block [Block] { gain: f32 [Offset(0)] }
    %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
"""
WORK = "%p = member %block, gain; %gain = load %p; %s = sin %gain"


@pytest.mark.parametrize(
    ("tests", "hoists"),
    [
        ("%end = sge %i, 4; break if %end", True),
        ("%end = sge %i, 0; break if %end", False),
        ("%end = sge %i, %n; break if %end", False),
        ("%end = sge %i, 4; break if %end; if %c { return }", False),
        ("%end = sge %i, 4; break if %end; continue if %c", False),
        ("%end = sge %i, 4; break if %end; loop { break if %c }", False),
    ],
)
def test_a_buffer_is_read_early_only_if_the_first_iteration_reads_it(tests, hoists):
    text = f"""
        func @f(%c: bool, %n: i32) {{
      +   {WORK if hoists else ""}
          loop (%i: i32 = 0) {{
            {tests}
      {"-" if hoists else ""} {WORK}
            store %out, %s
          }} continuing {{ %next = iadd %i, 1; repeat %next }}
        }}"""
    check(PASSES["licm"], OUT + BLOCK + text)


@pytest.mark.parametrize(
    "work",
    ["%a = fneg %x; %r = fadd %a, %y", "%a = fmul %x, %x; %r = fadd %a, %y"],
    ids=["free", "fused"],
)
def test_what_saves_nothing_stays(work):
    text = f"""
        func @f(%c: bool, %x: f32) {{
          loop (%y: f32 = 0.0) {{ break if %c; {work} }} continuing {{ repeat %r }}
        }}"""
    check(PASSES["licm"], text)


def test_the_last_registers_go_to_what_saves_most():
    wide = ", ".join(f"%v{n}: f32x4" for n in range(6))
    uses = "; ".join(f"store %wide, %v{n}" for n in range(6))
    check(
        PASSES["licm"],
        OUT
        + f"""
        %wide = var Output f32x4
        func @f(%c: bool, %x: f32, {wide}) {{
      +   %dear = atan %x
          loop {{
            break if %c
            %cheap = fadd %v0, 1.0; store %wide, %cheap
      -     %dear = atan %x
            store %out, %dear; store %out, %x
            {uses}
          }}
        }}""",
    )
