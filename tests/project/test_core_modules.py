"""The lists that steer the compiled build name files that exist."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_listed_place_exists_and_the_hot_ones_are_compiled(monkeypatch):
    monkeypatch.chdir(ROOT)
    lists = runpy.run_path("core_build/core_modules.py")
    for place in lists["COMPILED"] + lists["LEFT_INTERPRETED"]:
        assert (lists["PACKAGE"] / place).exists(), place
    compiled = lists["compiled_modules"]()
    for place in lists["HOT"]:
        assert any(lists["is_among"](module, [place]) for module in compiled), place
