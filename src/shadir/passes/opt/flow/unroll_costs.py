"""The unroller's cost model: a loop's size as it is, and unrolled."""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses
from shadir.analysis.sizes import written_size
from shadir.analysis.trip_count import CountedExit, is_constant_once_unrolled
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import Exit, collect
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value, Variable

# The switch that an iteration needs to continue early, or that they all need to break from.
_SCOPE_SIZE: Final = 4
# An array is worth the copies of a loop that goes over it, but not of one that keeps coming back.
_ITERATIONS_PER_LEAF: Final = 4


class UnrollCosts:
    def __init__(self, counted: CountedExit, trip_count: int) -> None:
        loop = counted.loop
        contents = collect(loop.continuing, collect(loop.body, []))
        self._trip_count = trip_count
        self.copied = len(contents) * (trip_count + 1)
        self._folded: set[Value] = set(counted.induction_vars)
        self._arrays: set[Variable] = set()
        # The arrays that the induction variables index, whatever else does.
        self._indexed: dict[Variable, None] = {}
        # What stands ahead of the counted break runs once more than the rest.
        ahead = contents.index(counted.exit)
        remaining = [instr for instr in contents if not self._folds(instr, counted)]
        early = set(contents[:ahead])
        self.unrolled = trip_count * written_size(remaining)
        self.unrolled += written_size([instr for instr in remaining if instr in early])
        if len(loop.continue_target.exits) > 1:
            self.unrolled += trip_count * (_SCOPE_SIZE + len(loop.continue_target.params))
        if len(loop.merge.exits) > 1:
            self.unrolled += _SCOPE_SIZE + len(loop.merge.params)
        self.frees_array = bool(self._arrays)
        # The induction variables and the exit test go in any case, and so are no gain.
        work = [i for i in contents if not isinstance(i, Exit) and not counted.includes(i)]
        self.mostly_folds = 2 * written_size(remaining) < written_size(work)
        # An array that becomes values takes along its variable and whatever fills it.
        self.rolled = written_size([loop, *contents]) + sum([_setup_size(v) for v in self._arrays])

    def promotes_array(self) -> bool:
        """Whether the loop goes over an array that code writes and only counted loops index."""
        return any(
            self._trip_count <= _ITERATIONS_PER_LEAF * variable.data_type.leaves
            and _is_promotable(variable)
            for variable in self._indexed
        )

    def _folds(self, instr: Instr, counted: CountedExit) -> bool:
        """Whether an instruction goes once the induction variables are constants."""
        op, loop = instr.op, counted.loop
        if isinstance(instr, Exit):
            return instr is counted.exit or instr is loop.body.last or instr is loop.continuing.last
        if op.is_deref or op is ops.LOAD or op is ops.STORE:
            return self._access_folds(instr)
        if op.pure and all(self._is_constant(operand) for operand in instr.operands):
            self._folded.add(instr)
            return True
        return op is ops.IF and self._is_constant(instr.operands[0])

    def _access_folds(self, instr: Instr) -> bool:
        deref = instr if instr.op.is_deref else instr.operands[0]
        variable = variable_of(deref)
        if variable is None or variable.mode != spv.StorageClass.Function:
            return False
        if instr.op is ops.DEREF_ELEMENT and instr.operands[1] in self._folded:
            self._indexed[variable] = None
        while deref.op is not ops.DEREF_VAR:
            if deref.op is ops.DEREF_ELEMENT and not self._is_constant(deref.operands[1]):
                return False
            deref = deref.operands[0]
        self._arrays.add(variable)
        return True

    def _is_constant(self, value: Value) -> bool:
        return isinstance(value, Constant) or value in self._folded


def _is_promotable(variable: Variable) -> bool:
    accesses = Accesses(variable)
    if not accesses.writes or not accesses.are_ordinary():
        return False
    for deref in accesses.derefs:
        if deref.op is ops.DEREF_ELEMENT:
            has_length = pointer_type(deref.operands[0]).pointee.length > 0
            if not has_length or not is_constant_once_unrolled(deref.operands[1]):
                return False
    return True


def _setup_size(variable: Variable) -> int:
    return 1 + sum([max(deref.use_count - 1, 0) for deref in variable.users()])
