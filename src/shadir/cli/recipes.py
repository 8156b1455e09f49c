"""The flags that say how to optimise, which `opt`, `link`, `explain` and `profile` share."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING

from shadir.cli import console
from shadir.cli.checking import add_check_arguments
from shadir.driver import Recipe
from shadir.errors import UsageError

if TYPE_CHECKING:
    from shadir.passes.manager.plugins import Plugin
    from shadir.passes.preshader.request import PreshaderRequest
    from shadir.passes.specialize.specialization import Specialization


def add_pipeline_arguments(parser: argparse.ArgumentParser, size_name: str = "size") -> None:
    """`size_name` is the attribute for `-Os`, in a command that has a `--size` too."""
    choose = parser.add_mutually_exclusive_group().add_argument
    choose("-O", dest="speed", action="store_true", help="put run time first (the default)")
    choose("-Os", dest=size_name, action="store_true", help="put size first")
    choose("--passes", metavar="LIST", action="append", help="run just these, such as 'cse,dce'")

    add_plugin_argument(parser)

    add_float_argument(parser, "only rewrites that keep every bit")


def pipeline_flags(arguments: argparse.Namespace, size: bool) -> list[str]:
    """Those of `add_pipeline_arguments`, for a page's heading."""
    flags = [f"--passes {each or repr(each)}" for each in arguments.passes or ()]
    return (flags or ["-Os" if size else "-O"]) + ["--float exact"] * (arguments.float == "exact")


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    add_pipeline_arguments(parser)
    add = parser.add_argument
    add("--keep-bindings", action="store_true", help="keep resources that no code uses")
    add("--strip", action="store_true", help="drop names and debug information")
    add("--check", action="store_true", help="run input and output, and write only if they agree")
    add("--debug", action="store_true", help="check the IR and the pass's report after each pass")
    add_check_arguments(parser, "for --check")
    add_specialization_arguments(parser)


def add_specialization_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for specialisation").add_argument
    add("--spec", metavar="NAME_OR_ID=VALUE", action="append", help="a specialisation constant")
    add("--freeze-spec", action="store_true", help="freeze the others at their defaults")
    add("--uniform", metavar="BLOCK.MEMBER=VALUE", action="append", help="a uniform: 1 or 1,0,0")


def add_preshader_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for preshaders").add_argument
    text = "move arithmetic on uniforms out, into a new block here: 3.0, or vert=3.0,frag=3.1"
    add("--preshader", metavar="SET.BINDING", help=text)
    add("--preshader-size", metavar="BYTES", type=int, help="the block's limit (default: 1024)")


def preshader_of(arguments: argparse.Namespace) -> PreshaderRequest | None:
    if arguments.preshader is None and arguments.preshader_size is None:
        return None
    from shadir.passes.preshader.request import parse_request

    return parse_request(arguments.preshader, arguments.preshader_size)


def add_float_argument(parser: argparse.ArgumentParser, exact: str) -> None:
    choices = ["default", "exact"]
    parser.add_argument("--float", choices=choices, default="default", help=f"exact: {exact}")


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin", dest="plugins", metavar="FILE", action="append", help="Python with your passes"
    )


def recipe_of(arguments: argparse.Namespace, lenient: bool) -> Recipe:
    """With `lenient`, a module need not have all the values that are to be fixed."""
    lists = arguments.passes
    recipe = Recipe(
        size=arguments.size,
        passes=None if lists is None else ",".join(filter(str.strip, lists)),
        exact_floats=arguments.float == "exact",
        keep_bindings=arguments.keep_bindings,
        strip=arguments.strip,
        debug=arguments.debug,
        specialization=specialization_of(arguments, lenient),
        plugins=plugins_of(arguments),
        preshader=preshader_of(arguments) if "preshader" in arguments else None,
    )
    if recipe.plugins:
        _warn_of_unlisted(recipe)
    return recipe


def _warn_of_unlisted(recipe: Recipe) -> None:
    """`--check` would pass on a pass that never ran."""
    from shadir.passes.manager.plugins import PassNamespace

    own = PassNamespace(recipe.plugins).own
    if own.keys().isdisjoint(re.findall(r"[\w.-]+", recipe.passes or "")):
        console.warning(f"no pass of a plugin is listed, so none runs; try {', '.join(own)}")


def plugins_of(arguments: argparse.Namespace) -> tuple[Plugin, ...]:
    if not arguments.plugins:
        return ()
    from shadir.passes.manager.plugins import PassNamespace, as_plugins

    plugins = as_plugins(arguments.plugins)
    if arguments.passes is None:
        names = ",".join(PassNamespace(plugins).own)
        raise UsageError(
            f"a plugin's passes run only where they are listed: try --passes O,{names}"
        )
    return plugins


def specialization_of(arguments: argparse.Namespace, lenient: bool) -> Specialization | None:
    if not (arguments.spec or arguments.freeze_spec or arguments.uniform):
        return None
    from shadir.passes.specialize.specialization import Specialization, from_words

    spec = from_words("--spec", arguments.spec or [])
    uniforms = from_words("--uniform", arguments.uniform or [])
    return Specialization(spec, arguments.freeze_spec, uniforms, lenient)
