"""The machine that code is made for, and LLVM itself. No other file imports llvmlite."""

from __future__ import annotations

import itertools
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Final

from shadir.errors import UnsupportedError, UsageError
from shadir.extras import needing

with needing("native", "the native engine"):
    import llvmlite.binding as llvm

# Machines to write code for without running it: the triple, the processor and its features.
_OTHERS: Final = {
    "x86-64-v2": ("x86_64-unknown-linux-gnu", "x86-64-v2", ""),
    "x86-64-v3": ("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2,+fma,+f16c"),
    "x86-64-v4": ("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx2,+fma,+f16c,+avx512f,+avx512vl"),
    "aarch64": ("aarch64-unknown-linux-gnu", "generic", "+neon,+fp-armv8"),
}
# One target machine serves every compile, and it is not safe to share.
_LOCK: Final = threading.Lock()
_LIBRARIES: Final = itertools.count()


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: frozenset[str]
    vector_bits: int

    def has(self, feature: str) -> bool:
        return "+" + feature in self.features

    @property
    def has_halves(self) -> bool:
        return self.has("f16c") or not self.triple.startswith("x86")

    @property
    def gathers_fast(self) -> bool:
        """Whether a gather beats a load for each lane. AMD's are microcoded."""
        return self.has("avx512f") and not self.cpu.startswith("znver")

    @property
    def attributes(self) -> str:
        """Of a function. Tuning for AMD would add a scheduler whose time is quadratic."""
        bits, tuning = self.vector_bits, ' "tune-cpu"="generic"' * self.cpu.startswith("znver")
        return f'nounwind "prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"{tuning}'

    def masks(self, bits: int) -> bool:
        """Whether one instruction stores some lanes of a vector of such numbers."""
        return self.has("avx512bw") or (self.has("avx2") and bits >= 32)

    def gathers(self, bits: int) -> bool:
        return self.has("avx512f") and bits >= 32


def find_target(name: str | None = None, vector_bits: int | None = None) -> Target:
    """This machine unless another is named, with its widest vectors unless others are asked for."""
    if name is not None and name not in _OTHERS:
        raise UsageError(f"there is no machine {name!r}; choose from {', '.join(_OTHERS)}")
    triple, cpu, listed = _host() if name is None else _OTHERS[name]
    features = set(listed.split(",")) - {""}
    bits = vector_bits or (512 if "+avx512f" in features else 256 if "+avx2" in features else 128)
    if bits < 512 and "+avx512f" in features:
        # The code is then what a processor without them would get.
        features = {
            f"-{each[1:]}" if each[1:6] in ("avx51", "avx10") else each for each in features
        }
    return Target(triple, cpu, frozenset(features), bits)


@cache
def _host() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


@cache
def _machine(target: Target) -> Any:
    if target.triple != _host()[0]:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    # Later ones prevail, and to turn one on is to turn on those that it needs.
    features = ",".join(sorted(target.features))
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, features, opt=2, reloc="pic", codemodel="small"
    )


@cache
def _linker() -> Any:
    _host()
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def _optimized(text: str, target: Target) -> Any:
    module, machine = llvm.parse_assembly(text), _machine(target)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


def as_llvm(text: str, target: Target) -> str:
    with _LOCK:
        return str(_optimized(text, target))


def as_assembly(text: str, target: Target) -> str:
    with _LOCK:
        return str(_machine(target).emit_assembly(_optimized(text, target)))


class Linked:
    """A function in this process. Its code is freed with this object."""

    def __init__(self, text: str, target: Target, name: str) -> None:
        with _LOCK:
            image = _machine(target).emit_object(_optimized(text, target))
            library = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
            try:
                self._code = library.export_symbol(name).link(_linker(), f"s{next(_LIBRARIES)}")
            except RuntimeError as error:
                raise UnsupportedError(
                    f"the native engine cannot link its code: {error}"
                ) from error
        self.address: int = self._code[name]
