"""A module's preshader, to call from Python or to have in one of its other forms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from shadir.analysis.interface import describe
from shadir.analysis.preshaders import EmbeddedPreshader
from shadir.analysis.resources import PUSH_CONSTANTS, Resource
from shadir.codegen.preshader.c_source import PRELUDE, c_function
from shadir.codegen.preshader.compute import lower_preshader
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.limits import compiling
from shadir.run.bindings import find_resources
from shadir.run.blocks import PackedBlock
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.run.layout import layouts_of
from shadir.run.program import as_mapping


class Preshader:
    """Fills the uniform block of `size` bytes that a module reads at `set` and `binding`."""

    def __init__(self, embedded: EmbeddedPreshader) -> None:
        self._embedded = embedded
        self.set, self.binding = embedded.place
        self.size = embedded.size
        shader = embedded.function.shader
        self._interface = describe(shader, shader.entry_points[0])
        self._shader = lower_preshader(embedded).shader

    def __call__(
        self, resources: Mapping[Any, object] | None = None, *, push: object = None
    ) -> bytes:
        """The content of the block, for resources and push constants as `shadir.run` takes them.

        Resources that the preshader does not read are passed over, and bytes past the end of a
        buffer count as zero.
        """
        given = {PUSH_CONSTANTS: push} if push is not None else {}
        for key, content in as_mapping(resources, "resources").items():
            given |= {each.key: content for each in find_resources(self._interface, key)}
        inputs = Inputs((1, 1, 1))
        for resource in self._embedded.inputs:
            if resource.key not in given:
                raise UsageError(f"nothing is given for {resource.label}")
            if (*resource.key, 0) not in inputs.buffers:
                inputs.buffers[*resource.key, 0] = self._bytes(resource, given[resource.key])
        inputs.buffers[self.set, self.binding, 0] = np.zeros(self.size, np.uint8)
        with np.errstate(all="ignore"):
            seen = self._interpreter.run(inputs, Options(lenient=True))
        return seen.buffers[self.set, self.binding, 0].values.tobytes()

    def to_spirv(self) -> bytes:
        """As a compute shader, to dispatch with one workgroup."""
        with compiling(), faults_as_errors():
            return write_spirv(self._shader)

    def to_c(self, name: str = "preshader") -> str:
        """As the text of a C header that defines a function of this name."""
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise UsageError(f"{name!r} cannot be the name of a C function")
        with compiling(), faults_as_errors():
            return f"{PRELUDE.lstrip()}\n{c_function(self._embedded, name)}"

    def __repr__(self) -> str:
        return f"<preshader, {self.size} bytes at set {self.set}, binding {self.binding}>"

    @cached_property
    def _interpreter(self) -> Interpreter:
        with compiling():
            return Interpreter(self._shader, self._shader.entry_points[0])

    def _bytes(self, resource: Resource, given: object) -> Array:
        if isinstance(given, Mapping):
            content = PackedBlock(resource, layouts_of(self._interface), given).contents
        elif isinstance(given, bytes | bytearray | memoryview | np.ndarray):
            raw = given.tobytes() if isinstance(given, np.ndarray) else bytes(given)
            content = np.frombuffer(raw, np.uint8)
        else:
            kind = type(given).__name__
            raise UsageError(f"{resource.label} takes a NumPy array, bytes or a dict, not {kind}")
        content = content[: len(content) // 4 * 4]
        if resource.key != PUSH_CONSTANTS:
            return content.copy()
        return np.pad(content, (0, max(self._embedded.push_size - len(content), 0)))
