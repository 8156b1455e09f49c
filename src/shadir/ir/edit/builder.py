"""Makes instructions at a cursor."""

from __future__ import annotations

from shadir.ir import flags, ops, types
from shadir.ir.constants import ConstantPool
from shadir.ir.control import MERGE, Exit, If, Join, Loop, Switch, in_continuing, is_back_edge
from shadir.ir.debug import Location
from shadir.ir.derefs import pointer_type
from shadir.ir.floats import takes_fast_math_mode
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import ROUNDS, Op
from shadir.ir.shader import Function
from shadir.ir.types import VOID, Type
from shadir.ir.values import NO_LITERALS, Value, Variable


class Builder:
    """Inserts instructions in order at its cursor, which starts at the end of the function.

    New instructions take the source location of the one that the cursor was put next to. After
    `replacing` they also inherit its meaning: this is the one place that says which flags carry.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.constants: ConstantPool = function.shader.constants
        self.block = function.body
        self.cursor: Instr | None = None  # Instructions go ahead of this; None is the block's end.
        self.loc: Location | None = None
        self.flags = 0

    @classmethod
    def before(cls, instr: Instr) -> Builder:
        return cls(instr.block.function).move_before(instr)

    @classmethod
    def after(cls, instr: Instr) -> Builder:
        return cls(instr.block.function).move_after(instr)

    @classmethod
    def replacing(cls, instr: Instr) -> Builder:
        return cls(instr.block.function).move_to_replace(instr)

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

    def move_to_replace(self, instr: Instr) -> Builder:
        """Go ahead of an instruction, to build what will stand for it."""
        self.move_before(instr)
        self.flags = instr.flags
        return self

    def _move(self, block: Block, cursor: Instr | None, loc: Location | None) -> Builder:
        self.block, self.cursor, self.loc, self.flags = block, cursor, loc, 0
        return self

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

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Instr:
        return self.emit(ops.SELECT, if_true.type, [condition, if_true, if_false])

    def construct(self, *parts: Value, type: Type) -> Instr:
        return self.emit(ops.CONSTRUCT, type, list(parts))

    def extract(self, composite: Value, *path: int) -> Instr:
        return self.emit(ops.EXTRACT, types.type_at(composite.type, path), [composite], path)

    def insert(self, part: Value, composite: Value, *path: int) -> Instr:
        return self.emit(ops.INSERT, composite.type, [part, composite], path)

    def shuffle(self, first: Value, second: Value, *lanes: int) -> Instr:
        type = types.vector(first.type.scalar, len(lanes))
        return self.emit(ops.SHUFFLE, type, [first, second], lanes)

    def deref(self, variable: Variable) -> Instr:
        return self.emit(ops.DEREF_VAR, variable.type, [variable])

    def member(self, parent: Value, index: int) -> Instr:
        return self.emit(ops.DEREF_MEMBER, _child_type(parent, index), [parent], (index,))

    def element(self, parent: Value, index: Value) -> Instr:
        return self.emit(ops.DEREF_ELEMENT, _child_type(parent, 0), [parent, index])

    def wildcard(self, parent: Value) -> Instr:
        return self.emit(ops.DEREF_WILDCARD, _child_type(parent, 0), [parent])

    def child(self, parent: Value, index: int) -> Instr:
        """The member or the element with a constant index, as the parent's type asks."""
        if pointer_type(parent).pointee.kind == types.STRUCT_KIND:
            return self.member(parent, index)
        type = types.U32 if self.function.shader.is_kernel else types.I32
        return self.element(parent, self.constants.scalar(type, index))

    def load(self, deref: Value) -> Instr:
        return self.emit(ops.LOAD, pointer_type(deref).pointee, [deref])

    def store(self, deref: Value, value: Value) -> Instr:
        return self.emit(ops.STORE, VOID, [deref, value])

    def copy(self, target: Value, source: Value) -> Instr:
        return self.emit(ops.COPY, VOID, [target, source])

    def call(self, callee: Function, *args: Value) -> Instr:
        return self.emit(ops.CALL, callee.type, [callee, *args])

    def return_(self, value: Value | None = None) -> Instr:
        return self.emit(ops.RETURN, VOID, [] if value is None else [value])

    def unreachable(self) -> Instr:
        """End a block that flow never reaches the end of.

        In a continuing block every way must lead on to the back edge, even one that is never taken.
        """
        owner = self.block.parent
        if owner is not None and in_continuing(self.block):
            target = owner.merge
            if isinstance(owner, Loop) and self.block is owner.continuing:
                target = owner.header
            return self.exit(target, self.undefined_args(target))
        return self.emit(ops.UNREACHABLE, VOID, [])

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


def _child_type(parent: Value, index: int) -> Type:
    pointer = pointer_type(parent)
    return types.pointer(pointer.pointee.element_type(index), pointer.mode)
