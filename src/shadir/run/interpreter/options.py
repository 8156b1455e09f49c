"""How the interpreter runs, as opposed to what it runs on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final

from shadir.ir.values import Value
from shadir.run.inputs import Array
from shadir.run.observations import MemoryName

if TYPE_CHECKING:
    from shadir.run.interpreter.probe import Probe


class DefaultLimit(int):
    """A limit that nobody asked for, so that an engine which has none need not refuse it."""


DEFAULT_MAX_STEPS: Final = DefaultLimit(2_000_000)

BlockObserver = Callable[[Any, Any, list[Any]], None]
Perturbation = Callable[[Value, Array], Array]


@dataclass(frozen=True)
class Options:
    # For comparing two shaders. Faults and data races leave results undefined and do not raise,
    # instructions that cannot be executed act as unknown functions, and stray physical addresses
    # wrap into the first block of the heap.
    lenient: bool = False
    # In a lenient run: whether races in a kind of memory spoil nothing, and are only noted among
    # `Observations.hidden_races`.
    overlooks_races: Callable[[MemoryName], bool] | None = None
    # Past the end of a buffer or image, reads give zero and writes are dropped.
    robust: bool = False
    # Instructions that one batch of invocations may take together.
    max_steps: int = DEFAULT_MAX_STEPS
    # Seconds that a whole run may take.
    timeout: float | None = None
    # Another legal schedule: where lanes part, those that take the last arm go first.
    last_arm_first: bool = False
    # Whether a NaN or infinity is undefined where the shader's float rules assume there is none.
    assume_finite: bool = False
    # Maps the result of each instruction that rounds, of shape (scalars, lanes or 1), to another.
    perturb: Perturbation | None = None
    # Whether it also maps the operands of instructions that stand for several steps, like `dot`.
    perturb_terms: bool = False
    # Is shown each block once its steps have run, with the machine and the registers.
    observer: BlockObserver | None = None
    # Is called for each `debugPrintfEXT` with the instruction, the machine and the operands.
    printf: Callable[..., None] | None = None
    # Watches every step.
    probe: Probe | None = None
    # The items to run, if not all. They must not cut a quad, or a subgroup that is used as one.
    items: range | None = None
    # The invocations whose faults are raised, if not all. The others' results become undefined.
    faulting: range | None = None
    # Whether to record a `Trace`. The options after it need one.
    traced: bool = False
    # Whether an undefined operand always spoils a result, as poison does even `false && x`.
    spreads_poison: bool = False
    # Whether the outputs of a demoted invocation stay defined.
    shows_helpers: bool = False
    # To see what depends on them, the results of these instructions are made undefined.
    undefined_results: frozenset[Value] = frozenset()
    # So is one scalar of one coherent load: its place among the events, the invocation, the scalar.
    undefined_load: tuple[int, int, int] | None = None
