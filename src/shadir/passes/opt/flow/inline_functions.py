"""Function inlining: NIR's `nir_inline_functions`, LLVM's `inline`.

`policy` says which calls: `all` that may be, those to functions called `once`, or those that cost
no `size`. The call graph is walked top-down, and the last call takes the body itself, so the work
follows the size of the result. Early returns become breaks, and uncalled functions are deleted.

      entry Fragment @main
    - func @square(%x: f32) -> f32 { %y = fmul %x, %x; return %y }
    - func @main() { %r = call @square(3.0) }
    + func @main() { %r = fmul 3.0, 3.0 }

A call stays if its function is `DontInline` or pinned, has volatile or coherent parameters, could
end the invocation from a continuing block, or would pass the limits on nesting or growth.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis import alias
from shadir.analysis.call_graph import CallGraph, root_functions
from shadir.analysis.sizes import written_size
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations, flags, ops
from shadir.ir.control import collect_op, in_continuing
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.clone import Cloner
from shadir.ir.edit.control import move_contents, nesting_depth, nesting_height
from shadir.ir.edit.returns import can_unify_returns, unify_returns
from shadir.ir.instructions import Block, Instr
from shadir.ir.limits import MAX_NESTING
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Variable
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.flow.inline_costs import is_smaller_inlined
from shadir.passes.opt.flow.inlined_at import add_inlined_at

POLICIES: Final = ("all", "once", "size")
# Copies of bodies may add this many instructions, and twice the module's own.
GROWTH_BUDGET: Final = 100_000


class _Callee:
    """A function that is to be inlined, and what each of its calls needs to know."""

    def __init__(self, function: Function, instructions: list[Instr]) -> None:
        self.function = function
        self.returns = [instr for instr in instructions if instr.op is ops.RETURN]
        self.ends_invocation = any(_ends_invocation(instr) for instr in instructions)
        self.height = -1

    def fits(self, call: Instr) -> bool:
        if self.height < 0:
            # Unifying returns wraps the body, and puts an `if` after loops.
            self.height = nesting_height(self.function.body) + 2
        if (self.ends_invocation or not self.returns) and in_continuing(call.block):
            return False
        return nesting_depth(call.block) + self.height <= MAX_NESTING

    def prepare(self) -> None:
        unify_returns(self.function, self.returns)
        self.returns = [self.function.body.terminator]


def _ends_invocation(instr: Instr) -> bool:
    return instr.op.terminates and instr.op is not ops.RETURN and instr.op is not ops.EXIT


@PASSES.module_pass(
    "inline-functions",
    "Function inlining: replace calls by the bodies of their functions",
    options={"policy": "all"},
    settles=True,
)
def inline_functions(shader: Shader, policy: str) -> bool:
    if policy not in POLICIES:
        raise UsageError(f"the policy of inline-functions is one of {', '.join(POLICIES)}")
    if len(shader.functions) < 2:
        return False
    graph, roots = CallGraph(shader), set(root_functions(shader))
    changed = _remove_uncalled(shader, graph, roots)
    chosen = _choose(graph, roots, policy)
    if not chosen:
        return changed
    for function in reversed(graph.bottom_up):
        if function.use_count or function in roots:
            changed |= _inline_into(function, chosen, roots)
    return _remove_uncalled(shader, graph, roots) or changed


def _remove_uncalled(shader: Shader, graph: CallGraph, roots: set[Function]) -> bool:
    count = len(shader.functions)
    for function in reversed(graph.bottom_up):
        if not function.use_count and function not in roots:
            function.retire()
    shader.drop_retired_functions()
    return len(shader.functions) < count


def _choose(graph: CallGraph, roots: set[Function], policy: str) -> dict[Function, _Callee]:
    chosen: dict[Function, _Callee] = {}
    # Each function's size once the chosen ones are inlined into it.
    sizes: dict[Function, int] = {}
    growth, budget = 0, GROWTH_BUDGET
    for function in graph.bottom_up:
        copies = function.use_count - (0 if function in roots else 1)
        if not function.use_count or not _may_inline(function) or (copies and policy == "once"):
            continue
        instructions = function.instructions()
        size = sizes[function] = 0 if policy == "once" else _size(instructions, chosen, sizes)
        budget += 2 * len(instructions)
        # An invariant expression must not depend on how often this shader calls a part of it.
        by_size = policy == "size" and not any(i.flags & flags.INVARIANT for i in instructions)
        if copies and by_size and not is_smaller_inlined(function, instructions, size):
            continue
        callee = _Callee(function, instructions)
        if growth + copies * size <= budget and can_unify_returns(function, callee.returns):
            growth += copies * size
            chosen[function] = callee
    return chosen


def _size(
    instructions: list[Instr], chosen: dict[Function, _Callee], sizes: dict[Function, int]
) -> int:
    size = written_size(instructions)
    for instr in instructions:
        if instr.op is ops.CALL:
            callee = instr.operands[0]
            if isinstance(callee, Function) and callee in chosen:
                size += sizes[callee]
    return size


def _may_inline(function: Function) -> bool:
    if function.is_imported or function.control & spv.FunctionControl.DontInline:
        return False
    if function.flags & flags.PINNED:
        return False
    return not any(alias.qualifiers_in(param.decorations) for param in function.params)


def _inline_into(caller: Function, chosen: dict[Function, _Callee], roots: set[Function]) -> bool:
    calls = caller.instructions_of(ops.CALL)
    changed = False
    for call in calls:
        function = call.operands[0]
        assert isinstance(function, Function)
        callee = chosen.get(function)
        if (
            callee is not None
            and callee.fits(call)
            and not (function in roots and _only_forwards(call))
        ):
            callee.prepare()
            last_call = function.use_count == 1 and function not in roots
            calls.extend(_inline(caller, call, function, last_call))
            changed = True
    if changed and caller in chosen:
        # Some call to it has stayed, and what is known of its body no longer holds.
        del chosen[caller]
    return changed


def _only_forwards(call: Instr) -> bool:
    """Whether a call is all that its function does. llvm-spirv wraps each exported kernel so."""
    body = call.block
    return body.parent is None and body.first is call and call.next is body.last


def _inline(caller: Function, call: Instr, callee: Function, take_body: bool) -> list[Instr]:
    """Replace one call, and return the calls that came with the body."""
    if caller.shader.is_kernel:
        from shadir.ir.opencl import copy_arguments_by_value

        copy_arguments_by_value(Builder(caller), call)
    body, variables = _take(call, callee) if take_body else _copy(call, callee)
    if caller.shader.debug_set:
        add_inlined_at(caller.shader, body, call.loc)
    calls, end = collect_op(body, ops.CALL, []), body.terminator
    builder = Builder.before(call)
    for variable in variables:
        # An initialiser takes effect on every call, but a read-only table may not be stored to.
        is_read_only = decorations.has(variable.decorations, spv.Decoration.NonWritable)
        if variable.initializer is not None and not is_read_only:
            builder.store(builder.deref(variable), variable.initializer)
            variable.initializer = None
    caller.locals.extend(variables)
    # At the top they dominate every use, and so can be merged with the caller's own.
    while body.first is not None and body.first.op is ops.DEREF_VAR:
        deref = body.first
        deref.unlink()
        caller.body.insert(deref, caller.body.first)
    if body.first is not None:
        call.hand_notes_to(body.first)
    move_contents(body, call.block, call)
    if end.operands:
        call.replace_uses(end.operands[0])
    end.remove()
    call.remove()
    return calls


def _take(call: Instr, callee: Function) -> tuple[Block, list[Variable]]:
    for index, param in enumerate(callee.params):
        param.replace_uses(call.operands[index + 1])
    variables, callee.locals = callee.locals, []
    return callee.body, variables


def _copy(call: Instr, callee: Function) -> tuple[Block, list[Variable]]:
    cloner, body = Cloner(), Block()
    for index, param in enumerate(callee.params):
        argument = cloner.values[param] = call.operands[index + 1]
        if argument.tracked and argument.op is not ops.DEREF_VAR:
            argument.flags |= param.flags & flags.NON_UNIFORM
    variables = [cloner.variable(variable) for variable in callee.locals]
    cloner.block(callee.body, body)
    return body, variables
