"""Where the parts of a Vulkan descriptor go when WebGPU needs a binding for each.

A part stays in its set, and its binding is the old one plus a constant. So stages that are compiled
apart agree, and the host can be told where each part went without a record of the passes' work.
With these defaults, bindings below 20 and arrays of up to 16 stay under WebGPU's limit of 1,000.
"""

from __future__ import annotations

import re
from typing import Final

from shadir.grammar import spv

# Added for a sampler that is split from its image.
SAMPLER_SHIFT: Final = 500
# Added for each step along an array.
ELEMENT_STRIDE: Final = 32
# Added for the second declaration of an image or sampler that is used with and without comparison.
COMPARE_SHIFT: Final = 250
# The set and binding of the uniform buffer that stands for push constants.
PUSH_CONSTANT_PLACE: Final = "0.999"
# The set and binding of the block that stands for `BaseVertex` and its kin.
DRAW_PARAMETERS: Final = "0.998"
# Its members in order, by the built-in that each stands for.
DRAW_PARAMETER_NAMES: Final = {
    spv.BuiltIn.BaseVertex: "base_vertex",
    spv.BuiltIn.BaseInstance: "base_instance",
    spv.BuiltIn.DrawIndex: "draw_index",
    spv.BuiltIn.ViewIndex: "view_index",
}


def parse_place(text: str) -> tuple[int, int] | None:
    """The set and the binding in a text such as `0.999`."""
    place = re.fullmatch(r"(\d{1,9})\.(\d{1,9})", text, re.ASCII)
    return None if place is None else (int(place[1]), int(place[2]))
