"""A whole random shader: its buffers, its other globals, its functions and its entry point."""

from __future__ import annotations

from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.builder import Builder
from shadir.ir.op import pass_through
from shadir.ir.shader import VERSION_1_3, VERSION_1_4, EntryPoint, Function, Shader
from shadir.ir.types import F32, I32, U32, VOID, Member, StructType, Type
from shadir.ir.values import Declaration, Value, Variable
from shadir.verify.programs import expressions, floats, integers, memory, statements
from shadir.verify.programs.random_source import RandomSource
from shadir.verify.programs.scope import FunctionScope
from shadir.verify.programs.type_pool import TypePool, laid_out_array

Mode = spv.StorageClass
Paths = list[tuple[int, ...]]

LANES = 8
_RESULT_TYPES = (U32, I32, F32)
_RESULT_SLOTS = 32
_ALIASED = Decoration(spv.Decoration.Aliased)
_WIDTH_CAPABILITIES = {8: spv.Capability.Int8, 16: spv.Capability.Int16, 64: spv.Capability.Int64}


def random_shader(rng: RandomSource, size: int = 12) -> Shader:
    """A shader of about `size` statements, to be run as one workgroup or as `LANES` fragments.

    A fragment reads its number from location 0.
    Unless it has `exact_floats`, the floats of its buffers must be multiples of 1/2 from -8 to 8.
    """
    return ProgramGenerator(rng, size).shader


