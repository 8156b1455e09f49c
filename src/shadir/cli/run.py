"""`shadir run`: run a shader on files, or on the inputs that `shadir check` saved."""

from __future__ import annotations

import argparse
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface, describe, find_entry, spec_constants_of
from shadir.analysis.ports import names_of
from shadir.analysis.resources import PUSH_CONSTANTS, Resource
from shadir.cli import console, values
from shadir.cli.inputs import add_source_arguments, counts, load_input, name_and_value, positive
from shadir.errors import UsageError
from shadir.files import shown
from shadir.grammar import spv
from shadir.ir.samplers import ADDRESS_MODES, FILTERS
from shadir.ir.shader import Shader
from shadir.passes.backend.kernel_arguments import BUFFER
from shadir.run import Fault, Program, Sampler, Texture, prepare, transcript
from shadir.run.arrays import check_output_name, is_npy, load_array, save_array
from shadir.run.bindings import find_resource
from shadir.run.blocks import PartialMembers
from shadir.run.engines import ENGINES, check_timeout
from shadir.run.inputs import Array, Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import DEFAULT_MAX_STEPS, Options
from shadir.run.opencl.arguments import by_position, find_argument
from shadir.run.opencl.program import KernelProgram
from shadir.run.preparation import spec_bits
from shadir.run.results import Results
from shadir.run.shadertoy import shadertoy_block
from shadir.run.uniforms import member_names, nest_uniforms

