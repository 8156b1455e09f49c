"""Files that an earlier release stored must open for ever: change nothing under `stored/`.

tests/formats/binary does the same for IR text and binary IR.
"""

import json
import shutil
from pathlib import Path

from support.command import shadir

from shadir.batch.index import read_index

STORED = Path(__file__).parent / "stored"
TIMES_2, TIMES_3 = "1a5ead653859a670441a1ed508a6b19e.spv", "6fed6de343b1d11deb8febedbd3d6612.spv"


def test_a_build_index_is_read():
    assert read_index(str(STORED / "built" / "index.json")) == ({"scale.comp"}, {TIMES_2, TIMES_3})


def test_a_manifest_builds_into_its_old_folder(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    done = shadir("build", tmp_path / "shaders.toml", "-o", tmp_path / "built", "--no-cache")
    assert done.returncode == 0, done.stderr
    old, new = (json.loads((root / "built/index.json").read_bytes()) for root in (STORED, tmp_path))
    for before, after in zip(old["shaders"], new["shaders"], strict=True):
        assert (tmp_path / "built" / after["file"]).is_file()
        assert (after["source"], after["values"]) == (before["source"], before["values"])


def test_saved_inputs_replay():
    """They hold a buffer, push constants and a texture with mipmaps."""
    for module, number in (TIMES_2, 12), (TIMES_3, 15):
        done = shadir("run", STORED / "built" / module, "--replay", STORED / "inputs.npz")
        assert done.stdout.startswith("storage buffer 'Data' (set 0, binding 0)\n")
        assert f"  byte 0: {number}\n" in done.stdout
