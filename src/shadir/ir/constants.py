"""The pool that interns a shader's constants and undefined values."""

from __future__ import annotations

from shadir.ir import ops, types
from shadir.ir.arithmetic import float_to_bits
from shadir.ir.types import ArrayType, Type
from shadir.ir.values import NO_LITERALS, Constant, Value


class ConstantPool:
    def __init__(self) -> None:
        self._scalars: dict[Type, dict[int, Constant]] = {}
        self._composites: dict[tuple[object, ...], Constant] = {}
        self._nulls: dict[Type, Constant] = {}
        self._undefs: dict[Type, Value] = {}
        self._spec_arrays: dict[tuple[Type, Value, int], Type] = {}

    def copy(self) -> ConstantPool:
        pool = ConstantPool()
        pool._scalars = {type: known.copy() for type, known in self._scalars.items()}
        pool._composites = self._composites.copy()
        pool._nulls = self._nulls.copy()
        pool._undefs = self._undefs.copy()
        pool._spec_arrays = self._spec_arrays.copy()
        return pool

    def scalar(self, type: Type, bits: int) -> Constant:
        """The scalar with these unsigned bits."""
        known = self._scalars.get(type)
        if known is None:
            known = self._scalars[type] = {}
        constant = known.get(bits)
        if constant is None:
            constant = known[bits] = Constant(type, bits, [], bits == 0)
        return constant

    def boolean(self, truth: bool) -> Constant:
        return self.scalar(types.BOOL, 1 if truth else 0)

    def integer(self, type: Type, number: int) -> Constant:
        """A scalar, or a vector of equal components. The number wraps to the type's width."""
        return self.splat(type, self.scalar(type.scalar, number & ((1 << type.width) - 1)))

    def real(self, type: Type, number: float) -> Constant:
        """A scalar, or a vector of equal components. The number rounds to the type's width."""
        return self.splat(type, self.scalar(type.scalar, float_to_bits(type.width, number)))

    def splat(self, type: Type, component: Constant) -> Constant:
        if type.components == 1:
            return component
        elements: list[Value] = [component] * type.components
        return self.composite(type, elements)

    def composite(self, type: Type, elements: list[Value]) -> Constant:
        """The composite of these elements, each a constant or undefined."""
        is_null = all(isinstance(element, Constant) and element.is_null for element in elements)
        if is_null and type.kind != types.VECTOR_KIND:
            return self.null(type)
        key = (type, *elements)
        constant = self._composites.get(key)
        if constant is None:
            constant = self._composites[key] = Constant(type, 0, elements.copy(), is_null)
        return constant

    def null(self, type: Type) -> Constant:
        if type.components:
            return self.splat(type, self.scalar(type.scalar, 0))
        constant = self._nulls.get(type)
        if constant is None:
            constant = self._nulls[type] = Constant(type, 0, [], True)
        return constant

    def undef(self, type: Type) -> Value:
        value = self._undefs.get(type)
        if value is None:
            value = self._undefs[type] = Value(ops.UNDEF, type, [], NO_LITERALS, False)
        return value

    def element(self, composite: Value, index: int) -> Value:
        """One element of a constant or undefined composite."""
        if composite.operands:
            return composite.operands[index]
        type = composite.type.element_type(index)
        return self.undef(type) if composite.op is ops.UNDEF else self.null(type)

    def spec_array(self, element: Type, length: Value, stride: int = 0) -> Type:
        """The array type whose length is a specialisation constant of this shader."""
        made = ArrayType(element, 0, stride, length)
        return self._spec_arrays.setdefault((element, length, stride), made)


def is_known(value: Value) -> bool:
    """Whether a value is constant or undefined, and so may be an element of a constant."""
    return value.op is ops.CONSTANT or value.op is ops.UNDEF
