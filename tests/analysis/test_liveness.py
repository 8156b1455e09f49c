"""The peak of live values, against examples and against a plain fixed point."""

import pytest
from support.ir import parse

from shadir.analysis.liveness import peak_live_values
from shadir.api import Module
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, Loop, Param
from shadir.ir.instructions import Instr
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource


def peak(text):
    peaks = {}
    for function in parse(text).functions:
        peaks[function] = peak_live_values(function, peaks)
    return peaks[function]


def test_a_value_is_dead_in_the_arm_that_does_not_use_it():
    text = """
        func @f(%c: bool, %x: f32, %y: f32) -> f32 {
          if %c {
            %a = sin %x; %b = cos %x; %d = tan %x
            %e = fma %a, %b, %d
            return %e
          }
          return %y
        }"""
    assert peak(text) == 3


def test_what_the_top_of_a_loop_uses_is_live_at_its_bottom():
    text = """
        func @f(%limit: f32) {
          loop (%x: f32 = 1.0) {
            %more = flt %x, %limit
            break unless %more
            %a = sin %x; %b = cos %x; %c = tan %x
            %next = fma %a, %b, %c
          } continuing { repeat %next }
        }"""
    assert peak(text) == 4


def test_a_call_adds_its_peak_to_what_outlives_it():
    text = """
        func @inner(%x: f32) -> f32 { %a = sin %x; %b = fadd %a, %x; return %b }
        func @f(%x: f32, %y: f32) -> f32 { %a = call @inner(%x); %b = fadd %a, %y; return %b }"""
    assert peak(text) == 3


def needs_register(value):
    if value.op.is_deref:
        return any(map(needs_register, value.operands))
    return isinstance(value, Instr)


def ways_on(instr):
    """Each instruction that may come next, with the parameters that are set on the way."""
    if isinstance(instr, Construct):
        blocks = instr.blocks[:1] if isinstance(instr, Loop) else instr.blocks
        return [(block.first, block.entry.params if block.entry else []) for block in blocks]
    ways = [] if instr.next is None else [(instr.next, [instr])]
    if isinstance(instr, Exit):
        join = instr.target
        entered = [block.first for block in join.owner.blocks if block.entry is join]
        ways.append((entered[0] if entered else join.owner.next, join.params))
    return ways


def peak_by_fixed_point(function):
    live = {instr: set() for instr in function.instructions()}
    while True:
        before = sum(map(len, live.values()))
        for instr in reversed(live):
            live[instr].update(filter(needs_register, instr.operands))
            for following, defined in ways_on(instr):
                live[instr] |= live[following].difference(defined)
                starts = [v for each in defined if isinstance(each, Param) for v in each.operands]
                live[instr].update(
                    filter(needs_register, starts if instr.op is not ops.EXIT else [])
                )
        if before == sum(map(len, live.values())):
            return max(map(len, live.values()))


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    module = Module(random_shader(RandomSource.seeded(seed)))
    module.optimize(passes="lower-vars-to-ssa,dead-cf")
    nothing_in_calls = dict.fromkeys(module.ir.functions, 0)
    for function in module.ir.functions:
        assert peak_live_values(function, nothing_in_calls) == peak_by_fixed_point(function)
