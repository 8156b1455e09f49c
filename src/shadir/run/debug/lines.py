"""Records a `LineTrace`.

Variables are seen as they are loaded and stored, so one that an optimiser has made a value is not.
"""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import CONTINUE, Exit, If
from shadir.ir.derefs import Path, pointer_type
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.op import ATOMIC
from shadir.ir.shader import Function
from shadir.ir.types import PointerType, Type
from shadir.ir.values import Constant, Value
from shadir.run.debug import spelling
from shadir.run.debug.line_trace import CallFrame, LineTrace, NamedValue, TracedLine, VariableUpdate
from shadir.run.debug.origins import severity_of
from shadir.run.debug.printf import PrintFormat
from shadir.run.debug.spelling import MAX_SCALARS, UNDEFINED_MARK, ValueSpeller, function_name
from shadir.run.interpreter.addresses import OFFSET_MASK, REGION_SHIFT
from shadir.run.interpreter.lanes import Lanes
from shadir.run.interpreter.linearize import DISCARD, LinearBlock, LinearCode, Step, Terminator
from shadir.run.interpreter.machine import Machine
from shadir.run.interpreter.probe import Probe

MAX_LINES: Final = 50_000
_RECENT_VALUES: Final = 256

Mode = spv.StorageClass
# No other invocation writes these, so the trace has the store that each load sees.
_OWN: Final = (Mode.Function, Mode.Private, Mode.Output)
_FLAWED: Final = frozenset([UNDEFINED_MARK, "nan", "inf", "-inf"])


class TraceIsFull(Exception):
    """Ends the run."""


