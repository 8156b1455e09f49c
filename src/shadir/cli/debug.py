"""`shadir debug`: a page on which to step through one invocation of a shader."""

from __future__ import annotations

import argparse
import os

import numpy as np

from shadir.cli import console
from shadir.cli.calls import FAULTED, ShaderCall, add_call_arguments, fault_message, load_shader
from shadir.cli.pages import add_page_argument, write_page
from shadir.errors import UsageError
from shadir.report.debug.page import PAGE, Drawing, render_page
from shadir.run.arrays import as_picture
from shadir.run.debug.session import DebugSession
from shadir.run.interpreter.lanes import any_along
from shadir.run.observations import ENDLESS, Fault, Observations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_arguments(parser)
    add_page_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    path = arguments.shader
    return write_page(PAGE.output, path, arguments.output, lambda: _debug(path, arguments))


def _debug(path: str, arguments: argparse.Namespace) -> tuple[int, bytes]:
    shader = load_shader(arguments, with_variables=True)
    call = ShaderCall(shader, arguments)
    chosen, session = call.chosen_invocation(), call.run(debug=True).session
    # Before the whole run, which a mistake should not have to wait for.
    number = session.invocations.number(chosen) if chosen else None
    fault, seen = None, None
    try:
        seen = session.run(diagnose=True)
        notices = seen.warnings
        for warning in notices:
            console.warning(warning)
    except Fault as error:
        fault, notices = error, [fault_message(error, path)]
        console.error(notices[0])
        if call.is_draw and ENDLESS not in str(fault):
            seen = session.run_past_faults()
    if number is None:
        number = _most_telling(session, fault, call.is_draw)
    coordinates = session.invocations.coordinates(np.array([number]))[:, 0].tolist()
    trace = session.trace(*coordinates)
    if trace.fault is not None and (message := fault_message(trace.fault, path)) not in notices:
        notices.append(message)
    if not trace.lines:
        raise UsageError(f"{trace.invocation} never starts: {notices[-1]}")
    drawing = _drawing(session, seen, coordinates) if seen and call.is_draw else None
    start = trace.origin_at
    if start is None:
        start = len(trace.lines) - 1 if trace.fault else 0
    title = "standard input" if path == "-" else os.path.basename(path)
    return FAULTED if fault else 0, render_page(title, shader, trace, start, drawing, notices)


def _most_telling(session: DebugSession, fault: Fault | None, is_draw: bool) -> int:
    """The invocation that went wrong, or else the middle of a picture, or else the first."""
    if fault is not None and fault.invocation is not None:
        return fault.invocation
    invocations = session.invocations
    for origin in session.origins:
        if invocations.contains(origin.invocation):
            return origin.invocation
    return invocations.number([size // 2 for size in invocations.extent]) if is_draw else 0


def _drawing(session: DebugSession, seen: Observations, pixel: list[int]) -> Drawing | None:
    colour = seen.outputs.get("location 0")
    if colour is None or colour.values.dtype.kind != "f" or colour.values.ndim > 2:
        return None
    arrange = session.invocations.arrange
    texels, discarded = as_picture("", arrange(colour.values)), arrange(seen.discarded)
    texels[discarded] = 0
    flawed = (colour.undefined | ~np.isfinite(colour.values)).reshape(len(colour.values), -1)
    return Drawing(texels, arrange(any_along(flawed, 1)) & ~discarded, tuple(pixel))
