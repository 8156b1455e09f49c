"""Fragment stage lowering: turn a fragment shader into a compute shader.

Each four invocations in a row are a quad. Inputs and outputs become private variables. A new entry
point fills the inputs, from the pixel's place on the screen or from the host's buffers, calls the
old one, and stores the outputs in buffers. In a pass list, it draws over the screen.

A helper invocation runs like any other, but skips its writes to memory, as after NIR's
`nir_lower_helper_writes`. Run `lower-images` and `lower-derivatives` first.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from shadir.analysis.interface import Interface, describe
from shadir.analysis.ports import Port, is_interpolated
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.decorations import NO_DECORATIONS, Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.numbers import Number, constant, numbers_of, value_of
from shadir.ir.instructions import Instr
from shadir.ir.numeric import unsigned
from shadir.ir.op import WRITES
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.types import BOOL, F32, U32, PointerType, Type
from shadir.ir.values import Value, Variable
from shadir.passes.backend.entry_point import only_entry
from shadir.passes.backend.graphics.buffers import ScalarBuffers, free_set, pixel_inputs
from shadir.passes.manager.registry import PASSES
from shadir.passes.opt.memory.fixup_deref_modes import fixup_deref_modes

BuiltIn = spv.BuiltIn
Mode = spv.StorageClass

# The first holds the width and the height, or the number of fragments and 1. After these come the
# inputs that are given, and then the outputs.
SIZE_BINDING, DISCARDED_BINDING, FIRST_PORT_BINDING = range(3)
_DEFAULTS: Final = {BuiltIn.FrontFacing: 1, BuiltIn.SampleMask: 1, BuiltIn.SamplePosition: 0.5}
_VISIBLE: Final = (Mode.StorageBuffer, Mode.Uniform, Mode.PhysicalStorageBuffer)
_SHARED_WITH_COMPUTE: Final = (
    BuiltIn.LocalInvocationIndex,
    BuiltIn.SubgroupSize,
    BuiltIn.SubgroupLocalInvocationId,
    BuiltIn.SubgroupEqMask,
    BuiltIn.SubgroupGeMask,
    BuiltIn.SubgroupGtMask,
    BuiltIn.SubgroupLeMask,
    BuiltIn.SubgroupLtMask,
)
# These matter even to a shader that does not declare them.
ALWAYS_READ: Final = {"HelperInvocation": (BOOL, 1), "FragCoord": (F32, 4)}
SMALLEST_GROUP: Final = 64
# Each fragment has a pixel to itself.
_INTERLOCKS: Final = ("OpBeginInvocationInterlockEXT", "OpEndInvocationInterlockEXT")


@dataclass(frozen=True)
class FragmentInputs:
    """Where a fragment's inputs come from. `set` is that of the buffers, and otherwise unused."""

    set: int
    on_screen: bool = True
    # The keys of the inputs in buffers, and whether each has a row for every fragment.
    given: tuple[tuple[str, bool], ...] = ()
    group_size: int = SMALLEST_GROUP


@PASSES.module_pass(
    "lower-fragment-to-compute",
    "Turn a fragment shader into a compute shader that runs quads",
    follow_up=["inline-functions", "lower-global-vars-to-local", "lower-vars-to-ssa"],
)
def lower_fragment_to_compute(shader: Shader, source: FragmentInputs | None = None) -> bool:
    if only_entry(shader).model != spv.ExecutionModel.Fragment:
        return False
    _FragmentLowering(shader, source).run()
    return True


