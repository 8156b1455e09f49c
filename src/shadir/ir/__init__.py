"""The IR: typed SSA values in a tree of structured control flow. docs/ir.md describes it."""

from shadir.errors import InternalError

__all__ = [
    "Block",
    "Builder",
    "Constant",
    "Function",
    "Instr",
    "Shader",
    "Type",
    "Value",
    "Variable",
    "decoration_of",
    "ops",
    "spv",
    "types",
    "variable_of",
]

# Imported on first use: compiled modules import this package while they are still being loaded.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from shadir.grammar import spv
    from shadir.ir import ops, types
    from shadir.ir.derefs import variable_of
    from shadir.ir.edit.builder import Builder
    from shadir.ir.edit.declarations import decoration_of
    from shadir.ir.instructions import Block, Instr
    from shadir.ir.shader import Function, Shader
    from shadir.ir.types import Type
    from shadir.ir.values import Constant, Value, Variable
else:
    _MODULES = {"ops": "shadir.ir.ops", "spv": "shadir.grammar.spv", "types": "shadir.ir.types"}
    _HOMES = {
        "Block": "instructions",
        "Builder": "edit.builder",
        "Constant": "values",
        "Function": "shader",
        "Instr": "instructions",
        "Shader": "shader",
        "Type": "types",
        "Value": "values",
        "Variable": "values",
        "decoration_of": "edit.declarations",
        "variable_of": "derefs",
    }

    def __getattr__(name):
        from importlib import import_module

        if name in _MODULES:
            return import_module(_MODULES[name])
        if name not in _HOMES:
            raise AttributeError(f"module 'shadir.ir' has no attribute '{name}'")
        return getattr(import_module(f"shadir.ir.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})


# It stands here to stay Python: a compiled subclass of a Python exception corrupts memory.
class InvalidIR(InternalError):
    """A broken rule of the IR. `value` is the instruction, variable or function that breaks it."""

    def __init__(self, value: "Value", message: str) -> None:
        super().__init__(message)
        self.value = value
        self.message = message

    def __getstate__(self) -> dict[str, object]:
        """A copy has no `value`, which means nothing apart from its shader."""
        return vars(self) | {"value": None}
