"""Frees a shader at once, by cutting the links that make its code one large cycle.

The cycle collector would get there too, but it takes three walks to find out what we know.
"""

from __future__ import annotations

from shadir.ir.control import Construct, Join
from shadir.ir.instructions import DETACHED, Block
from shadir.ir.shader import Shader


def dispose(shader: Shader) -> None:
    """The shader is of no further use after this."""
    for variable in shader.variables:
        variable.forget_users()
    for function in shader.functions:
        for value in [function, *function.params, *function.locals]:
            value.forget_users()
        _dispose_block(function.body)
        function.analyses.clear()
    shader.functions.clear()
    shader.entry_points.clear()


def _dispose_block(block: Block) -> None:
    if block.entry is not None:
        _dispose_join(block.entry)
    instr = block.first
    block.first = block.last = None
    block.parent = block.body_of = block.entry = None
    while instr is not None:
        following = instr.next
        instr.prev = instr.next = None
        instr.block = DETACHED
        instr.forget_users()
        instr.operands.clear()
        if isinstance(instr, Construct):
            _dispose_join(instr.merge)
            for inner in instr.blocks:
                _dispose_block(inner)
        instr = following


def _dispose_join(join: Join) -> None:
    for param in join.params:
        param.forget_users()
    join.exits.clear()
    join.release()
