"""Running one shader natively and in the interpreter."""

import copy

import numpy as np
import pytest

from shadir.run.engines import VECTOR_BITS
from support.running import glsl, prepared

at_each_width = pytest.mark.parametrize("bits", VECTOR_BITS)


def native(source, extensions="", **options):
    return prepared(glsl(source, "comp", extensions), "native", **{"timeout": 60} | options)


def agree(source, groups, resources, bits=None, extensions="", push=None, **options):
    """The resources after a native run, which must be as the interpreter leaves them."""
    ours, theirs = copy.deepcopy(resources), copy.deepcopy(resources)
    native(source, extensions, vector_bits=bits, **options).dispatch(groups, ours, push=push)
    options.pop("threads", None)
    reference = prepared(glsl(source, "comp", extensions), robust=True, **options)
    reference.dispatch(groups, theirs, push=push)
    np.testing.assert_equal(ours, theirs)
    assert any(not np.array_equal(ours[key], resources[key]) for key in resources)
    return ours


def noise(*shape, below=1 << 32, dtype=np.uint32):
    return np.random.default_rng(shape).integers(below, size=shape).astype(dtype)
