"""The tree of deref paths: one node for all the derefs of a function that take the same path."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.derefs import is_step, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value


class DerefNode:
    """A node in the tree of paths. `loads` is for the running pass to fill."""

    def __init__(self, deref: Value, parent: DerefNode | None) -> None:
        self.parent = parent
        self.type = pointer_type(deref).pointee
        self.mode = pointer_type(deref).mode
        # Its index in its parent, if that is constant and sure to be in range; otherwise -1.
        self.index = -1
        self.loads: list[Instr] = []


class DerefTree:
    def __init__(self) -> None:
        self._known: dict[Value, DerefNode] = {}
        # Not kept in each node, which would make the tree a cycle for the collector to find.
        self._children: dict[DerefNode, dict[object, DerefNode]] = {}

    def of(self, deref: Value) -> DerefNode:
        node = self._known.get(deref)
        if node is None:
            if is_step(deref):
                parent = self.of(deref.operands[0])
                node = _child(parent, self._children.setdefault(parent, {}), deref)
            elif deref.op is ops.DEREF_VAR:
                node = self.of(deref.operands[0])
            else:
                node = DerefNode(deref, None)
            self._known[deref] = node
        return node


def _child(parent: DerefNode, children: dict[object, DerefNode], step: Value) -> DerefNode:
    key: object = None
    index = -1
    if step.op is ops.DEREF_MEMBER:
        key = index = step.literals[0]
    elif step.op is ops.DEREF_ELEMENT:
        operand = key = step.operands[1]
        if isinstance(operand, Constant):
            key = index = operand.signed
    node = children.get(key)
    if node is None:
        node = children[key] = DerefNode(step, parent)
        if 0 <= index < parent.type.length:
            node.index = index
    return node
