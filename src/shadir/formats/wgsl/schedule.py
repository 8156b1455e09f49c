"""Decides which values are printed inside their users, and where the others are declared.

A value with one use in its own block nests in that use, unless a read would then pass a write. One
that only names something (a deref, a handle, a swizzle, a uniform) is spelt out at every use. Any
other becomes a `let`. SSA lets a value be used wherever its definition dominates, which may be past
the closing brace; such a value becomes a `var`, declared ahead of the construct.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl import memory, textures
from shadir.formats.wgsl.composites import runs_of
from shadir.ir import ops, types
from shadir.ir.control import CONTINUE, Construct, Exit, If, Loop, Param, joins_of
from shadir.ir.edit.control import lone_exit
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import READS, READS_OTHER_LANES, TEXTURE
from shadir.ir.shader import Function
from shadir.ir.values import Value

# About what fits on a line, and far below the depth at which a parser gives up.
_LARGEST_TREE: Final = 12
_LARGEST_REPEATED: Final = 3


class _Use:
    """What is known of the places where a value's text or name is printed."""

    def __init__(self, instr: Instr, epoch: int, position: int) -> None:
        self.instr = instr
        self.position = position
        # The positions of the statements that print it.
        self.printed_at: list[int] = []
        self.count = 0
        # Writes, calls and branches that come before its definition, and then before its text.
        self.epoch = self.epoch_of_use = epoch
        # The innermost block that holds every use.
        self.scope: Block | None = None
        self.user: Instr = instr
        # Whether it would be evaluated under a condition, as on the right of `&&`.
        self.is_guarded = False
        self.is_repeatable = False
        self.size = 1


