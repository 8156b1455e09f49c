"""The body of a function: declarations, control flow, and the way out of SSA form.

Each block argument (phi) is a `var`, and each exit assigns its arguments as one parallel copy.
"""

from __future__ import annotations

from typing import Final

from shadir.formats.wgsl.coalescing import Lifetimes
from shadir.formats.wgsl.composites import part_at
from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.entry_points import Frame
from shadir.formats.wgsl.loops import LoopForm
from shadir.formats.wgsl.memory import pointer
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.schedule import Schedule, bypass_of, is_straight, is_update
from shadir.formats.wgsl.syntax import (
    COMPARISON,
    Snippet,
    assignment,
    call,
    element,
    opposite,
    unary,
)
from shadir.formats.wgsl.uniformity import is_barrier, is_uniform_load
from shadir.ir import ops, types
from shadir.ir.control import CASE, CONTINUE, MERGE, Construct, Exit, If, Loop, Param, Switch
from shadir.ir.edit.control import is_in_switch, phi_translate
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value

INDENT: Final = "  "
_DEEPEST: Final = 127
_MOST_SELECTORS: Final = 1023


def _is_part_of_uniform_load(barrier: Instr) -> bool:
    """The load has a barrier for workgroup memory on each side."""
    beside = [each for each in (barrier.prev, barrier.next) if each is not None]
    return any(is_uniform_load(each) for each in beside)


def _nesting(lines: list[str]) -> int:
    """As Tint counts, which is the stricter: a statement and its braces are a level each."""
    levels, deepest = [2], 0
    for line in map(str.lstrip, lines):
        if line.startswith("} else if "):
            levels[-1] += 1
        elif line == "}":
            levels.pop()
        elif line.endswith("{") and not line.startswith("}"):
            levels.append(levels[-1] + (1 if line.startswith("switch ") else 2))
        deepest = max(deepest, levels[-1])
    return deepest


