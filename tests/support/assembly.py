"""Small modules in SPIR-V assembly, without their preamble."""

from support.judges import assemble

TYPES = """
    %void = OpTypeVoid
    %bool = OpTypeBool
    %int = OpTypeInt 32 1
    %uint = OpTypeInt 32 0
    %float = OpTypeFloat 32
    %main_type = OpTypeFunction %void
    %i0 = OpConstant %int 0
    %i1 = OpConstant %int 1
    %i2 = OpConstant %int 2
    %i3 = OpConstant %int 3
    %in_type = OpTypePointer Input %int
    %out_type = OpTypePointer Output %int
    %in = OpVariable %in_type Input
    %out = OpVariable %out_type Output
"""


def fragment(body, *, head="", modes="", notes="", declarations="", uses="", env="vulkan1.0"):
    """A fragment shader whose body starts with `%n` loaded from `%in`, and `%c` is `%n < 2`."""
    text = f"""
        OpCapability Shader
        {head}
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %in %out {uses}
        OpExecutionMode %main OriginUpperLeft
        {modes}
        OpName %in "in"
        OpName %out "out"
        {notes}
        OpDecorate %in Flat
        OpDecorate %in Location 0
        OpDecorate %out Location 0
        {TYPES}
        {declarations}
        %main = OpFunction %void None %main_type
        %entry = OpLabel
        %n = OpLoad %int %in
        %c = OpSLessThan %bool %n %i2
        {body}
        OpFunctionEnd
    """
    return assemble(text.replace(";;", "\n"), env)
