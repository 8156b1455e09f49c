"""The operations by which atomics and subgroup reductions combine values, under LLVM's names."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Final

from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import OperationWriter, real
from shadir.codegen.llvm.types import LLVMType, scalar_type
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import intrinsics, ops
from shadir.ir.instructions import Instr
from shadir.ir.op import Op
from shadir.ir.values import Constant, Value

ATOMIC_UPDATES: Final[dict[Op, str]] = {
    **dict.fromkeys([ops.ATOMIC_IADD, ops.ATOMIC_ISUB], "add"),
    **dict.fromkeys([ops.ATOMIC_INCREMENT, ops.ATOMIC_DECREMENT], "add"),
    **dict.fromkeys([ops.ATOMIC_EXCHANGE, ops.ATOMIC_STORE], "xchg"),
    ops.ATOMIC_SMIN: "smin",
    ops.ATOMIC_SMAX: "smax",
    ops.ATOMIC_UMIN: "umin",
    ops.ATOMIC_UMAX: "umax",
    ops.ATOMIC_AND: "and",
    ops.ATOMIC_OR: "or",
    ops.ATOMIC_XOR: "xor",
    ops.ATOMIC_FADD: "fadd",
    ops.ATOMIC_FMIN: "minnum",
    ops.ATOMIC_FMAX: "maxnum",
    ops.ATOMIC_LOAD: "load",
    ops.ATOMIC_COMPARE_EXCHANGE: "cmpxchg",
}
# Where `atomicrmw` has another name.
RMW_NAMES: Final = {"smin": "min", "smax": "max", "minnum": "fmin", "maxnum": "fmax"}
GROUP_ARITHMETIC: Final = {
    ops.GROUP_IADD: "add",
    ops.GROUP_FADD: "fadd",
    ops.GROUP_IMUL: "mul",
    ops.GROUP_FMUL: "fmul",
    ops.GROUP_SMIN: "smin",
    ops.GROUP_UMIN: "umin",
    ops.GROUP_FMIN: "minnum",
    ops.GROUP_SMAX: "smax",
    ops.GROUP_UMAX: "umax",
    ops.GROUP_FMAX: "maxnum",
    **dict.fromkeys([ops.GROUP_IAND, ops.GROUP_AND], "and"),
    **dict.fromkeys([ops.GROUP_IOR, ops.GROUP_OR], "or"),
    **dict.fromkeys([ops.GROUP_IXOR, ops.GROUP_XOR], "xor"),
}
_FLOAT_IDENTITIES: Final = {"fadd": 0.0, "fmul": 1.0, "minnum": inf, "maxnum": -inf}
_INTRINSICS: Final = ("smin", "smax", "umin", "umax", "minnum", "maxnum")


def combine(code: OperationWriter, name: str, a: Ref, b: Ref) -> Ref:
    return code.intrinsic(name, a, b) if name in _INTRINSICS else code.binary(name, a, b)


def identity(name: str, type: LLVMType) -> Ref:
    if name in _FLOAT_IDENTITIES:
        return real(type, _FLOAT_IDENTITIES[name])
    sign = 1 << type.bits - 1
    bits = {"mul": 1, "and": -1, "umin": -1, "smin": sign - 1, "smax": sign}.get(name, 0)
    return constant(type, bits)


def without_scope(instr: Instr) -> list[Value]:
    """The other operands of a group operation, whose scope must be the subgroup."""
    scope, *operands = instr.operands
    if not isinstance(scope, Constant) or scope.bits != spv.Scope.Subgroup:
        raise UnsupportedError("group operations whose scope is not the subgroup")
    return operands


def cluster_size(cluster: Value | None, lanes: int) -> int:
    if cluster is None:
        return lanes
    if not isinstance(cluster, Constant) or cluster.bits.bit_count() != 1:
        raise UnsupportedError("clusters whose size is not a constant power of two")
    return min(cluster.bits, lanes)


def atomic_operands(code: OperationWriter, instr: Instr, read: Callable[[Value], Ref]) -> list[Ref]:
    """Those after the scope and the semantics, as its update takes them."""
    op = intrinsics.ATOMICS[intrinsics.literal(instr, "op")]
    type = scalar_type(intrinsics.data_type(instr))
    if op is ops.ATOMIC_INCREMENT or op is ops.ATOMIC_DECREMENT:
        return [constant(type, 1 if op is ops.ATOMIC_INCREMENT else -1)]
    given = list(map(read, instr.operands[5 if op is ops.ATOMIC_COMPARE_EXCHANGE else 4 :]))
    return [code.binary("sub", constant(type, 0), given[0])] if op is ops.ATOMIC_ISUB else given
