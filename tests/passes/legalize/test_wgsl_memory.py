"""The passes that prepare memory for WGSL, each alone: the module stays valid and does the same."""

import itertools
from contextlib import nullcontext

import pytest
from support import judges
from support.checking import random_inputs_only, results_only
from support.ir import check, parse, run
from support.random_layouts import copying_shader

import shadir
from shadir.errors import UsageError
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.ir import Builder, ops, spv, types
from shadir.ir.edit.clone import clone_shader
from shadir.ir.op import CONVERTS
from shadir.passes.manager.registry import PASSES
from shadir.verify.check import modules
from shadir.verify.check.options import CheckOptions

KERNEL = "entry GLCompute @main () [LocalSize(1, 1, 1)]"


def assert_lowered_alike(source, passes):
    module = shadir.Module(clone_shader(source))
    assert module.optimize(passes=passes, debug=True)
    assert not module.optimize(passes=passes)
    judges.validate(module.to_spirv(), "vulkan1.3", ["--scalar-block-layout"])
    with random_inputs_only():
        verdict = modules.check(source, module.ir, CheckOptions(exact=True, min_coverage=0))
    assert (verdict.differences, verdict.doubts) == ([], [])


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5, 7])
def test_random_layouts_keep_their_bytes(seed):
    passes = "split-shared-vectors,lower-buffer-layouts,isolate-atomic-memory"
    # Odd seeds have narrow members, and the rest of such a member's word must be bound too.
    with results_only() if seed % 2 else nullcontext():
        assert_lowered_alike(copying_shader(seed), passes)


def test_a_layout_that_wgsl_has_is_left_alone():
    check(
        PASSES["lower-buffer-layouts"],
        f"""
        struct $Light {{ color: f32x3 [Offset(0)]; range: f32 [Offset(32)] }}
        struct $Block [Block] {{
          lights: array<$Light, 2, stride 64> [Offset(0)]
          view: f32x3x3 [Offset(256), ColMajor, MatrixStride(16)]
        }}
        %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
        {KERNEL}
        func @main() {{ %all = load %block }}""",
    )


def test_a_row_major_matrix_is_kept_as_its_transpose():
    check(
        PASSES["lower-buffer-layouts"],
        """
      - struct $Block [Block] { m: f32x2x4 [Offset(0), RowMajor, MatrixStride(16)] }
      + struct $Block [Block] { m: f32x4x2 [Offset(0), MatrixStride(16), ColMajor] }
        %block = var Uniform $Block [DescriptorSet(0), Binding(0)]
        func @f() -> f32x2x4 {
          %m = member %block, m
      -   %value = load %m
      +   %rows = load %m
      +   %value: f32x2x4 = transpose %rows
          return %value
        }""",
    )


def test_push_constants_take_a_free_binding():
    text = """
        struct $Block [Block] { x: f32 [Offset(16)] }
        %other = var Uniform $Block [DescriptorSet(1), Binding(0)]
      - %pushed = var PushConstant $Block
      + %pushed = var Uniform $Block [DescriptorSet(1), Binding(2)]
        func @f() { %x = member %pushed, x; %value = load %x }"""
    check(PASSES["lower-push-constants"], text, push_constants="1.2")
    for place, words in ("1.0", "'other' is at set 1, binding 0"), ("1", "is SET.BINDING"):
        with pytest.raises(UsageError, match=words):
            check(PASSES["lower-push-constants"], text, push_constants=place)


def test_only_what_an_atomic_reaches_becomes_atomic():
    check(
        PASSES["isolate-atomic-memory"],
        """
        struct $Pair { count: u32; other: u32 }
        %pair = var Workgroup $Pair
        func @f() {
          %count = member %pair, count
      -   store %count, 0
      +   atomic_store %count, 2, 0, 0
          %old = atomic_increment %count, 2, 0
          %other = member %pair, other
          store %other, %old
        }""",
    )


NARROW_OPS = """
    ineg inot iabs isign bit_count iadd isub imul iand ior ixor umin umax smin smax sdiv srem smod
    shl ushr sshr ieq ine ult slt uge sge u2u s2s u2f s2f bitcast"""


def narrow_results(b, op, x, y, result):
    """An op on two narrow integers, whatever their signs and that of its result."""
    if op.result_kind == types.BOOL_KIND:
        return b.select(b.build(op, x, y), 1, 0)
    if op.traits & CONVERTS:
        if op.result_kind == types.FLOAT_KIND:
            return b.build(op, x, type=types.F32)
        result = types.integer(24 - x.type.width, result.signed and op is ops.S2S)
    if op in ops.named("shl ushr sshr sdiv srem smod"):
        y = b.ior(b.iand(y, 7), 1)
    operands = [x, y][: len(op.signature.operands)]
    value = b.build(op, *operands, type=result)
    return b.s2s(value, type=types.I32) if result.signed else b.u2u(value, type=types.U32)


