"""Optimise again a large shader that was optimised before some of its values were fixed.

Mostly the values only choose between branches, and a short list of passes then comes within a
fraction of a percent of the whole pipeline in a quarter of its time. It is different when they let
a loop unroll, a call be inlined or a variable leave memory, since that gives every pass new code to
work on. So those passes are tried, and if any finds work the whole pipeline runs after all.
"""

from __future__ import annotations

from functools import cache
from typing import Final

from shadir.ir.inventory import defined_in
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Repeat, Step
from shadir.passes.pipelines import pipeline, steps

# Below this many values the whole pipeline is cheap, and a few instructions are a large part.
_LARGE: Final = 1500

_FOLDING: Final = ("dead-cf", "merge-ifs", "copy-prop-vars", "simplify", "dead-cf", "dce")
_OPENING: Final = (
    "unroll-loops",
    "trim-signatures",
    "inline-functions",
    "lower-global-vars-to-local",
    "lower-vars-to-ssa",
    "constant-variables",
)
_CLOSING: Final = ("remove-dead-variables", "zero-undefined", "trim-capabilities")


def is_large(shader: Shader) -> bool:
    return sum(len(defined_in(function)) for function in shader.functions) >= _LARGE


def refold(shader: Shader, size: bool, keep_bindings: bool, strip: bool) -> None:
    """The options are those of `pipeline`."""
    _part(_FOLDING, size, keep_bindings).run(shader)
    if _part(_OPENING, size, keep_bindings).run(shader):
        pipeline(size, keep_bindings, strip).run(shader)
    else:
        _part(_CLOSING, size, keep_bindings, strip).run(shader)


@cache
def _part(names: tuple[str, ...], size: bool, keep_bindings: bool, strip: bool = False) -> Pipeline:
    """Those of the passes that the whole pipeline has, with the options that it gives them last."""
    known = {
        step.definition.name: step
        for item in steps(size)
        for step in (item.items if isinstance(item, Repeat) else [item])
        if isinstance(step, Step)
    }
    chosen = [known[name] for name in names if name in known]
    last = [Step(PASSES["strip-debug"])] if strip else []
    return Pipeline([*chosen, *last], {"keep_bindings": keep_bindings})
