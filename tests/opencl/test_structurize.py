"""Any flow graph becomes a tree that computes what the graph does."""

import random

import numpy as np
import pytest
from support import judges, kernels

import shadir
from shadir.errors import InputError
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.reader.structurize import branches, loops
from shadir.formats.spirv.writer import write_spirv
from shadir.grammar import spv
from shadir.ir.control import Loop
from shadir.ir.edit.control import nesting_height
from shadir.ir.limits import compiling
from shadir.ir.validate.shader import validate
from shadir.run import prepare

MULTIPLIER = 2654435761


def sources_of(successors):
    sources = {0: []}
    found = [0]
    for block in found:
        for target in dict.fromkeys(successors[block]):
            if target not in sources:
                found.append(target)
            sources.setdefault(target, []).append(block)
    return sources


def nearest_dominators(sources):
    dominators = {block: set(sources) for block in sources} | {0: {0}}
    for _ in sources:
        for block in list(sources)[1:]:
            dominators[block] = {block} | set.intersection(*[dominators[s] for s in sources[block]])
    return {
        block: max(above - {block}, key=lambda each: len(dominators[each]))
        for block, above in dominators.items()
        if block
    }


def kernel_of(successors, borrowed):
    """Each block hashes its phi with the value of a `borrowed` block, and branches on that."""
    lines = ["%seed = OpLoad %uint %mine", "OpBranch %b0"]
    for block, sources in sources_of(successors).items():
        incoming = " ".join(f"%h{s} %b{s}" for s in sources) or "%seed %entry"
        other = f"%h{borrowed[block]}" if block in borrowed else "%u1"
        lines += [
            f"%b{block} = OpLabel ;; %p{block} = OpPhi %uint {incoming}",
            f"%m{block} = OpIMul %uint %p{block} %k ;; %h{block} = OpIAdd %uint %m{block} {other}",
            f"%t{block} = OpShiftRightLogical %uint %h{block} %top",
        ]
        targets = [f"%b{target}" for target in successors[block]]
        if len(targets) > 2:
            cases = " ".join(f"{value} {target}" for value, target in enumerate(targets[:-1]))
            lines.append(f"OpSwitch %t{block} {targets[-1]} {cases}")
        elif len(targets) == 2:
            lines.append(f"%c{block} = OpULessThan %bool %t{block} %u2")
            lines.append(f"OpBranchConditional %c{block} {targets[0]} {targets[1]}")
        else:
            lines.append(f"OpBranch {targets[0]}" if targets else f"OpStore %mine %h{block}")
            lines += ["OpReturn"] * (not targets)
    constants = f"%k = OpConstant %uint {MULTIPLIER} ;; %top = OpConstant %uint 30"
    return kernels.assemble("\n".join(lines), declarations=constants)


def evaluate(successors, borrowed, value, most_steps):
    block, latest = 0, {}
    for _ in range(most_steps):
        other = latest[borrowed[block]] if block in borrowed else 1
        value = latest[block] = (value * MULTIPLIER + other) % 2**32
        targets = successors[block]
        if not targets:
            return value
        top = value >> 30
        block = targets[top >> 1 if len(targets) == 2 else min(top, len(targets) - 1)]
    return None


def assert_computes_the_same(successors, borrowed, encodings, most_steps=40):
    known = {seed: evaluate(successors, borrowed, seed, most_steps) for seed in range(64)}
    known = {seed: result for seed, result in known.items() if result is not None}
    for encoding in encodings:
        shader = read_spirv(encoding)
        validate(shader)
        out = np.array(list(known), np.uint32)
        prepare(shader).dispatch(len(out), {"out": out})
        assert out.tolist() == list(known.values())
    return len(known)


def random_graph(seed):
    dice = random.Random(seed)
    size, backward = dice.randint(3, 14), dice.choice([0, 0.2, 0.5])

    def target(block):
        return dice.randint(1 if dice.random() < backward else block + 1, size)

    counts = [dice.choice([1, 2, 2, 2, 2, 3, 4]) for _ in range(size)]
    successors = [[target(block) for _ in range(count)] for block, count in enumerate(counts)]
    successors[dice.randrange(1, size)] = []
    return [*successors, []]


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed, monkeypatch):
    if seed % 3 == 0 and not loops.__file__.endswith((".so", ".pyd")):
        monkeypatch.setattr(loops, "MAX_LOOP_DEPTH", seed % 2)
        monkeypatch.setattr(branches, "MAX_BRANCH_DEPTH", 1)
    successors = random_graph(seed)
    borrowed = nearest_dominators(sources_of(successors))
    data = kernel_of(successors, borrowed)
    written = [write_spirv(read_spirv(data)), shadir.optimize(data, size=seed % 2 == 0)]
    judges.validate(written[1], kernels.ENV)
    assert_computes_the_same(successors, borrowed, [data, *written])


def test_a_loop_with_two_entries():
    successors = [[1, 2], [2, 3], [1, 3], []]
    assert assert_computes_the_same(successors, {}, [kernel_of(successors, {})]) == 64


DEEP = {
    "tests that all fail to one place": lambda n: [[i + 1, n, i + 1] for i in range(n)] + [[]],
    "a walk to and fro": lambda n: [[1]] + [[max(i - 1, 1), n, i + 1] for i in range(1, n)] + [[]],
}


@pytest.mark.parametrize("shape", DEEP)
def test_depth_does_not_grow_with_the_graph(shape):
    successors = DEEP[shape](150)
    data = kernel_of(successors, {})
    with compiling():
        height = nesting_height(read_spirv(data).functions[0].body)
        assert height <= branches.MAX_BRANCH_DEPTH + 2 * loops.MAX_LOOP_DEPTH + 4
        assert assert_computes_the_same(successors, {}, [data], 6) > 32


def test_phis_do_not_multiply_in_a_loop_through_a_selector():
    data = kernel_of(DEEP["a walk to and fro"](150), {})
    assert len(shadir.optimize(data)) < 6 * len(data)


def test_a_wrong_merge_gives_only_its_hint():
    data = kernels.assemble("""
        OpBranch %head
        %head = OpLabel ;; %i = OpPhi %uint %u0 %entry %next %body
        %more = OpULessThan %bool %i %u2
        OpLoopMerge %body %head DontUnroll ;; OpBranchConditional %more %body %end
        %body = OpLabel ;; %next = OpIAdd %uint %i %u1 ;; OpBranch %head
        %end = OpLabel ;; OpStore %mine %i ;; OpReturn""")
    (function,) = read_spirv(shadir.optimize(data)).functions
    (loop,) = [each for each in function.constructs() if isinstance(each, Loop)]
    assert loop.control == spv.LoopControl.DontUnroll
    out = np.zeros(1, np.uint32)
    prepare(shadir.load(data)).dispatch(1, {0: out})
    assert out[0] == 2


def test_no_merge_is_written_without_a_hint():
    assert "Merge" not in judges.disassemble(shadir.optimize(kernel_of([[1], [1, 2], []], {})))


def test_a_branch_to_the_first_block_is_refused():
    with pytest.raises(InputError, match="leads to the first block"):
        read_spirv(kernels.assemble("OpBranch %entry"))
