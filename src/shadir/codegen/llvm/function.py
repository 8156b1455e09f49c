"""Writes one LLVM function as text, doing on the way what LLVM's passes would take long over.

A pure instruction is written once, outside every loop that it does not depend on, and only if
something with an effect comes to need it.

A barrier cuts the code into phases, between which other lanes run. A value that a later phase uses
is stored in the frame of its lanes and loaded from there, without the caller's help.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Final

from shadir.codegen.llvm.types import I64, POINTER, VOID, Kind
from shadir.ir.layouts import round_up

# More would only be spilled, and the register allocator is slow over long lives.
_MOST_HOISTED: Final = 200
_EVERY_PHASE: Final = 0
_LIKELY: Final = ", !prof !0"


class Scope:
    """Code in which each instruction dominates all that follow, for as long as it is open."""

    __slots__ = ("open",)

    def __init__(self) -> None:
        self.open = True


_EVERYWHERE: Final = Scope()


class Ref:
    """An LLVM value. In a template, `{0}` is its type and name, and `{0.name}` its name alone."""

    __slots__ = (
        *("depth", "each", "kind", "live", "name", "number", "operands"),
        *("phase", "saved_at", "scope", "template"),
    )

    def __init__(self, kind: Kind, name: str, number: int | None = None) -> None:
        self.kind, self.name = kind, name
        # The unsigned bits of an integer constant, or of each lane of one.
        self.number = number
        # Those of a constant whose lanes differ.
        self.each: Sequence[int] | None = None
        self.template = ""
        self.operands: Sequence[Ref] = ()
        self.live = False
        self.depth, self.scope, self.phase = 0, _EVERYWHERE, _EVERY_PHASE
        self.saved_at: int | None = None

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def constant(kind: Kind, bits: int) -> Ref:
    """The same bits in every lane."""
    bits &= (1 << kind.bits) - 1
    if kind.is_float and bits:
        name = f"bitcast (i{kind.bits} {bits} to {kind.scalar})"
    else:
        name = str(bits) if bits else "zeroinitializer"
    name = f"splat ({kind.scalar} {name})" if kind.lanes and bits else name
    return Ref(kind, name, bits)


@cache
def _listed(kind: Kind, numbers: tuple[int, ...]) -> str:
    return "<" + ", ".join([f"{kind} {each & (1 << kind.bits) - 1}" for each in numbers]) + ">"


def each_lane(kind: Kind, numbers: Sequence[int]) -> Ref:
    """A vector of integer constants, given the kind of one."""
    ref = Ref(kind.times(len(numbers)), _listed(kind, tuple(numbers)))
    ref.each = numbers
    return ref


class Slot:
    """Memory for one value: on the stack, or at an offset in the frame."""

    def __init__(self, kind: Kind, place: Ref | int) -> None:
        self.kind, self.place = kind, place


class _Preheader:
    def __init__(self, scope: Scope, phase: int) -> None:
        self.lines: list[Ref] = []
        self.scope, self.phase = scope, phase


class Code:
    def __init__(self) -> None:
        self.frame_size = 0
        self._frame: Ref | None = None
        self._stack: list[Ref] = []
        self._lines: list[Ref | str | list[Ref]] = [self._stack]
        self._declarations: dict[str, None] = {}
        self._known: dict[tuple[str, ...], Ref] = {}
        self._loops: list[_Preheader] = []
        self.current_scope, self._phase, self._count = _EVERYWHERE, _EVERY_PHASE, 0
        self.block = "entry"

    # Instructions.

    def pure(self, kind: Kind, template: str, *operands: Ref) -> Ref:
        """An instruction that is safe to run anywhere, and depends on its operands alone."""
        key = (template, kind.text, *[each.name for each in operands])
        ref = self._known.get(key)
        if ref is not None and ref.scope.open and ref.phase in (_EVERY_PHASE, self._phase):
            return ref
        ref = self._known[key] = self._make(kind, template, operands)
        for depth in range(max([each.depth for each in ref.operands]), len(self._loops)):
            loop = self._loops[depth]
            if len(loop.lines) < _MOST_HOISTED:
                ref.depth, ref.scope, ref.phase = depth, loop.scope, loop.phase
                loop.lines.append(ref)
                return ref
        self._lines.append(ref)
        return ref

    def read(self, kind: Kind, template: str, *operands: Ref) -> Ref:
        """An instruction that stays in its place, but may go if it is not used."""
        ref = self._make(kind, template, operands)
        self._lines.append(ref)
        return ref

    def do(self, template: str, *operands: Ref, kind: Kind = VOID) -> Ref:
        """An instruction with an effect."""
        ref = self.read(kind, template, *operands)
        _keep(ref)
        return ref

    def _make(self, kind: Kind, template: str, operands: Sequence[Ref]) -> Ref:
        phases = _EVERY_PHASE, self._phase
        at_hand = [each if each.phase in phases else self._restored(each) for each in operands]
        self._count += 1
        ref = Ref(kind, f"%v{self._count}")
        ref.template, ref.operands = template, at_hand
        ref.depth, ref.scope, ref.phase = len(self._loops), self.current_scope, self._phase
        return ref

    def declare(self, text: str) -> None:
        self._declarations[text] = None

    def callee(self, kind: Kind, name: str, operands: Sequence[Ref]) -> str:
        """The template of a call."""
        self.declare(f"declare {kind} @{name}({', '.join([each.kind.text for each in operands])})")
        return f"call {kind} @{name}({', '.join([f'{{{n}}}' for n in range(len(operands))])})"

    # Control flow.

    def new_label(self, hint: str) -> str:
        self._count += 1
        return f"{hint}{self._count}"

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self._lines.append(f"  br label %{label}")

    def branch(self, condition: Ref, if_true: str, if_false: str, likely: bool = False) -> None:
        self.do(f"br {{0}}, label %{if_true}, label %{if_false}{_LIKELY * likely}", condition)

    def proceed_if(self, condition: Ref, otherwise: str, likely: bool = False) -> None:
        label = self.new_label("on")
        self.branch(condition, label, otherwise, likely)
        self.start(label)

    def phi(self, ways: Sequence[tuple[Ref, str]]) -> Ref:
        listed = ", ".join(f"[{{{n}.name}}, %{label}]" for n, (_, label) in enumerate(ways))
        kind = ways[0][0].kind
        return self.read(kind, f"phi {kind} {listed}", *[ref for ref, _ in ways])

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that does not dominate what follows it."""
        outer, self.current_scope = self.current_scope, Scope()
        yield
        self.current_scope.open, self.current_scope = False, outer

    @contextmanager
    def loop(self, header: str) -> Iterator[None]:
        """Enter a loop within one phase. The caller ends its last block."""
        self._loops.append(_Preheader(self.current_scope, self._phase))
        self._lines.append(self._loops[-1].lines)
        self.jump(header)
        self.start(header)
        with self.scope():
            yield
        self._loops.pop()

    # Slots and frames.

    def allocate(self, kind: Kind) -> Ref:
        self._count += 1
        ref = Ref(POINTER, f"%s{self._count}")
        ref.template = f"alloca {kind}"
        self._stack.append(ref)
        return ref

    def slot(self, kind: Kind, across_phases: bool = False) -> Slot:
        return Slot(kind, self.reserve(kind.size) if across_phases else self.allocate(kind))

    def get(self, slot: Slot) -> Ref:
        return self.read(slot.kind, f"load {slot.kind}, {{0}}, align 1", self._address(slot.place))

    def put(self, slot: Slot, value: Ref) -> None:
        self.do("store {0}, {1}, align 1", value, self._address(slot.place))

    def _address(self, place: Ref | int) -> Ref:
        return place if isinstance(place, Ref) else self.in_frame(place)

    def use_frame(self, frame: Ref) -> None:
        """All that is made from here on belongs to one vector of lanes."""
        self._frame = frame

    def reserve(self, size: int) -> int:
        start = round_up(self.frame_size, min(1 << (size - 1).bit_length(), 64))
        self.frame_size = start + size
        return start

    def in_frame(self, offset: int) -> Ref:
        assert self._frame is not None
        return self.pure(POINTER, "getelementptr i8, {0}, {1}", self._frame, constant(I64, offset))

    def next_phase(self) -> None:
        self._phase += 1

    def _restored(self, ref: Ref) -> Ref:
        if ref.saved_at is None:
            ref.saved_at = self.reserve(ref.kind.size)
            _keep(ref)
        assert self._frame is not None
        _keep(self._frame)
        template = f"load {ref.kind}, {{0}}, align 1 ; {ref.name} in phase {self._phase}"
        return self.pure(ref.kind, template, self.in_frame(ref.saved_at))

    # The result.

    def text(self, signature: str) -> str:
        written = [*self._declarations, f"define {signature} {{", "entry:"]
        saves: list[str] = []
        for line in self._flattened():
            if saves and (isinstance(line, str) or not line.template.startswith("phi")):
                written += saves
                saves.clear()
            if isinstance(line, str):
                written.append(line)
                continue
            text = line.template.format(*line.operands)
            written.append(f"  {text}" if line.kind is VOID else f"  {line.name} = {text}")
            if line.saved_at is not None:
                saves.append(
                    f"  {line.name}.at = getelementptr i8, {self._frame}, i64 {line.saved_at}"
                )
                saves.append(f"  store {line}, ptr {line.name}.at, align 1")
        return "\n".join([*written, "}", '!0 = !{!"branch_weights", i32 1000, i32 1}', ""])

    def _flattened(self) -> Iterator[Ref | str]:
        for line in self._lines:
            if isinstance(line, list):
                yield from [each for each in line if each.live]
            elif isinstance(line, str) or line.live:
                yield line


def _keep(ref: Ref) -> None:
    waiting = [ref]
    while waiting:
        each = waiting.pop()
        if not each.live:
            each.live = True
            waiting += each.operands
