"""Random statements and control flow. Every loop has a small trip count."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.control import CONTINUE, Construct, Join, in_continuing, may_exit
from shadir.ir.derefs import pointer_type
from shadir.ir.instructions import Block
from shadir.ir.shader import Function
from shadir.ir.types import BOOL, U32, VOID, PointerType
from shadir.ir.values import HOLE, Value, Variable
from shadir.verify.programs import integers, memory
from shadir.verify.programs.induction import InductionVariable
from shadir.verify.programs.scope import FunctionScope

_MAX_NESTING = 4
_MAX_LOOPS = 2
_GROUP_REDUCTIONS = (ops.GROUP_IADD, ops.GROUP_IXOR, ops.GROUP_UMAX)


def fill(scope: FunctionScope, count: int) -> None:
    """Add statements at the cursor, unless one of them ends the block first."""
    start, program = len(scope.visible), scope.program
    for _ in range(count):
        if program.budget <= 0 or has_ended(scope):
            break
        program.budget -= 1
        scope.rng.pick(program.statements)(scope)
    if not has_ended(scope):
        memory.observe_unused(scope, scope.visible[start:])


def has_ended(scope: FunctionScope) -> bool:
    last = scope.build.block.last
    return last is not None and last.op.terminates


def leave_function(scope: FunctionScope) -> None:
    type = scope.function.type
    scope.build.return_(None if type is VOID else scope.value(type))


def _compute(scope: FunctionScope) -> None:
    scope.fresh(scope.rng.pick(scope.pool.plain))


def _condition(scope: FunctionScope) -> Value:
    return scope.value(BOOL) if scope.rng.chance(35) else scope.fresh(BOOL)


def _open(scope: FunctionScope, join: Join, *, entered: bool = False) -> None:
    """Give a join block arguments. One that is `entered` from its construct has initial values."""
    for type in scope.rng.several(scope.pool.plain, scope.rng.below(3)):
        join.add_param(type, scope.value(type) if entered else None)
    scope.arrivals[join] = []


def _exit(
    scope: FunctionScope, join: Join, condition: Value | None = None, when: bool = True
) -> None:
    args = [scope.value(param.type) for param in join.params]
    scope.build.exit(join, args, condition, when)
    scope.arrivals[join].append(scope.visible.copy())


def _arrive(scope: FunctionScope, join: Join) -> bool:
    """Bring into scope what dominates a join. Returns whether anything exits to it."""
    arrivals = scope.arrivals.pop(join)
    if arrivals:
        shared = takewhile(lambda values: len(set(values)) == 1, zip(*arrivals, strict=False))
        scope.visible = [values[0] for values in shared]
        scope.visible += join.params
    return bool(arrivals)


def _targets(scope: FunctionScope) -> list[Join]:
    block = scope.build.block
    if block.entry is not None and block.entry.kind == CONTINUE:
        return []
    return [join for join in scope.arrivals if may_exit(block, join)]


def _inside(scope: FunctionScope, block: Block, visible: list[Value]) -> None:
    scope.build.at_end(block)
    scope.visible = visible.copy()
    if block.entry is not None:
        scope.visible += block.entry.params


def _finish(scope: FunctionScope, usual: Join, other_exit_percent: int) -> None:
    """Fill the rest of a block, and end it: most often in the usual way."""
    scope.nesting += 1
    roots = len(scope.roots)
    fill(scope, scope.rng.below(4))
    # Exits that cross a construct are where passes go wrong, and would be rare if left to chance.
    if scope.loops and not has_ended(scope) and scope.rng.chance(36 // scope.nesting**2):
        scope.rng.pick((_if, _switch))(scope)
    if not has_ended(scope) and scope.rng.chance(15):
        _conditional_exit(scope)
    del scope.roots[roots:]
    scope.nesting -= 1
    if has_ended(scope):
        return
    if not scope.rng.chance(other_exit_percent):
        _exit(scope, usual)
    elif scope.rng.chance(35) and not in_continuing(scope.build.block):
        leave_function(scope)
    else:
        _exit(scope, scope.rng.pick(_targets(scope)))


def _after(scope: FunctionScope, construct: Construct) -> None:
    scope.build.at_end(construct.block)
    if not _arrive(scope, construct.merge):
        scope.build.unreachable()


def _if(scope: FunctionScope) -> None:
    if scope.nesting >= _MAX_NESTING:
        return
    construct = scope.build.emit_if(_condition(scope))
    if scope.rng.chance(10):
        hints = spv.SelectionControl.Flatten, spv.SelectionControl.DontFlatten
        construct.literals = (scope.rng.pick(hints),)
    _open(scope, construct.merge)
    outside = scope.visible
    for arm in construct.blocks:
        _inside(scope, arm, outside)
        reached = bool(scope.arrivals[construct.merge])
        _finish(scope, construct.merge, 25 if reached or arm is construct.then else 3)
    _after(scope, construct)


def _guarded(scope: FunctionScope) -> None:
    """An index or a divisor that is safe only under its condition."""
    build, number = scope.build, scope.non_constant(U32)
    arrays = [root for root in scope.roots if pointer_type(root).pointee.kind == types.ARRAY_KIND]
    array = scope.rng.pick(arrays) if arrays else None
    if array is None:
        construct = build.emit_if(build.ine(number, 0))
        result = build.at_end(construct.then).udiv(1000, number)
    else:
        construct = build.emit_if(build.ult(number, pointer_type(array).pointee.length))
        result = build.at_end(construct.then).load(build.element(array, number))
    merged = construct.merge.add_param(result.type)
    build.exit(construct.merge, [result])
    build.at_end(construct.otherwise).exit(construct.merge, [scope.constant(result.type)])
    build.at_end(construct.block)
    scope.keep(merged)


def _partly_defined(scope: FunctionScope) -> None:
    """A variable that has a value on one path only, and is read under the same condition."""
    build, condition, stored = scope.build, _condition(scope), scope.value(U32)
    variable = scope.function.add_local(U32)
    with build.if_(condition):
        build.store(variable, stored)
    with build.if_(condition):
        memory.observe(scope, build.load(variable))


def _switch(scope: FunctionScope) -> None:
    if scope.nesting >= _MAX_NESTING:
        return
    rng = scope.rng
    selector = integers.below(scope, 6) if rng.chance(70) else scope.non_constant(U32)
    count, labels = 1 + rng.below(4), [0, 1, 2, 3, 4, 5, 7, 0xFFFFFFFF]
    default = rng.below(count)
    initial = [rng.several(scope.pool.plain, rng.below(3) // 2) for _ in range(count)]
    initial_values = [[scope.value(type) for type in each] for each in initial]
    switch = scope.build.emit_switch(selector)
    _open(scope, switch.merge)
    for index, values in enumerate(initial_values):
        taken = rng.below(2) + (index != default)
        case = switch.add_case([labels.pop(rng.below(len(labels))) for _ in range(taken)])
        case.is_default = index == default
        for value in values:
            case.join.add_param(value.type, value)
        scope.arrivals[case.join] = []
    outside, cases = scope.visible, switch.cases
    for index, case in enumerate(cases):
        del scope.arrivals[case.join]
        _inside(scope, case, outside)
        falls = index + 1 < count and rng.chance(30)
        _finish(scope, cases[index + 1].join if falls else switch.merge, 20)
    _after(scope, switch)


def _loop(scope: FunctionScope) -> None:
    if scope.loops >= _MAX_LOOPS or scope.nesting >= _MAX_NESTING:
        return
    rng, build, induction = scope.rng, scope.build, InductionVariable(scope)
    initial = [scope.value(type) for type in rng.several(scope.pool.plain, rng.below(3))]
    loop = build.emit_loop()
    if rng.chance(20):
        loop.literals = (rng.pick((spv.LoopControl.Unroll, spv.LoopControl.DontUnroll)),)
    carried = [loop.header.add_param(value.type, value) for value in initial]
    _open(scope, loop.merge)
    _open(scope, loop.continue_target)
    scope.loops += 1
    _inside(scope, loop.body, scope.visible)
    induction.enter(loop)
    if induction.tested_first:
        _break_unless(scope, loop.merge, induction.condition())
        induction.expose_as_index()
    on_entry = scope.visible.copy()
    _finish(scope, loop.continue_target, 12)
    build.at_end(loop.continuing)
    if _arrive(scope, loop.continue_target):
        scope.nesting += 2
        roots = len(scope.roots)
        fill(scope, rng.below(4) // 2)
        del scope.roots[roots:]
        scope.nesting -= 2
        args = [scope.fresh(param.type) for param in carried] + induction.advance()
        if not induction.tested_first:
            _exit(scope, loop.merge, induction.condition(), False)
    else:
        scope.visible = on_entry
        args = [scope.constant(param.type) for param in loop.header.params]
    build.exit(loop.header, args)
    scope.loops -= 1
    _after(scope, loop)


def _break_unless(scope: FunctionScope, merge: Join, condition: Value) -> None:
    build = scope.build
    if not scope.rng.chance(25):
        _exit(scope, merge, condition, False)
        return
    construct, outside = build.emit_if(condition), scope.visible
    _inside(scope, construct.otherwise, outside)
    _exit(scope, merge)
    build.at_end(construct.then).exit(construct.merge, [])
    build.at_end(construct.block)
    scope.visible = outside


def _conditional_exit(scope: FunctionScope) -> None:
    targets = _targets(scope)
    if targets:
        _exit(scope, scope.rng.pick(targets), _condition(scope), scope.rng.chance(50))


def _declare(scope: FunctionScope) -> None:
    scope.roots.append(memory.declare(scope, scope.rng.pick(scope.pool.plain)))


def _call(scope: FunctionScope) -> None:
    callees = scope.program.callees
    if callees and scope.loops < _MAX_LOOPS:
        call(scope, scope.rng.pick(callees))


def call(scope: FunctionScope, callee: Function) -> None:
    passed: list[Value] = []
    for param in callee.params:
        if not isinstance(param.type, PointerType):
            passed.append(scope.value(param.type))
            continue
        fitting = [root for root in scope.roots if root.type is param.type]
        if not decorations.has(param.decorations, spv.Decoration.Aliased):
            # Two parameters of this function may themselves be one variable.
            fitting = [root for root in fitting if isinstance(root, Variable)]
            fitting = [root for root in fitting if root not in passed]
        if not fitting:
            fitting = [memory.declare(scope, param.type.pointee)]
            scope.roots += fitting
        passed.append(scope.rng.pick(fitting))
    result = scope.build.call(callee, *passed)
    if callee.type is not VOID:
        scope.keep(result)


def discard(scope: FunctionScope) -> None:
    """SPIR-V has no `OpKill` in a continuing block, but a function called there may have one."""
    if in_continuing(scope.build.block):
        return
    with scope.build.if_(scope.fresh(BOOL)):
        scope.build.kill()


def subgroup(scope: FunctionScope) -> None:
    """Its result tells which invocations ran it together, so it shows code that moved."""
    operands = [scope.number(U32, spv.Scope.Subgroup), scope.value(U32)]
    op = scope.rng.pick(_GROUP_REDUCTIONS)
    scope.keep(scope.build.emit(op, U32, operands, (spv.GroupOperation.Reduce, HOLE)))


Statement = Callable[[FunctionScope], None]

STATEMENTS: list[Statement] = [
    *[_compute] * 6,
    *[memory.store] * 4,
    *[_if] * 4,
    *[_loop, _call, _declare, memory.copy] * 2,
    _switch,
    _conditional_exit,
    memory.update,
]
RARE_STATEMENTS: list[Statement] = [_guarded, _partly_defined, memory.atomic, _switch]
