"""Imports the user's modules from their source files, whatever the process has imported or cached."""

import ast
import importlib
import linecache
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from inspect import getattr_static
from pathlib import Path
from types import CodeType, ModuleType

from smtmc.frontends.python.modeling.truthiness import check_assertions

type Modules = dict[str, ModuleType]

_SYSTEM_DIRECTORIES = Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[2]


def compile_file(path: str) -> CodeType:
    """Compile the file as it is on disk, with its assertions even under `-O`."""
    # Both `linecache` and bytecode files validate a source only by its size and modification time.
    linecache.cache.pop(path, None)
    tree = ast.parse(Path(path).read_bytes(), path)
    check_assertions(tree, path)
    return compile(tree, path, "exec", dont_inherit=True, optimize=0)


@contextmanager
def isolate_imports(directories: Iterable[Path], shared: Modules | None = None) -> Iterator[Modules]:
    """Hide the user modules in `sys.modules`, except `shared`, so that an import runs the file again.

    On exit they are restored, and the yielded dictionary has the new copies of those that were imported.
    """
    finder = _SourceFinder(directories)
    hidden = finder.remove_user_modules()
    copies: Modules = {}
    sys.modules.update(shared or {})
    importlib.invalidate_caches()
    sys.meta_path.insert(0, finder)
    try:
        yield copies
    finally:
        sys.meta_path.remove(finder)
        imported = finder.remove_user_modules()
        copies |= {
            name: module for name, module in imported.items() if hidden.get(name, module) is not module
        }
        # A new module that may refer to one of the copies must not be found by the caller's imports.
        sys.modules.update(hidden if copies else imported | hidden)


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile_file(self.path)


class _SourceFinder:
    """A user module is any but those of the standard library, of smtmc and of non-editable installations."""

    def __init__(self, directories: Iterable[Path]) -> None:
        self._directories = {directory.resolve() for directory in directories}
        self._is_user_directory = cache(lambda name: self._classify_directory(Path(name).resolve()))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders = (finder for finder in sys.meta_path if not isinstance(finder, _SourceFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.origin and self._is_user_source(spec):
            spec.loader = _SourceLoader(name, spec.origin)
        return spec

    def remove_user_modules(self) -> Modules:
        """Remove whole top-level packages, as a package refers to its submodules."""
        packages = {
            name.partition(".")[0]
            for name, module in sys.modules.copy().items()
            if name != "__main__" and self._is_user_source(getattr_static(module, "__spec__", None))
        }
        return {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages
        }

    def _is_user_source(self, spec: ModuleSpec | None) -> bool:
        origin = getattr(spec, "origin", None) or ""
        return origin.endswith(".py") and self._is_user_directory(os.path.dirname(origin))

    def _classify_directory(self, directory: Path) -> bool:
        if directory in self._directories:
            return True
        # A path into an archive is not a directory.
        if directory in _SYSTEM_DIRECTORIES or not directory.is_dir() or any(directory.glob("*.dist-info")):
            return False
        return directory == directory.parent or self._is_user_directory(directory.parent)
