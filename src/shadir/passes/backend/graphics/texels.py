"""Code that finds, reads and writes the texels of an image of one format."""

from __future__ import annotations

from functools import reduce

from shadir.grammar import spv
from shadir.ir import types
from shadir.ir.compound import from_normalised, joined, pieces_of, to_normalised
from shadir.ir.edit.numbers import Number
from shadir.ir.image_formats import PACKED_FORMATS, SMALL_FLOAT_EXPONENT_BITS
from shadir.ir.numeric import unsigned, where
from shadir.ir.textures import CHANNELS, axes_of
from shadir.ir.types import U32, ImageType, Type
from shadir.ir.values import Constant, Value
from shadir.passes.backend.entry_point import cannot_run
from shadir.passes.backend.graphics import descriptors
from shadir.passes.backend.graphics.buffers import ScalarBuffers
from shadir.passes.backend.graphics.descriptors import TexelFormat

Texel = list[Number]


class DescriptorRecord:
    """One descriptor's words of the table."""

    def __init__(self, buffers: ScalarBuffers, number: Number) -> None:
        self.buffers, self.first = buffers, number * descriptors.RECORD_WORDS

    def __getitem__(self, word: int | Number) -> Number:
        return self.buffers.load(descriptors.TABLE_BINDING, U32, self.first + word)


class MipLevel:
    """`size` is the width, the height, and the depth or the number of layers."""

    def __init__(self, start: Number, size: list[Number]) -> None:
        self.start, self.size = start, size

    def number(self, place: list[Number]) -> Number:
        """That of the texel at x, y and z, among those of the buffer."""
        (x, y, z), (width, height, _) = place, self.size
        row = y if _is_zero(z) else y + z * height
        return row * width + self.start + x

    def holds(self, place: list[Number]) -> Number:
        (x, width), *others = zip(place, self.size, strict=True)
        inside = [n.bits < end for n, end in others if not _is_zero(n)]
        return reduce(Number.__and__, inside, x.bits < width)


def _is_zero(number: Number) -> bool:
    return isinstance(number.value, Constant) and number.value.is_null


