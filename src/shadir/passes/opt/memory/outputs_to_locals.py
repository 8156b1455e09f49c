"""Output shadowing: NIR's `nir_lower_io_to_temporaries`. An output is stored once, on return.

    if c { store out, a } else { store out, b }   ->   if c { x = a } else { x = b }; store out, x

Once the local is promoted the branches hold no stores, so they may become selects, and reading the
output back costs nothing. Nobody sees a vertex's or a fragment's outputs before it returns.

An output is lowered only if every path to a return writes all of it, so nothing is written that was
not before, and only if the phis that it will need are no more than the accesses that go.
Without `early_returns`, the function must have one return: a driver that merges several has to
carry the new phis along.

Invariant outputs stay, as do those of geometry, tessellation-control and mesh shaders.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.invariance import has_invariant_part
from shadir.analysis.sizes import access_cost
from shadir.grammar import spv
from shadir.ir import flags, ops
from shadir.ir.control import Construct, Exit, Join, Loop
from shadir.ir.derefs import Path, constant_index
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import constant_path, retarget_derefs
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader
from shadir.passes.manager.registry import PASSES

_MODELS: Final = frozenset(
    [
        spv.ExecutionModel.Vertex,
        spv.ExecutionModel.TessellationEvaluation,
        spv.ExecutionModel.Fragment,
    ]
)
_EVERYTHING: Final = -1


class _Coverage:
    """Which components of one output are written on every path to a return, as a mask."""

    def __init__(self, function: Function, writes: list[Instr]) -> None:
        self.returns: list[Instr] = []
        self.at_returns = _EVERYTHING
        self._writes = set(writes)
        self._at_join: dict[Join, int] = {}
        self._walk(function.body, 0)

    def _walk(self, block: Block, written: int) -> None:
        instr = block.first
        while instr is not None:
            if instr.op is ops.STORE and instr in self._writes:
                index = constant_index(instr.operands[0])
                written |= _EVERYTHING if index is None else 1 << index
            elif instr.op is ops.RETURN:
                self.returns.append(instr)
                self.at_returns &= written
            elif isinstance(instr, Exit):
                self._at_join[instr.target] = self._arriving(instr.target) & written
            elif isinstance(instr, Construct):
                for inner in instr.blocks:
                    continuing = isinstance(instr, Loop) and inner is instr.continuing
                    entry = inner.entry if continuing else None
                    self._walk(inner, written if entry is None else self._arriving(entry))
                written = self._arriving(instr.merge)
            instr = instr.next

    def _arriving(self, join: Join) -> int:
        return self._at_join.get(join, _EVERYTHING)


@PASSES.module_pass(
    "lower-outputs-to-locals",
    "Gather an output in a local and store it once",
    options={"early_returns": True},
    keeps=[DOMINANCE],
)
def lower_outputs_to_locals(shader: Shader, early_returns: bool) -> bool:
    changed = False
    for variable in shader.variables:
        if variable.mode == spv.StorageClass.Output and variable.data_type.components:
            accesses = Accesses(variable)
            if len(accesses.reads) + len(accesses.writes) > 1 and _may_lower(shader, accesses):
                changed |= _lower(accesses, early_returns)
    return changed


def _may_lower(shader: Shader, accesses: Accesses) -> bool:
    function = accesses.derefs[0].block.function
    models = [entry.model for entry in shader.entry_points if entry.function is function]
    if function.use_count or not models or not _MODELS.issuperset(models):
        return False
    if accesses.variable.initializer is not None or not accesses.are_ordinary():
        return False
    # Whether lowering pays depends on the other code that reads the output.
    if has_invariant_part(accesses.variable):
        return False
    type = accesses.variable.data_type
    for access in accesses.reads + accesses.writes:
        # A conversion with a rounding mode may feed nothing but stores to the outside.
        if access.op is ops.COPY or access.operands[-1].decorations:
            return False
        if constant_path(type, Path(access.operands[0]).steps) is None:
            return False
    return all(deref.block.function is function for deref in accesses.derefs)


def _lower(accesses: Accesses, early_returns: bool) -> bool:
    variable, function = accesses.variable, accesses.derefs[0].block.function
    coverage = _Coverage(function, accesses.writes)
    if len(coverage.returns) > 1 and not early_returns:
        return False
    wanted = (1 << variable.data_type.components) - 1
    if wanted & ~coverage.at_returns or not _is_profitable(accesses, len(coverage.returns)):
        return False
    local = function.add_local(variable.data_type)
    local.flags = variable.flags & flags.RELAXED
    retarget_derefs(accesses.derefs, local)
    builder = Builder(function)
    for instr in coverage.returns:
        value = builder.move_before(instr).load(builder.deref(local))
        builder.store(builder.deref(variable), value)
    return True


def _is_profitable(accesses: Accesses, returns: int) -> bool:
    crossed: set[Construct] = set()
    for write in accesses.writes:
        construct = write.block.parent
        while construct is not None and construct not in crossed:
            crossed.add(construct)
            construct = construct.block.parent
    saved = 0
    for access in accesses.reads + accesses.writes:
        is_part = access.operands[0].op is ops.DEREF_ELEMENT
        saved += access_cost(access) - is_part
    return len(accesses.writes) > returns and saved >= len(crossed) + returns
