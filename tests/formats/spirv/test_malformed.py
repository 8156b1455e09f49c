"""Damage that the reader names, since it would else be hidden or become an internal error."""

import struct

import pytest
from support.assembly import fragment
from support.ir import parse
from support.judges import assemble, disassemble, validate

import shadir
from shadir.grammar import spv
from shadir.ir.limits import MAX_DECORATIONS

END = "OpStore %out %n;; OpReturn"
ARMS = "OpBranchConditional %c %a %m;; %a = OpLabel;; OpBranch %m;; %m = OpLabel"
MERGE = "OpSelectionMerge %m None"
STRUCT = "%S = OpTypeStruct %int"
VOID_LOD = {
    "notes": '%text = OpString "a"',
    "declarations": "%line = OpTypeImage %int 1D 0 0 0 1 Unknown;; %image = OpUndef %line;;"
    "%texel = OpTypeVector %int 4",
    "body": "%x = OpImageFetch %texel %image %n Lod %text",
}


def repeated(line):
    return ";;".join(line.format(n) for n in range(MAX_DECORATIONS + 1))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"body": "%x = OpIAdd %int %n %int"}, "operand 2 is a function or a type"),
        ({"body": "%x = OpFunctionCall %void %main %main"}, "operand 2 is a function or a type"),
        ({"body": "%x = OpAccessChain %in_type %in_type"}, "is a function, a type or void"),
        ({"body": f"{MERGE};; {ARMS}".replace("%c", "%bool")}, "is a function, a type or void"),
        ({"body": "OpLine %in 1 0"}, "is a variable or a function"),
        ({"declarations": "OpLine %out 1 0"}, "is a variable or a function"),
        ({"body": "%x = OpLoad %int %n", "declarations": "%bit = OpTypeInt 1 0"}, "be a pointer"),
        (VOID_LOD, "operand 3 is a function, a type or void"),
        ({"body": "%x = OpConstant %int 7"}, "cannot stand inside a function"),
        ({"body": "OpDecorate %n RelaxedPrecision"}, "cannot stand inside a function"),
        ({"body": f"{MERGE};; OpStore %out %n;; {ARMS}"}, "between a merge instruction and its"),
        ({"body": f"{MERGE};; {MERGE};; {ARMS}"}, "has a merge instruction already"),
        ({"declarations": "%x = OpFunctionCall %void %in"}, "stands outside any function"),
        ({"declarations": "OpStore %out %i1"}, "stands outside any function"),
        ({"declarations": "%v = OpVariable %out_type Output %int"}, "initialiser has another type"),
        ({"declarations": "%odd = OpTypeInt 16 2"}, "neither 0 nor 1"),
        ({"declarations": "%f = OpTypeFunction %int %void"}, "void cannot be part of a type"),
        ({"declarations": "%k = OpSpecConstantTrue %bool", "uses": "%k"}, "is not a variable"),
        ({"notes": "OpDecorate %nothing NoContraction"}, "is never defined"),
        ({"notes": "OpMemberDecorate %S 1 Offset 0", "declarations": STRUCT}, "with a member 1"),
        ({"notes": "OpMemberDecorate %int 0 Offset 0"}, "with a member 0"),
        ({"notes": repeated("OpDecorate %out Index {}")}, "limit is 255 decorations"),
        ({"modes": repeated("OpExecutionMode %main Invocations {}")}, "limit is 255 modes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_it_is_named(parts, message):
    module = fragment(**parts | {"body": f"{parts.get('body', '')};; {END}"})
    with pytest.raises(shadir.InputError, match=rf"^byte \d+ \(Op\w+\): .*{message}"):
        shadir.optimize(module)


def test_a_switch_with_one_value_twice_is_left_alone():
    cases = "%a = OpLabel;; OpBranch %m;; %b = OpLabel;; OpBranch %m;; %m = OpLabel"
    module = fragment(f"{MERGE};; OpSwitch %n %m 1 %a 1 %b;; {cases};; {END}")
    with pytest.warns(match="two cases have the same value"):
        assert shadir.optimize(module) == module


def test_a_remark_on_a_call_that_gives_nothing_is_left_alone():
    module = fragment(
        f"""%call = OpFunctionCall %void %f;; %remark = OpExtInst %void %set 1 %call;; {END}
        OpFunctionEnd;; %f = OpFunction %void None %main_type;; %top = OpLabel;; OpReturn""",
        head='OpExtension "SPV_KHR_non_semantic_info";; %set = OpExtInstImport "NonSemantic.A"',
    )
    validate(module)
    with pytest.warns(match="a call that gives no value"):
        assert shadir.optimize(module) == module


def test_an_entry_point_has_a_body():
    module = assemble("""OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %main "main"
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %main = OpFunction %void None %type
        OpFunctionEnd""")
    with pytest.raises(shadir.InputError, match=r"\(OpEntryPoint\): its function has no body"):
        shadir.optimize(module)


def test_an_id_is_not_both_a_type_and_a_value():
    module = fragment(END, declarations="%900 = OpTypeSampler;; %901 = OpConstant %int 9")
    with pytest.raises(shadir.InputError, match="%900 is defined twice"):
        shadir.optimize(module.replace(struct.pack("<I", 901), struct.pack("<I", 900)))


def test_a_variable_does_not_decorate_itself():
    module = fragment(END, notes="OpDecorateId %out CounterBuffer %out")
    with pytest.raises(shadir.InputError, match="its definition goes round in a circle"):
        shadir.optimize(module)


def test_a_name_does_not_swallow_what_follows_it():
    module = fragment(END, notes='OpName %main "main"')
    whole, longer = (struct.pack("<HH", spv.Op.Name, count) for count in (4, 7))
    with pytest.raises(shadir.InputError, match=r"OpName.*words left over"):
        shadir.optimize(module.replace(whole, longer))


def test_code_that_never_runs_may_be_decorated():
    dead = "%dead = OpLabel;; %x = OpIAdd %int %i1 %i1;; OpReturn"
    module = fragment(f"{END};; {dead}", notes="OpDecorate %x RelaxedPrecision")
    validate(shadir.optimize(module), "vulkan1.0")


def test_a_function_that_a_remark_names_does_not_recurse():
    head = 'OpExtension "SPV_KHR_non_semantic_info";; %set = OpExtInstImport "NonSemantic.Mine"'
    module = fragment(f"%x = OpExtInst %void %set 1 %main;; {END}", head=head)
    validate(module, "vulkan1.0")
    validate(shadir.optimize(module), "vulkan1.0")


def test_an_untyped_variable_is_not_lost_for_want_of_its_capability():
    module = fragment("%x = OpUntypedVariableKHR %int Function;; OpStore %out %x;; OpReturn")
    assert "OpUntypedVariableKHR" in disassemble(shadir.optimize(module))


def test_a_cast_to_another_mode_is_no_access_chain():
    text = """capability Shader, Linkage
        func @f(%p: ptr<Private, u32>) { %q: ptr<Generic, u32> = cast %p; store %q, 1 }"""
    assert "OpBitcast" in disassemble(shadir.Module(parse(text)).to_spirv())
