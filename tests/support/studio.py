"""Manifests and what is built from them."""

import json
import re
from pathlib import Path

from support import example
from support.command import shadir

EXAMPLE = example.ROOT / "docs" / "studio"
INCLUDING = "#version 450\n#extension GL_GOOGLE_include_directive : require\n"
SHOWING = "layout(location = 0) out float shown;\nvoid main() { shown = VALUE; }\n"


def lay_out(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def counts(done):
    """How many permutations a build made, and how many it took from the cache."""
    found = re.search(r"(\d+) built, (\d+) from the cache", done.stderr)
    assert found, done.stderr
    return int(found[1]), int(found[2])


def build(*flags, manifest="shaders.toml"):
    done = shadir("build", manifest, *flags)
    assert done.returncode == 0, done.stderr
    return counts(done)


def index(folder="out"):
    return json.loads(Path(folder, "index.json").read_bytes())


def modules(folder="out"):
    """Those of the shaders, in the index's order."""
    return [Path(folder, row["file"]).read_bytes() for row in index(folder)["shaders"]]


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("[!.]*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def lay_out_fixed_uniforms(count):
    """A build of `count` different modules, which needs no other program."""
    values = list(range(count))
    shader = f'[[shader]]\nsources = "a.spv"\nuniforms."Lamps.place[0].x" = {values}\n'
    lay_out({"a.spv": example.MODULE, "shaders.toml": shader})
