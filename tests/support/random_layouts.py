"""Shaders that copy between buffers whose layouts are as odd as the scalar rules allow."""

import random

from shadir.grammar import spv
from shadir.ir import Builder, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.declarations import decorations_from
from shadir.ir.layouts import Declared, round_up, stored_type
from shadir.ir.shader import VERSION_1_6
from shadir.ir.types import F32, I32, U32, ArrayType, MatrixType, Member, StructType

Capability, Mode = spv.Capability, spv.StorageClass

_HALF = types.floating(16)
_NARROW = [_HALF, *(types.integer(width, signed) for width in (8, 16) for signed in (False, True))]
_CAPABILITIES = [
    *(Capability.Int8, Capability.Int16, Capability.Float16),
    *(Capability.UniformAndStorageBuffer8BitAccess, Capability.StoragePushConstant8),
    *(Capability.UniformAndStorageBuffer16BitAccess, Capability.StoragePushConstant16),
]


def copying_shader(seed):
    """It copies some parts of one block to another that has the same shape."""
    rng, b = random.Random(seed), Builder.compute_shader()
    b.shader.version = VERSION_1_6
    b.shader.capabilities += _CAPABILITIES
    scalars = [F32, F32, I32, U32] + (_NARROW if seed % 2 else [])
    shape = _struct(rng, scalars, 2)
    mode = rng.choice([Mode.Uniform, Mode.PushConstant, Mode.StorageBuffer])
    source = _block(b, rng, shape, mode, "source", 0)
    target = _block(b, rng, shape, Mode.StorageBuffer, "target", 1)
    choice = b.load(b.member(b.buffer("choice", {"index": U32}, 2), 0))
    for _ in range(6):
        pair = b.deref(source), b.deref(target)
        while (type := pointer_type(pair[0]).pointee).length and rng.random() < 0.85:
            if isinstance(type, StructType) or rng.random() < 0.5:
                index = rng.randrange(type.length)
                pair = [b.child(each, index) for each in pair]
            else:
                index = b.umod(choice, type.length)
                pair = [b.element(each, index) for each in pair]
        b.store(pair[1], b.convert(ops.RELAYOUT, b.load(pair[0]), pointer_type(pair[1]).pointee))
    return b.shader


def _block(b, rng, shape, mode, name, binding):
    type = _laid_out(rng, shape, rng.choice([1, 4, 16]))
    type.decorations = decorations_from(Block=True)
    place = {} if mode == Mode.PushConstant else {"DescriptorSet": 0, "Binding": binding}
    return b.variable(mode, type, name, **place)


def _struct(rng, scalars, depth):
    parts = [_shape(rng, scalars, depth) for _ in range(rng.randint(1, 4))]
    return StructType("S").define([Member(type, "abcd"[n]) for n, type in enumerate(parts)])


def _shape(rng, scalars, depth):
    kind = rng.choice("svvmaat" if depth else "svm")
    if kind == "a":
        return types.array(_shape(rng, scalars, depth - 1), rng.choice([1, 2, 3, 5]))
    if kind == "t":
        return _struct(rng, scalars, depth - 1)
    if kind == "m":
        scalar = _HALF if _HALF in scalars and rng.random() < 0.3 else F32
        return types.matrix(types.vector(scalar, rng.randint(2, 4)), rng.randint(2, 4))
    return types.vector(rng.choice(scalars), 1 if kind == "s" else rng.randint(2, 4))


def _padded(rng, size, alignment, usual):
    """Mostly to the `usual` alignment, as a standard layout would."""
    if rng.random() < 0.7:
        return round_up(size, max(alignment, usual))
    return round_up(size, alignment) + alignment * rng.choice([0, 0, 1, 3])


def _laid_out(rng, struct, usual):
    layout, end = Declared(), 0
    order = list(range(struct.length))
    if rng.random() < 0.2:
        rng.shuffle(order)
    members = {}
    for index in order:
        old, matrix = struct.members[index], {}
        if isinstance(inner := types.innermost(old.type), MatrixType):
            by_rows, size = rng.random() < 0.5, inner.width // 8
            length = inner.length if by_rows else inner.element.length
            stride = _padded(rng, length * size, size, usual)
            matrix = {"RowMajor": by_rows, "ColMajor": not by_rows, "MatrixStride": stride}
        member = _with_strides(rng, Member(old.type, old.name, decorations_from(**matrix)), usual)
        offset = _padded(rng, end, layout.alignment(stored_type(member)), usual)
        end = offset + _footprint(member)
        member.decorations += decorations_from(Offset=offset)
        members[index] = member
    return StructType(struct.name).define([members[index] for index in range(struct.length)])


def _with_strides(rng, member, usual):
    type = member.type
    if isinstance(type, StructType):
        type = _laid_out(rng, type, usual)
    elif isinstance(type, ArrayType):
        element = _with_strides(rng, Member(type.element, "", member.decorations), usual)
        alignment = Declared().alignment(stored_type(element))
        stride = _padded(rng, _footprint(element), alignment, usual)
        type = types.array(element.type, type.length, stride)
    return Member(type, member.name, member.decorations)


def _footprint(member):
    return Declared().size(stored_type(member))
