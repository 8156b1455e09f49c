"""Changes that leave the interpreter's results alone, but that a device or a host can notice.

Each case is a diff from A to B.
"""

import pytest
from support.ir import parse, sides
from support.pipelines import briefly
from support.running import glsl

import shadir
from shadir.verify.check.modules import check

COMPUTE = """
    capability Shader, VulkanMemoryModel, FloatControls2
    struct $Flags [Block] {{ x: u32 [Offset(0)]; v: u32x2 [Offset(8)] }}
    struct $Given [Block] {{ n: u32 [Offset(0)]; v: f32x4 [Offset(16)]; far: u32 [Offset(64)] }}
    struct $Results [Block] {{ each: array<u32, stride 4> [Offset(0)] }}
    %flags = var StorageBuffer $Flags [Coherent, Binding(0), DescriptorSet(0)]
    %given = var StorageBuffer $Given [Binding(1), DescriptorSet(0)]
    %results = var StorageBuffer $Results [Binding(2), DescriptorSet(0)]
    %image = var UniformConstant image<u32, Dim2D, storage, R32ui> [Coherent, Binding(3)]
    %pushed = var PushConstant $Given
    %tile = var Workgroup u32
    %id = var Input u32x3 [BuiltIn(GlobalInvocationId)]
    entry GLCompute @main (%id) [LocalSize(2, 1, 1){modes}]
    func @main() {{
      %ids = load %id; %i = extract %ids, 0
      %all = member %results, each; %out = element %all, %i
      %flag = member %flags, x; %pair = member %flags, v
      %count = member %given, n; %n = load %count; %vector = member %given, v
      {body}
    }}"""
FRAGMENT = """
    capability Shader, DemoteToHelperInvocation
    %v = var Input f32 [Location(0)]
    %colour = var Output f32 [Location(0)]
    %helper = var Input bool [BuiltIn(HelperInvocation), Volatile]
    entry Fragment @main (%v, %colour, %helper) [OriginUpperLeft]
    func @main() {{
      %x = load %v; %low = flt %x, 0.5
      {body}
      %shade = select %h, %x, 2.0; store %colour, %shade
    }}"""
INTERLOCK = "OpBeginInvocationInterlockEXT; OpEndInvocationInterlockEXT"
DEMOTE = "if %low { demote }"
FLOATS = "%v = load %vector; %x = extract %v, 0; %y = extract %v, 1; %z = extract %v, 2"

