import random
import re
import tracemalloc
import warnings

import pytest
from support import example
from support.command import offer_pass, shadir
from support.example import MODULE, from_words, words_of

from shadir import InputError, load, optimize


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.spv"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["-O"], {}),
        (["-Os"], {"size": True}),
        (["--passes", ""], {"passes": ""}),
        (["--passes", "split-struct-vars(modes=function)"], {"passes": "split-struct-vars"}),
        (["--float", "exact"], {"exact_floats": True}),
        (["--keep-bindings"], {"keep_bindings": True}),
        (["--strip"], {"strip": True}),
        (["--debug"], {}),
    ],
)
def test_flags_are_the_library_s_options(out, flags, options):
    done = shadir("opt", *flags, example.PATH, "-o", out)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert out.read_bytes() == optimize(MODULE, **options)


def test_out_may_be_in(out):
    out.write_bytes(MODULE)
    assert shadir("opt", out, "-o", out).returncode == 0
    assert out.read_bytes() == optimize(MODULE)


@pytest.mark.parametrize("folder", ["", "new/deeper/"])
def test_a_file_goes_into_a_folder_under_its_own_name(tmp_path, folder):
    assert shadir("opt", example.PATH, "-o", f"{tmp_path}/{folder}").returncode == 0
    assert (tmp_path / folder / example.PATH.name).read_bytes() == optimize(MODULE)


def test_ir_text_out_and_in(tmp_path, out):
    text = tmp_path / "a.sir"
    assert shadir("opt", "--passes=", example.PATH, "-o", text).returncode == 0
    assert text.read_text() == str(load(MODULE))
    assert shadir("opt", text, "-o", out).returncode == 0
    assert len(out.read_bytes()) == len(optimize(MODULE))


def test_print_after(out):
    module = load(MODULE)
    module.optimize(passes="cse")
    words = ["--passes", "cse,fixup-deref-modes", example.PATH, "-o", out]
    expected = f"// {example.PATH}\n// after cse\n{module}\n"
    assert shadir("opt", "--print-after", "cse", *words).stderr == expected
    assert shadir("opt", "--print-after", "all", *words).stderr == expected
    idle = shadir("opt", "--print-after", "fixup-deref-modes", *words).stderr
    assert "// after fixup-deref-modes, which changed nothing\n" in idle


def test_time_passes(out):
    table = shadir("opt", "--time-passes", "--passes", "cse,cse", example.PATH, "-o", out).stderr
    rows = {line.split()[-1]: line.split() for line in table.splitlines()}
    assert set(rows) == {"pass", "(read)", "cse", "(write)", "total"}
    assert rows["cse"][2:4] == ["2", "1"]


def test_an_unknown_opcode_is_copied_with_a_warning(out):
    out.write_bytes(example.FROM_THE_FUTURE)
    done = shadir("opt", out, "-o", out.with_name("copy"))
    assert done.returncode == 0
    assert re.fullmatch(rf"shadir: warning: {out}: copied unchanged: .*\n", done.stderr)
    assert out.with_name("copy").read_bytes() == example.FROM_THE_FUTURE


def test_a_crash_names_the_pass_and_debug_shows_where(out, monkeypatch):
    offer_pass(monkeypatch, "crash", lambda _: 1 / 0)
    done = shadir("opt", "--passes", "crash", example.PATH, "-o", out)
    assert (done.returncode, out.exists()) == (70, False)
    assert re.fullmatch(r"shadir: .*: internal error in the pass crash: .*\n.*\n", done.stderr)
    done = shadir("opt", "--debug", "--passes", "crash", example.PATH, "-o", out)
    assert "Traceback" in done.stderr


def test_an_unwritable_output(tmp_path):
    done = shadir("opt", example.PATH, "-o", tmp_path / "absent" / "out.spv")
    assert done.returncode == 2
    assert re.fullmatch(r"shadir: cannot write .*out\.spv: No such file.*\n", done.stderr)


def with_word(index, word):
    words = words_of(MODULE)
    words[index] = word
    return from_words(words)


BAD_INPUTS = {
    "empty": b"",
    "text": b"#version 450\nvoid main() {}\n",
    "only a magic number": MODULE[:4],
    "only a header": MODULE[:20],
    "cut inside a word": MODULE[:-1],
    "cut inside a function": MODULE[:-4],
    "cut in half": MODULE[: len(MODULE) // 8 * 4],
    "no version": with_word(1, 0xDEADBEEF),
    "small bound": with_word(3, 2),
    "instruction of no words": with_word(5, 17),
    "instruction past the end": with_word(5, 0xFFFF0011),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input_gets_one_line_and_leaves_the_output_alone(tmp_path, out, name):
    bad = tmp_path / "bad.spv"
    bad.write_bytes(BAD_INPUTS[name])
    out.write_bytes(b"precious")
    for done in shadir("opt", bad, "-o", out), shadir("print", bad):
        assert (done.returncode, done.stdout) == (2, "")
        assert re.fullmatch(rf"shadir: {bad}: (byte|word) \d+\b.*: .+\n", done.stderr)
    assert out.read_bytes() == b"precious"
    assert sorted(tmp_path.iterdir()) == [bad, out]


def test_no_truncation_passes_for_a_module():
    for length in range(0, len(MODULE), 28):
        with pytest.raises(InputError):
            optimize(MODULE[:length])


def test_a_huge_id_bound_allocates_nothing():
    expected = optimize(MODULE)
    tracemalloc.start()
    output = optimize(with_word(3, 0xFFFFFFFF))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output == expected
    assert peak < 2_000_000


def test_a_corrupt_word_gets_one_line_or_a_result():
    rng, words, refused = random.Random(0), words_of(MODULE), 0
    for index in rng.sample(range(5, len(words)), 100):
        word = rng.choice([words[index] ^ 1 << rng.randrange(32), rng.randrange(words[3])])
        try:
            with warnings.catch_warnings(action="ignore"):
                optimize(with_word(index, word))
        except InputError as error:
            assert len(str(error).splitlines()) == 1
            refused += 1
    assert refused > 30
