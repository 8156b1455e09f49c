"""Reassociation and factoring of float arithmetic: NIR's `nir_opt_reassociate`, and more.

A GPU works on one component at a time, so the grouping of an expression decides its cost:

      func @f(%v: f32x3, %s: f32, %t: f32) -> f32x3 {
    -   %vs = scale %v, %s; %r = scale %vs, %t
    +   %st = fmul %s, %t; %r = scale %v, %st
        return %r
      }

Each tree of arithmetic is read as a sum of products, and is written anew only if that takes fewer
operations, given that a multiplication and an addition fuse.

- Scalars are multiplied before they meet a vector, and leave a `dot`, as does that of `normalize`.
- Constants fold, and a constant that scales a sum goes into its terms.
- Common factors are taken out of a sum, a `mix` or a select.
- Products that have two factors in common share their product.
- Loop-invariant factors and reciprocals are grouped, for `licm` to hoist. With `free_uniforms` so
  are uniform ones, for a preshader.

Positions stay as they are, and so do values whose last bit may matter, half floats, and trees that
another order could take out of the range of a float.
"""

from __future__ import annotations

from typing import Final

from shadir.analysis.dominance import DOMINANCE, UNREACHABLE
from shadir.analysis.uniformity import Uniformity
from shadir.ir import floats
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.control import loops_around
from shadir.ir.instructions import Instr
from shadir.ir.shader import Function, Shader
from shadir.ir.values import Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.values.regrouping.expressions import Product
from shadir.passes.opt.values.regrouping.factoring import cheapest
from shadir.passes.opt.values.regrouping.permissions import Permissions
from shadir.passes.opt.values.regrouping.promising import promising_arithmetic
from shadir.passes.opt.values.regrouping.ranges import may_leave_range
from shadir.passes.opt.values.regrouping.reading import TreeReader
from shadir.passes.opt.values.regrouping.scaled_vectors import gather_scaled_vectors
from shadir.passes.opt.values.regrouping.sharing import with_shared_pairs
from shadir.passes.opt.values.regrouping.writing import TreeWriter, replace_roots

# Less than this is rounding in the sums of costs.
_LEAST_SAVING: Final = 0.01


@PASSES.module_pass(
    "factor-arithmetic",
    "Reassociate and factor float arithmetic, so that it takes fewer scalar operations",
    options={"free_uniforms": False},
    needs=[DOMINANCE],
    keeps=[DOMINANCE],
)
def factor_arithmetic(shader: Shader, free_uniforms: bool) -> bool:
    permissions, changed = Permissions(shader), False
    for function in shader.functions:
        if gather_scaled_vectors(function, permissions):
            permissions.forget()
            changed = True
        changed |= _factor_function(function, permissions, free_uniforms)
    return changed


def _factor_function(function: Function, permissions: Permissions, free_uniforms: bool) -> bool:
    code = function.instructions()
    blocks: dict[int, list[Instr]] = {}
    for instr in promising_arithmetic(code, free_uniforms):
        if _may_rewrite(permissions, instr):
            blocks.setdefault(instr.position, []).append(instr)
    if not blocks:
        return False
    for index, instr in enumerate(code):
        instr.mark = index
    reader = TreeReader(permissions, Uniformity() if free_uniforms else None)
    builder = Builder(function)
    replacements: dict[Instr, Value] = {}
    for arithmetic in reversed(list(blocks.values())):
        for root, tree in reversed(_cheaper_trees(reader, arithmetic)):
            # With no operation left, nothing would flush a denormal.
            if tree.cost or permissions.floats.freedoms(root) & floats.KEEP_DENORMALS:
                writer = TreeWriter(builder, code, root, reader.uses.get(root))
                replacements[root] = writer.write(tree)
    replace_roots(replacements)
    return bool(replacements)


def _may_rewrite(permissions: Permissions, instr: Instr) -> bool:
    if not instr.type.components or not instr.use_count or instr.position == UNREACHABLE:
        return False
    return permissions.may_change_freely(instr)


def _cheaper_trees(reader: TreeReader, arithmetic: list[Instr]) -> list[tuple[Instr, Product]]:
    """The trees of one basic block that have a cheaper form, in the order of their roots."""
    loops = loops_around(arithmetic[0])
    roots, costs, trees = [], [], []
    for root in reversed(arithmetic):
        if root not in reader.taken:
            tree = reader.read(root, loops[0].mark if loops else 0)
            if not reader.is_extreme:
                roots.append(root)
                costs.append(tree.cost + reader.avoidable)
                trees.append(cheapest(tree))
    roots.reverse()
    costs.reverse()
    trees = with_shared_pairs(trees[::-1])
    return [
        (root, trees[index])
        for index, root in enumerate(roots)
        if trees[index].cost < costs[index] - _LEAST_SAVING and not may_leave_range(trees[index])
    ]
