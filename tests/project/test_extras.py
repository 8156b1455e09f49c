"""A feature whose extra is missing says which to install."""

import subprocess
import sys
import tomllib

from support.example import ROOT

# In a process of its own, as this one may have imported them already.
SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["cuda", "distributed", "llvmlite", "vulkan", "z3"]))
import shadir
from shadir.batch.cluster import _connect
from shadir.rules import Rule, op, x
from shadir.verify.prover import check_rule

module = shadir.load("examples/collatz.sir")
for use in [
    lambda: shadir.run.prepare(module, engine="cuda"),
    lambda: _connect(""),
    lambda: shadir.run.prepare(module, engine="native"),
    lambda: check_rule(Rule("twice", op.iadd(x, x), op.shl(x, 1))),
    lambda: shadir.run.prepare(module, engine="vulkan"),
]:
    try:
        use()
    except shadir.UsageError as error:
        print(str(error).partition("needs the extra shadir[")[2].partition("]")[0])
"""


def test_each_is_named():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = sorted(set(project["optional-dependencies"]) - {"all", "test", "dev"})
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, text=True)
    assert said.split() == extras
    assert project["optional-dependencies"]["all"] == [f"shadir[{','.join(extras)}]"]
