"""Which capabilities a shader needs, by the grammar and by the rules that it does not state.

Those rules are in the text of SPIR-V, of its extensions and of Vulkan. Where one depends on more
than is worth tracing, the capability counts as needed.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.alias import is_block
from shadir.analysis.features import Features
from shadir.grammar import names, numbers, requirements, spv
from shadir.ir import decorations, types
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, ImageType, OpaqueType, PointerType, StructType, Type
from shadir.ir.values import Constant, Value, Variable


def _capabilities(listed: str) -> list[int]:
    return [numbers(spv.Capability)[name] for name in listed.split()]


def _opcodes(prefix: str) -> list[int]:
    return [opcode for opcode, name in names(spv.Op).items() if name.startswith(prefix)]


_DESCRIPTOR_INDEXING: Final = _capabilities("""
    RuntimeDescriptorArray
    UniformBufferArrayDynamicIndexing UniformBufferArrayNonUniformIndexing
    StorageBufferArrayDynamicIndexing StorageBufferArrayNonUniformIndexing
    SampledImageArrayDynamicIndexing SampledImageArrayNonUniformIndexing
    StorageImageArrayDynamicIndexing StorageImageArrayNonUniformIndexing
    InputAttachmentArrayDynamicIndexing InputAttachmentArrayNonUniformIndexing
    UniformTexelBufferArrayDynamicIndexing UniformTexelBufferArrayNonUniformIndexing
    StorageTexelBufferArrayDynamicIndexing StorageTexelBufferArrayNonUniformIndexing
""")
_STORAGE_8: Final = _capabilities("""
    StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8
""")
_STORAGE_16: Final = _capabilities("""
    StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16
    StorageInputOutput16
