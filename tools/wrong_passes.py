"""Passes that are wrong on purpose, each in the way that real passes go wrong.

`tools/random_programs.py --prove --wrong` applies one, and then asks for a proof.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial

from mutants import Mutation, mutations

from shadir.errors import Error
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, If
from shadir.ir.edit.clone import clone_shader
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import VOID
from shadir.ir.validate.shader import validate

ATTEMPTS = 20


def is_plain(instr: Instr | None) -> bool:
    return instr is not None and not isinstance(instr, Construct | Exit) and not instr.op.terminates


def earlier(instr: Instr) -> Iterator[Instr]:
    """The instructions ahead of one, in its block and in those around it."""
    at: Instr | None = instr
    while at is not None:
        while at.prev is not None:
            at = at.prev
            yield at
        at = at.block.parent


def move(instr: Instr, before: Instr) -> None:
    instr.unlink()
    before.block.insert(instr, before)


def drop_effects(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    if (is_plain(instr) and instr.type is VOID) or instr.op is ops.EXIT_IF:
        yield "is deleted", instr.remove


def reorder(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    if is_plain(instr) and not instr.op.pure:
        passed = next((each for each in earlier(instr) if not each.op.pure), None)
        if passed is not None:
            yield f"moves ahead of a {passed.op.name}", partial(hoist, instr, passed)


def speculate(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    if is_plain(instr) and not instr.op.speculable and instr.block.parent is not None:
        yield "leaves its construct", partial(hoist, instr, instr.block.parent)


def hoist(instr: Instr, before: Instr) -> None:
    """Its operands go with it, where they must."""
    ahead = set(earlier(before))
    for operand in instr.operands:
        if isinstance(operand, Instr) and operand.op.pure and operand not in ahead:
            hoist(operand, before)
    move(instr, before)


def merge_values(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    if is_plain(instr) and instr.use_count:
        twin = next((x for x in earlier(instr) if x.op is instr.op and x.type is instr.type), None)
        if twin is not None:
            yield "is merged with an earlier one", partial(instr.replace_with, twin)


def forward_stores(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    if instr.op is ops.LOAD:
        stored = (each.operands[1] for each in earlier(instr) if each.op is ops.STORE)
        if (value := next((each for each in stored if each.type is instr.type), None)) is not None:
            yield "takes the value last stored", partial(instr.replace_with, value)


def lose_operands(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    for index, operand in enumerate(instr.operands):
        if operand.tracked and operand.type.components and operand.op is not ops.FUNCTION:
            for value in (
                shader.constants.undef(operand.type),
                shader.constants.null(operand.type),
            ):
                yield f"loses operand {index}", partial(instr.set_operand, index, value)


def misdirect(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    if isinstance(instr, If):
        yield "swaps its arms", instr.blocks.reverse
    if isinstance(instr, Exit):
        if instr.op is ops.EXIT_IF:
            yield "is inverted", partial(setattr, instr, "when", not instr.when)
        for param in instr.target.params if instr.target.owner.op is ops.LOOP else ():
            yield "keeps an old value", partial(instr.set_operand, param.index, param)


WRONG_PASSES: list[Callable[[Shader, Instr], Iterator[Mutation]]] = [
    *(mutations, drop_effects, reorder, speculate),
    *(merge_values, forward_stores, lose_operands, misdirect),
]


def apply_wrong_pass(shader: Shader, rng: random.Random) -> tuple[Shader, str] | None:
    """A valid copy with one wrong change, and what that is. The change may be harmless."""
    for _ in range(ATTEMPTS):
        copy, wrong = clone_shader(shader), rng.choice(WRONG_PASSES)
        sites = [(each, found) for each in copy.instructions() for found in wrong(copy, each)]
        if sites:
            instr, (what, apply) = rng.choice(sites)
            text = f"a {instr.op.name} {what}"
            apply()
            try:
                validate(copy)
            except Error:
                continue
            return copy, text
    return None
