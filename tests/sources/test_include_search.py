"""The search for includes finds what trying every name in every folder finds, with less work."""

import os
from itertools import product
from pathlib import Path
from random import Random

import pytest
from support.studio import lay_out

from shadir.sources.file_tree import Place
from shadir.sources.include_scan import IncludeScan
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import SnapshotCollector

TRIALS = 40


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def including(names):
    return "".join(f'#include "{name}"\n' for name in names)


def snapshot_of(names, folders):
    options = SourceOptions(include_dirs=folders)
    return SnapshotCollector("").take_text("main.frag", including(names).encode(), options)


def content_at(path):
    return path.read_bytes() if path.is_file() else None


def by_every_pair(names, folders):
    """What each name gives in each folder."""
    names, folders = set(names), {os.path.normpath(each): each for each in reversed(folders)}
    found = {}
    while pairs := sorted(set(product(folders, names)) - found.keys()):
        for folder, name in pairs:
            path = Path(folders[folder], name)
            found[folder, name] = content = content_at(path)
            if content is not None:
                names.update(IncludeScan(content).names)
                folders.setdefault(os.path.normpath(path.parent), path.parent)
    return found


def test_a_copy_of_a_random_tree_gives_what_the_tree_gives(tmp_path):
    rng, faithful = Random(0), 0

    def some_names():
        steps = [rng.choices(["a", "b", "..", ".", "link"], k=rng.randrange(3)) for _ in range(2)]
        return ["/".join([*each, rng.choice(["x.h", "y.h", ".z"])]) for each in steps]

    for trial in range(TRIALS):
        Path(tmp_path, str(trial), "in", "deep").mkdir(parents=True)
        os.chdir(tmp_path / str(trial) / "in" / "deep")
        for path in product([".", "a", "b", "a/b", "b/a", ".."], ["x.h", "y.h", ".z"]):
            if rng.random() < 0.5:
                # Guarded, since a copy breaks the cycles that are not.
                lay_out({"/".join(path): f"#ifndef A // {path}\n{including(some_names())}#endif\n"})
        if trial % 2:
            Path("link").symlink_to("a/b")
        names, folders = some_names(), [".", rng.choice(["a", "b/a", "link", "link/../b"])]
        snapshot = snapshot_of(names, folders)
        if not snapshot.in_place:
            faithful += 1
            copy = snapshot._lay_out(str(tmp_path / f"copy{trial}" / "in" / "deep"))
            for (folder, name), content in by_every_pair(names, folders).items():
                assert content_at(Path(copy, folder, name)) == content, (trial, folder, name)
    assert TRIALS / 2 < faithful < TRIALS


@pytest.mark.parametrize("spelling", ["h{n}.h", "d{f}/h{n}.h", "../d{f}/h{n}.h"])
def test_the_work_follows_the_number_of_includes(monkeypatch, spelling):
    steps, child = [], Place.child
    monkeypatch.setattr(Place, "child", lambda *given: steps.append(1) or child(*given))
    headers = [{"n": number, "f": number % 30} for number in range(120)]
    lay_out({"d{f}/h{n}.h".format(**each): "" for each in headers})
    folders = [".", *(f"d{number}" for number in range(30))]
    assert len(snapshot_of([spelling.format(**each) for each in headers], folders).includes) == 120
    assert len(steps) < 2 * 120


def test_a_folder_that_cannot_be_listed_is_still_searched(monkeypatch):
    def refuse(path):
        raise PermissionError(path)

    lay_out({"a/x.h": including(["y.h"]), "y.h": ""})
    monkeypatch.setattr(os, "listdir", refuse)
    assert set(snapshot_of(["a/x.h"], []).includes) == {"a/x.h", "y.h"}
