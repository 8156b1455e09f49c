"""Runs a module in the interpreter, and records what a debugger would show of its variables."""

from collections import defaultdict

import numpy as np

import shadir
from shadir.ir import ops
from shadir.ir.derefs import root_of
from shadir.ir.edit.builder import Builder
from shadir.ir.notes import is_declaration, subject_of
from shadir.ir.strings import string_text
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.verify.check.input_generation import generate_inputs
from shadir.verify.check.input_values import Distribution, FuzzDictionary, NumberGenerator

LANES = 8


def name_of(note):
    """The name and line of a note's variable."""
    fields = note.operands[0].operands
    return string_text(fields[0].literals), fields[3].bits


def described(data):
    """For each variable's name, the index paths of the parts that have a value somewhere."""
    found = defaultdict(set)
    for function in shadir.load(data).ir.functions:
        for instr in function.instructions():
            for note in instr.notes or []:
                if subject_of(note).op is not ops.UNDEF:
                    found[name_of(note)[0]].add(tuple(x.bits for x in note.operands[3:]))
    return dict(found)


def wrong_values(source, optimized):
    """The values that the optimised module shows, and that the source's variables never had.

    A variable must also end with its last value, or with none.
    """
    reference, candidate = _Probed(source), _Probed(optimized)
    interface = reference.interpreter.interface()
    rng, dictionary = np.random.default_rng(0), FuzzDictionary(interface)
    numbers = NumberGenerator(rng, Distribution(), dictionary, 0, False)
    inputs = generate_inputs(interface, numbers, {})
    wanted, wrong = reference.run(inputs), {}
    for key, shown in candidate.run(inputs).items():
        had = [value for value in wanted.get(key, []) if value is not None]
        if not had or wanted[key][-1] is None:
            continue
        for value in set(shown) - {None, *had}:
            if not _is_close(value, had).any():
                wrong[key[:2]] = f"shows {value}, and was only {wanted[key]}"
        if shown[-1] is not None and not _is_close(shown[-1], had[-1]):
            wrong.setdefault(key[:2], f"ends as {shown[-1]}, and not {had[-1]}")
    return wrong


def _is_close(value, others):
    return np.isclose(value, others, rtol=1e-3, atol=1e-4, equal_nan=True)


class _Probed:
    """A module with an instruction for each scalar of each note, and of each declared store."""

    def __init__(self, data):
        shader = shadir.load(data).ir
        self.probes, self._last = {}, {}
        for function in shader.functions:
            code, builder = function.instructions(), Builder(function)
            declared = defaultdict(list)
            for instr in code:
                for note in instr.notes or []:
                    subject = subject_of(note)
                    builder.move_before(instr)
                    if not is_declaration(note):
                        self._probe(builder, note, subject)
                    elif subject.type.pointee.plain:
                        declared[subject].append(note)
                        if subject in function.params:
                            self._probe(builder, note, builder.load(subject))
            for instr in code:
                targets = {ops.STORE: instr.operands[:1], ops.CALL: instr.operands[1:]}
                for root in map(root_of, targets.get(instr.op, [])):
                    for note in declared[root.operands[0] if root.op is ops.DEREF_VAR else root]:
                        self._probe(builder.move_after(instr), note, builder.load(root))
        self.interpreter = Interpreter(shader, shader.entry_points[0])

    def _probe(self, builder, note, value, path=()):
        if value.type.length and value.type.leaves <= 64:
            for index in range(value.type.length):
                part = builder.emit(ops.EXTRACT, value.type.element_type(index), [value], (index,))
                self._probe(builder, note, part, (*path, index))
        elif value.type.components == 1:
            path = (*[index.bits for index in note.operands[3:]], *path)
            probe = builder.emit(ops.MOV, value.type, [value])
            self.probes[probe] = name_of(note), path
            if not is_declaration(note):
                # A debugger stops only at code, so it sees the last of the notes there.
                place = builder.cursor, note.operands[0], path
                self.probes.pop(self._last.get(place), None)
                self._last[place] = probe

    def run(self, inputs):
        """For each variable, path and lane, its values in order. None stands for undefined."""
        values = defaultdict(list)

        def observe(block, machine, registers):
            for target, _, _, instr in block.steps:
                if instr in self.probes:
                    result = registers[target].spread(len(machine.mask))
                    for lane in np.flatnonzero(machine.mask[:LANES]):
                        value = None if result.undefined[0, lane] else float(result.data[0, lane])
                        values[(*self.probes[instr], lane)].append(value)

        options = Options(lenient=True, max_steps=20_000, observer=observe)
        assert not self.interpreter.run(inputs, options).lost.any()
        return values
