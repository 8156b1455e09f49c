#!/usr/bin/env python3
"""Write tests/project/public_interface.txt: every name, signature and flag that is promised.

Run this after the manual shows something new. A line that goes or changes may break someone's code.
Signatures are read from the source, since compiled code has none.
"""

import ast
from importlib import import_module
from pathlib import Path
from types import ModuleType

from shadir.cli.main import COMMANDS, _Parser
from shadir.ir import ops
from shadir.ir.op import Op
from shadir.ir.shader import EntryPoint
from shadir.ir.types import ArrayType, PointerType
from shadir.passes.manager.runner import Outcome
from shadir.passes.opt.rules.terms import Operator
from shadir.run.debug.line_trace import LineTrace
from shadir.run.debug.session import DebugSession
from shadir.run.preshaders import Preshader
from shadir.run.results import Results

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests" / "project" / "public_interface.txt"

# What is public is what the manual shows, which a test holds: the `__all__` of each of these,
PACKAGES = ["shadir", "shadir.ir", "shadir.passes", "shadir.rules", "shadir.run"]
# these names from other modules,
OTHER_NAMES = {
    "shadir.grammar": "spv",
    "shadir.ir.control": "Construct Exit If",
    "shadir.ir.intrinsics": "literal",
    "shadir.ir.layouts": "Layout named",
    "shadir.ir.types": (
        "BOOL F32 I32 U32 VOID Member StructType array floating integer matrix vector"
    ),
    "shadir.passes.backend.math": "c_function",
    "shadir.verify": "programs",
    "shadir.verify.prover": "check_rule",
}
# and these members of the classes among them. The ops and the operators of rules are all public.
MEMBERS = {
    "Block": "entry instructions",
    "Builder": (
        "__init__ after before break_ buffer built_in compute_shader constant construct element"
        " else_ extract if_ insert load loop member replacing return_ shader shuffle store variable"
    ),
    "Constant": "bits real signed",
    "Construct": "blocks merge",
    "Exit": "condition target when",
    "Function": "body instructions instructions_of locals name params shader",
    "Group": "__init__",
    "If": "condition otherwise",
    "Instr": "block prev remove replace_with set_operand",
    "Layout": "alignment array_stride decorate matrix_stride offsets pads place size unit",
    "Member": "__init__",
    "Module": "__init__ clone_with_lines compile ir optimize preshader reflect to_sirb to_spirv",
    "Pass": "__init__",
    "Pipeline": "__init__ run",
    "Pointer": "array",
    "Program": "dispatch draw invoke",
    "Repeat": "__init__",
    "Rule": "__init__",
    "Sampler": "address border compare filter mipmap",
    "Shader": "capabilities entry_points functions info variables",
    "Step": "__init__",
    "StructType": "__init__ define",
    "Texture": "array mipmaps sampler",
    "Type": "components element_type length scalar signed width",
    "Value": "literals name next op operands type users",
    "Variable": "data_type initializer mode",
}
# The manual shows members of these too, but not the names of their classes, which may change.
UNNAMED = {
    "an array type": (ArrayType, "spec_length"),
    "a debug session": (DebugSession, "trace watch"),
    "an entry point": (EntryPoint, "function interface model name"),
    "an op": (Op, "compute name"),
    "a pass's outcome": (Outcome, "changed name seconds shader step"),
    "a pointer type": (PointerType, "mode pointee"),
    "a preshader": (Preshader, "binding set size to_c to_spirv"),
    "a run's results": (Results, "flawed printed session"),
    "a trace": (LineTrace, "fault is_cut lines"),
}


def public_names():
    """By their dotted paths."""
    listed = {package: import_module(package).__all__ for package in PACKAGES}
    listed |= {module: names.split() for module, names in OTHER_NAMES.items()}
    return {
        f"{module}.{name}": getattr(__import__(module, fromlist=[name]), name)
        for module, names in sorted(listed.items())
        for name in sorted(names)
    }


def record():
    lines = [line for path, thing in public_names().items() for line in describe(path, thing)]
    for what, (owner, names) in UNNAMED.items():
        members = members_of(definition_of(owner))
        lines += [f"{what}: {name}{members[name]}" for name in names.split()]
    for command in sorted(COMMANDS):
        parser = _Parser(command, "")
        import_module(f"shadir.cli.{command}").add_arguments(parser)
        operands = [each for each in parser._actions if not each.option_strings]
        flags = [each for each in parser._actions[1:] if each.option_strings]
        lines.append(" ".join(["shadir", command, *map(spell, operands)]))
        lines += sorted(f"shadir {command} {spell(flag)}" for flag in flags)
    return "\n".join(lines) + "\n"


def describe(path, thing):
    if isinstance(thing, ModuleType):
        rows = [key for key, each in vars(thing).items() if is_shown_op(each)]
        return [path, *(f"{path}.{key}" for key in sorted(rows))]
    if not (callable(thing) and hasattr(thing, "__name__")):
        return [path]
    node = definition_of(thing)
    if isinstance(node, ast.FunctionDef):
        return [path + signature(node)]
    members, chosen = members_of(node), MEMBERS.get(node.name, "").split()
    bases = ", ".join(map(ast.unparse, node.bases))
    return [f"{path}: class({bases})"] + [f"{path}.{key}{members[key]}" for key in sorted(chosen)]


def is_shown_op(thing):
    """No printed IR shows the op of a removed instruction."""
    return isinstance(thing, Op | Operator) and thing is not ops.REMOVED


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
            case ast.AnnAssign(ast.Name(name), value=value) | ast.Assign([ast.Name(name)], value):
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
