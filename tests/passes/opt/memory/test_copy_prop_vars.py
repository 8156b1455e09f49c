import pytest
from support.ir import check

from shadir.passes import PASSES

BUFFERS = """
    struct $Data [Block] {
      x: u32 [Offset(0)]
      y: u32 [Offset(4)]
    }
    struct $Table [Block] { rows: array<u32, 4, stride 16> [Offset(0)] }
    %one = var StorageBuffer $Data
    %two = var StorageBuffer $Data
    %table = var Uniform $Table
    %shared = var Workgroup u32
    %private = var Private u32
    func @g() { }
"""
BARRIER = "control_barrier u32 2, u32 2, u32 264"


def test_a_store_reaches_a_load_past_other_members():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + """
        func @f(%v: u32) -> u32 {
          %x = member %one, x
          %y = member %one, y
          store %x, %v
          store %y, 1
      -   %seen = load %x
      -   return %seen
      +   return %v
        }""",
    )


@pytest.mark.parametrize(
    "between",
    [
        "store %alias, 1",
        "if %c { store %x, 1 }",
        "call @g()",
        BARRIER,
        "%old = atomic_iadd %alias, u32 1, u32 0, u32 1",
        "store %x, 1, Volatile [pinned]",
    ],
)
def test_what_may_write_a_buffer(between):
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + f"""
        func @f(%v: u32, %c: bool) -> u32 {{
          %x = member %one, x
          %alias = member %two, y
          store %x, %v
          store %alias, 2
          %first = load %x
          {between}
          %second = load %x
          %sum = iadd %first, %second
          return %sum
        }}""",
    )


@pytest.mark.parametrize("qualifier", ["Volatile", "Coherent"])
def test_qualified_memory_is_loaded_each_time(qualifier):
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + f"""
        %polled = var StorageBuffer $Data [{qualifier}]
        func @f() -> u32 {{
          %x = member %polled, x
          store %x, 1
          %first = load %x
          %second = load %x
          %sum = iadd %first, %second
          return %sum
        }}""",
    )


def test_a_barrier_spares_private_memory():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + f"""
        func @f(%v: u32) -> u32 {{
          store %private, %v
          store %shared, %v
          {BARRIER}
      -   %mine = load %private
          %ours = load %shared
      -   %sum = iadd %mine, %ours
      +   %sum = iadd %v, %ours
          return %sum
        }}""",
    )


def test_a_call_spares_the_locals_that_it_is_not_lent():
    check(
        PASSES["copy-prop-vars"],
        """
        func @g(%p: ptr<Function, u32>) { }
        func @f(%v: u32) -> u32 {
          %kept = var u32
          %lent = var u32
          store %kept, %v
          store %lent, %v
          call @g(%lent)
      -   %a = load %kept
          %b = load %lent
      -   %sum = iadd %a, %b
      +   %sum = iadd %v, %b
          return %sum
        }""",
    )


def test_a_write_later_in_a_loop_comes_round():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + """
        func @f(%v: u32) {
          store %private, %v
          store %shared, %v
          loop {
      -     %same = load %shared
            %changing = load %private
      -     %sum = iadd %same, %changing
      +     %sum = iadd %v, %changing
            %done = ugt %sum, 9
            break if %done
            store %private, %sum
          }
        }""",
    )


def test_one_arm_does_not_see_the_other():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + """
        func @f(%v: u32, %c: bool) -> u32 {
          store %private, %v
          if %c {
            store %private, 1
          } else {
      -     %before = load %private
      -     store %shared, %before
      +     store %shared, %v
          }
          %after = load %private
          return %after
        }""",
    )


def test_read_only_memory_is_loaded_once_where_that_dominates():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + """
        func @f(%i: u32, %c: bool) -> u32 {
          %rows = member %table, rows
          %row = element %rows, %i
          if %c {
            %guarded = load %row
            store %private, %guarded
          }
          %first = load %row
          call @g()
      -   %again = element %rows, %i
      -   %second = load %again
      -   return %second
      +   return %first
        }""",
    )


