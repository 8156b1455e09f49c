"""Builds the launcher, and puts it into a wheel in place of the Python entry points.

pyproject.toml declares those entry points, so they are what an install has on Windows, where there
is no C compiler, and when it is editable.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools.command.bdist_wheel import bdist_wheel

COMMANDS = ["shadir-opt", "shadir-glslc"]
SOURCES = sorted(Path(__file__).parent.glob("*.c"))


def compile_launcher(command, output, flags):
    """Raises `OSError` or `CalledProcessError` if there is no compiler that can."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    for variable in ("CPPFLAGS", "CFLAGS", "ARCHFLAGS", "LDFLAGS"):
        compiler += shlex.split(os.environ.get(variable, ""))
    words = ["-O2", f'-DCOMMAND="{command}"', *flags, *SOURCES, "-o", output]
    subprocess.run([*compiler, *words], check=True, capture_output=True)


def build_launchers(folder):
    """The programs, or none if they cannot be built here."""
    if sys.platform not in ("linux", "darwin"):
        return []
    # Loading the C library takes longer than all else that the launcher does. Not every system
    # has a static one.
    for flags in (["-s", "-static"], []):
        try:
            for command in COMMANDS:
                compile_launcher(command, folder / command, flags)
        except (OSError, subprocess.CalledProcessError):
            continue
        return [folder / command for command in COMMANDS]
    if os.environ.get("SHADIR_BUILD") == "compiled":
        sys.exit("shadir: the launcher cannot be compiled")
    print("shadir: no working C compiler; installing without the launcher", file=sys.stderr)
    return []


class WheelWithLauncher(bdist_wheel):
    # An editable install uses this class too, but never calls `run`.
    launchers = ()

    def run(self):
        with tempfile.TemporaryDirectory(prefix="shadir-launcher-") as folder:
            self.launchers = build_launchers(Path(folder))
            super().run()

    def get_tag(self):
        """A wheel of interpreted code suits any Python, but with a launcher only this platform."""
        python, abi, platform = super().get_tag()
        if self.launchers and platform == "any":
            self.root_is_pure = False
            platform = super().get_tag()[2]
            self.root_is_pure = True
        return python, abi, platform

    def write_wheelfile(self, wheelfile_base, *others, **options):
        """The last step before the wheel is packed."""
        super().write_wheelfile(wheelfile_base, *others, **options)
        if not self.launchers:
            return
        scripts = Path(self.bdist_dir, self.data_dir, "scripts")
        scripts.mkdir(parents=True, exist_ok=True)
        for launcher in self.launchers:
            shutil.copy(launcher, scripts)
        entry_points = Path(wheelfile_base, "entry_points.txt")
        lines = entry_points.read_text(encoding="utf-8").splitlines(keepends=True)
        kept = [line for line in lines if line.partition("=")[0].strip() not in COMMANDS]
        entry_points.write_text("".join(kept), encoding="utf-8")
