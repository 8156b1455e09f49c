from support.ir import check, parse

from shadir.formats.text.printer import print_shader
from shadir.grammar import spv
from shadir.passes.opt.memory.fixup_deref_modes import FIXUP_DEREF_MODES
from shadir.passes.opt.memory.opt_deref import OPT_DEREF


def test_dead_chains_go_up_to_the_first_use():
    check(
        OPT_DEREF,
        """
        %grid = var Private array<f32x4, 4>
        func @f(%i: u32) {
          %row = element %grid, %i
      -   %cell = element %row, %i
      -   %other = element %grid, i32 0
      -   %deep = element %other, %i
          store %row, f32x4 0.0
        }""",
    )


def test_casts_that_lead_back_go():
    check(
        OPT_DEREF,
        """
        func @f(%p: ptr<CrossWorkgroup, u32>) {
      -   %generic: ptr<Generic, u32> = cast %p
      -   %back: ptr<CrossWorkgroup, u32> = cast %generic
      -   %same = ptr_as_array %back, u32 0
      -   store %same, 1
      +   store %p, 1
          %real: ptr<CrossWorkgroup, f32> = cast %p
          %next = ptr_as_array %real, u32 1
          store %next, 1.0
        }""",
    )


def test_derefs_follow_their_variable_to_another_mode():
    text = """
        %row = var {} array<u32, 4>
        func @f(%i: u32) {{
          %at = element %row, %i
          store %at, 1
        }}"""
    shader = check(FIXUP_DEREF_MODES, text.format("Private"))
    variable, function = shader.variables[0], shader.functions[0]
    variable.retype(variable.data_type, spv.StorageClass.Workgroup)
    assert FIXUP_DEREF_MODES.run(function)
    modes = [each.type.mode for each in function.instructions() if each.op.is_deref]
    assert modes == [spv.StorageClass.Workgroup] * 2
    assert print_shader(shader) == print_shader(parse(text.format("Workgroup")))
