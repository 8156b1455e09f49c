#!/usr/bin/env python3
"""Set up whatever is missing, and run every check and test.

Tools and judges go into .venv. Arguments that this command does not know go to pytest.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Not .venv itself, where a user may have installed the compiled build.
VENV = ROOT / ".venv" / "test"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
JUDGES = ROOT / ".venv" / "judges"

PARTS = ["lint", "compiled", "interpreted"]
# All else tests code that is the same Python in both builds, and need not run twice.
TESTS_OF_THE_CORE = [
    *(f"tests/{name}" for name in ("ir", "analysis", "formats", "passes", "cases", "library")),
    *("tests/plugins", "tests/cli", "tests/project/test_stored_files.py"),
    *(f"--ignore=tests/passes/{name}" for name in ("backend", "link", "opt/rules/test_proofs.py")),
]
JUDGE_PACKAGES = ["spirv-tools=2026.4", "glslang", "cmake", "ninja", "make"]
if sys.platform == "linux":
    JUDGE_PACKAGES += ["mesa-lavapipe", "libvulkan-loader"]
OPENCL_PACKAGES = ["clang-15", "llvm-spirv-15"]
LINKER_PACKAGE = "lld-19"
# Each is a program, and the package that has it.
SYSTEM_JUDGES = ["chromium", "spirv-cross"]
VULKAN_DRIVERS = Path("/usr/share/vulkan/icd.d")
VALIDATION_LAYER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")


class Session:
    """Runs commands, and remembers what failed and what could not be tried."""

    def __init__(self):
        self.env = dict(os.environ)
        # Either would change which build is under test.
        for name in ("PYTHONPATH", "SHADIR_BUILD"):
            self.env.pop(name, None)
        self.failed = []
        self.skipped = []

    def attempt(self, title, *command, **env):
        print(f"\n== {title}", flush=True)
        start = time.monotonic()
        passed = subprocess.run(command, cwd=ROOT, env=self.env | env).returncode == 0
        seconds = time.monotonic() - start
        print(f"== {title}: {'ok' if passed else 'FAILED'}, {seconds:.0f} s", flush=True)
        return passed

    def run(self, title, *command, **env):
        passed = self.attempt(title, *command, **env)
        if not passed:
            self.failed.append(title)
        return passed

    def skip(self, what, why):
        self.skipped.append(f"{what}: {why}")

    def prepend(self, variable, folder):
        self.env[variable] = os.pathsep.join(filter(None, [str(folder), self.env.get(variable)]))


def install_tools(session):
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what an old Python meets first.
        sys.exit("shadir needs Python 3.11 or later")
    if shutil.which(PYTHON.with_name("pip")) is None:
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    return session.run("install tools", *pip_install(), "--editable", ".[dev]")


def pip_install():
    return [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]


def install_judges(session):
    """Use those that an earlier run installed, or those at hand, or else install them."""
    if not (JUDGES / "complete").exists():
        shortfalls = judge_shortfalls(session)
        if not shortfalls:
            return
        installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if installer is None:
            session.skip(f"tests, as {shortfalls}", "no micromamba, mamba or conda to install with")
            return
        shutil.rmtree(JUDGES, ignore_errors=True)
        flags = ["--yes", "--quiet", "--prefix", JUDGES, "--override-channels", "-c", "conda-forge"]
        if not session.attempt("install judges", installer, "create", *flags, *JUDGE_PACKAGES):
            session.skip(f"tests, as {shortfalls}", "the install from conda-forge failed")
            return
        # The Vulkan loader alone goes on the library path: conda's other libraries would take
        # the place of the system's.
        (JUDGES / "loader").mkdir()
        for library in JUDGES.glob("lib/libvulkan.so.1"):
            (JUDGES / "loader" / library.name).symlink_to(library)
        (JUDGES / "complete").touch()
    session.prepend("PATH", JUDGES / ("Library/bin" if os.name == "nt" else "bin"))
    for manifest in JUDGES.glob("share/vulkan/icd.d/lvp_icd*.json"):
        session.env["VK_ICD_FILENAMES"] = str(manifest)
        session.prepend("LD_LIBRARY_PATH", JUDGES / "loader")
    if shortfalls := judge_shortfalls(session):
        session.skip(f"tests, as {shortfalls}", "conda-forge did not supply it")


def install_system_packages(session):
    """Those that are missing, in one call to apt, which takes root."""
    wanted = [program for program in SYSTEM_JUDGES if shutil.which(program) is None]
    if not any(any(Path(folder).glob("ld.lld*")) for folder in os.get_exec_path()):
        wanted.append(LINKER_PACKAGE)
    if not VALIDATION_LAYER.exists():
        wanted.append("vulkan-validationlayers")
    if not any(VULKAN_DRIVERS.glob("radeon_icd*.json")):
        wanted.append("mesa-vulkan-drivers")
    command = [PYTHON, "-c", "import shadir.sources.opencl as c; c.find_compilers()"]
    if subprocess.run(command, env=session.env, capture_output=True).returncode != 0:
        wanted += OPENCL_PACKAGES
    if not wanted:
        return
    tests = f"the tests that need {', '.join(wanted)}"
    if shutil.which("apt-get") is None or os.geteuid() != 0:
        session.skip(tests, "installing them takes apt-get and root")
        return
    install = ["apt-get", "install", "--yes", "-qq", "--no-install-recommends", *wanted]
    session.attempt("update apt", "apt-get", "update", "-qq")
    if not session.attempt("install packages", *install, DEBIAN_FRONTEND="noninteractive"):
        session.skip(tests, "apt-get did not supply them")


def judge_shortfalls(session):
    command = [PYTHON, "-m", "support.judges"]
    said = subprocess.check_output(command, cwd=ROOT / "tests", env=session.env, text=True)
    return " and ".join(said.splitlines())


def lint(session):
    session.run("ruff check", PYTHON, "-m", "ruff", "check")
    session.run("ruff format", PYTHON, "-m", "ruff", "format", "--check")
    session.run("mypy", PYTHON, "-m", "mypy")


def test(session, build, pytest_arguments, **env):
    # Under SHADIR_EXPECT_BUILD the tests refuse to start on the other build.
    command = [PYTHON, "-m", "pytest", "-q", "-n", "auto", *pytest_arguments]
    session.run(f"tests, {build}", *command, SHADIR_EXPECT_BUILD=build, **env)


def test_compiled(session, pytest_arguments):
    """Install the package as a user would, but into a folder of its own. Says if the tests ran."""
    with tempfile.TemporaryDirectory(prefix="shadir-test-") as folder:
        if not session.run("compile", *pip_install(), "--no-deps", "--target", folder, "."):
            return False
        if not any(Path(folder).glob("shadir__mypyc*")):
            session.skip("the tests of the compiled build", "there is no working C compiler")
            return False
        test(session, "compiled", pytest_arguments, PYTHONPATH=folder)
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    arguments, pytest_arguments = parser.parse_known_args()
    parts = arguments.only or PARTS
    session = Session()
    if not install_tools(session):
        return 1
    if "lint" in parts:
        lint(session)
    if set(parts) != {"lint"}:
        install_judges(session)
        install_system_packages(session)
    ran_compiled = "compiled" in parts and test_compiled(session, pytest_arguments)
    if "interpreted" in parts:
        test(session, "interpreted", pytest_arguments or TESTS_OF_THE_CORE * ran_compiled)

    print()
    for skipped in session.skipped:
        print(f"Skipped {skipped}.")
    if session.skipped and os.environ.get("CI") == "true":
        session.failed.append("CI=true allows no skips")
    print(f"FAILED: {'; '.join(session.failed)}" if session.failed else "All that ran has passed.")
    return 1 if session.failed else 0


if __name__ == "__main__":
    sys.exit(main())
