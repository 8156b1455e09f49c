"""Fall-through lowering: join the cases of a switch that fall into each other.

Counterpart: the switch lowering of NIR's SPIR-V reader. WGSL's cases never fall through.

A chain of cases becomes one case with all their values. In it, each body but the last stands in an
`if` that tests whether the selector entered the chain there or earlier. No code is copied.

    case 1: a; fallthrough          case 1, 2:
    case 2: b                           if selector == 1 { a }
                                        b
"""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Case, Switch
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import clone_params, move_contents
from shadir.ir.instructions import Block
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass(
    "lower-fallthrough", "Join the cases of a switch that fall into each other", settles=True
)
def lower_fallthrough(function: Function) -> bool:
    changed = False
    for switch in function.instructions_of(ops.SWITCH):
        assert isinstance(switch, Switch)
        chains: list[list[Case]] = []
        for case in switch.cases:
            if case.join.exits:
                chains[-1].append(case)
            else:
                chains.append([case])
                changed |= _bind_initial_values(case)
        if len(chains) < len(switch.blocks):
            builder = Builder(function)
            switch.blocks = list[Block]([_join(builder, switch, chain) for chain in chains])
            changed = True
    return changed


def _bind_initial_values(case: Case) -> bool:
    params = case.join.params.copy()
    for param in params:
        param.replace_uses(param.operands[0])
    case.join.remove_params(params)
    return bool(params)


def _join(builder: Builder, switch: Switch, chain: list[Case]) -> Case:
    """Move the other bodies ahead of the last, whose case is the result."""
    last = chain[-1]
    builder.at_start(last)
    conditions = _entry_tests(builder, switch.selector, chain)
    for index, condition in enumerate(conditions):
        following, start = chain[index + 1].join, builder.cursor
        branch = builder.emit_if(condition)
        move_contents(chain[index], branch.then, None)
        results = clone_params(following, branch.merge)
        for exit in following.exits.copy():
            exit.retarget(branch.merge, exit.args)
        initial = [param.operands[0] for param in following.params]
        builder.at_end(branch.otherwise).exit(branch.merge, initial)
        for param in following.params:
            param.replace_uses(results[param.index])
        following.remove_params(following.params.copy())
        assert start is not None
        builder.move_before(start)
    last.values = [value for case in chain for value in case.values]
    last.is_default = any(case.is_default for case in chain)
    return last


def _entry_tests(builder: Builder, selector: Value, chain: list[Case]) -> list[Value]:
    """From the default on, the test is that the selector did not enter later."""
    default = next((n for n, case in enumerate(chain) if case.is_default), len(chain) - 1)
    earlier = _accumulate(builder, selector, chain[:default])
    later = _accumulate(builder, selector, chain[:default:-1])
    return earlier + [builder.alu(ops.NOT, each) for each in reversed(later)]


def _accumulate(builder: Builder, selector: Value, cases: list[Case]) -> list[Value]:
    """For each case, whether the selector picks it or one before it."""
    never = builder.constants.boolean(False)
    test: Value = never
    tests = []
    for case in cases:
        for value in case.values:
            equal = builder.alu(ops.IEQ, selector, builder.constants.scalar(selector.type, value))
            test = equal if test is never else builder.alu(ops.OR, test, equal)
        tests.append(test)
    return tests
