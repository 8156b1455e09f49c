"""Imports point down the list of layers, and never go round in a cycle."""

import ast
from functools import cache
from graphlib import TopologicalSorter

import pytest
from support.example import ROOT

SOURCE = ROOT / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((SOURCE / "shadir").rglob("*.py"))
}
# For each package, its parts from the top down.
LAYERS = {
    "shadir": [
        "__main__",
        "cli",
        "batch",
        "__init__",
        "api",
        "profiler",
        "webgpu",
        "report",
        "driver_stats",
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
    ],
    "shadir.passes": [
        "__init__",
        "catalog",
        "backend",
        "preshader",
        "link",
        "specialize",
        "pipelines",
        "legalize",
        "stages",
        "opt",
        "manager",
    ],
}
FAMILIES = ["backend", "preshader", "link", "specialize", "legalize", "stages", "opt"]


def imports_in(node):
    """Pairs of a module of ours and a name in it. Late imports count; a type checker's do not."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return {each for other in node.orelse for each in imports_in(other)}
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    else:
        statements = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
        return {each for statement in statements for each in imports_in(statement)}
    ours = [name for name in names if name.split(".")[0] == "shadir"]
    return {(name, "") if name in MODULES else name.rpartition(".")[::2] for name in ours}


@cache
def tree_of(module):
    return ast.parse(MODULES[module].read_bytes())


@cache
def imports_of(module):
    return imports_in(tree_of(module))


def layer_of(module, package):
    """None for a module outside the package."""
    if module == package:
        return "__init__"
    inside = module.startswith(package + ".")
    return module.removeprefix(package + ".").split(".")[0] if inside else None


@pytest.mark.parametrize("package", LAYERS)
def test_every_file_is_in_a_layer(package):
    assert {layer_of(module, package) for module in MODULES} - {None} == set(LAYERS[package])


@pytest.mark.parametrize(
    ("package", "layer"), [(package, layer) for package in LAYERS for layer in LAYERS[package]]
)
def test_a_layer_imports_only_those_below(package, layer):
    above = LAYERS[package][: LAYERS[package].index(layer)]
    assert not [
        f"{module} imports {target}"
        for module in MODULES
        if layer_of(module, package) == layer
        for target, _ in imports_of(module)
        if layer_of(target, package) in above
    ]


def test_no_import_goes_round_in_a_cycle():
    graph = {module: {target for target, _ in imports_of(module)} for module in MODULES}
    # A `CycleError` lists the modules.
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def is_a_pass(module, name):
    """A `Pass`, or a function that changes a whole shader or function and says whether it did."""
    for node in tree_of(module).body:
        match node:
            case ast.AnnAssign(target=ast.Name(found), value=ast.Call(ast.Name("Pass"))):
                if found == name:
                    return True
            case ast.FunctionDef(name=found, returns=ast.Name("bool")) if found == name:
                return ast.unparse(node.args.args[0].annotation) in ("Shader", "Function")
    return False


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_of_passes_may_run_those_of_another_but_takes_no_helper(family):
    others = set(FAMILIES) - {family}
    assert not [
        f"{module} imports {name} from {target}; it belongs in ir/edit or analysis"
        for module in MODULES
        if layer_of(module, "shadir.passes") == family
        for target, name in imports_of(module)
        if layer_of(target, "shadir.passes") in others and not is_a_pass(target, name)
    ]


def test_every_form_of_import_is_seen():
    code = """
import os, shadir.ir.ops
from shadir import Error, formats
if TYPE_CHECKING:
    import shadir.api
def late():
    from shadir.cli.main import main
"""
    assert imports_in(ast.parse(code)) == {
        ("shadir.ir.ops", ""),
        ("shadir", "Error"),
        ("shadir.formats", ""),
        ("shadir.cli.main", "main"),
    }


@pytest.mark.parametrize("layer", ["codegen", "passes", "analysis", "ir"])
def test_the_compiler_needs_no_numpy(layer):
    for path in (SOURCE / "shadir" / layer).rglob("*.py"):
        assert "import numpy" not in path.read_text(encoding="utf-8"), path
