"""Runs WGSL through wgpu, and compares its results with the source's in the interpreter.

What the source leaves undefined is not compared. A difference is excused if the source's own result
moves as far when each operation is given the error that a device may make.
"""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from unittest import mock

import numpy as np
import pytest
import wgpu

from shadir import Module, load, webgpu
from shadir.driver import faults_as_errors
from shadir.ir import ops
from shadir.ir.edit.clone import clone_shader
from shadir.ir.limits import compiling
from shadir.ir.op import APPROXIMATES, ATOMIC, TEXTURE
from shadir.ir.textures import decode
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.run.interpreter.sampling import TexelFilter
from shadir.run.observations import Observed
from shadir.verify.check.input_generation import (
    generate_inputs,
    generate_spec_constants,
    is_workable,
)
from shadir.verify.check.input_values import Distribution, FuzzDictionary, NumberGenerator
from shadir.verify.check.mismatches import Mismatch, Mismatches, Strictness
from shadir.verify.check.observables import ObservableReader
from support.webgpu.fragment import FragmentHost
from support.webgpu.host import ComputeHost
from support.webgpu.textures import Format, OutOfReach
from support.webgpu.vertex import VertexHost

SAME, DIFFERS, REJECTED = "same", "differs", "rejected"
UNTESTED, UNORDERED = "untested", "depends on the order of atomics"

_HOSTS = {"compute": ComputeHost, "vertex": VertexHost, "fragment": FragmentHost}
_DISTRIBUTIONS = (
    Distribution(low=0.05, least=1),
    Distribution(low=-1, most=7, from_dictionary=0.4),
    Distribution(low=-2, high=2, edges=0.2, most=15),
    Distribution(low=-0.5, most=9, dispatch_sized=True, specialised=True),
    Distribution(low=-1, spread=4, least=-4, most=40),
    Distribution(low=-0.2, high=0.5, most=1),
)
# lavapipe ends any shader after 65,535 trips round its loops.
_OPTIONS = Options(lenient=True, assume_finite=True, max_steps=60_000)
_PERTURBATIONS, _PERTURBED_STEPS = (8, 32), 400_000
# WebGPU has none of these. A sample mask shows only as coverage.
_UNSEEN_OUTPUTS = ("PointSize", "CullDistance", "SampleMask")
# Errors in units of the last place. The second is absolute, and counts in those of 1.
_ROUNDING, _APPROXIMATION = (4, 0), (16, 0)
_ERRORS = {
    **dict.fromkeys(ops.named("sin cos tan log log2 sinh tanh asinh acosh atanh"), (16, 4)),
    **dict.fromkeys(ops.named("exp exp2 pow cosh"), (48, 0)),
    **dict.fromkeys(ops.named("atan atan2"), (16, 64)),
    **dict.fromkeys(ops.named("asin acos fmod frem"), (16, 1024)),
}
_TEXEL_ERROR = (4, 16)
# lavapipe takes a level of detail from an approximate logarithm.
_DETAIL_ERROR, _CUBE_DETAIL_ERROR = 0.08, 2
_PLACE_ERROR = 2.0**-22
# A result of one of these is hash noise if rounding moves it this far.
_PERIODIC, _NOISE, _NOISE_RUNS = ops.named("fract sin cos fmod frem"), 0.02, 3


@dataclass
class Outcome:
    verdict: str
    detail: str = ""


def translate(source, optimize=True, **settings):
    """The WGSL and its description."""
    module = Module(clone_shader(source))
    if optimize:
        module.optimize()
    with compiling(), faults_as_errors():
        translation = webgpu.translate(module.ir, settings)
        return translation.text, translation.description


def assert_runs_alike(source, optimize=True, runs=2, **settings):
    """`source` is SPIR-V, IR or a `Module`. Gives the WGSL."""
    shader = load(source).ir if isinstance(source, bytes) else getattr(source, "ir", source)
    wgsl, description = translate(shader, optimize, **settings)
    outcome = compare(shader, wgsl, description, runs)
    if outcome.verdict != SAME:
        pytest.fail(f"{outcome.verdict}: {outcome.detail}\n{wgsl}", pytrace=False)
    return wgsl


def compare(source, wgsl, description, runs=4, seed=0, inputs=None):
    """The first outcome of an entry point that is not `SAME`. `inputs` replace the seeded ones."""
    for entry, told in zip(source.entry_points, description["entryPoints"], strict=True):
        try:
            with np.errstate(all="ignore"):
                host = _HOSTS[told["stage"]](wgsl, description, told)
                trial = _Trial(Interpreter(source, entry), host)
                outcome = trial.on([inputs] if inputs else trial.seeded_inputs(seed), runs)
        except wgpu.GPUError as error:
            outcome = Outcome(REJECTED, " ".join(str(error).split()))
        except OutOfReach as error:
            outcome = Outcome(UNTESTED, str(error))
        if outcome.verdict != SAME:
            return outcome
    return Outcome(SAME)


