"""Prints a whole module: directives, declarations and then functions, callees first."""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.naming import demangled, own_name
from shadir.formats.wgsl import (
    arithmetic,
    atomics,
    composites,
    memory,
    packed_dots,
    subgroups,
    textures,
)
from shadir.formats.wgsl.context import Context, Printer
from shadir.formats.wgsl.entry_points import Frame, entry_frame
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.overrides import declare_overrides
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.schedule import Schedule
from shadir.formats.wgsl.stages import check_stages
from shadir.formats.wgsl.statements import INDENT, BodyPrinter
from shadir.formats.wgsl.uniformity import rules_to_switch_off
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.op import STRUCTURE, Op
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value, Variable

Mode = spv.StorageClass

_PRINTERS: Final[dict[Op, Printer]] = {
    **arithmetic.PRINTERS,
    **atomics.PRINTERS,
    **composites.PRINTERS,
    **memory.PRINTERS,
    **packed_dots.PRINTERS,
    **subgroups.PRINTERS,
    **textures.PRINTERS,
}


def write_wgsl(shader: Shader) -> str:
    return ModulePrinter(shader).text


class ModulePrinter:
    """Its `context` tells which names the text uses, and which features it needs."""

    def __init__(self, shader: Shader) -> None:
        check_stages(shader)
        context = self.context = Context(shader, _PRINTERS)
        self._entries = {entry.function: entry for entry in shader.entry_points}
        self._pure: set[Value] = set()
        self._read_only = memory.read_only_buffers(shader)
        self._diagnostics: set[str] = set()
        # A host names entry points and overrides, so they have the first choice.
        for entry in shader.entry_points:
            context.named[entry.function] = context.names.claim(entry.name, "main")
        overrides = declare_overrides(context)
        variables = [
            each
            for each in shader.variables
            if each.use_count and each.mode not in (Mode.Input, Mode.Output)
        ]
        for variable in variables:
            context.named[variable] = context.names.claim(memory.suggested_name(variable), "global")
        for function in shader.functions:
            if function not in self._entries:
                context.named[function] = context.names.claim(demangled(function.name), "function")
        declared = [self._declare(each) for each in variables]
        functions = [self._function(each) for each in CallGraph(shader).bottom_up]
        directives = [f"enable {each};" for each in sorted(context.enabled)]
        directives += [f"requires {each};" for each in sorted(context.required)]
        directives += [f"diagnostic(off, {each});" for each in sorted(self._diagnostics)]
        paragraphs = [
            "\n".join(directives),
            "\n".join(overrides),
            *context.types.declarations,
            "\n".join(context.literals.declarations),
            "\n".join(declared),
            *[text for _, text in context.helpers.values()],
            *functions,
        ]
        self.text = "\n\n".join([each for each in paragraphs if each]) + "\n"

    def _declare(self, variable: Variable) -> str:
        try:
            if variable.mode == Mode.UniformConstant:
                return textures.declare(self.context, variable)
            return memory.declare(self.context, variable)
        except NotExpressible as refusal:
            raise NotExpressible(refusal.construct, variable) from None

    def _function(self, function: Function) -> str:
        context, entry = self.context, self._entries.get(function)
        if function.is_imported:
            raise NotExpressible("imported function", function)
        names = Namespace(context.names)
        frame = (
            self._frame(function, names) if entry is None else entry_frame(context, entry, names)
        )
        prologue = frame.prologue.copy()
        for local in function.locals:
            context.named[local] = names.claim(own_name(local))
            prologue.append(self._declare(local))
        schedule = Schedule(function, self._pure, self._read_only)
        body = BodyPrinter(context, function, frame, names, schedule).lines()
        self._diagnostics |= rules_to_switch_off(function, entry is not None)
        if entry is None and _is_pure(function):
            self._pure.add(function)
        return "\n".join([f"{frame.header} {{", *[INDENT + each for each in prologue], *body, "}"])

    def _frame(self, function: Function, names: Namespace) -> Frame:
        context, params = self.context, []
        for param in function.params:
            name = context.named[param] = names.claim(param.name, "p")
            params.append(f"{name}: {context.type_of(param)}")
        header = f"fn {context.named[function]}({', '.join(params)})"
        if function.type is types.VOID:
            return Frame(header, [], "")
        result = context.type_of(function)
        return Frame(f"{header} -> {result}", [], f"{result}()")


def _is_pure(function: Function) -> bool:
    """Whether a call only computes, and so may nest in an expression."""
    return function.type is not types.VOID and all(
        each.op.pure or each.op.traits & STRUCTURE or each.op is ops.RETURN
        for each in function.instructions()
    )
