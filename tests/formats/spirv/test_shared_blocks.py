"""Selections whose arms run into each other ahead of the merge are optimised, not copied."""

import random
from pathlib import Path

import numpy as np
import pytest
from support.assembly import fragment
from support.forms import survives
from support.judges import assemble, disassemble, validate
from support.running import prepared

import shadir

LANES = 8
MOST_TRIPS = 5
HEAD = f"""
    OpCapability Shader ;; OpCapability GroupNonUniformArithmetic
    OpMemoryModel Logical GLSL450 ;; OpEntryPoint GLCompute %main "main" %index
    OpExecutionMode %main LocalSize {LANES} 1 1
    OpDecorate %index BuiltIn LocalInvocationIndex ;; OpDecorate %Words ArrayStride 4
    OpDecorate %Data Block ;; OpMemberDecorate %Data 0 Offset 0
    OpDecorate %data DescriptorSet 0 ;; OpDecorate %data Binding 0
    %void = OpTypeVoid ;; %signature = OpTypeFunction %void ;; %bool = OpTypeBool
    %uint = OpTypeInt 32 0 ;; %Words = OpTypeRuntimeArray %uint ;; %Data = OpTypeStruct %Words
    %p_data = OpTypePointer StorageBuffer %Data ;; %data = OpVariable %p_data StorageBuffer
    %p_in = OpTypePointer Input %uint ;; %index = OpVariable %p_in Input
    %p_word = OpTypePointer StorageBuffer %uint ;; %p_local = OpTypePointer Function %uint
    {" ;; ".join(f"%u{n} = OpConstant %uint {n}" for n in (0, 1, 2, 3, MOST_TRIPS, 64, 40503))}
    %main = OpFunction %void None %signature ;; %entry = OpLabel
    %trips = OpVariable %p_local Function %u0 ;; %lane = OpLoad %uint %index
"""


def kernel(body):
    return assemble(f"{HEAD} {body} ;; OpFunctionEnd".replace(";;", "\n"), "vulkan1.1")


def results(data):
    output = np.zeros(LANES, np.uint32)
    prepared(data).dispatch(1, {0: output})
    return output.tolist()


def test_a_then_arm_that_enters_the_else_arm_is_optimised():
    source = Path(__file__).with_name("shaders") / "then-arm-enters-else-arm.spvasm"
    data = assemble(source.read_text(), "vulkan1.1")
    assert "OpIAdd" not in survives(data, "vulkan1.1")
    ready = prepared(shadir.optimize(data))
    for x, expected in [(2, 1), (3, 1), (4, 4), (5, 1)]:
        output = np.array([x], np.uint32)
        ready.dispatch(1, {0: output})
        assert output[0] == expected


@pytest.mark.parametrize("passes", ["", "O", "Os"])
def test_lanes_meet_where_the_module_says(passes):
    """Lanes 4 and 6 skip the shared block. All meet at the merge, and leave on trip `lane & 1`."""
    data = kernel("""
        %at = OpAccessChain %p_word %data %u0 %lane ;; %low = OpBitwiseAnd %uint %lane %u1
        OpBranch %loop
        %loop = OpLabel ;; %trip = OpPhi %uint %u0 %entry %next %latch
        OpLoopMerge %end %latch None ;; OpBranch %top
        %top = OpLabel ;; %big = OpUGreaterThan %bool %lane %u3
        OpSelectionMerge %merge None ;; OpBranchConditional %big %second %shared
        %second = OpLabel ;; %even = OpIEqual %bool %low %u0
        OpBranchConditional %even %merge %shared
        %shared = OpLabel ;; %some = OpGroupNonUniformIAdd %uint %u3 Reduce %u1 ;; OpBranch %merge
        %merge = OpLabel ;; %there = OpPhi %uint %u0 %second %some %shared
        %all = OpGroupNonUniformIAdd %uint %u3 Reduce %u64 ;; %done = OpIEqual %bool %trip %low
        OpSelectionMerge %latch0 None ;; OpBranchConditional %done %leave %latch0
        %leave = OpLabel ;; %leaving = OpGroupNonUniformIAdd %uint %u3 Reduce %u2
        %part = OpIAdd %uint %there %all ;; %sum = OpIAdd %uint %part %leaving
        OpStore %at %sum ;; OpBranch %end
        %latch0 = OpLabel ;; OpBranch %latch
        %latch = OpLabel ;; %next = OpIAdd %uint %trip %u1 ;; OpBranch %loop
        %end = OpLabel ;; OpReturn""")
    validate(data, "vulkan1.1")
    first, skipping, second = 6 + 8 * 64 + 8, 8 * 64 + 8, 4 + 4 * 64 + 8
    expected = [first, second] * 2 + [skipping, second] * 2
    assert results(shadir.optimize(data, passes=passes)) == expected


