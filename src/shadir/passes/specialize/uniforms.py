"""Uniform inlining: fix a part of a uniform or push-constant block at a value.

The counterpart in NIR is `nir_inline_uniforms`.

No load sees that part of the buffer afterwards, so the host need not fill it. A load of something
larger gets the value put in. A load whose index may or may not lead there chooses at run time, and
one that indexes into the value reads a private copy of it. The block keeps its type and binding.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from shadir.analysis.accesses import Accesses, may_lower_copy
from shadir.analysis.resources import kind_of
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.derefs import Path, constant_index
from shadir.ir.edit.builder import Builder
from shadir.ir.edit.memory import constant_path, follow_derefs, part_of, replace_load
from shadir.ir.edit.splitting import lower_copy
from shadir.ir.instructions import Instr
from shadir.ir.shader import Shader
from shadir.ir.types import ArrayType, StructType, Type, innermost
from shadir.ir.values import Constant, Value, Variable
from shadir.passes.specialize.literals import parse_constant

_MODES: Final = (
    spv.StorageClass.Uniform,
    spv.StorageClass.PushConstant,
    spv.StorageClass.UniformConstant,
)
_COMPONENT_NAMES: Final = dict(enumerate(zip("xyzw", "rgba", "stpq", strict=True)))
_STEP: Final = re.compile(r"\.([^.\[]+)|\[([0-9]{1,10})\]")


class UniformPart(NamedTuple):
    variable: Variable
    path: tuple[int, ...]


def uniforms(shader: Shader) -> dict[Variable, list[str]]:
    """The variables that hold uniform data, each with the names that it goes by."""
    found = {}
    for variable in shader.variables:
        type = innermost(variable.data_type)
        if variable.mode in _MODES and type.plain and kind_of(variable) != "storage buffer":
            # DXC calls the type of `cbuffer Light` "type.Light".
            names = [type.name.removeprefix("type."), type.name, variable.name]
            found[variable] = [name for name in dict.fromkeys(names) if name]
    return found


def parts_called(shader: Shader, key: str) -> list[UniformPart]:
    """What a key such as `Scene.lights[2].color` may mean. A variable's own name goes first."""
    own: list[UniformPart] = []
    by_type: list[UniformPart] = []
    for variable, names in uniforms(shader).items():
        for name in names:
            path = _path(variable.data_type, key[len(name) :]) if key.startswith(name) else None
            if path is not None:
                (own if name == variable.name else by_type).append(UniformPart(variable, path))
    return list(dict.fromkeys(own or by_type))


def member_keys(shader: Shader) -> list[str]:
    """A key for each member of each block, to suggest."""
    return [
        f"{name}.{member.name}"
        for variable, names in uniforms(shader).items()
        if isinstance(variable.data_type, StructType)
        for name in names
        for member in variable.data_type.members
    ]


def _path(type: Type, text: str) -> tuple[int, ...] | None:
    path, at = [], 0
    while at < len(text):
        step = _STEP.match(text, at)
        index = None if step is None else _index(type, step[1], step[2])
        if step is None or index is None:
            return None
        path.append(index)
        type, at = type.element_type(index), step.end()
    return tuple(path)


def _index(type: Type, member: str | None, element: str | None) -> int | None:
    if isinstance(type, StructType):
        names = [each.name or str(index) for index, each in enumerate(type.members)]
        return names.index(member) if member in names else None
    if member is not None:
        components = type.length if type.kind == types.VECTOR_KIND else 0
        return next((n for n in range(components) if member in _COMPONENT_NAMES.get(n, ())), None)
    # Where the length is a specialisation constant, any index may be in range.
    is_open = isinstance(type, ArrayType) and type.spec_length is not None
    return int(element) if element is not None and (is_open or int(element) < type.length) else None


def fix_uniforms(shader: Shader, settings: tuple[tuple[str, str], ...]) -> bool:
    """Settings that name nothing in this shader are passed over."""
    fixes: list[_UniformInliner] = []
    for key, text in settings:
        parts = parts_called(shader, key)
        if len(parts) > 1:
            names = ", ".join(repr(part.variable.name) for part in parts)
            raise UsageError(f"the uniform {key!r} may be in any of {names}; name one of those")
        for part in parts:
            for other in fixes:
                if other.overlaps(part):
                    raise UsageError(f"{other.what} and the uniform {key!r} overlap")
            fixes.append(_UniformInliner(shader, part, f"the uniform {key!r}", text))
    return any([fix.apply() for fix in fixes])  # noqa: C419


