"""Users' rules: applying them, and `shadir prove`."""

import signal
import sys
import time
from functools import partial
from subprocess import PIPE, Popen

import pytest
from support.command import COMMAND, shadir
from support.plugins import installed

from shadir import Error, Module
from shadir.formats.text.parser import parse_shader
from shadir.rules import KEEP_DENORMALS, NO_NAN, Rule, k, op, rule_pass, x


def applied(rule, type, code):
    @rule_pass
    def mine():
        yield rule

    module = Module(parse_shader(f"func @f(%x: {type}) -> {type} {{ %y = {code}; return %y }}"))
    module.optimize(passes="mine", plugins=[mine])
    return str(module).split("{")[1].split("}")[0].split()


def test_a_rule_applies_only_at_its_width():
    rule = Rule("low-half", op.iand(x, 0xFFFF), x, width=16)
    assert applied(rule, "u16x2", "iand 0xFFFF, %x") == ["return", "%x"]
    assert "iand" in applied(rule, "u32", "iand 0xFFFF, %x")


def test_a_rule_applies_only_where_its_freedoms_and_condition_hold():
    rule = Rule("times-one", op.fmul(x, k), x, KEEP_DENORMALS | NO_NAN, when=op.feq(k, 1.0))
    assert applied(rule, "f32", "fmul %x, 1.0") == ["return", "%x"]
    assert "fmul" in applied(rule, "f32", "fmul %x, 1.0 [exact]")
    assert "fmul" in applied(rule, "f32", "fmul %x, 1e30")


def test_numbers_wrap_as_they_do_for_the_prover():
    rule = Rule("times-256", op.imul(x, 256), op.iand(op.imul(x, 256), -256))
    with pytest.raises(Error, match="larger than its pattern"):
        applied(rule, "u8", "imul %x, 0")
    assert applied(Rule("add", op.isub(x, 257), op.iadd(x, -257)), "u8", "isub %x, 1")[4] == "255"
    assert "fmin" in applied(Rule("huge", op.fmin(x, 1e300), x), "f32", "fmin %x, 1.0")


def plugin(*rules):
    lines = "".join(f"    yield Rule({rule})\n" for rule in rules)
    return f"from shadir.rules import *\n@rule_pass\ndef mine():\n{lines}"


RIGHT = "'twice', op.iadd(x, x), op.shl(x, 1)"


@pytest.mark.parametrize(
    ("rule", "status", "said"),
    [
        ("'r', op.ushr(op.shl(x, 16), 16), op.iand(x, 0xFFFF), width=32", 0, "r: proved"),
        ("'r', op.fdiv(x, 2.0), op.fmul(x, 0.5), APPROXIMATE", 0, "r: evaluated on edge values"),
        ("'r', op.slt(x, op.iadd(x, 1)), True", 1, "r: wrong for x = 127, with 8-bit integers"),
        ("'r', op.fmul(x, 1.0), x, width=32", 1, "denormals flushed (see KEEP_DENORMALS)"),
        ("'r', op.fdiv(x, k), x, APPROXIMATE, op.feq(op.fadd(k, k), 14.0)", 3, "r: undecided"),
    ],
)
def test_prove(tmp_path, rule, status, said):
    (tmp_path / "rules.py").write_text(plugin(rule, RIGHT))
    done = shadir("prove", tmp_path / "rules.py")
    assert done.returncode == status
    assert said in done.stdout
    assert done.stdout.endswith("\ntwice: proved\n")


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("op.fadd(x, 0.0), x, NO_NAN", "a rule starts with its name"),
        ("'r', op.fadd(x, 0.0), x, [NO_NAN]", "freedoms are joined by |"),
        ("'r', op.udiv(x, k), x, op.ieq(k, 1)", "a condition follows when="),
        ("'r', op.fmul(x, 2), op.fadd(x, x)", "2.0 a float"),
    ],
)
def test_a_slip_in_a_rule_is_bad_usage(tmp_path, rule, said):
    (tmp_path / "rules.py").write_text(plugin(rule))
    done = shadir("prove", tmp_path / "rules.py")
    assert done.returncode == 2
    assert said in done.stderr


def test_prove_an_installed_pass(tmp_path):
    with installed(tmp_path, "studio", plugin(RIGHT), "mine = {}.passes:mine"):
        assert shadir("prove", "mine").stdout == "twice: proved\n"


def test_only_proving_needs_z3(tmp_path, monkeypatch):
    from shadir.verify import prover

    monkeypatch.setitem(sys.modules, "z3", None)
    monkeypatch.delitem(sys.modules, "shadir.verify.prover.meaning", raising=False)
    monkeypatch.delattr(prover, "meaning", raising=False)
    (tmp_path / "rules.py").write_text(plugin(RIGHT))
    assert shadir("passes", "--plugin", tmp_path / "rules.py").returncode == 0
    done = shadir("prove", tmp_path / "rules.py")
    assert done.returncode == 2
    assert "needs the extra shadir[prove]" in done.stderr


def test_ctrl_c_ends_a_proof(tmp_path):
    slow = "'slow', op.imul(op.udiv(x, k), k), op.isub(x, op.umod(x, k)), when=op.ine(k, 0)"
    (tmp_path / "rules.py").write_text(plugin(RIGHT, *[slow] * 20))
    command = [*COMMAND, "prove", tmp_path / "rules.py"]
    # A shell's background job, as the tests may be, ignores the signal.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with Popen(command, stdout=PIPE, stderr=PIPE, preexec_fn=heed) as process:
        assert process.stdout.readline() == b"twice: proved\n"
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"shadir: interrupted\n", 130)
