import pytest
from support.ir import parse

from shadir.analysis import alias
from shadir.analysis.alias import CONTAINED, CONTAINS, DISJOINT, EQUAL, MAY_ALIAS
from shadir.ir.derefs import Path

SHADER = """
    capability Shader, PhysicalStorageBufferAddresses
    struct $Data [Block] {
      a: array<u32, 4, stride 4> [Offset(0)]
      b: u32 [Offset(16)]
      polled: u32 [Offset(20), Volatile]
      seen: u32 [Offset(24), Coherent]
    }
    struct $Old [BufferBlock] { a: u32 [Offset(0)] }
    struct $Plain [Block] { a: u32 [Offset(0)] }
    %one = var StorageBuffer $Data
    %two = var StorageBuffer $Data
    %only = var StorageBuffer $Data [Restrict]
    %readonly = var StorageBuffer $Plain [NonWritable]
    %frozen = var StorageBuffer $Plain [NonWritable, Restrict]
    %many = var StorageBuffer array<$Data, 2>
    %old = var Uniform $Old
    %uniform = var Uniform $Plain
    %shared = var Workgroup u32
    %other_shared = var Workgroup u32
    %block = var Workgroup $Plain
    %other_block = var Workgroup $Plain
    %input = var Input u32 [Location(0)]
    %helper = var Input bool [BuiltIn(HelperInvocation)]
    %lane = var Input u32 [BuiltIn(SubgroupLocalInvocationId), Volatile]

    func @f(%i: u32, %j: u32, %p: ptr<Function, u32>, %q: ptr<Function, u32>,
            %address: ptr<PhysicalStorageBuffer, $Plain>) {
      %local = var u32
      %one_a = member %one, a
      %one_b = member %one, b
      %one_polled = member %one, polled
      %one_seen = member %one, seen
      %a_0 = element %one_a, i32 0
      %a_0u = element %one_a, u32 0
      %a_1 = element %one_a, i32 1
      %a_i = element %one_a, %i
      %a_i_again = element %one_a, %i
      %a_j = element %one_a, %j
      %a_all = wildcard %one_a
      %two_b = member %two, b
      %only_b = member %only, b
      %first = element %many, i32 0
      %second = element %many, i32 1
      %first_a = member %first, a
      %first_b = member %first, b
      %second_b = member %second, b
      %old_a = member %old, a
      %uniform_a = member %uniform, a
      %readonly_a = member %readonly, a
      %frozen_a = member %frozen, a
      %block_a = member %block, a
      %other_block_a = member %other_block, a
      %physical = member %address, a
      %v0 = load %local
      %v1 = load %shared
      %v2 = load %other_shared
      %v3 = load %input
      %v4 = load %helper
      %v5 = load %lane
    }"""


@pytest.fixture(scope="module")
def derefs():
    function = parse(SHADER).functions[0]
    found = {each.name: each for each in [*function.params, *function.instructions()]}
    roots = [each for each in function.instructions() if each.op.name == "deref_var"]
    return found | {root.operands[0].name: root for root in roots}


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("a_0", "a_0u", EQUAL),
        ("a_i", "a_i_again", EQUAL),
        ("one_a", "a_i", CONTAINS),
        ("a_all", "a_1", CONTAINS),
        ("a_0", "a_1", DISJOINT),
        ("a_i", "one_b", DISJOINT),
        ("a_i", "a_j", MAY_ALIAS),
        ("a_i", "a_0", MAY_ALIAS),
        ("a_0", "two_b", MAY_ALIAS),
        ("one_b", "only_b", DISJOINT),
        ("one_b", "readonly_a", MAY_ALIAS),
        ("first_a", "first_b", DISJOINT),
        ("first_a", "second_b", MAY_ALIAS),
        ("one_b", "old_a", MAY_ALIAS),
        ("one_b", "uniform_a", DISJOINT),
        ("physical", "one_b", MAY_ALIAS),
        ("physical", "shared", DISJOINT),
        ("shared", "other_shared", DISJOINT),
        ("block_a", "other_block_a", MAY_ALIAS),
        ("p", "q", MAY_ALIAS),
        ("p", "local", DISJOINT),
    ],
)
def test_comparison_both_ways(derefs, a, b, relation):
    assert alias.compare(Path(derefs[a]), Path(derefs[b])) == relation
    mirrored = CONTAINED if relation == CONTAINS else relation
    assert alias.compare(Path(derefs[b]), Path(derefs[a])) == mirrored


def test_what_is_read_only(derefs):
    fixed = ["uniform_a", "frozen_a", "input"]
    changing = ["one_b", "old_a", "readonly_a", "helper", "lane", "physical", "local"]
    assert [name for name in fixed + changing if alias.is_read_only(derefs[name])] == fixed


def test_qualifiers_come_from_on_and_under_the_path(derefs):
    assert alias.qualifiers(derefs["one_b"]) == 0
    assert alias.qualifiers(derefs["one_seen"]) == alias.COHERENT
    assert alias.qualifiers(derefs["one"]) == alias.VOLATILE | alias.COHERENT
    assert alias.is_volatile(derefs["one_polled"])
    assert alias.is_volatile(derefs["lane"])
