"""The validator's rules for the code of one function."""

from __future__ import annotations

from shadir.grammar import tables
from shadir.ir import InvalidIR, ops, types
from shadir.ir.control import (
    CASE,
    CONTINUE,
    HEADER,
    MERGE,
    Case,
    Construct,
    Exit,
    If,
    Join,
    Loop,
    Param,
    Switch,
    is_back_edge,
    joins_of,
    may_exit,
)
from shadir.ir.derefs import is_step, pointer_type, wildcards
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.op import PASS_THROUGH, STRUCTURE
from shadir.ir.placement import TERMINATORS, may_be_code
from shadir.ir.shader import Function
from shadir.ir.typecheck import is_void_call, takes_anything, type_error
from shadir.ir.values import Value, Variable, holds_data


def require(holds: bool, value: Value, message: str) -> None:
    if not holds:
        raise InvalidIR(value, message)


class CodeValidator:
    """Walks a function in program order. `node` is None in unreachable code."""

    def __init__(
        self, function: Function, globals: set[Value], uses: dict[Value, list[Instr]]
    ) -> None:
        self.function = function
        self.globals = globals
        self.uses = uses
        self.locals: set[Value] = set(function.locals)
        self.defined: set[Value] = set()
        self.node: _DomTreeNode | None = _DomTreeNode(None)
        self.defined_at: dict[Value, _DomTreeNode] = {}
        self.predecessors: dict[Join, list[_DomTreeNode]] = {}
        self.exits: dict[Join, list[Exit]] = {}
        self.with_wildcards: set[Value] = set()

    def run(self) -> None:
        function, body = self.function, self.function.body
        require(len(self.locals) == len(function.locals), function, "a local is listed twice")
        require(body.body_of is function and body.parent is None, function, "its body is not its")
        self._params(function.params, None)
        self._define_all(function.params)
        if not function.is_imported:
            self._block(body, function, 0)

    def _block(self, block: Block, owner: Value, depth: int) -> None:
        previous: Instr | None = None
        instr = block.first
        while instr is not None:
            require(instr not in self.defined, instr, "it stands in two places")
            linked = instr.block is block and instr.prev is previous
            require(linked, instr, "its links do not match its place")
            last = instr.next is None
            require(last or not instr.op.terminates, instr, "a terminator must end its block")
            require(instr.op.terminates or not last, instr, "its block ends with no terminator")
            self._instruction(instr, depth)
            previous, instr = instr, instr.next
        require(previous is not None, owner, "a block is empty; it needs a terminator")
        require(block.last is previous, owner, "a block does not know its last instruction")

    def _instruction(self, instr: Instr, depth: int) -> None:
        require(instr.op is not ops.REMOVED, instr, "it was removed but is still linked")
        self._operands(instr)
        if isinstance(instr, Construct):
            require(depth < MAX_NESTING, instr, f"control flow may nest at most {MAX_NESTING} deep")
            self._construct(instr, depth + 1)
        elif isinstance(instr, Exit):
            self._exit(instr)
        else:
            require(not instr.op.traits & STRUCTURE, instr, "its op is not that of an instruction")
            error = type_error(instr)
            if error is not None:
                raise InvalidIR(instr, f"{instr.op.name}: {error}")
            if instr.op.traits & PASS_THROUGH:
                _check_pass_through(instr)
            elif instr.op is ops.RETURN:
                returned = instr.operands[0].type if instr.operands else types.VOID
                fits = returned is self.function.type
                require(fits, instr, "it does not give the function's type")
            elif instr.op is ops.COPY:
                self._copy(instr)
            elif instr.op is ops.DEREF_WILDCARD:
                self.with_wildcards.add(instr)
        self._define(instr)

    def _define(self, value: Value) -> None:
        self.defined.add(value)
        if self.node is not None:
            self.defined_at[value] = self.node

    def _define_all(self, params: list[Param]) -> None:
        for param in params:
            self._define(param)

    def _operands(self, user: Instr) -> None:
        for index, operand in enumerate(user.operands):
            if not holds_data(operand) or operand.type is types.VOID:
                fits = takes_anything(user.op, index) and not is_void_call(operand)
                require(fits, user, f"operand {index + 1} is a function, a type or void")
            if operand.tracked:
                self.uses.setdefault(operand, []).append(user)
                error = self._operand_error(user, operand)
                if error is not None:
                    raise InvalidIR(user, f"operand {index + 1} {error}")

    def _operand_error(self, user: Instr, operand: Value) -> str | None:
        if operand.op is ops.REMOVED:
            return "was removed"
        if isinstance(operand, Variable):
            if operand not in self.locals and operand not in self.globals:
                return "is a variable that neither the shader nor this function has"
            return None if user.op is ops.DEREF_VAR else "is a variable, not a deref of one"
        if isinstance(operand, Function):
            return None if operand in self.globals else "is a function that the shader lacks"
        if operand not in self.defined:
            return "is not defined before this in the function"
        if self.node is not None and not self.node.is_dominated_by(self.defined_at.get(operand)):
            return "does not dominate this use"
        if operand in self.with_wildcards and user.op is not ops.COPY:
            if not is_step(user):
                return "has a wildcard, which only a copy may use"
            self.with_wildcards.add(user)
        return None

    def _copy(self, instr: Instr) -> None:
        target, source = instr.operands[0], instr.operands[1]
        if target in self.with_wildcards or source in self.with_wildcards:
            matched = _wildcard_lengths(target) == _wildcard_lengths(source)
            require(matched, instr, "its wildcards do not match in pairs")

    def _exit(self, exit: Exit) -> None:
        target, args = exit.target, exit.operands
        if exit.op is ops.EXIT_IF:
            is_bool = len(args) > 0 and exit.condition.type is types.BOOL
            require(is_bool, exit, "its condition must be a boolean")
            args = exit.args
        require(target in self.exits, exit, "its target is not in a construct around it")
        require(may_exit(exit.block, target), exit, "SPIR-V does not allow this exit from here")
        if len(args) != len(target.params):
            raise InvalidIR(exit, f"it has {len(args)} arguments, not {len(target.params)}")
        for index, param in enumerate(target.params):
            if args[index].type is not param.type:
                raise InvalidIR(exit, f"argument {index + 1} is not of its parameter's type")
        if target.kind == HEADER:
            require(exit.op is ops.EXIT, exit, "a back edge has no condition")
        elif isinstance(target.owner, Loop) and exit.block is target.owner.continuing:
            in_place = exit.op is ops.EXIT_IF and is_back_edge(exit.next)
            require(in_place, exit, "a continuing block may break only just before its back edge")
        self.exits[target].append(exit)
        if self.node is not None:
            self.predecessors[target].append(self.node)
            self.node = _DomTreeNode(self.node)

    def _construct(self, construct: Construct, depth: int) -> None:
        _check_construct(construct)
        for block in construct.blocks:
            require(block.parent is construct, construct, "a block does not know its construct")
        joins = joins_of(construct)
        for join in joins:
            require(join.owner is construct, construct, "a join does not know its construct")
            self._params(join.params, join)
            self.exits[join], self.predecessors[join] = [], []
        before = self.node
        for block in construct.blocks:
            entry = block.entry
            if entry is not None and entry.kind == CONTINUE:
                self.node = _join_dominator(self.predecessors[entry])
            else:
                self.node = None if before is None else _DomTreeNode(before)
            if entry is not None:
                self._define_all(entry.params)
            self._block(block, construct, depth)
        self.node = _join_dominator(self.predecessors[construct.merge])
        self._define_all(construct.merge.params)
        for join in joins:
            found = self.exits.pop(join)
            listed = len(join.exits) == len(found) and set(join.exits) == set(found)
            require(listed, construct, "a join's list of exits is wrong")
        if isinstance(construct, Loop):
            last = construct.continuing.terminator
            require(is_back_edge(last), last, "a continuing block must end in its back edge")

    def _params(self, params: list[Param], join: Join | None) -> None:
        is_entered = join is not None and (join.kind == HEADER or join.kind == CASE)
        for index, param in enumerate(params):
            require(param.op is ops.PARAM, param, "it was removed but is still a parameter")
            require(param.join is join and param.index == index, param, "it is out of place")
            require(param.type is not types.VOID, param, "a parameter cannot be void")
            require(
                len(param.operands) == (1 if is_entered else 0),
                param,
                "parameters of loop headers and cases, and only they, have an initial value",
            )
            if is_entered:
                fits = param.operands[0].type is param.type
                require(fits, param, "its initial value is of another type")
                self._operands(param)


