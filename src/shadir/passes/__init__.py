"""The passes, and what pipelines of them are built from."""

from shadir.passes import catalog  # noqa: F401  (It fills the registry.)
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.registry import GROUPS, PASSES
from shadir.passes.manager.runner import Pipeline
from shadir.passes.manager.steps import Group, Repeat, Step

__all__ = [
    "GROUPS",
    "PASSES",
    "Group",
    "Pass",
    "Pipeline",
    "Repeat",
    "Step",
    "function_pass",
    "module_pass",
]

# The decorators are imported on first use, as a run with no plugin has no need of them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from shadir.passes.manager.decorators import function_pass, module_pass
else:

    def __getattr__(name):
        if name not in ("function_pass", "module_pass"):
            raise AttributeError(f"module 'shadir.passes' has no attribute '{name}'")
        from shadir.passes.manager import decorators

        return getattr(decorators, name)
