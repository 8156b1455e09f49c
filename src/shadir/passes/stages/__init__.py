"""Passes that change how a stage meets the other stages, the rasteriser and the host."""

from typing import Final

from shadir.passes.definition import Pass
from shadir.passes.stages.alpha_test import LOWER_ALPHA_TEST
from shadir.passes.stages.atomics import LOWER_ATOMICS
from shadir.passes.stages.clip_cull_distance_arrays import LOWER_CLIP_CULL_DISTANCE_ARRAYS
from shadir.passes.stages.clip_space import LOWER_CLIP_SPACE
from shadir.passes.stages.indirect_derefs import LOWER_INDIRECT_DEREFS
from shadir.passes.stages.input_attachments import LOWER_INPUT_ATTACHMENTS
from shadir.passes.stages.io_to_temporaries import LOWER_IO_TO_TEMPORARIES
from shadir.passes.stages.patch_vertices import LOWER_PATCH_VERTICES
from shadir.passes.stages.per_member_structs import SPLIT_PER_MEMBER_STRUCTS
from shadir.passes.stages.pipeline_layout import APPLY_PIPELINE_LAYOUT
from shadir.passes.stages.wpos_ytransform import LOWER_WPOS_YTRANSFORM

PASSES: Final[list[Pass]] = [
    APPLY_PIPELINE_LAYOUT,
    LOWER_ALPHA_TEST,
    LOWER_ATOMICS,
    LOWER_CLIP_CULL_DISTANCE_ARRAYS,
    LOWER_CLIP_SPACE,
    LOWER_INDIRECT_DEREFS,
    LOWER_INPUT_ATTACHMENTS,
    LOWER_IO_TO_TEMPORARIES,
    LOWER_PATCH_VERTICES,
    LOWER_WPOS_YTRANSFORM,
    SPLIT_PER_MEMBER_STRUCTS,
]
