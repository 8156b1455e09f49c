from support.ir import check, parse

from shadir.formats.text.printer import print_shader
from shadir.grammar import spv
from shadir.passes import PASSES


def test_derefs_follow_their_variable_to_another_mode():
    text = """
        %row = var {} array<u32, 4>
        func @f(%i: u32) {{
          %at = element %row, %i
          store %at, 1
        }}"""
    shader = check(PASSES["fixup-deref-modes"], text.format("Private"))
    variable, function = shader.variables[0], shader.functions[0]
    variable.retype(variable.data_type, spv.StorageClass.Workgroup)
    assert PASSES["fixup-deref-modes"].run(function)
    modes = [each.type.mode for each in function.instructions() if each.op.is_deref]
    assert modes == [spv.StorageClass.Workgroup] * 2
    assert print_shader(shader) == print_shader(parse(text.format("Workgroup")))
