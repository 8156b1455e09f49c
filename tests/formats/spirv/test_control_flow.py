"""Graphs of blocks become the tree, and come back valid. `;;` separates instructions."""

import pytest
from support.assembly import fragment
from support.ir import normalised, parse
from support.judges import validate

import shadir
from shadir.errors import InputError, UnsupportedError
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.printer import print_shader
from shadir.ir.limits import MAX_NESTING, compiling


def code_of(text):
    return normalised(text).partition("func ")[2].partition("{")[2]


def assert_reads_as(body, expected):
    shader = read_spirv(fragment(body))
    whole = f"""
        %in = var Input i32
        %out = var Output i32
        func @main() {{
          %n = load %in
          %c = slt %n, 2
          {expected}
        }}"""
    assert code_of(print_shader(shader)) == code_of(whole)
    validate(write_spirv(shader), "vulkan1.0")
    validate(shadir.optimize(fragment(body), debug=True), "vulkan1.0")


def test_a_default_in_the_middle_of_a_chain_is_put_in_order():
    assert_reads_as(
        """
        OpSelectionMerge %end None ;; OpSwitch %n %default 0 %first 1 %last 5 %end
        %last = OpLabel ;; %x = OpPhi %int %i0 %entry %i3 %default ;; OpStore %out %x
        OpBranch %end
        %first = OpLabel ;; OpBranch %default
        %default = OpLabel ;; OpBranch %last
        %end = OpLabel ;; OpReturn""",
        """
        switch %n {
          case 0 { fallthrough }
          default { fallthrough 3 }
          case 1 (%x: i32 = 0) { store %out, %x }
          case 5 { }
        }""",
    )


def test_a_loop_of_one_block():
    assert_reads_as(
        """
        OpBranch %loop
        %loop = OpLabel ;; %i = OpPhi %int %i0 %entry %next %loop
        %next = OpIAdd %int %i %i1 ;; %more = OpSLessThan %bool %next %n
        OpLoopMerge %end %loop None ;; OpBranchConditional %more %loop %end
        %end = OpLabel ;; OpStore %out %next ;; OpReturn""",
        """
        loop (%i: i32 = 0) {
          %next = iadd %i, 1
          %more = slt %next, %n
          break unless %more
          continue %next
        } continuing (%carried: i32) { repeat %carried }
        store %out, %next""",
    )


def test_an_early_exit_from_a_selection():
    assert_reads_as(
        """
        OpSelectionMerge %end None ;; OpBranchConditional %c %arm %end
        %arm = OpLabel ;; %d = OpIEqual %bool %n %i0 ;; OpBranchConditional %d %end %rest
        %rest = OpLabel ;; OpStore %out %n ;; OpBranch %end
        %end = OpLabel ;; OpReturn""",
        """
        if %c {
          %d = ieq %n, 0
          yield if %d
          store %out, %n
        }""",
    )


def test_arms_that_rejoin_before_their_merge():
    assert_reads_as(
        """
        OpSelectionMerge %end None ;; OpBranchConditional %c %a %b
        %a = OpLabel ;; OpBranch %both
        %b = OpLabel ;; OpBranch %both
        %both = OpLabel ;; %x = OpPhi %int %i1 %a %i2 %b ;; OpBranch %end
        %end = OpLabel ;; OpStore %out %x ;; OpReturn""",
        """
        %x: i32 = if %c { yield 1 } else { yield 2 }
        store %out, %x""",
    )


def test_a_merge_block_that_is_the_next_loops_header():
    assert_reads_as(
        """
        OpSelectionMerge %loop None ;; OpBranchConditional %c %arm %loop
        %arm = OpLabel ;; OpBranch %loop
        %loop = OpLabel ;; %i = OpPhi %int %i0 %entry %i1 %arm %i2 %latch
        OpStore %out %i ;; OpLoopMerge %end %latch None ;; OpBranch %latch
        %latch = OpLabel ;; OpBranchConditional %c %end %loop
        %end = OpLabel ;; OpReturn""",
        """
        %start: i32 = if %c { yield 1 } else { yield 0 }
        loop (%i: i32 = %start) {
          store %out, %i
        } continuing {
          break if %c
          repeat 2
        }""",
    )


