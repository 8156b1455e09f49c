"""Grid lowering: choose which invocations share a vector, and compute the built-in ids from that.

The nearest counterpart in NIR is `nir_lower_compute_system_values`. Where invocations work
together, a vector holds neighbours in one workgroup. Otherwise workgroups mean nothing and are
*fused*: a vector runs along a row of the whole grid, however narrow the groups are.

A vector has up to `lanes` lanes, or `subgroup-size` if the shader can tell. The choice is recorded
in the execution modes `SubgroupSize` and, unless groups are fused, `SubgroupsPerWorkgroup`.
With `per-thread`, for a GPU, groups are never fused, and a vector is a subgroup or else one lane.

The entry point gets the place of its vector as parameters, and each `load_system_value` becomes
arithmetic on those. Other passes then fold it, and divergence analysis needs to know no built-in.
With `global-offset` the ids of a kernel start from its parameters `offset`. Calls must have been
inlined. The result is for the LLVM emitter: SPIR-V cannot express it, and no engine takes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Final

from shadir.analysis import ranges
from shadir.analysis.accesses import is_ordinary
from shadir.analysis.affine_shapes import UNIFORM, AffineShape
from shadir.analysis.interface import execution_modes, local_size_of
from shadir.analysis.spec_constants import SpecEvaluator
from shadir.errors import UsageError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, intrinsics, ops, types
from shadir.ir.control import Construct
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ATOMIC, Op
from shadir.ir.shader import Function, Shader
from shadir.ir.types import U32, Type
from shadir.ir.values import Constant, Value
from shadir.passes.backend.entry_point import cannot_run, only_entry
from shadir.passes.manager.definition import MODULE_SCOPE, Pass

BuiltIn = spv.BuiltIn
Mode = spv.ExecutionMode
U64: Final = types.integer(64, False)
MAX_ROW: Final = (1 << 31) - 1
_FEWEST_LANES: Final = 4
_PARAMETERS: Final = [
    (U32, "position"),
    *[(U32, "place")] * 3,
    *[(U32, "groups")] * 3,
    *[(U64, "offset")] * 3,
    (U32, "dimensions"),
]
_QUAD_OPS: Final = (ops.QUAD_BROADCAST, ops.QUAD_SWAP)
_SUBGROUP_PREFIXES: Final = ("group_", "quad_", "OpGroupNonUniform", "OpSubgroup")
_OF_SUBGROUPS: Final = frozenset(
    number for name, number in vars(BuiltIn).items() if "Subgroup" in name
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
        lanes, fused = (
            subgroup_size if any(map(_sees_subgroup, function.instructions())) else 1,
            False,
        )
    else:
        lanes, fused = _choose_vector(function, size, lanes, subgroup_size)
    chosen = [Decoration(Mode.LocalSize, size), Decoration(Mode.SubgroupSize, (lanes,))]
    if not fused:
        chosen.append(Decoration(Mode.SubgroupsPerWorkgroup, (-(-prod(size) // lanes),)))
    replaced = Mode.LocalSize, Mode.LocalSizeId, Mode.SubgroupSize, Mode.SubgroupsPerWorkgroup
    kept = [each for each in function.execution_modes if each.kind not in replaced]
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
    if not any(map(_meets_group, instrs)) and (
        size[0] % lanes == 0 or (size[0] == max(size) and not _may_wait(function))
    ):
        return lanes, True
    return _lanes_in_group(size, lanes), False


def _built_in(instr: Instr) -> int | None:
    is_read = instr.op is intrinsics.LOAD_SYSTEM_VALUE
    return intrinsics.literal(instr, "built_in") if is_read else None


def _meets_group(instr: Instr) -> bool:
    if instr.op is ops.DEREF_VAR:
        return pointer_type(instr).mode == spv.StorageClass.Workgroup
    return instr.op is ops.CONTROL_BARRIER


def _may_wait(function: Function) -> bool:
    """Whether a loop could be waiting for another workgroup, which must not share its vector."""
    loops = [each for each in function.constructs() if each.op is ops.LOOP]
    inside = {instr for loop in loops for block in loop.blocks for instr in _own_code(block)}
    return any(
        each.op.traits & ATOMIC or (each.op is ops.LOAD and not is_ordinary(each))
        for each in inside
    )


def _own_code(block: Block) -> Iterator[Instr]:
    """All that a block holds, but for its loops."""
    for instr in block.instructions():
        yield instr
        if isinstance(instr, Construct) and instr.op is not ops.LOOP:
            for inner in instr.blocks:
                yield from _own_code(inner)


class Grid:
    """What `lower-grid` chose for an entry point, and the parameters that it gave it.

    `position` counts invocations along a row if `fused`, and otherwise within the workgroup.
    `place` is the id of the workgroup. If `fused`, its x is unused and its y and z are global ids.
    """

    def __init__(self, function: Function) -> None:
        modes = function.execution_modes
        lanes, size = (
            decorations.number(modes, Mode.SubgroupSize),
            decorations.find(modes, Mode.LocalSize),
        )
        if (
            not lanes
            or not size
            or [each.type for each in function.params] != [t for t, _ in _PARAMETERS]
        ):
            raise UsageError("the pass lower-grid must run first")
        vectors = decorations.number(modes, Mode.SubgroupsPerWorkgroup)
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
        if self.fused:
            return builder.alu(
                ops.IAND, self.position, builder.constants.integer(U32, self.lanes - 1)
            )
        return self.position

    def compute_built_ins(self, with_offset: bool) -> None:
        builder = Builder(self._function)
        for instr in self._function.instructions_of(intrinsics.LOAD_SYSTEM_VALUE):
            built_ins = _BuiltIns(self, builder.move_before(instr), instr.type.scalar, with_offset)
            parts = built_ins.parts(intrinsics.literal(instr, "built_in"))
            whole = builder.construct(*parts, type=instr.type) if len(parts) > 1 else parts[0]
            instr.replace_with(whole)
        if (self.size[0] if self.fused else self.invocations) % self.lanes:
            self._stop_spare_lanes(builder.at_start(self._function.body))

    def _stop_spare_lanes(self, builder: Builder) -> None:
        end: Value = builder.constants.integer(
            U32, self.size[0] if self.fused else self.invocations
        )
        if self.fused:
            end = builder.alu(ops.IMUL, self.groups[0], end)
        fork = builder.emit_if(builder.alu(ops.UGE, self.position, end))
        builder.at_end(fork.then).return_()
        builder.at_end(fork.otherwise).exit(fork.merge, [])


def _lanes_in_group(size: tuple[int, int, int], widest: int) -> int:
    """Half a vector within one row does better than a whole one that has to gather from two."""
    half = widest // 2
    if size[0] % widest == half >= _FEWEST_LANES and size[0] < prod(size):
        return half
    return min(widest, 1 << (prod(size) - 1).bit_length())


class _BuiltIns:
    def __init__(self, grid: Grid, builder: Builder, type: Type, with_offset: bool) -> None:
        self._grid, self._builder, self._type, self._with_offset = grid, builder, type, with_offset

    def _as(self, value: Value | int, type: Type | None = None) -> Value:
        type = type or self._type
        if isinstance(value, int):
            return self._builder.constants.integer(type, value)
        op = ops.BITCAST if value.type.width == type.width else ops.U2U
        return value if value.type is type else self._builder.emit(op, type, [value])

    def _do(self, op: Op, a: Value, b: Value | int) -> Value:
        return self._builder.alu(op, a, self._as(b, a.type))

    def _local(self, axis: int) -> Value | int:
        grid = self._grid
        if grid.size[axis] == 1:
            return 0
        if grid.fused:
            return self._do(ops.UMOD, self._row(axis), grid.size[axis])
        rows = self._do(ops.UDIV, grid.position, prod(grid.size[:axis]))
        is_last = prod(grid.size[: axis + 1]) == grid.invocations
        return rows if is_last else self._do(ops.UMOD, rows, grid.size[axis])

    def _row(self, axis: int) -> Value:
        return self._grid.place[axis] if axis else self._grid.position

    def _group(self, axis: int) -> Value:
        grid = self._grid
        return (
            self._do(ops.UDIV, self._row(axis), grid.size[axis]) if grid.fused else grid.place[axis]
        )

    def _in_grid(self, axis: int) -> Value:
        if self._grid.fused:
            return self._as(self._row(axis))
        first = self._do(ops.IMUL, self._as(self._group(axis)), self._grid.size[axis])
        return self._do(ops.IADD, first, self._local(axis))

    def _offset(self, axis: int) -> Value | int:
        return self._grid.offset[axis] if self._with_offset else 0

    def _extent(self, axis: int) -> Value:
        return self._do(ops.IMUL, self._as(self._grid.groups[axis]), self._grid.size[axis])

    def _linear(self, ids: list[Value | int], extents: list[Value | int]) -> Value:
        index = self._as(ids[2])
        for axis in (1, 0):
            index = self._do(ops.IADD, self._do(ops.IMUL, index, extents[axis]), ids[axis])
        return index

    def _lanes_between(self, first: Value | int, end: Value | int) -> list[Value | int]:
        return [
            self._do(ops.IXOR, self._below(first, start), self._below(end, start))
            for start in range(0, 128, 32)
        ]

    def _below(self, end: Value | int, start: int) -> Value:
        """One word of a ballot, with the bits of the lanes below some number."""
        count = self._do(ops.ISUB, self._do(ops.UMAX, self._as(end, U32), start), start)
        bit = self._do(ops.SHL, self._as(1, U64), self._do(ops.UMIN, count, 32))
        return self._as(self._do(ops.ISUB, bit, 1))

    def parts(self, built_in: int) -> list[Value]:
        parts = (
            self._of_subgroup(built_in) if built_in in _OF_SUBGROUPS else self._of_grid(built_in)
        )
        if not parts:
            raise cannot_run(f"the built-in {name_of(BuiltIn, built_in)}")
        return [self._as(part) for part in parts]

    def _of_grid(self, built_in: int) -> list[Value | int]:
        grid, axes = self._grid, range(3)
        match built_in:
            case BuiltIn.NumWorkgroups:
                return [*grid.groups]
            case BuiltIn.WorkgroupSize | BuiltIn.EnqueuedWorkgroupSize:
                return [*grid.size]
            case BuiltIn.WorkgroupId:
                return [*map(self._group, axes)]
            case BuiltIn.LocalInvocationId:
                return [*map(self._local, axes)]
            case BuiltIn.GlobalInvocationId:
                return [self._do(ops.IADD, self._in_grid(n), self._offset(n)) for n in axes]
            case BuiltIn.GlobalSize:
                return [*map(self._extent, axes)]
            case BuiltIn.GlobalOffset:
                return [*map(self._offset, axes)]
            case BuiltIn.GlobalLinearId:
                return [self._linear([*map(self._in_grid, axes)], [*map(self._extent, axes)])]
            case BuiltIn.LocalInvocationIndex if grid.fused:
                return [self._linear([*map(self._local, axes)], [*grid.size])]
            case BuiltIn.LocalInvocationIndex:
                return [grid.position]
            case BuiltIn.WorkDim:
                return [grid.dimensions]
            case BuiltIn.DeviceIndex:
                return [0]
        return []

    def _of_subgroup(self, built_in: int) -> list[Value | int]:
        grid = self._grid
        lane = self._do(ops.UMOD, grid.position, grid.lanes)
        following = self._do(ops.IADD, lane, 1)
        masks: dict[int, tuple[Value | int, Value | int]] = {
            BuiltIn.SubgroupEqMask: (lane, following),
            BuiltIn.SubgroupGeMask: (lane, grid.lanes),
            BuiltIn.SubgroupGtMask: (following, grid.lanes),
            BuiltIn.SubgroupLeMask: (0, following),
            BuiltIn.SubgroupLtMask: (0, lane),
        }
        match built_in:
            case BuiltIn.SubgroupSize | BuiltIn.SubgroupMaxSize:
                return [grid.lanes]
            case BuiltIn.NumSubgroups | BuiltIn.NumEnqueuedSubgroups:
                return [grid.vectors]
            case BuiltIn.SubgroupId:
                return [self._do(ops.UDIV, grid.position, grid.lanes)]
            case BuiltIn.SubgroupLocalInvocationId:
                return [lane]
        return self._lanes_between(*masks[built_in]) if built_in in masks else []


LOWER_GRID: Final = Pass(
    "lower-grid",
    MODULE_SCOPE,
    lower_grid,
    "Put invocations into vectors, and compute their built-in ids from parameters",
    options={"lanes": 8, "subgroup_size": 32, "global_offset": False, "per_thread": False},
)
