"""The passes, and the means to build pipelines of them."""

from shadir.passes.catalog import GROUPS, PASSES
from shadir.passes.definition import Pass
from shadir.passes.manager import Pipeline
from shadir.passes.steps import Group, Repeat, Step

__all__ = ["GROUPS", "PASSES", "Group", "Pass", "Pipeline", "Repeat", "Step"]
