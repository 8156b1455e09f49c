"""Asks z3 for inputs that meet a condition which a proof could not rule out.

z3 knows only the integers, so such a *model* may be spurious. It is no part of any proof, and
counts only if the interpreter then shows a difference.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from shadir.grammar import spv
from shadir.verify.equivalence import floats, precision, solver, world
from shadir.verify.equivalence.instructions import SPECIALISED
from shadir.verify.equivalence.memory import HOLDS
from shadir.verify.equivalence.terms import APPLY, BOOL, CONSTANT, Expr, cone

_EFFORT: Final = 500_000
# A run must be small, so indices and the invocation's ids get the first bound that they can keep.
_BOUNDS: Final = (1, 64, 1 << 16)
_IDS: Final = (
    *(spv.BuiltIn.GlobalInvocationId, spv.BuiltIn.LocalInvocationId, spv.BuiltIn.WorkgroupId),
    *(spv.BuiltIn.LocalInvocationIndex, spv.BuiltIn.SubgroupLocalInvocationId),
)
_TRANSPARENT: Final = (precision.LOW, precision.CUT, floats.BITCAST)


class ModelScalar(NamedTuple):
    """The bits at one place of a region. A step is to an element if it has an index."""

    root: world.AddressRoot
    descriptor: int
    steps: list[tuple[world.AddressStep, int | None]]
    width: int
    bits: int


class SolverModel(NamedTuple):
    spec: dict[int, int]
    scalars: list[ModelScalar]


def solve(claims: Sequence[Expr]) -> SolverModel | None:
    import z3  # type: ignore[import-untyped]  # Late: it is slow to load, and seldom needed.

    terms = cone(claims)
    sources = [each for each in terms if _address(each) is not None or _spec_id(each) is not None]
    small = [each for source in sources for each in _kept_small(source)]
    wrappers = [each for each in terms if each.op in _TRANSPARENT]
    named = [*sources, *small, *wrappers, *[each.args[0] for each in wrappers]]
    lines = solver.script(claims, named)
    lines += [f"(assert (= t{each.id} t{each.args[0].id}))" for each in wrappers]
    context = z3.Context()
    for bound in _BOUNDS:
        attempt = z3.SolverFor("QF_BV", ctx=context)
        attempt.set("rlimit", _EFFORT)
        bounds = [_below(each, bound) for each in small if bound < 1 << each.sort]
        attempt.from_string("\n".join(lines + bounds))
        if attempt.check() == z3.sat:
            model = attempt.model()
            return _read(sources, {each.name(): _bits(model[each]) for each in model.decls()})
    return None


def _bits(value: Any) -> int:
    return int(value.as_long() if hasattr(value, "as_long") else bool(value))


def _below(term: Expr, bound: int) -> str:
    return f"(assert (bvult t{term.id} (_ bv{bound} {term.sort})))"


def _spec_id(term: Expr) -> int | None:
    is_named = term.op == APPLY and isinstance(term.detail, tuple) and term.detail
    return term.detail[1] if is_named and term.detail[0] == SPECIALISED else None


def _address(term: Expr) -> Expr | None:
    """Where a scalar was loaded from. What an earlier store left there is taken to be input too."""
    is_load = term.op == world.LOAD or (term.op == APPLY and term.detail == HOLDS)
    return term.args[-1] if is_load and term.sort else None


def built_in_of(root: world.AddressRoot) -> int | None:
    return input_marks(root).get(spv.Decoration.BuiltIn)


def input_marks(root: world.AddressRoot) -> dict[int, int]:
    """The decorations of a stage's input that have one number."""
    if root.mode != spv.StorageClass.Input or not isinstance(root.name, tuple):
        return {}
    return {kind: words[0] for kind, words, _ in root.name[-1] if len(words) == 1}


def _kept_small(source: Expr) -> Iterator[Expr]:
    if (address := _address(source)) is None:
        return
    root, *steps = world.chain_of(address)
    if built_in_of(root.detail) in _IDS:
        yield source
    indices = [*root.args, *[index for step in steps for index in step.args[1:]]]
    if root.detail.mode != spv.StorageClass.PhysicalStorageBuffer:
        yield from [each for each in indices if each.op != CONSTANT and each.sort > BOOL]


def _read(sources: list[Expr], values: dict[str, int]) -> SolverModel:
    """What the model leaves open is left out."""

    def bits(term: Expr) -> int:
        return int(term.detail) if term.op == CONSTANT else values.get(f"t{term.id}", 0)

    model = SolverModel({}, [])
    # The first load of a place is the likeliest to have seen the input, so it is written last.
    for source in reversed([each for each in sources if f"t{each.id}" in values]):
        if (number := _spec_id(source)) is not None:
            model.spec[number] = bits(source)
        elif (address := _address(source)) is not None:
            root, *steps = world.chain_of(address)
            path = [(each.detail, bits(each.args[1]) if each.args[1:] else None) for each in steps]
            descriptor = bits(root.args[-1]) if root.args else 0
            scalar = ModelScalar(root.detail, descriptor, path, abs(source.sort), bits(source))
            model.scalars.append(scalar)
    return model
