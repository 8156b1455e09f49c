"""`shadir link`: optimise the stages of one pipeline together."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from shadir.batch.provenance import LinkedStages
from shadir.cli import checking, console
from shadir.cli.inputs import add_source_arguments, load_with, named, source_options
from shadir.cli.recipes import add_preshader_arguments, add_recipe_arguments, recipe_of
from shadir.driver import Recipe, faults_as_errors
from shadir.errors import UsageError
from shadir.files import is_same_file, make_folder, read_file, shown
from shadir.formats.registry import FORMATS, SPIRV, format_by_magic
from shadir.formats.spirv.writer import write_spirv
from shadir.ir.limits import compiling
from shadir.sources import languages
from shadir.sources.options import SourceOptions

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", metavar="IN", nargs="+", help="every stage of the pipeline, in any order")
    add("-o", "--output", metavar="DIR", type=named, required=True, help="a folder for the modules")
    add("--pack", action="store_true", help="pack what is left into fewer locations")
    add_recipe_arguments(parser)
    add_preshader_arguments(parser)
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    recipe, paths = recipe_of(arguments, lenient=True), arguments.inputs
    if "-" in (*paths, arguments.output):
        raise UsageError("link works on named files, and not on standard streams")
    options, check = source_options(arguments, paths), checking.requested_check(arguments)
    shaders = [load_with(path, options).ir for path in paths]
    names = _output_names(paths, arguments.output)
    with compiling(), faults_as_errors():
        recipe.specialize_stages(shaders)
        remarks = recipe.link(shaders, arguments.pack, [shown(path) for path in paths])
        outputs = [write_spirv(shader) for shader in shaders]
    for remark in remarks:
        console.warning(remark)
    status = 0 if check is None else _check(paths, options, recipe, outputs, check)
    if status != console.DIFFERENT:
        make_folder(arguments.output)
        LinkedStages(arguments.output, names, paths).write(outputs)
    return status


def linked_name(path: str) -> str:
    """The name under which a stage's file comes out."""
    return languages.output_name(os.path.basename(path), format_by_magic(read_file(path)) == SPIRV)


def _output_names(paths: list[str], folder: str) -> list[str]:
    """Once it is seen that the folder can take them all."""
    names = [linked_name(path) for path in paths]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"two stages would both be written as {shown(name)}")
        target = os.path.join(folder, name)
        for path in paths:
            if is_same_file(path, target):
                raise UsageError(
                    f"{shown(path)} would be replaced by a module that fits only this pipeline;"
                    " choose another folder"
                )
        FORMATS[SPIRV].output.check(target)
    return names


def _check(
    paths: list[str],
    sources: SourceOptions,
    recipe: Recipe,
    outputs: list[bytes],
    options: CheckOptions,
) -> int:
    from shadir.batch.checker import load_subject, read_back
    from shadir.verify.check.subjects import compare_pipelines

    originals = [load_subject(path, sources) for path in paths]
    with compiling(), faults_as_errors():
        recipe.specialize_stages([each.shader for each in originals])
    verdict = compare_pipelines(originals, [read_back(each) for each in outputs], options)
    if verdict.differences:
        console.error("not written, as linking changes what the pipeline does")
        for line in verdict.differences:
            print(f"  {shown(line)}", file=sys.stderr)
        return console.DIFFERENT
    if not verdict.doubts:
        print(checking.passed_line(verdict), file=sys.stderr)
        return 0
    for line in checking.doubt_lines(verdict):
        console.warning(line)
    return console.UNDECIDED
