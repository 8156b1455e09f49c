"""The geometry of cube maps, by the table of faces in the Vulkan specification."""

from __future__ import annotations

from shadir.ir.edit.numbers import Number
from shadir.ir.numeric import where


class CubeFace:
    """The face that a direction points at. On a tie z goes before y, and y before x."""

    def __init__(self, direction: list[Number]) -> None:
        x, y, z = map(abs, direction)
        self._is_z = (z >= x) & (z >= y)
        self._is_y = ~self._is_z & (y >= x)
        self._is_negative = self._by_axis(*direction) < 0

    def _by_axis(self, if_x: Number, if_y: Number, if_z: Number) -> Number:
        return where(self._is_z, if_z, where(self._is_y, if_y, if_x))

    def _signed(self, x: Number) -> Number:
        return where(self._is_negative, -x, x)

    @property
    def number(self) -> Number:
        sign = self._is_negative.to_integer()
        return sign + self._by_axis(sign.like(0), sign.like(2), sign.like(4))

    def onto(self, direction: list[Number]) -> list[Number]:
        """Along the face's s, its t, and its major axis."""
        (x, y, z), signed = direction, self._signed
        s = self._by_axis(signed(-z), x, signed(x))
        return [s, where(self._is_y, signed(z), -y), signed(self._by_axis(x, y, z))]

    def back(self, s: Number, t: Number, major: Number) -> list[Number]:
        """The inverse of `onto`."""
        outward, signed = self._signed(major), self._signed
        x, z = self._by_axis(outward, s, signed(s)), self._by_axis(signed(-s), signed(t), outward)
        return [x, where(self._is_y, outward, -t), z]

    def fold(
        self, column: Number, row: Number, size: Number
    ) -> tuple[list[Number], Number, CubeFace]:
        """The column and row of a texel that may be just off this face; whether it is off a corner,
        where there is none; and the face that it is on. All numbers are whole floats.

        Counted in half texels from the cube's centre, a step over an edge is half a step out and
        half a step down.
        """
        s, t = (each.times_plus(2, 1 - size) for each in (column, row))
        past_s, past_t = abs(s) > size, abs(t) > size
        major = where(past_s | past_t, size - 1, size)
        direction = self.back(s.clamp(-size, size), t.clamp(-size, size), major)
        face = CubeFace(direction)
        place = [(each + size - 1) * 0.5 for each in face.onto(direction)[:2]]
        return place, past_s & past_t, face
