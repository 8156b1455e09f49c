"""`shadir preshader`: write the code that fills the blocks of modules that have preshaders."""

from __future__ import annotations

import argparse
import os
from collections import defaultdict

from shadir.analysis.preshaders import EmbeddedPreshader, find_preshader
from shadir.batch.c_header import CHeader
from shadir.batch.discovery import is_inside
from shadir.cli import console
from shadir.cli.inputs import named, scan_whole_folder
from shadir.codegen.preshader.compute import lower_preshader
from shadir.driver import faults_as_errors
from shadir.errors import Error, InputError, UnsupportedError, UsageError, without_traceback
from shadir.files import is_same_file, make_folder, read_file, shown
from shadir.formats.registry import FORMATS, SPIRV, read_shader
from shadir.formats.spirv.writer import write_spirv
from shadir.grammar import spv
from shadir.ir.edit.builder import Builder
from shadir.ir.limits import compiling
from shadir.sources.options import SourceOptions

_OF_ONE_PIPELINE = {spv.ExecutionModel.Vertex, spv.ExecutionModel.Fragment}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="SPIR-V that was made with --preshader, or a folder of it")
    add("--header", metavar="FILE", type=named, help="write C functions to this header")
    add("--compute", metavar="OUT", type=named, help="write compute shaders to this file or folder")


def run(arguments: argparse.Namespace) -> int:
    source, target = arguments.input, arguments.compute
    if not (arguments.header or target):
        raise UsageError("say which form to write: --header, --compute or both")
    header = CHeader(arguments.header) if arguments.header else None
    is_folder = os.path.isdir(source)
    if target and (is_inside(target, source) if is_folder else is_same_file(source, target)):
        raise UsageError("the compute shaders must be kept apart from IN; choose another OUT")
    paths = _modules_in(source) if is_folder else {os.path.basename(source): source}
    modules, computes = {}, {}
    stages: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    for name, path in paths.items():
        with compiling(), faults_as_errors():
            modules[name], found = _read(path)
            if found is not None:
                stages[found.place].update(e.model for e in found.function.shader.entry_points[:1])
            if target:
                shader = lower_preshader(found).shader if found else Builder.compute_shader().shader
                computes[os.path.join(target, name) if is_folder else target] = write_spirv(shader)
    _warn(source, stages)
    for path in computes:
        FORMATS[SPIRV].output.check(path)
    if header:
        header.write_preshaders(modules.items())
    for path, compute in computes.items():
        if is_folder:
            make_folder(os.path.dirname(path))
        FORMATS[SPIRV].output.write(path, compute)
    return 0


def _modules_in(folder: str) -> dict[str, str]:
    jobs = scan_whole_folder(folder, SourceOptions(), None).jobs
    found = {job.output.replace(os.sep, "/"): job.path for job in jobs if job.language == SPIRV}
    if not found:
        raise InputError(f"{shown(folder)}: there is no SPIR-V in this folder")
    return found


def _read(path: str) -> tuple[bytes, EmbeddedPreshader | None]:
    try:
        module = read_file(path)
        return module, find_preshader(read_shader(module))
    except UnsupportedError:
        return module, None  # `shadir opt` copies such a module unchanged.
    except Error as error:
        raise without_traceback(error, f"{shown(path)}: ") from error


def _warn(source: str, stages: dict[tuple[int, int], set[int]]) -> None:
    if not stages:
        console.warning(
            f"{shown(source)} has no preshader, so the code that is written does nothing"
        )
    for (set, binding), models in stages.items():
        if models >= _OF_ONE_PIPELINE:
            console.warning(
                f"vertex and fragment shaders have their blocks at set {set}, binding {binding},"
                " so no pipeline can have the two; give each stage a place, as in"
                f" --preshader vert={set}.{binding},frag={set}.{binding + 1}"
            )
