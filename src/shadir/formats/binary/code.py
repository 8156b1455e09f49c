"""Reads the body of a function. What it cannot get wrong by construction, the validator checks."""

from __future__ import annotations

from shadir.formats.binary.cursor import Cursor
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import CASE, HEADER, Construct, Exit, If, Join, Loop, Switch, joins_of
from shadir.ir.debug import Note
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.op import PASS_THROUGH, STRUCTURE, Op
from shadir.ir.shader import Function
from shadir.ir.types import VOID
from shadir.ir.values import Value, Variable, pin_functions


class BodyReader:
    def __init__(self, cursor: Cursor, function: Function) -> None:
        self._cursor = cursor
        self._function = function
        self._joins: list[Join] = []

    def read(self) -> None:
        cursor, function = self._cursor, self._function
        globals = len(cursor.values)
        for _ in range(cursor.count()):
            self._define(function.add_param(cursor.type()))
        for _ in range(cursor.count()):
            variable = Variable(VOID, spv.StorageClass.Function)
            cursor.variable(variable)
            function.locals.append(variable)
            cursor.values.append(variable)
        self._block(function.body, 0)
        for _ in range(cursor.count()):
            self._note()
        del cursor.values[globals:]

    def _define(self, value: Value) -> None:
        self._cursor.attributes(value)
        self._cursor.values.append(value)

    def _block(self, block: Block, depth: int) -> None:
        cursor = self._cursor
        for _ in range(cursor.count()):
            op, operands = cursor.op(), cursor.value_list()
            if op.traits & STRUCTURE:
                instr = self._structure(op, operands, depth)
            else:
                type, literals = cursor.type(), cursor.literals()
                if literals or op.traits & PASS_THROUGH:
                    cursor.check_arguments(op, len(operands), literals)
                if op.traits & PASS_THROUGH:
                    pin_functions(operands)
                instr = Instr(op, type, operands, literals)
            block.append(instr)
            self._define(instr)

    def _structure(self, op: Op, operands: list[Value], depth: int) -> Instr:
        if op is ops.EXIT or (op is ops.EXIT_IF and operands):
            number = self._cursor.number()
            condition = operands.pop() if op is ops.EXIT_IF else None
            return Exit(self._joins[number >> 1], operands, condition, number & 1 == 1)
        construct: Construct
        if op is ops.IF and len(operands) == 1:
            construct = If(operands[0])
        elif op is ops.SWITCH and len(operands) == 1:
            construct = Switch(operands[0])
        elif op is ops.LOOP and not operands:
            construct = Loop()
        else:
            raise self._cursor.error(f"{op.name} with {len(operands)} operands is no instruction")
        if depth == MAX_NESTING:
            raise self._cursor.error(f"control flow may nest at most {MAX_NESTING} deep")
        self._fill(construct, depth + 1)
        return construct

    def _fill(self, construct: Construct, depth: int) -> None:
        cursor = self._cursor
        construct.literals = cursor.words()
        if isinstance(construct, Switch):
            for _ in range(cursor.count()):
                is_default = cursor.number() != 0
                construct.add_case([cursor.number() for _ in range(cursor.count())], is_default)
        for join in joins_of(construct):
            self._joins.append(join)
            is_entered = join.kind == HEADER or join.kind == CASE
            for _ in range(cursor.count()):
                self._define(join.add_param(cursor.type(), cursor.value() if is_entered else None))
        for block in construct.blocks:
            self._block(block, depth)

    def _note(self) -> None:
        cursor = self._cursor
        instr, op, operands = cursor.value(), cursor.op(), cursor.value_list()
        place = cursor.number()
        if not isinstance(instr, Instr) or instr.op is ops.PARAM:
            raise cursor.error("a note stands beside something that is no instruction")
        if not op.extended_set or op.extended_set != self._function.shader.debug_set:
            raise cursor.error("a note is not of the shader's debug set")
        if len(operands) < 3:
            raise cursor.error("a note needs three operands")
        instr.add_note(Note(op, operands, cursor.locations[place - 1] if place else None))
