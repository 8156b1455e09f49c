"""The builder that users are given. docs/writing-a-pass.md describes it.

Our own passes use the bare builder beneath it, which is quick and checks nothing. This one spells
ops and infers types as the text form does, and refuses a wrong instruction where it is asked for.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from keyword import iskeyword
from typing import Any, Final

from shadir.errors import UsageError
from shadir.grammar import numbers as numbers_of
from shadir.grammar import spv, tables
from shadir.ir import decorations, derefs, inference, layouts, ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.control import Exit, If, Loop
from shadir.ir.decorations import Decoration
from shadir.ir.edit import builder
from shadir.ir.instructions import DETACHED, Block, Instr
from shadir.ir.op import STRUCTURE, TEXTURE, Op
from shadir.ir.shader import VERSION_1_3, EntryPoint, Function, Shader
from shadir.ir.typecheck import type_error
from shadir.ir.types import BOOL, F32, I32, U32, Member, PointerType, StructType, Type
from shadir.ir.values import HOLE, Constant, Value, Variable

_OPS: Final = {
    op.name + "_" * iskeyword(op.name): op for op in ops.ALL if not op.traits & STRUCTURE
}
_Mode = spv.StorageClass


class Builder:
    """Adds instructions, one after another, at a place in a function.

    Each op is a method, under its name in the text form: `b.fmul(x, 2.0)`. A number or a tuple
    stands for a constant, and a variable for its deref. `type=` gives a result type that does not
    follow from the operands.
    """

    def __init__(self, function: Function) -> None:
        """At the start of a function."""
        self.function, self.shader = function, function.shader
        self._bare = builder.Builder(function).at_start(function.body)
        self._has_ended = False
        self._loops: list[Loop] = []

    @classmethod
    def before(cls, instr: Instr) -> Builder:
        new = cls(_home_of(instr))
        new._bare.move_before(instr)
        return new

    @classmethod
    def after(cls, instr: Instr) -> Builder:
        new = cls(_home_of(instr))
        new._bare.move_after(instr)
        return new

    @classmethod
    def replacing(cls, instr: Instr) -> Builder:
        """As `before`, and what it makes is as precise, relaxed and non-uniform as `instr`."""
        new = cls(_home_of(instr))
        new._bare.move_to_replace(instr)
        return new

    @classmethod
    def compute_shader(cls, local_size: Sequence[int] = (1, 1, 1)) -> Builder:
        """In the empty `main` of a new shader."""
        if len(local_size) != 3 or min(local_size) < 1:
            raise UsageError("a local size is three numbers from 1 up")
        shader = Shader()
        shader.capabilities.append(spv.Capability.Shader)
        main = shader.add_function("main")
        size = tuple(int(each) for each in local_size)
        main.execution_modes = (Decoration(spv.ExecutionMode.LocalSize, size),)
        shader.entry_points.append(EntryPoint(spv.ExecutionModel.GLCompute, main, "main", []))
        builder.Builder(main).return_()
        return cls(main)

    def __getattr__(self, name: str) -> Callable[..., Instr]:
        if name not in _OPS:
            from difflib import get_close_matches

            hint = "".join(f"; did you mean '{each}'?" for each in get_close_matches(name, _OPS, 1))
            raise AttributeError(f"there is no op '{name}'{hint}")
        return partial(self._emit, _OPS[name])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_OPS]

    def constant(self, type: Type, value: Any) -> Constant:
        """From a number, which fills a vector, or from a sequence of the elements."""
        return _constant(self.shader.constants, type, value)

    def variable(self, mode: int, type: Type, name: str = "", **marks: int | bool) -> Variable:
        """A new variable, with decorations such as `Location=1, Flat=True`."""
        given = tuple(_decoration(kind, word) for kind, word in marks.items() if word is not False)
        if mode == _Mode.Function:
            variable = self.function.add_local(type, name)
        else:
            variable = self.shader.add_variable(type, mode, name)
        variable.decorations = given
        return variable

    def buffer(
        self, name: str, members: Mapping[str, Type], binding: int, set: int = 0
    ) -> Variable:
        """A new storage buffer, laid out as std430."""
        for other in self.shader.variables:
            place = (decoration_of(other, "DescriptorSet") or 0, decoration_of(other, "Binding"))
            if place == (set, binding):
                raise UsageError(f"set {set}, binding {binding} is taken")
        plain = StructType(name).define([Member(type, key) for key, type in members.items()])
        block = layouts.named("std430").decorate(plain)
        is_old = self.shader.version < VERSION_1_3
        block.decorations = (_decoration("BufferBlock" if is_old else "Block", True),)
        mode = _Mode.Uniform if is_old else _Mode.StorageBuffer
        return self.variable(mode, block, name, DescriptorSet=set, Binding=binding)

    def built_in(self, name: str, type: Type) -> Instr:
        """Load an input such as `"FragCoord"`. It is declared as `type`, unless it already is."""
        number = _number_of(spv.BuiltIn, name)
        for variable in self.shader.variables:
            if variable.mode == _Mode.Input and decoration_of(variable, "BuiltIn") == number:
                return self._emit(ops.LOAD, variable)
        variable = self.variable(_Mode.Input, type, name, BuiltIn=number)
        stages = {entry.model for entry in self.shader.entry_points}
        if type.scalar_kind == types.INT_KIND and stages == {spv.ExecutionModel.Fragment}:
            variable.decorations += (_decoration("Flat", True),)
        return self._emit(ops.LOAD, variable)

    @contextmanager
    def if_(self, condition: Value) -> Iterator[None]:
        """What is built in the `with` block runs only if the condition holds."""
        if not isinstance(condition, Value) or condition.type is not BOOL:
            raise UsageError("if_ takes one bool of the shader's, such as b.any(...) gives")
        branch = self._open().emit_if(condition)
        for arm in branch.blocks:
            arm.append(Exit(branch.merge, []))
        with self._inside(branch.then):
            yield

    @contextmanager
    def else_(self) -> Iterator[None]:
        branch = self._bare.block.last if self._bare.cursor is None else self._bare.cursor.prev
        if not isinstance(branch, If):
            raise UsageError("else_ must come straight after if_")
        with self._inside(branch.otherwise):
            yield

    @contextmanager
    def loop(self, count: Value | int) -> Iterator[Value]:
        """Repeat what is built in the `with` block. It gives the number of the trip, from 0."""
        count = count if isinstance(count, Value) else self.constant(I32, count)
        if count.type.kind != types.INT_KIND:
            raise UsageError("loop takes an integer")
        loop = self._open().emit_loop()
        trip = loop.header.add_param(count.type, self.constant(count.type, 0))
        inner = builder.Builder(self.function)
        inner.loc = self._bare.loc
        more = inner.at_end(loop.body).alu(ops.SLT if count.type.signed else ops.ULT, trip, count)
        inner.exit(loop.merge, [], more, when=False)
        inner.exit(loop.continue_target, [])
        following = inner.at_end(loop.continuing).alu(ops.IADD, trip, self.constant(count.type, 1))
        inner.exit(loop.header, [following])
        self._loops.append(loop)
        with self._inside(loop.body):
            yield trip
        self._loops.pop()

    def break_(self) -> None:
        """Leave the nearest `loop` of this builder's."""
        if not self._loops:
            raise UsageError("break_ must be inside loop")
        self._end_block(Exit(self._loops[-1].merge, []))

    @contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        outer = self._bare
        self._bare = builder.Builder(self.function).move_before(block.terminator)
        self._bare.loc, self._bare.flags = outer.loc, outer.flags
        try:
            yield
        finally:
            self._bare, self._has_ended = outer, False

    def _open(self) -> builder.Builder:
        cursor, last = self._bare.cursor, self._bare.block.last
        if self._has_ended or (cursor is None and last and last.op.terminates):
            raise UsageError("nothing can follow the end of a block")
        if cursor is not None and cursor.op is ops.REMOVED:
            raise UsageError("the instruction that this builder stands at has been removed")
        return self._bare

    def _end_block(self, terminator: Instr) -> Instr:
        bare = self._open()
        old = bare.cursor
        if old is not None and not old.op.terminates:
            raise UsageError(f"{terminator.op.name} ends a block, so it must go inside if_")
        bare.place(terminator)
        if old is not None:
            old.remove()
        self._has_ended = True
        return terminator

    def _emit(self, op: Op, *arguments: Any, type: Type | None = None, **named: Any) -> Instr:
        self._open()
        count = inference.INDEXED_OPS.get(op, len(arguments))
        given = [self._deref(op, each) for each in arguments[:count]]
        literals = tuple(_index(op, given[0], each) for each in arguments[count:])
        if named:
            if not op.traits & TEXTURE:
                raise UsageError(f"{op.name} takes no {', '.join(named)}")
            more, literals = _image_operands(named)
            given += more
        known = [each.type if isinstance(each, Value) else None for each in given]
        operands: list[Value] = []
        for index, each in enumerate(given):
            if not isinstance(each, Value):
                hint = inference.operand_type(op, index, known, literals, type)
                if op is ops.RETURN:
                    hint = self.function.type
                each = self.constant(_type_for(each, hint), each)
                known[index] = each.type
            operands.append(each)
        type = type or inference.result_type(op, operands, literals)
        if type is None:
            raise UsageError(f"the type of this {op.name} does not follow from its operands")
        # Not an instruction yet, so a refusal leaves no use behind.
        fault = type_error(Value(op, type, operands, literals, False))
        if fault is not None:
            raise UsageError(f"{op.name}: {fault}")
        if op.terminates:
            return self._end_block(Instr(op, type, operands, literals))
        return self._bare.emit(op, type, operands, literals)

    def _deref(self, op: Op, given: Any) -> Any:
        is_meant = isinstance(given, Variable) and op is not ops.DEREF_VAR
        return self._bare.deref(given) if is_meant else given