class _UniformInliner:
    def __init__(self, shader: Shader, part: UniformPart, what: str, text: str) -> None:
        self.what = what
        self._shader = shader
        self._variable, self._path = part
        self._type = types.type_at(part.variable.data_type, part.path)
        self._text = text
        self._value = self._constant(self._type)
        self._copy: Variable | None = None

    def overlaps(self, part: UniformPart) -> bool:
        same_way = all(a == b for a, b in zip(part.path, self._path, strict=False))
        return part.variable is self._variable and same_way

    def apply(self) -> bool:
        for read in Accesses(self._variable).reads:
            if read.op is ops.COPY and self._may_reach(read.operands[1]) and may_lower_copy(read):
                lower_copy(Builder.replacing(read), read)
        users = [
            user
            for deref in Accesses(self._variable).derefs
            if self._may_reach(deref)
            for user in deref.users()
            if not user.op.is_deref or user.op is ops.DEREF_CAST
        ]
        for user in users:
            if user.op is not ops.LOAD:
                raise UsageError(f"{self.what} cannot be fixed: `{user.op.name}` takes its address")
            if user.flags & flags.PINNED:
                raise UsageError(
                    f"{self.what} cannot be fixed: it is read as volatile, or with a type of "
                    "which the module may have no constants"
                )
        for load in users:
            self._rewrite(load)
        return bool(users)

    def _constant(self, type: Type) -> Constant:
        return parse_constant(self._shader.constants, type, self._text, self.what)

    def _may_reach(self, deref: Value) -> bool:
        steps = zip(Path(deref).steps, self._path, strict=False)
        return all(constant_index(step) in (None, index) for step, index in steps)

    def _rewrite(self, load: Instr) -> None:
        builder = Builder.replacing(load)
        steps, depth = Path(load.operands[0]).steps, len(self._path)
        hit = self._leads_here(builder, steps)
        if hit is None and len(steps) >= depth:
            replace_load(load, self._part_of_value(builder, steps[depth:], load.type))
            return
        loaded = builder.emit(ops.LOAD, load.type, load.operands.copy(), load.literals)
        if len(steps) >= depth:
            value = self._part_of_value(builder, steps[depth:], load.type)
        else:
            value = builder.insert(self._value, loaded, *self._path[len(steps) :])
        load.replace_with(value if hit is None else _choose(builder, hit, value, loaded))

    def _leads_here(self, builder: Builder, steps: list[Value]) -> Value | None:
        """Whether the indices that are not constant are ours; None if there are no such."""
        hit: Value | None = None
        for step, index in zip(steps, self._path, strict=False):
            if constant_index(step) is None:
                given = step.operands[1]
                same = builder.alu(ops.IEQ, given, builder.constants.integer(given.type, index))
                hit = same if hit is None else builder.alu(ops.AND, hit, same)
        return hit

    def _part_of_value(self, builder: Builder, steps: list[Value], type: Type) -> Value:
        path = constant_path(self._type, steps)
        if path is not None:
            return part_of(builder, self._value, path)
        if self._copy is None:
            bare = types.without_layout(self._type)
            self._copy = self._shader.add_variable(bare, spv.StorageClass.Private)
            self._copy.initializer = self._constant(bare)
        deref = follow_derefs(builder, builder.deref(self._copy), steps)
        return builder.convert(ops.RELAYOUT, builder.load(deref), type)


def _choose(builder: Builder, condition: Value, if_true: Value, if_false: Value) -> Value:
    """An `if`, since a select of aggregates needs SPIR-V 1.4."""
    choice = builder.emit_if(condition)
    builder.at_end(choice.then).exit(choice.merge, [if_true])
    builder.at_end(choice.otherwise).exit(choice.merge, [if_false])
    return choice.merge.add_param(if_true.type)
