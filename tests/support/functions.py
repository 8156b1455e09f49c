"""Runs one instruction over arrays of operands, as it is or after `lower-math`."""

import warnings

import numpy as np

from shadir.formats.text.parser import parse_shader
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.op import COMPONENTWISE, PASS_THROUGH
from shadir.ir.validate.shader import validate
from shadir.passes import PASSES
from shadir.passes.backend.math.functions import MACHINE_OPS
from shadir.passes.backend.math.library import c_function
from shadir.run import prepare


def type_of(array):
    """An array has a row for each invocation, and a column for each component."""
    scalar = f"{array.dtype.kind}{8 * array.itemsize}"
    return scalar if array.ndim == 1 else f"{scalar}x{array.shape[1]}"


def kernel(code, operands, results, modes=""):
    """`code` computes `%r0`, `%r1`... from `%a`, `%b`..., or stores through `%to0`, `%to1`..."""
    params, loads, stores = [], [], []
    for name, array in zip("abcd", operands, strict=False):
        params.append(f"%{name}s: ptr<CrossWorkgroup, {type_of(array)}>")
        loads.append(f"%{name}_at = ptr_as_array %{name}s, %id; %{name} = load %{name}_at")
    for n, array in enumerate(results):
        params.append(f"%out{n}: ptr<CrossWorkgroup, {type_of(array)}>")
        loads.append(f"%to{n} = ptr_as_array %out{n}, %id")
        stores += [f"store %to{n}, %r{n}"] if f"%r{n}" in code else []
    return parse_shader(f"""
        capability Addresses, Kernel, Int8, Int16, Int64, Float16, Float64
        memory_model Physical64 OpenCL
        struct $Pair {{ {type_of(results[0])}; {type_of(results[-1])} }}
        %ids = var Input u64x3 [BuiltIn(GlobalInvocationId)]
        entry Kernel @main (%ids) {modes and f"[{modes}]"}
        func @main({", ".join(params)}) {{
          %all = load %ids; %id = extract %all, 0
          {"; ".join([*loads, code, *stores])}
        }}""")


def lowered(shader):
    assert PASSES["lower-math"].run(shader)
    validate(shader)
    for instr in shader.functions[0].instructions():
        if instr.op.traits & (COMPONENTWISE | PASS_THROUGH):
            assert instr.op in MACHINE_OPS or c_function(instr), instr.op.name
    return shader


def unfused(shader):
    """As on a machine that has no fused multiply-add."""
    function = shader.functions[0]
    for fma in function.instructions_of(ops.FMA):
        builder, (a, b, c) = Builder.before(fma), fma.operands
        fma.replace_with(builder.alu(ops.FADD, builder.alu(ops.FMUL, a, b), c))
    return shader


def run(shader, operands, results, **options):
    """New arrays like `results`, which must all be defined."""
    found = [np.zeros_like(each) for each in results]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        program = prepare(shader, diagnose=False, **options)
        program.dispatch(len(operands[0]), dict(enumerate([*operands, *found])))
    return found


def floats(dtype, count, seed=0):
    """Edge values, then random bits, and then numbers of an everyday size."""
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    edges = [0, limits.smallest_subnormal, limits.tiny, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 8, 10]
    edges += [1 - limits.epsneg, 1 + limits.eps, limits.max, np.inf, np.nan]
    edges = np.array(edges, dtype)
    bits = np.frombuffer(rng.bytes(count // 2 * edges.itemsize), dtype)
    usual = rng.uniform(-1, 1, count // 2) * 2.0 ** rng.integers(-2, 8, count // 2)
    return np.concatenate(
        [edges, -edges, np.where(np.isnan(bits), np.nan, bits), usual.astype(dtype)]
    )


def integers(dtype, count, seed=0):
    rng, width = np.random.default_rng(seed), 8 * np.dtype(dtype).itemsize
    edges = [
        0,
        1,
        2,
        3,
        7,
        width - 1,
        width,
        2 ** (width // 2),
        2 ** (width - 1) - 1,
        2 ** (width - 1),
    ]
    edges = np.array(edges, f"u{width // 8}").view(dtype)
    bits = np.frombuffer(rng.bytes(count * width // 8), dtype)
    return np.concatenate(
        [edges, ~edges, bits >> rng.integers(0, width, count).astype(dtype), bits]
    )


def crossed(*columns, edges=34):
    """Operands in which each edge value meets every other, followed by the rest."""
    grids = np.meshgrid(*[column[:edges] for column in columns])
    count = min(map(len, columns))
    return [
        np.concatenate([g.ravel(), c[edges:count]]) for g, c in zip(grids, columns, strict=True)
    ]
