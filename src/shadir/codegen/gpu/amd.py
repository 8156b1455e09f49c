"""AMD's RDNA GPUs, as HSA code objects. A subgroup is a wave of 32."""

from __future__ import annotations

import math
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import ClassVar, Final

from shadir.codegen.gpu.abi import KernelABI
from shadir.codegen.gpu.target import ThreadTarget, pure_call
from shadir.codegen.gpu.writer import ThreadWriter
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.operations import TRUE, real
from shadir.codegen.llvm.types import F32, I1, I32, VOID
from shadir.errors import UnsupportedError, UsageError
from shadir.grammar import spv

PROCESSORS: Final = ("gfx1030", "gfx1100", "gfx1201")
TRIPLE: Final = "amdgcn-amd-amdhsa"
FEATURES: Final = "+wavefrontsize32"
# `unroll-loops` has taken the small loops. LLVM's own bonuses for branches and for indexed memory
# would make a sorting network twelve times as long.
OPTIONS: Final = (
    *[f"-amdgpu-unroll-threshold-{bonus}=0" for bonus in ("if", "local")],
    "-amdgpu-unroll-threshold-private=600",
    "-unroll-max-percent-threshold-boost=100",
    "-unroll-allow-partial=false",
)
# ROCm loads version 5 from its release 5.2 on.
MODULE_FLAGS: Final = (
    '!llvm.module.flags = !{!1}\n!1 = !{i32 1, !"amdhsa_code_object_version", i32 500}\n'
)

# What the runtime would otherwise have to pass, in registers or after the arguments.
_UNUSED: Final = (
    *("dispatch-ptr", "dispatch-id", "queue-ptr", "implicitarg-ptr", "hostcall-ptr", "heap-ptr"),
    *("multigrid-sync-arg", "default-queue", "completion-action", "lds-kernel-id"),
    *("workitem-id-y", "workitem-id-z"),
)
_SHARED_ONLY: Final = ', !mmra !{{!"amdgpu-synchronize-as", !"local"}}'
_APPROXIMATIONS: Final = {"sqrt": "sqrt", "rsqrt": "rsq", "exp2": "exp2", "log2": "log"}
# Data-parallel primitives (DPP) exchange within a row of lanes.
_ROW: Final = 16
_ROW_XMASK: Final = 0x160
_USAGE: Final = {
    "vgprs": "vgpr_count",
    "sgprs": "sgpr_count",
    "vgpr_spills": "vgpr_spill_count",
    "sgpr_spills": "sgpr_spill_count",
    "scratch_bytes": "private_segment_fixed_size",
}


