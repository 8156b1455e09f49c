"""Capability trimming: spirv-opt's `--trim-capabilities`. NIR and LLVM have no counterpart.

Unneeded capabilities go. Only those whose every use we know are candidates, and none is ever added:
one that is not needed stays if it implies one that is. An extension goes with the last of its
capabilities, or once the module's version has taken it in. A module keeps them all if it has a
capability or an extended instruction set that we do not know.

With `everything=false`, as in `-O`, and in a library for linking, the candidates are only those
that optimising commonly frees: widths of numbers, queries, interpolation and derivative control.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import names, spv
from shadir.ir.shader import Shader
from shadir.passes.manager.registry import PASSES

_COMMONLY_FREED: Final = frozenset(
    [
        spv.Capability.Float16,
        spv.Capability.Float64,
        spv.Capability.Int8,
        spv.Capability.Int16,
        spv.Capability.Int64,
        spv.Capability.InterpolationFunction,
        spv.Capability.ImageQuery,
        spv.Capability.DerivativeControl,
    ]
)

# The minor version of SPIR-V that took each extension in.
_CORE_SINCE: Final = {
    "SPV_KHR_storage_buffer_storage_class": 3,
    "SPV_KHR_16bit_storage": 3,
    "SPV_KHR_variable_pointers": 3,
    "SPV_KHR_float_controls": 4,
    "SPV_KHR_no_integer_wrap_decoration": 4,
    "SPV_KHR_8bit_storage": 5,
    "SPV_EXT_descriptor_indexing": 5,
    "SPV_KHR_vulkan_memory_model": 5,
    "SPV_KHR_terminate_invocation": 6,
}


@PASSES.module_pass(
    "trim-capabilities",
    "Remove capabilities and extensions that nothing needs",
    options={"everything": True},
    keeps=[DOMINANCE],
)
def trim_capabilities(shader: Shader, everything: bool) -> bool:
    count = len(shader.capabilities) + len(shader.extensions)
    everything = everything and spv.Capability.Linkage not in shader.capabilities
    if everything or not _COMMONLY_FREED.isdisjoint(shader.capabilities):
        _trim_unneeded(shader, everything)
    if shader.extensions:
        minor = shader.version >> 8 & 0xFF
        distinct = dict.fromkeys(shader.extensions)
        shader.extensions = [name for name in distinct if minor < _CORE_SINCE.get(name, 0xFF)]
    return len(shader.capabilities) + len(shader.extensions) < count


def _trim_unneeded(shader: Shader, everything: bool) -> None:
    # Late, since their tables take time to load and most shaders have no candidate.
    from shadir.analysis.features import Features
    from shadir.passes.opt.module.capability_needs import UNDERSTOOD, CapabilityNeeds

    declared, features = shader.capabilities, Features(shader)
    if not features.complete or any(each not in names(spv.Capability) for each in declared):
        return
    candidates = UNDERSTOOD if everything else _COMMONLY_FREED
    needs = CapabilityNeeds(shader, features)
    needed = [each for each in _implied(declared) if each in needs.each or each not in candidates]
    kept = [each for each in declared if each in needed]
    for choice in [[each] for each in needed] + needs.one_of:
        if not _provides(kept, choice):
            providers = [each for each in declared if each in choice]
            providers += [each for each in declared if _provides([each], choice)]
            kept += providers[:1]
    shader.capabilities = [each for each in declared if each in kept]
    if everything:
        _trim_extensions(shader, features.used, candidates)


def _trim_extensions(shader: Shader, used: dict[str, set[int]], candidates: frozenset[int]) -> None:
    wanted = _extensions("Capability", _implied(shader.capabilities))
    for kind, numbers in used.items():
        for number in sorted(numbers):
            # Any one of them will do.
            choice = _extensions(kind, [number]).intersection(shader.extensions)
            if wanted.isdisjoint(choice):
                wanted |= choice
    unwanted = _extensions("Capability", list(candidates)) - wanted
    shader.extensions = [name for name in shader.extensions if name not in unwanted]


def _provides(capabilities: list[int], choice: list[int]) -> bool:
    return any(each in choice for each in _implied(capabilities))


def _implied(capabilities: list[int]) -> list[int]:
    """These, and all that they declare implicitly."""
    from shadir.grammar.requirements import CAPABILITIES

    found = capabilities.copy()
    for capability in found:
        implied = CAPABILITIES["Capability"].get(capability, ())
        found.extend([each for each in implied if each not in found])
    return found


def _extensions(kind: str, numbers: list[int]) -> set[str]:
    from shadir.grammar.requirements import EXTENSIONS

    return {name for number in numbers for name in EXTENSIONS.get(kind, {}).get(number, ())}
