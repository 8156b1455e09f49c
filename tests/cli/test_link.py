import shutil

import pytest
from support.command import shadir
from support.pipelines import stage

from shadir import link
from shadir.passes.link import linker


@pytest.fixture
def files(tmp_path):
    modules = {
        "a.vert.spv": stage("vert", "@0 out vec4 dead; @3 out vec4 a;", "dead = p; a = q;"),
        "b.frag.spv": stage("frag", "@3 in vec4 a;", "color = a.xxyy;"),
    }
    (tmp_path / "in").mkdir()
    for name, module in modules.items():
        (tmp_path / "in" / name).write_bytes(module)
    return [tmp_path / "in" / name for name in modules]


def test_each_output_keeps_its_name_and_the_whole_checks(files, tmp_path):
    out = tmp_path / "out"
    done = shadir("link", *files, "-o", out, "--pack", "-Os")
    assert (done.returncode, done.stderr) == (0, "")
    expected = link([path.read_bytes() for path in files], pack=True, size=True)
    results = [out / path.name for path in files]
    assert [path.read_bytes() for path in results] == expected
    for words in ([*files, out], [*files, *results], [files[0].parent, out]):
        assert shadir("check", "--pipeline", *words).stdout.startswith("no difference found")
    assert shadir("check", "--pipeline", *files, files[0], results[1]).returncode == 1
    assert shadir("check", *files, out).returncode == 2


def test_a_failed_check_writes_nothing(files, tmp_path, monkeypatch):
    def drop_every_store(boundary):
        for traffic in boundary.outputs.values():
            for write in traffic.writes:
                write.instr.remove()
        return False

    monkeypatch.setattr(linker, "propagate_varyings", drop_every_store)
    done = shadir("link", *files, "-o", tmp_path / "out", "--check")
    assert done.returncode == 1
    assert "in the fragment stage" in done.stderr
    assert not (tmp_path / "out").exists()


def test_mistakes_write_nothing(files, tmp_path):
    twin = tmp_path / files[0].name
    twin.write_bytes(stage("frag", "@3 flat in int a;", "color = vec4(a);"))
    done = shadir("link", files[0], twin, "-o", tmp_path / "out")
    assert (done.returncode, "both be written as a.vert.spv" in done.stderr) == (2, True)
    done = shadir("link", files[0], twin.rename(tmp_path / "c.spv"), "-o", tmp_path / "out")
    assert (done.returncode, "do not match at location 3" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def partner(files):
    path = files[0].with_name("c.frag.spv")
    path.write_bytes(stage("frag", "@0 in vec4 dead;", "color = dead;"))
    return path


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_stage_of_another_pipeline_is_not_replaced(files, partner, tmp_path):
    out = tmp_path / "out"
    assert shadir("link", *files, "-o", out).returncode == 0
    before = snapshot(out)
    done = shadir("link", partner, files[0], "-o", out)
    assert done.returncode == 2
    assert f"a.vert.spv was linked for the pipeline of {files[0]}, {files[1]}," in done.stderr
    assert snapshot(out) == before
    (out / files[1].name).unlink()
    assert shadir("link", partner, files[0], "-o", out).returncode == 0
    assert shadir("link", *files, "-o", out).returncode == 2


def test_a_folder_without_notes_is_judged_by_its_modules(files, partner, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for path, module in zip(files, link([path.read_bytes() for path in files]), strict=True):
        (out / path.name).write_bytes(module)
    before = snapshot(out)
    done = shadir("link", partner, files[0], "-o", out)
    assert done.returncode == 2
    assert f"a.vert.spv may have been linked with {out / files[1].name}," in done.stderr
    assert snapshot(out) == before
    shutil.copy(partner, out / "unrelated.spv")
    assert shadir("link", *files, "-o", out, "--pack").returncode == 0


def test_the_same_pipeline_is_linked_again(files, partner, tmp_path, monkeypatch):
    out = tmp_path / "out"
    assert shadir("link", *files, "-o", out).returncode == 0
    files[1].write_bytes(partner.read_bytes())
    monkeypatch.chdir(files[0].parent)
    assert shadir("link", files[1].name, files[0].name, "-o", "../out", "--pack").returncode == 0
    expected = link([path.read_bytes() for path in files], pack=True)
    assert [(out / path.name).read_bytes() for path in files] == expected
    copies = shutil.copytree(files[0].parent, tmp_path / "copies")
    again = ["link", *[copies / path.name for path in files], "-o", out, "--strip"]
    assert shadir(*again).returncode == 2
    files[0].unlink()
    files[1].unlink()
    assert shadir(*again).returncode == 0


def test_pipelines_share_a_stage_while_it_comes_out_the_same(files, partner, tmp_path):
    out, twin = tmp_path / "out", shutil.copy(files[1], tmp_path / "twin.spv")
    for fragment in (files[1], twin, files[1]):
        assert shadir("link", files[0], fragment, "-o", out).returncode == 0
    files[1].write_bytes(partner.read_bytes())
    assert "twin.spv, and is not replaced" in shadir("link", *files, "-o", out).stderr


@pytest.mark.parametrize("way", ["spelling", "folder link", "symlink_to", "hardlink_to"])
def test_an_input_is_not_replaced(files, tmp_path, way):
    home, out = files[0].parent, tmp_path / "out"
    if way == "spelling":
        out = f"{home}/../in/."
    elif way == "folder link":
        out.symlink_to(home)
    else:
        out.mkdir()
        getattr(out / files[1].name, way)(files[0])
    before = snapshot(home)
    done = shadir("link", *files, "-o", out)
    assert (done.returncode, "fits only this pipeline" in done.stderr) == (2, True)
    assert snapshot(home) == before
