"""The keywords of the text form. Stored files use them, so none may ever change."""

from __future__ import annotations

from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, op, ops, types
from shadir.ir.control import CASE, CONTINUE, HEADER, Construct, If, Join, Loop, Switch
from shadir.ir.debug import SHADER_DEBUG_SET
from shadir.ir.instructions import Block
from shadir.ir.op import Op
from shadir.ir.placement import GRAPH_SET
from shadir.ir.types import Type

FORMAT_VERSION: Final = 1

# A name that needs no quotes. It cannot end in `.1`, which tells equal names apart.
PLAIN_NAME: Final = r"[A-Za-z_][A-Za-z0-9_]*+(?:\.[A-Za-z_][A-Za-z0-9_]*+)*+"

SIMPLE_TYPES: Final[dict[str, Type]] = {
    "void": types.VOID,
    "sampler": types.SAMPLER,
    "bool": types.BOOL,
    **{f"i{width}": types.integer(width, True) for width in types.INT_WIDTHS},
    **{f"u{width}": types.integer(width, False) for width in types.INT_WIDTHS},
    **{f"f{width}": types.floating(width) for width in types.FLOAT_WIDTHS},
}

# The words of an image type after its `Dim`. A trait sets one word to one number.
IMAGE_DEFAULTS: Final = (0, 0, 0, 1, spv.ImageFormat.Unknown)
IMAGE_TRAITS: Final = {
    "depth": (1, 1),
    "maybe_depth": (1, 2),
    "arrayed": (2, 1),
    "multisampled": (3, 1),
    "maybe_storage": (4, 0),
    "storage": (4, 2),
    "read_only": (6, 0),
    "write_only": (6, 1),
    "read_write": (6, 2),
}

QUIET_NANS: Final = {16: 0x7E00, 32: 0x7FC0_0000, 64: 0x7FF8 << 48}

FLAGS: Final = {
    "exact": flags.EXACT,
    "invariant": flags.INVARIANT,
    "relaxed": flags.RELAXED,
    "non_uniform": flags.NON_UNIFORM,
    "no_signed_wrap": flags.NO_SIGNED_WRAP,
    "no_unsigned_wrap": flags.NO_UNSIGNED_WRAP,
    "in_bounds": flags.IN_BOUNDS,
    "pinned": flags.PINNED,
}

# What a pass-through op may be known to do.
TRAITS: Final = {
    "reads": op.READS,
    "writes": op.WRITES,
    "orders": op.ORDERS,
    "unknown": op.UNKNOWN,
    "reads_other_lanes": op.READS_OTHER_LANES,
    "guarded": op.NO_SPECULATE,
    "terminates": op.TERMINATES,
    "ends_invocation": op.ENDS_INVOCATION,
    "rounds": op.ROUNDS,
    "texture": op.TEXTURE,
    "atomic": op.ATOMIC,
}

EXIT_WORDS: Final = ("yield", "break", "continue", "repeat", "fallthrough")


class MemberNames:
    """Finds a struct's members by name. Of several with one name, the name means the first."""

    def __init__(self) -> None:
        self._indices: dict[Type, dict[str, int]] = {}

    def index(self, struct: types.StructType, name: str) -> int | None:
        if struct not in self._indices:
            numbered = reversed(list(enumerate(struct.members)))
            self._indices[struct] = {each.name: index for index, each in numbered if each.name}
        return self._indices[struct].get(name)


def extended_sets(debug_set: str) -> dict[str, tuple[str, type]]:
    """The sets whose instructions go by name, as in `glsl.IMix`, given a shader's debug set."""
    is_revision = debug_set.rpartition(".")[0] == SHADER_DEBUG_SET.rpartition(".")[0]
    return {
        "glsl": (op.GLSL_SET, spv.Glsl),
        "opencl": ("OpenCL.std", spv.OpenCl),
        "graph": (GRAPH_SET, spv.Op),
        "debug": (debug_set if is_revision else SHADER_DEBUG_SET, spv.DebugInfo),
    }


def literal_namespace(operation: Op) -> type | None:
    """The enumeration that an op's first literal comes from."""
    if operation.traits & op.TEXTURE:
        return spv.ImageOperands
    if operation in (ops.LOAD, ops.STORE, ops.COPY):
        return spv.MemoryAccess
    return spv.GroupOperation if operation.name.startswith("group_") else None


def control_namespace(construct: Construct) -> type:
    return spv.LoopControl if isinstance(construct, Loop) else spv.SelectionControl


def exit_word(target: Join) -> str:
    if isinstance(target.owner, If):
        return "yield"
    return {HEADER: "repeat", CONTINUE: "continue", CASE: "fallthrough"}.get(target.kind, "break")


def exit_target(word: str, block: Block, place: int) -> Join | None:
    """Where an exit word leads in the construct whose block number `place` this is, if anywhere."""
    owner = block.parent
    if isinstance(owner, Loop):
        joins = {"break": owner.merge, "continue": owner.continue_target, "repeat": owner.header}
        return joins.get(word)
    if isinstance(owner, Switch) and word == "fallthrough":
        return owner.blocks[place + 1].entry if place + 1 < len(owner.blocks) else None
    if owner is not None and word == ("yield" if isinstance(owner, If) else "break"):
        return owner.merge
    return None


def implied_target(block: Block) -> Join | None:
    """Where flow goes from a block with no written terminator; None stands for `return`."""
    owner = block.parent
    if isinstance(owner, Loop):
        return owner.continue_target if block is owner.body else owner.header
    return None if owner is None else owner.merge
