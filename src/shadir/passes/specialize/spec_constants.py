"""Specialisation: fix specialisation constants, or change their defaults.

NIR has no such pass, as `spirv_to_nir` specialises while it reads; nor has LLVM. The counterparts
are spirv-opt's `--freeze-spec-const` and `--fold-spec-const-op-composite`.

A fixed constant becomes a plain one and loses its id. The declarations made from it are folded in
dependency order, so arrays get their lengths and entry points their workgroup sizes. A result that
is undefined or differs between devices stays unfolded. The code is left to the other passes, which
now see constants. A host may go on passing a value for the id: Vulkan ignores it.

Constants that share an id get the same bits, as they would from a host.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Final

from shadir.analysis.interface import WORKGROUP_MODELS
from shadir.analysis.spec_constants import SPEC_SCALARS, default_bits, fitted, fold, spec_id
from shadir.errors import UsageError
from shadir.grammar import spv
from shadir.ir import decorations, types
from shadir.ir.decorations import Decoration
from shadir.ir.edit.substitution import Substitution, substitute
from shadir.ir.floats import FloatRules
from shadir.ir.op import pass_through
from shadir.ir.shader import Shader
from shadir.ir.values import Constant, Declaration, Value
from shadir.passes.manager.registry import PASSES
from shadir.passes.specialize.literals import parse_bits

# Pairs of a name or an id, and a value.
Settings = Iterable[tuple[str, str]]

_NONE: Final = "none"
_FROZEN: Final = {
    spv.Op.SpecConstant: spv.Op.Constant,
    spv.Op.SpecConstantDataKHR: spv.Op.ConstantDataKHR,
}
_SIZE_MODES: Final = (spv.ExecutionMode.LocalSize, spv.ExecutionMode.LocalSizeId)


def spec_constants(shader: Shader) -> list[Declaration]:
    """Those that a host can set."""
    return [each for each in shader.declarations if spec_id(each) is not None and _is_scalar(each)]


def constants_called(shader: Shader, key: str) -> list[Declaration]:
    if key.isascii() and key.isdigit():
        number = key.lstrip("0") or "0"
        return [each for each in spec_constants(shader) if str(spec_id(each)) == number]
    return [each for each in spec_constants(shader) if each.name == key]


def fix_spec_constants(shader: Shader, settings: Settings, freeze: bool) -> bool:
    """Settings that name no constant of this shader are passed over."""
    return _fix(shader, _chosen_bits(shader, settings), freeze)


def freeze_spec_bits(shader: Shader, bits: Mapping[int, int]) -> bool:
    """Fix every constant: at the bits that are given for its id, or else at its default."""
    chosen = {
        each: fitted(each.type, bits[number])
        for each in spec_constants(shader)
        if (number := spec_id(each)) is not None and number in bits
    }
    return _fix(shader, chosen, True)


def _fix(shader: Shader, chosen: dict[Declaration, int], freeze: bool) -> bool:
    if not chosen and not freeze:
        return False
    changed = _replace(shader, chosen, freeze, folds=freeze)
    # Second, since the length of their type may have been a specialisation constant.
    return (freeze and _freeze_unmodelled(shader)) or changed


@PASSES.module_pass(
    "fold-spec-constants",
    "Compute the specialisation constants that are made from plain constants alone",
)
def fold_spec_constants(shader: Shader) -> bool:
    """Compute what is made from plain constants alone. Whatever a host can set stays."""
    return _replace(shader, {}, freeze=False, folds=True)


class _DeclarationFolder:
    """Decides which declarations give way to their values."""

    def __init__(self, shader: Shader) -> None:
        self._pool = shader.constants
        self._rules = FloatRules(shader)
        # The constant that the `WorkgroupSize` built-in came to, if it did.
        self.workgroup_size: Constant | None = None
        # A shader with this mode may not state `LocalSize`, so the built-in has to stay.
        self._keeps_built_in = any(
            decorations.has(each.execution_modes, spv.ExecutionMode.TileShadingRateQCOM)
            for each in shader.functions
        )

    def fold(self, declaration: Declaration) -> Value:
        """What a declaration comes to, which may be itself."""
        builtin = decorations.number(declaration.decorations, spv.Decoration.BuiltIn)
        if len(declaration.decorations) > (builtin == spv.BuiltIn.WorkgroupSize):
            return declaration
        if builtin is not None and self._keeps_built_in:
            return declaration
        folded = fold(self._pool, declaration, self._rules.freedoms(declaration))
        if builtin is None:
            return folded or declaration
        if isinstance(folded, Constant) and all(isinstance(n, Constant) for n in folded.operands):
            self.workgroup_size = folded
            return folded
        return declaration


def _replace(shader: Shader, chosen: dict[Declaration, int], freeze: bool, folds: bool) -> bool:
    folder = _DeclarationFolder(shader)
    substitution = Substitution(shader, folder.fold)
    replacements: dict[Value, Value] = {}
    for node in substitution.inventory.nodes if folds else chosen:
        if not isinstance(node, Declaration):
            continue
        if _is_scalar(node) and node.type.components:
            if freeze or node in chosen:
                bits = chosen.get(node, default_bits(node))
                replacements[node] = shader.constants.scalar(node.type, bits)
        elif not any(isinstance(each, Declaration) for each in node.operands):
            folded = folder.fold(node)
            if folded is not node:
                replacements[node] = folded
    if not replacements:
        return False
    substitution.apply(replacements)
    _settle_workgroup_sizes(shader, folder.workgroup_size)
    return True


def _freeze_unmodelled(shader: Shader) -> bool:
    """Constant data, and numbers of types that we do not model, keep their words."""
    replacements: dict[Value, Value] = {}
    for old in shader.declarations:
        if old.op.opcode in _FROZEN and not old.op.extended_set:
            new = Declaration(pass_through(_FROZEN[old.op.opcode]), old.type, [], old.literals)
            new.name = old.name
            new.decorations = decorations.without(old.decorations, spv.Decoration.SpecId)
            replacements[old] = new
    return substitute(shader, replacements)


def set_spec_defaults(shader: Shader, settings: Settings) -> bool:
    """Settings that name no constant of this shader are passed over."""
    replacements: dict[Value, Value] = {
        constant: _with_default(constant, bits)
        for constant, bits in _chosen_bits(shader, settings).items()
        if bits != default_bits(constant)
    }
    return substitute(shader, replacements)


def _is_scalar(value: Value) -> bool:
    return value.op.opcode in SPEC_SCALARS and not value.op.extended_set


def _chosen_bits(shader: Shader, settings: Settings) -> dict[Declaration, int]:
    by_id: dict[int | None, int] = {}
    for key, text in settings:
        called, what = constants_called(shader, key), f"the specialisation constant {key!r}"
        if not called:
            if any(str(spec_id(each)) == key for each in shader.declarations):
                raise UsageError(f"{what} holds data, and takes no number")
            continue
        number = spec_id(called[0])
        if any(spec_id(each) != number for each in called):
            numbers = ", ".join(str(spec_id(each)) for each in called)
            raise UsageError(f"{what} stands for the ids {numbers}; give one of those")
        bits = parse_bits(called[0].type, text, what)
        if by_id.setdefault(number, bits) != bits:
            raise UsageError(f"{what} is given two different values")
    return {
        constant: fitted(constant.type, by_id[spec_id(constant)])
        for constant in spec_constants(shader)
        if spec_id(constant) in by_id and constant.type.components
    }


def _with_default(old: Declaration, bits: int) -> Declaration:
    type = old.type
    if type is types.BOOL:
        opcode = spv.Op.SpecConstantTrue if bits else spv.Op.SpecConstantFalse
        new = Declaration(pass_through(opcode), type, [], ())
    else:
        # A narrow signed number fills its word with its sign.
        number = bits - (1 << type.width) if type.signed and bits >> type.width - 1 else bits
        words = tuple(number >> shift & 0xFFFFFFFF for shift in range(0, type.width, 32))
        new = Declaration(old.op, type, [], words)
    new.name, new.flags, new.decorations = old.name, old.flags, old.decorations
    return new


def _settle_workgroup_sizes(shader: Shader, builtin: Constant | None) -> None:
    """State each size that is now known as `LocalSize`. The built-in overrules the modes."""
    for entry in shader.entry_points:
        if entry.model not in WORKGROUP_MODELS:
            continue
        function = entry.function
        mode = decorations.find(function.execution_modes, spv.ExecutionMode.LocalSizeId)
        parts = builtin.operands if builtin is not None else mode.ids if mode is not None else ()
        size = tuple(each.bits for each in parts if isinstance(each, Constant))
        if len(size) != 3:
            continue
        if not all(0 < each < 1 << 31 for each in size):
            raise UsageError(f"with these values the workgroup size would be {size}")
        others = decorations.without(function.execution_modes, *_SIZE_MODES)
        function.execution_modes = (*others, Decoration(spv.ExecutionMode.LocalSize, size))


def _listed(values: str) -> Settings:
    """Settings as a pass list spells them: `0:1;LIGHTS:4`."""
    parts = [each.rpartition(":") for each in values.split(";") if each not in ("", _NONE)]
    if not all(key and text for key, _, text in parts):
        raise UsageError(f"the option values is a list such as 0:1;LIGHTS:4, not {values!r}")
    return [(key, text) for key, _, text in parts]


@PASSES.module_pass(
    "fix-spec-constants",
    "Make specialisation constants plain ones: those listed, and with freeze the rest",
    options={"values": _NONE, "freeze": False},
)
def _fix_listed(shader: Shader, values: str, freeze: bool) -> bool:
    return fix_spec_constants(shader, _listed(values), freeze)


@PASSES.module_pass(
    "set-spec-defaults",
    "Change the defaults of specialisation constants, which a host can still set",
    options={"values": _NONE},
)
def _set_listed(shader: Shader, values: str) -> bool:
    return set_spec_defaults(shader, _listed(values))
