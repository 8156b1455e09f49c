"""What a pass is: a static definition, apart from the options that a pipeline binds to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final

from shadir.analysis.cache import Analysis

FUNCTION_SCOPE: Final = "function"
MODULE_SCOPE: Final = "module"

# A set of `spv.StorageClass` numbers.
Modes = frozenset[int]


class Pass:
    """A named function that changes IR, and returns whether it did.

    `run` takes a `Function` or a `Shader`, as `scope` says, and one keyword argument for each of
    `options`, whose values there are the defaults: bools, numbers, strings or `Modes`. Analyses
    that it `needs` are up to date when it starts. When it makes progress, those that it does not
    name in `keeps` are dropped, and the passes named in `follow_up` tidy up after it. A pass that
    `settles` is idempotent, so it is not run again on its own result.
    """

    def __init__(
        self,
        name: str,
        scope: str,
        run: Callable[..., bool],
        summary: str,
        *,
        options: dict[str, object] | None = None,
        needs: Sequence[Analysis[Any]] = (),
        keeps: Sequence[Analysis[Any]] = (),
        follow_up: Sequence[str] = (),
        settles: bool = False,
    ) -> None:
        self.name = name
        self.scope = scope
        self.run = run
        self.summary = summary
        self.options = options or {}
        self.needs = list(needs)
        self.keeps = list(keeps)
        self.follow_up = list(follow_up)
        self.settles = settles
