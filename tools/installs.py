#!/usr/bin/env python3
"""Install shadir in each way that users do, and compare what the installs make.

Each is made from the last commit, in a fresh environment outside the checkout. This takes several
minutes for each compiled install, so it is no part of tools/test.py. It needs git and POSIX.
"""

import argparse
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CASES = [
    f"{way}-{build}" for build in ["interpreted", "compiled"] for way in ["wheel", "sdist", "git"]
]

# What each install must do alike. Only those that write into `out` are compared.
JOBS = [
    "opt examples -o out/speed",
    "opt -Os examples -o out/size -j 2 --cache cache",
    "opt examples -o out/own --plugin examples/clamp_indices.py --passes O,clamp-indices --check",
    "explain examples/lamps.frag.spv -o page.html",
]
# Each needs an extra, and must say which.
WITHOUT_EXTRAS = {
    "prove": "prove rules.py",
    "vulkan": "run examples/collatz.sir --zeros 0=uint32:4 --engine vulkan",
    "native": "run examples/collatz.sir --zeros 0=uint32:4 --engine native",
}
RULES = """
from shadir.rules import *
@rule_pass
def mine(): yield Rule("twice", op.iadd(x, x), op.shl(x, 1))
"""


class Failure(Exception):
    pass


class Install:
    def __init__(self, folder, python, build):
        self.folder, self.build = folder, build
        self.bin = folder / "venv" / "bin"
        ignored = ("PYTHON", "SHADIR_", "CC")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(ignored)}
        self.env["SHADIR_SERVER_IDLE"] = "0"
        folder.mkdir(parents=True)
        self.run(python, "-m", "venv", "venv")
        self.run("git", "clone", "--quiet", ROOT, "clone")
        if build == "interpreted":
            self.hide_compilers()

    def hide_compilers(self):
        """Leave nothing on the path but git."""
        programs = self.folder / "programs"
        programs.mkdir(exist_ok=True)
        if not (programs / "git").exists():
            (programs / "git").symlink_to(shutil.which("git"))
        self.env["PATH"] = str(programs)

    def run(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        if done.returncode != status:
            raise Failure(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    def install(self, way, opt_level):
        self.env["MYPYC_OPT_LEVEL"] = opt_level
        source = f"git+{(self.folder / 'clone').as_uri()}"
        if way != "git":
            self.run(self.bin / "python", "-m", "venv", "builder")
            self.run(self.folder / "builder/bin/pip", "install", "build")
            self.run(self.folder / "builder/bin/pyproject-build", f"--{way}", "-o", "dist", "clone")
            (source,) = (self.folder / "dist").iterdir()
        if way == "wheel":
            self.hide_compilers()
        # Or pip might take a wheel that it built for another case.
        self.run(self.bin / "pip", "install", "--no-cache-dir", source)
        shutil.move(self.folder / "clone" / "examples", self.folder)
        shutil.rmtree(self.folder / "clone")

    def try_out(self):
        """A digest of all that it made."""
        version = self.run(self.bin / "shadir", "--version")
        if f"({self.build} build)" not in version:
            raise Failure(f"it is {version}")
        for name in ("shadir-opt", "shadir-glslc"):
            is_script = (self.bin / name).read_bytes().startswith(b"#!")
            if is_script != (self.build == "interpreted"):
                raise Failure(f"{name} is {'a script' if is_script else 'the launcher'}")
        # The one example that needs another program.
        (self.folder / "examples" / "lamps.frag").unlink()
        for job in JOBS:
            self.run(self.bin / "shadir", *job.split())
        self.run(self.bin / "shadir-opt", "-O", "examples/lamps.frag.spv", "-o", "out/drop-in.spv")
        built = self.run(self.bin / "python", "examples/build_shader.py")
        (self.folder / "out" / "built.txt").write_text(built, encoding="utf-8")
        (self.folder / "rules.py").write_text(RULES, encoding="utf-8")
        for extra, job in WITHOUT_EXTRAS.items():
            said = self.run(self.bin / "shadir", *job.split(), status=2)
            if f"needs the extra shadir[{extra}]" not in said:
                raise Failure(said)
        files = sorted(path for path in (self.folder / "out").rglob("*") if path.is_file())
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", metavar="CASE", nargs="*", help=f"by default all of {', '.join(CASES)}")
    add("--python", action="append", help="an interpreter; the cases take those given in turn")
    add("--keep", metavar="DIR", type=Path, help="make the environments here, and leave them")
    arguments = parser.parse_args()
    if not set(arguments.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    pythons = itertools.cycle(arguments.python or [sys.executable])
    digests = []
    with tempfile.TemporaryDirectory(prefix="shadir-installs-") as scratch:
        for case, python in zip(arguments.cases or CASES, pythons, strict=False):
            way, build = case.split("-")
            try:
                install = Install((arguments.keep or Path(scratch)).resolve() / case, python, build)
                # One is optimised as a user's is. That is enough, and the others build quicker.
                install.install(way, "2" if way == "wheel" else "0")
                digests.append(install.try_out())
                print(case, install.run(python, "--version").strip(), digests[-1], flush=True)
            except Failure as failure:
                digests.append(None)
                print(case, "FAILED:", failure, flush=True)
    agree = None not in digests and len(set(digests)) == 1
    print("All gave the same bytes." if agree else "FAILED")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