class Schedule:
    def __init__(
        self, function: Function, pure_functions: set[Value], read_only: set[Value]
    ) -> None:
        self._pure_functions = pure_functions
        self._read_only = read_only
        self._uses: dict[Value, _Use] = {}
        self._depths: dict[Block, int] = {function.body: 0}
        self.nested: set[Value] = set()
        # The values whose `var` stands ahead of a construct that they lie in.
        self.hoisted: dict[Instr, list[Instr]] = {}
        instructions = function.instructions()
        self._number(instructions)
        for instr in reversed(instructions):
            self._count_uses(instr)
        for instr in instructions:
            self._limit_size(instr)
        for use in self._uses.values():
            use.scope = None
        for instr in reversed(instructions):
            self._place(instr)
        for use in self._uses.values():
            if use.instr not in self.nested:
                self._hoist(use)

    def is_used(self, value: Value) -> bool:
        return self._uses[value].count > 0

    def position(self, instr: Instr) -> int:
        """It grows along the text."""
        return self._uses[instr].position

    def position_after(self, construct: Construct) -> int:
        assert construct.next is not None
        return self.position(construct.next)

    def positions_of_uses(self, value: Value) -> list[int]:
        return self._uses[value].printed_at

    def stays_in(self, value: Value, loop: Loop) -> bool:
        """Whether nothing after a loop prints the name of a value."""
        scope = self._uses[value].scope
        return scope is None or self._common(scope, loop.body) is loop.body

    def leaves(self, value: Value, found: list[Value]) -> list[Value]:
        """Append the values whose names are in its text, and any loads there that may vary."""
        if value not in self.nested or (value.op.traits & READS and not self._is_pure(value)):
            found.append(value)
        if value in self.nested:
            for operand in value.operands:
                self.leaves(operand, found)
        return found

    def _is_pure(self, instr: Value) -> bool:
        if instr.op is ops.LOAD:
            return memory.never_changes(instr.operands[0], self._read_only)
        return instr.operands[0] in self._pure_functions if instr.op is ops.CALL else instr.op.pure

    def _number(self, instructions: list[Instr]) -> None:
        epoch = 0
        for instr in instructions:
            use = self._uses[instr] = _Use(instr, epoch, len(self._uses))
            if isinstance(instr, Construct):
                for block in instr.blocks:
                    self._depths[block] = self._depths[_outer(block) or block] + 1
                for join in joins_of(instr):
                    for param in join.params:
                        self._uses[param] = _Use(param, epoch, use.position)
            if instr.removable or self._is_pure(instr):
                use.is_repeatable = self._is_repeatable(use)
            elif not (isinstance(instr, Exit) and _is_straight_continue(instr)):
                epoch += 1

    def _is_repeatable(self, use: _Use) -> bool:
        instr = use.instr
        op = instr.op
        if op.is_deref or instr.type.kind & (types.HANDLE_KINDS | types.POINTER_KIND):
            use.size = 0
            return True
        if instr.name:
            return False
        if op is ops.LOAD:
            return self._is_pure(instr) and _has_constant_path(instr.operands[0])
        if op is not ops.EXTRACT and (op is not ops.SHUFFLE or len(runs_of(instr)) > 1):
            return False
        whole = self._uses.get(_printed_operands(instr)[0])
        use.size = 1 + (whole.size if whole is not None and whole.is_repeatable else 0)
        return use.size <= _LARGEST_REPEATED

    def _count_uses(self, instr: Instr) -> None:
        use = self._uses[instr]
        if use.count == 0 and (instr.removable or instr.op.is_non_semantic):
            return
        for operand in _printed_operands(instr):
            inner = self._uses.get(operand)
            if inner is not None:
                inner.count += use.count if use.is_repeatable else 1
                inner.user = use.user if use.is_repeatable else instr

    def _limit_size(self, instr: Instr) -> None:
        """Nest what its number of uses allows, from the leaves up, until a tree is too large."""
        use = self._uses[instr]
        if not use.is_repeatable and (use.count != 1 or not self._may_nest(use)):
            return
        use.size = 0 if use.is_repeatable else 1
        for operand in _printed_operands(instr):
            if operand in self.nested:
                use.size += self._uses[operand].size
        if use.is_repeatable or use.size < _LARGEST_TREE or _is_sole_root(use):
            self.nested.add(instr)

    def _may_nest(self, use: _Use) -> bool:
        instr, user = use.instr, use.user
        # A `mov` is how a pass asks for a value that is no constant expression.
        if instr.op is ops.MOV or is_update(instr):
            return False
        if instr.name and not isinstance(user, Exit):
            return False
        is_movable = instr.removable or self._is_pure(instr)
        return is_movable and _home(instr.block) is _home(_statement_of(user).block)

    def _place(self, instr: Instr) -> None:
        """From the roots down: keep reads in their epochs, and find the scope of each use."""
        use = self._uses[instr]
        if use.count == 0 and (instr.removable or instr.op.is_non_semantic):
            return
        if not use.is_repeatable and not self._is_pure(instr):
            needs_all_lanes = instr.op.traits & READS_OTHER_LANES != 0
            if use.epoch != use.epoch_of_use or (needs_all_lanes and use.is_guarded):
                self.nested.discard(instr)
        is_nested = instr in self.nested
        statement = _statement_of(instr)
        scope = use.scope if is_nested and use.scope is not None else statement.block
        epoch = use.epoch_of_use if is_nested else self._uses[statement].epoch
        positions = use.printed_at if is_nested else [self.position(statement)]
        is_guarded = (is_nested and use.is_guarded) or _guards_operands(instr)
        for operand in _printed_operands(instr):
            inner = self._uses.get(operand)
            if inner is not None:
                inner.scope = scope if inner.scope is None else self._common(inner.scope, scope)
                inner.epoch_of_use, inner.is_guarded = epoch, is_guarded
                inner.printed_at += positions

    def _hoist(self, use: _Use) -> None:
        instr = use.instr
        ahead_of = instr.join.owner if isinstance(instr, Param) and instr.join else instr
        if use.scope is None:
            return
        scope, start = self._common(use.scope, ahead_of.block), ahead_of
        # The arguments of a continuing block are otherwise declared in the loop's body.
        if isinstance(instr, Param) and instr.join and instr.join.kind == CONTINUE:
            body = instr.join.owner.blocks[0]
            start = start if self._common(use.scope, body) is body else instr
        while ahead_of.block is not scope and ahead_of.block.parent is not None:
            if _outer(ahead_of.block) is scope and _is_continuing(ahead_of.block):
                scope = ahead_of.block.parent.block
            ahead_of = ahead_of.block.parent
        if ahead_of is not start:
            self.hoisted.setdefault(ahead_of, []).append(instr)

    def _common(self, a: Block, b: Block) -> Block:
        while a is not b:
            if self._depths[a] < self._depths[b]:
                a, b = b, a
            a = _outer(a) or b
        return a