def test_parts_of_a_stored_vector():
    check(
        PASSES["copy-prop-vars"],
        """
        %out = var Output f32x4
        func @f(%v: f32x4, %i: u32) -> f32 {
          store %out, %v
      -   %fixed = element %out, i32 2
      -   %z = load %fixed
      -   %any = element %out, %i
      -   %w = load %any
      +   %z = extract %v, 2
      +   %w = extract_dynamic %v, %i
          %sum = fadd %z, %w
          return %sum
        }""",
    )


def test_storing_what_is_already_there():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + """
        func @f(%v: u32) {
          %old = load %private
      -   store %private, %old
          store %private, %v
      -   store %private, %v
          store %private, %old
      -   copy %shared, %shared
        }""",
    )


def test_a_load_goes_through_a_wildcard_copy():
    check(
        PASSES["copy-prop-vars"],
        BUFFERS
        + """
        func @f(%i: u32) -> u32 {
          %mine = var array<u32, 4>
          %rows = member %table, rows
          %to = wildcard %mine
          %from = wildcard %rows
          copy %to, %from
      -   %at = element %mine, %i
      +   %at = element %rows, %i
          %row = load %at
          return %row
        }""",
    )


def test_a_load_goes_through_an_array_rebuilt_in_another_layout():
    check(
        PASSES["copy-prop-vars"],
        """
        struct $Pair [Block] { rows: array<u32, 2, stride 16> [Offset(0)] }
        %pair = var Uniform $Pair
        func @f(%i: u32) -> u32 {
          %mine = var array<u32, 2>
          %rows = member %pair, rows
          %all = load %rows
          %a = extract %all, 0
          %b = extract %all, 1
          %plain: array<u32, 2> = construct %a, %b
          store %mine, %plain
      -   %at = element %mine, %i
      +   %at = element %rows, %i
          %row = load %at
          return %row
        }""",
    )


def test_a_snapshot_outlives_its_source():
    check(
        PASSES["copy-prop-vars"],
        """
        %source = var Private array<u32, 4>
        func @f(%i: u32) -> u32 {
          %snapshot = var array<u32, 4>
          %all = load %source
          %head = element %source, i32 0
          store %head, 9
          store %snapshot, %all
          %at = element %snapshot, %i
          %seen = load %at
          return %seen
        }""",
    )


def test_a_local_gets_no_dynamic_index_from_a_copy_of_it():
    check(
        PASSES["copy-prop-vars"],
        """
        %shared = var Workgroup array<u32, 4>
        func @f(%i: u32) -> u32 {
          %mine = var array<u32, 4>
          copy %shared, %mine
          %at = element %shared, %i
          %row = load %at
          return %row
        }""",
    )


def test_push_constants_get_no_index_that_may_diverge():
    check(
        PASSES["copy-prop-vars"],
        """
        struct $Push [Block] { rows: array<u32, 4, stride 4> [Offset(0)] }
        %push = var PushConstant $Push
        func @f(%i: u32) -> u32 {
          %mine = var array<u32, 4>
          %rows = member %push, rows
          copy %mine, %rows
          %at = element %mine, %i
          %row = load %at
          return %row
        }""",
    )


def test_a_load_after_a_loop_does_not_take_over_a_descriptor_index_from_inside_it():
    check(
        PASSES["copy-prop-vars"],
        """
        struct $Table [Block] { x: u32 [Offset(0)] }
        %tables = var Uniform array<$Table, 4>
        func @f(%i: u32) -> u32 {
          %own = var u32
          loop {
            %turn: u32 = group_broadcast_first u32 3, %i
            %mine = ieq %turn, %i
            if %mine {
              %table = element %tables, %turn
              %x = member %table, x
              copy %own, %x
              break
            }
          }
          %seen = load %own
          return %seen
        }""",
    )
