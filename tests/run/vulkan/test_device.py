"""What a device lacks, or cannot hold, is refused."""

from functools import partial

import numpy as np
import pytest
import vulkan as vk
from support import validation
from support.ir import parse
from support.judges import LAVAPIPE, VALIDATION, assemble, require
from support.running import program

import shadir
from shadir.run import prepare
from shadir.run.vulkan import adapter as adapters
from shadir.run.vulkan import engine as engines
from shadir.run.vulkan.device import shared_device

OUT = "layout(binding = 0) buffer Out { uint v[]; };"
ONE = np.ones(1, np.uint32)


@pytest.fixture(autouse=True)
def adapter():
    require(LAVAPIPE)
    return adapters.shared_adapter()


def run(source, resources=None, groups=1, extensions="", push=None, **options):
    out = np.zeros(4, np.uint32)
    ready = program(f"{OUT}\n{source}", "comp", extensions, engine="vulkan", **options)
    ready.dispatch(groups, {0: out, **(resources or {})}, push=push)
    return out.tolist()


def test_the_validation_layer_is_listening(adapter, capfd):
    require(VALIDATION)
    device = shared_device(adapter, frozenset()).handle
    pool = vk.vkCreateDescriptorPool(device, vk.VkDescriptorPoolCreateInfo(maxSets=0), None)
    vk.vkDestroyDescriptorPool(device, pool, None)
    assert "VUID-VkDescriptorPoolCreateInfo" in "".join(
        validation.complaints(capfd.readouterr().out)
    )


def test_a_set_past_the_last(adapter):
    source = "layout(set = {}, binding = 0) buffer B {{ uint n; }}; void main() {{ v[0] = n; }}"
    sets = adapter.limits["maxBoundDescriptorSets"]
    assert run(source.format(sets - 1), {"B": ONE})[0] == 1
    for number in sets, 40:
        with pytest.raises(shadir.UsageError, match=f"set {number}, .*maxBoundDescriptorSets"):
            run(source.format(number), {"B": ONE})


def reading(declaration, expression):
    return f"layout(binding = 1) {declaration}; void main() {{ v[0] = uint({expression}); }}"


def texture(kind, place, *shape):
    source = reading(f"uniform usampler{kind} t", f"texelFetch(t, {place}).x")
    return {"source": source, "resources": {1: np.ones(shape, np.uint8)}}


LONG = (1 << 16) + 1
PAST_THE_DEVICE = {
    "maxComputeWorkGroupCount": {"source": "void main() {}", "groups": (1, 1 << 20)},
    "maxComputeWorkGroupSize": {
        "source": "layout(local_size_x_id = 0) in; void main() {}",
        "spec": {0: 4096},
    },
    "maxComputeWorkGroupInvocations": {
        "source": "layout(local_size_x = 64, local_size_y = 64) in; void main() {}"
    },
    "maxComputeSharedMemorySize": {
        "source": "layout(constant_id = 0) const int N = 1; shared uint s[N];"
        "void main() { s[v[1]] = 1; v[0] = s[0]; }",
        "spec": {0: 1 << 18},
    },
    "maxPushConstantsSize": {
        "source": "layout(push_constant) uniform P { uint p[2048]; }; void main() { v[0] = p[0]; }",
        "push": bytes(8192),
    },
    "maxUniformBufferRange": {
        "source": reading(f"uniform U {{ uvec4 u[{LONG}]; }}", "u[0].x"),
        "resources": {1: bytes(16 * LONG)},
    },
    "maxImageDimension1D": texture("1D", "0, 0", LONG),
    "maxImageDimension2D": texture("2D", "ivec2(0), 0", LONG, 1),
    "maxImageDimension3D": texture("3D", "ivec3(0), 0", LONG, 1, 1),
    "maxImageArrayLayers": texture("2DArray", "ivec3(0), 0", LONG, 1, 1),
}


@pytest.mark.parametrize("limit", PAST_THE_DEVICE)
def test_past_a_limit(limit):
    with pytest.raises(shadir.UsageError, match=rf"this device takes at most .* \({limit}\)"):
        run(**PAST_THE_DEVICE[limit])


