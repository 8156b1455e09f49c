"""The work behind the pass `legalize`: trace each use of a resource back to its global.

With every call inlined and every static a local, a resource moves only through local variables.
Those that merely copy a global are replaced by it. The rest are accessed one resource at a time,
so that mem2reg promotes them, and folding and unrolling then decide which one reaches each use.

A choice that depends on run-time data stays, for `require-legal` or the writer to refuse.
"""

from __future__ import annotations

from functools import cache
from typing import Final

from shadir.analysis import alias
from shadir.analysis.call_graph import CallGraph
from shadir.grammar import spv
from shadir.ir import decorations, ops
from shadir.ir.control import Construct, Param, joins_of
from shadir.ir.derefs import constant_index, pointer_type, root_of, variable_of
from shadir.ir.edit.control import loops_around
from shadir.ir.edit.memory import TEMPORARY_MODES
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.types import PointerType
from shadir.passes.legalize.constant_offsets import USE_CONSTANT_OFFSETS
from shadir.passes.legalize.flatten_resource_arrays import flatten_resource_arrays
from shadir.passes.legalize.forward_global_copies import (
    FORWARD_GLOBAL_COPIES,
    isolate_pointer_operands,
)
from shadir.passes.legalize.legality import (
    gets_illegal_pointer,
    holds_resource,
    illegal_offset,
    is_from_hlsl,
    passes_resource,
)
from shadir.passes.legalize.resource_phis import RESOLVE_RESOURCE_PHIS
from shadir.passes.legalize.split_resource_aggregates import SPLIT_RESOURCE_AGGREGATES
from shadir.passes.manager.definition import FUNCTION_SCOPE, MODULE_SCOPE, Pass
from shadir.passes.manager.registry import GROUPS, PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Repeat, Step
from shadir.passes.opt.flow.unroll_loops import unroll_loops
from shadir.passes.stages.module_settings import allow_inlining


def make_legal(shader: Shader) -> bool:
    changed = _pipeline().run(shader)
    return (is_from_hlsl(shader) and flatten_resource_arrays(shader)) or changed


def _force_inlining(shader: Shader) -> bool:
    changed = False
    for function in CallGraph(shader).bottom_up:
        if function.use_count and _must_be_inlined(function):
            changed |= allow_inlining(function)
            for param in function.params:
                changed |= _move_qualifiers_to_callers(function, param)
    return changed


def _move_qualifiers_to_callers(function: Function, param: Param) -> bool:
    """A coherent or volatile parameter prevents inlining. Its arguments can say so instead."""
    qualifiers = tuple(each for each in param.decorations if alias.qualifiers_in((each,)))
    if not qualifiers:
        return False
    param.decorations = tuple(each for each in param.decorations if each not in qualifiers)
    for call in function.users():
        argument = root_of(call.operands[param.index + 1])
        owner = variable_of(argument) or argument
        # A local holds a copy of a handle, and there the global's own qualifiers count.
        if isinstance(argument.type, PointerType) and argument.type.mode not in TEMPORARY_MODES:
            missing = [q for q in qualifiers if not decorations.has(owner.decorations, q.kind)]
            owner.decorations += tuple(missing)
    return True


def _must_be_inlined(function: Function) -> bool:
    """Whether it shares resources with its callers, or gets a pointer that no call may pass."""
    shared = [*function.params, *filter(_is_static, function.instructions())]
    if passes_resource(function) or gets_illegal_pointer(function):
        return True
    return any(_points_to_copy(function.shader, each) for each in shared)


def _is_static(instr: Instr) -> bool:
    return instr.op is ops.DEREF_VAR and pointer_type(instr).mode == spv.StorageClass.Private


def _points_to_copy(shader: Shader, value: Instr) -> bool:
    """Whether a value points into a variable of the shader's own that holds a resource."""
    type = value.type
    if not isinstance(type, PointerType) or type.mode not in TEMPORARY_MODES:
        return False
    return holds_resource(shader, type.pointee)


def _unroll_for_choices(function: Function) -> bool:
    """Unroll the loops with a hint and then, as HLSL does, any in which a resource is chosen."""
    code = function.instructions()
    choosers = [each for each in code if _chooses_resource(function.shader, each)]
    if not choosers and not any(map(illegal_offset, code)):
        return False
    if unroll_loops(function, "hinted"):
        return True
    for loop in dict.fromkeys(loop for each in choosers for loop in loops_around(each)):
        if not loop.control:
            without_hint, loop.literals = loop.literals, (spv.LoopControl.Unroll,)
            if unroll_loops(function, "hinted"):
                return True
            loop.literals = without_hint
    return False


def _chooses_resource(shader: Shader, instr: Instr) -> bool:
    if isinstance(instr, Construct):
        params = [param for join in joins_of(instr) for param in join.params]
        return any(holds_resource(shader, param.type) for param in params)
    if instr.op is ops.DEREF_ELEMENT:
        return constant_index(instr) is None and _points_to_copy(shader, instr)
    return instr.op is ops.SELECT and holds_resource(shader, instr.type)


_FORCE_INLINING: Final = Pass("force-inlining", MODULE_SCOPE, _force_inlining, "")
_ISOLATE: Final = Pass("isolate-pointer-operands", FUNCTION_SCOPE, isolate_pointer_operands, "")
_UNROLL: Final = Pass(
    "unroll-for-choices", FUNCTION_SCOPE, _unroll_for_choices, "", follow_up=["dead-cf"]
)


@cache
def _pipeline() -> Pipeline:
    trace = Repeat(
        [
            Repeat([FORWARD_GLOBAL_COPIES]),
            SPLIT_RESOURCE_AGGREGATES,
            PASSES["lower-vars-to-ssa"],
            GROUPS["clean-up"],
            PASSES["propagate-constants"],
            RESOLVE_RESOURCE_PHIS,
            USE_CONSTANT_OFFSETS,
            PASSES["split-struct-vars"],
            Step(PASSES["remove-dead-variables"], modes=TEMPORARY_MODES),
        ]
    )
    return Pipeline(
        [
            PASSES["dead-cf"],
            PASSES["wrap-kills"],
            PASSES["merge-returns"],
            # Inlining can turn a parameter that is handed on into a part of a variable.
            Repeat([_FORCE_INLINING, PASSES["inline-functions"]]),
            PASSES["dead-cf"],
            PASSES["place-interlocks"],
            # First, since a static whose address goes to an atomic cannot become a local.
            _ISOLATE,
            PASSES["lower-global-vars-to-local"],
            Repeat([trace, _UNROLL]),
        ]
    )
