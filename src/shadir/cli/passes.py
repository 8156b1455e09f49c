"""`shadir passes`: what a pass list can name."""

import argparse

from shadir.passes.catalog import GROUPS, PASSES
from shadir.passes.pass_list import format_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Options are shown with their defaults. Use them in `shadir opt --passes`."


def run(arguments: argparse.Namespace) -> int:
    width = max(map(len, [*PASSES, *GROUPS]), default=0)
    print("passes:")
    for name, definition in sorted(PASSES.items()):
        print(f"  {name:{width}}  {definition.summary}")
        for option, default in definition.options.items():
            print(f"  {'':{width}}    {format_option(option, default)}")
    print("groups:")
    for name, group in sorted(GROUPS.items()):
        print(f"  {name:{width}}  {group.summary}")
    return 0
