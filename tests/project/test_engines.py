"""No engine imports another, and no report imports one, so each can be judged by the others."""

import ast
from functools import cache

import pytest
from support.example import ROOT

SOURCE = ROOT / "src"
ENGINES = ("shadir.run.interpreter", "shadir.run.native", "shadir.run.vulkan", "shadir.run.cuda")
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (SOURCE / "shadir").rglob("*.py")
}


@cache
def imports_of(module):
    """Late imports count, and so do those for the type checker."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in MODULES else node.module for name in names}
    return found & MODULES.keys()


def engines_reached_from(package):
    """Directly, or through any other module."""
    reached = [module for module in MODULES if module.startswith(package)]
    for module in reached:
        reached += imports_of(module).difference(reached)
    return {engine for engine in ENGINES if any(each.startswith(engine) for each in reached)}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_imports_no_other(engine):
    assert engines_reached_from(engine) == {engine}


def test_no_report_imports_an_engine():
    assert not engines_reached_from("shadir.report")


def test_late_and_indirect_imports_are_seen():
    assert engines_reached_from("shadir.run.preparation") == set(ENGINES)
