"""Takes a compute shader down to one function of scalars and offsets, by shadir's own passes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from shadir.analysis.interface import Interface
from shadir.analysis.trip_count import find_counted_exit
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import layouts, ops
from shadir.ir.control import Loop, collect
from shadir.ir.shader import Function
from shadir.passes.backend.grid import Grid
from shadir.passes.backend.internalize import isolated
from shadir.passes.backend.lcssa import close_function
from shadir.passes.backend.long_copies import roll_long_copies
from shadir.passes.backend.memcpy import lower_block_copies, lower_typed_copies
from shadir.passes.backend.pointers import lower_pointers
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.passes.manager.runner import Pipeline


def _pipeline(*passes: str) -> Pipeline:
    return Pipeline(parse_pass_list(",".join(passes)))


_INTO_SSA: Final = _pipeline(
    "propagate-invariant(decorate=false),legalize,inline-functions,lower-global-vars-to-local",
    "lower-vars-to-ssa,constant-variables,lower-system-values(derive=false),dce",
    "remove-dead-variables",
)
_CLEAN_UP: Final = _pipeline("clean-up")
_TO_VALUES: Final = _pipeline(
    "unroll-loops(policy=hinted),lower-math,lower-vars-to-ssa",
    # A store to a buffer may be dropped, and must then not reach a load.
    "copy-prop-vars(modes=function|private),clean-up,if-to-select(limit=12)",
)
_TO_SCALARS: Final = _pipeline(
    "merge-ifs,thread-jumps,split-params,lower-to-scalar,clean-up",
    "narrow-loads,lower-large-constants(threshold=1,wide=true),lower-constant-initializers",
)
_MODES: Final = "uniform|storage-buffer|push-constant|workgroup|private|function"
_TO_OFFSETS: Final[dict[type, Pipeline]] = {
    layout: _pipeline(f"lower-io(modes={_MODES},wide=true,layout={layout.name})")
    for layout in (layouts.Declared, layouts.OpenCL)
}
# Cleaning up finds clamps and the like again.
_TO_PRIMITIVES: Final = _pipeline("clean-up,lower-math")
# Instructions that unrolling may leave of an innermost loop. LLVM's time grows with them.
_UNROLLED_SIZE: Final = 256
_MOST_TRIPS: Final = 32


@dataclass
class Lowered:
    function: Function
    grid: Grid
    layout: layouts.Layout


def lower(
    interface: Interface, spec: Mapping[int, int], lanes: int, subgroup_size: int, with_offset: bool
) -> Lowered:
    """The shader of the interface stays as it is."""
    shader = isolated(interface.entry, spec)
    function = shader.entry_points[0].function
    layout = layouts.OpenCL() if shader.is_kernel else layouts.Declared()
    _INTO_SSA.run(shader)
    for call in function.instructions_of(ops.CALL):
        raise UnsupportedError(f"the call to '{call.operands[0].name}', which cannot be inlined")
    lower_block_copies(function)
    grid = Grid(function, interface.local_size, lanes, subgroup_size)
    grid.compute_built_ins(with_offset)
    _CLEAN_UP.run(shader)
    _ask_for_unrolling(function)
    _TO_VALUES.run(shader)
    roll_long_copies(function)
    _TO_SCALARS.run(shader)
    _TO_OFFSETS[type(layout)].run(shader)
    lower_typed_copies(function)
    lower_pointers(function, layout, grid)
    _TO_PRIMITIVES.run(shader)
    close_function(function)
    return Lowered(function, grid, layout)


def _ask_for_unrolling(function: Function) -> None:
    """Of small loops that run straight through. Their offsets and their checks then fold."""
    for loop in function.constructs():
        if not isinstance(loop, Loop) or loop.control or not (counted := find_counted_exit(loop)):
            continue
        contents = collect(loop.continuing, collect(loop.body, []))
        if any(each.op is ops.LOOP or each.op is ops.CONTROL_BARRIER for each in contents):
            continue
        most = min(_UNROLLED_SIZE // len(contents), _MOST_TRIPS)
        trips = counted.trip_count(function.shader, most)
        if trips is not None and trips <= most:
            loop.literals = (spv.LoopControl.Unroll,)
