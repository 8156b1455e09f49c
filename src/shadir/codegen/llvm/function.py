"""Writes one LLVM function as text, with the optimisations that LLVM's passes would be slow over.

A pure instruction is written once (value numbering), outside every loop that it does not depend on
(loop-invariant code motion), and only if something with an effect needs it (dead code elimination).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from typing import Final

from shadir.codegen.llvm.types import POINTER, VOID, LLVMType

# More would only be spilled, and the register allocator is slow over long lives.
_MOST_HOISTED: Final = 200
_KEPT_CONSTANTS: Final = 4096
_LIKELY: Final = ", !prof !0"


class DominatorScope:
    """Code in which each instruction dominates all that follow, for as long as it is open."""

    __slots__ = ("open",)

    def __init__(self) -> None:
        self.open = True


_EVERYWHERE: Final = DominatorScope()


class Ref:
    """An LLVM value. In a template, `{0}` is its type and name, and `{0.name}` its name alone."""

    __slots__ = ("depth", "each", "live", "name", "number", "operands", "scope", "template", "type")

    def __init__(self, type: LLVMType, name: str, number: int | None = None) -> None:
        self.type, self.name = type, name
        # The unsigned bits of an integer constant, or of each element of one.
        self.number = number
        # Those of a constant whose elements differ.
        self.each: Sequence[int] | None = None
        self.template = ""
        self.operands: Sequence[Ref] = ()
        self.live = False
        self.depth, self.scope = 0, _EVERYWHERE

    def __format__(self, specification: str = "") -> str:
        return f"{self.type.text} {self.name}"

    __str__ = __format__


@lru_cache(_KEPT_CONSTANTS)
def constant(type: LLVMType, bits: int) -> Ref:
    """The same bits in every element."""
    bits &= (1 << type.bits) - 1
    if type.is_float and bits:
        name = f"bitcast (i{type.bits} {bits} to {type.scalar})"
    else:
        name = str(bits) if bits else "zeroinitializer"
    name = f"splat ({type.scalar} {name})" if type.length and bits else name
    return Ref(type, name, bits)


@cache
def _listed(type: LLVMType, numbers: tuple[int, ...]) -> str:
    return "<" + ", ".join([f"{type} {each & (1 << type.bits) - 1}" for each in numbers]) + ">"


def constant_vector(type: LLVMType, numbers: Sequence[int]) -> Ref:
    """A vector of integer constants, given the type of one."""
    ref = Ref(type.times(len(numbers)), _listed(type, tuple(numbers)))
    ref.each = numbers
    return ref


class _Preheader:
    def __init__(self, scope: DominatorScope) -> None:
        self.lines: list[Ref] = []
        self.scope = scope


class FunctionWriter:
    def __init__(self) -> None:
        self._stack: list[Ref] = []
        self._lines: list[Ref | str | list[Ref]] = [self._stack]
        self._declarations: dict[str, None] = {}
        self._known: dict[tuple[str, ...], Ref] = {}
        self._loops: list[_Preheader] = []
        # The depth of the loop that no instruction may leave.
        self._outermost = 0
        self.current_scope, self._count = _EVERYWHERE, 0
        self.block = "entry"

    # Instructions.

    def pure(self, type: LLVMType, template: str, *operands: Ref) -> Ref:
        """An instruction that is safe to run anywhere, and depends on its operands alone."""
        key: tuple[str, ...] = template, type.text
        for each in operands:
            key += (each.name,)
        ref = self._known.get(key)
        if ref is not None and ref.scope.open:
            return ref
        ref = self._known[key] = self._make(type, template, operands)
        depth = self._outermost
        for each in ref.operands:
            depth = each.depth if each.depth > depth else depth
        for loop in self._loops[depth:]:
            if len(loop.lines) < _MOST_HOISTED:
                ref.depth, ref.scope = depth, loop.scope
                loop.lines.append(ref)
                return ref
            depth += 1
        self._lines.append(ref)
        return ref

    def read(self, type: LLVMType, template: str, *operands: Ref) -> Ref:
        """An instruction that stays in its place, but may go if it is not used."""
        ref = self._make(type, template, operands)
        self._lines.append(ref)
        return ref

    def do(self, template: str, *operands: Ref, type: LLVMType = VOID) -> Ref:
        """An instruction with an effect."""
        ref = self.read(type, template, *operands)
        keep(ref)
        return ref

    def _make(self, type: LLVMType, template: str, operands: Sequence[Ref]) -> Ref:
        self._count += 1
        ref = Ref(type, f"%v{self._count}")
        ref.template, ref.operands = template, operands
        ref.depth, ref.scope = len(self._loops), self.current_scope
        return ref

    def allocate(self, type: LLVMType, count: int = 1) -> Ref:
        self._count += 1
        ref = Ref(POINTER, f"%s{self._count}")
        ref.template = f"alloca {type}" if count == 1 else f"alloca [{count} x {type}]"
        self._stack.append(ref)
        return ref

    def declare(self, text: str) -> None:
        self._declarations[text] = None

    def callee(self, type: LLVMType, name: str, operands: Sequence[Ref]) -> str:
        """The template of a call."""
        self.declare(f"declare {type} @{name}({', '.join([each.type.text for each in operands])})")
        return f"call {type} @{name}({', '.join([f'{{{n}}}' for n in range(len(operands))])})"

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
        type = ways[0][0].type
        return self.read(type, f"phi {type} {listed}", *[ref for ref, _ in ways])

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that does not dominate what follows it."""
        outer, self.current_scope = self.current_scope, DominatorScope()
        yield
        self.current_scope.open, self.current_scope = False, outer

    def rarely(self) -> AbstractContextManager[None]:
        """For code that seldom runs. Hoisted, its values would take registers for nothing."""
        return self.hoisting(len(self._loops))

    @contextmanager
    def hoisting(self, outermost: int = 0) -> Iterator[None]:
        """For code that may leave all but so many outer loops."""
        outer, self._outermost = self._outermost, outermost
        yield
        self._outermost = outer

    @contextmanager
    def loop(self, header: str) -> Iterator[None]:
        """Enter a loop. The caller ends its last block."""
        self._loops.append(_Preheader(self.current_scope))
        self._lines.append(self._loops[-1].lines)
        self.jump(header)
        self.start(header)
        with self.scope():
            yield
        self._loops.pop()

    # The result.

    def include(self, other: FunctionWriter, signature: str) -> None:
        """Add another function to the module."""
        self._declarations |= other._declarations
        self.declare(other._definition(signature))

    def text(self, signature: str) -> str:
        weights = '!0 = !{!"branch_weights", i32 1000, i32 1}'
        return "\n".join([*self._declarations, self._definition(signature), weights, ""])

    def _definition(self, signature: str) -> str:
        written = [f"define {signature} {{", "entry:"]
        for line in self._flattened():
            if isinstance(line, str):
                written.append(line)
                continue
            text = line.template.format(*line.operands)
            written.append(f"  {text}" if line.type is VOID else f"  {line.name} = {text}")
        return "\n".join([*written, "}"])

    def _flattened(self) -> Iterator[Ref | str]:
        for line in self._lines:
            if isinstance(line, list):
                yield from [each for each in line if each.live]
            elif isinstance(line, str) or line.live:
                yield line


def keep(ref: Ref) -> None:
    """Make a value live, with all that it is computed from."""
    waiting = [ref]
    while waiting:
        each = waiting.pop()
        if not each.live:
            each.live = True
            waiting += each.operands
