"""What is public is what the manual shows, and it changes only on purpose."""

import re
import runpy

import pytest
from support.example import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "examples").glob("*.py")]


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(ROOT / "tools" / "public_interface.py"))


@pytest.fixture(scope="module")
def code():
    """All that the manual sets as code, and its example files."""
    parts = []
    for page in PAGES:
        text = re.sub(r"(?s)<!--.*?-->", "", page.read_text(encoding="utf-8"))
        parts += re.findall(r"(?s)```.*?```|`[^`]+`", text) if page.suffix == ".md" else [text]
    return "\n".join(parts)


def test_it_is_as_recorded(tool):
    promised = set(tool["RECORD"].read_text(encoding="utf-8").splitlines())
    present = set(tool["record"]().splitlines())
    advice = "if that is meant, and old code keeps working, run python tools/public_interface.py"
    assert not promised - present, f"these have gone or changed; {advice}"
    assert not present - promised, f"these are new, and would be promised for good; {advice}"


def test_all_that_the_manual_imports_or_names_is_public(tool, code):
    shown = set(re.findall(r"(?<![\w./-])shadir(?:\.\w+)+", code))
    for module, names in re.findall(r"from (shadir\S*) import (.+)", code):
        shown |= {f"{module}.{name}" for name in names.split(", ")}
    public = set(re.findall(r"(?m)^shadir[\w.]+", tool["record"]()))
    packages = {path.rsplit(".", levels)[0] for path in public for levels in (1, 2)}
    assert "shadir.ir.control.Exit" in shown
    assert not shown - public - packages, "add these to tools/public_interface.py"


def test_all_that_is_public_is_in_the_manual(tool, code):
    names = {path.rpartition(".")[2] for path in tool["public_names"]()}
    lists = [*tool["MEMBERS"].values(), *(listed for _, listed in tool["UNNAMED"].values())]
    members = {member for listed in lists for member in listed.split()}
    assert tool["MEMBERS"].keys() <= names
    assert not (names | members) - {"__init__"} - set(re.findall(r"\w+", code))
