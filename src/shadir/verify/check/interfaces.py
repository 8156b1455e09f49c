"""Compares the interfaces of two entry points: resources, inputs, outputs and execution modes.

B may require less than A. Only running can show whether it still needed what it dropped.
"""

from __future__ import annotations

from dataclasses import replace

from shadir.analysis.interface import Interface, mode_operand
from shadir.analysis.ports import Port
from shadir.analysis.resources import Resource
from shadir.analysis.spec_constants import default_bits, spec_id
from shadir.grammar import name_of, spv
from shadir.ir import decorations
from shadir.ir.decorations import Decoration
from shadir.ir.shader import Shader
from shadir.ir.types import U32, ArrayType
from shadir.run.layout import host_dtype, layouts_of, size_of
from shadir.verify.check.verdict import Verdict

Deco = spv.Decoration
# The workgroup size has several spellings, and is compared by its value.
_SIZE_MODES = (spv.ExecutionMode.LocalSize, spv.ExecutionMode.LocalSizeId)
_PORT_DECORATIONS = (
    *(Deco.Flat, Deco.NoPerspective, Deco.Centroid, Deco.Sample, Deco.Invariant),
    *(Deco.PerPrimitiveEXT, Deco.PerVertexKHR, Deco.PerViewNV),
    *(Deco.Stream, Deco.XfbBuffer, Deco.XfbStride, Deco.Offset),
)


def compare_requirements(a: Shader, b: Shader, verdict: Verdict) -> None:
    if b.version > a.version:
        verdict.notes.append(f"B needs SPIR-V {b.version >> 16}.{b.version >> 8 & 0xFF}")
    added = [name_of(spv.Capability, each) for each in b.capabilities if each not in a.capabilities]
    added += [each for each in b.extensions if each not in a.extensions]
    if added:
        verdict.notes.append(f"only B declares {', '.join(added)}")


def compare_interfaces(a: Interface, b: Interface, verdict: Verdict) -> None:
    _compare_modes(a, b, verdict)
    _compare_resources(a, b, verdict)
    _compare_ports("input", a.inputs, b.inputs, verdict)
    _compare_ports("output", a.outputs, b.outputs, verdict)
    _compare_spec_constants(a, b, verdict)


def _differ(verdict: Verdict, what: str, in_a: object, in_b: object) -> None:
    if in_a != in_b:
        verdict.differences.append(f"{what} is {in_a} in A and {in_b} in B")


def _compare_modes(a: Interface, b: Interface, verdict: Verdict) -> None:
    _differ(verdict, "the workgroup size", a.local_size, b.local_size)
    for mode in a.modes | b.modes:
        if mode not in _SIZE_MODES:
            what = f"the execution mode {name_of(spv.ExecutionMode, mode)}"
            _differ(verdict, what, _mode_text(a, mode), _mode_text(b, mode))


def _mode_text(interface: Interface, mode: int) -> str:
    """A float control is declared once for each width."""
    declared = interface.entry.function.execution_modes
    settings = sorted(
        each.words + tuple(mode_operand(interface.constants, value) for value in each.ids)
        for each in declared
        if each.kind == mode
    )
    if not settings:
        return "absent"
    return " ".join(str(word) for each in settings for word in each) or "set"


def _compare_resources(a: Interface, b: Interface, verdict: Verdict) -> None:
    for resource in b.resources:
        originals = [each for each in a.resources if each.key == resource.key]
        if not originals:
            report = verdict.differences if resource.used else verdict.notes
            report.append(f"only B has the {resource.label}")
        elif resource.used and not any(each.used for each in originals):
            verdict.differences.append(f"only B uses the {resource.label}")
        elif resource.used:
            problems = [_incompatibility(original, resource, a, b) for original in originals]
            if all(problems):
                verdict.differences.append(f"the {originals[0].label} {problems[0]}")
    kept = {resource.key for resource in b.resources}
    verdict.notes += [f"B drops the {each.label}" for each in a.resources if each.key not in kept]


def _incompatibility(a: Resource, b: Resource, in_a: Interface, in_b: Interface) -> str:
    """Why B cannot use what the host binds for A, if so."""
    if a.kind != b.kind:
        return f"becomes a {b.kind}"
    if a.count and (b.count is None or b.count > a.count):
        return f"has {a.count} descriptors in A and {b.count or 'any number'} in B"
    if a.image is not b.image or a.has_sampler != b.has_sampler:
        return "has another image type in B"
    kind = Deco.InputAttachmentIndex
    if _describe(a.variable.decorations, kind) != _describe(b.variable.decorations, kind):
        return "is another input attachment in B"
    if a.is_block and not _is_raw(b):
        old, new = _scalars(in_a, a), _scalars(in_b, b)
        if (moved := new - old) and not _covers_with_words(new, old, b.tail is not None):
            return f"has another layout in B, with a member at byte {min(moved)[0]}"
    return ""


