import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.passes import GROUPS, PASSES, Pass, Pipeline, Repeat
from shadir.passes.manager.pass_list import format_option, parse_pass_list

OPTIONS = {"modes": frozenset(), "keep_going": False, "limit": 4, "layout": "std140"}
KNOWN = {**PASSES, "tunable": Pass("tunable", "module", bool, "", options=OPTIONS)}


@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_list(text):
    assert parse_pass_list(text) == []


def test_passes_groups_and_loops():
    first, loop = parse_pass_list(" cse ,\r\n repeat(clean-up, tunable())", KNOWN)
    assert first.definition is PASSES["cse"]
    assert isinstance(loop, Repeat)
    assert loop.items[0] is GROUPS["clean-up"]
    assert loop.items[1].options == OPTIONS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "modes=function|private",
            {"modes": {spv.StorageClass.Function, spv.StorageClass.Private}},
        ),
        ("modes=storage-buffer|StorageBuffer", {"modes": {spv.StorageClass.StorageBuffer}}),
        ("keep-going", {"keep_going": True}),
        ("keep_going=true", {"keep_going": True}),
        ("keep-going=false, limit=-12, layout=scalar", {"limit": -12, "layout": "scalar"}),
    ],
)
def test_options(text, expected):
    (step,) = parse_pass_list(f"tunable({text})", KNOWN)
    assert step.options == OPTIONS | expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("split-aray-vars", "unknown pass 'split-aray-vars'; did you mean 'split-array-vars'?"),
        (
            "qqqq",
            "unknown pass 'qqqq'; `shadir passes` lists them, and one of your own needs its plugin",
        ),
        ("cse,", "pass list: expected a pass after ',', found the end"),
        (",cse", "pass list: expected a pass at the start, found ','"),
        ("cse cse", "pass list: expected a comma after 'cse', found 'cse'"),
        ("cse)", "pass list: expected a comma after 'cse', found ')'"),
        ("repeat", "pass list: expected '(' after 'repeat', found the end"),
        ("repeat(" * 5000, "pass list: loops nest more than 8 deep"),
        ("clean-up(limit=1)", "clean-up is a group, and takes no options"),
        ("fixup-deref-modes(limit=1)", "the pass fixup-deref-modes takes no options"),
        ("tunable(limit=1", "pass list: expected ')' after '1', found the end"),
        ("tunable(limit)", "pass list: expected '=' after 'limit', found ')'"),
        ("tunable(limit=many)", "the option limit is a whole number, not 'many'"),
        ("tunable(limit=1,limit=2)", "the option limit of tunable is given twice"),
        ("tunable(keep-going=1)", "the option keep-going is true or false, not '1'"),
        ("tunable(mode=input)", "unknown tunable option 'mode'; did you mean 'modes'?"),
        ("tunable(modes=privat)", "unknown mode 'privat'; did you mean 'private'?"),
    ],
    ids=lambda text: text[:24],
)
def test_errors(text, message):
    with pytest.raises(UsageError) as caught:
        parse_pass_list(text, KNOWN)
    assert str(caught.value) == message


@pytest.mark.parametrize("name", sorted(PASSES))
def test_listed_defaults_parse_back_and_follow_ups_exist(name):
    defaults = PASSES[name].options
    spelt = ",".join(format_option(option, value) for option, value in defaults.items())
    (step,) = parse_pass_list(f"{name}({spelt})")
    assert step.options == defaults
    assert name in Pipeline([step]).names


@given(st.lists(st.sampled_from([*"(),=| ", "repeat", "opt-deref", "modes", "all", "input", "é"])))
def test_any_text_parses_or_gets_one_line(tokens):
    try:
        Pipeline(parse_pass_list("".join(tokens)))
    except UsageError as error:
        assert len(str(error).splitlines()) == 1
