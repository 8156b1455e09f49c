"""Debug stripping: LLVM's `strip`. Names, source text, lines and debug instructions go.

Entry points keep their names. Other non-semantic instructions, such as `DebugPrintf`, stay.
"""

from __future__ import annotations

from shadir.ir.instructions import Instr
from shadir.ir.inventory import defined_in
from shadir.ir.shader import Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES


@PASSES.module_pass("strip-debug", "Remove names, source and debug information")
def strip_debug(shader: Shader) -> bool:
    changed = bool(shader.debug or shader.debug_set) or shader.keeps_names
    shader.debug, shader.debug_set = [], ""
    kept = [each for each in shader.declarations if not _describes_graphs(each)]
    changed, shader.declarations = changed or len(kept) < len(shader.declarations), kept
    # Types and declarations may be shared with other shaders, so theirs cannot be wiped.
    shader.keeps_names = False
    values: list[Value] = [*shader.variables, *shader.functions]
    for function in shader.functions:
        function.debug = None
        values.extend(defined_in(function))
    for value in values:
        if isinstance(value, Instr) and value.notes is not None:
            changed, value.notes = True, None
        changed = changed or bool(value.name) or value.loc is not None
        value.name, value.loc = "", None
    return changed


def _describes_graphs(declaration: Value) -> bool:
    return declaration.op.extended_set.startswith("NonSemantic.Graph.DebugInfo.")
