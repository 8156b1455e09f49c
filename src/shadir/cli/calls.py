"""The flags with which `run`, `debug` and `profile` call a shader, and the call itself."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final

import numpy as np

from shadir.analysis.interface import Interface, describe, find_entry, spec_constants_of
from shadir.analysis.resources import PUSH_CONSTANTS, Resource
from shadir.cli import console, values
from shadir.cli.inputs import (
    add_source_arguments,
    counts,
    load_with,
    name_and_value,
    positive,
    source_options,
)
from shadir.errors import UsageError
from shadir.files import shown
from shadir.grammar import spv
from shadir.ir.samplers import ADDRESS_MODES, FILTERS
from shadir.ir.shader import Shader
from shadir.passes.backend.kernel_arguments import BUFFER, Argument
from shadir.run import Fault, Program, Sampler, Texture, prepare
from shadir.run.arrays import load_array
from shadir.run.bindings import find_resource
from shadir.run.blocks import PartialMembers
from shadir.run.inputs import Array
from shadir.run.interpreter.options import DEFAULT_MAX_STEPS
from shadir.run.opencl.arguments import by_position, find_argument
from shadir.run.preparation import spec_bits
from shadir.run.results import Results
from shadir.run.shadertoy import shadertoy_block
from shadir.run.uniforms import member_names, nest_uniforms
from shadir.sources.languages import HLSL, language_of_file

FAULTED: Final = 1
_DEFAULT_SIZE: Final = (512, 512)
_PAIRS: Final = {
    "buffer": ("KEY=FILE", "a buffer, from .npy"),
    "texture": ("KEY=FILE", "an image, from PNG, JPEG or .npy"),
    "zeros": ("KEY=TYPE:SHAPE", "a buffer or image of zeros, as in 1=float32:64x64x4"),
    "uniform": ("NAME=VALUE", "a uniform or push constant, as in tint=1,0.5,0"),
    "input": ("NAME=VALUE", "an input of the stage: numbers, or a .npy file"),
    "spec": ("ID=VALUE", "a specialisation constant"),
}
_SAMPLING: Final = ("filter", "address", "mipmaps")
_NOT_FOR_KERNELS: Final = ("texture", "input", "size", *_SAMPLING)
# Those that give the shader something, or change what it does.
INPUT_FLAGS: Final = (
    *_PAIRS,
    *_SAMPLING,
    "groups",
    "local_size",
    "size",
    "subgroup_size",
    "robust",
)


def add_call_arguments(parser: argparse.ArgumentParser, traces: bool = True) -> None:
    parser.add_argument("shader", metavar="SHADER", help="SPIR-V, GLSL, HLSL, OpenCL C or IR text")
    add = parser.add_argument
    add("--groups", type=counts, metavar="X[,Y,Z]", help="workgroups, or vertices and the like")
    add("--local-size", type=counts, metavar="X[,Y,Z]", help="work-items to a kernel's group")
    add("--size", type=counts, metavar="WxH", help="pixels to draw (default: 512x512)")
    if traces:
        _add_trace_arguments(parser)
    add("--subgroup-size", type=positive, metavar="N")
    add("--robust", action="store_true", help="let buffers and images be overrun")
    add("--max-steps", type=positive, default=DEFAULT_MAX_STEPS, metavar="N")
    add("--timeout", type=float, metavar="SECONDS", help="end a run that takes longer")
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


def _add_trace_arguments(parser: argparse.ArgumentParser) -> None:
    one = parser.add_mutually_exclusive_group().add_argument
    one("--pixel", type=_coordinates, metavar="X,Y", help="trace this pixel of a draw")
    one("--invocation", type=_coordinates, metavar="X[,Y,Z]", help="trace this global id or number")


def _coordinates(word: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,10}(, *[0-9]{1,10}){0,2}", word):
        raise argparse.ArgumentTypeError(f"expected the like of 24,32, not {word!r}")
    return [int(part) for part in word.split(",")]


def refuse(arguments: argparse.Namespace, names: Sequence[str], why: str) -> None:
    for name in names:
        if getattr(arguments, name):
            flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag}: {why}")


def load_shader(arguments: argparse.Namespace, with_variables: bool) -> Shader:
    """With line information. `with_variables` keeps glslang from optimising HLSL's away."""
    path, options = arguments.shader, source_options(arguments)
    options.lines = options.entry_selects = True
    if with_variables and language_of_file(path, options.assumed_language) == HLSL:
        options.own_flags = ["-Od"]
    return load_with(path, options).ir


