"""Aggressive dead code elimination: LLVM's `adce`, NIR's `nir_opt_dce`.

Mark and sweep: everything is dead until a side effect needs it, so dead cycles through loops go
too. A construct is live if anything in it or any of its results is, and then so are its exits
(control dependence). A store to a variable that only this function can see is live only if
something live reads that variable.

Shaders must terminate, so a loop with no effect goes. One that has no way out stays, and so does
one that reads coherent memory: it may be waiting for another invocation.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import is_exposed, is_ordinary, read_qualifiers
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Construct, Join, Loop, Param
from shadir.ir.derefs import variable_of
from shadir.ir.edit.debug_values import add_fallbacks
from shadir.ir.instructions import Block, Instr
from shadir.ir.native_int import i64
from shadir.ir.op import READS, STRUCTURE
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable
from shadir.passes.manager.registry import PASSES

# The mark of a live instruction. Until it is found to be live, its mark is its index in the code.
_LIVE: Final = -1
# The index of a block argument, which is in no block.
_PARAM_INDEX: Final = 1 << 29


class _LiveMarker:
    """Marks live code in a backward scan, so only loop-carried values need the worklist."""

    def __init__(self, function: Function) -> None:
        self._code: list[Instr] = []
        self._roots: list[Instr] = []
        # What was found to be live only after the scan had passed it.
        self._worklist: list[Instr] = []
        self._unmarked: i64 = 0
        # The stores that wait for their variable to be found live.
        self._writes: dict[Value, list[Instr]] = {}
        self._is_only_function = len(function.shader.functions) == 1
        for param in function.params:
            param.mark = _LIVE
        self._reset(function.body, None)
        self._cursor: i64 = len(self._code)
        for root in self._roots:
            self._mark_live(root)
        while self._cursor:
            self._cursor -= 1
            if self._code[self._cursor].mark == _LIVE:
                self._propagate(self._code[self._cursor])
            while self._worklist:
                self._propagate(self._worklist.pop())
        self.all_live = self._unmarked == 0

    def _reset(self, block: Block, loop: Loop | None) -> None:
        if block.entry is not None:
            self._reset_params(block.entry)
        instr = block.first
        while instr is not None:
            instr.mark = len(self._code)
            self._code.append(instr)
            op = instr.op
            if isinstance(instr, Construct):
                self._reset_construct(instr, loop)
            elif op is ops.STORE or op is ops.COPY:
                self._reset_write(instr)
            elif not instr.removable:
                if not op.traits & STRUCTURE and (op is not ops.UNREACHABLE or not block.parent):
                    self._roots.append(instr)
            elif op.traits & READS:
                self._reset_read(instr, loop)
            if op is not ops.UNREACHABLE or block.parent is None:
                self._unmarked += 1
            instr = instr.next

    def _reset_construct(self, construct: Construct, loop: Loop | None) -> None:
        self._reset_params(construct.merge)
        if isinstance(construct, Loop):
            loop = construct
            if not loop.merge.exits:
                self._roots.append(loop)
        for block in construct.blocks:
            self._reset(block, loop)

    def _reset_write(self, write: Instr) -> None:
        variable = variable_of(write.operands[0])
        if variable is not None and self._owns(variable) and is_ordinary(write):
            self._writes.setdefault(variable, []).append(write)
        else:
            self._roots.append(write)

    def _owns(self, variable: Variable) -> bool:
        mode = variable.mode
        is_internal = mode == spv.StorageClass.Private or mode == spv.StorageClass.Workgroup
        if mode != spv.StorageClass.Function and not (is_internal and self._is_only_function):
            return False
        return not is_exposed(variable) and not alias.is_overlaid(variable)

    def _reset_read(self, read: Instr, loop: Loop | None) -> None:
        qualifiers = read_qualifiers(read)
        if qualifiers & alias.VOLATILE:
            self._roots.append(read)
        elif qualifiers and loop is not None:
            self._roots.append(loop)

    def _reset_params(self, join: Join) -> None:
        self._unmarked += len(join.params)
        for param in join.params:
            param.mark = _PARAM_INDEX

    def _mark_live(self, value: Value) -> None:
        if isinstance(value, Instr) and value.mark != _LIVE:
            if value.mark >= self._cursor:
                self._worklist.append(value)
            value.mark = _LIVE

    def _propagate(self, instr: Instr) -> None:
        self._unmarked -= 1
        op = instr.op
        if op is ops.EXIT_IF:
            self._mark_live(instr.operands[-1])
        elif op is ops.DEREF_VAR:
            if instr.operands[0] in self._writes:
                for write in self._writes.pop(instr.operands[0]):
                    self._mark_live(write)
        elif op is not ops.EXIT:
            for operand in instr.operands:
                self._mark_live(operand)
        parent = instr.block.parent
        if parent is not None:
            self._mark_live(parent)
        if op.traits & STRUCTURE:
            self._propagate_structure(instr)

    def _propagate_structure(self, instr: Instr) -> None:
        if isinstance(instr, Param) and instr.join is not None:
            self._mark_live(instr.join.owner)
            for exit in instr.join.exits:
                self._mark_live(exit.operands[instr.index])
        elif isinstance(instr, Construct):
            self._mark_exits_live(instr.merge)
            for block in instr.blocks:
                if block.entry is not None:
                    self._mark_exits_live(block.entry)

    def _mark_exits_live(self, join: Join) -> None:
        for exit in join.exits:
            self._mark_live(exit)


def _sweep(function: Function, block: Block) -> None:
    if block.entry is not None:
        _sweep_params(block.entry)
    instr = block.first
    while instr is not None:
        following = instr.next
        if instr.mark != _LIVE and instr.op is not ops.UNREACHABLE:
            if isinstance(instr, Construct):
                DOMINANCE.forget(function)
            instr.remove()
        elif isinstance(instr, Construct):
            _sweep_params(instr.merge)
            for inner in instr.blocks:
                _sweep(function, inner)
        instr = following


def _sweep_params(join: Join) -> None:
    dead = [param for param in join.params if param.mark != _LIVE]
    if dead:
        join.remove_params(dead)


@PASSES.function_pass(
    "dce",
    "Dead code elimination: delete code that no side effect depends on",
    keeps=[DOMINANCE],
    settles=True,
)
def eliminate_dead_code(function: Function) -> bool:
    if _LiveMarker(function).all_live:
        return False
    if function.shader.debug_set:
        add_fallbacks(function)
    _sweep(function, function.body)
    return True
