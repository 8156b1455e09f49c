"""Use lists, joins, the builder and clones."""

import pytest
from support.ir import parse

from shadir.formats.text.printer import print_shader
from shadir.ir import flags, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.validate.shader import validate

LOOP = """
    %g = var Private i32
    entry GLCompute @main
    func @main() {
      %r: i32, %s: f32 = loop (%i: i32 = 0) {
        %twice = iadd %i, %i
        %done = sgt %twice, 9
        break %twice, 1.0 if %done
      } continuing {
        %next = iadd %i, 1
        break %next, 2.0 if false
        repeat %next
      }
      store %g, %r
    }"""


def opened(text):
    shader = parse(text)
    return shader, {instr.name: instr for instr in shader.functions[-1].instructions()}


def test_users_follow_every_edit():
    shader, named = opened(LOOP)
    twice, following = named["twice"], named["next"]
    i = twice.operands[0]
    assert (i.use_count, i.users()) == (3, [twice, following])
    twice.set_operand(0, shader.constants.integer(types.I32, 2))
    assert (i.use_count, i.users()) == (2, [twice, following])
    following.set_operand(0, twice)
    assert i.users() == [twice]
    twice.replace_with(i)
    assert twice.op is ops.REMOVED
    assert twice.latest() is i
    assert i.use_count == 3
    validate(shader)


def test_a_join_loses_parameters_with_their_arguments():
    shader, _ = opened(LOOP)
    merge = shader.functions[0].constructs()[0].merge
    result, unused = merge.params
    assert [value.real for value in unused.incoming()] == [1.0, 2.0]
    merge.remove_params([unused])
    assert [value.name for value in result.incoming()] == ["twice", "next"]
    assert [exit.condition.type for exit in merge.exits] == [types.BOOL] * 2
    validate(shader)


def test_exits_keep_their_joins_up_to_date():
    shader, _ = opened(LOOP)
    loop = shader.functions[0].constructs()[0]
    first, second = loop.merge.exits
    first.retarget(loop.continue_target, [])
    assert loop.merge.exits == [second]
    second.remove()
    assert not loop.merge.exits
    validate(shader)


def test_notes_stay_when_their_instruction_goes():
    _, named = opened("func @f() { note debug.DebugValue 0, 0, 0; %a = ineg 1; %b = ineg 2 }")
    named["a"].remove()
    assert len(named["b"].notes) == 1


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (ops.FMUL, flags.EXACT | flags.RELAXED | flags.NON_UNIFORM | flags.INVARIANT),
        (ops.FMIN, flags.RELAXED | flags.NON_UNIFORM | flags.INVARIANT),
        (ops.FLT, flags.NON_UNIFORM | flags.INVARIANT),
    ],
)
def test_a_replacement_inherits_the_flags_that_have_a_meaning_on_it(op, expected):
    shader, named = opened("""func @f(%x: f32) {
        %y = fadd %x, %x [exact, invariant, relaxed, non_uniform, no_signed_wrap, scope(7)] }""")
    old, b = named["y"], Builder(shader.functions[0])
    new = b.move_to_replace(old).alu(op, *old.operands)
    assert (new.flags, new.loc, new.next) == (expected, old.loc, old)
    assert b.move_before(old).alu(op, *old.operands).flags == 0


def test_the_builder_does_not_part_a_last_break_from_its_back_edge():
    shader, named = opened(LOOP)
    Builder.before(named["next"].block.terminator).alu(ops.INEG, named["next"])
    assert named["next"].next.op is ops.INEG
    validate(shader)


def test_a_cloned_shader_is_independent():
    shader, _ = opened(LOOP)
    text, copy = print_shader(shader), clone_shader(shader)
    shader.remove_functions(shader.functions.copy())
    validate(copy)
    assert print_shader(copy) == text
