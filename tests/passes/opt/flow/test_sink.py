import pytest
from support.ir import check

from shadir.passes import PASSES

SINK = PASSES["sink"]
GLOBALS = """
    struct $Flags [Block] { on: u32 [Offset(0)] }
    struct $Data [BufferBlock] { value: f32 [Offset(0)] }
    %flags = var PushConstant $Flags
    %data = var Uniform $Data [DescriptorSet(0), Binding(0)]
    %texture = var UniformConstant sampled_image<f32, Dim2D> [DescriptorSet(0), Binding(1)]
    %out = var Output f32
    %color = var Output f32x4
"""
UNIFORM = "%p = member %flags, on; %on = load %p; %u = ine %on, 0"


def check_body(body):
    check(SINK, GLOBALS + "func @f(%c: bool, %x: f32, %uv: f32x2) {\n" + body + "\n}")


def test_work_sinks_into_the_arm_that_uses_it():
    check_body(f"""
        {UNIFORM}
      - %a = pow %x, 2.2; %b = sin %a
        %both = cos %x
        if %u {{
      +   %a = pow %x, 2.2; %b = sin %a
          %d = fadd %b, %both; store %out, %d
        }} else {{ store %out, %both }}""")


@pytest.mark.parametrize("end", ["kill", "return"])
def test_work_sinks_past_an_early_end(end):
    check_body(f"""
      - %a = pow %x, 2.2; %b = sin %a
        if %c {{ {end} }}
      + %a = pow %x, 2.2; %b = sin %a
        store %out, %b""")


def test_a_block_argument_is_used_where_it_is_passed():
    check_body("""
      - %a = atan %x
        %r: f32 = if %c {
      +   %a = atan %x
          yield %a
        } else { yield %x }
        store %out, %r""")


def test_the_first_instruction_of_a_block_may_leave_as_others_arrive():
    check_body(f"""
        {UNIFORM}
      - %a = atan %x
        if %u {{
      -   %b = asin %x
      +   %a = atan %x
          store %out, %a
          if %c {{
      +     %b = asin %x
            store %out, %b
          }}
        }}""")


@pytest.mark.parametrize(
    "body",
    [
        "%a = fadd %x, 1.0; if %c { store %out, %a }",
        "%a = atan %x; if %c { store %out, 0.0 }; store %out, %a",
        "%a = atan %x; loop { if %c { store %out, %a; break } }",
        "%a = atan %x; if %c [control(Flatten)] { store %out, %a }",
        "%a = atan %x [invariant]; if %c { store %out, %a }",
        "%d = dpdx %x; if %c { store %out, %d }",
    ],
    ids=["too little", "no rarer", "a loop", "flattened", "invariant", "a derivative"],
)
def test_what_stays(body):
    check_body(body)


def test_a_load_stays_ahead_of_a_write():
    check_body("""
        %p = member %data, value; %old = load %p
      - %a = atan %old
        store %p, %x
        if %c {
      +   %a = atan %old
          store %out, %a
        }""")


def test_a_sample_stays_ahead_of_a_write_that_it_might_see():
    check_body(f"""
        {UNIFORM}
        %t = load %texture; %texel = sample_lod %t, %uv, Lod, 0.0
        %q = member %data, value; store %q, %x
        if %u {{ %dim = scale %texel, 0.5; store %color, %dim }}""")


SAMPLE = "%at = sin %uv; %t = load %texture; %texel = sample %t, %at"


def test_derivatives_enter_a_branch_that_the_whole_draw_takes():
    check_body(f"""
        {UNIFORM}
      - {SAMPLE}
        if %u {{
      +   {SAMPLE}
          store %color, %texel
        }}""")


@pytest.mark.parametrize(
    "rest",
    [
        "if %c { store %color, %texel }",
        "if %c { kill }; if %u { store %color, %texel }",
        "if %c { if %u { return } }; store %color, %texel",
        "%v: bool = if %c { yield %u } else { yield false }; if %v { store %color, %texel }",
        "loop { if %c { return }; break if %u }; if %u { store %color, %texel }",
    ],
)
def test_derivatives_keep_their_neighbours(rest):
    check_body(f"{UNIFORM}; {SAMPLE}; {rest}")


def test_the_operand_of_a_derivative_stays_outside_a_divergent_branch():
    check_body("""
        %at = sin %uv
        if %c { %swapped = shuffle %at, %at, 1, 0; %t = load %texture
                %texel = sample %t, %swapped; store %color, %texel }""")


@pytest.mark.parametrize(("count", "sinks"), [(2, True), (12, False)])
def test_operands_may_not_fill_the_registers(count, sinks):
    steps = [
        (f"%v{n} = load %color", f"%s{n + 1} = distance %v{n}, (1.0, 2.0, 3.0, {n}.0)")
        for n in range(count)
    ]
    loads = "; ".join(f"{load}; store %color, 0.0" for load, _ in steps)
    before = "; ".join(f"{load}; store %color, 0.0; {use}" for load, use in steps)
    work = "; ".join(use for _, use in steps)
    stores = "; ".join(f"store %out, %s{n + 1}" for n in range(count))
    after = f"{loads}; if %c {{ {work}; {stores} }}" if sinks else f"{before}; if %c {{ {stores} }}"
    check_body(f"- {before}; if %c {{ {stores} }}\n+ {after}")
