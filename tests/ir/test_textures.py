"""The decoded view gives each operand of a texture operation its role."""

import pytest

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.op import TEXTURE, pass_through
from shadir.ir.textures import DENSE_FORMS, decode
from shadir.ir.values import HOLE, Value

Mask = spv.ImageOperands
CUBE = types.image(types.F32, (spv.Dim.Cube, 0, 0, 0, 1, 0))


def made(op, roles, mask=0, optional=0):
    """An instruction whose operands are named for the roles that they should get."""
    operands = [Value(ops.UNDEF, types.sampled_image(CUBE), [], (), False)]
    for role in roles.split():
        operands.append(Value(ops.UNDEF, types.F32, [], (), False))
        operands[-1].name = role
    return Value(op, types.F32, operands, (mask, *[HOLE] * optional) if mask else (), False)


@pytest.mark.parametrize(
    ("op", "roles", "mask", "optional"),
    [
        (ops.SAMPLE, "coordinate", 0, 0),
        (ops.SAMPLE, "coordinate bias offset min_lod", Mask.Bias | Mask.Offset | Mask.MinLod, 3),
        (ops.SAMPLE_PROJ_DREF_LOD, "coordinate reference lod", Mask.Lod, 1),
        (ops.GATHER, "coordinate component gather_offsets", Mask.ConstOffsets, 1),
        (ops.IMAGE_WRITE, "coordinate texel sample", Mask.Sample | Mask.SignExtend, 1),
        (ops.QUERY_SIZE_LOD, "lod", 0, 0),
    ],
)
def test_each_operand_gets_its_role(op, roles, mask, optional):
    access = decode(made(op, roles, mask, optional))
    found = {role: v.name for role, v in vars_of(access).items() if v is not None}
    assert found == {role: role for role in roles.split()}


def vars_of(access):
    roles = "coordinate reference component texel lod bias min_lod offset gather_offsets sample"
    return {role: getattr(access, role) for role in roles.split()}


def test_a_sparse_form_decodes_as_the_dense_one():
    op = pass_through(spv.Op.ImageSparseSampleDrefExplicitLod)
    access = decode(made(op, "coordinate reference dx dy offset", Mask.Grad | Mask.ConstOffset, 3))
    assert access.op is ops.SAMPLE_DREF_LOD and access.is_sparse and not access.has_implicit_lod
    named = [access.reference, *access.gradients, access.offset]
    assert [each.name for each in named] == ["reference", "dx", "dy", "offset"]
    assert access.image is CUBE and access.axes == 3


def test_every_texture_op_decodes_and_no_other():
    decoded = {op for op in ops.ALL if decode(made(op, ""))}
    assert decoded == {op for op in ops.ALL if op.traits & TEXTURE} | {ops.TEXEL_POINTER}
    assert decoded >= set(DENSE_FORMS.values())
