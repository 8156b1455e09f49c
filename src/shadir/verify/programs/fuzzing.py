"""Fuzzing the compiler: transform a random program, run both versions, and compare."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.resources import Resource
from shadir.errors import Error, WriteError
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir.edit.clone import clone_shader
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import validate
from shadir.passes.manager.pass_list import parse_pass_list
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Outcome, Pipeline
from shadir.passes.pipelines import pipeline
from shadir.run.engines import EngineOptions
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.run.layout import layouts_of
from shadir.run.observations import Observations, ObservedBuffer
from shadir.verify.check.mismatches import Mismatches, Strictness
from shadir.verify.check.observables import ObservableReader
from shadir.verify.programs.program import LANES
from shadir.verify.programs.random_source import RandomSource
from shadir.verify.reduce.delta_debugging import reduce_shader

PIPELINES: Final = ("-O", "-Os")
# Most passes have little to do until these have run.
_PRELUDE: Final = ("inline-functions", "split-var-copies", "lower-var-copies", "lower-vars-to-ssa")

_INTEGERS: Final = np.array(
    [*range(8), *range(4), 15, 16, 31, 32, 255, 0x12345678, 0x7FFFFFFF, -1, -2, -(1 << 31)]
).astype(np.uint32)
_SMALL_FLOATS: Final = (np.array([*range(-16, 17), 0, 0, 2, 2, -2]) / 2).astype(np.float32)
_ODD_FLOATS: Final = np.array([-0.0, -0.0, 0.1, 1 / 3, 3e38, np.inf, -np.inf, np.nan], np.float32)
_ANY_FLOATS: Final = np.concatenate([_SMALL_FLOATS, _ODD_FLOATS])
_OPTIONS: Final = Options(lenient=True, max_steps=50_000)
_NATIVE_SECONDS: Final = 60


@dataclass(frozen=True)
class Transformation:
    """`passes` is a pass list or one of `PIPELINES`. SPIR-V round trips may flank it.

    With `native_bits`, the result is run by the native engine, on vectors that wide. With
    `per_thread` it is compiled as for a GPU, and run by `gpu_engine`.
    """

    passes: str = ""
    written_before: bool = False
    written_after: bool = False
    native_bits: int = 0
    per_thread: bool = False
    gpu_engine: str = "gpu-host"

    def __str__(self) -> str:
        steps = [self.written_before and "SPIR-V", self.passes, self.written_after and "SPIR-V"]
        steps.append(self.native_bits > 0 and f"native code of {self.native_bits} bits")
        steps.append(self.per_thread and "per-thread code")
        return " -> ".join(step for step in steps if step)

    def apply(self, original: Shader, debug: bool = False) -> Shader:
        """A transformed copy. The validator follows each step; with `debug`, all checks do."""
        shader = (
            _read(write_spirv(original), original)
            if self.written_before
            else clone_shader(original)
        )
        _pipeline(self.passes).run(shader, [] if debug else [_validate_after], debug)
        module = self.write(shader) if self.written_after else None
        return shader if module is None else _read(module, original)

    def write(self, transformed: Shader) -> bytes | None:
        """None if SPIR-V cannot express it, and a lowering outside the pipelines may be why."""
        try:
            return write_spirv(transformed)
        except WriteError:
            if set(_usual_passes()).issuperset(_pipeline(self.passes).names):
                raise
            return None


def random_transformation(rng: RandomSource) -> Transformation:
    names, roll = _usual_passes() * 2 + interpretable_passes(), rng.below(10)
    if roll < 3:
        passes = rng.pick(PIPELINES)
    else:
        prelude = [name for name in _PRELUDE if rng.chance(50)] if roll >= 6 else []
        passes = ",".join(prelude + rng.several(names, 1 + rng.below(10)))
    return Transformation(passes, rng.chance(20), rng.chance(30))


def interpretable_passes() -> list[str]:
    """All but those whose result only the native engine can run, or has outputs of other shapes.

    The fuzz cases for that engine and for WGSL cover those.
    """
    others = ("lower-grid", "lower-pointers", "lower-fragment-to-compute", "merge-io-components")
    return [name for name in PASSES if name not in others]


def _usual_passes() -> list[str]:
    return sorted({name for each in PIPELINES for name in _pipeline(each).names})


def _pipeline(passes: str) -> Pipeline:
    if passes in PIPELINES:
        return pipeline(passes == "-Os", False, False)
    return Pipeline(parse_pass_list(passes))


def _read(module: bytes, original: Shader) -> Shader:
    copy = read_spirv(module)
    copy.exact_floats = original.exact_floats
    validate(copy)
    return copy


def _validate_after(outcome: Outcome) -> None:
    try:
        if outcome.changed:
            validate(outcome.shader)
    except Error as error:
        raise Error(f"the pass {outcome.name} left invalid IR: {error}") from error


class FuzzCase:
    """A program from `random_shader`, and its results on inputs that suit it."""

    def __init__(self, shader: Shader, seed: int, inputs: Inputs | None = None) -> None:
        self.shader, self._seed = shader, seed
        interpreter = Interpreter(shader, shader.entry_points[0])
        rng = np.random.default_rng(seed)
        spec = {0: seed % 5} if inputs is None else inputs.spec
        self._interface = interface = interpreter.interface(spec)
        if inputs is None:
            floats = _ANY_FLOATS if shader.exact_floats else _SMALL_FLOATS
            buffers = {
                (*each.key, 0): _content(interface, each, floats, rng)
                for each in interface.resources
            }
            inputs = Inputs(buffers=buffers, spec=spec)
            if interface.model == spv.ExecutionModel.Fragment:
                inputs.groups = (LANES, 1, 1)
                inputs.stage["location 0"] = np.arange(LANES, dtype=np.uint32)
        self.inputs = inputs
        self.reference = interpreter.run(inputs, _OPTIONS)

    def fault(self, transformation: Transformation, debug: bool = False) -> str | None:
        """A description of how the transformation breaks this program, or None."""
        try:
            transformed = transformation.apply(self.shader, debug)
            interpreter = Interpreter(transformed, transformed.entry_points[0])
            if transformation.native_bits or transformation.per_thread:
                seen = self._run_natively(interpreter, transformation)
            else:
                seen = interpreter.run(self.inputs, _OPTIONS)
        except NotExpressible:
            return None  # A pass for WGSL may refuse a program.
        except Error as error:
            return f"error: {error}"
        return self._compare(seen)

    def difference(self, other: Shader) -> str | None:
        """A description of how another shader's results differ, or None."""
        return self._compare(Interpreter(other, other.entry_points[0]).run(self.inputs, _OPTIONS))

    def _compare(self, seen: Observations) -> str | None:
        read = ObservableReader(self._interface, self.inputs, self.reference).read
        strictness = Strictness(exact=True, signed_zeros=self.shader.exact_floats)
        mismatches = Mismatches(read(self.reference), read(seen), strictness)
        return f"miscompile: {mismatches.describe()}" if mismatches else None

    def _run_natively(
        self, interpreter: Interpreter, transformation: Transformation
    ) -> Observations:
        bits, engine = transformation.native_bits, transformation.gpu_engine
        seconds = None if engine == "cuda" else _NATIVE_SECONDS
        # One subgroup holds all the lanes, as in the reference.
        choice = EngineOptions(engine, None, False, None, seconds, None, None)
        if bits:
            lanes = max(bits // 32, LANES)
            choice = EngineOptions("native", lanes, False, None, _NATIVE_SECONDS, 2, bits)
        buffers = {slot: data.copy() for slot, data in self.inputs.buffers.items()}
        inputs = replace(self.inputs, buffers=buffers, subgroup_size=choice.lanes)
        seen = choice.load(interpreter, inputs.spec)(inputs)
        for slot, data in buffers.items():
            seen.buffers[slot] = ObservedBuffer(
                data, np.zeros(len(data), bool), np.zeros_like(data)
            )
        seen.lost = seen.strayed = np.zeros_like(self.reference.lost)
        seen.discarded = seen.discarded if len(seen.discarded) else seen.lost
        return seen

    def reduced(self, transformation: Transformation) -> tuple[FuzzCase, Transformation]:
        """A smaller program and fewer passes that show a fault of the same kind."""
        kind = _kind(self.fault(transformation))

        def shows(shader: Shader, transformation: Transformation) -> bool:
            case = type(self)(shader, self._seed, self.inputs)
            return not case.reference.faults and _kind(case.fault(transformation)) == kind

        transformation = _shortened(
            transformation, lambda shorter: _kind(self.fault(shorter)) == kind
        )
        shader = reduce_shader(self.shader, lambda smaller: shows(smaller, transformation))
        transformation = _shortened(transformation, lambda shorter: shows(shader, shorter))
        return type(self)(shader, self._seed, self.inputs), transformation


def _kind(fault: str | None) -> str | None:
    """Any miscompile counts as the same fault, but an error must keep its message."""
    return fault and re.sub(r"(?<=^miscompile).*|\d+", "", fault)


def _shortened(
    transformation: Transformation, shows: Callable[[Transformation], bool]
) -> Transformation:
    if shows(candidate := replace(transformation, written_before=False)):
        transformation = candidate
    if shows(candidate := replace(transformation, written_after=False)):
        transformation = candidate
    names = transformation.passes.split(",")
    for index in reversed(range(len(names))):
        fewer = names[:index] + names[index + 1 :]
        if shows(candidate := replace(transformation, passes=",".join(fewer))):
            transformation, names = candidate, fewer
    return transformation


def _content(
    interface: Interface, buffer: Resource, floats: Array, rng: np.random.Generator
) -> Array:
    offsets, codes = layouts_of(interface).scalars(buffer)
    words = _INTEGERS[rng.integers(len(_INTEGERS), size=buffer.size() // 4)]
    floats_at = offsets[codes == "f"] // 4
    words[floats_at] = floats[rng.integers(len(floats), size=len(floats_at))].view(np.uint32)
    content: Array = words.view(np.uint8)
    return content
