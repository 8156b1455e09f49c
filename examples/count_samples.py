r"""Shows which pixels read the most textures, in a render target of unsigned integers.

shadir opt examples/lamps.frag.spv -o out.spv --plugin examples/count_samples.py \
    --passes O,count-samples
"""

from shadir import UsageError
from shadir.ir import Builder, decoration_of, ops, spv, types
from shadir.passes import module_pass

Mode = spv.StorageClass


@module_pass(follow_up=["lower-global-vars-to-local", "lower-vars-to-ssa", "clean-up"])
def count_samples(shader, location=1):
    """Write how many texture samples each pixel took to a new output."""
    mains = [e.function for e in shader.entry_points if e.model == spv.ExecutionModel.Fragment]
    if not mains:
        return False
    outputs = [each for each in shader.variables if each.mode == Mode.Output]
    if location in [decoration_of(each, "Location") for each in outputs]:
        raise UsageError(f"location {location} is taken; try count-samples(location=N)")
    b = Builder(mains[0])
    count = b.variable(Mode.Private, types.U32, "count")
    count.initializer = b.constant(types.U32, 0)
    output = b.variable(Mode.Output, types.U32, "samples", Location=location)
    for function in shader.functions:
        for instr in function.instructions():
            b = Builder.before(instr)
            if instr.op.name.split("_")[0] in ("sample", "gather", "fetch"):
                b.store(count, b.iadd(b.load(count), 1))
            elif instr.op is ops.RETURN and function in mains:
                b.store(output, b.load(count))
    return True
