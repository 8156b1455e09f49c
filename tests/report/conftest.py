"""A headless Chromium."""

import itertools

import pytest
from support.browser import chromium

VISITS = itertools.count()


@pytest.fixture(scope="module")
def browser():
    with chromium("--disable-gpu") as opened:
        yield opened


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1400, "height": 820})


@pytest.fixture
def visit(tab):
    """Opens a file. The test fails if its script goes wrong, or it asks for anything else."""
    trouble, opened = [], []
    listeners = {
        "pageerror": trouble.append,
        "dialog": trouble.append,
        "console": lambda message: trouble.append(message.text),
        "request": lambda request: request.url in opened or trouble.append(request.url),
    }

    def visit(path, fragment=""):
        # With a query of its own, the same file is loaded afresh.
        opened.append(f"{path.as_uri()}?{next(VISITS)}")
        tab.goto(f"{opened[-1]}#{fragment}")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not trouble
