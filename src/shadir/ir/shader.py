"""Functions, entry points, and the shader that holds them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.constants import ConstantPool
from shadir.ir.control import (
    Construct,
    Param,
    collect,
    collect_constructs,
    collect_op,
    release_block,
)
from shadir.ir.decorations import NO_DECORATIONS
from shadir.ir.instructions import Block, Instr
from shadir.ir.op import Op
from shadir.ir.types import FLOAT_KIND, INT_KIND, VOID, Type
from shadir.ir.values import NO_LITERALS, Declaration, Value, Variable

if TYPE_CHECKING:
    from shadir.ir.info import Info

VERSION_1_0: Final = 0x10000
VERSION_1_3: Final = 0x10300
VERSION_1_4: Final = 0x10400
VERSION_1_6: Final = 0x10600

_NARROW_ARITHMETIC: Final = {
    (INT_KIND, 8): spv.Capability.Int8,
    (INT_KIND, 16): spv.Capability.Int16,
    (FLOAT_KIND, 16): spv.Capability.Float16,
}


class Function(Value):
    """A function, whose `type` is what it returns and whose users are the calls to it.

    An imported function has an empty body.
    """

    def __init__(self, shader: Shader, name: str = "", return_type: Type = VOID) -> None:
        super().__init__(ops.FUNCTION, return_type, [], NO_LITERALS, True)
        self.shader = shader
        self.name = name
        self.params: list[Param] = []
        self.locals: list[Variable] = []
        self.body = Block()
        self.body.body_of = self
        self.control = 0  # A `spv.FunctionControl` mask.
        self.execution_modes = NO_DECORATIONS
        # The `DebugFunction` that describes it.
        self.debug: Value | None = None
        # Results of analyses, which the pass runner drops when they go stale.
        self.analyses: dict[object, object] = {}

    @property
    def is_imported(self) -> bool:
        return self.body.first is None

    def add_param(self, type: Type, name: str = "") -> Param:
        param = Param(type, None, len(self.params), None)
        param.name = name
        self.params.append(param)
        return param

    def add_local(self, data_type: Type, name: str = "") -> Variable:
        variable = Variable(data_type, spv.StorageClass.Function, name)
        self.locals.append(variable)
        return variable

    def retire(self) -> None:
        """Delete its body, and leave it for `Shader.drop_retired_functions`."""
        release_block(self.body)
        self.body.body_of = None
        self.analyses.clear()
        self.op = ops.REMOVED

    def instructions(self) -> list[Instr]:
        """Every instruction in program order, a construct before its contents, as a new list."""
        return collect(self.body, [])

    def instructions_of(self, op: Op) -> list[Instr]:
        """The instructions of one op in program order, as a new list."""
        return collect_op(self.body, op, [])

    def constructs(self) -> list[Construct]:
        """Every construct, each after those inside it, as a new list."""
        return collect_constructs(self.body, [])


class EntryPoint:
    """`interface` is as the input listed it; the writer drops what is gone and adds what is new."""

    def __init__(self, model: int, function: Function, name: str, interface: list[Value]) -> None:
        self.model = model
        self.function = function
        self.name = name
        self.interface = interface


class Shader:
    """One SPIR-V module. Types and constants are not listed: those that are used get written."""

    def __init__(self) -> None:
        self.version = VERSION_1_0
        self.generator = 0
        self.capabilities: list[int] = []
        self.extensions: list[str] = []
        self.addressing_model = spv.AddressingModel.Logical
        self.memory_model = spv.MemoryModel.GLSL450
        self.entry_points: list[EntryPoint] = []
        self.variables: list[Variable] = []
        self.functions: list[Function] = []
        self.constants = ConstantPool()
        # Written even if no code uses them: specialisation constants with an id, and whatever we
        # do not model, such as data graphs. The variables and functions that they name are pinned.
        self.declarations: list[Declaration] = []
        # `OpSource` and its kin, and the module-level instructions of the debug sets.
        self.debug: list[Declaration] = []
        # The extended instruction set that locations and notes belong to, if there is one.
        self.debug_set = ""
        # Whether the names of types and declarations are written.
        self.keeps_names = True
        # Whether rewrites must keep every bit of every float (`--float exact`).
        self.exact_floats = False
        # Whether `legalize` has run, after which a handle in a variable is one that it could not
        # trace. Until then it is the input's own, and is written as it came.
        self.is_legalized = False
        # For each entry point, as the last run of `gather-info` found it.
        self.info: list[Info] = []

    @property
    def is_kernel(self) -> bool:
        """Whether it follows OpenCL's rules: physical pointers, and no signed types."""
        return self.memory_model == spv.MemoryModel.OpenCL

    @property
    def has_bindless_handles(self) -> bool:
        """Whether images and samplers are data, which may be stored, selected and merged."""
        return spv.Capability.BindlessTextureNV in self.capabilities

    def can_compute(self, type: Type) -> bool:
        """False for 8- and 16-bit numbers that the module may only load and store."""
        needed = _NARROW_ARITHMETIC.get((type.scalar_kind, type.width))
        return needed is None or needed in self.capabilities

    def instructions(self) -> list[Instr]:
        return [instr for function in self.functions for instr in function.instructions()]

    def require(self, capability: int) -> None:
        if capability not in self.capabilities:
            self.capabilities.append(capability)

    def add_function(self, name: str = "", return_type: Type = VOID) -> Function:
        function = Function(self, name, return_type)
        self.functions.append(function)
        return function

    def add_variable(self, data_type: Type, mode: int, name: str = "") -> Variable:
        variable = Variable(data_type, mode, name)
        self.variables.append(variable)
        return variable

    def remove_functions(self, removed: list[Function]) -> None:
        for function in removed:
            function.retire()
        self.drop_retired_functions()

    def drop_retired_functions(self) -> None:
        self.functions = [function for function in self.functions if function.op is ops.FUNCTION]