class ProgramGenerator:
    """Each program draws on a few of the ops and statements, so that those few meet often."""

    def __init__(self, rng: RandomSource, size: int) -> None:
        self.rng = rng
        self.pool = TypePool(rng)
        self.shader = shader = self._empty_shader()
        self.is_fragment = rng.chance(15)
        self.lanes = 1 if not self.is_fragment and rng.chance(15) else LANES
        self.arithmetic = rng.several(integers.ARITHMETIC, 3 + rng.below(6))
        self.comparisons = rng.several(integers.COMPARISONS, 4)
        float_ops = floats.ANY_OPS if shader.exact_floats else floats.SMALL_OPS
        self.float_arithmetic = rng.several(float_ops, 5)
        self.statements = rng.several(statements.STATEMENTS, 14)
        rare = [*statements.RARE_STATEMENTS, statements.subgroup]
        self.statements += (
            [statements.discard] if self.is_fragment else rng.several(rare, rng.below(2))
        )
        self.dynamic_percent = rng.pick((0, 40, 100))
        self._parts: dict[Type, dict[Type, Paths]] = {}
        self._slots = dict.fromkeys(_RESULT_TYPES, 0)
        self.main = Function(shader, "main")
        self._variable = Builder(self.main).variable
        self._declare_buffers()
        self._declare_globals()
        self.callees: list[Function] = []
        for _ in range(rng.below(3)):
            self.budget = size // 3
            self.callees.append(self._function())
        self.budget = size - len(self.callees) * (size // 4)
        self._entry_point()

    def parts_of(self, whole: Type) -> dict[Type, Paths]:
        """The paths to the parts of a type, and to itself, by their types without layout."""
        parts = self._parts.get(whole)
        if parts is None:
            parts = self._parts[whole] = {types.without_layout(whole): [()]}
            for index in range(whole.length):
                for type, paths in self.parts_of(whole.element_type(index)).items():
                    parts.setdefault(type, []).extend([(index, *path) for path in paths])
        return parts

    def next_slot(self, type: Type) -> int:
        self._slots[type] += 1
        return (self._slots[type] - 1) % _RESULT_SLOTS

    def _empty_shader(self) -> Shader:
        shader = Shader()
        shader.version = self.rng.pick((VERSION_1_3, VERSION_1_4))
        shader.exact_floats = self.rng.chance(40)
        shader.capabilities = [spv.Capability.Shader, spv.Capability.GroupNonUniformArithmetic]
        shader.capabilities += [_WIDTH_CAPABILITIES[t.width] for t in self.pool.integers[2:]]
        return shader

    def _declare_buffers(self) -> None:
        rng, pool = self.rng, self.pool
        members = [laid_out_array(U32, 4), I32, F32, *rng.several(pool.stored[3:], 2)]
        self.record = pool.struct(members)
        self.inputs = self._buffer("inputs", 0, self.record, NonWritable=True)
        self.writable_buffers = [self._buffer("data", 1, self.record)]
        if rng.chance(30):
            self.writable_buffers.append(self._buffer("alias", 1, self.record))
            for buffer in self.writable_buffers:
                buffer.decorations += (_ALIASED,)
        results = pool.struct([laid_out_array(type, _RESULT_SLOTS) for type in _RESULT_TYPES])
        self._results = self._buffer("results", 2, results)
        self._shared = None
        if not self.is_fragment and rng.chance(15):
            records = types.array(types.without_layout(self.record), self.lanes)
            shared = StructType().define([Member(records)])
            self._shared = self.shader.add_variable(shared, Mode.Workgroup, "shared")
            self.writable_buffers.append(self._shared)
        self.buffers = [self.inputs, *self.writable_buffers]

    def _buffer(self, name: str, binding: int, record: Type, **more: bool) -> Variable:
        block = self.pool.struct([laid_out_array(record, self.lanes)])
        block.decorations = (Decoration(spv.Decoration.Block),)
        mode = Mode.StorageBuffer
        return self._variable(mode, block, name, DescriptorSet=0, Binding=binding, **more)

    def _declare_globals(self) -> None:
        rng, shader = self.rng, self.shader
        outputs = []
        if self.is_fragment:
            self._index = self._variable(Mode.Input, U32, "lane", Location=0, Flat=True)
            # The first is a scalar, so that a lowering for colours finds nothing to change.
            colours = enumerate(self.pool.stored[2:5])
            outputs = [self._variable(Mode.Output, type, Location=n) for n, type in colours]
        else:
            built_in = spv.BuiltIn.LocalInvocationIndex
            self._index = self._variable(Mode.Input, U32, "lane", BuiltIn=built_in)
        private_types = rng.several(self.pool.plain, rng.below(3))
        self._globals = [shader.add_variable(type, Mode.Private) for type in private_types]
        self._globals += outputs
        self.spec_constants: list[Value] = []
        if rng.chance(20):
            constant = Declaration(pass_through(spv.Op.SpecConstant), U32, [], (rng.below(3),))
            constant.decorations = (Decoration(spv.Decoration.SpecId, (0,)),)
            shader.declarations.append(constant)
            self.spec_constants.append(constant)

    def _begin(self, function: Function) -> FunctionScope:
        scope = FunctionScope(self, function, expressions.compute)
        build = scope.build
        if self.lanes > 1:
            scope.lane = scope.keep(build.load(self._index))
            scope.limits[scope.lane] = self.lanes
        results = memory.record(scope, self._results)
        scope.results = {type: build.member(results, n) for n, type in enumerate(_RESULT_TYPES)}
        return scope

    def _function(self) -> Function:
        rng, plain = self.rng, self.pool.plain
        function = self.shader.add_function("", rng.pick(plain) if rng.chance(70) else VOID)
        if rng.chance(15):
            function.control = spv.FunctionControl.DontInline
        scope = self._begin(function)
        scope.roots += self._globals
        aliased = rng.chance(40)
        for type in rng.several([U32, *rng.several(plain, 2)], 1 + rng.below(3)):
            if rng.chance(50):
                scope.roots.append(function.add_param(types.pointer(type, Mode.Function)))
                scope.roots[-1].decorations = (_ALIASED,) if aliased else ()
            else:
                scope.keep(function.add_param(type))
        statements.fill(scope, self.budget)
        if not statements.has_ended(scope):
            statements.leave_function(scope)
        return function

    def _entry_point(self) -> None:
        main, shader = self.main, self.shader
        shader.functions.append(main)
        model = spv.ExecutionModel.GLCompute
        main.execution_modes = (Decoration(spv.ExecutionMode.LocalSize, (self.lanes, 1, 1)),)
        if self.is_fragment:
            model = spv.ExecutionModel.Fragment
            main.execution_modes = (Decoration(spv.ExecutionMode.OriginUpperLeft),)
        ports = [each for each in shader.variables if each.mode in (Mode.Input, Mode.Output)]
        listed = shader.variables if shader.version >= VERSION_1_4 else ports
        shader.entry_points = [EntryPoint(model, main, "main", [*listed])]
        scope = self._begin(main)
        self._initialise(scope)
        for _ in range(1 + self.rng.below(3)):
            scope.roots.append(memory.declare(scope, self.rng.pick(self.pool.plain)))
        statements.fill(scope, self.budget)
        for callee in reversed(self.callees):
            if not callee.use_count and not statements.has_ended(scope):
                statements.call(scope, callee)
                memory.observe_unused(scope, scope.visible[-1:])
        if not statements.has_ended(scope):
            for root in scope.roots:
                if self.rng.chance(60):
                    memory.observe(scope, scope.build.load(root))
            scope.build.return_()

    def _initialise(self, scope: FunctionScope) -> None:
        build = scope.build
        if self._shared is not None:
            self._exchange_shared(scope, self._shared)
        record = memory.record(scope, self.inputs)
        for source in build.child(build.member(record, 0), 0), build.member(record, 1):
            scope.keep(build.load(source))
        for variable in self._globals:
            if self.rng.chance(50):
                variable.initializer = scope.constant(variable.data_type)
            else:
                build.store(build.deref(variable), scope.value(variable.data_type))
            scope.roots.append(variable)

    def _exchange_shared(self, scope: FunctionScope, shared: Variable) -> None:
        """Each invocation fills its neighbour's shared record, and a barrier hands that over."""
        build = scope.build
        neighbour = build.ixor(scope.lane, min(1, self.lanes - 1))
        target = build.element(build.member(shared, 0), neighbour)
        build.copy(target, memory.record(scope, self.inputs))
        semantics = spv.MemorySemantics.AcquireRelease | spv.MemorySemantics.WorkgroupMemory
        operands = spv.Scope.Workgroup, spv.Scope.Workgroup, semantics
        build.emit(ops.CONTROL_BARRIER, VOID, [scope.number(U32, each) for each in operands])
