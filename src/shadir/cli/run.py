"""`shadir run`: run a shader on files, or on the inputs that `shadir check` saved."""

from __future__ import annotations

import argparse
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import numpy as np

from shadir.analysis.interface import find_entry
from shadir.analysis.ports import names_of
from shadir.cli import console
from shadir.cli.calls import (
    FAULTED,
    INPUT_FLAGS,
    ShaderCall,
    add_call_arguments,
    fault_message,
    load_shader,
    refuse,
)
from shadir.cli.inputs import name_and_value, named, positive
from shadir.errors import UsageError
from shadir.files import shown
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.run import Fault, transcript
from shadir.run.arrays import check_output_name, is_npy, save_array
from shadir.run.debug.lines import MAX_LINES
from shadir.run.debug.session import DebugSession
from shadir.run.engines import ENGINES, check_timeout
from shadir.run.inputs import Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.lanes import any_along
from shadir.run.interpreter.linearize import is_printf
from shadir.run.interpreter.options import Options
from shadir.run.results import Results

_NOT_FOR_REPLAY: Final = (
    *(*INPUT_FLAGS, "save", "output", "threads", "vector_bits"),
    *("mark", "pixel", "invocation", "watch"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_arguments(parser)
    add = parser.add_argument
    add("-o", dest="output", metavar="FILE", help="draw a fragment shader into PNG or .npy")
    add("--mark", action="store_true", help="paint undefined, NaN and infinite pixels magenta")
    add("--watch", type=named, metavar="NAME", help="give -o this variable, in place of the colour")
    add(
        "--save",
        type=name_and_value,
        action="append",
        default=[],
        metavar="KEY=FILE",
        help="write a buffer or image to .npy or PNG afterwards",
    )
    add("--replay", metavar="FILE", help="run on the inputs that `shadir check` saved")
    add("--engine", choices=ENGINES, default=ENGINES[0])
    add("--threads", type=positive, metavar="N", help="for native code (default: one a core)")
    add("--vector-bits", type=positive, metavar="N", help="128, 256 or 512, for native code")


def run(arguments: argparse.Namespace) -> int:
    shader = load_shader(
        arguments, bool(arguments.pixel or arguments.invocation or arguments.watch)
    )
    try:
        with warnings.catch_warnings(record=True, action="always") as remarks:
            (_replay if arguments.replay else _run)(shader, arguments)
    except Fault as fault:
        _print_messages(fault.printed)
        console.error(fault_message(fault, arguments.shader))
        return FAULTED
    for remark in remarks:
        console.warning(str(remark.message))
    return 0


def _check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.mark and (not arguments.output or is_npy(arguments.output)):
        raise UsageError("--mark paints pixels of a picture; give -o FILE.png")
    if arguments.watch and not arguments.output:
        raise UsageError("give -o FILE for the variable that is watched")
    written = set()
    for path in filter(None, [arguments.output, *(path for _, path in arguments.save)]):
        check_output_name(path)
        if os.path.realpath(path) in written:
            raise UsageError(f"{shown(path)} is named for two outputs")
        written.add(os.path.realpath(path))


def _replay(shader: Shader, arguments: argparse.Namespace) -> None:
    """As the checker ran it: faults do not stop the run."""
    why = "--replay runs the interpreter on the file's inputs, and takes no others"
    refuse(arguments, _NOT_FOR_REPLAY, why)
    if arguments.engine != ENGINES[0]:
        raise UsageError(f"--engine: {why}")
    check_timeout(arguments.timeout)
    inputs = Inputs.load(Path(arguments.replay))
    interpreter = Interpreter(shader, find_entry(shader, arguments.entry or inputs.entry))
    options = Options(lenient=True, max_steps=arguments.max_steps, timeout=arguments.timeout)
    seen = interpreter.run(inputs, options)
    interface = interpreter.interface(inputs.spec)
    for line in (
        *transcript.stage_lines(names_of(interface.outputs), seen),
        *transcript.memory_lines(interface, inputs, seen),
    ):
        print(line)
    for fault in seen.faults:
        console.warning(fault)


def _run(shader: Shader, arguments: argparse.Namespace) -> None:
    _check_outputs(arguments)
    picture = None if arguments.watch else arguments.output
    call = ShaderCall(shader, arguments, draws=bool(picture))
    saves = [(call.array_to_save(name), path) for name, path in arguments.save]
    options = {name: getattr(arguments, name) for name in ("engine", "threads", "vector_bits")}
    invocation = call.chosen_invocation()
    if invocation or arguments.watch:
        session = call.run(debug=True, **options).session
        if invocation:
            _trace(session, invocation)
        if arguments.watch:
            _watch(session, arguments)
        if not picture and not saves:
            return
    if call.is_draw and not picture and not saves:
        raise UsageError("give -o FILE to draw the shader into")
    results = call.run(**options)
    if arguments.engine != ENGINES[0] and not results.printed and _prints(shader):
        console.warning("debugPrintfEXT prints only with --engine interpreter")
    _print_messages(results.printed)
    if picture:
        _save_colour(results, picture, arguments.mark)
    elif not call.is_draw and (text := str(results)):
        print(text)
    for array, path in saves:
        save_array(path, array)


def _prints(shader: Shader) -> bool:
    with compiling():
        return any(map(is_printf, shader.instructions()))


def _trace(session: DebugSession, invocation: list[int]) -> None:
    trace = session.trace(*invocation)
    print(trace)
    if trace.lines and not any(line.place for line in trace.lines):
        console.warning("the module has no line information; give GLSL or HLSL, or compile with -g")
    if trace.fault is not None:
        raise trace.fault
    if trace.is_cut:
        console.warning(f"the trace is cut: it has only the first {MAX_LINES:,} lines that ran")


def _watch(session: DebugSession, arguments: argparse.Namespace) -> None:
    name, path = arguments.watch, arguments.output
    watched = session.watch(name)
    if is_npy(path):
        save_array(path, watched.filled(np.nan if watched.dtype.kind == "f" else 0))
        return
    # A picture has two axes, and a dispatch has three.
    extent = session.invocations.extent
    if len(extent) == 3 and extent[2] == 1:
        watched = watched[0]
    elif len(extent) != 2:
        raise UsageError(f"{shown(path)}: these invocations make no picture; use .npy")
    texels = np.ma.masked_invalid(watched.reshape(*watched.shape[:2], -1).astype(float))
    absent = any_along(np.ma.getmaskarray(texels), -1)
    low, high = (texels.min(), texels.max()) if texels.count() else (0, 1)
    if low < 0 or high > 1:
        if low == high:
            low, high = min(low, 0), max(high, 0)
        texels = (texels - low) / (high - low)
        print(f"{name}: black is {low:g}, and white is {high:g}")
    grey = texels.shape[-1] == 1
    save_array(
        path,
        texels.filled(0).repeat(3 if grey else 1, -1),
        absent,
        absent if arguments.mark else None,
    )


def _save_colour(results: Results, path: str, mark: bool) -> None:
    if 0 not in results:
        raise UsageError("the shader has no output at location 0 to draw")
    save_array(path, results[0].data, results.discarded, results.flawed(0) if mark else None)


def _print_messages(messages: Sequence[str]) -> None:
    for message in messages:
        for line in message.expandtabs().split("\n"):
            print(line and shown(line))
