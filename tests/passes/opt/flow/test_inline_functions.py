import pytest
from support.ir import check, parse, run

from shadir.ir.edit.returns import can_unify_returns
from shadir.passes import PASSES
from shadir.passes.opt.flow.inline_functions import GROWTH_BUDGET


def test_dont_inline_is_honoured():
    check(
        PASSES["inline-functions"],
        """
        entry GLCompute @main
        func @kept() [control(DontInline)] { }
        func @main() { call @kept() }""",
    )


def test_a_kill_is_not_brought_into_a_continuing_block():
    check(
        PASSES["inline-functions"],
        """
        entry Fragment @main
        func @maybe_kill(%c: bool) { if %c { kill } }
        func @main() {
          loop { } continuing {
            call @maybe_kill(true)
            break if true
            repeat
          }
        }""",
    )


def test_a_read_only_table_keeps_its_initialiser():
    check(
        PASSES["inline-functions"],
        """
        %out = var Output i32
        entry Fragment @main (%out)
      - func @look_up() {
      + func @main() {
          %n = var i32 = 5 [NonWritable]
          %x = load %n
          store %out, %x
        }
      - func @main() { call @look_up() }""",
    )


def test_an_initialiser_takes_effect_on_every_call():
    check(
        PASSES["inline-functions"],
        """
        %out = var Output i32
        entry Fragment @main (%out)
      - func @count() -> i32 {
      -   %n = var i32 = 5
      -   %x = load %n
      -   return %x
      - }
        func @main() {
      +   %n = var i32
          loop {
      -     %x = call @count()
      +     store %n, 5
      +     %x = load %n
            store %out, %x
            break
          }
        }""",
    )


def test_an_early_return_becomes_an_arm():
    check(
        [PASSES["inline-functions"], PASSES["dead-cf"]],
        """
        %in = var Input f32
        %out = var Output f32
        entry Fragment @main (%in, %out)
      - func @positive(%v: f32) -> f32 {
      -   %low = flt %v, 0.0
      -   if %low { return 0.0 }
      -   return %v
      - }
        func @main() {
          %v = load %in
      -   %x = call @positive(%v)
      +   %low = flt %v, 0.0
      +   %x: f32 = if %low { yield 0.0 } else { yield %v }
          store %out, %x
        }""",
    )


def test_a_return_from_a_loop_keeps_later_uses_of_the_loops_values_valid():
    check(
        PASSES["inline-functions"],
        """
        %in = var Input i32
        %out = var Output i32
        entry Fragment @main (%in, %out)
      - func @search(%c: bool) -> i32 {
      -   loop {
      -     if %c { return 1 }
      -     %found = load %in
      -     break if %c
      -   }
      -   return %found
      - }
        func @main() {
      -   %x = call @search(true)
      +   %x: i32 = switch u32 0 { default {
      +     %kept: i32, %returned: bool, %result: i32 = loop {
      +       if true { break undef, true, 1 }
      +       %found = load %in
      +       break %found, false, undef if true
      +     }
      +     if %returned { break %result }
      +     break %kept
      +   } }
          store %out, %x
        }""",
    )


LONG = "\n".join(f"store %out, {n}" for n in range(20))
POLICY_CASE = f"""
    %out = var Output i32
    entry Fragment @main (%out)
    func @single() {{ {LONG} }}
    func @short() {{ store %out, 0 }}
    func @long() {{ {LONG} }}
    func @main() {{
      call @single()
      call @short()
      call @short()
      call @long()
      call @long()
    }}"""


def left_by(policy):
    shader = parse(POLICY_CASE)
    run(PASSES["inline-functions"], shader, policy=policy)
    return [function.name for function in shader.functions]


def test_each_policy_keeps_the_functions_that_it_should():
    assert left_by("once") == ["short", "long", "main"]
    assert left_by("size") == ["long", "main"]
    assert left_by("all") == ["main"]


def test_a_call_tree_that_doubles_at_each_level_is_held_back():
    levels = [f"func @f{n}() {{ call @f{n - 1}()\n call @f{n - 1}() }}" for n in range(1, 60)]
    shader = parse(
        "\n".join(
            [
                "%out = var Output i32",
                "entry Fragment @f59 (%out)",
                f"func @f0() {{ {LONG} }}",
                *levels,
            ]
        )
    )
    assert PASSES["inline-functions"].run(shader, policy="all")
    assert sum(len(each.instructions()) for each in shader.functions) < 1.1 * GROWTH_BUDGET


def test_a_return_that_is_never_reached_is_dropped():
    check(
        [PASSES["inline-functions"], PASSES["dead-cf"]],
        """
        %out = var Output i32
        entry Fragment @main (%out)
      - func @eight() -> i32 {
      -   loop { return 8 }
      -   return 0
      - }
        func @main() {
      -   %x = call @eight()
      -   store %out, %x
      +   store %out, 8
        }""",
    )


def test_more_returns_than_a_phi_can_hold_are_not_unified():
    function = parse("func @f(%c: bool) -> i32 { if %c { return 1 }; return 2 }").functions[0]
    returns = [instr for instr in function.instructions() if instr.op.name == "return"]
    assert can_unify_returns(function, returns)
    assert not can_unify_returns(function, returns * 20_000)


@pytest.mark.parametrize(("argument", "left"), [("2.0", 1), ("-2.0", 2), ("%x", 2)])
def test_a_call_that_folds_away_costs_no_size(argument, left):
    steps = "\n".join(f"%v{n + 1} = sqrt %v{n}" for n in range(12))
    shader = parse(f"""
        %in = var Input f32
        %out = var Output f32
        entry Fragment @main (%in, %out)
        func @root(%v0: f32) -> f32 {{ {steps}; return %v12 }}
        func @main() {{
          %x = load %in
          %a = call @root(%x)
          %b = call @root({argument})
          %sum = fadd %a, %b
          store %out, %sum
        }}""")
    run(PASSES["inline-functions"], shader, policy="size")
    assert len(shader.functions) == left
