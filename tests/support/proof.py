"""Proofs about small pieces of IR, written as a diff from A to B."""

from shadir.verify.equivalence.proof import prove_stages
from support.ir import parse, sides

STEPS = 200_000
DECLARATIONS = """
capability Shader, GroupNonUniformArithmetic, ShaderNonUniform, DemoteToHelperInvocation
struct $Data [Block] { words: array<u32, stride 4> [Offset(0)] }
struct $Scene [Block] { near: f32x4 [Offset(0)]; far: f32x4 [Offset(16)] }
struct $Mixed { high: f32; low: f32 [RelaxedPrecision] }
%data = var StorageBuffer $Data [DescriptorSet(0), Binding(0)]
%other = var StorageBuffer $Data [DescriptorSet(0), Binding(1)]
%coherent = var StorageBuffer $Data [DescriptorSet(0), Binding(2), Coherent]
%scene = var Uniform $Scene [DescriptorSet(0), Binding(3)]
%images = var UniformConstant array<sampled_image<f32, Dim2D>, 4> [DescriptorSet(0), Binding(4)]
%size: u32 = OpSpecConstant #4 [SpecId(0)]
%floats = var Input f32x4 [Location(0)]
%integers = var Input u32x4 [Location(1), Flat]
%helper = var Input bool [BuiltIn(HelperInvocation)]
%real = var Output f32 [Location(0)]
%whole = var Output u32 [Location(1)]
%depth = var Output f32 [BuiltIn(FragDepth)]
entry Fragment @main (%floats, %integers, %helper, %real, %whole, %depth) [OriginUpperLeft]
"""
PRELUDE = """
%f = load %floats; %x = extract %f, 0; %y = extract %f, 1; %z = extract %f, 2
%u = load %integers; %i = extract %u, 0; %j = extract %u, 1; %n = extract %u, 2
%c = flt %x, %y; %d = ult %i, %j
%words = member %data, words; %p = element %words, %i; %q = element %words, %j
"""


def fragment(body):
    """A shader in which the names above are in scope."""
    return f"{DECLARATIONS}\nfunc @main() {{{PRELUDE}{body}\n}}"


def shaders(text):
    return [parse(each) for each in sides(text if "entry " in text else fragment(text))]


def obstacle(text, steps=STEPS, **options):
    """Why the diff is not proved, or nothing if it is. It is a whole shader, or a body."""
    a, b = shaders(text)
    return prove_stages(a.entry_points, b.entry_points, steps=steps, **options).obstacle
