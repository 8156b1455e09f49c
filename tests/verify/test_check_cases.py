"""Whole shaders that a checker gets wrong: miscompiles that it misses, and false alarms.

Each file of `miscompiled/` is what an optimiser once made of its namesake in `tests/cases`.
"""

import re
from pathlib import Path

import pytest
from support import cases
from support.ir import parse
from support.judges import assemble, compile_glsl
from support.pipelines import briefly

import shadir
from shadir.formats.spirv.reader import read_spirv
from shadir.verify.check.modules import check
from shadir.verify.check.verdict import DIFFERS, SAME

HERE = Path(__file__).parent
MISCOMPILES = {
    "coherent-readonly-restrict": "needs a coherent load of byte 0 of the storage buffer 'f'",
    "distributing-needs-allow-transform": "float controls allow no other rounding",
    "fast-math-default-of-another-width": "is 2139095040 in A and 0 in B",
    "fast-math-mode-on-narrowed-load": "B loses the preservation of NaNs on a load",
    "guarded-float-to-int": "undefined behaviour only in B (a conversion",
    "guarded-member-past-bound-range": "to be bound in A, and 4112 in B",
    "guarded-shift-in-condition": "poison",
    "load-widened-past-bound-range": "needs 8 bytes of the uniform buffer 'u'",
    "min-max-of-signed-zeros": "is 2147483648 in A and 0 in B",
    "preserve-mode-and-idioms": "B loses the preservation of NaNs",
    "stores-merged-across-bound": "ends at byte 4 in A and at byte 16 in B",
}


def compiled(name, *flags):
    path = HERE / "shaders" / name
    text = path.read_text()
    environment = re.search(r"target-env: (\S+)", text)[1]
    if path.suffix == ".spvasm":
        return assemble(text, environment)
    return compile_glsl(text, path.suffix[1:], environment, flags)


@pytest.mark.parametrize("name", MISCOMPILES)
def test_a_miscompile_is_found_and_the_right_output_passes(name):
    source = read_spirv(cases.source(name))
    wrong = parse((HERE / "miscompiled" / f"{name}.sir").read_text())
    assert MISCOMPILES[name] in check(source, wrong).differences[0]
    with briefly():
        assert check(source, read_spirv(cases.optimised(name, True))).differences == []


def test_a_memory_barrier_may_be_added_but_not_dropped():
    fenced, bare = (read_spirv(compiled("memory-barrier-dropped.comp", *f)) for f in ([], ["-DNO"]))
    assert check(fenced, bare).status == DIFFERS
    assert check(bare, fenced).status == SAME


@pytest.mark.parametrize(
    "name",
    [
        "bfloat16-buffer.comp",
        "default-gives-empty-array.comp",
        "undefined-branch-before-subgroup-op.frag",
        "untyped-chain-into-heap-buffer.spvasm",
    ],
)
def test_our_output_passes(name):
    source = compiled(name)
    verdict = check(read_spirv(source), read_spirv(shadir.optimize(source)))
    assert (verdict.status, verdict.differences) == (SAME, [])