def decoration_of(subject: Value | Type | Member, name: str) -> int | None:
    """The number of a decoration such as `"Binding"`; True if it has none; None if it is absent."""
    found = decorations.find(subject.decorations, _number_of(spv.Decoration, name))
    return None if found is None else found.words[0] if found.words else True


def variable_of(deref: Value) -> Variable | None:
    """The variable that a deref is a part of, if its chain starts at one."""
    return derefs.variable_of(deref)


def _home_of(instr: Value) -> Function:
    if not isinstance(instr, Instr) or instr.block is DETACHED:
        raise UsageError("a builder goes beside an instruction that stands in a block")
    return instr.block.function


def _image_operands(named: Mapping[str, Any]) -> tuple[list[Any], tuple[int, ...]]:
    """The operands and literals that follow a texture op's own. `Grad` takes a list of two."""
    by_bit = {_number_of(spv.ImageOperands, name): value for name, value in named.items()}
    operands: list[Any] = []
    for bit, value in sorted(by_bit.items()):
        operands += value if bit == spv.ImageOperands.Grad else [] if value is True else [value]
    return operands, (sum(by_bit), *[HOLE] * len(operands))


def _number_of(namespace: type, name: str) -> int:
    if name not in numbers_of(namespace):
        raise UsageError(f"SPIR-V has no {namespace.__name__} {name!r}")
    return numbers_of(namespace)[name]


