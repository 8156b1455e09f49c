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
        _step("lower-vars-to-ssa"),
        *tidy,
        _step("inline-functions", policy="size" if size else "all"),
        _step("lower-global-vars-to-local"),
        Repeat(
            [
                _step("lower-vars-to-ssa"),
                _step("copy-prop-vars"),
                _step("dead-writes"),
                *tidy,
                _step("remove-dead-variables"),
            ],
            at_most=6,
        ),
    ]
    if strip:
        items.append(_step("strip-debug"))
    return Pipeline(items, {"keep_bindings": keep_bindings})
