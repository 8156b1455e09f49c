"""The page of `shadir explain`, and a module's display, in a browser."""

import json
import re

import pytest
from support import example, judges
from support.command import shadir

from shadir import load

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*7}}<!--&amp;'\"\u2028  // <-- 1"


@pytest.fixture
def explain(visit, tmp_path):
    def explain(path, *flags):
        done = shadir("explain", path, "-o", tmp_path / "page.html", *flags)
        assert (done.returncode, done.stderr) == (0, "")
        return visit(tmp_path / "page.html")

    return explain


def rows(page, kind=""):
    return [
        text.strip("+\N{MINUS SIGN} ")
        for text in page.locator(f"#listing .row{kind}").all_text_contents()
    ]


def click_row(page, text):
    page.fill("#find", text)
    page.click("#listing .found .value")


def without_names(lines):
    return [re.sub(r"%[\w.]+", "%", line).strip() for line in lines]


def test_the_first_and_last_steps_are_the_input_and_the_output(explain):
    page, module = explain(example.PATH), load(example.PATH)
    module.ir.debug = []
    page.set_viewport_size({"width": 1400, "height": 3000})
    page.click("text=/^IR$/")
    assert without_names(rows(page)) == without_names(str(module).splitlines())
    module.optimize()
    page.click("#plot .column:last-child")
    assert without_names(rows(page)) == without_names(str(module).splitlines())
    page.set_viewport_size({"width": 1400, "height": 820})
    assert page.is_hidden("#source")
    assert page.inner_text("#outcome") == "80 → 37 instructions"


def test_following_a_value_across_passes_and_to_its_source(explain):
    judges.require("glslang")
    page = explain(example.SOURCE)
    click_row(page, "%facing = ")
    assert page.inner_text("#source .followed").strip().startswith("float facing = dot(")
    assert re.search(r"lower-vars-to-ssa turned %facing into %\d+", page.inner_text("#trail"))
    page.click("#passes button:last-child")
    (row,) = rows(page, ".followed")
    assert " = dot " in row
    page.click("text=Control flow")
    assert page.locator(".node").count() == 7
    assert page.locator("path.back").count() == 1
    assert "if %" in page.text_content(".node.followed")

    page.click("#source >> text=surface.base = texture")
    assert [row.split()[2] for row in rows(page, ".followed")] == ["load"] * 2 + [
        "sample",
        "shuffle",
    ]
    page.click("text=Why not")
    page.click("#loops .link")
    assert "for (int lamp" in page.inner_text("#source .followed")


def test_differences_and_copies(explain, tmp_path):
    (tmp_path / "a.sir").write_text("""
        func @twice(%x: f32) -> f32 { %sum = fadd %x, %x; return %sum }
        func @f(%a: f32) -> f32 [LinkageAttributes("f", 0)] {
          %same = fmul %a, 1.0
          %b = call @twice(%same)
          %c = call @twice(%b)
          return %c
        }""")
    page = explain(tmp_path / "a.sir", "--passes", "simplify,inline-functions(policy=all)")
    page.click("#listing >> text=%same")
    page.keyboard.press("ArrowRight")
    assert rows(page, ".removed") == ["%same = fmul %a, 1.0", "%b = call @twice(%same)"]
    assert rows(page, ".added") == ["%b = call @twice(%a)"]
    assert page.locator(".differs").all_text_contents() == ["%same", "%a"]
    assert "simplify replaced %same with %a" in page.inner_text("#trail")
    click_row(page, "%sum = ")
    page.keyboard.press("ArrowRight")
    page.click("text=/^IR$/")
    assert without_names(rows(page, ".followed")) == ["% = fadd %, %"] * 2


def hostile_shader(tmp_path):
    name, path = json.dumps(HOSTILE), tmp_path / "<b>&'.sir"
    source = json.dumps(f"one\n{HOSTILE}\n\udcff")
    path.write_text(f"""
        weak %file = OpString {name}
        debug %source = OpSource #2, #450, %file, {source}
        struct ${name} {{ {name}: array<f32, 4> }}
        %index = var Input i32 [Location(0), Flat]
        %out = var Output f32 [Location(0)]
        entry Fragment @{name} (%index, %out)
        func @{name}() {{
          %{name} = var ${name}
          %i = load %index [at(%file, 2, 0)]
          %array = member %{name}, 0
          %second = element %array, 1
          store %second, 2.0
          %chosen = element %array, %i [at(%file, 2, 0)]
          %{name}.1 = load %chosen [at(%file, 2, 0)]
          store %out, %{name}.1
        }}""")
    return path


def test_names_and_source_stay_text(explain, tmp_path):
    page, quoted = explain(hostile_shader(tmp_path), "--passes", "dce"), json.dumps(HOSTILE)
    assert page.inner_text("h1") == "<b>&'.sir"
    assert page.text_content("#source h2") == HOSTILE
    assert f"%{quoted}" in page.text_content("#variables")
    click_row(page, '".1 = load')
    assert f"%{quoted}.1 = load %chosen" in rows(page, ".followed")
    assert page.text_content("#source .followed") == HOSTILE
    assert quoted in page.text_content("#trail")
    page.click("text=Control flow")
    assert page.text_content("#function") == f"@{quoted}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_a_module_in_a_notebook(visit, tmp_path):
    module = load(hostile_shader(tmp_path))
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + module._repr_html_(), "utf-8")
    page = visit(tmp_path / "cell.html")
    assert page.text_content("summary code") == HOSTILE
    assert f"  %{json.dumps(HOSTILE)}.1 = load %chosen\n" in page.text_content("pre")
    assert page.locator("img, script").count() == 0


def test_only_the_rows_in_sight_are_drawn(explain, tmp_path):
    sums = "\n".join(f"%v{i + 1} = fadd %v{i}, %v0" for i in range(10_000))
    (tmp_path / "long.sir").write_text(f"func @f(%v0: f32) -> f32 {{\n{sums}\nreturn %v10000\n}}")
    page = explain(tmp_path / "long.sir", "--passes", "")
    click_row(page, "%v9999 = ")
    assert rows(page, ".followed") == ["%v9999 = fadd %v9998, %v0"]
    assert len(rows(page)) < 100
