"""A proof must not rest on what it judges, and the manual lists what it does rest on."""

import re
import subprocess
import sys

from support.example import ROOT

SCRIPT = """
import sys
import shadir.verify.equivalence.proof
print(*[name for name in sys.modules if name.startswith(("shadir.", "z3", "numpy"))])
"""


def test_it_loads_only_the_ir():
    loaded = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True).split()
    allowed = ("shadir.verify.equivalence", "shadir.ir", "shadir.grammar")
    others = {name for name in loaded if not name.startswith(allowed)}
    assert others <= {"shadir.errors", "shadir.files", "shadir.interrupts", "shadir.verify"}


def test_it_takes_no_value_and_no_float_rule_from_the_optimiser():
    for path in (ROOT / "src/shadir/verify/equivalence").glob("*.py"):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"shadir\.(passes|analysis|run|formats)", text), path
        assert not re.search(r"ir\.(floats|compound|evaluation|arithmetic|edit)\b", text), path
        assert not re.search(r"op\.(compute|definition|undefined|speculable)\b", text), path


def test_the_manual_lists_every_file():
    page = (ROOT / "docs/proof.md").read_text(encoding="utf-8")
    files = {path.name for path in (ROOT / "src/shadir/verify/equivalence").glob("[a-z]*.py")}
    assert files <= set(re.findall(r"`(\w+\.py)`", page))
