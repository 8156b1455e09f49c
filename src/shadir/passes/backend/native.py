"""The native lowering, `lower-native`: from an entry point to one function of scalars and offsets.

What it leaves is what `codegen` takes: no calls, images, built-ins or derefs but those that name
an intrinsic's variable, and no arithmetic beyond what LLVM has instructions for.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final

from shadir.grammar import spv
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.passes.backend.entry_point import clone_entry_point
from shadir.passes.backend.graphics.descriptors import ImageBindings
from shadir.passes.backend.graphics.fragments import FragmentInputs
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.registry import GROUPS, PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Item, Step

Mode = spv.StorageClass

_OWN: Final = frozenset([Mode.Function, Mode.Private])
_MEMORY: Final = _OWN | {Mode.Uniform, Mode.StorageBuffer, Mode.PushConstant, Mode.Workgroup}


@dataclass(frozen=True)
class Host:
    """What the code depends on besides the shader. A pass list gets the defaults."""

    lanes: int = 8
    subgroup_size: int = 32
    spec: Mapping[int, int] = field(default_factory=dict)
    local_size: str = ""
    global_offset: bool = False
    images: ImageBindings | None = None
    fragments: FragmentInputs | None = None
    # For a GPU, where one thread runs one invocation.
    per_thread: bool = False
    # Whether the code will check its offsets against their bounds.
    checked: bool = True


def _step(name: str, **options: object) -> Step:
    return Step(PASSES[name], **options)


def _given(name: str, value: object) -> Pass:
    """A pass with a value from the host, which no option could spell, as its second argument."""
    plain = PASSES[name]

    def run(shader: Shader) -> bool:
        return plain.run(shader, value)

    return Pass(name, plain.scope, run, plain.summary, follow_up=plain.follow_up)


def _into_ssa(host: Host) -> list[Item]:
    return [
        _step("lower-kernel-arguments", local_size=host.local_size),
        # Linkage and hints would hold back the inliner, and open array lengths all that follows.
        _given("internalize", host.spec),
        _step("propagate-invariant", decorate=False),
        _step("legalize"),
        # A variable that is passed to a call, or that two functions use, would stay in memory.
        _step("inline-functions"),
        _step("lower-global-vars-to-local"),
        _step("lower-vars-to-ssa"),
        _step("dce"),
    ]


def _unroll_for_threads() -> list[Item]:
    """On a GPU a local array that is not in registers is in slow memory, so outer loops go too."""
    unroll = _step("unroll-loops", policy="hinted")
    level: list[Item] = [GROUPS["clean-up"], _step("hint-unrolling", arrays=True), unroll]
    return [_step("hint-unrolling"), unroll, *level, *level]


def _unroll_for_vectors() -> list[Item]:
    """The second round takes the loops whose bounds the first has made constant."""
    level = [_step("hint-loop-nests"), _step("unroll-loops", policy="hinted")]
    return [*level, GROUPS["clean-up"], *level]


def steps(host: Host | None = None) -> list[Item]:
    host, clean_up = host or Host(), GROUPS["clean-up"]
    sizes = {"lanes": host.lanes, "subgroup_size": host.subgroup_size}
    lower_math = _step("lower-math", hardware=host.per_thread)
    return [
        *_into_ssa(host),
        # Loads of one handle must have merged first. A GPU does better with its samples unrolled.
        *([] if host.per_thread else [_step("cse"), _step("reroll-samples")]),
        # To a compute shader on buffers. Each handle now leads back to its variable. Sampling makes
        # derivatives, and image writes make stores that helper invocations must then skip.
        _given("lower-images", host.images),
        _step("lower-derivatives"),
        _given("lower-fragment-to-compute", host.fragments),
        # To one vector of lanes. How that is filled depends on the shared memory and the barriers
        # that are really used, those of a workgroup's copies included.
        _step("constant-variables"),
        _step("lower-system-values", derive=False),
        _step("dce"),
        _step("remove-dead-variables"),
        _step("lower-memcpy"),
        _step("lower-grid", global_offset=host.global_offset, per_thread=host.per_thread, **sizes),
        # To values. Trip counts show once the sizes have folded, and unrolling makes indices
        # constant, so that local arrays become SSA values.
        clean_up,
        *(_unroll_for_threads() if host.per_thread else _unroll_for_vectors()),
        lower_math,
        _step("lower-vars-to-ssa"),
        # Not in buffers: a store that is out of bounds is dropped, and must then not reach a load.
        _step("copy-prop-vars", modes=_OWN),
        clean_up,
        _step("if-to-select", limit=12),
        # To scalars. Long copies go first, or they would be split into all their parts.
        _step("lower-long-copies"),
        _step("merge-ifs"),
        _step("thread-jumps"),
        _step("split-params"),
        _step("lower-to-scalar"),
        clean_up,
        _step("narrow-loads"),
        # To offsets, of 64 bits if checked, so that none wraps round into bounds. Constant arrays
        # go first, or each lane would get a copy; pointers go last, as they take all that is left.
        _step("lower-large-constants", threshold=1, wide=host.checked),
        _step("lower-constant-initializers"),
        _step("lower-io", modes=_MEMORY, wide=host.checked, layout="host"),
        _step("lower-pointers", per_thread=host.per_thread),
        # Folding the offsets also finds clamps and the like again, which LLVM lacks.
        clean_up,
        lower_math,
        # Last, since any cleaning up would remove the block arguments that it adds.
        _step("lcssa"),
    ]


def in_ssa(entry: EntryPoint, host: Host) -> Shader:
    """A copy after the first steps alone, which shows a host the images and ports that it uses."""
    shader = clone_entry_point(entry)
    Pipeline(_into_ssa(host)).run(shader)
    return shader


def lower(entry: EntryPoint, host: Host) -> Function:
    """The shader of the entry point stays as it is."""
    shader = clone_entry_point(entry)
    Pipeline(steps(host)).run(shader)
    return shader.entry_points[0].function
