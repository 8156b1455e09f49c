"""Each way in which a pass can misbehave, and an honest pass beside it."""

import pytest
from support import example

import shadir
from shadir.analysis.cache import Analysis
from shadir.analysis.dominance import DOMINANCE
from shadir.errors import InternalError
from shadir.ir import types
from shadir.ir.edit.builder import Builder
from shadir.passes import Pass, Pipeline, Repeat

LOCALS = Analysis("locals", lambda function: len(function.locals))


def debug(*items):
    return Pipeline(items).run(shadir.load(example.MODULE).ir, debug=True)


def culprit(run, **traits):
    return Pass("culprit", "function", run, "", **traits)


def add_local(function):
    function.add_local(types.I32)
    return True


def test_an_honest_pass_passes():
    assert debug(culprit(add_local, needs=[LOCALS, DOMINANCE], keeps=[DOMINANCE]))


def test_invalid_ir():
    def drop_terminator(function):
        function.body.terminator.remove()
        return True

    with pytest.raises(InternalError, match="culprit left invalid IR"):
        debug(culprit(drop_terminator))


def test_progress_that_is_not_reported():
    with pytest.raises(InternalError, match="culprit changed the IR but reported no progress"):
        debug(culprit(lambda function: not add_local(function)))


def test_progress_that_the_text_does_not_show():
    def add_unused_deref(function):
        Builder(function).at_start(function.body).deref(function.shader.variables[0])
        return True

    assert debug(culprit(add_unused_deref))


def test_progress_that_was_not_made():
    with pytest.raises(InternalError, match="culprit reported progress but changed nothing"):
        debug(culprit(lambda _: True))


def test_a_stale_analysis():
    with pytest.raises(InternalError, match="culprit claims to keep the analysis locals"):
        debug(culprit(add_local, needs=[LOCALS], keeps=[LOCALS]))


def test_code_that_moved_under_kept_dominance():
    def hoist(function):
        one = function.shader.constants.scalar(types.I32, 1)
        instr = Builder.before(function.body.terminator).alu(shadir.ir.ops.IADD, one, one)
        instr.unlink()
        function.body.insert(instr, function.body.first)
        return True

    with pytest.raises(InternalError, match="culprit claims to keep the analysis dominance"):
        debug(culprit(hoist, needs=[DOMINANCE], keeps=[DOMINANCE]))


def renamer(name):
    def rename(shader):
        changed = shader.variables[0].name != name
        shader.variables[0].name = name
        return changed

    return Pass(name, "module", rename, "")


def test_a_loop_that_does_not_settle_names_the_passes_that_undo_each_other():
    idle = Pass("idle", "module", lambda _: False, "")
    with pytest.raises(InternalError, match=r"not settled .* progress: ping, pong$"):
        debug(Repeat([renamer("ping"), idle, renamer("pong")]))


def test_a_loop_with_a_count_need_not_settle():
    assert debug(Repeat([renamer("ping"), renamer("pong")], at_most=2))
