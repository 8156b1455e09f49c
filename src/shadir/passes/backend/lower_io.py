"""I/O lowering: replace derefs of variables by intrinsics with a base, an offset and a range.

Its counterparts in NIR are `nir_lower_io` and `nir_lower_explicit_io`.

    %row = element %weights, %i              %at: u32 = imul %i, u32 16
    %weight = load %row                  ->  %weight: f32 = load_uniform %light, %at, base=16, ...

Each access is first split into scalars and vectors. The column of a row-major matrix then goes
component by component, and a boolean as an integer.

- A buffer or a block of push constants keeps its variable. Under any layout but the module's own,
  its type is decorated anew, so that it tells the host where the data must now lie.
- Shared variables are packed into one block, private ones into another, and the locals of each
  function into a third. Initialisers become the block's.
- Inputs and outputs go by their locations, whatever the layout, since the neighbouring stage
  counts on those. An array of vertices keeps its index apart. Built-ins that no stage wrote are
  for `lower-system-values`.

`layout=host` is `opencl` for a kernel, and otherwise `declared`.

With `wide`, offsets into memory have 64 bits. No index can then wrap round to a place that is in
bounds, so a back end that checks offsets catches every index that is out of range.

A variable is lowered whole or not at all. It stays if a pointer into it reaches a call or an op
that we do not model, if it holds handles, or if its size depends on specialisation in a way that
leaves offsets open.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from shadir.analysis.accesses import is_exposed
from shadir.analysis.resources import kind_of
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import layouts
from shadir.ir.constants import is_known
from shadir.ir.derefs import uses_of
from shadir.ir.edit.lowered_memory import retype_block, scaled_length
from shadir.ir.edit.memory import remove_dead_derefs
from shadir.ir.layouts import Declared, Layout
from shadir.ir.shader import Shader
from shadir.ir.types import U32, ArrayType, StructType, innermost
from shadir.ir.values import Variable
from shadir.passes.backend import memory_io, scalar_accesses
from shadir.passes.backend.memory_io import Memory, Placement
from shadir.passes.backend.offsets import host_layout
from shadir.passes.backend.packer import WORD, Packer, is_overlaid
from shadir.passes.backend.stage_io import lower_stage_variable
from shadir.passes.manager.definition import Modes
from shadir.passes.manager.registry import PASSES

Mode = spv.StorageClass

_BUFFERS: Final = {
    Mode.Uniform: memory_io.UNIFORM,
    Mode.StorageBuffer: memory_io.STORAGE,
    Mode.PushConstant: memory_io.PUSH_CONSTANT,
}
_PACKED: Final = {
    Mode.Workgroup: (memory_io.SHARED, "shared"),
    Mode.Private: (memory_io.SCRATCH, "private"),
    Mode.Function: (memory_io.SCRATCH, "scratch"),
}


@PASSES.module_pass(
    "lower-io",
    "Replace the derefs of buffers, shared and local memory, inputs and outputs by offsets",
    options={
        "modes": frozenset([*_BUFFERS, Mode.Workgroup, Mode.Input, Mode.Output]),
        "layout": Declared.name,
        "per_sample": False,
        "wide": False,
    },
)
def lower_io(
    shader: Shader, modes: Modes, layout: str | Layout, per_sample: bool, wide: bool = False
) -> bool:
    chosen, changed = host_layout(shader) if layout == "host" else layouts.named(layout), False
    for variable in shader.variables:
        mode = _effective_mode(variable)
        if mode in modes and mode in _BUFFERS:
            changed |= _lower_buffer(variable, _BUFFERS[mode], chosen, wide)
        elif mode in modes and mode in (Mode.Input, Mode.Output):
            changed |= lower_stage_variable(shader, variable, per_sample)
    for owned in scalar_accesses.owned_variables(shader):
        for mode in _PACKED:
            if mode in modes:
                changed |= _lower_packed(shader, owned, mode, chosen, wide)
    if changed and wide:
        shader.require(spv.Capability.Int64)
    return changed


def _effective_mode(variable: Variable) -> int:
    return Mode.StorageBuffer if kind_of(variable) == "storage buffer" else variable.mode


def _lower_buffer(variable: Variable, memory: Memory, layout: Layout, wide: bool) -> bool:
    block, is_declared = innermost(variable.data_type), type(layout) is Declared
    if is_declared:  # A buffer states all its offsets, so no specialised length matters to them.
        layout = Declared().with_lengths(lambda array: 0)
    if is_exposed(variable) or not isinstance(block, StructType) or not memory.serves(variable):
        return False
    if not uses_of(variable) or not _has_fixed_offsets(block, layout):
        return False
    Placement(memory, layout, variable, wide=wide).lower(variable)
    remove_dead_derefs(variable)
    retype_block(variable, block if is_declared else layout.decorate(block))
    return True


def _has_fixed_offsets(block: StructType, layout: Layout) -> bool:
    try:
        layout.offsets(block)
    except UnsupportedError:
        return False
    return True


def _lower_packed(
    shader: Shader, owned: list[Variable], mode: int, layout: Layout, wide: bool
) -> bool:
    memory, name = _PACKED[mode]
    present = [each for each in owned if each.mode == mode and _matters(each)]
    chosen = [each for each in present if _can_pack(each, memory)]
    fixed = [each for each in chosen if scalar_accesses.is_fixed(each.data_type)]
    # No overlaid block can move alone, or take another layout.
    overlaid = any(map(is_overlaid, present))
    if not chosen or (overlaid and len(fixed) < len(present)):
        return False
    if overlaid:
        layout = Declared()
    if fixed:
        into = Placement(memory, layout, Variable(U32, mode, name), wide=wide)
        owned.append(_pack(shader, fixed, into))
    for variable in chosen:
        if not scalar_accesses.is_fixed(variable.data_type):
            owned.append(_give_own_block(shader, variable, memory, layout, wide))
    scalar_accesses.remove_variables(shader, chosen, [owned])
    return True


def _matters(variable: Variable) -> bool:
    """An unused workgroup block goes too: SPIR-V allows none beside an array of words."""
    return bool(uses_of(variable)) or is_overlaid(variable)


def _can_pack(variable: Variable, memory: Memory) -> bool:
    type, initial = variable.data_type, variable.initializer
    if isinstance(type, ArrayType) and type.spec_length is not None:
        if type.spec_length.type.width != 32 or initial is not None:
            return False
        type = type.element
    if is_exposed(variable) or not scalar_accesses.is_fixed(type):
        return False
    return (initial is None or is_known(initial)) and memory.serves(variable)


def _pack(shader: Shader, variables: list[Variable], into: Placement) -> Variable:
    packer, block = Packer(into.layout), into.block
    starts = [packer.place(each) for each in variables]
    block.retype(packer.type, block.mode)
    for variable, start in zip(variables, starts, strict=True):
        replace(into, start=start).lower(variable)
        if variable.initializer is not None:
            packer.fill(start, variable.initializer)
    if any(each.initializer is not None for each in variables):
        block.initializer = packer.contents(shader.constants)
    return block


def _give_own_block(
    shader: Shader, variable: Variable, memory: Memory, layout: Layout, wide: bool
) -> Variable:
    """For an array whose length is a specialisation constant."""
    array = variable.data_type
    assert isinstance(array, ArrayType) and array.spec_length is not None
    stride = layout.array_stride(array) * layout.unit
    words = scaled_length(shader, array.spec_length, stride, 0, WORD)
    block = Variable(shader.constants.spec_array(U32, words), variable.mode, variable.name)
    Placement(memory, layout, block, wide=wide).lower(variable)
    return block
