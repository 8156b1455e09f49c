"""What is printed parses back to the same shader."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.example import ROOT

from shadir.formats.text.parser import parse_shader
from shadir.formats.text.printer import print_shader
from shadir.ir import flags, ops, types
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import Shader
from shadir.ir.values import HOLE

HERE = Path(__file__).parent
# Stored files must open for ever: add to this one, and change nothing in it.
EVERYTHING = (HERE / "everything.sir").read_text(encoding="utf-8")


def code_of(body):
    function = parse_shader(f"func @f(%u: u32, %v: f32x2, %c: bool) {{\n{body}\n}}").functions[0]
    return [instr for instr in function.instructions() if instr.op is not ops.DEREF_VAR]


def test_every_feature_prints_as_it_was_written():
    assert print_shader(parse_shader(EVERYTHING)) == EVERYTHING


def test_a_clone_prints_as_its_original():
    assert print_shader(clone_shader(parse_shader(EVERYTHING))) == EVERYTHING


def test_the_text_means_what_it_says():
    shader = parse_shader(EVERYTHING)
    node = shader.variables[0].data_type
    assert node.members[0].type.pointee is node
    assert [each.name for each in shader.variables[1:4]] == ["a[2][*]", "id", "id"]
    assert (shader.version, shader.keeps_names, shader.exact_floats) == (0x10500, False, True)
    main = shader.functions[1]
    load = next(instr for instr in main.instructions() if instr.op is ops.LOAD)
    assert (load.name, load.literals, load.flags) == ("", (0x32, 8, HOLE), flags.PINNED)
    bits = [each.bits for each in main.locals[1].initializer.operands]
    assert bits == [0x7FC00000, 0x7F800001, 0xFFC00000, 0xFF800000, 1 << 31, 1, 0x7F7FFFFF]


def test_the_examples_in_the_manual_parse():
    manual = (ROOT / "docs" / "ir.md").read_text(encoding="utf-8")
    examples = re.findall(r"```sir\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        printed = print_shader(parse_shader(example))
        assert print_shader(parse_shader(printed)) == printed


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("\n", ' \t// a "comment { with ; anything\n\n'),
        lambda text: text.removeprefix("sir 1"),
    ],
)
def test_how_a_file_was_saved_does_not_matter(save):
    assert print_shader(parse_shader(save(EVERYTHING))) == EVERYTHING


@pytest.mark.parametrize(
    ("line", "index", "expected"),
    [
        ("%x = iadd %u, 1", 1, types.U32),
        ("%x = iadd 1, %u", 0, types.U32),
        ("%x = iadd 1, 2", 1, types.I32),
        ("%x: u64 = iadd 1, 2", 0, types.integer(64, False)),
        ("%x = fmul %v, 2", 1, types.vector(types.F32, 2)),
        ("%x = scale %v, 2", 1, types.F32),
        ("%x = select %c, 0, %u", 1, types.U32),
        ("%x = insert 1, %v, 0", 0, types.F32),
        ("%x: u32x2 = construct 1, %u", 0, types.U32),
        ("%p = var f64; store %p, 1", 1, types.floating(64)),
        ("%p = var i32; %x = atomic_iadd %p, 1, 0, 5", 2, types.U32),
        ("%p = var i32; %x = atomic_iadd %p, 1, 0, 5", 3, types.I32),
    ],
)
def test_context_types_a_constant(line, index, expected):
    assert code_of(line)[0].operands[index].type is expected


def test_a_variable_has_one_deref_at_the_top():
    text = "func @f(%c: bool) { %x = var f32; if %c { store %x, 1.0 } else { store %x, 2.0 } }"
    function = parse_shader(text).functions[0]
    assert function.locals[0].users() == [function.body.first]
    assert function.body.first.use_count == 2


@given(st.lists(st.text(st.sampled_from('a1._"\\%\n\x1b é\udcff'), max_size=4), max_size=6))
def test_any_names_survive(names):
    shader = Shader()
    for name in names:
        struct = types.StructType(name).define([types.Member(types.F32, name)] * 2)
        shader.add_variable(struct, 6, name)
        shader.add_function(name).add_param(types.F32, name)
    text = print_shader(shader)
    assert text.replace("\n", "").isprintable()
    parsed = parse_shader(text)
    for name, variable, function in zip(names, parsed.variables, parsed.functions, strict=True):
        struct = variable.data_type
        named = [variable, struct, *struct.members, function, function.params[0]]
        assert {each.name for each in named} == {name}


@given(st.sampled_from(types.FLOAT_WIDTHS), st.binary(min_size=8, max_size=8))
def test_floats_keep_every_bit(width, data):
    shader, type = Shader(), types.floating(width)
    bits = int.from_bytes(data, "big") >> 64 - width
    shader.add_variable(type, 6).initializer = shader.constants.scalar(type, bits)
    assert parse_shader(print_shader(shader)).variables[0].initializer.bits == bits


def test_a_shared_constant_is_printed_once():
    shader, type = Shader(), types.I32
    value = shader.constants.scalar(type, 1)
    for _ in range(40):
        type = types.array(type, 2)
        value = shader.constants.composite(type, [value, value])
    shader.add_variable(type, 6).initializer = value
    text = print_shader(shader)
    assert len(text) < 20_000
    assert print_shader(parse_shader(text)) == text


def test_a_note_whose_subject_is_gone_says_undef():
    shader = parse_shader("func @f() { %x = fneg 1.0; note debug.DebugValue 0, %x, 0 }")
    assert "note" in print_shader(shader)
    shader.functions[0].body.first.remove()
    assert "note debug.DebugValue 0, f32 undef, 0" in print_shader(shader)


def test_debug_information_outlives_what_it_describes():
    shader = parse_shader("""
        debug_set "NonSemantic.Shader.DebugInfo.102"
        debug %about = debug.DebugGlobalVariable %x, @f
        %x = var f32
        func @f() {}""")
    assert shader.debug[0].op.extended_set == shader.debug_set
    shader.variables.clear()
    shader.remove_functions(shader.functions.copy())
    text = print_shader(shader)
    assert "debug %about = debug.DebugGlobalVariable gone, gone" in text
    assert print_shader(parse_shader(text)) == text
