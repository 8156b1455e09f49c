"""A user's pass, as a file and as an installed package."""

import sys
from contextlib import contextmanager

import pytest

from shadir import driver, load
from shadir.batch.cache_keys import package_version
from support import example

RENAME = '''\
from shadir.passes import module_pass


@module_pass
def rename(shader, to="renamed"):
    """Name the first function anew.

    More about it.
    """
    old, shader.functions[0].name = shader.functions[0].name, to
    return old != to
'''


def renamed(name):
    """What `RENAME` makes of the example."""
    module = load(example.MODULE)
    module.ir.functions[0].name = name
    return module.to_spirv()


def install(site, package, code=RENAME, entry="rename = {}.passes:rename"):
    """Lay a package out as an installer would."""
    record = site / f"{package}-1.dist-info"
    for folder in (record, site / package):
        folder.mkdir(parents=True, exist_ok=True)
    (site / package / "__init__.py").touch()
    (site / package / "passes.py").write_text(code)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[shadir.passes]\n{entry.format(package)}\n")


@contextmanager
def installed(site, package, *details, **named):
    """As in a new process that has the package."""
    install(site, package, *details, **named)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setattr(sys, "dont_write_bytecode", True)
        try:
            yield
        finally:
            for name in (package, f"{package}.passes"):
                sys.modules.pop(name, None)
            driver._listed.cache_clear()
            package_version.cache_clear()
