"""Structured control flow: a tree of `if`, `loop` and `switch`.

An `Exit` is an edge to a `Join`. It passes a value for each `Param` there: the block arguments that
take the place of phis, as in MLIR and Cranelift.

    if c { ... } else { ... }            each arm may exit to: merge
    loop { body } continuing { ... }     body: continue target, merge; continuing: header, merge
    switch s { case ... case ... }       each case: the next case, merge

These are the exits that SPIR-V allows, and `may_exit` knows them. A block may leave the construct
that holds it directly. Through ifs it may also break from the nearest switch, and through ifs and
switches it may break from or continue the nearest loop. A continuing block ends in the only exit to
the header, and can break only by a conditional exit straight ahead of that.

A value is visible wherever its definition dominates, also after the construct that holds it.
"""

from __future__ import annotations

from typing import Final

from shadir.ir import ops
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import Op
from shadir.ir.types import VOID, Type
from shadir.ir.values import Value

# The kinds of join.
MERGE: Final = 0
HEADER: Final = 1
CONTINUE: Final = 2
CASE: Final = 3


class Param(Instr):
    """A block argument (phi) of a join, or a function's parameter if `join` is None.

    It is in no block. A header or a case is also entered straight from its construct, with no exit.
    Their block arguments have one operand: the value that they take on that edge.
    """

    def __init__(self, type: Type, join: Join | None, index: int, initial: Value | None) -> None:
        super().__init__(ops.PARAM, type, [] if initial is None else [initial])
        self.join = join
        self.index = index

    def incoming(self) -> list[Value]:
        """The incoming values of a block argument."""
        assert self.join is not None
        return self.operands + [exit.operands[self.index] for exit in self.join.exits]


class Join:
    """A point where edges meet. `exits`, its predecessors, stay up to date, in no set order."""

    def __init__(self, owner: Construct, kind: int) -> None:
        self.owner = owner
        self.kind = kind
        self.params: list[Param] = []
        self.exits: list[Exit] = []

    def add_param(self, type: Type, initial: Value | None = None) -> Param:
        """Add a parameter, on its construct's line. The caller gives each exit its argument."""
        param = Param(type, self, len(self.params), initial)
        param.loc = self.owner.loc
        self.params.append(param)
        return param

    def release(self) -> None:
        """Delete its parameters, and let go of its construct so that neither keeps the other."""
        for param in self.params:
            param.release()
        self.params = []
        self.owner = _RELEASED

    def remove_params(self, removed: list[Param]) -> None:
        """Remove parameters, and their arguments from every exit."""
        for param in removed:
            param.release()
        count = len(self.params)
        kept = [param for param in self.params if param.op is ops.PARAM]
        for exit in self.exits:
            operands = exit.operands
            for param in removed:
                operands[param.index].drop_use()
            exit.operands = [operands[param.index] for param in kept] + operands[count:]
        for index, param in enumerate(kept):
            param.index = index
        self.params = kept


class Exit(Instr):
    """A jump to a join, with one argument for each of its parameters.

    A conditional exit (`ops.EXIT_IF`) has its condition as a last operand, is taken if that equals
    `when`, and does not end its block.
    """

    def __init__(
        self, target: Join, args: list[Value], condition: Value | None = None, when: bool = True
    ) -> None:
        if condition is not None:
            args.append(condition)
        super().__init__(ops.EXIT if condition is None else ops.EXIT_IF, VOID, args)
        self.target = target
        self.when = when
        self._slot = len(target.exits)
        target.exits.append(self)

    @property
    def condition(self) -> Value:
        return self.operands[-1]

    @property
    def args(self) -> list[Value]:
        """Its arguments, as a new list."""
        return self.operands[:-1] if self.op is ops.EXIT_IF else self.operands.copy()

    def add_arg(self, value: Value) -> None:
        if self.op is ops.EXIT_IF:
            self.operands.insert(len(self.operands) - 1, value)
        else:
            self.operands.append(value)
        value.add_use(self)

    def retarget(self, target: Join, args: list[Value]) -> None:
        self._leave_target()
        self.set_operands([*args, self.condition] if self.op is ops.EXIT_IF else args)
        self.target = target
        self._slot = len(target.exits)
        target.exits.append(self)

    def release(self) -> None:
        self._leave_target()
        super().release()

    def _leave_target(self) -> None:
        exits = self.target.exits
        moved = exits.pop()
        if moved is not self:
            exits[self._slot] = moved
            moved._slot = self._slot


class Construct(Instr):
    """An instruction that holds blocks. Its results are the parameters of `merge`.

    `literals` holds its control mask, such as `Flatten` or `Unroll`, and that mask's parameters.
    If nothing exits to `merge`, what follows the construct never runs.
    """

    def __init__(self, op: Op, operands: list[Value]) -> None:
        super().__init__(op, VOID, operands)
        self.blocks: list[Block] = []
        self.merge = Join(self, MERGE)

    @property
    def control(self) -> int:
        return self.literals[0] if self.literals else 0

    def adopt(self, block: Block) -> Block:
        block.parent = self
        self.blocks.append(block)
        return block

    def release(self) -> None:
        for block in self.blocks:
            release_block(block)
        for join in joins_of(self):
            join.release()
        self.blocks = []
        super().release()


