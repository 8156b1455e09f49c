import pytest
from support.ir import check, parse

from shadir.errors import Error
from shadir.passes import PASSES

HEAD = """
    struct $B [Block] { x: array<u32, stride 4> [Offset(0)] }
    struct $U [Block] { x: f32x4 [Offset(0)] }
    %b = var StorageBuffer $B [DescriptorSet(0), Binding(0)]
    %u = var Uniform $U [DescriptorSet(0), Binding(1)]
    %in = var Input f32x4 [Location(0)]
"""
WORD = "base=0, range=4, align=4"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%x: u32 = load_storage %b, 0, base=0", "takes the literals: base, range, align"),
        ("%x: u32 = load_storage %b, 0, range=0", "expected 'base'"),
        (f"%x: u32 = load_storage %b, {WORD}", "takes the operands: variable, offset"),
        (f"%x: u32 = load_shared %b, 0, {WORD}", "whole variable or descriptor of its mode"),
        (f"%p = member %b, x; %x: u32 = load_storage %p, 0, {WORD}", "whole variable"),
        (f"%x: u32 = load_storage %b, f32 0.0, {WORD}", "its offset is of the wrong type"),
        (f"%x: bool = load_storage %b, 0, {WORD}", "must be numbers"),
        (f"load_storage %b, 0, {WORD}", "only a store, gives nothing"),
        (f"%x: u32 = load_storage %b, 0, 1, {WORD}", "wrong number of operands"),
        ("%x: u32 = load_storage %b, 0, base=0, range=4, align=3", "power of two"),
        (f"%x: u32 = atomic_storage %b, 0, 1, 0, {WORD}, op=Load", "atomic opcode"),
        (f"%x: u32 = atomic_storage %b, 0, 1, 0, {WORD}, op=AtomicIAdd", "takes 4 operands"),
        ("%x: f32x2x2 = load_input %in, 0, base=0, range=1, component=0", "scalar or a vector"),
        ("%x: f32 = load_system_value %in, 0, built_in=FragCoord", "type that the variable holds"),
        ("%x: u32 = storage_size %b, base=0", "no more literals"),
    ],
)
def test_a_malformed_intrinsic_is_refused(line, message):
    with pytest.raises(Error, match=message):
        parse(f"{HEAD} func @f() {{ {line} }}")


def test_only_loads_of_what_never_changes_merge():
    check([PASSES["cse"], PASSES["dce"]], HEAD + f"""
        func @f() -> u32 {{
          %a: u32 = load_uniform %u, 0, {WORD}
        - %a2: u32 = load_uniform %u, 0, {WORD}
          %c: u32 = load_storage %b, 0, {WORD}
          store_storage %b, 0, %a, {WORD}
          %d: u32 = load_storage %b, 0, {WORD}
        - %unused: u32 = load_storage %b, 4, {WORD}
          %e = iadd %c, %d
        - %sum = iadd %e, %a2
        + %sum = iadd %e, %a
          return %sum
        }}""")  # fmt: skip


def test_passes_over_derefs_see_what_an_intrinsic_may_touch():
    check([PASSES["copy-prop-vars"], PASSES["dead-writes"]], HEAD + f"""
        %other = var StorageBuffer $B [DescriptorSet(0), Binding(2)]
        func @f() -> u32 {{
          %x = member %other, x
          %p = element %x, 0
          store %p, 1
          %seen: u32 = load_storage %b, 0, {WORD}
          store %p, 2
          store_storage %b, 0, %seen, {WORD}
          %again = load %p
          return %again
        }}""")  # fmt: skip
