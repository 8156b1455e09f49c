"""`shadir passes`: what a pass list can name."""

import argparse

from shadir.cli import console
from shadir.cli.recipes import add_plugin_argument
from shadir.errors import Error
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.pass_list import format_option
from shadir.passes.manager.plugins import PassNamespace, PassOrGroup, as_plugins, installed
from shadir.passes.manager.registry import GROUPS, PASSES, built_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Options are shown with their defaults. Use them in `shadir opt --passes`."
    add_plugin_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    namespace = PassNamespace(as_plugins(arguments.plugins or []))
    sections: dict[str, list[PassOrGroup]] = {
        "passes": [*PASSES.values()],
        "groups": [*GROUPS.values()],
    }
    sections["plugins"] = [*namespace.own.values()]
    for name in installed():
        try:
            if name in namespace.own or built_in(name):
                console.warning(f"the installed pass {name} is hidden by another of that name")
            else:
                sections["plugins"].append(namespace[name])
        except Error as error:
            console.warning(str(error))
    width = max(len(each.name) for listed in sections.values() for each in listed)
    for title, listed in sections.items():
        if listed:
            print(f"{title}:")
        for each in sorted(listed, key=lambda each: each.name):
            print(f"  {each.name:{width}}  {each.summary}")
            for option, default in each.options.items() if isinstance(each, Pass) else ():
                print(f"  {'':{width}}    {format_option(option, default)}")
    return 0
