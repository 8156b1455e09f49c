"""The outputs of a stage, by keys that are equal across two modules."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Final

from shadir.grammar import name_of, spv
from shadir.ir import decorations, flags
from shadir.ir.decorations import Decoration
from shadir.ir.shader import EntryPoint
from shadir.ir.types import StructType, Type
from shadir.ir.values import Value, Variable
from shadir.verify.equivalence.declarations import Describer, has_built_in_members
from shadir.verify.equivalence.memory import is_local
from shadir.verify.equivalence.state import SymbolicState
from shadir.verify.equivalence.terms import OPAQUE, Expr
from shadir.verify.equivalence.values import Tree, build, leaves, parts_of, under, unwritten

Deco = spv.Decoration
_UNSET: Final = "unset"


class OutputPorts:
    """An unwritten built-in is not undefined, since some have defaults, and others an effect."""

    def __init__(
        self,
        state: SymbolicState,
        entry: EntryPoint,
        describer: Describer,
        constant: Callable[[Value], Tree],
    ) -> None:
        self._state = state
        self._describe = describer
        self.variables = [
            each
            for each in entry.interface
            if isinstance(each, Variable)
            and each.mode == spv.StorageClass.Output
            and is_local(each, entry.model)
        ]
        self.labels: dict[Expr, str] = {}
        self._blanks = {variable: self._blank(variable) for variable in self.variables}
        for variable, blank in self._blanks.items():
            initializer = variable.initializer
            state.cells[variable] = blank if initializer is None else constant(initializer)

    def _blank(self, variable: Variable) -> Tree:
        graph, type = self._state.graph, variable.data_type
        if not has_built_in_members(type) and not decorations.has(
            variable.decorations, Deco.BuiltIn
        ):
            return unwritten(graph, type)
        return build(graph, type, lambda sort, _: graph.apply(_UNSET, sort))

    def _ports(self, variable: Variable, tree: Tree) -> Iterator[tuple[Expr, Tree]]:
        type, own = variable.data_type, variable.decorations
        if isinstance(type, StructType) and has_built_in_members(type):
            for member, part in zip(type.members, parts_of(tree), strict=True):
                yield self._key(variable, member.name, member.type, own + member.decorations), part
        else:
            yield self._key(variable, variable.name, type, own), tree

    def _key(
        self, variable: Variable, name: str, type: Type, present: tuple[Decoration, ...]
    ) -> Expr:
        described = self._describe.type(type), self._describe.decorations(present)
        key = self._state.graph.apply(("output", described, variable.flags & flags.RELAXED), OPAQUE)
        built_in, location = (decorations.number(present, k) for k in (Deco.BuiltIn, Deco.Location))
        other = f"at location {location}" if built_in is None else name_of(spv.BuiltIn, built_in)
        self.labels[key] = f"the output '{name}'" if name else f"the output {other}"
        return key

    def ignore(self, variables: list[Variable]) -> None:
        self.variables = [each for each in self.variables if each not in variables]

    def values(self) -> dict[Expr, list[Tree]]:
        """The scalars of each output, less the built-ins that were never written."""
        state, found = self._state, dict[Expr, list[Tree]]()
        for variable in self.variables:
            for key, tree in self._ports(
                variable, under(state.graph, state.guard, state.cells[variable])
            ):
                scalars = list(leaves(tree))
                if not all(isinstance(each, Expr) and each.detail == _UNSET for each in scalars):
                    found.setdefault(key, []).extend(scalars)
        return dict(sorted(found.items(), key=lambda item: item[0].id))

    def take(self) -> tuple[Hashable, list[Tree]]:
        """The keys and the scalars of a vertex that is emitted, which leaves them undefined."""
        found = self.values()
        self._state.cells.update(self._blanks.items())
        return tuple(found), [scalar for each in found.values() for scalar in each]