TWO_BUFFERS = {"source": reading("buffer B { uint n; }", "n"), "resources": {1: ONE}}
# With how much each needs. Lavapipe's own limits are too large to reach in a test.
NEEDS = {
    "maxStorageBufferRange": (16, TWO_BUFFERS),
    "maxMemoryAllocationSize": (16, TWO_BUFFERS),
    "maxPerStageDescriptorStorageBuffers": (2, TWO_BUFFERS),
    "maxDescriptorSetStorageBuffers": (2, TWO_BUFFERS),
    "maxPerStageResources": (2, TWO_BUFFERS),
    "maxPerStageDescriptorSamplers": (1, texture("1D", "0, 0", 2)),
    "maxTexelBufferElements": (9, texture("Buffer", "0", 9)),
}


@pytest.mark.parametrize("limit", NEEDS)
def test_at_and_past_a_lower_limit(adapter, monkeypatch, limit):
    needed, call = NEEDS[limit]
    monkeypatch.setitem(adapter.limits, limit, needed)
    assert run(**call)[0] == 1
    monkeypatch.setitem(adapter.limits, limit, needed - 1)
    with pytest.raises(shadir.UsageError, match=limit):
        run(**call)


def test_an_array_may_be_longer_than_its_uniform_block(adapter):
    long = np.ones(adapter.limits["maxUniformBufferRange"], np.uint32)
    assert run(reading("uniform U { uint u; }", "u"), {1: long})[0] == 1


def test_a_format_that_cannot_be_filtered(monkeypatch):
    offered = vk.VkFormatProperties(optimalTilingFeatures=vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT)
    monkeypatch.setattr(vk, "vkGetPhysicalDeviceFormatProperties", lambda *_: offered)
    ones = {1: np.ones((2, 2), np.float32)}
    assert run(reading("uniform sampler2D t", "texelFetch(t, ivec2(0), 0).x"), ones)[0] == 1
    with pytest.raises(shadir.UnsupportedError, match=r"R32_SFLOAT lacks .*FILTER_LINEAR"):
        run(reading("uniform sampler2D t", "textureLod(t, vec2(0), 0).x"), ones)


# Each leaves 1 in `v[0]`, and needs an extension of GLSL and one of Vulkan.
EXTENDED = {
    "VK_KHR_shader_clock": (
        "void main() { v[0] = uint(clock2x32ARB() != uvec2(0) && clockRealtime2x32EXT().x != 1); }",
        "ARB_shader_clock EXT_shader_realtime_clock",
    ),
    "VK_EXT_shader_atomic_float": (
        "shared float f; void main() { f = 0; atomicAdd(f, 1); v[0] = uint(f); }",
        "EXT_shader_atomic_float",
    ),
    "VK_KHR_shader_subgroup_rotate": (
        "void main() { v[0] = subgroupRotate(v[1] + 1, 0); }",
        "KHR_shader_subgroup_rotate",
    ),
}


@pytest.mark.parametrize("extension", EXTENDED)
def test_an_extension_is_enabled_or_refused(adapter, monkeypatch, extension):
    (source, glsl_extensions), enabled = EXTENDED[extension], []
    monkeypatch.setattr(
        engines, "shared_device", lambda *key: enabled.extend(key[1]) or shared_device(*key)
    )
    assert run(source, extensions=glsl_extensions)[0] == 1
    assert enabled == [extension]
    monkeypatch.setattr(adapter, "extensions", adapter.extensions - {extension})
    with pytest.raises(shadir.UnsupportedError, match="this device does not support"):
        run(source, extensions=glsl_extensions)


