"""Each rule of the validator fires, and the printer can show what it fired on."""

import pickle

import pytest
from support.ir import parse

from shadir.formats.text.parser import parse_unvalidated
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import Exit
from shadir.ir.instructions import Block
from shadir.ir.validate.shader import InvalidIR
from shadir.passes.manager.debug_mode import validate_or_explain


def complaint(shader):
    with pytest.raises(InvalidIR) as raised:
        validate_or_explain(shader)
    return str(raised.value)


def in_function(body):
    return f"func @f(%c: bool, %i: i32) {{ %a = var array<f32, 2>; {body} }}"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if %c { %x = ineg %i }; %y = ineg %x", "does not dominate"),
        ("if %c { %x = ineg %i; return } else { %y = ineg %x }", "does not dominate"),
        ("loop { break if %c; %x = ineg %i; break }; %y = ineg %x", "does not dominate"),
        ("loop { continue if %c; %x = ineg %i } continuing { %y = ineg %x }", "does not dominate"),
        ("switch %i { case 1 { %x = ineg %i; fallthrough } default { %y = ineg %x } }", "dominate"),
        ("if %i {}", "condition must be a boolean"),
        ("loop { break if %i }", "condition must be a boolean"),
        ("%r: i32 = if %c { yield 1 }", "0 arguments, not 1"),
        ("%r: i32 = loop { break %c }", "argument 1 is not of its parameter's type"),
        ("loop (%x: i32) { break }", "have an initial value"),
        ("loop (%x: i32 = %c) { break }", "initial value is of another type"),
        ("loop { repeat }", "does not allow this exit"),
        ("loop ^a { loop { break ^a } }", "does not allow this exit"),
        ("if ^a %c { if %c { yield ^a } }", "does not allow this exit"),
        ("loop {} continuing { if %c { break } }", "does not allow this exit"),
        ("loop {} continuing { break if %c; %x = ineg %i }", "only just before its back edge"),
        ("loop {} continuing { repeat if %c }", "a back edge has no condition"),
        ("loop {} continuing { return }", "must end in its back edge"),
        ("switch %i { case 1 {} case 1 {} }", "two cases have the same value"),
        ("switch %i { default {} default {} }", "exactly one default"),
        ("switch %i { case {} }", "a case has no value"),
        ("return %i", "does not give the function's type"),
        ("%w = wildcard %a; %x = load %w", "only a copy may use"),
        ("%w = wildcard %a; %e = element %a, 0; copy %e, %w", "do not match in pairs"),
        ("%b = var f32x3; %w = wildcard %a; %v = wildcard %b; copy %v, %w", "match in pairs"),
        ("%p: ptr<Private, array<f32, 2>> = deref_var %a", "mode is not that of its parent"),
        ("%b = var Private f32", "only they, have mode Function"),
        ("%b = var f32 = i32 1", "initialiser is of another type"),
        ("%b = var i32 = %i", "not a global of this shader"),
    ],
)
def test_a_broken_rule_is_marked(body, message):
    text = complaint(parse_unvalidated(in_function(body)))
    assert any(message in line.partition("// <--")[2] for line in text.splitlines()), text


@pytest.mark.parametrize(
    "body",
    [
        "if %c { %x = ineg %i } else { return }; %y = ineg %x",
        "loop { %x = ineg %i; break if %c }; %y = ineg %x",
        "loop { %x = ineg %i } continuing { %y = ineg %x; break if %c }; %z = ineg %y",
        "if %c { %x = ineg %i; return } else { return }; %never = ineg %x",
        "loop ^a { switch %i { case 1 { break ^a } default { continue } } }",
        "%w = wildcard %a; copy %w, %w",
    ],
)
def test_what_is_allowed_passes(body):
    assert validate_or_explain(parse_unvalidated(in_function(body))) is None


class Parts:
    """A valid shader, with its parts at hand for breaking."""

    def __init__(self):
        self.shader = parse("""
            %g = var Private f32
            entry GLCompute @main
            func @other() { %theirs = var f32 }
            func @main() {
              %local = var f32
              %x = load %g
              if true { store %local, %x }
              call @other()
            }""")
        self.other, self.main = self.shader.functions
        self.deref, _, self.load, self.branch, self.store, self.exit, *_ = self.main.instructions()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: setattr(p.load, "prev", None), "links do not match"),
        (lambda p: setattr(p.load, "block", Block()), "links do not match"),
        (lambda p: setattr(p.main.body, "last", p.load), "does not know its last"),
        (lambda p: setattr(p.branch.then, "parent", None), "does not know its construct"),
        (lambda p: p.exit.remove(), "ends with no terminator"),
        (lambda p: p.branch.otherwise.first.remove(), "a block is empty"),
        (lambda p: p.branch.then.append(Exit(p.branch.merge, [])), "must end its block"),
        (lambda p: p.branch.merge.exits.pop(), "list of exits is wrong"),
        (
            lambda p: p.main.body.insert(Exit(p.branch.merge, [], p.branch.condition), p.load),
            "around it",
        ),
        (lambda p: p.load.drop_use(), "counts 0 uses but has 1"),
        (lambda p: (p.load.drop_use(), p.load.add_use(p.exit)), "list of users is wrong"),
        (lambda p: p.load.remove(), "operand 2 was removed"),
        (lambda p: p.load.release(), "removed but is still linked"),
        (lambda p: p.load.unlink(), "not defined before this"),
        (lambda p: setattr(p.load, "op", ops.CONSTANT), "not that of an instruction"),
        (lambda p: p.shader.variables.clear(), "neither the shader nor this function"),
        (lambda p: p.deref.set_operand(0, p.other.locals[0]), "neither the shader nor this"),
        (lambda p: p.load.set_operand(0, p.shader.variables[0]), "not a deref of one"),
        (lambda p: p.shader.variables[0].retype(types.I32, spv.StorageClass.Private), "point to"),
        (lambda p: setattr(p.shader.variables[0], "data_type", types.I32), "pointer to its data"),
        (lambda p: p.shader.variables.extend(p.shader.variables), "listed twice"),
        (lambda p: p.shader.functions.remove(p.other), "a function that the shader lacks"),
        (lambda p: p.shader.functions.remove(p.main), "entry point's function is gone"),
        (lambda p: p.other.add_param(types.F32), "takes 1 arguments"),
        (lambda p: setattr(p.branch.merge.add_param(types.F32), "index", 1), "out of place"),
    ],
)
def test_damage_is_found(damage, message):
    parts = Parts()
    damage(parts)
    assert message in complaint(parts.shader).splitlines()[0]


def test_a_complaint_can_cross_to_another_process():
    copy = pickle.loads(pickle.dumps(InvalidIR(Parts().load, "wrong")))
    assert (type(copy), str(copy), copy.value) == (InvalidIR, "wrong", None)
