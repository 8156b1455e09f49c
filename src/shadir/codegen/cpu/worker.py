"""The function that each thread runs: it takes items of work until there are none left.

An item is a workgroup or, in a fused grid, a piece of a row. Its vectors run one after another. At
a barrier a vector notes where it stands and gives way to the next, so a workgroup is a loop over
its vectors for each stretch between barriers, and a barrier that some never reach cannot hang.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final

from shadir.analysis.divergence import Divergence
from shadir.codegen.cpu import storage
from shadir.codegen.cpu.atomics import add_up_tally
from shadir.codegen.cpu.flow import FlowEmitter, group_barriers
from shadir.codegen.cpu.lanes import LaneWriter
from shadir.codegen.cpu.memory import ZEROS_TEXT
from shadir.codegen.cpu.path_length import longest_path
from shadir.codegen.cpu.storage import LINE, Storage
from shadir.codegen.cpu.target import CpuTarget
from shadir.codegen.cpu.values import LAUNCH, TABLE, WORKSPACE, VectorEmitter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I1, I8, I32, I64, VOID
from shadir.errors import UnsupportedError
from shadir.ir.floats import FloatRules
from shadir.ir.layouts import round_up
from shadir.ir.limits import compiling
from shadir.ir.shader import EntryPoint, Function
from shadir.passes.backend.entry_point import cannot_run
from shadir.passes.backend.grid import Grid
from shadir.passes.backend.native import Host, lower
from shadir.passes.backend.offsets import host_layout

NAME: Final = "run"
_FINISHED: Final = -1


@dataclass
class Worker:
    """LLVM's text, and what the host must know to call it."""

    text: str
    grid: Grid
    storage: Storage
    workspace_size: int
    # The most instructions of the IR that an invocation runs. It may be infinite.
    longest_path: float


