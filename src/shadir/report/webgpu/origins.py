"""Which descriptor of the source each WGSL binding stands for.

The passes keep no record. They move bindings by `analysis/binding_rule.py`, and this inverts it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Final

from shadir.analysis import binding_rule
from shadir.analysis.interface import spec_constants_of
from shadir.analysis.resources import DESCRIPTOR_MODES, PUSH_CONSTANTS, Resource, binding_of
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.layouts import Declared
from shadir.ir.shader import Shader
from shadir.ir.values import Variable

_MODES: Final = (*DESCRIPTOR_MODES, spv.StorageClass.PushConstant)


class SourceInterface:
    """What a host saw of a shader before it was legalised."""

    def __init__(self, shader: Shader) -> None:
        layout = Declared().with_lengths(lambda array: array.length)
        self.resources = [Resource.of(v, layout) for v in shader.variables if v.mode in _MODES]
        self.spec_constants = spec_constants_of(shader)


@dataclass(frozen=True)
class BindingOrigin:
    """`element` counts through an array of arrays as through one."""

    resource: Resource
    element: int | None = None


class OriginFinder:
    """`settings` are the options that the passes were given."""

    def __init__(self, source: SourceInterface, settings: Mapping[str, Any]) -> None:
        self._sampler_shift = settings.get("sampler_shift", binding_rule.SAMPLER_SHIFT)
        self._compare_shift = settings.get("compare_shift", binding_rule.COMPARE_SHIFT)
        self._stride = settings.get("element_stride", binding_rule.ELEMENT_STRIDE)
        self._draw_place = settings.get("draw_parameters", binding_rule.DRAW_PARAMETERS)
        self._pushed = [each for each in source.resources if each.key == PUSH_CONSTANTS]
        self._arrays = [each for each in source.resources if each.shape]
        self._singles: dict[tuple[int, int], list[Resource]] = {}
        for each in source.resources:
            if not each.shape:
                self._singles.setdefault(each.key, []).append(each)

    def find(self, variable: Variable, is_compared: bool) -> BindingOrigin | None:
        """None for the block of draw parameters, which stands for no descriptor."""
        group, binding = binding_of(variable)
        is_sampler = variable.data_type is types.SAMPLER
        for twin in (0, self._compare_shift) if is_compared else (0,):
            for shift in (0, self._sampler_shift) if is_sampler else (0,):
                found = [
                    each
                    for each in self._at(group, binding - twin - shift)
                    if _has_part(each.resource, variable, bool(shift))
                ]
                if found:
                    return max(found, key=lambda each: each.resource.variable is variable)
        if self._draw_place.split(".") == [str(group), str(binding)] or not self._pushed:
            return None
        return BindingOrigin(max(self._pushed, key=lambda each: each.variable is variable))

    def _at(self, group: int, binding: int) -> Iterator[BindingOrigin]:
        yield from map(BindingOrigin, self._singles.get((group, binding), []))
        for array in self._arrays:
            element, rest = divmod(binding - array.binding, self._stride)
            is_inside = element >= 0 and (array.count is None or element < array.count)
            if array.set == group and is_inside and not rest:
                yield BindingOrigin(array, element)


def _has_part(resource: Resource, variable: Variable, is_shifted: bool) -> bool:
    if variable.data_type is types.SAMPLER:
        return resource.has_sampler and (is_shifted or resource.image is None)
    is_texture = variable.mode == spv.StorageClass.UniformConstant
    return resource.image is not None if is_texture else resource.is_block
