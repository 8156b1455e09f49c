import os
import shutil
import socket
import subprocess
from contextlib import closing

import pytest
from support import example, judges, plugins
from support.cluster import Cluster
from support.command import COMMAND, shadir, shadir_process
from support.fatal_tasks import Mishap
from support.studio import EXAMPLE, build, contents, lay_out, lay_out_fixed_uniforms, modules

from shadir import UsageError, optimize
from shadir.batch.incremental import ExecutionOptions, run_tasks

dask = pytest.importorskip("dask")
pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(example.ROOT / "tests"), prepend=os.pathsep)
            site = tmp_path_factory.mktemp("site")
            plugins.install(site, "on_workers")
            patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
            cluster.start()
            cluster.add_worker()
            cluster.add_worker()
        cluster.wait_for_workers(2)
        yield cluster


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def errors_of(tasks, cluster, **execution):
    errors = {}
    run_tasks(
        tasks,
        ExecutionOptions(pytest.fail, scheduler=cluster.address, **execution),
        lambda task, results: errors.__setitem__(task.number, str(results[0].error)),
    )
    return [errors[number] for number in sorted(errors)]


def test_a_cluster_builds_the_same_bytes_without_the_files(cluster):
    judges.require("glslang")
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    assert build("--scheduler", cluster.address, "-o", "remote") == (7, 0)
    assert build("-o", "cached") == (0, 7)
    assert build("--no-cache", "-o", "local") == (7, 0)
    assert contents("remote") == contents("cached") == contents("local")


def test_what_needs_this_machine_is_built_here(cluster):
    code = "import os, sys\nsys.path.append(os.path.dirname(os.path.abspath(__file__)))\n"
    code += "from beside import NAME\n" + plugins.RENAME.replace('"renamed"', "NAME")
    entries = "[[shader]]\nsources = 'a.spv'\n" * 2 + "name = 'b'\noptions.passes = 'rename'"
    lay_out({"p/mine.py": code, "p/beside.py": "NAME = 'beside'", "a.spv": example.MODULE})
    lay_out({"shaders.toml": "plugins = 'p/mine.py'\n" + entries})
    done = shadir_process("build", "shaders.toml", "--scheduler", cluster.address)
    assert b"1 of the tasks run here" in done.stderr
    assert modules() == [optimize(example.MODULE), plugins.renamed("beside")]


def test_a_folder(cluster):
    lay_out({"in/a.spv": example.MODULE, "in/bad.spv": b""})
    done = shadir("opt", "in", "-o", "out", "--scheduler", cluster.address)
    assert (done.returncode, contents("out")) == (2, {"a.spv": optimize(example.MODULE)})
    assert done.stderr.startswith("shadir: in/bad.spv: byte 0: the file is empty\n")


def test_a_plugin_travels_with_the_work(cluster):
    manifest = "plugins = 'mine.py'\n[[shader]]\nsources = 'a.spv'\noptions.passes = 'rename'"
    lay_out({"a.spv": example.MODULE, "mine.py": plugins.RENAME, "shaders.toml": manifest})
    build("--scheduler", cluster.address)
    assert modules() == [plugins.renamed("renamed")]


@pytest.mark.parametrize(
    ("package", "edit", "complaint"),
    [("on_workers", "", ""), ("on_workers", "#", "has 'on_workers ("), ("ours", "", "no package")],
)
def test_an_installed_pass_must_be_the_same_on_the_workers(
    cluster, tmp_path, package, edit, complaint
):
    lay_out({"a.spv": example.MODULE})
    with plugins.installed(tmp_path, package, plugins.RENAME + edit):
        flags = ["--passes", "rename", "--scheduler", cluster.address]
        done = shadir("opt", "a.spv", "-o", "out/", *flags)
    assert complaint in done.stderr
    assert contents("out") == ({} if complaint else {"a.spv": plugins.renamed("renamed")})


def test_a_worker_of_another_version_is_refused(cluster, monkeypatch):
    lay_out_fixed_uniforms(1)
    monkeypatch.setattr("shadir.batch.cluster.own_version", lambda: "shadir 99")
    done = shadir("build", "shaders.toml", "--scheduler", cluster.address)
    assert done.returncode == 2
    assert done.stderr.endswith("where this machine has 'shadir 99'\n")


def test_a_task_that_dies_or_hangs_fails_alone(cluster):
    tasks = [Mishap(*each) for each in enumerate(["", "die", "", "hang", ""])]
    died, stopped = "the process that worked on it died", "it was stopped after 1 s; see --timeout"
    assert errors_of(tasks, cluster, timeout=1) == ["None", died, "None", stopped, "None"]


def test_the_tasks_of_a_lost_worker_run_again(cluster, tmp_path):
    fatal = Mishap(1, "take the Dask worker along", str(tmp_path / "tried"))
    assert errors_of([Mishap(0, ""), fatal, Mishap(2, "")], cluster) == ["None"] * 3
    assert (tmp_path / "tried").exists()


def test_the_wait_after_the_last_worker_has_died_ends(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        cluster.start()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(example.ROOT / "tests"), prepend=os.pathsep)
            cluster.add_worker("--no-nanny")
        cluster.wait_for_workers(1)
        fatal = Mishap(0, "take the Dask worker along", str(tmp_path / "tried"))
        execution = ExecutionOptions(lambda _: None, scheduler=cluster.address, timeout=2)
        with pytest.raises(UsageError, match="it has had no worker for 2 s"):
            run_tasks([fatal], execution, pytest.fail)
        assert (tmp_path / "tried").exists()
        lay_out_fixed_uniforms(1)
        done = shadir("build", "shaders.toml", "--scheduler", cluster.address, "--timeout", 1)
    assert (done.returncode, "no worker for 1 s" in done.stderr) == (2, True)


def test_no_scheduler_is_there():
    lay_out_fixed_uniforms(1)
    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        done = shadir("build", "shaders.toml", "--scheduler", address)
    assert done.returncode == 2
    assert done.stderr.startswith(f"shadir: cannot use the scheduler {address}: ")
    assert "it is empty" in shadir("build", "shaders.toml", "--scheduler", "").stderr


def test_a_scheduler_that_goes_away_ends_the_build_in_one_line(tmp_path):
    lay_out_fixed_uniforms(1)
    with closing(Cluster(tmp_path)) as cluster:
        cluster.start()
        words = [*COMMAND, "build", "shaders.toml", "--scheduler", cluster.address]
        process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
        assert "waiting for a worker" in process.stderr.readline()
    said = process.communicate(timeout=120)[1]
    assert (process.returncode, said.count("\n")) == (2, 1), said
    assert said.startswith(f"shadir: the cluster at {cluster.address} failed: ")
