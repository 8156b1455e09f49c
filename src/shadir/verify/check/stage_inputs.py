"""Models the fixed-function stages: makes a stage's inputs from the previous stage's outputs.

Only what linking could disturb is modelled. Each item takes its vertices from among those that the
stage before gave, and a fragment blends three of them with weights that depend on how its input is
interpolated. Values are matched by location, component and type alone.
"""

from __future__ import annotations

from math import prod
from typing import Final, NamedTuple

import numpy as np

from shadir.analysis.interface import MESH_MODELS, Interface, Model
from shadir.analysis.ports import Port
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.locations import Site, is_arrayed
from shadir.run.inputs import Array
from shadir.run.interpreter.stages import MESH_COUNTS
from shadir.run.layout import host_dtype
from shadir.run.observations import Observations, Observed

Deco = spv.Decoration
# How far each decoration moves the point at which an input is interpolated.
_SHIFTS: Final = {Deco.NoPerspective: 0.11, Deco.Centroid: 0.05, Deco.Sample: 0.02}
_QUAD: Final = 4
_CORNERS: Final = 3
_NO_COUNT: Final = "an input or output has no fixed count of locations"


class _Key(NamedTuple):
    patch: bool
    per_primitive: bool
    location: int
    component: int
    dtype: str


def is_varying(port: Port) -> bool:
    modes = spv.StorageClass.Input, spv.StorageClass.Output
    return port.builtin is None and port.variable.mode in modes


class StageOutputs:
    """What a stage wrote: for each scalar, a table of items by vertices (or primitives)."""

    def __init__(self, interface: Interface, seen: Observations) -> None:
        self._tables: dict[_Key, Array] = {}
        self._counts = seen.outputs.get(MESH_COUNTS) if interface.model in MESH_MODELS else None
        self._is_grouped = interface.model in (Model.TessellationControl, *MESH_MODELS)
        outputs = _emitted(seen) if interface.model == Model.Geometry else seen.outputs
        for port in interface.outputs.values():
            if is_varying(port) and port.key in outputs and len(outputs[port.key].values):
                keys, given = _keys(interface, port), outputs[port.key]
                shape = len(given.values), -1, len(keys)
                table = np.ma.array(given.values, mask=given.undefined).reshape(shape)
                self._tables |= {key: table[..., index] for index, key in enumerate(keys)}

    def feed(self, interface: Interface, port: Port, items: int) -> Array:
        """The rows of an input, masked where they are undefined."""
        keys = _keys(interface, port)
        vertices = prod(port.shape) // len(keys)
        rows = np.ma.array(
            np.zeros((items, vertices, len(keys)), host_dtype(port.scalar)), mask=True
        )
        for index, key in enumerate(keys):
            if key not in self._tables:
                continue
            if interface.model != Model.Fragment:
                rows[..., index] = self._pick(key, np.arange(items), vertices)
            elif _has(port, Deco.PerVertexKHR):
                rows[..., index] = self._pick(key, np.arange(items) // _QUAD, vertices)
            else:
                corners = self._pick(key, np.arange(items) // _QUAD, _CORNERS)
                rows[:, 0, index] = _interpolate(port, corners)
        return rows.reshape(items, *port.shape)

    def _pick(self, key: _Key, primitives: Array, vertices: int) -> Array:
        """The given number of vertices for each primitive."""
        table, order = self._tables[key], np.arange(vertices)
        if not self._is_grouped:
            return np.ma.asarray(table[(primitives[:, None] * _CORNERS + order) % len(table), 0])
        groups, width = primitives[:, None] % len(table), table.shape[1]
        if self._counts is None:
            # A patch is handed on as it is, and has nothing past its end.
            picked: Array = np.ma.array(table[groups, order % width], copy=True)
            picked[:, width:] = np.ma.masked
            return picked
        used = self._counts.values[groups, int(key.per_primitive)].clip(1, width)
        return np.ma.asarray(table[groups, (primitives[:, None] // len(table) + order) % used])


def _interpolate(port: Port, corners: Array) -> Array:
    """A value that all three corners share comes out exactly."""
    first = corners[:, 0]
    if not port.is_float or _has(port, Deco.Flat) or _has(port, Deco.PerPrimitiveEXT):
        return first
    fragments = np.arange(len(corners))
    shift = sum(distance for kind, distance in _SHIFTS.items() if _has(port, kind))
    across = 0.25 + shift + fragments % 2 / 64
    down = 0.3 - shift + fragments // 2 % 2 / 64
    blended: Array = first + across * (corners[:, 1] - first) + down * (corners[:, 2] - first)
    return blended


def _has(port: Port, kind: int) -> bool:
    return decorations.has(port.decorations, kind)


def _emitted(seen: Observations) -> dict[str, Observed]:
    """The vertices of stream 0, each invocation's in the order in which it emitted them."""
    vertices = [each for each in seen.emissions if each.outputs is not None and not each.stream]
    if not vertices:
        return {}
    lanes = np.stack([each.lanes for each in vertices], 1)
    return {
        key: Observed(
            np.stack([(each.outputs or {})[key].values for each in vertices], 1)[lanes],
            np.stack([(each.outputs or {})[key].undefined for each in vertices], 1)[lanes],
        )
        for key in vertices[0].outputs or {}
    }


def _keys(interface: Interface, port: Port) -> list[_Key]:
    """Where each scalar of one vertex of a port lies."""
    if not port.scalar.components:
        raise UnsupportedError(_NO_COUNT)
    site = Site.of(port.variable, is_arrayed(port.variable, interface.model))
    scalars = [each for each, _ in site.scalars(_fixed_length)]
    sites = [scalars[at] for at in port.positions if at < len(scalars)]
    patch, per_primitive = _has(port, Deco.Patch), _has(port, Deco.PerPrimitiveEXT)
    dtype = host_dtype(port.scalar).str
    return [_Key(patch, per_primitive, each.location, each.component, dtype) for each in sites]


def _fixed_length(type: types.Type) -> int:
    if not type.length:
        raise UnsupportedError(_NO_COUNT)
    return type.length
