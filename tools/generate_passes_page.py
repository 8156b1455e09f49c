#!/usr/bin/env python3
"""Write docs/passes.md from the passes' docstrings.

They are read from the source, since compiled modules have none.
"""

import ast
from pathlib import Path

from shadir.passes import PASSES
from shadir.passes.manager.pass_list import format_option, groups

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "passes.md"
SOURCE = ROOT / "src" / "shadir" / "passes"

# The packages that hold passes, in the page's order.
SECTIONS = {
    "values": "Values",
    "flow": "Control flow",
    "lower": "Variables to values",
    "memory": "Memory",
    "module": "Whole modules",
    "link": "Specialising and linking",
    "stages": "Fixing up a stage",
    "backend": "Lowering for a back end",
    "compat": "For spirv-opt's flags",
}
HEAD = """\
# Passes

<!-- Made by `python tools/generate_passes_page.py`, from the docstrings. -->

Any of these can stand in a [pass list](pipelines.md#pass-lists). Options are shown with their
defaults. `shadir passes` gives a line for each, and you can [add your own](writing-a-pass.md)."""


def page():
    homes = dict(definitions())
    parts = [HEAD, "| Group | What it does |\n| --- | --- |"]
    parts[-1] += "".join(f"\n| `{name}` | {each.summary} |" for name, each in groups().items())
    sections = {package: [] for package in SECTIONS}
    for name in sorted(PASSES):
        sections[homes[name].relative_to(SOURCE).parts[0]].append(name)
    for package, names in sections.items():
        parts += [f"## {SECTIONS[package]}", ", ".join(f"[{name}](#{name})" for name in names)]
        for name in names:
            parts += entry(PASSES[name], homes[name], list(homes.values()).count(homes[name]) > 1)
    return "\n\n".join(parts) + "\n"


def definitions():
    """Each pass's name, and the file that defines it."""
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(func=ast.Name("Pass"), args=[ast.Constant(name), *_]):
                    yield name, path


def entry(definition, path, shares_its_file):
    """A pass that shares its file also gets its own summary."""
    docstring = ast.get_docstring(ast.parse(path.read_bytes()))
    facts = []
    if definition.options:
        options = (f"`{format_option(*each)}`" for each in definition.options.items())
        facts.append(f"Options: {', '.join(options)}.")
    if definition.follow_up:
        facts.append(f"Followed by {', '.join(f'`{each}`' for each in definition.follow_up)}.")
    facts.append(f"[Source](../{path.relative_to(ROOT).as_posix()}).")
    summary = [f"{definition.summary}."] if shares_its_file else []
    return [f"### {definition.name}", *summary, docstring, " ".join(facts)]


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
