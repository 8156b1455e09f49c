"""Compiles shadir's core with mypyc. All else about the package is in pyproject.toml.

The same source is installed as it is when there is no C compiler, when the install is editable,
and when SHADIR_BUILD=interpreted. With SHADIR_BUILD=compiled a missing compiler is an error.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

sys.path.insert(0, str(Path(__file__).parent / "launcher"))
from launcher_build import WheelWithLauncher

# Not `grammar`: compiled code inlines its constants, and its classes are read by reflection.
COMPILED = ["ir", "analysis", "formats/spirv", "formats/binary", "passes/manager", "passes/opt"]
COMPILED += ["passes/pipelines.py", "passes/legalize/hlsl.py", "passes/legalize/legality.py"]
LEFT_INTERPRETED = [
    # These gain little, as `-O` spends no time in them, and each adds to the time of an install.
    "analysis/affine_shapes.py",
    "analysis/divergence.py",
    "analysis/interface.py",
    "analysis/liveness.py",
    "analysis/ports.py",
    "analysis/resources.py",
    "analysis/spec_constants.py",
    "analysis/stages.py",
    "formats/spirv/writer/lowered",
    "ir/conversions.py",
    "ir/edit/arguments.py",
    "ir/edit/declarations.py",
    "ir/edit/lowered_memory.py",
    "ir/edit/substitution.py",
    "ir/info.py",
    "ir/intrinsics.py",
    "ir/locations.py",
    "ir/samplers.py",
    "passes/manager/plugins.py",
    "passes/manager/registry.py",
    "passes/opt/values/user_rules.py",
    # Users meet the decorators, and should see their docstrings.
    "passes/manager/decorators.py",
    # Users subclass a layout, which compiled code would not allow.
    "ir/layouts.py",
    "ir/opencl.py",
    "ir/opencl_std.py",
    # Formulas mix Python numbers with a class that interpreted code derives from.
    "ir/compound.py",
    "ir/evaluation.py",
    "ir/numeric.py",
]
# Level 2 runs about a tenth faster than level 1, for half as much again of build time.
OPTIMISATION_LEVEL = os.environ.get("MYPYC_OPT_LEVEL", "2")
# An installer also runs this file just for metadata, and mypyc is too slow to run for nothing.
BUILDING_COMMANDS = {"bdist_wheel", "build", "build_ext", "install"}


class ParallelBuild(build_ext):
    """Nearly all the C belongs to one extension, whose files setuptools would take one by one."""

    def build_extensions(self):
        compile_files = self.compiler.compile

        def compile_each(sources, **options):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = pool.map(lambda source: compile_files([source], **options), sources)
                return [path for paths in objects for path in paths]

        self.compiler.compile = compile_each
        super().build_extensions()


def can_compile(scratch):
    """Whether a C compiler and Python's headers are here, by trying them."""
    source = scratch / "probe.c"
    source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return NULL; }\n")
    command = build_ext(Distribution({"ext_modules": [Extension("probe", [str(source)])]}))
    command.build_lib = command.build_temp = str(scratch / "probe")
    try:
        command.ensure_finalized()
        command.run()
    except (BaseError, CCompilerError, OSError):
        return False
    return True


def is_among(path, places):
    return any(path.is_relative_to(Path("src/shadir", place)) for place in places)


def extensions(scratch):
    wanted = os.environ.get("SHADIR_BUILD")
    if wanted not in (None, "compiled", "interpreted"):
        sys.exit(f"SHADIR_BUILD is 'compiled' or 'interpreted', not {wanted!r}")
    if wanted == "interpreted" or BUILDING_COMMANDS.isdisjoint(sys.argv):
        return []
    if sys.implementation.name != "cpython" or not can_compile(scratch):
        if wanted == "compiled":
            sys.exit("shadir: compiling needs CPython, its headers and a C compiler")
        print("shadir: no working C compiler; installing the interpreted build", file=sys.stderr)
        return []

    from mypyc.build import mypycify

    # A package's `__init__` only lists names, and keeps its docstring by staying Python. Not those
    # that list passes: from compiled code an import loads no library of its own, and starts sooner.
    modules = sorted(
        str(path)
        for path in Path("src/shadir").rglob("*.py")
        if is_among(path, COMPILED)
        and not is_among(path, LEFT_INTERPRETED)
        and (path.name != "__init__.py" or path.parent.parent.name == "opt")
    )
    built = mypycify(
        [f"--cache-dir={scratch / 'mypy'}", "--follow-imports=silent", *modules],
        opt_level=OPTIMISATION_LEVEL,
        debug_level="0",
        multi_file=True,
        group_name="shadir",
        target_dir=str(scratch / "c"),
    )
    # A warning about generated C, from a compiler newer than mypyc, must not stop an install.
    for each in built:
        each.extra_compile_args = [flag for flag in each.extra_compile_args if flag != "-Werror"]
        if sys.platform == "linux":
            # Calls between our files, and into Python, then go direct and not through stubs.
            each.extra_compile_args += ["-fno-plt", "-fno-semantic-interposition"]
            each.extra_link_args = ["-Wl,-Bsymbolic"]
    return built


# Built outside the checkout, so that nothing stale can reach a later wheel or hide edited source.
with tempfile.TemporaryDirectory(prefix="shadir-build-") as folder:
    setup(
        ext_modules=extensions(Path(folder)),
        cmdclass={"build_ext": ParallelBuild, "bdist_wheel": WheelWithLauncher},
        options={"build": {"build_base": folder}},
    )
