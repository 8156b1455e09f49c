"""Compiles shadir's core with mypyc, and keeps every core busy while the C is compiled.

mypyc makes one library, with a C file for each module, and a small stub for each module that loads
that library. With GCC and Clang we gather those C files into a few units, as unity builds do: the
hot modules in one, and the rest in lightly optimised ones.
"""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from core_modules import HOT, compiled_modules, is_among
from setuptools import Distribution, Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

FAST_PATHS = Path(__file__).with_name("fast_paths.h").resolve()
HOT_LEVEL = os.environ.get("MYPYC_OPT_LEVEL", "2")
OTHER_LEVEL = min(HOT_LEVEL, "1")
# Enough for the cores to finish together. Each costs another reading of the headers.
OTHER_UNITS = 8
# An installer also runs setup.py just for metadata, and mypyc is too slow to run for nothing.
BUILDING_COMMANDS = {"bdist_wheel", "build", "build_ext", "install"}

_MODULE_PREFIX = "__native_shadir___"
_TOP_LEVEL = re.compile(r"^char CPyDef_\w+__top_level__\(void\)", re.MULTILINE)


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

    built = mypycify(
        [f"--cache-dir={os.devnull}", "--follow-imports=silent", *map(str, compiled_modules())],
        opt_level=HOT_LEVEL,
        debug_level="0",
        multi_file=True,
        group_name="shadir",
        target_dir=str(scratch / "c"),
    )
    for each in built:
        # A warning about generated C, from a compiler newer than mypyc, must not stop an install.
        each.extra_compile_args = [flag for flag in each.extra_compile_args if flag != "-Werror"]
        if sys.platform == "linux":
            # Calls between our files, and into Python, then go direct and not through stubs.
            each.extra_compile_args += ["-fno-plt", "-fno-semantic-interposition"]
            each.extra_link_args = ["-Wl,-Bsymbolic"]
    return built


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


class ParallelBuild(build_ext):
    """Nearly all the C belongs to one extension, whose files setuptools would take one by one."""

    def build_extensions(self):
        compile_files, is_like_gcc = self.compiler.compile, self.compiler.compiler_type == "unix"
        if is_like_gcc:
            self.hasten_stubs([each for each in self.extensions if len(each.sources) == 1])

        def compile_in_parallel(sources, extra_postargs, **options):
            def compile_one(source, flags):
                return compile_files([source], extra_postargs=extra_postargs + flags, **options)

            has_units = is_like_gcc and len(sources) > 1
            jobs = units(sources) if has_units else {source: [] for source in sources}
            return [path for paths in pool.map(compile_one, jobs, jobs.values()) for path in paths]

        self.compiler.compile = compile_in_parallel
        self.parallel = os.cpu_count()
        with ThreadPoolExecutor(self.parallel) as pool:
            super().build_extensions()

    def hasten_stubs(self, stubs):
        """Reading Python.h is most of the work on a stub. GCC takes a precompiled one instead."""
        folder = Path(self.build_temp, "precompiled")
        folder.mkdir(parents=True, exist_ok=True)
        source, flags = folder / "header.c", [*stubs[0].extra_compile_args, "-O0"]
        source.write_text("#include <Python.h>\n", encoding="utf-8")
        (header,) = self.compiler.compile(
            [str(source)], str(folder), extra_preargs=["-x", "c-header"], extra_postargs=flags
        )
        Path(header).rename(folder / "Python.h.gch")
        for stub in stubs:
            stub.extra_compile_args, stub.include_dirs = flags, [str(folder)]


def units(sources):
    """What to compile in place of the library's files, each with its flags, the longest first."""
    generated = {Path(each) for each in sources if Path(each).name.startswith(_MODULE_PREFIX)}
    hot_names = {c_file_name(module) for module in compiled_modules() if is_among(module, HOT)}
    hot = sorted(path for path in generated if path.name in hot_names)
    others = sorted(generated.difference(hot), key=lambda path: (-path.stat().st_size, path))
    jobs = {write_unit("hot", hot): []}
    for number in range(OTHER_UNITS):
        jobs[write_unit(f"other{number}", others[number::OTHER_UNITS])] = [f"-O{OTHER_LEVEL}"]
    for source in sources:
        if Path(source) not in generated:
            # mypyc's run-time library is hot. The file that starts the modules is not.
            jobs[source] = ["-O0"] if Path(source).name.startswith("__native") else []
    return jobs


def c_file_name(module):
    return f"__native_{'___'.join(module.relative_to('src').with_suffix('').parts)}.c"


def write_unit(name, files):
    lines = ['#include "__native_shadir.h"', '#include "__native_internal_shadir.h"']
    lines.append(FAST_PATHS.read_text(encoding="utf-8"))
    for file in files:
        # A third of the C is the modules' top levels, which run once.
        text = file.read_text(encoding="utf-8")
        lines += [f"RUNS_ONCE {head};" for head in _TOP_LEVEL.findall(text)]
        lines.append(f'#include "{file.name}"')
    unit = files[0].with_name(f"unit_{name}.c")
    unit.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return str(unit)
