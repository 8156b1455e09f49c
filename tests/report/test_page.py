"""The page of `shadir explain`, and a module's display, in a browser."""

import json
import re

import pytest
from support import example, judges
from support.command import shadir

from shadir import load

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*7}}<!--&amp;'\"\u2028  // <-- 1"


WIDE = {"width": 1400, "height": 820}
# Long enough to scroll. Every 20th line has work for `simplify`.
CHAIN = "\n".join(f"  x = {'x * 1.0 + 2.0' if i % 20 == 19 else 'sin(x)'};" for i in range(200))
SHADER = f"""#version 450
#extension GL_GOOGLE_include_directive : require
layout(location = 0) in float a;
layout(location = 0) out float colour;
#include "shade.glsl"
void main() {{
  float gain = 0.25;
  float unused = exp(a);
  float x = shade(a, gain);
  if (gain > 1.0) {{ colour = 0.0; return; }}
{CHAIN}
  colour = x;
}}
"""
INCLUDED = """float shade(float v, float gain) {
  float facing = cos(v);
  for (int i = 0; i < int(v); i++) {
    if (v > 2.0) v = tan(v * facing); else v = log(v) * gain;
  }
  return sqrt(v + facing);
}
"""
PASSES = "inline-functions,lower-vars-to-ssa,dce,simplify,dead-cf"


def write_page(shader, page, *flags):
    done = shadir("explain", shader, "-o", page, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return page


@pytest.fixture
def explain(visit, tmp_path):
    return lambda path, *flags: visit(write_page(path, tmp_path / "page.html", *flags))


@pytest.fixture(scope="module")
def shaded_page(tmp_path_factory):
    judges.require("glslang")
    folder = tmp_path_factory.mktemp("shaded")
    (folder / "shade.glsl").write_text(INCLUDED)
    (folder / "a.frag").write_text(SHADER)
    return write_page(folder / "a.frag", folder / "page.html", "--passes", PASSES)


@pytest.fixture
def shaded(visit, tab, shaded_page):
    """Opens the page of SHADER afresh, with this after the # of its address."""

    def shaded(address, width=WIDE["width"]):
        tab.set_viewport_size({**WIDE, "width": width})
        return visit(shaded_page, address)

    yield shaded
    tab.set_viewport_size(WIDE)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, selector):
    """Without the scrolling, and the waiting for stillness, of `page.click`."""
    page.dispatch_event(selector, "click")


def scroll(page, selector, top):
    page.eval_on_selector(selector, "(box, top) => box.scrollTop = top", top)
    page.dispatch_event(selector, "scroll")


