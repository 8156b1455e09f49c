"""Runs both shaders on the inputs that z3 proposes where a proof has failed.

The model gives the few values that matter, and all else is generated as for any other run.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import PUSH_CONSTANTS
from shadir.errors import Error
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.run.inputs import Inputs
from shadir.verify.check.differential import DifferentialRun
from shadir.verify.check.fixed_inputs import FixedValues
from shadir.verify.check.input_generation import generate_inputs, is_workable
from shadir.verify.check.input_values import Distribution, FuzzDictionary, NumberGenerator
from shadir.verify.check.solver_models import (
    ModelScalar,
    SolverModel,
    built_in_of,
    input_marks,
    solve,
)
from shadir.verify.check.verdict import Verdict
from shadir.verify.equivalence.terms import Expr

Deco, BuiltIn = spv.Decoration, spv.BuiltIn
_PLACING: Final = (Deco.Location, Deco.Component, Deco.BuiltIn)
_BACKGROUNDS: Final = (Distribution(low=0.05, least=1), Distribution(low=-1, most=7))
_MAX_STEPS: Final = 50_000
_MAX_BYTES: Final = 1 << 24
_MAX_INVOCATIONS: Final = 1 << 17


def try_models(
    conditions: Sequence[Sequence[Expr]],
    pair: DifferentialRun,
    fixed: FixedValues,
    seed: int,
    verdict: Verdict,
) -> None:
    """Record the first difference that a model of one of the conditions shows."""
    dictionary = FuzzDictionary(pair.interface)
    for model in filter(None, map(solve, conditions)):
        for turn, dist in enumerate(_BACKGROUNDS):
            rng = np.random.default_rng([seed, turn])
            numbers = NumberGenerator(rng, dist, dictionary, 0, pair.strictness.signed_zeros)
            with suppress(Error):
                inputs = _inputs(model, pair, fixed, numbers)
                if difference := pair.difference(inputs, pair.run_a(inputs, _MAX_STEPS)):
                    verdict.differences.append(difference)
                    verdict.counterexample = inputs
                    return


def _inputs(
    model: SolverModel, pair: DifferentialRun, fixed: FixedValues, numbers: NumberGenerator
) -> Inputs:
    spec = {**pair.interface.constants.spec, **model.spec, **fixed.spec}
    if not is_workable(pair.a, spec):
        spec = dict(pair.interface.constants.spec)
    interface = pair.a.interface(spec)
    groups = fixed.groups or _groups(model, interface)
    inputs = generate_inputs(interface, numbers, spec, None, groups)
    for scalar in model.scalars:
        if scalar.root.mode == spv.StorageClass.Input:
            _set_input(inputs, interface, scalar)
        else:
            _set_in_buffer(inputs, scalar)
    fixed.apply(inputs)
    return inputs


def _groups(model: SolverModel, interface: Interface) -> tuple[int, int, int] | None:
    """The fewest workgroups that have the model's invocation among them."""
    counts, size = dict[int, int](), interface.local_size
    for scalar in model.scalars:
        built_in, axis = built_in_of(scalar.root), scalar.steps[0][1] if scalar.steps else None
        if axis is None or axis >= len(size):
            continue
        needed = {
            BuiltIn.GlobalInvocationId: scalar.bits // size[axis] + 1,
            BuiltIn.WorkgroupId: scalar.bits + 1,
            BuiltIn.NumWorkgroups: scalar.bits,
        }
        if built_in in needed:
            counts[axis] = max(counts.get(axis, 1), needed[built_in])
    x, y, z = (counts.get(axis, 1) for axis in range(3))
    return (x, y, z) if counts and x * y * z * prod(size) <= _MAX_INVOCATIONS else None


def _set_input(inputs: Inputs, interface: Interface, scalar: ModelScalar) -> None:
    """Every item gets the value."""
    marks, path = input_marks(scalar.root), [index for _, index in scalar.steps]
    for key, port in interface.inputs.items():
        own = port.variable.decorations
        if key in inputs.stage and all(
            decorations.number(own, k) == marks.get(k) for k in _PLACING
        ):
            values = inputs.stage[key]
            lengths = zip(path, values.shape[1:], strict=False)
            if len(path) == values.ndim - 1 and all(i is not None and i < n for i, n in lengths):
                values.view(f"u{values.itemsize}")[:, *path] = scalar.bits


def _set_in_buffer(inputs: Inputs, scalar: ModelScalar) -> None:
    root, offset = scalar.root, _offset(scalar)
    key = PUSH_CONSTANTS if root.mode == spv.StorageClass.PushConstant else root.name
    slot = next((s for s in inputs.buffers if s[:2] == key and s[2] == scalar.descriptor), None)
    if slot is None or offset is None or offset > _MAX_BYTES:
        return
    data = np.frombuffer(scalar.bits.to_bytes(scalar.width // 8, "little"), np.uint8)
    end = offset + len(data)
    if end > len(inputs.buffers[slot]):
        inputs.buffers[slot] = np.resize(inputs.buffers[slot], end + -end % 16)
    inputs.buffers[slot][offset:end] = data


def _offset(scalar: ModelScalar) -> int | None:
    """None in a matrix, whose floats z3 has no opinion of."""
    offset = 0
    for step, index in scalar.steps:
        place = step.place
        if isinstance(place, tuple) and place[0] == types.VECTOR_KIND and place[2][0] is None:
            place = scalar.width // 8
        if not isinstance(place, int):
            return None
        offset += place * (1 if index is None else index)
    return offset
