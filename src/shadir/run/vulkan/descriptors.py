"""The module that the driver gets, and the descriptors that it needs.

To shadir's own engines a sampler is one state, whatever it is used on. In Vulkan, a sampler for
integers may not filter and has an integer border, one for depths has comparison enabled, and an
image that is compared against has a depth format. So a binding that the shader uses in several of
these ways is split, into one for each.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.interface import Interface
from shadir.analysis.resources import PUSH_CONSTANTS, Resource, binding_of
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.decorations import Decoration, without
from shadir.ir.derefs import variable_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import clone_shader
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.textures import decode, image_of
from shadir.ir.types import FLOAT_KIND, ImageType, SampledImageType
from shadir.ir.values import Value, Variable
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.passes.manager.runner import Pipeline
from shadir.run.vulkan.requirements import spirv_extensions

Key = tuple[int, int]
Mode = spv.StorageClass

_TO_FIND_HANDLES: Final = "legalize,inline-functions,lower-vars-to-ssa,copy-prop,dce"
_UNBOUND_MODES: Final = (Mode.Function, Mode.Private, Mode.Workgroup)
# These pass a handle on.
_FORWARDING: Final = (ops.SAMPLED_IMAGE, ops.IMAGE_OF, ops.MOV)
_NOT_READING: Final = (
    *(*_FORWARDING, ops.EXIT, ops.RETURN),
    *(ops.QUERY_SIZE, ops.QUERY_SIZE_LOD, ops.QUERY_LEVELS, ops.QUERY_SAMPLES),
)


class SamplerUse(NamedTuple):
    integers: bool = False
    compares: bool = False


@dataclass(eq=False)
class DescriptorBinding:
    """`resources` are the variables of the original that it stands for."""

    key: Key
    resources: list[Resource]
    use: SamplerUse = field(default_factory=SamplerUse)
    # For an image, where the caller gives the samplers that it is read with.
    samplers: set[Key] = field(default_factory=set)

    @property
    def source(self) -> Key:
        """Where the caller gives its contents."""
        return self.resources[0].key

    @property
    def label(self) -> str:
        return self.resources[0].label

    @property
    def image(self) -> ImageType | None:
        return next((each.image for each in self.resources if each.image), None)

    @property
    def kind(self) -> str:
        """The name of its `VkDescriptorType`."""
        resources, image = self.resources, self.image
        if any(each.is_opaque for each in resources):
            raise UnsupportedError(f"the vulkan engine cannot bind {self.label}")
        if len({each.kind for each in resources}) > 1 and any(each.is_block for each in resources):
            raise UnsupportedError(f"{self.label} shares its binding with another kind of resource")
        # An image and a sampler may share a binding.
        if image and image.dim != spv.Dim.Buffer and any(each.has_sampler for each in resources):
            return "COMBINED_IMAGE_SAMPLER"
        kind = next((each for each in resources if each.image), resources[0]).kind
        return kind.replace(" ", "_").upper()


def for_driver(interface: Interface) -> tuple[Shader, list[DescriptorBinding]]:
    """A copy of the shader, and all the bindings that the entry point statically uses in that."""
    original = interface.entry.function.shader
    _refuse_untyped(interface)
    shader = clone_shader(original)
    entry = shader.entry_points[original.entry_points.index(interface.entry)]
    shader.extensions = spirv_extensions(shader)
    # To list a resource is to use it, though the caller need not give one that no code refers to.
    unused = {each.variable for each in interface.resources if not each.used}
    pairs = zip(original.variables, shader.variables, strict=True)
    unlisted = {twin for variable, twin in pairs if variable in unused}
    entry.interface = [each for each in entry.interface if each not in unlisted]
    bindings: dict[Key, DescriptorBinding] = {}
    for resource in interface.resources:
        if resource.used and resource.key != PUSH_CONSTANTS:
            binding = bindings.setdefault(resource.key, DescriptorBinding(resource.key, []))
            binding.resources.append(resource)
    _BindingSplitter(entry.function, bindings).run()
    return shader, list(bindings.values())


def _refuse_untyped(interface: Interface) -> None:
    """A caller has no way to give these, and the driver would read whatever it found."""
    if spv.Capability.DescriptorHeapEXT in interface.entry.function.shader.capabilities:
        raise UnsupportedError("the vulkan engine cannot bind heaps of descriptors")
    for instr in interface.instructions():
        for each in instr.operands:
            is_untyped = each.op.opcode == spv.Op.UntypedVariableKHR and not each.op.extended_set
            if is_untyped and each.literals[0] not in _UNBOUND_MODES:
                raise UnsupportedError("the vulkan engine cannot bind untyped variables")


def _reads(main: Function) -> Iterator[tuple[Instr, SamplerUse]]:
    """The instructions that read a texture, which is their first operand."""
    for function in CallGraph(main.shader).reached_from([main]):
        for instr in function.instructions():
            image = image_of(instr.operands[0].type) if instr.operands else None
            if image is not None and not image.storage and instr.op not in _NOT_READING:
                access = decode(instr)
                compares = access is not None and access.reference is not None
                yield instr, SamplerUse(image.texel.kind != FLOAT_KIND, compares)


def _variables_behind(handle: Value) -> list[Variable | None]:
    """The image's, and then any separate sampler's. None stands for one that cannot be told."""
    if handle.op is ops.SAMPLED_IMAGE:
        return [each for operand in handle.operands for each in _variables_behind(operand)]
    if handle.op in _FORWARDING:
        return _variables_behind(handle.operands[0])
    variable = variable_of(handle.operands[0]) if handle.op is ops.LOAD else None
    return [variable if variable and variable.mode == Mode.UniformConstant else None]


class _BindingSplitter:
    """The first use that is found of a binding keeps it. Others get a free one in the same set."""

    def __init__(self, main: Function, bindings: dict[Key, DescriptorBinding]) -> None:
        self._main, self._shader, self._bindings = main, main.shader, bindings
        self._taken = {binding_of(variable) for variable in main.shader.variables}
        self._by_use: dict[Key, dict[SamplerUse, DescriptorBinding]] = {}
        self._twins: dict[tuple[Variable, SamplerUse], Variable] = {}

    def run(self) -> None:
        if self._is_in_doubt():
            Pipeline(parse_pass_list(_TO_FIND_HANDLES)).run(self._shader)
        if self._is_in_doubt():
            raise UnsupportedError("the vulkan engine cannot tell which sampler or image is read")
        for instr, use in list(_reads(self._main)):
            handle = instr.operands[0]
            keys = [binding_of(each) for each in _variables_behind(handle) if each is not None]
            bound = [self._binding_for(key, use) for key in keys]
            if bound and isinstance(handle.type, SampledImageType):
                bound[0].samplers.add(keys[-1])
            if any(binding.key != binding.source for binding in bound):
                instr.set_operand(0, self._redirected(Builder.before(instr), handle, use))

    def _is_in_doubt(self) -> bool:
        """Whether the way that a descriptor is made may depend on a read that cannot be traced."""
        reads = list(_reads(self._main))
        has_samplers = any(binding.kind == "SAMPLER" for binding in self._bindings.values())
        matters = any(use.compares or (use.integers and has_samplers) for _, use in reads)
        return matters and any(None in _variables_behind(instr.operands[0]) for instr, _ in reads)

    def _binding_for(self, key: Key, use: SamplerUse) -> DescriptorBinding:
        known, binding = self._by_use.setdefault(key, {}), self._bindings[key]
        if use not in known:
            if known:
                while binding.key in self._taken:
                    binding = DescriptorBinding((key[0], binding.key[1] + 1), binding.resources)
                self._taken.add(binding.key)
                self._bindings[binding.key] = binding
            binding.use, known[use] = use, binding
        return known[use]

    def _redirected(self, builder: Builder, value: Value, use: SamplerUse) -> Value:
        """The same handle or deref, from the variables for a use."""
        if value.op is ops.DEREF_VAR:
            variable = variable_of(value)
            assert variable is not None
            return builder.deref(self._variable_for(variable, use))
        traced = 2 if value.op is ops.SAMPLED_IMAGE else 1
        operands = [self._redirected(builder, each, use) for each in value.operands[:traced]]
        copy = builder.emit(
            value.op, value.type, operands + value.operands[traced:], value.literals
        )
        copy.flags = value.flags
        return copy

    def _variable_for(self, variable: Variable, use: SamplerUse) -> Variable:
        binding = self._binding_for(binding_of(variable), use)
        if binding.key == binding.source:
            return variable
        if (variable, use) not in self._twins:
            twin = self._shader.add_variable(variable.data_type, variable.mode, variable.name)
            kept = without(variable.decorations, spv.Decoration.Binding)
            twin.decorations = (*kept, Decoration(spv.Decoration.Binding, (binding.key[1],)))
            self._twins[variable, use] = twin
        return self._twins[variable, use]