def test_a_texture_and_its_derivatives_reach_a_shared_block():
    data = fragment(
        """OpSelectionMerge %end None ;; OpBranchConditional %c %a %first
        %a = OpLabel ;; OpBranchConditional %c %end %first
        %first = OpLabel ;; %at = OpAccessChain %p_one %textures %i1
        %texture = OpLoad %Texture %at ;; OpBranchConditional %c %second %b
        %b = OpLabel ;; OpBranchConditional %c %end %second
        %second = OpLabel ;; %texel = OpImageSampleImplicitLod %ivec4 %texture %origin
        %red = OpCompositeExtract %int %texel 0 ;; OpStore %out %red ;; OpBranch %end
        %end = OpLabel ;; OpReturn""",
        declarations="""%vec2 = OpTypeVector %float 2 ;; %origin = OpConstantNull %vec2
        %ivec4 = OpTypeVector %int 4 ;; %Image = OpTypeImage %int 2D 0 0 0 1 Unknown
        %Texture = OpTypeSampledImage %Image ;; %Textures = OpTypeArray %Texture %i2
        %p_all = OpTypePointer UniformConstant %Textures
        %p_one = OpTypePointer UniformConstant %Texture
        %textures = OpVariable %p_all UniformConstant""",
        notes="OpDecorate %textures DescriptorSet 0 ;; OpDecorate %textures Binding 0",
    )
    result = shadir.optimize(data, passes="")
    validate(result, "vulkan1.0")
    assert disassemble(result).count("OpImageSampleImplicitLod") == 1


def ladder(rungs):
    """Each block may skip the next, so that all but the first are shared."""
    steps = [
        f"%b{n} = OpLabel ;; OpStore %out %n ;; OpBranchConditional %c %b{n + 1} %b{n + 2}"
        for n in range(rungs)
    ]
    return fragment(f"""
        OpSelectionMerge %b{rungs + 1} None ;; OpBranchConditional %c %b0 %b1
        {" ;; ".join(steps)}
        %b{rungs} = OpLabel ;; OpBranch %b{rungs + 1}
        %b{rungs + 1} = OpLabel ;; OpReturn""")


def test_a_long_ladder_grows_in_proportion():
    short, long = (shadir.optimize(ladder(rungs), passes="") for rungs in (50, 1100))
    assert len(long) / len(short) < 1100 / 50


