"""The limits of a device that a shader is checked against, and sees as `gl_MaxDrawBuffers`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from shadir.errors import UsageError

# glslc's values, of which several differ from glslang's.
_TABLE: Final = """
    MaxLights=8 MaxClipPlanes=6 MaxTextureUnits=2 MaxTextureCoords=8 MaxVertexAttribs=16
    MaxVertexUniformComponents=4096 MaxVaryingFloats=60 MaxVertexTextureImageUnits=16
    MaxCombinedTextureImageUnits=80 MaxTextureImageUnits=16 MaxFragmentUniformComponents=1024
    MaxDrawBuffers=8 MaxVertexUniformVectors=256 MaxVaryingVectors=15 MaxFragmentUniformVectors=256
    MaxVertexOutputVectors=16 MaxFragmentInputVectors=15 MinProgramTexelOffset=-8
    MaxProgramTexelOffset=7 MaxClipDistances=8 MaxComputeWorkGroupCountX=65535
    MaxComputeWorkGroupCountY=65535 MaxComputeWorkGroupCountZ=65535 MaxComputeWorkGroupSizeX=1024
    MaxComputeWorkGroupSizeY=1024 MaxComputeWorkGroupSizeZ=64 MaxComputeUniformComponents=512
    MaxComputeTextureImageUnits=16 MaxComputeImageUniforms=8 MaxComputeAtomicCounters=8
    MaxComputeAtomicCounterBuffers=1 MaxVaryingComponents=60 MaxVertexOutputComponents=64
    MaxGeometryInputComponents=64 MaxGeometryOutputComponents=128 MaxFragmentInputComponents=128
    MaxImageUnits=8 MaxCombinedImageUnitsAndFragmentOutputs=8 MaxCombinedShaderOutputResources=8
    MaxImageSamples=0 MaxVertexImageUniforms=0 MaxTessControlImageUniforms=0
    MaxTessEvaluationImageUniforms=0 MaxGeometryImageUniforms=0 MaxFragmentImageUniforms=8
    MaxCombinedImageUniforms=8 MaxGeometryTextureImageUnits=16 MaxGeometryOutputVertices=256
    MaxGeometryTotalOutputComponents=1024 MaxGeometryUniformComponents=512
    MaxGeometryVaryingComponents=60 MaxTessControlInputComponents=128
    MaxTessControlOutputComponents=128 MaxTessControlTextureImageUnits=16
    MaxTessControlUniformComponents=1024 MaxTessControlTotalOutputComponents=4096
    MaxTessEvaluationInputComponents=128 MaxTessEvaluationOutputComponents=128
    MaxTessEvaluationTextureImageUnits=16 MaxTessEvaluationUniformComponents=1024
    MaxTessPatchComponents=120 MaxPatchVertices=32 MaxTessGenLevel=64 MaxViewports=16
    MaxVertexAtomicCounters=0 MaxTessControlAtomicCounters=0 MaxTessEvaluationAtomicCounters=0
    MaxGeometryAtomicCounters=0 MaxFragmentAtomicCounters=8 MaxCombinedAtomicCounters=8
    MaxAtomicCounterBindings=1 MaxVertexAtomicCounterBuffers=0 MaxTessControlAtomicCounterBuffers=0
    MaxTessEvaluationAtomicCounterBuffers=0 MaxGeometryAtomicCounterBuffers=0
    MaxFragmentAtomicCounterBuffers=0 MaxCombinedAtomicCounterBuffers=1
    MaxAtomicCounterBufferSize=32 MaxTransformFeedbackBuffers=4
    MaxTransformFeedbackInterleavedComponents=64 MaxCullDistances=8
    MaxCombinedClipAndCullDistances=8 MaxSamples=4 MaxMeshOutputVerticesNV=256
    MaxMeshOutputPrimitivesNV=512 MaxMeshWorkGroupSizeX_NV=32 MaxMeshWorkGroupSizeY_NV=1
    MaxMeshWorkGroupSizeZ_NV=1 MaxTaskWorkGroupSizeX_NV=32 MaxTaskWorkGroupSizeY_NV=1
    MaxTaskWorkGroupSizeZ_NV=1 MaxMeshViewCountNV=4 MaxMeshOutputVerticesEXT=256
    MaxMeshOutputPrimitivesEXT=256 MaxMeshWorkGroupSizeX_EXT=128 MaxMeshWorkGroupSizeY_EXT=128
    MaxMeshWorkGroupSizeZ_EXT=128 MaxTaskWorkGroupSizeX_EXT=128 MaxTaskWorkGroupSizeY_EXT=128
    MaxTaskWorkGroupSizeZ_EXT=128 MaxMeshViewCountEXT=4 MaxDualSourceDrawBuffersEXT=1
"""
DEFAULT_LIMITS: Final = {name: int(value) for name, value in re.findall(r"(\w+)=(\S+)", _TABLE)}
# glslang's files of limits list these too. glslc reads past them, and leaves them all on.
_FEATURES: Final = (
    *("nonInductiveForLoops", "whileLoops", "doWhileLoops", "generalUniformIndexing"),
    *("generalAttributeMatrixVectorIndexing", "generalVaryingIndexing", "generalSamplerIndexing"),
    *("generalVariableIndexing", "generalConstantMatrixVectorIndexing"),
)


def parse_limits(text: str, flag: str) -> dict[str, int]:
    """Names and values, with white space between them."""
    limits, words = {}, iter(text.split())
    for name in words:
        if name not in DEFAULT_LIMITS and name not in _FEATURES:
            raise UsageError(f"{flag} error: invalid resource limit: {name}")
        if (value := next(words, None)) is None:
            raise UsageError(f"{flag} error: missing value after limit: {name}")
        if not re.fullmatch(r"[-+]?[0-9]{1,10}", value) or abs(int(value)) >> 31:
            raise UsageError(f"{flag} error: invalid integer: {value}")
        limits[name] = int(value)
    return limits


def configuration(changed: Mapping[str, int]) -> str:
    """A `.conf` file for glslang, which takes a limit that is left out as 0."""
    limits = {**DEFAULT_LIMITS, **changed, **dict.fromkeys(_FEATURES, 1)}
    return "".join(f"{name} {value}\n" for name, value in limits.items())