""")
_DOT_INPUTS: Final = _capabilities(
    "DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked"
)
_SUBGROUP_SCOPE: Final = _capabilities("GroupNonUniform SubgroupBallotKHR SubgroupVoteKHR")

# The capabilities whose every use is known here. Any other always stays.
UNDERSTOOD: Final = frozenset(
    _DESCRIPTOR_INDEXING
    + _STORAGE_8
    + _STORAGE_16
    + _DOT_INPUTS
    + _SUBGROUP_SCOPE
    + _capabilities("""
    Int8 Int16 Int64 Float16 Float64 Int64Atomics Int64ImageEXT
    AtomicFloat16AddEXT AtomicFloat32AddEXT AtomicFloat64AddEXT
    AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT
    DenormPreserve DenormFlushToZero SignedZeroInfNanPreserve RoundingModeRTE RoundingModeRTZ
    DotProduct ExpectAssumeKHR FMAKHR ReplicatedCompositesEXT ShaderClockKHR CooperativeMatrixKHR
    PhysicalStorageBufferAddresses VulkanMemoryModelDeviceScope ShaderNonUniform

    Geometry GeometryPointSize GeometryStreams Tessellation TessellationPointSize TransformFeedback
    MeshShadingEXT MeshShadingNV ClipDistance CullDistance DrawParameters DeviceGroup MultiView
    MultiViewport ShaderLayer ShaderViewportIndex ShaderViewportIndexLayerEXT

    SampleRateShading InterpolationFunction DerivativeControl DemoteToHelperInvocation
    ComputeDerivativeGroupLinearKHR ComputeDerivativeGroupQuadsKHR QuadControlKHR
    FragmentBarycentricKHR FragmentDensityEXT FragmentFullyCoveredEXT FragmentShadingRateKHR
    SampleMaskPostDepthCoverage StencilExportEXT FragmentShaderPixelInterlockEXT
    FragmentShaderSampleInterlockEXT FragmentShaderShadingRateInterlockEXT

    Sampled1D Image1D SampledRect ImageRect SampledBuffer ImageBuffer SampledCubeArray
    ImageCubeArray ImageMSArray StorageImageMultisample InputAttachment StorageImageExtendedFormats
    StorageImageReadWithoutFormat StorageImageWriteWithoutFormat ImageGatherExtended ImageQuery
    MinLod SparseResidency

    Groups GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered
    GroupNonUniformQuad GroupNonUniformPartitionedEXT GroupNonUniformRotateKHR

    RayQueryKHR RayTracingKHR RayTraversalPrimitiveCullingKHR RayCullMaskKHR
    RayQueryPositionFetchKHR RayTracingPositionFetchKHR
    """)
)

_ARITHMETIC: Final = {
    (types.INT_KIND, 8): spv.Capability.Int8,
    (types.INT_KIND, 16): spv.Capability.Int16,
    (types.INT_KIND, 64): spv.Capability.Int64,
    (types.FLOAT_KIND, 16): spv.Capability.Float16,
    (types.FLOAT_KIND, 64): spv.Capability.Float64,
}
# What 8- and 16-bit numbers need in each storage class.
_NARROW_STORAGE: Final = {
    (spv.StorageClass.StorageBuffer, 8): spv.Capability.StorageBuffer8BitAccess,
    (spv.StorageClass.StorageBuffer, 16): spv.Capability.StorageBuffer16BitAccess,
    (spv.StorageClass.Uniform, 8): spv.Capability.UniformAndStorageBuffer8BitAccess,
    (spv.StorageClass.Uniform, 16): spv.Capability.UniformAndStorageBuffer16BitAccess,
    (spv.StorageClass.PushConstant, 8): spv.Capability.StoragePushConstant8,
    (spv.StorageClass.PushConstant, 16): spv.Capability.StoragePushConstant16,
    (spv.StorageClass.Input, 16): spv.Capability.StorageInputOutput16,
    (spv.StorageClass.Output, 16): spv.Capability.StorageInputOutput16,
}
_LIKE_STORAGE_BUFFER: Final = (
    spv.StorageClass.PhysicalStorageBuffer,
    spv.StorageClass.ShaderRecordBufferKHR,
)
_STORAGE_IMAGE: Final = {
    spv.Dim.Dim1D: spv.Capability.Image1D,
    spv.Dim.Rect: spv.Capability.ImageRect,
    spv.Dim.Buffer: spv.Capability.ImageBuffer,
}
_GROUP_ARITHMETIC: Final = list(
    range(spv.Op.GroupNonUniformIAdd, spv.Op.GroupNonUniformLogicalXor + 1)
)
_SCANS: Final = (
    spv.GroupOperation.Reduce,
    spv.GroupOperation.InclusiveScan,
    spv.GroupOperation.ExclusiveScan,
)
# Any one of the capabilities that the grammar lists will do for these. For the rest it may depend
# on the stage or on a type which of them does, so all count as needed.
_ANY_ONE_WILL_DO: Final = {
    "Op": frozenset(
        [
            spv.Op.BeginInvocationInterlockEXT,
            spv.Op.EndInvocationInterlockEXT,
            spv.Op.TypeAccelerationStructureKHR,
            spv.Op.ConvertUToAccelerationStructureKHR,
            *_GROUP_ARITHMETIC,
        ]
    ),
    "GroupOperation": frozenset(_SCANS),
}
# These are needed only for want of another. In their own stages the entry point needs them.
_STAGES: Final = {
    "BuiltIn": _capabilities("MeshShadingEXT MeshShadingNV RayTracingKHR"),
    "ExecutionMode": _capabilities("MeshShadingEXT MeshShadingNV Geometry Tessellation"),
}
_ATOMICS: Final = _opcodes("Atomic")
_HIT_OBJECTS: Final = _opcodes("HitObject")
# Which operand holds the ray flags.
_RAY_FLAGS: Final = {spv.Op.TraceRayKHR: 1, spv.Op.RayQueryInitializeKHR: 2}
_SKIP_PRIMITIVES: Final = 0x300  # SkipTrianglesKHR and SkipAABBsKHR.


class CapabilityNeeds:
    """A shader needs every capability in `each` that it has, and one from each list in `one_of`."""

    def __init__(self, shader: Shader, features: Features) -> None:
        self.each: set[int] = set()
        self.one_of: list[list[int]] = []
        self._shader = shader
        self._features = features
        self._by_grammar()
        self._for_types()
        self._for_narrow_storage()
        self._for_descriptor_arrays()
        self._for_instructions()
        self._for_rays()
        self._for_enumerants()

    def _need(self, capability: int, condition: bool) -> None:
        if condition:
            self.each.add(capability)

    def _by_grammar(self) -> None:
        for kind, used in self._features.used.items():
            for number in sorted(used):
                listed = list(requirements.CAPABILITIES.get(kind, {}).get(number, ()))
                if kind in _ANY_ONE_WILL_DO and number in _ANY_ONE_WILL_DO[kind]:
                    self.one_of.append(listed)
                elif kind in _STAGES and listed:
                    self.each.update(set(listed).difference(_STAGES[kind]))
                    self.one_of.append(listed)
                else:
                    self.each.update(listed)

    def _for_types(self) -> None:
        for type in self._features.types:
            arithmetic = _ARITHMETIC.get((type.kind, type.width))
            if arithmetic is not None:
                self.each.add(arithmetic)
                if type.width < 32 and arithmetic not in self._shader.capabilities:
                    # The type may be declared only because it may be stored somewhere.
                    self.one_of.append(_STORAGE_8 if type.width == 8 else _STORAGE_16)
            elif isinstance(type, ImageType):
                self._for_image(type)

    def _for_image(self, image: ImageType) -> None:
        is_cube_array = image.dim == spv.Dim.Cube and image.arrayed
        self._need(spv.Capability.SampledCubeArray, is_cube_array)
        self._need(spv.Capability.Int64ImageEXT, image.texel.width == 64)
        if image.storage:
            self._need(spv.Capability.ImageCubeArray, is_cube_array)
            self._need(spv.Capability.StorageImageMultisample, image.multisampled)
            self._need(spv.Capability.ImageMSArray, image.multisampled and image.arrayed)
            if image.dim in _STORAGE_IMAGE:
                self.each.add(_STORAGE_IMAGE[image.dim])

    def _for_narrow_storage(self) -> None:
        if self._features.uses("Op", spv.Op.TypeUntypedPointerKHR):
            self.each.update(_STORAGE_8 + _STORAGE_16)
        stored: dict[int, list[Type]] = {}
        for type in self._features.types:
            if isinstance(type, PointerType) and type.mode != spv.StorageClass.Uniform:
                like_buffer = type.mode in _LIKE_STORAGE_BUFFER
                mode = spv.StorageClass.StorageBuffer if like_buffer else type.mode
                stored.setdefault(mode, []).append(type.pointee)
        for variable in self._shader.variables:
            if variable.mode == spv.StorageClass.Uniform:
                # A buffer block is a storage buffer for 16-bit numbers, but not for 8-bit ones.
                widths = _widths_in([variable.data_type])
                mode = spv.StorageClass.StorageBuffer
                if not is_block(variable.data_type, spv.Decoration.BufferBlock):
                    mode = spv.StorageClass.Uniform
                self._need(_NARROW_STORAGE[mode, 16], 16 in widths)
                self._need(_NARROW_STORAGE[spv.StorageClass.Uniform, 8], 8 in widths)
        for (mode, width), capability in _NARROW_STORAGE.items():
            self._need(capability, width in _widths_in(stored.get(mode, [])))

    def _for_descriptor_arrays(self) -> None:
        has_arrays = any(_is_descriptor_array(each) for each in self._shader.variables)
        if has_arrays or self._features.uses("Op", spv.Op.TypeUntypedPointerKHR):
            self.each.update(_DESCRIPTOR_INDEXING)

    def _for_instructions(self) -> None:
        features = self._features
        for atomic in features.instances(_ATOMICS):
            self._need(spv.Capability.Int64Atomics, _is_64_bit_atomic(atomic))
        for read in features.instances([spv.Op.ImageRead, spv.Op.ImageSparseRead]):
            self._need(spv.Capability.StorageImageReadWithoutFormat, _lacks_format(read))
        for write in features.instances([spv.Op.ImageWrite]):
            self._need(spv.Capability.StorageImageWriteWithoutFormat, _lacks_format(write))
        for reduction in features.instances(_GROUP_ARITHMETIC):
            self._need(spv.Capability.GroupNonUniformArithmetic, reduction.literals[0] in _SCANS)
        if spv.Capability.DotProduct in self.each:
            self.each.update(_DOT_INPUTS)

    def _for_rays(self) -> None:
        features, culling = self._features, spv.Capability.RayTraversalPrimitiveCullingKHR
        for trace in features.instances(list(_RAY_FLAGS)):
            ray_flags = trace.operands[_RAY_FLAGS[trace.op.opcode]]
            is_known = isinstance(ray_flags, Constant) and not ray_flags.bits & _SKIP_PRIMITIVES
            self._need(culling, not is_known)
        others = [spv.Op.TraceNV, spv.Op.TraceMotionNV, spv.Op.TraceRayMotionNV, *_HIT_OBJECTS]
        self._need(culling, bool(features.instances(others)))

    def _for_enumerants(self) -> None:
        uses = self._features.uses
        if uses("BuiltIn", spv.BuiltIn.PointSize):
            self.each.add(spv.Capability.GeometryPointSize)
            self.each.add(spv.Capability.TessellationPointSize)
        # Older revisions of SPIR-V ask for it, and so do the drivers of their time.
        self._need(spv.Capability.SampleRateShading, uses("BuiltIn", spv.BuiltIn.SampleMask))
        has_offsets = uses("ImageOperands", spv.ImageOperands.Offsets)
        self._need(spv.Capability.ImageGatherExtended, has_offsets)
        is_vulkan = self._shader.memory_model == spv.MemoryModel.Vulkan
        has_device_scope = uses("Scope", spv.Scope.Device)
        self._need(spv.Capability.VulkanMemoryModelDeviceScope, is_vulkan and has_device_scope)
        if uses("Scope", spv.Scope.Subgroup):
            self.one_of.append(_SUBGROUP_SCOPE)
        if uses("Decoration", spv.Decoration.FPRoundingMode):
            self.one_of.append(_STORAGE_16)


def _widths_in(roots: list[Type]) -> set[int]:
    """Those of the numbers in some types, and behind their pointers, as spirv-val counts them."""
    widths: set[int] = set()
    seen: set[Type] = set()
    worklist = roots.copy()
    while worklist:
        type = worklist.pop()
        if type in seen:
            continue
        seen.add(type)
        widths.add(type.width)
        if isinstance(type, ArrayType):
            worklist.append(type.element)
        elif isinstance(type, StructType):
            worklist.extend([member.type for member in type.members])
        elif isinstance(type, PointerType):
            worklist.append(type.pointee)
        elif isinstance(type, OpaqueType):
            widths.update([8, 16])
    return widths


def _is_descriptor_array(variable: Variable) -> bool:
    type = variable.data_type
    if type.kind != types.ARRAY_KIND:
        return False
    return not type.length or decorations.has(variable.decorations, spv.Decoration.Binding)


def _is_64_bit_atomic(atomic: Value) -> bool:
    involved = [each.type for each in [atomic, *atomic.operands]]
    return any(type.scalar_kind == types.INT_KIND and type.width == 64 for type in involved)


def _lacks_format(access: Value) -> bool:
    image = access.operands[0].type
    if not isinstance(image, ImageType):
        return True
    return image.format == spv.ImageFormat.Unknown and image.dim != spv.Dim.SubpassData