def _check_pass_through(instr: Instr) -> None:
    op = instr.op
    if not may_be_code(op):
        raise InvalidIR(instr, f"{op.name} cannot pass through inside a function")
    shape = None if op.extended_set else tables.INSTRUCTIONS.get(op.opcode)
    if shape is not None and not shape.startswith("T") and instr.type is not types.VOID:
        raise InvalidIR(instr, f"{op.name} has no result")
    ends_block = not op.extended_set and op.opcode in TERMINATORS
    if op.terminates != ends_block and (shape is not None or op.extended_set):
        raise InvalidIR(instr, f"{op.name} {'must' if ends_block else 'cannot'} end its block")


def _check_construct(construct: Construct) -> None:
    operands, blocks = construct.operands, construct.blocks
    require(construct.merge.kind == MERGE, construct, "its merge is of another kind")
    if isinstance(construct, Switch):
        is_integer = len(operands) == 1 and operands[0].type.kind == types.INT_KIND
        require(is_integer, construct, "its selector must be an integer")
        _check_cases(construct)
        return
    require(len(blocks) == 2, construct, "it must hold two blocks")
    if isinstance(construct, If):
        is_bool = len(operands) == 1 and operands[0].type is types.BOOL
        require(is_bool, construct, "its condition must be a boolean")
        entered = blocks[0].entry is None and blocks[1].entry is None
    else:
        assert isinstance(construct, Loop)
        header, continue_target = construct.header, construct.continue_target
        entered = blocks[0].entry is header and blocks[1].entry is continue_target
    require(entered, construct, "a block has the wrong entry")


