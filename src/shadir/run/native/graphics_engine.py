"""Runs a shader that has images, or a fragment shader, as a compute shader on buffers alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface, describe
from shadir.codegen.cpu import subgroups
from shadir.driver import faults_as_errors
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.edit.clone import clone_shader
from shadir.ir.limits import compiling
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.passes.backend.graphics import derivatives, fragments
from shadir.passes.backend.graphics.buffers import Buffers
from shadir.passes.backend.graphics.fragments import Feed, FragmentLowering, given_form
from shadir.passes.backend.graphics.images import ImageLowering, written_images
from shadir.passes.backend.internalize import isolated
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.passes.manager.runner import Pipeline
from shadir.run.inputs import Array, Inputs
from shadir.run.layout import host_dtype, layouts_of
from shadir.run.native.descriptors import Binding, Descriptors, has_handles, stand_ins
from shadir.run.native.engine import NativeEngine, Settings
from shadir.run.observations import Observations, Observed
from shadir.run.preconditions import check_sizes
from shadir.run.screen import fragment_count, is_interpolated

Model = spv.ExecutionModel

_TO_FIND_HANDLES: Final = (
    "inline-functions,lower-global-vars-to-local,lower-vars-to-ssa,legalize,copy-prop,dce"
)
_QUAD: Final = 4
_SMALLEST_GROUP: Final = 64
_KEPT_VARIANTS: Final = 16


def _ops(interface: Interface) -> set[Op]:
    return {instr.op for function in interface.functions for instr in function.instructions()}


def has_graphics(interface: Interface) -> bool:
    if interface.model != Model.GLCompute:
        return interface.model == Model.Fragment
    return has_handles(interface) or not _ops(interface).isdisjoint(derivatives.EXPANSIONS)


def _sees_subgroups(interface: Interface) -> bool:
    is_told = any(key.startswith("Subgroup") for key in interface.inputs)
    return is_told or any(map(subgroups.handles, _ops(interface)))


class GraphicsEngine:
    """Compiles at the first call, and again when formats, samplers or the inputs given change."""

    def __init__(self, interface: Interface, spec: Mapping[int, int], settings: Settings) -> None:
        check_sizes(interface, settings.subgroup_size)
        if not _sees_subgroups(interface):
            settings = replace(settings, subgroup_size=settings.target.vector_bits // 32)
        elif settings.subgroup_size < _QUAD:
            raise UnsupportedError("the native engine cannot run quads in smaller subgroups")
        self.settings, self._group_size = settings, max(settings.subgroup_size, _SMALLEST_GROUP)
        if spv.ExecutionMode.DerivativeGroupQuadsKHR in interface.modes:
            raise UnsupportedError("the native engine cannot run DerivativeGroupQuadsKHR")
        with compiling(), faults_as_errors():
            self._shader = isolated(interface.entry, spec)
            Pipeline(parse_pass_list(_TO_FIND_HANDLES)).run(self._shader)
            self._interface = describe(self._shader, self._shader.entry_points[0], spec)
            self._written = written_images(self._shader)
        self._spec, self._is_fragment = spec, interface.model == Model.Fragment
        self._image_set = max([-1, *(each.key[0] for each in interface.resources)]) + 1
        self._stage_set = self._image_set + 1
        self._compiled = lru_cache(_KEPT_VARIANTS)(self._compile)

    def example(self) -> Interface:
        """The compute shader for a plain call: a draw, with float textures of four channels."""
        bound = Descriptors(self._interface, stand_ins(self._interface), set())
        return self._lowered(
            bound.bindings, Feed(True, (), self._group_size) if self._is_fragment else None
        )

    def _lowered(self, bindings: tuple[Binding, ...], feed: Feed | None) -> Interface:
        with compiling(), faults_as_errors():
            shader, stage = clone_shader(self._shader), None
            interface = describe(shader, shader.entry_points[0], self._spec)
            if feed is not None:
                stage = FragmentLowering(shader, interface, feed, Buffers(shader, self._stage_set))
            texels, pixel = Buffers(shader, self._image_set), stage.pixel if stage else None
            ImageLowering(shader, layouts_of(interface), bindings, texels, pixel).run()
            derivatives.lower_derivatives(shader)
            if stage is not None:
                stage.run()
            Pipeline(parse_pass_list("dce,remove-dead-variables")).run(shader)
            _refuse_other_uses(shader)
            return describe(shader, shader.entry_points[0], self._spec)

    def _compile(self, bindings: tuple[Binding, ...], feed: Feed | None) -> NativeEngine:
        return NativeEngine(self._lowered(bindings, feed), self._spec, self.settings)

    def run(self, inputs: Inputs) -> Observations:
        bound = Descriptors(self._interface, inputs, self._written)
        plain = replace(
            inputs, buffers=dict(inputs.buffers), images={}, samplers={}, stage={}, screen=None
        )
        plain.buffers |= {(self._image_set, n, 0): each for n, each in bound.buffers.items()}
        if self._is_fragment:
            seen = self._shade(inputs, plain, bound.bindings)
        else:
            seen = self._compiled(bound.bindings, None).run(plain)
        for slot in seen.buffers.keys() - inputs.buffers.keys():
            # What is not aligned well enough for the shader's atomics was changed in a copy.
            if (final := seen.buffers.pop(slot).values) is not plain.buffers[slot]:
                plain.buffers[slot][:] = final
        seen.images = bound.observe()
        return seen

    def _shade(self, inputs: Inputs, plain: Inputs, bindings: tuple[Binding, ...]) -> Observations:
        width, height = inputs.screen or (inputs.groups[0], 1)
        shape = (height, width) if inputs.screen else (width,)
        ports, given = self._interface.outputs, self._given(inputs)
        discarded = np.zeros(shape, bool)
        outputs = {
            key: np.zeros(shape + port.shape, host_dtype(port.scalar))
            for key, port in ports.items()
        }
        arrays = [
            np.array([width, height], np.uint32),
            discarded,
            *given.values(),
            *outputs.values(),
        ]
        plain.buffers |= {
            (self._stage_set, n, 0): a.ravel().view(np.uint8) for n, a in enumerate(arrays)
        }
        lanes = fragment_count(width, 1) if inputs.screen else width
        plain.groups = -(-lanes // self._group_size), -(-height // 2), 1
        rows = tuple((key, len(each) > 1) for key, each in given.items())
        seen = self._compiled(
            bindings, Feed(inputs.screen is not None, rows, self._group_size)
        ).run(plain)
        seen.discarded = discarded
        for key, values in outputs.items():
            undefined = np.zeros(values.shape, bool)
            undefined[discarded if ports[key].used or ports[key].variable.initializer else ...] = (
                True
            )
            seen.outputs[key] = Observed(values, undefined)
        return seen

    def _given(self, inputs: Inputs) -> dict[str, Array]:
        """The inputs that the host gives, each with one row or with one for every fragment."""
        ports, given = self._interface.inputs, {}
        for key, rows in inputs.stage.items():
            if key in ports or key in fragments.ALWAYS_READ:
                dtype, count = given_form(self._interface, key)
                rows = rows[:1] if rows.strides[0] == 0 else rows
                given[key] = np.ascontiguousarray(rows.reshape(len(rows), -1)[:, :count], dtype)
                if given[key].shape[1] < count:
                    raise UsageError(f"the input at {key} takes {count} numbers for each fragment")
        for key, port in ports.items():
            is_made = port.builtin is not None or (inputs.screen and is_interpolated(port))
            if port.used and not is_made and key not in given:
                raise UsageError(f"nothing is given for the input '{port.name}' ({key})")
        return given


def _refuse_other_uses(shader: Shader) -> None:
    for function in shader.functions:
        for instr in reversed(function.instructions()):
            if any(operand.type.kind & types.HANDLE_KINDS for operand in instr.operands):
                raise UnsupportedError(f"the native engine cannot run {instr.op.name} on an image")
