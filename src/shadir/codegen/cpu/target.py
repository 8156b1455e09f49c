"""The processors that code is made for, and what their vector units can do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from shadir.codegen.llvm.target import Target, host
from shadir.errors import UsageError

# Machines to write code for without running it: the triple, the processor and its features.
_OTHERS: Final = {
    "x86-64-v2": ("x86_64-unknown-linux-gnu", "x86-64-v2", ""),
    "x86-64-v3": ("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2,+fma,+f16c"),
    "x86-64-v4": ("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx2,+fma,+f16c,+avx512f,+avx512vl"),
    "aarch64": ("aarch64-unknown-linux-gnu", "generic", "+neon,+fp-armv8"),
}


@dataclass(frozen=True)
class CpuTarget(Target):
    vector_bits: int

    @property
    def register_bits(self) -> int:
        return min(
            self.vector_bits, 512 if self.has("avx512f") else 256 if self.has("avx2") else 128
        )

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

    @property
    def has_mask_registers(self) -> bool:
        return self.has("avx512f")

    def masks(self, bits: int) -> bool:
        """Whether storing some lanes of a vector of such numbers is fast. AMD's is microcoded."""
        if self.has("avx512f"):
            return bits >= 32 or self.has("avx512bw")
        return self.has("avx2") and bits >= 32 and not self.cpu.startswith("znver")

    def gathers(self, bits: int) -> bool:
        return self.has("avx2") and bits >= 32

    def scatters(self, bits: int) -> bool:
        return self.has("avx512f") and bits >= 32


def find_target(name: str | None = None, vector_bits: int | None = None) -> CpuTarget:
    """This machine unless another is named, with its widest vectors unless others are asked for."""
    if name is not None and name not in _OTHERS:
        raise UsageError(f"there is no machine {name!r}; choose from {', '.join(_OTHERS)}")
    triple, cpu, listed = host() if name is None else _OTHERS[name]
    features = set(listed.split(",")) - {""}
    bits = vector_bits or (512 if "+avx512f" in features else 256 if "+avx2" in features else 128)
    if bits < 512 and "+avx512f" in features:
        # The code is then what a processor without them would get.
        features = {
            f"-{each[1:]}" if each[1:6] in ("avx51", "avx10") else each for each in features
        }
    if "+avx2" in features:
        features.add("+fast-gather")  # Or LLVM would expand a gather that we chose for its size.
    return CpuTarget(triple, cpu, frozenset(features), bits)