def _check_cases(switch: Switch) -> None:
    values: list[int] = []
    defaults = 0
    for case in switch.blocks:
        if not isinstance(case, Case) or case.entry is not case.join:
            raise InvalidIR(switch, "a block is not a case")
        require(case.is_default or len(case.values) > 0, switch, "a case has no value")
        values += case.values
        defaults += case.is_default
    require(defaults == 1, switch, "it must have exactly one default")
    require(len(set(values)) == len(values), switch, "two cases have the same value")
    for value in values:
        require(value >> switch.selector.type.width == 0, switch, "a case value is out of range")


def _wildcard_lengths(deref: Value) -> list[tuple[int, Value | None]]:
    lengths: list[tuple[int, Value | None]] = []
    for step in wildcards(deref):
        whole = pointer_type(step.operands[0]).pointee
        spec_length = whole.spec_length if isinstance(whole, types.ArrayType) else None
        lengths.append((whole.length, spec_length))
    return lengths


class _DomTreeNode:
    """A basic block in the validator's own dominator tree.

    `skip` leads further up by a skew-binary stride, so any ancestor is a few steps away.
    """

    def __init__(self, parent: _DomTreeNode | None) -> None:
        self.parent: _DomTreeNode = self if parent is None else parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.skip: _DomTreeNode = self.parent
        if parent is not None:
            far = parent.skip
            if parent.depth - far.depth == far.depth - far.skip.depth:
                self.skip = far.skip

    def ancestor(self, depth: int) -> _DomTreeNode:
        node = self
        while node.depth > depth:
            node = node.skip if node.skip.depth >= depth else node.parent
        return node

    def is_dominated_by(self, other: _DomTreeNode | None) -> bool:
        return other is not None and self.ancestor(other.depth) is other


def _join_dominator(predecessors: list[_DomTreeNode]) -> _DomTreeNode | None:
    """The node after a join, or None if it has no reachable predecessor."""
    if not predecessors:
        return None
    common = predecessors[0]
    for node in predecessors:
        while not node.is_dominated_by(common):
            common = common.parent
    return _DomTreeNode(common)
