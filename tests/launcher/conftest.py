import shutil
import sys
from pathlib import Path

import pytest
from support import judges
from support.launcher import Install, compile_launcher

import shadir

AS_PROBE = 'import shadir.cli.worker.main as m; m._COMMANDS["shadir-opt"] = ["shadir_probe"]; '


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    if sys.platform != "linux":
        judges.missing("these tests watch processes as Linux allows")
    path = tmp_path_factory.mktemp("launcher") / "shadir-opt"
    compile_launcher(path)
    return path


@pytest.fixture
def install(launcher, tmp_path, monkeypatch):
    """The real `shadir-opt`."""
    monkeypatch.chdir(tmp_path)
    made = Install(tmp_path, launcher)
    yield made
    made.stop()


@pytest.fixture
def probe(launcher, tmp_path, monkeypatch):
    """An install whose command is probe.py, which is quick to start."""
    monkeypatch.chdir(tmp_path)
    made = Install(tmp_path, launcher, AS_PROBE, "-S -P")
    (tmp_path / "lib").mkdir()
    shutil.copy(Path(__file__).with_name("probe.py"), tmp_path / "lib" / "shadir_probe.py")
    made.env["PYTHONPATH"] = f"{tmp_path / 'lib'}:{Path(shadir.__path__[0]).parent}"
    yield made
    made.stop()
