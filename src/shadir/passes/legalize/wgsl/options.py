"""The options of the legalising passes that a user of the WGSL writer can set."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from shadir.errors import UsageError
from shadir.passes.manager.pass_list import unknown
from shadir.passes.manager.registry import PASSES

# Each with the pass that has it.
WGSL_OPTIONS: Final = {
    "flip_y": "lower-clip-space",
    "sampler_shift": "split-combined-samplers",
    "all_samplers": "split-combined-samplers",
    "element_stride": "split-resource-arrays",
    "array_length": "split-resource-arrays",
    "compare_shift": "type-compared-textures",
    "storage_format": "assign-storage-formats",
    "ignore_point_size": "remove-point-size",
    "push_constants": "lower-push-constants",
    "varyings": "match-varyings",
    "draw_parameters": "lower-draw-parameters",
}
_KINDS: Final = {bool: "true or false", int: "a whole number", str: "text"}


def checked_options(given: Mapping[str, object]) -> dict[str, object]:
    """A name may have `-` for `_`, and any value may be text, as on a command line."""
    options: dict[str, object] = {}
    for word, value in given.items():
        name = word.replace("-", "_")
        if name not in WGSL_OPTIONS:
            raise unknown("WGSL option", word, [each.replace("_", "-") for each in WGSL_OPTIONS])
        kind = type(PASSES[WGSL_OPTIONS[name]].options[name])
        if isinstance(value, str) and kind is bool:
            value = {"true": True, "false": False}.get(value, value)
        elif isinstance(value, str) and kind is int and value.isdecimal():
            value = int(value)
        if type(value) is not kind:
            raise UsageError(f"the WGSL option {word} is {_KINDS[kind]}, not {value!r}")
        options[name] = value
    return dict(sorted(options.items()))