# Scopes: 1 device, 2 workgroup, 3 subgroup. Semantics: 2 acquire, 4 release, 8 both; 0x40 buffers,
# 0x100 shared memory, 0x800 images.
# fmt: off
WEAKER = {
    "barrier dropped": ("""
      - memory_barrier 1, 0x48""",
        "a barrier (QueueFamily scope, Acquire|Release|UniformMemory) in A, and none in B"),
    "barrier narrowed": ("""
      - memory_barrier 1, 0x48
      + memory_barrier 2, 0x48""",
        "a barrier (Workgroup scope"),
    "barrier one way": ("""
      - memory_barrier 1, 0x48
      + memory_barrier 1, 0x44""",
        "scope, Release|UniformMemory) in B"),
    "barrier on less memory": ("""
      - memory_barrier 1, 0x848
      + memory_barrier 1, 0x48""",
        "ImageMemory) in A"),
    "barrier waits for fewer": ("""
      - control_barrier 2, 2, 0x108
      + control_barrier 3, 2, 0x108""",
        "waits for the Subgroup"),
    "barrier after the atomic": ("""
      - memory_barrier 1, 0x48
        %a = atomic_iadd %flag, 1, 0, 1
      + memory_barrier 1, 0x48""",
        "an atomic on a buffer"),
    "atomic narrowed": ("""
      - %a = atomic_iadd %flag, 1, 0, 1
      + %a = atomic_iadd %flag, 2, 0, 1""",
        "(Workgroup scope, relaxed) in B"),
    "atomic relaxed": ("""
      - %a = atomic_load %flag, 1, 0x42
      + %a = atomic_load %flag, 1, 0""",
        "Acquire|UniformMemory) in A"),
    "failure relaxed": ("""
      - %a = atomic_compare_exchange %flag, 1, 0x48, 0x42, 1, 0
      + %a = atomic_compare_exchange %flag, 1, 0x48, 0, 1, 0""",
        "or else QueueFamily scope, relaxed) in B"),
    "atomic made plain": ("""
      - %a = atomic_load %count, 1, 0
      + %a = load %count
        store %out, %a""",
        "and none in B"),
    "coherent loads merged": ("""
        %a = load %flag
      - %b = load %flag
      + %b = mov %a
        %s = iadd %a, %b
        store %out, %s""",
        "needs a coherent load of byte 0"),
    "coherent load hoisted": ("""
      + %a = load %flag
        memory_barrier 1, 0x48
      - %a = load %flag
        store %out, %a""",
        "needs a coherent load"),
    "coherent store forwarded": ("""
        %first = ieq %i, 0
        if %first {
          store %flag, 7
      -   %a = load %flag
      +   %a = mov u32 7
          store %out, %a
        }""",
        "needs a coherent load"),
    "coherent store sunk": ("""
      - store %flag, 7
        memory_barrier 1, 0x48
      + store %flag, 7""",
        "makes a coherent store to byte 0"),
    "coherent texels merged": ("""
        %h = load %image
        %at: u32x2 = construct %i, u32 0
        %t: u32x4 = image_read %h, %at
      - %u: u32x4 = image_read %h, %at
      + %u = mov %t
        %a = extract %t, 0
        %b = extract %u, 0
        %s = iadd %a, %b
        store %out, %s""",
        "of the storage image"),
    "visibility narrowed": ("""
        %p = member %given, far
      - %a = load %p, MakePointerVisible|NonPrivatePointer, u32 5
      + %a = load %p, MakePointerVisible|NonPrivatePointer, u32 2
        store %out, %a""",
        "B loses Coherent"),
    "made private": ("""
      - store %tile, 1, NonPrivatePointer
      + store %tile, 1""",
        "B loses NonPrivatePointer on an access to Workgroup memory"),
    "volatile shared load dropped": ("""
        store %out, 1
        %a = load %tile, Volatile
      - %b = load %tile, Volatile""",
        "volatile load in A and nothing in B"),
    "division speculated": ("""
        %some = ine %n, 0
      + %q = udiv 9, %n
        if %some {
      -   %q = udiv 9, %n
          store %out, %q
        }""",
        "only in B (a division by zero"),
    "index speculated": ("""
        %v = load %vector
        %in = ult %i, 4
      + %r = extract_dynamic %v, %i
        if %in {
      -   %r = extract_dynamic %v, %i
          %bits: u32 = bitcast %r
          store %out, %bits
        }""",
        "an index outside a vector"),
    "load speculated": ("""
        %in = ult %i, 4
        %p = element %vector, %i
      + %r = load %p
        if %in {
      -   %r = load %p
          %bits: u32 = bitcast %r
          store %out, %bits
        }""",
        "out-of-bounds"),
    "no wrap promised": ("""
      - %a = isub %i, 1
      + %a = isub %i, 1 [no_unsigned_wrap]
        store %out, %a""",
        "an overflow"),
    "unused load past the rest": ("""
        store %out, %n
      + %p = member %given, far
      + %a = load %p""",
        "needs 4 bytes of the storage buffer 'given'"),
    "precise sum regrouped": (f"""
        {FLOATS}
      - %s = fadd %x, %y [exact]
      - %r = fadd %s, %z [exact]
      + %s = fadd %y, %z [exact]
      + %r = fadd %x, %s [exact]
        store %out, 0
        %p: ptr<StorageBuffer, f32> = cast %out
        store %p, %r""",
        "allow no other rounding"),
    "mode lost beside a fast twin": (f"""
        {FLOATS}
      - %s = fmul %x, %y [fast_math(0)]
      + %s = fmul %x, %y
        %r = fsub %s, %x
        %bits: u32 = bitcast %r
        store %out, %bits""",
        "B loses the preservation of NaNs on an fmul"),
}
ALLOWED = {
    "barrier added": """
        memory_barrier 1, 0x48
      + memory_barrier 1, 0x48
        %a = load %flag
        store %out, %a""",
    "barrier widened": """
      - memory_barrier 2, 0x44
      + control_barrier 2, 1, 0x948""",
    "relaxed barrier dropped": """
      - memory_barrier 1, 0""",
    "shared memory reaches no further": """
        atomic_store %tile, 2, 0, 0
      - %a = atomic_iadd %tile, 1, 0, 1
      + %a = atomic_increment %tile, 2, 0""",
    "unused coherent load dropped": """
      - %b = load %flag
        %a = load %flag
        store %out, %a""",
    "coherent load narrowed": """
        %q = element %pair, 1
        %b = load %q
      - %w = load %pair
      - %a = extract %w, 0
      + %p = element %pair, 0
      + %a = load %p
        %s = iadd %a, %b
        store %out, %s""",
    "overwritten coherent store dropped": """
      - store %flag, %i
        memory_barrier 1, 0
        store %flag, 7""",
    "shift speculated": """
        %in = ult %i, 32
      + %q = shl %n, %i
        if %in {
      -   %q = shl %n, %i
          store %out, %q
        }""",
    "both hide poison": """
        %in = ult %i, 32
        %q = shl %n, %i
        %set = ine %q, 0
        %c = and %in, %set
        if %c { store %out, 1 }""",
    "division left in dead code": """
        %q = udiv 9, %n
      + %r = udiv 8, %n
        store %out, %i""",
    "push constant speculated": """
        %p = member %pushed, far
        %first = ieq %i, 0
      + %a = load %p
        if %first {
      -   %a = load %p
          store %out, %a
        }""",
    "load below a certain one": """
        %p = member %given, far
        %a = load %p
        store %out, %a
      + %v = load %vector""",
    "fast sum beside a precise one": f"""
        {FLOATS}
        %e = fmul %x, %y [exact]
      - %s = fadd %e, %y
      - %r = fadd %s, %z
      + %s = fadd %y, %z
      + %r = fadd %e, %s
        %bits: u32 = bitcast %r
        store %out, %bits""",
}
HELPER_READS = {
    "folded": "- %h = load %helper\n+ %h = mov false",
    "folded, as an instruction": "- %h: bool = is_helper\n+ %h = mov false",
    "read before the demotion": f"+ %h = load %helper\n{DEMOTE}\n- %h = load %helper",
    "read after the demotion": f"- %h: bool = is_helper\n{DEMOTE}\n+ %h: bool = is_helper",
}
# fmt: on


