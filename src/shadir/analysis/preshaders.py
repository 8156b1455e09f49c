"""How a module carries its preshader, and what a preshader may hold.

It is a function that nothing calls, so a driver ignores it. It has no parameters and no control
flow, reads uniform buffers and push constants, and returns the content of the block that it fills:

    func @preshader() -> Preshader {
      %pv = matrix_times_matrix %projection, %view
      %block = construct %pv
      return %block
    }

Its instructions have lost the guards that they had in the shader. Whoever runs it must therefore
give a value to an operation that is undefined, and to a load that is out of bounds.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Final

from shadir.analysis import alias
from shadir.analysis.call_graph import root_functions
from shadir.analysis.resources import PUSH_CONSTANTS, Resource, binding_of, kind_of
from shadir.analysis.spec_constants import SpecEvaluator
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.constants import is_known
from shadir.ir.derefs import Path, member_of
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Declared, Layout
from shadir.ir.op import COMPONENTWISE, PACKS
from shadir.ir.shader import Function, Shader
from shadir.ir.types import StructType, Type
from shadir.ir.values import Value, Variable

WORD_BYTES: Final = 4

_COMPOSITE_OPS: Final = ops.named(
    "mov construct extract insert shuffle extract_dynamic insert_dynamic select bitcast"
)
# C has no counterpart of these.
_LEFT_TO_THE_GPU: Final = ops.named("quantize bit_reverse bit_count find_lsb find_umsb find_smsb")
ARITHMETIC: Final = _COMPOSITE_OPS | {
    op
    for op in ops.ALL
    if (op.traits & COMPONENTWISE or op.definition)
    and not op.traits & PACKS
    and op not in _LEFT_TO_THE_GPU
}


def is_made_of_words(type: Type) -> bool:
    """Whether it is a scalar, vector or matrix of 32-bit numbers or of booleans."""
    return (type.width == 32 or type.scalar_kind == types.BOOL_KIND) and type.components <= 4


def float_modes(shader: Shader) -> set[int]:
    """The execution modes for 32-bit floats that any of its entry points has."""
    modes = [mode for entry in shader.entry_points for mode in entry.function.execution_modes]
    return {mode.kind for mode in modes if mode.words == (32,)}


def is_input(deref: Value) -> bool:
    """Whether a deref names bytes, at stated offsets, that are fixed for a whole draw."""
    path = Path(deref)
    variable = path.variable
    if variable is None or not isinstance(variable.data_type, StructType):
        return False
    if variable.mode == spv.StorageClass.PushConstant:
        # A decoration may put them in another bank, or at another offset.
        is_bound = not variable.decorations
    else:
        has_binding = decorations.has(variable.decorations, spv.Decoration.Binding)
        is_bound = has_binding and kind_of(variable) == "uniform buffer"
    members = [member_of(step) for step in path.steps if step.op is ops.DEREF_MEMBER]
    is_placed = all(decorations.has(each.decorations, spv.Decoration.Offset) for each in members)
    return is_bound and is_placed and alias.is_read_only(deref)


def reads_input(instr: Instr) -> bool:
    return instr.op is ops.LOAD and is_input(instr.operands[0])


def may_hold(instr: Instr) -> bool:
    """Whether a preshader may have such an instruction, whatever its operands come from."""
    op = instr.op
    if op is ops.DEREF_VAR or op is ops.DEREF_MEMBER:
        return is_input(instr)
    if op is ops.DEREF_ELEMENT:
        return is_input(instr) and instr.operands[1].type.width == 32
    if op is ops.LOAD:
        is_number = instr.type.width == 32 and is_made_of_words(instr.type)
        return is_number and reads_input(instr)
    return op in ARITHMETIC and all(is_made_of_words(v.type) for v in (instr, *instr.operands))


@dataclass(frozen=True)
class EmbeddedPreshader:
    """`code` computes `results`, one for each member of `block`."""

    function: Function
    block: Variable
    code: list[Instr]
    results: list[Value]

    @cached_property
    def layout(self) -> Layout:
        return Declared().with_lengths(SpecEvaluator(self.function.shader).length)

    @property
    def place(self) -> tuple[int, int]:
        return binding_of(self.block)

    @property
    def size(self) -> int:
        return self.layout.size(self.block.data_type)

    @cached_property
    def inputs(self) -> list[Resource]:
        """The blocks that it reads, by set and binding. Several may share one."""
        named = dict.fromkeys(each.operands[0] for each in self.code if each.op is ops.DEREF_VAR)
        found = [Resource.of(each, self.layout) for each in named if isinstance(each, Variable)]
        return sorted(found, key=lambda resource: resource.key)

    @property
    def push_size(self) -> int:
        return max((each.size() for each in self.inputs if each.key == PUSH_CONSTANTS), default=0)


def find_preshader(shader: Shader) -> EmbeddedPreshader | None:
    uncalled = [each for each in shader.functions if not each.use_count and not each.params]
    blocks = {each.data_type: each for each in shader.variables if _may_be_filled(each)}
    for function in uncalled:
        if function.type in blocks and function not in root_functions(shader):
            found = _as_preshader(function, blocks[function.type])
            if found is not None:
                return found
    return None


def _may_be_filled(variable: Variable) -> bool:
    type = variable.data_type
    if not isinstance(type, StructType) or kind_of(variable) != "uniform buffer":
        return False
    return all(each.type.width == 32 and is_made_of_words(each.type) for each in type.members)


def _as_preshader(function: Function, block: Variable) -> EmbeddedPreshader | None:
    instructions = function.instructions()
    if [each.op for each in instructions[-2:]] != [ops.CONSTRUCT, ops.RETURN]:
        return None
    *code, content, end = instructions
    operands = [each for instr in (*code, content) for each in instr.operands]
    is_closed = all(each.tracked or _is_literal(each) for each in operands)
    if end.operands[0] is not content or not is_closed or not all(map(may_hold, code)):
        return None
    found = EmbeddedPreshader(function, block, code, content.operands)
    return found if found.inputs and all(r.key != found.place for r in found.inputs) else None


def _is_literal(value: Value) -> bool:
    return is_known(value) and all(map(_is_literal, value.operands))
