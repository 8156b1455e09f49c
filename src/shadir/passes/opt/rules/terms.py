"""The language that rules are written in.

A term is an op applied to terms, a variable, or a number. In a pattern, `x`, `y`, `z` and `w`
match any value, `k` and `m` any constant, and a number a constant whose components all equal it.
In a result or a condition, an op on constants alone is computed when the rule is applied.

All the integers of one match have one width, and so have all its floats.
"""

from __future__ import annotations

import math
from typing import Final

from shadir.errors import UsageError
from shadir.ir import ops
from shadir.ir.arithmetic import float_to_bits
from shadir.ir.op import COMMUTES, UNSIGNED_ONLY, Op
from shadir.ir.types import BOOL_KIND, FLOAT_KIND, FLOAT_WIDTHS, INT_KIND, Type

SLOTS: Final = 6

_KINDS: Final[dict[object, int]] = {bool: BOOL_KIND, int: INT_KIND, float: FLOAT_KIND}


class Term:
    """`op` is the op that a matching value must have, or None if any will do."""

    def __init__(self, op: Op | None, operands: list[Term], is_constant: bool) -> None:
        self.op = op
        self.operands = operands
        self.is_constant = is_constant

    def size(self) -> int:
        """How many instructions it takes to compute."""
        if self.is_constant or not self.operands:
            return 0
        return 1 + sum([operand.size() for operand in self.operands])

    def subterms(self) -> list[Term]:
        found = [self]
        for operand in self.operands:
            found.extend(operand.subterms())
        return found

    def operations(self) -> list[Op]:
        """The op of each instruction that it takes to compute."""
        return [each.op for each in self.subterms() if each.op is not None and not each.is_constant]

    def commutations(self) -> list[Term]:
        """This term with the operands of its commuting ops in every order."""
        if self.op is None or not self.operands:
            return [self]
        choices: list[list[Term]] = [[]]
        for operand in self.operands:
            choices = [[*chosen, order] for chosen in choices for order in operand.commutations()]
        if self.op.traits & COMMUTES and self.operands[0] is not self.operands[1]:
            choices += [[chosen[1], chosen[0], *chosen[2:]] for chosen in choices]
        return [Term(self.op, chosen, self.is_constant) for chosen in choices]


class Var(Term):
    def __init__(self, name: str, slot: int, is_constant: bool) -> None:
        super().__init__(ops.CONSTANT if is_constant else None, [], is_constant)
        self.name = name
        self.slot = slot


class NumberTerm(Term):
    """A bool, an int or a float. It wraps or rounds to the width at which it is used."""

    def __init__(self, value: object) -> None:
        super().__init__(ops.CONSTANT, [], True)
        if type(value) not in _KINDS:
            raise UsageError(f"a rule is made of ops, variables and numbers, not {value!r}")
        self.value = value
        self.kind = _KINDS[type(value)]
        self._integer = int(value) if isinstance(value, int) else 0
        self._floats: dict[int, int] = {}
        if isinstance(value, float):
            self._floats = {width: _rounded(width, value) for width in FLOAT_WIDTHS}

    def bits(self, type: Type) -> int:
        """Its bits as a component of a type, or -1 if it is no number of that kind."""
        if type.scalar_kind != self.kind:
            return -1
        if self.kind == FLOAT_KIND:
            return self._floats[type.width]
        # It wraps, as it does for the prover.
        return self._integer if 0 <= self._integer < 256 else self._integer % (1 << type.width)


def _rounded(width: int, value: float) -> int:
    try:
        return float_to_bits(width, value)
    except OverflowError:
        return float_to_bits(width, math.copysign(math.inf, value))


def as_term(operand: object) -> Term:
    return operand if isinstance(operand, Term) else NumberTerm(operand)


class Operator:
    """Writes terms of one op: `iadd(x, 1)`."""

    def __init__(self, op: Op) -> None:
        self.op = op

    def __call__(self, *operands: object) -> Term:
        terms = [as_term(operand) for operand in operands]
        return Term(self.op, terms, all(term.is_constant for term in terms))


class Rule:
    """`pattern` may become `result`, given the float freedoms it `needs`, `when` a term is true.

    With a `width`, it applies only to numbers of so many bits.
    """

    def __init__(
        self,
        name: object,
        pattern: object,
        result: object,
        needs: object = 0,
        when: object = None,
        width: int = 0,
    ) -> None:
        # Users call this. With narrower types, compiled code would report a mistake obscurely.
        if not isinstance(name, str):
            raise UsageError('a rule starts with its name, as in Rule("twice", pattern, result)')
        if not isinstance(pattern, Term):
            raise UsageError(f"rule {name}: its pattern must be an op")
        if not isinstance(needs, int):
            raise UsageError(f"rule {name}: freedoms are joined by |; a condition follows when=")
        if when is not None and not isinstance(when, Term):
            raise UsageError(f"rule {name}: its condition must be ops on k, m and numbers")
        self.name = name
        self.pattern = pattern
        self.result = as_term(result)
        self.needs = needs
        self.when = when
        self.width = width
        self.size = self.result.size()
        self.made = self.result.operations()
        # Whether its result has an op that needs a shader, or one that depends on signedness.
        self.emits_glsl = any(op.extended_set != "" for op in self.made)
        self.needs_same_sign = any(_needs_same_sign(op) for op in self.made)

    def subterms(self) -> list[Term]:
        condition = [] if self.when is None else self.when.subterms()
        return self.pattern.subterms() + self.result.subterms() + condition


def _needs_same_sign(op: Op) -> bool:
    return op is ops.SELECT or op is ops.BIT_REVERSE or op.traits & UNSIGNED_ONLY != 0


x: Final = Var("x", 0, False)
y: Final = Var("y", 1, False)
z: Final = Var("z", 2, False)
w: Final = Var("w", 3, False)
k: Final = Var("k", 4, True)
m: Final = Var("m", 5, True)
