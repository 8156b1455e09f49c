import random
import sqlite3
import time
from contextlib import closing

import pytest

from shadir.batch.cache import FILE_NAME, Cache


def opened(folder, limit=1 << 20, warn=pytest.fail):
    return closing(Cache(str(folder), limit, warn))


def test_a_changed_or_misplaced_value_is_a_miss(tmp_path):
    with opened(tmp_path) as cache:
        for key in (b"a", b"b", b"c", b"d"):
            cache.put(key, key * 9)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database, database:
        (of_a,) = database.execute("SELECT value FROM entries WHERE key = ?", [b"a"]).fetchone()
        changes = [(of_a, b"b"), (of_a[:-1], b"a"), (7, b"c")]
        database.executemany("UPDATE entries SET value = ? WHERE key = ?", changes)
    with opened(tmp_path) as cache:
        assert cache.get([b"a", b"b", b"c", b"d", b"e"]) == {b"d": b"d" * 9}


def test_a_file_of_rubbish_starts_again(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"rubbish" * 1000)
    with opened(tmp_path, warn=(said := []).append) as cache:
        assert cache.get([b"a"]) == {}
        cache.put(b"a", b"1")
    assert ["is damaged" in line for line in said] == [True]
    with opened(tmp_path) as cache:
        assert cache.get([b"a"]) == {b"a": b"1"}


@pytest.mark.parametrize("folder", ["", "a file/cache"])
def test_a_cache_that_cannot_be_opened_is_warned_of_once(tmp_path, folder):
    (tmp_path / FILE_NAME).mkdir()
    (tmp_path / "a file").touch()
    with opened(tmp_path / folder, warn=(said := []).append) as cache:
        cache.put(b"a", b"1")
        assert cache.get([b"a"]) == cache.get([b"b"]) == {}
    assert ["going on without" in line for line in said] == [True]


def test_what_has_gone_unused_longest_makes_room(tmp_path, monkeypatch):
    limit, keys = 200_000, [bytes([number]) for number in range(60)]
    for day, key in enumerate(keys):
        monkeypatch.setattr(time, "time", lambda day=day: day * 86_400)
        with opened(tmp_path, limit) as cache:
            cache.get(keys[:1])
            cache.put(key, random.Random(day).randbytes(10_000))
        assert (tmp_path / FILE_NAME).stat().st_size <= limit
    with opened(tmp_path, limit) as cache:
        kept = sorted(cache.get(keys))
    assert len(kept) > 10
    assert kept == keys[:1] + keys[1 - len(kept) :]
