"""Dead store elimination: NIR's `nir_opt_dead_write_vars`, LLVM's `dse`.

A backward walk carries the killed paths: those sure to be overwritten before they are read. A store
or copy to one is dead, and so is one to a local after its last read. At a branch the arms' sets are
intersected; after a back edge, a return or a `kill` the set is empty. A call or an emitted vertex
may read all but the locals that never escape, and a barrier, an atomic or a demotion reads all
shared memory. At most 32 paths are carried, which keeps the walk linear. Volatile and coherent
writes stay.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_confined, is_ordinary, is_sole_access
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Join, Loop
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.edit.memory import ALL_MODES, remove_access
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ORDERS, PASS_THROUGH, READS, TEXTURE, UNKNOWN
from shadir.ir.shader import Function
from shadir.ir.types import POINTER_KIND
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

_MAX_PATHS: Final = 32


class _DeadStoreFinder:
    """Lists of paths are shared between branches, and so never changed in place."""

    def __init__(self, function: Function, modes: Modes) -> None:
        self.function = function
        self.modes = modes
        self.dead: list[Instr] = []
        self._at_join: dict[Join, list[Path]] = {}
        self._loop_depth = 0
        self._read_later: set[Variable] = set()
        self._confined: dict[Variable, bool] = {}

    def walk(self, block: Block) -> list[Path]:
        """The paths that are killed at the start of a block."""
        killed: list[Path] = []
        instr = block.last
        while instr is not None:
            op = instr.op
            if op is ops.LOAD:
                killed = self._read(killed, instr.operands[0])
            elif op is ops.STORE or op is ops.COPY:
                killed = self._write(killed, instr)
            elif op.traits & (READS | ORDERS | UNKNOWN | TEXTURE):
                killed = self._effect(killed, instr) if killed else killed
            elif isinstance(instr, Exit):
                taken = self._at_join.get(instr.target, [])
                killed = taken if op is ops.EXIT else _intersect(killed, taken)
            elif isinstance(instr, Construct):
                killed = self._construct(killed, instr)
            instr = instr.prev
        if block.entry is not None:
            self._at_join[block.entry] = killed
        return killed

    def _construct(self, after: list[Path], construct: Construct) -> list[Path]:
        self._at_join[construct.merge] = after
        if isinstance(construct, Loop):
            self._loop_depth += 1
            self.walk(construct.continuing)
            killed = self.walk(construct.body)
            self._loop_depth -= 1
            return killed
        killed = self.walk(construct.blocks[-1])
        for index in range(len(construct.blocks) - 2, -1, -1):
            killed = _intersect(killed, self.walk(construct.blocks[index]))
        return killed

    def _read(self, killed: list[Path], deref: Value) -> list[Path]:
        mode = pointer_type(deref).mode
        if mode != spv.StorageClass.Function and not _reaches(killed, mode):
            return killed
        path = Path(deref)
        if path.variable is not None:
            self._read_later.add(path.variable)
        return [each for each in killed if alias.compare(each, path) == alias.DISJOINT]

    def _write(self, killed: list[Path], write: Instr) -> list[Path]:
        target = write.operands[0]
        is_output = pointer_type(target).mode == spv.StorageClass.Output
        if is_output and write.op is ops.STORE and is_sole_access(target):
            return killed
        path = Path(target)
        if path.mode in self.modes and is_ordinary(write):
            if _covered(path, killed) or self._is_never_read(path):
                self.dead.append(write)
                return killed
            killed = killed[1 - _MAX_PATHS :]
            killed.append(path)
        else:
            killed = self._read(killed, path.deref)
        return self._read(killed, write.operands[1]) if write.op is ops.COPY else killed

    def _effect(self, killed: list[Path], instr: Instr) -> list[Path]:
        traits = instr.op.traits
        if traits & UNKNOWN:
            return [path for path in killed if self._is_confined(path)]
        if traits & ORDERS:
            shader = self.function.shader
            killed = [path for path in killed if not alias.is_shared(shader, path.mode)]
        if traits & (TEXTURE | PASS_THROUGH):
            # A texel buffer may be a view of any buffer.
            killed = [path for path in killed if alias.space(path.mode) != alias.DEVICE_MEMORY]
        for operand in instr.operands:
            if operand.type.kind == POINTER_KIND:
                killed = self._read(killed, operand)
        return killed

    def _is_never_read(self, path: Path) -> bool:
        if self._loop_depth or path.variable in self._read_later:
            return False
        return self._is_confined(path)

    def _is_confined(self, path: Path) -> bool:
        """Whether a path lies in a local that only loads, stores and copies reach."""
        variable = path.variable
        if variable is None or variable.mode != spv.StorageClass.Function:
            return False
        confined = self._confined.get(variable)
        if confined is None:
            confined = self._confined[variable] = is_confined(variable)
        return confined


def _reaches(paths: list[Path], mode: int) -> bool:
    """Whether a deref of a mode may overlap any of the paths."""
    if not paths:
        return False
    space = alias.space(mode)
    for path in paths:
        if alias.space(path.mode) == space or path.mode == spv.StorageClass.Generic:
            return True
    return mode == spv.StorageClass.Generic


def _covered(path: Path, paths: list[Path]) -> bool:
    return any(alias.covers(each, path) for each in paths)


def _intersect(first: list[Path], second: list[Path]) -> list[Path]:
    if first is second or not first:
        return first
    common = [path for path in first if path in second or _covered(path, second)]
    for path in second:
        if path not in common and _covered(path, first) and not _covered(path, common):
            common.append(path)
    return common[-_MAX_PATHS:]


@PASSES.function_pass(
    "dead-writes",
    "Dead store elimination: remove stores that are overwritten or never read",
    options={"modes": ALL_MODES},
    keeps=[DOMINANCE],
)
def dead_writes(function: Function, modes: Modes) -> bool:
    finder = _DeadStoreFinder(function, modes)
    finder.walk(function.body)
    for write in finder.dead:
        remove_access(write)
    return bool(finder.dead)
