"""Memoisation of integer arithmetic.

Most steps of a kernel count loops and compute indices, from the same few values again and again, in
every run. NumPy takes microseconds for each, however few the lanes. So such values are interned,
and a pure instruction looks its result up by the identity of its operands.
"""

from __future__ import annotations

from typing import Final

from shadir.ir.values import Value
from shadir.run.interpreter.lanes import Handler, Interned, Lanes

# Hashing a larger value takes longer than computing it.
_MAX_VALUE_BYTES: Final = 4096
# Past this, everything is forgotten.
_MAX_BYTES: Final = 1 << 26
_BYTES_PER_VALUE: Final = 512
_BYTES_PER_RESULT: Final = 128


class Memo:
    def __init__(self) -> None:
        # The handlers that every specialisation can share, and with them their results.
        self.handlers: dict[Value, Handler] = {}
        self._values: dict[tuple[int, int, bytes], Interned] = {}
        self._tables: list[dict[tuple[Lanes, ...], Lanes]] = []
        self._bytes = 0

    def intern(self, value: Lanes) -> Lanes:
        """The one object that has these contents, if they are small, defined and not floats."""
        data = value.data
        if value.undef is not None or data.nbytes > _MAX_VALUE_BYTES or data.dtype.kind == "f":
            return value
        key = data.dtype.num, len(data), data.tobytes()
        found = self._values.get(key)
        if found is None:
            # A view would keep all of its base alive.
            found = self._values[key] = Interned(data if data.base is None else data.copy())
            self._spend(_BYTES_PER_VALUE + 2 * data.nbytes)
        return found

    def memoised(self, handler: Handler) -> Handler:
        results: dict[tuple[Lanes, ...], Lanes] = {}

        def look_up(*operands: Lanes) -> Lanes:
            result = results.get(operands)
            if result is not None:
                return result
            computed: Lanes = handler(*operands)
            for operand in operands:
                if not operand.is_interned:
                    return computed
            result = self.intern(computed)
            if result.is_interned:
                if not results:
                    self._tables.append(results)
                results[operands] = result
                self._spend(_BYTES_PER_RESULT)
            return result

        return look_up

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MAX_BYTES:
            for table in self._tables:
                table.clear()
            self._values, self._tables, self._bytes = {}, [], 0
