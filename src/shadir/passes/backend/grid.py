"""Grid lowering: choose which invocations share a vector, and compute the built-in ids from that.

The nearest counterpart in NIR is `nir_lower_compute_system_values`. Where invocations work
together, a vector holds neighbours in one workgroup. Otherwise workgroups mean nothing and are
*fused*: a vector runs along a row of the whole grid, however narrow the groups are.

A vector has up to `lanes` lanes, or `subgroup-size` if the shader can tell. A short shader whose
loops only compute would wait on each result, so it gets twice `lanes`, up to 16, and the processor
overlaps the two halves. The choice is recorded in the execution modes `SubgroupSize` and, unless
groups are fused, `SubgroupsPerWorkgroup`.

With `per-thread`, for a GPU, groups are never fused, and a vector is a subgroup or else one lane.

The entry point gets the place of its vector as parameters, and each `load_system_value` becomes
arithmetic on those. Other passes then fold it, and divergence analysis needs to know no built-in.
With `global-offset` the ids of a kernel start from its parameters `offset`. Calls must have been
inlined. The result is for the LLVM emitter: SPIR-V cannot express it, and no engine takes it.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from math import prod
from typing import Final

from shadir.analysis import ranges
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.affine_shapes import UNIFORM, AffineShape
from shadir.analysis.interface import execution_modes, local_size_of
from shadir.analysis.resources import kind_of
from shadir.analysis.spec_constants import SpecEvaluator
from shadir.errors import UsageError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, intrinsics, ops, types
from shadir.ir.control import Loop, collect
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import loops_around
from shadir.ir.edit.numbers import Number, Operand, value_of
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC, Op
from shadir.ir.shader import Function, Shader
from shadir.ir.types import U32
from shadir.ir.values import Constant, Value
from shadir.passes.backend.entry_point import cannot_run, only_entry
from shadir.passes.manager.registry import PASSES

BuiltIn = spv.BuiltIn
ExecutionMode = spv.ExecutionMode
U64: Final = types.integer(64, False)
MAX_ROW: Final = (1 << 31) - 1
_FEWEST_LANES: Final = 4
_SHORTEST_HALF: Final = 8
_MOST_DOUBLED: Final = 8
_LONGEST_DOUBLED: Final = 200
_CONSTANT_MODES: Final = (spv.StorageClass.PushConstant, spv.StorageClass.Uniform)
_PARAMETERS: Final = [
    (U32, "position"),
    *[(U32, "place")] * 3,
    *[(U32, "groups")] * 3,
    *[(U64, "offset")] * 3,
    (U32, "dimensions"),
]
_WITHIN_GROUPS: Final = (BuiltIn.LocalInvocationId, BuiltIn.LocalInvocationIndex)
_QUAD_OPS: Final = (ops.QUAD_BROADCAST, ops.QUAD_SWAP)
_SUBGROUP_PREFIXES: Final = ("group_", "quad_", "OpGroupNonUniform", "OpSubgroup")
_OF_SUBGROUPS: Final = frozenset(
    number for name, number in vars(BuiltIn).items() if "Subgroup" in name
)


@PASSES.module_pass(
    "lower-grid",
    "Put invocations into vectors, and compute their built-in ids from parameters",
    options={"lanes": 8, "subgroup_size": 32, "global_offset": False, "per_thread": False},
)
def lower_grid(
    shader: Shader, lanes: int, subgroup_size: int, global_offset: bool, per_thread: bool = False
) -> bool:
    entry = only_entry(shader)
    function, constants = entry.function, SpecEvaluator(shader)
    if entry.model != spv.ExecutionModel.GLCompute:
        raise cannot_run(f"{name_of(spv.ExecutionModel, entry.model)} shaders")
    if function.params:
        return False
    for call in function.instructions_of(ops.CALL):
        raise cannot_run(f"the call to '{call.operands[0].name}', which cannot be inlined", call)
    if any(count.bit_count() != 1 or not 0 < count <= 128 for count in (lanes, subgroup_size)):
        raise UsageError("the lanes and the subgroup size are powers of two up to 128")
    size = local_size_of(shader, entry.model, execution_modes(entry, constants), constants)
    if not all(size):
        raise UsageError(f"a workgroup of size {size} has no invocations")
    if per_thread:
        lanes = subgroup_size if any(map(_sees_subgroup, function.instructions())) else 1
        fused = False
    else:
        lanes, fused = _choose_vector(function, size, lanes, subgroup_size)
    chosen = [Decoration(ExecutionMode.LocalSize, size)]
    chosen.append(Decoration(ExecutionMode.SubgroupSize, (lanes,)))
    if not fused:
        chosen.append(Decoration(ExecutionMode.SubgroupsPerWorkgroup, (-(-prod(size) // lanes),)))
    stale = ExecutionMode.LocalSizeId, ExecutionMode.SubgroupsPerWorkgroup
    kept = decorations.without(function.execution_modes, *stale, *(each.kind for each in chosen))
    function.execution_modes = (*kept, *chosen)
    for type, name in _PARAMETERS:
        function.add_param(type, name)
    Grid(function).compute_built_ins(global_offset)
    return True


def is_subgroup_op(op: Op) -> bool:
    return op.name.startswith(_SUBGROUP_PREFIXES)


def _sees_subgroup(instr: Instr) -> bool:
    if instr.op is ops.CONTROL_BARRIER:
        scope = instr.operands[0]
        return not isinstance(scope, Constant) or scope.bits == spv.Scope.Subgroup
    return is_subgroup_op(instr.op) or _built_in(instr) in _OF_SUBGROUPS


def _choose_vector(
    function: Function, size: tuple[int, int, int], lanes: int, subgroup_size: int
) -> tuple[int, bool]:
    """The number of lanes, and whether workgroups are fused."""
    instrs = function.instructions()
    exchanges = set(filter(is_subgroup_op, {each.op for each in instrs}))
    if exchanges.difference(_QUAD_OPS) or not _OF_SUBGROUPS.isdisjoint(map(_built_in, instrs)):
        return subgroup_size, False
    if exchanges:  # Quads are the same in a subgroup of any size.
        return max(lanes, _FEWEST_LANES), False
    # Groups that are higher than wide may well come in rows too short to fill a vector.
    # If ids within the group choose the data, neighbouring groups need not be neighbours in it.
    may_straddle = size[0] == max(size) and not any(
        _may_wait(each) or (size[0] < prod(size) and _built_in(each) in _WITHIN_GROUPS)
        for each in instrs
    )
    if not any(map(_meets_group, instrs)) and (size[0] % lanes == 0 or may_straddle):
        return 2 * lanes if lanes <= _MOST_DOUBLED and _is_latency_bound(function) else lanes, True
    return _lanes_in_group(size, lanes), False


def _is_latency_bound(function: Function) -> bool:
    """Whether it is short, and has loops that only compute."""
    loops = [each for each in function.constructs() if isinstance(each, Loop)]
    if not loops or len(function.instructions()) > _LONGEST_DOUBLED:
        return False
    inside = [instr for loop in loops for block in loop.blocks for instr in collect(block, [])]
    variables = [variable_of(each) for each in inside if each.op.is_deref]
    return all(
        each and each.mode in _CONSTANT_MODES and kind_of(each) != "storage buffer"
        for each in variables
    )


def _built_in(instr: Instr) -> int | None:
    is_read = instr.op is intrinsics.LOAD_SYSTEM_VALUE
    return intrinsics.literal(instr, "built_in") if is_read else None


def _meets_group(instr: Instr) -> bool:
    if instr.op is ops.DEREF_VAR:
        return pointer_type(instr).mode == spv.StorageClass.Workgroup
    return instr.op is ops.CONTROL_BARRIER


def _may_wait(instr: Instr) -> bool:
    """Whether it could be waiting for another workgroup, which must not share its vector."""
    polls = instr.op.traits & ATOMIC or (instr.op is ops.LOAD and not is_ordinary(instr))
    return bool(polls and loops_around(instr))


class Grid:
    """What `lower-grid` chose for an entry point, and the parameters that it gave it.

    `position` counts invocations along a row if `fused`, and otherwise within the workgroup.
    `place` is the id of the workgroup. If `fused`, its x is unused and its y and z are global ids.
    """

    def __init__(self, function: Function) -> None:
        modes = function.execution_modes
        lanes = decorations.number(modes, ExecutionMode.SubgroupSize)
        size = decorations.find(modes, ExecutionMode.LocalSize)
        has_params = [each.type for each in function.params] == [type for type, _ in _PARAMETERS]
        if not (lanes and size and has_params):
            raise UsageError("the pass lower-grid must run first")
        vectors = decorations.number(modes, ExecutionMode.SubgroupsPerWorkgroup)
        self.lanes, self.vectors, self.fused = lanes, vectors or 1, vectors is None
        self.size, self.invocations = size.words, prod(size.words)
        self.position, *rest, self.dimensions = function.params
        self.place, self.groups, self.offset = rest[:3], rest[3:6], rest[6:]
        self._function = function

    def shapes(self) -> dict[Value, AffineShape]:
        counted = AffineShape(tuple(range(self.lanes)), True, self.lanes)
        return dict.fromkeys(self._function.params, UNIFORM) | {self.position: counted}

    def ranges(self) -> dict[Value, ranges.Range]:
        last = MAX_ROW if self.fused else self.vectors * self.lanes - 1
        return {self.position: ranges.unsigned(32, 0, last)}

    def own_slot(self, builder: Builder) -> Value:
        """A number below `vectors * lanes` that no other invocation has while this one runs."""
        return builder.iand(self.position, self.lanes - 1) if self.fused else self.position

    def compute_built_ins(self, with_offset: bool) -> None:
        for instr in self._function.instructions_of(intrinsics.LOAD_SYSTEM_VALUE):
            built_ins = _BuiltIns(self, Builder.before(instr), instr.type.width, with_offset)
            parts = built_ins.parts(instr)
            instr.replace_with(value_of(instr.type, parts))
        count = self.size[0] if self.fused else self.invocations
        if count % self.lanes:  # The spare lanes of the last vector stop at once.
            builder = Builder(self._function).at_start(self._function.body)
            each = builder.constants.integer(U32, count)
            end = builder.imul(self.groups[0], each) if self.fused else each
            with builder.if_(builder.uge(self.position, end)):
                builder.return_()


def _lanes_in_group(size: tuple[int, int, int], widest: int) -> int:
    """Half a long vector within one row does better than a whole one that gathers from two."""
    half = widest // 2
    if size[0] % widest == half >= _SHORTEST_HALF and size[0] < prod(size):
        return half
    return min(widest, 1 << (prod(size) - 1).bit_length())


class _BuiltIns:
    """The formula of each built-in. What counts through the whole grid has `width` bits."""

    def __init__(self, grid: Grid, builder: Builder, width: int, with_offset: bool) -> None:
        self._grid, self._width, self._number = grid, width, partial(Number, builder)
        self._position = self._number(grid.position)
        self._offset = [*map(self._number, grid.offset)] if with_offset else [self._like(0)] * 3

    def _like(self, number: Operand) -> Number:
        return self._position.like(number)

    def _local(self, axis: int) -> Number:
        grid = self._grid
        if grid.size[axis] == 1:
            return self._like(0)
        if grid.fused:
            return self._row(axis) % grid.size[axis]
        rows = self._position / prod(grid.size[:axis])
        return rows if prod(grid.size[: axis + 1]) == grid.invocations else rows % grid.size[axis]

    def _row(self, axis: int) -> Number:
        return self._number(self._grid.place[axis]) if axis else self._position

    def _group(self, axis: int) -> Number:
        grid = self._grid
        return self._row(axis) / grid.size[axis] if grid.fused else self._number(grid.place[axis])

    def _wide(self, number: Operand) -> Number:
        return self._like(number).to_integer(self._width)

    def _in_grid(self, axis: int) -> Number:
        if self._grid.fused:
            return self._wide(self._row(axis))
        return self._wide(self._group(axis)) * self._grid.size[axis] + self._wide(self._local(axis))

    def _extent(self, axis: int) -> Number:
        return self._wide(self._number(self._grid.groups[axis])) * self._grid.size[axis]

    def _linear(self, ids: Iterable[Number], extents: Iterable[Operand]) -> Number:
        (x, y, z), (width, height, _) = map(self._wide, ids), extents
        return (z * height + y) * width + x

    def _below(self, end: Operand, start: int) -> Number:
        """One word of a ballot, with the bits of the lanes below some number."""
        count = (self._like(end).at_least(start) - start).at_most(32)
        return self._wide((count.constant(U64, 1) << count.to_integer(64)) - 1)

    def parts(self, load: Instr) -> list[Number]:
        built_in = intrinsics.literal(load, "built_in")
        formula = self._of_subgroup if built_in in _OF_SUBGROUPS else self._of_grid
        if not (parts := formula(built_in)):
            raise cannot_run(f"the built-in {name_of(BuiltIn, built_in)}", load)
        return [*map(self._like, parts)]

    def _of_grid(self, built_in: int) -> list[Operand]:
        grid, axes = self._grid, range(3)
        match built_in:
            case BuiltIn.NumWorkgroups:
                return [*map(self._number, grid.groups)]
            case BuiltIn.WorkgroupSize | BuiltIn.EnqueuedWorkgroupSize:
                return [*grid.size]
            case BuiltIn.WorkgroupId:
                return [*map(self._group, axes)]
            case BuiltIn.LocalInvocationId:
                return [*map(self._local, axes)]
            case BuiltIn.GlobalInvocationId:
                return [self._in_grid(n) + self._wide(self._offset[n]) for n in axes]
            case BuiltIn.GlobalSize:
                return [*map(self._extent, axes)]
            case BuiltIn.GlobalOffset:
                return [*self._offset]
            case BuiltIn.GlobalLinearId:
                return [self._linear(map(self._in_grid, axes), map(self._extent, axes))]
            case BuiltIn.LocalInvocationIndex if grid.fused:
                return [self._linear(map(self._local, axes), grid.size)]
            case BuiltIn.LocalInvocationIndex:
                return [self._position]
            case BuiltIn.WorkDim:
                return [self._number(grid.dimensions)]
            case BuiltIn.DeviceIndex:
                return [0]
        return []

    def _of_subgroup(self, built_in: int) -> list[Operand]:
        lanes = self._grid.lanes
        lane = self._position % lanes
        following = lane + 1
        masks: dict[int, tuple[Operand, Operand]] = {
            BuiltIn.SubgroupEqMask: (lane, following),
            BuiltIn.SubgroupGeMask: (lane, lanes),
            BuiltIn.SubgroupGtMask: (following, lanes),
            BuiltIn.SubgroupLeMask: (0, following),
            BuiltIn.SubgroupLtMask: (0, lane),
        }
        match built_in:
            case BuiltIn.SubgroupSize | BuiltIn.SubgroupMaxSize:
                return [lanes]
            case BuiltIn.NumSubgroups | BuiltIn.NumEnqueuedSubgroups:
                return [self._grid.vectors]
            case BuiltIn.SubgroupId:
                return [self._position / lanes]
            case BuiltIn.SubgroupLocalInvocationId:
                return [lane]
            case _ if built_in in masks:
                first, end = masks[built_in]
                return [self._below(first, n) ^ self._below(end, n) for n in range(0, 128, 32)]
        return []
