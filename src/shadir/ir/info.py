"""The summary of an entry point that the pass `gather-info` leaves in `Shader.info`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shadir.analysis.resources import Resource


@dataclass
class Usage:
    """Parts of a stage's interface. Built-ins go by their names in SPIR-V."""

    locations: set[int] = field(default_factory=set)
    patch_locations: set[int] = field(default_factory=set)
    built_ins: set[str] = field(default_factory=set)


@dataclass
class Info:
    """Sizes are in bytes, or None if specialisation decides them."""

    entry_point: str
    stage: str
    inputs_read: Usage = field(default_factory=Usage)
    outputs_written: Usage = field(default_factory=Usage)
    outputs_read: Usage = field(default_factory=Usage)
    system_values: set[str] = field(default_factory=set)
    # Those that code uses, by set and binding.
    resources: list[Resource] = field(default_factory=list)
    uses_discard: bool = False
    uses_derivatives: bool = False
    uses_barriers: bool = False
    push_constant_size: int | None = 0
    shared_size: int | None = 0
    # For each invocation: its private variables, and the locals along any one chain of calls.
    scratch_size: int | None = 0
    constant_size: int | None = 0
