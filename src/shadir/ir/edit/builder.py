"""The builder, which adds instructions at a cursor. docs/writing-a-pass.md describes it.

Counterparts: NIR's `nir_builder` and LLVM's `IRBuilder`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from shadir.errors import UsageError
from shadir.ir import flags, inference, ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.control import MERGE, Exit, If, Join, Loop, Switch, in_continuing, is_back_edge
from shadir.ir.debug import Location
from shadir.ir.derefs import pointer_type
from shadir.ir.floats import takes_fast_math_mode
from shadir.ir.instructions import DETACHED, Block, Instr
from shadir.ir.op import ROUNDS, Op
from shadir.ir.shader import Function
from shadir.ir.typecheck import type_error
from shadir.ir.types import VOID, Type
from shadir.ir.values import NO_LITERALS, Constant, Value, Variable


class Builder:
    """Adds instructions, one after another, at a place in a function.

    Each op is a method, under its name in the text form: `b.fmul(x, 2.0)`. A number or a tuple
    stands for a constant, and a variable for its deref. `type=` gives a result type that does not
    follow from the operands. These methods check the instruction at once; `emit` checks nothing.

    New instructions take the source location of the one that the cursor was put next to.
    """

    def __init__(self, function: Function) -> None:
        """At the start of a function."""
        self.function, self.shader = function, function.shader
        self.constants: ConstantPool = function.shader.constants
        self.block = function.body
        # Instructions go ahead of this; None is the block's end.
        self.cursor: Instr | None = function.body.first
        self.loc: Location | None = None
        self.flags = 0  # Those of the instruction that is being replaced.
        self._loop: Loop | None = None

    @classmethod
    def before(cls, instr: Any) -> Builder:
        return Builder(_function_of(instr)).move_before(instr)

    @classmethod
    def after(cls, instr: Any) -> Builder:
        return Builder(_function_of(instr)).move_after(instr)

    @classmethod
    def replacing(cls, instr: Any) -> Builder:
        """As `before`, and what it makes is as precise, relaxed and non-uniform as `instr`."""
        return Builder(_function_of(instr)).move_to_replace(instr)

    @classmethod
    def compute_shader(cls, local_size: Sequence[int] = (1, 1, 1)) -> Builder:
        """In the empty `main` of a new shader."""
        from shadir.ir.edit import declarations

        main = declarations.compute_entry_point(local_size)
        return Builder.before(Builder(main).return_())

    # Moving the cursor.

    def at_end(self, block: Block) -> Builder:
        return self._move(block, None, self.loc)

    def at_start(self, block: Block) -> Builder:
        return self._move(block, block.first, None if block.first is None else block.first.loc)

    def move_before(self, instr: Instr) -> Builder:
        """Go ahead of an instruction. A loop's last break and its back edge count as one."""
        previous = instr.prev
        if isinstance(previous, Exit) and previous.target.kind == MERGE and is_back_edge(instr):
            instr = previous
        return self._move(instr.block, instr, instr.loc)

    def move_after(self, instr: Instr) -> Builder:
        return self._move(instr.block, instr.next, instr.loc)

    def move_to_join(self, join: Join) -> Builder:
        """Go to the first place that sees a join's block arguments."""
        for block in join.owner.blocks:
            if block.entry is join:
                return self.at_start(block)
        return self.move_after(join.owner)

    def move_to_replace(self, instr: Instr) -> Builder:
        """Go ahead of an instruction, to build what will stand for it."""
        self.move_before(instr)
        self.flags = instr.flags
        return self

    def _move(self, block: Block, cursor: Instr | None, loc: Location | None) -> Builder:
        self.block, self.cursor, self.loc, self.flags = block, cursor, loc, 0
        return self

    # Ops by name, checked.

    def __getattr__(self, name: str) -> Callable[..., Instr]:
        from shadir.ir.edit import arguments

        return partial(self.build, arguments.op_for_method(name))

    def __dir__(self) -> list[str]:
        from shadir.ir.edit import arguments

        return sorted({*object.__dir__(self), *arguments.OP_METHODS})

    def build(self, op: Op, /, *given: Any, type: Type | None = None, **named: Any) -> Instr:
        """What `b.fmul(...)` calls, for a caller that has the op in a variable."""
        count = inference.INDEXED_OPS.get(op, len(given))
        if not named:
            return self._check(op, type, list(given[:count]), given[count:])
        from shadir.ir.edit import arguments

        more, mask = arguments.image_operands(op, named)
        return self._check(op, type, [*given, *more], mask)

    def _check(
        self, op: Op, type: Type | None, given: list[Any], literals: tuple[Any, ...]
    ) -> Instr:
        self._require_open()
        operands: list[Value] = given
        is_converted = _are_indices(literals)
        for index, each in enumerate(given):
            if isinstance(each, Variable) and op is not ops.DEREF_VAR:
                given[index] = self.deref(each)
            is_converted = is_converted and isinstance(each, Value)
        if not is_converted:
            from shadir.ir.edit import arguments

            if op in inference.INDEXED_OPS:
                literals = tuple([arguments.index_for(op, given[0], each) for each in literals])
            operands = arguments.with_constants(self.function, op, given, literals, type)
        if type is None:
            type = inference.result_type(op, operands, literals)
        if type is None:
            raise UsageError(f"the type of this {op.name} does not follow from its operands")
        # Not an instruction yet, so a refusal leaves no use behind.
        fault = type_error(Value(op, type, operands, literals, False))
        if fault is not None:
            raise UsageError(f"{op.name}: {fault}")
        if op.terminates:
            return self._end_block(Instr(op, type, operands, literals))
        return self.emit(op, type, operands, literals)

    def _require_open(self) -> None:
        cursor, last = self.cursor, self.block.last
        if cursor is None and last is not None and last.op.terminates:
            raise UsageError("nothing can follow the end of a block")
        if cursor is not None and cursor.op is ops.REMOVED:
            raise UsageError("the instruction that this builder stands at has been removed")

    def _end_block(self, terminator: Instr) -> Instr:
        """It takes the place of a terminator at the cursor."""
        self._require_open()
        old = self.cursor
        if old is not None and not old.op.terminates:
            raise UsageError(f"{terminator.op.name} ends a block, so it must go inside if_")
        self.place(terminator)
        if old is not None:
            old.remove()
            self.cursor = None
        return terminator

    # The ops that `-O` builds most are spelt out, which spares it the lookup.

    def load(self, deref: object, *, type: Type | None = None) -> Instr:
        return self._check(ops.LOAD, type, [deref], NO_LITERALS)

    def store(self, deref: object, value: object) -> Instr:
        return self._check(ops.STORE, VOID, [deref, value], NO_LITERALS)

    def copy(self, target: object, source: object) -> Instr:
        return self._check(ops.COPY, VOID, [target, source], NO_LITERALS)

    def member(self, parent: object, member: object, *, type: Type | None = None) -> Instr:
        return self._check(ops.DEREF_MEMBER, type, [parent], (member,))

    def element(self, parent: object, index: object, *, type: Type | None = None) -> Instr:
        return self._check(ops.DEREF_ELEMENT, type, [parent, index], NO_LITERALS)

    def wildcard(self, parent: object, *, type: Type | None = None) -> Instr:
        return self._check(ops.DEREF_WILDCARD, type, [parent], NO_LITERALS)

    def select(self, condition: object, a: object, b: object, *, type: Type | None = None) -> Instr:
        return self._check(ops.SELECT, type, [condition, a, b], NO_LITERALS)

    def construct(self, *parts: object, type: Type | None = None) -> Instr:
        return self._check(ops.CONSTRUCT, type, list(parts), NO_LITERALS)

    def extract(self, whole: object, *path: object, type: Type | None = None) -> Instr:
        return self._check(ops.EXTRACT, type, [whole], path)

    def insert(self, part: object, whole: object, *path: object, type: Type | None = None) -> Instr:
        return self._check(ops.INSERT, type, [part, whole], path)

    def shuffle(self, a: object, b: object, *picks: object, type: Type | None = None) -> Instr:
        return self._check(ops.SHUFFLE, type, [a, b], picks)

    def call(self, *operands: object, type: Type | None = None) -> Instr:
        return self._check(ops.CALL, type, list(operands), NO_LITERALS)

    def return_(self, value: object = None) -> Instr:
        return self._check(ops.RETURN, VOID, [] if value is None else [value], NO_LITERALS)

    def unreachable(self) -> Instr:
        """End a block that flow never reaches the end of.

        In a continuing block every way must lead on to the back edge, even one that is never taken.
        """
        owner = self.block.parent
        if owner is not None and in_continuing(self.block):
            target = owner.merge
            if isinstance(owner, Loop) and self.block is owner.continuing:
                target = owner.header
            return self._end_block(Exit(target, self.undefined_args(target)))
        return self._end_block(Instr(ops.UNREACHABLE, VOID, []))

    def child(self, parent: Value, index: int) -> Instr:
        """The member or the element with a constant index, as the parent's type asks."""
        if pointer_type(parent).pointee.kind == types.STRUCT_KIND:
            return self.member(parent, index)
        type = types.U32 if self.function.shader.is_kernel else types.I32
        return self.element(parent, self.constants.scalar(type, index))

    # Constants and variables.

    def constant(self, type: Type, value: Any) -> Constant:
        """From a number, which fills a vector, or from a sequence of the elements."""
        from shadir.ir.edit import arguments

        return arguments.constant_for(self.constants, type, value)

    def variable(self, mode: int, type: Type, name: str = "", **decorations: Any) -> Variable:
        """A new variable, with decorations such as `Location=1, Flat=True`."""
        from shadir.ir.edit import declarations

        return declarations.variable(self.function, mode, type, name, **decorations)

    def buffer(
        self, name: str, members: Mapping[str, Type], binding: Any, set: Any = 0
    ) -> Variable:
        """A new storage buffer, laid out as std430."""
        from shadir.ir.edit import declarations

        return declarations.buffer(self.function, name, members, binding, set)

    def built_in(self, name: str, type: Type) -> Instr:
        """Load an input such as `"FragCoord"`. It is declared as `type`, unless it already is."""
        from shadir.ir.edit import declarations

        return self.load(declarations.built_in_input(self.function, name, type))

    # Structured control flow, as `with` blocks.

    @contextmanager
    def if_(self, condition: object) -> Iterator[None]:
        """What is built in the `with` block runs only if the condition holds."""
        if not isinstance(condition, Value) or condition.type is not types.BOOL:
            raise UsageError("if_ takes one bool of the shader's, such as b.any(...) gives")
        self._require_open()
        branch = self.emit_if(condition)
        for arm in branch.blocks:
            arm.append(Exit(branch.merge, []))
        with self._inside(branch.then, self._loop):
            yield

    @contextmanager
    def else_(self) -> Iterator[None]:
        branch = self.block.last if self.cursor is None else self.cursor.prev
        if not isinstance(branch, If):
            raise UsageError("else_ must come straight after if_")
        with self._inside(branch.otherwise, self._loop):
            yield

    @contextmanager
    def loop(self, count: object) -> Iterator[Value]:
        """Repeat what is built in the `with` block. It gives the induction variable, from 0."""
        bound = count if isinstance(count, Value) else self.constant(types.I32, count)
        type = bound.type
        if type.kind != types.INT_KIND:
            raise UsageError("loop takes an integer")
        self._require_open()
        loop, inner = self.emit_loop(), Builder(self.function)
        index = loop.header.add_param(type, self.constants.integer(type, 0))
        inner.loc = self.loc
        more = inner.at_end(loop.body).alu(ops.SLT if type.signed else ops.ULT, index, bound)
        inner.exit(loop.merge, [], more, when=False)
        inner.exit(loop.continue_target, [])
        one = self.constants.integer(type, 1)
        inner.at_end(loop.continuing).exit(loop.header, [inner.alu(ops.IADD, index, one)])
        with self._inside(loop.body, loop):
            yield index

    def break_(self) -> None:
        """Leave the nearest `loop` of this builder's."""
        if self._loop is None:
            raise UsageError("break_ must be inside loop")
        self._end_block(Exit(self._loop.merge, []))

    @contextmanager
    def _inside(self, block: Block, loop: Loop | None) -> Iterator[None]:
        outer = self.block, self.cursor, self._loop
        self.block, self.cursor, self._loop = block, block.terminator, loop
        try:
            yield
        finally:
            self.block, self.cursor, self._loop = outer

    # Unchecked, for lowered and pass-through ops, and for IR that is not yet whole.

    def place(self, instr: Instr) -> Instr:
        instr.loc = self.loc
        if self.cursor is not None:
            instr.position = self.cursor.position
        self.block.insert(instr, self.cursor)
        return instr

    def emit(
        self, op: Op, type: Type, operands: list[Value], literals: tuple[int, ...] = NO_LITERALS
    ) -> Instr:
        instr = Instr(op, type, operands, literals)
        if self.flags:
            instr.flags |= self._inherited(instr)
        return self.place(instr)

    def _inherited(self, instr: Instr) -> int:
        """The one place that says which flags carry over to a replacement."""
        # Promises about wrapping and bounds were made for the old operation alone.
        op, type = instr.op, instr.type
        if op is ops.DEREF_VAR or type is VOID:
            return 0
        carried = flags.NON_UNIFORM if op.is_deref else flags.NON_UNIFORM | flags.INVARIANT
        if type.width == 32:
            carried |= flags.RELAXED
        if op.traits & ROUNDS:
            carried |= flags.EXACT
        if self.flags & flags.HAS_FAST_MATH and takes_fast_math_mode(self.function.shader, instr):
            carried |= flags.FAST_MATH
        return self.flags & carried

    def alu(self, op: Op, *operands: Value) -> Instr:
        """A componentwise op that gives its first operand's type, or booleans to match it."""
        type = operands[0].type
        if op.result_kind == types.BOOL_KIND:
            type = types.vector(types.BOOL, type.components)
        return self.emit(op, type, list(operands))

    def convert(self, op: Op, value: Value, type: Type) -> Value:
        """A value as another type, by a conversion such as `bitcast` if it needs one."""
        return value if value.type is type else self.emit(op, type, [value])

    def deref(self, variable: Variable) -> Instr:
        return self.emit(ops.DEREF_VAR, variable.type, [variable])

    def exit(
        self, target: Join, args: list[Value], condition: Value | None = None, when: bool = True
    ) -> Exit:
        exit = Exit(target, args, condition, when)
        self.place(exit)
        return exit

    def undefined_args(self, join: Join) -> list[Value]:
        return [self.constants.undef(param.type) for param in join.params]

    def emit_if(self, condition: Value) -> If:
        """An `if` with empty arms. As with `loop` and `switch`, the cursor stays outside it."""
        construct = If(condition)
        self.place(construct)
        return construct

    def emit_loop(self) -> Loop:
        construct = Loop()
        self.place(construct)
        return construct

    def emit_switch(self, selector: Value) -> Switch:
        construct = Switch(selector)
        self.place(construct)
        return construct


def _function_of(instr: object) -> Function:
    if not isinstance(instr, Instr) or instr.block is DETACHED:
        raise UsageError("a builder goes beside an instruction that stands in a block")
    return instr.block.function


def _are_indices(literals: tuple[Any, ...]) -> bool:
    return all(type(each) is int and each >= 0 for each in literals)
