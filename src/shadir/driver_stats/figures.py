"""A driver's statistics as figures, under names that can be typed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

PREFIX: Final = "driver."
INSTRUCTIONS: Final = f"{PREFIX}instructions"
REGISTERS: Final = f"{PREFIX}registers"
OCCUPANCY: Final = f"{PREFIX}occupancy"

# Each driver words its own statistics. The main ones get one name whatever the driver.
_COMMON_NAMES: Final = {
    "instruction_count": "instructions",
    "vgprs": "registers",
    "register_count": "registers",
    "sgprs": "scalar_registers",
    "spilled_vgprs": "spills",
    "spill_count": "spills",
    "spilled_sgprs": "scalar_spills",
    "subgroups_per_simd": "occupancy",
}


@dataclass(frozen=True)
class DriverReport:
    """What a driver made of a module. `assembly` is empty unless it was asked for."""

    figures: dict[str, float]
    assembly: str


def figure_name(statistic: str) -> str | None:
    """None for a statistic that measures nothing."""
    words = re.findall(r"[a-z0-9]+", statistic.lower())
    name = "_".join(words)
    return None if "hash" in words else PREFIX + _COMMON_NAMES.get(name, name)


def combine(parts: Iterable[DriverReport]) -> DriverReport:
    """Several programs as one: their work adds up, but each has the registers to itself."""
    values: dict[str, list[float]] = {}
    texts = []
    for part in parts:
        texts.append(part.assembly)
        for name, value in part.figures.items():
            values.setdefault(name, []).append(value)
    figures = {name: _combined(name, each) for name, each in values.items()}
    return DriverReport(figures, "\n".join(filter(None, texts)))


def _combined(name: str, values: list[float]) -> float:
    if name == OCCUPANCY:
        return min(values)
    return max(values) if name.endswith(("registers", "gprs", "subgroup_size")) else sum(values)
