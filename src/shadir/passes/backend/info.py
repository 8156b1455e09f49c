"""Gather shader info: sum up what a shader uses, for the driver that sets up its pipeline.

The counterpart in NIR is `nir_shader_gather_info`. It follows the uses of each global variable in
the functions that an entry point reaches.

It reads derefs and intrinsics alike, so it may run at any stage of lowering, and it changes no
code. It errs on the side of use: a dynamic index counts as every element, and a pointer that
reaches a call or an op that we do not model as a read and a write of all that it leads to.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.resources import DESCRIPTOR_MODES, Resource
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import decorations, intrinsics, layouts, locations, ops, types
from shadir.ir.derefs import Path, constant_index, uses_of
from shadir.ir.info import Info, Usage
from shadir.ir.instructions import Instr
from shadir.ir.intrinsics import literal
from shadir.ir.layouts import Layout, Slots, round_up
from shadir.ir.locations import Site, block_decorations
from shadir.ir.op import READS, STRUCTURE, TERMINATES, TEXTURE, WRITES
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.textures import decode
from shadir.ir.types import ArrayType, ImageType, StructType, innermost
from shadir.ir.values import Value, Variable
from shadir.passes.backend.packer import WORD, Packer
from shadir.passes.manager.registry import PASSES

Mode = spv.StorageClass

_DISCARDS: Final = (ops.KILL, ops.TERMINATE, ops.DEMOTE)
_DERIVATIVES: Final = ops.named(
    "dpdx dpdx_fine dpdx_coarse dpdy dpdy_fine dpdy_coarse fwidth fwidth_fine fwidth_coarse"
)
# The summary names kinds as SPIR-V names their types, where Vulkan's names differ.
_SPELLINGS: Final = {
    "sampled image": "image",
    "uniform texel buffer": "image",
    "storage texel buffer": "storage image",
    "acceleration structure": "other",
}


@PASSES.module_pass(
    "gather-info",
    "Sum up in `Shader.info` what each entry point reads, writes and needs",
    options={"layout": layouts.Declared.name},
)
def gather_info(shader: Shader, layout: str | Layout) -> bool:
    graph, chosen = CallGraph(shader), layouts.named(layout)
    shader.info = [_InfoGatherer(entry, graph, chosen).run() for entry in shader.entry_points]
    return False


class _InfoGatherer:
    def __init__(self, entry: EntryPoint, graph: CallGraph, layout: Layout) -> None:
        self._entry, self._graph, self._layout = entry, graph, layout
        self._functions = dict.fromkeys(graph.reached_from([entry.function]))
        self._code = {instr for function in self._functions for instr in function.instructions()}
        self._info = Info(entry.name, name_of(spv.ExecutionModel, entry.model))

    def run(self) -> Info:
        info, used = self._info, list[Variable]()
        for variable in self._entry.function.shader.variables:
            if uses := [use for use in uses_of(variable) if use[1] in self._code]:
                used.append(variable)
                self._note(variable, uses)
        info.resources.sort(key=lambda resource: resource.key)
        info.uses_discard = any(instr.op in _DISCARDS for instr in self._code)
        info.uses_derivatives = any(map(_takes_derivatives, self._code))
        info.uses_barriers = any(instr.op is ops.CONTROL_BARRIER for instr in self._code)
        self._measure(used)
        return info

    def _note(self, variable: Variable, uses: list[tuple[Instr, Instr]]) -> None:
        info = self._info
        if (built_in := locations.system_value(variable)) is not None:
            info.system_values.add(name_of(spv.BuiltIn, built_in))
        elif variable.mode in DESCRIPTOR_MODES:
            info.resources.append(_resource(variable, any(_changes(*use) for use in uses)))
        elif variable.mode in (Mode.Input, Mode.Output):
            for deref, user in uses:
                is_input = variable.mode == Mode.Input
                usages = [info.inputs_read] if is_input else _output_usages(info, deref, user)
                for site, count in self._sites(variable, deref, user):
                    for usage in usages:
                        _add(usage, site, count)

    def _sites(self, variable: Variable, deref: Value, user: Instr) -> Iterator[tuple[Site, int]]:
        """What an access may touch: parts, each with a number of locations from its own on."""
        arrayed = locations.is_arrayed(variable, self._entry.model)
        # An array whose length is open takes at least the locations of one element.
        whole, slots = Site.of(variable, arrayed), Slots().with_lengths(lambda array: 1)
        if user.op in intrinsics.STAGE:
            built_in, base = intrinsics.find_literal(user, "built_in"), literal(user, "base")
            site = Site(user.type, base, built_in=built_in, decorations=block_decorations(variable))
            yield site, literal(user, "range")
            return
        for step in Path(deref).steps[arrayed:]:
            index = constant_index(step)
            if index is None:
                break
            is_member = step.op is ops.DEREF_MEMBER
            whole = whole.members(slots)[index] if is_member else whole.element(index, slots)
        yield from _parts(whole, slots)

    def _measure(self, used: list[Variable]) -> None:
        info = self._info

        def of_mode(mode: int) -> list[Variable]:
            return [variable for variable in used if variable.mode == mode]

        blocks = [each for each in of_mode(Mode.Private) if _holds_constants(each)]
        info.constant_size = _packed_size(blocks, self._layout)
        info.push_constant_size = _packed_size(of_mode(Mode.PushConstant), layouts.Declared())
        info.shared_size = _packed_size(of_mode(Mode.Workgroup), self._layout)
        private = [each for each in of_mode(Mode.Private) if each not in blocks]
        sizes = [_packed_size(private, self._layout), self._stack_size()]
        info.scratch_size = None if None in sizes else sum(size or 0 for size in sizes)

    def _stack_size(self) -> int | None:
        """Of the chain of calls whose locals are largest. Registers take no memory."""
        deepest: dict[Function, int] = {}
        for function in self._graph.bottom_up:
            if function in self._functions:
                frame = _packed_size(list(filter(_is_in_memory, function.locals)), self._layout)
                if frame is None:
                    return None
                below = [deepest[callee] for callee in self._graph.callees[function]]
                deepest[function] = frame + max(below, default=0)
        return deepest[self._entry.function]


def _takes_derivatives(instr: Instr) -> bool:
    access = decode(instr)
    return instr.op in _DERIVATIVES if access is None else access.has_implicit_lod


def _changes(deref: Value, user: Instr) -> bool:
    """Whether a use may write to a buffer, or to the texels of an image."""
    if user.op is ops.TEXEL_POINTER:
        return True
    if not isinstance(user.type, ImageType):
        return _writes(deref, user)
    return any(not each.op.removable or not each.op.traits & TEXTURE for each in user.users())


def _writes(deref: Value, user: Instr) -> bool:
    if user.op is ops.COPY:
        return user.operands[0] is deref
    is_lowered_load = intrinsics.is_atomic(user.op) and literal(user, "op") == spv.Op.AtomicLoad
    if user.op is ops.ATOMIC_LOAD or is_lowered_load:
        return False
    return bool(user.op.traits & WRITES) or _passes_on(user)


def _passes_on(user: Instr) -> bool:
    """Whether an instruction hands a pointer on, as a select or an exit does."""
    is_pointer = user.type.kind == types.POINTER_KIND and not user.type.plain
    return is_pointer or bool(user.op.traits & (STRUCTURE | TERMINATES))


def _output_usages(info: Info, deref: Value, user: Instr) -> list[Usage]:
    reads = user.operands[1] is deref if user.op is ops.COPY else bool(user.op.traits & READS)
    read = [info.outputs_read] if reads or _passes_on(user) else []
    return [*read, info.outputs_written] if _writes(deref, user) else read


def _parts(site: Site, slots: Layout) -> Iterator[tuple[Site, int]]:
    if isinstance(site.type, StructType):
        for member in site.members(slots):
            yield from _parts(member, slots)
    elif isinstance(site.type, ArrayType) and isinstance(innermost(site.type), StructType):
        for index in range(slots.length(site.type)):
            yield from _parts(site.element(index, slots), slots)
    else:
        yield site, slots.size(site.type)


def _add(usage: Usage, site: Site, count: int) -> None:
    if site.built_in is not None:
        usage.built_ins.add(name_of(spv.BuiltIn, site.built_in))
    else:
        is_patch = decorations.has(site.decorations, spv.Decoration.Patch)
        chosen = usage.patch_locations if is_patch else usage.locations
        chosen.update(range(site.location, site.location + max(count, 1)))


def _resource(variable: Variable, changed: bool) -> Resource:
    resource = Resource.of(variable, layouts.Declared().with_lengths(lambda array: 0))
    is_pair = resource.type.kind == types.SAMPLED_IMAGE_KIND
    kind = "sampled image" if is_pair else _SPELLINGS.get(resource.kind, resource.kind)
    return replace(resource, kind=kind, written=changed and resource.written)


def _holds_constants(variable: Variable) -> bool:
    return any(user.op is intrinsics.LOAD_CONSTANT for _, user in uses_of(variable))


def _is_in_memory(local: Variable) -> bool:
    registers = (intrinsics.LOAD_REG, intrinsics.STORE_REG)
    return any(user.op not in registers for _, user in uses_of(local))


def _packed_size(variables: list[Variable], layout: Layout) -> int | None:
    """As `lower-io` would pack them, or None if specialisation decides."""
    packer = Packer(layout)
    try:
        for variable in variables:
            packer.place(variable)
    except UnsupportedError:
        return None
    return round_up(packer.size, WORD)
