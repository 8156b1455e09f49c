"""One object for all the derefs of a function that take the same path."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.derefs import is_step, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value


class Place:
    """A node in the tree of paths. `loads` is for the running pass to fill."""

    def __init__(self, deref: Value, parent: Place | None) -> None:
        self.parent = parent
        self.type = pointer_type(deref).pointee
        self.mode = pointer_type(deref).mode
        # Its index in its parent, if that is constant and sure to be in range; otherwise -1.
        self.index = -1
        self.loads: list[Instr] = []


class Places:
    def __init__(self) -> None:
        self._known: dict[Value, Place] = {}
        # Not kept in each place, which would make the tree a cycle for the collector to find.
        self._children: dict[Place, dict[object, Place]] = {}

    def of(self, deref: Value) -> Place:
        place = self._known.get(deref)
        if place is None:
            if is_step(deref):
                parent = self.of(deref.operands[0])
                place = _child(parent, self._children.setdefault(parent, {}), deref)
            elif deref.op is ops.DEREF_VAR:
                place = self.of(deref.operands[0])
            else:
                place = Place(deref, None)
            self._known[deref] = place
        return place


def _child(parent: Place, children: dict[object, Place], step: Value) -> Place:
    key: object = None
    index = -1
    if step.op is ops.DEREF_MEMBER:
        key = index = step.literals[0]
    elif step.op is ops.DEREF_ELEMENT:
        operand = key = step.operands[1]
        if isinstance(operand, Constant):
            key = index = operand.signed
    place = children.get(key)
    if place is None:
        place = children[key] = Place(step, parent)
        if 0 <= index < parent.type.length:
            place.index = index
    return place
