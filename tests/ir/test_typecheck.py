import itertools

import pytest

from shadir.formats.text.parser import parse_unvalidated
from shadir.ir import ops
from shadir.ir.instructions import Instr
from shadir.ir.op import STRUCTURE
from shadir.ir.typecheck import type_error
from shadir.ir.values import HOLE

CONTEXT = """
    struct $Pair { u32, u32 }
    struct $Buffer { f32, array<f32> }
    %n: u32 = OpSpecConstant #2
    func @g(%x: f32) -> f32
    func @f(%i: i32, %u: u32, %l: u64, %f: f32, %v: f32x2, %w: f32x3, %m: f32x2x3, %b: bool,
            %pair: $Pair, %sized: array<f32, %n>, %p: ptr<Private, f32>, %pu: ptr<Workgroup, u32>,
            %buffer: ptr<StorageBuffer, $Buffer>, %t: sampled_image<f32, Dim2D>) { LINE }"""


def function_with(line):
    return parse_unvalidated(CONTEXT.replace("LINE", line)).functions[1]


def test_every_row_has_a_rule():
    for op in ops.ALL:
        assert op.traits & STRUCTURE or op.signature, op.name


# Each line is right as it stands, and wrong once the replacement is made.
@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("%x: u32 = iadd %i, %u", "%u", "%l"),
        ("%x: u32 = iadd %i, %u", "u32", "u64"),
        ("%x = iadd %i, %u", ", %u", ""),
        ("%x = fadd %v, %v", ", %v", ", %w"),
        ("%x: bool = flt %f, %f", "bool", "f32"),
        ("%x = shl %u, %l", "%l", "%f"),
        ("%x: u32 = shl %u, %l", "u32", "u64"),
        ("%x = udiv %u, %u", ", %u", ", %i"),
        ("%x: u32 = f2u %f", "u32", "i32"),
        ("%x: u32 = u2u %l", "%l", "%u"),
        ("%x = select %b, %v, %v", "%b", "(true, true, false)"),
        ("%x = select %b, %pair, %pair", "%b, %pair", "%b, %u"),
        ("%x: u64 = bitcast %v", "%v", "%w"),
        ("%x: f32x3 = construct %v, %f", "%f", "%v"),
        ("%x: f32x3 = construct %v, %f", "%f", "%u"),
        ("%x: $Pair = construct %u, %u", ", %u", ", %i"),
        ("%x: array<f32, %n> = construct %f, %f, %f", ", %f,", ", %u,"),
        ("%x: f32 = extract %m, 2, 1", "2, 1", "1, 2"),
        ("%x: f32 = extract %sized, 7", ", 7", ", 7, 0"),
        ("%x = insert %v, %m, 2", "%v", "%w"),
        ("%x = shuffle %v, %w, 4, 0xffffffff", "4", "5"),
        ("%x: f32x2 = shuffle %v, %w, 0, 1", ", 1", ""),
        ("%x = extract_dynamic %v, %i", "%i", "%f"),
        ("%x: $Pair = iadd_carry %u, %u", "%u, %u", "%l, %l"),
        ("%x = dot %v, %v", ", %v", ", %w"),
        ("%x = matrix_times_vector %m, %w", "%w", "%v"),
        ("%x = vector_times_matrix %v, %m", "%v", "%w"),
        ("%x: f32x3x2 = transpose %m", "f32x3x2", "f32x2x3"),
        ("%x: f32x2x3 = outer_product %v, %w", "%v, %w", "%w, %v"),
        ("%x = determinant f32x2x2 null", "f32x2x2 null", "%m"),
        ("%x: f32 = load %p, Aligned, #4", "f32", "u32"),
        ("%x = load %p, Aligned, #4", ", #4", ""),
        ("store %p, %f", "%f", "%u"),
        ("copy %p, %p, Volatile, Volatile", ", %p", ", %pu"),
        ("%x: ptr<StorageBuffer, f32, stride 4> = member %buffer, 0", "StorageBuffer", "Uniform"),
        ("%x: ptr<StorageBuffer, f32> = member %buffer, 0", ", 0", ", 1"),
        ("%x: ptr<StorageBuffer, f32> = member %buffer, 0", ", 0", ", 2"),
        ("%x: ptr<Private, f32> = ptr_as_array %p, %l", "ptr_as_array", "element"),
        ("%x = array_length %buffer, 1", "1", "0"),
        ("%x = atomic_iadd %pu, 1, 0, %u", "0, %u", "0, %i"),
        ("%x = sample_lod %t, %v, Grad, %v, %v", "Grad, %v", "Grad"),
        ("%x = sample_lod %t, %v, Lod, %f", ", Lod, %f", ""),
        ("%x: u32 = group_iadd 3, Reduce, %u", "%u", "%i"),
        ("%x = call @g(%f)", "%f", "%u"),
        ("%x = call @g(%f)", "%f", ""),
    ],
)
def test_a_rule_takes_the_right_and_refuses_the_wrong(line, old, new):
    assert type_error(function_with(line).body.first) is None
    assert type_error(function_with(line.replace(old, new)).body.first)


def test_no_instruction_makes_the_check_itself_fail():
    params = function_with("").params
    for op, value in itertools.product(ops.ALL, params):
        for result, count in itertools.product([value, params[3], params[10]], range(5)):
            for literals in ((), (1,), (1, HOLE)):
                error = type_error(Instr(op, result.type, [value] * count, literals))
                assert error is None or isinstance(error, str)
