"""Which modules mypyc compiles, and how hard the C compiler works on each."""

from pathlib import Path

PACKAGE = Path("src/shadir")

# Not `grammar`: compiled code inlines its constants, and its classes are read by reflection.
COMPILED = ["ir", "analysis", "formats/spirv", "formats/binary", "passes/manager", "passes/opt"]
COMPILED += ["passes/legalize/hlsl.py", "passes/legalize/legality.py"]
# Of the passes for WGSL, only those that look at every module.
COMPILED += ["formats/wgsl", "report/webgpu"]
COMPILED += [f"passes/legalize/wgsl/{name}.py" for name in ("constant_expressions", "value_names")]
COMPILED += [f"passes/legalize/wgsl/{name}.py" for name in ("layout_planner", "overrides")]

LEFT_INTERPRETED = [
    # `-O` spends no time in these, and each would add to the time of an install.
    *("analysis/affine_shapes.py", "analysis/divergence.py", "analysis/interface.py"),
    *("analysis/liveness.py", "analysis/ports.py", "analysis/resources.py"),
    "analysis/preshaders.py",
    "analysis/estimate.py",
    *("analysis/spec_constants.py", "analysis/stages.py", "formats/spirv/strip.py"),
    *("formats/spirv/writer/lowered", "ir/conversions.py", "ir/edit/arguments.py"),
    *("ir/edit/declarations.py", "ir/edit/lowered_memory.py", "ir/edit/substitution.py"),
    *("ir/info.py", "ir/intrinsics.py", "ir/locations.py", "ir/opaque.py", "ir/opencl.py"),
    *("ir/opencl_std.py", "ir/samplers.py", "passes/manager/pass_list.py"),
    *("passes/manager/plugins.py", "passes/manager/registry.py", "passes/opt/values/user_rules.py"),
    *("analysis/binding_rule.py", "analysis/handles.py"),
    *("analysis/naming.py", "ir/edit/pointer_results.py"),
    # Few shaders need these parts of the WGSL writer, and a refusal is an interpreted exception.
    *(f"formats/wgsl/{name}.py" for name in ("atomics", "packed_dots", "refusal", "relayout")),
    *(f"formats/wgsl/{name}.py" for name in ("overrides", "subgroups", "coalescing", "loops")),
    # Tables run once, and make a great deal of C.
    *(f"passes/opt/rules/{name}.py" for name in ("bits", "booleans", "comparisons", "floats")),
    *(f"passes/opt/rules/{name}.py" for name in ("idioms", "integers", "matrices", "operators")),
    # Users meet the decorators, and should see their docstrings.
    "passes/manager/decorators.py",
    # Compiled code would take the branch that is only for type checkers.
    "ir/native_int.py",
    # Users subclass a layout, which compiled code would not allow.
    "ir/layouts.py",
    # Formulas mix Python numbers with a class that interpreted code derives from.
    *("ir/compound.py", "ir/edit/numbers.py", "ir/evaluation.py", "ir/numeric.py"),
]

# Where a profile of `-O` spends its time. They are optimised fully, and inlined into each other.
HOT = [
    *(f"ir/{name}.py" for name in ("values", "instructions", "control", "types", "constants")),
    *(f"ir/{name}.py" for name in ("typecheck", "signatures", "derefs", "decorations")),
    *("ir/disposal.py", "ir/floats.py", "ir/strings.py", "formats/spirv/encodings.py"),
    *(f"formats/spirv/reader/{name}.py" for name in ("words", "id_table", "scope", "code")),
    *(f"formats/spirv/reader/{name}.py" for name in ("annotations", "basic_blocks", "module")),
    *(f"formats/spirv/reader/{name}.py" for name in ("declarations", "types")),
    *(f"formats/spirv/writer/{name}.py" for name in ("sections", "globals", "code", "function")),
    *(f"analysis/{name}.py" for name in ("value_numbering", "dominance", "alias", "accesses")),
    *(f"passes/opt/values/{name}.py" for name in ("peephole", "components", "candidates")),
    *("passes/opt/values/vector_dce.py", "passes/opt/rules/matcher.py", "analysis/clobbers.py"),
    *(f"passes/opt/values/regrouping/{name}.py" for name in ("chains", "promising")),
    *("passes/opt/rules/index.py", "passes/opt/memory/mem2reg", "passes/opt/flow/dce.py"),
]


def is_among(path, places):
    return any(path.is_relative_to(PACKAGE / place) for place in places)


def compiled_modules():
    # A package's `__init__` only lists names, and keeps its docstring by staying Python. Not those
    # that list passes: from compiled code an import loads no library of its own, and starts sooner.
    return sorted(
        path
        for path in PACKAGE.rglob("*.py")
        if is_among(path, COMPILED)
        and not is_among(path, LEFT_INTERPRETED)
        and (path.name != "__init__.py" or path.parent.parent.name == "opt")
    )
