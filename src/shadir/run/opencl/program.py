"""A prepared kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from shadir.errors import UsageError
from shadir.ir.shader import EntryPoint, Shader
from shadir.passes.backend.kernel_arguments import LOCAL, VALUE, Argument, Launch, as_compute_shader
from shadir.run.blocks import convert
from shadir.run.gpu_arrays import is_gpu_array
from shadir.run.inputs import Array
from shadir.run.opencl.arguments import by_position, local_bytes, pack
from shadir.run.program import Program, Values, as_mapping, whole_counts
from shadir.run.results import Results

Extent = int | Sequence[int]


class KernelProgram(Program):
    """Each shape of launch is a compute shader of its own, which `build` gets ready."""

    def __init__(self, entry: EntryPoint, build: Callable[[Shader, EntryPoint], Program]) -> None:
        self.arguments = [Argument(param) for param in entry.function.params]
        self._entry, self._build = entry, build
        self._programs: dict[Launch, Program] = {}

    def dispatch(
        self,
        groups: Extent,
        resources: Values | None = None,
        *,
        push: object = None,
        local_size: Extent | None = None,
        global_offset: Extent | None = None,
    ) -> Results:
        if push is not None:
            raise UsageError("a kernel has no push constants")
        counts = whole_counts(groups, "the number of workgroups", 3)
        size = None if local_size is None else tuple(whole_counts(local_size, "local_size", 3))
        given = by_position(self.arguments, as_mapping(resources, "resources").items())
        launch, buffers = self._sort(given, size)
        dimensions = max(np.size(groups), 1 if local_size is None else np.size(local_size))
        stage = {"WorkDim": np.array([dimensions]), "GlobalOffset": _offset(global_offset)[None]}
        if launch not in self._programs:
            shader = as_compute_shader(self._entry, launch)
            self._programs[launch] = self._build(shader, shader.entry_points[0])
        return self._programs[launch]._call(counts, stage, buffers, None)

    def _sort(self, given: list[object], size: tuple[int, ...] | None) -> tuple[Launch, Values]:
        buffers: dict[int, object] = {}
        locals, nulls = [], []
        for argument, value in zip(self.arguments, given, strict=True):
            if argument.kind == VALUE:
                buffers[argument.position] = pack(argument.type, value, argument.label)
            elif argument.kind == LOCAL:
                locals.append((argument.position, local_bytes(argument, value)))
            elif value is None:
                nulls.append(argument.position)
            elif isinstance(value, np.ndarray | bytes | bytearray | memoryview) or is_gpu_array(
                value
            ):
                buffers[argument.position] = value
            else:
                raise UsageError(f"{argument.label} takes a NumPy array, bytes or None")
        return Launch(size, tuple(locals), tuple(nulls)), buffers

    def invoke(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError("a kernel has no inputs or outputs; run it with dispatch")

    draw = invoke


def _offset(given: Extent | None) -> Array:
    offset = np.atleast_1d(
        convert(0 if given is None else given, np.dtype(np.uint64), "global_offset")
    )
    if offset.ndim != 1 or len(offset) > 3:
        raise UsageError(f"global_offset is one to 3 whole numbers, not {given!r}")
    return np.pad(offset, (0, 3 - len(offset)))
