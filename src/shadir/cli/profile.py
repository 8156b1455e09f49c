"""`shadir profile`: a shader's estimated cost by line and by function."""

from __future__ import annotations

import argparse
import json
import os
import warnings

from shadir.cli import console
from shadir.cli.calls import (
    FAULTED,
    INPUT_FLAGS,
    ShaderCall,
    add_call_arguments,
    fault_message,
    load_shader,
)
from shadir.cli.inputs import load_with, named, positive, source_options
from shadir.cli.pages import write_page
from shadir.cli.recipes import (
    add_pipeline_arguments,
    add_preshader_arguments,
    pipeline_flags,
    plugins_of,
    preshader_of,
)
from shadir.driver import Recipe
from shadir.errors import UsageError
from shadir.files import is_same_file, read_file, shown
from shadir.passes.specialize.specialization import Specialization, from_words
from shadir.profiler import Profiler
from shadir.report.pages.source import files_of_text
from shadir.report.profile.heat_map import as_plane, colours
from shadir.report.profile.results import CostMap, ShaderProfile
from shadir.report.profile.text import DEFAULT_TOP, render_text
from shadir.report.profile.wording import number
from shadir.run import Fault
from shadir.run.arrays import check_output_name, is_npy, save_array
from shadir.sources.languages import OPENCL, language_of
from shadir.sources.opencl import with_line_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="PAGE", type=named, help="write an HTML page, to a file or -")
    add("--json", action="store_true", help="print JSON, with every row")
    add("--top", type=positive, metavar="N", help=f"rows to a table (default: {DEFAULT_TOP})")
    add("--run", action="store_true", help="count what a run executes; any input implies this")
    add("--heat-map", type=named, metavar="FILE", help="write each pixel's cost to PNG or .npy")
    add_pipeline_arguments(parser, size_name="for_size")
    add("--fix-uniform", metavar="BLOCK.MEMBER=VALUE", action="append", help="as opt's --uniform")
    add_preshader_arguments(parser)
    add_call_arguments(parser, traces=False)


def run(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments)
    path = arguments.shader
    try:
        if arguments.output is None:
            _print(_profile(arguments), arguments)
            return 0
        from shadir.report.profile.page import PAGE

        return write_page(PAGE.output, path, arguments.output, lambda: (0, _page(arguments)))
    except Fault as fault:
        console.error(fault_message(fault, path))
        return FAULTED


def _check_outputs(arguments: argparse.Namespace) -> None:
    page, picture = arguments.output, arguments.heat_map
    if arguments.json and page == "-":
        raise UsageError("--json and -o - would both write to standard output")
    if arguments.top and (arguments.json or page):
        raise UsageError("--top cuts the tables, and JSON and a page have every row")
    if picture:
        check_output_name(picture)
        if page and os.path.realpath(page) == os.path.realpath(picture):
            raise UsageError(f"{shown(page)} is named for two outputs")
        for _, given in (*arguments.texture, *arguments.buffer):
            if is_same_file(given, picture):
                raise UsageError(f"{shown(picture)}: the heat map would replace an input")


def _print(profile: ShaderProfile, arguments: argparse.Namespace) -> None:
    if arguments.json:
        print(json.dumps(profile.to_dict(), indent=2))
        return
    print(render_text(profile, arguments.top or DEFAULT_TOP))
    if profile.map and arguments.heat_map and not is_npy(arguments.heat_map):
        print(f"\nIn the heat map, black is 0 and pale yellow is {number(profile.map.paid.max())}.")


def _page(arguments: argparse.Namespace) -> bytes:
    from shadir.report.profile.page import render_page

    profile, path = _profile(arguments), arguments.shader
    if arguments.json:
        _print(profile, arguments)
    flags = pipeline_flags(arguments, arguments.for_size)
    flags += [f"--spec {name}={value}" for name, value in arguments.spec]
    flags += [f"--fix-uniform {each}" for each in arguments.fix_uniform or ()]
    flags += [f"--preshader {arguments.preshader}"] * bool(arguments.preshader)
    title = "standard input" if path == "-" else os.path.basename(path)
    return render_page(title, " ".join(flags), profile)


def _profile(arguments: argparse.Namespace) -> ShaderProfile:
    inputs = [name for name in (*INPUT_FLAGS, "run", "heat_map", "timeout") if name != "spec"]
    runs = any(getattr(arguments, name) for name in inputs)
    # A plugin's `print` must not end up in the report.
    with console.redirect_prints("-"):
        recipe = _recipe(arguments)
        if runs and recipe.preshader:
            raise UsageError("--preshader: nothing would fill its block in a run; give no inputs")
        profiler = _profiler(arguments, recipe)
        profile = _measure(profiler, arguments) if runs else profiler.estimate()
    if profile.map and arguments.heat_map:
        _save_heat_map(profile.map, arguments.heat_map)
    return profile


def _profiler(arguments: argparse.Namespace, recipe: Recipe) -> Profiler:
    path = arguments.shader
    if language_of(path) != OPENCL or arguments.compiler or arguments.target_env:
        # That also keeps glslang from inlining the functions of HLSL.
        return Profiler(load_shader(arguments, with_variables=True), arguments.entry, recipe)
    options = with_line_tables(source_options(arguments))
    options.entry_selects = True
    profiler = Profiler(load_with(path, options).ir, arguments.entry, recipe)
    # clang names the file by its absolute path, and leaves out its text.
    text = read_file(path).decode("utf-8-sig", errors="replace")
    profiler.sources = files_of_text(os.path.abspath(path), text)
    return profiler


def _recipe(arguments: argparse.Namespace) -> Recipe:
    """A driver folds every specialisation constant. An input may be given though it is unused."""
    fixed = from_words("--fix-uniform", arguments.fix_uniform or [])
    lists = arguments.passes
    return Recipe(
        size=arguments.for_size,
        passes=None if lists is None else ",".join(filter(str.strip, lists)),
        exact_floats=arguments.float == "exact",
        keep_bindings=True,
        strip=False,
        debug=False,
        specialization=Specialization(tuple(arguments.spec), True, fixed),
        plugins=plugins_of(arguments),
        preshader=preshader_of(arguments),
    )


def _measure(profiler: Profiler, arguments: argparse.Namespace) -> ShaderProfile:
    call = ShaderCall(profiler.shader, argparse.Namespace(**vars(arguments) | {"spec": []}))
    with warnings.catch_warnings(record=True, action="always") as remarks:
        profile = profiler.measure(lambda _: call.run(debug=True))
    for remark in remarks:
        console.warning(str(remark.message))
    return profile


def _save_heat_map(costs: CostMap, path: str) -> None:
    if is_npy(path):
        save_array(path, costs.paid)
    elif (plane := as_plane(costs.paid)) is not None:
        save_array(path, colours(plane, plane.max()))
    else:
        raise UsageError(f"{shown(path)}: these invocations make no picture; use .npy")
