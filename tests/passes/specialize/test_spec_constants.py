import pytest
from support import judges
from support.ir import check, parse

from shadir import UsageError, optimize
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.printer import print_shader
from shadir.ir.edit.clone import clone_shader
from shadir.passes import PASSES
from shadir.passes.specialize.specialization import Specialization

SIZED = """#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const int COUNT = 4;
layout(constant_id = 2) const bool TWICE = false;
layout(constant_id = 3) const float GAIN = 1.0;
const int DOUBLED = COUNT * 2 + 1;
struct Row { float cells[DOUBLED]; };
shared Row tile[gl_WorkGroupSize.x];
layout(buffer_reference) buffer Link;
layout(buffer_reference) buffer Link { Link next; float weights[COUNT]; };
layout(binding = 0) buffer Data { Link list; float head[COUNT]; float tail; };
float last(float row[DOUBLED]) { return row[DOUBLED - 1]; }
void main() {
    uint id = gl_LocalInvocationID.x;
    for (int i = 0; i < DOUBLED; i++) tile[id].cells[i] = head[i % COUNT] * GAIN;
    barrier();
    tail = last(tile[0].cells) * (TWICE ? 2.0 : list.next.weights[1]);
}
"""


def specialised(data, env=judges.TARGET_ENV, **options):
    output = optimize(data, debug=True, **options)
    judges.validate(output, env)
    return judges.disassemble(output)


def test_all_that_is_made_from_a_constant_follows_it():
    check(
        PASSES["fix-spec-constants"],
        """
      - %n: i32 = OpSpecConstant #4 [SpecId(0)]
        %open: bool = OpSpecConstantTrue [SpecId(1)]
      - weak %twice: i32 = OpSpecConstantOp #128, %n, %n
      - weak %many: bool = OpSpecConstantOp #173, %n, 1
      - weak %both: bool = OpSpecConstantOp #167, %many, %open
      - %list = var Private array<f32, %twice> = null
      + %list = var Private array<f32, 6> = null
        func @f() -> f32 {
      -   %at = element %list, %n
      +   %at = element %list, 3
          %x = load %at
      -   %y = select %both, %x, 1.0
      +   %y = select %open, %x, 1.0
          return %y
        }""",
        values="n:3",
    )


def test_what_is_undefined_is_left_for_the_device():
    check(
        PASSES["fix-spec-constants"],
        """
      - %n: i32 = OpSpecConstant #0 [SpecId(0)]
      - weak %share: i32 = OpSpecConstantOp #135, 8, %n
      + weak %share: i32 = OpSpecConstantOp #135, 8, 0
        func @f() -> i32 { return %share }""",
        freeze=True,
    )


def test_an_element_past_the_new_length_is_undefined():
    check(
        PASSES["fix-spec-constants"],
        """
      - %n: i32 = OpSpecConstant #4 [SpecId(0)]
      - func @f(%list: array<f32, %n>) -> f32 {
      -   %set = insert 1.0, %list, 3
      -   %x = extract %set, 2
      -   return %x
      + func @f(%list: array<f32, 2>) -> f32 {
      +   return undef
        }""",
        values="0:2",
    )


def test_defaults_change_and_stay_open():
    check(
        PASSES["set-spec-defaults"],
        """
      - %n: i16 = OpSpecConstant #4 [SpecId(0)]
      + %n: i16 = OpSpecConstant #4294967294 [SpecId(0)]
      - %on: bool = OpSpecConstantFalse [SpecId(1)]
      + %on: bool = OpSpecConstantTrue [SpecId(1)]
      - %big: f64 = OpSpecConstant #0, #0 [SpecId(2)]
      + %big: f64 = OpSpecConstant #0, #1072693248 [SpecId(2)]
        weak %negated: i16 = OpSpecConstantOp #126, %n
        %list = var Private array<f32, %negated>
        func @f() -> bool { return %on }""",
        values="n:-2;1:true;big:1;absent:0",
    )


