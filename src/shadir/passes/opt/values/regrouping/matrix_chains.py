"""Matrix chain ordering: multiplies matrices and a vector in the order that costs a GPU least.

A product of two 4x4 matrices takes 64 operations, and a driver computes it in every invocation. Two
products with a vector take 32:

      func @f(%a: f32x4x4, %b: f32x4x4, %v: f32x4) -> f32x4 {
    -   %ab = matrix_times_matrix %a, %b; %r = matrix_times_vector %ab, %v
    +   %bv = matrix_times_vector %b, %v; %r = matrix_times_vector %a, %bv
        return %r
      }

The chain may be transposed, may use only some rows and columns, as `mat3(a * b) * n` does, and may
be spelled with `dot`, with multiply-adds or in scalars. Two constant matrices are multiplied first
instead, since their product folds. With `free_uniforms` so are two uniform ones, for a preshader.

A chain that feeds a position is ordered by its expression alone, so that two shaders agree on it.
Any other is reordered only if that saves work, and not if its last bit may matter.
"""

from __future__ import annotations

from typing import Final, TypeAlias

from shadir.analysis.costs import op_cost
from shadir.analysis.dominance import DOMINANCE
from shadir.analysis.uniformity import PER_DRAW, VARYING, Uniformity
from shadir.ir import ops, types
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import is_within, loops_around
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.regrouping.cells import (
    Cell,
    CellTracer,
    build_matrix,
    build_product,
    build_vector,
    transposed,
)
from shadir.passes.opt.values.regrouping.chains import (
    MOVES,
    PRODUCTS,
    Chain,
    chains_at,
    may_end_chain,
)
from shadir.passes.opt.values.regrouping.permissions import Permissions
from shadir.passes.opt.values.regrouping.writing import replace_roots

# Each round moves a vector past one matrix.
_MAX_ROUNDS: Final = 8
# So many instructions are looked through to see whether a product has other users.
_MAX_USERS: Final = 64

# A sum of products, whatever its order.
_Key: TypeAlias = frozenset[frozenset[Cell]]


@PASSES.module_pass(
    "matrix-chains",
    "Multiply matrices and vectors in the order that costs least",
    options={"free_uniforms": False},
    keeps=[DOMINANCE],
    follow_up=["simplify"],
)
def order_matrix_chains(shader: Shader, free_uniforms: bool) -> bool:
    permissions, changed = Permissions(shader), False
    for function in shader.functions:
        for _ in range(_MAX_ROUNDS):
            if not _Round(function, permissions, free_uniforms).run():
                break
            permissions.forget()
            changed = True
    return changed


class _Round:
    def __init__(self, function: Function, permissions: Permissions, free_uniforms: bool) -> None:
        self._function = function
        self._permissions = permissions
        self._free_uniforms = free_uniforms
        self._cells = CellTracer(function.shader.constants, permissions)
        self._uniformity = Uniformity()

    def run(self) -> bool:
        code = self._function.instructions()
        roots = [instr for instr in code if may_end_chain(instr, self._free_uniforms)]
        positions: list[Chain] = []
        others: list[Chain] = []
        inside: set[Value] = set()
        for root in reversed(roots):
            chain = None if root in inside else self._misordered(root)
            if chain is None:
                continue
            if self._permissions.feeds_position(root):
                positions.append(chain)
                inside.update(chain.instrs)
            elif not self._permissions.is_sensitive(root) and not _is_hoistable(chain):
                others.append(chain)
                inside.update([x for x in chain.instrs if not self._permissions.feeds_position(x)])
        chosen = positions = _with_sibling_rows(positions)
        if others:
            profit = _Profit(self._cells, code, positions, others)
            chosen = positions + [chain for chain in others if profit.pays(chain)]
        if chosen:
            by_root = {chain.root: chain for chain in chosen}
            writer = _ChainWriter(Builder(self._function))
            replace_roots({root: writer.write(by_root[root]) for root in roots if root in by_root})
        return bool(chosen)

    def _misordered(self, root: Instr) -> Chain | None:
        """A chain whose other grouping would be cheaper, if nothing else used its parts."""
        for chain in chains_at(self._cells, root):
            if all(self._is_free(row) for row in chain.left + chain.middle):
                if not chain.matrices_first and not self._is_free(chain.right):
                    return chain
            elif chain.matrices_first and (len(chain.left) > 1 or self._is_matrix_row(chain)):
                return chain
        return None

    def _is_matrix_row(self, chain: Chain) -> bool:
        """Only uniformity tells a single row from the vector.

        `dot(p + q, n)` reads as a chain too, but to split it would lose digits if the sum cancels.
        """
        row = chain.left[0]
        if sum([cell.equals(1.0) for cell in row]) > 1:
            return False
        return self._level(row) < self._level(chain.right)

    def _is_free(self, cells: list[Cell]) -> bool:
        if self._free_uniforms:
            return self._level(cells) <= PER_DRAW
        return not any(cell.source.tracked for cell in cells)

    def _level(self, cells: list[Cell]) -> int:
        level = max([self._uniformity.level(cell.source) for cell in cells])
        # The levels in between depend on the control flow around an expression.
        return level if level <= PER_DRAW else VARYING