def _covers_with_words(new: set[tuple[int, int]], old: set[tuple[int, int]], is_open: bool) -> bool:
    """Whether B only pads A's scalars or keeps them in words, as `lower-buffer-layouts` does."""
    last, last_word = max(old, default=(0, 0))[0], max(new)[0]
    lost = [offset for offset, _ in old - new if offset <= last_word or not is_open]
    only_words = all(size == 4 and (is_open or at // 16 <= last // 16) for at, size in new - old)
    return only_words and all((offset - offset % 4, 4) in new for offset in lost)


def _is_raw(block: Resource) -> bool:
    """Whether it is one array of words, which fits any layout; `lower-io` leaves such blocks."""
    array = block.type.element_type(0) if block.type.length == 1 else None
    if not isinstance(array, ArrayType):
        return False
    return array.element.scalar is U32 and array.stride == 4 * array.element.components


def _scalars(interface: Interface, block: Resource) -> set[tuple[int, int]]:
    """The offset and size of each scalar. Two elements of a runtime array show its stride."""
    offsets, codes = layouts_of(interface).scalars(block, 2)
    sizes = {code: size_of(code) for code in set(codes.tolist())}
    return set(zip(offsets.tolist(), map(sizes.__getitem__, codes.tolist()), strict=True))


def _compare_ports(side: str, a: dict[str, Port], b: dict[str, Port], verdict: Verdict) -> None:
    for key, port in (b | a).items():
        label = port_label(side, port)
        # Built-ins need no match in the neighbouring stage, and payloads have none.
        matched = port.key.startswith(("location", "patch"))
        if key not in b:
            binding = side == "output" and matched
            (verdict.differences if binding else verdict.notes).append(f"B drops the {label}")
        elif key not in a:
            binding = matched or (side == "output" and port.used)
            (verdict.differences if binding else verdict.notes).append(f"only B has the {label}")
        elif side == "input" and _is_shortened(a[key], b[key]):
            verdict.notes.append(f"B drops the end of the {label}")
        else:
            _differ(verdict, f"the {label}", _port_text(a[key]), _port_text(b[key]))


def _is_shortened(a: Port, b: Port) -> bool:
    if a.shape == b.shape or len(a.shape) != len(b.shape) or a.shape[1:] != b.shape[1:]:
        return False
    return b.shape < a.shape and _port_text(a) == _port_text(replace(b, shape=a.shape))


def port_label(side: str, port: Port) -> str:
    return f"{side} '{port.name}' ({port.key})" if port.name else f"{side} {port.key}"


def _port_text(port: Port) -> str:
    shape = "".join(f"[{length}]" for length in port.shape)
    return " ".join(
        [*_describe(port.decorations, *_PORT_DECORATIONS), f"{host_dtype(port.scalar)}{shape}"]
    )


def _describe(present: tuple[Decoration, ...], *kinds: int) -> list[str]:
    found = [each for kind in kinds if (each := decorations.find(present, kind)) is not None]
    return [name_of(Deco, each.kind) + "".join(f"={n}" for n in each.words) for each in found]


def _compare_spec_constants(a: Interface, b: Interface, verdict: Verdict) -> None:
    in_a, in_b = _spec_defaults(a), _spec_defaults(b)
    for number in in_a | in_b:
        what = f"specialisation constant {number}"
        if number not in in_b:
            verdict.notes.append(f"B drops {what}")
        elif number not in in_a:
            verdict.differences.append(f"only B has {what}")
        elif changed := in_b[number] - in_a[number]:
            _differ(verdict, what, " or ".join(sorted(in_a[number])), min(changed))


def _spec_defaults(interface: Interface) -> dict[int, set[str]]:
    """Several constants may share an id, each with its own default, and B may drop some."""
    defaults: dict[int, set[str]] = {}
    for value in interface.entry.function.shader.declarations:
        if (number := spec_id(value)) is not None:
            text = f"{host_dtype(value.type)} {default_bits(value):#x}"
            defaults.setdefault(number, set()).add(text)
    return defaults
