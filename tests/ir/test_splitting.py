"""What the parts of a split load or store keep of the whole."""

import pytest
from support.ir import parse

from shadir.formats.text.printer import print_shader
from shadir.ir import flags, ops, types
from shadir.ir.derefs import pointer_type
from shadir.ir.edit.splitting import split_access
from shadir.ir.validate.shader import validate


def is_aggregate(deref):
    return bool(pointer_type(deref).pointee.kind & types.AGGREGATE_KINDS)


def split(load, store="store %g, %x"):
    shader = parse(f"""
        struct $S {{ a: f32, b: array<f64, 2> }}
        %g = var Workgroup $S
        func @f() {{
          %x = {load}
          {store}
        }}""")
    (function,) = shader.functions
    wholes = function.instructions_of(ops.LOAD) + function.instructions_of(ops.STORE)
    loads, stores = (split_access(whole, is_aggregate) for whole in wholes)
    validate(shader)
    assert (len(loads), len(stores)) == (3, 3)
    return print_shader(shader), loads, stores


@pytest.mark.parametrize(
    ("stated", "kept"),
    [
        ("Aligned, #16", None),
        ("Volatile|Aligned, #16", "Volatile"),
        ("Aligned|Nontemporal, #16", "Nontemporal"),
    ],
)
def test_parts_keep_the_memory_operands_but_the_alignment(stated, kept):
    text, loads, stores = split(f"load %g, {stated}", f"store %g, %x, {stated}")
    assert "Aligned" not in text
    assert kept is None or text.count(kept) == 6
    assert {bool(part.flags & flags.PINNED) for part in loads + stores} == {kept == "Volatile"}


def test_parts_keep_the_scope_of_the_memory_model():
    _, loads, stores = split(
        "load %g, MakePointerVisible|NonPrivatePointer, 2",
        "store %g, %x, MakePointerAvailable|NonPrivatePointer, 5",
    )
    assert [part.operands[-1].bits for part in loads + stores] == [2, 2, 2, 5, 5, 5]


def test_only_a_32_bit_part_is_relaxed():
    _, loads, _ = split("load %g [relaxed]")
    assert [bool(load.flags & flags.RELAXED) for load in loads] == [True, False, False]