def _with_sibling_rows(chains: list[Chain]) -> list[Chain]:
    """A single row gains only if another shares its new product."""
    rows: dict[_Key, int] = {}
    for chain in chains:
        key = _new_product(chain)
        rows[key] = rows.get(key, 0) + len(chain.left)
    return [each for each in chains if not each.matrices_first or rows[_new_product(each)] > 1]


def _is_hoistable(chain: Chain) -> bool:
    """Whether the product of the matrices is the same in each iteration of a loop around it."""
    loops = loops_around(chain.root)
    if not loops or not chain.matrices_first:
        return False
    for row in chain.left + chain.middle:
        for cell in row:
            if isinstance(cell.source, Instr) and is_within(cell.source, loops[0].body):
                return False
    return True


class _Profit:
    """Weighs the partial products that would go against those that would take their place.

    The chains that share a partial product share its cost.
    """

    def __init__(
        self, cells: CellTracer, code: list[Instr], certain: list[Chain], others: list[Chain]
    ) -> None:
        self._cells = cells
        self._going: set[Value] = set()
        self._is_freed: dict[Value, bool] = {}
        for chain in certain + others:
            self._going.update(chain.instrs)
        self._users: dict[Cell, int] = {}
        self._makers: dict[_Key, int] = {}
        for chain in others:
            key = _new_product(chain)
            self._makers[key] = self._makers.get(key, 0) + 1
            for cell in chain.partial:
                self._users[cell] = self._users.get(cell, 0) + 1
        self._available = {_new_product(chain) for chain in certain}
        for instr in code:
            if instr.op in PRODUCTS:
                total = cells.sum_of(cells.of(instr, 0))
                self._available.add(_key(total.firsts, total.seconds))

    def pays(self, chain: Chain) -> bool:
        before = 0.0
        for cell in chain.partial:
            if self._frees(cell.source):
                total = self._cells.sum_of(cell)
                before += _work([total.firsts], total.seconds) / self._users[cell]
        if not chain.matrices_first:
            before += _work(chain.left, chain.partial)
            return _work_of_folded(chain) < before
        key = _new_product(chain)
        if key in self._available:
            return True
        rows, columns = len(chain.left), len(chain.right)
        before += _work([chain.partial[:columns]] * rows, chain.right)
        after = _work(chain.middle, chain.right) / self._makers[key]
        return after + _work(chain.left, chain.partial[:1] * len(chain.middle)) < before

    def _frees(self, product: Value) -> bool:
        """Whether only chains use a value."""
        known = self._is_freed.get(product)
        if known is None:
            known = self._is_freed[product] = self._has_no_other_user(product)
        return known

    def _has_no_other_user(self, product: Value) -> bool:
        reached = [product]
        for value in reached:
            if len(reached) + value.use_count > _MAX_USERS:
                return False
            for user in value.users():
                if user.op in MOVES:
                    if user not in reached:
                        reached.append(user)
                elif user not in self._going:
                    return False
        return True


def _key(firsts: list[Cell], seconds: list[Cell]) -> _Key:
    return frozenset([frozenset([cell, seconds[index]]) for index, cell in enumerate(firsts)])


def _new_product(chain: Chain) -> _Key:
    """Names `middle * right` by its first component."""
    return _key(chain.middle[0], chain.right)


def _work(rows: list[list[Cell]], vector: list[Cell]) -> float:
    """The cost of a matrix times a vector. A driver leaves out what is zero."""
    count = 0
    for row in rows:
        for index, cell in enumerate(row):
            count += not cell.equals(0.0) and not vector[index].equals(0.0)
    return count * _multiply_add(vector[0])


def _work_of_folded(chain: Chain) -> float:
    """The cost of `left * middle` times the vector, without that of the first product."""
    columns = transposed(chain.middle)
    count = sum([_work([row], column) > 0 for row in chain.left for column in columns])
    return count * _multiply_add(chain.right[0])


def _multiply_add(cell: Cell) -> float:
    scalar = cell.source.type.scalar
    return op_cost(ops.FMA, scalar, scalar)


class _ChainWriter:
    """Writes chains in their other grouping, from first to last."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        # Rows must share their new product at once, or the next round would not see that they do.
        self._products: dict[tuple[object, ...], Value] = {}

    def write(self, chain: Chain) -> Value:
        builder = self._builder.move_to_replace(chain.root)
        if not chain.matrices_first:
            return _with_matrices_first(builder, chain)
        cells = [cell for row in chain.middle for cell in row]
        key = (chain.root.block, chain.root.flags, *cells, len(chain.middle), *chain.right)
        product = self._products.get(key)
        if product is None:
            product = build_product(builder, chain.middle, build_vector(builder, chain.right))
            self._products[key] = product
        return build_product(builder, chain.left, product)


def _with_matrices_first(builder: Builder, chain: Chain) -> Value:
    vector = build_vector(builder, chain.right)
    if len(chain.left) == 1:
        row = build_product(builder, transposed(chain.middle), build_vector(builder, chain.left[0]))
        return builder.emit(ops.DOT, chain.root.type, [row, vector])
    left = build_matrix(builder, transposed(chain.left))
    middle = build_matrix(builder, transposed(chain.middle))
    type = types.matrix(chain.root.type, len(chain.right))
    product = builder.emit(ops.MATRIX_TIMES_MATRIX, type, [left, middle])
    return builder.emit(ops.MATRIX_TIMES_VECTOR, chain.root.type, [product, vector])