class BodyPrinter:
    def __init__(
        self,
        context: Context,
        function: Function,
        frame: Frame,
        names: Namespace,
        schedule: Schedule,
    ) -> None:
        self._context = context
        self._function = function
        self._frame = frame
        self._names = names
        self._schedule = schedule
        self._lifetimes = Lifetimes(schedule)
        self._named = context.named
        self._forms: dict[Instr, LoopForm] = {}
        self._lines: list[str] = []
        self._depth = 1
        # A construct that lies so deep that the limit may be near.
        self._deepest: Instr | None = None

    def lines(self) -> list[str]:
        self._run(self._function.body.first)
        if self._deepest is not None and _nesting(self._lines) > _DEEPEST:
            raise NotExpressible(f"statements nested more than {_DEEPEST} deep", self._deepest)
        return self._lines

    def _line(self, text: str) -> None:
        self._lines.append(INDENT * self._depth + text)

    def _open(self, header: str, at: Instr) -> None:
        self._line(f"{header} {{")
        self._depth += 1
        if self._depth > _DEEPEST // 3:
            self._deepest = at
        if self._depth > _DEEPEST:
            raise NotExpressible(f"statements nested more than {_DEEPEST} deep", at)

    def _close(self) -> None:
        self._depth -= 1
        self._line("}")

    def _open_else(self, at: Instr) -> None:
        self._lines.pop()
        self._open("} else", at)

    def _run(self, instr: Instr | None) -> None:
        """The statements from here to the end of the block."""
        while instr is not None:
            for value in self._schedule.hoisted.get(instr, []):
                self._declare(value, None)
            if isinstance(instr, Exit):
                if self._exit(instr):
                    return
            elif isinstance(instr, If):
                self._if(instr)
            elif isinstance(instr, Loop):
                self._loop(instr)
            elif isinstance(instr, Switch):
                self._switch(instr)
            elif instr.op.terminates:
                self._leave(instr)
            elif instr not in self._schedule.nested and not instr.op.is_non_semantic:
                self._statement(instr)
            instr = instr.next

    # Values.

    def _statement(self, instr: Instr) -> None:
        context = self._context
        if instr.op is ops.DEMOTE:
            self._line("discard;")
        elif is_uniform_load(instr):
            load = call("workgroupUniformLoad", [pointer(context, instr.operands[0])])
            self._line(f"{self._definition(instr, load, 'let')};")
        elif is_barrier(instr) and _is_part_of_uniform_load(instr):
            pass
        elif instr.type is types.VOID:
            for line in context.definition(instr).text.splitlines():
                self._line(f"{line};")
        elif not self._schedule.is_used(instr):
            if not instr.removable:
                self._line(f"_ = {context.definition(instr).text};")
        elif is_update(instr):
            self._update(instr)
        else:
            # naga evaluates through a `let` once it has the values of overrides.
            keyword = "var" if instr.op is ops.MOV else "let"
            self._line(f"{self._definition(instr, context.definition(instr), keyword)};")

    def _definition(self, value: Value, initial: Snippet, keyword: str = "var") -> str:
        """It only assigns if the value is declared already."""
        if value in self._named:
            return assignment(self._named[value], initial)
        name = self._named[value] = self._names.claim(value.name)
        return f"{keyword} {name} = {initial.text}"

    def _declare(self, value: Instr, initial: Value | None) -> None:
        if not self._schedule.is_used(value):
            return
        if initial is not None and initial.op is not ops.UNDEF:
            self._line(f"{self._definition(value, self._context.expression(initial))};")
        elif value not in self._named:
            type = self._context.type_of(value)
            name = self._named[value] = self._names.claim(value.name)
            self._line(f"var {name}: {type};")

    def _initialize(self, params: list[Param], values: list[Value], construct: Construct) -> None:
        taken: set[Value] = set()
        for param, value in zip(params, values, strict=True):
            is_free = value in self._named and value not in taken and param not in self._named
            if is_free and self._lifetimes.ends_in(value, construct):
                taken.add(value)
                self._named[param] = self._named[value]
            else:
                self._declare(param, value)

    def _declare_results(self, construct: Construct) -> None:
        """A result that is only handed on to an outer `if` goes straight to that one's variable."""
        end, outer = construct.next, dict[Value, Param]()
        if isinstance(end, Exit) and end.op is ops.EXIT:
            branch = end.target.owner
            if isinstance(branch, If) and bypass_of(branch) is None:
                outer = dict(zip(end.operands, branch.merge.params, strict=True))
        for param in construct.merge.params:
            if param.use_count == 1 and param in outer and outer[param] in self._named:
                self._named.setdefault(param, self._named[outer[param]])
            else:
                self._declare(param, None)

    def _update(self, instr: Instr) -> None:
        context, is_dynamic = self._context, instr.op is ops.INSERT_DYNAMIC
        part, whole = instr.operands[:2][:: -1 if is_dynamic else 1]
        is_spent = is_update(whole) and whole.use_count == 1 and instr not in self._named
        if is_spent and isinstance(whole, Instr) and whole.block is instr.block:
            self._named[instr] = self._named[whole]
        else:
            self._declare(instr, whole)
        copy = Snippet(self._named[instr])
        if is_dynamic:
            place = element(copy, context.expression(instr.operands[2]))
        else:
            place = part_at(context, copy, instr.type, instr.literals)
        self._line(f"{place.text} = {context.expression(part).text};")

    def _assign(self, params: list[Param], arguments: list[Value]) -> None:
        """A parallel copy: a variable is assigned once no other argument still needs to read it."""
        named, pending = self._named, dict[str, Snippet]()
        sources: dict[str, Value] = {}
        for param, argument in zip(params, arguments, strict=True):
            is_needed = self._schedule.is_used(param) and argument.op is not ops.UNDEF
            if is_needed and named.get(argument) != named[param]:
                sources[named[param]] = argument
        reads: dict[str, list[str]] = {}
        readers = dict.fromkeys(sources, 0)
        for target, argument in sources.items():
            pending[target] = self._context.expression(argument)
            names = [named.get(each, "") for each in self._schedule.leaves(argument, [])]
            reads[target] = [name for name in names if name != target and name in sources]
            for name in reads[target]:
                readers[name] += 1
        ready = [target for target in reversed(sources) if not readers[target]]
        unsaved = list(sources)
        while pending:
            if ready:
                target = ready.pop()
                self._line(f"{assignment(target, pending.pop(target))};")
            else:
                # They form cycles. One that is evaluated now reads nothing later.
                target = unsaved.pop()
                if target not in pending:
                    continue
                saved = self._names.claim("")
                self._line(f"let {saved} = {pending[target].text};")
                pending[target] = Snippet(saved)
            for name in reads.pop(target, []):
                readers[name] -= 1
                if not readers[name]:
                    ready.append(name)

    def _condition(self, condition: Value, wanted: bool) -> Snippet:
        context = self._context
        if wanted:
            return context.expression(condition)
        if condition.op is ops.NOT and condition not in self._named:
            return context.expression(condition.operands[0])
        test = context.expression(condition)
        if test.level == COMPARISON and condition.operands[0].type.kind == types.INT_KIND:
            return opposite(test)
        return unary("!", test)

    # Control flow.

    def _if(self, branch: If) -> None:
        bypass = bypass_of(branch)
        if bypass is None:
            self._declare_results(branch)
        else:
            self._initialize(branch.merge.params, bypass.operands, branch)
        first, second = branch.blocks
        if bypass is not None and bypass.block is first:
            first, second = second, first
        self._open(f"if {self._condition(branch.condition, first is branch.then).text}", branch)
        self._run(first.first)
        self._close()
        if bypass is None:
            self._else(second.first, branch)

    def _else(self, start: Instr | None, at: Instr) -> None:
        """It is left out if it is empty, and joins a lone `if` as `else if`."""
        lines, opening = self._lines, len(self._lines) - 1
        self._open_else(at)
        self._run(start)
        self._close()
        inner, outer = lines[opening + 1 : -1], INDENT * self._depth
        closing = f"{outer}{INDENT}}}"
        if not inner:
            del lines[opening]
        elif inner[0].startswith(f"{outer}{INDENT}if ") and closing not in inner[:-1]:
            flat = [line.removeprefix(INDENT) for line in inner]
            lines[opening:] = [f"{outer}}} else {flat[0].lstrip()}", *flat[1:]]

    def _switch(self, switch: Switch) -> None:
        context, selector, cases = self._context, switch.selector, switch.cases
        if sum([len(case.values) + case.is_default for case in cases]) > _MOST_SELECTORS:
            raise NotExpressible(f"switch with more than {_MOST_SELECTORS:,} values", switch)
        self._declare_results(switch)
        context.type_of(selector)
        self._open(f"switch {context.expression(selector).text}", switch)
        for case in cases:
            if case.join.exits or case.join.params:
                raise NotExpressible("fall-through between cases", switch)
            constants = [context.shader.constants.scalar(selector.type, n) for n in case.values]
            labels = [context.expression(each).text for each in constants]
            labels += ["default"] if case.is_default else []
            if labels:
                self._open(f"case {', '.join(labels)}" if case.values else "default", switch)
                self._run(case.first)
                self._close()
        self._close()

    def _loop(self, loop: Loop) -> None:
        form = self._forms[loop] = LoopForm(loop, self._schedule)
        counter = form.counter
        is_private = counter is not None and counter not in form.defaults.values()
        is_private = is_private and counter is not None and self._schedule.stays_in(counter, loop)
        for result, default in form.defaults.items():
            # A result that is declared further out lends its variable to the header's argument.
            if result in self._named and default in loop.header.params:
                self._named[default] = self._named[result]
        outer = [each for each in loop.header.params if each is not counter or not is_private]
        self._initialize(outer, [each.operands[0] for each in outer], loop)
        for param in loop.merge.params:
            self._declare_result(param, form.defaults.get(param), loop)
        start = ""
        if counter is not None and is_private:
            start = self._definition(counter, self._context.expression(counter.operands[0]))
        self._open(self._loop_header(form, start), loop)
        if form.has_continuing:
            for param in loop.continue_target.params:
                self._declare(param, None)
            if not loop.merge.exits:
                self._line("if false { break; }")
        self._run(loop.body.first if form.test is None else form.test.next)
        if is_straight(loop):
            self._run(loop.continuing.first)
        elif form.has_continuing and loop.continue_target.exits:
            self._open("continuing", loop)
            self._run(loop.continuing.first)
            self._close()
        self._close()

    def _declare_result(self, param: Param, default: Value | None, loop: Loop) -> None:
        if isinstance(default, Param) and default.join is loop.header:
            self._named[param] = self._named[default]
        else:
            self._declare(param, default)

    def _loop_header(self, form: LoopForm, start: str) -> str:
        test, counter = form.test, form.counter
        # WGSL rejects a loop that nothing seems to leave.
        condition = "" if form.loop.merge.exits or form.has_continuing else "true"
        if test is not None:
            condition = self._condition(test.condition, not test.when).text
        if counter is None or form.back_edge is None:
            return f"while {condition}" if condition else "loop"
        name = self._named[counter]
        step = assignment(name, self._context.expression(form.back_edge.operands[counter.index]))
        for sign in "+-" if counter.type.kind == types.INT_KIND else "":
            if step.removesuffix("u") == f"{name} {sign}= 1":
                step = name + sign * 2
        return f"for ({start}; {condition}; {step})"

    def _exit(self, exit: Exit) -> bool:
        """Whether it has printed the rest of its block too."""
        target, block = exit.target, exit.block
        owner = target.owner
        if exit.op is ops.EXIT:
            self._jump(exit)
            return True
        condition = self._condition(exit.condition, exit.when)
        if isinstance(owner, Loop) and block is owner.continuing and not is_straight(owner):
            self._break_if(exit, condition)
            return True
        self._open(f"if {condition.text}", exit)
        self._jump(exit)
        self._close()
        if isinstance(owner, If):
            self._else(exit.next, exit)
        return isinstance(owner, If)

    def _break_if(self, exit: Exit, condition: Snippet) -> None:
        """It must be the last statement, yet the variables of only one edge may change."""
        if exit.args or self._forms[exit.target.owner].loop.header.params:
            done = self._names.claim("done")
            self._line(f"let {done} = {condition.text};")
            condition = Snippet(done)
            self._open(f"if !{done}", exit)
            self._run(exit.next)
            self._close()
            if exit.args:
                self._open_else(exit)
                self._assign(exit.target.params, exit.args)
                self._close()
        self._line(f"break if {condition.text};")

    def _jump(self, exit: Exit) -> None:
        target, params, arguments = exit.target, exit.target.params, exit.args
        owner = target.owner
        if target.kind == CASE:
            raise NotExpressible("fall-through between cases", exit)
        if isinstance(owner, If) and bypass_of(owner) is exit:
            return
        form = self._forms.get(owner)
        if form is not None and target.kind != MERGE and not form.has_continuing:
            if target.kind == CONTINUE and is_straight(form.loop):
                return
            assert form.back_edge is not None
            params = [each for each in form.loop.header.params if each is not form.counter]
            arguments = [form.back_edge.operands[each.index] for each in params]
            if target.kind == CONTINUE:
                arguments = [phi_translate(exit, each) for each in arguments]
        self._assign(params, arguments)
        is_at_end = exit.op is ops.EXIT and exit.block.parent is owner
        if target.kind == CONTINUE and not is_at_end:
            self._line("continue;")
        elif target.kind == MERGE and not isinstance(owner, If):
            if form is not None and is_in_switch(exit, owner):
                raise NotExpressible("break from a loop inside a switch", exit)
            if form is not None or not is_at_end:
                self._line("break;")

    def _leave(self, instr: Instr) -> None:
        op, is_last = instr.op, instr.block is self._function.body
        if op is ops.KILL or op is ops.TERMINATE:
            self._line("discard;")
        elif op is not ops.RETURN and op is not ops.UNREACHABLE:
            raise NotExpressible(f"operation {op.name}", instr)
        result = self._frame.result
        if instr.operands:
            result = self._context.expression(instr.operands[0]).text
        if is_last and not result:
            return
        if is_last or op is not ops.UNREACHABLE:
            self._line(f"return {result};" if result else "return;")