class TexelMemory:
    """A shader sees four channels of 32 or 64 bits, whatever memory holds."""

    def __init__(
        self,
        type: ImageType,
        format: TexelFormat,
        record: DescriptorRecord,
        buffer: int,
        is_written: bool,
    ) -> None:
        self.type, self.format, self.record = type, format, record
        self.axes, self.is_cube = axes_of(type), type.dim == spv.Dim.Cube
        self.is_float = type.texel.kind == types.FLOAT_KIND
        self._buffers, self._buffer, self._is_written = record.buffers, buffer, is_written
        self._bits = format.bits
        # Narrow channels are moved as whole words where a texel is made of such.
        is_packed = self._bits < 32 and self._bits * format.channels % 32 == 0
        self._unit = U32 if is_packed else unsigned(self._bits)
        self._units = self._bits * format.channels // self._unit.width

    def constant(self, number: float) -> Number:
        """Of the type of a channel."""
        wide = types.F32 if self.is_float else unsigned(max(self.type.texel.width, 32))
        return self.record.first.constant(wide, number)

    def padded(self, channels: Texel) -> Texel:
        return channels + [self.constant(n) for n in (0, 0, 0, 1)[len(channels) : CHANNELS]]

    @property
    def levels(self) -> Number:
        record = self.record
        return record[descriptors.LEVELS] if self.format.has_mips else record.first.like(1)

    def level(self, number: Number | None = None) -> MipLevel:
        """The first, or one that exists."""
        record = self.record
        size = [record[descriptors.WIDTH], record[descriptors.HEIGHT], record[descriptors.DEPTH]]
        if number is None or not self.format.has_mips:
            return MipLevel(record[descriptors.STARTS], size)
        shrunk = [(extent >> number).at_least(1) for extent in size[: self.axes]]
        return MipLevel(record[number + descriptors.STARTS], shrunk + size[self.axes :])

    def units(self, number: Number) -> list[Number]:
        """A texel as memory holds it."""
        return self._buffers.load_row(
            self._buffer, self._unit, self._units, number, self._is_written
        )

    def read(self, number: Number, exists: Number | None = None) -> Texel:
        """Where there is no texel, every channel is zero."""
        units = [unit if exists is None else where(exists, unit, 0) for unit in self.units(number)]
        texel = self.padded([self._widened(channel) for channel in self._channels(units)])
        if exists is not None and self.format.channels < CHANNELS:
            texel[-1] = where(exists, texel[-1], 0)
        return texel

    def _channels(self, units: list[Number]) -> list[Number]:
        return [channel for unit in units for channel in pieces_of(unit, self._bits)]

    def to_blend(self, units: list[Number]) -> Texel:
        """The channels as floats. Unsigned codes are scaled only after blending, by `blended`."""
        if self._is_scaled_late:
            return [each.to_integer().signed.to_float() for each in self._channels(units)]
        return [self._widened(channel) for channel in self._channels(units)]

    def blended(self, channels: Texel) -> Texel:
        largest = (1 << self._bits) - 1
        return self.padded([x / largest for x in channels] if self._is_scaled_late else channels)

    @property
    def _is_scaled_late(self) -> bool:
        return self.format.kind == "u" and self._bits < 32

    def write(self, number: Number, texel: Texel) -> None:
        if self.type.format in PACKED_FORMATS:
            kind, widths = PACKED_FORMATS[self.type.format]
            pairs = zip(self.padded(texel), widths, strict=False)
            texel = [_quantised(channel, kind, bits) for channel, bits in pairs]
        channels = [self._narrowed(each) for each in self.padded(texel)[: self.format.channels]]
        step = len(channels) // self._units
        units = [joined(channels[at : at + step]) for at in range(0, len(channels), step)]
        self._buffers.store_row(self._buffer, number, units)

    def pointer(self, number: Number, exists: Number, type: Type) -> Value:
        """To a texel's first channel, or if there is none, past the end of the buffer."""
        if type.width != self._bits:
            what = f"atomics of {type.width} bits on an image of {self._bits}-bit channels"
            raise cannot_run(what, number.value)
        end = self._buffers.length(number.builder, self._buffer, type)
        index = where(exists, number * self.format.channels, end)
        return self._buffers.place(self._buffer, type, index, True)

    def _widened(self, bits: Number) -> Number:
        kind = self.format.kind
        if kind == "f":
            return bits.real.to_float()
        code = bits.signed if kind == "i" else bits
        return from_normalised(code) if self.is_float else code.to_integer(self.constant(0).width)

    def _narrowed(self, channel: Number) -> Number:
        kind = self.format.kind
        if kind == "f":
            return channel.to_float(types.floating(self._bits)).bits
        if self.is_float:
            return to_normalised(channel.to_float(), self._bits, kind == "i")
        return channel.to_integer(self._bits)


def _quantised(channel: Number, kind: str, bits: int) -> Number:
    """As a packed format would hold it."""
    largest = (1 << bits) - 1
    if not channel.is_float:
        return channel.to_integer() & largest
    x = channel.to_float()
    if kind != "f":
        return (where(x.is_nan(), 0, x).clamp(0, 1) * largest).nearest() / largest
    # It has a half's exponent and no sign. The step between neighbours is a power of two.
    fraction = bits - SMALL_FLOAT_EXPONENT_BITS
    clamped = x.clamp(0, (2 - 2.0**-fraction) * 2.0**15)
    step = (clamped.at_least(2.0**-14).bits >> x.fraction_bits) - fraction
    size, inverse = ((each << x.fraction_bits).real for each in (step, 2 * x.bias - step))
    return where(x.is_inf() & (x > 0), x, (clamped * inverse).nearest() * size)
