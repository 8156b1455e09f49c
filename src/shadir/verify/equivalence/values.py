"""Symbolic values: trees of scalars, each a term with the *risks* that make it undefined.

A risk is a cause and the condition under which it applies. B may run a risk only where A runs one
of the same cause. Terms are compared in spite of risks, with 0 for what was never written. The one
exception is a result of A that is itself `UNWRITTEN`, where B may give anything.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import itemgetter
from typing import Final

from shadir.ir import types
from shadir.ir.types import Member, Type
from shadir.ir.values import Variable
from shadir.verify.equivalence import integers
from shadir.verify.equivalence.terms import (
    BOOL,
    CONSTANT,
    FALSE,
    OPAQUE,
    PICK,
    SELECT,
    TRUE,
    Expr,
    ExprGraph,
    Unproved,
)

# The two causes that the specification states in full. Any other cause is a term that names what
# may go wrong, such as "this square root has no real value".
UNWRITTEN: Final = FALSE
POISON: Final = TRUE
CERTAIN: Final = (POISON, UNWRITTEN)
# A scalar with risks, as one term: [term, cause, condition, cause, condition, ...].
TAINTED: Final = "tainted"
# The `detail` of a cause.
NOT_FINITE: Final = "is not finite"
# With a term, a key of the graph's memo: that result of a partial op is known to exist.
HAS_VALUE: Final = "has a value"
# Vulkan gives a signed remainder no value if an operand is negative.
_PARTIAL: Final = frozenset(
    [
        *("sqrt", "rsqrt", "pow", "log", "log2", "asin", "acos", "acosh", "atanh", "atan2"),
        *("fmod", "frem", "smod", "srem", "fsign", "frexp", "fmin3", "fmax3", "fmid3"),
    ]
)

Risks = frozenset[tuple[Expr, Expr]]
NO_RISKS: Final[Risks] = frozenset()
NEVER_WRITTEN: Final[Risks] = frozenset([(UNWRITTEN, TRUE)])
MOST_PARTS: Final = 1 << 16


class Risky:
    __slots__ = ("risks", "term")

    def __init__(self, term: Expr, risks: Risks) -> None:
        self.term = term
        self.risks = risks


class LocalPointer:
    """Into a variable that only this invocation sees. A step is a term if it is not constant."""

    __slots__ = ("risks", "steps", "variable")

    def __init__(self, variable: Variable, steps: tuple[int | Expr, ...], risks: Risks) -> None:
        self.variable = variable
        self.steps = steps
        self.risks = risks


class WorldPointer:
    """To an address in the world. `member` is the innermost, which gives a matrix its layout."""

    __slots__ = ("address", "member", "risks")

    def __init__(self, address: Expr, member: Member | None, risks: Risks) -> None:
        self.address = address
        self.member = member
        self.risks = risks


Select = Callable[[ExprGraph, Expr, Expr, Expr], Expr]
Scalar = Expr | Risky
Tree = Expr | Risky | LocalPointer | WorldPointer | tuple["Tree", ...]


def term_of(scalar: Tree) -> Expr:
    if isinstance(scalar, Expr):
        return scalar
    if isinstance(scalar, Risky):
        return scalar.term
    raise Unproved("a pointer that is used as data is not modelled")


def risks_of(scalar: Tree) -> Risks:
    return NO_RISKS if isinstance(scalar, (Expr, tuple)) else scalar.risks


def with_risks(term: Expr, risks: Risks) -> Scalar:
    return Risky(term, risks) if risks else term


def passed_on(risks: Risks) -> Risks:
    """What is computed from an unwritten value is poison."""
    if UNWRITTEN not in map(itemgetter(0), risks):
        return risks
    return frozenset([(POISON if cause is UNWRITTEN else cause, when) for cause, when in risks])


def derived(value: Tree, *operands: Tree) -> Scalar:
    """A result that is undefined if it or any of its operands is."""
    risks = NO_RISKS
    for operand in (value, *operands):
        if isinstance(operand, Risky) and operand.risks is not risks:
            risks = risks | operand.risks if risks else operand.risks
    return Risky(term_of(value), passed_on(risks)) if risks else term_of(value)


def endangered(scalar: Tree, cause: Expr, condition: Expr = TRUE) -> Scalar:
    added = NO_RISKS if condition is FALSE else frozenset([(cause, condition)])
    return with_risks(term_of(scalar), risks_of(scalar) | added)


def in_domain(graph: ExprGraph, name: str, scalar: Scalar) -> Scalar:
    """The result of an op, with a risk if the op has no value for some operands."""
    term = term_of(scalar)
    if name not in _PARTIAL or term.op == CONSTANT or (HAS_VALUE, term) in graph.memo:
        return scalar
    return endangered(scalar, graph.apply("has no value", OPAQUE, term))


def conditions_by_cause(graph: ExprGraph, risks: Risks) -> dict[Expr, Expr]:
    found: dict[Expr, Expr] = {}
    graph.spend(len(risks))
    for cause, condition in sorted(risks, key=lambda each: (each[0].id, each[1].id)):
        found[cause] = graph.either(found.get(cause, FALSE), condition)
    return found


def only_if(graph: ExprGraph, condition: Expr, risks: Risks) -> Risks:
    key = ("only if", condition, risks)
    if key not in graph.memo:
        causes = conditions_by_cause(graph, risks).items()
        pairs = [(cause, graph.both(condition, when)) for cause, when in causes]
        graph.memo[key] = frozenset([each for each in pairs if each[1] is not FALSE])
    found: Risks = graph.memo[key]
    return found


def _restricted(graph: ExprGraph, guard: Expr, risks: Risks) -> Risks:
    """Only the certain risks are worth simplifying, as the others can be many."""
    certain = frozenset([each for each in risks if each[0].op == CONSTANT and each[1] is not TRUE])
    graph.spend(len(risks) // 64)
    if not certain:
        return risks
    causes = conditions_by_cause(graph, certain).items()
    pairs = [(cause, graph.restrict(when, guard)) for cause, when in causes]
    return risks - certain | {each for each in pairs if each[1] is not FALSE}


def sealed(graph: ExprGraph, scalar: Tree) -> Expr:
    """A scalar as one term, for an effect or a result."""
    if not isinstance(scalar, Risky):
        return term_of(scalar)
    risks = [each for pair in conditions_by_cause(graph, scalar.risks).items() for each in pair]
    return graph.make(TAINTED, 0, (scalar.term, *risks))


def unsealed(term: Expr) -> Scalar:
    if term.op != TAINTED:
        return term
    return Risky(term.args[0], frozenset(zip(term.args[1::2], term.args[2::2], strict=True)))


def narrowed(graph: ExprGraph, guard: Expr, term: Expr) -> Expr:
    """A term that equals `term` wherever `guard` holds, less the choices that the guard decides."""
    if term.sort == BOOL:
        return graph.restrict(term, guard)
    while term.op == SELECT:
        if graph.implies(guard, term.args[0]):
            term = term.args[1]
        elif graph.excludes(guard, term.args[0]):
            term = term.args[2]
        else:
            break
    return term


def under(graph: ExprGraph, guard: Expr, tree: Tree) -> Tree:
    """As `narrowed`, for a whole value and its risks."""
    if isinstance(tree, Expr):
        return narrowed(graph, guard, tree) if tree.op == SELECT or tree.sort == BOOL else tree
    if isinstance(tree, tuple):
        return tuple([under(graph, guard, part) for part in tree])
    if not isinstance(tree, Risky):
        return tree
    return with_risks(narrowed(graph, guard, tree.term), _restricted(graph, guard, tree.risks))


def choose(
    graph: ExprGraph, condition: Expr, a: Tree, b: Tree, select: Select = ExprGraph.select
) -> Tree:
    if a is b or condition is TRUE:
        return a
    if condition is FALSE:
        return b
    graph.spend()
    if isinstance(a, Expr) and isinstance(b, Expr):
        return select(graph, condition, a, b)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return tuple([choose(graph, condition, x, y, select) for x, y in zip(a, b, strict=True)])
    x, y = risks_of(a), risks_of(b)
    risks = x
    if x != y:
        risks = x & y | only_if(graph, condition, x - y)
        risks |= only_if(graph, graph.negate(condition), y - x)
    if isinstance(a, (Expr, Risky)) and isinstance(b, (Expr, Risky)):
        return with_risks(select(graph, condition, term_of(a), term_of(b)), risks)
    if _identity(a) != _identity(b):
        raise Unproved("a choice between pointers is not modelled")
    return a


def _identity(tree: Tree) -> object:
    if isinstance(tree, LocalPointer):
        return tree.variable, tree.steps, tree.risks
    return (tree.address, tree.risks) if isinstance(tree, WorldPointer) else tree


def is_index(graph: ExprGraph, index: Expr, number: int) -> Expr:
    if number >> index.sort - 1:
        return FALSE  # Indices are signed.
    return integers.compare(graph, integers.EQUAL, index, graph.constant(index.sort, number))


def pick(graph: ExprGraph, index: Expr, elements: Sequence[Tree]) -> Tree:
    """The element at an index that is not constant. The caller sees that it is in range."""
    first = elements[0]
    if all(each is first for each in elements):
        return first
    graph.spend(1 + len(elements) // 8)
    if isinstance(first, tuple):
        columns = zip(*map(parts_of, elements), strict=True)
        return tuple([pick(graph, index, column) for column in columns])
    if any(isinstance(each, Risky) or each.op == SELECT for each in map(_scalar, elements)):
        cases = [is_index(graph, index, n) for n in range(len(elements))]
        elements = [under(graph, case, each) for case, each in zip(cases, elements, strict=True)]
        risks = frozenset.intersection(*map(risks_of, elements))
        risks = risks.union(
            *[only_if(graph, c, risks_of(e) - risks) for c, e in zip(cases, elements, strict=True)]
        )
    else:
        risks = NO_RISKS
    terms = [term_of(each) for each in elements]
    is_uniform = len(set(terms)) == 1
    return with_risks(
        terms[0] if is_uniform else graph.make(PICK, terms[0].sort, (index, *terms)), risks
    )


def _scalar(tree: Tree) -> Scalar:
    return tree if isinstance(tree, Risky) else term_of(tree)


def constant_index(index: Expr) -> int | Expr:
    return integers.signed(index) if index.op == CONSTANT else index


def parts_of(tree: Tree) -> tuple[Tree, ...]:
    """The elements of a composite. A scalar is its own."""
    return tree if isinstance(tree, tuple) else (tree,)


def leaves(tree: Tree) -> Iterator[Tree]:
    if isinstance(tree, tuple):
        for part in tree:
            yield from leaves(part)
    else:
        yield tree


def map_leaves(change: Callable[[Tree], Tree], tree: Tree) -> Tree:
    if isinstance(tree, tuple):
        return tuple([map_leaves(change, part) for part in tree])
    return change(tree)


def sort_of(type: Type) -> int:
    if type.kind == types.POINTER_KIND and type.plain:
        return 64
    if type.scalar_kind == types.FLOAT_KIND:
        return -type.width
    return BOOL if type.scalar_kind == types.BOOL_KIND else type.width


def is_modelled(type: Type) -> bool:
    """Whether a value of the type is a tree of known and moderate size."""
    if not type.kind & types.COMPOSITE_KINDS:
        return True
    if type.leaves > MOST_PARTS or (type.kind == types.ARRAY_KIND and not type.length):
        return False
    count = type.length if type.kind == types.STRUCT_KIND else 1
    return all(is_modelled(type.element_type(n)) for n in range(count))


def require_modelled(graph: ExprGraph, type: Type) -> None:
    if not is_modelled(type):
        raise Unproved(f"a value of unknown length, or of over {MOST_PARTS} parts, is not modelled")
    graph.spend(type.leaves)


def build(graph: ExprGraph, type: Type, leaf: Callable[[int, Hashable], Tree]) -> Tree:
    """A value of a type, whose scalars `leaf` makes from their sorts and paths."""

    def part(type: Type, path: tuple[int, ...]) -> Tree:
        if not type.kind & types.COMPOSITE_KINDS:
            return leaf(sort_of(type), path)
        return tuple([part(type.element_type(n), (*path, n)) for n in range(type.length)])

    require_modelled(graph, type)
    return part(type, ())


def unwritten(graph: ExprGraph, type: Type) -> Tree:
    key = ("unwritten", type)
    if key not in graph.memo:
        graph.memo[key] = build(
            graph, type, lambda s, _: Risky(graph.constant(s, 0), NEVER_WRITTEN)
        )
    tree: Tree = graph.memo[key]
    return tree
