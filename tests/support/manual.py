"""Runs the examples of a page of the manual, by the rules in docs/development.md."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markdown_it import MarkdownIt
from PIL import Image

from support import example, judges, kernels
from support.command import shadir, shadir_glslc, shadir_opt

STAND_INS = example.ROOT / "tests" / "project" / "stand_ins"

_IN_PROCESS = {"shadir": shadir, "shadir-opt": shadir_opt, "shadir-glslc": shadir_glslc}
_MODULES = {
    "shadir": "shadir",
    "shadir-opt": "shadir.cli.spirv_opt",
    "shadir-glslc": "shadir.cli.glslc",
}
_ANY_MODULE = ["a.spv", "a.frag.spv", "in.spv", "shader.spv", "shaders/a.spv"]


class Block(NamedTuple):
    line: int
    language: str
    text: str
    # The comment ahead of it.
    remark: str


def blocks_of(page):
    remark = ""
    for token in MarkdownIt().parse(page):
        if token.type == "fence":
            yield Block(token.map[0] + 1, token.info, token.content, remark)
        elif token.type == "code_block":
            language = "sh" if token.content.startswith(("shadir ", "shadir-opt ")) else ""
            yield Block(token.map[0] + 1, language, token.content, remark)
        is_comment = token.type == "html_block"
        remark = token.content.strip().removeprefix("<!-- ")[: -len(" -->")] if is_comment else ""


def furnish(folder):
    """Give a folder the manual's own files, and stand-ins for those that a reader would have."""
    for name in ["examples", "docs"]:
        ignore = shutil.ignore_patterns("*.md", "out", ".*")
        shutil.copytree(example.ROOT / name, folder / name, ignore=ignore)
    shutil.copytree(STAND_INS, folder, dirs_exist_ok=True)
    shutil.copy(example.SOURCE, folder)
    (folder / "shaders").mkdir()
    for name in _ANY_MODULE:
        shutil.copy(example.PATH, folder / name)
    np.save(folder / "x.npy", np.ones(1024, np.float32))
    np.save(folder / "points.npy", np.eye(3, dtype=np.float32))
    np.save(folder / "mvp.npy", np.eye(4, dtype=np.float32))
    Image.new("RGB", (8, 8), "teal").save(folder / "photo.jpg")
    (folder / "bin").mkdir()
    for name, module in _MODULES.items():
        script = folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m {module} "$@"\n')
        script.chmod(0o755)


def run_page(name, page):
    """In the current folder, which is furnished."""
    namespace = {"__name__": "__main__"}
    for block in blocks_of(page):
        if re.fullmatch(r"not run: .+", block.remark):
            continue
        if block.remark.startswith("file: "):
            Path(block.remark.removeprefix("file: ")).write_text(block.text, encoding="utf-8")
        elif block.remark.startswith("from: "):
            _find_excerpt(f"{name}:{block.line}", block)
        elif block.language in ("sh", "console", "python"):
            _supply(block.text)
            if block.language == "python":
                _run_python(name, block, namespace)
            else:
                _run_commands(f"{name}:{block.line}", block)


def _find_excerpt(place, block):
    """Each line must stand in the source file, however it is indented."""
    path = block.remark.removeprefix("from: ")
    source = (example.ROOT / path).read_text(encoding="utf-8")
    for line in block.text.splitlines():
        assert line.strip() in source, f"{place}: {path} has no {line}"


def _supply(text):
    """The compilers that an example needs, and the files that have to be made for it."""
    for name in re.findall(r"[\w./-]+", text):
        if name.endswith(".cl"):
            kernels.require_compilers()
        elif name.endswith((".vert", ".frag", ".comp", ".toml")):
            judges.require("glslang")
        elif name == "--chip":
            judges.require(judges.RADV)
        elif name == "spirv-dis":
            judges.require(name)
        elif name == "inputs.npz":
            shadir("opt", "shader.spv", "--passes", "lower-alpha-test(compare=never)", "-o", "none")
            shadir("check", "shader.spv", "none", "--save", ".")
            Path("shader.spv.npz").rename(name)
        elif name.endswith(".spv") and not Path(name).exists():
            stem = name.removesuffix(".spv")
            for source in STAND_INS.glob(stem + "*"):
                if stem in (source.name, source.stem):
                    module = judges.compile_glsl(source.read_text(), source.suffix[1:], "vulkan1.0")
                    Path(name).write_bytes(module)


def _run_python(name, block, namespace):
    with redirect_stdout(StringIO()) as output:
        exec(compile("\n" * block.line + block.text, name, "exec"), namespace)
        for test in re.findall(r"^def (test_\w+)\(\)", block.text, re.M):
            namespace[test]()
    for promised in re.findall(r"^ *print\(.*\)  # (.*)", block.text, re.M):
        assert any(_matches(promised, line) for line in output.getvalue().splitlines()), (
            f"{name}:{block.line} promises {promised}, but prints:\n{output.getvalue()}"
        )


def _run_commands(place, block):
    text = block.text.replace("\\\n", "")
    if block.language == "sh":
        for command in filter(str.strip, text.splitlines()):
            done = _run(command)
            assert done.returncode == 0, f"{place}: {command}\n{done.stdout}{done.stderr}"
        return
    for exchange in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, _, promised = exchange.partition("\n")
        done = _run(command)
        said = done.stdout + done.stderr
        assert done.returncode in (0, 1), f"{place}: {command}\n{said}"
        renamed = block.remark == "renamed"
        assert _matches(promised, said, renamed), f"{place}: {command} says:\n{said}"


def _run(command):
    """A lone command of ours needs no new process."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    program, *words = list(lexer) or [""]
    if program in _IN_PROCESS and not any(re.fullmatch(r"[;<>|&]+", word) for word in words):
        return _IN_PROCESS[program](*words)
    path = f"{Path('bin').resolve()}{os.pathsep}{Path(sys.executable).parent}{os.pathsep}"
    env = os.environ | {"PATH": path + os.environ["PATH"]}
    return subprocess.run(command, shell=True, env=env, capture_output=True, text=True, timeout=120)


def _matches(promised, said, renamed=False):
    pattern = ".*".join(map(re.escape, promised.strip().split("...")))
    if renamed:
        pattern = _with_any_names(pattern)
    return re.fullmatch(pattern, said.strip(), re.S) is not None


def _with_any_names(pattern):
    """Let each `%name` stand for any name, but for the same one throughout."""
    seen = set()

    def group(match):
        name = f"name_{match[1]}"
        if name in seen:
            return f"(?P={name})"
        seen.add(name)
        return rf"(?P<{name}>%[\w.]+)"

    return re.sub(r"%(\w+)", group, pattern)
