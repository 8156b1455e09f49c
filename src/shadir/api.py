"""The library: `optimize`, `link`, `load` and `Module`."""

from __future__ import annotations

import copyreg
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from shadir.driver import Recipe, compile_module, faults_as_errors
from shadir.errors import Error, UsageError
from shadir.files import read_file, shown
from shadir.formats.registry import (
    IR_BINARY,
    IR_TEXT,
    SPIRV,
    format_by_magic,
    read_shader,
    without_names,
    write_shader,
)
from shadir.ir.debug import Location
from shadir.ir.edit.clone import clone_shader
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.passes.manager.definition import Pass
from shadir.passes.manager.plugins import as_plugins
from shadir.passes.manager.steps import Group
from shadir.sources import languages
from shadir.sources.loader import Compiler, compile_as_saved, translate
from shadir.sources.options import SourceOptions

if TYPE_CHECKING:
    from shadir.codegen.gpu.compiler import CompiledKernel
    from shadir.passes.preshader.request import PreshaderRequest
    from shadir.passes.specialize.specialization import Specialization
    from shadir.report.profile.results import ShaderProfile
    from shadir.report.reflection import Reflection
    from shadir.run.functions.library import FunctionLibrary
    from shadir.run.preshaders import Preshader
    from shadir.run.program import Program
    from shadir.run.results import Results
    from shadir.verify.check.verdict import Verdict
    from shadir.webgpu import WgslTranslation

Binary = bytes | bytearray | memoryview
Places = str | Sequence[int] | Mapping[str, Sequence[int]]
Plugins = Sequence[str | os.PathLike[str] | Pass | Group]


