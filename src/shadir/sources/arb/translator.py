"""From a `ArbProgram` to IR.

A program has no branches, so a register is simply the value last written to it. Results are stored
at the end. That is also where KIL takes effect: a program has no other side effects, and samples
that follow a KIL keep the neighbours that their derivatives need.
"""

from __future__ import annotations

from shadir.ir import flags, ops, types
from shadir.ir.constants import is_known
from shadir.ir.shader import Shader
from shadir.ir.types import I32, VOID
from shadir.ir.values import Value, Variable
from shadir.sources.arb.arithmetic import FRAGMENT_OPCODES, VEC4, VERTEX_OPCODES
from shadir.sources.arb.bindings import WINDOW_SIZE
from shadir.sources.arb.interface import SCALAR_RESULTS, HostInterface
from shadir.sources.arb.program import (
    FOG_EXP2,
    FOG_LINEAR,
    FOG_OPTIONS,
    IDENTITY,
    ORIGIN_UPPER_LEFT,
    PIXEL_CENTER_INTEGER,
    POSITION_INVARIANT,
    AddressRegister,
    ArbProgram,
    Attribute,
    ConstantVector,
    Instruction,
    ParameterArray,
    ProgramParameter,
    Readable,
    Relative,
    ResultRegister,
    Source,
    State,
    Temporary,
    Writable,
)
from shadir.sources.arb.textures import ALL_TARGETS, sample


def translate_program(program: ArbProgram) -> Shader:
    return _Translator(program).translate()


