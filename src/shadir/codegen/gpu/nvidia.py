"""NVIDIA GPUs, through PTX. A subgroup is a warp."""

from __future__ import annotations

from typing import ClassVar, Final

from shadir.codegen.gpu.abi import SUBGROUP_SIZE, KernelABI
from shadir.codegen.gpu.target import ThreadTarget, pure_call
from shadir.codegen.gpu.writer import ThreadWriter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I32, VOID
from shadir.grammar import spv

PROCESSORS: Final = ("sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90")
TRIPLE: Final = "nvptx64-nvidia-cuda"
# The oldest version that knows all those processors. It came with CUDA 11.8.
FEATURES: Final = "+ptx78"

_WHOLE_WARP: Final = constant(I32, -1)
_APPROXIMATIONS: Final = {
    "fdiv": "div.approx.ftz.f",
    "sqrt": "sqrt.approx.ftz.f",
    "rsqrt": "rsqrt.approx.ftz.f",
    "exp2": "ex2.approx.ftz.f",
    "log2": "lg2.approx.ftz.f",
    "sin": "sin.approx.ftz.f",
    "cos": "cos.approx.ftz.f",
}


class NvidiaTarget(ThreadTarget):
    scopes: ClassVar = {
        **dict.fromkeys([spv.Scope.Invocation, spv.Scope.Subgroup, spv.Scope.Workgroup], "block"),
        **dict.fromkeys([spv.Scope.QueueFamily, spv.Scope.Device], "device"),
    }
    max_shared = 48 << 10
    max_stack = 256 << 10

    def signature(self, abi: KernelABI, parameters: list[str]) -> str:
        attributes = f'"nvvm.reqntid"="{abi.threads}"'
        return f"ptx_kernel void @{abi.name}({', '.join(parameters)}) {attributes}"

    def thread_id(self, code: ThreadWriter) -> Ref:
        return pure_call(code, "llvm.nvvm.read.ptx.sreg.tid.x")

    def group_id(self, code: ThreadWriter, axis: int) -> Ref:
        return pure_call(code, "llvm.nvvm.read.ptx.sreg.ctaid." + "xyz"[axis])

    def workgroup_barrier(self, code: ThreadWriter, shared_only: bool) -> None:
        code.call(VOID, "llvm.nvvm.barrier.cta.sync.aligned.all", constant(I32, 0))

    def subgroup_barrier(self, code: ThreadWriter) -> None:
        code.call(VOID, "llvm.nvvm.bar.warp.sync", _WHOLE_WARP)

    def ballot(self, code: ThreadWriter, vote: Ref) -> Ref:
        return code.call(I32, "llvm.nvvm.vote.ballot.sync", _WHOLE_WARP, vote)

    def shuffle(self, code: ThreadWriter, word: Ref, source: Ref) -> Ref:
        return _shuffle(code, "idx", word, source)

    def butterfly(self, code: ThreadWriter, word: Ref, lane: Ref, distance: int) -> Ref:
        return _shuffle(code, "bfly", word, constant(I32, distance))

    def approximate(self, code: ThreadWriter, name: str, *operands: Ref) -> Ref:
        return pure_call(code, "llvm.nvvm." + _APPROXIMATIONS[name], *operands)


def _shuffle(code: ThreadWriter, mode: str, word: Ref, operand: Ref) -> Ref:
    last_lane = constant(I32, SUBGROUP_SIZE - 1)
    return code.call(I32, f"llvm.nvvm.shfl.sync.{mode}.i32", _WHOLE_WARP, word, operand, last_lane)
