"""Builds the compiled core and the launcher. All else about the package is in pyproject.toml.

The same source is installed as it is when there is no C compiler, when the install is editable,
and when SHADIR_BUILD=interpreted. With SHADIR_BUILD=compiled a missing compiler is an error.
"""

import sys
import tempfile
from pathlib import Path

from setuptools import setup

sys.path.insert(0, str(Path(__file__).parent / "core_build"))
sys.path.insert(0, str(Path(__file__).parent / "launcher"))
from extension_build import ParallelBuild, extensions
from launcher_build import WheelWithLauncher

# Built outside the checkout, so that nothing stale can reach a later wheel or hide edited source.
with tempfile.TemporaryDirectory(prefix="shadir-build-") as folder:
    setup(
        ext_modules=extensions(Path(folder)),
        cmdclass={"build_ext": ParallelBuild, "bdist_wheel": WheelWithLauncher},
        options={"build": {"build_base": folder}},
    )
