#!/usr/bin/env python3
"""Write docs/passes.md from the passes' docstrings.

They are read from the source, since compiled modules have none.
"""

import ast
from pathlib import Path

from shadir.passes import PASSES
from shadir.passes.manager.pass_list import format_option
from shadir.passes.manager.registry import GROUPS

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "passes.md"
SOURCE = ROOT / "src" / "shadir" / "passes"

# The folder of each family of passes, in the page's order.
FAMILIES = {
    "opt/values": "Values",
    "opt/memory": "Variables and memory",
    "opt/flow": "Control flow",
    "opt/module": "Functions and modules",
    "legalize": "Legalisation",
    "specialize": "Specialisation",
    "link": "Linking",
    "stages": "Stage fix-ups",
    "backend": "Lowering for a back end",
}
HEAD = """\
# Passes

<!-- Made by `python tools/generate_passes_page.py`, from the docstrings. -->

You can name any of these passes in a [pass list](pipelines.md#pass-lists), and
[add your own](writing-a-pass.md). Options are shown with their defaults. The rules of safety that
all passes follow are under [what the optimiser assumes](optimisation.md)."""


def page():
    homes = dict(definitions())
    families = {title: [] for title in FAMILIES.values()}
    for name in sorted(PASSES):
        (folder,) = (each for each in FAMILIES if homes[name].is_relative_to(SOURCE / each))
        families[FAMILIES[folder]].append(name)
    index = [(title, ", ".join(map(link, names))) for title, names in families.items()]
    summaries = [(f"`{name}`", each.summary) for name, each in GROUPS.items()]
    parts = [HEAD, table("Family", "Passes", index), table("Group", "What it does", summaries)]
    for title, names in families.items():
        parts.append(f"## {title}")
        for name in names:
            neighbours = [other for other in names if homes[other] == homes[name]]
            parts += entry(PASSES[name], homes[name], neighbours)
    return "\n\n".join(parts) + "\n"


def link(name):
    return f"[{name}](#{name})"


def table(left, right, rows):
    return "\n".join(f"| {a} | {b} |" for a, b in [(left, right), ("---", "---"), *rows])


def definitions():
    """Each pass's name, and the file that defines it."""
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(
                    func=ast.Attribute(ast.Name("PASSES")), args=[ast.Constant(name), *_]
                ):
                    yield name, path


def entry(definition, path, neighbours):
    """Passes that share a file get their own summaries, and only the first gets its docstring."""
    parts = [f"### {definition.name}"]
    facts = []
    if len(neighbours) > 1:
        parts.append(f"{definition.summary}.")
    if definition.name == neighbours[0]:
        parts.append(ast.get_docstring(ast.parse(path.read_bytes())))
    else:
        facts.append(f"See also {link(neighbours[0])}.")
    if definition.options:
        options = (f"`{format_option(*each)}`" for each in definition.options.items())
        facts.append(f"Options: {', '.join(options)}.")
    if definition.follow_up:
        facts.append(f"Followed by {', '.join(f'`{each}`' for each in definition.follow_up)}.")
    facts.append(f"[Source](../{path.relative_to(ROOT).as_posix()}).")
    return [*parts, " ".join(facts)]


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
