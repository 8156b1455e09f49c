"""This package's part of the catalog."""

from typing import Final

from shadir.passes.compat.flatten_resource_arrays import FLATTEN_RESOURCE_ARRAYS
from shadir.passes.compat.interlocks import PLACE_INTERLOCKS
from shadir.passes.compat.merge_returns import MERGE_RETURNS
from shadir.passes.compat.relax_floats import RELAX_FLOATS
from shadir.passes.compat.require_legal import REQUIRE_LEGAL
from shadir.passes.compat.settings import ALLOW_INLINING, MOVE_DESCRIPTOR_SET, SET_RECONVERGENCE
from shadir.passes.compat.strip_nonsemantic import STRIP_NONSEMANTIC
from shadir.passes.compat.trim_interface import TRIM_INTERFACE
from shadir.passes.compat.wrap_kills import WRAP_KILLS
from shadir.passes.definition import Pass

PASSES: Final[list[Pass]] = [
    ALLOW_INLINING,
    FLATTEN_RESOURCE_ARRAYS,
    MERGE_RETURNS,
    MOVE_DESCRIPTOR_SET,
    PLACE_INTERLOCKS,
    RELAX_FLOATS,
    REQUIRE_LEGAL,
    SET_RECONVERGENCE,
    STRIP_NONSEMANTIC,
    TRIM_INTERFACE,
    WRAP_KILLS,
]
