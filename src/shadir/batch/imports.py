"""The modules that a user's passes can import, found by reading their code.

Every import statement counts, whether it is in a function or in a branch that never runs. Modules
are found as Python would find them once the plugins have been loaded, but none is imported.
"""

from __future__ import annotations

import ast
import os
import pkgutil
import site
import sys
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from typing import Final

from shadir.errors import Error
from shadir.files import read_file

# Code that uses one of these names may depend on more than its import statements tell.
_OTHER_INPUTS: Final = frozenset(
    {
        *("__import__", "import_module", "exec_module", "load_module", "runpy", "exec", "eval"),
        *("environ", "getenv", "subprocess", "popen", "ctypes"),
    }
)
# So may these, except in an installed package, all of whose files are hashed.
_READING: Final = frozenset(
    {
        *("open", "read_text", "read_bytes", "listdir", "scandir", "iterdir", "glob", "rglob"),
        *("isfile", "is_file", "exists", "configparser", "fileinput", "linecache", "sqlite3"),
        *("loadtxt", "genfromtxt", "fromfile", "np.load", "numpy.load", "shadir.load"),
        *("importlib", "pkgutil"),
    }
)
# These are harmless in a plugin's top level, which has run before any module is sought.
_SEARCH_PATH: Final = frozenset({"sys.path", "sys.meta_path", "site.addsitedir"})
_WRITING_MODES: Final = frozenset({"w", "a", "x", "wb", "ab", "xb", "wt", "at"})


class Imports:
    """`own` names the installed packages that are followed as a user's code is."""

    def __init__(self, own: Sequence[str]) -> None:
        self._own = own
        # The hash of each of the user's modules, by name.
        self.modules: dict[str, str] = {}
        # Top-level packages that an installer put there. They are not looked into.
        self.libraries: set[str] = set()
        self.paths: set[str] = set()
        # Whether these are all that the code depends on.
        self.is_complete = True
        self._specs: dict[str, ModuleSpec | None] = {}
        self._pending: list[str] = []

    def add_file(self, source: bytes) -> None:
        self._read(source, "", has_run=True)
        self._follow()

    def add_module(self, name: str) -> None:
        self._pending.append(name)
        self._follow()

    def _follow(self) -> None:
        while self._pending:
            self._visit(self._pending.pop())

    def _visit(self, name: str) -> ModuleSpec | None:
        """Gives its spec if it is the user's, and so its submodules are followed too."""
        if name not in self._specs:
            parent, _, last = name.rpartition(".")
            spec = self._submodule(parent, last) if parent else self._top_level(name)
            self._specs[name] = spec
            if spec is not None and spec.origin is not None:
                self._add(name, spec.origin, spec.submodule_search_locations is not None)
                self.is_complete &= not _may_run_old_bytecode(spec.origin, spec.cached)
        return self._specs[name]

    def _top_level(self, name: str) -> ModuleSpec | None:
        if name == "shadir":
            return None
        try:
            spec = find_spec(name)
        except (ImportError, ValueError):
            spec = None
        if name in sys.stdlib_module_names and not (spec and _hides_standard_module(spec)):
            return None
        if spec is None:
            # It may yet be found, on a path that the code adds later.
            self.is_complete = False
        elif name not in self._own and _is_installed(spec):
            self.libraries.add(name)
            self.paths.update([spec.origin] if spec.origin else [])
            return None
        return spec

    def _submodule(self, parent: str, last: str) -> ModuleSpec | None:
        """`None` also for a name that is just an attribute of its parent."""
        package = self._visit(parent)
        folders = list(package.submodule_search_locations or []) if package else []
        if last == "*":
            self._pending += [f"{parent}.{each.name}" for each in pkgutil.iter_modules(folders)]
            return None
        return PathFinder.find_spec(last, folders)

    def _add(self, name: str, path: str, is_package: bool) -> None:
        try:
            content = read_file(path)
        except Error:  # It may be in an archive.
            self.is_complete = False
            return
        self.modules[name] = sha256(content).hexdigest()
        self.paths.add(path)
        self._read(content, name if is_package else name.rpartition(".")[0], name in sys.modules)

    def _read(self, source: bytes, package: str, has_run: bool) -> None:
        try:
            tree = ast.parse(source)
            imported = list(_imported(tree, package))
        except (SyntaxError, ValueError, ImportError, RecursionError):
            self.is_complete = False
            return
        self._pending += imported
        used = {part for name in imported for part in [name, *name.split(".")]} | _names(tree)
        yet_to_run = _functions(tree) if has_run else [tree]
        if (
            used & _OTHER_INPUTS
            or (used & _READING and package.partition(".")[0] not in self._own)
            or any(_names(each) & _SEARCH_PATH for each in yet_to_run)
        ):
            self.is_complete = False


def site_folders() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]


def _is_installed(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return all(_is_under(place, site_folders()) for place in places)


def _hides_standard_module(spec: ModuleSpec) -> bool:
    homes = [sys.base_prefix, sys.base_exec_prefix]
    return spec.has_location and not _is_under(spec.origin or "", homes)


def _may_run_old_bytecode(source: str, bytecode: str | None) -> bool:
    """Python compares whole seconds and sizes, so it can miss an edit that followed at once."""
    try:
        edited, compiled = os.path.getmtime(source), os.path.getmtime(bytecode or "")
    except OSError:
        return False
    return int(edited) <= compiled < edited


def _is_under(path: str, folders: Sequence[str]) -> bool:
    return path.startswith(tuple(os.path.join(folder, "") for folder in folders))


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _functions(tree: ast.AST) -> list[ast.AST]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _names(tree: ast.AST) -> set[str]:
    """Variables and attributes, and each `variable.attribute`. Opening a log is passed over."""
    names: set[str] = set()
    writers = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call) and _writes(node)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in writers:
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and node not in writers:
            names.add(node.attr)
            if isinstance(node.value, ast.Name):
                names.add(f"{node.value.id}.{node.attr}")
    return names


def _writes(call: ast.Call) -> bool:
    """Whether it is `open(path, "w")`, `path.open("a")` or the like."""
    match call:
        case ast.Call(ast.Name("open"), [_, ast.Constant(mode), *_]):
            return mode in _WRITING_MODES
        case ast.Call(ast.Attribute(attr="open"), [ast.Constant(mode), *_]):
            return mode in _WRITING_MODES
    return False
