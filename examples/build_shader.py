"""Builds a compute shader from nothing, and runs it.

python examples/build_shader.py
"""

import numpy as np

import shadir
from shadir.ir import Builder, spv, types


def running_totals():
    """Each invocation adds up the values as far as its own."""
    b = Builder.compute_shader(local_size=(8, 1, 1))
    floats = types.array(types.F32, 0)
    values = b.member(b.buffer("values", {"data": floats}, binding=0), "data")
    totals = b.member(b.buffer("totals", {"data": floats}, binding=1), "data")
    here = b.extract(b.built_in("GlobalInvocationId", types.vector(types.U32, 3)), 0)
    total = b.variable(spv.StorageClass.Function, types.F32, "total")
    b.store(total, 0.0)
    with b.loop(b.iadd(here, 1)) as index:
        b.store(total, b.fadd(b.load(total), b.load(b.element(values, index))))
    b.store(b.element(totals, here), b.load(total))
    return shadir.Module(b.shader)


if __name__ == "__main__":
    module = running_totals()
    module.optimize()
    print(module)
    totals = np.zeros(8, np.float32)
    shadir.run.prepare(module).dispatch(1, {0: np.arange(8, dtype=np.float32), 1: totals})
    print(totals)
