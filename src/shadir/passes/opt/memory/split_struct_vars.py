"""Scalar replacement of aggregates (SROA) for structs: NIR's `nir_split_struct_vars`.

Each member gets a variable, named after its path. An array of structs becomes an array for each
member, so it splits however it is indexed. A variable whose address escapes stays whole.

      struct $Light { power: f32, range: f32 }
      func @f(%i: i32) {
    -   %lights = var array<$Light, 4>
    -   %light = element %lights, %i; %p = member %light, range
    +   %"lights[*].power" = var array<f32, 4>; %"lights[*].range" = var array<f32, 4>
    +   %p = element %"lights[*].range", %i
        store %p, 1.0
      }
"""

from __future__ import annotations

from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.ir.edit.memory import TEMPORARY_MODES
from shadir.ir.shader import Shader
from shadir.ir.types import StructType, Type, innermost
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.memory.sroa import MAX_PIECES, SplitNode, split_variables


class _StructPlanner:
    def __init__(self) -> None:
        self.pieces = 0

    def node(self, type: Type) -> SplitNode:
        if not _holds_members(type) or self.pieces > MAX_PIECES:
            self.pieces += 1
            return SplitNode(type, False, [])
        if isinstance(type, StructType):
            return SplitNode(type, True, [self.node(member.type) for member in type.members])
        return SplitNode(type, False, [self.node(type.element_type(0))])


def _holds_members(type: Type) -> bool:
    type = innermost(type)
    return isinstance(type, StructType) and type.length > 0


def _plan(accesses: Accesses) -> SplitNode | None:
    planner = _StructPlanner()
    root = planner.node(accesses.variable.data_type)
    return root if root.children and planner.pieces <= MAX_PIECES else None


@PASSES.module_pass(
    "split-struct-vars",
    "SROA for structs, and arrays of them: one variable for each member",
    options={"modes": TEMPORARY_MODES},
    keeps=[DOMINANCE],
)
def split_struct_vars(shader: Shader, modes: Modes) -> bool:
    return split_variables(shader, modes, _plan)
