"""Lowers a preshader to a compute shader of one invocation, from which all its forms are made.

The shader is straight-line scalar arithmetic, of primitive ops only, and is defined for all inputs:

- It reads each input word through a function that gives zero past the end. A uniform buffer cannot
  be asked for its length, so the inputs are declared as storage buffers.
- Divisions, shifts and conversions get operands that are within their domains.
- No operation may be fused, so that an expression rounds alike in every preshader that holds it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from shadir.analysis.preshaders import WORD_BYTES, EmbeddedPreshader, float_modes
from shadir.analysis.resources import PUSH_CONSTANTS, binding_of
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.decorations import Decoration
from shadir.ir.derefs import Path, member_of
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.edit.memory import part_of
from shadir.ir.edit.numbers import Number
from shadir.ir.instructions import Instr
from shadir.ir.numeric import where
from shadir.ir.op import ROUNDS
from shadir.ir.shader import Function, Shader
from shadir.ir.types import U32, Member, StructType, Type, scalar_paths
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.backend.math.controls import lower_float_controls
from shadir.passes.backend.offsets import Address
from shadir.passes.manager.registry import PASSES
from shadir.passes.manager.runner import Pipeline

Place = tuple[int, int]

_SHIFTS: Final = ops.named("shl ushr sshr")
_SIGNED_DIVISIONS: Final = ops.named("sdiv srem smod")
_DIVISIONS: Final = _SIGNED_DIVISIONS | ops.named("udiv umod")
# The least and the greatest float that each conversion takes.
_RANGES: Final = {ops.F2S: (-(2.0**31), 2.0**31 - 128), ops.F2U: (0.0, 2.0**32 - 256)}
_FLOAT_CONTROLS: Final = {
    spv.ExecutionMode.SignedZeroInfNanPreserve: spv.Capability.SignedZeroInfNanPreserve,
    spv.ExecutionMode.DenormPreserve: spv.Capability.DenormPreserve,
}


@dataclass(frozen=True)
class LoweredPreshader:
    """`readers` are the functions that read a word, each with the place of its input."""

    shader: Shader
    readers: dict[Value, Place]

    @property
    def main(self) -> Function:
        return self.shader.entry_points[0].function


def lower_preshader(preshader: EmbeddedPreshader) -> LoweredPreshader:
    lowered = _Lowering(preshader).run()
    shader, main = lowered.shader, lowered.main
    _run(shader, "lower-to-scalar")
    for instr in main.instructions():
        if instr.op.definition is not None:
            _expand(instr)
    for instr in main.instructions_of(ops.FMA):
        _unfuse(instr)
    lower_float_controls(shader)
    _run(shader, "copy-prop", "cse", "dce")
    for instr in main.instructions():
        if instr.op in _RANGES or instr.op in _SHIFTS or instr.op in _DIVISIONS:
            _confine(instr)
    for instr in main.instructions():
        instr.flags = flags.EXACT if instr.op.traits & ROUNDS else 0
        if instr.op is ops.CALL and not instr.use_count:
            instr.remove()
    return lowered


def _run(shader: Shader, *names: str) -> None:
    for function in shader.functions:
        function.analyses.clear()
    Pipeline([PASSES[name] for name in names]).run(shader)


class _Lowering:
    """Copies the arithmetic, with words in place of the typed memory."""

    def __init__(self, preshader: EmbeddedPreshader) -> None:
        self._preshader, self._builder = preshader, Builder.compute_shader()
        self._shader = self._builder.shader
        self._shader.exact_floats = True
        self._copies: dict[Value, Value] = {}
        self._readers: dict[Place, Function] = {}
        self._words: dict[tuple[Function, Value, int], Value] = {}

    def _copy_of(self, original: Value) -> Value:
        """Constants go into the new pool, and an undefined value becomes zero."""
        pool = self._shader.constants
        if not is_known(original):
            return self._copies[original]
        if original.operands:
            return pool.composite(
                original.type, [self._copy_of(each) for each in original.operands]
            )
        if isinstance(original, Constant) and not original.is_null:
            return pool.scalar(original.type, original.bits)
        return pool.null(original.type)

    def run(self) -> LoweredPreshader:
        preshader, builder = self._preshader, self._builder
        _copy_float_controls(preshader.function.shader, self._shader)
        for instr in preshader.code:
            if instr.op is ops.LOAD:
                self._copies[instr] = self._load(instr)
            elif not instr.op.is_deref:
                operands = [self._copy_of(each) for each in instr.operands]
                self._copies[instr] = builder.emit(instr.op, instr.type, operands, instr.literals)
        self._store_results()
        return LoweredPreshader(self._shader, {read: at for at, read in self._readers.items()})

    def _store_results(self) -> None:
        preshader, builder = self._preshader, self._builder
        words, (set, binding) = types.array(U32, preshader.size // WORD_BYTES), preshader.place
        block = builder.member(builder.buffer("preshader", {"words": words}, binding, set), 0)
        struct = preshader.block.data_type
        assert isinstance(struct, StructType)
        starts = preshader.layout.offsets(struct)
        for member, result, start in zip(struct.members, preshader.results, starts, strict=True):
            for path in scalar_paths(member.type):
                scalar = part_of(builder, self._copy_of(result), path)
                index = (start + self._offset(member.type, member, path)) // WORD_BYTES
                target = builder.element(block, builder.constant(U32, index))
                builder.store(target, builder.convert(ops.BITCAST, scalar, U32))

    def _offset(self, type: Type, member: Member, path: tuple[int, ...]) -> int:
        """Of a scalar in a part of a member."""
        offset = 0
        for index in path:
            offset += index * self._preshader.layout.element_stride(type, member)
            type = type.element_type(index)
        return offset

    def _load(self, load: Instr) -> Value:
        builder, path = self._builder, Path(load.operands[0])
        assert path.variable is not None
        reader = self._reader(path.variable)
        member = member_of([each for each in path.steps if each.op is ops.DEREF_MEMBER][-1])
        address = Address(self._preshader.layout, 0, [self._step(each) for each in path.steps])
        indexed = address.emit(builder)

        def read(type: Type, at: tuple[int, ...]) -> Value:
            if type.components != 1:
                parts = [read(type.element_type(n), (*at, n)) for n in range(type.length)]
                return builder.construct(*parts, type=type)
            word = self._word(reader, indexed, address.base + self._offset(load.type, member, at))
            return builder.convert(ops.BITCAST, word, type)

        return read(load.type, ())

    def _word(self, reader: Function, indexed: Value, fixed: int) -> Value:
        """The word at the sum of two offsets."""
        builder, key = self._builder, (reader, indexed, fixed)
        if key not in self._words:
            index: Value = builder.constants.integer(U32, fixed // WORD_BYTES)
            if indexed is not builder.constants.null(U32):
                index = builder.iadd(builder.ushr(indexed, 2, type=U32), index)
            self._words[key] = builder.call(reader, index)
        return self._words[key]

    def _step(self, step: Value) -> Value:
        """A stand-in for a step of a deref, with the copy of its index."""
        operands = [step.operands[0], *map(self._copy_of, step.operands[1:])]
        return Value(step.op, step.type, operands, step.literals, False)

    def _reader(self, source: Variable) -> Function:
        set, binding = place = binding_of(source)
        if place not in self._readers:
            function = self._readers[place] = self._shader.add_function("read", U32)
            index, builder = function.add_param(U32, "index"), Builder(function)
            if place == PUSH_CONSTANTS:
                count = self._preshader.push_size // WORD_BYTES
                variable, length = _push_constants(builder, count), builder.constant(U32, count)
                is_inside = builder.ult(index, length)
            else:
                variable = builder.buffer(source.name, {"words": types.array(U32, 0)}, binding, set)
                variable.decorations += decorations_from(NonWritable=True)
                bound = builder.emit(ops.ARRAY_LENGTH, U32, [builder.deref(variable)], (0,))
                is_inside = builder.ult(index, bound)
            with builder.if_(is_inside):
                builder.return_(builder.load(builder.element(builder.member(variable, 0), index)))
            builder.return_(builder.constant(U32, 0))
        return self._readers[place]


def _push_constants(builder: Builder, count: int) -> Variable:
    words = Member(types.array(U32, count, WORD_BYTES), "words", decorations_from(Offset=0))
    type = StructType("push").define([words])
    type.decorations = decorations_from(Block=True)
    return builder.variable(spv.StorageClass.PushConstant, type, "push")


def _copy_float_controls(source: Shader, target: Shader) -> None:
    """Have it treat special values and denormals as the shader would have."""
    declared, main = float_modes(source), target.entry_points[0].function
    if spv.Capability.FloatControls2 in source.capabilities:
        declared.add(spv.ExecutionMode.SignedZeroInfNanPreserve)
    for kind, capability in _FLOAT_CONTROLS.items():
        if kind in declared:
            target.extensions = ["SPV_KHR_float_controls"]
            target.require(capability)
            main.execution_modes += (Decoration(kind, (32,)),)
    if spv.ExecutionMode.DenormFlushToZero in declared:
        # It is spelt out later, as C has no such mode.
        main.execution_modes += (Decoration(spv.ExecutionMode.DenormFlushToZero, (32,)),)


def _expand(instr: Instr) -> None:
    """Replace a scalar compound op with its formula."""
    assert instr.op.definition is not None
    builder = Builder.before(instr)
    result = instr.op.definition(*[Number(builder, each) for each in instr.operands])
    instr.replace_with(result.as_value(instr.type))


def _unfuse(instr: Instr) -> None:
    builder, (a, b, c) = Builder.before(instr), instr.operands
    instr.replace_with(builder.fadd(builder.fmul(a, b), c))


def _confine(instr: Instr) -> None:
    """Keep the last operand of an op where it is defined. A conversion saturates, as on a GPU."""
    builder, given = Builder.before(instr), instr.operands[-1]
    operand = Number(builder, given)
    if instr.op in _RANGES:
        low, high = _RANGES[instr.op]
        operand = where(operand > low, operand, where(operand <= low, operand.like(low), 0))
        operand = operand.at_most(high)
    elif instr.op in _SHIFTS:
        operand &= 31
    else:
        is_undefined = operand.equals(0)
        if instr.op in _SIGNED_DIVISIONS:
            is_undefined |= operand.equals(-1) & Number(builder, instr.operands[0]).equals(1 << 31)
        operand = where(is_undefined, 1, operand)
    instr.set_operand(len(instr.operands) - 1, operand.as_value(given.type))