@pytest.mark.parametrize("width", [8, 16])
def test_widened_integers_are_read_as_each_op_says(width):
    b, results = Builder.compute_shader(), []
    b.shader.capabilities += [spv.Capability.Int8, spv.Capability.Int16]
    seed = b.load(b.member(b.buffer("given", {"seed": types.U32}, 0), 0))
    seed = b.imul(b.iadd(seed, 1), 0x9E3779B1)
    for signs in itertools.product([False, True], repeat=3):
        first, second, result = [types.integer(width, each) for each in signs]
        x, y = b.s2s(b.ushr(seed, 7), type=first), b.s2s(b.ushr(seed, 15), type=second)
        results += [narrow_results(b, ops.BY_NAME[n], x, y, result) for n in NARROW_OPS.split()]
    words = b.member(b.buffer("out", {"words": types.array(types.U32, len(results))}, 1), 0)
    for index, value in enumerate(results):
        b.store(b.child(words, index), b.convert(ops.BITCAST, value, types.U32))
    assert_lowered_alike(b.shader, "widen-narrow-integers")


def test_a_switch_on_a_narrow_integer_keeps_its_cases():
    source = parse(f"""
        capability Shader, Int8
        struct $Data [BufferBlock] {{ x: u32 [Offset(0)] }}
        %data = var Uniform $Data [DescriptorSet(0), Binding(0)]
        {KERNEL}
        func @main() {{
          %x = member %data, x
          %wide = load %x
          %byte: i8 = s2s %wide
          %negative = ior %byte, -2
          switch %negative {{ case -1 {{ store %x, 77 }} }}
        }}""")
    assert_lowered_alike(source, "widen-narrow-integers")


def test_a_volatile_flag_is_polled_by_an_atomic():
    check(
        PASSES["isolate-atomic-memory"],
        """
        %flag = var Workgroup u32 [Volatile]
        func @f() -> u32 {
      -   store %flag, 1
      -   %seen = load %flag
      +   atomic_store %flag, 2, 0, 1
      +   %seen = atomic_load %flag, 2, 0
          return %seen
        }""",
    )


BARRIERS = """
    struct $Data [BufferBlock] { x: u32 [Offset(0)]; done: u32 [Offset(4)] }
    %data = var Uniform $Data [DescriptorSet(0), Binding(0), Coherent]
    func @f() {
      %x = member %data, x
      %done = member %data, done
      store %x, 1
      CODE
      %seen = load %x
    }"""


@pytest.mark.parametrize("between", ["", "store %done, 1"])
def test_a_memory_barrier_joins_a_control_barrier(between):
    code = f"""
      - memory_barrier 1, 3400
        {between}
      - control_barrier 2, 2, 264
      + control_barrier 2, 2, 72"""
    check(PASSES["merge-barriers"], BARRIERS.replace("CODE", code))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("memory_barrier 2, 72; %n = atomic_increment %done, 1, 0", "orders atomics without"),
        ("%n = atomic_increment %done, 1, 72", "atomic operation that orders other memory"),
        ("control_barrier 2, 1, 72; %n = atomic_increment %done, 1, 0", "between workgroups"),
    ],
)
def test_handing_data_over_by_an_atomic_is_refused(code, words):
    with pytest.raises(NotExpressible, match=words):
        run(PASSES["merge-barriers"], parse(BARRIERS.replace("CODE", code)))


POINTERS = f"""
    spirv 1.3
    capability Shader, VariablePointers
    type $Item = ptr<StorageBuffer, u32, stride 4>
    struct $Data [Block] {{
      pick: u32 [Offset(0)]
      sum: u32 [Offset(4)]
      items: array<u32, 8, stride STRIDE> [Offset(8)]
    }}
    %a = var StorageBuffer $Data [DescriptorSet(0), Binding(0)]
    %b = var StorageBuffer $Data [DescriptorSet(0), Binding(1)]
    {KERNEL}
    func @main() {{
      %pick = member %a, pick
      %picked = load %pick
      %bit = iand %picked, 1
      %is_a = ieq %bit, 0
      %items_a = member %a, items
      %items_b = member %b, items
      %first_a: $Item = element %items_a, 0
      %first_b: $Item = element %items_b, 2
      %first = select %is_a, %first_a, %first_b
      %total: u32 = loop (%at: $Item = %first, %n: u32 = 0, %sum: u32 = 0) {{
        %more = ult %n, 4
        break %sum unless %more
        %item = load %at
        %added = iadd %sum, %item
      }} continuing {{
        %next = ptr_as_array %at, 1
        %count = iadd %n, 1
        repeat %next, %count, %added
      }}
      %sum_a = member %a, sum
      %last_b = element %items_b, 7
      %target = select %is_a, %last_b, %sum_a
      store %target, %total
    }}"""


def test_variable_pointers_become_indices():
    source = parse(POINTERS.replace("STRIDE", "4"))
    assert_lowered_alike(source, "lower-variable-pointers")
    assert "switch" in shadir.Module(source).to_wgsl()


def test_pointer_arithmetic_of_another_stride_is_left_alone():
    assert not run(PASSES["lower-variable-pointers"], parse(POINTERS.replace("STRIDE", "8")))
