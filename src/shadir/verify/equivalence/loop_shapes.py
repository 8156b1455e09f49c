"""What symbolic execution needs to know of a loop before it runs it."""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.control import Construct, Exit, If, Loop, Param, collect, joins_of
from shadir.ir.instructions import Instr
from shadir.ir.values import Value
from shadir.verify.equivalence.integer_ops import COMPARISONS


class LoopShape:
    """`escaping` lists its values that are used after it. `tests` are what its exits compare."""

    def __init__(self, loop: Loop) -> None:
        instrs = collect(loop.continuing, collect(loop.body, []))
        constructs = [each for each in instrs if isinstance(each, Construct)]
        joins = [loop.header, loop.continue_target, *(j for c in constructs for j in joins_of(c))]
        values: list[Instr] = [*instrs, *(param for join in joins for param in join.params)]
        inside = set(values)
        self.escaping = [each for each in values if not inside.issuperset(each.users())]
        exits = [
            each
            for each in instrs
            if each.op is ops.RETURN or (isinstance(each, Exit) and each.target is loop.merge)
        ]
        self.only_exit = exits[0] if len(exits) == 1 else None
        conditions = [condition for each in exits for condition in _conditions_around(each, loop)]
        self.tests = _comparisons_in(conditions, inside)


def _conditions_around(instr: Instr, outermost: Construct | None) -> list[Value]:
    found = [instr.operands[-1]] if instr.op is ops.EXIT_IF else []
    while (parent := instr.block.parent) is not None and parent is not outermost:
        if isinstance(parent, If):
            found.append(parent.condition)
        instr = parent
    return found


def _comparisons_in(conditions: list[Value], inside: set[Instr]) -> list[Value]:
    found: list[Value] = []
    seen: set[Value] = set()
    for value in conditions:
        if value in seen or value not in inside or value.type is not types.BOOL:
            continue
        seen.add(value)
        if value.op.name in COMPARISONS:
            found.append(value)
        elif isinstance(value, Param) and value.join is not None:
            conditions += [*value.incoming(), *value.join.owner.operands]
        else:
            conditions += value.operands
    return found
