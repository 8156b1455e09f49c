"""The pipelines behind `-O` and `-Os`."""

from __future__ import annotations

from functools import cache

from shadir.passes.catalog import PASSES
from shadir.passes.manager import Pipeline
from shadir.passes.steps import Item, Repeat


@cache
def pipeline(size: bool, keep_bindings: bool, strip: bool) -> Pipeline:
    items: list[Item] = [Repeat([each for each in PASSES.values() if each.name != "strip-debug"])]
    if strip:
        items.append(PASSES["strip-debug"])
    return Pipeline(items, {"keep_bindings": keep_bindings})