class ShaderCall:
    """A shader with its data loaded. `draws` forces a draw, which only a fragment shader can do."""

    def __init__(self, shader: Shader, arguments: argparse.Namespace, draws: bool = False) -> None:
        self._shader, self._arguments = shader, arguments
        self._spec = values.by_key("--spec", arguments.spec)
        constants = spec_constants_of(shader)
        for key in self._spec:
            if isinstance(key, int) and key not in constants:
                raise UsageError(f"the shader has no specialisation constant {key}")
        entry = find_entry(shader, arguments.entry)
        self.is_draw = draws or bool(arguments.size) or entry.model == spv.ExecutionModel.Fragment
        # From a key, to the array that a run leaves its results in.
        self.array_to_save: Callable[[str], Array]
        self._call: Callable[[Program], Results]
        if entry.model == spv.ExecutionModel.Kernel:
            self._bind_kernel([Argument(param) for param in entry.function.params])
        else:
            self._bind(describe(shader, entry, spec_bits(constants, self._spec)))

    def run(self, **options: Any) -> Results:
        """`options` are more of those of `prepare`."""
        arguments = self._arguments
        program = prepare(
            self._shader,
            entry=arguments.entry,
            spec=self._spec,
            subgroup_size=arguments.subgroup_size,
            robust=arguments.robust,
            max_steps=arguments.max_steps,
            timeout=arguments.timeout,
            **options,
        )
        return self._call(program)

    def chosen_invocation(self) -> list[int] | None:
        """That of `--pixel` or `--invocation`."""
        if self.is_draw:
            refuse(self._arguments, ["invocation"], "a shader that is drawn takes --pixel X,Y")
        else:
            refuse(self._arguments, ["pixel"], "a shader that is not drawn takes --invocation")
        pixel: list[int] | None = self._arguments.pixel
        if pixel is not None and len(pixel) != 2:
            raise UsageError("--pixel takes two numbers, as in 24,32")
        return pixel or self._arguments.invocation

    def _bind(self, interface: Interface) -> None:
        arguments = self._arguments
        if arguments.local_size:
            raise UsageError("only a kernel takes --local-size")
        arrays = _arrays(interface, arguments)
        self.array_to_save = partial(_array_to_save, interface, arrays)
        resources = _resources(interface, arrays, arguments)
        push = resources.pop(PUSH_CONSTANTS, None)
        inputs = values.by_key("--input", arguments.input)
        for key in inputs:
            if isinstance(key, int) and f"location {key}" not in interface.inputs:
                raise UsageError(f"the shader has no input at location {key}")
        if self.is_draw:
            refuse(arguments, ["groups"], "a shader that is drawn takes --size")
            size = arguments.size or _DEFAULT_SIZE
            self._call = lambda program: program.draw(size, resources, push=push, inputs=inputs)
        else:
            count = arguments.groups
            self._call = lambda program: program.invoke(inputs, resources, push=push, count=count)

    def _bind_kernel(self, parameters: list[Argument]) -> None:
        arguments, why = (
            self._arguments,
            "a kernel's arguments are given by --buffer, --zeros and --uniform",
        )
        refuse(arguments, _NOT_FOR_KERNELS, why)
        if self.is_draw:
            raise UsageError(f"-o: {why}")
        pairs = [(name, load_array(path)) for name, path in arguments.buffer]
        pairs += [(name, _zeros(name, text)) for name, text in arguments.zeros]
        pairs += [(name, values.parse(name, text)) for name, text in arguments.uniform]
        given = by_position(parameters, [(values.name_or_number(k), value) for k, value in pairs])
        self.array_to_save = partial(_buffer_to_save, parameters, given)
        groups, size = arguments.groups or 1, arguments.local_size
        self._call = lambda program: program.dispatch(
            groups, dict(enumerate(given)), local_size=size
        )


def _buffer_to_save(parameters: list[Argument], given: list[object], name: str) -> Array:
    argument = find_argument(parameters, values.name_or_number(name))
    if argument.kind != BUFFER or not isinstance(array := given[argument.position], np.ndarray):
        raise UsageError(f"{argument.label} is no buffer, and cannot be saved")
    return array


def _zeros(name: str, text: str) -> Array:
    match = re.fullmatch(r"(u?int(?:8|16|32|64)|float(?:16|32|64)):(\d{1,9}(?:x\d{1,9})*)", text)
    if match is None:
        raise UsageError(f"--zeros {name}: expected the like of float32:1024, not {text!r}")
    try:
        return np.zeros([int(length) for length in match[2].split("x")], match[1])
    except (ValueError, MemoryError) as error:
        raise UsageError(f"--zeros {name}: {text} is too large") from error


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


def fault_message(fault: Fault, path: str) -> str:
    name = shown(path)
    return f"{fault}" if str(fault).startswith(f"{name}:") else f"{name}: {fault}"
