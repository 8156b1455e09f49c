"""The state of a sampler, which a host gives to an engine and `lower-images` compiles in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Final

from shadir.errors import UsageError

FILTERS: Final = ("nearest", "linear")
ADDRESS_MODES: Final = ("repeat", "mirror", "clamp", "border", "mirror_clamp")
COMPARISONS: Final = (
    "never",
    "less",
    "equal",
    "less_equal",
    "greater",
    "not_equal",
    "greater_equal",
    "always",
)


@dataclass(frozen=True)
class Sampler:
    """How a texture is read. `compare` applies only to the instructions that take a reference."""

    filter: str = "linear"
    mipmap: str = "linear"
    address: str = "repeat"
    compare: str = "less_equal"
    border: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        choices = {
            "filter": FILTERS,
            "mipmap": FILTERS,
            "address": ADDRESS_MODES,
            "compare": COMPARISONS,
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise UsageError(
                    f"a sampler's {name} is one of {', '.join(allowed)}, "
                    f"not {getattr(self, name)!r}"
                )
        if not _is_four_numbers(self.border):
            raise UsageError(f"a sampler's border is four numbers, not {self.border!r}")


def _is_four_numbers(given: Any) -> bool:
    try:
        return len(given) == 4 and not any(hasattr(given[n], "__len__") for n in range(4))
    except (TypeError, LookupError):
        return False


DEFAULT_SAMPLER: Final = Sampler()