FAULTED: Final = 1
_DEFAULT_SIZE: Final = (512, 512)
_PAIRS: Final = {
    "buffer": ("KEY=FILE", "a buffer, from .npy"),
    "texture": ("KEY=FILE", "an image, from PNG, JPEG or .npy"),
    "zeros": ("KEY=TYPE:SHAPE", "a buffer or image of zeros, as in 1=float32:64x64x4"),
    "uniform": ("NAME=VALUE", "a uniform or push constant, as in tint=1,0.5,0"),
    "input": ("NAME=VALUE", "an input of the stage: numbers, or a .npy file"),
    "spec": ("ID=VALUE", "a specialisation constant"),
    "save": ("KEY=FILE", "write a buffer or image to .npy or PNG afterwards"),
}
_SAMPLING: Final = ("filter", "address", "mipmaps")
_NOT_FOR_KERNELS: Final = ("texture", "input", "size", "output", *_SAMPLING)
_NOT_FOR_REPLAY: Final = (
    *(*_PAIRS, *_SAMPLING, "groups", "local_size", "size", "output"),
    *("subgroup_size", "robust", "threads", "vector_bits", "mark"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shader", metavar="SHADER", help="SPIR-V, GLSL, HLSL, OpenCL C or IR text")
    add = parser.add_argument
    add("--groups", type=counts, metavar="X[,Y,Z]", help="workgroups, or vertices and the like")
    add("--local-size", type=counts, metavar="X[,Y,Z]", help="work-items to a kernel's group")
    add("--size", type=counts, metavar="WxH", help="pixels to draw (default: 512x512)")
    add("-o", dest="output", metavar="FILE", help="draw a fragment shader into PNG or .npy")
    add("--mark", action="store_true", help="paint undefined, NaN and infinite pixels magenta")
    add("--replay", metavar="FILE", help="run on the inputs that `shadir check` saved")
    add("--engine", choices=ENGINES, default=ENGINES[0])
    add("--subgroup-size", type=positive, metavar="N")
    add("--robust", action="store_true", help="let buffers and images be overrun")
    add("--max-steps", type=positive, default=DEFAULT_MAX_STEPS, metavar="N")
    add("--timeout", type=float, metavar="SECONDS", help="end a run that takes longer")
    add("--threads", type=positive, metavar="N", help="for native code (default: one a core)")
    add("--vector-bits", type=positive, metavar="N", help="128, 256 or 512, for native code")
    data = parser.add_argument_group("data; a KEY is BINDING, SET.BINDING or a name")
    for flag, (metavar, text) in _PAIRS.items():
        data.add_argument(
            f"--{flag}",
            type=name_and_value,
            action="append",
            default=[],
            metavar=metavar,
            help=text,
        )
    data.add_argument("--filter", choices=FILTERS, help="for every texture (default: linear)")
    data.add_argument("--address", choices=ADDRESS_MODES, help="likewise (default: repeat)")
    data.add_argument("--mipmaps", action="store_true", help="compute the smaller levels")
    add_source_arguments(parser)


def _zeros(name: str, text: str) -> Array:
    match = re.fullmatch(r"(u?int(?:8|16|32|64)|float(?:16|32|64)):(\d{1,9}(?:x\d{1,9})*)", text)
    if match is None:
        raise UsageError(f"--zeros {name}: expected the like of float32:1024, not {text!r}")
    try:
        return np.zeros([int(length) for length in match[2].split("x")], match[1])
    except (ValueError, MemoryError) as error:
        raise UsageError(f"--zeros {name}: {text} is too large") from error


def run(arguments: argparse.Namespace) -> int:
    shader = load_input(arguments.shader, arguments, lines=True, entry_selects=True).ir
    try:
        with warnings.catch_warnings(record=True, action="always") as remarks:
            (_replay if arguments.replay else _run)(shader, arguments)
    except Fault as fault:
        _print_messages(fault.printed)
        name = shown(arguments.shader)
        console.error(f"{fault}" if str(fault).startswith(f"{name}:") else f"{name}: {fault}")
        return FAULTED
    for remark in remarks:
        console.warning(str(remark.message))
    return 0


def _refuse(arguments: argparse.Namespace, names: Sequence[str], why: str) -> None:
    for name in names:
        if getattr(arguments, name):
            flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag}: {why}")


def _check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.mark and (not arguments.output or is_npy(arguments.output)):
        raise UsageError("--mark paints pixels of a picture; give -o FILE.png")
    written = set()
    for path in filter(None, [arguments.output, *(path for _, path in arguments.save)]):
        check_output_name(path)
        if os.path.realpath(path) in written:
            raise UsageError(f"{shown(path)} is named for two outputs")
        written.add(os.path.realpath(path))


def _replay(shader: Shader, arguments: argparse.Namespace) -> None:
    """As the checker ran it: faults do not stop the run."""
    why = "--replay runs the interpreter on the file's inputs, and takes no others"
    _refuse(arguments, _NOT_FOR_REPLAY, why)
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
    spec = values.by_key("--spec", arguments.spec)
    constants = spec_constants_of(shader)
    for key in spec:
        if isinstance(key, int) and key not in constants:
            raise UsageError(f"the shader has no specialisation constant {key}")
    program = prepare(
        shader,
        engine=arguments.engine,
        entry=arguments.entry,
        spec=spec,
        subgroup_size=arguments.subgroup_size,
        robust=arguments.robust,
        max_steps=arguments.max_steps,
        timeout=arguments.timeout,
        threads=arguments.threads,
        vector_bits=arguments.vector_bits,
    )
    if isinstance(program, KernelProgram):
        _run_kernel(program, arguments)
        return
    if arguments.local_size:
        raise UsageError("only a kernel takes --local-size")
    interface = describe(shader, find_entry(shader, arguments.entry), spec_bits(constants, spec))
    arrays = _arrays(interface, arguments)
    saves = [(_array_to_save(interface, arrays, name), path) for name, path in arguments.save]
    resources = _resources(interface, arrays, arguments)
    push = resources.pop(PUSH_CONSTANTS, None)
    inputs = values.by_key("--input", arguments.input)
    for key in inputs:
        if isinstance(key, int) and f"location {key}" not in interface.inputs:
            raise UsageError(f"the shader has no input at location {key}")
    if interface.model == spv.ExecutionModel.Fragment or arguments.output or arguments.size:
        _draw(program, arguments, resources, push, inputs)
    else:
        results = program.invoke(inputs, resources, push=push, count=arguments.groups)
        _print_messages(results.printed)
        if text := str(results):
            print(text)
    for array, path in saves:
        save_array(path, array)


def _run_kernel(program: KernelProgram, arguments: argparse.Namespace) -> None:
    why = "a kernel's arguments are given by --buffer, --zeros and --uniform"
    _refuse(arguments, _NOT_FOR_KERNELS, why)
    pairs = [(name, load_array(path)) for name, path in arguments.buffer]
    pairs += [(name, _zeros(name, text)) for name, text in arguments.zeros]
    pairs += [(name, values.parse(name, text)) for name, text in arguments.uniform]
    given = by_position(
        program.arguments, [(values.name_or_number(k), value) for k, value in pairs]
    )
    saves = []
    for name, path in arguments.save:
        argument = find_argument(program.arguments, values.name_or_number(name))
        if argument.kind != BUFFER or not isinstance(array := given[argument.position], np.ndarray):
            raise UsageError(f"{argument.label} is no buffer, and cannot be saved")
        saves.append((array, path))
    program.dispatch(arguments.groups or 1, dict(enumerate(given)), local_size=arguments.local_size)
    for array, path in saves:
        save_array(path, array)


def _find(interface: Interface, name: str) -> Resource:
    return find_resource(interface, values.resource_key(name))


def _arrays(interface: Interface, arguments: argparse.Namespace) -> dict[Resource, list[Array]]:
    """A key that is given again adds an element to an array of descriptors."""
    arrays: dict[Resource, list[Array]] = {}
    given = [(name, load_array(path)) for name, path in arguments.buffer + arguments.texture]
    for name, array in given + [(name, _zeros(name, text)) for name, text in arguments.zeros]:
        resource = _find(interface, name)
        if resource in arrays and not resource.shape:
            raise UsageError(f"{resource.label} is given twice")
        arrays.setdefault(resource, []).append(array)
    return arrays


def _array_to_save(interface: Interface, arrays: dict[Resource, list[Array]], name: str) -> Array:
    resource = _find(interface, name)
    if len(arrays.get(resource, ())) != 1:
        raise UsageError(
            f"to save {resource.label}, give it once by --buffer, --texture or --zeros"
        )
    return arrays[resource][0]


def _resources(
    interface: Interface, arrays: dict[Resource, list[Array]], arguments: argparse.Namespace
) -> dict[tuple[int, int], object]:
    filter = arguments.filter or Sampler.filter
    sampler = Sampler(filter, filter, arguments.address or Sampler.address)
    lists: dict[Resource, list[Any]] = {
        each: [sampler] * (each.count or 1)
        for each in interface.resources
        if each.kind == "sampler"
    }
    # As on Shadertoy, a channel has mipmaps unless a filter is chosen.
    mipmaps = arguments.mipmaps or bool(shadertoy_block(interface) and not arguments.filter)
    for resource, given in arrays.items():
        lists[resource] = [a if resource.is_block else Texture(a, sampler, mipmaps) for a in given]
    for resource, members in _uniforms(interface, arguments.uniform).items():
        if resource in lists:
            raise UsageError(f"{resource.label} is given both whole and by --uniform")
        lists[resource] = [members]
    return {each.key: given if each.shape else given[0] for each, given in lists.items()}


def _uniforms(interface: Interface, given: list[tuple[str, str]]) -> dict[Resource, PartialMembers]:
    blocks = nest_uniforms(interface, [(name, values.parse(name, text)) for name, text in given])
    for resource, members in blocks.items():
        unset = [member for member in member_names(resource) if member not in members]
        if unset and resource != shadertoy_block(interface):
            console.warning(f"left at zero in {resource.label}: {', '.join(unset)}")
    return blocks


def _draw(
    program: Program, arguments: argparse.Namespace, resources: Any, push: object, inputs: Any
) -> None:
    _refuse(arguments, ["groups"], "a shader that is drawn takes --size")
    if not arguments.output and not arguments.save:
        raise UsageError("give -o FILE to draw the shader into")
    results = program.draw(arguments.size or _DEFAULT_SIZE, resources, push=push, inputs=inputs)
    _print_messages(results.printed)
    if arguments.output:
        _save_colour(results, arguments.output, arguments.mark)


def _save_colour(results: Results, path: str, mark: bool) -> None:
    if 0 not in results:
        raise UsageError("the shader has no output at location 0 to draw")
    save_array(path, results[0].data, results.discarded, results.flawed(0) if mark else None)


def _print_messages(messages: Sequence[str]) -> None:
    for message in messages:
        for line in message.expandtabs().split("\n"):
            print(line and shown(line))
