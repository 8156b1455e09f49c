"""The example page draws our WGSL in a browser, whose compiler is Tint."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import example
from support.browser import SOFTWARE_WEBGPU, chromium
from support.command import shadir

from shadir.run.pictures import decode


@pytest.fixture
def site(tmp_path):
    shutil.copy(example.ROOT / "examples" / "webgpu.html", tmp_path)
    assert shadir("opt", example.PATH, "-o", tmp_path / "lamps.wgsl").returncode == 0
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_each_lamp_lights_its_side_of_the_ball(site):
    with chromium(*SOFTWARE_WEBGPU) as browser:
        page = browser.new_page(reduced_motion="reduce")
        page.goto(f"{site}/webgpu.html")
        page.locator("#status", has_not_text="Loading").wait_for(timeout=120_000)
        assert page.inner_text("#status").startswith("The ball is shaded")
        picture = decode(page.locator("canvas").screenshot())[..., :3]
    red, green, blue = picture[70, 250], picture[330, 390], picture[330, 90]
    assert [each.argmax() for each in (red, green, blue)] == [0, 1, 2]
    assert min(red[0], green[1], blue[2]) > picture[0, 0].max()
