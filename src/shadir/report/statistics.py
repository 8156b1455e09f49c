"""Static figures of a shader. docs/statistics.md says what each one counts."""

from __future__ import annotations

from collections import Counter
from functools import cache
from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.analysis.estimate import CostEstimate
from shadir.analysis.liveness import peak_live_values
from shadir.analysis.spec_constants import SpecEvaluator
from shadir.formats.text.keywords import implied_target
from shadir.grammar import spv
from shadir.ir import op as traits
from shadir.ir import ops
from shadir.ir.control import Construct, Exit, joins_of
from shadir.ir.instructions import Instr
from shadir.ir.layouts import Declared
from shadir.ir.op import Op
from shadir.ir.shader import Shader
from shadir.ir.values import Value, Variable

# Each instruction is of one class.
CLASSES: Final = (
    *("arithmetic", "composite", "address", "memory", "texture", "control", "phi", "other"),
)
METRICS: Final = (
    "instructions",
    *CLASSES,
    "loops",
    "local_bytes",
    "shared_bytes",
    "peak_live",
    "cost",
    "registers",
)

Figures = dict[str, int]

_COMPOSITE: Final = ops.named(
    "mov relayout construct extract insert shuffle extract_dynamic insert_dynamic"
    " sampled_image image_of"
)
_ADDRESS: Final = ops.named("texel_pointer array_length ptr_to_int int_to_ptr")
_UNMODELLED_TEXTURE: Final = ("OpImageSparse", "OpImageSample", "OpImageBlockMatch", "OpFragment")


def measure(shader: Shader) -> Figures:
    """A number for each of `METRICS`."""
    layout, classes = Declared().with_lengths(SpecEvaluator(shader).length), count_classes(shader)

    def bytes_in(variables: list[Variable], *modes: int) -> int:
        held = [each for each in variables if each.mode in modes and each.use_count]
        return sum(layout.size(each.data_type) for each in held if each.data_type.plain)

    locals = [variable for function in shader.functions for variable in function.locals]
    mode, estimate = spv.StorageClass, CostEstimate(shader)
    return {
        "instructions": classes.total(),
        **{name: classes[name] for name in CLASSES},
        "loops": sum(len(function.instructions_of(ops.LOOP)) for function in shader.functions),
        "local_bytes": bytes_in(locals + shader.variables, mode.Function, mode.Private),
        "shared_bytes": bytes_in(shader.variables, mode.Workgroup),
        "peak_live": _peak_live(shader),
        "cost": round(estimate.overall()),
        "registers": estimate.registers(),
    }


def count_classes(shader: Shader) -> Counter[str]:
    counts: Counter[str] = Counter()
    for function in shader.functions:
        for instr in filter(is_counted, function.instructions()):
            counts[_class_of(instr.op)] += 1
            if isinstance(instr, Construct):
                counts["phi"] += sum(len(join.params) for join in joins_of(instr))
    return counts


def is_counted(instr: Instr) -> bool:
    """Naming a variable is no work, and neither is reaching the end of a block."""
    if isinstance(instr, Exit):
        return instr.op is ops.EXIT_IF or instr.target is not implied_target(instr.block)
    return instr.op is not ops.DEREF_VAR


@cache
def _class_of(op: Op) -> str:
    if op.traits & traits.TEXTURE or op.name.startswith(_UNMODELLED_TEXTURE):
        return "texture"
    if op.traits & (traits.STRUCTURE | traits.TERMINATES) or op is ops.CALL:
        return "control"
    if op.is_deref or op in _ADDRESS:
        return "address"
    if op in _COMPOSITE:
        return "composite"
    if op.removable and not op.traits & traits.READS:
        return "arithmetic"
    is_access = op.traits & (traits.READS | traits.WRITES)
    is_more = op.traits & (traits.UNKNOWN | traits.READS_OTHER_LANES) or op is ops.IS_HELPER
    return "memory" if is_access and not is_more else "other"


def _peak_live(shader: Shader) -> int:
    peaks: dict[Value, int] = {}
    for function in CallGraph(shader).bottom_up:
        peaks[function] = peak_live_values(function, peaks)
    return max(peaks.values(), default=0)
