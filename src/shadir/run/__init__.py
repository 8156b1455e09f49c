"""Run shaders: on the CPU with no set-up, or on a Vulkan driver. See docs/running.md."""

from shadir.ir.samplers import Sampler
from shadir.run.blocks import Pointer
from shadir.run.observations import Fault
from shadir.run.preparation import prepare
from shadir.run.program import Program
from shadir.run.textures import Texture

__all__ = ["Fault", "Pointer", "Program", "Sampler", "Texture", "prepare"]