def compile_worker(entry: EntryPoint, host: Host, target: CpuTarget, threaded: bool) -> Worker:
    """Lower a copy of an entry point for the vectors of a target, and emit it."""
    with compiling():
        function = lower(entry, replace(host, lanes=target.vector_bits // 32))
        try:
            return _WorkerWriter(function, target, threaded).write()
        except UnsupportedError as error:
            raise cannot_run(error) from error


class _WorkerWriter:
    def __init__(self, function: Function, target: CpuTarget, threaded: bool) -> None:
        self._function, grid = function, Grid(function)
        self._grid, layout = grid, host_layout(function.shader)
        self._code, self._storage = LaneWriter(grid.lanes, target), Storage(function, layout)
        divergence, floats = Divergence(function, grid.shapes()), FloatRules(function.shader)
        self._v = VectorEmitter(self._code, divergence, target, self._storage, floats, threaded)
        self._v.ranges.update(grid.ranges())
        self._barriers = group_barriers(function) if grid.vectors > 1 else []
        # The workspace goes on with where each vector stands, and then their frames.
        self._frame_count = grid.vectors if self._barriers else 1
        self._frames_start = self._storage.shared_size + round_up(4 * self._frame_count, LINE)
        # Named once all the code is written.
        self._frame_size = Ref(I64, "%frame_size")

    def write(self) -> Worker:
        code, v, target = self._code, self._v, self._v.target
        code.declare(ZEROS_TEXT)
        item, end = code.slot(I64), code.slot(I64)
        for slot in (item, end):
            code.put(slot, constant(I64, 0))
        with code.loop("item"):
            self._poll()
            code.branch(code.compare("ult", code.get(item), code.get(end)), "taken", "take", True)
            code.start("take")
            with code.scope():
                count = v.field(storage.ITEMS_AT_ONCE)
                first = code.do("atomicrmw add {0}, {1} monotonic", LAUNCH, count, type=I64)
                code.put(item, first)
                following = code.binary("add", first, count)
                code.put(end, code.intrinsic("umin", following, v.field(storage.ITEMS)))
                code.branch(code.compare("ult", first, v.field(storage.ITEMS)), "taken", "end")
            code.start("taken")
            number = code.get(item)
            code.put(item, code.binary("add", number, 1))
            self._item(code.resize(number, I32))
        code.start("end")
        for allocation in self._storage.allocations.values():
            if allocation.is_tally and v.threaded:
                add_up_tally(v, allocation)
        code.do("ret void")
        frame_size = round_up(code.frame_size, LINE)
        self._frame_size.name = str(frame_size)
        # On a stack that is not aligned, some spilled vectors would straddle two cache lines.
        attributes = f"alignstack({LINE}) {target.attributes}"
        text = code.text(f"void @{NAME}({LAUNCH}, {TABLE}, {WORKSPACE}) {attributes}")
        size = self._frames_start + frame_size * self._frame_count
        longest = longest_path(self._function.body, self._function.shader)
        return Worker(text, self._grid, self._storage, size, longest)

    def _poll(self) -> None:
        code = self._code
        stop = code.do("load volatile i8, {0}", code.advance(LAUNCH, 8 * storage.STOP), type=I8)
        code.proceed_if(code.compare("eq", stop, 0), "end", likely=True)

    def _split(self, number: Ref, count: Ref | int) -> tuple[Ref, Ref]:
        if count == 1:
            return number, constant(I32, 0)
        return self._code.binary("udiv", number, count), self._code.binary("urem", number, count)

    def _item(self, number: Ref) -> None:
        """The rows of a workgroup follow one another, since they tend to read the same memory."""
        code, v, grid = self._code, self._v, self._grid
        groups = [v.field(storage.GROUPS + axis, I32) for axis in range(3)]
        _, height, depth = grid.size if grid.fused else (1, 1, 1)
        number, row = self._split(number, height)
        number, layer = self._split(number, depth)
        number, x = self._split(number, v.field(storage.PIECES, I32))
        z, y = self._split(number, groups[1])
        y = code.binary("add", code.binary("mul", y, height), row)
        z = code.binary("add", code.binary("mul", z, depth), layer)
        given = [x, y, z, *groups, v.field(storage.DIMENSIONS, I32)]
        for param, ref in zip([*grid.place, *grid.groups, grid.dimensions], given, strict=True):
            v.held[param] = [ref]
        for axis, param in enumerate(grid.offset):
            v.held[param] = [v.field(storage.OFFSET + axis)]
        for allocation in self._storage.allocations.values():
            if allocation.zeroed and allocation.start is not None:
                self._clear(allocation.start, allocation.size)
        start, end = constant(I32, 0), constant(I32, grid.vectors * grid.lanes)
        if grid.fused:
            length = v.field(storage.PIECE_LENGTH, I32)
            start, whole = (
                code.binary("mul", x, length),
                code.binary("mul", groups[0], grid.size[0]),
            )
            end = code.intrinsic("umin", code.binary("add", start, length), whole)
        if self._barriers:
            self._in_phases()
        else:
            self._in_one_go(start, end)

    def _clear(self, start: int, size: int) -> None:
        code = self._code
        given = [
            code.advance(WORKSPACE, start),
            constant(I8, 0),
            constant(I64, size),
            constant(I1, 0),
        ]
        code.do(code.callee(VOID, "llvm.memset.p0.i64", given), *given)

    def _in_one_go(self, start: Ref, end: Ref) -> None:
        code = self._code
        counter = code.slot(I32)
        code.put(counter, start)
        with code.loop("vector"):
            position = code.get(counter)
            self._v.held[self._grid.position] = [position]
            code.use_frame(code.advance(WORKSPACE, self._frames_start))
            with code.scope():
                FlowEmitter(self._v, [], self._poll, self._poll).block(
                    self._function.body, "finished"
                )
            code.start("finished")
            following = code.binary("add", position, code.lanes)
            code.put(counter, following)
            code.branch(code.compare("ult", following, end), "vector", "item")

    def _in_phases(self) -> None:
        code, count = self._code, self._grid.vectors
        counter, running = code.slot(I64), code.slot(I32)
        code.put(counter, constant(I64, 0))
        code.put(running, constant(I32, count))
        self._clear(self._storage.shared_size, 4 * count)
        with code.loop("vector"):
            index = code.get(counter)
            states = code.advance(WORKSPACE, self._storage.shared_size)
            state = code.advance(states, code.binary("mul", index, 4))
            frames = code.advance(WORKSPACE, self._frames_start)
            code.use_frame(code.advance(frames, code.binary("mul", index, self._frame_size)))
            position = code.binary("mul", code.resize(index, I32), code.lanes)
            self._v.held[self._grid.position] = [position]
            following = code.binary("urem", code.binary("add", index, 1), count)
            code.put(counter, following)
            code.jump("resume")
            labels = ["begin"]

            def suspend() -> None:
                code.store(state, constant(I32, len(labels)))
                code.jump("vector")
                labels.append(code.new_label("barrier"))
                code.start(labels[-1])
                code.next_phase()

            code.start("begin")
            code.next_phase()
            with code.scope():
                flow = FlowEmitter(self._v, self._barriers, suspend, self._poll)
                flow.block(self._function.body, "finished")
            code.start("finished")
            code.next_phase()
            code.store(state, constant(I32, _FINISHED))
            left = code.binary("add", code.get(running), -1)
            code.put(running, left)
            code.branch(code.compare("ne", left, 0), "vector", "item")
            code.start("resume")
            ways = " ".join(f"i32 {number}, label %{label}" for number, label in enumerate(labels))
            code.do(f"switch {{0}}, label %vector [{ways}]", code.load(I32, state))
