"""Target environments, by the names that SPIRV-Tools gives them."""

from typing import Final

from shadir.errors import UsageError

# The newest minor version of SPIR-V 1 that each target environment takes.
ENVIRONMENTS: Final = {
    "vulkan1.0": 0,
    "vulkan1.1": 3,
    "vulkan1.1spv1.4": 4,
    "vulkan1.2": 5,
    "vulkan1.3": 6,
    "vulkan1.4": 6,
    **{f"spv1.{minor}": minor for minor in range(7)},
    **{
        f"opencl{version}{profile}": 2 if version == "2.2" else 0
        for version in ("1.2", "2.0", "2.1", "2.2")
        for profile in ("", "embedded")
    },
    **{f"opengl4.{minor}": 0 for minor in (0, 1, 2, 3, 5)},
}


def newest_minor_version(target: str) -> int:
    """It takes glslang's spellings too, such as `vulkan1.2spirv1.4` and `opengl`."""
    client, _, version = target.replace("spirv", "spv").partition("spv")
    parts = ["opengl4.5" if client == "opengl" else client] if client else []
    parts += [f"spv{version}"] if version else []
    if not parts or any(part not in ENVIRONMENTS for part in parts):
        raise UsageError(f"unknown target {target!r}; give one such as vulkan1.3 or spv1.4")
    return ENVIRONMENTS[parts[-1]]
