"""What one entry point uses, in the static sense that Vulkan gives the word."""

from __future__ import annotations

from functools import cached_property

from shadir.analysis.calls import CallGraph
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.inventory import Node, also_names, defined_in, made_from
from shadir.ir.layouts import innermost
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.values import Variable
from shadir.run.interface import WORKGROUP_MODELS, used_variables


class Usage:
    """Whatever a function under the entry point mentions counts, whether or not it ever runs."""

    def __init__(self, shader: Shader, entry: EntryPoint, graph: CallGraph) -> None:
        self.entry = entry
        self._shader = shader
        functions = graph.reached_from([entry.function])
        self.variables = used_variables(functions)
        self._values = {value for function in functions for value in defined_in(function)}

    def members(self, variable: Variable) -> set[int]:
        """The indices of the members of a block, or of an array of blocks, that code reaches."""
        found = set()
        derefs = [deref for deref in variable.users() if deref in self._values]
        for deref in derefs:
            for user in deref.users():
                if user.op is ops.DEREF_ELEMENT:
                    derefs.append(user)
                elif user.op is ops.DEREF_MEMBER or user.op is ops.ARRAY_LENGTH:
                    found.add(user.literals[0])
                else:
                    return set(range(innermost(variable.data_type).length))
        return found

    @cached_property
    def declarations(self) -> set[Node]:
        """The types and constants that it depends on, specialisation constants among them."""
        waiting: list[Node] = []
        for value in [*self._values, *self.variables]:
            waiting += [value.type, *(each for each in value.operands if not each.tracked)]
            if isinstance(value, Variable) and value.initializer is not None:
                waiting.append(value.initializer)
        for mode in self.entry.function.execution_modes:
            waiting += mode.ids
        for value in self._shader.declarations if self.entry.model in WORKGROUP_MODELS else ():
            built_in = decorations.number(value.decorations, spv.Decoration.BuiltIn)
            if built_in == spv.BuiltIn.WorkgroupSize:
                waiting.append(value)
        found: set[Node] = set()
        while waiting:
            node = waiting.pop()
            if node not in found:
                found.add(node)
                waiting += made_from(node) + also_names(node)
        return found