def test_constants_that_share_an_id_go_together():
    check(
        PASSES["fix-spec-constants"],
        """
      - %a: i32 = OpSpecConstant #4 [SpecId(0)]
      - %b: u32 = OpSpecConstant #1 [SpecId(0)]
        func @f() -> u32 {
      -   return %b
      +   return 4294967295
        }""",
        values="a:-1",
    )


@pytest.mark.parametrize(
    ("env", "flags"), [("vulkan1.1", ()), ("vulkan1.3", ()), ("vulkan1.2", ("-gV",))]
)
def test_lengths_and_workgroup_sizes(env, flags):
    data = judges.compile_glsl(SIZED, target_env=env, flags=flags)
    text = specialised(data, env, spec={0: 8, "COUNT": 2}, freeze_spec=True)
    assert "OpSpec" not in text
    assert "LocalSize 8 2 1" in text
    assert "OpTypeArray %Row %" in text
    assert "LocalSizeId" not in text
    assert "BuiltIn WorkgroupSize" not in text


def test_the_others_stay_open():
    text = specialised(judges.compile_glsl(SIZED), spec={"TWICE": True, "GAIN": 0.5})
    assert [f"SpecId {number}" in text for number in range(4)] == [True, True, False, False]


def test_clones_are_specialised_apart():
    original = read_spirv(judges.compile_glsl(SIZED, flags=["-gV"]))
    before = write_spirv(original)
    for count in (1, 3):
        direct, clone = read_spirv(before), clone_shader(original)
        for shader in (direct, clone):
            Specialization((("COUNT", str(count)),)).apply(shader)
        assert f"array<f32, {2 * count + 1}>" in print_shader(clone)
        assert len(write_spirv(clone)) == len(write_spirv(direct))
    assert write_spirv(original) == before


def test_matrix_types_that_become_alike_become_one():
    source = """#version 460
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(constant_id = 0) const int ROWS = 8;
        layout(constant_id = 1) const int MORE = 16;
        layout(binding = 0) buffer Data { float data[]; };
        void main() {
            coopmat<float, gl_ScopeSubgroup, ROWS, 16, gl_MatrixUseA> a;
            coopmat<float, gl_ScopeSubgroup, MORE, 16, gl_MatrixUseA> b;
            coopMatLoad(a, data, 0, 16, 0); coopMatStore(a, data, 256, 16, 0);
            coopMatLoad(b, data, 0, 16, 0); coopMatStore(b, data, 512, 16, 0);
        }"""
    text = specialised(judges.compile_glsl(source), spec={"ROWS": 16}, freeze_spec=True)
    assert text.count("OpTypeCooperativeMatrixKHR") == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"COUNTS": 1}, "unknown specialisation constant 'COUNTS'; did you mean 'COUNT'"),
        ({9: 1}, r"the ids are .*1 \('COUNT'\)"),
        ({"COUNT": 1.5}, "'COUNT' is a signed 32-bit integer, so it cannot be '1.5'"),
        ({"COUNT": 2**31}, "signed 32-bit integer"),
        ({0: -1}, "an unsigned 32-bit integer"),
        ({"TWICE": 2}, "true or false"),
        ({"GAIN": 1e39}, "a 32-bit float"),
        ({"COUNT": 1, 1: 2}, "two different values"),
        ({"COUNT": 0}, "an array would have 0 elements"),
        ({"COUNT": -1}, "an array would have -1 elements"),
        ({"COUNT": 5}, "'head' of 'Data' would reach into the next one, at offset 24"),
    ],
)
def test_wrong_values(spec, message):
    with pytest.raises(UsageError, match=message):
        optimize(judges.compile_glsl(SIZED), spec=spec)


def test_an_empty_workgroup_is_refused():
    shader = parse("""
        %x: u32 = OpSpecConstant #1 [SpecId(0)]
        entry GLCompute @main [LocalSizeId(%x, u32 1, u32 1)]
        func @main() {}""")
    with pytest.raises(UsageError, match=r"workgroup size would be \(0, 1, 1\)"):
        Specialization((("0", "0"),)).apply(shader)
