"""Lays out a function's control-flow graph on a grid.

The tree gives the drawing: a block's parts stand one under another, the arms of an `if` side by
side, and the cases of a `switch` in a column beside it. A jump that passes other nodes runs in a
`track`, which is an empty column or the gap next to the construct that it leaves, so none crosses a
node.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from shadir.formats.text.keywords import exit_word
from shadir.formats.text.spelling import Speller, is_inline
from shadir.ir import ops
from shadir.ir.arithmetic import to_signed
from shadir.ir.control import Case, Construct, Exit, If, Join, Loop, Switch
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.report.explain.history import History
from shadir.report.statistics import is_counted

# From the middle of a column to a track beside it, in columns. Nested constructs take turns.
_TRACKS: Final = (0.48, 0.45, 0.42)


class LayoutNode(NamedTuple):
    """`first` and `last` number the values that it runs from and to. `end` is how it ends.

    A node with no line of its own has no `last`, and its `first` is the line before it.
    """

    column: int
    row: int
    first: int
    last: int | None
    size: int
    title: str
    end: str


class LayoutEdge(NamedTuple):
    """`kind` is "true", "false", "back" or nothing."""

    source: int
    target: int
    track: float
    kind: str


class Graph(NamedTuple):
    function: int
    nodes: tuple[LayoutNode, ...]
    edges: tuple[LayoutEdge, ...]


def graph_of(function: Function, history: History) -> Graph:
    drawing = _Drawing(history)
    drawing.block(function.body, 0, 0, function, "entry")
    return Graph(history.lives[function].number, tuple(drawing.nodes), tuple(drawing.edges))


class _Drawing:
    """`block` and the constructs return the columns that they take, and the first row left free."""

    def __init__(self, history: History) -> None:
        self.nodes: list[LayoutNode] = []
        self.edges: list[LayoutEdge] = []
        self._history = history
        self._depth = 0
        # Jumps whose target is still to be placed: the node, the kind, and whether the way down
        # from it is clear.
        self._waiting: dict[Join, list[tuple[int, str, bool]]] = {}

    def block(
        self, block: Block, column: int, row: int, owner: Value, title: str
    ) -> tuple[int, int]:
        width, run = 1, list[Instr]()
        for instr in block.instructions():
            run.append(instr)
            if not (instr.op.terminates or isinstance(instr, Exit | Construct)):
                continue
            node = self._add_node(column, row, run, owner, title)
            row, run, title = row + 1, [], ""
            if isinstance(instr, Construct):
                inner, row = self._construct(instr, node, column, row)
                width = max(width, inner)
            elif isinstance(instr, Exit):
                self._exit(instr, node, column)
            owner = instr if instr in self._history.present else owner
        return width, row

    def _add_node(self, column: int, row: int, run: list[Instr], owner: Value, title: str) -> int:
        lives, present = self._history.lives, self._history.present
        shown = [lives[each].number for each in run if each in present]
        first, last = (shown[0], shown[-1]) if shown else (lives[owner].number, None)
        size = sum(map(is_counted, run))
        self.nodes.append(LayoutNode(column, row, first, last, size, title, self._ending(run[-1])))
        return len(self.nodes) - 1

    def _ending(self, instr: Instr) -> str:
        if isinstance(instr, If | Switch):
            return f"{instr.op.name} {self._spelled(instr.operands[0])}"
        if not isinstance(instr, Exit):
            return "" if isinstance(instr, Loop) else instr.op.name
        word = exit_word(instr.target)
        if instr.op is ops.EXIT_IF:
            return f"{word} {'if' if instr.when else 'unless'} {self._spelled(instr.condition)}"
        return word if is_counted(instr) else ""

    def _spelled(self, value: Value) -> str:
        return Speller().operand(value) if is_inline(value) else self._history.name_of(value)

    def _exit(self, exit: Exit, node: int, column: int) -> None:
        kind, owner = "", exit.target.owner
        if exit.op is ops.EXIT_IF:
            kind, otherwise = ("true", "false") if exit.when else ("false", "true")
            self.edges.append(LayoutEdge(node, node + 1, column, otherwise))
        is_clear = exit.op is ops.EXIT and isinstance(owner, If)
        self._waiting.setdefault(exit.target, []).append((node, kind, is_clear))

    def _construct(self, construct: Construct, head: int, column: int, row: int) -> tuple[int, int]:
        self._depth += 1
        if isinstance(construct, Loop):
            width, row = self._loop(construct, head, column, row)
        elif isinstance(construct, Switch):
            width, row = self._switch(construct, head, column, row)
        else:
            width, row = self._if(construct, head, column, row)
        self._depth -= 1
        self._arrive(construct.merge, column + width - 1)
        return width, row

    def _if(self, construct: Construct, head: int, column: int, row: int) -> tuple[int, int]:
        width, bottom = 0, row
        for arm, kind in zip(construct.blocks, ("true", "false"), strict=True):
            if arm.first is arm.last and not is_counted(arm.terminator):
                self._waiting.setdefault(construct.merge, []).append((head, kind, False))
                continue
            self.edges.append(LayoutEdge(head, len(self.nodes), column + width, kind))
            title = "then" if kind == "true" else "else"
            inner, end = self.block(arm, column + width, row, construct, title)
            width, bottom = width + inner, max(bottom, end)
        return max(width, 1), bottom

    def _loop(self, loop: Loop, head: int, column: int, row: int) -> tuple[int, int]:
        top = len(self.nodes)
        self.edges.append(LayoutEdge(head, top, column, ""))
        width, row = self.block(loop.body, column, row, loop, "loop")
        self._arrive(loop.continue_target, column + width - 1)
        inner, row = self.block(loop.continuing, column, row, loop, "continuing")
        for node, _, _ in self._waiting.pop(loop.header, []):
            self.edges.append(LayoutEdge(node, top, column - self._track(), "back"))
        return max(width, inner), row

    def _switch(self, switch: Switch, head: int, column: int, row: int) -> tuple[int, int]:
        width = 1
        for case in switch.cases:
            self.edges.append(LayoutEdge(head, len(self.nodes), column, ""))
            self._arrive(case.join, column + width)
            inner, row = self.block(case, column + 1, row, switch, _title_of(case, switch))
            width = max(width, inner)
        return width + 1, row

    def _arrive(self, join: Join, rightmost: int) -> None:
        """Lead the jumps to a join to the node that is placed next."""
        for node, kind, is_clear in self._waiting.pop(join, []):
            track = self.nodes[node].column if is_clear else rightmost + self._track()
            self.edges.append(LayoutEdge(node, len(self.nodes), track, kind))

    def _track(self) -> float:
        return _TRACKS[self._depth % len(_TRACKS)]


def _title_of(case: Case, switch: Switch) -> str:
    type = switch.selector.type
    numbers = [to_signed(type.width, bits) if type.signed else bits for bits in case.values]
    return "default" if case.is_default else f"case {', '.join(map(str, numbers))}"
