"""The environments in which RADV, Mesa's driver for AMD, compiles for a chip that is not there.

Up to Mesa 25.2 at least, `RADV_FORCE_FAMILY` makes a null device. Later releases dropped that, and
use the *DRM shim*: a preloaded library that plays the kernel's part, for the chip that
`AMDGPU_GPU_ID` names.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final

from shadir.errors import UsageError

SHIM: Final = "libamdgpu_noop_drm_shim.so"

_DRIVER_LISTS: Final = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_MANIFESTS: Final = "radeon*icd*.json"
_LIBRARY_FOLDERS: Final = ("/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64")


def environments_for(chip: str) -> Iterator[dict[str, str]]:
    """The variables to set, for each way that is worth trying."""
    manifests = os.pathsep.join(map(str, _radv_manifests()))
    if not manifests:
        raise UsageError(
            "compiling for a named chip needs RADV, Mesa's Vulkan driver for AMD "
            f"(Debian's mesa-vulkan-drivers), but there is no {_MANIFESTS} in vulkan/icd.d"
        )
    radv = dict.fromkeys(_DRIVER_LISTS, manifests)
    yield radv | {"RADV_FORCE_FAMILY": chip}
    if shim := find_shim():
        preloaded = " ".join([*os.environ.get("LD_PRELOAD", "").split(), str(shim)])
        yield radv | {"LD_PRELOAD": preloaded, "AMDGPU_GPU_ID": chip}


def find_shim() -> Path | None:
    folders = [*_paths_in("LD_LIBRARY_PATH"), *map(Path, _LIBRARY_FOLDERS)]
    return next(iter(_first_matches(folders, SHIM, f"{os.uname().machine}-*/{SHIM}")), None)


def _radv_manifests() -> list[Path]:
    """Those that the user names, or else those that the loader would find."""
    named = [path for name in _DRIVER_LISTS for path in _paths_in(name) if path.match(_MANIFESTS)]
    roots = _paths_in("XDG_DATA_DIRS") or [Path("/usr/local/share"), Path("/usr/share")]
    return named or _first_matches([Path("/etc"), *roots], f"vulkan/icd.d/{_MANIFESTS}")


def _paths_in(variable: str) -> list[Path]:
    return [Path(each) for each in os.environ.get(variable, "").split(os.pathsep) if each]


def _first_matches(folders: Iterable[Path], *patterns: str) -> list[Path]:
    matches = (sorted(folder.glob(pattern)) for folder in folders for pattern in patterns)
    return next(filter(None, matches), [])
