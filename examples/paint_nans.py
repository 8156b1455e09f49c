r"""Shows where a picture has NaNs, which otherwise come out black or flicker.

shadir opt examples/lamps.frag.spv -o out.spv --plugin examples/paint_nans.py \
    --passes O,paint-nans
"""

from shadir.ir import Builder, Variable, ops, spv, types
from shadir.passes import module_pass

MAGENTA = (1.0, 0.0, 1.0, 1.0)


@module_pass
def paint_nans(shader):
    """Turn a colour output magenta where any of its components is NaN."""
    changed = False
    for entry in shader.entry_points:
        if entry.model != spv.ExecutionModel.Fragment:
            continue
        for end in entry.function.instructions_of(ops.RETURN):
            b = Builder.before(end)
            for output in filter(is_colour, entry.interface):
                with b.if_(b.any(b.is_nan(b.load(output)))):
                    b.store(output, MAGENTA[: output.data_type.components])
                changed = True
    return changed


def is_colour(value):
    """Whether it is an output of three or four floats."""
    if not isinstance(value, Variable) or value.mode != spv.StorageClass.Output:
        return False
    return value.data_type.scalar is types.F32 and value.data_type.components >= 3
