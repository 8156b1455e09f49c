"""LLVM itself, through llvmlite: from the text of a module to assembly or an object file."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Final

from shadir.extras import needing

with needing("native", "the native engine"):
    import llvmlite.binding as llvm

# One target machine serves every compile, and it is not safe to share.
LOCK: Final = threading.Lock()


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: frozenset[str]

    def has(self, feature: str) -> bool:
        return "+" + feature in self.features


@cache
def host() -> tuple[str, str, str]:
    """The triple, the processor and the features of this machine."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


@cache
def _machine(target: Target) -> Any:
    if target.triple != host()[0]:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    # Later ones prevail, and to turn one on is to turn on those that it needs.
    features = ",".join(sorted(target.features))
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, features, opt=2, reloc="pic", codemodel="small"
    )


def _optimized(text: str, target: Target, whole_pipeline: bool = False) -> Any:
    module, machine = llvm.parse_assembly(text), _machine(target)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    if whole_pipeline:
        passes = builder.getModulePassManager()
    else:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)
    return module


def as_llvm(text: str, target: Target) -> str:
    with LOCK:
        return str(_optimized(text, target))


def as_assembly(text: str, target: Target) -> str:
    with LOCK:
        return str(_machine(target).emit_assembly(_optimized(text, target)))


def as_object(text: str, target: Target, whole_pipeline: bool = False) -> bytes:
    """`whole_pipeline` runs LLVM's -O2, and not just the two passes that vectorised code needs."""
    with LOCK:
        return bytes(_machine(target).emit_object(_optimized(text, target, whole_pipeline)))