class _FragmentLowering:
    def __init__(self, shader: Shader, source: FragmentInputs | None) -> None:
        self._shader, self._pixels = shader, pixel_inputs(shader)
        for variable in self._pixels:
            self._make_private(variable)
        interface = self._interface = describe(shader, only_entry(shader))
        source = self._source = source or FragmentInputs(free_set(interface))
        self._buffers = ScalarBuffers(shader, source.set)
        self._inputs = [
            p for p in interface.inputs.values() if p.builtin not in _SHARED_WITH_COMPUTE
        ]
        self._ports = [
            variable
            for variable in interface.variables
            if variable.mode in (Mode.Input, Mode.Output)
            and decorations.number(variable.decorations, spv.Decoration.BuiltIn)
            not in _SHARED_WITH_COMPUTE
        ]
        self._is_helper = shader.add_variable(BOOL, Mode.Private)
        self._is_discarded = shader.add_variable(BOOL, Mode.Private)

    def _make_private(self, variable: Variable) -> None:
        type = variable.data_type
        variable.retype(type, Mode.Private)
        variable.decorations = NO_DECORATIONS
        variable.initializer = variable.initializer or self._shader.constants.null(type)

    def run(self) -> None:
        shader, entry = self._shader, self._shader.entry_points[0]
        for variable in (*self._ports, self._is_helper, self._is_discarded):
            self._make_private(variable)
        for function in shader.functions:
            fixup_deref_modes(function)
            self._lower_helpers(function)
        main = shader.add_function(entry.name)
        size = Decoration(spv.ExecutionMode.LocalSize, (self._source.group_size, 1, 1))
        main.execution_modes = (*entry.function.execution_modes, size)
        entry.function.execution_modes = NO_DECORATIONS
        shader.entry_points = [EntryPoint(spv.ExecutionModel.GLCompute, main, entry.name, [])]
        self._build_main(Builder(main), entry.function)

    def _lower_helpers(self, function: Function) -> None:
        builder = Builder(function)
        for instr in function.instructions():
            op = instr.op
            if op in (ops.KILL, ops.TERMINATE, ops.DEMOTE):
                self._discard(builder.move_before(instr), instr)
            elif op is ops.IS_HELPER:
                instr.replace_with(builder.move_before(instr).load(self._is_helper))
            elif op.name in _INTERLOCKS:
                instr.remove()
            elif op is not ops.CALL and op.traits & WRITES and _writes_visibly(instr):
                self._guard(builder.move_before(instr), instr)

    def _discard(self, builder: Builder, instr: Instr) -> None:
        """In a function that could not be inlined, the callers go on, as a helper."""
        told = [port.variable for port in self._inputs if port.builtin == BuiltIn.HelperInvocation]
        for variable in (self._is_helper, self._is_discarded, *told):
            builder.store(variable, True)
        if instr.op.terminates:
            type = builder.function.type
            builder.return_(None if type is types.VOID else builder.constants.null(type))
        else:
            instr.remove()

    def _guard(self, builder: Builder, write: Instr) -> None:
        branch = builder.emit_if(builder.load(self._is_helper))
        results: list[Value] = [] if write.type is types.VOID else [write]
        zeros: list[Value] = [builder.constants.null(each.type) for each in results]
        builder.at_end(branch.then).exit(branch.merge, zeros)
        if results:
            write.replace_uses(branch.merge.add_param(write.type))
        write.unlink()
        builder.at_end(branch.otherwise).place(write)
        builder.exit(branch.merge, results)

    def _build_main(self, builder: Builder, old_main: Function) -> None:
        ids = builder.built_in("GlobalInvocationId", types.vector(U32, 3))
        lane, strip, _ = numbers_of(builder, ids)
        width, height = (self._buffers.load(SIZE_BINDING, U32, lane.like(n)) for n in (0, 1))
        x, y = (lane >> 2 << 1) + (lane & 1), strip * 2 + (lane >> 1 & 1)
        on_screen = self._source.on_screen
        # A strip of the screen is two rows of pixels, and has whole quads.
        length = (width + 1 >> 1) * 4 if on_screen else width
        is_inside = (x < width) & (y < height) if on_screen else lane < width
        fragment = strip * length + lane
        with builder.if_((lane < length).value):
            known = {"HelperInvocation": [~is_inside]} | self._read_given(fragment)
            if on_screen:
                known = self._on_screen(x, y, width, height) | known
            place = [n.floor().to_signed() for n in known.get("FragCoord", [])[:2]] or [x, y]
            for pixel in self._pixels:
                builder.store(pixel, value_of(pixel.data_type, place))
            builder.store(self._is_helper, known["HelperInvocation"][0].value)
            self._fill_inputs(builder, known)
            builder.call(old_main)
            with builder.if_(is_inside.value):
                self._store_outputs(builder, y * width + x if on_screen else lane)
        builder.return_()

    def _on_screen(
        self, x: Number, y: Number, width: Number, height: Number
    ) -> dict[str, list[Number]]:
        centre = [n.signed.to_float() + 0.5 for n in (x, y)]
        rest = [x.constant(F32, 0), x.constant(F32, 1)]
        across = [centre[0] / width.to_float(), centre[1] / height.to_float(), *rest]
        interpolated = {port.key: across for port in self._inputs if is_interpolated(port)}
        return {"FragCoord": centre + rest} | interpolated

    def _read_given(self, fragment: Number) -> dict[str, list[Number]]:
        known = {}
        for binding, (key, has_rows) in enumerate(self._source.given, FIRST_PORT_BINDING):
            scalar, count = given_form(self._interface, key)
            first = fragment * count if has_rows else fragment.like(0)
            words = [self._buffers.load(binding, _stored(scalar), first + n) for n in range(count)]
            known[key] = [each.differs(0) for each in words] if scalar is BOOL else words
        return known

    def _fill_inputs(self, builder: Builder, known: dict[str, list[Number]]) -> None:
        for port in self._inputs:
            places = self._places(builder, port)
            default, given = _DEFAULTS.get(port.builtin or 0, 0), known.get(port.key, [])
            for n, (place, type) in enumerate(places):
                number = given[n] if n < len(given) else constant(builder, type, default)
                builder.store(place, number.as_value(type))

    def _store_outputs(self, builder: Builder, row: Number) -> None:
        with builder.if_(builder.load(self._is_discarded)):
            self._buffers.store(DISCARDED_BINDING, row, row.constant(unsigned(8), 1))
        first = FIRST_PORT_BINDING + len(self._source.given)
        for binding, port in enumerate(self._interface.outputs.values(), first):
            places = self._places(builder, port)
            for n, (place, _) in enumerate(places):
                (number,) = numbers_of(builder, builder.load(place))
                number = number.to_integer(8) if number.type is BOOL else number
                self._buffers.store(binding, row * len(places) + n, number)

    def _places(self, builder: Builder, port: Port) -> list[tuple[Value, Type]]:
        """A deref for each scalar of a port."""
        every = [*self._scalars(builder, builder.deref(port.variable), port.variable.data_type)]
        return [every[position] for position in port.positions]

    def _scalars(self, builder: Builder, deref: Value, type: Type) -> Iterator[tuple[Value, Type]]:
        if not type.kind & types.COMPOSITE_KINDS:
            yield deref, type
            return
        for n in range(type.length or self._interface.constants.length(type)):
            yield from self._scalars(builder, builder.child(deref, n), type.element_type(n))


def given_form(interface: Interface, key: str) -> tuple[Type, int]:
    """The type and the number of the scalars of an input that the host gives."""
    if key in interface.inputs:
        return interface.inputs[key].scalar, len(interface.inputs[key].positions)
    return ALWAYS_READ[key]


def _stored(scalar: Type) -> Type:
    if scalar.kind == types.FLOAT_KIND:
        return scalar
    return unsigned(8 if scalar is BOOL else scalar.width or 64)


def _writes_visibly(instr: Instr) -> bool:
    pointers = instr.operands[:1] if instr.op in (ops.STORE, ops.COPY) else instr.operands
    return any(
        isinstance(each.type, PointerType) and each.type.mode in _VISIBLE for each in pointers
    )
