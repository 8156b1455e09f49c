"""Runs a wrapped function on the arrays of a call."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, Final

import numpy as np

from shadir.analysis.resources import Resource
from shadir.driver import faults_as_errors
from shadir.errors import UsageError
from shadir.ir.limits import compiling
from shadir.run.bindings import Bindings
from shadir.run.debug.flaws import INFINITE, NAN, UNDEFINED
from shadir.run.engines import EngineOptions
from shadir.run.functions.arguments import FittedCall, GivenField, assemble
from shadir.run.functions.signatures import FunctionSignature, ValueField, fields_of
from shadir.run.functions.wrapper import GROUP_SIZE, FunctionWrapper
from shadir.run.inputs import Array, Inputs, Slot
from shadir.run.interpreter.engine import Interpreter
from shadir.run.layout import code_of, host_dtype, stored_dtype
from shadir.run.observations import Observations, Observed
from shadir.run.uniforms import split_uniforms, used_members

_FLAWS: Final[dict[str, Callable[[Array], Array]]] = {
    UNDEFINED: np.ma.getmaskarray,
    NAN: np.isnan,
    INFINITE: np.isinf,
}


def varying_fields(call: FittedCall) -> tuple[bool, ...]:
    return tuple(prod(each.batch) != 1 for each in call.fields)


class PreparedFunction:
    """A function on one engine, for calls in which the same fields vary."""

    def __init__(
        self,
        signature: FunctionSignature,
        varying: Sequence[bool],
        choice: EngineOptions,
        spec: dict[int, int],
    ) -> None:
        self._signature, self._spec = signature, spec
        # The interpreter overlooks a NaN that was in a buffer already.
        self._allocate = np.empty if choice.engine == "native" else np.zeros
        self._results = [
            field for each in signature.results for field in fields_of(each.type, each.name)
        ]
        with compiling(), faults_as_errors():
            self._wrapper = wrapper = FunctionWrapper(signature, varying)
            interpreter = Interpreter(wrapper.shader, wrapper.entry)
            self._run = choice.load(interpreter, spec)
        interface = interpreter.interface(spec)
        # Ours are bound directly: they need no checks, and arguments may overlap.
        ours = {wrapper.count_slot, *wrapper.argument_slots, *wrapper.result_slots}
        others = [each for each in interface.resources if (*each.key, 0) not in ours]
        self._interface = replace(interface, resources=others)

    def call(self, call: FittedCall, resources: Mapping[Any, object], push: object) -> Any:
        wrapper, count = self._wrapper, prod(call.shape)
        inputs = Inputs((-(-count // GROUP_SIZE), 1, 1), spec=self._spec)
        handles = zip([slot[:2] for slot in wrapper.handle_slots], call.handles, strict=True)
        bindings = Bindings(self._interface, inputs)
        bindings.bind_all(self._with_blocks(resources) | dict(handles), push)
        inputs.buffers[wrapper.count_slot] = _bytes(np.array([count], np.uint32))
        for slot, given in zip(wrapper.argument_slots, call.fields, strict=True):
            inputs.buffers[slot] = _bytes(_spread(given, call.shape))
        for slot, field in zip(wrapper.result_slots, self._results, strict=True):
            inputs.buffers[slot] = _bytes(self._allocate(call.shape + field.shape, _stored(field)))
        seen, outputs = self._run(inputs), []
        for slot, field in zip(wrapper.result_slots, self._results, strict=True):
            # Nothing is written if there are no elements.
            final = seen.buffers.pop(slot, None) or Observed(inputs.buffers[slot], np.zeros(0))
            output = _as_array(field, final, call.shape)
            self._reword_warnings(seen, slot, field, output)
            outputs.append(output if np.ma.is_masked(output) else output[()])
        for slot in [wrapper.count_slot, *wrapper.argument_slots]:
            seen.buffers.pop(slot, None)
        bindings.write_back(seen)
        for message in seen.printed:
            print(message)
        for warning in seen.warnings:
            warnings.warn(warning, RuntimeWarning, stacklevel=4)
        fields = iter(outputs)
        values = tuple(assemble(each.type, fields) for each in self._signature.results)
        return values if len(values) > 1 else values[0] if values else None

    def _with_blocks(self, given: Mapping[Any, object]) -> dict[Any, object]:
        """Uniforms may be given one by one, and then only those that the function reads."""
        resources, blocks = split_uniforms(self._interface, given)
        for block in self._interface.resources:
            is_whole = not resources.keys().isdisjoint(_keys_of(block))
            if is_whole and block in blocks:
                raise UsageError(f"{block.label} is given both whole and by its members")
            if block in blocks or (block.kind == "uniform buffer" and not is_whole):
                for name in used_members(block):
                    if name not in blocks.get(block, ()):
                        raise UsageError(f"nothing is given for the uniform '{name}'")
        return resources | {block.key: members for block, members in blocks.items()}

    def _reword_warnings(
        self, seen: Observations, slot: Slot, field: ValueField, output: Array
    ) -> None:
        """The engine speaks of a buffer and its bytes, but the caller knows only the result."""
        batch = output.shape[: output.ndim - len(field.shape)]
        for kind, is_flawed in _FLAWS.items():
            if (warning := seen.buffer_warnings.get((slot, kind))) is None:
                continue
            summary = f"'{field.path}' of {self._signature.name} is {kind}"
            if batch:
                mask = np.ma.filled(is_flawed(output), False).reshape(*batch, -1).any(-1)
                summary += f" in {mask.sum():,} of {mask.size:,} elements"
                summary += f", first at {np.argwhere(mask)[0].tolist()}"
            origin = warning.split("\n")[1:]
            seen.warnings[seen.warnings.index(warning)] = "\n".join([summary, *origin])


def _as_array(field: ValueField, final: Observed, batch: tuple[int, ...]) -> Array:
    stored, shape = _stored(field), batch + field.shape
    values = final.values.view(stored).reshape(shape).astype(host_dtype(field.scalar), copy=False)
    if not final.undefined.any():
        return values
    return np.ma.MaskedArray(values, final.undefined.reshape(*shape, stored.itemsize).any(-1))


def _keys_of(block: Resource) -> list[object]:
    return [block.key, block.name, block.type.name, *[block.binding] * (block.set == 0)]


def _stored(field: ValueField) -> np.dtype[Any]:
    return stored_dtype(code_of(field.scalar))


def _spread(given: GivenField, shape: tuple[int, ...]) -> Array:
    """With a value for each element, or one for all. What has that form already is not copied."""
    numbers = given.numbers
    if prod(given.batch) != 1:
        numbers = np.broadcast_to(numbers, shape + given.field.shape)
    return np.ascontiguousarray(numbers, _stored(given.field))


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
