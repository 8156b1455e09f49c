import pytest
from support.command import shadir
from support.pipelines import stage

from shadir import link
from shadir.passes.link import pipeline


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

    monkeypatch.setattr(pipeline, "forward", drop_every_store)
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
