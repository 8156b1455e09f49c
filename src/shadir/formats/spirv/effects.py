"""The effects of instructions that have no row in the op table, where they are known to be few.

That lets an unused one go, and lets loads and stores be optimised across it. None is speculated.
"""

from __future__ import annotations

from typing import Final

from shadir.grammar import name_of, spv
from shadir.ir.op import ANYTHING, NO_SPECULATE, READS, READS_OTHER_LANES, TEXTURE

# Each entry is the start of some opcodes' names.
_ARITHMETIC: Final = (
    *("SDot", "UDot", "SUDot", "FDot2Mix", "FDot4Mix", "FmaKHR", "BitcastExtract"),
    *("CooperativeMatrixLength", "ImageSparseTexelsResident"),
)
_IMAGE_READS: Final = ("ImageSparse", "ImageSampleFootprint", "FragmentFetch", "FragmentMaskFetch")
_OTHER_READS: Final = (
    *("SubgroupBallotKHR", "SubgroupFirstInvocation", "SubgroupReadInvocation", "SubgroupAll"),
    *("SubgroupAny", "GroupNonUniformRotate", "GroupNonUniformPartition", "GroupNonUniformQuad"),
    *("CooperativeMatrixMulAdd", "RayQueryGet", "RayQueryIs"),
)
_READ: Final = READS | READS_OTHER_LANES | NO_SPECULATE


def traits_of(opcode: int) -> int:
    name = name_of(spv.Op, opcode)
    if name.startswith(_ARITHMETIC):
        return NO_SPECULATE
    if name.startswith(_IMAGE_READS):
        return _READ | TEXTURE
    return _READ if name.startswith(_OTHER_READS) else ANYTHING