class _Translator:
    def __init__(self, program: ArbProgram) -> None:
        self._program = program
        self._opcodes = VERTEX_OPCODES if program.is_vertex else FRAGMENT_OPCODES
        self._interface = HostInterface(program)
        self._builder, self._v = self._interface.builder, self._interface.vectors
        self._values: dict[Readable | Writable, Value] = {}
        # Where each array that an address indexes lies: from a program parameter on, or in a local.
        self._storage: dict[ParameterArray, ProgramParameter | Variable] = {}
        self._killed: Value | None = None

    def translate(self) -> Shader:
        if POSITION_INVARIANT in self._program.options:
            self._transform_position()
        for instruction in self._program.instructions:
            if _has_effect(instruction):
                self._execute(instruction)
        for register, value in list(self._values.items()):
            if isinstance(register, ResultRegister):
                self._interface.write_result(register.name, self._processed(register.name, value))
        if self._killed is not None:
            self._kill_if(self._killed)
        return self._interface.finish()

    def _execute(self, instruction: Instruction) -> None:
        v, destination = self._v, instruction.destination
        value = self._compute(instruction)
        if instruction.saturates:
            value = v.clamp(value)
        if destination is None:
            self._killed = value if self._killed is None else v.alu(ops.OR, self._killed, value)
            return
        if value.type is types.F32:
            value = v.vec4(value, value, value, value)
        if instruction.mask != IDENTITY:
            swizzle = tuple(n + 4 * (n in instruction.mask) for n in IDENTITY)
            value = v.shuffle(self._read(destination), value, *swizzle)
        self._values[destination] = value

    def _compute(self, instruction: Instruction) -> Value:
        sources = [self._source(source) for source in instruction.sources]
        compute = self._opcodes[instruction.opcode].compute
        if compute is not None:
            return compute(self._v, *sources)
        unit = instruction.texture_unit
        target, texture = ALL_TARGETS[self._program.targets[unit]], self._interface.texture(unit)
        return sample(self._v, instruction.opcode, target, texture, sources[0])

    def _source(self, source: Source) -> Value:
        v, value = self._v, self._read(source.register)
        if len(source.swizzle) == 1:
            value = v.extract(value, source.swizzle[0])
        elif source.swizzle != IDENTITY:
            extra = value if max(source.swizzle) in IDENTITY else self._constant(0, 1, 0, 0)
            value = v.shuffle(value, extra, *source.swizzle)
        if not any(source.negated):
            return value
        negative = v.alu(ops.FNEG, value)
        if all(source.negated):
            return negative
        return v.shuffle(value, negative, *(n + 4 * source.negated[n] for n in IDENTITY))

    def _read(self, register: Readable | Writable) -> Value:
        if isinstance(register, Relative):
            return self._builder.load(self._relative(register))
        if isinstance(register, ConstantVector):
            return self._constant(*register.values)
        if register not in self._values:
            self._values[register] = self._initial(register)
        return self._values[register]

    def _initial(self, register: Writable | Attribute | State | ProgramParameter) -> Value:
        """The specifications leave registers undefined at first, but programs rely on drivers."""
        match register:
            case Temporary():
                return self._constant(0, 0, 0, 0)
            case ResultRegister():
                return self._constant(0, 0, 0, 1)
            case AddressRegister():
                return self._integer(0)
            case Attribute("fragment.position"):
                return self._window_position()
            case Attribute(name):
                return self._interface.attribute(name)
            case State(name):
                return self._interface.state(name)
            case ProgramParameter(bank, index):
                return self._builder.load(self._builder.child(self._interface.bank(bank), index))

    def _relative(self, element: Relative) -> Value:
        """An index out of range is clamped: it may give anything, but may not crash."""
        builder, array = self._builder, element.array
        if array not in self._storage:
            self._storage[array] = _start_of_run(array) or self._copy_to_local(array)
        storage = self._storage[array]
        if isinstance(storage, Variable):
            return builder.element(builder.deref(storage), self._index(element, 0))
        return builder.element(
            self._interface.bank(storage.bank), self._index(element, storage.index)
        )

    def _index(self, element: Relative, first: int) -> Value:
        last = first + len(element.array.entries) - 1
        address = self._read(element.address)
        index = self._v.alu(ops.IADD, address, self._integer(first + element.offset))
        return self._v.alu(ops.SCLAMP, index, self._integer(first), self._integer(last))

    def _copy_to_local(self, array: ParameterArray) -> Variable:
        builder, entries = self._builder, [self._read(entry) for entry in array.entries]
        local = builder.function.add_local(types.array(VEC4, len(entries)), array.name)
        if all(map(is_known, entries)):
            local.initializer = builder.constants.composite(local.data_type, entries)
        else:
            builder.store(builder.deref(local), builder.construct(*entries, type=local.data_type))
        return local

    def _window_position(self) -> Value:
        v, options = self._v, self._program.options
        position = self._interface.attribute("fragment.position")
        if ORIGIN_UPPER_LEFT in options:
            flipped = v.alu(ops.FSUB, self._read(State(WINDOW_SIZE)), position)
            position = v.shuffle(position, flipped, 0, 5, 2, 3)
        if PIXEL_CENTER_INTEGER in options:
            position = v.alu(ops.FSUB, position, self._constant(0.5, 0.5, 0, 0))
        return position

    def _transform_position(self) -> None:
        v, position = self._v, self._read(Attribute("vertex.position"))
        rows = [self._read(State(f"state.matrix.mvp.row[{row}]")) for row in IDENTITY]
        products = [v.dot(row, position) for row in rows]
        for product in products:
            product.flags |= flags.EXACT
        self._values[ResultRegister("result.position")] = v.vec4(*products)

    def _processed(self, name: str, value: Value) -> Value:
        """What OpenGL does to a result once the program has ended."""
        if not name.startswith(("result.color", "result.depth")):
            return value
        value = self._v.clamp(value)
        if name == "result.depth" or self._program.options.isdisjoint(FOG_OPTIONS):
            return value
        v, clear = self._v, self._fog_factor()
        fog = self._read(State("state.fog.color"))
        mixed = v.alu(ops.MIX, fog, value, v.vec4(clear, clear, clear, clear))
        return v.shuffle(mixed, value, 0, 1, 2, 7)

    def _fog_factor(self) -> Value:
        v, options = self._v, self._program.options
        parameters = self._read(State("state.fog.params"))
        distance = v.extract(self._read(Attribute("fragment.fogcoord")), 0)
        if FOG_LINEAR in options:
            to_end = v.alu(ops.FSUB, v.extract(parameters, 2), distance)
            return v.clamp(v.alu(ops.FMUL, to_end, v.extract(parameters, 3)))
        thickness = v.alu(ops.FMUL, v.extract(parameters, 0), distance)
        if FOG_EXP2 in options:
            thickness = v.alu(ops.FMUL, thickness, thickness)
        return v.clamp(v.alu(ops.EXP, v.alu(ops.FNEG, thickness)))

    def _kill_if(self, condition: Value) -> None:
        branch = self._builder.emit_if(condition)
        self._builder.at_end(branch.then).emit(ops.KILL, VOID, [])
        self._builder.at_end(branch.otherwise).exit(branch.merge, [])
        self._builder.move_after(branch)

    def _constant(self, *numbers: float) -> Value:
        return self._v.constants.composite(VEC4, [self._v.number(each) for each in numbers])

    def _integer(self, number: int) -> Value:
        return self._v.constants.integer(I32, number)


def _has_effect(instruction: Instruction) -> bool:
    """Writing only the unused components of a result, such as depth, does not replace it."""
    result = instruction.destination
    if isinstance(result, ResultRegister) and result.name in SCALAR_RESULTS:
        return SCALAR_RESULTS[result.name] in instruction.mask
    return True


def _start_of_run(array: ParameterArray) -> ProgramParameter | None:
    """The first entry, if the array is one run of a bank and so can be indexed where it lies."""
    first = array.entries[0]
    if not isinstance(first, ProgramParameter):
        return None
    run = [ProgramParameter(first.bank, first.index + n) for n in range(len(array.entries))]
    return first if array.entries == run else None
