r"""Keeps accesses inside their buffers, for a device without robust buffer access.

shadir opt examples/collatz.sir -o out.spv --plugin examples/clamp_indices.py \
    --passes O,clamp-indices
"""

from shadir.ir import Builder, ops, spv, types
from shadir.passes import function_pass

BUFFERS = (spv.StorageClass.Uniform, spv.StorageClass.StorageBuffer, spv.StorageClass.PushConstant)


@function_pass(follow_up=["clean-up"])
def clamp_indices(function):
    """Clamp each index into a buffer to the last element. An empty array is still unsafe."""
    changed = False
    for element in function.instructions_of(ops.DEREF_ELEMENT):
        parent, index = element.operands
        # An element of the variable itself is one of an array of buffers.
        if element.type.mode not in BUFFERS or parent.op not in (ops.DEREF_MEMBER, element.op):
            continue
        b = Builder.before(element)
        if index.type.width != 32:
            index = b.s2s(index, type=types.I32)
        element.set_operand(1, b.umin(index, last_index(b, parent)))
        changed = True
    return changed


def last_index(b, array):
    type = array.type.pointee
    if type.length:
        return type.length - 1
    if type.spec_length is not None:
        return b.isub(type.spec_length, 1)
    length = b.array_length(array.operands[0], array.literals[0])
    return b.isub(b.umax(length, 1), 1)
