"""The pipelines behind `-O` and `-Os`."""

from __future__ import annotations

from functools import cache

from shadir.passes.catalog import PASSES
from shadir.passes.manager import Pipeline
from shadir.passes.steps import Item, Repeat, Step


def _step(name: str, **options: object) -> Step:
    return Step(PASSES[name], **options)


@cache
def pipeline(size: bool, keep_bindings: bool, strip: bool) -> Pipeline:
    tidy = [_step("simplify"), _step("dead-cf"), _step("dce")]
    items: list[Item] = [
        _step("propagate-invariant", decorate=False),
        _step("inline-functions", policy="once"),
        _step("lower-global-vars-to-local"),
        _step("pointer-params-to-values"),
        _step("lower-vars-to-ssa"),
        _step("constant-variables"),
        _step("trim-signatures"),
        *tidy,
        _step("inline-functions", policy="size" if size else "all"),
        Repeat(
            [
                _step("lower-global-vars-to-local"),
                _step("lower-outputs-to-locals"),
                _step("lower-vars-to-ssa"),
                _step("copy-prop-vars"),
                _step("dead-writes"),
                _step("combine-stores"),
                _step("constant-variables"),
                _step("hoist-common", speculate=size),
                _step("widen-loads"),
                _step("sink-common"),
                _step("if-to-select", limit=64 if size else 8),
                _step("merge-ifs", limit=16 if size else 4),
                _step("thread-jumps"),
                _step("unroll-loops", policy="size" if size else "speed"),
                *tidy,
                _step("trim-signatures"),
                _step("inline-functions", policy="size" if size else "once"),
                _step("remove-dead-variables"),
            ],
            at_most=6,
        ),
        _step("reassociate"),
        _step("regroup-vectors"),
        *([_step("widen-vectors"), _step("idioms")] if size else []),
        _step("narrow-loads"),
        _step("narrow-stores"),
        *tidy,
    ]
    if strip:
        items.append(_step("strip-debug"))
    return Pipeline(items, {"keep_bindings": keep_bindings})
