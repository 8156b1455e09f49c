"""Reads binary IR. A checksum shows only that a file is as it was written, so all is checked."""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.errors import InputError
from shadir.formats.binary import container as tags
from shadir.formats.binary.code import BodyReader
from shadir.formats.binary.cursor import EXECUTION_MODES, Cursor
from shadir.formats.binary.nodes import LARGEST_OPCODE, NodeReader
from shadir.grammar import spv
from shadir.ir import InvalidIR, op, ops
from shadir.ir.debug import Location, is_debug_set
from shadir.ir.op import Op, pass_through
from shadir.ir.shader import VERSION_1_0, VERSION_1_6, EntryPoint, Function, Shader
from shadir.ir.types import VOID
from shadir.ir.validate.global_cycles import undefinable
from shadir.ir.validate.shader import validate_new
from shadir.ir.values import Declaration, Value, Variable, pin

# What a pass-through op may be known to do.
_TRAITS: Final = (
    op.ANYTHING | op.TERMINATES | op.ENDS_INVOCATION | op.ROUNDS | op.TEXTURE | op.ATOMIC
)


def read_binary(data: bytes) -> Shader:
    """A valid shader, or `InputError`. Call it under `limits.compiling`."""
    cursor = Cursor(tags.check_header(data))
    try:
        shader = _Reader(cursor).read()
    except (IndexError, OverflowError):
        ended = cursor.at >= len(cursor.data)
        raise cursor.error("it ends early" if ended else "an index is out of range") from None
    if cursor.may_be_cyclic and (fault := undefinable(cursor.values)):
        raise InputError(f"the binary IR is malformed: of the value {fault[0].name!r}, {fault[1]}")
    try:
        validate_new(shader)
        if any(each.use_count for each in shader.functions):
            CallGraph(shader)  # Refuses recursion.
    except (InvalidIR, InputError) as error:
        raise InputError(f"the binary IR is malformed: {error}") from None
    return shader


class _Reader:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._shader = Shader()

    def read(self) -> Shader:
        cursor, shader = self._cursor, self._shader
        self._strings()
        cursor.ops = [self._op() for _ in range(cursor.count())]
        self._settings()
        for _ in range(cursor.count()):
            cursor.values.append(shader.add_variable(VOID, spv.StorageClass.Private))
        for _ in range(cursor.count()):
            cursor.values.append(shader.add_function())
        nodes = NodeReader(cursor, shader.constants)
        nodes.read_nodes()
        cursor.locations = [self._location() for _ in range(cursor.count())]
        nodes.read_details()
        shader.declarations, shader.debug = self._declarations(), self._declarations()
        for declaration in shader.declarations:
            for operand in declaration.operands:
                pin(operand)
        for variable in shader.variables:
            cursor.variable(variable)
        shader.entry_points = [self._entry_point() for _ in range(cursor.count())]
        for function in shader.functions:
            self._signature(function)
        for function in shader.functions:
            BodyReader(cursor, function).read()
        if cursor.at < len(cursor.data):
            raise cursor.error("there is more after the last function")
        return shader

    def _strings(self) -> None:
        cursor = self._cursor
        size = cursor.count()
        try:
            text = cursor.data[cursor.at : cursor.at + size].decode("utf-8", "surrogatepass")
            text.encode("utf-8", "surrogateescape")  # As the SPIR-V writer will.
        except UnicodeError:
            raise cursor.error("its strings are not UTF-8") from None
        if "\0" in text:
            raise cursor.error("a string cannot hold a zero byte")
        cursor.at += size
        start = 0
        for _ in range(cursor.count()):
            end = start + cursor.word()
            cursor.strings.append(text[start:end])
            start = end
        if start != len(text):
            raise cursor.error("the lengths of its strings do not add up")

    def _op(self) -> Op:
        cursor = self._cursor
        name = cursor.string()
        if name:
            return ops.BY_NAME.get(name) or _intrinsic(name)
        extended_set, opcode, traits = cursor.string(), cursor.word(), cursor.word()
        if traits & ~_TRAITS or (opcode > LARGEST_OPCODE and not extended_set):
            raise cursor.error("an op has an impossible opcode or trait")
        return pass_through(opcode, extended_set, traits)

    def _settings(self) -> None:
        cursor, shader = self._cursor, self._shader
        shader.version, shader.generator, switches = cursor.word(), cursor.word(), cursor.word()
        if not VERSION_1_0 <= shader.version <= VERSION_1_6 or shader.version & 0xFF:
            raise cursor.error("its version of SPIR-V is not one from 1.0 to 1.6")
        if switches & ~(tags.STRIPPED | tags.EXACT_FLOATS):
            raise cursor.error("it has an unknown setting")
        shader.keeps_names = not switches & tags.STRIPPED
        shader.exact_floats = switches & tags.EXACT_FLOATS != 0
        shader.addressing_model, shader.memory_model = cursor.word(), cursor.word()
        shader.debug_set = cursor.string()
        if shader.debug_set and not is_debug_set(shader.debug_set):
            raise cursor.error("its debug set is no set of debug information")
        shader.capabilities = [cursor.word() for _ in range(cursor.count())]
        shader.extensions = [cursor.string() for _ in range(cursor.count())]

    def _location(self) -> Location:
        cursor = self._cursor
        file, line, column = self._optional_untracked(), cursor.word(), cursor.word()
        span = tuple([cursor.untracked(each) for each in cursor.value_list()])
        scope = tuple([cursor.untracked(each) for each in cursor.value_list()])
        return Location(file, line, column, span, scope)

    def _optional_untracked(self) -> Value | None:
        value = self._cursor.optional()
        return None if value is None else self._cursor.untracked(value)

    def _declarations(self) -> list[Declaration]:
        listed = self._cursor.value_list()
        declarations = [each for each in listed if isinstance(each, Declaration)]
        if len(declarations) < len(listed):
            raise self._cursor.error("expected a declaration")
        return declarations

    def _entry_point(self) -> EntryPoint:
        cursor = self._cursor
        model, function, name = cursor.word(), cursor.value(), cursor.string()
        interface = cursor.value_list()
        if not isinstance(function, Function):
            raise cursor.error("an entry point is not a function")
        if not all(isinstance(each, (Variable, Declaration)) for each in interface):
            raise cursor.error("an interface lists something that is not a variable")
        return EntryPoint(model, function, name, interface)

    def _signature(self, function: Function) -> None:
        cursor = self._cursor
        function.type, function.control = cursor.type(), cursor.word()
        function.debug = self._optional_untracked()
        function.execution_modes = cursor.decorations(EXECUTION_MODES)
        cursor.attributes(function)


def _intrinsic(name: str) -> Op:
    from shadir.ir import intrinsics  # Late, as only lowered shaders have any.

    if name not in intrinsics.BY_NAME:
        raise InputError(f"the binary IR has the op {name!r}; a newer shadir may know it")
    return intrinsics.BY_NAME[name]
