"""No two classes share a public name, so a name means one thing wherever it is read."""

import ast
from collections import defaultdict

from support.example import ROOT

PACKAGE = ROOT / "src" / "shadir"
# The grammar's enumerations have the specification's names, and are always written `spv.Name`.
SHARED_WITH_THE_GRAMMAR = {"Decoration", "Op"}


def files_by_class_name():
    found = defaultdict(list)
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                found[node.name].append(path.relative_to(PACKAGE).as_posix())
    return found


def test_no_two_classes_share_a_public_name():
    found = files_by_class_name()
    for name in SHARED_WITH_THE_GRAMMAR:
        found[name].remove("grammar/spv.py")
        assert found[name], f"{name} needs no exception"
    assert {name: files for name, files in found.items() if len(files) > 1} == {}
