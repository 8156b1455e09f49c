"""The pipelines behind `-O` and `-Os`."""

from __future__ import annotations

from functools import cache
from typing import Final

from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Group, Item, Repeat, Step

# Pairs of passes where the first must have run before the second does, and why.
ORDER: Final = [
    ("lower-vars-to-ssa", "propagate-invariant", "the phis that it makes are not flagged yet"),
    ("propagate-invariant", "if-to-select", "an invariant phi keeps its branch"),
    ("inline-functions", "lower-vars-to-ssa", "a variable that is passed to a call stays memory"),
    ("lower-vars-to-ssa", "trim-signatures", "a constant argument hides in a variable until then"),
    (
        "dead-writes",
        "combine-stores",
        "a store that is about to go would be built into a wider one",
    ),
    ("sink-common", "if-to-select", "arms that still store cannot be flattened"),
    (
        "matrix-chains",
        "drop-unused-lanes",
        "what other outputs leave unused must not decide how a position is computed",
    ),
    ("factor-arithmetic", "licm", "it groups the factors that a loop does not change"),
    ("dce", "narrow-loads", "dead code makes parts look used"),
    ("dce", "sink", "a dead use holds its operands back"),
    ("regroup-vectors", "idioms", "an operation inside an idiom can no longer join a vector"),
]

# Later rounds find next to nothing, and a bound keeps the time in proportion to the size.
_MOST_ROUNDS: Final = 6
# The larger a shader, the likelier that some corner of it asks for one more round over all of it.
_LEAST_CHANGE: Final = 0.02
# Arms that cost no more than the branch around them. Whether to flatten more is the driver's call.
_FREE_ARMS: Final = 2


def _step(name: str, **options: object) -> Step:
    return Step(PASSES[name], **options)


def steps(size: bool) -> list[Item]:
    """The passes of `-Os` if `size`, else of `-O`, which serves the GPU's run time first."""
    tidy = [_step("simplify"), _step("dead-cf"), _step("dce")]
    flag_invariant = _step("propagate-invariant", decorate=False)
    into_ssa = [
        _step("legalize"),
        # A function with several calls is optimised once, before any copies of it are made.
        _step("inline-functions", policy="once"),
        _step("lower-global-vars-to-local"),
        _step("pointer-params-to-values"),
        _step("lower-vars-to-ssa"),
        flag_invariant,
        _step("constant-variables"),
        _step("trim-signatures"),
        *tidy,
        _step("merge-functions"),
        _step("inline-functions", policy="size" if size else "all"),
        _step("remove-dead-variables"),
    ]
    memory = [
        _step("lower-global-vars-to-local"),
        _step("lower-outputs-to-locals", early_returns=size),
        _step("lower-vars-to-ssa"),
        flag_invariant,
        _step("copy-prop-vars"),
        _step("dead-writes"),
        _step("combine-stores"),
        _step("constant-variables"),
        _step("hoist-common", speculate=size),
        _step("widen-loads"),
    ]
    flow = [
        _step("sink-common", positions=size),
        _step("if-to-select", limit=64 if size else _FREE_ARMS, flatten=size),
        _step("merge-ifs", limit=16 if size else _FREE_ARMS),
        _step("thread-jumps"),
        _step("unroll-loops", policy="size" if size else "speed"),
    ]
    module = [
        _step("trim-signatures"),
        _step("inline-functions", policy="size" if size else "once"),
        _step("remove-dead-variables"),
    ]
    # These make the module longer, and the GPU's work shorter.
    regroup = [_step("step-to-select"), _step("factor-arithmetic"), _step("accumulate-products")]
    # These give a driver nothing that it would not find itself, so they only shorten the module.
    shorten = [
        _step(name) for name in ("reassociate", "regroup-vectors", "widen-vectors", "idioms")
    ]
    return [
        *into_ssa,
        Repeat([*memory, *flow, *tidy, *module], _MOST_ROUNDS, _LEAST_CHANGE),
        # These seldom find anything that the loop has not, so once is enough.
        flag_invariant,
        _step("split-params"),
        _step("propagate-constants"),
        _step("fold-ranges"),
        *([] if size else [_step("matrix-chains")]),
        _step("drop-unused-lanes"),
        *(shorten if size else [*regroup, _step("licm")]),
        _step("narrow-loads"),
        _step("narrow-stores"),
        *tidy,
        *([] if size else [_step("sink")]),
        # For SPIRV-Cross. Any tidying would undo them.
        _step("anchor-merges"),
        _step("anchor-loads"),
        # Under `-O` the driver keeps the freedom, which can save it a register.
        *([_step("zero-undefined")] if size else []),
        _step("trim-capabilities", everything=False),
    ]


def groups() -> list[Group]:
    return [
        Group(
            "clean-up",
            "Run constant-fold, algebraic, copy-prop, cse, dce and dead-cf, until nothing changes",
            [Repeat([PASSES["simplify"], PASSES["dead-cf"], PASSES["dce"]])],
        ),
        Group("O", "Run all that -O does", steps(False)),
        Group("Os", "Run all that -Os does", steps(True)),
    ]


@cache
def pipeline(size: bool, keep_bindings: bool, strip: bool) -> Pipeline:
    last = [_step("strip-debug")] if strip else []
    return Pipeline([*steps(size), *last], {"keep_bindings": keep_bindings})
