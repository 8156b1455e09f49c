"""Differential testing of two graphics pipelines, whose varyings may differ after linking.

Each stage is compared with its counterpart as `check` compares two shaders, with two differences.
Its input varyings come from running the earlier stages of its own pipeline. Its output varyings are
compared only if transform feedback captures them; otherwise they are tested through the next stage.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from math import prod

import numpy as np

from shadir.analysis.interface import Interface
from shadir.analysis.ports import Port
from shadir.errors import Error
from shadir.grammar import spv
from shadir.ir import decorations
from shadir.ir.shader import EntryPoint, Shader
from shadir.passes.link.boundary import STAGE_NAMES
from shadir.passes.link.linker import pipeline_order
from shadir.run.inputs import Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.run.observations import Observations, Observed
from shadir.verify.check.decorations import lost_decorations
from shadir.verify.check.differential import DifferentialRun
from shadir.verify.check.fixed_inputs import FixedValues, unmatched_by_all
from shadir.verify.check.input_generation import generate_inputs
from shadir.verify.check.input_values import FuzzDictionary, NumberGenerator
from shadir.verify.check.interfaces import compare_interfaces, compare_requirements
from shadir.verify.check.options import DEFAULTS, CheckOptions
from shadir.verify.check.quick_proof import is_quickly_proved
from shadir.verify.check.search import DISTRIBUTIONS, InputSearch
from shadir.verify.check.stage_inputs import StageOutputs, is_varying
from shadir.verify.check.unreached import judge_coverage
from shadir.verify.check.verdict import Verdict

_STRICT = Options()


def check_pipelines(
    a: list[Shader],
    b: list[Shader],
    options: CheckOptions = DEFAULTS,
    add_lines: Callable[[], object] = lambda: None,
) -> Verdict:
    """Look for a difference. Finding none is evidence, not proof. No shader is changed."""
    verdict = Verdict()
    entries = pipeline_order(a), pipeline_order(b)
    names = [", ".join(STAGE_NAMES[entry.model] for entry in each) for each in entries]
    if names[0] != names[1]:
        verdict.differences.append(f"A has the stages {names[0]}, but B has {names[1]}")
        return verdict
    host, unmatched = _Host(options.seed), []
    prove = cache(partial(is_quickly_proved, *entries, options))
    for in_a, in_b in zip(*(_chain(each, host) for each in entries), strict=True):
        fixed = FixedValues(options.fixed, in_a.entry.function.shader)
        host.fixed[in_a.entry.model] = fixed
        found = _check_stage(in_a, in_b, fixed, options, prove, add_lines)
        verdict.add_part(found, f"in the {STAGE_NAMES[in_a.entry.model]} stage")
        if verdict.differences:
            return verdict
        unmatched.append(fixed.unmatched)
    verdict.unmatched = unmatched_by_all(unmatched, options.fixed.lenient)
    return verdict


def _check_stage(
    a: _Stage,
    b: _Stage,
    fixed: FixedValues,
    options: CheckOptions,
    prove: Callable[[], bool],
    add_lines: Callable[[], object],
) -> Verdict:
    verdict = Verdict()
    compare_requirements(a.entry.function.shader, b.entry.function.shader, verdict)
    if a.entry.name != b.entry.name:
        verdict.differences.append(f"the entry point {a.entry.name!r} becomes {b.entry.name!r}")
    try:
        pair = DifferentialRun(a, b, options.exact, fixed.spec)
        compare_interfaces(pair.interface, b.interface(fixed.spec), verdict)
        verdict.differences += lost_decorations(
            pair.interface, b.interface(fixed.spec), linked=True
        )
    except Error as error:
        verdict.doubts.append(str(error))
        return verdict
    if not verdict.differences:
        fixed.bind(pair.interface)
        title = f"the entry point {a.entry.name!r}"
        coverage = InputSearch(pair, fixed, options, verdict, prove).run(title)
        judge_coverage({title: coverage}, options, verdict, add_lines)
    return verdict


def _chain(entries: list[EntryPoint], host: _Host) -> list[_Stage]:
    stages: list[_Stage] = []
    for entry in entries:
        stages.append(_Stage(entry, stages[-1] if stages else None, entry is entries[-1], host))
    return stages


class _Host:
    """Gives the earlier stages their inputs, the same in both pipelines. A runs first."""

    def __init__(self, seed: int) -> None:
        self._seed, self._turn = seed, 0
        self._last: Inputs | None = None
        self._made: dict[int, Inputs] = {}
        # By stage. A stage is tested before it feeds another, which binds these.
        self.fixed: dict[int, FixedValues] = {}

    def inputs_for(self, stage: _Stage, last: Inputs) -> Inputs:
        """`last` are the inputs of the stage that is being tested."""
        if last is not self._last:
            self._last, self._turn, self._made = last, self._turn + 1, {}
        model = stage.entry.model
        if model not in self._made:
            fixed = self.fixed[model]
            interface = stage.interface(fixed.spec)
            rng = np.random.default_rng([self._seed, self._turn, model])
            dist = DISTRIBUTIONS[(self._turn - 1) % len(DISTRIBUTIONS)]
            numbers = NumberGenerator(rng, dist, FuzzDictionary(interface), self._turn, False)
            self._made[model] = generate_inputs(interface, numbers, fixed.spec, None, fixed.groups)
            fixed.apply(self._made[model])
        return self._made[model]


class _Stage(Interpreter):
    """An entry point together with the stages that feed it, as the host sees them."""

    def __init__(
        self, entry: EntryPoint, before: _Stage | None, is_last: bool, host: _Host
    ) -> None:
        super().__init__(entry.function.shader, entry)
        self.entry = entry
        self._alone = Interpreter(entry.function.shader, entry)
        self._before, self._is_last, self._host = before, is_last, host

    def interface(self, spec: Mapping[int, int] | None = None) -> Interface:
        whole = self._alone.interface(spec)
        is_fed = self._before is not None
        inputs = {k: port for k, port in whole.inputs.items() if not (is_fed and is_varying(port))}
        outputs = {k: port for k, port in whole.outputs.items() if self._reaches_host(port)}
        return replace(whole, inputs=inputs, outputs=outputs)

    def _reaches_host(self, port: Port) -> bool:
        captures = decorations.has(self.entry.function.execution_modes, spv.ExecutionMode.Xfb)
        is_captured = captures and decorations.has(port.decorations, spv.Decoration.Offset)
        return self._is_last or is_captured or not is_varying(port)

    def run(self, inputs: Inputs, options: Options = _STRICT) -> Observations:
        seen = self._run_after_the_others(inputs, inputs, options)
        ports = self._alone.interface(inputs.spec).outputs
        hidden = {key for key, port in ports.items() if not self._reaches_host(port)}
        seen.outputs = _without(seen.outputs, hidden)
        for emission in seen.emissions:
            emission.outputs = emission.outputs and _without(emission.outputs, hidden)
        return seen

    def _run_after_the_others(self, inputs: Inputs, last: Inputs, options: Options) -> Observations:
        before, interface = self._before, self._alone.interface(inputs.spec)
        ports = [port for port in interface.inputs.values() if is_varying(port)]
        if before is None:
            return self._alone.run(inputs, options)
        given = self._host.inputs_for(before, last)
        earlier = before._run_after_the_others(given, last, options)
        outputs = StageOutputs(before._alone.interface(given.spec), earlier)
        with np.errstate(all="ignore"):
            fed = {port.key: outputs.feed(interface, port, prod(inputs.groups)) for port in ports}
        seen = self._alone.run(replace(inputs, stage=inputs.stage | fed), options)
        seen.steps = max(seen.steps, earlier.steps)
        return seen


def _without(outputs: dict[str, Observed], keys: set[str]) -> dict[str, Observed]:
    return {key: output for key, output in outputs.items() if key not in keys}