class AmdTarget(ThreadTarget):
    stack_space = 5
    constant_space = argument_space = 4
    argument_attribute = "byref"
    scopes: ClassVar = {
        **dict.fromkeys([spv.Scope.Invocation, spv.Scope.Subgroup], "wavefront"),
        spv.Scope.Workgroup: "workgroup",
        **dict.fromkeys([spv.Scope.QueueFamily, spv.Scope.Device], "agent"),
    }
    # As HIP assumes by default. Without this, most atomics would be loops of compare-and-swap.
    device_atomic_metadata = (
        ", !amdgpu.no.fine.grained.memory !{{}}, !amdgpu.no.remote.memory !{{}}"
    )
    max_shared = 64 << 10
    max_stack = 128 << 10

    def signature(self, abi: KernelABI, parameters: list[str]) -> str:
        attributes = [
            f'"amdgpu-flat-work-group-size"="{abi.threads},{abi.threads}"',
            '"amdgpu-unroll-threshold"="100"',
            '"uniform-work-group-size"="true"',
            *[f'"amdgpu-no-{name}"' for name in _UNUSED],
        ]
        head = f"protected amdgpu_kernel void @{abi.name}"
        return f"{head}({', '.join(parameters)}) {' '.join(attributes)}"

    def thread_id(self, code: ThreadWriter) -> Ref:
        return pure_call(code, "llvm.amdgcn.workitem.id.x")

    def group_id(self, code: ThreadWriter, axis: int) -> Ref:
        return pure_call(code, "llvm.amdgcn.workgroup.id." + "xyz"[axis])

    def fence(self, code: ThreadWriter, scope: int, order: str, shared_only: bool) -> None:
        code.do(f"fence{self.sync_scope(scope)} {order}{_SHARED_ONLY * shared_only}")

    def workgroup_barrier(self, code: ThreadWriter, shared_only: bool) -> None:
        self.fence(code, spv.Scope.Workgroup, "release", shared_only)
        code.call(VOID, "llvm.amdgcn.s.barrier")
        self.fence(code, spv.Scope.Workgroup, "acquire", shared_only)

    def subgroup_barrier(self, code: ThreadWriter) -> None:
        self.fence(code, spv.Scope.Subgroup, "release", False)
        code.call(VOID, "llvm.amdgcn.wave.barrier")
        self.fence(code, spv.Scope.Subgroup, "acquire", False)

    def ballot(self, code: ThreadWriter, vote: Ref) -> Ref:
        return code.call(I32, "llvm.amdgcn.ballot.i32", vote)

    def shuffle(self, code: ThreadWriter, word: Ref, source: Ref) -> Ref:
        return code.call(I32, "llvm.amdgcn.ds.bpermute", code.binary("shl", source, 2), word)

    def broadcast(self, code: ThreadWriter, word: Ref, source: Ref) -> Ref:
        return code.call(I32, "llvm.amdgcn.readlane.i32", word, source)

    def butterfly(self, code: ThreadWriter, word: Ref, lane: Ref, distance: int) -> Ref:
        if distance < _ROW:
            controls = [constant(I32, each) for each in (_ROW_XMASK + distance, 0xF, 0xF)]
            return code.call(
                I32, "llvm.amdgcn.update.dpp.i32", constant(I32, 0), word, *controls, TRUE
            )
        if distance == _ROW:
            same_places = constant(I32, 0x76543210), constant(I32, 0xFEDCBA98)
            no = constant(I1, 0)
            return code.call(I32, "llvm.amdgcn.permlanex16.i32", word, word, *same_places, no, no)
        return super().butterfly(code, word, lane, distance)

    def approximate(self, code: ThreadWriter, name: str, *operands: Ref) -> Ref:
        if name == "fdiv":
            reciprocal = pure_call(code, "llvm.amdgcn.rcp.f32", operands[1])
            return code.binary("fmul", operands[0], reciprocal)
        if name in ("sin", "cos"):
            turns = code.binary("fmul", operands[0], real(F32, 1 / math.tau))
            return pure_call(code, f"llvm.amdgcn.{name}.f32", turns)
        return pure_call(code, f"llvm.amdgcn.{_APPROXIMATIONS[name]}.f32", *operands)


def usage_of(assembly: str) -> dict[str, int]:
    """Registers and spills, from the kernel's metadata."""
    found = dict(re.findall(r"^ +\.(\w+): +(\d+)$", assembly, re.MULTILINE))
    return {name: int(found[field]) for name, field in _USAGE.items()}


def find_linker() -> str:
    """`ld.lld` on PATH, or else the highest version that is there as `ld.lld-N`."""
    versions = {
        int(version)
        for folder in os.get_exec_path()
        for path in Path(folder).glob("ld.lld-*")
        if (version := path.name.removeprefix("ld.lld-")).isdecimal()
    }
    for name in ["ld.lld", *[f"ld.lld-{each}" for each in sorted(versions, reverse=True)]]:
        if (linker := shutil.which(name)) is not None:
            return str(Path(linker).absolute())
    raise UsageError("a code object for an AMD GPU is linked by ld.lld, which is not on PATH")


def link_code_object(relocatable: bytes, linker: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="shadir-") as folder:
        Path(folder, "kernel.o").write_bytes(relocatable)
        command = [linker, "-shared", "--no-undefined", "kernel.o", "-o", "kernel"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise UnsupportedError(f"the code object could not be linked: {reason}")
        return Path(folder, "kernel").read_bytes()
