"""The symbol table: what each id of a module refers to."""

from __future__ import annotations

from shadir.errors import InputError
from shadir.formats.spirv.encodings import Encoding, extended_encoding
from shadir.formats.spirv.reader.annotations import Annotations
from shadir.formats.spirv.reader.id_table import IdTable
from shadir.formats.spirv.reader.words import Words
from shadir.grammar import spv
from shadir.ir.native_int import i64
from shadir.ir.shader import Shader
from shadir.ir.types import OpaqueType, Type
from shadir.ir.values import NO_LITERALS, TypeOperand, Value, pin


class FunctionType:
    """Mostly only checked against: the writer derives it again from each signature."""

    def __init__(self, result: Type, params: list[Type]) -> None:
        self.result = result
        self.params = params


class ModuleScope:
    def __init__(self, words: Words) -> None:
        self.words = words
        self.shader = Shader()
        self.annotations = Annotations(words)
        self.types: IdTable[Type] = IdTable(words)
        self.function_types: dict[int, FunctionType] = {}
        self.values: IdTable[Value] = IdTable(words)
        # Those of the function that is being read.
        self.local_values: IdTable[Value] = IdTable(words)
        self.imports: dict[int, str] = {}
        # Types that hold something that passes must not compute with, and those among them that
        # hold a narrow number that the device can only load, store and convert.
        self.unmodelled: set[Type] = set()
        self.storage_only: set[Type] = set()
        # Whether some definition could be cyclic or very deep, and so must be checked.
        self.may_be_cyclic = False
        # Whether some call passes a pointer of another type than its parameter's.
        self.has_mismatched_pointers = False

    def undefined(self, at: i64, id: i64) -> InputError:
        return self.words.error(at, f"%{id} is not defined before this use")

    def redefined(self, at: i64, id: i64) -> InputError:
        return self.words.error(at, f"%{id} is defined twice")

    def type(self, at: i64, id: i64) -> Type:
        type = self.types.get(id)
        return self._signature_as_type(at, id) if type is None else type

    def _signature_as_type(self, at: i64, id: i64) -> Type:
        """A function pointer and inline assembly name the type of a function."""
        signature = self.function_types.get(id)
        if signature is None:
            raise self.words.error(at, f"%{id} is not a type")
        parts: list[Value] = [TypeOperand(each) for each in [signature.result, *signature.params]]
        type = OpaqueType(spv.Op.TypeFunction, parts, NO_LITERALS)
        self.types.put(id, type)
        type.depth = 1 + max([part.type.depth for part in parts])
        self.unmodelled.add(type)
        return type

    def value(self, at: i64, id: i64) -> Value:
        value = self.values.get(id)
        if value is not None:
            return value
        if self.types.has(id) or id in self.function_types:
            return TypeOperand(self.type(at, id))
        raise self.undefined(at, id)

    def debug_operand(self, at: i64, id: i64) -> Value:
        """What a location names. Passes do not look there, so it must be nothing they remove."""
        value = self.value(at, id)
        if value.tracked:
            raise self.words.error(at, f"%{id} is a variable or a function")
        return value

    def pinned(self, at: i64, ids: list[int]) -> list[Value]:
        """The operands of something at module level, which passes will not follow."""
        values = [pin(self.value(at, id)) for id in ids]
        for value in values:
            self.may_be_cyclic = self.may_be_cyclic or value.tracked
        return values

    def define(self, at: i64, id: i64, value: Value) -> None:
        if self.types.has(id) or not self.values.put(id, value):
            raise self.redefined(at, id)

    def annotate(self, id: i64, value: Value) -> None:
        annotation = self.annotations.by_id.get(id)
        if annotation is not None:
            annotation.apply(value)

    def extended_encoding(self, at: i64) -> Encoding:
        """The encoding of an `OpExtInst`, whose own operands start at its sixth word."""
        word = self.words.all
        name = self.imports.get(word[at + 3])
        if name is None:
            raise self.words.error(at, f"%{word[at + 3]} is not an imported instruction set")
        encoding = extended_encoding(name, word[at + 4])
        if encoding is None:
            raise self.words.unsupported(at, f"{name} {word[at + 4]} is not in the grammar")
        if not encoding.minimum <= (word[at] >> 16) - 4 <= encoding.maximum:
            raise self.words.error(at, f"{encoding.op.name} has the wrong number of operands")
        return encoding
