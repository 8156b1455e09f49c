"""A program as the parser gives it: checked, and with every name resolved."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Final

POSITION_INVARIANT: Final = "ARB_position_invariant"
FOG_LINEAR: Final = "ARB_fog_linear"
FOG_EXP: Final = "ARB_fog_exp"
FOG_EXP2: Final = "ARB_fog_exp2"
FOG_OPTIONS: Final = (FOG_LINEAR, FOG_EXP, FOG_EXP2)
PRECISION_OPTIONS: Final = ("ARB_precision_hint_fastest", "ARB_precision_hint_nicest")
SHADOW: Final = "ARB_fragment_program_shadow"
DRAW_BUFFERS: Final = "ARB_draw_buffers"
ORIGIN_UPPER_LEFT: Final = "ARB_fragment_coord_origin_upper_left"
PIXEL_CENTER_INTEGER: Final = "ARB_fragment_coord_pixel_center_integer"

VERTEX_OPTIONS: Final = (POSITION_INVARIANT,)
FRAGMENT_OPTIONS: Final = (
    *FOG_OPTIONS,
    *PRECISION_OPTIONS,
    SHADOW,
    DRAW_BUFFERS,
    ORIGIN_UPPER_LEFT,
    PIXEL_CENTER_INTEGER,
)

# A swizzle holds the numbers of components; that of SWZ may also hold these.
ZERO: Final = 4
ONE: Final = 5
IDENTITY: Final = (0, 1, 2, 3)


@dataclass(frozen=True)
class Temporary:
    name: str


@dataclass(frozen=True)
class AddressRegister:
    name: str


@dataclass(frozen=True)
class Attribute:
    """`name`, as that of a result or of state, is the full spelling: `vertex.texcoord[0]`."""

    name: str


@dataclass(frozen=True)
class ResultRegister:
    name: str


@dataclass(frozen=True)
class State:
    name: str


@dataclass(frozen=True)
class ProgramParameter:
    bank: str  # "env" or "local".
    index: int


@dataclass(frozen=True)
class ConstantVector:
    values: tuple[float, ...]


Parameter = State | ProgramParameter | ConstantVector


@dataclass(eq=False)
class ParameterArray:
    name: str
    entries: list[Parameter]


@dataclass(frozen=True)
class Relative:
    """`array[address.x + offset]`."""

    array: ParameterArray
    address: AddressRegister
    offset: int


Readable = Temporary | Attribute | Parameter | Relative
Writable = Temporary | ResultRegister | AddressRegister


@dataclass(frozen=True)
class Source:
    """`swizzle` and `negated` have one entry for a scalar operand, and otherwise four."""

    register: Readable
    swizzle: tuple[int, ...]
    negated: tuple[bool, ...]


@dataclass
class Instruction:
    opcode: str
    saturates: bool
    destination: Writable | None = None
    mask: tuple[int, ...] = IDENTITY
    sources: list[Source] = field(default_factory=list)
    texture_unit: int = 0


@dataclass
class ArbProgram:
    is_vertex: bool
    options: set[str] = field(default_factory=set)
    instructions: list[Instruction] = field(default_factory=list)
    # The target, such as "2D", of each texture unit in use.
    targets: dict[int, str] = field(default_factory=dict)
    # How many parameters of each bank it names, counting from the first.
    bank_sizes: dict[str, int] = field(default_factory=dict)
