"""Makes defined what shaders for WebGL rely on, and SPIR-V leaves undefined."""

from __future__ import annotations

from collections.abc import Callable

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.debug import Location
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.textures import decode
from shadir.ir.values import Variable

# For each local variable of the source, the instruction that follows its declaration, and the
# declaration's line.
Declarations = dict[Variable, tuple[Instr, int]]


def expand_smoothstep(shader: Shader) -> None:
    """With its edges reversed it is undefined, but its formula gives the usual falling step."""
    for function in shader.functions:
        for instr in function.instructions_of(ops.SMOOTHSTEP):
            b, (low, high, x) = Builder.replacing(instr), instr.operands
            t = b.fclamp(b.fdiv(b.fsub(x, low), b.fsub(high, low)), 0.0, 1.0)
            instr.replace_with(b.fmul(b.fmul(t, t), b.fsub(3.0, b.fmul(t, 2.0))))


def guard_fetches(shader: Shader) -> None:
    """In WebGL, `texelFetch` outside the image or its levels gives zero."""
    for instr in [each for each in shader.instructions() if each.op is ops.FETCH]:
        access = decode(instr)
        if access is None or access.lod is None or access.coordinate is None:
            continue
        shader.require(spv.Capability.ImageQuery)
        b, image, at = Builder.replacing(instr), access.handle, access.coordinate
        at = at if access.offset is None else b.iadd(at, access.offset)
        # As unsigned numbers, negative ones are too large.
        has_level = b.ult(access.lod, b.query_levels(image, type=access.lod.type))
        level = b.select(has_level, access.lod, 0)
        fits = b.ult(at, b.query_size_lod(image, level, type=at.type))
        is_inside = b.build(ops.AND, has_level, b.all(fits) if at.type.components > 1 else fits)
        texel = b.fetch(image, b.select(is_inside, at, 0), Lod=level, type=instr.type)
        instr.replace_with(b.select(is_inside, texel, 0))


def zero_variables(shader: Shader, find_declarations: Callable[[], Declarations]) -> None:
    """WebGL starts every variable at zero, each time that its declaration is reached.

    Only in a loop does it matter where that is, and only then is `find_declarations` called.
    """
    for variable in shader.variables:
        if variable.mode == spv.StorageClass.Private and variable.initializer is None:
            variable.initializer = shader.constants.null(variable.data_type)
    unset = [pair for function in shader.functions for pair in _unset_locals(function)]
    declared = find_declarations() if any(_is_in_loop(use) for _, use in unset) else {}
    for variable, use in unset:
        loc = None
        if variable in declared:
            following, line = declared[variable]
            b = Builder.before(following)
            if following.loc is not None and following.loc.file is not None:
                loc = Location(following.loc.file, line, 0, (), ())
        elif use.op is ops.CALL and len(variable.users()) <= 2:
            # glslang's temporary for an `out` argument, which only the copy back reads.
            b = Builder.before(use)
        else:
            b = Builder(use.block.function)
        b.loc = loc
        b.store(variable, shader.constants.null(variable.data_type))


def _unset_locals(function: Function) -> list[tuple[Variable, Instr]]:
    """Those that no store of the whole certainly reaches first, each with its first use."""
    uses: dict[Variable, list[Instr]] = {each: [] for each in function.locals if each.name}
    for instr in function.instructions():
        for operand in instr.operands:
            variable = operand.operands[0] if operand.op is ops.DEREF_VAR else None
            if isinstance(variable, Variable) and variable in uses:
                uses[variable].append(instr)
    return [(variable, each[0]) for variable, each in uses.items() if each and not _is_set(each)]


def _is_set(uses: list[Instr]) -> bool:
    first = uses[0]
    return first.op is ops.STORE and all(first.block in _blocks_around(use) for use in uses)


def _is_in_loop(instr: Instr) -> bool:
    return any(block.parent and block.parent.op is ops.LOOP for block in _blocks_around(instr))


def _blocks_around(instr: Instr) -> list[Block]:
    blocks = [instr.block]
    while (construct := blocks[-1].parent) is not None:
        blocks.append(construct.block)
    return blocks
