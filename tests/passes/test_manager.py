import pytest

from shadir.analysis.cache import Analysis
from shadir.errors import InputError, InternalError, UsageError
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.shader import Shader
from shadir.passes import Group, Pass, Pipeline, Repeat, Step
from shadir.passes.manager.observers import Timings
from shadir.passes.manager.runner import LARGE, MAX_ROUNDS


def shader_with(*names):
    shader = Shader()
    for name in names:
        Builder(shader.add_function(name)).return_()
    return shader


class Script:
    """Makes passes that log their runs, and report progress as often as they are told to."""

    def __init__(self):
        self.log = []
        self.known = {}

    def function_pass(self, name, progress=None, **traits):
        left = dict(progress or {})

        def run(function, **options):
            self.log.append(" ".join([name, function.name, *map(str, options.values())]))
            left[function.name] = left.get(function.name, 0) - 1
            return left[function.name] >= 0

        return self.known.setdefault(name, Pass(name, "function", run, "", **traits))

    def module_pass(self, name, progress=0, **traits):
        def run(shader):
            self.log.append(name)
            return self.log.count(name) <= progress

        return self.known.setdefault(name, Pass(name, "module", run, "", **traits))

    def analysis(self, name):
        return Analysis(name, lambda function: self.log.append(f"{name}({function.name})") or 1)

    def run(self, items, shader=None, settings=None, observers=()):
        return Pipeline(items, settings, self.known).run(shader or shader_with("f"), observers)


@pytest.fixture
def script():
    return Script()


def test_a_pass_visits_every_function_before_the_next_starts(script):
    a, b = script.function_pass("a"), script.function_pass("b")
    assert not script.run([a, script.module_pass("m"), b], shader_with("f", "g"))
    assert script.log == ["a f", "a g", "m", "b f", "b g"]


def test_imported_functions_are_skipped(script):
    shader = shader_with("f")
    shader.add_function("imported")
    script.run([script.function_pass("a")], shader)
    assert script.log == ["a f"]


def test_one_pass_stands_twice_with_different_options(script):
    a = script.function_pass("a", options={"limit": 1})
    script.run([a, Step(a, limit=2), Step(a, limit=1)])
    assert script.log == ["a f 1", "a f 2"]


@pytest.mark.parametrize(
    ("options", "message"), [({"limt": 1}, "no option 'limt'"), ({"limit": True}, "int, not bool")]
)
def test_options_are_checked_when_bound(script, options, message):
    with pytest.raises(UsageError, match=message):
        Step(script.function_pass("a", options={"limit": 1}), **options)


def test_settings_reach_groups_and_follow_ups(script):
    script.function_pass("tidy", options={"keep": False})
    a = script.function_pass("a", {"f": 1}, options={"keep": False}, follow_up=["tidy"])
    script.run([Group("group", "", [a])], settings={"keep": True})
    assert script.log == ["a f True", "tidy f True"]


def test_a_loop_revisits_only_the_functions_that_changed(script):
    a, b = script.function_pass("a", {"g": 2}), script.function_pass("b")
    assert script.run([Repeat([a, b])], shader_with("f", "g"))
    assert script.log == ["a f", "a g", "b f", "b g", "a g", "b g", "a g"]


def test_a_function_pass_unsettles_module_passes(script):
    m, a = script.module_pass("m"), script.function_pass("a", {"f": 1})
    script.run([m, m, a, m, m])
    assert script.log == ["m", "a f", "m"]


def test_a_module_pass_unsettles_every_function(script):
    a, m = script.function_pass("a"), script.module_pass("m", progress=1)
    script.run([a, m, a, m, a], shader_with("f", "g"))
    assert script.log == ["a f", "a g", "m", "a f", "a g", "m"]


def test_the_runner_sees_functions_come_and_go(script):
    def swap(shader):
        shader.remove_functions(list(shader.functions))
        Builder(shader.add_function("new")).return_()
        return True

    script.run([Pass("swap", "module", swap, ""), script.function_pass("a")])
    assert script.log == ["a new"]


def test_a_pipeline_remembers_nothing_between_runs(script):
    pipeline, shader = Pipeline([script.function_pass("a")]), shader_with("f")
    pipeline.run(shader)
    pipeline.run(shader)
    assert script.log == ["a f", "a f"]


