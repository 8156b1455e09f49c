"""The flags that say where work is done and remembered, which `opt` and `build` share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from shadir.batch.pool import TIMEOUT
from shadir.cli import console
from shadir.cli.inputs import positive

if TYPE_CHECKING:
    from shadir.batch.incremental import Means


def add_means_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for large builds").add_argument
    add("-j", "--jobs", metavar="N", type=positive, help="processes (default: up to one a core)")
    add("--depfile", metavar="FILE", type=_named, help="list the inputs for Make, Ninja or CMake")
    add("--cache", metavar="DIR", type=_named, help="keep results here, and use them again")
    add("--cache-size", metavar="MB", type=positive, default=1024, help="its limit (default: 1024)")
    add("--scheduler", metavar="ADDRESS", type=_named, help="work on this Dask cluster")
    add("--timeout", metavar="SECONDS", type=positive, help=f"for each module (default: {TIMEOUT})")


def means_of(arguments: argparse.Namespace, cache: str | None) -> Means:
    from shadir.batch.incremental import Means

    timeout, limit = arguments.timeout or TIMEOUT, arguments.cache_size << 20
    return Means(console.warning, arguments.jobs, arguments.scheduler, timeout, cache, limit)


def _named(word: str) -> str:
    """An unset shell variable must not pass for the default. Dask's is to start a cluster."""
    if not word:
        raise argparse.ArgumentTypeError("it is empty")
    return word