def _decoration(name: str, word: int | bool) -> Decoration:
    if word is not True and not (isinstance(word, numbers.Integral) and 0 <= word < 1 << 32):
        raise UsageError(f"{name} is True or an unsigned 32-bit number, not {word!r}")
    kind = _number_of(spv.Decoration, name)
    shape = tables.PARAMETERS["D"][kind]
    if shape not in ("", "l"):
        raise UsageError(f"the builder cannot give {name}, which takes more than a number")
    if (word is True) != (not shape):
        raise UsageError(f"{name} takes {'a number' if shape else 'True'}, not {word!r}")
    return Decoration(kind, (int(word),) if shape else ())


def _index(op: Op, parent: Any, index: Any) -> int:
    pointer = getattr(parent, "type", None)
    struct = pointer.pointee if isinstance(pointer, PointerType) else pointer
    if isinstance(index, str) and isinstance(struct, StructType):
        names = [member.name for member in struct.members]
        if index not in names:
            raise UsageError(f"the struct has no member {index!r}")
        return names.index(index)
    if not isinstance(index, numbers.Integral) or index < 0:
        raise UsageError(f"{op.name} takes indices that are Python numbers from 0 up")
    return int(index)


def _type_for(value: Any, hint: Type | None) -> Type:
    if isinstance(value, tuple | list) and value and (hint is None or hint.components == 1):
        return types.vector(_type_for(value[0], hint), len(value))
    if hint is not None:
        return hint
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return I32 if int(value) < 1 << 31 else U32
    return BOOL if isinstance(value, bool) else F32


def _constant(pool: ConstantPool, type: Type, value: Any) -> Constant:
    if isinstance(value, tuple | list):
        if not value or len(value) != type.length:
            raise UsageError(f"{value!r} should have {type.length or 'no'} elements")
        parts: list[Value] = [
            _constant(pool, type.element_type(index), each) for index, each in enumerate(value)
        ]
        return pool.composite(type, parts)
    kind = type.scalar_kind if type.components else 0
    if isinstance(value, bool):
        if kind == types.BOOL_KIND:
            return pool.splat(type, pool.boolean(value))
    elif kind == types.FLOAT_KIND and isinstance(value, numbers.Real):
        return pool.real(type, float(value))
    elif kind == types.INT_KIND and isinstance(value, numbers.Integral):
        if not -(1 << type.width - 1) <= int(value) < 1 << type.width:
            raise UsageError(f"{value} does not fit in {type.width} bits")
        return pool.integer(type, int(value))
    what = "an IR value" if isinstance(value, Value) else repr(value)
    raise UsageError(f"{what} is no constant of the type that is needed here")
