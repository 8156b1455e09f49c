"""Where data lies in WGSL: `AlignOf` and `SizeOf` of the specification, and a buffer's offsets."""

from __future__ import annotations

from typing import Final

from shadir.analysis.spec_constants import SpecEvaluator
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.layouts import Declared, is_row_major, round_up
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, MatrixType, Member, StructType, Type, innermost
from shadir.ir.values import Variable

WORD: Final = 4
BUFFER_MODES: Final = (spv.StorageClass.Uniform, spv.StorageClass.StorageBuffer)


def is_uniform(variable: Variable) -> bool:
    """Before SPIR-V 1.3 a storage buffer has the same mode, and a `BufferBlock` as its type."""
    if variable.mode != spv.StorageClass.Uniform:
        return False
    block = innermost(variable.data_type)
    return not decorations.has(block.decorations, spv.Decoration.BufferBlock)


def is_runtime_array(type: Type) -> bool:
    return isinstance(type, ArrayType) and not type.length and type.spec_length is None


class WgslRules:
    """Sizes and alignments. A runtime array counts as one element, as in `minBindingSize`."""

    def __init__(self, shader: Shader) -> None:
        self._constants = SpecEvaluator(shader)
        self.declared = Declared().with_lengths(self._constants.length)
        # The structs that lie in buffers, and so have the offsets that they declare. WGSL has no
        # array stride: an element is made as large as the stride, by `@size` on its last member.
        self.padded_sizes: dict[Type, int] = {}
        self._natural_sizes: dict[Type, int] = {}
        self._alignments: dict[Type, int] = {}

    def alignment(self, type: Type) -> int:
        if type.components:
            return _scalar_size(type) * (4 if type.components == 3 else type.components)
        if not isinstance(type, StructType):
            return self.alignment(type.element_type(0))
        if type not in self._alignments:
            parts = [self.alignment(member.type) for member in type.members]
            self._alignments[type] = max(parts, default=WORD)
        return self._alignments[type]

    def size(self, type: Type) -> int:
        if type.components:
            return _scalar_size(type) * type.components
        if not isinstance(type, StructType):
            return max(self._constants.length(type), 1) * self.stride(type.element_type(0))
        if type in self.padded_sizes:
            return self.padded_sizes[type]
        if type not in self._natural_sizes:
            end = 0
            for member in type.members:
                end = round_up(end, self.alignment(member.type)) + self.size(member.type)
            self._natural_sizes[type] = round_up(max(end, 1), self.alignment(type))
        return self._natural_sizes[type]

    def stride(self, element: Type) -> int:
        return round_up(self.size(element), self.alignment(element))

    def unpadded_size(self, struct: StructType) -> int:
        """With its declared offsets, which must ascend."""
        if not struct.members:
            return 0
        end = self.declared.offsets(struct)[-1] + self.size(struct.members[-1].type)
        return round_up(end, self.alignment(struct))


class WgslLayout(WgslRules):
    """The layouts of one shader. It refuses a buffer whose bytes WGSL would put elsewhere."""

    def __init__(self, shader: Shader) -> None:
        super().__init__(shader)
        for variable in shader.variables:
            if variable.mode in BUFFER_MODES and variable.use_count:
                if not isinstance(variable.data_type, StructType):
                    raise NotExpressible("array of buffers", variable)
                if not self._adopt(variable.data_type, None, 0):
                    raise NotExpressible("buffer with this layout", variable)

    def member_sizes(self, struct: StructType) -> list[int]:
        """For each member the operand of `@size`, or 0 if what follows is in place without one."""
        if struct not in self.padded_sizes:
            return [0] * struct.length
        starts = self.declared.offsets(struct)
        ends = [*starts[1:], self.padded_sizes[struct]]
        following = [member.type for member in struct.members[1:]] + [struct]
        return [
            0 if round_up(start + self.size(own.type), self.alignment(next)) == end else end - start
            for own, start, end, next in zip(struct.members, starts, ends, following, strict=True)
        ]

    def _adopt(self, type: Type, member: Member | None, stride: int) -> bool:
        """Whether WGSL can place a type as declared. `stride` is that of the array it lies in."""
        if isinstance(type, StructType):
            return self._adopt_struct(type, stride)
        if isinstance(type, ArrayType):
            stride = self.declared.array_stride(type)
            return self._adopt(type.element, member, stride) and stride == self.stride(type.element)
        if isinstance(type, MatrixType):
            stride = self.declared.matrix_stride(type, member)
            return not is_row_major(member) and stride == self.stride(type.element)
        return type.components > 0

    def _adopt_struct(self, struct: StructType, stride: int) -> bool:
        if struct not in self.padded_sizes:
            end = 0
            for member, offset in zip(struct.members, self.declared.offsets(struct), strict=True):
                if not self._adopt(member.type, member, 0) or offset % self.alignment(member.type):
                    return False
                if offset < end or (offset and not end):
                    return False
                end = offset + self.size(member.type)
            self.padded_sizes[struct] = max(stride, self.unpadded_size(struct))
        return struct.length > 0 and self.size(struct) == (stride or self.unpadded_size(struct))


def _scalar_size(type: Type) -> int:
    return WORD if type.scalar is types.BOOL else type.width // 8
