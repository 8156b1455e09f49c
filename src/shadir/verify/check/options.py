"""What a user can ask of a check. The commands, manifests and workers all pass this one object."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Final

if TYPE_CHECKING:
    from shadir.run.bindings import Key
    from shadir.run.inputs import Array

MIN_COVERAGE: Final = 80
PROOF_STEPS: Final = 3_000_000


@dataclass(frozen=True)
class FixedInputs:
    """Inputs that every run gets, named as `shadir run` names them. The others are generated."""

    spec: tuple[tuple[int | str, Any], ...] = ()
    uniforms: tuple[tuple[str, Any], ...] = ()
    buffers: tuple[tuple[Key, Array], ...] = ()
    groups: tuple[int, ...] = ()
    # Whether they are for many modules, of which it is enough for one to have each.
    lenient: bool = False


@dataclass(frozen=True)
class CheckOptions:
    # Whether floats must agree bit for bit.
    exact: bool = False
    seed: int = 1
    # The percentage of A's live instructions that must be covered.
    min_coverage: float = MIN_COVERAGE
    fixed: FixedInputs = FixedInputs()
    # Whether status 0 needs a proof, and the most steps that one may take.
    prove: bool = False
    proof_steps: int = PROOF_STEPS

    @property
    def key(self) -> bytes:
        """For caches: options that differ have different keys."""
        return sha256(pickle.dumps(self)).digest()


DEFAULTS: Final = CheckOptions()