@pytest.mark.parametrize(
    ("head", "modes", "message"),
    [
        ("capability Shader, Linkage", "", "Vulkan does not have the capability Linkage"),
        ("capability Shader, TileShadingQCOM", "", "TileShadingQCOM, which needs tileShading"),
        (
            "capability Shader, DenormPreserve",
            ", DenormPreserve(32)",
            "shaderDenormPreserveFloat32",
        ),
    ],
)
def test_what_the_device_lacks_is_named(adapter, monkeypatch, head, modes, message):
    monkeypatch.setitem(adapter.limits, "shaderDenormPreserveFloat16", True)
    monkeypatch.setitem(adapter.limits, "shaderDenormPreserveFloat32", False)
    shader = parse(
        f"{head}\nentry GLCompute @main () [LocalSize(1, 1, 1){modes}]\nfunc @main() {{}}"
    )
    with pytest.raises(shadir.UnsupportedError, match=message):
        prepare(shader, engine="vulkan")


def test_cooperative_matrices_have_the_shapes_of_the_device():
    source = """
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const int N = 1;
        layout(binding = 1) buffer M { uint m[]; };
        void main() {
            coopmat<uint, gl_ScopeSubgroup, N, N, gl_MatrixUseAccumulator> sum;
            sum = coopmat<uint, gl_ScopeSubgroup, N, N, gl_MatrixUseAccumulator>(7);
            coopMatStore(sum, m, 0, N, gl_CooperativeMatrixLayoutRowMajor);
        }"""
    stored, extensions = np.zeros(256, "u4"), "KHR_cooperative_matrix KHR_memory_scope_semantics"
    call = partial(run, source, {1: stored}, extensions=extensions, subgroup_size=8)
    call(spec={0: 8, 1: 8})
    assert stored.tolist() == [7] * 64 + [0] * 192
    with pytest.raises(shadir.UnsupportedError, match="no 16x16 cooperative matrix of i32"):
        call(spec={0: 8, 1: 16})
    with pytest.raises(shadir.UsageError, match="whole subgroups of 8"):
        call(spec={0: 4, 1: 8})


def test_an_untyped_buffer_is_refused():
    data = assemble("""
        OpCapability Shader OpCapability UntypedPointersKHR OpExtension "SPV_KHR_untyped_pointers"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %b OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %B Block OpMemberDecorate %B 0 Offset 0
        OpDecorate %b DescriptorSet 0 OpDecorate %b Binding 0
        %void = OpTypeVoid %signature = OpTypeFunction %void %uint = OpTypeInt 32 0
        %one = OpConstant %uint 1 %B = OpTypeStruct %uint
        %pointer = OpTypeUntypedPointerKHR StorageBuffer
        %b = OpUntypedVariableKHR %pointer StorageBuffer %B
        %main = OpFunction %void None %signature %entry = OpLabel
        OpStore %b %one OpReturn OpFunctionEnd""")
    with pytest.raises(shadir.UnsupportedError, match="cannot bind untyped variables"):
        prepare(shadir.load(data), engine="vulkan")


def test_robust_access_is_obeyed_or_refused(adapter, monkeypatch):
    source = reading("buffer B { uint n[]; }", "n[v[1] + 100] + 5")
    assert run(source, {1: ONE}, robust=True)[0] == 5
    monkeypatch.setattr(adapter, "extensions", adapter.extensions - {"VK_EXT_robustness2"})
    with pytest.raises(shadir.UnsupportedError, match="robust access"):
        run(source, {1: ONE}, robust=True)


def test_a_portability_driver_is_asked_for_and_its_subset_enabled(adapter, monkeypatch):
    made, create = [], vk.vkCreateInstance
    monkeypatch.setattr(vk, "vkCreateInstance", lambda *info: made.append(info[0]) or create(*info))
    adapters.Adapter()
    (info,) = made
    assert info.flags == vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR
    assert vk.ffi.string(info.ppEnabledExtensionNames[0]) == b"VK_KHR_portability_enumeration"

    # Lavapipe is conformant, so it refuses the extension.
    monkeypatch.setattr(adapter, "extensions", adapter.extensions | {adapters.PORTABILITY_SUBSET})
    with pytest.raises(shadir.Error, match="VkErrorExtensionNotPresent"):
        run("void main() {}")
