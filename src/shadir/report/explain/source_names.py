"""Variables, accesses and the language of a shader, as its source has them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.derefs import Path, constant_index, pointer_type
from shadir.ir.shader import Shader
from shadir.ir.strings import string_text
from shadir.ir.types import StructType
from shadir.ir.values import Constant, Value

# Values of SPIR-V's `SourceLanguage`.
UNKNOWN_LANGUAGE: Final = 0
OPENCL_C: Final = 3
HLSL: Final = 5
SLANG: Final = 11

# Where a `DebugGlobalVariable` has its value, and a `DebugCompilationUnit` its language.
_VALUE: Final = 7
_LANGUAGE: Final = 3
_COMPONENTS: Final = "xyzw"
# An index may be an access too, to any depth.
_LONGEST_INDEX: Final = 40


def constant_name(shader: Shader, constant: Value | None) -> str:
    """Only debug information names a constant."""
    for each in _debug_instructions(shader, spv.DebugInfo.DebugGlobalVariable):
        if len(each.operands) > _VALUE and each.operands[_VALUE] is constant:
            return string_text(each.operands[0].literals)
    return ""


def access_name(deref: Value, name_of: Callable[[Value], str]) -> str:
    """Such as `scene.lights[i].count`, or nothing if none of that has a name."""
    path = Path(deref)
    name = name_of(path.variable or path.root)
    is_named = bool(name)
    for step in path.steps:
        whole, index = pointer_type(step.operands[0]).pointee, constant_index(step)
        if isinstance(whole, StructType):
            member = whole.members[step.literals[0]].name
            name, is_named = f"{name}.{member or index}", is_named or bool(member)
        elif index is None:
            chosen = name_of(step.operands[1]) if step.op is ops.DEREF_ELEMENT else ""
            name += f"[{chosen}]" if 0 < len(chosen) <= _LONGEST_INDEX else "[…]"
        elif whole.kind == types.VECTOR_KIND and 0 <= index < whole.length <= len(_COMPONENTS):
            name += f".{_COMPONENTS[index]}"
        else:
            name += f"[{index}]"
    # The members of a block with no name of its own stand alone.
    return name.removeprefix(".") if is_named else ""


def source_language(shader: Shader) -> int:
    for each in shader.debug:
        if each.op.opcode == spv.Op.Source and not each.op.extended_set:
            return each.literals[0]
    for unit in _debug_instructions(shader, spv.DebugInfo.DebugCompilationUnit):
        if len(unit.operands) > _LANGUAGE:
            language = unit.operands[_LANGUAGE]
            if isinstance(language, Constant):
                return language.bits
    return UNKNOWN_LANGUAGE


def _debug_instructions(shader: Shader, number: int) -> list[Value]:
    return [each for each in shader.debug if each.op.extended_set and each.op.opcode == number]
