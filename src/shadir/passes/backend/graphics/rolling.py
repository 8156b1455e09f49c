"""Loop rerolling for texture samples: several samples of one texture become one, in a loop.

`lower-images` turns each filtered sample into some hundred instructions, and a filter kernel takes
many. One copy then serves them all, as the subroutine does that llvmpipe calls:

    %a = sample %texture, %u          loop (%i) {
    %b = sample %texture, %v    ->      %at = switch %i { case 0: yield %u; case 1: yield %v; ... }
    %c = sample %texture, %w            store %results[%i], (sample %texture, %at)
                                      }

The samples must lie in a stretch of code without effects or branches, and none may depend on
another. Only the channels that are used are kept. A constant offset becomes a variable one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import part_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.textures import decode
from shadir.ir.values import Value
from shadir.passes.backend.memcpy import counted_loop
from shadir.passes.manager.registry import PASSES

_FEWEST: Final = 3
_MOST: Final = 32
Mask = spv.ImageOperands


@PASSES.function_pass("reroll-samples", "Take several samples of one texture in a loop")
def reroll_samples(function: Function) -> bool:
    changed = False
    for block in [function.body, *(b for each in function.constructs() for b in each.blocks)]:
        for alike in list(_candidates(block)):
            changed |= _reroll_independent(alike)
    return changed


def _is_movable(instr: Instr) -> bool:
    return instr.op.removable and not instr.flags & flags.PINNED


def _candidates(block: Block) -> Iterator[list[Instr]]:
    """The samples of each stretch that differ only in the values of their operands."""
    found: dict[tuple[object, ...], list[Instr]] = {}
    for instr in block.instructions():
        if not _is_movable(instr):
            yield from found.values()
            found = {}
        elif (access := decode(instr)) and access.samples and not access.is_sparse:
            operand_types = [each.type for each in instr.operands]
            key = (instr.op, instr.type, instr.literals, instr.flags, access.handle, *operand_types)
            found.setdefault(key, []).append(instr)
            if len(found[key]) == _MOST:
                yield found.pop(key)


def _reroll_independent(alike: list[Instr]) -> bool:
    if len(alike) < _FEWEST:
        return False
    # Another texture's loop may have moved some of them, or come between them.
    wanted, samples = set(alike), list[Instr]()
    dependent: dict[Value, Instr] = {}
    instr: Instr | None = alike[0]
    while instr is not None and _is_movable(instr) and wanted:
        if any(each in dependent for each in instr.operands):
            dependent[instr] = instr
        elif instr in wanted:
            samples.append(instr)
            dependent[instr] = instr
        wanted.discard(instr)
        end, instr = instr, instr.next
    if len(samples) < _FEWEST:
        return False
    block, following = end.block, end.next
    for each in dependent.values():
        each.unlink()
        block.insert(each, following)
    _reroll(samples)
    return True


def _reroll(samples: list[Instr]) -> None:
    """All their operands come before the first."""
    first = samples[0]
    builder, type = Builder.before(first), first.type
    held = types.array(type.scalar, len(samples))
    results = {n: builder.deref(builder.function.add_local(held)) for n in _used_channels(samples)}
    with counted_loop(builder, len(samples), may_unroll=False) as index:
        sample = builder.emit(first.op, type, _operands(builder, samples, index), _literals(first))
        sample.flags = first.flags
        # The limit shows the back end that the stores need no bounds check.
        bounded = builder.umin(index, len(samples) - 1)
        for channel, array in results.items():
            part = part_of(builder, sample, (channel,)) if type.components > 1 else sample
            builder.store(builder.element(array, bounded), part)
    for number, each in enumerate(samples):
        builder.move_before(each)
        parts = [
            builder.load(builder.child(results[n], number))
            if n in results
            else builder.constants.null(type.scalar)
            for n in range(type.components)
        ]
        each.replace_with(builder.construct(*parts, type=type) if len(parts) > 1 else parts[0])


def _operands(builder: Builder, samples: list[Instr], index: Value) -> list[Value]:
    """A switch chooses them, and not an array, so that one which is uniform stays so."""
    operands = samples[0].operands.copy()
    varying = [
        n for n, one in enumerate(operands) if any(s.operands[n] is not one for s in samples)
    ]
    switch, inner = builder.emit_switch(index), Builder(builder.function)
    for number, sample in enumerate(samples):
        case = switch.add_case([number], is_default=not number)
        inner.at_end(case).exit(switch.merge, [sample.operands[n] for n in varying])
    for n in varying:
        operands[n] = switch.merge.add_param(operands[n].type)
    return operands


def _literals(sample: Instr) -> tuple[int, ...]:
    if not sample.literals or not sample.literals[0] & Mask.ConstOffset:
        return sample.literals
    return (sample.literals[0] & ~Mask.ConstOffset | Mask.Offset, *sample.literals[1:])


def _used_channels(samples: list[Instr]) -> list[int]:
    count, used = samples[0].type.components, set[int]()
    for sample in samples:
        for user in sample.users():
            if user.op is ops.EXTRACT or (user.op is ops.SHUFFLE and user.operands == [sample] * 2):
                used.update(pick % count for pick in user.literals)
            else:
                used.update(range(count))
    return sorted(used)
