"""Imports point down the list of layers, never up."""

import ast

import pytest
from support.example import ROOT

PACKAGE = ROOT / "src" / "shadir"
LAYERS = [
    "__main__",
    "cli",
    "batch",
    "__init__",
    "api",
    "report",
    "rules",
    "verify",
    "run",
    "codegen",
    "driver",
    "sources",
    "passes",
    "formats",
    "analysis",
    "ir",
    "files",
    "interrupts",
    "extras",
    "grammar",
    "errors",
]


def imported_layers(node):
    """Late imports count. Those for the type checker alone do not."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return {layer for other in node.orelse for layer in imported_layers(other)}
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        return {layer for child in ast.iter_child_nodes(node) for layer in imported_layers(child)}
    ours = [
        name.partition(".")[2].split(".")[0] for name in names if name.split(".")[0] == "shadir"
    ]
    return {name if name in LAYERS else "__init__" for name in ours}


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_every_file_is_in_a_layer():
    assert {layer_of(path) for path in PACKAGE.rglob("*.py")} <= set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below(layer):
    above = set(LAYERS[: LAYERS.index(layer)])
    for path in sorted(PACKAGE.rglob("*.py")):
        if layer_of(path) == layer:
            assert not imported_layers(ast.parse(path.read_bytes())) & above, path


def test_every_form_of_import_is_seen():
    code = """
import os, shadir.ir.ops
from shadir import Error, formats
if TYPE_CHECKING:
    import shadir.api
def late():
    from shadir.cli.main import main
"""
    assert imported_layers(ast.parse(code)) == {"ir", "__init__", "formats", "cli"}
