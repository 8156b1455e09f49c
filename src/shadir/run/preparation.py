"""`prepare`: from a module and a choice of engine to a `Program`."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Protocol, runtime_checkable

import numpy as np

from shadir.analysis.interface import SpecConstant, find_entry, spec_constants_of
from shadir.errors import UsageError
from shadir.formats.registry import read_shader
from shadir.grammar import spv
from shadir.ir.edit.clone import clone_shader
from shadir.ir.limits import compiling
from shadir.ir.shader import EntryPoint, Shader
from shadir.run.blocks import convert, to_scalars
from shadir.run.engines import EngineOptions
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import DEFAULT_MAX_STEPS
from shadir.run.layout import code_of
from shadir.run.program import Program, Values, as_mapping


@runtime_checkable
class LoadedModule(Protocol):
    """What `shadir.load` gives."""

    def clone_with_lines(self) -> Shader: ...


def prepare(
    module: LoadedModule | Shader,
    *,
    engine: str = "interpreter",
    entry: str | None = None,
    spec: Values | None = None,
    subgroup_size: int | None = None,
    robust: bool = False,
    max_steps: int | None = DEFAULT_MAX_STEPS,
    timeout: float | None = None,
    threads: int | None = None,
    vector_bits: int | None = None,
    diagnose: bool = True,
    debug: bool = False,
) -> Program:
    """Get an entry point ready to run. Later changes to the module do not reach the program.

    Args:
        engine: `"interpreter"`, which reports the most faults; `"native"`, which compiles for this
            processor; `"auto"`, which is native where that can be; `"vulkan"`; or `"cuda"`.
        spec: Specialisation constants, by id or by name.
        subgroup_size: The lanes of a subgroup: by default 32, or on Vulkan the driver's own number.
        robust: Past the end of a buffer or image, read zero and write nothing, as native code does.
        max_steps: The instructions that the interpreter may take for a batch; None for no limit.
        timeout: The seconds after which a call ends in a `Fault`.
        threads: How many run native code; by default one for each core.
        vector_bits: 128, 256 or 512, for native code; by default the processor's widest.
        diagnose: Have the interpreter warn of NaN and infinite results, as well as of undefined
            ones, and say where each arose.
        debug: Have each call run nothing, and give a `session` to trace or watch instead.
    """
    choice = EngineOptions(
        engine, subgroup_size, robust, max_steps, timeout, threads, vector_bits, diagnose, debug
    )
    if not isinstance(module, LoadedModule | Shader):
        raise UsageError(f"prepare takes what shadir.load gives, not {type(module).__name__}")
    constants = dict(as_mapping(spec, "spec"))
    with compiling():
        shader = clone_shader(module) if isinstance(module, Shader) else module.clone_with_lines()
        return _prepare(shader, entry, constants, choice)


def _prepare(shader: Shader, entry: str | None, spec: Values, choice: EngineOptions) -> Program:
    chosen = find_entry(shader, entry)
    if chosen.model == spv.ExecutionModel.Kernel:
        from shadir.run.opencl.program import KernelProgram

        choice.check_for_kernels()
        program: Program = KernelProgram(chosen, partial(_program, choice, spec))
    else:
        program = _program(choice, spec, shader, chosen)
    program._origin = shader, partial(_prepare_again, entry, spec, choice)
    return program


def _prepare_again(
    entry: str | None, spec: Values, choice: EngineOptions, binary: bytes
) -> Program:
    with compiling():
        return _prepare(read_shader(binary), entry, spec, choice)


def _program(choice: EngineOptions, spec: Values, shader: Shader, entry: EntryPoint) -> Program:
    interpreter = Interpreter(shader, entry)
    bits = spec_bits(spec_constants_of(shader), spec)
    return Program(interpreter.interface(bits), choice.load(interpreter, bits), bits, choice.lanes)


def spec_bits(constants: dict[int, SpecConstant], spec: Values) -> dict[int, int]:
    """An id that the module lacks has no effect, as in Vulkan."""
    bits = {}
    for key, value in spec.items():
        named = (each for each in constants.values() if each.name == key)
        constant = next(named, None) if isinstance(key, str) else constants.get(key)
        if constant is not None:
            if constant.id in bits:
                raise UsageError(f"specialisation constant {key!r} is given twice")
            code, what = code_of(constant.scalar), f"specialisation constant {key!r}"
            number = (
                convert(value, np.dtype(bool), what)
                if code == "?"
                else to_scalars(value, code, what)
            )
            if number.size != 1:
                raise UsageError(f"specialisation constant {key!r} takes one number")
            bits[constant.id] = int.from_bytes(number.tobytes(), "little")
        elif not isinstance(key, Integral):
            raise UsageError(f"no specialisation constant is named {key!r}")
    return bits