class LineTracer(Probe):
    def __init__(
        self,
        trace: LineTrace,
        invocation: int,
        formats: dict[Value, PrintFormat],
        origin: Instr | None,
    ) -> None:
        self._lines, self._invocation, self._formats = trace.lines, invocation, formats
        self._trace, self._sought = trace, origin
        self._lane, self._is_here = 0, False
        self._frame: CallFrame | None = None
        # The line that further instructions may join, as "file:line".
        self._open: str | None = None
        self._returned: NamedValue | None = None
        # By region and then by offset, the line that last wrote each scalar.
        self._writers: dict[int, dict[int, int]] = {}
        self._starts: dict[Function, Value] = {}
        self._line_of = cache(spelling.line_of)
        # A load mostly gives the very object that was stored.
        self._text_of = lru_cache(_RECENT_VALUES)(self._write_out)
        self._accesses: dict[Value, _Access | None] = {}
        self._spellers: dict[Type, ValueSpeller] = {}

    def start_batch(self, machine: Machine, code: LinearCode, registers: list[Lanes]) -> None:
        super().start_batch(machine, code, registers)
        self._lane = self._invocation - machine.first_invocation
        self._is_here = 0 <= self._lane < machine.count

    def end_batch(self) -> bool:
        return not self._is_here

    def after_step(self, step: Step) -> None:
        instr = step[3]
        if instr is None or not self._is_here or not self.machine.mask[self._lane]:
            return
        line, op = self._line_for(instr), instr.op
        if instr is self._sought and step[0] != DISCARD:
            severity = severity_of(self.registers[step[0]], instr.type, self.code.space.layouts)
            if severity is not None and severity[:, self._lane % severity.shape[1]].any():
                self._trace.origin_at, self._sought = len(self._lines) - 1, None
        if op is ops.LOAD:
            self._read(line, instr.operands[0], self.registers[step[0]])
        elif op is ops.STORE:
            self._write(line, instr, instr.operands[0], self.value_of(instr.operands[1]))
        elif op is ops.COPY or op.traits & ATOMIC:
            if _is_plain_pointer(pointer := instr.operands[0]):
                self._write(line, instr, pointer, self.load(instr, pointer))
        elif op is ops.IMAGE_WRITE:
            place, texel = (self._spell("", each).text for each in instr.operands[1:3])
            line.effects.append(f"stores {texel} at {place}")
        elif instr in self._formats:
            operands = [self.value_of(each) for each in instr.operands]
            line.effects.append(f"prints {self._formats[instr].apply(operands, self._lane)!r}")
        elif op in (ops.KILL, ops.TERMINATE, ops.DEMOTE):
            line.effects.append("discards")

    def after_block(self, block: LinearBlock) -> None:
        last, end = block.last, block.end
        if not self._is_here or not self.machine.mask[self._lane] or not isinstance(last, Instr):
            return
        if end is Terminator.BRANCH or end is Terminator.SWITCH:
            test = last.condition if isinstance(last, If | Exit) else last.operands[0]
            what = "condition" if end is Terminator.BRANCH else "selector"
            self._line_for(last).effects.append(f"{what} is {self._spell('', test).text}")
        elif end is Terminator.CALL:
            self._call(last)
        elif end is Terminator.RETURN:
            self._return(last)
        elif end is Terminator.BACK_EDGE:
            self._open = None
        elif isinstance(last, Exit) and last.block.parent is not last.target.owner:
            leaves = "continues" if last.target.kind == CONTINUE else "breaks"
            self._line_for(last).effects.append(leaves)

    def _line_for(self, at: Value) -> TracedLine:
        """An instruction that has no line of its own joins the one before."""
        place = self._line_of(at)
        if self._open is None or (place and place != self._open):
            if len(self._lines) == MAX_LINES:
                raise TraceIsFull
            self._frame = self._frame or CallFrame(function_name(self.function()))
            self._lines.append(TracedLine(place, at, self._frame))
            self._open = place
            if self._returned is not None:
                self._lines[-1].reads[self._returned.name], self._returned = self._returned, None
        return self._lines[-1]

    def _call(self, call: Instr) -> None:
        callee, caller = call.operands[0], self._line_for(call)
        assert isinstance(callee, Function)
        has_source = bool(self._line_of(self._start_of(callee)))
        # A call that was added to the user's line, of a function that was added too, is not news.
        if has_source or self._line_of(call) or not caller.place:
            caller.effects.append(f"calls {function_name(callee)}")
        called_at = len(self._lines) - 1
        depth = 0 if has_source and not caller.place else caller.frame.depth + 1
        self._frame, self._open = (
            CallFrame(function_name(callee), caller.frame, called_at, depth),
            None,
        )
        for variable in callee.locals:
            self._writers.pop(self.code.space.numbers[variable], None)
        line = self._line_for(self._start_of(callee))
        for param in callee.params:
            name = spelling.root_name(param)
            if name and _is_plain_pointer(param):
                type = pointer_type(param).pointee
                value = self._named(name, self.load(call, param), type, called_at)
            elif name and param.type.plain:
                value = self._spell(name, param, called_at)
            else:
                continue
            # An `out` parameter starts with no value, which is no flaw.
            if value.text.strip(f"{UNDEFINED_MARK}(), "):
                line.effects.append(value)
            line.updates.append(VariableUpdate(param, True, value))

    def _start_of(self, function: Function) -> Value:
        """Its heading, or if that has no line, the first of its instructions that has."""
        if function not in self._starts:
            with compiling():
                located = filter(self._line_of, [function, *function.instructions()])
            self._starts[function] = next(located, function)
        return self._starts[function]

    def _return(self, instr: Instr) -> None:
        line = self._line_for(instr)
        if instr.operands:
            name = f"{line.frame.name}()"
            self._returned = self._spell(name, instr.operands[0], len(self._lines) - 1)
            line.effects.append(self._returned)
        self._frame, self._open = line.frame.caller, None

    def _read(self, line: TracedLine, pointer: Value, value: Lanes) -> None:
        access = self._access_of(pointer)
        name = access and self._name(access)
        if not access or not name or name in line.reads:
            return
        if line.effects and any(each.name == name for each in line.writes):
            return
        made_at = None
        if access.is_own:
            writers, start = self._writers_of(pointer)
            made_at = max(
                [writers.get(start + offset, -1) for offset in access.offsets], default=-1
            )
            made_at = None if made_at < 0 else made_at
        read = line.reads[name] = self._named(name, value, access.type, made_at)
        if not access.is_own:
            line.updates.append(VariableUpdate(access.variable, False, read))

    def _write(self, line: TracedLine, instr: Instr, pointer: Value, value: Lanes) -> None:
        if (access := self._access_of(pointer)) is None:
            return
        index = len(self._lines) - 1
        if access.is_own:
            writers, start = self._writers_of(pointer)
            for offset in access.offsets:
                writers[start + offset] = index
        if not (name := self._name(access)):
            return
        written = self._named(name, value, access.type, index)
        line.effects.append(written)
        whole = self._access_of(access.path.root) if access.path.steps else None
        if whole and whole.is_own and whole.name and len(whole.offsets) <= MAX_SCALARS:
            written = self._named(whole.name, self.load(instr, whole.path.root), whole.type, index)
        is_local = access.path.mode == Mode.Function
        line.updates.append(VariableUpdate(access.variable, is_local, written))
        # In a module with no lines, each store stands for one.
        self._open = self._open or None

    def _access_of(self, pointer: Value) -> _Access | None:
        if pointer not in self._accesses:
            self._accesses[pointer] = _Access(pointer, self) if _is_plain_pointer(pointer) else None
        return self._accesses[pointer]

    def _writers_of(self, pointer: Value) -> tuple[dict[int, int], int]:
        """Those of the region that a pointer leads into, and its offset there."""
        addresses = self.value_of(pointer).data
        address = addresses.item(0, self._lane % addresses.shape[1])
        return self._writers.setdefault(address >> REGION_SHIFT, {}), address & OFFSET_MASK

    def _name(self, access: _Access) -> str:
        if access.name is not None:
            return access.name
        indices = {each: self.value_of(each) for each in access.indices}
        return spelling.pointer_name(access.path.deref, indices, self._lane)

    def _spell(self, name: str, value: Value, made_at: int | None = None) -> NamedValue:
        return self._named(name, self.value_of(value), value.type, made_at)

    def _named(self, name: str, value: Lanes, type: Type, made_at: int | None) -> NamedValue:
        return NamedValue(name, *self._text_of(value, type), made_at)

    def _write_out(self, value: Lanes, type: Type) -> tuple[str, bool]:
        """Its text, and whether that shows a flaw."""
        if type not in self._spellers:
            self._spellers[type] = ValueSpeller(type, self.code.space.layouts)
        scalars = self._spellers[type].scalars(value, self._lane)
        return self._spellers[type].join(scalars), not _FLAWED.isdisjoint(scalars)


class _Access:
    """What is the same each time that a pointer is used."""

    def __init__(self, pointer: Value, probe: Probe) -> None:
        self.path, self.type = Path(pointer), pointer_type(pointer).pointee
        self.variable = self.path.variable or self.path.root
        self.is_own = self.path.mode in _OWN
        self.offsets: list[int] = probe.code.space.behind(pointer).offsets.tolist()
        self.indices = spelling.indices_of(pointer)
        # Empty for a compiler's temporary, and None if it depends on an index.
        self.name: str | None = None
        if spelling.is_temporary(self.path):
            self.name = ""
        elif all(isinstance(each, Constant) for each in self.indices):
            indices = {each: probe.value_of(each) for each in self.indices}
            self.name = spelling.pointer_name(pointer, indices, 0)


def _is_plain_pointer(value: Value) -> bool:
    """Whether it points to data, as opposed to a texture or a sampler."""
    type = value.type
    return isinstance(type, PointerType) and type.pointee.plain and type.mode != Mode.Image