class Module:
    """A shader module. `ir` is its IR, and `str()` gives that as text."""

    def __init__(self, ir: Shader) -> None:
        if not isinstance(ir, Shader):
            raise TypeError(f"Module takes IR, not {type(ir).__name__}; load reads bytes or a path")
        self.ir = ir
        # Kept out of the IR, which would write them.
        self._lines: dict[Instr, Location] = {}
        self._stripped = False

    def clone_with_lines(self) -> Shader:
        """A copy of the IR that knows the lines of the GLSL or HLSL that it was loaded from."""
        with compiling():
            clone = clone_shader(self.ir)
            for instr, copy in _twins(self.ir, clone):
                copy.loc = copy.loc or self._lines.get(instr)
        return clone

    def optimize(
        self,
        *,
        size: bool = False,
        passes: str | None = None,
        exact_floats: bool = False,
        keep_bindings: bool = False,
        strip: bool = False,
        debug: bool = False,
        spec: Mapping[Any, object] | None = None,
        freeze_spec: bool = False,
        uniforms: Mapping[str, object] | None = None,
        plugins: Plugins = (),
        preshader: Places | None = None,
        preshader_size: int | None = None,
    ) -> bool:
        """Optimise in place, and say whether anything changed. Options are `shadir.optimize`'s."""
        values = _specialization(spec, freeze_spec, uniforms)
        recipe = _recipe(size, passes, exact_floats, keep_bindings, strip, debug, values, plugins)
        recipe.preshader = _preshader_request(preshader, preshader_size)
        with compiling(), faults_as_errors():
            self._stripped |= recipe.strips
            return recipe.apply(self.ir)

    def to_spirv(self) -> bytes:
        """The module as little-endian SPIR-V."""
        return self._write(SPIRV)

    def to_sirb(self) -> bytes:
        """The module as binary IR, which holds any stage of lowering and which `load` reads."""
        return self._write(IR_BINARY)

    def to_wgsl(self, **options: object) -> str:
        """The module as WGSL, for WebGPU. The module does not change.

        Args:
            options: Those of `--wgsl`, such as `flip_y=False`.
        """
        with compiling(), faults_as_errors():
            return self._translated(options).text

    def describe_wgsl(self, **options: object) -> dict[str, Any]:
        """What a WebGPU host must know to use `to_wgsl` with the same options, as JSON's data."""
        with compiling(), faults_as_errors():
            return self._translated(options).description

    def _translated(self, options: Mapping[str, object]) -> WgslTranslation:
        from shadir.passes.legalize.wgsl.options import checked_options
        from shadir.webgpu import translate

        shader = without_names(self.ir) if self._stripped else self.clone_with_lines()
        return translate(shader, checked_options(options))

    def reflect(self) -> Reflection:
        """Its entry points, bindings, block layouts and specialisation constants."""
        from shadir.report.reflection import reflect

        with compiling(), faults_as_errors():
            return reflect(self.ir)

    def profile(
        self,
        call: Callable[[Program], Results] | None = None,
        *,
        entry: str | None = None,
        size: bool = False,
        passes: str | None = None,
        exact_floats: bool = False,
        spec: Mapping[Any, object] | None = None,
        uniforms: Mapping[str, object] | None = None,
        plugins: Plugins = (),
        **options: Any,
    ) -> ShaderProfile:
        """Estimate the cost of each line and function, after optimising a copy of the module.

        Args:
            call: Counts what a run executes. It is given a `Program`, and returns what the
                program's `draw`, `dispatch` or `invoke` does. No array is changed.
            entry: The entry point, if there are several.
            size: As for `optimize`, like `passes`, `exact_floats`, `spec`, `uniforms`, `plugins`.
            options: For that run, those of `shadir.run.prepare`, such as `subgroup_size`.
        """
        from shadir.profiler import Profiler
        from shadir.run import prepare

        if options and call is None:
            raise UsageError(f"{', '.join(options)}: only a profile of a call takes such options")
        values = _specialization(spec, True, uniforms)
        recipe = _recipe(size, passes, exact_floats, True, False, False, values, plugins)
        profiler = Profiler(self.clone_with_lines(), entry, recipe)
        if call is None:
            return profiler.estimate()
        return profiler.measure(lambda shader: call(prepare(shader, debug=True, **options)))

    def preshader(self) -> Preshader | None:
        """The code that fills its preshader's block; None if nothing has moved out of it."""
        from shadir.analysis.preshaders import find_preshader
        from shadir.run.preshaders import Preshader

        with compiling(), faults_as_errors():
            found = find_preshader(clone_shader(self.ir))
            return None if found is None else Preshader(found)

    def compile(
        self,
        target: str,
        *,
        entry: str | None = None,
        spec: Mapping[Any, object] | None = None,
        uniforms: Mapping[str, object] | None = None,
        bounds_checks: bool = True,
        local_size: int | Sequence[int] | None = None,
        local_bytes: Mapping[Any, int] | None = None,
    ) -> CompiledKernel:
        """Compile a compute shader or an OpenCL kernel for a GPU. The module does not change.

        Args:
            target: `"sm_75"` to `"sm_90"` for PTX; `"gfx1030"`, `"gfx1100"` or `"gfx1201"` for AMD.
            entry: The entry point, if there are several.
            spec: Specialisation constants, by name or id. The others take their defaults.
            uniforms: Values at which to fix uniforms, by keys such as `"Scene.tint"`.
            bounds_checks: Out of bounds, read zero and write nothing.
            local_size: The work-items of an OpenCL kernel's group.
            local_bytes: The sizes of its `local` arguments, by position or name.
        """
        from shadir.codegen.gpu.request import KernelRequest

        if not isinstance(local_bytes, Mapping | None):
            raise TypeError("local_bytes takes a mapping, such as {'tile': 1024}")
        size = local_size if isinstance(local_size, Sequence | None) else [local_size]
        sizes = list((local_bytes or {}).items())
        values = _specialization(spec, False, uniforms)
        request = KernelRequest(target, entry, values, size, sizes, bool(bounds_checks))
        return request.compile(self.clone_with_lines())

    def __str__(self) -> str:
        return self._write(IR_TEXT).decode()

    def _write(self, format: str) -> bytes:
        with compiling(), faults_as_errors():
            return write_shader(self.ir, format, self._stripped)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from shadir.report.explain.notebook import render_module

        with compiling(), faults_as_errors():
            return render_module(self.ir)

    def __repr__(self) -> str:
        entries = ", ".join(repr(entry.name) for entry in self.ir.entry_points)
        return f"<shadir.Module, entry points: {entries or 'none'}>"

    def __getstate__(self) -> dict[str, Any]:
        """The lines travel in a copy of the IR, as instructions cannot travel alone."""
        return vars(self) | {"_lines": self.clone_with_lines() if self._lines else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with compiling():
            pairs = _twins(state["ir"], state["_lines"]) if state["_lines"] else ()
            vars(self).update(state, _lines={instr: twin.loc for instr, twin in pairs if twin.loc})


def _pickle_shader(shader: Shader) -> tuple[Callable[[bytes], Shader], tuple[bytes]]:
    """As binary IR: the IR's objects are interned, and linked too deeply for `pickle`."""
    return _unpickle_shader, (Module(shader).to_sirb(),)


def _unpickle_shader(binary: bytes) -> Shader:
    return load(binary).ir


copyreg.pickle(Shader, _pickle_shader)


def _twins(shader: Shader, copy: Shader) -> Iterator[tuple[Instr, Instr]]:
    return zip(shader.instructions(), copy.instructions(), strict=True)


def optimize(
    data: Binary,
    *,
    size: bool = False,
    passes: str | None = None,
    exact_floats: bool = False,
    keep_bindings: bool = False,
    strip: bool = False,
    debug: bool = False,
    spec: Mapping[Any, object] | None = None,
    freeze_spec: bool = False,
    uniforms: Mapping[str, object] | None = None,
    plugins: Plugins = (),
    preshader: Places | None = None,
    preshader_size: int | None = None,
) -> bytes:
    """Optimise a SPIR-V module.

    A module that shadir cannot take apart safely comes back unoptimised, with a `RuntimeWarning`.
    It is still stripped if asked; `passes` and values to fix raise `UnsupportedError`.

    Args:
        size: Put size first, as `-Os` does.
        passes: A pass list such as `"cse,dce"`, to run instead of the built-in pipeline.
        exact_floats: Allow only rewrites that keep every bit of every float.
        keep_bindings: Keep resources that no code uses.
        strip: Drop names and debug information.
        debug: Check the IR, and what each pass reports, after every pass. Slow.
        spec: Values at which to fix specialisation constants, by name or id.
        freeze_spec: Fix the other specialisation constants at their defaults.
        uniforms: Values at which to fix uniforms, by keys such as `"Scene.tint"`.
        plugins: Passes of your own, or Python files that define them, for `passes` to name.
        preshader: A free set and binding, such as `(3, 0)`, for a new uniform block that takes
            the results of the arithmetic on uniforms. `Module.preshader` fills it.
        preshader_size: The most bytes that the block may have.
    """
    if not isinstance(data, Binary):
        raise TypeError(f"optimize takes bytes, not {type(data).__name__}; load takes a path")
    values = _specialization(spec, freeze_spec, uniforms)
    recipe = _recipe(size, passes, exact_floats, keep_bindings, strip, debug, values, plugins)
    recipe.preshader = _preshader_request(preshader, preshader_size)
    remarks: list[str] = []
    output = compile_module(bytes(data), recipe, remarks.append)
    for remark in remarks:
        warnings.warn(remark, RuntimeWarning, stacklevel=2)
    return output


def link(
    modules: Sequence[Binary | Module],
    *,
    pack: bool = False,
    size: bool = False,
    passes: str | None = None,
    exact_floats: bool = False,
    keep_bindings: bool = False,
    strip: bool = False,
    debug: bool = False,
    spec: Mapping[Any, object] | None = None,
    freeze_spec: bool = False,
    uniforms: Mapping[str, object] | None = None,
    plugins: Plugins = (),
    preshader: Places | None = None,
    preshader_size: int | None = None,
) -> list[bytes]:
    """Optimise all the stages of one graphics pipeline together, and give each back as SPIR-V.

    They may come in any order, and come back in the same. A `Module` is not changed. The results
    fit only each other. Other options are those of `optimize`.

    Args:
        pack: Pack the varyings that are left into fewer locations.
    """
    given = list(modules)
    if not all(isinstance(each, Binary | Module) for each in given):
        raise TypeError("link takes a list of bytes or of modules; load takes a path")
    values = _specialization(spec, freeze_spec, uniforms)
    recipe = _recipe(size, passes, exact_floats, keep_bindings, strip, debug, values, plugins)
    recipe.preshader = _preshader_request(preshader, preshader_size)
    with compiling(), faults_as_errors():
        shaders = [
            clone_shader(each.ir) if isinstance(each, Module) else read_shader(bytes(each))
            for each in given
        ]
        recipe.specialize_stages(shaders)
        remarks = recipe.link(shaders, bool(pack))
        outputs = [write_shader(shader) for shader in shaders]
    for remark in remarks:
        warnings.warn(remark, RuntimeWarning, stacklevel=2)
    return outputs


def check(
    a: Binary | Module,
    b: Binary | Module,
    *,
    exact_floats: bool = False,
    min_coverage: float = 80,
    seed: int = 1,
    spec: Mapping[int | str, Any] | None = None,
    uniforms: Mapping[str, Any] | None = None,
    buffers: Mapping[Any, Any] | None = None,
    groups: int | Sequence[int] = (),
) -> Verdict:
    """Test whether `b` does what `a` does, as `shadir check` does. Neither is modified.

    The verdict's `status` is "same", "differs" or "unknown". Its `differences`, `doubts`,
    `unreached` and `notes` give the words of the command.

    Args:
        exact_floats: Compare floats bit for bit.
        min_coverage: The percentage of the live instructions of `a` that "same" needs.
        seed: For the generated inputs.
        spec: Specialisation constants that every run gets, by name or id.
        uniforms: Likewise, members of uniform blocks and of the push constants.
        buffers: Likewise, NumPy arrays by binding or name.
        groups: Likewise, the number of workgroups.
    """
    from shadir.verify.check.options import CheckOptions, FixedInputs
    from shadir.verify.check.subjects import Subject, compare

    if not all(isinstance(each, Binary | Module) for each in (a, b)):
        raise TypeError("check takes bytes or modules; load takes a path")
    if not 0 <= min_coverage <= 100:
        raise UsageError(f"min_coverage is a percentage from 0 to 100, not {min_coverage!r}")
    if not isinstance(seed, int) or seed < 1:
        raise UsageError(f"a seed is a whole number from 1 up, not {seed!r}")
    fixed = FixedInputs(
        tuple((spec or {}).items()),
        tuple((uniforms or {}).items()),
        tuple((buffers or {}).items()),
        (groups,) if isinstance(groups, int) else tuple(groups),
    )
    x, y = (Subject(each.to_sirb() if isinstance(each, Module) else bytes(each)) for each in (a, b))
    return compare(x, y, CheckOptions(bool(exact_floats), seed, min_coverage, fixed))


def prove(
    a: Binary | Module, b: Binary | Module, *, exact_floats: bool = False, steps: int | None = None
) -> Verdict:
    """Prove that `b` does what `a` does, for all inputs. It needs the extra `shadir[prove]`.

    The verdict's `status` is "same" if that is proved, "differs" or "unknown". Its `proved`,
    `differences` and `doubts` give the words of `shadir check --prove`.

    Args:
        exact_floats: Prove that floats agree bit for bit, and not only as real numbers.
        steps: The most effort to spend.
    """
    from shadir.verify.check import options, proving
    from shadir.verify.check.preshaders import with_preshaders

    if not all(isinstance(each, Binary | Module) for each in (a, b)):
        raise TypeError("prove takes bytes or modules; load takes a path")
    with compiling(), faults_as_errors():
        x, y = (
            each.ir if isinstance(each, Module) else read_shader(bytes(each)) for each in (a, b)
        )
        limit = options.PROOF_STEPS if steps is None else steps
        exact = bool(exact_floats) or x.exact_floats
        (x,), (y,) = with_preshaders([x], [y]), with_preshaders([y], [x])
        return proving.prove(x, y, options.CheckOptions(exact, prove=True, proof_steps=limit))


def load(
    source: str | os.PathLike[str] | Binary,
    *,
    stage: str | None = None,
    entry: str | None = None,
    target_env: str | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
    debug_info: bool = False,
    shift: Mapping[str, int] | None = None,
    compiler: str | Sequence[str] | None = None,
    compiler_flags: str | Sequence[str] = (),
    name: str | os.PathLike[str] | None = None,
) -> Module:
    """Read bytes of SPIR-V or binary IR, a file in any language that shadir takes, or source text.

    A string is source text if it has a line break or ends in `}` or `;`, and names no file.

    Args:
        stage: `"vert"`, `"frag"`, `"comp"` and so on, for a file whose name does not tell.
        entry: The name of the entry point.
        target_env: What to compile or assemble for, such as `"vulkan1.3"`.
        include_dirs: Where `#include` looks.
        defines: Macros by name, with their values.
        debug_info: Give GLSL and HLSL source-level debug information, as `-g` does.
        shift: What to add to the numbers of HLSL's registers, such as `{"t": 16, "u": 32}`.
        compiler: Another compiler's command, such as `"slangc {input} -target spirv -o {output}"`.
        compiler_flags: More flags for the compiler.
        name: The file that source text stands for, such as `"blur.cs.hlsl"`. It tells the
            language (GLSL by default), the stage, and where includes are looked for first.
    """
    if not isinstance(shift, Mapping | None):
        raise TypeError("shift takes a mapping, such as {'t': 16}")
    options = SourceOptions(
        stage,
        entry,
        target_env,
        _folders(include_dirs),
        _macros(defines),
        debug_info=bool(debug_info),
        shifts=shift,
        compiler=compiler,
        compiler_flags=compiler_flags,
    )
    if name is not None and not isinstance(source, str):
        raise TypeError("name goes with source text, which is a str")
    if isinstance(source, Binary):
        return load_bytes(bytes(source), options)
    path, text = os.fspath(source), None
    if name is not None or (isinstance(source, str) and languages.is_source_text(source)):
        text = path.encode(errors="surrogateescape")
        path = _name_for_text(text, options) if name is None else os.fspath(name)
    remarks: list[str] = []
    module = load_file(path, options, remarks, lines_aside=True, text=text)
    for remark in remarks:
        warnings.warn(remark, RuntimeWarning, stacklevel=2)
    return module


def load_functions(
    source: str | os.PathLike[str],
    *,
    engine: str = "interpreter",
    stage: str | None = None,
    target_env: str | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
    shift: Mapping[str, int] | None = None,
    name: str | os.PathLike[str] | None = None,
    spec: Mapping[Any, object] | None = None,
    robust: bool = False,
    max_steps: int | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    diagnose: bool = True,
) -> FunctionLibrary:
    """Load the functions of GLSL or HLSL, to call them on numbers and NumPy arrays.

    `source` is a path or source text, and needs no `main`. The options are those of `load` and of
    `shadir.run.prepare`, except that `max_steps=None` stands for the default limit.
    """
    from shadir.run.engines import EngineOptions
    from shadir.run.functions.library import FunctionLibrary
    from shadir.run.interpreter.options import DEFAULT_MAX_STEPS
    from shadir.run.program import as_mapping
    from shadir.sources.functions import compile_functions

    if isinstance(source, Binary):
        raise TypeError("load_functions takes a path or source text, not bytes")
    steps = DEFAULT_MAX_STEPS if max_steps is None else max_steps
    choice = EngineOptions(engine, None, robust, steps, timeout, threads, None, diagnose)
    folders, macros = _folders(include_dirs), _macros(defines)
    options = SourceOptions(stage, None, target_env, folders, macros, shifts=shift)
    path, text = os.fspath(source), None
    if name is not None or (isinstance(source, str) and languages.is_source_text(source)):
        path, text = os.fspath(name or "source"), path.encode(errors="surrogateescape")
    remarks: list[str] = []
    with _naming(path):
        compiled = compile_functions(path, text, options, remarks.append)
        with faults_as_errors():
            library = FunctionLibrary(compiled, choice, dict(as_mapping(spec, "spec")))
    for remark in remarks:
        warnings.warn(remark, RuntimeWarning, stacklevel=2)
    return library


def _folders(include_dirs: Sequence[str | os.PathLike[str]]) -> list[str]:
    if isinstance(include_dirs, str | os.PathLike):
        raise TypeError("include_dirs takes a list of folders, not one")
    return [os.fspath(folder) for folder in include_dirs]


def _macros(defines: Mapping[str, object] | None) -> list[str]:
    if defines and not isinstance(defines, Mapping):
        raise TypeError("defines takes a mapping, such as {'LAMPS': 3}")
    return [
        f"{macro}={int(value) if isinstance(value, bool) else value}"
        for macro, value in (defines or {}).items()
    ]


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """A context whose errors start with the path."""
    try:
        yield
    except Error as error:
        error.args = (f"{shown(path)}: {error}",)
        raise


def _name_for_text(text: bytes, options: SourceOptions) -> str:
    if text.startswith(b"sir "):
        return "source.sir"
    if languages.is_shadertoy(text):
        return "source.glsl"
    if languages.language_in("", text, options.assumed_language) == SPIRV:
        raise UsageError("source text needs a stage for GLSL, or a name such as 'a.ps.hlsl'")
    return "source"


def load_bytes(data: bytes, options: SourceOptions) -> Module:
    with compiling(), faults_as_errors():
        is_module = format_by_magic(data) is not None
        # The reader says what is wrong with anything else.
        return Module(
            read_shader(translate("", data, options, warnings.warn) if is_module else data)
        )


def load_file(
    path: str,
    options: SourceOptions,
    remarks: list[str],
    lines_aside: bool = False,
    text: bytes | None = None,
) -> Module:
    """Errors name the file. A compiler's warnings are added to `remarks`.

    `text` is taken for the file's content, whatever is saved there.
    """
    compiler: Compiler = compile_as_saved
    if text is not None:
        from shadir.sources.text import compile_text

        compiler = partial(compile_text, text)
    with _naming(path):
        content = read_file(path) if text is None else text
        form = translate(path, content, options, remarks.append, compiler)
        with compiling(), faults_as_errors():
            module = Module(read_shader(form))
        language = languages.language_in(path, content, options.assumed_language)
        lacks_lines = not (options.compiler or options.debug_info)
        if lines_aside and lacks_lines and language in languages.THROUGH_GLSLANG:
            from shadir.sources.lines import find_lines

            module._lines = find_lines(module.ir, path, language, options, compiler)
        return module


def _recipe(
    size: bool,
    passes: str | None,
    exact_floats: bool,
    keep_bindings: bool,
    strip: bool,
    debug: bool,
    values: Specialization | None,
    plugins: Plugins,
) -> Recipe:
    if not isinstance(passes, str | None):
        raise TypeError("passes takes one string, such as 'cse,dce'")
    if size and passes is not None:
        raise UsageError("size chooses a built-in pipeline, so it cannot go with passes")
    if isinstance(plugins, str | os.PathLike | Pass | Group):
        raise TypeError("plugins takes a list")
    plugins = list(plugins)
    if any(map(callable, plugins)):
        raise TypeError("a function becomes a plugin through @function_pass or @module_pass")
    if plugins and passes is None:
        raise UsageError("a plugin's passes run only where they are listed, as in passes='O,mine'")
    # Compiled code takes nothing but a real bool for one.
    return Recipe(
        size=bool(size),
        passes=passes,
        exact_floats=bool(exact_floats),
        keep_bindings=bool(keep_bindings),
        strip=bool(strip),
        debug=bool(debug),
        specialization=values,
        plugins=as_plugins(plugins),
    )


def _preshader_request(places: Places | None, size: int | None) -> PreshaderRequest | None:
    if places is None and size is None:
        return None
    from shadir.passes.preshader.request import parse_request

    return parse_request(places, size)


def _specialization(
    spec: Mapping[Any, object] | None, freeze: bool, uniforms: Mapping[str, object] | None
) -> Specialization | None:
    if not (spec or freeze or uniforms):
        return None
    from shadir.passes.specialize.specialization import Specialization, from_mapping

    return Specialization(from_mapping(spec), bool(freeze), from_mapping(uniforms))
