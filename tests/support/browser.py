"""A headless Chromium."""

import os
from contextlib import closing, contextmanager

from support import judges

# Without these it calls home as it starts. Playwright turns the sandbox off by itself.
_QUIET = [
    *("--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
SOFTWARE_WEBGPU = [
    *("--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--enable-features=Vulkan"),
    *("--use-vulkan=swiftshader", "--use-angle=swiftshader"),
]


@contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    program = judges.require("chromium")
    # It brings its own Vulkan loader and driver.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("VK_", "LD_LIBRARY_PATH"))}
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        with closing(launch(executable_path=program, args=[*_QUIET, *flags], env=env)) as browser:
            yield browser