class If(Construct):
    def __init__(self, condition: Value) -> None:
        super().__init__(ops.IF, [condition])
        self.adopt(Block())
        self.adopt(Block())

    @property
    def condition(self) -> Value:
        return self.operands[0]

    @property
    def then(self) -> Block:
        return self.blocks[0]

    @property
    def otherwise(self) -> Block:
        return self.blocks[1]


class Loop(Construct):
    def __init__(self) -> None:
        super().__init__(ops.LOOP, [])
        self.header = Join(self, HEADER)
        self.continue_target = Join(self, CONTINUE)
        self.adopt(Block()).entry = self.header
        self.adopt(Block()).entry = self.continue_target

    @property
    def body(self) -> Block:
        return self.blocks[0]

    @property
    def continuing(self) -> Block:
        return self.blocks[1]


class Case(Block):
    """`values` are the unsigned bits of the selectors that lead here."""

    def __init__(self, switch: Switch, values: list[int], is_default: bool) -> None:
        super().__init__()
        self.values = values
        self.is_default = is_default
        self.join = Join(switch, CASE)
        self.entry = self.join
        self._index = 0

    def index(self) -> int:
        """Its index in its switch. Cases are renumbered only once they have moved."""
        cases = self.join.owner.blocks
        if self._index >= len(cases) or cases[self._index] is not self:
            for index, case in enumerate(cases):
                assert isinstance(case, Case)
                case._index = index
        return self._index


class Switch(Construct):
    """Ordered cases, of which exactly one is the default."""

    def __init__(self, selector: Value) -> None:
        super().__init__(ops.SWITCH, [selector])

    @property
    def selector(self) -> Value:
        return self.operands[0]

    @property
    def cases(self) -> list[Case]:
        return [block for block in self.blocks if isinstance(block, Case)]

    def add_case(self, values: list[int], is_default: bool = False) -> Case:
        case = Case(self, values, is_default)
        self.adopt(case)
        return case


_RELEASED: Final[Construct] = Construct(ops.REMOVED, [])


def release_block(block: Block) -> None:
    """Delete all that a block holds."""
    if block.entry is not None:
        for param in block.entry.params:
            param.release()
    instr = block.first
    while instr is not None:
        following = instr.next
        instr.release()
        instr.prev = instr.next = None
        instr = following
    block.first = block.last = None


def remove_from(instr: Instr) -> None:
    """Delete an instruction and the rest of its block. The caller ends the block anew."""
    block = instr.block
    while instr.op is not ops.REMOVED:
        block.terminator.remove()


def collect(block: Block, found: list[Instr]) -> list[Instr]:
    """Append every instruction under a block in program order, a construct before its contents."""
    instr = block.first
    while instr is not None:
        found.append(instr)
        if isinstance(instr, Construct):
            for inner in instr.blocks:
                collect(inner, found)
        instr = instr.next
    return found


def collect_op(block: Block, op: Op, found: list[Instr]) -> list[Instr]:
    """As `collect`, for the instructions of one op."""
    instr = block.first
    while instr is not None:
        if instr.op is op:
            found.append(instr)
        if isinstance(instr, Construct):
            for inner in instr.blocks:
                collect_op(inner, op, found)
        instr = instr.next
    return found


def collect_constructs(block: Block, found: list[Construct]) -> list[Construct]:
    """Append every construct under a block, each after those inside it."""
    instr = block.first
    while instr is not None:
        if isinstance(instr, Construct):
            for inner in instr.blocks:
                collect_constructs(inner, found)
            found.append(instr)
        instr = instr.next
    return found


def joins_of(construct: Construct) -> list[Join]:
    joins = [block.entry for block in construct.blocks if block.entry is not None]
    joins.append(construct.merge)
    return joins


def starts_of(construct: Construct) -> dict[Join, Instr | None]:
    """For each join of a construct, the first instruction after it."""
    starts = {block.entry: block.first for block in construct.blocks if block.entry is not None}
    starts[construct.merge] = construct.next
    return starts


def is_back_edge(instr: Instr | None) -> bool:
    return isinstance(instr, Exit) and instr.target.kind == HEADER


def may_exit(block: Block, target: Join) -> bool:
    """Whether SPIR-V lets a block jump to a join. For a continuing block, only at its end."""
    owner, parent = target.owner, block.parent
    if parent is owner:
        if isinstance(owner, Loop):
            return target.kind != (HEADER if block is owner.body else CONTINUE)
        if target.kind == CASE and isinstance(block, Case):
            following = block.index() + 1
            return following < len(owner.blocks) and owner.blocks[following].entry is target
        return True
    if isinstance(owner, If) or target.kind == HEADER or target.kind == CASE:
        return False
    while parent is not owner:
        if parent is None or isinstance(parent, Loop) or parent.op is owner.op:
            return False
        block = parent.block
        parent = block.parent
    return not isinstance(owner, Loop) or block is owner.body


def arm_around(block: Block, construct: Construct) -> Block:
    """The block of a construct that is or holds `block`, or else the function's body."""
    while block.parent is not None and block.parent is not construct:
        block = block.parent.block
    return block


def in_continuing(block: Block) -> bool:
    """Whether a block lies, at any depth, in the continuing block of a loop."""
    while block.parent is not None:
        if block.entry is not None and block.entry.kind == CONTINUE:
            return True
        block = block.parent.block
    return False
