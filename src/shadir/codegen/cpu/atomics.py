"""Atomics and fences. The lanes take their turns in order.

A workgroup stays on one thread, so only buffers need locked instructions, and those only when
there are several threads. Lanes that update one place combine their operands and update it once.
"""

from __future__ import annotations

from typing import Final

from shadir.codegen.cpu import reductions, storage
from shadir.codegen.cpu.addresses import AccessAddress, CheckedOffset, look_up_region
from shadir.codegen.cpu.groups import AccessGroup
from shadir.codegen.cpu.memory import either_way, pointer_or
from shadir.codegen.cpu.values import WORKSPACE, VectorEmitter
from shadir.codegen.llvm.combining import ATOMIC_UPDATES, RMW_NAMES, atomic_operands, combine
from shadir.codegen.llvm.function import Ref, constant
from shadir.codegen.llvm.types import I32, I64, POINTER, LLVMType, scalar_type
from shadir.errors import UnsupportedError
from shadir.grammar import spv
from shadir.ir import intrinsics
from shadir.ir.instructions import Instr
from shadir.ir.values import Constant, Value

_ASSOCIATIVE: Final = ("add", "smin", "smax", "umin", "umax", "and", "or", "xor")
_MOST_UNROLLED: Final = 16
_WITHIN_THREAD: Final = (spv.Scope.Workgroup, spv.Scope.Subgroup, spv.Scope.Invocation)


class _AtomicAccess:
    def __init__(self, v: VectorEmitter, instr: Instr) -> None:
        self._v, self._code, self._instr = v, v.code, instr
        self._op = intrinsics.ATOMICS[intrinsics.literal(instr, "op")]
        self._name, type = ATOMIC_UPDATES[self._op], intrinsics.data_type(instr)
        if type.components > 1:
            raise UnsupportedError("atomics on vectors")
        self._type, self._address = scalar_type(type), AccessAddress(v, AccessGroup.of(instr))
        self._locked = v.threaded and not self._address.is_threads_own

    def _checked(self) -> CheckedOffset:
        code, size = self._code, self._type.size
        checked = self._address.apart(size)
        if not self._locked:
            return checked
        # A locked instruction may trap at a place that is not aligned.
        place = code.binary("add", checked.offset, intrinsics.literal(self._instr, "base"))
        aligned = code.compare("eq", code.binary("and", place, size - 1), 0)
        return checked._replace(valid=code.both(checked.valid, aligned))

    def emit(self) -> Ref:
        checked, operands = self._checked(), atomic_operands(self._code, self._instr, self._v.one)
        if self._address.uniform and self._name in _ASSOCIATIVE:
            return self._at_once(checked, operands[0])
        if not (self._locked or checked.start.type.length or self._code.lanes > _MOST_UNROLLED):
            return self._in_a_row(checked, operands)
        return self._in_turns(checked, operands)

    def _in_a_row(self, checked: CheckedOffset, operands: list[Ref]) -> Ref:
        """Without a branch if all lanes take part, as they mostly do."""
        code = self._code

        def all_lanes() -> list[Ref]:
            found = [
                self._update(
                    code.advance(checked.start, offset),
                    *[code.element(each, lane) for each in operands],
                )
                for lane, offset in enumerate(code.lanes_of(checked.offset))
            ]
            return [code.from_lanes(self._type, found)]

        everyone = code.all(code.both(self._v.mask, checked.valid))
        return either_way(code, everyone, all_lanes, lambda: [self._in_turns(checked, operands)])[0]

    def _at_once(self, checked: CheckedOffset, operand: Ref) -> Ref:
        code, name = self._code, self._name
        lanes = reductions.masked(code, name, operand, self._v.mask)
        old = self._update(
            pointer_or(code, checked, WORKSPACE), reductions.reduce(code, name, lanes)
        )
        found = combine(code, name, old, reductions.scan(code, name, lanes, False))
        return code.select(checked.valid, found, constant(self._type, 0))

    def _in_turns(self, checked: CheckedOffset, operands: list[Ref]) -> Ref:
        code, type = self._code, self._type
        given = [checked.start, checked.offset, *operands]
        copies = {each: code.laid_out(each) for each in given if each.type.length}
        found = code.laid_out(constant(type.times(code.lanes), 0))
        with code.for_each_lane(code.both(self._v.mask, checked.valid)) as lane:
            start, offset, *own = [
                code.load(each.type.scalar, code.lane_at(copies[each], each.type.scalar, lane))
                if each in copies
                else each
                for each in given
            ]
            old = self._update(code.advance(start, offset), *own)
            if self._instr.use_count:
                code.store(code.lane_at(found, type, lane), old)
        return code.load(type.times(code.lanes), found)

    def _update(self, pointer: Ref, *operands: Ref) -> Ref:
        code, type, name = self._code, self._type, self._name
        if self._locked:
            return self._update_locked(pointer, *operands)
        old = code.load(type, pointer)
        if name == "cmpxchg":
            code.store(pointer, code.select(code.compare("eq", old, operands[1]), operands[0], old))
        elif name != "load":
            new = operands[0] if name == "xchg" else combine(code, name, old, operands[0])
            code.store(pointer, new)
        return old

    def _update_locked(self, pointer: Ref, *operands: Ref) -> Ref:
        code, type, name = self._code, self._type, self._name
        if name == "load":
            return code.do(
                f"load atomic {type}, {{0}} seq_cst, align {type.size}", pointer, type=type
            )
        if name != "cmpxchg":
            template = f"atomicrmw {RMW_NAMES.get(name, name)} {{0}}, {{1}} seq_cst"
            return code.do(template, pointer, operands[0], type=type)
        pair = LLVMType(f"{{ {type}, i1 }}", "", type.bits, None, 0)
        both = code.do("cmpxchg {0}, {2}, {1} seq_cst seq_cst", pointer, *operands, type=pair)
        return code.read(type, "extractvalue {0}, 0", both)


def atomic(v: VectorEmitter, instr: Instr) -> list[Ref]:
    return [_AtomicAccess(v, instr).emit()]


def add_up_tally(v: VectorEmitter, tally: storage.Allocation) -> None:
    """Add this thread's copy, if it has one, to the buffer. Other calls may be counting there."""
    code, buffer = v.code, v.field(tally.field(storage.START), POINTER)
    own = look_up_region(v, v.field(tally.field(storage.FIRST_REGION)))
    left, header, done = code.slot(I64), code.new_label("count"), code.new_label("added")
    code.put(left, code.binary("and", own.size, -I32.size))
    code.proceed_if(code.compare("ne", own.start, buffer), done)
    with code.scope(), code.loop(header):
        code.proceed_if(code.compare("ne", end := code.get(left), 0), done)
        code.put(left, at := code.binary("sub", end, I32.size))
        count = code.load(I32, code.advance(own.start, at))
        code.proceed_if(code.compare("ne", count, 0), header)
        code.do("atomicrmw add {0}, {1} seq_cst", code.advance(buffer, at), count, type=I32)
        code.jump(header)
    code.start(done)


def fence(v: VectorEmitter, scope: Value, semantics: Value) -> None:
    local = isinstance(scope, Constant) and scope.bits in _WITHIN_THREAD
    if v.threaded and not local and not (isinstance(semantics, Constant) and semantics.is_null):
        v.code.do("fence seq_cst")
