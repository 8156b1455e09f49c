"""Cooperative matrices, which the invocations of a subgroup or a workgroup hold together."""

from typing import Final

from shadir.run.interpreter.machine import MachineFactories
from shadir.run.interpreter.matrices import arithmetic, transfers
from shadir.run.interpreter.matrices.arithmetic import check_same_shapes

__all__ = ["FACTORIES", "check_same_shapes"]

FACTORIES: Final[MachineFactories] = {**arithmetic.FACTORIES, **transfers.FACTORIES}
