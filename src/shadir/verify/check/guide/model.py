"""The surrogate model: runs the part of a shader that steers it, for many candidates at once.

A lane is one sample invocation of one candidate. Specialisation constants and uniforms differ from
lane to lane like any other value. Textures, float data and what other invocations compute are not
known, and a branch on them goes both ways.

No loop is iterated. Its first iteration gives the step of each variable and so the trip count; each
sample then looks at one iteration. So the model's time does not depend on the inputs that it tries.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Final, NamedTuple

import numpy as np

from shadir.analysis.interface import Interface
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.control import Construct, Exit, If, Join, Loop, Switch
from shadir.ir.derefs import pointer_type, variable_of
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value, Variable
from shadir.run.inputs import Array
from shadir.run.interpreter.lanes import Lanes, some
from shadir.run.layout import layouts_of
from shadir.verify.check.cells import callee_of, is_pointer, written_by
from shadir.verify.check.guide import trips
from shadir.verify.check.guide.contents import BufferContents
from shadir.verify.check.guide.forecast import (
    LANES,
    Aim,
    Forecast,
    by_candidate,
    in_any_sample,
    is_reinterpretation,
)
from shadir.verify.check.guide.launch import Operations, SampleLaunch, is_modelled
from shadir.verify.check.guide.memory import ModelMemory, ModelPointer, Store, rearranged
from shadir.verify.check.guide.population import SIZE, Population
from shadir.verify.check.slicing import DependenceGraph

_MAX_WORK: Final = 60_000
_STEPS_PER_ELEMENT: Final = 8
_GUESSED_TRIPS: Final = 4
_MAX_TRIPS: Final = 1 << 20
_EVERY_OTHER_SAMPLE: Final = np.arange(LANES) // SIZE % 2 == 0
_UNSET: Final = object()


class TooLargeError(Exception):
    """The model of this shader would cost more than it saves."""


class _State(NamedTuple):
    mask: Array
    store: Store


class SurrogateModel:
    """What all forecasts for an entry point share."""

    def __init__(self, interface: Interface, graph: DependenceGraph) -> None:
        self.interface = interface
        self.operations = Operations(layouts_of(interface))
        self.contents = {
            each.key: BufferContents(each, self.operations.layouts)
            for each in reversed(interface.resources)
            if each.used and each.is_block
        }
        self.effects = {each for each in graph.effects if each.op is not ops.CONTROL_BARRIER}
        integers = [
            instr
            for instr in graph.live
            if instr.type.scalar_kind in (types.INT_KIND, types.BOOL_KIND)
            or is_reinterpretation(instr)
        ]
        reachable = set(graph.reachable)
        self._needed = graph.slice([*graph.branches, *integers], reachable)
        targets = [each for effect in self.effects for each in written_by(effect)]
        self.strides = {
            each
            for each in graph.slice(
                [each for each in targets if isinstance(each, Instr)], reachable
            )
            if each.op is ops.IMUL and all(operand.tracked for operand in each.operands)
        }
        # Most of unoptimised code: the accesses to a whole local scalar or vector, and their keys.
        self.plain_accesses = {
            instr: (variable_of(instr.operands[0]), ())
            for instr in graph.reachable
            if _is_plain_access(instr)
        }
        self._code: dict[Block, tuple[list[Instr], int]] = {}
        self._tests: dict[Loop, trips.LoopTest] = {}
        variables = [*interface.variables, *(v for f in interface.functions for v in f.locals)]
        held = [each.data_type for each in variables] + [each.type for each in graph.live]
        self.sized_types = list(dict.fromkeys(held))

    def forecast(self, population: Population, rng: np.random.Generator) -> Forecast:
        with np.errstate(all="ignore"):
            return _Walk(self, population, rng).forecast

    def code(self, block: Block) -> tuple[list[Instr], int]:
        """The instructions that matter to the model, and the steps that the interpreter takes."""
        if block not in self._code:
            every = [each for each in block.instructions() if each.op is not ops.DEREF_VAR]
            self._code[block] = [each for each in every if self._matters(each)], len(every) + 1
        return self._code[block]

    def _matters(self, instr: Instr) -> bool:
        if instr in self._needed or instr.op.is_deref:
            return True
        if instr.op is ops.LOAD or instr.op is ops.STORE:
            return instr.operands[0].op is not ops.DEREF_VAR or instr in self.effects
        return not instr.op.removable and not instr.op.is_non_semantic

    def is_needed(self, instr: Instr) -> bool:
        return instr in self._needed

    def test_of(self, loop: Loop) -> trips.LoopTest:
        if loop not in self._tests:
            self._tests[loop] = trips.LoopTest(loop)
        return self._tests[loop]


class _Walk:
    def __init__(
        self, model: SurrogateModel, population: Population, rng: np.random.Generator
    ) -> None:
        self._model, interface = model, model.interface
        self.forecast = Forecast()
        self._launch = SampleLaunch(interface, model.operations, population, self.forecast, rng)
        self._launch.require_sizes(model.sized_types)
        self._memory = ModelMemory(
            interface, model.operations.layouts, model.contents, self._launch, self.forecast
        )
        self._values: dict[Value, Any] = {}
        # The states that wait at a join or at the end of a function, with the values they pass.
        self._arrivals: dict[Join | Function, list[tuple[_State, list[Any]]]] = defaultdict(list)
        # False while a loop is only being measured.
        self._records = True
        # How often each candidate runs the current block.
        self._repeats = np.ones(SIZE)
        self._block(interface.entry.function.body, _State(np.ones(LANES, bool), {}))

    def _get(self, value: Value) -> Any:
        found = self._values.get(value, _UNSET)
        if found is _UNSET:
            if value.op is ops.DEREF_VAR and isinstance(variable := value.operands[0], Variable):
                found = ModelPointer(variable)
            else:
                found = None if value.tracked else self._launch.constant(value)
            self._values[value] = found
        return found

    def _block(self, block: Block, start: _State, until: Instr | None = None) -> _State | None:
        """Run to the end, or through `until`, and then give the state of the lanes that go on."""
        code, steps = self._model.code(block)
        forecast, plain = self.forecast, self._model.plain_accesses
        forecast.work += len(code)
        if forecast.work > _MAX_WORK:
            raise TooLargeError
        state: _State | None = start
        for instr in code:
            if state is None:
                break
            if (key := plain.get(instr)) is not None:
                if instr.op is ops.LOAD:
                    self._values[instr] = state.store.get(key)
                else:
                    state.store[key] = self._get(instr.operands[1])
            elif isinstance(instr, Exit):
                state = self._exit(instr, state)
            elif isinstance(instr, Construct):
                state = self._construct(instr, state)
            elif instr.op is ops.RETURN:
                self._arrive(block.function, state, instr.operands)
            elif callee := callee_of(instr):
                state = self._call(instr, callee, state)
            else:
                self._instruction(instr, state)
            if instr is until:
                return state
        if self._records:
            # What follows a conditional exit runs only in the lanes that stay.
            mask = (state or start).mask
            forecast.steps += steps * self._repeats * in_any_sample(start.mask)
            if state is not None:
                forecast.meet(block, Aim.RUNS, mask)
        return None

    def _instruction(self, instr: Instr, state: _State) -> None:
        op, mask = instr.op, state.mask if self._records else None
        operands = [self._get(each) for each in instr.operands]
        result: object = None
        if mask is not None and instr in self._model.effects:
            self.forecast.has_effect |= in_any_sample(mask)
        if op.pure and not op.is_deref:
            handler = self._model.operations.handler(instr) if None not in operands else None
            if handler is not None:
                result = self._computed(instr, operands, handler(*operands), mask)
            else:
                result = rearranged(instr, operands)
        elif not operands or not isinstance(pointer := operands[0], ModelPointer):
            self._unknown(instr, operands, state)
        elif op is ops.DEREF_MEMBER:
            result = self._memory.member(
                pointer_type(instr.operands[0]).pointee, instr.literals[0], pointer
            )
        elif op is ops.DEREF_ELEMENT:
            result = self._memory.element(instr, pointer, operands[1], mask)
        elif op is ops.LOAD or op is ops.STORE:
            result = self._access(instr, pointer, operands, state)
        elif not op.is_deref:
            self._unknown(instr, operands, state)
        self._values[instr] = result

    def _computed(
        self, instr: Instr, operands: list[Lanes], result: Lanes, mask: Array | None
    ) -> Lanes:
        if mask is not None:
            self.forecast.profile(instr, operands, result, mask)
            if instr in self._model.strides:
                self.forecast.note_stride(instr, operands, mask)
            if result.undef is not None:
                self.forecast.fault(instr, mask & result.undef.any(0))
        return result if result.undef is None else Lanes(result.data)

    def _access(
        self, instr: Instr, pointer: ModelPointer, operands: list[Any], state: _State
    ) -> object:
        memory, is_needed = self._memory, self._model.is_needed(instr)
        if self._records:
            memory.touch(pointer, state.mask)
        if instr.op is ops.LOAD:
            return memory.load(instr.type, pointer, state.store) if is_needed else None
        if self._records:
            memory.check_races(instr, pointer, state.mask)
        if is_needed:
            memory.store(instr.operands[1].type, pointer, operands[1], state.store)
        return None

    def _unknown(self, instr: Instr, operands: list[Any], state: _State) -> None:
        for pointer in written_by(instr):
            if isinstance(found := self._get(pointer), ModelPointer):
                self._memory.store(pointer_type(pointer).pointee, found, None, state.store)
        if not self._records:
            return
        for operand, found in zip(instr.operands, operands, strict=True):
            if is_pointer(operand) and isinstance(found, ModelPointer):
                self._memory.touch(found, state.mask, is_whole=instr.op.signature is not None)
                self._charge_elements(instr, _STEPS_PER_ELEMENT, state.mask)
            elif isinstance(operand, Function) and not operand.is_imported:
                self._charge_elements(instr, self._model.code(operand.body)[1], state.mask)

    def _charge_elements(self, instr: Instr, steps: int, mask: Array) -> None:
        """The interpreter loads a matrix, or calls a function on it, an element at a time."""
        if instr.type.kind == types.OPAQUE_KIND:
            elements = np.broadcast_to(self._launch.matrix_length(instr.type), LANES)[:SIZE]
            self.forecast.steps += elements * steps * self._repeats * in_any_sample(mask)

    def _call(self, call: Instr, callee: Function, state: _State) -> _State | None:
        self._values.update(zip(callee.params, map(self._get, call.operands[1:]), strict=True))
        self._block(callee.body, state)
        after = self._join(callee, [call] if call.type is not types.VOID else [])
        if after is not None:
            for variable in callee.locals:
                after.store.pop((variable, ()), None)
        return after

    def _arrive(self, place: Join | Function, state: _State, arguments: list[Value]) -> None:
        self._arrivals[place].append((state, [self._get(each) for each in arguments]))

    def _join(self, place: Join | Function, params: list[Any]) -> _State | None:
        arrivals = self._arrivals.pop(place, [])
        if not arrivals:
            return None
        (mask, store), values = arrivals[0]
        for other, arguments in arrivals[1:]:
            takes = other.mask & (~mask | _EVERY_OTHER_SAMPLE)
            for key, value in other.store.items():
                if (mine := store.get(key, _UNSET)) is not value:
                    store[key] = _merged(takes, value, mine)
            values = [_merged(takes, *pair) for pair in zip(arguments, values, strict=True)]
            mask = mask | other.mask
            self.forecast.work += len(store) // 32
        for param, value in zip(params, values, strict=True):
            self._values[param] = None if value is _UNSET else value
        return _State(mask, store)

    def _split(self, condition: Value, state: _State) -> list[_State | None]:
        """The states in which it is true and false."""
        test = self._get(condition)
        mask, store = state
        masks = (mask, mask) if test is None else (mask & test.data[0], mask & ~test.data[0])
        if not some(masks[0]) or not some(masks[1]):
            return [state if some(each) else None for each in masks]
        return [_State(masks[0], store), _State(masks[1], store.copy())]

    def _exit(self, exit: Exit, state: _State) -> _State | None:
        if exit.op is ops.EXIT:
            self._arrive(exit.target, state, exit.args)
            return state
        taken, stays = self._split(exit.condition, state)[:: 1 if exit.when else -1]
        if taken is not None:
            self._arrive(exit.target, taken, exit.args)
        return stays

    def _construct(self, construct: Construct, state: _State) -> _State | None:
        if isinstance(construct, If):
            for block, arm in zip(
                construct.blocks, self._split(construct.condition, state), strict=True
            ):
                if arm is not None:
                    self._block(block, arm)
        elif isinstance(construct, Switch):
            self._switch(construct, state)
        elif isinstance(construct, Loop):
            self._loop(construct, state)
        return self._join(construct.merge, construct.merge.params)

    def _switch(self, switch: Switch, state: _State) -> None:
        selector = self._get(switch.selector)
        named = [value for case in switch.cases for value in case.values]
        for case in switch.cases:
            mask = state.mask
            if selector is not None:
                value = selector.data[0]
                mask = np.isin(value, np.array(case.values, value.dtype))
                if case.is_default:
                    mask |= ~np.isin(value, np.array(named, value.dtype))
                mask = mask & state.mask
            if some(mask):
                initial = [param.operands[0] for param in case.join.params]
                self._arrive(case.join, _State(mask, state.store.copy()), initial)
            if (entered := self._join(case.join, case.join.params)) is not None:
                self._block(case, entered)

    def _loop(self, loop: Loop, state: _State) -> None:
        test = self._model.test_of(loop)
        state.store.update({each: self._get(each.operands[0]) for each in loop.header.params})
        count, progression = self._measure(loop, test, state)
        mask: Array | None = state.mask
        if self._records or progression is None:
            mask = self._sample(loop, state, count, progression)
        if mask is None or progression is None:
            return
        last = progression.at(np.maximum(count, 1), is_after_first=True)
        stuck: _State | None = _State(mask, last)
        if test.instr is not None:
            stuck = self._iterate(loop, _State(mask, last), test.instr)
        if stuck is not None:
            self._arrivals[loop.merge].append((stuck, [_UNSET] * len(loop.merge.params)))

    def _measure(
        self, loop: Loop, test: trips.LoopTest, state: _State
    ) -> tuple[Array, trips.Progression | None]:
        """How often each lane takes the back edge, and what the variables hold by then."""
        function = loop.block.function
        outer = self._records, self._arrivals.pop(function, [])
        self._records = False
        second = self._iterate(loop, _State(state.mask, state.store.copy()), None)
        count = np.zeros(LANES)
        if second is not None:
            before = self._readings(test)
            if before:
                self._iterate(loop, _State(second.mask, second.store.copy()), test.instr)
            after = self._readings(test) if before else {}
            count = np.full(LANES, np.inf)
            for comparison in before.keys() & after.keys():
                change = trips.first_change(comparison, before[comparison], after[comparison])
                count = np.minimum(count, change)
            if not (after and test.is_only_exit and len(after) == len(test.comparisons)):
                count[np.isinf(count)] = _GUESSED_TRIPS
            count = np.where(second.mask, np.minimum(count, _MAX_TRIPS), 0)
        self._records, self._arrivals[function] = outer
        self._arrivals.pop(loop.merge, None)
        return count, second and trips.Progression(state.store, second.store)

    def _readings(self, test: trips.LoopTest) -> dict[Value, trips.Reading]:
        return {
            each: trips.reading(each, *found)
            for each in test.comparisons
            if None not in (found := [*map(self._get, each.operands), self._get(each)])
        }

    def _sample(
        self, loop: Loop, state: _State, count: Array, progression: trips.Progression | None
    ) -> Array | None:
        """Run one iteration in each lane, and give the lanes that it leaves in the loop."""
        outer, most = self._repeats, by_candidate(count).max(0)
        if progression is not None:
            state = _State(state.mask, progression.at(self._launch.iteration(count), False))
            self.forecast.hopeless |= most >= _MAX_TRIPS
            self.forecast.meet(loop, Aim.REPEATS, count > 1)
        self._repeats = outer * np.maximum(most, 1)
        after = self._iterate(loop, state, None)
        self._repeats = outer
        return after and after.mask

    def _iterate(self, loop: Loop, state: _State, until: Instr | None) -> _State | None:
        """The state at the back edge, or after `until`."""
        self._values.update({each: state.store[each] for each in loop.header.params})
        stopped = self._block(loop.body, state, until)
        rest = self._join(loop.continue_target, loop.continue_target.params)
        if rest is None or (until is not None and until.block is loop.body):
            return stopped
        stopped = self._block(loop.continuing, rest, until)
        again = self._join(loop.header, loop.header.params)
        if again is not None:
            again.store.update({each: self._values[each] for each in loop.header.params})
        return again if until is None else stopped


def _is_plain_access(instr: Instr) -> bool:
    if instr.op not in (ops.LOAD, ops.STORE) or instr.operands[0].op is not ops.DEREF_VAR:
        return False
    type = pointer_type(instr.operands[0])
    return type.mode == spv.StorageClass.Function and is_modelled(type.pointee)


def _merged(takes_new: Array, new: Any, old: Any) -> Any:
    if old is _UNSET or new is _UNSET or new is old:
        return old if new is _UNSET else new
    if isinstance(new, Lanes) and isinstance(old, Lanes):
        return Lanes(np.where(takes_new, new.data, old.data))
    return None
