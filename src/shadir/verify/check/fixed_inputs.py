"""Finds the inputs that a user has fixed among those of one entry point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS, Interface, spec_constants_of
from shadir.analysis.resources import Resource
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir.shader import Shader
from shadir.run.bindings import Bindings, find_resource
from shadir.run.blocks import PackedBlock
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.layout import layouts_of
from shadir.run.preparation import spec_bits
from shadir.run.program import whole_counts
from shadir.run.uniforms import find_uniform, nest_uniforms
from shadir.verify.check.options import FixedInputs


class FixedValues:
    """It knows the specialisation constants at once, and the rest after `bind`."""

    def __init__(self, given: FixedInputs, shader: Shader) -> None:
        self._given = given
        # What the entry point does not have, with the error that says so.
        self.unmatched: dict[str, str] = {}
        self.groups: tuple[int, int, int] | None = None
        self._buffers: dict[Slot, Array] = {}
        # For a block of which some members are fixed: the offsets of their bytes, and those bytes.
        self._members: dict[Slot, tuple[Array, Array]] = {}
        constants, found = spec_constants_of(shader), {}
        for key, value in given.spec:
            if key in constants or any(each.name == key for each in constants.values()):
                found[key] = value
            else:
                self.unmatched[f"spec {key}"] = f"the shader has no specialisation constant {key}"
        self.spec = spec_bits(constants, found)

    def bind(self, interface: Interface) -> None:
        self._bind_buffers(interface)
        self._bind_uniforms(interface)
        if self._given.groups and interface.model == spv.ExecutionModel.Fragment:
            self.unmatched["groups"] = "--groups is not for a fragment shader"
        elif self._given.groups:
            most = 3 if interface.model in WORKGROUP_MODELS else 1
            x, y, z = [*whole_counts(self._given.groups, "--groups", most), 1, 1][:3]
            self.groups = x, y, z

    def apply(self, inputs: Inputs) -> None:
        inputs.buffers |= self._buffers
        inputs.aliases = {
            slot: other
            for slot, other in inputs.aliases.items()
            if not self.has_any(slot) and not self.has_any(other)
        }
        for slot, (places, contents) in self._members.items():
            if slot in inputs.buffers:
                missing = max(0, int(places.max()) + 1 - len(inputs.buffers[slot]))
                inputs.buffers[slot] = np.pad(inputs.buffers[slot], (0, missing))
                inputs.buffers[slot][places] = contents

    def has_any(self, slot: Slot) -> bool:
        return slot in self._buffers or slot in self._members

    def has_whole(self, slot: Slot) -> bool:
        return slot in self._buffers

    def read(self, slot: Slot, offset: int, size: int) -> bytes | None:
        """Some bytes of a buffer, if they are all fixed."""
        if slot in self._buffers:
            found = self._buffers[slot][offset : offset + size]
        elif slot in self._members:
            places, contents = self._members[slot]
            found = contents[(places >= offset) & (places < offset + size)]
        else:
            return None
        return found.tobytes() if len(found) == size else None

    @contextmanager
    def _matching(self, name: str) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.unmatched[name] = str(error)

    def _bind_buffers(self, interface: Interface) -> None:
        arrays: dict[Resource, list[Array]] = {}
        for key, array in self._given.buffers:
            with self._matching(f"buffer {key}"):
                arrays.setdefault(find_resource(interface, key), []).append(array)
        for resource, given in arrays.items():
            if not resource.is_block:
                raise UsageError(f"{resource.label} is no buffer")
            if len(given) > 1 and not resource.shape:
                raise UsageError(f"{resource.label} is given twice")
        inputs = Inputs()
        by_key = {each.key: given if each.shape else given[0] for each, given in arrays.items()}
        Bindings(interface, inputs).bind_some(by_key)
        self._buffers = inputs.buffers

    def _bind_uniforms(self, interface: Interface) -> None:
        found: list[tuple[str, Any]] = []
        for name, value in self._given.uniforms:
            with self._matching(f"uniform {name}"):
                find_uniform(interface, name)
                found.append((name, value))
        for resource, members in nest_uniforms(interface, found).items():
            slot = (*resource.key, 0)
            if slot in self._buffers:
                raise UsageError(f"{resource.label} is given both whole and by --uniform")
            block = PackedBlock(resource, layouts_of(interface), members)
            places = block.given_bytes()
            self._members[slot] = places, block.contents[places]


def unmatched_by_all(parts: Iterable[Mapping[str, str]], lenient: bool) -> dict[str, str]:
    """The fixed inputs that no entry point, stage or module has. Unless `lenient`, an error."""
    first, *others = list(parts) or [{}]
    unmatched = {key: why for key, why in first.items() if all(key in each for each in others)}
    if unmatched and not lenient:
        raise UsageError(next(iter(unmatched.values())))
    return unmatched
