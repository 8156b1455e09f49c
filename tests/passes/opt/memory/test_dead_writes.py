import pytest
from support.ir import check

from shadir.passes import PASSES

GLOBALS = """
    struct $Data [Block] { x: u32 [Offset(0)] }
    %one = var StorageBuffer $Data
    %two = var StorageBuffer $Data
    %out = var Output u32x2 [Location(0)]
    func @g() { }
"""


@pytest.mark.parametrize(
    "between",
    [
        "%seen = load %alias",
        "if %c { kill }",
        "if %c { return }",
        "demote",
        "call @g()",
        "memory_barrier u32 1, u32 72",
        "%old = atomic_load %alias, u32 1, u32 0",
    ],
)
def test_what_may_see_a_buffer(between):
    check(
        PASSES["dead-writes"],
        GLOBALS
        + f"""
        func @f(%c: bool) {{
          %x = member %one, x
          %alias = member %two, x
      -   store %x, 1
          store %x, 2
          {between}
          store %x, 3
        }}""",
    )


def test_an_emitted_vertex_reads_the_outputs():
    check(
        PASSES["dead-writes"],
        GLOBALS
        + """
        func @f(%v: u32x2) {
          store %out, %v
          emit_vertex
          store %out, %v
        }""",
    )


@pytest.mark.parametrize(("stage", "sign"), [("Vertex", "-"), ("TessellationControl", " ")])
def test_a_barrier_shows_outputs_only_where_they_are_shared(stage, sign):
    check(
        PASSES["dead-writes"],
        GLOBALS
        + f"""
        entry {stage} @main (%out)
        func @main() {{
      {sign}   store %out, (1, 2)
          control_barrier u32 2, u32 4, u32 0
          store %out, (3, 4)
        }}""",
    )


def test_the_whole_overwrites_a_part_but_not_the_reverse():
    check(
        PASSES["dead-writes"],
        GLOBALS
        + """
        func @f(%v: u32x2, %i: u32) {
          %any = element %out, %i
      -   store %any, 1
          store %out, %v
          store %any, 2
        }""",
    )


def test_both_arms_must_overwrite():
    check(
        PASSES["dead-writes"],
        GLOBALS
        + """
        func @f(%c: bool) {
          %x = member %one, x
      -   store %out, (0, 0)
          store %x, 0
          if %c {
            store %out, (1, 1)
            store %x, 1
          } else {
            store %out, (2, 2)
          }
        }""",
    )


def test_a_local_is_dead_after_its_last_read_but_not_round_a_loop():
    check(
        PASSES["dead-writes"],
        """
        func @f() {
          %n = var u32
          store %n, 0
          loop {
            %old = load %n
            %done = ugt %old, 9
            break if %done
            %new = iadd %old, 1
            store %n, %new
          }
      -   store %n, 5
        }""",
    )


def test_a_break_skips_the_overwrite():
    check(
        PASSES["dead-writes"],
        GLOBALS
        + """
        func @f(%c: bool) {
          loop {
            store %out, (1, 1)
            break if %c
            store %out, (2, 2)
            break
          }
        }""",
    )


def test_volatile_stores_stay():
    check(
        PASSES["dead-writes"],
        GLOBALS
        + """
        %polled = var StorageBuffer $Data [Volatile]
        func @f() {
          %x = member %polled, x
          store %x, 1
          store %x, 2
        }""",
    )
