"""Large constant lowering: move constant arrays into one block that `load_constant` reads.

Its counterpart in NIR is `nir_opt_large_constants`.

A local or private array is constant if all that is ever stored in it, its initialiser included, is
constants at constant indices, and no two of those disagree. Order does not matter: a read ahead of
the store gives an undefined value, for which the constant may stand. Equal arrays share their data.

Arrays smaller than `threshold` bytes stay, and so do those into which a pointer escapes. `wide` is
as for `lower-io`.
"""

from __future__ import annotations

from itertools import chain

from shadir.analysis.accesses import Accesses
from shadir.analysis.dominance import DOMINANCE
from shadir.grammar import spv
from shadir.ir import flags, layouts, ops
from shadir.ir.constants import ConstantPool, is_known
from shadir.ir.derefs import Path
from shadir.ir.edit.memory import TEMPORARY_MODES, constant_path, remove_access
from shadir.ir.layouts import Layout
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend import memory_io, scalar_accesses
from shadir.passes.backend.packer import Packer
from shadir.passes.manager.registry import PASSES

# A constant, and the indices of the part of a variable that it goes to.
Write = tuple[tuple[int, ...], Value]


@PASSES.module_pass(
    "lower-large-constants",
    "Move constant local arrays into one block of data",
    options={"layout": layouts.Natural.name, "threshold": 32, "wide": False},
    keeps=[DOMINANCE],
)
def lower_large_constants(
    shader: Shader, layout: str | Layout, threshold: int, wide: bool = False
) -> bool:
    packer = Packer(layouts.named(layout))
    starts: dict[Value, int] = {}
    found: dict[Variable, int] = {}
    for variable in chain(*scalar_accesses.owned_variables(shader)):
        is_large = _is_large(variable, packer.layout, threshold)
        if is_large and (contents := _contents(variable, shader.constants)) is not None:
            if contents not in starts:
                starts[contents] = packer.place(variable)
                packer.fill(starts[contents], contents)
            found[variable] = starts[contents]
    if not found:
        return False
    block = shader.add_variable(packer.type, spv.StorageClass.Private, "constants")
    # Its loads have no effects, so no pass may turn its initialiser into stores.
    block.initializer, block.flags = packer.contents(shader.constants), flags.PINNED
    for variable, start in found.items():
        for write in Accesses(variable).writes:
            remove_access(write)
        memory_io.Placement(memory_io.CONSTANT, packer.layout, block, start, wide).lower(variable)
    scalar_accesses.remove_variables(shader, list(found), scalar_accesses.owned_variables(shader))
    return True


def _is_large(variable: Variable, layout: Layout, threshold: int) -> bool:
    type = variable.data_type
    if variable.mode not in TEMPORARY_MODES or not isinstance(type, ArrayType):
        return False
    return scalar_accesses.is_fixed(type) and layout.size(type) * layout.unit >= threshold


def _contents(variable: Variable, constants: ConstantPool) -> Value | None:
    accesses = Accesses(variable)
    if not accesses.reads or not accesses.are_ordinary() or not scalar_accesses.can_split(variable):
        return None
    writes: list[Write] = [] if variable.initializer is None else [((), variable.initializer)]
    for write in accesses.writes:
        path = constant_path(variable.data_type, Path(write.operands[0]).steps)
        if write.op is not ops.STORE or path is None:
            return None
        writes.append((path, write.operands[1]))
    if not writes or not all(is_known(value) for _, value in writes):
        return None
    return _merged(variable.data_type, writes, constants)


def _merged(type: Type, writes: list[Write], constants: ConstantPool) -> Value | None:
    """The one constant that all the writes are parts of, if there is one."""
    writes = [write for write in dict.fromkeys(writes) if write[1].op is not ops.UNDEF]
    if not writes:
        return constants.undef(type)
    if len(writes) == 1 and not writes[0][0]:
        return writes[0][1]
    if not 0 < type.length <= scalar_accesses.MAX_LEAVES:
        return None
    by_part: list[list[Write]] = [[] for _ in range(type.length)]
    for path, value in writes:
        if path:
            by_part[path[0]].append((path[1:], value))
        else:
            for index, part in enumerate(by_part):
                part.append(((), constants.element(value, index)))
    parts = [_merged(type.element_type(n), each, constants) for n, each in enumerate(by_part)]
    known = [part for part in parts if part is not None]
    return constants.composite(type, known) if len(known) == len(parts) else None