class _Trial:
    def __init__(self, source, host):
        self._source, self._host = source, host
        self._instructions = source.interface().instructions()

    def seeded_inputs(self, seed):
        interface, dictionary = self._source.interface(), FuzzDictionary(self._source.interface())
        overrides = {each["id"] for each in self._host.description["overrides"]}
        for turn, distribution in enumerate(_DISTRIBUTIONS):
            rng = np.random.default_rng([seed, turn])
            numbers, spec = NumberGenerator(rng, distribution, dictionary, turn, False), {}
            if distribution.specialised:
                drawn = generate_spec_constants(interface, numbers)
                spec = {number: bits for number, bits in drawn.items() if number in overrides}
            if is_workable(self._source, spec):
                yield generate_inputs(self._source.interface(spec), numbers, spec)

    def on(self, candidates, runs):
        """Goes on until so many inputs have given a defined result."""
        conclusive, obstacle = 0, "no input gives a defined result"
        for number, inputs in enumerate(candidates):
            self._fit(inputs)
            reference = self._interpret(inputs, _OPTIONS)
            if reference.strayed.any() or reference.steps > _OPTIONS.max_steps:
                obstacle = "".join(reference.faults[:1])
                continue
            difference = self._difference(inputs, reference)
            if difference and self._has_race(inputs, reference):
                obstacle = "the invocations race"
                if self._host.entry["stage"] != "compute":
                    continue
                inputs.groups = (1, 1, 1)
                reference = self._interpret(inputs, _OPTIONS)
                difference = self._difference(inputs, reference)
            if difference:
                verdict = UNORDERED if self._has_ordered_atomics() else DIFFERS
                return Outcome(verdict, f"input {number}: {difference}")
            conclusive += _has_result(inputs, reference)
            if conclusive == runs:
                break
        return Outcome(SAME) if conclusive else Outcome(UNTESTED, obstacle)

    def _fit(self, inputs):
        self._host.fit(self._source.interface(inputs.spec), inputs)
        # The error of a computed level would show in every blend of two, and not only at a tie.
        if any(map(_computes_level, self._instructions)):
            inputs.samplers = {
                at: replace(s, mipmap="nearest") for at, s in inputs.samplers.items()
            }

    def _has_ordered_atomics(self):
        """Whether invocations may learn in which order they came."""
        atomics = [each for each in self._instructions if each.op.traits & ATOMIC]
        return any(each.use_count or "exchange" in each.op.name for each in atomics)

    def _has_race(self, inputs, reference):
        """Whether memory ends up otherwise if the first half of the items finish first.

        The interpreter runs them in lockstep, and allows a race in which all store the same.
        """
        count, buffers = prod(inputs.groups), dict(inputs.buffers)
        if count == 1 or not reference.buffers:
            return False
        for half in (range(count // 2), range(count // 2, count)):
            seen = self._source.run(replace(inputs, buffers=buffers), replace(_OPTIONS, items=half))
            buffers = buffers | {slot: each.values for slot, each in seen.buffers.items()}
        return any(
            ((buffers[slot] != each.values) & ~each.undefined).any()
            for slot, each in reference.buffers.items()
        )

    def _interpret(self, inputs, options):
        """What the attachments would then hold."""
        seen = self._source.run(inputs, options)
        if mask := seen.outputs.get("SampleMask"):
            seen.lost = seen.lost | mask.undefined[:, 0] & ~seen.discarded
            seen.discarded = seen.discarded | (mask.values[:, 0] & 1 == 0)
        if depth := seen.outputs.get("FragDepth"):
            depth.values = depth.values.clip(0, 1)
        hidden = seen.discarded | seen.lost
        seen.outputs = {
            key: Observed(each.values, (each.undefined.T | hidden).T)
            for key, each in seen.outputs.items()
            if key not in _UNSEEN_OUTPUTS
        }
        seen.effects = []
        return seen

    def _difference(self, inputs, reference):
        interface = self._source.interface(inputs.spec)
        seen = self._host.run(interface, inputs)
        self._undo_formats(reference, seen)
        read = ObservableReader(interface, inputs, reference).read
        mismatches = Mismatches(read(reference), read(seen), Strictness())
        reruns = np.clip(_PERTURBED_STEPS // max(reference.steps, 1), *_PERTURBATIONS)
        for seed in range(reruns):
            if not mismatches:
                return None
            rng = np.random.default_rng(seed)
            options = replace(_OPTIONS, perturb=_inexact(rng), perturb_terms=True)
            with _inexact_samplers(rng):
                rerun = self._interpret(inputs, options)
            # One aborted invocation leaves all memory undefined, which would excuse anything.
            if not (rerun.lost.any() and (rerun.buffers or rerun.images)):
                mismatches.excuse(Mismatch.excuse_by_a, read(rerun))
        mismatches.excuse_mostly_undefined()
        if mismatches and any(each.op in _PERIODIC for each in self._instructions):
            for rerun in self._without_noise(inputs):
                mismatches.excuse(Mismatch.excuse_undefined, read(rerun))
        return mismatches.describe() if mismatches else None

    def _without_noise(self, inputs):
        """Runs in which hash noise is undefined, as it is any number on another device.

        A shader may single out one such number in a hundred, which no few reruns would hit.
        """
        exact = defaultdict(list)

        def record(instr, values):
            if instr.op in _PERIODIC:
                exact[instr].append(values)
            return values

        def spoil(perturb, replay, instr, values):
            before = next(replay.get(instr, iter(())), values)
            return np.where(np.abs(values - before) > _NOISE, np.nan, perturb(instr, values))

        self._interpret(inputs, replace(_OPTIONS, perturb=record))
        for seed in range(_NOISE_RUNS):
            replay = {instr: iter(results) for instr, results in exact.items()}
            perturb = partial(spoil, _inexact(np.random.default_rng(seed)), replay)
            yield self._interpret(inputs, replace(_OPTIONS, perturb=perturb))

    def _undo_formats(self, reference, seen):
        """The interpreter stores texels in full. One that a format rounds alike counts as equal."""
        for binding in self._host.bindings:
            if binding.slot in reference.images.keys() & seen.images.keys() and binding.is_texture:
                format = Format.for_layout(binding.entry)
                exact, stored = reference.images[binding.slot].values, seen.images[binding.slot]
                rounded = format.rounded(exact)
                is_near = np.abs(rounded - stored.values) <= format.step(exact)
                stored.values = np.where(is_near | (rounded == stored.values), exact, stored.values)


def _computes_level(instr):
    access = decode(instr) if instr.op.traits & TEXTURE else None
    return access is not None and access.op.name.startswith("sample") and access.lod is None


def _has_result(inputs, reference):
    """Whether anything defined was written."""
    if any((~each.undefined).any() for each in reference.outputs.values()):
        return True
    pairs = [(inputs.buffers[slot], each) for slot, each in reference.buffers.items()]
    pairs += [(inputs.images[slot].levels[0], each) for slot, each in reference.images.items()]
    return any((~after.undefined & (after.values != before)).any() for before, after in pairs)


def _inexact(rng):
    flushes_denormals = rng.random() < 0.5

    def perturb(instr, values):
        traits = instr.op.traits
        usual = (
            _TEXEL_ERROR
            if traits & TEXTURE
            else _APPROXIMATION
            if traits & APPROXIMATES
            else _ROUNDING
        )
        relative, absolute = _ERRORS.get(instr.op, usual)
        units = rng.uniform(-1, 1, values.shape) * float(np.finfo(values.dtype).eps)
        if flushes_denormals:
            values = np.where(np.abs(values) < np.finfo(values.dtype).tiny, 0, values)
        return (values + units * (relative * values + absolute)).astype(values.dtype)

    return perturb


@contextmanager
def _inexact_samplers(rng):
    """The interpreter finds levels and texels in doubles, and offers no hook on either."""
    exact_level, exact_place = TexelFilter.level_of_detail, TexelFilter._in_texels
    exact_sample = TexelFilter.sample

    def level_of_detail(lookup, dx, dy):
        error = _DETAIL_ERROR
        if lookup._is_cube:
            # Devices differ on the level of a quad that reaches across faces.
            spread = np.abs([dx, dy]).max((0, 1)) / np.abs(lookup.position).max(0)
            error = _CUBE_DETAIL_ERROR + 4 * np.fmin(spread, 1)
        return exact_level(lookup, dx, dy) + error * rng.uniform(-1, 1)

    def in_texels(lookup, level):
        place, size = exact_place(lookup, level), lookup.texture.sizes[:2].max()
        return place + rng.uniform(-_PLACE_ERROR, _PLACE_ERROR, place.shape) * (
            np.abs(place) + size
        )

    def sample(lookup, detail):
        texels, is_finite = exact_sample(lookup, detail), np.isfinite(lookup.position).all(0)
        return np.where(is_finite, texels, np.nan) if lookup.texture.is_float else texels

    inexact = {"level_of_detail": level_of_detail, "_in_texels": in_texels, "sample": sample}
    with mock.patch.multiple(TexelFilter, **inexact):
        yield
