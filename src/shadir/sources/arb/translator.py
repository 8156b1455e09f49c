"""From an `ArbProgram` to IR.

A program has no branches, so a register is simply the value last written to it. Results are stored
at the end. That is also where KIL takes effect: a program has no other side effects, and samples
that follow a KIL keep the neighbours that their derivatives need.
"""

from __future__ import annotations

from shadir.ir import flags, types
from shadir.ir.constants import is_known
from shadir.ir.shader import Shader
from shadir.ir.types import I32
from shadir.ir.values import Value, Variable
from shadir.sources.arb.arithmetic import FRAGMENT_OPCODES, VEC4, VERTEX_OPCODES, vec4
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


class Translator:
    def __init__(self, program: ArbProgram) -> None:
        self._program = program
        self._opcodes = VERTEX_OPCODES if program.is_vertex else FRAGMENT_OPCODES
        self._interface = HostInterface(program)
        self._builder = self._interface.builder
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
            with self._builder.if_(self._killed):
                self._builder.kill()
        return self._interface.finish()

    def _execute(self, instruction: Instruction) -> None:
        b, destination = self._builder, instruction.destination
        value = self._compute(instruction)
        if instruction.saturates:
            value = b.fclamp(value, 0, 1)
        if destination is None:
            self._killed = value if self._killed is None else b.or_(self._killed, value)
            return
        if value.type is types.F32:
            value = vec4(b, value, value, value, value)
        if instruction.mask != IDENTITY:
            swizzle = tuple(n + 4 * (n in instruction.mask) for n in IDENTITY)
            value = b.shuffle(self._read(destination), value, *swizzle)
        self._values[destination] = value

    def _compute(self, instruction: Instruction) -> Value:
        sources = [self._source(source) for source in instruction.sources]
        compute = self._opcodes[instruction.opcode].compute
        if compute is not None:
            return compute(self._builder, *sources)
        unit = instruction.texture_unit
        target, texture = ALL_TARGETS[self._program.targets[unit]], self._interface.texture(unit)
        return sample(self._builder, instruction.opcode, target, texture, sources[0])

    def _source(self, source: Source) -> Value:
        b, value = self._builder, self._read(source.register)
        if len(source.swizzle) == 1:
            value = b.extract(value, source.swizzle[0])
        elif source.swizzle != IDENTITY:
            extra = value if max(source.swizzle) in IDENTITY else b.constant(VEC4, (0, 1, 0, 0))
            value = b.shuffle(value, extra, *source.swizzle)
        if not any(source.negated):
            return value
        negative = b.fneg(value)
        if all(source.negated):
            return negative
        return b.shuffle(value, negative, *(n + 4 * source.negated[n] for n in IDENTITY))

    def _read(self, register: Readable | Writable) -> Value:
        if isinstance(register, Relative):
            return self._builder.load(self._relative(register))
        if isinstance(register, ConstantVector):
            return self._builder.constant(VEC4, register.values)
        if register not in self._values:
            self._values[register] = self._initial(register)
        return self._values[register]

    def _initial(self, register: Writable | Attribute | State | ProgramParameter) -> Value:
        """The specifications leave registers undefined at first, but programs rely on drivers."""
        match register:
            case Temporary():
                return self._builder.constant(VEC4, (0, 0, 0, 0))
            case ResultRegister():
                return self._builder.constant(VEC4, (0, 0, 0, 1))
            case AddressRegister():
                return self._builder.constant(I32, 0)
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
        b, array = self._builder, element.array
        if array not in self._storage:
            self._storage[array] = _start_of_run(array) or self._copy_to_local(array)
        storage = self._storage[array]
        parent: Value
        if isinstance(storage, Variable):
            parent, first = b.deref(storage), 0
        else:
            parent, first = self._interface.bank(storage.bank), storage.index
        index = b.iadd(self._read(element.address), first + element.offset)
        return b.element(parent, b.sclamp(index, first, first + len(array.entries) - 1))

    def _copy_to_local(self, array: ParameterArray) -> Variable:
        builder, entries = self._builder, [self._read(entry) for entry in array.entries]
        local = builder.function.add_local(types.array(VEC4, len(entries)), array.name)
        if all(map(is_known, entries)):
            local.initializer = builder.constants.composite(local.data_type, entries)
        else:
            builder.store(builder.deref(local), builder.construct(*entries, type=local.data_type))
        return local

    def _window_position(self) -> Value:
        b, options = self._builder, self._program.options
        position = self._interface.attribute("fragment.position")
        if ORIGIN_UPPER_LEFT in options:
            flipped = b.fsub(self._read(State(WINDOW_SIZE)), position)
            position = b.shuffle(position, flipped, 0, 5, 2, 3)
        if PIXEL_CENTER_INTEGER in options:
            position = b.fsub(position, (0.5, 0.5, 0, 0))
        return position

    def _transform_position(self) -> None:
        b, position = self._builder, self._read(Attribute("vertex.position"))
        rows = [self._read(State(f"state.matrix.mvp.row[{row}]")) for row in IDENTITY]
        products = [b.dot(row, position) for row in rows]
        for product in products:
            product.flags |= flags.EXACT
        self._values[ResultRegister("result.position")] = vec4(b, *products)

    def _processed(self, name: str, value: Value) -> Value:
        """What OpenGL does to a result once the program has ended."""
        if not name.startswith(("result.color", "result.depth")):
            return value
        value = self._builder.fclamp(value, 0, 1)
        if name == "result.depth" or self._program.options.isdisjoint(FOG_OPTIONS):
            return value
        b, clear = self._builder, self._fog_factor()
        fog = self._read(State("state.fog.color"))
        mixed = b.mix(fog, value, vec4(b, clear, clear, clear, clear))
        return b.shuffle(mixed, value, 0, 1, 2, 7)

    def _fog_factor(self) -> Value:
        b, options = self._builder, self._program.options
        parameters = self._read(State("state.fog.params"))
        distance = b.extract(self._read(Attribute("fragment.fogcoord")), 0)
        if FOG_LINEAR in options:
            to_end = b.fsub(b.extract(parameters, 2), distance)
            return b.fclamp(b.fmul(to_end, b.extract(parameters, 3)), 0, 1)
        thickness = b.fmul(b.extract(parameters, 0), distance)
        if FOG_EXP2 in options:
            thickness = b.fmul(thickness, thickness)
        return b.fclamp(b.exp(b.fneg(thickness)), 0, 1)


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