def test_a_merge_block_that_older_compilers_made_the_continue_target():
    assert_reads_as(
        """
        OpBranch %loop
        %loop = OpLabel ;; OpLoopMerge %end %latch None ;; OpBranch %body
        %body = OpLabel ;; OpSelectionMerge %latch None ;; OpBranchConditional %c %arm %latch
        %arm = OpLabel ;; OpStore %out %n ;; OpBranch %latch
        %latch = OpLabel ;; OpBranchConditional %c %end %loop
        %end = OpLabel ;; OpReturn""",
        """
        loop {
          if %c { store %out, %n
                  continue } else { continue }
          unreachable
        } continuing {
          break if %c
          repeat
        }""",
    )


def test_blocks_that_nothing_reaches_are_left_out():
    assert_reads_as(
        """
        OpSelectionMerge %end None ;; OpBranchConditional %c %a %b
        %a = OpLabel ;; OpKill
        %b = OpLabel ;; OpReturn
        %end = OpLabel ;; OpStore %out %n ;; OpReturn""",
        """
        if %c { kill } else { return }
        unreachable""",
    )


def test_a_value_from_the_other_arm_is_refused():
    with pytest.raises(InputError, match="definition may not have run"):
        read_spirv(
            fragment("""
            OpSelectionMerge %end None ;; OpBranchConditional %c %a %b
            %a = OpLabel ;; %x = OpIAdd %int %n %n ;; OpBranch %end
            %b = OpLabel ;; OpStore %out %x ;; OpBranch %end
            %end = OpLabel ;; OpReturn""")
        )


def test_a_break_across_two_switches_is_not_taken_apart():
    with pytest.raises(UnsupportedError, match="not a structured exit"):
        read_spirv(
            fragment("""
            OpSelectionMerge %end None ;; OpSwitch %n %outer
            %outer = OpLabel ;; OpSelectionMerge %after None ;; OpSwitch %n %inner
            %inner = OpLabel ;; OpBranch %end
            %after = OpLabel ;; OpBranch %end
            %end = OpLabel ;; OpReturn""")
        )


def nest(depth):
    levels = range(depth)
    down = [
        f"OpSelectionMerge %m{n} None ;; OpBranchConditional %c %t{n} %m{n} ;; %t{n} = OpLabel"
        for n in levels
    ]
    up = [f"OpStore %out %n ;; OpBranch %m{n} ;; %m{n} = OpLabel" for n in reversed(levels)]
    return fragment("\n".join([*down, *up, "OpReturn"]))


def test_the_deepest_nest_compiles_and_a_deeper_one_names_the_limit():
    assert shadir.optimize(nest(MAX_NESTING)) != nest(MAX_NESTING)
    with pytest.raises(InputError, match=f"limit of {MAX_NESTING}"), compiling():
        read_spirv(nest(MAX_NESTING + 1))


def test_two_empty_arms_and_two_edges_to_one_join_keep_their_phis_apart():
    shader = parse("""
        %in = var Input i32 [Flat, Location(0)]
        %out = var Output i32 [Location(0)]
        entry Fragment @main (%in, %out) [OriginUpperLeft]
        func @main() {
          %n = load %in
          %c = slt %n, 2
          %x: i32 = if %c { yield 1 } else { yield 2 }
          %y: i32 = switch %x {
            case 1 { break 3 }
            case 2 { break 4 }
            default { break 5 if %c
                      break 6 }
          }
          store %out, %y
        }""")
    written = write_spirv(shader)
    validate(written, "vulkan1.0")
    assert code_of(print_shader(read_spirv(written))) == code_of(print_shader(shader))
