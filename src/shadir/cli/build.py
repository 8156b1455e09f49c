"""`shadir build`: every permutation that a manifest lists."""

from __future__ import annotations

import argparse
import os
import sys
from time import perf_counter
from typing import TYPE_CHECKING

from shadir.batch.building import Build
from shadir.batch.c_header import CHeader
from shadir.batch.depfile import write_depfile
from shadir.batch.manifest import Manifest, read_manifest
from shadir.batch.store import Store
from shadir.cli import checking, console
from shadir.cli.inputs import named
from shadir.cli.opt import add_execution_arguments, execution_options
from shadir.cli.wgsl import add_format_arguments, chosen_format, wgsl_options
from shadir.errors import UsageError
from shadir.formats.registry import SPIRV, WGSL
from shadir.sources.commands import UNKNOWN_INPUTS

if TYPE_CHECKING:
    from shadir.verify.check.options import CheckOptions
    from shadir.verify.check.verdict import Verdict

_DEFAULT_CACHE = ".shadir-cache"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", metavar="MANIFEST", help="a TOML file, such as shaders.toml")
    add("-o", "--output", metavar="DIR", type=named, help="in place of the manifest's folder")
    add("--prune", action="store_true", help="delete the earlier modules that are not in use")
    add("--header", metavar="FILE", type=named, help="also write the modules as a C header")
    add("--no-cache", action="store_true", help=f"do not use {_DEFAULT_CACHE} beside the manifest")
    add("--check", action="store_true", help="test every permutation against its source")
    checking.add_check_arguments(parser, "for checks", inputs=False)
    add_format_arguments(parser)
    add_execution_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.no_cache and arguments.cache:
        raise UsageError("--no-cache cannot go with --cache")
    start = perf_counter()
    header = CHeader(arguments.header) if arguments.header else None
    manifest = read_manifest(arguments.manifest, arguments.output, chosen_format(arguments))
    has_wgsl = any(entry.format == WGSL for entry in manifest.entries)
    options = wgsl_options(arguments, WGSL if has_wgsl else SPIRV)
    for entry in manifest.entries:
        entry.recipe.wgsl |= options
    cache = arguments.cache or os.path.join(manifest.root, _DEFAULT_CACHE)
    execution = execution_options(arguments, None if arguments.no_cache else cache)
    build = Build(manifest, _checks(manifest, arguments))
    store = Store(manifest.output, manifest.path, manifest.titles())
    totals = checking.CheckTotals()

    def doubt_of(verdict: Verdict) -> str:
        totals.add(verdict)
        is_open = verdict.doubts and not verdict.differences
        return "\n  ".join(checking.doubt_lines(verdict)) if is_open else ""

    with console.progress("building", build.total) as advance:
        build.run(store, execution, advance, doubt_of)
    status = 0
    for place, error in build.problems():
        console.error(f"{place}: {error}")
        status = max(status, console.status_of(error))
    doubts = list(build.doubts())
    for place, doubt in doubts:
        console.warning(f"{place}: {doubt}")
    # First, or a failure here would leave an index that looks up to date.
    if arguments.depfile:
        inputs = [*build.inputs, *([UNKNOWN_INPUTS] if status or doubts else [])]
        write_depfile(arguments.depfile, store.index, manifest.path, inputs)
    if header and not status:
        modules = ((each.name, store.read(each.file, each.digest)) for each in build.modules())
        is_asked = any(entry.recipe.preshader for entry in manifest.entries)
        header.write(modules, unless_same=True, preshaders=is_asked)
    store.write_index(build.index(), failed=bool(status))
    if arguments.prune and not status:
        store.prune(build.files(), build.inputs)
    failed = build.total - build.built - build.cached
    print(
        f"{console.count(build.total, 'permutation')} in {perf_counter() - start:.2f} s: "
        f"{build.built:,} built, {build.cached:,} from the cache"
        + (f", {failed:,} failed" if failed else ""),
        file=sys.stderr,
    )
    for line in totals.lines():
        print(line, file=sys.stderr)
    if totals.differences:
        return console.DIFFERENT
    return status or (console.UNDECIDED if doubts else 0)


def _checks(manifest: Manifest, arguments: argparse.Namespace) -> list[CheckOptions | None]:
    """How to check each entry. A flag overrides the manifest."""
    is_asked = arguments.check or arguments.prove
    if not is_asked and not any(entry.check for entry in manifest.entries):
        checking.refuse_check_flags(arguments)
        return [None] * len(manifest.entries)
    from shadir.verify.check.options import CheckOptions

    flags = checking.chosen_settings(arguments)
    return [
        CheckOptions(entry.recipe.exact_floats, **entry.check_settings | flags)
        if entry.check or is_asked
        else None
        for entry in manifest.entries
    ]
