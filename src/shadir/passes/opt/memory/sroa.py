"""Scalar replacement of aggregates (SROA), for `split-struct-vars` and `split-array-vars`.

A pass gives the split as a tree of `SplitNode`s that follows the variable's type. The array levels
that it keeps wrap every piece below them:

    struct { float x; vec2 y; } s[4]   ->   float s[*].x[4];  vec2 s[*].y[4]

A load, store or copy that spans several pieces becomes one for each. A constant index out of range
reads an undefined value and stores nothing.

A variable stays whole if it would give more than `MAX_PIECES` variables, if one access would become
more than that many, or if its address escapes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.analysis import alias
from shadir.analysis.accesses import Accesses, may_split_copy
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.debug import Note
from shadir.ir.derefs import Path, constant_index, pointer_type, wildcard_length, wildcards
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import (
    INTERNAL_MODES,
    delete_variable,
    follow_deref,
    remove_access,
    remove_unused_derefs,
)
from shadir.ir.edit.splitting import resolve_wildcard, split_access
from shadir.ir.instructions import Instr
from shadir.ir.op import pass_through
from shadir.ir.shader import Function, Shader
from shadir.ir.types import AGGREGATE_KINDS, STRUCT_KIND, Type
from shadir.ir.values import Value, Variable
from shadir.passes.manager.definition import Modes
from shadir.passes.opt.memory.sroa_variables import KEPT, make_piece

MAX_PIECES: Final = 256
# An initialiser is walked once for each piece, so one with more leaves than this is not split.
_MAX_INITIAL_LEAVES: Final = 65_536


class SplitNode:
    """A part of a variable. It has a child for each index if it `splits`, and otherwise one.

    With no children it is a piece. Its name then shows `unsplit` more array levels.
    """

    def __init__(
        self, type: Type, splits: bool, children: list[SplitNode], unsplit: int = 0
    ) -> None:
        self.type = type
        self.splits = splits
        self.children = children
        self.unsplit = unsplit
        self.piece: Variable | None = None
        # How many accesses a load, store or copy of all of it becomes, at most.
        self.accesses: int = sum(child.accesses for child in children) or 1
        if children and not splits:
            self.accesses *= type.length or MAX_PIECES + 1


Planner = Callable[[Accesses], "SplitNode | None"]


def split_variables(shader: Shader, modes: Modes, plan: Planner) -> bool:
    replacer = _ScalarReplacer(shader, modes & INTERNAL_MODES, plan)
    for function in shader.functions:
        function.locals = replacer.split(function.locals)
    shader.variables = replacer.split(shader.variables)
    if not replacer.plans:
        return False
    replacer.rewrite()
    return True


class _ScalarReplacer:
    def __init__(self, shader: Shader, modes: Modes, plan: Planner) -> None:
        self.shader = shader
        self.modes = modes
        self.plan = plan
        self.plans: dict[Variable, SplitNode] = {}
        self._accesses: list[Accesses] = []
        # The derefs met while taking one access apart; many served only to make others.
        self._visited: list[Value] = []
        # The pieces that are a part of their variable as it was declared, with their indices.
        self._piece_paths: dict[Value, list[tuple[Variable, tuple[int, ...]]]] = {}

    def split(self, variables: list[Variable]) -> list[Variable]:
        """A list of variables with pieces in place of those that split."""
        result: list[Variable] = []
        for variable in variables:
            result.append(variable)
            if variable.mode in self.modes and _may_split_variable(variable):
                accesses = Accesses(variable)
                root = self.plan(accesses) if accesses.are_ordinary() else None
                if root is not None and _fits(root, accesses):
                    self.plans[variable] = root
                    self._accesses.append(accesses)
                    self._piece_paths[variable] = []
                    result.pop()
                    self._make_pieces(variable, root, (), result)
        return result

    def _make_pieces(
        self, variable: Variable, node: SplitNode, indices: tuple[int, ...], made: list[Variable]
    ) -> None:
        for index, child in enumerate(node.children):
            self._make_pieces(variable, child, (*indices, index if node.splits else KEPT), made)
        if not node.children:
            node.piece = make_piece(self.shader.constants, variable, indices, node.unsplit)
            made.append(node.piece)
            if KEPT not in indices:
                self._piece_paths[variable].append((node.piece, indices))

    def rewrite(self) -> None:
        for accesses in self._accesses:
            for access in accesses.reads + accesses.writes:
                if access.op is not ops.REMOVED:
                    self._rewrite_access(access)
        for accesses in self._accesses:
            for deref in reversed(accesses.derefs):
                remove_unused_derefs(deref)
            delete_variable(accesses.variable)
        if self.shader.debug_set:
            for function in self.shader.functions:
                self._declare_pieces(function)

    def _rewrite_access(self, access: Instr) -> None:
        if access.op is ops.COPY:
            self._copy(Builder.replacing(access), access.operands[0], access.operands[1])
            remove_access(access)
        else:
            for part in split_access(access, self._spans_pieces):
                self._move_to_piece(part)
        while self._visited:
            remove_unused_derefs(self._visited.pop())

    def _spans_pieces(self, deref: Value) -> bool:
        found = self._locate(deref)
        return found.spans_pieces and not found.out_of_range

    def _move_to_piece(self, access: Instr) -> None:
        builder, found = Builder.replacing(access), self._locate(access.operands[0])
        if access.op is ops.STORE:
            if not found.out_of_range:
                builder.store(found.rebuild(builder), access.operands[1])
        elif found.out_of_range:
            access.replace_uses(builder.constants.undef(access.type))
        else:
            access.replace_uses(builder.load(found.rebuild(builder)))
        remove_access(access)

    def _copy(self, builder: Builder, target: Value, source: Value) -> None:
        type = pointer_type(target).pointee
        to, origin = self._locate(target), self._locate(source)
        if to.out_of_range or origin.out_of_range:
            return
        if to.split_wildcard >= 0 or origin.split_wildcard >= 0:
            ordinal = max(to.split_wildcard, origin.split_wildcard)
            ours, theirs = wildcards(target)[ordinal], wildcards(source)[ordinal]
            for index in range(wildcard_length(ours)):
                part = resolve_wildcard(builder, target, ours, index)
                self._copy(builder, part, resolve_wildcard(builder, source, theirs, index))
        elif not to.spans_pieces and not origin.spans_pieces:
            builder.copy(to.rebuild(builder), origin.rebuild(builder))
        elif type.kind == STRUCT_KIND:
            for index in range(type.length):
                self._copy(builder, builder.member(target, index), builder.member(source, index))
        else:
            self._copy(builder, builder.wildcard(target), builder.wildcard(source))

    def _locate(self, deref: Value) -> _SplitPath:
        self._visited.append(deref)
        path = Path(deref)
        return _SplitPath(path, None if path.variable is None else self.plans.get(path.variable))

    def _declare_pieces(self, function: Function) -> None:
        declare = pass_through(spv.DebugInfo.DebugDeclare, self.shader.debug_set)
        for instr in function.instructions():
            if instr.notes is not None:
                notes: list[Note] = []
                for note in instr.notes:
                    paths = self._piece_paths.get(note.operands[1]) if note.op is declare else None
                    if paths is None:
                        notes.append(note)
                    else:
                        notes += [self._declaration(note, piece, path) for piece, path in paths]
                instr.notes = notes or None

    def _declaration(self, note: Note, piece: Variable, indices: tuple[int, ...]) -> Note:
        operands = note.operands.copy()
        operands[1] = piece
        operands += [self.shader.constants.scalar(types.U32, index) for index in indices]
        return Note(note.op, operands, note.loc)


class _SplitPath:
    """Where a path leads once its variable is split."""

    def __init__(self, path: Path, node: SplitNode | None) -> None:
        self.path = path
        self.piece: Variable | None = None
        self.kept: list[Value] = []
        self.out_of_range = False
        self.spans_pieces = False
        # Which of the path's wildcards is the first to stand on a level that splits.
        self.split_wildcard = -1
        if node is not None:
            self._descend(node)

    def _descend(self, node: SplitNode) -> None:
        for step in self.path.steps:
            if not node.splits:
                self.kept.append(step)
                node = node.children[0] if node.children else node
                continue
            index = constant_index(step)
            if index is None:
                self.split_wildcard = wildcards(self.path.deref).index(step)
                return
            if not 0 <= index < len(node.children):
                self.out_of_range = True
                return
            node = node.children[index]
        self.piece = node.piece
        self.spans_pieces = node.piece is None

    def rebuild(self, builder: Builder) -> Value:
        if self.piece is None:
            return self.path.deref
        deref = builder.deref(self.piece)
        for step in self.kept:
            deref = follow_deref(builder, deref, step)
        return deref


def _may_split_variable(variable: Variable) -> bool:
    type, initializer = variable.data_type, variable.initializer
    if not type.kind & AGGREGATE_KINDS or variable.decorations or alias.is_overlaid(variable):
        return False
    if initializer is None:
        return True
    return is_known(initializer) and (
        not initializer.operands or type.leaves <= _MAX_INITIAL_LEAVES
    )


def _fits(root: SplitNode, accesses: Accesses) -> bool:
    """Whether every access can be taken apart, into no more than `MAX_PIECES`."""
    for access in accesses.reads + accesses.writes:
        if access.op is ops.COPY and not may_split_copy(access):
            return False
    for deref in accesses.derefs:
        node = root
        for step in Path(deref).steps:
            index = constant_index(step) if node.splits else 0
            if index is not None and 0 <= index < len(node.children):
                node = node.children[index]
            elif node.children:
                node = node.children[0]
        if node.accesses > MAX_PIECES and not all(u.op.is_deref for u in deref.users()):
            return False
    return True
