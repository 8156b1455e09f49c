"""Computes a sum of products with constant matrices as one chain of multiply-adds.

A driver starts each `m * v` with a plain multiplication, and then adds the results. If the second
product starts from the first, that multiplication and that addition fuse, which saves up to 15% of
a convolution:

      func @f(%u: f32x2, %v: f32x2) -> f32x2 {
        %a = matrix_times_vector f32x2x2 ((1.0, 2.0), (3.0, 4.0)), %u
    -   %b = matrix_times_vector f32x2x2 ((5.0, 6.0), (7.0, 8.0)), %v
    -   %sum = fadd %a, %b
    +   %x = extract %v, 0; %first = scale f32x2 (5.0, 6.0), %x; %part = fadd %a, %first
    +   %y = extract %v, 1; %second = scale f32x2 (7.0, 8.0), %y; %sum = fadd %part, %second
        return %sum
      }

Each step of a chain rounds at the size of all that came before. So a chain takes in four products
at most, and none with a variable matrix, which may hold a large translation.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE
from shadir.ir import ops
from shadir.ir.edit.builder import Builder
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.peephole import remove_with_operands
from shadir.passes.opt.values.regrouping.permissions import Permissions

_LONGEST_CHAIN: Final = 4


@PASSES.module_pass(
    "accumulate-products",
    "Compute a sum of products with constant matrices as one chain of multiply-adds",
    keeps=[DOMINANCE],
)
def accumulate_products(shader: Shader) -> bool:
    permissions, changed = Permissions(shader), False
    for function in shader.functions:
        changed |= _Accumulator(function, permissions).run()
    return changed


class _Accumulator:
    def __init__(self, function: Function, permissions: Permissions) -> None:
        self._function = function
        self._permissions = permissions
        self._builder = Builder(function)
        self._lengths: dict[Value, int] = {}  # How many products each new chain has.

    def run(self) -> bool:
        # Each is judged before any changes, since the slices know nothing of new instructions.
        sums = [each for each in self._function.instructions_of(ops.FADD) if self._may_extend(each)]
        for addition in sums:
            slot = 1 if self._is_addend(addition, addition.operands[1]) else 0
            result = self._extended(addition, addition.operands[1 - slot], addition.operands[slot])
            if result is not None:
                addition.replace_uses(result)
                remove_with_operands(addition)
        return bool(self._lengths)

    def _may_extend(self, addition: Instr) -> bool:
        a, b = addition.operands[0], addition.operands[1]
        if not self._is_addend(addition, a) and not self._is_addend(addition, b):
            return False
        return self._permissions.may_change_freely(addition)

    def _is_addend(self, addition: Instr, value: Value) -> bool:
        if value.op is not ops.MATRIX_TIMES_VECTOR and value.op is not ops.VECTOR_TIMES_MATRIX:
            return False
        matrix = value.operands[0 if value.op is ops.MATRIX_TIMES_VECTOR else 1]
        return matrix.op is ops.CONSTANT and self._is_part(addition, value)

    def _is_part(self, addition: Instr, value: Value) -> bool:
        is_near = isinstance(value, Instr) and value.block is addition.block
        return is_near and value.use_count == 1 and self._permissions.may_join(addition, value)

    def _has_room(self, addition: Instr, value: Value) -> bool:
        if value not in self._lengths:
            return self._is_addend(addition, value)
        return self._lengths[value] < _LONGEST_CHAIN and self._is_part(addition, value)

    def _extended(self, addition: Instr, total: Value, product: Value) -> Value | None:
        """`(rest + chain) + product` becomes `rest + (chain + product)`."""
        builder = self._builder.move_to_replace(addition)
        if self._has_room(addition, total):
            return self._chained(total, product)
        if total.op is ops.FADD and total not in self._lengths and self._is_part(addition, total):
            for slot in (1, 0):
                if self._has_room(addition, total.operands[slot]):
                    chain = self._chained(total.operands[slot], product)
                    return builder.alu(ops.FADD, total.operands[1 - slot], chain)
        return None

    def _chained(self, start: Value, product: Value) -> Value:
        builder, chain = self._builder, start
        vector = product.operands[1 if product.op is ops.MATRIX_TIMES_VECTOR else 0]
        for index in range(vector.type.length):
            column = self._column(product, index)
            weight = builder.emit(ops.EXTRACT, vector.type.scalar, [vector], (index,))
            term = builder.emit(ops.SCALE, product.type, [column, weight])
            chain = builder.alu(ops.FADD, chain, term)
        self._lengths[chain] = self._lengths.get(start, 1) + 1
        return chain

    def _column(self, product: Value, index: int) -> Value:
        """What one component of a product's vector is multiplied by."""
        constants = self._builder.constants
        if product.op is ops.MATRIX_TIMES_VECTOR:
            return constants.element(product.operands[0], index)
        matrix = product.operands[1]
        columns = [constants.element(matrix, each) for each in range(matrix.type.length)]
        return constants.composite(product.type, [constants.element(x, index) for x in columns])
