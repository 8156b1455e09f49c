"""`shadir prove`: prove a user's algebraic rules."""

from __future__ import annotations

import argparse
import os
from concurrent.futures import ThreadPoolExecutor

from shadir.cli import console
from shadir.errors import UsageError
from shadir.files import shown
from shadir.passes.manager.decorators import UserPass
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.plugins import PassNamespace, installed, passes_in, read_plugin
from shadir.passes.opt.rules.terms import Rule
from shadir.passes.opt.values.user_rules import RuleSet
from shadir.verify.prover import UndecidedRuleError, WrongRuleError, check_rule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plugins", metavar="PLUGIN", nargs="+", help="a Python file, or an installed pass"
    )


def run(arguments: argparse.Namespace) -> int:
    rules = [rule for word in arguments.plugins for rule in _rules_in(word)]
    # This thread stays free for Ctrl-C, which would wait for z3 or be lost in its finalisers.
    return ThreadPoolExecutor(1).submit(_prove, rules).result()


def _prove(rules: list[Rule]) -> int:
    wrong = undecided = False
    for rule in rules:
        try:
            verdict = check_rule(rule)
        except UndecidedRuleError as error:
            verdict, undecided = f"undecided: {error.reason}", True
        except WrongRuleError as error:
            verdict, wrong = error.reason, True
        print(f"{shown(rule.name)}: {verdict}", flush=True)
    return console.DIFFERENT if wrong else console.UNDECIDED if undecided else 0


def _rules_in(word: str) -> list[Rule]:
    is_installed = not os.path.isfile(word) and word in installed()
    offered = [PassNamespace()[word]] if is_installed else passes_in(read_plugin(word))
    runs = [each.run for each in offered if isinstance(each, Pass)]
    sets = [each.run for each in runs if isinstance(each, UserPass)]
    rules = [rule for each in sets if isinstance(each, RuleSet) for rule in each.rule_index.rules]
    if not rules:
        raise UsageError(f"{shown(word)} has no rules; see docs/rules.md")
    return rules
