"""Writes a shader as binary IR. The same IR always gives the same bytes."""

from __future__ import annotations

from shadir.formats.binary import container as tags
from shadir.ir.control import Construct, Exit, Join, Param, Switch, joins_of
from shadir.ir.debug import Location, Note
from shadir.ir.decorations import Decoration
from shadir.ir.instructions import Block, Instr
from shadir.ir.inventory import Inventory
from shadir.ir.notes import live_notes
from shadir.ir.op import PASS_THROUGH, Op
from shadir.ir.shader import Function, Shader
from shadir.ir.types import (
    ArrayType,
    ImageType,
    MatrixType,
    OpaqueType,
    PointerType,
    SampledImageType,
    SequenceType,
    StructType,
    Type,
)
from shadir.ir.values import Constant, Declaration, TypeOperand, Value, Variable


def write_binary(shader: Shader, names: bool = True) -> bytes:
    return tags.add_header(_Writer(shader, names).write())


def _encode(numbers: list[int]) -> bytes:
    """Unsigned LEB128: seven bits to a byte, the lowest first."""
    encoded: list[int] = []
    for number in numbers:
        while number > 0x7F:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


class _Writer:
    """Sections are made in the order that fills the tables, and put together in that of reading."""

    def __init__(self, shader: Shader, names: bool) -> None:
        self._shader = shader
        # A stripped shader still has those of its types and declarations, which are shared.
        self._names = names
        self._out: list[int] = []
        self._strings = {"": 0}
        self._ops: dict[Op, int] = {}
        self._locations: dict[Location, int] = {}
        self._types = {type: index for index, type in enumerate(tags.BASIC_TYPES)}
        self._structs: dict[Type, int] = {}
        self._values: dict[Value, int] = {}
        self._joins: dict[Join, int] = {}
        self._noted: list[Instr] = []

    def write(self) -> bytes:
        shader = self._shader
        nodes = [node for node in Inventory(shader).nodes if node not in self._types]
        self._settings()
        self._nodes(nodes)
        head = self._take()
        self._details(nodes)
        self._lists()
        for function in shader.functions:
            self._signature(function)
        for function in shader.functions:
            self._body(function)
        tail = self._take()
        self._location_table()
        locations = self._take()
        self._op_table()
        text = "".join(self._strings).encode("utf-8", "surrogatepass")
        lengths = [len(self._strings), *map(len, self._strings)]
        rest = _encode(lengths + self._take() + head + locations + tail)
        return _encode([len(text)]) + text + rest

    def _take(self) -> list[int]:
        written, self._out = self._out, []
        return written

    def _put(self, number: int) -> None:
        self._out.append(number)

    def _string(self, text: str) -> None:
        self._put(self._strings.setdefault(text, len(self._strings)))

    def _op(self, op: Op) -> None:
        self._put(self._ops.setdefault(op, len(self._ops)))

    def _type(self, type: Type) -> None:
        self._put(self._types[type])

    def _value(self, value: Value) -> None:
        self._put(self._values[value])

    def _optional(self, value: Value | None) -> None:
        self._put(0 if value is None else self._values[value] + 1)

    def _value_list(self, values: list[Value]) -> None:
        self._put(len(values))
        for value in values:
            self._value(value)

    def _numbers(self, numbers: list[int]) -> None:
        self._put(len(numbers))
        self._out.extend(numbers)

    def _literals(self, literals: tuple[int, ...]) -> None:
        """Each is one more than itself, so that a hole is 0."""
        self._numbers([word + 1 for word in literals])

    def _define(self, value: Value) -> None:
        self._values[value] = len(self._values)

    def _op_table(self) -> None:
        self._put(len(self._ops))
        for op in self._ops:
            self._string("" if op.traits & PASS_THROUGH else op.name)
            if op.traits & PASS_THROUGH:
                self._string(op.extended_set)
                self._out += [op.opcode, op.traits & ~PASS_THROUGH]

    def _settings(self) -> None:
        shader = self._shader
        switches = tags.EXACT_FLOATS if shader.exact_floats else 0
        switches |= 0 if shader.keeps_names else tags.STRIPPED
        self._out += [shader.version, shader.generator, switches]
        self._out += [shader.addressing_model, shader.memory_model]
        self._string(shader.debug_set)
        self._numbers(shader.capabilities)
        self._put(len(shader.extensions))
        for extension in shader.extensions:
            self._string(extension)

    def _nodes(self, nodes: list[Type | Value]) -> None:
        shader = self._shader
        for node in nodes:
            if isinstance(node, StructType):
                self._structs[node] = len(self._structs)
        self._out += [len(shader.variables), len(shader.functions), len(self._structs), len(nodes)]
        for variable in shader.variables:
            self._define(variable)
        for function in shader.functions:
            self._define(function)
        for node in nodes:
            if isinstance(node, Type):
                self._type_node(node)
                self._types[node] = len(self._types)
            else:
                self._value_node(node)
                self._define(node)

    def _type_node(self, type: Type) -> None:
        number = self._types
        if isinstance(type, ArrayType):
            self._array_node(type)
        elif isinstance(type, SequenceType):
            tag = tags.MATRIX if isinstance(type, MatrixType) else tags.VECTOR
            self._out += [tag, number[type.element], type.length]
        elif isinstance(type, StructType):
            self._put(tags.STRUCT)
            self._numbers([number[member.type] for member in type.members])
        elif isinstance(type, PointerType):
            is_struct = type.pointee in self._structs
            self._put(tags.STRUCT_POINTER if is_struct else tags.POINTER)
            self._put((self._structs if is_struct else number)[type.pointee])
            self._out += [type.mode, type.stride]
        elif isinstance(type, ImageType):
            self._out += [tags.IMAGE, number[type.texel]]
            self._numbers(list(type.words))
        elif isinstance(type, SampledImageType):
            self._out += [tags.SAMPLED_IMAGE, number[type.image]]
        else:
            assert isinstance(type, OpaqueType)
            self._out += [tags.OPAQUE, type.opcode]
            self._value_list(type.operands)
            self._literals(type.literals)

    def _array_node(self, array: ArrayType) -> None:
        if array.decorations:
            self._put(tags.DECORATED_ARRAY)
        self._put(tags.ARRAY if array.spec_length is None else tags.SPEC_ARRAY)
        self._type(array.element)
        self._put(array.stride)
        self._put(array.length if array.spec_length is None else self._values[array.spec_length])

    def _value_node(self, value: Value) -> None:
        type = self._types[value.type]
        if isinstance(value, Declaration):
            self._out += [tags.DECLARATION, type]
            self._op(value.op)
            self._literals(value.literals)
            if not value.op.extended_set:
                self._value_list(value.operands)
        elif not isinstance(value, Constant):
            self._out += [tags.TYPE_OPERAND if isinstance(value, TypeOperand) else tags.UNDEF, type]
        elif value.type.components == 1:
            self._out += [tags.SCALAR, type, value.bits]
        elif value.is_null:
            self._out += [tags.NULL, type]
        else:
            self._out += [tags.COMPOSITE, type]
            self._value_list(value.operands)

    def _location_table(self) -> None:
        self._put(len(self._locations))
        for loc in self._locations:
            self._optional(loc.file)
            self._out += [loc.line, loc.column]
            self._value_list(list(loc.span))
            self._value_list(list(loc.scope))

    def _location(self, loc: Location) -> int:
        return self._locations.setdefault(loc, len(self._locations))

    def _details(self, nodes: list[Type | Value]) -> None:
        """All of the nodes that may refer to later ones."""
        for node in nodes:
            if isinstance(node, Declaration):
                self._attributes(node)
                if node.op.extended_set:
                    # Debug information may describe what passes have removed.
                    self._numbers([self._values.get(each, -1) + 1 for each in node.operands])
            elif isinstance(node, (StructType, OpaqueType)) or node.decorations:
                self._string(node.name if self._names else "")
                self._decorations(node.decorations)
                for member in node.members if isinstance(node, StructType) else []:
                    self._string(member.name if self._names else "")
                    self._decorations(member.decorations)

    def _lists(self) -> None:
        shader = self._shader
        self._value_list([*shader.declarations])
        self._value_list([*shader.debug])
        for variable in shader.variables:
            self._variable(variable)
        self._put(len(shader.entry_points))
        for entry in shader.entry_points:
            self._put(entry.model)
            self._value(entry.function)
            self._string(entry.name)
            self._value_list([each for each in entry.interface if each in self._values])

    def _variable(self, variable: Variable) -> None:
        self._type(variable.type)
        self._optional(variable.initializer)
        self._attributes(variable)

    def _decorations(self, decorations: tuple[Decoration, ...]) -> None:
        self._put(len(decorations))
        for decoration in decorations:
            self._put(decoration.kind)
            self._numbers(list(decoration.words))
            self._value_list(list(decoration.ids))

    def _attributes(self, value: Value) -> None:
        name, loc = (value.name, value.loc) if self._names else ("", None)
        present = tags.HAS_FLAGS if value.flags else 0
        present |= tags.HAS_NAME if name else 0
        present |= tags.HAS_DECORATIONS if value.decorations else 0
        self._put(present if loc is None else present | tags.HAS_LOCATION)
        if value.flags:
            self._put(value.flags)
        if name:
            self._string(name)
        if value.decorations:
            self._decorations(value.decorations)
        if loc is not None:
            self._put(self._location(loc))

    def _signature(self, function: Function) -> None:
        self._type(function.type)
        self._put(function.control)
        self._optional(function.debug)
        self._decorations(function.execution_modes)
        self._attributes(function)

    def _body(self, function: Function) -> None:
        globals = len(self._values)
        self._joins, self._noted = {}, []
        self._params(function.params)
        self._put(len(function.locals))
        for variable in function.locals:
            self._variable(variable)
            self._define(variable)
        self._block(function.body)
        self._notes()
        while len(self._values) > globals:
            self._values.popitem()

    def _params(self, params: list[Param]) -> None:
        self._put(len(params))
        for param in params:
            self._type(param.type)
            for initial in param.operands:
                self._value(initial)
            self._attributes(param)
            self._define(param)

    def _block(self, block: Block) -> None:
        code = block.instructions()
        self._put(len(code))
        for instr in code:
            self._op(instr.op)
            self._value_list(instr.operands)
            if isinstance(instr, Exit):
                self._put(self._joins[instr.target] << 1 | int(instr.when))
            elif isinstance(instr, Construct):
                self._construct(instr)
            else:
                self._type(instr.type)
                self._literals(instr.literals)
            self._attributes(instr)
            self._define(instr)
            if instr.notes is not None:
                self._noted.append(instr)

    def _construct(self, construct: Construct) -> None:
        self._numbers(list(construct.literals))
        if isinstance(construct, Switch):
            cases = construct.cases
            self._put(len(cases))
            for case in cases:
                self._put(int(case.is_default))
                self._numbers(case.values)
        for join in joins_of(construct):
            self._joins[join] = len(self._joins)
            self._params(join.params)
        for block in construct.blocks:
            self._block(block)

    def _notes(self) -> None:
        """Notes come last, as they may refer to later values."""
        kept: list[tuple[Instr, Note]] = [
            (instr, note)
            for instr in self._noted
            for note in live_notes(self._shader.constants, instr.notes or [])
            if all(operand.latest() in self._values for operand in note.operands)
        ]
        self._put(len(kept))
        for instr, note in kept:
            self._value(instr)
            self._op(note.op)
            self._value_list([operand.latest() for operand in note.operands])
            self._put(0 if note.loc is None else self._location(note.loc) + 1)
