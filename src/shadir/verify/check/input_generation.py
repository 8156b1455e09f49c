"""Generates the random inputs of one run from an entry point's interface."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Final

import numpy as np

from shadir.analysis.interface import WORKGROUP_MODELS, Interface, spec_constants_of
from shadir.analysis.ports import Port
from shadir.analysis.resources import Resource, shape_of
from shadir.errors import Error
from shadir.grammar import spv
from shadir.ir import decorations, ops, types
from shadir.ir.samplers import Sampler
from shadir.ir.shader import Shader
from shadir.ir.types import ImageType
from shadir.run.inputs import HEAP_SET, Array, Image, Inputs, heap_address
from shadir.run.interpreter.builtins import DERIVED, reads_helper_status
from shadir.run.interpreter.engine import Interpreter
from shadir.run.layout import FLOAT_CODES, host_dtype, layouts_of, size_of, stored_dtype
from shadir.run.narrow_floats import NARROW_BY_CODE
from shadir.verify.check.guide.contents import BufferContents, integers_at
from shadir.verify.check.guide.knobs import KnobKind, Plan
from shadir.verify.check.input_values import NumberGenerator

BuiltIn = spv.BuiltIn
Groups = tuple[int, int, int]

# NumPy takes little longer over this many invocations than over one.
_INVOCATIONS: Final = 128
_ROW: Final = 16  # Pixels or rays across.
_TARGET_BITS: Final = 12  # A large target has 2 ** 12 pixels across.
UNBOUNDED_DESCRIPTORS: Final = 16
_MAX_DESCRIPTORS: Final = 1024
# A longer array of read-only images repeats them, in another order in each run.
_DISTINCT_IMAGES: Final = 5
_MAX_ARRAY_BYTES: Final = 1 << 17
_MAX_WORKGROUP: Final = 2048
_WORKABLE_SIZES: Final = (1, 4, 16, 64)
_MARGIN: Final = 1 << 17
_HEAP_BYTES: Final = 1 << 14
_POINTER_STEP: Final = 256
_HELPER_SHARES: Final = (0, 0.25, 0.5)

_FLOAT: Final = np.dtype(np.float32)
_WORD: Final = np.dtype(np.uint32)


def workable_spec(program: Interpreter, shader: Shader, fixed: dict[int, int]) -> dict[int, int]:
    """The fixed values, and larger ones for the others if their defaults leave something empty."""
    integers = [c for c in spec_constants_of(shader).values() if c.scalar.kind == types.INT_KIND]
    for least in (0, *_WORKABLE_SIZES) if integers else ():
        spec = {each.id: least for each in integers if each.default < least} | fixed
        if is_workable(program, spec):
            return spec
    return fixed


def is_workable(program: Interpreter, spec: dict[int, int]) -> bool:
    try:
        interface = program.interface(spec)
        for variable in interface.variables + [v for f in interface.functions for v in f.locals]:
            shape_of(variable.data_type, interface.layout)
    except Error:
        return False
    return 0 < math.prod(interface.local_size) <= _MAX_WORKGROUP


def generate_spec_constants(interface: Interface, numbers: NumberGenerator) -> dict[int, int]:
    """Other values for most specialisation constants. Integers may be sizes, so 0 is rare."""
    spec = {}
    for number, constant in interface.spec_constants.items():
        value = numbers.draw(host_dtype(constant.scalar), (1,))
        if host_dtype(constant.scalar).kind in "iu" and numbers.rng.random() < 0.5:
            value[value == 0] = 1
        if numbers.rng.random() < 0.85:
            spec[number] = int(value.view(f"u{value.itemsize}")[0])
    return spec


def generate_inputs(
    interface: Interface,
    numbers: NumberGenerator,
    spec: dict[int, int],
    plan: Plan | None = None,
    groups: Groups | None = None,
) -> Inputs:
    with np.errstate(over="ignore"):
        return _InputGenerator(interface, numbers, spec, plan or Plan(), groups).inputs


class _InputGenerator:
    def __init__(
        self,
        interface: Interface,
        numbers: NumberGenerator,
        spec: dict[int, int],
        plan: Plan,
        groups: Groups | None,
    ) -> None:
        self._interface, self._numbers, self._rng = interface, numbers, numbers.rng
        self._has_workgroups = interface.model in WORKGROUP_MODELS
        size = math.prod(interface.local_size)
        self._items = max(2, _INVOCATIONS // size)
        usual = self._items * size
        if groups is None:
            groups = plan.groups() or (
                self._workgroups() if self._has_workgroups else (self._items, 1, 1)
            )
        self._items, self._plan = math.prod(groups), plan
        self._invocations = max(usual, self._items * size)
        self.inputs = Inputs(groups, spec=spec, entry=interface.entry.name)
        self.inputs.subgroup_size = (
            plan.number(KnobKind.SUBGROUP_SIZE) or numbers.dist.subgroup_size
        )
        # Of the variables on one binding, the first fills it as far as it reaches.
        for resource in interface.resources:
            if resource.used:
                self._bind(resource)
        self._alias_buffers()
        for key, port in interface.inputs.items():
            if port.builtin not in DERIVED:
                self.inputs.stage[key] = self._port(port)
        if reads_helper_status(interface):
            share = self._rng.choice(_HELPER_SHARES)
            self.inputs.stage["HelperInvocation"] = self._rng.random(self._items) < share
        if interface.entry.function.shader.addressing_model != spv.AddressingModel.Logical:
            kind = _FLOAT if self._rng.random() < 0.6 else _WORD
            words = numbers.draw(kind, (_HEAP_BYTES // kind.itemsize,))
            self.inputs.buffers[HEAP_SET, 0, 0] = words.view(np.uint8)

    def _workgroups(self) -> Groups:
        """Spread along the axes that the workgroup itself has, or there would be races."""
        _, height, depth = self._interface.local_size
        count = min(self._items, 4)
        if self._numbers.dist.scattered:
            return (count + 1) // 2, 2 if height > 1 else 1, 2
        if self._rng.random() < 0.25:
            return 1, 1, 1
        if height > 1 or self._rng.random() < 0.15:
            return (count + 1) // 2, 2, 2 if depth > 1 else 1
        return (self._items if self._rng.random() < 0.5 else count), 1, 1

    def _bind(self, resource: Resource) -> None:
        count = resource.count or UNBOUNDED_DESCRIPTORS
        slots = [(*resource.key, element) for element in range(min(count, _MAX_DESCRIPTORS))]
        if resource.is_block:
            for slot in slots:
                earlier = self.inputs.buffers.get(slot, np.zeros(0, np.uint8))
                # Another view of a planned buffer would add at most an element.
                if not (len(earlier) and resource.key in self._plan.sizes):
                    data = np.concatenate([earlier, self._block(resource)[len(earlier) :]])
                    self._plan.write_scalars(resource.key, data)
                    self.inputs.buffers[slot] = data
        if resource.image is not None:
            distinct = len(slots) if resource.image.storage else min(len(slots), _DISTINCT_IMAGES)
            images = [self._image(resource.image) for _ in range(distinct)]
            for slot, turn in zip(slots, self._rng.permutation(len(slots)), strict=True):
                self.inputs.images.setdefault(slot, images[turn % distinct])
        if resource.has_sampler:
            self.inputs.samplers |= {slot: self._sampler() for slot in slots}

    def _alias_buffers(self) -> None:
        """In about half of the runs, the storage buffers decorated `Aliased` share memory."""
        slots = [
            (*resource.key, 0)
            for resource in self._interface.resources
            if resource.used and resource.kind == "storage buffer"
            if decorations.has(resource.variable.decorations, spv.Decoration.Aliased)
        ]
        if len(set(slots)) > 1 and self._rng.random() < 0.5:
            longest = max(slots, key=lambda slot: len(self.inputs.buffers[slot]))
            self.inputs.aliases = {slot: longest for slot in slots if slot != longest}

    def _elements(self, resource: Resource) -> int:
        """A runtime array is long enough for most indices, unless its length may bound a loop."""
        if resource.tail is None:
            return 0
        users = [user for root in resource.variable.users() for user in root.users()]
        if any(user.op is ops.ARRAY_LENGTH for user in users) and self._rng.random() < 0.7:
            return int(self._rng.integers(2, 12))
        wanted = 4 * self._invocations + int(self._rng.integers(8))
        stride = max(1, resource.tail[1])
        # The plan knows only of some of the accesses.
        planned = self._plan.sizes.get(resource.key)
        more = (
            0 if planned is None else (planned + min(2 * planned, _MARGIN) + _MARGIN // 8) // stride
        )
        return max(4, min(wanted, _MAX_ARRAY_BYTES // stride)) + more

    def _block(self, resource: Resource) -> Array:
        elements, numbers = self._elements(resource), self._numbers
        is_uniform = resource.kind != "storage buffer"
        if numbers.dist.dispatch_sized and is_uniform and self._has_workgroups:
            numbers = numbers.with_integer(self.inputs.groups[0] * self._interface.local_size[0])
        data = np.zeros(-(-resource.size(elements) // 4) * 4, np.uint8)
        layouts = layouts_of(self._interface)
        offsets, codes = layouts.scalars(resource, elements)
        salt = self._plan.number(KnobKind.SALT, *resource.key)
        for code in sorted(set(layouts.scalars(resource, 1)[1].tolist())):
            starts = offsets[codes == code]
            if code == "P":
                steps = self._rng.integers(_HEAP_BYTES // _POINTER_STEP // 2, size=len(starts))
                values = (heap_address(0) + steps * _POINTER_STEP).astype(np.uint64)
            elif code in NARROW_BY_CODE:
                values = NARROW_BY_CODE[code].encode(numbers.draw(_FLOAT, starts.shape))
            elif salt is not None and code not in FLOAT_CODES:
                values = self._planned_integers(resource, starts, salt).astype(stored_dtype(code))
            else:
                values = numbers.draw(stored_dtype(code), starts.shape)
            data[(starts[:, None] + np.arange(size_of(code))).ravel()] = values.view(np.uint8)
        return data

    def _planned_integers(self, resource: Resource, offsets: Array, salt: int) -> Array:
        contents = BufferContents(resource, layouts_of(self._interface))
        ranges = np.array([self._plan.values.get(knob, 0) for knob in contents.ranges], int)
        return integers_at(offsets, salt, ranges[contents.fields_at(offsets)])

    def _image(self, type: ImageType) -> Image:
        is_float = type.texel.kind == types.FLOAT_KIND
        bits = max(32, type.texel.width)
        dtype = _FLOAT if is_float else np.dtype(f"{'int' if type.texel.signed else 'uint'}{bits}")
        samples = 4 if type.multisampled else 1
        layers, height, width = self._extent(type)
        levels = [self._numbers.draw(dtype, (layers * samples, height, width, 4))]
        has_mips = not type.storage and not type.multisampled and type.dim != spv.Dim.Buffer
        while has_mips and width > 1:
            height, width = max(1, height // 2), width // 2
            layers = max(1, layers // 2) if type.dim == spv.Dim.Dim3D else layers
            levels.append(self._numbers.draw(dtype, (layers, height, width, 4)))
        return Image(levels, samples)

    @cached_property
    def _fetches(self) -> bool:
        return any(instr.op is ops.FETCH for instr in self._interface.instructions())

    def _extent(self, type: ImageType) -> tuple[int, int, int]:
        """An image that may be addressed by texel has one for each invocation."""
        depth, height, width = 4, 8, _ROW
        if self._has_workgroups and (type.storage or self._fetches):
            pairs = zip(self.inputs.groups, self._interface.local_size, strict=True)
            x, y, z = (groups * size for groups, size in pairs)
            depth, height, width = max(depth, z), max(height, y + 2), max(width, x + 2)
        layers = depth if type.arrayed or type.dim == spv.Dim.Dim3D else 1
        if type.dim == spv.Dim.Cube:
            return 6 * layers, height, height
        if type.dim == spv.Dim.Buffer:
            return 1, 1, 4 * self._invocations
        return layers, 1 if type.dim == spv.Dim.Dim1D else height, width

    def _sampler(self) -> Sampler:
        return Sampler(address="repeat" if self._rng.random() < 0.75 else "mirror")

    def _port(self, port: Port) -> Array:
        shape, rng = (self._items, *port.shape), self._rng
        order = np.arange(self._items)
        dtype = host_dtype(port.scalar)
        if port.builtin == BuiltIn.FragCoord:
            quads = order // 4
            x, y = quads % (_ROW // 2) * 2 + order % 2, quads // (_ROW // 2) * 2 + order // 2 % 2
            if self._numbers.dist.scattered:
                steps = np.exp2(rng.uniform(0, _TARGET_BITS - 1, (2, len(order) // 4)))
                x, y = np.array([x, y]) % 2 + 2 * steps.astype(int).repeat(4, 1)
            columns = [x + 0.5, y + 0.5, rng.random(len(order)), rng.uniform(0.5, 2, len(order))]
            return np.stack(columns, 1).astype(dtype)
        if port.builtin == BuiltIn.LaunchIdKHR:
            return np.stack([order % _ROW, order // _ROW, order * 0], 1).astype(dtype)
        if port.builtin == BuiltIn.LaunchSizeKHR:
            return np.tile(np.array([_ROW, self._items // _ROW, 1], dtype), (self._items, 1))
        if port.builtin == BuiltIn.VertexIndex and rng.random() < 0.6:
            return order.astype(dtype)
        if port.builtin == BuiltIn.TessCoord:
            return rng.dirichlet((1, 1, 1), self._items).astype(dtype)
        values = self._numbers.draw(dtype, shape)
        if self._interface.model == spv.ExecutionModel.Fragment:
            return self._in_quads(port, values)
        return values

    def _in_quads(self, port: Port, values: Array) -> Array:
        """Vary a value only slightly across a quad. Some quads keep exactly the value drawn."""
        values = np.repeat(values[::4], 4, axis=0)
        if not port.is_float or decorations.has(port.decorations, spv.Decoration.Flat):
            return values
        quads = (len(values) // 4, *[1] * len(port.shape))
        plain = 0.6 if self._numbers.dist.from_dictionary or self._numbers.dist.edges else 0.0
        slope = np.exp2(self._rng.uniform(-9, -2, quads)) * (self._rng.random(quads) >= plain)
        offsets = np.repeat(slope, 4, axis=0) * self._rng.uniform(0, 1, values.shape)
        varied: Array = np.where(offsets == 0, values, values + offsets.astype(values.dtype))
        return varied
