"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
from support import example, judges, kernels
from support.command import shadir
from support.example import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    for folder in ["examples", "docs/opencl"]:
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)


def code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert blocks
    return blocks


def test_the_first_command_needs_no_other_program(beside_the_examples, tmp_path, monkeypatch):
    command = code_blocks("README.md", "sh")[0].rpartition("/shadir ")[2]
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert shadir(*shlex.split(command)).returncode == 0
    judges.validate((tmp_path / "out" / example.PATH.name).read_bytes(), "vulkan1.0")


def test_the_example_is_what_its_source_compiles_to():
    judges.require("glslang")
    assert shadir("print", example.SOURCE).stdout == shadir("print", example.PATH).stdout != ""


def test_the_pass_list_example(beside_the_examples):
    (block,) = code_blocks("docs/pipelines.md", "sh")
    assert shadir(*shlex.split(block.replace("\\\n", ""))[1:]).returncode == 0


@pytest.mark.parametrize("page", ["docs/layouts.md", "docs/library.md", "docs/pipelines.md"])
def test_python_examples(beside_the_examples, capsys, page):
    for block in code_blocks(page, "python"):
        exec(block, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_opencl_examples(beside_the_examples, capsys, tmp_path):
    kernels.require_compilers()
    (block,) = code_blocks("docs/opencl.md", "python")
    exec(block, {})
    assert capsys.readouterr().out == block.rpartition("# ")[2]
    (block,) = code_blocks("docs/opencl.md", "sh")
    assert shadir(*shlex.split(block.replace("\\\n", ""))[1:]).returncode == 0
    assert (tmp_path / "sums.npy").exists()
