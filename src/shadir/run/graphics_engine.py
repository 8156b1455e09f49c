"""Runs a shader that has images, or a fragment shader, as a compute shader on buffers alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Final, Protocol

import numpy as np

from shadir.analysis.interface import Interface, describe
from shadir.analysis.ports import is_interpolated
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.limits import compiling
from shadir.ir.op import Op
from shadir.passes.backend.entry_point import cannot_run
from shadir.passes.backend.graphics import derivatives, fragments
from shadir.passes.backend.graphics.buffers import free_set
from shadir.passes.backend.graphics.descriptors import ImageBinding, ImageBindings, bound_handles
from shadir.passes.backend.graphics.fragments import FragmentInputs, given_form
from shadir.passes.backend.graphics.images import written_images
from shadir.passes.backend.grid import is_subgroup_op
from shadir.passes.backend.native import Host, in_ssa
from shadir.run.descriptors import PackedImages
from shadir.run.inputs import Array, Inputs
from shadir.run.layout import host_dtype
from shadir.run.observations import Observations, Observed
from shadir.run.preconditions import check_sizes
from shadir.run.screen import fragment_count

Model = spv.ExecutionModel

_QUAD: Final = 4
_KEPT_VARIANTS: Final = 16


class ComputeEngine(Protocol):
    def run(self, inputs: Inputs) -> Observations: ...


def _ops(interface: Interface) -> set[Op]:
    return {instr.op for function in interface.functions for instr in function.instructions()}


def has_graphics(interface: Interface) -> bool:
    if interface.model != Model.GLCompute:
        return interface.model == Model.Fragment
    return bool(bound_handles(interface)) or not _ops(interface).isdisjoint(derivatives.EXPANSIONS)


def _sees_subgroups(interface: Interface) -> bool:
    is_told = any(key.startswith("Subgroup") for key in interface.inputs)
    return is_told or any(map(is_subgroup_op, _ops(interface)))


class GraphicsEngine:
    """Compiles at the first call, and again when formats, samplers or the inputs given change."""

    def __init__(
        self,
        interface: Interface,
        host: Host,
        compute_engine: Callable[[Interface, Host], ComputeEngine],
    ) -> None:
        self._compute_engine = compute_engine
        subgroup_size = host.subgroup_size
        check_sizes(interface, subgroup_size)
        if subgroup_size < _QUAD and _sees_subgroups(interface):
            raise cannot_run("quads in smaller subgroups")
        derivatives.check_quad_layout(interface.entry)
        with compiling(), faults_as_errors():
            shader = in_ssa(interface.entry, host)
            self._interface = describe(shader, shader.entry_points[0])
            self._written = written_images(shader)
        self._host, self._group_size = host, max(subgroup_size, fragments.SMALLEST_GROUP)
        self._image_set, self._stage_set = free_set(interface), free_set(interface) + 1
        self._compiled = lru_cache(_KEPT_VARIANTS)(self._compile)

    def _compile(
        self, bindings: tuple[ImageBinding, ...], source: FragmentInputs | None
    ) -> ComputeEngine:
        images = ImageBindings(self._image_set, bindings)
        host = replace(self._host, images=images, fragments=source)
        return self._compute_engine(self._interface, host)

    def run(self, inputs: Inputs) -> Observations:
        bound = PackedImages(self._interface, inputs, self._written)
        plain = replace(
            inputs, buffers=dict(inputs.buffers), images={}, samplers={}, stage={}, screen=None
        )
        plain.buffers |= {(self._image_set, n, 0): each for n, each in bound.buffers.items()}
        if self._interface.model == Model.Fragment:
            seen = self._shade(inputs, plain, bound.bindings)
        else:
            seen = self._compiled(bound.bindings, None).run(plain)
        for slot in seen.buffers.keys() - inputs.buffers.keys():
            # What is not aligned well enough for the shader's atomics was changed in a copy.
            if (final := seen.buffers.pop(slot).values) is not plain.buffers[slot]:
                plain.buffers[slot][:] = final
        seen.images = bound.observe()
        return seen

    def _shade(
        self, inputs: Inputs, plain: Inputs, bindings: tuple[ImageBinding, ...]
    ) -> Observations:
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
        source = FragmentInputs(self._stage_set, inputs.screen is not None, rows, self._group_size)
        seen = self._compiled(bindings, source).run(plain)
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
                scalar, count = given_form(self._interface, key)
                dtype = host_dtype(scalar)
                rows = rows[:1] if rows.strides[0] == 0 else rows
                given[key] = np.ascontiguousarray(rows.reshape(len(rows), -1)[:, :count], dtype)
                if given[key].shape[1] < count:
                    raise UsageError(f"the input at {key} takes {count} numbers for each fragment")
        for key, port in ports.items():
            is_made = port.builtin is not None or (inputs.screen and is_interpolated(port))
            if port.used and not is_made and key not in given:
                raise UsageError(f"nothing is given for the input '{port.name}' ({key})")
        return given
