"""Puts a rule to z3 on each device that it has to hold on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from shadir.ir import floats
from shadir.ir.types import FLOAT_KIND, FLOAT_WIDTHS, INT_KIND, INT_WIDTHS
from shadir.passes.opt.rules.terms import Rule
from shadir.verify.prover import proof
from shadir.verify.prover.meaning import DeviceModel
from shadir.verify.prover.shapes import Typing

_SMALL_WIDTH: Final = 8


def attempt(rule: Rule, typing: Typing, kinds: set[int]) -> tuple[str | None, bool]:
    """What refutes a rule, if anything does, and whether z3 finished on every device."""
    finished = True
    for device in _devices(rule, kinds):
        values = None
        if finished:
            try:
                values = _decide(rule, typing, kinds, device)
            except proof.UnfinishedError:
                # Nor will it finish on a wider one.
                finished = False
        if not finished:
            values = proof.counterexample_at_edges(rule, typing, device)
        if values is not None:
            return f"wrong for {values or 'all values'}{_describe(device, kinds)}", finished
    return None, finished


def _devices(rule: Rule, kinds: set[int]) -> Iterator[DeviceModel]:
    """From the small width up."""
    int_widths: list[int] = [*INT_WIDTHS] if INT_KIND in kinds else [_SMALL_WIDTH]
    float_widths, roundings, flushes = [_SMALL_WIDTH], [False], [(False, False)]
    if FLOAT_KIND in kinds:
        float_widths += FLOAT_WIDTHS
        roundings += [] if rule.needs & floats.ROUND_TO_NEAREST else [True]
        flushes += [] if rule.needs & floats.KEEP_DENORMALS else [(True, True), (True, False)]
    if rule.width:
        int_widths = float_widths = [rule.width]
    choices = itertools.product(int_widths, float_widths, roundings, flushes)
    for int_width, float_width, toward_zero, (results, operands) in choices:
        yield DeviceModel(int_width, float_width, toward_zero, results, operands)


def _decide(rule: Rule, typing: Typing, kinds: set[int], device: DeviceModel) -> str | None:
    if FLOAT_KIND in kinds:
        with suppress(proof.UnfinishedError):
            abstract = device._replace(abstract=True)
            if proof.counterexample(rule, typing, abstract, proof.EFFORT) is None:
                return None
    is_small = device.int_width == device.float_width == _SMALL_WIDTH
    return proof.counterexample(rule, typing, device, 0 if is_small else proof.EFFORT)


def _describe(device: DeviceModel, kinds: set[int]) -> str:
    traits = {
        f"{device.int_width}-bit integers": INT_KIND in kinds,
        f"{device.float_width}-bit floats": FLOAT_KIND in kinds,
        "rounding toward zero (see ROUND_TO_NEAREST)": device.toward_zero,
        "denormals flushed (see KEEP_DENORMALS)": device.flushes_results,
    }
    held = " and ".join(trait for trait, holds in traits.items() if holds)
    return held and f", with {held}"
