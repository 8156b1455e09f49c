"""LCSSA (loop-closed SSA form), extended to every construct.

Its counterparts are LLVM's `lcssa` and NIR's `nir_convert_to_lcssa`. A value that is used outside
its block gets there as a block argument (phi) of each join on the way:

    loop (%i: u32 = 0) {                  %last: u32 = loop (%i: u32 = 0) {
      break if %done               ->       break %i if %done
      ...                                   ...
    }                                     }
    return %i                             return %last

Under masks, a block may be skipped on the way to code that it dominates, and lanes leave a loop in
different iterations. In this form both are a matter for the joins alone. The deref of a descriptor
is rematerialised at its access instead, so that no block argument hides its variable.
"""

from __future__ import annotations

from shadir.ir import intrinsics, ops
from shadir.ir.control import MERGE, Construct, Join, Loop, Param
from shadir.ir.derefs import Path
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value
from shadir.passes.backend.offsets import flat_index
from shadir.passes.manager.registry import PASSES


@PASSES.function_pass("lcssa", "Pass each value that outlives its block through block arguments")
def lcssa(function: Function) -> bool:
    changed = False
    for instr in function.instructions():
        if instr.op in intrinsics.FORMS and instr.operands[0].op is ops.DEREF_ELEMENT:
            # The descriptor gets one index, even into an array of arrays.
            builder, path = Builder.before(instr), Path(instr.operands[0])
            index = flat_index(path.steps)[0].emit(builder)
            instr.set_operand(0, builder.element(path.root, index))
            changed = True
    return _BlockArguments(function).run() or changed


class _BlockArguments:
    def __init__(self, function: Function) -> None:
        self._function = function
        # Blocks are numbered in program order, so those inside one make a range.
        self._inside: dict[Block, range] = {}
        self._number(function.body, 0)
        self._params: dict[tuple[Join, Value], Param] = {}
        self._users: list[tuple[Instr, Block]] = []

    def _number(self, block: Block, first: int) -> int:
        end = first + 1
        for instr in block.instructions():
            for inner in instr.blocks if isinstance(instr, Construct) else ():
                end = self._number(inner, end)
        self._inside[block] = range(first, end)
        return end

    def run(self) -> bool:
        for instr in self._function.instructions():
            self._users.append((instr, instr.block))
            for block in instr.blocks if isinstance(instr, Construct) else ():
                entered = [] if block.entry is None else block.entry.params
                self._users += [(param, instr.block) for param in entered]
        while self._users:
            user, block = self._users.pop()
            for index, operand in enumerate(user.operands):
                if isinstance(operand, Instr) and operand.block is not block:
                    join = self._join_between(operand, block)
                    if join is not None:
                        user.set_operand(index, self._through(join, operand))
        return bool(self._params)

    def _join_between(self, value: Instr, block: Block) -> Join | None:
        """The last join on the way from a value to a block that lies outside its own."""
        if value.op is ops.DEREF_VAR or (home := _defining_block(value)) is None:
            return None
        place, join = self._inside[block].start, None
        while place not in self._inside[home]:
            construct = home.parent
            assert construct is not None
            if isinstance(construct, Loop) and place in self._inside[construct.continuing]:
                stays = isinstance(value, Param) and value.join is construct.header
                return None if stays else construct.continue_target
            home, join = construct.block, construct.merge
        return join

    def _through(self, join: Join, value: Value) -> Value:
        if (join, value) not in self._params:
            self._params[join, value] = join.add_param(value.type)
            for exit in join.exits:
                exit.add_arg(value)
                self._users.append((exit, exit.block))
        return self._params[join, value]


def _defining_block(value: Instr) -> Block | None:
    if not isinstance(value, Param):
        return value.block
    join = value.join
    if join is None or join.kind == MERGE:
        return None if join is None else join.owner.block
    return next(block for block in join.owner.blocks if block.entry is join)
