"""Chooses the hooks of a run. They depend on few of its options, and not on specialisation."""

from __future__ import annotations

import numpy as np

from shadir.analysis.interface import Interface
from shadir.ir.limits import compiling
from shadir.run.fast_math import FastMath
from shadir.run.interpreter.float_hooks import Hooks, hooks_of
from shadir.run.interpreter.lanes import Lanes
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.options import Options
from shadir.run.interpreter.undefined_hooks import undefined_hooks_of
from shadir.run.layout import layouts_of


def _undefine(machine: Machine, operands: list[Lanes], result: Lanes) -> Lanes:
    return result.add_undef(np.ones((1, 1), bool))


class HookCache:
    """For one entry point."""

    def __init__(self) -> None:
        self._known: dict[tuple[bool, ...], Hooks] = {}

    def hooks(self, interface: Interface, options: Options) -> Hooks:
        key = (
            *(options.lenient, options.assume_finite, options.traced),
            *(options.perturb is None, options.perturb_terms),
        )
        if key not in self._known:
            with compiling():
                self._known[key] = _choose(interface, options)
        hooks = self._known[key]
        if options.undefined_results:
            return hooks | {v: [*hooks.get(v, ()), _undefine] for v in options.undefined_results}
        return hooks


def _choose(interface: Interface, options: Options) -> Hooks:
    rules, layouts = FastMath(interface.entry), layouts_of(interface)
    hooks: Hooks = {}
    for instr in interface.instructions():
        found = undefined_hooks_of(instr, interface) if options.traced else []
        if found := found + hooks_of(instr, layouts, rules, options):
            hooks[instr] = found
    return hooks
