"""The IR that a pass's docstring shows, before and after, is what the pass does."""

import re
import runpy

import pytest
from support.example import ROOT
from support.ir import check

from shadir.passes import PASSES

PAGE = runpy.run_path(str(ROOT / "tools" / "generate_passes_page.py"))
EXAMPLES = {
    name: block
    for name, path in PAGE["definitions"]()
    if path.is_relative_to(PAGE["SOURCE"] / "opt")
    for block in re.findall(r"(?:^    .*\n)+", path.read_text("utf-8").split('"""')[1], re.M)
    if "func @" in block
}
# An example shows the result once these have tidied it.
CLEAN_UP = {"unroll-loops": ["dead-cf", "simplify"]}


def test_the_hard_passes_have_an_example():
    assert {"lower-vars-to-ssa", "if-to-select", "unroll-loops", "thread-jumps"} <= set(EXAMPLES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    check([PASSES[each] for each in [name, *CLEAN_UP.get(name, [])]], EXAMPLES[name])
