"""Compiles a shader in Shadertoy's form to a fragment shader for Vulkan."""

from __future__ import annotations

import re
from collections.abc import Callable
from copy import copy
from typing import Final

from shadir.errors import InputError, UsageError
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.debug import is_debug_set
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Constant, Variable
from shadir.sources import glslang, languages
from shadir.sources.options import SourceOptions
from shadir.sources.shadertoy import webgl
from shadir.sources.shadertoy.preamble import BLOCK, CHANNELS, PREFIX, preamble

# Only a glslang that records each declaration where it stands records this unused one.
_PROBE: Final = f"{PREFIX}probe"
_FOR_DECLARATIONS: Final = (f"-Pvoid {_PROBE}s() {{ float {_PROBE}; }}", "--keep-uncalled")
_LINE_OF_MEMBER: Final = 3
_LINE_OF_VARIABLE: Final = 3
# After a syntax error, glslang also misses the body of the function that we call.
_ECHO: Final = re.compile(r"\n.*No function definition.*\n\s*mainImage\(.*")
_MISMATCH: Final = re.compile(r"'tex\w+' : no matching overloaded function")


def compile_shadertoy(
    content: bytes,
    path: str,
    options: SourceOptions,
    warn: Callable[[str], object],
    root: str,
    read: list[str] | None,
) -> bytes:
    """As `compilers.compile_source`, for a file that holds `content`."""
    if options.stage_of(path) not in (None, "frag") or options.target_for("frag")[:6] == "opengl":
        raise UsageError("a shader in Shadertoy's form becomes a fragment shader for Vulkan")
    options = copy(options)
    lines = preamble(languages.code_of(content), options.defines, not options.for_functions)
    options.stage = "frag"
    options.own_flags = [
        *options.own_flags,
        *(f"-P{line}" for line in lines),
        *(*glslang.LATEST_GLSL, *glslang.OPENGL_HABITS),
        *("--set-default-uniform-block", BLOCK, "0", str(len(CHANNELS))),
    ]
    try:
        module = glslang.compile_shader(path, languages.GLSL, options, warn, root, read)
    except InputError as error:
        message = _ECHO.sub("", str(error)) if "compilation errors" in str(error) else str(error)
        if _MISMATCH.search(message):
            message += (
                "\n  if a channel is not 2D, say so as with -D SHADERTOY_CHANNEL0=samplerCube"
            )
        error.args = (message,)
        raise

    def find_declarations() -> webgl.Declarations:
        options.debug_info, options.own_flags = True, [*options.own_flags, *_FOR_DECLARATIONS]
        twin = glslang.compile_shader(path, languages.GLSL, options, lambda line: None, root, None)
        found = _declarations(shader, read_spirv(twin))
        if found is None:
            warn("with this glslang, a variable declared in a loop is zero only in the first trip")
        return found or {}

    with compiling():
        shader = read_spirv(module)
        webgl.zero_variables(shader, find_declarations)
        webgl.expand_smoothstep(shader)
        webgl.guard_fetches(shader)
        _forget_own_lines(shader)
        return write_spirv(shader)


def _declarations(shader: Shader, twin: Shader) -> webgl.Declarations | None:
    """Carry the places of `DebugDeclare` over from a compile with debug information."""
    if not any(local.name == _PROBE for each in twin.functions for local in each.locals):
        return None
    twins, found = {function.name: function for function in twin.functions}, {}
    for function in shader.functions:
        ours, theirs = _without_derefs(function), _without_derefs(twins[function.name])
        if [instr.op for instr in ours] != [instr.op for instr in theirs]:
            return None
        pairs = list(zip(ours, theirs, strict=True))
        variables = {
            b.operands[0]: a.operands[0]
            for instr, other in pairs
            for a, b in zip(instr.operands, other.operands, strict=True)
            if a.op is ops.DEREF_VAR
        }
        for instr, other in pairs:
            for note in other.notes or ():
                described, subject = note.operands[:2]
                if isinstance(variable := variables.get(subject), Variable):
                    line = described.operands[_LINE_OF_VARIABLE]
                    assert isinstance(line, Constant)
                    found[variable] = instr, line.bits
    return found


def _without_derefs(function: Function) -> list[Instr]:
    """The derefs of variables stand in the order of declaration, or else in that of first use."""
    return [instr for instr in function.instructions() if instr.op is not ops.DEREF_VAR]


def _forget_own_lines(shader: Shader) -> None:
    """glslang takes the lines of the preamble for the file's. `main` also initialises globals."""
    for function in shader.functions:
        if function.name.startswith(PREFIX):
            for instr in [*function.instructions(), *function.users()]:
                instr.loc = None
            function.loc = None
    main = shader.entry_points[0].function
    main.loc = main.body.terminator.loc = None
    for each in shader.debug:
        # A validator would look for the column of one of our uniforms in the file's first line.
        if is_debug_set(each.op.extended_set) and each.op.opcode == spv.DebugInfo.DebugTypeMember:
            line, column = each.operands[_LINE_OF_MEMBER : _LINE_OF_MEMBER + 2]
            if line is shader.constants.integer(line.type, 1):
                each.operands[_LINE_OF_MEMBER + 1] = shader.constants.integer(column.type, 0)
