"""The writer puts everything in the order that SPIR-V asks for, whatever the order of the IR."""

from pathlib import Path

import pytest
from support.forms import survives
from support.ir import parse
from support.judges import assemble, compile_glsl, disassemble, validate

from shadir.formats.spirv.writer import write_spirv

SHADERS = Path(__file__).parent / "shaders"


def written(text, env="spv1.6"):
    data = write_spirv(parse("spirv 1.6\n" + text))
    validate(data, env)
    return disassemble(data)


def test_the_workgroup_size_precedes_a_matrix_that_the_workgroup_shares():
    source = (SHADERS / "workgroup-matrix-before-local-size.comp").read_text()
    assert "LocalSizeId" in survives(compile_glsl(source), "vulkan1.3")


def test_a_pointer_to_numbers_that_can_only_be_stored_is_declared_forward():
    data = compile_glsl("""#version 460
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_shader_16bit_storage : require
        layout(buffer_reference) buffer Words { uint v; };
        layout(buffer_reference) buffer Halves { uint16_t v[2]; };
        layout(push_constant) uniform P { Words words; };
        void main() { words.v = uint(Halves(words).v[1]); }""")
    assert "OpBitcast" in survives(data, "vulkan1.3")


def test_imported_functions_precede_those_with_bodies():
    text = written("""
        capability Shader, Linkage
        func @ours() [LinkageAttributes("ours", 0)] { call @theirs() }
        func @theirs() [LinkageAttributes("theirs", 1)]""")
    assert text.index("%theirs = OpFunction") < text.index("%ours = OpFunction")


def test_the_operand_of_a_decoration_precedes_a_decorated_constant():
    text = written("""
        capability Shader, Linkage
        %n: u32 = OpSpecConstant #4 [UniformId(u32 3)]""")
    assert text.index("%uint_3 = ") < text.index("%n = ")


@pytest.mark.parametrize("named", ["@later", "%about"])
def test_a_non_semantic_instruction_says_that_it_refers_ahead(named):
    text = written(f"""
        capability Shader, Linkage
        %about = ext "NonSemantic.Notes" 1 @later
        func @first() {{ ext "NonSemantic.Notes" 2 {named} }}
        func @later() {{ ext "NonSemantic.Notes" 3 @first }}""")
    assert text.count("OpExtInstWithForwardRefsKHR") == 1


def test_types_that_differ_only_in_the_ids_of_equal_constants_become_one():
    source = """
        OpCapability Shader ;; OpCapability Linkage ;; OpCapability TensorsARM
        OpExtension "SPV_ARM_tensors" ;; OpMemoryModel Logical GLSL450
        OpDecorate %a LinkageAttributes "a" Export ;; OpDecorate %b LinkageAttributes "b" Export
        %uint = OpTypeInt 32 0 ;; %two = OpConstant %uint 2 ;; %also_two = OpConstant %uint 2
        %A = OpTypeTensorARM %uint %two ;; %B = OpTypeTensorARM %uint %also_two
        %p_a = OpTypePointer UniformConstant %A ;; %p_b = OpTypePointer UniformConstant %B
        %a = OpVariable %p_a UniformConstant ;; %b = OpVariable %p_b UniformConstant"""
    result = survives(assemble(source.replace(";;", "\n"), "spv1.6"), "spv1.6")
    assert result.count("OpTypeTensorARM") == 1