def test_more_passes_than_a_machine_word_has_bits(script):
    passes = [script.function_pass(f"p{index}") for index in range(100)]
    script.run(passes + passes)
    assert script.log == [f"p{index} f" for index in range(100)]


def test_follow_ups_run_only_after_progress(script):
    script.known["both"] = Group("both", "", [script.function_pass("x"), script.module_pass("y")])
    idle = script.function_pass("idle", follow_up=["both"])
    busy = script.function_pass("busy", {"f": 1}, follow_up=["both"])
    script.run([idle, busy])
    assert script.log == ["idle f", "busy f", "x f", "y"]


def test_follow_ups_that_name_each_other_end(script):
    a = script.function_pass("a", {"f": 1000}, follow_up=["b"])
    script.function_pass("b", {"f": 1000}, follow_up=["a"])
    script.run([a])
    assert script.log == ["a f", "b f", "a f"]


def test_an_unknown_follow_up_is_refused(script):
    with pytest.raises(UsageError, match="followed up by 'nobody'"):
        script.run([script.function_pass("a", follow_up=["nobody"])])


def test_progress_drops_only_the_analyses_not_kept_and_only_where_it_was_made(script):
    kept, lost = script.analysis("kept"), script.analysis("lost")
    a = script.function_pass("a", {"f": 1}, needs=[kept, lost], keeps=[kept])
    script.run([a, script.function_pass("b", needs=[kept, lost])], shader_with("f", "g"))
    first = ["kept(f)", "lost(f)", "a f", "kept(g)", "lost(g)", "a g"]
    assert script.log == [*first, "lost(f)", "b f", "b g"]


def test_a_module_pass_needs_and_drops_analyses_in_every_function(script):
    fact = script.analysis("fact")
    m = script.module_pass("m", progress=1, needs=[fact])
    script.run([m, m], shader_with("f", "g"))
    assert script.log == ["fact(f)", "fact(g)", "m"] * 2


def test_analyses_from_before_the_run_are_not_trusted(script):
    fact, shader = script.analysis("fact"), shader_with("f")
    fact.of(shader.functions[0])
    script.run([script.function_pass("a", needs=[fact])], shader)
    assert script.log == ["fact(f)", "fact(f)", "a f"]


@pytest.mark.parametrize(("at_most", "rounds"), [(None, MAX_ROUNDS), (3, 3)])
def test_a_loop_that_does_not_settle_stops(script, at_most, rounds):
    assert script.run([Repeat([script.function_pass("a", {"f": 1000})], at_most)])
    assert len(script.log) == rounds


@pytest.mark.parametrize(("length", "left"), [(2 * LARGE, 2), (LARGE - 1, 0)])
def test_a_loop_over_a_large_shader_ends_when_a_round_gains_little(length, left):
    shader, cuts = shader_with("f"), [1, 1, 1, 1000]
    b = Builder(shader.functions[0]).at_start(shader.functions[0].body)
    for _ in range(length - 1):
        b.alu(ops.NOT, shader.constants.boolean(True))

    def cut(function):
        doomed = function.instructions_of(ops.NOT)[: cuts.pop()] if cuts else []
        for instr in doomed:
            instr.remove()
        return bool(doomed)

    assert Pipeline([Repeat([Pass("cut", "function", cut, "")], least_change=0.01)]).run(shader)
    assert len(cuts) == left


def test_observers_hear_of_each_pass_ahead_of_its_follow_ups(script):
    tidy = script.function_pass("tidy")
    heard, timings = [], Timings()
    a = script.function_pass("a", {"f": 1}, follow_up=["tidy"])
    script.run([a, tidy, a], observers=[heard.append, timings.after_pass])
    assert [(each.name, each.changed) for each in heard] == [
        ("a", True),
        ("tidy", False),
        ("a", False),
    ]
    assert {name: row[1:] for name, row in timings.rows.items()} == {"a": (2, 1), "tidy": (1, 0)}


def test_a_crash_names_its_pass():
    with pytest.raises(InternalError, match="the pass divide: ZeroDivisionError") as caught:
        Pipeline([Pass("divide", "function", lambda _: 1 / 0, "")]).run(shader_with("f"))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_pass_may_refuse_its_input():
    def refuse(_):
        raise InputError("it recurses")

    with pytest.raises(InputError, match=r"^it recurses$"):
        Pipeline([Pass("refuse", "module", refuse, "")]).run(shader_with("f"))
