"""Evaluates constants, and every instruction that is not control flow."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Final, NamedTuple

from shadir.grammar import name_of, spv
from shadir.ir import decorations, flags, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.op import TEXTURE
from shadir.ir.shader import EntryPoint
from shadir.ir.values import HOLE, Constant, Declaration, Value, Variable
from shadir.verify.equivalence import precision
from shadir.verify.equivalence.arithmetic import Arithmetic, is_arithmetic, is_move
from shadir.verify.equivalence.declarations import Describer
from shadir.verify.equivalence.effects import Effects
from shadir.verify.equivalence.memory import SymbolicMemory
from shadir.verify.equivalence.outputs import OutputPorts
from shadir.verify.equivalence.state import Hazard, SymbolicState
from shadir.verify.equivalence.terms import CONSTANT, OPAQUE, TRUE, Expr, Unproved
from shadir.verify.equivalence.values import (
    Risky,
    Tree,
    build,
    endangered,
    leaves,
    map_leaves,
    parts_of,
    require_modelled,
    risks_of,
    sort_of,
    term_of,
    unwritten,
    with_risks,
)

Op = spv.Op
# With its id and its default, the name of a specialisation constant.
SPECIALISED: Final = "specialised"
_SCALARS: Final = (
    *(Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse),
    *(Op.Constant, Op.ConstantTrue, Op.ConstantFalse),
)
_COMPOSITES: Final = (Op.SpecConstantComposite, Op.ConstantComposite)
_REPLICATES: Final = (Op.SpecConstantCompositeReplicateEXT, Op.ConstantCompositeReplicateEXT)
# Decorations of instructions. Any pointers may alias, and a conversion's are part of its name.
_MODELLED: Final = (
    *(spv.Decoration.Aliased, spv.Decoration.AliasedPointer, spv.Decoration.FPRoundingMode),
    spv.Decoration.SaturatedToLargestFloat8NormalConversionEXT,
)
_EMITS: Final = (ops.EMIT_VERTEX, ops.EMIT_STREAM_VERTEX)
_WITH_POINTER: Final = {ops.MODF_STORE: ops.MODF, ops.FREXP_STORE: ops.FREXP}
_CONVERSIONS: Final = ops.named("s2s u2u f2f bitcast")
_WITH_SCOPE: Final = spv.MemoryAccess.MakePointerAvailable | spv.MemoryAccess.MakePointerVisible


class FloatModel(NamedTuple):
    # Whether all arithmetic counts as `precise`.
    is_exact: bool
    # Whether either shader declares `FloatControls2`.
    has_fast_math_modes: bool


class Instructions:
    def __init__(self, state: SymbolicState, entry: EntryPoint, floats: FloatModel) -> None:
        self._state = state
        self._graph = state.graph
        self._constants: dict[Value, tuple[Tree, dict[Expr, Hazard]]] = {}
        self.describer = describer = Describer(state.graph, self.constant)
        self.memory = memory = SymbolicMemory(state, entry, describer)
        self._arithmetic = Arithmetic(state, entry, memory, describer, floats.is_exact)
        self._effects = Effects(state, entry, memory, describer)
        memory.number_variables(entry.function.shader.variables)
        self.outputs = OutputPorts(state, entry, describer, self.constant)
        self._tracks_fast_math = floats.has_fast_math_modes

    def constant(self, value: Value) -> Tree:
        """A value from outside any function. Its hazards are met wherever it is used.

        B is spared those of A's own constants, which are evaluated before either shader runs.
        """
        state = self._state
        if isinstance(value, Variable):
            return self.memory.pointer_to(value)
        if value not in self._constants:
            saved = state.guard, state.hazards
            state.guard, state.hazards = TRUE, {}
            tree = self._declared(value)
            met = state.hazards.items()
            own = {k: each for k, each in met if (k, each.condition) not in state.granted}
            state.declared.update([(k, each.condition) for k, each in own.items()])
            self._constants[value] = tree, own
            state.guard, state.hazards = saved
        tree, hazards = self._constants[value]
        for cause, hazard in hazards.items():
            state.add_hazard(cause, self._graph.both(state.guard, hazard.condition), state.place)
        return tree

    def _declared(self, value: Value) -> Tree:
        graph, type = self._graph, value.type
        if isinstance(value, Constant):
            if value.operands:
                return tuple([self.constant(each) for each in value.operands])
            return build(graph, type, lambda sort, _: graph.constant(sort, value.bits))
        if value.op is ops.UNDEF:
            return unwritten(graph, type)
        if value.op is ops.TYPE:
            return self.describer.type(type)
        if not isinstance(value, Declaration):
            raise Unproved("a function as an operand is not modelled")
        operands = [self.constant(each) for each in value.operands]
        opcode = None if value.op.extended_set else value.op.opcode
        if opcode in _SCALARS and type.components:
            bits = sum(word << 32 * n for n, word in enumerate(value.literals))
            default = graph.constant(
                sort_of(type), bits or opcode in (Op.SpecConstantTrue, Op.ConstantTrue)
            )
            number = decorations.number(value.decorations, spv.Decoration.SpecId)
            if number is None:
                return default
            return graph.apply((SPECIALISED, number, default), default.sort)
        if type.kind & types.COMPOSITE_KINDS and opcode in (*_COMPOSITES, *_REPLICATES):
            require_modelled(graph, type)
            return tuple(operands) * (type.length if opcode in _REPLICATES else 1)
        if (
            opcode == Op.SpecConstantOp
            and (result := self._specialised(value, operands)) is not None
        ):
            return result
        marks = self.describer.decorations(value.decorations)
        name = value.op.name, value.literals, self.describer.type(type), marks
        site = graph.apply(name, OPAQUE, *map(term_of, leaves(tuple(operands))))
        return build(graph, type, lambda sort, path: graph.apply(path, sort, site))

    def _specialised(self, value: Value, operands: list[Tree]) -> Tree | None:
        inner, *literals = [word for word in value.literals if word != HOLE]
        op = ops.BY_OPCODE.get(("", inner))
        if op is None or not is_arithmetic(op):
            return None
        if not all(each.type.plain for each in (value, *value.operands)):
            return None
        instr = Value(op, value.type, value.operands, tuple(literals), False)
        instr.flags = flags.EXACT
        return self._arithmetic.evaluate(instr, operands)

    def evaluate(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        if self._tracks_fast_math:
            operands = [self._assuming_finite(instr, each) for each in operands]
        if instr.flags & flags.RELAXED and not instr.op.traits & TEXTURE:
            return self._finish(instr, self._evaluate_relaxed(instr, operands))
        return self.finish(instr, self._evaluate(instr, operands))

    def _evaluate_relaxed(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        graph, type = self._graph, instr.type
        if is_arithmetic(instr.op) and type.scalar_kind and type.width == precision.WIDTH:
            compute = partial(self._arithmetic.evaluate, instr)
            return precision.computed(graph, type, operands, compute, only_moves=is_move(instr.op))
        if not instr.op.is_deref:
            pairs = zip(instr.operands, operands, strict=True)
            operands = [precision.relaxed(graph, value.type, each) for value, each in pairs]
        return precision.relaxed(graph, type, self._evaluate(instr, operands))

    def finish(self, instr: Value, result: Tree) -> Tree:
        """Apply the decorations that any result may have."""
        if instr.flags & flags.RELAXED:
            result = precision.relaxed(self._graph, instr.type, result)
        return self._finish(instr, result)

    def _finish(self, instr: Value, result: Tree) -> Tree:
        for decoration in instr.decorations:
            if decoration.kind not in _MODELLED:
                raise Unproved(f"{name_of(spv.Decoration, decoration.kind)} is not modelled here")
        return self._assuming_finite(instr, result) if self._tracks_fast_math else result

    def _assuming_finite(self, instr: Value, tree: Tree) -> Tree:
        """With `FloatControls2`, even a load or an extract has fast-math flags."""
        mode = instr.flags & flags.FAST_MATH
        if mode == flags.HAS_FAST_MATH:
            return tree

        def change(scalar: Tree) -> Tree:
            term = term_of(scalar) if isinstance(scalar, (Expr, Risky)) else TRUE
            if term.sort >= 0 or term.op == CONSTANT:
                return scalar
            return endangered(scalar, self._graph.apply(("fast math", mode), OPAQUE, term))

        return map_leaves(change, tree)

    def _evaluate(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        op, memory = instr.op, self.memory
        if op is ops.LOAD:
            first, _ = self._memory_operands(instr, operands[1:])
            return memory.load(instr.operands[0], operands[0], first)
        if op is ops.STORE:
            first, _ = self._memory_operands(instr, operands[2:])
            memory.store(instr.operands[0], operands[0], operands[1], first)
        elif op is ops.DEREF_VAR:
            return operands[0]
        elif op is ops.DEREF_MEMBER or op is ops.DEREF_ELEMENT:
            return memory.step(instr, operands[0], operands[1] if op is ops.DEREF_ELEMENT else None)
        elif op is ops.DEREF_CAST and instr.type.plain and instr.operands[0].type.plain:
            return with_risks(term_of(operands[0]), risks_of(operands[0]))
        elif op is ops.DEREF_PTR_AS_ARRAY:
            return memory.offset(pointer_type(instr.operands[0]), *operands)
        elif op is ops.COPY:
            target, source = self._memory_operands(instr, operands[2:])
            loaded = memory.load(instr.operands[1], operands[1], source or target)
            memory.store(instr.operands[0], operands[0], loaded, target)
        elif op in _WITH_POINTER:
            return self._split_through_pointer(instr, operands)
        elif op in _EMITS:
            name, scalars = self.outputs.take()
            self._effects.event((op.name, name), [*operands, *scalars], is_convergent=False)
        elif is_arithmetic(op):
            return self._arithmetic.evaluate(instr, operands)
        elif (conversion := _as_conversion(instr)) is not None:
            return self._arithmetic.evaluate(conversion, operands)
        else:
            return self._effects.evaluate(instr, operands)
        return ()

    def _memory_operands(
        self, instr: Value, ids: Sequence[Tree]
    ) -> tuple[tuple[Hashable, ...], ...]:
        """Two masks, each with what it brings. Either may be absent."""
        if not instr.literals:
            return (), ()
        scopes: Iterator[Tree] = iter(ids)
        words = tuple([next(scopes) if word == HOLE else word for word in instr.literals])
        mask = instr.literals[0]
        count = 1 + (mask & (spv.MemoryAccess.Aligned | _WITH_SCOPE)).bit_count()
        return (words[:count], words[count:]) if instr.op is ops.COPY else (words, ())

    def _split_through_pointer(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        """`modf` or `frexp`, in the form that stores its second result."""
        parts = [instr.type, pointer_type(instr.operands[1]).pointee]
        pair = types.StructType().define([types.Member(each) for each in parts])
        whole = Value(_WITH_POINTER[instr.op], pair, instr.operands[:1], (), False)
        whole.flags, whole.decorations = instr.flags, instr.decorations
        first, second = parts_of(self._evaluate(whole, operands[:1]))
        self.memory.store(instr.operands[1], operands[1], second, ())
        return first


def _as_conversion(instr: Value) -> Value | None:
    """The reader gives no row to a conversion of a type that the device can only store."""
    row = ops.BY_OPCODE.get((instr.op.extended_set, instr.op.opcode))
    if row not in _CONVERSIONS or not all(x.type.components for x in (instr, *instr.operands)):
        return None
    conversion = Value(row, instr.type, instr.operands, (), False)
    conversion.flags, conversion.decorations = instr.flags, instr.decorations
    return conversion
