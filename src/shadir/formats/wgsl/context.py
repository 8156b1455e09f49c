"""What the printers of single instructions share: the module's names, and their operands' text."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from shadir.formats.wgsl.constants import Literals
from shadir.formats.wgsl.layout import WgslLayout
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.formats.wgsl.stage_io import Slot
from shadir.formats.wgsl.syntax import Snippet, call, swizzle
from shadir.formats.wgsl.texture_types import HandleType
from shadir.formats.wgsl.types import TypeNames
from shadir.ir import ops, types
from shadir.ir.constants import is_known
from shadir.ir.op import Op
from shadir.ir.shader import EntryPoint, Shader
from shadir.ir.types import Type
from shadir.ir.values import Constant, Value

# Gives the expression of an instruction or, if it has no result, its statement less the semicolon.
Printer: TypeAlias = Callable[["Context", Value], Snippet]


class Context:
    def __init__(self, shader: Shader, printers: dict[Op, Printer]) -> None:
        self.shader = shader
        self._printers = printers
        self.names = Namespace()
        # The operands of `enable`, and of `requires`.
        self.enabled: set[str] = set()
        self.required: set[str] = set()
        self.layout = WgslLayout(shader)
        self.types = TypeNames(self.names, self.enabled, self.layout)
        self.literals = Literals(shader.constants, self.names, self.types)
        # The text that stands for a variable, an override, a function or a value with a name.
        self.named: dict[Value, str] = {}
        # The functions that only the text has, each by what it does, with its name and its text.
        self.helpers: dict[object, tuple[str, str]] = {}
        # The textures and samplers that are declared, and each entry point's inputs and outputs.
        self.handles: dict[Value, HandleType] = {}
        self.slots: dict[EntryPoint, tuple[list[Slot], list[Slot]]] = {}

    def expression(self, value: Value) -> Snippet:
        """Its name, or else all of it. `schedule` decides which values get names."""
        name = self.named.get(value)
        if name is not None:
            return Snippet(name)
        return self.literals.of(value) if is_known(value) else self.definition(value)

    def definition(self, instr: Value) -> Snippet:
        printer = self._printers.get(instr.op)
        if printer is None:
            raise NotExpressible(f"operation {instr.op.name}", instr)
        try:
            return printer(self, instr)
        except NotExpressible as refusal:
            if refusal.line:
                raise
            raise NotExpressible(refusal.construct, instr) from None

    def type_of(self, value: Value) -> str:
        try:
            return self.types.name(value.type)
        except NotExpressible as refusal:
            raise NotExpressible(refusal.construct, value) from None

    def expressions(self, values: list[Value]) -> list[Snippet]:
        return [self.expression(each) for each in values]

    def as_scalars(self, value: Value, scalar: Type) -> Snippet:
        """With components of another type. Between `i32` and `u32` the bits stay the same."""
        type = types.vector(scalar, value.type.components)
        if value.type.scalar_kind == scalar.kind == types.INT_KIND and is_known(value):
            return self.literals.of(self._retyped(value, type))
        return self.converted(self.expression(value), value.type, type)

    def converted(self, expression: Snippet, own: Type, wanted: Type) -> Snippet:
        return expression if own is wanted else call(self.types.name(wanted), [expression])

    def components(self, vector: Value, picks: list[int]) -> Snippet:
        """Some components of a vector, or a scalar itself."""
        if picks == list(range(vector.type.components)):
            return self.expression(vector)
        if not is_known(vector):
            return swizzle(self.expression(vector), picks)
        pool = self.shader.constants
        parts = [pool.element(vector, each) for each in picks]
        type = types.vector(vector.type.scalar, len(parts))
        return self.literals.of(parts[0] if len(parts) == 1 else pool.composite(type, parts))

    def repeated_scalar(self, vector: Value) -> Value | None:
        """The scalar that a splat repeats, if that is how the splat would be printed."""
        parts = vector.operands
        if vector.op is not ops.CONSTANT and vector.op is not ops.CONSTRUCT:
            return None
        if vector in self.named or not 1 < len(parts) == vector.type.components:
            return None
        return parts[0] if all(each is parts[0] for each in parts) else None

    def _retyped(self, value: Value, type: Type) -> Value:
        pool = self.shader.constants
        if not isinstance(value, Constant):
            return pool.null(type)
        if type.components == 1:
            return pool.scalar(type, value.bits)
        return pool.composite(type, [self._retyped(each, type.scalar) for each in value.operands])
