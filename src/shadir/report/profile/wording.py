"""What the table and the page both say about a profile."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from shadir.report.profile.results import ShaderProfile

UNIT: Final = "one 32-bit addition"
KIND_NAMES: Final = {
    "alu": "arithmetic",
    "transcendental": "transcendentals",
    "shared_alu": "uniform arithmetic",
    "input": "inputs",
    "output": "outputs",
    "uniform_load": "uniforms",
    "memory": "buffers",
    "local_memory": "local memory",
    "sample": "images",
    "synchronisation": "atomics, barriers",
    "branch": "branches",
}


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 999.95 or not value else f"{value:.{1 + (value < 0.995)}f}"


def percent(share: float | None) -> str:
    """Only all is 100%, and only nothing is 0%."""
    if share is None:
        return ""
    exact = round(share, 9)
    return f"{exact if exact in (0, 1) else min(max(exact, 0.01), 0.99):.0%}"


def summary(profile: ShaderProfile) -> list[str]:
    """The first sentence has the cost, and the others say what it rests on."""
    noun = "pixel" if profile.map and profile.map.paid.ndim == 2 else "invocation"
    sentences = [f"Estimated cost: {number(profile.cost)} per {noun}, in units of {UNIT}."]
    if profile.fixed_cost:
        sentences.append(f"Assembling primitives adds {profile.fixed_cost:g}.")
    if profile.invocations is None:
        sentences.append("Nothing was run, so how often branches and loops run is partly a guess.")
        return sentences
    count = f"{profile.invocations:,} {noun}{'s' * (profile.invocations != 1)}"
    sentences.append(f"Counted over {count}, in subgroups of {profile.subgroup_size}.")
    if profile.active is not None:
        sentences.append(f"Of the lanes that paid, {percent(profile.active)} were active.")
    return sentences


def advice(profile: ShaderProfile) -> str | None:
    """How to get what the module lacks."""
    how = "Give the source, or compile it with -g (DXC: -Zi)."
    if not profile.lines:
        return None
    if not profile.has_lines:
        return f"The module has no line information. {how}"
    return None if any(profile.sources.values()) else f"The module holds no source text. {how}"
