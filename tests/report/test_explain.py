"""What `shadir explain` records, and the command itself."""

import random
import subprocess
from itertools import chain
from pathlib import Path

import pytest
from support import example, judges
from support.command import offer_pass, shadir
from support.ir import parse

from shadir import load, optimize
from shadir.analysis.naming import demangled
from shadir.driver import Recipe
from shadir.formats.text.printer import print_shader
from shadir.ir import ops
from shadir.ir.edit.clone import clone_shader
from shadir.passes.opt.module.strip_debug import strip_debug
from shadir.report.explain.listing import Line, edits_between
from shadir.report.explain.notebook import MOST_LINES, render_module
from shadir.report.explain.recording import Recording
from shadir.report.pages.source import place_of, source_files
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

OPTIONS = dict.fromkeys(["size", "exact_floats", "keep_bindings", "strip", "debug"], False)
RECIPE = Recipe(passes=None, **OPTIONS)


@pytest.mark.parametrize("seed", range(4))
def test_watching_changes_nothing_and_draws_a_sound_graph(seed):
    watched = random_shader(RandomSource.seeded(seed))
    alone = clone_shader(watched)
    recording = Recording(watched, RECIPE)
    RECIPE.apply(alone)
    strip_debug(watched), strip_debug(alone)
    assert print_shader(watched) == print_shader(alone)
    for graph in (graph for snapshot in recording.snapshots for graph in snapshot.graphs):
        cells = {(node.column, node.row) for node in graph.nodes}
        assert len(cells) == len(graph.nodes)
        for edge in graph.edges:
            top, bottom = graph.nodes[edge.source].row, graph.nodes[edge.target].row
            assert (top >= bottom) == (edge.kind == "back")
            assert not any((edge.track, row) in cells for row in range(top + 1, bottom))


def test_edits_make_the_new_lines_of_the_old():
    dice = random.Random(1)

    def shuffled(count):
        kept = dice.sample(range(count), count * 2 // 3)
        return sorted(kept, key=lambda number: number + dice.gauss(0, 2))

    def listing():
        return {
            function: [Line(dice.choice("ab}"), (n,) if n % 4 else ()) for n in shuffled(30)]
            for function in shuffled(5)
        }

    for _ in range(100):
        before, after, made, position = listing(), listing(), [], 0
        old, new = ([*chain(*each.values())] for each in (before, after))
        for edit in edits_between(before, after):
            made += [edit] if isinstance(edit, Line) else old[position : position + max(edit, 0)]
            position += 0 if isinstance(edit, Line) else abs(edit)
        assert (made, position) == (new, len(old))
        assert edits_between(after, after) == [len(new)]


@pytest.mark.parametrize(
    ("mangled", "name"),
    [
        ("shade(vf3;struct-Lamp-vf3-f11;", "shade"),
        ("here(", "here"),
        ("@main(vf4;", "main"),
        ("Lamp::dim(f1;", "Lamp::dim"),
        ("_Z5shadeDv3_ff", "shade"),
        ("_Z9short", "_Z9short"),
        ("src.main", "src.main"),
        ("f(x)", "f(x)"),
    ],
)
def test_demangling(mangled, name):
    assert demangled(mangled) == name


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_lines_lead_to_the_source(flag, target):
    # glslang cuts a text this long into several instructions for -g.
    filler = f"// {'x' * 100}\r\n" * (3000 if flag == "-g" else 1)
    source = f"#version 450\n{filler}layout(location = 0) out float x;\n#line 9000\n"
    source += "void main() {\n  x = sin(x);\n}\n"
    shader = load(judges.compile_glsl(source, "frag", target, [flag])).ir
    (sine,) = shader.functions[0].instructions_of(ops.SIN)
    name, number = place_of(sine.loc)
    lines = source_files(shader)[name]
    assert (lines[1], lines[number]) == ("#version 450", "  x = sin(x);")


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_the_compiled_file_comes_ahead_of_those_that_it_includes(flag, tmp_path):
    (tmp_path / "a.glsl").write_text("struct S { float x; };\nfloat f(S s) { return s.x; }\n")
    (tmp_path / "b.frag").write_text(
        '#version 450\n#extension GL_GOOGLE_include_directive : require\n#include "a.glsl"\n'
        "layout(location = 0) out float x;\nvoid main() { x = f(S(1.0)); }\n"
    )
    command = [judges.require("glslang"), "-V", flag, "b.frag", "-o", "b.spv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    files = source_files(load(tmp_path / "b.spv").ir)
    assert [Path(name).name for name in files] == ["b.frag", "a.glsl"]


def test_a_failing_pass_still_gives_the_page_up_to_it(monkeypatch, tmp_path):
    offer_pass(monkeypatch, "faulty", lambda shader: 1 / 0)
    page = tmp_path / "page.html"
    done = shadir("explain", example.PATH, "-o", page, "--passes", "inline-functions,faulty")
    assert done.returncode == 70 and "the pass faulty" in done.stderr
    assert "inline-functions" in page.read_text("utf-8")
    assert "ZeroDivisionError" in page.read_text("utf-8")


def test_check_names_the_pass_at_fault(monkeypatch):
    def miscompile(shader):
        for function in shader.functions:
            for instr in function.instructions_of(ops.FMUL):
                instr.op = ops.FADD
        return True

    offer_pass(monkeypatch, "wrong", miscompile)
    done = shadir("explain", example.PATH, "-o", "-", "--check", "--passes", "dce,wrong")
    assert done.returncode == 1
    assert "the pass wrong changes what it does" in done.stdout


def test_the_flags_of_opt_hold():
    flags = ["-Os", "--strip", "--debug", "--uniform", "Lamps.tint[0]=1,0,0,1"]
    done = shadir("explain", example.PATH, "-o", "-", *flags)
    assert done.returncode == 0, done.stderr
    assert all(f'"name":"{name}"' in done.stdout for name in ["specialise", "strip-debug"])


def test_the_page_never_replaces_the_shader(tmp_path):
    path = tmp_path / "a.spv"
    path.write_bytes(data := optimize(example.MODULE))
    assert shadir("explain", path, "-o", path).returncode == 2
    assert path.read_bytes() == data


def test_a_notebook_gets_only_the_start_of_a_long_module():
    sums = "\n".join(f"%v{i + 1} = sin %v{i}" for i in range(MOST_LINES))
    display = render_module(parse(f"func @f(%v0: f32) {{\n{sums}\n}}"))
    assert "%v400 " in display and f"%v{MOST_LINES} " not in display
    assert "and 4 more" in display
