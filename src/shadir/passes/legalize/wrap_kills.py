"""Discard wrapping: spirv-opt's `--wrap-opkill`. NIR and LLVM have none.

No instruction that ends the invocation may stand in a loop's continuing block, so a function that
has one cannot be inlined there. In each function that such a block reaches, a discard becomes a
call of a function that only discards, and a return that never runs.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.call_graph import CallGraph
from shadir.ir import ops, types
from shadir.ir.control import in_continuing
from shadir.ir.edit.builder import Builder
from shadir.ir.op import Op
from shadir.ir.shader import Function, Shader
from shadir.passes.manager.registry import PASSES

_DISCARDS: Final = (ops.KILL, ops.TERMINATE)


@PASSES.module_pass(
    "wrap-kills", "Discard through a call in the functions that a continuing block reaches"
)
def wrap_kills(shader: Shader) -> bool:
    called = [
        function
        for function in shader.functions
        if any(in_continuing(call.block) for call in function.users())
    ]
    wrappers: dict[Op, Function] = {}
    changed = False
    for function in CallGraph(shader).reached_from(called):
        if function.body.first is function.body.last:
            continue  # It is such a wrapper already.
        for instr in function.instructions():
            if instr.op in _DISCARDS:
                if instr.op not in wrappers:
                    wrappers[instr.op] = _wrapper(shader, instr.op)
                Builder.before(instr).call(wrappers[instr.op])
            elif instr.op is not ops.UNREACHABLE:
                continue
            result = None if function.type is types.VOID else shader.constants.undef(function.type)
            Builder.before(instr).return_(result)
            changed = True
    return changed


def _wrapper(shader: Shader, op: Op) -> Function:
    function = shader.add_function()
    Builder(function).build(op)
    return function
