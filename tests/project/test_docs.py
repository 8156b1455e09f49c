"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import tempfile

import pytest
from support import example, judges, manual
from support.command import shadir
from support.example import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def in_a_readers_folder(tmp_path, monkeypatch):
    manual.furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(in_a_readers_folder, page):
    manual.run_page(page.name, page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nshadir print a.spv\nshadir print missing.spv\n```",
        "```sh\ntrue && false\n```",
        "Then:\n\n    shadir opt --no-such-flag\n",
        "```console\n$ shadir --version\nshadir 99...\n```",
        "```python\nprint(1 + 1)  # 3\n```",
        "```python\ndef test_it():\n    assert False\n```",
        "<!-- from: setup.py -->\n```python\nno_such_line = 1\n```",
        "<!-- renamed -->\n```console\n$ echo %a %b\n%x %x\n```",
        "<!-- not run -->\n```sh\nfalse\n```",
    ],
)
def test_a_wrong_example_fails(in_a_readers_folder, page):
    with pytest.raises(AssertionError):
        manual.run_page("wrong.md", page)


def test_the_first_command_needs_no_other_program(in_a_readers_folder, tmp_path, monkeypatch):
    first = next(manual.blocks_of(PAGES[0].read_text(encoding="utf-8")))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert shadir(*shlex.split(first.text.rpartition("/shadir ")[2])).returncode == 0
    judges.validate((tmp_path / "out" / example.PATH.name).read_bytes(), "vulkan1.0")
    judges.validate((tmp_path / "out" / "collatz.sir.spv").read_bytes(), "vulkan1.1")


def test_the_page_of_passes_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "generate_passes_page.py"))
    current = tool["PAGE"].read_text(encoding="utf-8") == tool["page"]()
    assert current, "run python tools/generate_passes_page.py"


def test_the_example_is_what_its_source_compiles_to():
    judges.require("glslang")
    assert shadir("print", example.SOURCE).stdout == shadir("print", example.PATH).stdout != ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_paths(page):
    """A path in backticks starts at the top of the checkout or of the package."""
    tops = [ROOT, ROOT / "src" / "shadir"]
    folders = {"benchmarks", "docs", "examples", "src", "tests", "tools"}
    folders |= {each.name for each in tops[1].iterdir() if each.is_dir()}
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for span in re.findall(r"`(.*?)`", prose, flags=re.S):
        for path in re.findall(r"(?<![\w./-])[\w-]+/[\w./-]*", span):
            if path.split("/")[0] in folders or path.endswith(".py"):
                assert any((top / path).exists() for top in tops), path
