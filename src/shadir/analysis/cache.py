"""Cached analyses, like NIR's metadata: a result stays with a function until a pass changes it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar, cast

from shadir.ir.shader import Function

Result = TypeVar("Result")


class Analysis(Generic[Result]):
    """A named computation. Its results compare with `==`, so that a stale one can be caught."""

    def __init__(self, name: str, compute: Callable[[Function], Result]) -> None:
        self.name = name
        self.compute = compute

    def of(self, function: Function) -> Result:
        result = function.analyses.get(self)
        if result is None:
            result = function.analyses[self] = self.compute(function)
        return cast(Result, result)

    def forget(self, function: Function) -> None:
        """For a pass that keeps the analysis as a rule, but not this time."""
        function.analyses.pop(self, None)
