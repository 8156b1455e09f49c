"""`shadir explain`: a page that shows what each pass did to a shader."""

from __future__ import annotations

import argparse
import os

from shadir.cli import checking, console
from shadir.cli.inputs import add_source_arguments, load_input
from shadir.cli.pages import add_page_argument, write_page
from shadir.cli.recipes import add_recipe_arguments, pipeline_flags, recipe_of
from shadir.driver import Recipe, compile_module, faults_as_errors
from shadir.files import shown
from shadir.ir.limits import compiling
from shadir.report.explain.page import PAGE, render_page
from shadir.report.explain.recording import Recording
from shadir.verify.check.options import CheckOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="SPIR-V, IR text, GLSL, HLSL or assembly")
    add_page_argument(parser)
    add_recipe_arguments(parser)
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    def render() -> tuple[int, bytes]:
        with console.redirect_prints(arguments.output):
            return _explain(arguments.input, arguments)

    return write_page(PAGE.output, arguments.input, arguments.output, render)


def _explain(path: str, arguments: argparse.Namespace) -> tuple[int, bytes]:
    recipe = recipe_of(arguments, lenient=False)
    check = checking.requested_check(arguments)
    module = load_input(path, arguments, lines=True)
    original = module.to_sirb() if check else None
    with compiling(), faults_as_errors():
        recording = Recording(module.ir, recipe)
    status, notices = 0, list[str]()
    if recording.failure is not None:
        status, notices = console.status_of(recording.failure), [str(recording.failure)]
    elif original is not None and check is not None:
        status, notices = _check(original, recipe, check)
    for notice in notices:
        console.error(f"{shown(path)}: {notice}")
    title = "standard input" if path == "-" else os.path.basename(path)
    with compiling(), faults_as_errors():
        return status, render_page(recording, title, _flags_of(arguments), notices)


def _check(original: bytes, recipe: Recipe, options: CheckOptions) -> tuple[int, list[str]]:
    """As `opt --check` does it, on what `opt` would write."""
    from shadir.batch.checker import check_output
    from shadir.verify.check.subjects import Subject

    output = compile_module(original, recipe, console.warning)
    verdict, cause = check_output(Subject(original), output, recipe, options)
    if cause is not None:
        return console.DIFFERENT, ["\n  ".join([cause, *map(shown, verdict.differences)])]
    doubts = checking.doubt_lines(verdict) if verdict.doubts else []
    return console.UNDECIDED if doubts else 0, doubts


def _flags_of(arguments: argparse.Namespace) -> str:
    """Those that bear on the result, for the page's heading."""
    flags = pipeline_flags(arguments, arguments.size)
    for name in ("keep_bindings", "strip", "check", "prove", "freeze_spec"):
        flags += [f"--{name.replace('_', '-')}"] * getattr(arguments, name)
    for name in ("spec", "uniform"):
        flags += [f"--{name} {value}" for value in getattr(arguments, name) or ()]
    return " ".join(flags)
