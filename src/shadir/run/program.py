"""A prepared entry point, and the ways to call it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from math import prod
from numbers import Integral
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS, Interface
from shadir.analysis.ports import names_of
from shadir.errors import UsageError
from shadir.formats.registry import IR_BINARY, write_shader
from shadir.grammar import name_of, spv
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.run.bindings import Bindings
from shadir.run.blocks import convert
from shadir.run.engines import Engine
from shadir.run.inputs import Array, Inputs
from shadir.run.layout import host_dtype
from shadir.run.results import Results, port_key
from shadir.run.screen import fragment_count
from shadir.run.shadertoy import shadertoy_block, with_standard_inputs

MAX_SCREEN_SIDE: Final = 4096
MAX_COUNT: Final = 1 << 32

Values = Mapping[Any, object]
Model = spv.ExecutionModel


def as_mapping(given: Values | None, what: str) -> Values:
    if given is not None and not isinstance(given, Mapping):
        raise UsageError(f"{what} must be a dict, not {type(given).__name__}")
    return given or {}


def whole_counts(given: int | Sequence[int], what: str, most: int) -> list[int]:
    counts: list[Any] = list(given) if isinstance(given, tuple | list) else [given]
    if not all(type(each) is int and 0 <= each < MAX_COUNT for each in counts):
        converted = np.atleast_1d(convert(given, np.dtype(np.uint32), what))
        counts = converted.tolist() if converted.ndim == 1 else []
    if not 0 < len(counts) <= most:
        raise UsageError(f"{what} is one to {most} whole numbers, not {given!r}")
    if prod(counts) > MAX_COUNT:
        raise UsageError(f"{what} may come to {MAX_COUNT:,} in all, not {given!r}")
    return [*counts, 1, 1][:most]


class Program:
    """Made by `prepare`. In each call, `resources` maps a binding of set 0, a pair of set and
    binding, or a name to what is bound there. NumPy arrays among them change in place."""

    # The shader that it was prepared from, and what prepares that again from binary IR.
    _origin: tuple[Shader, Callable[[bytes], Program]]

    def __init__(
        self, interface: Interface, run: Engine, spec: dict[int, int], subgroup_size: int
    ) -> None:
        self._interface, self._run = interface, run
        self._spec, self._subgroup_size = spec, subgroup_size

    def __reduce__(self) -> tuple[object, ...]:
        """A copy is prepared anew, since code and devices belong to one process."""
        shader, prepare_again = self._origin
        with compiling():
            return prepare_again, (write_shader(shader, IR_BINARY),)

    def dispatch(
        self,
        groups: int | Sequence[int],
        resources: Values | None = None,
        *,
        push: object = None,
        local_size: int | Sequence[int] | None = None,
        global_offset: int | Sequence[int] | None = None,
    ) -> Results:
        """Run a compute shader or a kernel over (x, y, z) workgroups.

        A kernel's `resources` are its arguments, by position or name. Only a kernel takes
        `local_size` and `global_offset`.
        """
        self._expect(Model.GLCompute, "dispatch")
        if local_size is not None or global_offset is not None:
            raise UsageError("only a kernel takes local_size or global_offset")
        return self._call(whole_counts(groups, "the number of workgroups", 3), {}, resources, push)

    def invoke(
        self,
        inputs: Values | None = None,
        resources: Values | None = None,
        *,
        push: object = None,
        count: int | Sequence[int] | None = None,
    ) -> Results:
        """Run any stage as a function of its inputs, given by name, location or built-in.

        An input has a row for each vertex, fragment, primitive, patch or workgroup, or one value
        for them all. `count` says how many there are, where no input does.
        """
        stage = self._stage(inputs)
        if count is None:
            count = next((len(rows) for rows in stage.values() if len(rows) != 1), 1)
        most = 3 if self._interface.model in WORKGROUP_MODELS else 1
        groups = [*whole_counts(count, "count", most), 1, 1][:3]
        return self._call(groups, stage, resources, push)

    def draw(
        self,
        size: Sequence[int],
        resources: Values | None = None,
        *,
        push: object = None,
        inputs: Values | None = None,
    ) -> Results:
        """Run a fragment shader over (width, height) pixels. Outputs are indexed [y, x].

        Float inputs get (u, v, 0, 1), unless `inputs` gives them one value for all pixels.
        """
        self._expect(Model.Fragment, "draw")
        width, height = whole_counts(size, "the size", 2)
        if not 0 < min(width, height) <= max(width, height) <= MAX_SCREEN_SIDE:
            raise UsageError(f"each side is 1 to {MAX_SCREEN_SIDE} pixels, not {width}x{height}")
        groups, stage = [fragment_count(width, height), 1, 1], self._stage(inputs)
        return self._call(groups, stage, resources, push, (width, height))

    def _expect(self, model: int, method: str) -> None:
        if self._interface.model != model:
            wanted, stage = (name_of(Model, each) for each in (model, self._interface.model))
            raise UsageError(f"{method} runs a {wanted} shader, but this is a {stage} shader")

    def _stage(self, inputs: Values | None) -> dict[str, Array]:
        """A location or built-in that the module lacks is passed over: it may be optimised away."""
        ports, stage = self._interface.inputs, {}
        for wanted, given in as_mapping(inputs, "inputs").items():
            key = port_key(names_of(ports), wanted)
            if key in stage:
                raise UsageError(f"the input {wanted!r} is given twice")
            if key in ports:
                rows = convert(given, host_dtype(ports[key].scalar), f"the input {wanted!r}")
                stage[key] = rows[None] if rows.ndim == len(ports[key].shape) else rows
            elif hasattr(spv.BuiltIn, key):
                stage[key] = np.atleast_1d(np.asarray(given))
            elif not isinstance(wanted, Integral):
                known = ", ".join(port.name or key for key, port in ports.items()) or "none"
                raise UsageError(f"no input is named {wanted!r}; the shader has: {known}")
        return stage

    def _call(
        self,
        groups: list[int],
        stage: dict[str, Array],
        resources: Values | None,
        push: object,
        screen: tuple[int, int] | None = None,
    ) -> Results:
        x, y, z = groups
        inputs = Inputs(
            (x, y, z), spec=self._spec, subgroup_size=self._subgroup_size, screen=screen
        )
        for key, rows in stage.items():
            if rows.shape[:1] not in ((1,), (prod(groups),)):
                raise UsageError(
                    f"the input at {key} has shape {rows.shape}, for a count of {prod(groups)}"
                )
            inputs.stage[key] = np.broadcast_to(rows, (prod(groups), *rows.shape[1:]))
        bindings = Bindings(self._interface, inputs)
        resources = as_mapping(resources, "resources")
        if screen and (block := shadertoy_block(self._interface)):
            resources = with_standard_inputs(self._interface, block, resources, screen)
        bindings.bind_all(resources, push)
        seen = self._run(inputs)
        bindings.write_back(seen)
        for warning in seen.warnings:
            warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return Results(names_of(self._interface.outputs), seen)
