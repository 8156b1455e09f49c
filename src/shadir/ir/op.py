"""What one row of the op table holds, and the rows made up for ops that we do not model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

from shadir.files import shown
from shadir.grammar import name_of, spv
from shadir.ir.native_int import i64
from shadir.ir.signatures import signature_of

# Binary IR stores the traits of pass-through ops, so none of these bits may ever move.

# Algebraic traits.
COMPONENTWISE: Final = 1 << 0  # Arithmetic whose operands all have the result's length.
COMMUTES: Final = 1 << 1  # The first two operands may swap.
ASSOCIATES: Final = 1 << 2  # For floats, only with the freedom to reassociate.
SIGNED: Final = 1 << 3  # Reads integer operands as signed, whatever their types say.
ROUNDS: Final = 1 << 4  # Float arithmetic, on which `NoContraction` has a meaning.
APPROXIMATES: Final = 1 << 5  # Devices may differ from the correctly rounded result.
UNSIGNED_ONLY: Final = 1 << 6  # Operands and result have one type, which is unsigned.
MIXED_WIDTHS: Final = 1 << 7  # Operands need not be as wide as each other or the result.
DEREF: Final = 1 << 8
TEXTURE: Final = 1 << 9  # Takes an image as its first operand.
ATOMIC: Final = 1 << 10  # Takes a deref as its first operand.
BY_COMPONENT: Final = 1 << 11  # Acts on each component alone; a scalar operand may serve them all.
CONVERTS: Final = 1 << 12  # Gives the same number in another type.
PACKS: Final = 1 << 13  # Packs floats into a word or unpacks them, in steps that devices round.

# Effects.
READS: Final = 1 << 16  # Memory behind its pointer or image operands, or other changing state.
WRITES: Final = 1 << 17  # Memory behind its pointer or image operands.
ORDERS: Final = 1 << 18  # May publish or take in writes to any memory that others can see.
UNKNOWN: Final = 1 << 19  # May also touch any global, and any local whose address has escaped.
READS_OTHER_LANES: Final = 1 << 20  # Depends on which invocations run it together.
NO_SPECULATE: Final = 1 << 21  # Some operands make it undefined behaviour, or it is expensive.
STRUCTURE: Final = 1 << 22  # Control flow, or a value that is no instruction.
TERMINATES: Final = 1 << 23  # Ends its block.
ENDS_INVOCATION: Final = 1 << 24
PASS_THROUGH: Final = 1 << 25  # Has no row of its own.
LOWERED: Final = 1 << 26  # Has its row in `intrinsics`.

ANYTHING: Final = READS | WRITES | ORDERS | UNKNOWN | READS_OTHER_LANES | NO_SPECULATE
_SIDE_EFFECTS: Final = WRITES | ORDERS | UNKNOWN | STRUCTURE | TERMINATES

GLSL_SET: Final = "GLSL.std.450"


class Op:
    """One operation. Each is a single object, so compare them with `is`.

    `compute` gives the result for constants: it takes the bit width of the first operand and then
    one Python bool, int or float an operand (lists of them unless the op is componentwise).
    Integers arrive unsigned unless the op is `SIGNED`, and the caller wraps or rounds the result.
    Where that is undefined, or the device's to choose, it returns None, or raises
    `ArithmeticError` or `ValueError`.

    `undefined` takes the same arguments, for one component, and says whether the result is poison
    or the behaviour undefined. `definition` is a compound op's formula; see `compound`.
    """

    def __init__(
        self, name: str, opcode: int, traits: int, extended_set: str = "", signature: str = ""
    ) -> None:
        self.name = name
        self.opcode = opcode
        self.extended_set = extended_set
        self.traits: i64 = traits
        # Control flow, intrinsics and pass-through ops have none.
        self.signature = typed = signature_of(signature) if signature else None
        # The kinds of one component of each operand and of the result, if it is componentwise.
        self.operand_kinds: tuple[int, ...] = ()
        self.result_kind: i64 = 0
        if typed is not None and traits & COMPONENTWISE:
            self.operand_kinds = tuple([each.scalars for each in typed.operands])
            self.result_kind = typed.result.scalars
        self.compute: Callable[..., Any] | None = None
        self.undefined: Callable[..., Any] | None = None
        self.definition: Callable[..., Any] | None = None
        # Unused, it may go.
        self.removable: bool = not traits & _SIDE_EFFECTS
        # Its result depends on its operands alone.
        self.pure: bool = self.removable and not traits & (READS | READS_OTHER_LANES)
        # It may run where it did not before: at worst it gives poison.
        self.speculable = self.pure and not traits & NO_SPECULATE
        self.terminates: bool = bool(traits & TERMINATES)
        self.is_deref = bool(traits & DEREF)
        # It may name a function, even its own, but never calls one.
        self.is_non_semantic = extended_set.startswith("NonSemantic.")
        # Dense among the rows of the table, for tables of rules; 0 for all other ops.
        self.number: i64 = 0

    def __repr__(self) -> str:
        return f"<op {self.name}>"


_PASS_THROUGH: Final[dict[tuple[str, int, int], Op]] = {}


def pass_through(opcode: int, extended_set: str = "", traits: int = ANYTHING) -> Op:
    """The op of an instruction that keeps its opcode, operands and literals as they came."""
    key = (extended_set, opcode, traits)
    op = _PASS_THROUGH.get(key)
    if op is None:
        # The name goes into messages, and the input chooses that of the set.
        name = f"{shown(extended_set)}#{opcode}" if extended_set else "Op" + name_of(spv.Op, opcode)
        op = _PASS_THROUGH.setdefault(key, Op(name, opcode, traits | PASS_THROUGH, extended_set))
    return op
