"""One call of a shader, which can be run as often as the debugger needs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.values import Value
from shadir.run.debug import spelling
from shadir.run.debug.communication import communicates, uses_subgroups
from shadir.run.debug.flaws import UNDEFINED, BufferByte, Flaw, OutputScalar, Spot, find_flaws
from shadir.run.debug.invocations import Invocations
from shadir.run.debug.line_trace import LineTrace
from shadir.run.debug.lines import LineTracer, TraceIsFull
from shadir.run.debug.origins import FlawOrigin, OriginTracker
from shadir.run.debug.printf import MAX_MESSAGES, PrintFormat, PrintLog
from shadir.run.debug.watch import VariableWatch
from shadir.run.debug.wording import call_stack, describe_origin
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.run.interpreter.probe import Probe
from shadir.run.layout import layouts_of
from shadir.run.observations import ENDLESS, Fault, Observations
from shadir.run.screen import tile_order


@dataclass(kw_only=True)
class DeferredRun(Observations):
    """Stands for a run that was put off, so that it can be debugged."""

    session: DebugSession


class DebugSession:
    """`formats` are those of the shader's `debugPrintfEXT`. No run changes the inputs."""

    def __init__(
        self,
        interpreter: Interpreter,
        options: Options,
        formats: dict[Value, PrintFormat],
        inputs: Inputs,
    ) -> None:
        self._interpreter, self._options, self._formats = interpreter, options, formats
        self._inputs = inputs
        self.interface = interpreter.interface(inputs.spec)
        # Those that warnings and faults have named so far.
        self.origins: list[FlawOrigin] = []

    @cached_property
    def invocations(self) -> Invocations:
        return Invocations(self.interface, self._inputs)

    def run(self, diagnose: bool) -> Observations:
        """With `diagnose`, it warns of every flaw, and says where flaws and faults arose."""
        log = PrintLog(self._formats, self.invocations) if self._formats else None
        options = self._options if log is None else replace(self._options, printf=log.add)
        try:
            seen = self._interpreter.run(self._inputs, options)
        except Fault as fault:
            fault.printed = [] if log is None else log.messages()
            raise self._explained(fault) if diagnose else fault from None
        if log is not None:
            seen.printed = log.messages()
            if log.total > MAX_MESSAGES:
                shown = f"only the first {MAX_MESSAGES:,} are kept"
                seen.warnings.append(f"the shader printed {log.total:,} messages; {shown}")
        flaws = find_flaws(self.interface, self._inputs, seen)
        if diagnose:
            origins = self._origins([flaw.first for flaw in flaws])
            for flaw in flaws:
                seen.warnings.append(self._warning(flaw, origins.get(flaw.first)))
                if isinstance(flaw.first, BufferByte):
                    seen.buffer_warnings[flaw.first.slot, flaw.kind] = seen.warnings[-1]
        else:
            seen.warnings += [flaw.summary for flaw in flaws if flaw.kind == UNDEFINED]
        return seen

    def run_past_faults(self) -> Observations:
        """The results of the invocations that fault are undefined."""
        return self._interpreter.run(self._inputs, replace(self._options, faulting=range(0)))

    def trace(self, *coordinates: int) -> LineTrace:
        """The lines that one invocation runs. It is given by pixel, global id or number."""
        invocation = self.invocations.number(coordinates)
        trace = LineTrace(self.invocations.name(invocation))
        # A fault in its workgroup leaves a barrier waiting. One elsewhere is not its concern.
        first = invocation - invocation % self.invocations.group_size
        faulting = range(first, first + self.invocations.group_size)
        origins = (each.event.instr for each in self.origins if each.invocation == invocation)
        tracer = LineTracer(trace, invocation, self._formats, next(origins, None))
        printf = (lambda *_: None) if self._formats else None
        try:
            self._replay(tracer, self._items_for(invocation), faulting=faulting, printf=printf)
        except TraceIsFull:
            trace.is_cut = True
        except Fault as fault:
            trace.fault = self._explained(fault, faulting)
        return trace

    def watch(self, name: str) -> np.ma.MaskedArray[Any, Any]:
        """The last value of a variable in each invocation, indexed [y, x], [z, y, x] or [n].

        It is masked where the variable is undefined, or is never used.
        """
        layouts = layouts_of(self.interface, self._inputs.subgroup_size)
        with compiling():
            watch = VariableWatch(name, self.interface, layouts, self.invocations.count)
        try:
            self._replay(watch, None)
        except Fault as fault:
            raise self._explained(fault) from None
        values, unknown = (
            self.invocations.arrange(rows.reshape(len(rows), *watch.shape))
            for rows in (watch.values, watch.unknown)
        )
        return np.ma.MaskedArray(values, unknown)

    def run_in_tiles(self, probe: Probe) -> tuple[Observations, Array]:
        """Run under a probe. The subgroups of a draw cover tiles, and not rows of quads.

        The array has the place of each invocation in this run.
        """
        inputs, order = self._inputs, np.arange(self.invocations.count)
        if inputs.screen is not None:
            order = tile_order(*inputs.screen, inputs.subgroup_size)
            inputs = replace(inputs, stage={key: rows[order] for key, rows in inputs.stage.items()})
        try:
            seen = self._interpreter.run(inputs, replace(self._options, probe=probe))
        except Fault as fault:
            if inputs.screen is not None and fault.invocation is not None:
                wrong, fault.invocation = fault.invocation, int(order[fault.invocation])
                names = map(self.invocations.name, (wrong, fault.invocation))
                fault.args = (str(fault).removesuffix(next(names)) + next(names),)
            raise
        return seen, np.argsort(order)

    def _replay(self, probe: Probe, items: range | None, **changes: Any) -> None:
        options = replace(self._options, probe=probe, items=items, **changes)
        self._interpreter.run(self._inputs, options)

    def _items_for(self, invocation: int) -> range | None:
        """Its workgroup, subgroup or quad. None if others may reach it by memory."""
        if self._communicates:
            return None
        size = max(self._inputs.subgroup_size, 4) if uses_subgroups(self.interface) else 4
        size = 1 if self.interface.model in WORKGROUP_MODELS else size
        start = invocation // self.invocations.group_size // size * size
        return range(start, min(start + size, prod(self._inputs.groups)))

    @cached_property
    def _communicates(self) -> bool:
        with compiling():
            return communicates(self.interface, bool(self._inputs.aliases))

    def _origins(self, spots: list[Spot]) -> dict[Spot, FlawOrigin]:
        by_items: dict[range | None, list[Spot]] = {}
        for spot in spots:
            items = self._items_for(spot.invocation) if isinstance(spot, OutputScalar) else None
            by_items.setdefault(items, []).append(spot)
        found: dict[Spot, FlawOrigin] = {}
        for items, together in by_items.items():
            tracker = OriginTracker(together)
            # Tracking is slower, and may meet the timeout.
            with suppress(Fault):
                self._replay(tracker, items)
            found |= tracker.found
        return found

    def _warning(self, flaw: Flaw, origin: FlawOrigin | None) -> str:
        spot, lines = flaw.first, []
        if origin is not None:
            lines = self._describe(
                origin, spot.invocation if isinstance(spot, OutputScalar) else -1
            )
        elif isinstance(spot, OutputScalar) and flaw.kind == UNDEFINED:
            variable, layouts = spot.port.variable, layouts_of(self.interface)
            path = spelling.scalar_path(variable.data_type, spot.position, layouts)
            name = (spelling.root_name(variable) + path).removeprefix(".")
            lines = [f"{name or 'it'} is never written there"]
        return "\n  ".join([flaw.summary, *lines])

    def _describe(self, origin: FlawOrigin, named: int) -> list[str]:
        """The origin's invocation is left out if it has just been `named`."""
        self.origins.append(origin)
        lines = describe_origin(origin, layouts_of(self.interface, self._inputs.subgroup_size))
        if origin.invocation != named:
            lines[0] += f", in {self.invocations.name(origin.invocation)}"
        return lines

    def _explained(self, fault: Fault, faulting: range | None = None) -> Fault:
        fault.args = ("\n  ".join([str(fault), *self._cause_of(fault, faulting)]),)
        return fault

    def _cause_of(self, fault: Fault, faulting: range | None) -> list[str]:
        if fault.invocation is None or ENDLESS in str(fault):
            return []
        tracker = OriginTracker()
        try:
            self._replay(tracker, self._items_for(fault.invocation), faulting=faulting)
        except Fault as again:
            instr = again.instr
            if again.invocation == fault.invocation and isinstance(instr, Instr):
                if (origin := tracker.cause_of_fault(instr, fault.invocation)) is not None:
                    return self._describe(origin, fault.invocation)
                if len(tracker.place) > 1 and instr.block.function is tracker.function():
                    return [
                        line.strip() for line in call_stack(instr, tracker.calls(tracker.place))
                    ]
        return []
