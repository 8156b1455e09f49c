#!/usr/bin/env python3
"""Write tests/project/public_interface.txt: every name, signature and flag that is promised.

Run this after publishing something. A line that goes or changes may break someone's code.
Signatures are read from the source, since compiled code has none.
"""

import ast
from importlib import import_module
from pathlib import Path
from types import ModuleType

from shadir.cli.main import COMMANDS, _Parser
from shadir.ir.op import Op
from shadir.passes.opt.rules.terms import Operator

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests" / "project" / "public_interface.txt"

PACKAGES = ["shadir", "shadir.ir", "shadir.passes", "shadir.rules", "shadir.run"]
# Of these only the members that the manual names are promised.
PARTLY_PUBLIC = {
    "Block": "instructions",
    "Constant": "bits signed real",
    "Function": "name params locals shader body instructions instructions_of",
    "Instr": "block prev replace_with set_operand remove",
    "Shader": "functions variables capabilities entry_points",
    "Type": "scalar width signed components length element_type",
    "Value": "op type operands literals name next users",
    "Variable": "mode data_type initializer",
    "Rule": "__init__",
    "Pipeline": "__init__ run",
    "types": "BOOL I32 U32 F32 VOID integer floating vector matrix array",
}


def record():
    lines = []
    for package in map(import_module, PACKAGES):
        for name in sorted(package.__all__):
            lines += describe(f"{package.__name__}.{name}", getattr(package, name))
    for command in sorted(COMMANDS):
        parser = _Parser(command, "")
        import_module(f"shadir.cli.{command}").add_arguments(parser)
        operands = [each for each in parser._actions if not each.option_strings]
        flags = [each for each in parser._actions[1:] if each.option_strings]
        lines.append(" ".join(["shadir", command, *map(spell, operands)]))
        lines += sorted(f"shadir {command} {spell(flag)}" for flag in flags)
    return "\n".join(lines) + "\n"


def describe(path, thing):
    name = path.rpartition(".")[2]
    if isinstance(thing, ModuleType):
        rows = [key for key, each in vars(thing).items() if isinstance(each, Op | Operator)]
        members = sorted(PARTLY_PUBLIC[name].split() if name in PARTLY_PUBLIC else rows)
        return [path] + [
            line for each in members for line in describe(f"{path}.{each}", getattr(thing, each))
        ]
    if not (callable(thing) and hasattr(thing, "__name__")):
        return [path]
    node = definition_of(thing)
    if isinstance(node, ast.FunctionDef):
        return [path + signature(node)]
    members = members_of(node)
    public = [key for key in members if key == "__init__" or not key.startswith("_")]
    chosen = PARTLY_PUBLIC[name].split() if name in PARTLY_PUBLIC else public
    bases = ", ".join(map(ast.unparse, node.bases))
    return [f"{path}: class({bases})"] + [f"{path}.{key}{members[key]}" for key in sorted(chosen)]


def definition_of(thing):
    """The last, as those ahead of it are overloads."""
    stem = ROOT / "src" / thing.__module__.replace(".", "/")
    source = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    nodes = ast.parse(source.read_bytes()).body
    return [node for node in nodes if getattr(node, "name", "") == thing.__name__][-1]


def members_of(definition):
    members = {}
    for node in ast.walk(definition):
        match node:
            case ast.Attribute(value=ast.Name("self"), attr=name, ctx=ast.Store()):
                members[name] = ""
    for node in definition.body:
        match node:
            case ast.FunctionDef(name=name, decorator_list=[ast.Name("property")]):
                members[name] = ""
            case ast.FunctionDef(name=name):
                members[name] = signature(node)
            case ast.AnnAssign(target=ast.Name(name), value=value):
                members[name] = "" if value is None else f" = {ast.unparse(value)}"
    return members


def signature(function):
    """Without annotations, which may be respelt or widened."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(function.args)})"


def spell(action):
    choices = ",".join(map(str, action.choices or []))
    value = f"{{{choices}}}" if choices else action.metavar or action.dest
    counts = {0: "", None: value, "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{', '.join(action.option_strings)} {counts[action.nargs]}".strip()


if __name__ == "__main__":
    RECORD.write_bytes(record().encode())