class Graph:
    """A random function. Each block mixes a state with its dominator's, and branches on it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.targets, self.merges, self.latches = [], {}, set()
        self.order = []  # Each block after those that dominate it.
        self.selection(2, [])
        self.sources = [
            [each for each, targets in enumerate(self.targets) if block in targets]
            for block in range(len(self.targets))
        ]

        self.dominators = {0: [0]}
        for block in self.order[1:]:
            ways = [
                self.dominators[each] for each in self.sources[block] if each in self.dominators
            ]
            common = [each for each in ways[0] if all(each in way for way in ways)]
            self.dominators[block] = [*common, block]

    def block(self, is_next=True):
        self.targets.append([])
        self.order += [len(self.targets) - 1] * is_next
        return len(self.targets) - 1

    def node(self, depth, exits):
        """The first and the last block of something with one way in and one way on."""
        kind = self.random.choice(["block"] * 3 + ["selection", "loop"]) if depth else "block"
        if kind == "block":
            return (self.block(),) * 2
        return self.selection(depth - 1, exits) if kind == "selection" else self.loop(depth - 1)

    def selection(self, depth, exits):
        header = self.block()
        nodes = [self.node(depth, exits) for _ in range(self.random.randint(2, 5))]
        merge = self.block()
        starts = [first for first, _ in nodes] + [merge]
        otherwise = self.random.choice(starts[1:])
        self.targets[header] = [starts[0], otherwise]
        self.merges[header] = f"OpSelectionMerge %b{merge} None"
        # A branch with no merge of its own needs one target that an earlier one has named.
        for index, (_, last) in enumerate(nodes):
            following = starts[index + 1]
            ahead = starts[index + 1 :]
            named = [each for each in ahead if otherwise in (following, each) or each == merge]
            other = self.random.choice(named + exits)
            self.targets[last] = list(dict.fromkeys([following, other]))
            self.random.shuffle(self.targets[last])
        return header, merge

    def loop(self, depth):
        header, latch, merge = self.block(), self.block(False), self.block(False)
        first, last = self.selection(depth, [latch, merge])
        self.order += [latch, merge]
        self.targets[header], self.targets[last] = [first], [latch]
        self.targets[latch] = [header, merge]
        self.merges[header] = f"OpLoopMerge %b{merge} %b{latch} None"
        self.latches.add(latch)
        return header, merge

    def module(self):
        return kernel("OpBranch %b0 ;; " + " ;; ".join(map(self.assembly, self.order)))

    def assembly(self, b):
        above = self.dominators[b][-2] if b else None
        ways = " ".join(f"%out{each} %b{each}" for each in self.sources[b]) or "%lane %entry"
        text = f"""%b{b} = OpLabel ;; %in{b} = OpPhi %uint {ways}
            %at{b} = OpAccessChain %p_word %data %u0 %lane
            %mixed{b} = OpIMul %uint %in{b} %u40503
            %out{b} = OpIAdd %uint %mixed{b} {f"%in{above}" if b else "%u1"}
            OpStore %at{above if b else b} %out{b}
            """
        if b in self.latches:
            text += f"""%made{b} = OpLoad %uint %trips ;; %more{b} = OpIAdd %uint %made{b} %u1
                OpStore %trips %more{b} ;; %c{b} = OpULessThan %bool %made{b} %u{MOST_TRIPS}"""
        else:
            text += (
                f"%bit{b} = OpBitwiseAnd %uint %out{b} %u64 ;; %c{b} = OpIEqual %bool %bit{b} %u0"
            )
        branch = ["OpReturn", "OpBranch", f"OpBranchConditional %c{b}"][len(self.targets[b])]
        labels = " ".join(f"%b{each}" for each in self.targets[b])
        return f"{text} ;; {self.merges.get(b, '')} ;; {branch} {labels}"

    def result(self, state):
        block, trips, states = 0, 0, {}
        while True:
            states[block] = state
            state = (state * 40503 + (states[self.dominators[block][-2]] if block else 1)) % 2**32
            if not self.targets[block]:
                return state
            holds = trips < MOST_TRIPS if block in self.latches else not state & 64
            trips += block in self.latches
            block = self.targets[block][0 if holds else -1]


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_compute_what_they_did(seed):
    graph = Graph(seed)
    data = graph.module()
    validate(data, "vulkan1.1")
    for passes in ["", "Os" if seed % 2 else "O"]:
        module = shadir.load(data)
        module.optimize(passes=passes)
        result = module.to_spirv()
        validate(result, "vulkan1.1")
        assert results(result) == [graph.result(lane) for lane in range(LANES)]
