"""The process that loads the driver. It answers each pickled request with a pickled reply.

Its first reply, which nothing asks for, is the name of the device. An `Error` is a reply too.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import IO

from shadir.analysis.interface import Interface, describe
from shadir.driver import faults_as_errors
from shadir.driver_stats.executables import EXTENSION, capture_flags, programs_of
from shadir.driver_stats.figures import DriverReport, combine
from shadir.driver_stats.objects import Objects
from shadir.driver_stats.partners import StageModule, partners_of
from shadir.driver_stats.pipeline import STAGE_BITS, create_pipeline
from shadir.errors import Error, UnsupportedError
from shadir.formats.registry import read_shader
from shadir.ir.limits import compiling
from shadir.run.vulkan.adapter import Adapter, driver_errors
from shadir.run.vulkan.device import Device
from shadir.run.vulkan.requirements import extensions_for


@cache
def _adapter() -> Adapter:
    return Adapter(EXTENSION)


@cache
def _device(extensions: frozenset[str]) -> Device:
    # Applications leave bounds checks off, since they cost instructions.
    return Device(_adapter(), extensions | {EXTENSION}, robust=False)


def _compile(spirv: bytes, with_assembly: bool) -> DriverReport:
    shader = read_shader(spirv)
    if not shader.entry_points:
        raise UnsupportedError("the module has no entry point")
    interfaces = [describe(shader, entry) for entry in shader.entry_points]
    return combine(part for each in interfaces for part in _programs(each, spirv, with_assembly))


def _programs(measured: Interface, spirv: bytes, with_assembly: bool) -> Iterator[DriverReport]:
    stages = [StageModule(measured.model, spirv, measured.entry.name), *partners_of(measured)]
    device = _device(extensions_for(_adapter(), measured, robust=False))
    with ExitStack() as scope:
        objects = Objects(device, scope)
        pipeline = create_pipeline(objects, measured, stages, capture_flags(with_assembly))
        yield from programs_of(device, pipeline, STAGE_BITS[measured.model], with_assembly)


def _reply(replies: IO[bytes], work: Callable[[], object]) -> None:
    try:
        with compiling(), faults_as_errors(), driver_errors():
            answer = work()
    except Error as error:
        answer = error
    pickle.dump(answer, replies)
    replies.flush()


def main() -> None:
    # What the driver prints must not get among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _reply(replies, lambda: _adapter().name)
    with suppress(EOFError):
        while True:
            _reply(replies, partial(_compile, *pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    main()
