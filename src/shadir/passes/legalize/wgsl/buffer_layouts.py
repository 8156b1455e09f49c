"""Layout legalisation: Tint's `std140` transform, and naga's wrappers, for any Vulkan layout.

WGSL states no offsets, strides or majorness; they follow from its types. So each buffer gets a type
whose WGSL layout lies on the bytes that it had, and a host uploads the same data. Only the parts
that need it change:

    a row-major matrix                        its transpose
    an array or matrix with a wider stride    an array of structs that each hold one element
    a vector off its alignment                an array of scalars; in a uniform buffer, members
    a uniform matrix of close columns         a member for each
    members out of order, or not from 0       sorted, after a member that pads
    8- and 16-bit integers, and all the rest  32-bit words

A word is read whole, so a bound range must not end inside it; in WebGPU none can. Storing a part of
one takes two atomics, since another invocation may write its other parts.
WGSL allows one variable at a binding, so blocks that share one become a single row of words.
"""

from __future__ import annotations

from shadir.analysis.resources import binding_of
from shadir.analysis.stages import stages_of
from shadir.formats.wgsl.layout import BUFFER_MODES, is_uniform
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.edit.memory import replace_variable
from shadir.ir.shader import Shader
from shadir.ir.types import StructType
from shadir.ir.values import Variable
from shadir.passes.legalize.wgsl.layout_planner import ROW, LayoutPlanner, joint_qualifiers
from shadir.passes.legalize.wgsl.narrow_arithmetic import allow_narrow_arithmetic
from shadir.passes.legalize.wgsl.views import Direct, retype
from shadir.passes.manager.registry import PASSES

Deco = spv.Decoration


@PASSES.module_pass(
    "lower-buffer-layouts",
    "Give each buffer a type that WGSL lays out on the same bytes",
    follow_up=["simplify", "dce"],
    settles=True,
)
def lower_buffer_layouts(shader: Shader) -> bool:
    changed, planner = allow_narrow_arithmetic(shader), LayoutPlanner(shader)
    bindings: dict[tuple[int, int], list[Variable]] = {}
    for variable in shader.variables:
        if variable.mode in BUFFER_MODES and variable.use_count:
            bindings.setdefault(binding_of(variable), []).append(variable)
    for buffers in bindings.values():
        if len(buffers) > 1 and _meet_in_a_stage(shader, buffers):
            _overlay(shader, planner, buffers)
            changed = True
            continue
        for buffer in buffers:
            if _is_plainly_legal(_block_of(buffer)):
                continue
            view = planner.block(_block_of(buffer), is_uniform(buffer))
            if not isinstance(view, Direct):
                retype(buffer, view)
                changed = True
    return changed


def _block_of(buffer: Variable) -> StructType:
    if not isinstance(buffer.data_type, StructType):
        raise NotExpressible("array of buffers", buffer)
    return buffer.data_type


def _is_plainly_legal(block: StructType) -> bool:
    """A quick test for the usual block: aligned scalars, vectors and `std140`'s matrices."""
    end = 0
    for member in block.members:
        type, found = member.type, member.decorations
        if type.width != 32 or type.components > 4:
            return False
        size = 4 * type.components
        alignment = ROW if size in (0, 12) else size
        if not size:
            is_by_columns = not decorations.has(found, Deco.RowMajor)
            is_natural = decorations.number(found, Deco.MatrixStride) == ROW and is_by_columns
            if not is_natural or type.element_type(0).length < 3:
                return False
            size = ROW * type.length
        offset = decorations.number(found, Deco.Offset)
        if offset is None or offset < end or offset % alignment or (offset and not end):
            return False
        end = offset + size
    return end > 0


def _meet_in_a_stage(shader: Shader, buffers: list[Variable]) -> bool:
    return any(sum(map(stage.uses, buffers)) > 1 for stage in stages_of(shader))


def _overlay(shader: Shader, planner: LayoutPlanner, buffers: list[Variable]) -> None:
    first = buffers[0]
    for other in buffers:
        if other.mode != first.mode or is_uniform(other) != is_uniform(first):
            raise NotExpressible("binding that buffers of two kinds share", other)
    blocks = [_block_of(each) for each in buffers]
    if all(each is blocks[0] for each in blocks):
        views = [planner.block(blocks[0], is_uniform(first))] * len(blocks)
    else:
        views = planner.overlay(blocks, is_uniform(first))
    for buffer, view in zip(buffers, views, strict=True):
        retype(buffer, view, first)
    others = (Deco.NonWritable, Deco.NonReadable, Deco.Coherent, Deco.Volatile)
    qualifiers = joint_qualifiers([each.decorations for each in buffers])
    first.decorations = decorations.without(first.decorations, *others) + qualifiers
    for buffer in buffers[1:]:
        replace_variable(shader, buffer, [first])
