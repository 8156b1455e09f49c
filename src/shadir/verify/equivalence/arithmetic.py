"""Evaluates the instructions that only compute: composites, integers, floats and conversions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, types
from shadir.ir.op import BY_COMPONENT, COMPONENTWISE, PACKS, Op
from shadir.ir.shader import EntryPoint
from shadir.ir.types import Type
from shadir.ir.values import Value
from shadir.verify.equivalence import float_ops, floats, integer_ops, integers
from shadir.verify.equivalence.declarations import Describer
from shadir.verify.equivalence.float_ops import ExactOps, RealOps
from shadir.verify.equivalence.memory import SymbolicMemory
from shadir.verify.equivalence.state import SymbolicState
from shadir.verify.equivalence.terms import (
    CONSTANT,
    FALSE,
    OPAQUE,
    TRUE,
    Expr,
    Unproved,
    by_id,
    cone,
)
from shadir.verify.equivalence.values import (
    NOT_FINITE,
    POISON,
    Tree,
    build,
    choose,
    constant_index,
    derived,
    endangered,
    in_domain,
    leaves,
    map_leaves,
    parts_of,
    passed_on,
    risks_of,
    sort_of,
    term_of,
    unwritten,
    with_risks,
)

Mode = spv.ExecutionMode
_NOT_IEEE: Final = (Mode.DenormFlushToZero, Mode.RoundingModeRTZ)
_FLOAT_CONTROLS: Final = (
    *_NOT_IEEE,
    *(Mode.SignedZeroInfNanPreserve, Mode.DenormPreserve, Mode.RoundingModeRTE),
    *(Mode.ContractionOff, Mode.FPFastMathDefault),
)
_MANNER: Final = flags.EXACT | flags.FAST_MATH
_UNUSED_COMPONENT: Final = 0xFFFFFFFF
_OTHER_COMPUTATIONS: Final = BY_COMPONENT | COMPONENTWISE | PACKS


class Arithmetic:
    """With `exact`, or under any float control, every float op counts as `precise`."""

    def __init__(
        self,
        state: SymbolicState,
        entry: EntryPoint,
        memory: SymbolicMemory,
        describer: Describer,
        exact: bool,
    ) -> None:
        self._state = state
        self._graph = state.graph
        self._memory = memory
        self._describe = describer
        modes = {each.kind for each in entry.function.execution_modes}
        self._is_exact = exact or not modes.isdisjoint(_FLOAT_CONTROLS)
        self._is_ieee = modes.isdisjoint(_NOT_IEEE)

    def evaluate(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        """For an op that `is_arithmetic`."""
        name = instr.op.name
        if name in _MOVES:
            return _MOVES[name](self, instr, *operands)
        if name in integer_ops.MEANINGS:
            return _by_component(partial(self._integer, instr), instr.type, operands)
        if name in float_ops.COMPONENTWISE or name in float_ops.GEOMETRIC:
            return self._float(instr, operands)
        return self._uninterpreted(instr, operands)

    def _manner(self, instr: Value) -> Hashable:
        return instr.flags & _MANNER, self._describe.decorations(instr.decorations)

    def _integer(self, instr: Value, *operands: Tree) -> Tree:
        graph, name, terms = self._graph, instr.op.name, [term_of(each) for each in operands]
        sort = sort_of(instr.type)
        is_test = _tests_for_nan(name, terms)
        if is_test and graph.stand_ins and not graph.stand_ins.isdisjoint(cone(terms)):
            # A's term may be a NaN where B's is not.
            term = graph.symbol(sort)
        elif is_test and (lost := _cancelled(operands[0])):
            # `x - x` is 0 for all other purposes, but this may be a test of `x`.
            term = graph.apply((name, NOT_FINITE), sort, *terms, *lost)
        elif terms[0].sort < 0 and (instr.decorations or not self._is_ieee):
            term = graph.apply((name, self._manner(instr)), sort, *terms)
        else:
            term = integer_ops.MEANINGS[name](graph, sort, *terms)
        if name in integer_ops.UNDEFINED:
            self._state.rely_on(risks_of(operands[1]))
            self._state.undefined_if("divides by zero", integer_ops.UNDEFINED[name](graph, *terms))
        elif name in ("f2s", "f2u") and term.op != CONSTANT:
            self._state.hazard("converts a float that may be out of range", term)
            self._state.rely_on(risks_of(operands[0]))
        if instr.flags & flags.NO_WRAP:
            self._state.hazard(("promises not to wrap", name, instr.flags & flags.NO_WRAP), *terms)
        result = in_domain(graph, name, derived(term, *operands))
        if name in integer_ops.POISONED:
            return endangered(result, POISON, integer_ops.POISONED[name](graph, *terms))
        return result

    def _float(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        name, sort = instr.op.name, sort_of(instr.type)
        if not (self._is_exact or instr.flags & _MANNER or instr.decorations):
            self._graph.has_real_arithmetic = True
            real = RealOps(self._graph, sort)
            if name in float_ops.GEOMETRIC:
                return real.evaluate(name, operands)
            return _by_component(lambda *x: real.evaluate(name, x), instr.type, operands)
        if name in float_ops.GEOMETRIC and name != "scale":
            return self._uninterpreted(instr, operands)
        is_ieee = self._is_ieee and not instr.decorations
        exact = ExactOps(self._graph, sort, self._manner(instr), is_ieee)
        name = "fmul" if name == "scale" else name
        return _by_component(
            lambda *x: in_domain(self._graph, name, exact.evaluate(name, x)), instr.type, operands
        )

    def _uninterpreted(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        graph, name = self._graph, (instr.op.name, self._manner(instr))
        if instr.op.traits & COMPONENTWISE:

            def component(*scalars: Tree) -> Tree:
                term = graph.apply(name, sort_of(instr.type), *map(term_of, scalars))
                return in_domain(graph, instr.op.name, derived(term, *scalars))

            return _by_component(component, instr.type, operands)
        scalars = list(leaves(tuple(operands)))
        shape = tuple([each.type.length for each in instr.operands])
        site = graph.apply((name, shape), OPAQUE, *map(term_of, scalars))
        result = in_domain(graph, instr.op.name, derived(site, *scalars))
        return results_of(self._state, instr.type, result)

    def _construct(self, instr: Value, *parts: Tree) -> Tree:
        if instr.type.kind == types.VECTOR_KIND:
            return tuple([each for part in parts for each in parts_of(part)])
        if len(parts) != instr.type.length:
            raise Unproved("a value of unknown length is not modelled")
        return parts

    def _extract(self, instr: Value, whole: Tree) -> Tree:
        return self._memory.read(whole, instr.literals, instr.type)

    def _insert(self, instr: Value, part: Tree, whole: Tree) -> Tree:
        return self._memory.write(whole, instr.literals, part)

    def _extract_dynamic(self, instr: Value, whole: Tree, index: Tree) -> Tree:
        self._state.rely_on(risks_of(index))
        return self._memory.read(whole, (constant_index(term_of(index)),), instr.type)

    def _insert_dynamic(self, instr: Value, whole: Tree, part: Tree, index: Tree) -> Tree:
        self._state.rely_on(risks_of(index))
        return self._memory.write(whole, (constant_index(term_of(index)),), part)

    def _shuffle(self, instr: Value, a: Tree, b: Tree) -> Tree:
        both, unused = parts_of(a) + parts_of(b), unwritten(self._graph, instr.type.scalar)
        return tuple([unused if n == _UNUSED_COMPONENT else both[n] for n in instr.literals])

    def _select(self, instr: Value, condition: Tree, a: Tree, b: Tree) -> Tree:
        if isinstance(condition, tuple):
            return tuple(map(partial(self._select, instr), condition, parts_of(a), parts_of(b)))
        chosen, risks = (
            choose(self._graph, term_of(condition), a, b, floats.factored_select),
            passed_on(risks_of(condition)),
        )
        if not risks:
            return chosen
        return map_leaves(lambda x: with_risks(term_of(x), risks_of(x) | risks), chosen)

    def _bitcast(self, instr: Value, source: Tree) -> Tree:
        graph, sort, parts = self._graph, sort_of(instr.type), parts_of(source)
        count, width = instr.type.components or 1, abs(term_of(parts[0]).sort)
        if not sort or not width:
            raise Unproved("a cast of such a type is not modelled")
        if count == len(parts):
            cast = [floats.reinterpret(graph, sort, term_of(each)) for each in parts]
            results = tuple(map(with_risks, cast, map(risks_of, parts)))
        else:
            bits = [floats.reinterpret(graph, width, term_of(each)) for each in parts]
            pieces = integers.regroup(graph, bits, abs(sort))
            sources = [
                parts[n * len(parts) // count :][: max(1, len(parts) // count)]
                for n in range(count)
            ]
            results = tuple(
                derived(floats.reinterpret(graph, sort, piece), *each)
                for piece, each in zip(pieces, sources, strict=True)
            )
        return results if count > 1 else results[0]

    def _resize_address(self, instr: Value, source: Tree) -> Tree:
        sort = sort_of(instr.type)
        if not sort:
            raise Unproved("such a pointer is not modelled")
        return derived(
            integers.resize(self._graph, integers.ZERO_EXTEND, sort, term_of(source)), source
        )

    def _any(self, instr: Value, vector: Tree) -> Tree:
        parts = parts_of(vector)
        return derived(reduce(self._graph.either, map(term_of, parts), FALSE), *parts)

    def _all(self, instr: Value, vector: Tree) -> Tree:
        parts = parts_of(vector)
        return derived(reduce(self._graph.both, map(term_of, parts), TRUE), *parts)


_MOVES: Final[dict[str, Callable[..., Tree]]] = {
    **dict.fromkeys(["mov", "relayout"], lambda self, instr, value: value),
    "transpose": lambda self, instr, matrix: tuple(zip(*matrix, strict=True)),
    "construct": Arithmetic._construct,
    "extract": Arithmetic._extract,
    "insert": Arithmetic._insert,
    "extract_dynamic": Arithmetic._extract_dynamic,
    "insert_dynamic": Arithmetic._insert_dynamic,
    "shuffle": Arithmetic._shuffle,
    "select": Arithmetic._select,
    "bitcast": Arithmetic._bitcast,
    **dict.fromkeys(["ptr_to_int", "int_to_ptr"], Arithmetic._resize_address),
    "any": Arithmetic._any,
    "all": Arithmetic._all,
}
_KNOWN: Final = {*_MOVES, *integer_ops.MEANINGS, *float_ops.COMPONENTWISE, *float_ops.GEOMETRIC}


def is_arithmetic(op: Op) -> bool:
    """Whether it only computes."""
    return op.name in _KNOWN or bool(op.pure and op.traits & _OTHER_COMPUTATIONS)


def is_move(op: Op) -> bool:
    """Whether each scalar of its result is one of its operands', with the same value."""
    return op.name in _MOVES and op.name != "bitcast"


def _tests_for_nan(name: str, terms: list[Expr]) -> bool:
    return name in ("is_nan", "is_inf") or (name in ("feq", "fune") and terms[0] is terms[1])


def _cancelled(scalar: Tree) -> list[Expr]:
    """The causes that name what has cancelled out of a real number."""
    return sorted({x for x, _ in risks_of(scalar) if x.detail == NOT_FINITE}, key=by_id)


def _by_component(compute: Callable[..., Tree], type: Type, operands: Sequence[Tree]) -> Tree:
    """A scalar operand serves every component."""
    count = type.components
    if count == 1:
        return compute(*operands)
    return tuple(map(compute, *[x if isinstance(x, tuple) else (x,) * count for x in operands]))


def results_of(state: SymbolicState, type: Type, site: Tree) -> Tree:
    """The scalars that an uninterpreted op gives, each with the risks of its `site`."""
    term: Expr = term_of(site)
    return build(
        state.graph,
        type,
        lambda s, path: with_risks(state.graph.apply(path, s, term), risks_of(site)),
    )