def top_of(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def is_within(page, selector, box):
    inner, outer = (page.locator(each).first.bounding_box() for each in (selector, box))
    return all(
        outer[start] <= inner[start] and inner[start] + inner[size] <= outer[start] + outer[size]
        for start, size in [("x", "width"), ("y", "height")]
    )


def rows(page, kind=""):
    return [
        text.strip("+\N{MINUS SIGN} ")
        for text in page.locator(f"#listing .row{kind}").all_text_contents()
    ]


def click_row(page, text):
    page.fill("#find", text)
    page.click("#listing .cursor .value")


def without_names(lines):
    return [re.sub(r'([%@])([\w.]+|"[^"]*")', r"\1", line).strip() for line in lines]


def test_the_first_and_last_steps_are_the_input_and_the_output(explain):
    page, module = explain(example.PATH), load(example.PATH)
    module.ir.debug = []
    page.set_viewport_size({"width": 1400, "height": 3000})
    page.click("text=/^IR$/")
    assert without_names(rows(page)) == without_names(str(module).splitlines())
    module.optimize()
    page.click("#plot .column:last-child")
    assert without_names(rows(page)) == without_names(str(module).splitlines())
    page.set_viewport_size(WIDE)
    assert page.is_hidden("#source")
    assert page.inner_text("#outcome") == "80 → 36 instructions"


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
    assert page.text_content("#source-path") == HOSTILE
    assert HOSTILE in page.text_content("#variables")
    click_row(page, '".1 = load')
    assert f"%{quoted}.1 = load %chosen" in rows(page, ".followed")
    assert page.text_content("#source .followed") == HOSTILE
    assert quoted in page.text_content("#trail")
    page.click("text=Control flow")
    assert page.text_content("#function") == f"@{quoted}"
    page.reload()
    assert f"%{quoted}.1 = load %chosen" in rows(page, ".followed")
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
    assert len(rows(page)) < 120


def test_lines_of_an_included_file_show_its_name(shaded):
    page = shaded("5&view=result&find=sqrt")
    assert "at shade.glsl:3" in page.text_content("#loops")
    assert page.get_attribute(".row.match", "data-line") == "shade.glsl:6"
    assert page.get_attribute(".row:has-text('= sin')", "data-line") == "11"
    click(page, ".row.match")
    assert page.text_content("#trail h3").endswith(" shade.glsl:6")
    assert page.text_content("#source-file :checked") == "shade.glsl"
    assert page.text_content("#source .followed") == "  return sqrt(v + facing);"
    click(page, "[data-panel=flow]")
    assert "shade.glsl:6" in page.text_content(".node.followed title")


def test_everything_works_without_a_mouse(shaded):
    def tab_to(selector):
        for _ in range(20):
            press(page, "Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    def has_ring(pane):
        return page.eval_on_selector(pane, "e => getComputedStyle(e).outlineStyle") == "solid"

    page = shaded("")
    tab_to("#passes button")
    press(page, "ArrowDown")
    assert page.text_content("#passes :focus .name") == "inline-functions"
    tab_to("#listing")
    assert has_ring("#code") and not has_ring("#source")
    assert rows(page, ".cursor")[0].endswith("lines unchanged")
    press(page, "Enter")
    assert rows(page, ".cursor") == ["sir 1"]

    press(page, "ArrowRight", "ArrowRight", "/", *"sqrt", "Escape", "Tab", "Tab", "Enter")
    assert " = fadd " in rows(page, ".followed")[0]
    press(page, "Enter")
    assert rows(page, ".cursor") == rows(page, ".followed")

    tab_to("#source-lines")
    assert has_ring("#source")
    press(page, "Home", "ArrowDown", "Enter")
    assert any(" = cos " in row for row in rows(page, ".followed"))

    tab_to("[data-panel=flow]")
    press(page, "Enter")
    tab_to("#graph-after .scroll")
    assert has_ring("#details")
    press(page, "Home", "ArrowDown", "Enter")
    assert page.text_content(".node.followed .about").startswith("loop")
    press(page, "?")
    assert page.is_visible("#keys")


def test_the_address_holds_what_is_shown(shaded):
    def shown():
        current = page.locator("#step-name, .tabs .current, #trail h3").all_text_contents()
        return page.url.partition("#")[2], current, rows(page, ".followed")

    page = shaded("1")
    click(page, "[data-view=result]")
    click(page, ".value:text-is('%facing')")
    first = shown()
    assert first[0] == "1&view=result&panel=trail&value=%25facing"
    press(page, "ArrowRight")
    click(page, "[data-panel=figures]")
    second = shown()
    assert second[1] == ["lower-vars-to-ssa", "IR", "Figures", "%facing shade.glsl:2"]
    page.reload()
    assert shown() == second
    page.go_back(), page.go_back()
    page.wait_for_selector("#step-name:text-is('inline-functions')")
    assert shown() == first

    page = shaded("99&view=x&panel=data&value=length&line=9:9&function=0&find=%")
    assert shown()[1:] == (["dead-cf", "Changes", page.text_content("[data-panel=why]")], [])


@pytest.mark.parametrize("width", [700, 390])
def test_a_narrow_window(shaded, width):
    page = shaded("1&panel=flow", width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#plot").bounding_box()["width"] > 300
    assert page.locator("#listing").bounding_box()["width"] > width - 20
    page.evaluate("scrollTo(0, 1e4)")
    top = top_of(page, "#graphs")
    press(page, *["ArrowRight"] * 4)
    assert 0 < top_of(page, "#graphs") == top < WIDE["height"] / 2
    assert top_of(page, "#passes") == 0 and is_within(page, "#passes .current", "#passes")


def test_the_reader_keeps_their_place(shaded):
    page, line = shaded("2&view=result"), ".row[data-line='%d']:not(.removed)"
    scroll(page, "#listing", 2000)
    number = page.evaluate(
        "({x, y}) => +document.elementFromPoint(x + 9, y + 9).closest('.row').dataset.line",
        page.locator("#listing").bounding_box(),
    )
    top = top_of(page, line % number)
    for key in ["ArrowRight"] * 3 + ["ArrowLeft"] * 3:
        press(page, key)
        assert top_of(page, line % number) == top
    press(page, "ArrowRight", "ArrowRight")
    click(page, "[data-view=difference]")
    assert top_of(page, line % number) == top

    press(page, "n")
    following = int(page.get_attribute(".row.cursor", "data-line"))
    assert number <= following < number + 20
    press(page, "p")
    assert int(page.get_attribute(".row.cursor", "data-line")) == following - 20
    scroll(page, "#listing", 4000)
    press(page, "n")
    assert int(page.get_attribute(".row.cursor", "data-line")) > following + 40


def test_a_selection_outlasts_scrolling_and_is_copied_whole(shaded):
    page = shaded("3&view=result")
    page.eval_on_selector(".row .text", "text => getSelection().selectAllChildren(text)")
    first = page.evaluate("getSelection().toString()")
    scroll(page, "#listing", 1e5)
    assert page.evaluate("getSelection().toString()") == first != ""
    page.locator(".row .text").last.evaluate("text => getSelection().extend(text, 1)")
    page.dispatch_event("#listing", "copy")
    assert page.evaluate("getSelection().toString()").count(" = sin ") == 190


def test_a_line_whose_code_is_gone_names_the_pass(shaded):
    page, line = shaded("2"), "[data-place='0:10']"
    assert page.get_attribute(line, "data-note") is None
    press(page, *["ArrowRight"] * 3)
    assert page.get_attribute(line, "data-note") == "removed by pass 5 dead-cf"
    click(page, line)
    assert "The last of its code was removed by pass 5 dead-cf." in page.text_content("#trail")
    click(page, "[data-place='0:7']")
    assert "turned %gain into 0.25" in page.text_content("#trail")
    click(page, "[data-place='0:1']")
    assert "no code from this line" in page.text_content("#trail")


def test_find_counts_keeps_up_and_knows_former_variables(shaded):
    page = shaded("3&view=result")
    page.fill("#find", "FMUL")
    assert page.text_content("#found") == "1 of 12"
    press(page, "Shift+Enter")
    assert page.text_content("#found") == "12 of 12"
    press(page, "Escape", "ArrowRight")
    assert page.text_content("#found") == "2 lines"

    page.fill("#find", "facing")
    assert " = cos " in rows(page, ".match.cursor")[0]
    assert page.get_attribute(".row.match", "data-note") == "was %facing"
    page.fill("#find", "gain")
    assert page.text_content("#found") == "none"
    assert page.text_content("#fate") == "Pass 2 lower-vars-to-ssa turned %gain into 0.25."


def test_inlining_adds_the_body_and_keeps_the_callers_code(explain, tmp_path):
    (tmp_path / "a.sir").write_text("""
        func @f(%a: f32) -> f32 [LinkageAttributes("f", 0)] {
          %before = sin %a
          %b = call @g(%a)
          %after = cos %before
          return %after
        }
        func @g(%x: f32) -> f32 {
          %p = exp %x; %q = exp %p; %r = exp %q; %s = exp %r; %t = exp %s
          return %t
        }""")
    page = explain(tmp_path / "a.sir", "--passes", "inline-functions")
    press(page, "ArrowRight")
    assert [row.split()[0] for row in rows(page, ".added")] == ["%p", "%q", "%r", "%s", "%t"]
    assert {"%before = sin %a", "%after = cos %before"} <= set(rows(page, ".kept"))


def test_the_graph_zooms_marks_changes_and_shows_both_sides(shaded):
    def blocks(selector):
        return page.locator(f"{selector} .about").all_text_contents()

    page = shaded("0&panel=flow")
    assert page.locator("#function option").all_text_contents() == ["@main", "@shade"]
    assert not blocks(".node:is(.changed, .added)")
    press(page, "ArrowRight")
    assert any(block.startswith("loop") for block in blocks(".node.added"))
    assert not is_within(page, "#graph-after svg", "#graphs")
    click(page, "#zoom-fit")
    assert is_within(page, "#graph-after svg", "#graphs")
    click(page, "#zoom-reset")
    width = page.locator("#graph-after svg").bounding_box()["width"]
    click(page, "#zoom-in")
    assert page.locator("#graph-after svg").bounding_box()["width"] == int(width * 1.25)

    click(page, "#compare"), click(page, "#enlarge")
    assert page.locator("#function option").all_text_contents()[1] == "@shade (removed)"
    press(page, *["ArrowRight"] * 4)
    assert "then · 2 ops · line 10" in blocks("#graph-before .removed")
    assert len(blocks("#graph-after .changed")) == 1
    assert len(blocks("#graph-after")) == len(blocks("#graph-before")) - 2
    assert top_of(page, "#graph-before") == top_of(page, "#graph-after")
    assert page.locator("#graphs").bounding_box()["width"] > 1000

    # The loop is at one height on both sides, whichever is scrolled.
    click(page, "#zoom-in"), click(page, "#zoom-in")
    scroll(page, "#graph-before .scroll", 150)
    assert top_of(page, "#graph-before svg") < top_of(page, "#graphs") - 100
    before, after = (top_of(page, f"#graph-{side} .edge.back") for side in ["before", "after"])
    assert before == pytest.approx(after, abs=1)