def differences(template, body, modes=""):
    return check(*map(parse, sides(template.format(body="\n" + body, modes=modes)))).differences


@pytest.mark.parametrize("name", WEAKER)
def test_what_is_weaker_differs(name):
    body, words = WEAKER[name]
    assert words in differences(COMPUTE, body)[0]


@pytest.mark.parametrize("name", ALLOWED)
def test_what_is_as_strong_passes(name):
    with briefly():
        assert differences(COMPUTE, ALLOWED[name]) == []


@pytest.mark.parametrize("name", HELPER_READS)
def test_a_changed_read_of_helper_invocation_differs(name):
    assert "output 'colour'" in differences(FRAGMENT, HELPER_READS[name])[0]


def test_both_ways_to_read_helper_invocation_agree():
    assert differences(FRAGMENT, f"{DEMOTE}\n- %h = load %helper\n+ %h: bool = is_helper") == []


def test_a_division_may_be_speculated_where_it_only_gives_poison():
    assert differences(COMPUTE, WEAKER["division speculated"][0], ", ArithmeticPoisonKHR") == []


def test_an_op_that_keeps_denormals_may_not_become_one_that_need_not():
    body = f"{FLOATS}\n- %r = fmul %x, 0.5\n+ %r = fdiv %x, 2.0"
    assert differences(COMPUTE, body, ", DenormPreserve(32)") == [
        "B loses DenormPreserve on an fdiv"
    ]


def test_the_default_of_each_width_is_compared():
    a, b = (
        f", FPFastMathDefault(type f32, u32 {mask}), FPFastMathDefault(type f16, u32 0)"
        for mask in (0, 7)
    )
    verdict = check(*(parse(COMPUTE.format(body="", modes=modes)) for modes in (a, b)))
    assert "FPFastMathDefault is 16 0 32 0 in A and 16 0 32 7 in B" in verdict.differences[0]


@pytest.mark.parametrize(("first", "differs"), [("", True), (f"{INTERLOCK}\n", False)])
def test_an_interlock_may_go_only_where_an_invocation_has_too_many(first, differs):
    body = f"{first}- {INTERLOCK}\n%h: bool = is_helper"
    assert bool(differences(FRAGMENT, body)) == differs


@pytest.mark.parametrize(("stores", "differs"), [("b[1] = one;", False), ("b[0] = unset;", True)])
def test_only_the_bytes_that_a_defines_in_a_word_count(stores, differs):
    source = """layout(binding = 0) buffer B {{ uint16_t b[]; }};
        void main() {{ uint16_t one = 1us, unset; b[0] = one; b[1] = unset; {} }}"""
    extensions = "EXT_shader_explicit_arithmetic_types"
    bodies = "", stores
    a, b = (shadir.load(glsl(source.format(each), extensions=extensions)).ir for each in bodies)
    with briefly():
        assert bool(check(a, b).differences) == differs


def test_the_length_of_an_array_without_a_stride_can_be_asked():
    shader = parse("""capability Shader
        struct $S { rest: array<f32> }
        entry GLCompute @main [LocalSize(1, 1, 1)]
        func @main() { %s = var $S; %n: u32 = array_length %s, 0 }""")
    with briefly():
        assert not check(shader, shader).differences
