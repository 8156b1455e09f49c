"""The page of `shadir debug`, in Chromium."""

import pytest
from support.command import shadir
from support.judges import require

from shadir.run.debug import lines

SOURCE = """#version 450
#extension GL_EXT_debug_printf : enable
layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;
float root(float x) {
    return sqrt(x); // </script><img src=x onerror=alert(1)>
}
void main() {
    float side = 0.5 - uv.x;
    float sum = 0.0;
    for (int i = 0; i < 2; i++)
        sum += root(side);
    debugPrintfEXT("<b>%f</b>", side);
    colour = vec4(sum);
    if (FAULTS && sum > 0.0) colour.a = 1.0;
}"""


def write_page(folder, *flags, faults="false"):
    require("glslang")
    (folder / "a.frag").write_text(SOURCE)
    words = folder / "a.frag", "--size", "2x3", f"-DFAULTS={faults}", *flags
    return shadir("debug", *words, "-o", folder / "a.html"), folder / "a.html"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    done, page = write_page(tmp_path_factory.mktemp("debug"))
    assert done.returncode == 0 and "sqrt(-0.25)" in done.stderr
    return page


def after(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    return tab.text_content("#line-name")


def test_it_opens_at_the_origin_and_steps_both_ways(visit, page):
    tab = visit(page)
    assert tab.text_content("#about p") == "pixel (1, 0)" and after(tab) == "root, line 5"
    assert tab.text_content("#stack") == "rootline 5mainline 11"
    assert tab.text_content("#effects .flawed") == "?"
    assert "</script><img" in tab.text_content(".line.followed")
    assert tab.text_content("#show-marks") == "Mark 3 flawed"
    assert after(tab, "ArrowLeft") == "root, line 4"
    assert after(tab, "o") == "main, line 11"
    assert tab.text_content("#variables") == "In mainside-0.25sum?i0Globaluv.x0.75"
    assert after(tab, "k", "k") == "main, line 10"
    assert "sum0.0" in tab.text_content("#variables")
    assert after(tab, "j", "j") == "main, line 11"
    assert after(tab, "g", "f") == "root, line 5"


def test_a_value_leads_to_where_it_was_made_and_back_returns(visit, page):
    tab = visit(page)
    tab.click("#line-0-12")
    assert tab.text_content(".event") == "prints '<b>-0.250000</b>'"
    tab.focus("#effects button")
    assert after(tab, "Enter") == "main, line 8"
    tab.go_back()
    tab.wait_for_selector("#line-0-12.followed")
    tab.reload()
    assert after(tab) == "main, line 12"


def test_a_fault_still_gives_a_page_and_a_cut_is_told(visit, tmp_path, monkeypatch):
    done, page = write_page(tmp_path, faults="true")
    assert done.returncode == 1
    tab = visit(page)
    assert "a branch on an undefined value, in pixel (1, 0)" in tab.text_content(".notice")
    assert (after(tab), after(tab, "G")) == ("root, line 5", "main, line 14")
    monkeypatch.setattr(lines, "MAX_LINES", 2)
    text = write_page(tmp_path, "--pixel", "0,2")[1].read_text()
    assert "The trace is cut" in text and "pixel (0, 2)" in text


def test_the_wrappers_of_a_shadertoy_shader_are_no_steps(visit, tmp_path):
    require("glslang")
    (tmp_path / "a.glsl").write_text(
        "float root(float x) { return sqrt(x); }\nvoid mainImage(out vec4 c, vec2 p) {\n"
        "float x = -p.y;\nc = vec4(root(x)); }"
    )
    shadir("debug", tmp_path / "a.glsl", "--size", "1x1", "-o", tmp_path / "a.html")
    tab = visit(tmp_path / "a.html")
    assert tab.text_content("#stack") == "rootline 1mainImageline 4"
    assert after(tab, "ArrowLeft") == "mainImage, line 4"
    assert "gl_FragCoord" not in tab.text_content("#variables")
    tab.click("#effects button")
    assert (after(tab), after(tab, "g")) == ("mainImage, line 3", "mainImage, line 2")
    assert after(tab, "G") == "mainImage, line 4"
