"""Prints a shader as text that parses back to the same shader. Broken IR prints too."""

from __future__ import annotations

from collections.abc import Mapping

from shadir.formats.text.keywords import FORMAT_VERSION
from shadir.formats.text.naming import plain_or_quoted, quoted
from shadir.formats.text.print_code import FunctionPrinter, commented, variable_line
from shadir.formats.text.spelling import Speller, brackets, commas, spaces
from shadir.grammar import name_of, spv
from shadir.ir import ops
from shadir.ir.limits import compiling
from shadir.ir.op import pass_through
from shadir.ir.shader import VERSION_1_0, Function, Shader
from shadir.ir.types import VOID, ArrayType, OpaqueType, StructType, Type
from shadir.ir.values import Constant, Value


def print_shader(
    shader: Shader, comments: Mapping[Value, str] | None = None, speller: Speller | None = None
) -> str:
    """The text of a shader. `comments` puts a comment on the line that defines each value."""
    with compiling():
        sections = _ShaderPrinter(shader, comments or {}, speller).sections()
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


class _ShaderPrinter:
    def __init__(
        self, shader: Shader, comments: Mapping[Value, str], speller: Speller | None
    ) -> None:
        self._shader = shader
        self._comments = comments
        self._speller = speller or Speller(shader.debug_set)

    def sections(self) -> list[list[str]]:
        shader, speller = self._shader, self._speller
        for value in [*shader.variables, *shader.declarations, *shader.debug]:
            speller.globals.of(value, value.name)
        for function in shader.functions:
            speller.name(function)
        variables = [
            commented(variable_line(speller, variable, False), self._comments.get(variable))
            for variable in shader.variables
        ]
        declarations = [self._declaration("", each) for each in shader.declarations]
        debug = [self._declaration("debug", each) for each in shader.debug if speller.shows_debug]
        entry_points = self._entry_points()
        code = [FunctionPrinter(speller, each, self._comments).lines() for each in shader.functions]
        types, values = self._mentioned()
        return [
            _header(shader),
            *types,
            declarations + values,
            debug,
            variables,
            entry_points,
            *code,
        ]

    def _mentioned(self) -> tuple[list[list[str]], list[str]]:
        """The definitions of what the shader does not list. Each may mention more."""
        types, values = [], []
        for each in self._speller.mentioned:
            if isinstance(each, Type):
                types.append(self._named_type(each))
            elif isinstance(each, Constant):
                values.append(self._constant(each))
            else:
                values.append(self._declaration("weak", each))
        return types, values

    def _named_type(self, type: Type) -> list[str]:
        speller = self._speller
        name, attributes = speller.type_name(type), brackets(speller.decorations(type.decorations))
        if isinstance(type, ArrayType):
            return [spaces("type", name, "=", speller.array(type), attributes)]
        if isinstance(type, OpaqueType):
            op, operands = pass_through(type.opcode), list(map(speller.operand, type.operands))
            arguments = speller.arguments(op, operands, type.literals)
            return [spaces("type", name, "=", op.name, arguments, attributes)]
        lines = [spaces("struct", name, attributes, "{")]
        for member in type.members if isinstance(type, StructType) else ():
            label = member.name and f"{plain_or_quoted(member.name)}:"
            decorations = brackets(speller.decorations(member.decorations))
            lines.append("  " + spaces(label, speller.type_name(member.type), decorations))
        return [*lines, "}"]

    def _constant(self, constant: Constant) -> str:
        speller = self._speller
        name, type = speller.name(constant), speller.type_name(constant.type)
        return f"{name} = const {type} {speller.constant(constant)}"

    def _declaration(self, prefix: str, value: Value) -> str:
        speller = self._speller
        name = speller.name(value) + (
            "" if value.type is VOID else f": {speller.type_name(value.type)}"
        )
        operands = ["gone" if self._is_gone(v) else speller.operand(v) for v in value.operands]
        arguments = speller.arguments(value.op, operands, value.literals)
        line = spaces(
            prefix, name, "=", speller.op_name(value.op), arguments, speller.attributes(value)
        )
        return commented(line, self._comments.get(value))

    def _is_gone(self, value: Value) -> bool:
        """Debug information does not keep alive the variables and functions that it describes."""
        listed = self._speller.functions if isinstance(value, Function) else self._speller.globals
        return value.tracked and value not in listed.given

    def _entry_points(self) -> list[str]:
        speller, lines = self._speller, []
        seen: set[Function] = set()
        for entry in self._shader.entry_points:
            function = entry.function
            # An interface may list variables that passes have since removed.
            present = [each for each in entry.interface if each in speller.globals.given]
            interface = commas(map(speller.name, present))
            modes = () if function in seen else function.execution_modes
            seen.add(function)
            line = spaces(
                f"entry {name_of(spv.ExecutionModel, entry.model)} {speller.name(function)}",
                "" if entry.name == function.name else quoted(entry.name),
                interface and f"({interface})",
                brackets(speller.decorations(modes, spv.ExecutionMode)),
            )
            lines.append(line if function.op is ops.FUNCTION else commented(line, "removed"))
        return lines


def _header(shader: Shader) -> list[str]:
    lines = [f"sir {FORMAT_VERSION}"]
    if shader.version != VERSION_1_0:
        lines.append(f"spirv {shader.version >> 16}.{shader.version >> 8 & 0xFF}")
    if shader.generator:
        lines.append(f"generator {shader.generator:#x}")
    if shader.capabilities != [spv.Capability.Shader]:
        capabilities = commas(name_of(spv.Capability, each) for each in shader.capabilities)
        lines.append(spaces("capability", capabilities))
    lines += [f"extension {quoted(extension)}" for extension in shader.extensions]
    addressing, memory = shader.addressing_model, shader.memory_model
    if (addressing, memory) != (spv.AddressingModel.Logical, spv.MemoryModel.GLSL450):
        models = name_of(spv.AddressingModel, addressing), name_of(spv.MemoryModel, memory)
        lines.append(spaces("memory_model", *models))
    if shader.debug_set:
        lines.append(f"debug_set {quoted(shader.debug_set)}")
    if not shader.keeps_names:
        lines.append("stripped")
    if shader.exact_floats:
        lines.append("exact_floats")
    return lines
