"""Running one shader natively and in the interpreter."""

import copy

import numpy as np
import pytest

from shadir.run.engines import VECTOR_BITS
from support.running import glsl, prepared

at_each_width = pytest.mark.parametrize("bits", VECTOR_BITS)
# In place of a width: the code for GPUs, in the host runtime.
PER_THREAD = "per-thread"
in_every_form = pytest.mark.parametrize("bits", [*VECTOR_BITS, PER_THREAD])
on_both_back_ends = pytest.mark.parametrize("bits", [None, PER_THREAD])


def native(source, extensions="", **options):
    engine = "native"
    if options.get("vector_bits") == PER_THREAD:
        engine, options = "gpu-host", options | {"vector_bits": None, "threads": None}
    return prepared(glsl(source, "comp", extensions), engine, **{"timeout": 60} | options)


def agree(source, groups, resources, bits=None, extensions="", push=None, **options):
    """The resources after a native run, which must be as the interpreter leaves them."""
    ours, theirs = copy.deepcopy(resources), copy.deepcopy(resources)
    native(source, extensions, vector_bits=bits, **options).dispatch(groups, ours, push=push)
    options.pop("threads", None)
    reference = prepared(glsl(source, "comp", extensions), robust=True, diagnose=False, **options)
    reference.dispatch(groups, theirs, push=push)
    np.testing.assert_equal(ours, theirs)
    assert any(not np.array_equal(ours[key], resources[key]) for key in resources)
    return ours


def noise(*shape, below=1 << 32, dtype=np.uint32):
    return np.random.default_rng(shape).integers(below, size=shape).astype(dtype)
