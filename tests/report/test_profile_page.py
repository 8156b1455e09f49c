"""The page of `shadir profile`, in Chromium."""

import pytest
from support.command import shadir
from support.judges import require

SOURCE = """#version 450
layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;
float step_of(float x) {
    return pow(sin(x), cos(x)); // </script><img src=x onerror=alert(1)>
}
void main() {
    float sum = uv.y;
    for (int i = 0; i < int(gl_FragCoord.x); i++)
        sum = step_of(sum);
    colour = vec4(sum);
}"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    require("glslang")
    (path := tmp_path_factory.mktemp("profile") / "<b>.frag").write_text(SOURCE)
    done = shadir("profile", path, "--size", "16x4", "-o", page := path.with_name("a.html"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    return page


def after(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    return tab.text_content("#chosen-name")


def test_it_opens_at_the_dearest_line_and_follows_calls(visit, page):
    tab = visit(page)
    assert tab.text_content("h1") == "<b>.frag" and after(tab) == "step_of, line 4"
    assert "</script><img" in tab.text_content(".line.followed")
    assert "</script><img" in tab.text_content("#rows .current")
    assert tab.text_content(".followed .active") == "68%"
    tab.click("#line-0-9")
    tab.click("#details .link")
    assert after(tab) == "step_of" and "main, line 9" in tab.text_content("#details")
    assert after(tab, "k") == "main"
    assert after(tab, "b") == "main, line 8" and "7.5 iterations" in tab.text_content("#details")
    tab.reload()
    assert after(tab) == "main, line 8"


def test_the_heat_map_gives_a_pixels_cost(visit, page):
    tab = visit(page, "999&table=constructor&sort=x&view=y")
    assert tab.is_visible("#view-paid") and after(tab, "v") and tab.is_visible("#view-own")
    box = tab.locator("#canvas").bounding_box()
    tab.mouse.move(box["x"] + box["width"] - 2, box["y"] + 2)
    most = tab.text_content("#highest")
    assert tab.text_content("#reading") == f"(15, 0) pays about {most}; its own work is {most}"


def test_a_module_without_lines_shows_its_functions(visit, tmp_path):
    require("glslang")
    (tmp_path / "a.frag").write_text(SOURCE)
    shadir("opt", tmp_path / "a.frag", "--passes", "", "-o", tmp_path / "a.spv")
    shadir("profile", tmp_path / "a.spv", "-o", tmp_path / "a.html")
    tab = visit(tmp_path / "a.html")
    assert "with -g" in tab.text_content(".notice") and not tab.is_visible("#source")
    assert after(tab, "j", "v") == "step_of"
