"""Which extensions a shader needs of a device, by Vulkan's rules for SPIR-V."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from shadir.analysis.interface import Interface
from shadir.errors import UnsupportedError
from shadir.grammar import name_of, spv
from shadir.ir import ops, types
from shadir.ir.instructions import Instr
from shadir.ir.op import ATOMIC
from shadir.ir.shader import Shader
from shadir.ir.types import PointerType
from shadir.run.vulkan.adapter import CORE, PORTABILITY_SUBSET, Adapter
from shadir.run.vulkan.registry import CAPABILITIES, DEPENDENCIES, SPIRV_EXTENSIONS

# An extension, and a feature of it.
Way = tuple[str, str]
# What is needed, and the ways in which a device may have it.
Need = tuple[str, list[Way]]

Mode = spv.ExecutionMode

_FLOAT_CONTROLS: Final = (
    *(Mode.DenormPreserve, Mode.DenormFlushToZero, Mode.SignedZeroInfNanPreserve),
    *(Mode.RoundingModeRTE, Mode.RoundingModeRTZ),
)
_ATOMIC_PLACES: Final = {spv.StorageClass.Workgroup: "Shared", spv.StorageClass.Image: "Image"}
_FLOAT_ATOMICS: Final = {
    ops.ATOMIC_FADD: "AtomicAdd",
    ops.ATOMIC_FMIN: "AtomicMinMax",
    ops.ATOMIC_FMAX: "AtomicMinMax",
}
# Without these, an access out of bounds may read or write anything inside its resource.
_ROBUSTNESS: Final = ("robustBufferAccess2", "robustImageAccess2")
# The two say the same, but a device cannot enable the first beside Vulkan's own buffer addresses.
_PROMOTED: Final = {"SPV_EXT_physical_storage_buffer": "SPV_KHR_physical_storage_buffer"}


def extensions_for(adapter: Adapter, interface: Interface, robust: bool) -> frozenset[str]:
    """Those to enable, with all their features. What the device lacks is refused."""
    needs = [*_declared(interface), *_in_code(interface)]
    if robust:
        needs += [("robust access", [("VK_EXT_robustness2", each)]) for each in _ROBUSTNESS]
    chosen = adapter.extensions & {PORTABILITY_SUBSET}
    for what, ways in needs:
        if not ways:
            raise UnsupportedError(f"Vulkan does not have {what}")
        extension = next((way[0] for way in ways if adapter.supports(*way)), None)
        if extension is None:
            lacked = " or ".join(feature or extension for extension, feature in ways)
            raise UnsupportedError(f"this device does not support {what}, which needs {lacked}")
        chosen |= {extension, *DEPENDENCIES.get(extension, ())}
    return frozenset(chosen - {CORE})


def spirv_extensions(shader: Shader) -> list[str]:
    """As the driver is told them."""
    return list(dict.fromkeys(_PROMOTED.get(name, name) for name in shader.extensions))


def _declared(interface: Interface) -> Iterator[Need]:
    function = interface.entry.function
    for capability in function.shader.capabilities:
        name = name_of(spv.Capability, capability)
        yield f"the capability {name}", CAPABILITIES.get(name, [])
    for name in spirv_extensions(function.shader):
        yield f"the extension {name!r}", SPIRV_EXTENSIONS.get(name, [])
    for mode in function.execution_modes:
        if mode.kind in _FLOAT_CONTROLS:
            name, width = name_of(Mode, mode.kind), mode.words[0]
            yield f"{name} for {width} bits", [(CORE, f"shader{name}Float{width}")]


def _in_code(interface: Interface) -> Iterator[Need]:
    """One capability stands for several features, of which the instructions tell which."""
    found: dict[Way, str] = {}
    for instr in interface.instructions():
        if instr.op.traits & ATOMIC and (way := _for_atomic(instr)):
            found[way] = instr.op.name
        elif instr.op.opcode == spv.Op.ReadClockKHR and not instr.op.extended_set:
            scope = name_of(spv.Scope, interface.constants.integer(instr.operands[0]))
            found["VK_KHR_shader_clock", f"shader{scope}Clock"] = "this clock"
    return ((what, [way]) for way, what in found.items())


def _for_atomic(instr: Instr) -> Way | None:
    pointer = instr.operands[0].type
    if not isinstance(pointer, PointerType):
        return None
    type, place = pointer.pointee, _ATOMIC_PLACES.get(pointer.mode, "Buffer")
    if type.kind == types.FLOAT_KIND:
        kind = _FLOAT_ATOMICS.get(instr.op, "Atomics")
        is_second = type.width == 16 or kind == "AtomicMinMax"
        return (
            f"VK_EXT_shader_atomic_float{'2' * is_second}",
            f"shader{place}Float{type.width}{kind}",
        )
    if type.kind == types.INT_KIND and type.width == 64:
        extension = "VK_EXT_shader_image_atomic_int64" if place == "Image" else CORE
        return extension, f"shader{place}Int64Atomics"
    return None