def is_update(instr: Value) -> bool:
    """Whether it is printed as a copy, and then an assignment to a part of the copy."""
    return instr.op is ops.INSERT_DYNAMIC or (instr.op is ops.INSERT and not instr.type.components)


def is_straight(loop: Loop) -> bool:
    """Whether only the end of the body continues, so that the two blocks can be printed as one."""
    target = loop.continue_target
    return len(target.exits) == 1 and target.exits[0] is loop.body.last and not target.params


def bypass_of(branch: If) -> Exit | None:
    """An arm that only yields. Its arguments can be the initial values of the results."""
    for arm in (branch.otherwise, branch.then):
        exit = lone_exit(arm)
        if exit is not None and exit.target is branch.merge:
            return exit
    return None


def _statement_of(instr: Instr) -> Instr:
    """Where its operands are printed."""
    parent = instr.block.parent
    if instr.op is ops.EXIT and isinstance(parent, If) and bypass_of(parent) is instr:
        return parent
    return instr


def _printed_operands(instr: Instr) -> list[Value]:
    """Each as often as its text is printed."""
    op, operands = instr.op, instr.operands
    if op is ops.SHUFFLE or (op is ops.INSERT and instr.type.components):
        return [run.source for run in runs_of(instr)]
    if op is ops.CONSTRUCT and instr.type.components == len(operands):
        return operands[:1] if all(each is operands[0] for each in operands) else operands
    if op is ops.MODF or op is ops.FREXP or op is ops.GROUP_ALL_EQUAL:
        return operands * 2
    if isinstance(instr, Loop):
        return [param.operands[0] for param in instr.header.params]
    return textures.printed_operands(instr) if op.traits & TEXTURE else operands


def _guards_operands(instr: Instr) -> bool:
    op = instr.op
    if op is ops.EXIT_IF:
        return len(instr.operands) > 1
    return instr.type is types.BOOL and (op is ops.SELECT or op is ops.AND or op is ops.OR)


def _is_sole_root(use: _Use) -> bool:
    """Whether to name it would only add a line, since its user is a statement of its own."""
    return use.user.type is types.VOID


def _has_constant_path(deref: Value) -> bool:
    while deref.op.is_deref:
        if deref.op is ops.DEREF_ELEMENT and deref.operands[1].tracked:
            return False
        deref = deref.operands[0]
    return True


def _is_straight_continue(exit: Exit) -> bool:
    owner = exit.target.owner
    return exit.target.kind == CONTINUE and isinstance(owner, Loop) and is_straight(owner)


def _is_continuing(block: Block) -> bool:
    return block.entry is not None and block.entry.kind == CONTINUE


def _outer(block: Block) -> Block | None:
    """The block whose names it sees. A continuing block sees those of the loop's body."""
    parent = block.parent
    if parent is None:
        return None
    return parent.blocks[0] if _is_continuing(block) else parent.block


def _home(block: Block) -> Block:
    parent = block.parent
    return parent.body if isinstance(parent, Loop) and is_straight(parent) else block
